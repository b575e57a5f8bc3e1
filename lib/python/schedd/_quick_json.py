"""JSON through the C half of the standard library's, without importing the Python half.

That half takes a third of a worker's start, mostly for `re`. It is still what reports errors, and
does all the work under an interpreter that lacks the C half or has changed it.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Decoding:
    """The settings of json.loads(), as its scanner asks for them."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


try:
    _accelerated: "Any" = __import__("_json")
    _scan = _accelerated.make_scanner(_Decoding)
    _accelerated.make_encoder({}, str, _accelerated.encode_basestring, None, ":", ",", 0, 0, 1)
except Exception:
    _accelerated = None


def loads(line: bytes) -> "Any":
    if _accelerated:
        try:
            text = line.decode()
            value, end = _scan(text, 0)
            if end == len(text):
                return value
        except Exception:
            pass
    import json

    return json.loads(line)


def dumps(value: object, simplify: "Callable[[object], object]", allow_nan: bool) -> str:
    """Without spaces, and with only the escapes that JSON needs."""
    if _accelerated:
        quote = _accelerated.encode_basestring
        indent, sort_keys, skip_keys = None, False, False
        encoder = _accelerated.make_encoder(
            {}, simplify, quote, indent, ":", ",", sort_keys, skip_keys, allow_nan
        )
        return "".join(encoder(value, 0))
    import json

    return json.dumps(
        value, ensure_ascii=False, allow_nan=allow_nan, separators=(",", ":"), default=simplify
    )
