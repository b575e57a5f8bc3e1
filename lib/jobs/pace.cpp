#include "jobs/pace.h"

#include <algorithm>

namespace schedd {
namespace {

constexpr double kWorkAheadMs = 20;
constexpr double kDeepest = 64;
/// Endings come in batches, whose first takes all the time, so the mean must span a few.
constexpr double kWeightOfNewest = 1.0 / 8;

}  // namespace

void Pace::observe(JobId job, Duration took) {
  const auto ms = static_cast<double>(std::max(took, Duration(0)).count());
  if (ms > kWorkAheadMs) return forget(job);
  double& mean = mean_ms_.try_emplace(job, ms).first->second;
  mean += (ms - mean) * kWeightOfNewest;
}

std::int64_t Pace::depth(JobId job) const {
  const auto mean = mean_ms_.find(job);
  if (mean == mean_ms_.end()) return 0;
  return static_cast<std::int64_t>(kWorkAheadMs / std::max(mean->second, kWorkAheadMs / kDeepest));
}

}  // namespace schedd
