#pragma once

#include <map>

#include "base/ids.h"
#include "base/time.h"

namespace schedd {

/// How quickly each job's tasks have been ending, and so how many of them a group should have in
/// hand to stay busy while it waits for the head. It is not stored: a new head learns it again.
class Pace {
 public:
  /// Takes the time from a task's start to its end, as the head saw them.
  void observe(JobId job, Duration took);
  void forget(JobId job) { mean_ms_.erase(job); }

  /// How many to send ahead: about 20 ms of work, and none of a job whose last task took longer.
  std::int64_t depth(JobId job) const;

 private:
  std::map<JobId, double> mean_ms_;
};

}  // namespace schedd
