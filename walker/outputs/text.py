"""Text from a crawled page, made safe for each place where it could be taken for something else."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable

_LONGEST_CELL = 32_000  # a spreadsheet spills what is over 32,767 into rows of its own
_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")
# What a terminal obeys, what reorders a line, and what UTF-8 or XML cannot hold. Tab and line feed are harmless.
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_CONTROL = re.compile(f"[{_CONTROLS}]")
_CONTROL_IN_A_LINE = re.compile(rf"[\t\n{_CONTROLS}]")
_LINE_BREAK = re.compile(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_DIRECTION = re.compile(r"[\u202a-\u202e\u2066-\u2069]")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def withoutControls(text: str) -> str:
    """
    Text for a file in any format.

    Each kind of line break becomes a line feed, marks that reorder text are dropped, and any other control character
    but tab becomes U+FFFD.
    """
    if not _CONTROL.search(text):
        return text
    return _CONTROL.sub("\ufffd", _DIRECTION.sub("", _LINE_BREAK.sub("\n", text)))


def forTerminal(text: str) -> str:
    """One line, with each control character spelt out."""
    return _CONTROL_IN_A_LINE.sub(lambda char: ascii(char[0])[1:-1], text)


def jsonLine(value: object) -> str:
    return escapedJSON(_encode(value)) + "\n"


def escapedJSON(encoded: str) -> str:
    """JSON with each control character escaped. The standard encoder escapes only those below U+0020."""
    if encoded.isascii() and "\x7f" not in encoded:
        return encoded
    return _CONTROL.sub(lambda char: f"\\u{ord(char[0]):04x}", encoded)


def csvLine(values: Iterable[object]) -> str:
    """A row in which no text can become a formula. A list or a mapping is written as JSON."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_cell, values))
    return line.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        value = _encode(value)
    if not isinstance(value, str):
        return value
    text = withoutControls(value)
    if len(text) > _LONGEST_CELL:
        text = text[:_LONGEST_CELL] + "…"
    return "'" + text if _FORMULA.match(text) or value.startswith("\r") else text
