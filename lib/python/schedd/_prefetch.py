"""Takes batches from a feed through the stages that run in Python, ahead of the consumer."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from time import monotonic_ns
from typing import Any, NamedTuple, Union

from ._feed import End, Feed, Frame
from ._stalls import COLLATE, FINALIZE, FORMAT

Step = Callable[[Any], Any]

_MOST_THREADS = 16


class Batch(NamedTuple):
    content: Any
    rows: int
    marks: list[int]


Outcome = Union[Batch, End, BaseException]


class Stages:
    def __init__(self, convert: Step, collate_fn: Step | None, finalize_fn: Step | None) -> None:
        self._convert = convert
        self.collate_fn = collate_fn
        self._finalize_fn = finalize_fn
        self._finalizing = threading.Lock()
        # By thread, the stage that it is in, or failed in.
        self.under_way: dict[int, int] = {}

    def run(self, frame: Frame | End) -> Batch | End:
        if isinstance(frame, End):
            return frame
        marks = frame.marks
        thread = threading.get_ident()
        self.under_way[thread] = FORMAT
        content = self._convert(frame.content)
        marks += (FORMAT, monotonic_ns())
        if self.collate_fn is not None:
            self.under_way[thread] = COLLATE
            content = self.collate_fn(content)
            marks += (COLLATE, monotonic_ns())
        if self._finalize_fn is not None:
            self.under_way[thread] = FINALIZE
            with self._finalizing:
                content = self._finalize_fn(content)
            marks += (FINALIZE, monotonic_ns())
        del self.under_way[thread]
        return Batch(content, frame.rows, marks)


class Prefetcher:
    """Keeps `depth` batches ready or in the making; with 0, the consumer makes each.

    If the number of `batches` is None, an End comes after them all.
    """

    def __init__(
        self, feed: Feed, stages: Stages, batches: int | None, depth: int, in_order: bool
    ) -> None:
        self._feed = feed
        self._stages = stages
        self._in_order = in_order
        self._reading = threading.Lock()
        self._batches = sys.maxsize if batches is None else batches
        self._read = 0
        self._delivered = 0
        # Each True lets a thread start a batch, and a False ends the thread.
        self._permits: SimpleQueue[bool] = SimpleQueue()
        self._outcomes: SimpleQueue[tuple[int, Outcome]] = SimpleQueue()
        self._early: dict[int, Outcome] = {}
        self._early_end: tuple[int, End] | None = None
        for _ in range(min(depth, self._batches)):
            self._permits.put(True)
        # Only collate_fn gains from more than one thread.
        count = min(depth, self._batches, _MOST_THREADS if stages.collate_fn else 1)
        self._threads = [
            threading.Thread(
                target=self._work, args=[_current_gpu()], name="schedd-prefetch", daemon=True
            )
            for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def take(self) -> Batch | End:
        if not self._threads:
            return self._stages.run(self._feed.read_batch())
        outcome = self._next_in_order() if self._in_order else self._next_ready()
        if isinstance(outcome, BaseException):
            raise outcome
        self._permits.put(True)
        return outcome

    def stage_now(self) -> int:
        return max(self._stages.under_way.copy().values(), default=self._feed.likeliest_stage())

    def stop(self) -> None:
        """Waits for any call of the user's functions that is under way."""
        self._batches = 0
        self._feed.interrupt()
        for _ in self._threads:
            self._permits.put(False)
        # Collecting garbage can end a loop on one of its own threads, which the others may await.
        if threading.current_thread() not in self._threads:
            for thread in self._threads:
                thread.join()

    def _next_in_order(self) -> Outcome:
        while self._delivered not in self._early:
            number, outcome = self._outcomes.get()
            self._early[number] = outcome
        self._delivered += 1
        return self._early.pop(self._delivered - 1)

    def _next_ready(self) -> Outcome:
        """Only the end overtakes nothing."""
        while self._early_end is None or self._delivered < self._early_end[0]:
            number, outcome = self._outcomes.get()
            if not isinstance(outcome, End):
                self._delivered += 1
                return outcome
            self._early_end = number, outcome
        return self._early_end[1]

    def _work(self, gpu: int | None) -> None:
        while self._permits.get():
            number = 0
            try:
                with self._reading:
                    number = self._read
                    if number >= self._batches:
                        return
                    self._read += 1
                    frame = self._read_or_give_up()
                if gpu is not None:
                    sys.modules["torch"].cuda.set_device(gpu)
                self._outcomes.put((number, self._stages.run(frame)))
            except BaseException as error:
                self._outcomes.put((number, error))

    def _read_or_give_up(self) -> Frame | End:
        try:
            frame = self._feed.read_batch()
        except BaseException:
            # The other threads would find only that the helper has gone, and not why.
            self._batches = 0
            raise
        if isinstance(frame, End):
            self._batches = 0
        return frame


def _current_gpu() -> int | None:
    """PyTorch keeps one for each thread, and a new thread's is not the rank's."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda.current_device() if cuda is not None and cuda.is_initialized() else None
