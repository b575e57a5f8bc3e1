"""Users' values as JSON. Every worker loads this, so it imports as little as it can."""

import os

from ._quick_json import dumps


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


def _with_plain_keys(value: object) -> object:
    if isinstance(value, dict):
        return {
            key.item() if hasattr(key, "item") else key: _with_plain_keys(member)
            for key, member in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [_with_plain_keys(member) for member in value]
    return value


def encode(value: object, *, allow_nan: bool = True) -> bytes:
    """One line of UTF-8, with NaN and infinities bare. A lone surrogate is a ValueError."""
    try:
        return dumps(value, _simplify, allow_nan).encode()
    except TypeError:
        # json asks for help with values only, but keys can be NumPy's too, such as class labels.
        return dumps(_with_plain_keys(value), _simplify, allow_nan).encode()
