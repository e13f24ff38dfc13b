"""The records, one a line."""

from __future__ import annotations

import codecs
import os
from collections.abc import Sequence

from walker.errors import UsageError
from walker.model.record import COLUMNS, recordOf
from walker.model.result import Result
from walker.outputs.appending import AppendingOutput
from walker.outputs.text import csvLine, jsonLine

FIELDS = ("links", "headers", "text", "markdown", "meta", "body")


class _Table(AppendingOutput):
    def __init__(self, path: str | os.PathLike[str], fields: Sequence[str] = ()) -> None:
        super().__init__(path)
        if unknown := [field for field in fields if field not in FIELDS and field not in COLUMNS]:
            raise UsageError(f"there is no field {unknown[0]!r}: choose from {', '.join(FIELDS)}")
        self.fields = [field for field in dict.fromkeys(fields) if field in FIELDS]
        self.name = " ".join([self.path, *self.fields])
        self.needsBodies = "body" in fields


class JSONLinesOutput(_Table):
    """
    An output of JSON Lines.

    Writes to `path`, or to standard output for ``-``. `fields` adds links, headers, text, markdown, meta or body.
    """

    def encode(self, result: Result) -> bytes:
        return jsonLine(recordOf(result, self.fields)).encode()


class CSVOutput(_Table):
    """An output of CSV. Like `JSONLinesOutput`, for a spreadsheet: UTF-8 with a mark that says so, and no formulas."""

    def preamble(self) -> bytes:
        return codecs.BOM_UTF8 + (",".join(self._columns()) + "\r\n").encode()

    def encode(self, result: Result) -> bytes:
        return csvLine(map(recordOf(result, self.fields).get, self._columns())).encode()

    def _columns(self) -> list[str]:
        return [*COLUMNS, *self.fields, *(["body_base64"] if self.needsBodies else [])]


def tableFor(path: str, fields: Sequence[str]) -> JSONLinesOutput | CSVOutput:
    return (CSVOutput if path.lower().endswith(".csv") else JSONLinesOutput)(path, fields)
