"""Loops over a shard from Python: what is in the batches, who gets which, and how a loop ends."""

import io
import itertools
import math
import multiprocessing
import os
import pickle
import signal
import subprocess
import tarfile
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import schedd
import torch
from batch_support import (
    add_file,
    add_numbers,
    helpers_of,
    ids_by_batch,
    ids_in,
    ids_of,
    json_lines,
    package_threads,
    shards_of,
)
from harness import PATIENCE_S, wait_until
from python_support import PACKAGE, python, run_outside
from torch.utils.data import DataLoader, IterableDataset

pytestmark = [
    pytest.mark.usefixtures("as_a_user_of_the_cluster"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning"),
    pytest.mark.filterwarnings("ignore:This DataLoader will create"),
]

ROWS = 100
EVERY_ROW = list(range(ROWS))
COLUMNAR = ["numpy", "torch", "pandas"]


@pytest.fixture
def shard(solo, as_a_user_of_the_cluster):
    add_numbers(solo, ROWS)
    return schedd.get_dataset_shard("numbers")


def only_batch(name, batch_format):
    [batch] = schedd.get_dataset_shard(name).iter_batches(batch_format=batch_format)
    return batch


def as_lists(batch):
    """A batch of columns in plain Python, whichever library it is from."""
    return {
        name: [cell.tolist() if hasattr(cell, "tolist") else cell for cell in column]
        for name, column in batch.items()
    }


def assert_columns(name, expected):
    for batch_format in COLUMNAR:
        # As text, so that NaN equals itself, 1 differs from 1.0 and True, and order counts.
        assert repr(as_lists(only_batch(name, batch_format))) == repr(expected), batch_format


def test_lines_in_each_format(solo):
    add_file(solo, "poem.txt", "één\r\n\n  two \nno end")
    lines = ["één", "", "  two ", "no end"]

    assert only_batch("poem", "records") == [{"text": line} for line in lines]
    assert only_batch("poem", "raw") == [line.encode() for line in lines]
    assert_columns("poem", {"text": lines})


def test_json_records_are_what_python_would_parse(solo):
    records = [
        {"nested": {"list": [1, [2.5, None], {"deep": True}], "empty": {}}, "none": []},
        {"text": 'a "quote", \\, \n, \0, é and 😀', "": "no name", "long": "x" * 70_000},
        {"floats": [math.nan, math.inf, -math.inf, -0.0, 1e-320, 1.0], "word": "NaN"},
        {"edges": [0, -1, 255, 256, 65_536, 2**31, -(2**31) - 1, 2**63 - 1, -(2**63)]},
        {"huge": [2**63, 2**64 - 1, 2**64, -(2**63) - 1, 10**400]},
        {},
    ]
    add_file(solo, "odd.jsonl", json_lines(records))

    assert repr(only_batch("odd", "records")) == repr(records)
    assert only_batch("odd", "raw") == json_lines(records).encode().splitlines()


def test_json_numbers_become_typed_arrays(solo):
    records = [
        {"id": 2**63 - 1, "score": 1, "ok": True, "tokens": [1, 2, 3], "point": [1, 0.5]},
        {"point": [2, 3], "tokens": [4, 5, 6], "ok": False, "score": 0.25, "id": -7},
    ]
    add_file(solo, "typed.jsonl", json_lines(records))
    expected = {
        "id": ("int64", (2,), [2**63 - 1, -7]),
        "score": ("float64", (2,), [1.0, 0.25]),
        "ok": ("bool", (2,), [True, False]),
        "tokens": ("int64", (2, 3), [[1, 2, 3], [4, 5, 6]]),
        "point": ("float64", (2, 2), [[1.0, 0.5], [2.0, 3.0]]),
    }

    assert_columns("typed", {name: values for name, (_, _, values) in expected.items()})
    arrays, tensors = only_batch("typed", "numpy"), only_batch("typed", "torch")
    for name, (kind, shape, _) in expected.items():
        assert (arrays[name].dtype, arrays[name].shape) == (np.dtype(kind), shape)
        assert (tensors[name].dtype, tensors[name].shape) == (getattr(torch, kind), shape)
        assert arrays[name].flags.writeable and arrays[name].flags.aligned
    assert only_batch("typed", "pandas").dtypes.tolist()[:3] == ["int64", "float64", "bool"]


def test_json_columns_with_gaps_or_mixed_values_lose_nothing(solo):
    first = {"n": 1, "s": "a", "b": True, "mixed": 1, "ragged": [1], "words": ["a", "b"]}
    second = {"n": None, "s": None, "b": None, "mixed": "1", "ragged": [1, 2], "words": ["c", "d"]}
    first |= {"huge": 2**70, "wide": 2**53 + 1, "nan": math.nan, "grid": [[1, 2], [3, 4]]}
    second |= {"huge": 1, "wide": None, "nan": -math.inf, "grid": [[5, 6], [7, 8]]}
    add_file(solo, "gaps.jsonl", json_lines([first, second, {"late": {"a": 1}}]))

    assert_columns(
        "gaps",
        {
            "n": [1.0, math.nan, math.nan],
            "s": ["a", None, None],
            "b": [True, None, None],
            "mixed": [1, "1", None],
            "ragged": [[1], [1, 2], None],
            "words": [["a", "b"], ["c", "d"], None],
            "huge": [2**70, 1, None],
            # A float could not hold it.
            "wide": [2**53 + 1, None, None],
            "nan": [math.nan, -math.inf, math.nan],
            "grid": [[[1, 2], [3, 4]], [[5, 6], [7, 8]], None],
            "late": [None, None, {"a": 1}],
        },
    )


def test_a_column_has_the_same_type_and_shape_in_every_batch(solo):
    records = [{"x": 1, "list": [1, 2]}] * 40 + [{"x": 0.5, "list": [1], "late": 1}]
    add_file(solo, "late.jsonl", json_lines(records), "--block-size", 256)

    for batch in schedd.get_dataset_shard("late").iter_batches(8, "numpy"):
        kinds = {name: (array.dtype.name, array.ndim) for name, array in batch.items()}
        assert kinds == {"x": ("float64", 1), "list": ("object", 1), "late": ("float64", 1)}


def test_json_rows_that_are_not_objects_are_one_column(solo):
    values = [[1, 2], "text", 3, None, {"a": 1}]
    add_file(solo, "values.jsonl", json_lines(values))

    assert only_batch("values", "records") == values
    assert_columns("values", {"value": values})


def test_csv_in_each_format(solo):
    add_file(solo, "table.csv", 'id,score,note\r\n1,0.5,"a, ""b""\nc"\r\n2,,plain\r\n')

    assert only_batch("table", "records") == [
        {"id": "1", "score": "0.5", "note": 'a, "b"\nc'},
        {"id": "2", "score": "", "note": "plain"},
    ]
    assert only_batch("table", "raw") == [b'1,0.5,"a, ""b""\nc"', b"2,,plain"]
    assert_columns(
        "table", {"id": [1, 2], "score": [0.5, math.nan], "note": ['a, "b"\nc', "plain"]}
    )


def test_tar_samples_in_each_format(solo):
    members = {"a.jpg": b"\xff\0\n", "a.cls": b"1", "b.jpg": b""}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    add_file(solo, "samples.tar", archive.getvalue())

    assert only_batch("samples", "records") == [
        {"__key__": "a", "jpg": b"\xff\0\n", "cls": b"1"},
        {"__key__": "b", "jpg": b""},
    ]
    raw = [tarfile.TarFile(fileobj=io.BytesIO(row)) for row in only_batch("samples", "raw")]
    assert [tar.getnames() for tar in raw] == [["a.jpg", "a.cls"], ["b.jpg"]]
    assert_columns(
        "samples", {"__key__": ["a", "b"], "jpg": [b"\xff\0\n", b""], "cls": [b"1", None]}
    )


def test_files_in_each_format(solo):
    paths = [solo.root / "pets/cat/tom.jpg", solo.root / 'pets/dog/"rex" é.jpg']
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text(path.name)
    solo.ctl("dataset", "add", "pets", "pets", "--format", "files")

    expected = [{"path": str(path), "label": path.parent.name} for path in paths]
    assert only_batch("pets", "records") == expected
    assert_columns("pets", {"path": [str(path) for path in paths], "label": ["cat", "dog"]})


def test_batches_larger_than_a_pipe_arrive_whole(solo):
    records = [{"id": row, "text": str(row) * 700_000} for row in range(9)]
    add_file(solo, "large.jsonl", json_lines(records))

    batches = list(schedd.get_dataset_shard("large").iter_batches(4))

    assert batches == [records[:4], records[4:8], records[8:]]


@pytest.mark.parametrize("prefetch", [0, 1, 2, 64])
def test_collate_and_then_finalize_make_each_batch_in_order(shard, prefetch):
    batches = shard.iter_batches(
        7, "numpy", prefetch_batches=prefetch, collate_fn=ids_in, finalize_fn=tuple
    )

    assert list(batches) == [tuple(EVERY_ROW[at : at + 7]) for at in range(0, ROWS, 7)]


def test_without_prefetch_the_functions_run_on_the_consumers_thread(shard):
    batches = shard.iter_batches(50, prefetch_batches=0, collate_fn=lambda _: threading.get_ident())

    assert list(batches) == [threading.get_ident()] * 2


def test_prefetch_goes_as_far_ahead_as_it_is_told(shard):
    made = []
    batches = shard.iter_batches(1, prefetch_batches=3, collate_fn=made.append)

    next(batches)
    wait_until(lambda: len(made) >= 4, "three batches to be made ahead")
    batches.close()

    assert sorted(ids_of(made)) == [0, 1, 2, 3]


def test_collate_runs_on_several_batches_at_once_and_finalize_on_one(shard):
    all_collating = threading.Barrier(4, timeout=PATIENCE_S)
    finalizing = threading.Lock()

    def collate(batch):
        all_collating.wait()
        return batch

    def finalize(batch):
        assert finalizing.acquire(blocking=False)
        time.sleep(0.02)
        finalizing.release()
        return batch

    batches = shard.iter_batches(25, prefetch_batches=4, collate_fn=collate, finalize_fn=finalize)

    assert ids_of(batches) == EVERY_ROW


def holding_the_first_batch(until):
    def collate(batch):
        if batch[0]["id"] == 0:
            assert until.wait(PATIENCE_S)
        return batch

    return collate


def test_a_slow_batch_keeps_its_place(shard):
    second_is_ready = threading.Event()
    batches = shard.iter_batches(
        10,
        collate_fn=holding_the_first_batch(until=second_is_ready),
        finalize_fn=lambda batch: second_is_ready.set() or batch,
    )

    assert ids_of(batches) == EVERY_ROW


def test_without_preserve_order_a_slow_batch_is_overtaken(shard):
    release = threading.Event()
    collate = holding_the_first_batch(until=release)
    batches = shard.iter_batches(10, preserve_order=False, collate_fn=collate)

    assert ids_of(itertools.islice(batches, 9)) == EVERY_ROW[10:]
    release.set()
    assert ids_of(batches) == EVERY_ROW[:10]


@pytest.mark.parametrize("prefetch", [0, 4])
@pytest.mark.parametrize("function", ["collate_fn", "finalize_fn"])
def test_a_functions_exception_arrives_in_place_of_its_batch(shard, function, prefetch):
    def fail_on_the_third(batch):
        if batch[0]["id"] == 20:
            raise KeyError("my own")
        return batch

    batches = shard.iter_batches(10, prefetch_batches=prefetch, **{function: fail_on_the_third})

    assert ids_of([next(batches), next(batches)]) == EVERY_ROW[:20]
    with pytest.raises(KeyError, match="my own") as raised:
        next(batches)
    assert raised.traceback[-1].name == "fail_on_the_third"
    assert (helpers_of(shard), package_threads()) == ([], [])
    shard.load_state_dict(shard.state_dict())
    assert ids_of(shard.iter_batches()) == EVERY_ROW[20:]


@pytest.mark.parametrize("prefetch", [0, 2])
def test_stop_iteration_from_a_function_does_not_pass_for_the_end_of_the_epoch(shard, prefetch):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(shard.iter_batches(prefetch_batches=prefetch, collate_fn=lambda _: next(iter([]))))


@pytest.mark.parametrize(
    ("mode", "expected", "dropped", "padded"),
    [
        ("exact", [[[0, 1], [2]], [[3, 4], [5]], [[6], [7]], [[8], [9]]], 0, 0),
        ("drop", [[[0, 1]], [[2, 3]], [[4, 5]], [[6, 7]]], 2, 0),
        ("pad", [[[0, 1], [2]], [[3, 4], [5]], [[6, 7], [0]], [[8, 9], [1]]], 0, 2),
        ("replicate", [[[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]] * 4, 0, 0),
    ],
)
def test_ten_rows_on_four_ranks_in_batches_of_two(solo, mode, expected, dropped, padded):
    add_numbers(solo, 10)
    shards = shards_of(4, mode=mode)

    assert [shard.rows for shard in shards] == [sum(map(len, batches)) for batches in expected]
    assert [ids_by_batch(shard.iter_batches(2)) for shard in shards] == expected
    assert {(shard.dropped_rows, shard.padded_rows) for shard in shards} == {(dropped, padded)}


def test_with_drop_last_all_ranks_yield_as_many_as_the_shortest(solo):
    add_numbers(solo, 11)
    shards = shards_of(2)

    batches = [ids_by_batch(shard.iter_batches(3, drop_last=True)) for shard in shards]

    assert batches == [[[0, 1, 2]], [[6, 7, 8]]]
    assert [shard.dropped_rows for shard in shards] == [5, 5]


@pytest.mark.parametrize(
    ("rows", "batch_size", "counts"),
    [(2, 8, [1, 1, 0, 0]), (10, 1, [3, 3, 2, 2])],
    ids=["fewer rows than ranks", "batches of one"],
)
def test_ranks_that_cannot_be_even_all_warn_first_and_name_pad(solo, rows, batch_size, counts):
    add_numbers(solo, rows)

    for shard, count in zip(shards_of(4), counts, strict=True):
        batches = shard.iter_batches(batch_size)
        with pytest.warns(RuntimeWarning, match="'numbers'.*'pad'") as warned:
            first = list(itertools.islice(batches, 1))
        assert [warning.filename for warning in warned] == [__file__]
        assert len(first + list(batches)) == count

    padded = [ids_by_batch(shard.iter_batches(batch_size)) for shard in shards_of(4, mode="pad")]
    assert [len(batches) for batches in padded] == [counts[0]] * 4


def test_a_shuffle_depends_on_the_seed_and_the_epoch_and_nothing_else(shard):
    def order(batch_size=10, **options):
        return ids_of(shard.iter_batches(batch_size, shuffle=True, **options))

    orders = [order(), order(seed=1), order(epoch=1), order(seed=1, epoch=1)]

    assert all(sorted(rows) == EVERY_ROW for rows in orders)
    assert len({tuple(rows) for rows in [EVERY_ROW, *orders]}) == 5
    assert order(7, batch_format="numpy", seed=0, epoch=0, prefetch_batches=0) == orders[0]


def test_python_gets_the_rows_that_shard_cat_prints(solo, shard):
    flags = ["--rank", 1, "--world-size", 3, "--shuffle", "--seed", 5, "--epoch", 2]
    batches = shards_of(3)[1].iter_batches(8, "raw", shuffle=True, seed=5, epoch=2)

    printed = solo.ctl("shard", "cat", "numbers", *flags, text=False).stdout

    assert [row for batch in batches for row in batch] == printed.splitlines()


def test_two_loops_over_one_shard_do_not_disturb_each_other(shard):
    pairs = list(zip(shard.iter_batches(10), shard.iter_batches(10), strict=True))

    assert [ids_of(batches) for batches in zip(*pairs, strict=True)] == [EVERY_ROW] * 2


def test_bad_arguments_are_refused_at_the_call_by_name(shard):
    wrong = {
        "batch_size": [0, -1, 2.5, "8", None, 10**30],
        "batch_format": ["numppy", None, ["numpy"]],
        "seed": [-1, 0.5, 2**63],
        "epoch": [-1, "1"],
        "prefetch_batches": [-1, None, 10**6],
        "collate_fn": ["stack"],
        "finalize_fn": [3],
    }
    for name, values in wrong.items():
        for value, method in itertools.product(values, [shard.iter_batches, shard.to_torch]):
            with pytest.raises(schedd.BadInput, match=name):
                method(**{name: value})


def test_extreme_and_numpy_arguments_are_taken(shard):
    most = 2**63 - 1

    assert ids_by_batch(shard.iter_batches(np.int64(10**9))) == [EVERY_ROW]
    assert sorted(ids_of(shard.iter_batches(shuffle=True, seed=most, epoch=most))) == EVERY_ROW


@pytest.mark.usefixtures("shard")
def test_a_bad_request_for_a_shard_says_what_is_wrong(monkeypatch):
    with pytest.raises(schedd.NotFound, match="numbrs"):
        schedd.get_dataset_shard("numbrs")
    for arguments, message in [
        ({"rank": 2, "world_size": 2}, "rank 2"),
        ({"rank": -1}, "rank"),
        ({"world_size": 0}, "world_size"),
        ({"world_size": 2**62}, "world_size"),
        ({"mode": "padd"}, "'pad'"),
    ]:
        with pytest.raises(schedd.BadInput, match=message):
            schedd.get_dataset_shard("numbers", **arguments)
    monkeypatch.setenv("RANK", "first")
    with pytest.raises(schedd.BadInput, match="RANK"):
        schedd.get_dataset_shard("numbers")


@pytest.mark.usefixtures("shard")
def test_the_rank_comes_from_the_environment_unless_it_is_given(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "4")

    assert ids_of(schedd.get_dataset_shard("numbers").iter_batches()) == EVERY_ROW[25:50]
    assert ids_of(schedd.get_dataset_shard("numbers", rank=0).iter_batches()) == EVERY_ROW[:25]


@pytest.mark.usefixtures("shard")
def test_ranks_finish_though_one_never_asks_and_one_breaks_out(solo):
    script = """
        rank = int(os.environ["RANK"])
        if rank > 0:
            shard = schedd.get_dataset_shard("train")
            for epoch in range(2):
                rows = []
                for batch in shard.iter_batches(5, epoch=epoch):
                    rows += [row["id"] for row in batch]
                    if (rank, epoch) == (1, 0):
                        break
                print(rows)
    """
    solo.ctl("run", "--ranks", 4, "--dataset", "train=numbers", "--", *python(script))

    assert [solo.logs("last", "--rank", rank).splitlines() for rank in range(4)] == [
        [],
        [str(EVERY_ROW[25:30]), str(EVERY_ROW[25:50])],
        [str(EVERY_ROW[50:75])] * 2,
        [str(EVERY_ROW[75:])] * 2,
    ]


@pytest.mark.parametrize("prefetch", [0, 4])
@pytest.mark.parametrize("way_out", ["break", "exception"])
def test_leaving_a_loop_early_leaves_nothing_behind(shard, way_out, prefetch):
    descriptors = set(os.listdir("/proc/self/fd"))

    try:
        for _ in shard.iter_batches(2, prefetch_batches=prefetch, collate_fn=list):
            [helper] = helpers_of(shard)
            assert len(package_threads()) == prefetch
            if way_out == "break":
                break
            raise KeyError
    except KeyError:
        pass

    # Not even as a zombie.
    assert not Path(f"/proc/{helper}").exists()
    assert package_threads() == []
    assert set(os.listdir("/proc/self/fd")) <= descriptors
    assert ids_of(shard.iter_batches()) == EVERY_ROW


@pytest.mark.parametrize(
    ("ending", "code"),
    [("pass", 0), ("sys.exit(3)", 3), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)],
)
def test_a_program_that_ends_with_a_live_iterator_takes_its_helper_along(solo, shard, ending, code):
    script = f"""
        batches = schedd.get_dataset_shard("numbers").iter_batches(2, collate_fn=list)
        next(batches)
        {ending}
    """
    done = run_outside(solo, script)

    assert (done.returncode, done.stderr) == (code, "")
    wait_until(lambda: not helpers_of(shard), "the helper to end")


@pytest.mark.parametrize("prefetch", [0, 2])
def test_ctrl_c_ends_a_loop_that_waits_for_a_stuck_helper(solo, shard, prefetch):
    script = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        batches = schedd.get_dataset_shard("numbers").iter_batches(1, prefetch_batches={prefetch})
        next(batches)
        print(flush=True)
        input()
        print(flush=True)
        list(batches)
    """
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    env = solo.env | {"PYTHONPATH": str(PACKAGE)}
    program = subprocess.Popen(python(script), env=env, text=True, bufsize=1, **pipes)
    solo.children.append(program)
    program.stdout.readline()
    [helper] = helpers_of(shard)
    os.kill(helper, signal.SIGSTOP)
    program.stdin.write("\n")
    program.stdout.readline()
    status = Path(f"/proc/{program.pid}/status")
    wait_until(lambda: "S (sleeping)" in status.read_text(), "the loop to block")

    program.send_signal(signal.SIGINT)

    assert program.communicate(timeout=PATIENCE_S)[1].endswith("KeyboardInterrupt\n")
    assert helpers_of(shard) == []


@pytest.mark.parametrize("prefetch", [0, 4])
def test_a_killed_helper_is_an_error_and_not_a_short_epoch(shard, prefetch):
    batches = shard.iter_batches(2, prefetch_batches=prefetch, collate_fn=list)
    seen = [next(batches)]
    [helper] = helpers_of(shard)

    os.kill(helper, signal.SIGKILL)

    with pytest.raises(schedd.Error, match=r"schedd-data.*killed by signal 9"):
        seen.extend(batches)
    assert package_threads() == []
    shard.load_state_dict(shard.state_dict())
    assert ids_of([*seen, *shard.iter_batches()]) == EVERY_ROW


def test_a_missing_helper_is_an_error_that_names_it(shard, monkeypatch):
    monkeypatch.setenv("SCHEDD_DATA_PROGRAM", "./absent")

    with pytest.raises(schedd.Error, match=r"cannot run \./absent"):
        list(shard.iter_batches())


@pytest.mark.parametrize("prefetch", [0, 4])
def test_a_file_that_changes_in_mid_epoch_is_an_error_that_names_it(solo, prefetch):
    path = add_numbers(solo, 5000)
    shard = schedd.get_dataset_shard("numbers")
    batches = shard.iter_batches(10, prefetch_batches=prefetch, collate_fn=list)
    seen = [next(batches)]

    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(b"4000"))
        file.write(b"9")

    with pytest.raises(schedd.Conflict, match=r"numbers\.jsonl has changed"):
        seen.extend(batches)
    assert ids_of(seen) == list(range(10 * len(seen)))


def test_a_shard_whose_dataset_was_replaced_never_gives_the_new_rows(solo, shard):
    solo.ctl("dataset", "remove", "numbers")
    add_numbers(solo, ROWS + 1)

    with pytest.raises(schedd.Error, match="dataset"):
        next(shard.iter_batches())


def test_a_shard_can_be_pickled_in_mid_loop(shard):
    batches = shard.iter_batches(10)
    next(batches)

    copy = pickle.loads(pickle.dumps(shard))

    assert copy.state_dict() == shard.state_dict()
    assert ids_of(copy.iter_batches()) == EVERY_ROW
    assert ids_of(batches) == EVERY_ROW[10:]
    assert [each.stats()["batches"] for each in (shard, copy)] == [10, 1]


@pytest.mark.usefixtures("shard")
@pytest.mark.parametrize("prefetch", [0, 2])
def test_a_forked_child_has_loops_of_its_own_and_leaves_the_parents_alone(solo, prefetch):
    script = f"""
        shard = schedd.get_dataset_shard("numbers")
        batches = shard.iter_batches(10, prefetch_batches={prefetch})
        next(batches)
        if os.fork() == 0:
            print("child", sum(map(len, shard.iter_batches())), shard.stats()["rows"])
            sys.exit()
        assert os.wait()[1] == 0
        print("parent", sum(map(len, batches)), shard.stats()["rows"])
    """
    done = run_outside(solo, script)

    assert (done.stdout, done.stderr) == ("child 100 100\nparent 90 100\n", "")


@pytest.mark.usefixtures("shard")
@pytest.mark.parametrize("prefetch", [0, 2])
def test_a_forked_child_cannot_take_batches_from_the_parents_loop(solo, prefetch):
    script = f"""
        import signal
        batches = schedd.get_dataset_shard("numbers").iter_batches(10, prefetch_batches={prefetch})
        next(batches)
        signal.alarm(20)
        if os.fork() == 0:
            signal.alarm(10)
            try:
                list(batches)
            except schedd.Conflict as error:
                print(error)
            sys.exit()
        os.wait()
        print("parent", sum(map(len, batches)))
    """
    done = run_outside(solo, script)

    assert "fork" in done.stdout
    assert (done.stdout.splitlines()[-1], done.stderr) == ("parent 90", "")


class OwnDataset(IterableDataset):
    """Rows one by one, as a user would write it who has never heard of get_worker_info()."""

    def __init__(self, shard=None):
        self.shard = shard

    def __iter__(self):
        for batch in (self.shard or schedd.get_dataset_shard("numbers")).iter_batches(7):
            yield from batch


def loader_of(dataset, workers, **options):
    timeout = PATIENCE_S if workers else 0
    return DataLoader(dataset, batch_size=None, num_workers=workers, timeout=timeout, **options)


@pytest.mark.parametrize("workers", [0, 3])
def test_a_data_loader_gives_the_batches_of_iter_batches(shard, workers):
    for rank in shards_of(3):
        # The shorter ranks have to split their last batch.
        expected = ids_by_batch(rank.iter_batches(11, shuffle=True, seed=3))
        loader = loader_of(rank.to_torch(11, shuffle=True, seed=3), workers)

        assert ids_by_batch(loader) == expected
        assert len(loader) == len(expected) == 4
    assert helpers_of(shard) == []


def test_a_data_loader_may_have_more_workers_than_batches(shard):
    assert ids_of(loader_of(shard.to_torch(60), 3)) == EVERY_ROW


@pytest.mark.parametrize("asks_in_worker", [False, True])
def test_a_users_own_dataset_gives_every_row_once_and_not_three_times(shard, asks_in_worker):
    dataset = OwnDataset(None if asks_in_worker else shard)

    assert sorted(row["id"] for row in loader_of(dataset, 3)) == EVERY_ROW


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_persistent_workers_follow_set_epoch(shard, start_method):
    expected = [ids_of(shard.iter_batches(8, shuffle=True, epoch=epoch)) for epoch in range(3)]
    dataset = shard.to_torch(8, shuffle=True)
    context = multiprocessing.get_context(start_method)
    # A spawned worker has to import PyTorch, which takes seconds.
    workers = 3 if start_method == "fork" else 1
    loader = loader_of(dataset, workers, persistent_workers=True, multiprocessing_context=context)

    for epoch in range(3):
        dataset.set_epoch(epoch)
        next(iter(loader))
        assert ids_of(loader) == expected[epoch]


def test_leaving_a_data_loader_early_stops_its_workers_helpers(shard):
    for number, _ in enumerate(loader_of(shard.to_torch(1), 3)):
        if number == 2:
            assert len(helpers_of(shard)) == 3
            break

    wait_until(lambda: not helpers_of(shard), "the helpers to end")


def test_an_error_in_a_worker_reaches_the_parent_with_its_type(solo, shard):
    (solo.root / "numbers.jsonl").write_text("{}\n")

    with pytest.raises(schedd.Conflict, match=r"numbers\.jsonl has changed"):
        next(iter(loader_of(shard.to_torch(), 1)))
