"""What tasks report, how results are read, and steering a sweep: stop, pause, resume and retry."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE_S, wait_until

# Reports its attempt, and then runs until the file go-INDEX exists.
TRIAL = "schedctl report try=$SCHEDD_ATTEMPT; until [ -e go-{index} ]; do sleep 0.02; done"


def wait_for(cluster, job, field, values):
    wait_until(lambda: cluster.column(job, field) == values, f"{field} to be {values}")


def reported(cluster, job, *flags):
    return [report["values"] for report in cluster.json("job", "reports", job, *flags)]


def sweep(cluster, values, script):
    """Runs `script` to its end for each of `values`, as {v}."""
    (cluster.root / "job.json").write_text(json.dumps({"command": script, "param": {"v": values}}))
    return cluster.submit("--wait", "-f", "job.json")


def spreadsheet(cluster, job, *flags):
    output = cluster.ctl("job", "results", job, "--csv", *flags, text=False).stdout.decode()
    return list(csv.DictReader(io.StringIO(output, newline="")))


@pytest.fixture
def trials(solo):
    """A job of three trials, of which two run and have reported, and one has not started."""
    job = solo.submit("--array", "0-2", "--cpu", 2, "--", "sh", "-c", TRIAL)
    wait_for(solo, job, "results", [{"try": 1}, {"try": 1}, {}])
    return job


@pytest.fixture
def report(solo, gate):
    """Posts a report as the one task of job 1, which runs until the gate opens."""
    job = solo.submit("--", "sh", "-c", f"echo $SCHEDD_TOKEN; {gate.wait}")
    token = wait_until(lambda: solo.logs(job).strip(), "the task's token")

    def post(values, key=None):
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": key}
        return solo.api("POST", "/v1/reports", {"values": values}, headers)

    return post


def test_the_latest_value_of_each_key_is_the_result(solo):
    first = "schedctl report loss=0.5 ok=true note='a=b c' --step 1"
    job = sweep(solo, [0.25, 0.125], first + "; schedctl report loss={v}")
    rest = {"ok": True, "note": "a=b c"}
    assert solo.column(job, "results") == [{"loss": 0.25} | rest, {"loss": 0.125} | rest]
    reports = solo.json("job", "reports", job, "--task", 1)
    assert [(r["task"], r["step"], r["values"]["loss"]) for r in reports] == [
        (1, 1, 0.5),
        (1, None, 0.125),
    ]
    assert [r["seq"] for r in solo.json("job", "reports", job)] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("words", "says"),
    [("loss", "KEY=VALUE"), ("a=1 a=2", "twice"), ("a=1 --step x", "--step")],
)
def test_a_bad_report_is_refused_whole(solo, words, says):
    done = solo.ctl("run", "--", "schedctl", "report", "ok=1", *words.split(), code=2)
    assert says in done.stderr
    assert reported(solo, "last") == []


def test_only_a_running_task_can_report(solo, report, gate):
    assert "inside a task" in solo.ctl("report", "loss=1", code=2).stderr
    assert solo.api("POST", "/v1/reports", {"values": {"loss": 1}})[0] == 403
    gate.open()
    solo.ctl("job", "wait", 1)
    assert report({"loss": 1})[0] == 401
    assert reported(solo, 1) == []


def test_following_prints_each_report_once_as_it_comes_across_a_restart(solo, gate):
    early = "schedctl report loss=2 --step 1; touch early"
    job = solo.submit("--", "sh", "-c", f"{early}; {gate.wait}; touch late; schedctl report loss=1")
    following = solo.ctl_in_background("job", "reports", job, "--follow")
    assert following.stdout.readline().split() == ["task", "0", "step", "1", "loss=2"]
    wait_until((solo.root / "early").exists)
    solo.head.kill()
    gate.open()
    wait_until((solo.root / "late").exists)
    solo.head.start()
    assert following.wait(PATIENCE_S) == 0
    assert following.stdout.read().split() == ["task", "0", "loss=1"]
    assert reported(solo, job) == [{"loss": 2}, {"loss": 1}]
    assert solo.column(job, "results") == [{"loss": 1}]


@pytest.mark.parametrize("restart", [False, True], ids=["same head", "after a restart"])
def test_a_report_posted_again_with_its_key_is_taken_once(solo, report, restart):
    _, first = report({"loss": 2}, key="first")
    report({"loss": 1}, key="second")
    if restart:
        solo.head.kill()
        solo.head.start()
    _, again = report({"loss": 2}, key="first")
    assert reported(solo, 1) == [{"loss": 2}, {"loss": 1}]
    assert solo.column(1, "results") == [{"loss": 1}]
    assert again["seq"] == first["seq"]


def test_reports_and_results_are_bounded(solo, report):
    assert report({"text": "x" * 8192})[0] == 400
    assert report({"k" * 257: 1})[0] == 400
    for batch in "ab":
        assert report({f"{batch}{n}": 1 for n in range(500)})[0] == 201
    status, answer = report({"a0": 2, "one_more": 1})
    assert (status, answer["error"]["code"]) == (429, "limit_reached")
    assert report({"b0": 3})[0] == 201
    results = solo.task(1)["results"]
    assert (len(results), results["a0"], results["b0"]) == (1000, 1, 3)


def test_only_the_latest_reports_of_a_task_are_kept(solo, report):
    report({"early": 1})
    with ThreadPoolExecutor(32) as threads:
        statuses = set(threads.map(lambda n: report({"n": n})[0], range(10_000)))
    assert statuses == {201}
    solo.head.kill()
    solo.head.start()
    assert sorted(values.get("n", -1) for values in reported(solo, 1)) == list(range(10_000))
    assert solo.task(1)["results"]["early"] == 1


def test_results_sort_as_numbers_with_nan_infinities_and_missing_last(solo):
    losses = ["nan", "10", "-inf", "none", "9", "1e-3", "inf", "-1"]
    job = sweep(solo, losses, "[ {v} = none ] || schedctl report loss={v}")

    def order(*flags):
        return [losses[task["index"]] for task in solo.json("job", "results", job, *flags)]

    rising, last = ["-1", "1e-3", "9", "10"], {"nan", "inf", "-inf", "none"}
    assert order() == losses
    for flags, first in (([], rising), (["--desc"], rising[::-1])):
        found = order("--sort", "loss", *flags)
        assert (found[:4], set(found[4:])) == (first, last)
    assert order("--sort=-loss", "--top", 1) == ["10"]
    table = solo.ctl("job", "results", job, "--sort", "loss", "--top", 1).stdout
    assert table.split() == ["TASK", "STATE", "v", "loss", "7", "succeeded", "-1", "-1"]
    kept = [results.get("loss") for results in solo.column(job, "results")]
    assert kept == ["NaN", 10, "-Infinity", None, 9, 0.001, "Infinity", -1]
    assert "did you mean 'loss'" in solo.ctl("job", "results", job, "--sort", "los", code=2).stderr


def test_a_number_printed_with_its_sign_sorts_as_a_number(solo):
    job = sweep(solo, [3, -1, 20], "schedctl report gain=$(printf %+.1f {v})")
    assert [row["v"] for row in spreadsheet(solo, job, "--sort", "gain")] == ["-1", "3", "20"]


def test_bare_nan_as_python_writes_it_is_kept(solo, report):
    assert report({"loss": float("nan"), "bounds": [float("-inf"), 1]})[0] == 201
    assert solo.task(1)["results"] == {"loss": "NaN", "bounds": ["-Infinity", 1]}


def test_csv_gives_back_text_and_every_digit(solo):
    texts = ["a,b", 'say "hi"', "two\nlines", " padded ", "a;b", "café", "0.12345678901234566"]
    job = sweep(solo, texts, "schedctl report out={v}")
    assert spreadsheet(solo, job) == [
        {"index": str(index), "state": "succeeded", "v": text, "out": text}
        for index, text in enumerate(texts)
    ]


def test_csv_holds_nothing_that_a_spreadsheet_would_run(solo):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1"]
    job = sweep(solo, [*formulas, -1.5], "schedctl report @out={v}")
    cells = [(row["v"], row["'@out"]) for row in spreadsheet(solo, job)]
    assert cells == [(f"'{text}", f"'{text}") for text in formulas] + [("-1.5", "-1.5")]


def test_columns_of_one_name_are_told_apart_and_missing_values_are_empty(solo):
    job = sweep(solo, [1, 2], "[ {v} = 2 ] || schedctl report v=9 state=good")
    assert spreadsheet(solo, job) == [
        {"index": "0", "state": "succeeded", "params.v": "1", "results.state": "good", "v": "9"},
        {"index": "1", "state": "succeeded", "params.v": "2", "results.state": "", "v": ""},
    ]


def test_results_are_there_while_tasks_run_and_leave_out_the_unstarted(solo, trials):
    rows = [(row["index"], row["state"], row["try"]) for row in spreadsheet(solo, trials)]
    assert rows == [("0", "running", "1"), ("1", "running", "1")]


def test_a_stopped_job_has_succeeded_and_keeps_its_results(solo, trials):
    after = solo.submit("--after", trials, "--", "true")
    solo.ctl("job", "stop", trials)
    solo.ctl("job", "wait", trials, after)
    assert solo.column(trials, "cause") == ["stopped"] * 3
    assert solo.column(trials, "attempt") == [1, 1, 0]
    assert solo.column(trials, "results") == [{"try": 1}, {"try": 1}, {}]


def test_stopping_one_task_makes_room_for_the_next(solo, trials):
    solo.ctl("job", "stop", trials, "--task", 1)
    wait_for(solo, trials, "state", ["running", "succeeded", "running"])
    solo.release(0, 2)
    solo.ctl("job", "wait", trials)
    assert solo.column(trials, "cause") == ["exited", "stopped", "exited"]


@pytest.mark.parametrize(("action", "state"), [("stop", "succeeded"), ("pause", "paused")])
def test_a_task_may_report_in_its_grace_and_its_exit_code_is_ignored(solo, action, state):
    script = "trap 'schedctl report saved=true; exit 3' TERM; echo ready; sleep 600 & wait"
    job = solo.submit("--retries", 1, "--", "sh", "-c", script)
    wait_until(lambda: solo.logs(job), "the trap to be set")
    solo.ctl("job", action, job)
    solo.wait_for_state("job", job, state)
    assert (solo.task(job)["attempt"], solo.task(job)["results"]) == (1, {"saved": True})


def test_a_paused_job_stays_so_across_a_restart_and_holds_what_comes_after(solo, trials):
    after = solo.submit("--after", trials, "--", "true")
    solo.ctl("job", "pause", trials)
    solo.wait_for_state("job", trials, "paused")
    solo.head.kill()
    solo.head.start()
    solo.release(0, 1, 2)
    solo.ctl("run", "--cpu", 4, "--", "true")
    assert solo.column(trials, "state") == ["paused"] * 3
    assert solo.job(after)["state"] == "pending"
    solo.ctl("job", "resume", trials)
    solo.ctl("job", "wait", trials, after)
    assert solo.column(trials, "results") == [{"try": 2}, {"try": 2}, {"try": 1}]


def test_single_tasks_are_paused_and_resumed_whether_or_not_they_started(solo, trials):
    for index in (2, 0):
        solo.ctl("job", "pause", trials, "--task", index)
    solo.release(1)
    wait_for(solo, trials, "state", ["paused", "succeeded", "paused"])
    assert solo.job(trials)["state"] == "paused"
    solo.ctl("job", "resume", trials, "--task", 2)
    wait_for(solo, trials, "state", ["paused", "succeeded", "running"])
    solo.ctl("job", "stop", trials, "--task", 0)
    solo.release(2)
    solo.ctl("job", "wait", trials)
    assert solo.column(trials, "attempt") == [1, 1, 1]


def test_resuming_uses_no_retry_even_before_the_pause_has_taken_hold(solo, gate):
    save = f"echo saving; {gate.wait}; exit 0"
    script = f'[ $SCHEDD_ATTEMPT = 1 ] || exit 1; trap "{save}" TERM; echo ready; sleep 600 & wait'
    job = solo.submit("--retries", 1, "--grace", "10m", "--", "sh", "-c", script)
    wait_until(lambda: solo.logs(job), "the trap to be set")
    solo.ctl("job", "pause", job)
    wait_until(lambda: "saving" in solo.logs(job))
    solo.ctl("job", "resume", job)
    gate.open()
    solo.ctl("job", "wait", job, code=1)
    assert solo.task(job)["attempt"] == 3


def test_retry_runs_only_what_failed_with_fresh_results_and_retries(solo):
    script = "schedctl report try$SCHEDD_ATTEMPT=1; [ {index} = 0 ] || [ $SCHEDD_ATTEMPT = 4 ]"
    job = solo.submit("--array", "0-2", "--retries", 1, "--", "sh", "-c", script)
    solo.ctl("job", "wait", job, code=1)
    solo.head.kill()
    solo.head.start()
    solo.ctl("job", "retry", job, "--task", 2)
    solo.ctl("job", "wait", job, code=1)
    assert solo.column(job, "state") == ["succeeded", "failed", "succeeded"]
    solo.ctl("job", "retry", job, "--wait")
    assert solo.column(job, "results") == [{"try1": 1}, *[{"try4": 1}] * 2]
    assert (solo.job(job)["exit_code"], solo.job(job)["reason"]) == (0, None)
    assert "no task that failed" in solo.ctl("job", "retry", job, code=1).stderr


def test_retry_takes_up_what_max_fails_cancelled(solo):
    flags = ["--array", "0-3", "--max-parallel", 1, "--max-fails", 1]
    job = solo.submit("--wait", *flags, "--", "test", "-e", "fixed", code=1)
    (solo.root / "fixed").touch()
    solo.ctl("job", "retry", job, "--wait")
    assert solo.column(job, "attempt") == [2, 1, 1, 1]


def test_a_task_cancelled_by_itself_is_retried_only_by_name(solo, trials):
    solo.ctl("job", "cancel", trials, "--task", 2)
    solo.ctl("job", "cancel", trials, "--wait")
    solo.release(0, 1, 2)
    solo.ctl("job", "retry", trials, "--wait", code=1)
    assert solo.column(trials, "state") == ["succeeded", "succeeded", "cancelled"]
    solo.ctl("job", "retry", trials, "--task", 2)
    solo.ctl("job", "wait", trials)


def test_a_retry_posted_again_with_its_key_is_taken_once(solo):
    job = solo.submit("--wait", "--", "false", code=1)
    for _ in range(2):
        headers = {"Idempotency-Key": "once"}
        status, answer = solo.api("POST", f"/v1/jobs/{job}/retry?wait=1m", {}, headers)
        assert (status, answer["state"]) == (200, "failed")
    assert solo.task(job)["attempt"] == 2


def test_a_retried_job_waits_again_for_the_job_before_it(solo, gate):
    first = solo.submit("--", "sh", "-c", f"[ $SCHEDD_ATTEMPT = 2 ] && {gate.wait} && touch made")
    second = solo.submit("--after", first, "--array", "0-1", "--", "test", "-e", "made")
    solo.wait_for_state("job", second, "cancelled")
    solo.ctl("job", "retry", first, second)
    assert f"waiting for job {first}" in solo.job(second)["reason"]
    gate.open()
    solo.ctl("job", "wait", first, second)


def test_a_retry_that_cannot_run_because_the_job_before_failed_says_so(solo):
    first = solo.submit("--", "false")
    second = solo.submit("--after", first, "--", "true")
    solo.wait_for_state("job", second, "cancelled")
    assert f"job {first}" in solo.ctl("job", "retry", second, code=1).stderr


def test_resuming_does_not_jump_the_job_before(solo, trials):
    after = solo.submit("--after", trials, "--cpu", 0, "--gpu", 1, "--array", "0-1", "--", "true")
    solo.ctl("job", "pause", after)
    solo.ctl("job", "resume", after)
    assert solo.column(after, "state") == ["pending"] * 2
    solo.ctl("job", "pause", after, "--task", 1)
    solo.release(0, 1, 2)
    wait_for(solo, after, "state", ["succeeded", "paused"])


@pytest.mark.parametrize("action", ["stop", "pause", "resume", "cancel", "retry"])
def test_steering_a_task_that_does_not_exist_touches_no_other(solo, trials, action):
    assert "no task 3" in solo.ctl("job", action, trials, "--task", 3, code=1).stderr
    assert solo.column(trials, "state") == ["running", "running", "pending"]


def test_retrying_the_first_failure_leaves_the_job_with_the_next(solo):
    script = "[ $SCHEDD_ATTEMPT = 2 ] || exit {index}"
    flags = ["--wait", "--max-parallel", 1, "--array", "6-7"]
    job = solo.submit(*flags, "--", "sh", "-c", script, code=1)
    solo.ctl("job", "retry", job, "--task", 6)
    assert solo.json("job", "wait", job, code=1)["exit_code"] == 7


def test_a_retried_attempt_starts_without_the_failed_ones_results(solo):
    script = "schedctl report attempt$SCHEDD_ATTEMPT=1 --step 4; [ $SCHEDD_ATTEMPT = 2 ]"
    job = solo.submit("--wait", "--retries", 1, "--", "sh", "-c", script)
    assert solo.task(job)["results"] == {"attempt2": 1}
    curves = solo.ctl("job", "reports", job, "--csv").stdout.splitlines()
    assert curves == ["task,attempt,step,key,value", "0,1,4,attempt1,1", "0,2,4,attempt2,1"]


def test_results_show_how_far_a_stopped_trial_got(solo, gate):
    job = solo.submit("--", "sh", "-c", f"schedctl report loss=2 --step 3; {gate.wait}")
    wait_until(lambda: solo.task(job)["results"])
    solo.ctl("job", "stop", job, "--wait")
    [row] = spreadsheet(solo, job)
    assert (row["step"], row["stopped_early"]) == ("3", "true")


def test_the_silent_log_of_a_failure_points_to_stderr(solo):
    job = solo.submit("--wait", "--", "ls", "absent", code=1)
    assert "--stderr" in solo.ctl("job", "logs", job).stderr
