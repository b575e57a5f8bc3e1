"""The workloads of scripts/bench that time a small job beside a long queue or a long history."""

import getpass
import json
import os
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from api import Api
from scale import HEAD, joined_fleet
from support import RUN_TRUE, START_HEAD, Record, fresh_state, head_of, pss_mib, run, seconds_for

ARRAY_TASKS = 1_000_000
JOBS = 10_000
SHAPES = 500
FINISHED_JOBS = 1_000_000
GPUS = 4
TURNS = 101
IN_FLIGHT = 200
NODE = ["--cpu", "16", "--memory", "64GiB"]


def submit_all(api: Api, jobs: Iterable[object], query: str = "") -> None:
    """Each with an Idempotency-Key, as schedctl sends them."""
    requests = ((f"POST /v1/jobs{query}", json.dumps(job)) for job in jobs)
    while batch := list(islice(requests, IN_FLIGHT)):
        api.send(batch, header=lambda: f"Idempotency-Key: {os.urandom(16).hex()}\r\n")


def compare(record: Record, name: str, busy: Path, gpus: int) -> float:
    """Runs a job on that head and on an empty one in turn, so that any noise hits both."""
    with fresh_state() as empty:
        run([*START_HEAD, *NODE, "--gpu", str(gpus)])
        times: dict[Path, list[float]] = {busy: [], empty: []}
        for state in [busy, empty] * TURNS:
            os.environ["SCHEDD_STATE_DIR"] = str(state)
            time.sleep(0.03)
            times[state].append(1000 * seconds_for(partial(run, RUN_TRUE)))
    ours, usual = statistics.median(times[busy]), statistics.median(times[empty])
    record(f"submit_and_wait_{name}", ours, "ms")
    record(f"submit_and_wait_empty_beside_{name}", usual, "ms")
    record(f"slowdown_{name}", ours / usual, "times")
    return ours / usual


@dataclass(frozen=True)
class Backlog:
    """Why its jobs wait."""

    name: str
    gpus: int = GPUS
    # Jobs that differ in this cannot share a line, even if they have one shape.
    has_own_limits: bool = False
    gpu_limit: int | None = None
    # That many jobs of one GPU run, and the other GPUs are kept for a job that needs all.
    running: int | None = None

    def job(self, number: int) -> dict[str, object]:
        shape = number % SHAPES
        resources = {"cpu": 1, "gpu": 1 + shape % GPUS, "memory": f"{1024 + shape}MiB"}
        limit = {"time_limit": f"{3600 + number}s"} if self.has_own_limits else {}
        return {"command": ["sleep", "1h"], "resources": resources, **limit}


BACKLOGS = (
    Backlog("busy_gpus"),
    Backlog("no_gpus", gpus=0),
    Backlog("own_time_limits", has_own_limits=True),
    Backlog("users_limit", gpus=2 * GPUS, gpu_limit=GPUS),
    Backlog("kept_gpus", running=1),
)


def fill_queue(api: Api, backlog: Backlog, array_tasks: int, jobs: int) -> float:
    """Returns the seconds that it took to submit the separate jobs."""
    if backlog.gpu_limit:
        api.ask(f"PATCH /v1/users/{getpass.getuser()}", {"gpu_limit": backlog.gpu_limit})
    if backlog.running:
        submit_all(api, [backlog.job(0)] * backlog.running + [backlog.job(GPUS - 1)])
    submit_all(api, [backlog.job(0) | {"array": f"1-{array_tasks}"}])
    elapsed = seconds_for(partial(submit_all, api, map(backlog.job, range(jobs))))
    tasks = api.ask("GET /v1/status")["tasks"]
    running = backlog.running or min(backlog.gpus, GPUS)
    if tasks["running"] != running or tasks["pending"] < array_tasks + jobs - running:
        raise RuntimeError(f"the queue is not as it should be: {tasks}")
    return elapsed


def long_queue(record: Record, array_tasks: int = ARRAY_TASKS, jobs: int = JOBS) -> None:
    slowdowns = []
    for backlog in BACKLOGS:
        with fresh_state() as state:
            run([*START_HEAD, *NODE, "--gpu", str(backlog.gpus)])
            elapsed = fill_queue(Api(state), backlog, array_tasks, jobs)
            record(f"submissions_{backlog.name}", jobs / elapsed, "jobs/s")
            slowdowns.append(compare(record, backlog.name, state, backlog.gpus))
            record(f"head_memory_{backlog.name}", pss_mib(head_of(state)), "MiB")
    record("worst_slowdown", max(slowdowns), "times")


def long_history(record: Record, jobs: int = FINISHED_JOBS) -> None:
    with fresh_state() as state:
        run(HEAD)
        with joined_fleet(state, 1, cpus=IN_FLIGHT):
            api = Api(state)
            finished = ({"command": ["/bin/true"]} for _ in range(jobs))
            elapsed = seconds_for(lambda: submit_all(api, finished, "?wait=1m"))
            record("separate_jobs", jobs / elapsed, "jobs/s")
            if api.ask("GET /v1/status")["tasks"]["succeeded"] != jobs:
                raise RuntimeError(f"not all of {jobs} jobs succeeded")
            api.ask("DELETE /v1/nodes/simulated-0")
        record("stored_per_job", (state / "schedd.db").stat().st_size / jobs, "bytes")
        record("start", seconds_for(partial(run, [*START_HEAD, *NODE, "--gpu", "0"])), "s")
        compare(record, "long_history", state, 0)


WORKLOADS = {work.__name__: work for work in (long_queue, long_history)}
