"""A shared crawl, copied into a crawl file as it stands at one moment. It blocks."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any

from walker.errors import StoreError
from walker.model.urls import hostOf
from walker.store.postgres.changes import unpackContent, unpackVisit
from walker.store.postgres.crawls import Standing, standingOf
from walker.store.rows import RESULT_COLUMNS, toJSON, visitRow
from walker.store.runs import Run, startRun
from walker.store.sqlite.database import explained
from walker.store.sqlite.writer import DONE, QUEUED, Changes, Writer

if TYPE_CHECKING:
    from psycopg import Connection

    from walker.store.postgres.database import Database

_ROWS_AT_ONCE = 200


class _Copier(Writer):
    def startCopyOf(self, run: Run, keepRuns: int) -> None:
        """Unlike `begin` it commits nothing, so a copy that is cut off leaves the file as it was."""
        with explained(self._path, "write"):
            self._beginTransaction()
            self._run = startRun(self._database, run.startedAt, run.targets, run.settings, keepRuns)


def snapshot(database: Database, name: str, path: str, keepRuns: int = 5) -> Standing:
    """Add the crawl to the file at `path` as its latest run. Workers may go on meanwhile."""
    with database.connected() as connection, connection.transaction(), ExitStack() as undo:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        standing = standingOf(database, name)
        run, isNew = standing.run, not os.path.exists(path)
        with closing(_Copier(path)) as writer:
            if isNew:
                undo.callback(_remove, path)
            writer.startCopyOf(run, keepRuns)
            try:
                for changes in _changesOf(connection, run.id):
                    writer.apply(changes)
            except (ValueError, zlib.error) as error:
                raise StoreError(f"the crawl in {database.name} is damaged: {error}") from None
            writer.markRun(run.ending, run.endedAt, run.targets)
            writer.commit({})
        undo.pop_all()
    return standing


def _changesOf(connection: Connection[Any], crawl: int) -> Iterator[Changes]:
    def lots(query: str) -> Iterator[list[Any]]:
        with connection.cursor("snapshot", binary=True) as cursor:
            cursor.execute(query, [crawl])
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                yield rows

    for rows in lots(f"SELECT {', '.join(RESULT_COLUMNS)}, content FROM walker.results WHERE crawl = %s ORDER BY id"):
        yield Changes(
            queued=[(url, hostOf(url), DONE, depth, parent, kind, None, None) for url, depth, parent, kind, *_ in rows],
            results=[(row[:-1], row[-1] and unpackContent(row[-1])) for row in rows],
        )
    for rows in lots("SELECT visit FROM walker.queue WHERE crawl = %s ORDER BY place"):
        visits = [unpackVisit(text) for (text,) in rows]
        yield Changes(queued=[(visit.url, hostOf(visit.url), QUEUED, *visitRow(visit)) for visit in visits])
    for rows in lots("SELECT url, parent, kind, reason, rule FROM walker.skips WHERE crawl = %s"):
        yield Changes(skips=rows)
    for rows in lots("SELECT fact FROM walker.facts WHERE crawl = %s"):
        yield Changes(facts={key: toJSON(value) for key, value in (json.loads(fact) for (fact,) in rows)})


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
