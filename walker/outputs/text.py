"""Text from a crawled page, made safe for each place where it could be taken for something else."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable

_LONGEST_CELL = 32_000  # a spreadsheet spills what is over 32,767 into rows of its own
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NOT_FOR_CELLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# What a terminal obeys, what reorders a line, and what some readers take for the end of one.
_UNRULY = r"\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_NOT_FOR_JSON = re.compile(f"[{_UNRULY}]")
_NOT_FOR_TERMINALS = re.compile(rf"[\x00-\x1f{_UNRULY}]")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def forTerminal(text: str) -> str:
    """One line, with each control character spelt out."""
    return _NOT_FOR_TERMINALS.sub(lambda char: ascii(char[0])[1:-1], text)


def jsonLine(value: object) -> str:
    line = _encode(value)
    return (line if line.isascii() else _NOT_FOR_JSON.sub(lambda char: f"\\u{ord(char[0]):04x}", line)) + "\n"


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
    text = _NOT_FOR_CELLS.sub("\ufffd", value)
    if len(text) > _LONGEST_CELL:
        text = text[:_LONGEST_CELL] + "…"
    return "'" + text if _FORMULA.match(text) else text
