"""Turns the helper's batches into numpy's, torch's and pandas's, a column at a time.

A column arrives as a list of objects, or as a tuple: a type's name, the length of each row's list
or 0, and the packed numbers.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ._errors import BadInput

Convert = Callable[[Any], Any]


def choose_format(name: str) -> tuple[str, Convert]:
    """The form to ask the helper for, and what to do to each batch of it."""
    if name in ("records", "raw"):
        return name, lambda batch: batch
    if name == "arrow":
        raise BadInput("batch_format: this release has no 'arrow' batches; use 'numpy' or 'pandas'")
    if not isinstance(name, str) or name not in _COLUMNAR:
        choices = ", ".join(["records", "raw", *_COLUMNAR])
        raise BadInput(f"batch_format: {name!r} is not one of {choices}")
    return "columns", _COLUMNAR[name]()


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise BadInput(f"batch_format: this needs {name}, which is not there: {error}") from None


def _to_numpy() -> Convert:
    numpy = _library("numpy")

    def array_of(column: Any) -> Any:
        if isinstance(column, list):
            # With an object among them, lists of equal length do not become a second axis.
            column.append(None)
            return numpy.array(column, dtype=object)[:-1]
        kind, width, packed = column
        array = numpy.frombuffer(packed, dtype=kind)
        return array.reshape(-1, width) if width else array

    return lambda batch: {name: array_of(column) for name, column in batch.items()}


def _to_torch() -> Convert:
    torch = _library("torch")

    def tensor_of(column: Any) -> Any:
        if isinstance(column, list):
            return column
        kind, width, packed = column
        tensor = torch.frombuffer(packed, dtype=getattr(torch, kind))
        return tensor.view(-1, width) if width else tensor

    return lambda batch: {name: tensor_of(column) for name, column in batch.items()}


def _to_pandas() -> Convert:
    pandas = _library("pandas")
    to_numpy = _to_numpy()

    def frame_of(batch: Any) -> Any:
        arrays = to_numpy(batch).items()
        return pandas.DataFrame({name: list(a) if a.ndim > 1 else a for name, a in arrays})

    return frame_of


_COLUMNAR = {"numpy": _to_numpy, "torch": _to_torch, "pandas": _to_pandas}
