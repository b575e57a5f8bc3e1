"""Warm workers outlive their tasks, and so could their shards."""

import pytest
from batch_support import add_numbers
from python_support import python

TWO_TRIALS = ("--reuse", "--array", "0-1", "--max-parallel", 1, "--dataset", "numbers")
OPEN = 'schedd.get_dataset_shard("numbers")'
COUNT = "sum(len(batch) for batch in {}.iter_batches(2))"


@pytest.fixture(autouse=True)
def numbers(solo):
    add_numbers(solo, 10)


def run(cluster, script, *flags, code=0):
    return cluster.submit("--wait", *TWO_TRIALS, *flags, "--", *python(script), code=code)


def test_each_trial_reports_only_its_own_loops_over_a_shard_that_they_share(solo):
    job = run(solo, f"shard = {OPEN}; schedd.trials(lambda _: {COUNT.format('shard')})")

    ranks = solo.json("job", "stalls", job)["ranks"]

    assert [(rank["task"], rank["rows"]) for rank in ranks] == [(0, 10), (1, 10)]


def test_one_tasks_shard_cannot_be_opened_for_all_trials(solo):
    job = run(solo, f"shard = {OPEN}; schedd.trials(print)", "--split-across-tasks", code=1)

    assert solo.column(job, "state") == ["failed", "failed"]
    assert "inside the trial" in solo.logs(job, "--stderr")


def test_one_tasks_shard_cannot_be_kept_for_the_next(solo):
    script = f"""
        import functools
        shard = functools.cache(lambda: {OPEN})
        schedd.trials(lambda _: {COUNT.format("shard()")})
    """

    job = run(solo, script, "--split-across-tasks", code=1)

    assert solo.column(job, "results") == [{"result": 5}, {}]
    assert "get a new one in each trial" in solo.column(job, "reason")[1]
