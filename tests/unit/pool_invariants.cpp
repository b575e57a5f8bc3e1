// What pools promise, worked out from the records of tasks and groups rather than from the indexes
// that the product keeps.

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "core/present.h"
#include "invariants.h"

namespace schedd::test {
namespace {

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

std::int64_t promised_to(const Core& core, JobId job) {
  return std::ranges::count_if(core.scheduler().evictions().live(),
                               [&](const auto& entry) { return entry.second.claimant.job == job; });
}

/// How many of the job's tasks only room, or its pool's limit, holds back.
std::int64_t wanted_by(const Core& core, const Job& job) {
  const Jobs& jobs = core.jobs();
  const std::int64_t promised = promised_to(core, job.id);
  if (!job.awaiting.empty()) return 0;
  std::int64_t waiting = job.counts.pending - promised;
  for (const auto& [id, attempt] : jobs.attempts().table().live()) {
    if (id.task.job == job.id && jobs.tasks().at(id.task).state == RunState::pending) --waiting;
  }
  const JobSpec& spec = jobs.spec_of(job.id);
  if (spec.pool.empty()) return waiting;
  ensure(job.counts.running <= spec.max_parallel.value_or(kUnlimited), "a job keeps to its limit");
  return std::min(waiting, spec.max_parallel.value_or(kUnlimited) - job.counts.running - promised);
}

void check_idle_group(const Core& core, const Group& group, Instant now) {
  ensure((group.state == GroupState::cached) == group.worker.has_value(), "cached means a worker");
  ensure(group.state != GroupState::ready || group.kept_for, "a ready group is kept for a task");
  ensure(group.state != GroupState::retiring || !group.kept_for, "a kept group does not retire");
  ensure(group.kept_for.has_value() != group.expires_at.has_value(), "surplus has a time to go");
  ensure(group.expires_at.value_or(Instant::max()) > now, "surplus goes when its delay is over");
  if (!group.kept_for) return;
  const Task* task = core.jobs().tasks().find(*group.kept_for);
  ensure(task != nullptr && task->group == group.id && core.jobs().attempt_of(*task) == nullptr,
         "a group is kept only for a task that may come back to it");
}

bool is_held_for_others(const Core& core, const Group& group) {
  const auto is_its_shape = [&](const Fit& fit) { return fit.shape == group.shape; };
  return core.scheduler().was_cut_short() ||
         core.queue().any_line(is_its_shape, [&](const Queue::Line& line) {
           return line.obstacle == Queue::Obstacle::limit ||
                  line.obstacle == Queue::Obstacle::claim ||
                  !core.scheduler().evictions().live().empty();
         });
}

void check_pool(const Core& core, const Pool& pool, Instant now) {
  const Jobs& jobs = core.jobs();
  std::map<Shape, std::int64_t> wanted;
  std::int64_t wanted_in_all = 0;
  std::int64_t running = 0;
  std::int64_t promised = 0;
  std::int64_t members = 0;
  for (const auto& [id, job] : jobs.table().live()) {
    if (pool_of(job, jobs.spec_of(id)) != pool.id) continue;
    wanted[jobs.spec_of(id).shape] += wanted_by(core, job);
    wanted_in_all += wanted_by(core, job);
    running += job.counts.running;
    promised += promised_to(core, id);
    ++members;
  }
  const std::int64_t headroom =
      std::max<std::int64_t>(pool.max_parallel.value_or(kUnlimited) - running - promised, 0);
  const PoolView view = present(core, pool);
  ensure(view.jobs == members, "a pool knows its jobs");
  ensure(view.groups.at("staging") == std::min({wanted_in_all, pool.max_staging, headroom}),
         "a pool stages a group for each task that lacks only room, up to its cap");

  Resources occupied;
  std::int64_t held = 0;
  std::int64_t used_by_own_tasks = 0;
  for (const auto& [id, group] : core.groups().table().live()) {
    if (group.pool != pool.id) continue;
    ++held;
    ensure(group.name == fmt::format("{}-{}", pool.id, id.value), "a pool's group has its name");
    if (group.state != GroupState::in_use) {
      check_idle_group(core, group, now);
      ensure(wanted[group.shape] == 0 || headroom == 0 || is_held_for_others(core, group),
             "no group idles while its shape is wanted");
      continue;
    }
    occupied += group.shape.required();
    used_by_own_tasks +=
        std::ranges::count_if(jobs.attempts().in_group(id),
                              [&](AttemptId attempt) {
                                return !jobs.table().at(attempt.task.job).group &&
                                       jobs.tasks().at(attempt.task).state == RunState::running;
                              }) == 1
            ? 1
            : 0;
  }
  ensure(used_by_own_tasks == running, "each running task has a group to itself");
  ensure(view.occupied == occupied, "occupied sums the groups in use");
  const auto is_kept_here = [&](const auto& entry) { return entry.second.pool == pool.id; };
  ensure(!(pool.job || pool.closing) || members + held > 0 ||
             std::ranges::any_of(core.pools().kept_places().live(), is_kept_here),
         "a pool that is not to stay goes once it is empty");
}

}  // namespace

void check_pools(const Core& core, Instant now) {
  for (const auto& [name, pool] : core.pools().table().live()) check_pool(core, pool, now);
  for (const auto& [id, group] : core.groups().table().live()) {
    ensure(group.pool.empty() || core.pools().table().find(group.pool) != nullptr,
           "a group's pool exists");
  }
}

void check_counts(const Core& core, Store& store) {
  for (const auto& [id, job] : core.jobs().table().live()) {
    TaskCounts counted;
    counted[job.unstarted.state] = size_of(job.unstarted.positions);
    std::int64_t total = size_of(job.unstarted.positions);
    for (const Task& task : store.tasks_between(id, 0, kUnlimited)) {
      ++counted[task.state];
      ++total;
    }
    ensure(counted == job.counts, "a job's counts are those of its stored tasks");
    const JobSpec& spec = core.jobs().spec_of(id);
    ensure(spec.is_fed() || total == spec.tasks.size(), "each task is counted once");
  }
}

}  // namespace schedd::test
