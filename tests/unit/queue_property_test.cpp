// Seeded workloads on small clusters, in which tasks run for a drawn time and keep to their limits.

#include <fmt/core.h>

#include <bit>
#include <catch2/catch.hpp>

#include "dice.h"
#include "placement/place.h"
#include "queue_world.h"

namespace schedd::test {
namespace {

const std::vector<std::string> kUsers{"ana", "bo", "cy"};
const std::vector<std::string> kSmall{"gpu: 1", "gpu: 1", "gpu: 0.5", "cpu: 2", "gpu: 1, cpu: 2"};
const std::vector<std::string> kWide{
    "gpu: 4", "ranks: 6, gpu: 1", "ranks: 2, gpu: 3, strategy: strict_spread",
    "ranks: 4, ranks_per_node: 2, gpu: 2", "bundles: ['gpu=4', 'gpu=2,cpu=3', 'cpu=5']"};
constexpr int kLongestRun = 9;

class Workload : public Dice, public QueueWorld {
 public:
  explicit Workload(unsigned seed) : Dice(seed) {
    const std::int64_t nodes = 2 + below(2);
    for (int i = 0; i < nodes; ++i) join(fmt::format("n{}", i), "cpu=8,gpu=4");
  }

  const Jobs& jobs() const { return core().jobs(); }
  bool has_started(JobId id) { return job(id).started_at.has_value(); }

  JobId arrive(std::string yaml, int percent_limited, const std::string& user = "ana") {
    const std::int64_t minutes = 1 + below(kLongestRun);
    if (chance(percent_limited))
      yaml += fmt::format(", grace: 0, time_limit: {}m", minutes + below(4));
    const JobId id = add(fmt::format("j{}", lengths_.size()), yaml, user);
    lengths_[id] = std::chrono::minutes(minutes);
    return id;
  }

  /// A minute passes, and `after_each` is called after each ending.
  void tick(const std::function<void()>& after_each = [] {}) {
    pass(1min);
    std::vector<std::string> due;
    for (const auto& [id, attempt] : jobs().attempts().table().live()) {
      if (attempt.started_at + lengths_.at(id.task.job) <= now())
        due.push_back(jobs().spec_of(id.task.job).name);
    }
    for (const std::string& name : due) {
      finish(name);
      after_each();
    }
  }

 private:
  std::map<JobId, Duration> lengths_;
};

/// Returns whether the wide job had to wait.
bool check_no_starvation(unsigned seed) {
  Workload load(seed);
  const int limited = load.pick(std::vector{0, 50, 100});
  const auto keep_busy = [&] {
    while (load.core().queue().size() < 4)
      load.arrive(load.pick(kSmall), limited, load.pick(kUsers));
  };
  keep_busy();
  load.tick();
  const JobId wide = load.arrive(load.pick(kWide), limited, load.pick(kUsers));

  std::optional<Instant> claimed_at;
  for (int minute = 0; !load.has_started(wide); ++minute) {
    REQUIRE(minute < 300);
    const bool has_claim = load.claimant() == load.job(wide).name;
    if (has_claim && !claimed_at) claimed_at = load.now();
    REQUIRE((has_claim || !claimed_at));
    // No task or limit that it found goes on for longer than this.
    const auto longest = std::chrono::minutes(kLongestRun + (limited == 0 ? 0 : 3));
    REQUIRE(load.now() < claimed_at.value_or(load.now()) + longest * (limited == 50 ? 2 : 1));
    keep_busy();
    load.tick();
  }
  return claimed_at.has_value();
}

/// Returns how many jobs started ahead of a known start.
int check_known_starts(unsigned seed) {
  Workload load(seed);
  std::map<JobId, Instant> promised;
  int passers = 0;
  const auto look = [&] {
    const std::optional<Claim>& claim = load.core().scheduler().claim();
    if (!claim) return;
    const std::optional<Instant> start = load.explain(claim->claimant.job).expected_start;
    if (const auto earlier = promised.find(claim->claimant.job); earlier != promised.end()) {
      REQUIRE(start.value_or(Instant::max()) <= earlier->second);
    }
    if (start) promised[claim->claimant.job] = *start;
  };
  for (int minute = 0; minute < 40; ++minute) {
    for (std::int64_t n = load.below(4); n > 0 && load.core().queue().size() < 8; --n) {
      const bool is_claimed = load.core().scheduler().outlook(load.now()).start.has_value();
      const JobId id = load.arrive(load.pick(load.chance(20) ? kWide : kSmall), 90);
      if (is_claimed && load.has_started(id)) ++passers;
      look();
    }
    load.tick(look);
  }
  for (const auto& [id, start] : promised) {
    CHECK(load.job(id).started_at.value_or(load.now()) <= start);
  }
  return passers;
}

/// By trying every set of those that it may preempt.
std::optional<int> fewest_victims(const Core& core, const Shape& shape, int priority) {
  std::vector<const Group*> candidates;
  for (const auto& [id, attempt] : core.jobs().attempts().table().live()) {
    const JobSpec& spec = core.jobs().spec_of(id.task.job);
    if (spec.preemptible && spec.priority < priority)
      candidates.push_back(&core.groups().table().at(attempt.group));
  }
  std::optional<int> fewest;
  for (unsigned set = 0; set < 1U << candidates.size(); ++set) {
    if (std::popcount(set) >= fewest.value_or(99)) continue;
    NodeIndex nodes = core.nodes().firm_index();
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      for (std::size_t b = 0; (set >> i & 1U) != 0 && b < candidates[i]->places.size(); ++b) {
        nodes.release(candidates[i]->shape.bundles[b], candidates[i]->places[b]);
      }
    }
    if (fits(shape, nodes)) fewest = std::popcount(set);
  }
  return fewest;
}

/// Returns how many were preempted.
int check_eviction(unsigned seed) {
  Workload load(seed);
  for (int i = 0; i < 11; ++i) {
    const std::string size = load.pick(std::vector<std::string>{
        "gpu: 1", "gpu: 0.5", "gpu: 2", "cpu: 3", "ranks: 2, gpu: 1, strategy: spread"});
    const JobId id = load.arrive(
        fmt::format("{}, preemptible: {}, priority: {}", size, load.chance(90), -load.below(9)), 0);
    if (!load.has_started(id)) load.cancel(id);
    load.obey_stops();
  }
  for (const auto& [id, job] : std::map(load.jobs().table().live())) {
    if (job.state == RunState::pending) load.cancel(id);
  }
  load.obey_stops();

  const std::string size = load.pick(load.chance(80) ? kWide : kSmall);
  const std::optional<int> fewest =
      fewest_victims(load.core(), job_spec("{command: x, " + size + "}").shape, 0);
  const JobId urgent = load.arrive(size, 0);
  int victims = 0;
  for (const auto& [id, attempt] : load.jobs().attempts().table().live()) {
    if (!attempt.ending) continue;
    ++victims;
    const JobSpec& spec = load.jobs().spec_of(id.task.job);
    CHECK((spec.preemptible && spec.priority < 0));
  }
  CHECK(victims == fewest.value_or(0));

  for (int i = 0; i < 3; ++i) load.arrive(load.pick(kSmall), 50, load.pick(kUsers));
  if (load.chance(30)) load.restart_head();
  load.obey_stops();
  CHECK(load.has_started(urgent) == fewest.has_value());
  return victims;
}

int sum_over(unsigned seeds, const std::function<int(unsigned)>& check) {
  int sum = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    INFO("seed " << seed);
    sum += check(seed);
  }
  return sum;
}

TEST_CASE("under endless small arrivals, every group that can fit starts") {
  CHECK(sum_over(25, check_no_starvation) > 20);
}

TEST_CASE("backfill never delays a claim's known start") {
  CHECK(sum_over(15, check_known_starts) > 50);
}

TEST_CASE("no eviction is wasted: the fewest are stopped, and the group then starts") {
  CHECK(sum_over(50, check_eviction) > 50);
}

TEST_CASE("many more workloads of the queue", "[.soak]") {
  sum_over(1000, check_no_starvation);
  sum_over(500, check_known_starts);
}

TEST_CASE("many more evictions", "[.soak]") {
  sum_over(2000, check_eviction);
}

}  // namespace
}  // namespace schedd::test
