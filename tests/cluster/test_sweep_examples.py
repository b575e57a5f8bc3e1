"""The sweep examples, unchanged, with real scikit-learn and Optuna."""

import re
import subprocess

import pytest
from harness import PATIENCE_S, PYTHON, REPOSITORY

EXAMPLES = REPOSITORY / "docs/examples"


def run_example(cluster, name):
    done = subprocess.run(
        [PYTHON, EXAMPLES / name],
        env=cluster.env | {"PYTHONPATH": str(REPOSITORY / "lib/python")},
        cwd=cluster.root,
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE_S,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def two_cpus(cluster):
    cluster.start_head("--name", "local", "--cpu", 2)
    return cluster


def test_the_grid_search_prints_the_best_trial(two_cpus):
    output = run_example(two_cpus, "grid_search.py")

    tasks = two_cpus.json("job", "tasks", "last")
    assert [task["state"] for task in tasks] == ["succeeded"] * 9
    assert two_cpus.job("last")["reuse"]
    best = max(tasks, key=lambda task: task["results"]["accuracy"])
    assert best["params"]["gamma"] == 0.001
    assert best["results"]["accuracy"] > 0.95
    *table, verdict = output.splitlines()
    assert len(table) == 9
    assert verdict.startswith(f"best: task {best['index']}, ")
    assert verdict.endswith(f"accuracy {best['results']['accuracy']:.3f}")


def test_the_grid_trial_gives_the_same_results_with_and_without_reuse(two_cpus):
    def results(*flags):
        grid = ["--param", "C=1,10", "--param", "gamma=0.001"]
        two_cpus.ctl("submit", "--wait", *flags, *grid, "--", PYTHON, EXAMPLES / "grid_trial.py")
        return [task["results"] for task in two_cpus.json("job", "tasks", "last")]

    warm = results("--reuse")
    assert [result["accuracy"] > 0.95 for result in warm] == [True, True]
    assert results() == warm


def test_optuna_prunes_trials_in_a_shared_pool_and_leaves_nothing(two_cpus):
    output = run_example(two_cpus, "optuna_search.py")

    jobs = two_cpus.json("job", "list", "--all")
    assert [job["state"] for job in jobs] == ["succeeded"] * 12
    assert len({job["pool"] for job in jobs}) == 1
    tasks = [two_cpus.task(job["id"]) for job in jobs]
    assert len({task["group"] for task in tasks}) < len(tasks)

    pruned = int(re.search(r"^pruned (\d+) of 12 trials$", output, re.M)[1])
    stopped = [task for task in tasks if task["cause"] == "stopped"]
    # A trial may finish before the verdict on it arrives.
    assert 1 <= len(stopped) <= pruned
    assert all("accuracy" in task["results"] for task in stopped)
    assert float(re.search(r"^best: .*, accuracy (\S+)$", output, re.M)[1]) > 0.9
    assert two_cpus.json("pool", "list") == []
    assert two_cpus.json("group", "list") == []


def test_the_drivers_children_run_in_its_group_and_call_it_back(two_cpus):
    bundles = ["--bundle", "{}", "--bundle", "cpu=1", "--bundle", "cpu=1"]

    done = two_cpus.ctl("run", "--driver", *bundles, "--", PYTHON, "driver.py", cwd=EXAMPLES)

    assert done.stdout == "9592 primes below 100000\n"
    driver, children = two_cpus.json("job", "list")
    assert children["parent"] == driver["id"]
    groups = [task["group"] for task in two_cpus.json("job", "tasks", children["id"])]
    assert groups == [two_cpus.task(driver["id"])["group"]] * 4
