"""The reader of crawl files."""

from __future__ import annotations

import heapq
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from walker._util.jsontext import JSON, JSONObject
from walker.errors import StoreError, WalkerError
from walker.model.link import Skip
from walker.model.result import Result
from walker.model.visit import Visit
from walker.store.rows import RESULT_COLUMNS, VISIT_COLUMNS, Content, resultFrom, visitFrom
from walker.store.runs import Run
from walker.store.sqlite.damage import damageIn, damageInSources
from walker.store.sqlite.database import explained, openToRead
from walker.store.sqlite.past import ContentReader
from walker.store.sqlite.runs import readRuns


def selectResults(
    database: sqlite3.Connection, table: str, where: str, parameters: Sequence[object], *, content: bool = True
) -> Iterator[Result]:
    return (result for _, result in _select(database, table, where, parameters, content))


def selectEveryResult(
    database: sqlite3.Connection, where: str, parameters: Sequence[object], *, content: bool = True
) -> Iterator[Result]:
    """With those that are not a URL's latest GET, in the order in which they were finished."""
    where += " ORDER BY results.id"
    tables = [_select(database, table, where, parameters, content) for table in ("results", "other_results")]
    return (result for _, result in heapq.merge(*tables, key=lambda numbered: numbered[0]))


def _select(
    database: sqlite3.Connection, table: str, where: str, parameters: Sequence[object], content: bool
) -> Iterator[tuple[int, Result]]:
    sql = f"SELECT id, content, {', '.join(RESULT_COLUMNS)} FROM {table} AS results WHERE {where}"
    contents = ContentReader(database)
    for number, kept, *record in database.execute(sql, parameters):
        yield number, resultFrom(record, contents.content(kept) if content and kept else None)


class StoredCrawl:
    """
    A crawl file, opened for reading. Use it in a ``with`` statement.

    It sees the file as it was when opened, even while a crawl writes to it. A file of an older format is upgraded
    first. Its calls block, so an application on a reactor makes them from a thread. Whatever goes wrong is a
    `StoreError`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._database = openToRead(self.path)
        self._contents = ContentReader(self._database)
        try:
            with explained(self.path):
                #: Oldest first.
                self.runs: list[Run] = readRuns(self._database)
                self._past = {number for (number,) in self.query("SELECT id FROM runs WHERE is_past")}
            if not self.runs:
                raise StoreError(f"{self.path} holds no crawl yet")
        except StoreError:
            self.close()
            raise
        #: The latest run, which is the one that is read unless another is named.
        self.run = self.runs[-1]

    def asOf(self, run: Run) -> StoredCrawl:
        """Another reader of the file, which reads an earlier run by default. Its skips and facts are the latest's."""
        earlier = StoredCrawl(self.path)
        earlier.run = run
        return earlier

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Damage can make a report fail in any way, so it is looked for after any failure that is not explained."""
        error = exception[1] if exception else None
        try:
            if isinstance(error, Exception) and not isinstance(error, WalkerError | OSError):
                with explained(self.path):
                    if damage := damageIn(self._database) or damageInSources(self._database):
                        raise StoreError(f"{self.path} is damaged: {damage}") from None
        finally:
            self.close()

    def close(self) -> None:
        self._database.close()

    def query(self, sql: str, parameters: Sequence[object] = ()) -> Iterator[tuple[Any, ...]]:
        with explained(self.path):
            # Not `yield from`, which would close the cursor of a query left half read, after its database.
            for row in self._database.execute(sql, parameters):  # noqa: UP028
                yield row

    @contextmanager
    def scratch(self) -> Iterator[sqlite3.Connection]:
        """The connection, for making temporary tables. `query` sees those, and they last until `close`."""
        with explained(self.path):
            self._database.execute("PRAGMA query_only = OFF")
            try:
                yield self._database
            finally:
                self._database.execute("PRAGMA query_only = ON")

    def results(self, run: Run | None = None, *, content: bool = True) -> Iterator[Result]:
        """
        A run's results. With `content`, a page has its links, anchors and text.

        In the last two runs, they are in the order in which they were finished, and have all their headers.
        """
        return self._select(run, "ORDER BY id", [], content)

    def everyResult(self, *, content: bool = True) -> Iterator[Result]:
        """`results`, with those of methods other than GET, and the earlier ones of URLs that were fetched again."""
        return self._explained(selectEveryResult(self._database, "+run = ?", [self.run.id], content=content))

    def items(self) -> Iterator[Mapping[str, JSON]]:
        """What plugins emitted in the latest run."""
        return (item for result in self.everyResult(content=False) for item in result.items or ())

    def result(self, url: str, run: Run | None = None, *, content: bool = True) -> Result | None:
        return next(self._select(run, "AND url = ?", [url], content), None)

    def content(self, number: int) -> Content:
        """The version of a page that a result's ``content`` names."""
        with self._reading():
            return self._contents.content(number)

    def text(self, number: int) -> str:
        """The text of `content`, which is quicker."""
        with self._reading():
            return self._contents.text(number)

    def tableOf(self, run: Run) -> str:
        """The table or view that has a run's results."""
        return "past_results" if run.id in self._past else "results"

    def skips(self) -> Iterator[Skip]:
        """The URLs that were refused and never requested."""
        return (Skip(*row) for row in self.query("SELECT * FROM skipped"))

    def skip(self, url: str) -> Skip | None:
        return next((Skip(*row) for row in self.query("SELECT * FROM skipped WHERE url = ?", [url])), None)

    def queued(self, url: str) -> Visit | None:
        sql = f"SELECT url, {', '.join(VISIT_COLUMNS)} FROM frontier WHERE url = ? AND state < 2"
        return next((visitFrom(*row) for row in self.query(sql, [url])), None)

    def queuedURLs(self) -> Iterator[str]:
        return (url for (url,) in self.query("SELECT url FROM frontier WHERE state < 2"))

    def facts(self, *, without: str | None = None) -> JSONObject:
        """What the crawl has learnt, less the facts whose keys begin with `without`."""
        sql = "SELECT key, value FROM facts WHERE instr(key, ?) IS NOT 1"
        with explained(self.path):
            return {key: json.loads(value) for key, value in self.query(sql, [without])}

    def fact(self, key: str) -> JSON:
        with explained(self.path):
            return next(
                (json.loads(value) for (value,) in self.query("SELECT value FROM facts WHERE key = ?", [key])), None
            )

    def _select(self, run: Run | None, more: str, parameters: Sequence[object], content: bool) -> Iterator[Result]:
        run = run or self.run
        sql = f"SELECT content, {', '.join(RESULT_COLUMNS)} FROM {self.tableOf(run)} WHERE run = ? {more}"
        rows = self.query(sql, [run.id, *parameters])
        return self._explained(
            resultFrom(row[1:], self.content(row[0]) if content and row[0] else None) for row in rows
        )

    def _explained(self, results: Iterator[Result]) -> Iterator[Result]:
        with self._reading():
            yield from results

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with explained(self.path):
            try:
                yield
            except (ValueError, TypeError) as error:
                raise StoreError(f"{self.path} is damaged: {error}") from None
