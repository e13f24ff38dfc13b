"""Text files, as editors and spreadsheets save them."""

from __future__ import annotations

import codecs
from pathlib import Path

from walker.errors import UsageError


def readText(path: str) -> str:
    """A text file as people save them: UTF-8, UTF-16 with or without its mark, or else Windows' own."""
    try:
        return decodeText(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def decodeText(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    elif b"\0" in data[:2]:
        text = data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", "replace")
    # Files that were joined have a mark in the middle, and DOS left one of its own at the end.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
