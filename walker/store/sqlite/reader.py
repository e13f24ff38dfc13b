"""The reader of crawl files."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, Self

from walker.errors import StoreError
from walker.model.link import Skip
from walker.model.result import Result
from walker.model.visit import Visit
from walker.store.rows import RESULT_COLUMNS, VISIT_COLUMNS, Content, resultFrom, visitFrom
from walker.store.runs import Run
from walker.store.sqlite.database import explained, openToRead
from walker.store.sqlite.runs import readRuns

_WITH_CONTENT = (
    f"SELECT {', '.join([*RESULT_COLUMNS, *Content._fields])} FROM results LEFT JOIN contents ON contents.id = content"
)
_WITHOUT_CONTENT = f"SELECT {', '.join(RESULT_COLUMNS)} FROM results"
_TEXT = Content._fields.index("text")


def selectResults(
    database: sqlite3.Connection, where: str, parameters: Sequence[Any], *, content: bool = True
) -> Iterator[Result]:
    for row in database.execute(f"{_WITH_CONTENT if content else _WITHOUT_CONTENT} WHERE {where}", parameters):
        record, kept = row[: len(RESULT_COLUMNS)], row[len(RESULT_COLUMNS) :]
        yield resultFrom(record, Content(*kept) if kept and kept[_TEXT] is not None else None)


class StoredCrawl:
    """
    A crawl file, opened for reading. Use it in a ``with`` statement.

    It sees the file as it was when opened, even while a crawl writes to it. Its calls block, so an
    application on a reactor makes them from a thread. Whatever goes wrong is a `StoreError`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._database = openToRead(self.path)
        try:
            with explained(self.path):
                #: Oldest first.
                self.runs: list[Run] = readRuns(self._database)
            if not self.runs:
                raise StoreError(f"{self.path} holds no crawl yet")
        except StoreError:
            self.close()
            raise
        #: The latest run, which is the one that is read unless another is named.
        self.run = self.runs[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[tuple[Any, ...]]:
        with explained(self.path):
            yield from self._database.execute(sql, parameters)

    def results(self, run: Run | None = None, *, content: bool = True) -> Iterator[Result]:
        """A run's results, in the order they were finished. With `content`, a page has its links, anchors and text."""
        # The + keeps SQLite from using the index by URL and then sorting every page's text.
        return self._select("+run = ? ORDER BY results.id", [(run or self.run).id], content)

    def result(self, url: str, run: Run | None = None, *, content: bool = True) -> Result | None:
        return next(self._select("run = ? AND url = ?", [(run or self.run).id, url], content), None)

    def skips(self) -> Iterator[Skip]:
        """The URLs that were refused and never requested."""
        return (Skip(*row) for row in self.query("SELECT * FROM skipped"))

    def skip(self, url: str) -> Skip | None:
        return next((Skip(*row) for row in self.query("SELECT * FROM skipped WHERE url = ?", [url])), None)

    def queued(self, url: str) -> Visit | None:
        sql = f"SELECT url, {', '.join(VISIT_COLUMNS)} FROM frontier WHERE url = ? AND state < 2"
        return next((visitFrom(*row) for row in self.query(sql, [url])), None)

    def facts(self) -> dict[str, Any]:
        return {key: json.loads(value) for key, value in self.query("SELECT key, value FROM facts")}

    def _select(self, where: str, parameters: Sequence[Any], content: bool) -> Iterator[Result]:
        with explained(self.path):
            try:
                yield from selectResults(self._database, where, parameters, content=content)
            except (ValueError, TypeError) as error:
                raise StoreError(f"{self.path} is damaged: {error}") from None
