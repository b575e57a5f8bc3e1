"""Reads the files that users name."""

from __future__ import annotations

import codecs
import os
from typing import Union

from ._errors import BadInput

StrPath = Union[str, "os.PathLike[str]"]

# More than any request can hold. It keeps a wrong file, or an endless one, from filling memory.
_MOST_BYTES = 64 << 20


def read_text(path: StrPath) -> str:
    """UTF-8, or UTF-16 with a byte-order mark. Raises OSError if the file cannot be read."""
    with open(path, "rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise BadInput(f"{os.fspath(path)} is too large to send", "too_large")
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(
            f"{os.fspath(path)} is not valid {error.encoding} at byte {error.start}; "
            "save it as UTF-8"
        ) from None
