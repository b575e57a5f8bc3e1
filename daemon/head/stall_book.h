#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "head/engine.h"

namespace schedd::head {

/// Stores what readers of shards report, many reports to a commit, and keeps the sums that
/// /metrics shows. None of it passes through the core.
class StallBook {
 public:
  /// Starts from the sums that stored_stalls() gave.
  StallBook(Engine& engine, const std::vector<StallReport>& stored);

  /// Answers the call once the report is on disk.
  void add(const Call& call, StallReport report);
  /// One for each job, dataset and rank, until some minutes after the job has ended.
  std::vector<StallReport> recent();

 private:
  using Key = std::tuple<JobId, std::string, std::int64_t>;

  struct Batch {
    std::vector<Call> calls;
    std::vector<StallReport> reports;
    std::vector<Stalls> replaced;
    /// The sums of the series that are not in memory.
    std::map<Key, Stalls> first_sums;
  };

  void write_next();
  void on_written(const Batch& batch);
  void forget_ended();

  Engine& engine_;
  Batch next_;
  bool writing_ = false;
  std::map<Key, Stalls> sums_;
  /// When each job in `sums_` was last known to be unfinished.
  std::map<JobId, Duration> last_alive_;
  Duration last_forgetting_{};
};

/// Those that /metrics showed before the head stopped.
std::vector<StallReport> stored_stalls(Store& store);

}  // namespace schedd::head
