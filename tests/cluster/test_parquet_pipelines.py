"""Pipelines that read and write Parquet."""

import random

import pytest
from parquet_support import NEEDS_ARROW, with_arrow, write_numbered
from pipeline_support import parts_in, records_in, run_plan, write_jsonl, write_plan
from s3_support import get_folder, put_folder, refusal

pytestmark = NEEDS_ARROW

READ, GPU = {"read": "in"}, {"barrier": {"gpu": 1}}
WRITE = {"write": "out", "format": "parquet"}

PARTS = """
import glob
parts = [pq.read_table(path) for path in sorted(glob.glob("out/part-*"))]
assert all(part.schema == parts[0].schema for part in parts)
give([{f.name: str(f.type) for f in parts[0].schema}, pa.concat_tables(parts).to_pylist()])
"""

AWKWARD = """
import random
chance = random.Random(1)
choices = {
    "i": (pa.int64(), [-3, 0, 1, 2, 2**60 + 1]),
    "u": (pa.uint8(), [0, 1, 200]),
    "f": (pa.float64(), [-0.0, 0.1, 1.0, 2.5, math.nan, math.inf]),
    "s": (pa.float32(), [0.1, 1.0, 2.5]),
    "d": (pa.decimal128(5, 2), [decimal.Decimal(text) for text in ("0.10", "1.00", "2.50")]),
    "t": (pa.string(), ["", "a", "b", "é", "2024-02-29"]),
    "b": (pa.bool_(), [True, False]),
    "day": (pa.date32(), [DAY, datetime.date(2023, 1, 1)]),
    "at": (pa.timestamp("ns", "UTC"), [0, MOMENT]),
}
for folder in ("k=1", "k=2", "k=__HIVE_DEFAULT_PARTITION__"):
    columns = {
        name: pa.array([chance.choice([*values, None]) for _ in range(40)], kind)
        for name, (kind, values) in choices.items()
    }
    write(f"in/{folder}/a.parquet", columns, row_group_size=2)
"""

NUMBERS = [-3, 0, 0.1, 1, 1.0, 1.5, 2.5, 200, 300, -1e30, 2**60, 2**60 + 1]
OPERANDS = {
    **dict.fromkeys(["i", "u", "f", "s", "d", "k"], NUMBERS),
    "t": ["", "a", "c", "é", "2024"],
    "day": ["2023", "2024-02", "2024-02-29"],
    "at": ["1970", "2023-11-14 22:13:20", "2023-11-14T23:13:20.123456789+01:00"],
    "b": [True, False],
}


def random_filter(chance):
    column = chance.choice(list(OPERANDS))
    comparison = chance.choice(["eq", "ne", "in"] + ["lt", "le", "gt", "ge"] * (column != "b"))
    operands = OPERANDS[column] + [None] * (comparison in ("eq", "ne", "in"))
    operand = chance.sample(operands, 2) if comparison == "in" else chance.choice(operands)
    return {"filter": {"column": column, comparison: operand}}


def random_aggregate(chance):
    keys = {"by": chance.sample(["t", "b", "u", "day", "k", "f"], chance.randrange(3))}
    for statistic in chance.sample(["count", "sum", "min", "max", "mean"], 2):
        keys[statistic] = chance.choice(["i", "u", "f", "s", "k", "d"])
    return {"aggregate": keys}


@pytest.mark.parametrize("seed", range(4))
def test_what_the_reader_skips_or_sums_changes_no_row(solo, seed):
    with_arrow(solo, AWKWARD)
    chance = random.Random(seed)
    stages = []
    for number in range(12):
        stages += [READ, *(random_filter(chance) for _ in range(chance.randint(1, 2)))]
        stages += [random_aggregate(chance)] if number % 3 == 0 else []
        stages += [{"write": f"out/{number}"}]
    results = []
    for flags in ([], ["--no-optimise"]):
        done = run_plan(solo, stages, "--fresh", *flags, max_parallel=2)
        results.append([parts_in(solo.root / f"out/{number}") for number in range(12)])
        assert any(segment["skipped_bytes"] for segment in done["segments"]) == (not flags)
    assert results[0] == results[1]


@pytest.mark.parametrize("as_dataset", [False, True])
def test_only_the_columns_and_groups_that_are_needed_are_fetched(
    cloud, store, proxy, prefix, as_dataset
):
    script = """
        for year in (2023, 2024):
            write(f"in/year={year}/a.parquet", numbered(0, 400_000), row_group_size=100_000)
        groups = pq.read_metadata("in/year=2024/a.parquet").to_dict()["row_groups"]
        give([[column["total_compressed_size"] for column in g["columns"]] for g in groups])
        """
    sizes = with_arrow(cloud, script)
    put_folder(store, cloud.root / "in", prefix)
    if as_dataset:
        cloud.ctl("dataset", "add", "d", prefix)
    stages = [
        {"read": {"dataset": "d"} if as_dataset else prefix},
        GPU,
        {"filter": {"column": "year", "eq": 2024}},
        {"filter": {"column": "id", "in": [100_001, 100_002]}},
        {"select": ["lang", "year"]},
        {"write": "out"},
    ]
    reader = run_plan(cloud, stages)["segments"][0]
    assert records_in(cloud.root / "out") == [{"lang": lang, "year": 2024} for lang in ("fr", "en")]
    assert reader["read_bytes"] == sizes[1][0] + sizes[1][1]
    assert reader["read_bytes"] + reader["skipped_bytes"] == 2 * sum(map(sum, sizes))
    # Beside that, the ends of the files.
    assert proxy.bytes_sent < reader["read_bytes"] + 600_000
    assert "segment 1 read " in cloud.ctl("pipeline", "show", "last").stdout


@pytest.mark.parametrize("between", [[], [{"repartition": {"rows": 1}}, GPU]])
def test_parquet_to_parquet_keeps_its_types(solo, between):
    with_arrow(solo, 'write("in/a.parquet", every_type())')
    run_plan(solo, [READ, *between, WRITE])
    script = """
        original, written = pq.read_table("in"), pq.read_table("out")
        assert written.schema == original.schema, written.schema
        for name in original.schema.names:
            kind = pa.int64() if name == "instant" else original[name].type
            values = [repr(table[name].cast(kind).to_pylist()) for table in (original, written)]
            assert values[0] == values[1], (name, values)
        """
    with_arrow(solo, script)


def test_a_plan_made_in_python(cloud, store, prefix):
    write_numbered(cloud)
    put_folder(store, cloud.root / "in", f"{prefix}/in")
    script = f"""
        first = schedd.read("{prefix}/in").filter("id", lt=2).select("id")
        first.write("{prefix}/out", format="parquet", types={{"id": "int8"}}).run()
        """
    with_arrow(cloud, script)
    get_folder(store, f"{prefix}/out", cloud.root / "out")
    assert with_arrow(cloud, PARTS) == [{"id": "int8"}, [{"id": 0}, {"id": 1}]]


def test_a_map_gets_json_and_what_it_keeps_keeps_its_type(solo):
    expected = with_arrow(solo, 'write("in/a.parquet", every_type()); give(every_type_as_json())')
    stages = [READ, {"map": "tee seen", "keeps": ["int8", "date"]}]
    run_plan(solo, [*stages, {"select": ["int8", "date", "uint64", "local"]}, WRITE])
    assert (solo.root / "seen").read_text() == expected
    types = with_arrow(solo, 'give([str(kind) for kind in pq.read_table("out").schema.types])')
    assert types == ["int8", "date32[day]", "uint64", "string"]


def test_a_time_is_compared_however_it_is_spelt(solo):
    script = """
        hours = pa.array([datetime.datetime(2024, 3, 1, hour) for hour in (0, 6, 18)])
        zoned = hours.cast(pa.timestamp("us", "Europe/Paris"))
        write("in/a.parquet", {"at": hours, "zoned": zoned, "day": hours.cast(pa.date32())})
        """
    with_arrow(solo, script)

    def plan(column, comparison, operand):
        return [READ, {"filter": {"column": column, comparison: operand}}, {"write": "out"}]

    for *condition, rows in [
        ("at", "ge", "2024-03-01 12:00:00", 1),
        ("at", "le", "2024-03-01T06:00", 2),
        ("at", "gt", 2024, 3),
        ("zoned", "eq", "2024-03-01T08:00:00+02:00", 1),
        ("day", "eq", "2024-03", 3),
    ]:
        assert run_plan(solo, plan(*condition))["segments"][0]["rows"] == rows, condition
    for condition in [
        ("at", "eq", "01/03/2024"),
        ("at", "eq", "2024-03-01T06:00Z"),
        ("zoned", "ge", "2024-03-01"),
        ("day", "lt", "2024-03-01 12:00"),
    ]:
        said = solo.ctl("pipeline", "run", write_plan(solo, plan(*condition)), code=2).stderr
        assert "write it like '1970-01-01" in said


def test_types_that_pyarrow_trips_over_are_copied(solo):
    script = """
        required = pa.struct([pa.field("a", pa.int32(), nullable=False)])
        few = pa.dictionary(pa.int8(), pa.string())
        pairs = pa.array([[1, 2]] * 100, pa.list_(pa.int8(), 2))
        for name in "ab":
            write(f"in/{name}.parquet", {
                "category": pa.array([f"{name}{n}" for n in range(100)], few),
                "view": pa.array([name] * 100, pa.string_view()),
                "required": pa.array([None, {"a": 1}] * 50, required),
                "nulls": pa.array([[None]] * 100, pa.list_(pa.null())),
                "number": [decimal.Decimal("0.25") if name == "a" else 2**63 - 1] * 100,
                "until": [datetime.datetime(9999, 12, 31)] * 100,
                **({"pair": pairs} if name == "a" else {}),
            }, use_deprecated_int96_timestamps=True)
        """
    with_arrow(solo, script)
    run_plan(
        solo, [READ, {"filter": {"column": "view", "ne": ""}}, {"repartition": {"count": 1}}, WRITE]
    )
    last = with_arrow(solo, 'give(str(list(pq.read_table("out").to_pylist()[-2].values())))')
    assert last == (
        "['b98', 'b', None, [None], Decimal('9223372036854775807.00'), "
        "datetime.datetime(9999, 12, 31, 0, 0), None]"
    )
    solo.ctl("dataset", "add", "d", "in")
    assert solo.ctl("shard", "cat", "d", "--shuffle").stdout.count("\n") == 200


def test_nulls_in_lists_and_in_place_of_vectors(solo):
    write_jsonl(solo.root / "in/a.jsonl", [{"l": [None, 1], "v": [1, 2]}, {"l": [2], "v": None}])
    run_plan(solo, [READ, WRITE | {"types": {"v": "float32[2]"}}])
    assert with_arrow(solo, PARTS)[1] == [{"l": [None, 1], "v": [1, 2]}, {"l": [2], "v": None}]


def test_a_declared_type_converts_the_one_that_was_read(solo):
    script = """
        hour = pa.array([3_600_000_000], pa.timestamp("us"))
        second = pa.array([1], pa.duration("s"))
        write("in/a.parquet", {"d": second, "t": hour, "n": [2.0], "b": [b"hi"]})
        write("b.parquet", {"d": pa.array([1], pa.duration("ms"))})
        """
    with_arrow(solo, script)
    types = {"d": "duration[ms]", "t": "timestamp[ms]", "n": "int64", "b": "string"}
    run_plan(solo, [READ, WRITE | {"types": types}])
    script = 'give([str(value) for value in pq.read_table("out").to_pylist()[0].values()])'
    assert with_arrow(solo, script) == ["0:00:01", "1970-01-01 01:00:00", "2", "hi"]
    join = [READ | {"id": "a"}, {"read": "b.parquet", "id": "b"}, WRITE | {"from": ["a", "b"]}]
    said = solo.ctl("pipeline", "run", write_plan(solo, join), code=2).stderr
    assert "is duration[s] in one input and duration[ms] in another" in said


def test_what_may_be_rounded_or_left_out_is_warned_of(solo):
    script = """
        import pandas
        frame = pandas.DataFrame({"d": [decimal.Decimal("1.000000000000000001")] * 2})
        frame.set_axis(pandas.RangeIndex(5, 7, name="user")).to_parquet("a.parquet")
        """
    with_arrow(solo, script)
    stages = [{"read": "a.parquet"}, {"aggregate": {"min": "d"}}, WRITE]
    index, rounding = solo.json("pipeline", "plan", write_plan(solo, stages))["warnings"]
    assert "pandas' index 'user' is no column" in index
    assert "'d' is decimal128(19, 18), and beyond 15 digits it is rounded" in rounding


def test_a_join_does_not_force_a_type_on_values_that_had_none(solo):
    with_arrow(solo, 'write("a.parquet", {"v": pa.array([0.5], pa.float32())})')
    write_jsonl(solo.root / "b.jsonl", [{"v": 0.123456789012}])
    reads = [{"read": "a.parquet", "id": "a"}, {"read": "b.jsonl", "id": "b"}]
    run_plan(solo, [*reads, WRITE | {"from": ["a", "b"]}])
    assert with_arrow(solo, PARTS) == [{"v": "double"}, [{"v": 0.5}, {"v": 0.123456789012}]]


def test_closing_goes_on_after_it_has_rewritten_a_part(cloud, store, proxy, prefix):
    for number, value in enumerate([1, 0.5]):
        write_jsonl(cloud.root / f"in/{number}.jsonl", [{"v": value}])
    faults = [refusal(503, "SlowDown")]

    def meddle(request):
        is_mark = request.method == "PUT" and request.target.endswith("_SUCCESS")
        return faults.pop() if is_mark and faults else None

    proxy.meddle = meddle
    run_plan(cloud, [READ, WRITE | {"write": prefix}], env={"AWS_MAX_ATTEMPTS": "1"})
    get_folder(store, prefix, cloud.root / "out")
    assert (faults, with_arrow(cloud, PARTS)[1]) == ([], [{"v": 1}, {"v": 0.5}])


def test_parts_share_one_schema_and_an_empty_partition_writes_none(cloud, store, prefix):
    records = [{"n": 1, "v": []}, {"n": 0.5, "s": {"a": 1}}, {"v": [1.5], "s": {"b": "x"}}]
    for number, record in enumerate(records):
        write_jsonl(cloud.root / f"in/{number}.jsonl", [record])
    write_jsonl(cloud.root / "in/3.jsonl", [])
    run_plan(cloud, [READ, WRITE | {"write": prefix}])
    out = get_folder(store, prefix, cloud.root / "out")
    assert list(parts_in(out)) == [f"part-0000{n}.parquet" for n in range(3)]
    assert with_arrow(cloud, PARTS) == [
        {"n": "double", "v": "list<element: double>", "s": "struct<a: int64, b: string>"},
        [
            {"n": 1, "v": [], "s": None},
            {"n": 0.5, "v": None, "s": {"a": 1, "b": None}},
            {"n": None, "v": [1.5], "s": {"a": None, "b": "x"}},
        ],
    ]


def test_a_column_that_widens_late_in_a_large_partition(solo):
    records = [{"n": n, "pad": "x" * 1000} for n in range(9000)]
    write_jsonl(solo.root / "in/a.jsonl", [*records, {"n": 0.5, "late": True}])
    run_plan(solo, [READ, WRITE])
    types, rows = with_arrow(solo, PARTS)
    assert types == {"n": "double", "pad": "string", "late": "bool"}
    assert [row["n"] for row in rows] == [*range(9000), 0.5]


def test_declared_types_and_csv(solo):
    (solo.root / "in").mkdir()
    (solo.root / "in/a.csv").write_text("zip,cost,n\n007,1.50,1\n1.50,2,\n")
    types = {"zip": "string", "cost": "decimal(5, 2)", "n": "int8"}
    run_plan(solo, [READ, WRITE | {"types": types}])
    script = 'give([[str(v) for v in row.values()] for row in pq.read_table("out").to_pylist()])'
    assert with_arrow(solo, script) == [["007", "1.50", "1"], ["1.50", "2.00", "None"]]


@pytest.mark.parametrize(
    ("files", "types", "cause"),
    [
        ([[{"v": 1}, {"v": "a"}]], {}, "the column 'v' holds both number and string"),
        ([[{"v": 1}], [{"v": "a"}]], {}, "part-00000.parquet and string in"),
        ([[{"v": 2**60 + 1}, {"v": 0.5}]], {}, "which a float would round"),
        ([[{"v": 2**60 + 1}], [{"v": 0.5}]], {}, "does not fit the double"),
        ([[{"v": 10**30 + 1}]], {}, "no integer type holds"),
        ([[1]], {}, "is not a JSON object"),
        ([[{}]], {}, "have no columns"),
        ([[{"v": 300}]], {"v": "int8"}, "the column 'v'"),
        ([[{"v": 1e300}]], {"v": "float32"}, "the column 'v'"),
        ([[{"v": 0.125}]], {"v": "decimal(5, 2)"}, "the column 'v'"),
        ([[{"v": [1]}]], {"v": "float32[2]"}, "the column 'v'"),
    ],
)
def test_what_would_be_lost_fails_the_run_at_once(solo, files, types, cause):
    for number, records in enumerate(files):
        write_jsonl(solo.root / f"in/{number}.jsonl", records)
    failed = run_plan(solo, [READ, WRITE | {"types": types}], code=1)
    assert cause in failed["reason"]
    assert failed["failure"]["attempts"] == 1
    assert not (solo.root / "out/_SUCCESS").exists()


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        ([{"select": ["prize"]}, WRITE], "did you mean 'price'?"),
        ([WRITE | {"types": {"id": "integer"}}], "'integer', of the column 'id', is not a type"),
        ([WRITE | {"types": {"id": "timestamp[us, Europe/Berln]"}}], "is not a type"),
        ([WRITE | {"types": {"idd": "int8"}}], "did you mean 'id'?"),
        ([{"write": "out", "types": {"id": "int8"}}], "give 'format: parquet' too"),
        ([WRITE | {"write": {"dataset": "d"}}], "Parquet is written to a folder"),
        ([{"convert": "parquet"}, WRITE], "give the 'write' 'format: parquet'"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_before_it_runs(solo, stages, cause):
    write_numbered(solo)
    assert cause in solo.ctl("pipeline", "run", write_plan(solo, [READ, *stages]), code=2).stderr


def test_a_value_of_an_unlike_type_is_a_bad_record_with_its_row(solo):
    write_numbered(solo)
    filters = [{"filter": {"column": "id", "ge": 140}}, {"filter": {"column": "lang", "gt": 1}}]
    failed = run_plan(solo, [{"read": "in/a.parquet"}, *filters, WRITE], code=1)
    assert "in/a.parquet, row 141: the column 'lang' holds the text" in failed["reason"]


def test_large_files_are_cut_between_row_groups_and_a_rerun_skips_them(solo):
    write_numbered(solo)
    stages = [READ | {"partition_size": "10KiB"}, {"select": ["id"]}, WRITE]
    first, second = (run_plan(solo, stages)["segments"][0] for _ in range(2))
    assert first["partitions"] == second["skipped"] > 4
    assert with_arrow(solo, PARTS)[1] == [{"id": n} for n in range(3000)]
    assert first["rows"] == 3000
