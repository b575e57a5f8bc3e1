"""The example's real PyTorch training, unchanged, fed from shards."""

import json
import os
import re
import signal
import subprocess
from collections import defaultdict

import pytest
import schedd
import torch
from batch_support import add_file, json_lines
from harness import PATIENCE_S, PYTHON, REPOSITORY, wait_until

EXAMPLES = REPOSITORY / "docs/examples"
DIGITS = 1797
EPOCHS = 5
# An epoch on 4 ranks has 29 steps, and the example saves after every fifth.
LAST_SAVED_STEP = 40
LAST_STEP_BEFORE_KILL = 42

# Runs a script, writes down which rows each step trained on, and holds it for good after a step.
RUN_WITH_A_LOG = """
import itertools, json, os, pathlib, runpy, schedd, signal, sys

_, last_step, *sys.argv = sys.argv
steps = itertools.count(1)
iter_batches = schedd.Shard.iter_batches

def logged(shard, *arguments, **options):
    for batch in iter_batches(shard, *arguments, **options):
        yield batch
        step = next(steps)
        with open(f"steps-{shard.world_size}-{shard.rank}", "a") as log:
            print(json.dumps([step, options["epoch"], batch["id"].tolist()]), file=log)
        if step == int(last_step):
            pathlib.Path(f"held-{os.getpid()}").touch()
            signal.pause()

schedd.Shard.iter_batches = logged
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def training(ranks, last_step=0):
    script = EXAMPLES / "train_from_shards.py"
    command = [PYTHON, "-c", RUN_WITH_A_LOG, last_step, script, "--epochs", EPOCHS]
    return ["--ranks", ranks, "--dataset", "train=digits", "--", *command]


def steps_by_rank(cluster, ranks):
    logs = [cluster.root / f"steps-{ranks}-{rank}" for rank in range(ranks)]
    return [[json.loads(line) for line in log.read_text().splitlines()] for log in logs]


def accuracy_of(checkpoint, records):
    layers = [torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10)]
    network = torch.nn.Sequential(*layers)
    network.load_state_dict(torch.load(checkpoint)["network"])
    guesses = network(torch.tensor([record["pixels"] for record in records])).argmax(dim=1)
    return (guesses == torch.tensor([record["label"] for record in records])).float().mean()


def test_training_killed_in_mid_epoch_on_four_ranks_finishes_on_three(solo):
    digits = subprocess.check_output([PYTHON, EXAMPLES / "write_digits.py"], timeout=PATIENCE_S)
    records = [json.loads(line) for line in digits.splitlines()]
    labels = [record["label"] for record in records]
    assert labels == sorted(labels)
    # Small blocks, so that each holds one label and the shuffle cannot take in the whole file.
    add_file(solo, "digits.jsonl", digits, "--block-size", "16KiB")

    killed = solo.submit(*training(4, LAST_STEP_BEFORE_KILL))
    wait_until(lambda: len(list(solo.root.glob("held-*"))) == 4, "the ranks", 3 * PATIENCE_S)
    os.kill(int(next(solo.root.glob("held-*")).name.removeprefix("held-")), signal.SIGKILL)
    solo.wait_for_state("job", killed, "failed")
    assert torch.load(solo.root / "digits.pt")["step"] == LAST_SAVED_STEP

    output = solo.ctl("run", *training(3), timeout=3 * PATIENCE_S).stdout

    # The steps after the checkpoint were lost with the ranks, and have to be made again.
    before = [steps[:LAST_SAVED_STEP] for steps in steps_by_rank(solo, 4)]
    after = steps_by_rank(solo, 3)
    trained_on = defaultdict(list)
    for steps in before + after:
        for _, epoch, rows in steps:
            trained_on[epoch] += rows
    assert {epoch: sorted(rows) for epoch, rows in trained_on.items()} == {
        epoch: list(range(DIGITS)) for epoch in range(EPOCHS)
    }
    rest = DIGITS - (LAST_SAVED_STEP - 29) * 4 * 16
    assert re.findall(r"epoch (\d): (\d+) rows", output) == [
        (str(epoch), str(rest if epoch == 1 else DIGITS)) for epoch in range(1, EPOCHS)
    ]
    assert accuracy_of(solo.root / "digits.pt", records) > 0.9
    stalls = solo.json("job", "stalls", "last")["ranks"]
    assert [rank["batches"] for rank in stalls] == [len(after[0])] * 3


@pytest.mark.usefixtures("as_a_user_of_the_cluster")
def test_shuffled_batches_of_a_file_sorted_by_label_mix_the_labels(solo):
    records = ({"label": row // 2000, "padding": "x" * 80} for row in range(20_000))
    add_file(solo, "sorted.jsonl", json_lines(records), "--block-size", "64KiB")

    for rank in range(2):
        shard = schedd.get_dataset_shard("sorted", rank=rank, world_size=2)
        batches = shard.iter_batches(64, "numpy", shuffle=True, drop_last=True)
        variety = [len(set(batch["label"])) for batch in batches]
        assert sum(variety) / len(variety) > 7
