"""A shared crawl, copied into a crawl file as it stands at one moment. It blocks."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from walker.errors import StoreError
from walker.model.urls import hostOf
from walker.model.visit import Visit
from walker.store.postgres.changes import unpackContent, unpackVisit
from walker.store.postgres.crawls import CrawlStatus, statusOf
from walker.store.postgres.schema import batchesOf
from walker.store.rows import RESULT_COLUMNS, toJSON, visitRow
from walker.store.runs import Run
from walker.store.settings import PACE_LIMITS
from walker.store.sqlite.database import explained
from walker.store.sqlite.runs import startRun
from walker.store.sqlite.writer import DONE, QUEUED, Changes, Writer

if TYPE_CHECKING:
    from psycopg import Connection

    from walker.store.postgres.database import Database


class _Copier(Writer):
    """A writer that adds a whole run in one transaction."""

    def startCopyOf(self, run: Run, keepRuns: int) -> None:
        """Start the run without committing, so that a copy that is cut off leaves the file as it was."""
        with explained(self._path, "write"):
            self._beginTransaction()
            limits = {name: run.limits[name] for name in PACE_LIMITS}
            self._run = startRun(self._database, replace(run, limits=limits), keepRuns).id


def snapshot(database: Database, name: str, path: str, keepRuns: int = 5) -> CrawlStatus:
    """Add the crawl to the file at `path` as its latest run. Workers may go on meanwhile."""
    with database.connected() as connection, connection.transaction(), ExitStack() as undo:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        status = statusOf(database, name)
        run, isNew = status.run, not os.path.exists(path)
        with closing(_Copier(path)) as writer:
            if isNew:
                undo.callback(_remove, path)
            writer.startCopyOf(run, keepRuns)
            try:
                for changes in _changesOf(connection, run.id):
                    writer.apply(changes)
            except (ValueError, zlib.error) as error:
                raise StoreError(f"the crawl in {database.name} is damaged: {error}") from None
            writer.commit({})
        undo.pop_all()
    return status


def _changesOf(connection: Connection, crawl: int) -> Iterator[Changes]:
    for rows in batchesOf(connection, "results", [*RESULT_COLUMNS, "content"], crawl, "id"):
        visits = [replace(Visit(*row[:4]), tag=row[RESULT_COLUMNS.index("tag")] or "") for row in rows]
        yield Changes(
            queued=[(visit.key, hostOf(visit.url), DONE, *visitRow(visit)) for visit in visits],
            results=[(row[:-1], row[-1] and unpackContent(row[-1])) for row in rows],
        )
    for rows in batchesOf(connection, "queue", ["visit"], crawl, "place"):
        visits = [unpackVisit(text) for (text,) in rows]
        yield Changes(queued=[(visit.key, hostOf(visit.url), QUEUED, *visitRow(visit)) for visit in visits])
    for rows in batchesOf(connection, "skips", ["url", "parent", "kind", "reason", "rule"], crawl):
        yield Changes(skips=rows)
    for rows in batchesOf(connection, "facts", ["fact"], crawl):
        yield Changes(facts={key: toJSON(value) for key, value in (json.loads(fact) for (fact,) in rows)})


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
