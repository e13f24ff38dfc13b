"""A shared crawl, copied into a crawl file as it stands at one moment. It blocks."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from walker.errors import StoreError
from walker.model.urls import hostOf
from walker.model.visit import Visit
from walker.store.postgres.changes import keyOf, unpackContent, unpackVisit
from walker.store.postgres.crawls import PRIVATE_FACT, CrawlStatus, statusOf
from walker.store.postgres.schema import batchesOf
from walker.store.rows import RESULT_COLUMNS, toJSON, visitRow
from walker.store.runs import PACE_LIMITS
from walker.store.sqlite.writer import DONE, FAILED, QUEUED, WriteBatch, Writer, lastRunIn

if TYPE_CHECKING:
    from psycopg import Connection

    from walker.store.postgres.database import Database


def snapshot(database: Database, name: str, path: str, keepRuns: int | None = None) -> CrawlStatus:
    """Add the crawl to the file at `path` as its latest run, in one transaction. Workers may go on meanwhile."""
    with database.connected() as connection, connection.transaction(), ExitStack() as undo:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        status = statusOf(database, name)
        run, isNew = status.run, not os.path.exists(path)
        sql = "SELECT FROM walker.facts WHERE key = %s"
        isPrivate = bool(connection.execute(sql, [keyOf(run.id, PRIVATE_FACT)]).rowcount)
        if keepRuns is None and (last := lastRunIn(path)):
            keepRuns = last.limits.get("keepRuns")
        with closing(Writer(path, private=isPrivate)) as writer:
            if isNew:
                undo.callback(_remove, path)
            limits = {name: run.limits[name] for name in PACE_LIMITS}
            if keepRuns:
                limits["keepRuns"] = keepRuns
            writer.start(replace(run, limits=limits))
            try:
                for changes in _changesOf(connection, run.id):
                    writer.apply(changes)
            except (ValueError, zlib.error) as error:
                raise StoreError(f"the crawl in {database.name} is damaged: {error}") from None
            writer.backfill()
            writer.commit({})
        undo.pop_all()
    return status


def _changesOf(connection: Connection, crawl: int) -> Iterator[WriteBatch]:
    for rows in batchesOf(connection, "retries", ["offer"], crawl, "result"):
        yield _queued((unpackVisit(offer["visit"]) for (offer,) in rows), FAILED)
    for rows in batchesOf(connection, "results", [*RESULT_COLUMNS, "content"], crawl, "id"):
        changes = _queued((replace(Visit(*row[:4]), tag=row[RESULT_COLUMNS.index("tag")] or "") for row in rows), DONE)
        yield replace(changes, results=[(row[:-1], row[-1] and unpackContent(row[-1])) for row in rows])
    for rows in batchesOf(connection, "queue", ["visit"], crawl, "place"):
        yield _queued((unpackVisit(text) for (text,) in rows), QUEUED)
    for rows in batchesOf(connection, "skips", ["url", "parent", "kind", "reason", "rule"], crawl):
        yield WriteBatch(skips=rows)
    for rows in batchesOf(connection, "facts", ["fact"], crawl):
        yield WriteBatch(facts={key: toJSON(value) for key, value in (json.loads(fact) for (fact,) in rows)})


def _queued(visits: Iterable[Visit], state: int) -> WriteBatch:
    return WriteBatch(queued=[(visit.key, hostOf(visit.url), state, *visitRow(visit)) for visit in visits])


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
