"""Arrow's values in their JSON form, a column at a time."""

from __future__ import annotations

import base64
import json
import uuid
from typing import Any

from ._errors import BadInput
from ._parquet_types import bare, is_bytes, is_list, is_text, is_uuid, lists_in
from ._pyarrow import Array, Table, kinds, np, pa, pc, whole

_TEXT = pa.large_string()


def json_lines(table: Table) -> Array:
    """A record for each row, with its line end."""
    members = []
    for name, column in zip(table.schema.names, table.columns):
        try:
            members.append((name, _json_of(whole(column))))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, ValueError) as error:
            raise BadInput(f"the column {name!r} has a value with no JSON form: {error}") from None
    return _objects(members, table.num_rows, "\n")


def joined(lines: Array) -> Any:
    """The bytes of them all."""
    if len(lines) == 0:
        return b""
    _, offsets, content = lines.buffers()
    ends = np.frombuffer(offsets, np.int64)
    return content[int(ends[lines.offset]) : int(ends[lines.offset + len(lines)])]


def as_double(array: Array) -> Array:
    """What the JSON form of a number reads back as, which for a float32 is not its exact value."""
    if array.type == pa.float64():
        return array
    if array.type == pa.float16():
        array = array.cast(pa.float32())
    return array.cast(_TEXT).cast(pa.float64())


def time_text(array: Array) -> Array:
    """Of timestamps, dates and times of day, in ISO 8601."""
    kind = array.type
    if kinds.is_timestamp(kind):
        text = pc.replace_substring(array.cast(pa.timestamp(kind.unit)).cast(_TEXT), " ", "T")
        text = text if kind.tz is None else _join(text, "Z")
    else:
        text = array.cast(_TEXT)
    if pc.any(pc.starts_with(text, "<")).as_py():
        raise ValueError(f"a {kind} is out of range")
    return text


def _join(*parts: Array | str) -> Array:
    arrays = [pa.scalar(part, _TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*arrays)


def _objects(members: list[tuple[str, Array]], rows: int, after: str = "") -> Array:
    if not members:
        return pa.repeat(pa.scalar("{}" + after, _TEXT), rows)
    parts: list[Array | str] = []
    for name, values in members:
        parts += [("," if parts else "{") + json.dumps(name, ensure_ascii=False) + ":", values]
    return _join(*parts, "}" + after)


def _json_of(array: Array) -> Array:
    array = bare(array)
    text = _json_of_valid(array)
    if array.null_count == 0:
        return text
    return pc.if_else(array.is_valid(), text, pa.scalar("null", _TEXT))


def _json_of_valid(array: Array) -> Array:
    kind = array.type
    if kinds.is_struct(kind):
        members = [(f.name, _json_of(values)) for f, values in zip(kind, array.flatten())]
        return _objects(members, len(array))
    if is_list(kind) or kinds.is_map(kind):
        offsets, items = lists_in(array)
        lists = pa.LargeListArray.from_arrays(pa.array(offsets), _json_of(items))
        return _join("[", pc.binary_join(lists, pa.scalar(",", _TEXT)), "]")
    if kinds.is_floating(kind):
        return _floats(array)
    if is_text(kind):
        return _join('"', _escaped(array.cast(_TEXT)), '"')
    if is_uuid(kind):
        values = array.storage.to_pylist()
        return pa.array([value and f'"{uuid.UUID(bytes=value)}"' for value in values], _TEXT)
    if is_bytes(kind):
        encoded = [base64.b64encode(value or b"") for value in array.to_pylist()]
        return _join('"', pa.array(encoded, _TEXT), '"')
    if kinds.is_duration(kind):
        return array.cast(pa.int64()).cast(_TEXT)
    if kinds.is_temporal(kind):
        return _join('"', time_text(array), '"')
    return array.cast(_TEXT)


def _floats(array: Array) -> Array:
    if array.type == pa.float16():
        array = array.cast(pa.float32())
    text = array.cast(_TEXT)
    # So that each reads back as a float.
    is_whole = pc.equal(pc.floor(array), array)
    if pc.any(is_whole).as_py():
        lacks_point = pc.and_(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), is_whole)
        text = pc.if_else(lacks_point, _join(text, ".0"), text)
    if not pc.all(pc.is_finite(array), min_count=0).as_py():
        text = pc.replace_substring(pc.replace_substring(text, "inf", "Infinity"), "nan", "NaN")
    return text


def _escaped(text: Array) -> Array:
    text.validate(full=True)
    content = np.frombuffer(joined(text), np.uint8)
    is_special = (content < ord(" ")) | (content == ord('"')) | (content == ord("\\"))
    present = np.flatnonzero(np.bincount(content[is_special])).tolist()
    # The backslash, which is the highest, goes first, since the others bring new ones.
    for code in reversed(present):
        text = pc.replace_substring(text, chr(code), json.dumps(chr(code))[1:-1])
    return text
