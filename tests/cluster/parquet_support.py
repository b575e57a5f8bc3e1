"""Runs scripts in a Python that has pyarrow, pandas and DuckDB, which Debian's has not."""

import json
import os
import subprocess
import textwrap

import pytest
from harness import PATIENCE_S, REPOSITORY

ARROW_PYTHON = os.environ.get("TEST_PARQUET_PYTHON", "")
NEEDS_ARROW = pytest.mark.skipif(
    not ARROW_PYTHON, reason="needs pyarrow, which scripts/test installs"
)

PREAMBLE = """
import json, schedd
import pyarrow as pa, pyarrow.parquet as pq
from parquet_samples import *
def give(value):
    print(json.dumps(value))
"""


# The threads of pyarrow's own table readers and writers sometimes abort a Python as it exits.
ENDING = """
import os, sys
sys.stdout.flush()
os._exit(0)
"""


def with_arrow(cluster, script):
    """Runs it in the cluster's folder, as a user of it, and returns what it passed to `give`."""
    path = f"{REPOSITORY}/lib/python:{REPOSITORY}/tests/cluster"
    done = subprocess.run(
        [ARROW_PYTHON, "-B", "-c", PREAMBLE + textwrap.dedent(script) + ENDING],
        cwd=cluster.root,
        env=cluster.env | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE_S,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "null")


def write_numbered(cluster):
    """Gives the folder `in` rows 0 to 2,999, in files and row groups of unlike sizes."""
    with_arrow(
        cluster,
        """
        write("in/a.parquet", numbered(0, 1000), row_group_size=137)
        write("in/b.parquet", numbered(0, 1).slice(0, 0))
        write("in/c.parquet", numbered(1000, 1001))
        write("in/d.parquet", numbered(1001, 3000), row_group_size=1500)
        """,
    )


def cat_records(cluster, *flags, name="d"):
    return [
        json.loads(line) for line in cluster.ctl("shard", "cat", name, *flags).stdout.splitlines()
    ]


def cat_ids(cluster, *flags, name="d"):
    return [record["id"] for record in cat_records(cluster, *flags, name=name)]
