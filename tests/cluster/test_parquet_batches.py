"""Batches of Parquet in Python: in a process that has pyarrow, and in this one, which has not."""

import datetime
import decimal
import threading

import numpy
import pytest
import schedd
import torch
from parquet_support import NEEDS_ARROW, cat_ids, with_arrow, write_numbered
from s3_support import put_folder
from shard_support import LOOP_MARKS

pytestmark = [NEEDS_ARROW, *LOOP_MARKS]

# Each rank takes 3 batches, and then a smaller world takes the rest.
RESUME = """
def ids(shard, most=None, **options):
    batches = shard.iter_batches(100, "numpy", **options)
    return [batch["id"].tolist() for _, batch in zip(range(most or 999), batches)]

seen = []
for rank in range(3):
    shard = schedd.get_dataset_shard("d", rank=rank, world_size=3)
    seen.append(ids(shard, 3, shuffle=SHUFFLE, seed=5))
    state = shard.state_dict()
for rank in range(2):
    shard = schedd.get_dataset_shard("d", rank=rank, world_size=2)
    shard.load_state_dict(state)
    seen.append(ids(shard))
"""

TYPED = """
write("in/a.parquet", {
    "small": pa.array([1, 2], pa.int16()),
    "gappy": [1, 2],
    "wide": [2**60 + 1, 2],
    "flag": [True, False],
    "at": pa.array([0, 1], pa.timestamp("ns", "Europe/Paris")),
    "day": [DAY, None],
    "money": [decimal.Decimal("1.10"), None],
    "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
    "tokens": pa.array([[1], [2, 3]], pa.list_(pa.uint16())),
    "name": pa.array(["a", None]).dictionary_encode(),
}, row_group_size=1)
first = pq.read_table("in/a.parquet").slice(0, 1)
for name in ("gappy", "wide"):
    first = first.set_column(first.schema.get_field_index(name), name, pa.nulls(1, pa.int64()))
write("in/b.parquet", first)
"""


def first_batch(form, size=2):
    return next(schedd.get_dataset_shard("d").iter_batches(size, form))


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("upload", [[], ["--upload"]])
def test_a_resume_at_another_world_size_gives_each_row_once(solo, shuffle, upload):
    write_numbered(solo)
    solo.ctl("dataset", "add", "d", "in", "--block-size", "1KiB", *upload)
    script = f"SHUFFLE = {shuffle}\n{RESUME}"
    seen = with_arrow(solo, script + "give(seen)")
    assert sorted(row for rank in seen for batch in rank for row in batch) == list(range(3000))
    assert [len(rank) for rank in seen] == [3, 3, 3, 11, 11]
    order = ["--shuffle", "--seed", 5] if shuffle else []
    assert seen[0][0] == cat_ids(solo, *order)[:100]
    here = {"schedd": schedd}
    exec(script, here)
    assert here["seen"] == seen


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_data_loaders_workers_take_batches_in_turn(solo, shuffle):
    write_numbered(solo)
    solo.ctl("dataset", "add", "d", "in", "--block-size", "1KiB")
    dataset = schedd.get_dataset_shard("d").to_torch(64, shuffle=shuffle)
    loader = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2)
    ids = torch.cat([batch["id"] for batch in loader]).tolist()
    assert ids == cat_ids(solo, *["--shuffle"] * shuffle)


def test_a_column_has_one_type_in_every_batch_and_loses_nothing(solo):
    with_arrow(solo, TYPED)
    solo.ctl("dataset", "add", "d", "in")
    batch = first_batch("numpy")
    kinds = {name: str(array.dtype) for name, array in batch.items()}
    assert kinds == {
        **dict.fromkeys(["wide", "money", "tokens", "name"], "object"),
        **{"small": "int16", "gappy": "float64", "flag": "bool", "pair": "float32"},
        **{"at": "datetime64[ns]", "day": "datetime64[D]"},
    }
    script = 'batch = next(schedd.get_dataset_shard("d").iter_batches(2, "numpy"))\n'
    assert kinds == with_arrow(solo, script + "give({n: str(a.dtype) for n, a in batch.items()})")
    assert batch["wide"].tolist() == [2**60 + 1, 2]
    assert batch["pair"].tolist() == [[1, 2], [3, 4]]
    assert [row.tolist() for row in batch["tokens"]] == [[1], [2, 3]]
    assert numpy.isnat(batch["day"]).tolist() == [False, True]

    tensors = first_batch("torch")
    assert (tensors["small"].dtype, tensors["pair"].shape) == (torch.int16, (2, 2))
    assert [row.tolist() for row in tensors["tokens"]] == [[1], [2, 3]]
    assert (tensors["name"], tensors["at"].tolist()) == (["a", None], [0, 1])
    assert str(first_batch("pandas")["at"][1]) == "1970-01-01 01:00:00.000000001+01:00"
    assert first_batch("records", 1) == [
        {
            **{"small": 1, "gappy": 1, "wide": 2**60 + 1, "flag": True},
            **{"at": "1970-01-01T00:00:00.000000000Z", "day": datetime.date(2024, 2, 29)},
            **{"money": decimal.Decimal("1.10"), "pair": [1, 2], "tokens": [1], "name": "a"},
        }
    ]
    with pytest.raises(schedd.BadInput, match="needs pyarrow"):
        first_batch("arrow")


def test_every_type_comes_in_every_format_and_as_arrow_just_as_it_was(solo):
    expected = with_arrow(solo, 'write("in/a.parquet", every_type()); give(every_type_as_json())')
    solo.ctl("dataset", "add", "d", "in")
    assert first_batch("raw", 3) == expected.encode().splitlines()
    for form in ("records", "numpy", "torch", "pandas"):
        assert len(first_batch(form, 3)) in (3, 25)
    with_arrow(
        solo,
        """
        shard = schedd.get_dataset_shard("d")
        for form in ("records", "raw", "numpy", "pandas"):
            assert len(list(shard.iter_batches(2, form, shuffle=True))) == 2
        table, original = pa.concat_tables(shard.iter_batches(2, "arrow")), pq.read_table("in")
        assert table.schema == original.schema
        assert table.drop_columns("odd") == original.drop_columns("odd")
        """,
    )


def test_other_formats_come_as_arrow_too(solo):
    rows = ['{"n": 1, "x": 0.5, "b": true, "v": [1, 2], "s": null, "j": {"a": 1}}'] * 2
    rows.append('{"n": 2, "x": 1, "b": false, "v": [3, 4], "s": "a", "j": 1}')
    (solo.root / "a.jsonl").write_text("\n".join(rows))
    solo.ctl("dataset", "add", "d", "a.jsonl")
    script = """
        table = pa.concat_tables(schedd.get_dataset_shard("d").iter_batches(2, "arrow"))
        give([[str(kind) for kind in table.schema.types], table.to_pylist()[2]])
        """
    assert with_arrow(solo, script) == [
        ["int64", "double", "bool", "fixed_size_list<item: int64>[2]", "string", "string"],
        {"n": 2, "x": 1.0, "b": False, "v": [3, 4], "s": "a", "j": "1"},
    ]


def test_waiting_for_the_store_is_charged_to_data_transfer(cloud, store, proxy, prefix):
    write_numbered(cloud)
    put_folder(store, cloud.root / "in", prefix)
    cloud.ctl("dataset", "add", "d", prefix)
    # The delay is the subject here, not a wait for something else.
    proxy.meddle = lambda request: threading.Event().wait(1) or None
    script = """
        shard = schedd.get_dataset_shard("d")
        assert sum(map(len, shard.iter_batches(100, "arrow"))) == 3000
        give(shard.stats())
        """
    stats = with_arrow(cloud, script)
    assert stats["blocked_s"]["data_transfer"] >= 0.5
    assert stats["blocked_total_s"] == pytest.approx(sum(stats["blocked_s"].values()))
