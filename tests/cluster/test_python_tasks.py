"""The Python package inside tasks: reports, trials and serving."""

import json
import math
import socket
import subprocess

import pytest
from harness import PATIENCE_S
from python_support import PACKAGE, finished, python, run_outside, states

pytestmark = pytest.mark.usefixtures("as_a_user_of_the_cluster")

# Reports


def test_reports_in_every_form_share_one_connection(client, relay):
    script = f"""
        import numpy
        os.environ["SCHEDD_ADDRESS"] = "{relay.address}"
        schedd.report(loss=float("inf"))
        schedd.report(1, loss=numpy.float32(0.5))
        schedd.report({{"val/loss": [-float("inf")]}}, step=numpy.int64(2), note="é")
        """
    job = finished(client.submit(python(script)))

    assert [(report.step, report.values) for report in job.reports()] == [
        (None, {"loss": math.inf}),
        (1, {"loss": 0.5}),
        (2, {"val/loss": [-math.inf], "note": "é"}),
    ]
    assert job.tasks()[0].results == {"loss": 0.5, "val/loss": [-math.inf], "note": "é"}
    assert len(relay.connections) == 1


def test_threads_and_forked_processes_report_at_once(client):
    script = """
        import multiprocessing, threading

        def work(who):
            for step in range(20):
                schedd.report(step, who=who)

        schedd.report(0, who="first")
        kinds = [multiprocessing.get_context("fork").Process, threading.Thread] * 3
        workers = [kind(target=work, args=(who,)) for who, kind in enumerate(kinds)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        """
    job = finished(client.submit(python(script)))

    reports = job.reports()
    for who in range(6):
        assert [r.step for r in reports if r.values["who"] == who] == list(range(20))
    assert job.logs(stderr=True) == ""


def test_outside_a_task_report_warns_once_and_workers_refuse(cluster):
    done = run_outside(cluster, "schedd.report(a=1)\nschedd.report(a=2)\nprint('done')")
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert done.stderr.count("does nothing outside a task") == 1

    for name in ("trials", "serve"):
        done = run_outside(cluster, f"schedd.{name}(print)")
        assert f"Error: schedd.{name}() works only" in done.stderr


# Trials


def test_one_worker_runs_trials_of_several_jobs_and_keeps_them_apart(client):
    script = """
        sys.stdout = open(1, "w", closefd=False)

        def trial(params):
            print("trial", params["x"])
            schedd.report(seen=params["x"])
            names = ["SCHEDD_JOB_ID", "SCHEDD_TASK_INDEX"]
            return {"pid": os.getpid(), "id": [int(os.environ[name]) for name in names]}

        schedd.trials(trial)
        """
    pool = client.pool("p")
    pool.set(max_parallel=1, removal_delay="1h")
    pids = set()

    for xs in ([1, 2], [3, 4]):
        job = finished(client.submit(python(script), param={"x": xs}, reuse=True, pool=pool))
        for task, x in zip(job.tasks(), xs, strict=True):
            pids.add(task.results["pid"])
            assert task.results["id"] == [job.id, task.index]
            assert job.logs(task.index) == f"trial {x}\n"
            assert [report.values for report in job.reports(task.index)] == [{"seen": x}]
    assert len(pids) == 1


def test_a_bad_trial_fails_alone_and_the_worker_goes_on(client):
    script = """
        def trial(params):
            print(os.getpid())
            return eval(params["code"])

        def fail(message):
            raise ValueError(message)

        schedd.trials(trial)
        """
    failures = {
        "1 / 0": "ZeroDivisionError: division by zero",
        r"fail('a\udcffb\0')": r"ValueError: a\udcffb",
        "fail('x' * 2_000_000)": "ValueError: xxx",
        "dict(model=object())": "type object has no JSON form",
        r"'\udcff'": "cannot be sent as JSON",
    }
    param = {"code": [*failures, "6 * 7"]}
    job = finished(client.submit(python(script), param=param, reuse=True, cpu=4), "failed")

    *failed, last = job.tasks()
    for task, reason in zip(failed, failures.values(), strict=True):
        assert task.state == "failed"
        assert reason in task.reason
    assert (last.state, last.results) == ("succeeded", {"result": 42})
    assert "Traceback" in job.logs(0, stderr=True)
    assert job.logs(0) == job.logs(last.index)


@pytest.mark.parametrize("reuse", [True, False], ids=["worker", "ordinary task"])
def test_one_script_gives_the_same_with_and_without_reuse(client, reuse):
    script = "schedd.trials(lambda params: params['give'] if params['n'] else 1 / 0)"
    rows = [{"n": 1, "give": give} for give in ({"a": [1, "2"]}, 0.5, None)] + [{"n": 0, "give": 0}]

    job = finished(client.submit(python(script), params=rows, reuse=reuse), "failed")

    assert [task.results for task in job.tasks()] == [{"a": [1, "2"]}, {"result": 0.5}, {}, {}]
    assert states(job) == ["succeeded"] * 3 + ["failed"]
    assert "ZeroDivisionError" in job.logs(3, stderr=True)

    large = finished(client.submit(python("schedd.trials(lambda _: 'x' * 20_000)"), reuse=reuse))
    assert len(large.tasks()[0].results["result"]) == 20_000

    script = "schedd.trials(lambda params: {'params': params, os.environ['RANK']: True})"
    gang = finished(client.submit(python(script), ranks=2, reuse=reuse))
    assert gang.tasks()[0].results == {"params": {}, "0": True}


def test_arrays_and_tensors_become_plain_values(client):
    script = """
        import numpy, torch
        schedd.trials(lambda params: {
            "scalars": [numpy.float32(0.5), numpy.int64(3), numpy.bool_(True)],
            "array": numpy.eye(2),
            "loss": torch.ones(2, requires_grad=True).sum(),
            "tensor": torch.tensor([1, float("inf")]),
        })
        """
    job = finished(client.submit(python(script), reuse=True))

    assert job.tasks()[0].results == {
        "scalars": [0.5, 3, True],
        "array": [[1, 0], [0, 1]],
        "loss": 2,
        "tensor": [1, math.inf],
    }


def test_programs_that_a_trial_starts_do_not_get_the_socket(client):
    script = """
        descriptor = os.environ["SCHEDD_WORKER_FD"]
        check = f'test ! -e /proc/$$/fd/{descriptor} && test -z "$SCHEDD_WORKER_FD"'
        schedd.trials(lambda params: os.system(check))
        """
    job = finished(client.submit(python(script), reuse=True))

    assert job.tasks()[0].results == {"result": 0}


# Serving. A sweep sends one item at a time, so for larger batches the test takes the agent's end.


class Worker:
    def __init__(self, cluster, script):
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(PATIENCE_S)
        self.answers = self.socket.makefile("rb")
        env = cluster.env | {"PYTHONPATH": str(PACKAGE), "SCHEDD_WORKER_FD": str(theirs.fileno())}
        with theirs:
            self.process = subprocess.Popen(python(script), env=env, pass_fds=[theirs.fileno()])
        cluster.children.append(self.process)
        assert self.receive() == {"ready": True}

    def send(self, batch_id, items):
        self.socket.sendall(json.dumps({"id": batch_id, "items": items}).encode() + b"\n")

    def receive(self):
        return json.loads(self.answers.readline())

    def ask(self, items):
        self.send(1, items)
        return self.receive()

    def hang_up(self):
        self.answers.close()
        self.socket.close()
        return self.process.wait(PATIENCE_S)


def test_serve_runs_a_sweep(client):
    script = "schedd.serve(lambda items: [item['params']['x'] * 2 for item in items])"
    job = finished(client.submit(python(script), param={"x": [1, 2]}, reuse=True))

    assert [task.results for task in job.tasks()] == [{"result": 2}, {"result": 4}]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_serve_fails_an_item_or_a_batch_and_goes_on(cluster, kind):
    worker = Worker(cluster, f"{kind} run(items): return eval(items[0])\nschedd.serve(run)")

    answer = worker.ask(["[1, KeyError('k'), {2}]", 0, 0])
    assert answer["results"] == [1, None, None]
    assert answer["errors"].keys() == {"1", "2"}
    assert answer["errors"]["1"] == "KeyError: 'k'"
    assert "type set" in answer["errors"]["2"]
    assert worker.ask(["1 / 0"]) == {"id": 1, "error": "ZeroDivisionError: division by zero"}
    assert "gave 1 for 2" in worker.ask(["[1]", 0])["error"]
    assert "must return a list, not str" in worker.ask(["'a'"])["error"]
    large = ["items", "é" * 1_000_000]
    assert worker.ask(large) == {"id": 1, "results": large}
    assert worker.hang_up() == 0


OVERLAPPING_THREADS = """
    import threading
    released = threading.Event()

    def run(items):
        if items == ["wait"]:
            released.wait()
        elif items == ["release"]:
            released.set()
        elif items == ["exit"]:
            sys.exit(7)
        return [threading.current_thread() is threading.main_thread()]

    schedd.serve(run)
    """
OVERLAPPING_TASKS = """
    import asyncio

    class Model:
        released = asyncio.Event()

        async def __call__(self, items):
            if items == ["wait"]:
                await self.released.wait()
            elif items == ["release"]:
                self.released.set()
            return [True]

    schedd.serve(Model())
    """


@pytest.mark.parametrize("script", [OVERLAPPING_THREADS, OVERLAPPING_TASKS], ids=["plain", "async"])
def test_serve_overlaps_batches(cluster, script):
    worker = Worker(cluster, script)

    worker.send(1, ["wait"])
    worker.send(2, ["pass"])
    assert worker.receive()["id"] == 2
    worker.send(3, ["release"])
    assert {worker.receive()["id"], worker.receive()["id"]} == {1, 3}
    assert worker.hang_up() == 0


def test_a_plain_function_leaves_the_calling_thread_only_for_overlaps(cluster):
    worker = Worker(cluster, OVERLAPPING_THREADS)

    assert [worker.ask(["pass"])["results"] for _ in range(50)] == [[True]] * 50
    worker.send(1, ["wait"])
    assert worker.ask(["pass"])["results"] == [False]
    worker.send(2, ["exit"])
    worker.send(3, ["release"])
    assert worker.process.wait(PATIENCE_S) == 7
