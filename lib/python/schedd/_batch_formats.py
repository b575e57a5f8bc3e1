"""Turns the helper's batches into numpy's, torch's, pandas's and Arrow's, a column at a time.

A column arrives as a sequence of objects, or as a tuple: the name of a numpy type, after which a
timestamp may have its zone; a shape; and the packed numbers. The shape is 0 for one number in each
row, else the length of all rows' lists, or a list of the length of each.
"""

from __future__ import annotations

import importlib
import itertools
import json
from collections.abc import Callable
from typing import Any

from ._errors import BadInput

Convert = Callable[[Any], Any]

# As `memoryview` calls those that older versions of torch lack.
_UNSIGNED: dict[str, Any] = {"uint16": "H", "uint32": "I", "uint64": "Q"}


def choose_format(name: str, is_parquet: bool = False) -> tuple[str, Convert]:
    """The form to ask the helper for, and what to do to each batch of it."""
    if name in ("records", "raw") or (name == "arrow" and is_parquet):
        return name, lambda batch: batch
    if not isinstance(name, str) or name not in _COLUMNAR:
        choices = ", ".join(["records", "raw", *_COLUMNAR])
        raise BadInput(f"batch_format: {name!r} is not one of {choices}")
    return "typed_columns" if name == "arrow" else "columns", _COLUMNAR[name]()


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise BadInput(f"batch_format: this needs {name}, which is not there: {error}") from None


def _to_numpy() -> Convert:
    numpy = _library("numpy")

    def objects_of(items: list[Any]) -> Any:
        # With an object among them, lists of equal length do not become a second axis.
        items.append(None)
        return numpy.array(items, dtype=object)[:-1]

    def array_of(column: Any) -> Any:
        if not isinstance(column, tuple):
            return objects_of(column) if isinstance(column, list) else column
        kind, shape, packed = column
        array = numpy.frombuffer(packed, dtype=kind.partition(" ")[0])
        if isinstance(shape, list):
            ends = itertools.accumulate(shape)
            return objects_of([array[end - size : end] for size, end in zip(shape, ends)])
        return array.reshape(-1, shape) if shape else array

    return lambda batch: {name: array_of(column) for name, column in batch.items()}


def _to_torch() -> Convert:
    torch = _library("torch")

    def numbers_in(kind: str, packed: Any) -> Any:
        if kind in _UNSIGNED and not hasattr(torch, kind):
            numbers = memoryview(packed).cast("B").cast(_UNSIGNED[kind]).tolist()
            return numbers if kind == "uint64" else torch.tensor(numbers, dtype=torch.int64)
        dtype = torch.int64 if kind.startswith(("datetime", "timedelta")) else getattr(torch, kind)
        return torch.frombuffer(packed, dtype=dtype) if len(packed) else torch.empty(0, dtype=dtype)

    def tensor_of(column: Any) -> Any:
        if not isinstance(column, tuple):
            return column if isinstance(column, list) else column.tolist()
        kind, shape, packed = column
        numbers = numbers_in(kind, packed)
        if not shape:
            return numbers
        if isinstance(shape, int) and not isinstance(numbers, list):
            return numbers.view(-1, shape)
        sizes = shape if isinstance(shape, list) else [shape] * (len(numbers) // shape)
        return [numbers[end - size : end] for size, end in zip(sizes, itertools.accumulate(sizes))]

    return lambda batch: {name: tensor_of(column) for name, column in batch.items()}


def _to_pandas() -> Convert:
    pandas = _library("pandas")
    to_numpy = _to_numpy()

    def series_of(column: Any, array: Any) -> Any:
        if isinstance(column, tuple) and (zone := column[0].partition(" ")[2]):
            return pandas.Series(array).dt.tz_localize("UTC").dt.tz_convert(zone)
        # Older versions hold only the years 1678 to 2261.
        if array.dtype == "datetime64[D]":
            return array.astype(object)
        return list(array) if array.ndim > 1 else array

    def frame_of(batch: Any) -> Any:
        arrays = to_numpy(batch).items()
        return pandas.DataFrame({name: series_of(batch[name], array) for name, array in arrays})

    return frame_of


def _to_arrow() -> Convert:
    """Each column comes as a tuple here, with its objects in place of packed numbers."""
    arrow = _library("pyarrow")

    def array_of(kind: str, width: int, values: Any) -> Any:
        if kind == "json":
            texts = [None if value is None else json.dumps(value) for value in values]
            return arrow.array(texts, arrow.string())
        if isinstance(values, list):
            return arrow.array(values, arrow.binary() if kind == "bytes" else arrow.string())
        if kind == "bool":
            return array_of("uint8", width, values).cast(arrow.bool_())
        own = arrow.type_for_alias(kind)
        count = len(values) * 8 // own.bit_width
        array = arrow.Array.from_buffers(own, count, [None, arrow.py_buffer(values)])
        return arrow.FixedSizeListArray.from_arrays(array, width) if width else array

    return lambda batch: arrow.table({name: array_of(*column) for name, column in batch.items()})


_COLUMNAR = {"numpy": _to_numpy, "torch": _to_torch, "pandas": _to_pandas, "arrow": _to_arrow}
