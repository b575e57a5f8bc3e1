"""Runs each workload that has a size at one and at ten times that, and compares a unit's cost."""

import statistics
from collections.abc import Callable
from functools import partial

import backlog
import jobs
import pipelines
import scale
import services
import shards
import wide_groups
from support import Record

TIMES = 10

# Given how many times its usual size, it returns the seconds for a unit.
Cost = Callable[[int], float]


def median_of(metric: str, workload: Callable[[Record], None]) -> float:
    samples = []

    def keep(name: str, value: float, _unit: str) -> None:
        if name == metric:
            samples.append(value)

    workload(keep)
    return statistics.median(samples)


def job_latency(times: int) -> float:
    return median_of("back_to_back", partial(jobs.record_jobs_in_a_row, count=200 * times))


def tasks(times: int) -> float:
    workload = partial(jobs.tasks, count=jobs.TASKS * times, with_xargs=False)
    return 1 / median_of("throughput", workload)


def group_churn(times: int) -> float:
    return 1 / median_of("throughput_100_in_flight", partial(jobs.group_churn, rounds=10 * times))


def trials(count: int, reuse: bool, times: int) -> float:
    workload = partial(jobs.record_sweeps, trials=count * times, reuse=reuse, repeats=3)
    return 1 / median_of(f"throughput_{count * times}_trials", workload)


def shard(times: int) -> float:
    return 1 / median_of("json_first_epoch_throughput", partial(shards.record_copies, copies=times))


def pipeline(times: int) -> float:
    workload = partial(pipelines.pipeline, partitions=pipelines.PARTITIONS * times)
    return median_of("makespan_with_subprocess", workload) / times


def batch(times: int) -> float:
    workload = partial(services.record_load, handler="async", connections=64 * times, seconds=3)
    return 1 / median_of("throughput", workload)


def long_queue(times: int) -> float:
    workload = partial(backlog.long_queue, array_tasks=100_000 * times, jobs=1000 * times)
    return 1 / median_of("submissions_busy_gpus", workload)


def wide_group(times: int) -> float:
    return median_of("mean_placement", partial(wide_groups.wide_groups, nodes=1000 * times)) / times


def scale_tasks(times: int) -> float:
    return 1 / median_of("tasks_per_s", partial(scale.scale, tasks=100_000 * times))


def scale_agents(times: int) -> float:
    return 1 / median_of("tasks_per_s", partial(scale.scale, agents=1000 * times, tasks=300_000))


COSTS: dict[str, Cost] = {
    "job_latency": job_latency,
    "tasks": tasks,
    "group_churn": group_churn,
    "sweep": partial(trials, 100, False),
    "sweep_reuse": partial(trials, 1000, True),
    "shard": shard,
    "pipeline": pipeline,
    "batch": batch,
    "long_queue": long_queue,
    "wide_groups": wide_group,
    "scale_tasks": scale_tasks,
    "scale_agents": scale_agents,
}


def growth(record: Record) -> None:
    for name, cost in COSTS.items():
        # The smaller runs on both sides of the larger, so that a drift of the machine cancels out.
        before, larger, after = cost(1), cost(TIMES), cost(1)
        record(name, larger / statistics.mean([before, after]), "times")


WORKLOADS = {"growth": growth}
