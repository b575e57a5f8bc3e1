"""Progress reports from inside a task."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping
from typing import SupportsIndex

from ._access import Locator, in_task
from ._errors import BadInput
from ._head import Head


def report(
    first: Mapping[str, object] | SupportsIndex | None = None,
    /,
    step: SupportsIndex | None = None,
    **values: object,
) -> None:
    """Adds `values` to this task's reports and results, waiting for the head if it is away.

    The first argument is the step, or a mapping for keys that are not identifiers:
    `report(3, loss=0.3)`, `report(step=3, loss=0.3)` or `report({"val/loss": 0.3}, step=3)`.
    Outside a task it warns once and does nothing.
    """
    if isinstance(first, Mapping):
        values = {**first, **values}
    elif first is not None:
        if step is not None:
            raise BadInput("the step is given twice")
        step = first
    if not in_task():
        _warn_once()
        return
    body: dict[str, object] = {"values": values}
    if step is not None:
        body["step"] = step
    _head().call("POST", "/v1/reports", body=body)


def add_results(values: Mapping[str, object]) -> None:
    """Adds to this task's results as a worker's answer does, without making a report."""
    _head().call("POST", "/v1/results", body={"values": values})


@functools.cache
def _head() -> Head:
    return Head(Locator())


@functools.cache
def _warn_once() -> None:
    warnings.warn("schedd.report() does nothing outside a task", RuntimeWarning, stacklevel=3)
