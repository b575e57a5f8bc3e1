"""The example that scores trips, unchanged: from S3 through CPU nodes and a GPU node, and back."""

import shutil

from benchmarks.local_store import WRITER
from harness import REPOSITORY
from parquet_support import NEEDS_ARROW, with_arrow
from s3_support import get_folder, put_folder

pytestmark = NEEDS_ARROW

TRIPS = """
import numpy, pandas
chance, rows = numpy.random.default_rng(1), 30_000
started = pandas.date_range("2023-01-01", "2025-12-31", periods=rows, tz="America/New_York")
trips = pandas.DataFrame({
    "id": numpy.arange(rows, dtype="uint32"),
    "started": started,
    "year": started.year,
    "km": numpy.where(chance.random(rows) < 0.1, numpy.nan, chance.integers(0, 90, rows) / 3),
    "fare": chance.random(rows) * 60,
    "notes": [chance.bytes(40).hex() for _ in range(rows)],
})
for number in range(6):
    trips[number * 5000 :][:5000].to_parquet(
        "trips", partition_cols=["year"], basename_template=f"{number}-{{i}}.parquet", index=False
    )
"""

THE_SAME_IN_PANDAS = """
import pandas
trips = pandas.read_parquet("trips")
trips = trips[(trips.year.astype(int) >= 2024) & (trips.km > 0)].reset_index(drop=True)
trips["overcharge"] = trips.fare - (3 + 1.75 * trips.km)
scored = pq.read_table("scored").to_pandas()
pandas.testing.assert_frame_equal(scored, trips[["id", "started", "overcharge"]])
give(len(scored))
"""


def test_the_example_agrees_with_pandas(cluster, store, proxy):
    cluster.env |= WRITER.variables() | {"AWS_ENDPOINT_URL": proxy.endpoint}
    cluster.start_head("--no-agent")
    for name, cpus, gpus in [("cpus-1", 1, 0), ("cpus-2", 1, 0), ("card", 0, 1)]:
        cluster.start_agent(name, "--cpu", cpus, "--gpu", gpus)
    with_arrow(cluster, TRIPS)
    put_folder(store, cluster.root / "trips", "s3://data/trips")
    for name in ("trips.yaml", "score_trips.py"):
        shutil.copy(REPOSITORY / "docs/examples" / name, cluster.root)

    reading, scoring = cluster.json("pipeline", "run", "trips.yaml")["segments"]
    assert set(reading["nodes"]) <= {"cpus-1", "cpus-2"} and scoring["nodes"] == ["card"]
    assert reading["partitions"] >= 6 and scoring["partitions"] == 1
    assert reading["skipped_bytes"] > 3 * reading["read_bytes"]
    get_folder(store, "s3://data/scored", cluster.root / "scored")
    assert with_arrow(cluster, THE_SAME_IN_PANDAS) == scoring["rows"] > 15_000
