#pragma once

#include <deque>
#include <string>

#include "model/views.h"

namespace schedd::cli {

/// One line on stderr about a job that is being waited for, redrawn in place and cleared at the
/// end. It shows only on a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { draw(""); }

  bool visible() const { return visible_; }
  void show(const JobView& job);

 private:
  /// Tasks a second, lately; 0 while that is not known.
  double rate_of(const JobView& job, std::int64_t done);
  void draw(const std::string& text) const;

  bool visible_;
  /// When how many tasks were done.
  std::deque<std::pair<Duration, std::int64_t>> samples_;
};

/// How many of the job's tasks have ended.
std::int64_t tasks_done(const JobView& job);
/// Such as `2 running, 90 pending, 8 succeeded`.
std::string describe_counts(const JobView& job);

}  // namespace schedd::cli
