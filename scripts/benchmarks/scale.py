"""The workloads of scripts/bench that put a real head before thousands of simulated agents."""

import contextlib
import json
import os
import select
import signal
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from api import Api
from support import (
    START_HEAD,
    Record,
    cpu_seconds,
    fresh_state,
    head_of,
    peak_memory_mib,
    percentile,
    run,
    seconds_for,
)

AGENTS = 10_000
TASKS_OF_AGENT = 100
BUNDLES = 1000
HEAD = [*START_HEAD, "--no-agent"]
# Longer than the head's node timeout, which is when it would give up an agent that is not back.
SECONDS_TO_LOSE_A_NODE = 35

PROBES = {
    "status": "/v1/status",
    "scrape": "/metrics",
    "tasks": "/v1/jobs/1/tasks",
    **{
        name: f"/v1/{name}"
        for name in ("nodes", "jobs", "groups", "pools", "datasets", "pipelines", "services")
    },
    "users": "/v1/users",
}


class Fleet:
    """A running schedd-fleet."""

    def __init__(self, process: "subprocess.Popen[str]", agents: int) -> None:
        self.process = process
        self.agents = agents

    def await_joins(self) -> None:
        if self.process.stdout is None or self.process.stdout.readline() != "joined\n":
            raise RuntimeError("schedd-fleet ended before its agents had joined")

    def stop(self) -> tuple[int, int]:
        """Returns how many tasks the agents started, and how many of those were repeats."""
        self.process.terminate()
        starts, repeats = self.process.communicate()[0].split()[-2:]
        return int(starts), int(repeats)


@contextlib.contextmanager
def joined_fleet(state: Path, agents: int, cpus: int = 1, gpus: int = 0) -> Iterator[Fleet]:
    command = ["schedd-fleet", "--access", str(state / "agent.json"), "--agents", str(agents)]
    command += ["--cpu", str(cpus), "--gpu", str(gpus)]
    with (
        (state / "fleet.log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            fleet = Fleet(process, agents)
            fleet.await_joins()
            yield fleet
        finally:
            process.kill()
            # No task is real, so there is none to wait for.
            run(["schedctl", "shutdown", "--keep-running"])
            (state / "client.json").unlink()


@contextlib.contextmanager
def probing(state: Path, paths: dict[str, str], pause_s: float) -> Iterator[dict[str, list[float]]]:
    """Asks for each path in turn for as long as it is open, and notes the milliseconds."""
    latencies: dict[str, list[float]] = defaultdict(list)
    is_over = threading.Event()
    api = Api(state)

    def probe() -> None:
        while not is_over.is_set():
            for name, path in paths.items():
                ask = partial(api.send, [(f"GET {path}", "")])
                latencies[name].append(1000 * seconds_for(ask))
                is_over.wait(pause_s)

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(probe)
        try:
            yield latencies
        finally:
            is_over.set()
        outcome.result()


def submit_array(api: Api, tasks: int, gpus: int = 0) -> None:
    job = {"command": ["/bin/true"], "array": f"1-{tasks}", "resources": {"cpu": 1, "gpu": gpus}}
    api.ask("POST /v1/jobs", job)


def await_success(api: Api, tasks: int) -> None:
    while (job := api.ask("GET /v1/jobs/1?wait=1h"))["ended_at"] is None:
        pass
    if job["counts"]["succeeded"] != tasks:
        raise RuntimeError(f"not all of {tasks} tasks succeeded: {job['counts']}")


def nodes_lost(state: Path) -> int:
    """All there have been, also those that came back."""
    return (state / "schedd.log").read_text().count(" is lost: ")


def drain_queue(record: Record, agents: int, cpus: int = 1, gpus: int = 0) -> None:
    tasks = TASKS_OF_AGENT * agents
    with fresh_state() as state:
        run(HEAD)
        head = head_of(state)
        with joined_fleet(state, agents, cpus, gpus) as fleet:
            api = Api(state)
            busy_before = cpu_seconds(head), cpu_seconds(fleet.process.pid)
            began = time.perf_counter()
            submit_array(api, tasks, min(gpus, 1))
            with probing(state, PROBES, pause_s=0.01) as latencies:
                await_success(api, tasks)
                elapsed = time.perf_counter() - began
            busy = cpu_seconds(head), cpu_seconds(fleet.process.pid)

            record("agents", api.ask("GET /v1/status")["nodes"]["up"], "count")
            record("nodes_lost", nodes_lost(state), "count")
            record("tasks_per_s", tasks / elapsed, "tasks/s")
            record("head_peak_memory", peak_memory_mib(head), "MiB")
            for name, before, after in zip(("head", "agents"), busy_before, busy, strict=True):
                record(f"cpu_of_{name}_per_task", 1e6 * (after - before) / tasks, "us")
            stored = sum(file.stat().st_size for file in state.glob("schedd.db*"))
            record("stored_per_task", stored / tasks, "bytes")
            for name, values in latencies.items():
                record(f"{name}_p99", percentile(values, 99), "ms")
            record("worst_p99", max(percentile(each, 99) for each in latencies.values()), "ms")
            record("slowest_answer", max(map(max, latencies.values())), "ms")
            if (counts := fleet.stop()) != (tasks, 0):
                raise RuntimeError(f"for {tasks} tasks, the starts and repeats were {counts}")


def scale(record: Record, agents: int = AGENTS) -> None:
    drain_queue(record, agents)


def scale_gpus(record: Record, agents: int = AGENTS) -> None:
    """The same with eight tasks at a time on each node, each on a GPU."""
    drain_queue(record, agents, cpus=8, gpus=8)


def succeeded(api: Api) -> int:
    return int(api.ask("GET /v1/jobs/1")["counts"]["succeeded"])


def restart(record: Record, agents: int = AGENTS, watch_s: float = SECONDS_TO_LOSE_A_NODE) -> None:
    """Kills the head when it has as many tasks behind it as are still queued."""
    half = TASKS_OF_AGENT * agents
    with fresh_state() as state:
        run(HEAD)
        with joined_fleet(state, agents) as fleet:
            api = Api(state)
            submit_array(api, 2 * half)
            while (acknowledged := succeeded(api)) < half:
                time.sleep(0.05)
            kill_head(state)

            began = time.perf_counter()
            run(HEAD)
            api = Api(state)
            kept = succeeded(api)
            record("serving_after", time.perf_counter() - began, "s")
            if kept < acknowledged:
                raise RuntimeError(f"{acknowledged} tasks had succeeded, and now {kept} have")
            fleet.await_joins()
            record("agents_back_after", time.perf_counter() - began, "s")

            await_success(api, 2 * half)
            time.sleep(max(0, began + watch_s - time.perf_counter()))
            record("agents", api.ask("GET /v1/status")["nodes"]["up"], "count")
            record("nodes_lost", nodes_lost(state), "count")
            record("tasks_run_twice", fleet.stop()[1], "count")


def kill_head(state: Path) -> None:
    with open(os.pidfd_open(head_of(state)), "rb") as process:
        signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
        select.select([process], [], [])


def bundles_for(strategy: str, count: int) -> dict[str, list[dict[str, float]]]:
    """By the kind of group. STRICT_PACK's are small, since all must fit on one node."""
    if strategy == "STRICT_PACK":
        return {
            "alike": [{"cpu": 0.05}] * count,
            "unlike": [{"cpu": 0.01 * (1 + n % 8)} for n in range(count)],
        }
    return {
        "alike": [{"cpu": 8, "gpu": 1}] * count,
        "unlike": [{"cpu": 1 + n % 8, "gpu": 1 + n % 3} for n in range(count)],
        "all_different": [{"cpu": 1 + n / 100, "gpu": 1} for n in range(count)],
    }


def wide_groups(record: Record, agents: int = AGENTS) -> None:
    count = BUNDLES * agents // AGENTS
    with fresh_state() as state:
        run(HEAD)
        with joined_fleet(state, agents, cpus=64, gpus=8):
            api = Api(state)
            worst = 0.0
            for strategy in ("PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"):
                for kind, bundles in bundles_for(strategy, count).items():
                    body = json.dumps({"name": "wide", "strategy": strategy, "bundles": bundles})
                    times = []
                    for _ in range(5):
                        create = partial(api.expect, "ready", [("POST /v1/groups", body)])
                        times.append(1000 * seconds_for(create))
                        record(f"{strategy.lower()}_{kind}", times[-1], "ms")
                        api.ask("DELETE /v1/groups/wide")
                    worst = max(worst, percentile(times, 50))
            record("slowest_placement", worst, "ms")
            record_hopeless(record, state, api, agents)


def record_hopeless(record: Record, state: Path, api: Api, agents: int) -> None:
    """How long others wait during searches that fail, and while their reasons are worked out."""
    count = BUNDLES * agents // AGENTS
    few = f"node in ({','.join(f'simulated-{n}' for n in range(count // 4))})"
    hopeless = {
        "too_large": {"bundles": [{"cpu": 1}] * (count - 1) + [{"cpu": 65}]},
        # These add up to less than the nodes have, but only three fit on one.
        "hard": {"bundles": [{"cpu": 16.01 + n / 1e4} for n in range(count - count // 10)]}
        | {"select": [few]},
        "one_node": {"bundles": [{"gpu": 0.51 + n / 100} for n in range(9)]}
        | {"strategy": "STRICT_PACK"},
    }
    worst = 0.0
    for kind, shape in hopeless.items():
        holds = []
        for _ in range(5):
            with probing(state, {"health": "/healthz"}, pause_s=0.001) as latencies:
                body = json.dumps({"name": "wide", **shape})
                api.expect("staging", [("POST /v1/groups", body)])
                api.ask("DELETE /v1/groups/wide")
            holds.append(max(latencies["health"], default=0))
            record(f"held_up_by_{kind}", holds[-1], "ms")
        worst = max(worst, percentile(holds, 50))
    record("longest_hold_up", worst, "ms")


WORKLOADS = {work.__name__: work for work in (scale, scale_gpus, restart, wide_groups)}
