"""The items that plugins emit, one a line."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable
from contextlib import suppress

from walker._util.jsontext import JSON
from walker.errors import AbortCrawl
from walker.model.result import Result
from walker.outputs.appending import AppendingOutput
from walker.outputs.sinks import FileSink
from walker.outputs.text import csvLine, jsonLine


class ItemsOutput(AppendingOutput):
    """
    An output of what ``page.emit`` is given: JSON Lines, or CSV if `path` ends in ``.csv``.

    A CSV file gets a column for every key, in the order in which they first appear. Its heading is brought up to
    date when the output closes. With a store, a crash loses no item and repeats none.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path)
        self.name = f"{self.path} items"
        self._isCSV = self.path.lower().endswith(".csv")
        self._columns: dict[str, None] = {}

    def write(self, result: Result) -> None:
        if result.items:
            super().write(result)
        self._mayReplace = self._mayReplace or result.wasRequested

    def encode(self, result: Result) -> bytes:
        items = result.items or ()
        if not self._isCSV:
            return "".join(map(jsonLine, items)).encode()
        self._columns.update((key, None) for item in items for key in item)
        return "".join(csvLine(map(item.get, self._columns)) for item in items).encode()

    def preamble(self) -> bytes:
        heading = self._heading()
        if isinstance(sink := self._opened(), FileSink):
            sink.start = len(heading)
        return heading

    def checkpoint(self) -> JSON:
        place = super().checkpoint()
        return place and [place, list(self._columns)]

    def restore(self, checkpoint: JSON) -> bool:
        place, columns = checkpoint if isinstance(checkpoint, list) else (None, ())
        if self._isCSV and isinstance(sink := self._opened(), FileSink):
            sink.start = _lengthOfHeading(self.path)
        isRestored = super().restore(place)
        self._columns = dict.fromkeys(columns if isRestored else ())
        self._mayReplace = place is not None  # whatever is in it now was never committed
        return isRestored

    async def close(self) -> None:
        await super().close()
        self._complete()

    def writeAll(self, results: Iterable[Result]) -> None:
        super().writeAll(results)
        self._complete()

    def _heading(self) -> bytes:
        return codecs.BOM_UTF8 + csvLine(self._columns).encode() if self._isCSV else b""

    def _complete(self) -> None:
        if not isinstance(sink := self._opened(), FileSink):
            return
        try:
            if sink.size and sink.start != len(self._heading()):
                sink.replaceHeading(self._heading())
            elif not sink.size and self._mayReplace:
                sink.write(b"")  # or an earlier crawl's items would pass for this one's
                sink.close()
        except OSError as error:
            raise AbortCrawl(f"cannot write {self.path}: {error.strerror}") from None


def _lengthOfHeading(path: str) -> int:
    heading = b""
    with suppress(OSError), open(path, "rb") as file:
        for line in file:
            heading += line
            if heading.count(b'"') % 2 == 0:
                break
    return len(heading)
