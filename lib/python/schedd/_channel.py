"""A worker's end of the worker protocol. Every worker loads this, so it imports little."""

import os
import sys

from ._encoding import encode
from ._quick_json import loads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

_READ_BYTES = 1 << 16
_LONGEST_MESSAGE = 1000
_DECODING_ERRORS = (ValueError, RecursionError, MemoryError)


class Batch:
    """Items that are answered together. One that cannot be decoded fails, and is not in `items`."""

    def __init__(self, line: bytes) -> None:
        self._unreadable: dict[int, Exception] = {}
        try:
            message = loads(line)
        except _DECODING_ERRORS:
            message = self._decode_singly(line)
        self.id: int = message["id"]
        self.items: list[Any] = message["items"]

    def _decode_singly(self, line: bytes) -> "Any":
        from ._unreadable import split_batch

        envelope, texts = split_batch(line)
        message = loads(envelope)
        for position, text in enumerate(texts):
            try:
                message["items"].append(loads(text))
            except _DECODING_ERRORS as error:
                self._unreadable[position] = ValueError(f"Python cannot decode this item: {error}")
        return message

    def answer(self, outcomes: "Sequence[object]") -> bytes:
        """The message for one outcome an item: its result, or the exception that fails it."""
        if self._unreadable:
            outcomes = list(outcomes)
            for position, error in self._unreadable.items():
                outcomes.insert(position, error)
        if any(isinstance(outcome, BaseException) for outcome in outcomes):
            return self._answer_singly(outcomes)
        try:
            return encode({"id": self.id, "results": outcomes})
        except Exception:
            return self._answer_singly(outcomes)

    def _answer_singly(self, outcomes: "Sequence[object]") -> bytes:
        results = []
        errors = {}
        for position, outcome in enumerate(outcomes):
            result = b"null"
            if isinstance(outcome, BaseException):
                errors[position] = _describe(outcome)
            else:
                try:
                    result = encode(outcome)
                except Exception as error:
                    errors[position] = f"the result cannot be sent as JSON: {_describe(error)}"
            results.append(result)
        fields = b'"id":%b,"results":[%b]' % (encode(self.id), b",".join(results))
        if errors:
            fields += b',"errors":%b' % encode(errors)
        return b"{%b}" % fields

    def failure(self, error: BaseException) -> bytes:
        """The message that fails every item."""
        return encode({"id": self.id, "error": _describe(error)})


class Channel:
    """The socket to the agent. Making one says that the worker is ready."""

    def __init__(self) -> None:
        # A program that the worker starts must not take itself for the worker.
        self.descriptor = int(os.environ.pop("SCHEDD_WORKER_FD"))
        os.set_inheritable(self.descriptor, False)
        self._unfinished = bytearray()
        self.send(b'{"ready":true}')

    def __iter__(self) -> "Iterator[Batch]":
        while (batches := self.receive()) is not None:
            yield from batches

    def receive(self) -> "list[Batch] | None":
        """Reads once, and returns the batches that this completed, or None at end of file."""
        try:
            data = os.read(self.descriptor, _READ_BYTES)
        except ConnectionError:
            return None
        if not data:
            return None
        self._unfinished += data
        if b"\n" not in data:
            return []
        *lines, self._unfinished = self._unfinished.split(b"\n")
        return [Batch(line) for line in lines if line.strip()]

    def send(self, message: bytes) -> None:
        """Flushes the logs first, since what is printed after an answer goes to the next task."""
        _flush_logs()
        unsent = memoryview(message + b"\n")
        try:
            while unsent:
                unsent = unsent[os.write(self.descriptor, unsent) :]
        except ConnectionError:
            # The next read finds the end of file.
            return


def is_worker() -> bool:
    return bool(os.environ.get("SCHEDD_WORKER_FD"))


def log_traceback() -> None:
    """Prints the exception that is being handled."""
    import traceback

    traceback.print_exc()


def _describe(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    if len(message) > _LONGEST_MESSAGE:
        message = message[:_LONGEST_MESSAGE] + "..."
    name = type(error).__name__
    text = f"{name}: {message}" if message else name
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def _flush_logs() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            # The user's code replaced or closed it, which is no reason to lose the answer.
            continue
