"""The workload of scripts/bench that reads from an S3 server whose every answer is late."""

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import parquet_files
import pipelines
from local_store import BUCKET, READER, Answer, Relay, Request, Store, running, running_store, sign
from support import START_HEAD, Record, fresh_state, run, seconds_for

DELAY_S = 0.05
OBJECTS = 400
ROWS_IN_OBJECT = 1000

TO_PARQUET = """
import pathlib, sys
import pyarrow.json, pyarrow.parquet
for path in pathlib.Path(sys.argv[1]).glob("*.jsonl"):
    pyarrow.parquet.write_table(pyarrow.json.read_json(path), path.with_suffix(".parquet"))
"""


def late_answer(store: Store, request: Request) -> Answer:
    time.sleep(DELAY_S)
    return store.send(request)


def fetch_one_at_a_time(store: Store, keys: list[str]) -> None:
    """The least that it could take: one request for each, and nothing done with the bytes."""
    for key in keys:
        request = Request("GET", quote(f"/{BUCKET}/{key}"), {"host": store.host})
        sign(request, READER)
        if late_answer(store, request).status != 200:
            raise RuntimeError(f"the store does not have {key}")


def read_shard(name: str) -> None:
    rows = subprocess.check_output(["schedctl", "shard", "cat", name]).count(b"\n")
    if rows != OBJECTS * ROWS_IN_OBJECT:
        raise RuntimeError(f"the shard has {rows} rows")


def count_in_pipeline(state: Path, url: str) -> None:
    stages: list[dict[str, Any]] = [{"read": url}, {"aggregate": {"count": "id"}}]
    pipelines.run_quietly(pipelines.command_to_run(state, stages))
    if pipelines.take_output(state) != [{"count_id": OBJECTS * ROWS_IN_OBJECT}]:
        raise RuntimeError("the pipeline did not count every row")


def record_reads(record: Record, state: Path, store: Store, kind: str) -> None:
    keys = []
    for path in sorted((state / "in").glob(f"*.{kind}")):
        keys.append(f"{kind}/{path.name}")
        store.put(f"s3://{BUCKET}/{keys[-1]}", path.read_bytes())
    url = f"s3://{BUCKET}/{kind}"
    serial = seconds_for(partial(fetch_one_at_a_time, store, keys))
    record(f"{kind}_one_at_a_time", serial, "s")
    for turn in range(3):
        name = f"{kind}-{turn}"
        for label, work in [
            ("add", partial(run, ["schedctl", "dataset", "add", name, url])),
            ("shard", partial(read_shard, name)),
            ("pipeline", partial(count_in_pipeline, state, url)),
        ]:
            record(f"{kind}_{label}_speedup", serial / seconds_for(work), "times")


def store_latency(record: Record) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="schedd-store-") as folder,
        running_store(Path(folder)) as store,
        running(Relay(partial(late_answer, store))) as relay,
        fresh_state() as state,
    ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ |= READER.variables() | {"AWS_ENDPOINT_URL": relay.endpoint}
        pipelines.write_reviews(state / "in", OBJECTS, ROWS_IN_OBJECT)
        run([parquet_files.OWN_PYTHON, "-c", TO_PARQUET, str(state / "in")])
        run([*START_HEAD, "--cpu", "2"])
        for kind in ("jsonl", "parquet"):
            record_reads(record, state, store, kind)


WORKLOADS = {"store_latency": store_latency}
