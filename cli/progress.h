#pragma once

#include <deque>
#include <string>

#include "model/views.h"
#include "process/status_line.h"

namespace schedd::cli {

/// A status line about a job that is being waited for.
class ProgressLine {
 public:
  bool visible() const { return line_.visible(); }
  void show(const JobView& job);

 private:
  /// Tasks a second, lately; 0 while that is not known.
  double rate_of(const JobView& job, std::int64_t done);

  process::StatusLine line_;
  /// When how many tasks were done.
  std::deque<std::pair<Duration, std::int64_t>> samples_;
};

/// How many of the job's tasks have ended.
std::int64_t tasks_done(const JobView& job);
/// Such as `2 running, 90 pending, 8 succeeded`.
std::string describe_counts(const JobView& job);

}  // namespace schedd::cli
