"""Users' values as JSON. Every worker loads this, so it imports as little as it can."""

import json
import os


def _simplify(value: object) -> object:
    # Arrays, tensors and their scalars are known by their methods, so no library is imported.
    for name in ("tolist", "item"):
        method = getattr(value, name, None)
        if callable(method):
            return method()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_simplify)


def encode(value: object) -> bytes:
    """One line of UTF-8, with NaN and infinities bare. A lone surrogate is a ValueError."""
    return _ENCODER.encode(value).encode()
