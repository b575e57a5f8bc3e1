"""pyarrow and numpy, for the `_parquet` modules, which are loaded only when Parquet is read."""

from __future__ import annotations

from importlib import import_module
from typing import Any

OLDEST_VERSION = 18

np: Any = import_module("numpy")
pa: Any = import_module("pyarrow")
VERSION = int(pa.__version__.partition(".")[0])
if VERSION < OLDEST_VERSION:
    raise ImportError(f"pyarrow {pa.__version__} is older than {OLDEST_VERSION}")
pc: Any = import_module("pyarrow.compute")
pq: Any = import_module("pyarrow.parquet")
kinds: Any = pa.types

# pyarrow has no annotations, so these say what is meant.
Array = Any
Field = Any
Schema = Any
Table = Any
Type = Any


def whole(column: Any) -> Array:
    """A table's column in one piece."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def table_of(arrays: list[Array], schema: Schema, rows: int) -> Table:
    """It has its number of rows even without columns."""
    if arrays:
        return pa.Table.from_arrays(arrays, schema=schema)
    return pa.table([pa.nulls(rows)], names=["none"]).select([])
