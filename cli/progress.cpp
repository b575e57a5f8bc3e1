#include "cli/progress.h"

#include "cli/output.h"
#include "process/self.h"

namespace schedd::cli {
namespace {

/// The rate is taken over this many of the latest changes.
constexpr std::size_t kSamples = 60;

std::int64_t count_in(const JobView& job, const std::string& state) {
  const auto found = job.counts.find(state);
  return found == job.counts.end() ? 0 : found->second;
}

std::string rate_text(double per_second) {
  if (per_second >= 10) return fmt::format("{:.0f}/s", per_second);
  if (per_second >= 1) return fmt::format("{:.1f}/s", per_second);
  if (per_second * 60 >= 1) return fmt::format("{:.1f}/min", per_second * 60);
  return fmt::format("{:.1f}/h", per_second * 3600);
}

std::string counts_among(const JobView& job, std::initializer_list<const char*> states) {
  std::vector<std::string> parts;
  for (const char* state : states) {
    if (const std::int64_t count = count_in(job, state); count > 0) {
      parts.push_back(fmt::format("{} {}", count, state));
    }
  }
  return join(parts, ", ");
}

}  // namespace

std::int64_t tasks_done(const JobView& job) {
  return count_in(job, "succeeded") + count_in(job, "failed") + count_in(job, "cancelled");
}

std::string describe_counts(const JobView& job) {
  return counts_among(job, {"running", "pending", "paused", "succeeded", "failed", "cancelled"});
}

double ProgressLine::rate_of(const JobView& job, std::int64_t done) {
  const Duration now = process::steady_clock();
  // Time in the queue says nothing of how fast tasks go.
  if (!job.started_at) samples_.clear();
  if (samples_.empty() || samples_.back().second != done) samples_.emplace_back(now, done);
  if (samples_.size() > kSamples) samples_.pop_front();
  const auto& [then, done_then] = samples_.front();
  if (done <= done_then || now == then) return 0;
  return static_cast<double>(done - done_then) / seconds_of(now - then);
}

void ProgressLine::show(const JobView& job) {
  if (!visible()) return;
  const std::string reason = job.reason ? ": " + printable(*job.reason) : "";
  if (job.tasks == 1) {
    const Duration elapsed = process::wall_clock() - job.started_at.value_or(job.submitted_at);
    return line_.draw(
        fmt::format("job {} {} for {}{}", job.id.value, job.state, rough(elapsed), reason));
  }
  const std::int64_t done = tasks_done(job);
  std::string text = fmt::format("job {} {} {}/{}", job.id.value,
                                 process::progress_bar(done, job.tasks), done, job.tasks);
  if (const double rate = rate_of(job, done); rate > 0) {
    const std::chrono::duration<double> left(static_cast<double>(job.tasks - done) / rate);
    text += fmt::format("  {}  {} left", rate_text(rate),
                        rough(std::chrono::ceil<std::chrono::seconds>(left)));
  }
  const std::string counts = counts_among(job, {"running", "failed", "paused"});
  line_.draw(fmt::format("{}  {}{}", text, counts.empty() ? job.state : counts, reason));
}

}  // namespace schedd::cli
