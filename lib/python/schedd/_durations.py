"""Lengths of time: as callers give them, as the head reads them, and as they run out."""

from __future__ import annotations

import math
import numbers
import time
from datetime import timedelta
from typing import Union

from ._errors import BadInput

Seconds = Union[float, timedelta]
Duration = Union[str, float, timedelta]


def _seconds_in(value: object, key: str) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and not math.isnan(value):
        return float(value)
    raise BadInput(f"{key}: {value!r} is not a number of seconds or a timedelta")


def duration_text(value: Duration, key: str) -> str:
    if isinstance(value, str):
        return value
    seconds = _seconds_in(value, key)
    if not 0 <= seconds < math.inf:
        raise BadInput(f"{key}: {value!r} is not allowed; give a finite time of 0 or more")
    # A tiny time must not round to 0, which as a limit means none.
    return f"{max(round(seconds * 1000), 1)}ms" if seconds else "0"


class Deadline:
    """When a caller's timeout passes. With None it never does."""

    def __init__(self, timeout: Seconds | None) -> None:
        seconds = math.inf if timeout is None else _seconds_in(timeout, "timeout")
        self._end = time.monotonic() + seconds

    def bound(self, seconds: float) -> float:
        """`seconds`, or the time that is left if that is less."""
        return max(0.0, min(seconds, self._end - time.monotonic()))

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._end
