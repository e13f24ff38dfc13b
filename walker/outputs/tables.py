"""The outputs with a line for each record or item: JSON Lines and CSV."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Sequence

from zope.interface import implementer

from walker._util.files import FileName
from walker._util.jsontext import JSON
from walker.errors import UsageError
from walker.interfaces import ISender
from walker.model.result import COLUMNS, Result, recordOf
from walker.outputs.appending import AppendingOutput
from walker.outputs.text import csvLine, jsonLine
from walker.policy.markers import IReadsParts

FIELDS = ("links", "headers", "text", "markdown", "meta", "body", "method", "responses", "screenshot")
#: The parts of a `Document` behind each field. Markdown leaves the blocks at hand, and trap detection reads those.
_PARTS = {"links": ["links"], "text": ["text"], "meta": ["meta"], "markdown": ["markdown", "text", "packedOutline"]}


@implementer(IReadsParts)
class _Table(AppendingOutput):
    def __init__(self, path: FileName, fields: Sequence[str] = ()) -> None:
        super().__init__(path)
        if unknown := [field for field in fields if field not in FIELDS and field not in COLUMNS]:
            raise UsageError(f"there is no field {unknown[0]!r}: choose from {', '.join(FIELDS)}")
        self.fields = [field for field in dict.fromkeys(fields) if field in FIELDS]
        self.name = " ".join([self.path, *self.fields])
        self.needsBodies = "body" in fields or "responses" in fields
        self.parts = [part for field in self.fields for part in _PARTS.get(field, ())]


class JSONLinesOutput(_Table):
    """
    An output of JSON Lines.

    Writes to `path`, or to standard output for ``-``. `fields` adds links, headers, text, markdown, meta, body,
    responses or method, which otherwise only a record of a request other than GET has.
    """

    def encode(self, result: Result) -> bytes:
        return jsonLine(recordOf(result, self.fields)).encode()


class CSVOutput(_Table):
    """
    An output of CSV. Like `JSONLinesOutput`, for a spreadsheet: UTF-8 with a mark that says so, and no formulas.

    Each name in ``Settings.extract`` is a column. Give them as `extracted` too, for a store to write it again.
    """

    def __init__(self, path: FileName, fields: Sequence[str] = (), extracted: Iterable[str] = ()) -> None:
        super().__init__(path, fields)
        self._addColumns(extracted)

    def open(self, sender: ISender) -> None:
        self._addColumns(sender.settings.extract)
        super().open(sender)

    def preamble(self) -> bytes:
        own = self._columns()
        extracted = csvLine(f"extracted.{name}" if name in own else name for name in self._extracted)
        return codecs.BOM_UTF8 + (",".join(own) + ("," if self._extracted else "") + extracted).encode()

    def encode(self, result: Result) -> bytes:
        record = recordOf(result, self.fields)
        return csvLine(
            [*map(record.get, self._columns()), *map(record.get("extracted", {}).get, self._extracted)]
        ).encode()

    def _addColumns(self, extracted: Iterable[str]) -> None:
        self._extracted = [name.removesuffix("[]") for name in extracted]

    def _columns(self) -> list[str]:
        return [*COLUMNS, *self.fields, *(["body_base64"] if "body" in self.fields else [])]


class ItemsOutput(AppendingOutput):
    """
    An output of what ``page.emit`` is given: JSON Lines, or CSV if `path` ends in ``.csv``.

    A CSV file gets a column for every key, in the order in which they first appear. Its heading is brought up to
    date when the output closes. With a store, a crash loses no item and repeats none.
    """

    def __init__(self, path: FileName) -> None:
        super().__init__(path)
        self.name = f"{self.path} items"
        self._isCSV = self._hasGrowingHeading = self.path.lower().endswith(".csv")
        self._columns: dict[str, None] = {}

    def preamble(self) -> bytes:
        return codecs.BOM_UTF8 + csvLine(self._columns).encode() if self._isCSV else b""

    def encode(self, result: Result) -> bytes:
        items = result.items or ()
        if not self._isCSV:
            return "".join(map(jsonLine, items)).encode()
        self._columns.update((key, None) for item in items for key in item)
        return "".join(csvLine(map(item.get, self._columns)) for item in items).encode()

    def checkpoint(self) -> JSON:
        place = super().checkpoint()
        return place and [place, list(self._columns)]

    def restore(self, checkpoint: JSON) -> bool:
        place, columns = checkpoint if isinstance(checkpoint, list) else (None, ())
        isRestored = super().restore(place)
        self._columns = dict.fromkeys(columns if isRestored else ())
        return isRestored


def tableFor(path: str, fields: Sequence[str], extracted: Iterable[str] = ()) -> JSONLinesOutput | CSVOutput:
    return CSVOutput(path, fields, extracted) if path.lower().endswith(".csv") else JSONLinesOutput(path, fields)
