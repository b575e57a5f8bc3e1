"""A handle on one pool."""

from __future__ import annotations

from ._durations import Duration, duration_text
from ._head import Head, path_to
from ._records import PoolInfo


class Pool:
    """From `Client.pool`. The pool exists once it is set, or a job names it."""

    def __init__(self, head: Head, name: str) -> None:
        self.name = name
        self._head = head
        self._path = path_to("pools", name)

    def __repr__(self) -> str:
        return f"<schedd.Pool {self.name}>"

    def show(self) -> PoolInfo:
        """The pool as it is now."""
        return PoolInfo(self._head.call("GET", self._path))

    def set(
        self,
        *,
        max_staging: int | None = None,
        removal_delay: Duration | None = None,
        max_parallel: int | None = None,
    ) -> PoolInfo:
        """Changes the settings that are given. A `max_parallel` of 0 lifts the limit."""
        settings: dict[str, object] = {}
        if max_staging is not None:
            settings["max_staging"] = max_staging
        if removal_delay is not None:
            settings["removal_delay"] = duration_text(removal_delay, "removal_delay")
        if max_parallel is not None:
            settings["max_parallel"] = max_parallel
        return PoolInfo(self._head.call("PATCH", self._path, body=settings))

    def remove(self) -> PoolInfo:
        """Cancels its jobs and removes its groups, and waits up to 30 seconds for them to go."""
        return PoolInfo(self._head.call("DELETE", self._path, hold=True))
