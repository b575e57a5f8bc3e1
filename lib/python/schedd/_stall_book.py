"""One process's figures for one shard, which go to the head while its loops run."""

from __future__ import annotations

import contextlib
import os
import threading
import time

from ._access import Locator, in_task
from ._errors import Error
from ._head import Head
from ._stalls import Stats, Tally, stats_of, sum_of

_INTERVAL_S = 2.0
# The end of a loop waits this long for its report, and not at all for a head that is away.
_PATIENCE_S = 2.0


class StallBook:
    def __init__(self, dataset: str, rank: int, workers: int) -> None:
        """`workers` is how many processes of a DataLoader read the shard side by side."""
        self._workers = workers
        self.process = os.getpid()
        self._task = _task_in_hand()
        self._names = {"dataset": dataset, "rank": rank, "reader": os.urandom(8).hex()}
        # Reentrant, since collecting garbage can end a loop on any thread at any moment.
        self._lock = threading.RLock()
        self._ended = sum_of([])
        self._running: list[Tally] = []
        self._due = threading.Event()
        self._reporter: threading.Thread | None = None
        self._sending_since: float | None = None

    def is_current(self) -> bool:
        """False after a fork, and once a worker has gone on to another task."""
        return self.process == os.getpid() and self._task == _task_in_hand()

    def stats(self) -> Stats:
        with self._lock:
            return stats_of([self._ended, *self._running])

    def begin_loop(self) -> Tally:
        tally = Tally()
        with self._lock:
            self._running.append(tally)
            if self._reporter is None and in_task():
                self._reporter = threading.Thread(
                    target=self._report, name="schedd-stalls", daemon=True
                )
                self._reporter.start()
        return tally

    def end_loop(self, tally: Tally) -> None:
        with self._lock:
            self._running.remove(tally)
            self._ended = sum_of([self._ended, tally])
            self._due.set()
            reporter = None if self._running else self._reporter
        since = self._sending_since
        is_stuck = since is not None and time.monotonic() - since > _PATIENCE_S
        if reporter is not None and reporter is not threading.current_thread() and not is_stuck:
            reporter.join(_PATIENCE_S)

    def _report(self) -> None:
        while True:
            self._due.wait(_INTERVAL_S)
            self._due.clear()
            self._send()
            with self._lock:
                if not self._running and not self._due.is_set():
                    self._reporter = None
                    return

    def _send(self) -> None:
        figures = self.stats()
        del figures["blocked_total_s"]
        # The head adds up the workers, and their time passes only once.
        figures["total_s"] /= self._workers
        for stage in figures["blocked_s"]:
            figures["blocked_s"][stage] /= self._workers
        self._sending_since = time.monotonic()
        # Training must not fail for the sake of its figures.
        with contextlib.suppress(Error), contextlib.closing(Head(Locator())) as head:
            head.call("POST", "/v1/stalls", body={**self._names, **figures})
        self._sending_since = None


def _task_in_hand() -> tuple[str | None, str | None]:
    return os.environ.get("SCHEDD_JOB_ID"), os.environ.get("SCHEDD_TASK_INDEX")
