"""Warm workers. Each test runs against a worker written in shell and one written in Python."""

from pathlib import Path

import pytest
from harness import PYTHON, is_running, wait_until

WORKERS = Path(__file__).parent / "workers"
COMMANDS = {"shell": ["sh", WORKERS / "worker.sh"], "python": [PYTHON, WORKERS / "worker.py"]}
SHARED = ("--pool", "tune", "--removal-delay", "1h")


class Sweeps:
    """Submits jobs for one of the workers to a node with one CPU, and so with one worker."""

    def __init__(self, cluster, command):
        self.cluster = cluster
        self.command = command

    def submit(self, actions, *flags, quirk=None):
        """`actions` has what each task does, with commas between, or is a number of plain tasks."""
        many = f"--array=0-{actions - 1}" if isinstance(actions, int) else f"--param=do={actions}"
        command = [*self.command, quirk] if quirk else self.command
        return self.cluster.submit("--reuse", many, *flags, "--", *command)

    def finish(self, job):
        """Waits for the job to end, however it does, and returns its tasks."""
        self.cluster.ctl("job", "wait", job, code=None)
        return self.cluster.json("job", "tasks", job)

    def run(self, *words, **options):
        return self.finish(self.submit(*words, **options))

    def ran(self):
        """The index and the worker's process id of each trial begun so far."""
        notes = self.cluster.root / "ran"
        lines = notes.read_text().split("\n")[:-1] if notes.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    def worker_of(self, index):
        return wait_until(lambda: dict(self.ran()).get(index), f"task {index} to begin")


@pytest.fixture(params=COMMANDS)
def sweeps(request, cluster):
    cluster.start_head("--name", "local", "--cpu", 1)
    return Sweeps(cluster, COMMANDS[request.param])


def states(tasks):
    return [task["state"] for task in tasks]


def workers(tasks):
    return [task["results"].get("pid") for task in tasks]


def assert_only_the_second_failed_and_was_replaced(sweeps, tasks):
    assert states(tasks) == ["succeeded", "failed", "succeeded", "succeeded"]
    assert [task["attempt"] for task in tasks] == [1] * 4
    old, _, new, _ = workers(tasks)
    assert sweeps.ran() == [(0, old), (1, old), (2, new), (3, new)]
    assert old != new and not is_running(old)


def test_one_process_takes_every_task_and_exits_at_end_of_file(cluster, sweeps):
    job = sweeps.submit(20, "--removal-delay", 0)
    tasks = sweeps.finish(job)
    pid = sweeps.worker_of(0)
    assert states(tasks) == ["succeeded"] * 20
    assert [task["results"] for task in tasks] == [
        {"pid": pid, "job": job, "index": index, "rank": 0} for index in range(20)
    ]
    wait_until(lambda: not is_running(pid), "the worker to exit")
    assert (cluster.root / "saw-end-of-file").read_text() == f"{pid}\n"
    assert cluster.json("pool", "list") == cluster.json("group", "list") == []


def test_results_that_are_not_plain_objects(sweeps):
    tasks = sweeps.run("null,number,nan")
    assert states(tasks) == ["succeeded"] * 3
    assert [task["results"] for task in tasks] == [{}, {"result": 42}, {"loss": "NaN"}]


def test_an_error_fails_its_task_and_the_worker_goes_on(sweeps):
    tasks = sweeps.run("ok,item-error,ok,batch-error")
    assert states(tasks) == ["succeeded", "failed", "succeeded", "failed"]
    for task in tasks[1::2]:
        assert (task["exit_code"], task["results"]) == (1, {})
        assert "diverged" in task["reason"]
    assert len({pid for _, pid in sweeps.ran()}) == 1


@pytest.mark.parametrize(
    ("action", "flags", "cause", "fault"),
    [
        ("crash", (), "exited", "without an answer"),
        ("exit-0", (), "exited", "without an answer"),
        ("close", (), "exited", "closed its socket"),
        ("nonsense", (), "exited", "hello there"),
        ("wrong-id", (), "exited", "no request with that 'id'"),
        ("wrong-count", (), "exited", "2 results for 1 item"),
        ("hang", ("--time-limit", "1s", "--startup-timeout", "1m"), "time_limit", "1s"),
        ("hog", ("--memory", "100MiB"), "out_of_memory", "100"),
    ],
    ids=["crash", "exit 0", "close", "nonsense", "wrong id", "wrong count", "hang", "memory"],
)
def test_a_fault_fails_only_the_task_in_hand(sweeps, action, flags, cause, fault):
    tasks = sweeps.run(f"ok,{action},ok,ok", *flags)
    assert_only_the_second_failed_and_was_replaced(sweeps, tasks)
    assert (tasks[1]["cause"], tasks[1]["results"]) == (cause, {})
    assert fault in tasks[1]["reason"]


def test_crashes_among_quick_tasks_fail_only_their_own_and_are_retried(sweeps):
    actions = (["ok"] * 49 + ["crash"]) * 4
    tasks = sweeps.run(",".join(actions), "--retries", 1)
    expected = {"ok": ("succeeded", 1, 0), "crash": ("failed", 2, 3)}
    endings = [(task["state"], task["attempt"], task["exit_code"]) for task in tasks]
    assert endings == [expected[action] for action in actions]
    assert len(sweeps.ran()) == 204


def test_a_worker_that_is_never_ready_fails_its_task(sweeps):
    tasks = sweeps.run(2, "--startup-timeout", "200ms", quirk="never-ready")
    assert states(tasks) == ["failed"] * 2
    assert all('{"ready": true} within 200ms' in task["reason"] for task in tasks)
    assert sweeps.ran() == []


def test_a_worker_that_dies_starting_leaves_its_code_and_its_output(cluster, sweeps):
    tasks = sweeps.run(2, quirk="dies-starting")
    assert [(task["state"], task["exit_code"]) for task in tasks] == [("failed", 5)] * 2
    assert "before it said" in tasks[1]["reason"]
    assert cluster.logs("last", "--task", 1) == "starting\n"


def test_a_worker_that_exits_after_each_answer_fails_nothing(sweeps):
    tasks = sweeps.run(12, quirk="one-answer")
    assert [(task["state"], task["attempt"]) for task in tasks] == [("succeeded", 1)] * 12
    assert sweeps.ran() == list(enumerate(workers(tasks)))
    assert len(set(workers(tasks))) == 12


def test_each_of_many_quick_trials_has_its_own_logs(cluster, sweeps):
    assert states(sweeps.run(400, "--cpu", 0.5)) == ["succeeded"] * 400
    firsts = {pid: index for index, pid in reversed(sweeps.ran())}.values()

    def logs(*flags):
        return {log["task"]: log["text"] for log in cluster.json("job", "logs", "last", *flags)}

    assert logs() == {i: "starting\n" * (i in firsts) + f"out {i}\n" for i in range(400)}
    assert logs("--stderr") == {i: f"err {i}\n" for i in range(400)}


def test_a_report_goes_to_the_task_in_hand(cluster, sweeps):
    actions = ["report", "ok", "ok", "ok"] * 15
    tasks = sweeps.run(",".join(actions), "--cpu", 0.5)
    reporters = range(0, 60, 4)
    reports = cluster.json("job", "reports", "last")
    assert sorted((r["task"], r["values"]["reported"]) for r in reports) == [
        (index, index) for index in reporters
    ]
    assert [(task["results"]["index"], task["results"].get("reported")) for task in tasks] == [
        (index, index if index in reporters else None) for index in range(60)
    ]


@pytest.mark.parametrize(
    ("verb", "state", "cause"),
    [("cancel", "cancelled", "cancelled"), ("stop", "succeeded", "stopped")],
    ids=["cancel", "stop"],
)
def test_ending_a_task_ends_its_worker_and_no_other_task(cluster, sweeps, verb, state, cause):
    job = sweeps.submit("ok,hang,ok")
    old = sweeps.worker_of(1)
    cluster.ctl("job", verb, job, "--task", 1)
    tasks = sweeps.finish(job)
    assert states(tasks) == ["succeeded", state, "succeeded"]
    assert tasks[1]["cause"] == cause
    assert workers(tasks)[2] != old and not is_running(old)


def test_an_answer_within_the_grace_is_kept(cluster, sweeps):
    job = sweeps.submit("save")
    pid = sweeps.worker_of(0)
    cluster.ctl("job", "stop", job)
    [task] = sweeps.finish(job)
    assert (task["state"], task["cause"], workers([task])) == ("succeeded", "stopped", [pid])
    assert not is_running(pid)


def test_a_paused_task_loses_its_worker_and_runs_again_in_the_next(cluster, sweeps, gate):
    job = sweeps.submit("gated,ok")
    old = sweeps.worker_of(0)
    cluster.ctl("job", "pause", job, "--task", 0)
    cluster.wait_for_state("job", job, "paused")
    assert not is_running(old)
    gate.open()
    cluster.ctl("job", "resume", job)
    tasks = sweeps.finish(job)
    assert [(task["state"], task["attempt"]) for task in tasks] == [
        ("succeeded", 2),
        ("succeeded", 1),
    ]
    assert workers(tasks) == [sweeps.worker_of(1)] * 2


def test_pausing_quick_tasks_runs_none_again_but_the_one_in_hand(cluster, sweeps):
    job = sweeps.submit(10_000_000)
    for _ in range(3):
        sweeps.worker_of(len(sweeps.ran()) + 100)
        cluster.ctl("job", "pause", job)
        cluster.wait_for_state("job", job, "paused")
        cluster.ctl("job", "resume", job)
    sweeps.worker_of(len(sweeps.ran()) + 100)
    indices = [index for index, _ in sweeps.ran()]
    assert len(indices) - len(set(indices)) <= 3


def test_an_idle_worker_is_cached_and_serves_the_next_job_of_its_pool(cluster, sweeps):
    [first] = sweeps.run("ok", *SHARED)
    pool = cluster.json("pool", "show", "tune")
    assert pool["groups"] == {"staging": 0, "ready": 0, "in_use": 0, "cached": 1, "retiring": 0}
    assert not any(pool["occupied"].values())
    assert [group["state"] for group in cluster.json("group", "list")] == ["cached"]

    job = sweeps.submit("report", *SHARED)
    [second] = sweeps.finish(job)
    assert (second["group"], workers([second])) == (first["group"], workers([first]))
    assert (second["results"]["job"], second["results"]["reported"]) == (job, 0)
    assert cluster.logs(job) == "out 0\n"

    cluster.ctl("pool", "remove", "tune", "--wait")
    wait_until(lambda: not is_running(first["results"]["pid"]), "the worker to exit")


@pytest.mark.parametrize("other", ["command", "variable", "directory", "pool"])
def test_a_worker_is_not_kept_for_a_job_that_differs(cluster, sweeps, other):
    (cluster.root / "elsewhere").mkdir()
    flags = {
        "command": SHARED,
        "variable": (*SHARED, "--env", "SEED=1"),
        "directory": (*SHARED, "--cwd", cluster.root / "elsewhere"),
        "pool": ("--pool", "another"),
    }[other]
    [old] = workers(sweeps.run("ok", *SHARED))
    [task] = sweeps.run("ok", *flags, quirk="none" if other == "command" else None)
    assert task["state"] == "succeeded"
    assert task["results"]["pid"] != old and not is_running(old)


@pytest.mark.parametrize("restart", [False, True], ids=["same agent", "restarted agent"])
def test_a_worker_that_ignores_end_of_file_is_gone_before_its_room_is_used(
    cluster, sweeps, restart
):
    [pid] = workers(sweeps.run("ok", *SHARED, "--grace", "500ms", quirk="stubborn"))
    assert is_running(pid)
    if restart:
        cluster.head.kill()
        cluster.head.start()
    cluster.ctl("run", "--", "test", "!", "-e", f"/proc/{pid}")


def test_every_rank_of_a_gang_gets_the_item_and_all_are_replaced_together(cluster, sweeps):
    tasks = sweeps.run("ok,ok,crash-rank-1,ok", "--ranks", 2, "--cpu", 0.5)
    assert states(tasks) == ["succeeded", "succeeded", "failed", "succeeded"]
    assert "rank 1" in tasks[2]["reason"]
    assert [tasks[index]["results"]["rank"] for index in (0, 1, 3)] == [0, 0, 0]
    first, second, last = ({p for i, p in sweeps.ran() if i == index} for index in (0, 1, 3))
    assert first == second and len(first | last) == 4
    assert not any(map(is_running, first))
    assert cluster.logs("last", "--task", 1, "--rank", 1) == "out 1\n"
