"""Decodes a Parquet shard in the consumer's own process, which saves copying each batch."""

from __future__ import annotations

import collections
import pickle
from collections.abc import Mapping
from time import monotonic_ns
from typing import Any

from ._feed import End, Feed, Frame
from ._parquet_batches import Batcher, batches_of
from ._position import Position
from ._stalls import BATCHING, FORMAT


class ParquetFeed(Feed):
    """The helper sends orders, each for several batches, and fetches the bytes that they need."""

    def __init__(
        self, handle: Mapping[str, Any], position: Position, form: str, *rest: Any
    ) -> None:
        super().__init__(handle, position, "orders", *rest)
        self._form = form
        self._batcher: Batcher | None = None
        self._ready: collections.deque[Frame] = collections.deque()

    @staticmethod
    def unpack(content: Any) -> Any:
        return content

    def read_batch(self) -> Frame | End:
        if not self._ready:
            self._carry_out_order()
        return self._ready.popleft()

    def _carry_out_order(self) -> None:
        frame = super().read_batch()
        assert isinstance(frame, Frame)
        columns, (steps, sizes) = pickle.loads(frame.content)
        self._batcher = self._batcher or Batcher(columns)
        table = self._batcher.gather(steps)
        marks = [*frame.marks, BATCHING, monotonic_ns()]
        batches = batches_of(table, self._form, sizes)
        marks += (FORMAT, monotonic_ns())
        self._ready.extend(Frame(size, marks[:], batch) for size, batch in zip(sizes, batches))
