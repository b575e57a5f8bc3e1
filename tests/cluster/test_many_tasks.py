"""One job with many tasks: ranges, grids, placeholders, limits, progress and size."""

import contextlib
import json
import os
import pty
import re
import select
import shlex
import sqlite3
from pathlib import Path

import pytest
from harness import PATIENCE_S, Gate, is_sanitized, wait_until

MILLION = 1_000_000
AWKWARD = ["a  b", "$(touch x)", "`touch x`", "; touch x", '"', "'", "-n", "*", "\\", "", "{index}"]


def counts(cluster, job):
    return {state: count for state, count in cluster.job(job)["counts"].items() if count}


def run_file(cluster, code=0, **keys):
    (cluster.root / "job.json").write_text(json.dumps(keys))
    return cluster.ctl("run", "-f", "job.json", code=code)


def assert_values_arrive_unchanged(cluster, command):
    """`command` is to print its {v}, in angle brackets, on a line."""
    done = run_file(cluster, command=command, params=[{"v": v} for v in AWKWARD], code=None)
    assert not (cluster.root / "x").exists(), "a value was run as code"
    assert done.stdout.splitlines() == [f"<{value}>" for value in AWKWARD], done.stderr


@pytest.mark.parametrize(
    ("array", "indices"),
    [("1-3", [1, 2, 3]), ("0-10:4", [0, 4, 8]), ("10-11,5,1", [1, 5, 10, 11]), ("7", [7])],
)
def test_an_array_runs_each_of_its_indices(solo, array, indices):
    script = 'echo "$1 $SCHEDD_TASK_INDEX"'
    done = solo.ctl("run", "--array", array, "--", "sh", "-c", script, "sh", "{index}")
    assert done.stdout.splitlines() == [f"{index} {index}" for index in indices]
    assert solo.column("last", "index") == indices


def test_a_grid_counts_from_0_and_its_last_axis_varies_fastest(solo):
    grid = ["--param", "size=s,l", "--param", "lr=0.10,1e-3"]
    done = solo.ctl("run", *grid, "--", "echo", "{index}", "{size}/{lr}")
    assert done.stdout.splitlines() == ["0 s/0.10", "1 s/1e-3", "2 l/0.10", "3 l/1e-3"]
    assert solo.column("last", "params")[1] == {"size": "s", "lr": 0.001}


def test_only_json_numbers_and_booleans_are_typed(idle):
    job = idle.submit("--param", r"v=1,-0.5,true,007,True,1\,5,nan", "--", "true")
    values = [params["v"] for params in idle.column(job, "params")]
    assert json.dumps(values) == '[1, -0.5, true, "007", "True", "1,5", "nan"]'


def test_parameters_are_in_the_environment(solo):
    variables = ["SCHEDD_PARAM_opt_lr", "SCHEDD_PARAM_Tag", "SCHEDD_PARAMS"]
    grid = ["--param", "opt.lr=0.50", "--param", "Tag=a b"]
    lr, tag, both = solo.ctl("run", *grid, "--", "printenv", *variables).stdout.splitlines()
    assert (lr, tag, json.loads(both)) == ("0.50", "a b", {"opt.lr": 0.5, "Tag": "a b"})


def test_other_braces_stay_and_a_likely_slip_earns_a_warning(solo):
    words = ["{{lr}}", "{}", "{a,b}", '{"opt":{"lr":{lr}}}', "{lrr}"]
    done = solo.ctl("run", "--param", "lr=1", "--", "echo", *words)
    assert done.stdout.split() == ["{lr}", "{}", "{a,b}", '{"opt":{"lr":1}}', "{lrr}"]
    assert "did you mean {lr}" in done.stderr
    assert solo.ctl("run", "--", "echo", "{index}", "{{index}}").stdout == "{index} {{index}}\n"


def test_a_value_is_one_word_of_a_list(solo):
    assert_values_arrive_unchanged(solo, ["printf", r"<%s>\n", "{v}"])


SHOW = r"printf '<%s>\n'"
SCRIPTS = {
    "bare": SHOW + " {v}",
    "double quotes": 'printf "%s\\n" "<{v}>"',
    "single quotes": r"printf '%s\n' '<{v}>'",
    "substitution": SHOW + ' "$(printf %s {v})"',
    "backquotes": SHOW + ' "`printf %s {v}`"',
    "default value": SHOW + ' "${UNSET:-{v}}"',
    "here-document": "cat <<END\n<{v}>\nEND",
    "after a here-document": ": <<'END'\nit's\nEND\n" + SHOW + " {v}",
    "after a comment": "# it's\n" + SHOW + " {v}",
    "after an escaped quote": ": \\'; " + SHOW + " {v}",
    "case in a substitution": SHOW + ' "$(case a in a) printf %s {v};; esac)"',
}


@pytest.mark.parametrize("context", SCRIPTS)
def test_a_value_is_never_code_in_a_shell_string(solo, context):
    assert_values_arrive_unchanged(solo, SCRIPTS[context])


@pytest.mark.parametrize("before", [r": $'it\'s'", "((bits = 1 << 2))"])
def test_bash_syntax_earlier_in_a_script_does_not_change_a_value(solo, before):
    assert_values_arrive_unchanged(solo, ["bash", "-c", f"{before}\n{SHOW} {{v}}"])


@pytest.mark.parametrize(
    "shell",
    [
        "sh -c",
        "env -i /bin/bash -ec",
        "bash -euo pipefail -c",
        "bash -o errexit -c",
        "bash -O extglob -c",
        "sh +e -c",
        "sh -c -e",
        "sh -c --",
    ],
)
def test_a_value_is_never_code_however_the_shell_is_called(solo, shell):
    assert_values_arrive_unchanged(solo, [*shell.split(), SHOW + " {v}"])


def test_a_value_is_never_code_in_shell_arithmetic(solo):
    command = ["bash", "-c", "echo $(({v} + 1))"]
    assert run_file(solo, command=command, param={"v": [41]}).stdout == "42\n"
    done = run_file(solo, command=command, param={"v": ["a[$(touch x)]"]}, code=None)
    assert not (solo.root / "x").exists(), "a value was run as code"
    assert done.returncode != 0


def test_a_shells_own_variables_are_left_to_it(solo):
    done = run_file(solo, command="v=own; echo ${v} {v} {{v}}", param={"v": ["given"]})
    assert done.stdout == "own given {v}\n"


def test_a_quoted_here_document_cannot_take_a_value(idle):
    done = run_file(idle, command="cat <<'END'\n{v}\nEND", param={"v": [1]}, code=2)
    assert "SCHEDD_PARAM_v" in done.stderr


def test_lines_are_run_as_commands_if_they_are_the_whole_script(solo):
    lines = "echo a | tr a b\necho $((1 + 1))\n"
    done = solo.ctl("run", "--each-line", "-", "--", "sh", "-c", "{line}", input=lines)
    assert done.stdout == "b\n2\n"


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--array ''", "empty"),
        ("--array 5-1", "backwards"),
        ("--array 1-5:0", "step of 0"),
        ("--array 1-5,3-7", "overlap"),
        ("--array 1..5", "not a range"),
        ("--array 1-10%2", "--max-parallel"),
        ("--array 0-10000000", "limit of 10000000"),
        (" ".join(f"--param {p}=0,1,2,3,4,5,6,7,8,9" for p in "abcdefgh"), "limit of 10000000"),
        ("--array 1-2 --cpu 0", "all start at once"),
        ("--param lr", "NAME=VALUES"),
        ("--param lr=[1,2]", "brackets"),
        ("--param lr=1,,2", "empty value"),
        ("--param index=1", "another name"),
        ("--param a=1 --param a=2", "twice"),
        ("--param a.b=1 --param a_b=2", "SCHEDD_PARAM_a_b"),
        ("--array 1-2 --param a=1", "--array"),
        ("--array 1-2 --max-parallel 0", "--max-parallel"),
    ],
)
def test_bad_tasks_are_refused_and_nothing_changes(idle, flags, says):
    done = idle.ctl("submit", "--pool", "tune", *shlex.split(flags), "--", "true", code=2)
    assert says in done.stderr
    assert idle.json("job", "list", "--all") == idle.json("pool", "list") == []


def test_each_task_gets_the_resources_of_ray_tunes_dictionary(cluster, gate):
    cluster.start_head("--cpu", 8, "--gpu", 1, "--resource", "licence=9")
    (cluster.root / "job.yaml").write_text(
        f"command: {json.dumps(gate.wait)}\n"
        "param: {lr: [0.1, 0.2, 0.3]}\n"
        "resources: {CPU: 2, GPU: 0.5, custom_resources: {licence: 3}}\n"
    )
    job = cluster.submit("-f", "job.yaml")
    wait_until(lambda: counts(cluster, job) == {"running": 2, "pending": 1})
    assert cluster.json("status")["in_use"] == {"cpu": 4, "gpu": 1, "memory": 0, "licence": 6}
    gate.open()
    cluster.ctl("job", "wait", job)


def test_max_parallel_holds_tasks_back_though_there_is_room(solo):
    wait = "until [ -e go-{index} ]; do sleep 0.02; done"
    job = solo.submit("--array", "0-3", "--max-parallel", 2, "--", "sh", "-c", wait)
    wait_until(lambda: solo.column(job, "state") == ["running"] * 2 + ["pending"] * 2)
    assert "--max-parallel" in solo.column(job, "reason")[2]
    (solo.root / "go-1").touch()
    wait_until(lambda: solo.column(job, "state") == ["running", "succeeded", "running", "pending"])
    assert solo.json("status")["reserved"]["cpu"] == 2


def test_max_fails_cancels_running_and_waiting_tasks(solo):
    script = "[ {index} = 0 ] && exec sleep 600; exit $(({index} + 2))"
    flags = ["--array", "0-4", "--max-parallel", 2, "--max-fails", 2]
    solo.ctl("submit", "--wait", *flags, "--", "sh", "-c", script, code=1)
    assert solo.column("last", "state") == ["cancelled", "failed", "failed", *["cancelled"] * 2]
    assert solo.column("last", "attempt") == [1, 1, 1, 0, 0]
    job = solo.job("last")
    assert (job["state"], job["exit_code"]) == ("failed", 3)
    assert "--max-fails" in job["reason"]


def test_a_failure_that_is_retried_does_not_count_towards_max_fails(solo):
    flags = ["--array", "0-2", "--retries", 1, "--max-fails", 1]
    solo.ctl("submit", "--wait", *flags, "--", "sh", "-c", "[ $SCHEDD_ATTEMPT = 2 ]")
    assert solo.column("last", "attempt") == [2, 2, 2]


def test_without_max_fails_the_rest_run_on(solo):
    flags = ["--array", "0-3", "--max-parallel", 1]
    solo.ctl("run", *flags, "--", "sh", "-c", "exit $(({index} % 2 * 7))", code=7)
    failed = solo.json("job", "tasks", "last", "--state", "failed")
    assert [task["index"] for task in failed] == [1, 3]
    assert counts(solo, "last") == {"succeeded": 2, "failed": 2}


def test_output_comes_task_by_task_whichever_ends_first(solo, gate):
    script = f"[ {{index}} != 1 ] || {gate.wait}; echo out {{index}}; echo err {{index}} >&2"
    flags = ["--array", "1-3", "--output", "task-{index}.log"]
    run = solo.ctl_in_background("run", *flags, "--", "sh", "-c", script)
    wait_until(lambda: solo.json("job", "list") and counts(solo, "last").get("succeeded") == 2)
    gate.open()
    out, err = "out 1\nout 2\nout 3\n", "err 1\nerr 2\nerr 3\n"
    assert run.communicate(timeout=PATIENCE_S) == (out, err)
    assert (solo.logs("last"), solo.logs("last", "--stderr")) == (out, err)
    assert solo.logs("last", "--task", 2) == "out 2\n"
    assert solo.logs("last", "--label") == "[1] out 1\n[2] out 2\n[3] out 3\n"
    assert sorted((solo.root / "task-2.log").read_text().splitlines()) == ["err 2", "out 2"]
    assert "no task 0" in solo.ctl("job", "logs", "last", "--task", 0, code=1).stderr


def test_more_tasks_than_a_page_each_run_once(solo):
    numbers = [str(index) for index in range(130)]
    assert solo.ctl("run", "--array", "0-129", "--", "echo", "{index}").stdout.split() == numbers
    assert solo.logs("last", "--follow").split() == numbers


def test_pages_cover_started_and_unstarted_tasks_once(solo):
    job = solo.submit("--array", "1-5000:2", "--", "sleep", 600)
    wait_until(lambda: counts(solo, job).get("running") == 4)
    solo.ctl("job", "cancel", job, "--task", 2001)
    indices, query = [], "limit=333"
    while query:
        _, page = solo.api("GET", f"/v1/jobs/{job}/tasks?{query}")
        assert len(page["items"]) <= 333
        indices += [task["index"] for task in page["items"]]
        query = page["next"] and f"limit=333&cursor={page['next']}"
    assert indices == solo.column(job, "index") == list(range(1, 5000, 2))
    pending = solo.json("job", "tasks", job, "--state", "pending")
    assert [task["index"] for task in pending] == [i for i in indices[4:] if i != 2001]


def test_the_progress_bar_shows_the_rate_and_the_time_left(solo):
    gates = [Gate(solo.root / f"go-{index}") for index in range(4)]
    script = "until [ -e go-{index} ]; do sleep 0.02; done; [ {index} != 1 ]"
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        words = ["submit", "--wait", "--array", "0-3", "--", "sh", "-c", script]
        waiting = solo.ctl_in_background(*words, stderr=terminal)
        shown = bytearray()

        def shows(pattern):
            if select.select([screen], [], [], 0)[0]:
                shown.extend(os.read(ours, 65536))
            return re.search(pattern, shown.decode())

        wait_until(lambda: shows(r"\[-+\] 0/4 +4 running"), "an empty bar")
        gates[0].open()
        gates[1].open()
        half = r"\[#{10}-{10}\] 2/4 +[\d.]+/(s|min) +\w+ left +2 running, 1 failed"
        wait_until(lambda: shows(half), "a half-full bar")
        gates[2].open()
        gates[3].open()
        assert waiting.communicate(timeout=PATIENCE_S)[0] == "1\n"
        assert waiting.returncode == 1


def test_there_is_no_progress_bar_off_a_terminal(solo):
    done = solo.ctl("submit", "--wait", "--array", "0-9", "--", "true", text=False)
    assert done.stdout == b"1\n"
    assert not re.search(rb"[\r\x1b#]", done.stderr)


def resident_kib(cluster):
    """Without the program's own pages, which come in as its code is first run."""
    status = Path(f"/proc/{cluster.head.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1])


def stored_rows(cluster):
    with contextlib.closing(sqlite3.connect(cluster.state / "schedd.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return sum(database.execute(f'SELECT count(*) FROM "{t}"').fetchone()[0] for (t,) in tables)


@pytest.mark.parametrize(
    "tasks",
    [
        ["--array", f"1-{MILLION}"],
        [f"--param={name}={','.join(map(str, range(100)))}" for name in "abc"],
    ],
    ids=["array", "grid"],
)
def test_a_million_tasks_cost_no_more_than_ten_to_submit_or_cancel(idle, tasks):
    def rows_added_by(*flags):
        before = stored_rows(idle)
        job = idle.submit(*flags, "--", "true")
        submitted = stored_rows(idle)
        idle.ctl("job", "cancel", job)
        return submitted - before, stored_rows(idle) - before

    rows_added_by("--array", "1-10")
    for_ten, memory = rows_added_by("--array", "1-10"), resident_kib(idle)
    assert rows_added_by(*tasks) == for_ten
    assert counts(idle, "last") == {"cancelled": MILLION}
    idle.ctl("job", "retry", "last")
    assert counts(idle, "last") == {"pending": MILLION}
    if not is_sanitized(idle.head.pid):
        assert resident_kib(idle) - memory < 1024


def test_a_million_tasks_start_survive_a_restart_and_are_cancelled(solo):
    job = solo.submit("--array", f"1-{MILLION}", "--", "sleep", 600)
    wait_until(lambda: counts(solo, job) == {"running": 4, "pending": MILLION - 4})
    solo.head.kill()
    solo.head.start()
    assert counts(solo, job) == {"running": 4, "pending": MILLION - 4}
    solo.ctl("job", "cancel", job, "--wait")
    assert counts(solo, job) == {"cancelled": MILLION}
    _, last = solo.api("GET", f"/v1/jobs/{job}/tasks/{MILLION}")
    assert (last["state"], last["attempt"]) == ("cancelled", 0)
    assert stored_rows(solo) < 100


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--param aug=True,False", "aug=True is passed as text"),
        ("--param lr=0.1,.01", "lr=.01 is passed as text"),
        ("--param lr=1 --env RATE={lr}", "only the command is filled in"),
        ("--param lr=1 --output {lr}.log", "stays as it is in --output"),
    ],
)
def test_what_would_quietly_spoil_a_sweep_earns_a_warning(idle, flags, says):
    assert says in idle.ctl("submit", *flags.split(), "--", "true").stderr


def test_a_value_that_the_command_spells_out_earns_no_warning(solo):
    assert solo.ctl("submit", "--param", "aug=True", "--", "echo", "{aug}").stderr == ""


def test_an_axis_may_be_written_as_for_ray_tune(solo):
    done = run_file(solo, command=["echo", "{lr}"], param={"lr": {"grid_search": [1, 2]}})
    assert done.stdout == "1\n2\n"
