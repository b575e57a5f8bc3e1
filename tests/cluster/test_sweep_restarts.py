"""kill -9 in mid-sweep loses no result, records none twice and leaves nothing behind."""

import contextlib
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import PATIENCE_S, is_running, wait_until

# Like the worker, it notes "INDEX PID" in the file `ran`, and waits for the gate if told to.
PROCESS = """echo {index} $$ >>ran; echo out {index}
    if [ {do} = gated ]; then
        while [ ! -e gate ]; do sleep 0.02; done
        touch passed-{index}
        schedctl report index={index}
    fi"""
COMMANDS = {
    "processes": ("--", "sh", "-c", PROCESS),
    "workers": ("--reuse", "--", "sh", Path(__file__).parent / "workers/worker.sh"),
}
# Enough for the sweep to span several kills.
QUICK_TASKS = {"processes": 400, "workers": 1000}
GATED = ["ok", "ok", "gated", "gated", "gated", "ok"]


class Sweep:
    """A job that runs two tasks at a time on a node of two CPUs."""

    def __init__(self, cluster, kind):
        self.cluster = cluster
        self.kind = kind
        self.actions = []
        self.notes = cluster.root / "ran"
        self.notes.touch()

    def words(self, actions):
        self.actions = actions
        (self.cluster.root / "trials.csv").write_text("\n".join(["do", *actions]))
        return "--params", "trials.csv", "--removal-delay", 0, *COMMANDS[self.kind]

    def quick(self):
        """Tasks so short that they are sent ahead. The last waits, so no kill comes too late."""
        return self.words(["ok"] * QUICK_TASKS[self.kind] + ["gated"])

    def gated(self):
        return self.words(GATED)

    def ran(self):
        """The index and the process id of each run begun so far."""
        return [tuple(map(int, line.split())) for line in self.notes.read_text().split("\n")[:-1]]

    def wait_for_runs(self, count):
        wait_until(lambda: len(self.ran()) >= count, f"{count} tasks to begin")

    def wait_at_the_gate(self):
        """Returns the process id for the index of each of the two tasks that wait there."""
        self.wait_for_runs(4)
        return {index: pid for index, pid in self.ran() if self.actions[index] == "gated"}

    def steps(self, count):
        """Yields that many times, spread over the sweep."""
        for step in range(count):
            self.wait_for_runs(50 + step * len(self.actions) // count)
            yield

    def finish(self):
        """Lets it end, checks that each task has its own result once, and returns the tasks."""
        (self.cluster.root / "gate").touch()
        job = self.cluster.json("job", "wait", "last")
        assert job["counts"]["succeeded"] == len(self.actions)
        tasks = self.cluster.json("job", "tasks", "last")
        assert [task["results"].get("index") for task in tasks] == [
            index if self.kind == "workers" or action == "gated" else None
            for index, action in enumerate(self.actions)
        ]
        reports = self.cluster.json("job", "reports", "last")
        assert all(n == 1 for n in Counter((r["task"], r["attempt"]) for r in reports).values())
        assert self.cluster.json("status")["tasks"]["succeeded"] == len(self.actions)
        return tasks

    def assert_each_ran_once(self, tasks, lost_attempts=0):
        assert sorted(index for index, _ in self.ran()) == list(range(len(self.actions)))
        assert sum(task["attempt"] - 1 for task in tasks) <= lost_attempts

    def assert_every_run_was_an_attempt(self, tasks):
        runs = Counter(index for index, _ in self.ran())
        assert [task for task in tasks if not 1 <= runs[task["index"]] <= task["attempt"]] == []

    def assert_nothing_is_left(self):
        cluster = self.cluster
        assert cluster.json("group", "list") == cluster.json("pool", "list") == []
        assert not any(cluster.json("status")["reserved"].values())
        daemons = {child.pid for child in cluster.children}
        wait_until(lambda: set(cluster.processes()) <= daemons, "keepers and workers to exit")
        for folder in ("journals", "tokens"):
            pattern = f"nodes/*/*/{folder}/*"
            wait_until(lambda p=pattern: not list(cluster.state.glob(p)), f"no {folder}")


@pytest.fixture(params=COMMANDS)
def sweep(request, cluster):
    return Sweep(cluster, request.param)


@pytest.fixture(params=["head with its agent", "head alone", "agent"])
def victim(request, cluster):
    """The daemon to kill, in a cluster with one node."""
    if request.param == "head with its agent":
        return cluster.start_head("--cpu", 2)
    head, agent = cluster.start_head("--no-agent"), cluster.start_agent("a", "--cpu", 2)
    return agent if request.param == "agent" else head


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def children_of(cluster, daemon):
    found = []
    for pid in cluster.processes():
        with contextlib.suppress(OSError):
            if parent_of(pid) == daemon.pid:
                found.append(pid)
    return found


def test_quick_tasks_run_once_through_repeated_kills(cluster, victim, sweep):
    cluster.submit(*sweep.quick())
    for _ in sweep.steps(4):
        victim.kill()
        victim.start()
    # An agent that dies between journalling a task and handing it to a keeper loses that attempt.
    sweep.assert_each_ran_once(sweep.finish(), 0 if "--no-agent" in victim.command else 4)
    sweep.assert_nothing_is_left()


@pytest.mark.parametrize("meanwhile", [False, True], ids=["running", "going on meanwhile"])
def test_tasks_in_hand_outlive_a_kill(cluster, victim, sweep, gate, meanwhile):
    job = cluster.submit(*sweep.gated())
    in_hand = sweep.wait_at_the_gate()
    victim.kill()
    if meanwhile:
        gate.open()
        for index in in_hand:
            wait_until((cluster.root / f"passed-{index}").exists, f"task {index} to pass the gate")
    victim.start()
    sweep.assert_each_ran_once(sweep.finish())
    for index in in_hand:
        assert cluster.logs(job, "--task", index).endswith(f"out {index}\n")
    sweep.assert_nothing_is_left()


def test_a_killed_keeper_costs_only_the_attempt_in_hand(cluster, sweep):
    cluster.start_head("--cpu", 2)
    cluster.submit(*sweep.gated())
    lost, orphan = sweep.wait_at_the_gate().popitem()
    os.kill(parent_of(orphan), signal.SIGKILL)
    sweep.wait_for_runs(5)
    assert not is_running(orphan)
    assert [task["attempt"] for task in sweep.finish()] == [1 + (i == lost) for i in range(6)]
    assert sorted(index for index, _ in sweep.ran()) == sorted([*range(6), lost])
    sweep.assert_nothing_is_left()


def test_keepers_killed_among_quick_tasks_cost_at_most_an_attempt_each(cluster, sweep):
    head = cluster.start_head("--cpu", 2)
    cluster.submit(*sweep.quick())
    for _ in sweep.steps(4):
        keepers = wait_until(lambda: children_of(cluster, head), "a keeper")
        os.kill(keepers[0], signal.SIGKILL)
    tasks = sweep.finish()
    sweep.assert_every_run_was_an_attempt(tasks)
    assert sum(task["attempt"] - 1 for task in tasks) <= 4
    sweep.assert_nothing_is_left()


@pytest.mark.parametrize("verb", [("submit", "--wait"), ("run",)], ids=["submit", "run"])
def test_a_sweep_goes_on_without_the_client_that_submitted_it(cluster, sweep, verb):
    cluster.start_head("--cpu", 2)
    client = cluster.ctl_in_background(*verb, *sweep.gated())
    sweep.wait_at_the_gate()
    client.kill()
    assert client.wait(PATIENCE_S) == -signal.SIGKILL
    sweep.assert_each_ran_once(sweep.finish())
    sweep.assert_nothing_is_left()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_tasks_of_a_lost_node_run_on_another(cluster, sweep, how):
    cluster.start_head("--no-agent", "--node-timeout", "2s")
    lost = cluster.start_agent("a", "--cpu", 2)
    job = cluster.submit(*sweep.quick())
    sweep.wait_for_runs(200)
    lost.process.send_signal(how)
    cluster.start_agent("b", "--cpu", 2)
    cluster.wait_for_state("node", "a", "lost")
    tasks = sweep.finish()
    assert {task["nodes"][0] for task in tasks} == {"a", "b"}
    sweep.assert_every_run_was_an_attempt(tasks)

    # What the node did while it was cut off must not be recorded over what ran again.
    if how == signal.SIGKILL:
        lost.process.wait()
        lost.start()
    else:
        lost.process.send_signal(signal.SIGCONT)
    cluster.wait_for_state("node", "a", "up")
    sweep.assert_nothing_is_left()
    assert cluster.json("job", "tasks", job) == tasks
