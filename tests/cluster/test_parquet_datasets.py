"""Adding Parquet files as a dataset, and reading them with schedctl."""

import json
import os
import shutil

import pytest
from harness import BIN, PYTHON
from parquet_support import NEEDS_ARROW, cat_ids, cat_records, with_arrow, write_numbered
from pipeline_support import records_in, run_plan
from s3_support import put_folder
from separate_disks import cat_on, start_blind_agent, wait_for_holders

pytestmark = NEEDS_ARROW

EVERY_ROW = list(range(3000))


def add(cluster, *words, code=0, **options):
    return cluster.ctl("dataset", "add", "d", *(words or ["in"]), code=code, **options).stderr


@pytest.mark.parametrize("place", ["here", "uploaded", "store"])
def test_shards_are_exact_to_the_row_whatever_the_row_groups(cloud, store, prefix, place):
    write_numbered(cloud)
    put_folder(store, cloud.root / "in", prefix)
    words = {"here": ["in"], "uploaded": ["in", "--upload"], "store": [prefix]}[place]
    add(cloud, *words, "--block-size", "1KiB")
    if place != "here":
        shutil.move(cloud.root / "in", cloud.root / "original")
    shown = cloud.json("dataset", "show", "d")
    assert (shown["format"], shown["rows"], shown["files"]) == ("parquet", 3000, 4)
    assert shown["columns"][2] == {"name": "price", "type": "double"}
    for order in ([], ["--shuffle", "--seed", 3]):
        whole = cat_ids(cloud, *order)
        ranks = [cat_ids(cloud, *order, "--rank", rank, "--world-size", 7) for rank in range(7)]
        assert [row for rank in ranks for row in rank] == whole
        assert {len(rank) for rank in ranks} == {428, 429}
        assert sorted(whole) == EVERY_ROW and (whole == EVERY_ROW) == (not order)
    cloud.ctl("dataset", "verify", "d")
    cloud.ctl("dataset", "export", "d", "out")
    original = cloud.root / ("in" if place == "here" else "original")
    for path in original.iterdir():
        assert (cloud.root / "out" / path.name).read_bytes() == path.read_bytes()


def test_a_node_that_does_not_see_the_files_fetches_them(idle):
    write_numbered(idle)
    shutil.move(idle.root / "in", idle.root / "data")
    idle.start_agent("holder", "--cpu", 1)
    start_blind_agent(idle, "blind", "--resource", "far=1")
    add(idle, "data", "--block-size", "1KiB")
    wait_for_holders(idle, ["holder"], "d")
    here = idle.ctl("shard", "cat", "d", "--shuffle").stdout
    assert cat_on(idle, "blind", "--shuffle", name="d").stdout == here
    read = {"read": {"dataset": "d"}, "resources": {"far": 1}}
    run_plan(idle, [read, {"select": ["id"]}, {"write": "out"}])
    assert records_in(idle.root / "out") == [{"id": n} for n in EVERY_ROW]


def test_an_object_that_changed_is_named(cloud, store, prefix):
    write_numbered(cloud)
    put_folder(store, cloud.root / "in", prefix)
    add(cloud, prefix)
    store.put(f"{prefix}/d.parquet", (cloud.root / "in/a.parquet").read_bytes())
    assert f"{prefix}/d.parquet has changed" in cloud.ctl("shard", "cat", "d", code=1).stderr


def test_adding_reads_only_footers(cloud, store, proxy, prefix):
    with_arrow(cloud, 'write("in/a.parquet", numbered(0, 300_000), row_group_size=50_000)')
    put_folder(store, cloud.root / "in", prefix)
    add(cloud, prefix)
    assert proxy.bytes_sent < 150_000 < (cloud.root / "in/a.parquet").stat().st_size / 20


def test_each_type_has_its_json_form(solo):
    expected = with_arrow(solo, 'write("in/a.parquet", every_type()); give(every_type_as_json())')
    add(solo)
    assert solo.ctl("shard", "cat", "d").stdout == expected


def test_pyarrow_pandas_and_duckdb_with_each_compression_read_alike(solo):
    files = with_arrow(
        solo,
        """
        import duckdb, os
        table = numbered(0, 50).append_column("at", pa.array(range(50), pa.timestamp("us", "UTC")))
        table = table.append_column("vector", pa.array([[n / 2, 1.0] for n in range(50)]))
        for codec in ("none", "snappy", "gzip", "zstd", "lz4", "brotli"):
            write(f"in/arrow-{codec}.parquet", table, compression=codec, data_page_version="2.0")
            own = None if codec == "none" else codec
            table.to_pandas().to_parquet(f"in/pandas-{codec}.parquet", compression=own)
            relation = duckdb.from_arrow(table)
            relation.write_parquet(f"in/duck-{codec}.parquet", compression=own or "uncompressed")
        give(len(os.listdir("in")))
        """,
    )
    assert add(solo) == ""
    records = cat_records(solo)
    assert records == records[:50] * files and files == 18
    assert records[1] == {
        "id": 1,
        "lang": "de",
        "price": 0.25,
        "text": f"{2654435761:040}",
        "at": "1970-01-01T00:00:00.000001Z",
        "vector": [0.5, 1.0],
    }


def test_files_are_matched_by_the_names_of_their_columns(solo):
    with_arrow(
        solo,
        """
        write("in/a.parquet", {"n": pa.array([1], pa.int32()), "s": [{"x": 1}], "gone": ["a"]})
        write("in/b.parquet", {"new": [True], "s": [{"y": "z", "x": 0.5}], "N": [2**40]})
        """,
    )
    assert "the column 'gone' is null in files such as" in add(solo)
    assert cat_records(solo) == [
        {"n": 1, "s": {"x": 1.0, "y": None}, "gone": "a", "new": None},
        {"n": 2**40, "s": {"x": 0.5, "y": "z"}, "gone": None, "new": True},
    ]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ('{"n": ["one"]}', "no one type holds both"),
        ('{"n": [decimal.Decimal("0.1")]}', "no one type holds both"),
        ('{"other": [1]}', "have no column in common"),
    ],
)
def test_schemas_that_cannot_be_matched_are_refused_naming_both_files(solo, second, cause):
    with_arrow(solo, f'write("in/a.parquet", {{"n": [1.5]}}); write("in/b.parquet", {second})')
    said = add(solo, code=2)
    assert cause in said and "in/a.parquet" in said and "in/b.parquet" in said


def test_an_integer_that_another_files_float_would_round_is_an_error(solo):
    with_arrow(solo, 'write("in/a.parquet", {"n": [1.5]}); write("in/b.parquet", {"n": [2**60+1]})')
    add(solo)
    assert "b.parquet: the column 'n'" in solo.ctl("shard", "cat", "d", code=2).stderr


@pytest.mark.parametrize("paths", [["in"], ["in/*"], ["in/**/*.parquet"]])
def test_folders_become_columns_and_markers_are_passed_over(solo, paths):
    with_arrow(
        solo,
        """
        write("in/year=2024/city=S%C3%A3o%20Paulo/a.parquet", {"n": [1]})
        write("in/year=__HIVE_DEFAULT_PARTITION__/city=007/a.parquet", {"n": [2]})
        """,
    )
    for name in ("_SUCCESS", "_metadata", "_common_metadata", ".a.parquet.crc", "a.parquet.crc"):
        (solo.root / "in" / name).write_text("x")
    assert add(solo, *paths) == ""
    assert cat_records(solo) == [
        {"n": 1, "year": 2024, "city": "São Paulo"},
        {"n": 2, "year": None, "city": "007"},
    ]
    solo.ctl("dataset", "add", "one", "in/year=2024")
    assert cat_records(solo, name="one") == [{"n": 1, "city": "São Paulo"}]


@pytest.mark.parametrize("in_store", [False, True])
def test_a_file_that_is_not_whole_parquet_is_named(cloud, store, prefix, in_store):
    with_arrow(cloud, 'write("good.parquet", numbered(0, 100))')
    good = (cloud.root / "good.parquet").read_bytes()
    for content, cause in [
        (good[:-9], "is cut off"),
        (b"PAR1", "is cut off"),
        (b"id,text\n1,a\n", "is not Parquet"),
        (b"", "is empty"),
        (good[:-4] + b"PARE", "is encrypted"),
        (good[:-8] + b"\xff\xff\xff\x7fPAR1", "is damaged"),
        (good[:-200] + bytes(192) + good[-8:], "is not a whole Parquet file"),
        (good[:4] + good[1500:], "damaged"),
    ]:
        path = f"{prefix if in_store else cloud.root}/bad.parquet"
        store.put(path, content) if in_store else (cloud.root / "bad.parquet").write_bytes(content)
        said = add(cloud, path, code=2)
        assert path in said and cause in said
    assert cloud.json("dataset", "list") == []


def test_a_file_past_the_limits_is_refused(solo):
    with_arrow(solo, 'write("in/a.parquet", {str(n): [n] for n in range(4097)})')
    assert "more than the limit of 4096 columns" in add(solo, code=2)
    footer = 256 * 2**20 + 1
    with (solo.root / "in/a.parquet").open("wb") as file:
        file.seek(footer + 4)
        file.write(footer.to_bytes(4, "little") + b"PAR1")
    assert "its footer is larger than the limit of 256MiB" in add(solo, code=2)


def test_a_damaged_row_group_is_named_when_it_is_read(solo):
    with_arrow(solo, 'write("in/a.parquet", numbered(0, 100), write_page_checksum=True)')
    content = bytearray((solo.root / "in/a.parquet").read_bytes())
    content[100] ^= 1
    (solo.root / "in/a.parquet").write_bytes(content)
    add(solo)
    assert "a.parquet: row group 0 is damaged" in solo.ctl("shard", "cat", "d", code=2).stderr


def test_a_file_that_changed_is_an_error_even_with_the_same_footer(solo):
    script = 'write("in/a.parquet", {{"id": {}}}, compression="none", use_dictionary=False)'
    with_arrow(solo, script.format([1, 2, 3]))
    path = solo.root / "in/a.parquet"
    os.utime(path, (1, 1))
    add(solo)
    path.chmod(0o400)
    assert cat_ids(solo) == [1, 2, 3]
    path.unlink()
    with_arrow(solo, script.format([3, 2, 1]))
    for words in (["shard", "cat", "d"], ["dataset", "verify", "d"]):
        done = solo.ctl(*words, code=1)
        assert f"{path} has changed" in done.stderr and done.stdout == ""


def test_without_pyarrow_the_rest_works_and_parquet_says_what_to_install(solo):
    with_arrow(solo, 'write("in/a.parquet", {"n": [1]})')
    (solo.root / "bare/bin").mkdir(parents=True)
    for program in ("schedctl", "schedd-data"):
        shutil.copy(BIN / program, solo.root / "bare/bin")
    (solo.root / "a.txt").write_text("a\n")
    bare = solo.root / "bare/bin/schedctl"
    solo.run(bare, "dataset", "add", "text", "a.txt")
    said = solo.run(bare, "dataset", "add", "d", "in", code=2).stderr
    assert "in/a.parquet: Parquet needs pyarrow" in said and "pip install pyarrow" in said
    assert said.count("\n") == 1
    assert "SCHEDD_PYTHON" in add(solo, code=2, env={"SCHEDD_PYTHON": PYTHON})
    assert json.loads(solo.ctl("--json", "dataset", "head", "text").stdout) == [{"text": "a"}]
