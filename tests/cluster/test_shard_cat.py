"""Which rows `shard cat` gives each rank, and what `shard get` says of them."""

import gzip
import json
import random
import signal
import statistics
from collections import Counter

import pytest
from data_files import add, add_numbers, cat, members_of, numbered, numbers_in, tar_of, write
from harness import PATIENCE_S

MODES = ("exact", "drop", "pad", "replicate")


def shards_of(cluster, name, world_size, *flags):
    return [
        numbers_in(cluster, name, "--rank", rank, "--world-size", world_size, *flags)
        for rank in range(world_size)
    ]


def joined(shards):
    return [row for shard in shards for row in shard]


def test_ten_rows_among_four_ranks(idle):
    add_numbers(idle, "d", 10)
    assert shards_of(idle, "d", 4) == [[0, 1, 2], [3, 4, 5], [6, 7], [8, 9]]
    assert numbers_in(idle, "d") == list(range(10))


@pytest.mark.parametrize(
    "sizes",
    [[7, 6], [1, 1, 5000, 1], [0, 6, 0, 7, 0]],
    ids=["fewer files than ranks", "one huge file", "empty files"],
)
def test_ranks_are_balanced_whatever_the_files(idle, sizes):
    for number, size in enumerate(sizes):
        write(idle, f"data/{number}.txt", numbered(size, first=sum(sizes[:number])))
    add(idle, "d", "data")
    shards = shards_of(idle, "d", 4)
    assert joined(shards) == list(range(sum(sizes)))
    assert max(map(len, shards)) - min(map(len, shards)) == 1


def test_with_fewer_rows_than_ranks_every_rank_is_told_of_pad(idle):
    add_numbers(idle, "d", 2)
    for rank, rows in enumerate(["0\n", "1\n", "", "", ""]):
        done = idle.ctl("shard", "cat", "d", "--rank", rank, "--world-size", 5)
        assert done.stdout == rows
        assert "warning" in done.stderr and "'pad'" in done.stderr
    assert shards_of(idle, "d", 5, "--mode", "pad") == [[0], [1], [0], [1], [0]]


@pytest.mark.parametrize(
    ("mode", "rows", "dropped", "padded", "note"),
    [
        ("exact", [3, 3, 3, 2], 0, 0, ""),
        ("drop", [2] * 4, 3, 0, "schedctl: making the ranks equal drops 3 rows in all\n"),
        ("pad", [3] * 4, 0, 1, "schedctl: making the ranks equal repeats 1 row in all\n"),
        ("replicate", [11] * 4, 0, 0, ""),
    ],
    ids=MODES,
)
def test_each_mode_reports_its_cost(idle, mode, rows, dropped, padded, note):
    add_numbers(idle, "d", 11)
    for rank, count in enumerate(rows):
        flags = ("--rank", rank, "--world-size", 4, "--mode", mode)
        facts = {"rank": rank, "world_size": 4, "mode": mode, "rows": count, "dataset_rows": 11}
        facts |= {"dropped_rows": dropped, "padded_rows": padded}
        assert json.loads(idle.ctl("shard", "get", "d", *flags).stdout).items() >= facts.items()
        done = idle.ctl("shard", "cat", "d", *flags)
        assert (len(done.stdout.split()), done.stderr) == (count, note)


def test_every_rank_gets_a_whole_csv_file_or_archive(idle):
    add(idle, "csv", write(idle, "a.csv", "n\n1\n"), write(idle, "b.csv", "n\n2\n"))
    add(idle, "tar", *(write(idle, f"{n}.tar", tar_of([(f"{n}.txt", b"x")])) for n in (1, 2)))
    assert cat(idle, "csv") == b"n\n1\n2\n"
    assert members_of(cat(idle, "tar")) == [("1.txt", b"x"), ("2.txt", b"x")]
    empty = ("--rank", 2, "--world-size", 3)
    assert cat(idle, "csv", *empty) == b"n\n"
    assert members_of(cat(idle, "tar", *empty)) == []
    assert idle.json("shard", "cat", "csv", *empty) == []


def test_cat_ends_quietly_when_its_reader_leaves(idle):
    add_numbers(idle, "d", 200_000)
    reading = idle.ctl_in_background("shard", "cat", "d")
    assert reading.stdout.readline() == "0\n"
    reading.stdout.close()
    assert reading.wait(PATIENCE_S) in (0, -signal.SIGPIPE)
    assert reading.stderr.read() == ""


def test_a_handle_is_small_whatever_the_dataset(idle):
    name = "n" * 128
    for number in range(2000):
        write(idle, f"{'folder' * 30}/{number}.jpg", "")
    add(idle, name, "folder" * 30)
    flags = ("--rank", 10**7 - 1, "--world-size", 10**7, "--mode", "replicate", "--shuffle")
    handle = idle.ctl("shard", "get", name, *flags, "--seed", 2**63 - 1, "--epoch", 2**63 - 1)
    assert len(handle.stdout.encode()) <= 1024
    assert json.loads(handle.stdout).items() >= {"rows": 2000, "seed": 2**63 - 1}.items()


def test_bad_shard_flags_are_refused(idle):
    add_numbers(idle, "d", 3)
    for flags, env, reason in [
        ("--rank 4 --world-size 4", {}, "ranks count from 0"),
        ("--rank 1", {}, "rank 1"),
        ("--rank -1", {}, "--rank"),
        ("--world-size 0", {}, "--world-size"),
        ("--world-size 10000001", {}, "--world-size"),
        ("--mode padd", {}, "'pad'"),
        ("--seed x", {}, "--seed"),
        ("--epoch -1", {}, "--epoch"),
        ("", {"RANK": "first"}, "RANK"),
        ("", {"WORLD_SIZE": "0"}, "WORLD_SIZE"),
    ]:
        for verb in ("get", "cat"):
            done = idle.ctl("shard", verb, "d", *flags.split(), env=env, code=2)
            assert done.stdout == "" and reason in done.stderr, (flags, env)


def test_flags_outrank_the_variables(idle):
    add_numbers(idle, "d", 6)
    env = {"RANK": "1", "WORLD_SIZE": "3"}
    assert numbers_in(idle, "d", env=env) == [2, 3]
    assert numbers_in(idle, "d", "--rank", 2, env=env) == [4, 5]
    assert numbers_in(idle, "d", "--world-size", 2, env=env) == [3, 4, 5]


def test_flags_work_where_the_variables_make_no_sense(idle):
    # Launchers say "not distributed" with a rank of -1.
    add_numbers(idle, "d", 2)
    assert numbers_in(idle, "d", "--rank", 0, "--world-size", 1, env={"RANK": "-1"}) == [0, 1]


def read_in_job(*aliases):
    """A command that writes each dataset's shard to a file named for it, the task and the rank."""
    steps = [f"schedctl shard cat {alias} > {alias}-{{index}}-$RANK" for alias in aliases]
    return ["sh", "-c", " && ".join(["RANK=${RANK:-0}", *steps])]


def what_was_read(cluster, alias):
    """In the order of tasks, and then of ranks."""
    files = sorted(cluster.root.glob(f"{alias}-*-*"))
    return [list(map(int, file.read_text().split())) for file in files]


@pytest.mark.parametrize("way", ["flags", "file", "file with a map", "api"])
def test_a_gang_splits_each_dataset_unless_told_not_to(solo, way):
    add_numbers(solo, "big", 7)
    add_numbers(solo, "small", 2)
    command = read_in_job("train", "small")
    request = {"command": command, "ranks": 3, "array": "0-0", "cwd": str(solo.root)}
    request |= {"dataset": ["train=big", "small"], "no_split": ["small"]}
    if way == "flags":
        flags = ("--dataset", "train=big", "--dataset", "small", "--no-split", "small")
        job = solo.submit("--ranks", 3, "--array", "0-0", *flags, "--", *command)
    elif way == "api":
        job = solo.api("POST", "/v1/jobs", request)[1]["id"]
    else:
        if way == "file with a map":
            request |= {"dataset": {"train": "big", "small": "small"}, "no_split": "small"}
        job = solo.submit("-f", write(solo, "job.yaml", json.dumps(request)))
    solo.ctl("job", "wait", job)
    assert what_was_read(solo, "train") == [[0, 1, 2], [3, 4], [5, 6]]
    assert what_was_read(solo, "small") == [[0, 1]] * 3


def test_an_alias_hides_a_dataset_of_that_name(solo):
    add_numbers(solo, "train", 1)
    add_numbers(solo, "better", 2)
    solo.submit(
        "--wait", "--dataset", "train=better", "--array", "0-0", "--", *read_in_job("train")
    )
    assert what_was_read(solo, "train") == [[0, 1]]


def test_a_misspelt_alias_gets_a_suggestion(solo):
    add_numbers(solo, "reviews", 1)
    job = solo.submit("--dataset", "train=reviews", "--", "schedctl", "shard", "cat", "trian")
    solo.ctl("job", "wait", job, code=1)
    assert "'train'" in solo.logs(job, "--stderr")


def test_a_rank_waits_for_no_other(solo):
    add_numbers(solo, "d", 4)
    script = '[ "$RANK" = 0 ] || schedctl shard cat d > d-0-1'
    solo.submit("--wait", "--ranks", 2, "--dataset", "d", "--", "sh", "-c", script)
    assert what_was_read(solo, "d") == [[2, 3]]


def test_bad_dataset_flags_of_a_job_are_refused(idle):
    add_numbers(idle, "d", 1)
    add_numbers(idle, "e", 1)
    for flags, reason in [
        ("--dataset d --dataset d=e", "two datasets are called 'd'"),
        ("--dataset =d", "--dataset"),
        ("--dataset train=", "--dataset"),
        ("--dataset train=d --no-split trian", "'train'"),
        ("--no-split d", "--dataset"),
        (" ".join(f"--dataset a{n}=d" for n in range(65)), "64"),
    ]:
        assert reason in idle.ctl("submit", *flags.split(), "--", "true", code=2).stderr, flags
    for key, value in (("dataset", [["d"]]), ("no_split", ["d"]), ("split_across_tasks", "often")):
        status, answer = idle.api("POST", "/v1/jobs", {"command": ["true"], key: value})
        assert status == 400 and key in json.dumps(answer)
    assert idle.json("job", "list") == []


def test_each_trial_of_a_sweep_gets_all_the_data(solo):
    add_numbers(solo, "d", 3)
    solo.submit("--wait", "--array", "0-2", "--dataset", "d", "--", *read_in_job("d"))
    assert what_was_read(solo, "d") == [[0, 1, 2]] * 3


@pytest.mark.parametrize("way", ["flags", "file", "api"])
def test_split_across_tasks_deals_to_every_rank_of_every_task(solo, way):
    add_numbers(solo, "d", 8)
    # Indices with gaps, since a task's share goes by its place among them.
    request = {"command": read_in_job("d", "whole"), "array": "3-9:3", "ranks": 2}
    request |= {"dataset": ["d", "whole=d"], "no_split": ["whole"], "split_across_tasks": True}
    if way == "flags":
        flags = "--array 3-9:3 --ranks 2 --dataset d --dataset whole=d --no-split whole"
        job = solo.submit(*flags.split(), "--split-across-tasks", "--", *request["command"])
    elif way == "file":
        job = solo.submit("-f", write(solo, "job.yaml", json.dumps(request)))
    else:
        job = solo.api("POST", "/v1/jobs", request | {"cwd": str(solo.root)})[1]["id"]
    solo.ctl("job", "wait", job)
    assert what_was_read(solo, "d") == [[0, 1], [2, 3], [4], [5], [6], [7]]
    assert what_was_read(solo, "whole") == [list(range(8))] * 6


# Each task's result is the worker's process id and the rows of its shard of `train`.
WORKER = r"""
echo '{"ready": true}' >&"$SCHEDD_WORKER_FD"
while read -r request <&"$SCHEDD_WORKER_FD"; do
  id=$(echo "$request" | sed 's/.*"id": *\([0-9]*\).*/\1/')
  rows=$(schedctl shard cat train | xargs)
  echo "{\"id\": $id, \"results\": [{\"pid\": $$, \"rows\": \"$rows\"}]}" >&"$SCHEDD_WORKER_FD"
done
"""


def test_a_warm_worker_reads_the_shard_of_the_task_that_it_has(cluster):
    cluster.start_head("--cpu", 1)
    add_numbers(cluster, "d", 5)
    add_numbers(cluster, "e", 2)
    worker = write(cluster, "worker.sh", WORKER)

    def results_of(*flags):
        shared = ("--reuse", "--pool", "tune", "--removal-delay", "1h", "--array", "0-2")
        job = cluster.submit("--wait", *shared, *flags, "--", "bash", worker)
        return cluster.column(job, "results")

    results = results_of("--dataset", "train=d", "--split-across-tasks")
    results += results_of("--dataset", "train=e")
    assert [result["rows"] for result in results] == ["0 1", "2 3", "4", "0 1", "0 1", "0 1"]
    # A worker may have read its dataset once and for all, so it serves no job with another.
    workers = [result["pid"] for result in results]
    assert workers == [workers[0]] * 3 + [workers[3]] * 3 and workers[0] != workers[3]
    for name in ("d", "e"):
        cluster.ctl("dataset", "remove", name)


def test_a_shuffle_depends_on_the_seed_and_the_epoch_and_not_on_the_world_size(idle):
    add_numbers(idle, "d", 3000, "--block-size", 32)
    orders = []
    for seed, epoch in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        flags = ("--shuffle", "--seed", seed, "--epoch", epoch)
        orders.append(tuple(numbers_in(idle, "d", *flags)))
        assert sorted(orders[-1]) == list(range(3000))
        assert tuple(joined(shards_of(idle, "d", 3, *flags))) == orders[-1]
    assert len({*orders, tuple(range(3000))}) == 5
    assert tuple(numbers_in(idle, "d", "--shuffle")) == orders[0]
    assert numbers_in(idle, "d", "--seed", 1, "--epoch", 1) == list(range(3000))


def test_a_shuffle_mixes_a_file_that_is_sorted_by_label(idle):
    labels = "".join(f"{label}\n" * 2000 for label in range(10))
    add(idle, "d", write(idle, "a.txt", labels), "--block-size", 32)
    rows = numbers_in(idle, "d", "--shuffle")
    batches = [rows[at : at + 100] for at in range(0, len(rows), 100)]
    assert statistics.mean(len(set(batch)) for batch in batches) > 9


def test_a_shuffle_does_not_depend_on_how_the_data_is_kept(solo):
    content = numbered(1000).encode()
    plain, packed = write(solo, "a.txt", content), write(solo, "b.txt.gz", gzip.compress(content))
    ways = {"plain": [plain], "gzip": [packed], "upload": [packed, "--upload"]}
    added = [add(solo, name, *words, "--block-size", 16) for name, words in ways.items()]
    assert len({dataset["fingerprint"] for dataset in added}) == 1
    first, *others = (shards_of(solo, name, 2, "--shuffle", "--seed", 7) for name in ways)
    assert others == [first, first]
    assert joined(first) != sorted(joined(first)) == list(range(1000))


def test_a_folder_of_files_is_shuffled(idle):
    files = [str(write(idle, f"photos/{n // 100}/{n:03}.jpg", "x")) for n in range(300)]
    add(idle, "d", "photos")
    records = idle.json("shard", "cat", "d", "--shuffle")
    assert sorted(record["path"] for record in records) == files
    assert {record["label"] for record in records[:50]} == {"0", "1", "2"}


@pytest.mark.parametrize(
    "sizes", [[8300], [420] * 20, [0, 1, 8000, 0, *[30] * 10]], ids=["one", "many", "uneven"]
)
def test_much_compressed_data_is_shuffled_by_file(idle, sizes):
    for number, size in enumerate(sizes):
        content = numbered(size, first=sum(sizes[:number])).encode()
        write(idle, f"data/{number:02}.txt.gz", gzip.compress(content))
    # A slice for each row, which is more than the 8192 that may be read in any order.
    warning = idle.ctl("dataset", "add", "d", "data", "--block-size", 1).stderr
    assert "8 files at a time" in warning
    everything = list(range(sum(sizes)))
    order = numbers_in(idle, "d", "--shuffle")
    assert order != everything and sorted(order) == everything
    assert joined(shards_of(idle, "d", 3, "--shuffle")) == order
    later = numbers_in(idle, "d", "--shuffle", "--epoch", 1)
    assert later != order and sorted(later) == everything
    assert joined(shards_of(idle, "d", 2)) == everything


def test_a_shuffle_by_file_mixes_eight_and_is_told_apart_by_its_fingerprint(idle):
    for label in range(16):
        content = f"{label}\n".encode() * 520
        write(idle, f"plain/{label}.txt", content)
        write(idle, f"packed/{label}.txt.gz", gzip.compress(content))
    plain, packed = (add(idle, name, name, "--block-size", 1) for name in ("plain", "packed"))
    assert plain["fingerprint"] != packed["fingerprint"]
    assert len(set(numbers_in(idle, "packed", "--shuffle")[:128])) == 8


@pytest.mark.parametrize("seed", range(4))
def test_any_split_of_any_dataset_gives_the_rows_that_its_mode_promises(idle, seed):
    chance = random.Random(seed)
    for number, mode in enumerate(MODES * 3):
        name = f"d{number}"
        count = chance.choice([0, 1, 3, chance.randrange(30), chance.randrange(600)])
        cuts = [0, *sorted(chance.choices(range(count + 1), k=chance.randrange(4))), count]
        for part in range(len(cuts) - 1):
            content = numbered(cuts[part + 1] - cuts[part], first=cuts[part]).encode()
            write(idle, f"{name}/{part}.txt", chance.choice([bytes, gzip.compress])(content))
        block_size = chance.choice([1, 3, 17, 200, 5000])
        assert add(idle, name, name, "--block-size", block_size)["rows"] == count
        world_size = chance.randint(1, 5)
        flags = chance.choice([(), ("--shuffle", "--seed", chance.randrange(2**63))])
        case = (cuts, block_size, world_size, mode, flags)

        order = numbers_in(idle, name, *flags)
        assert (sorted(order) if flags else order) == list(range(count)), case
        shards = shards_of(idle, name, world_size, "--mode", mode, *flags)
        each, spare = divmod(count, world_size)
        sizes = list(map(len, shards))
        if mode == "exact":
            assert joined(shards) == order, case
            assert sizes == [each + 1] * spare + [each] * (world_size - spare), case
        elif mode == "drop":
            assert joined(shards) == order[: count - spare] and set(sizes) == {each}, case
        elif mode == "pad":
            times = Counter(joined(shards))
            assert times.keys() == set(order) and set(sizes) == {each + bool(spare)}, case
            assert max(times.values(), default=0) - min(times.values(), default=0) <= 1, case
        else:
            assert shards == [order] * world_size, case
