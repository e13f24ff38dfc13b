"""All the SQL that a crawl runs on its crawl file. It blocks, and is called from one thread."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import cast

from twisted.logger import Logger

from walker._util.files import isPrivate, makePrivate
from walker._util.jsontext import JSONObject
from walker.model.result import Result
from walker.model.urls import hostOf
from walker.model.visit import Visit
from walker.policy.schedule import LAST, Rank
from walker.store.rows import RESULT_COLUMNS, VISIT_COLUMNS, Content, Row, Values, methodOf, toJSON, visitFrom, visitRow
from walker.store.runs import IS_PAGE, TRAP_REASONS, Run, newlyAllowed
from walker.store.sqlite.database import backfill, explained, openToWrite
from walker.store.sqlite.lock import WriterLock
from walker.store.sqlite.past import latestContent, supersede
from walker.store.sqlite.reader import selectEveryResult, selectResults
from walker.store.sqlite.runs import readRuns, runToResume, saveRun, startRun

#: The states of a URL in the frontier. One that has `FAILED` is done until its run is resumed.
QUEUED, IN_MEMORY, DONE, FAILED = range(4)

_ROWS_A_STATEMENT = 128
# How the names end of the files that belong to a crawl file.
_COMPANIONS = ("-wal", "-shm", "-lock", "-index")
_RESULT_TABLES = ("results", "other_results")
_TAG = RESULT_COLUMNS.index("tag")
_VISIT = ", ".join(VISIT_COLUMNS)
# As `Visit.updatedBy` has it.
_UPDATES = ", ".join(
    f"{name} = CASE WHEN excluded.steering NOT NULL OR steering IS NULL THEN excluded.{name} ELSE {name} END"
    for name in VISIT_COLUMNS[1:]
)
_ENQUEUE = f"""
    INSERT INTO frontier (url, host, state, {_VISIT}) VALUES {{}}
    ON CONFLICT (url) DO UPDATE SET state = excluded.state, depth = min(depth, excluded.depth), {_UPDATES}
    WHERE state < 2 AND (depth > excluded.depth OR excluded.steering NOT NULL)"""
# The queue's index and order, without and with a depth limit. See `Schedule.rankOf`.
_ORDERS = {"frontier_by_priority": "priority DESC, depth", "frontier_by_depth": "depth, priority DESC"}
# The first refusal is kept, unless a URL got as far as its turn and was refused then.
_SKIP = """
    INSERT INTO skips VALUES {} ON CONFLICT (run, url) DO UPDATE SET (parent, kind, reason, rule) =
        (excluded.parent, excluded.kind, excluded.reason, excluded.rule)
    WHERE excluded.reason IN ('robots', 'loop') AND reason != excluded.reason"""
_RECHECK = """REPLACE INTO rechecks SELECT content, run, url, ?3 FROM results
              WHERE run = ?1 AND url = ?2 AND content NOT NULL"""
_IN_LIST = "IN (SELECT value FROM json_each(?))"

log = Logger("walker")


@dataclass
class WriteBatch:
    """One batch of changes to a crawl file."""

    #: key, host, state, and the values of `visitRow`.
    queued: list[Values] = field(default_factory=list)
    done: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    #: A `resultRow`, with its content or the id of the stored content that it shares.
    results: list[tuple[Values, Content | int | None]] = field(default_factory=list)
    #: The fields of a `Skip`.
    skips: list[Values] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    #: By URL, the `Evidence` of each of `results` that was rechecked, as JSON.
    rechecks: dict[str, str] = field(default_factory=dict)


@dataclass
class Progress:
    """The state of a run when it is opened."""

    run: Run
    isResumed: bool
    hasEarlierRuns: bool
    results: int
    known: int
    done: int
    #: The depth and priority of the first visit that is queued on each host.
    backlog: dict[str, tuple[int, float]]
    facts: JSONObject
    checkpoints: JSONObject


class Writer:
    """A crawl file, opened for writing and locked against other writers."""

    def __init__(self, path: str, *, private: bool = False) -> None:
        self._path = path
        self._run = self._lastResult = 0
        self._order = ""
        with explained(path, "open"):
            self._lock = WriterLock(path)
        try:
            if private:  # from the start, or another user could open it while it is empty and read it later
                with explained(path, "open"), suppress(FileExistsError):
                    os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL, 0o600))
            self._database = openToWrite(path)
        except BaseException:
            self._lock.release()
            raise
        if private:
            self.makePrivate()

    def makePrivate(self) -> None:
        """Let only the owner read the file and its companions. Those that are made later take its permissions."""
        path = os.path.realpath(self._path)
        makePrivate(*(path + ending for ending in ("", *_COMPANIONS)), *Path(path + "-index").rglob("*"))
        if os.name == "posix" and not isPrivate(self._path):
            log.warn("cannot make {path} private, so other users can read this signed-in crawl", path=self._path)

    def begin(self, wanted: Run, rewritable: Sequence[str], *, refresh: bool, restart: bool) -> Progress:
        """
        Resume the last run or start `wanted`, and commit that.

        If failures are to be retried, the `rewritable` outputs lose their checkpoints, since they hold those failures.
        """
        with explained(self._path, "write"):
            run = self._database.execute
            current = None if restart else runToResume(self._database, self._path, wanted, refresh=refresh)
            isResumed = current is not None
            current = self._enter(current) if current else self.start(wanted)
            if self._requeueFailures(rewritable) | self._requeueAllowed(current, wanted):
                current = replace(current, ending=None, endedAt=None)
            if current.settings.get("allowLoops") != wanted.settings["allowLoops"]:
                current = replace(current, settings=current.settings | {"allowLoops": wanted.settings["allowLoops"]})
                saveRun(self._database, current)
            self._orderQueue(hasDepthLimit=wanted.settings["maxDepth"] is not None)
            run("UPDATE frontier SET state = 0 WHERE state = 1 AND state < 2")
            hosts = run("SELECT DISTINCT host FROM frontier WHERE state = 0 AND state < 2").fetchall()
            backlog = {host: run(self._firstOn("depth, priority"), [host, 1]).fetchone() for (host,) in hosts}
            if backlog:
                run("UPDATE runs SET ending = NULL, ended_at = NULL WHERE id = ?", [self._run])
            run("COMMIT")
            # Each statement of many rows keeps an undo log, which from here on is small and not worth a file.
            run("PRAGMA temp_store = MEMORY")
            known = self._lastId("frontier")
            return Progress(
                current,
                isResumed,
                len(readRuns(self._database)) > 1,
                run("SELECT count(*) FROM all_results WHERE run = ?", [self._run]).fetchone()[0],
                known,
                known - run("SELECT count(*) FROM frontier WHERE state < 2").fetchone()[0],
                backlog,
                {key: json.loads(value) for key, value in run("SELECT * FROM facts")},
                {name: json.loads(value) for name, value in run("SELECT * FROM checkpoints")},
            )

    def start(self, wanted: Run) -> Run:
        """Add a run, and put away the older ones. Nothing is committed."""
        with explained(self._path, "write"):
            self._beginTransaction()
            for last in readRuns(self._database)[-1:]:
                wanted = wanted.following(last)
            return self._enter(startRun(self._database, wanted, wanted.limits.get("keepRuns")))

    def apply(self, changes: WriteBatch) -> int:
        """Write without committing. Returns how many URLs were new to the frontier."""
        with explained(self._path, "write"):
            self._beginTransaction()
            known = self._lastId("frontier") if changes.queued else 0
            self._insert(_ENQUEUE, changes.queued)
            if changes.done:
                sql = f"UPDATE frontier SET state = 2, steering = NULL WHERE url {_IN_LIST}"
                self._database.execute(sql, [toJSON(changes.done)])
            if changes.failed:
                self._database.execute(f"UPDATE frontier SET state = 3 WHERE url {_IN_LIST}", [toJSON(changes.failed)])
            if changes.results:
                self._insertResults(changes.results)
                self._database.executemany(_RECHECK, ((self._run, *each) for each in changes.rechecks.items()))
            self._insert(_SKIP, [(self._run, *skip) for skip in changes.skips])
            self._insert("REPLACE INTO facts VALUES {}", list(changes.facts.items()))
            return self._lastId("frontier") - known if changes.queued else 0

    def commit(self, checkpoints: JSONObject | None) -> None:
        """Commit, and replace the outputs' checkpoints unless they are None."""
        with explained(self._path, "write"):
            self._beginTransaction()
            if checkpoints is not None:
                self._database.execute("DELETE FROM checkpoints")
                rows = [(name, toJSON(place)) for name, place in checkpoints.items()]
                self._insert("INSERT INTO checkpoints VALUES {}", rows)
            self._database.execute("COMMIT")

    def backfill(self) -> None:
        """Fill in what rows from an older walker lack."""
        with explained(self._path, "write"):
            backfill(self._database)

    def saveRun(self, run: Run) -> None:
        with explained(self._path, "write"):
            self._beginTransaction()
            saveRun(self._database, run)

    def close(self) -> None:
        """Close the file, and roll back what is not committed."""
        try:
            with explained(self._path, "write"):
                self._database.close()
        finally:
            self._lock.release()

    def load(
        self, wanted: Mapping[str, tuple[int, Rank]], rankOf: Callable[[int, float], Rank]
    ) -> dict[str, tuple[list[Visit], Rank]]:
        """For each host, at most so many queued visits that come before a rank, and the rank of the next one."""
        loaded, taken = {}, []
        columns = f"id, url, {_VISIT}"
        # JSON would round a priority to 15 digits.
        exact = columns.replace("priority", "CASE priority WHEN 0 THEN 0 ELSE json(quote(priority)) END")
        with explained(self._path, "write"):
            for host, (count, before) in wanted.items():
                rows = self._fetch(self._firstOn(columns), [host, count + 1], exact)
                visits = [(number, visitFrom(*row)) for number, *row in rows]
                ranked = sorted((rankOf(visit.depth, visit.priority), number, visit) for number, visit in visits)
                first = [each for each in ranked[:count] if each[0] < before]
                nextRank = ranked[len(first)][0] if len(ranked) > len(first) else LAST
                loaded[host] = ([visit for _, _, visit in first], nextRank)
                taken += [number for _, number, _ in first]
            self._beginTransaction()
            self._database.execute(f"UPDATE frontier SET state = 1 WHERE id {_IN_LIST}", [toJSON(taken)])
        return loaded

    def depthsOf(self, urls: Sequence[str]) -> list[Values]:
        """Each of `urls` that is in the frontier, with its depth, or -1 if it is done."""
        sql = f"SELECT url, CASE WHEN state >= 2 THEN -1 ELSE depth END AS depth FROM frontier WHERE url {_IN_LIST}"
        with explained(self._path):
            return self._fetch(sql, [toJSON(urls)], "url, depth")

    def droppedFor(self, reasons: Sequence[str]) -> list[str]:
        """The URLs that are done with no result, and were skipped for one of `reasons`."""
        sql = f"""SELECT url FROM skips JOIN frontier USING (url) WHERE run = ? AND state = 2 AND reason {_IN_LIST}
                  AND NOT EXISTS (SELECT 1 FROM results WHERE results.run = skips.run AND results.url = skips.url)"""
        with explained(self._path):
            return [url for (url,) in self._database.execute(sql, [self._run, toJSON(reasons)])]

    def earlierPage(self, url: str, purpose: str) -> tuple[int, str] | None:
        """
        The id of the last earlier result that a 304 could stand for, and its headers as JSON.

        Its whole body and all its links must have been read, and as a sitemap if it is wanted as one now.
        A page that emitted or followed is given no headers, and so has no validators.
        HTML that an older format stored without its profile is downloaded again.
        """
        sql = f"""SELECT results.id, CASE WHEN items IS NULL THEN headers ELSE '[]' END
                  FROM results JOIN contents ON contents.id = content
                  WHERE run IN (SELECT id FROM runs WHERE is_past = 0 AND id < ?1)
                  AND url = ?2 AND {IS_PAGE} AND digest NOT NULL
                  AND (profile NOT NULL OR content_type NOT LIKE '%html%' OR content_type IS NULL)
                  AND unread = ''
                  AND (purpose IN ('target', 'sitemap')) = (?3 IN ('target', 'sitemap')) ORDER BY run DESC LIMIT 1"""
        with explained(self._path):
            row: tuple[int, str] | None = self._database.execute(sql, [self._run, url, purpose]).fetchone()
            return row

    def resultUnlike(self, url: str, digest: str, location: str | None) -> tuple[Result, str | None] | None:
        """A URL's last page in an earlier run, and its evidence, unless that had this very body or redirect."""
        sql = """SELECT run, (SELECT digest FROM contents WHERE id = content), location,
                        (SELECT evidence FROM rechecks WHERE content = kept.content)
                 FROM kept_results AS kept WHERE url = ? AND run < ? AND content NOT NULL
                 ORDER BY (location IS NULL) = ? DESC, run DESC LIMIT 1"""
        with explained(self._path):
            row = self._database.execute(sql, [url, self._run, location is None]).fetchone()
            if row is None or row[1:3] == (digest, location):
                return None
            return next(selectResults(self._database, "kept_results", "run = ? AND url = ?", [row[0], url])), row[3]

    def result(self, number: int) -> tuple[Result, int]:
        """A stored result, and the id of its content."""
        with explained(self._path):
            content = self._database.execute("SELECT content FROM results WHERE id = ?", [number]).fetchone()[0]
            return next(selectResults(self._database, "results", "results.id = ?", [number])), content

    def resultsAfter(self, after: int, count: int) -> tuple[list[Result], int]:
        """This run's next results, of any method, whose ids are above `after`. Also the last of their ids."""
        sql = "SELECT id FROM all_results WHERE +run = ? AND id > ? ORDER BY id LIMIT ?"
        with explained(self._path):
            last = max((number for (number,) in self._database.execute(sql, [self._run, after, count])), default=after)
            where = "+run = ? AND results.id BETWEEN ? AND ?"
            return list(selectEveryResult(self._database, where, [self._run, after + 1, last])), last

    def _enter(self, run: Run) -> Run:
        self._beginTransaction()
        # Counted here, so that a retry's result does not get the id of the failure that it replaces.
        self._run, self._lastResult = run.id, max(map(self._lastId, _RESULT_TABLES))
        return run

    def _requeueFailures(self, rewritable: Sequence[str]) -> bool:
        """Queue the `FAILED` URLs again, and forget their results. Returns whether there were any."""
        run = self._database.execute
        if not run("SELECT 1 FROM frontier WHERE state = 3").fetchone():
            return False
        for table in _RESULT_TABLES:
            failed = "url || ifnull(tag, '') IN (SELECT url FROM frontier WHERE state = 3)"
            run(f"DELETE FROM {table} WHERE run = ? AND {failed}", [self._run])
        run("UPDATE frontier SET state = 0 WHERE state = 3")
        run(f"DELETE FROM checkpoints WHERE name {_IN_LIST}", [toJSON(rewritable)])
        return True

    def _requeueAllowed(self, run: Run, wanted: Run) -> bool:
        """Queue the URLs that were left as traps and are allowed now. Returns whether there were any."""
        sql = f"""SELECT rule, skipped.url, ifnull(source.depth, 0) + 1, skipped.parent, skipped.kind FROM skipped
                  LEFT JOIN results AS source ON source.run = ? AND source.url = skipped.parent
                  WHERE reason IN {TRAP_REASONS}"""
        visits = newlyAllowed(run, wanted, lambda: self._database.execute(sql, [run.id]))
        urls = toJSON([visit.url for visit in visits])
        self._database.execute(f"DELETE FROM skips WHERE run = ? AND url {_IN_LIST}", [run.id, urls])
        self._database.execute(f"UPDATE frontier SET state = 0 WHERE url {_IN_LIST}", [urls])
        self._insert(_ENQUEUE, [(visit.key, hostOf(visit.url), QUEUED, *visitRow(visit)) for visit in visits])
        return bool(visits)

    def _orderQueue(self, *, hasDepthLimit: bool) -> None:
        unused, used = _ORDERS if hasDepthLimit else reversed(_ORDERS)
        self._order, run = _ORDERS[used], self._database.execute
        run(f"DROP INDEX IF EXISTS {unused}")
        run(f"CREATE INDEX IF NOT EXISTS {used} ON frontier (state, host, {self._order}) WHERE state < 2")

    def _firstOn(self, columns: str) -> str:
        """The SQL that selects a host's first visits on disk. It takes the host and their number."""
        where = "state = 0 AND state < 2 AND host = ?"
        return f"SELECT {columns} FROM frontier WHERE {where} ORDER BY {self._order}, id LIMIT ?"

    def _insertResults(self, results: list[tuple[Values, Content | int | None]]) -> None:
        contents = []
        rows: dict[str, list[Row]] = {table: [] for table in _RESULT_TABLES}
        number = self._lastId("contents")
        first, self._lastResult = self._lastResult + 1, self._lastResult + len(results)
        for identity, (row, content) in enumerate(results, first):
            isGET = methodOf(cast("str | None", row[_TAG])) == "GET"
            if isinstance(content, Content) and isGET and self._run > 1:
                content = self._succeed(row[0], content, number + 1)
            if isinstance(content, Content):
                number += 1
                contents.append((number, *content))
            table = "results" if isGET else "other_results"
            rows[table].append((identity, self._run, *row, number if isinstance(content, Content) else content))
        self._insert(f"INSERT INTO contents (id, {', '.join(Content._fields)}) VALUES {{}}", contents)
        for table, some in rows.items():
            self._insert(f"REPLACE INTO {table} (id, run, {', '.join(RESULT_COLUMNS)}, content) VALUES {{}}", some)

    def _succeed(self, url: str, new: Content, number: int) -> Content | int:
        """The id of a URL's last content if that is just the same. If not, it becomes a patch to `new`, at `number`."""
        sql = "SELECT max(content) FROM kept_results WHERE url = ? AND run < ?"
        last: int = self._database.execute(sql, [url, self._run]).fetchone()[0]
        if (old := latestContent(self._database, last)) == new:
            return last
        if old:
            supersede(self._database, last, old, number, new)
        return new

    # sqlite3 lets go of the GIL at every row, and must then win it back from a busy reactor.
    # So many rows go in as one statement, and come out as one value.

    def _insert(self, statement: str, rows: Sequence[Values]) -> None:
        start = 0
        while start < len(rows):
            # A power of two, since each statement that is cached holds on to the values it was last given.
            some = rows[start : start + min(_ROWS_A_STATEMENT, 2 ** ((len(rows) - start).bit_length() - 1))]
            start += len(some)
            places = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            self._database.execute(statement.format(places), list(chain.from_iterable(some)))

    def _fetch(self, sql: str, parameters: Sequence[object], columns: str) -> list[Values]:
        packed = self._database.execute(f"SELECT json_group_array(json_array({columns})) FROM ({sql})", parameters)
        rows: list[Values] = json.loads(packed.fetchone()[0])
        return rows

    def _beginTransaction(self) -> None:
        if not self._database.in_transaction:
            self._database.execute("BEGIN IMMEDIATE")

    def _lastId(self, table: str) -> int:
        return self._database.execute(f"SELECT max(id) FROM {table}").fetchone()[0] or 0


def lastRunIn(path: str) -> Run | None:
    """
    The last run of a file that is about to be written, with no upgrade and no search for damage.

    None if it has no run that can be read. The writer then says what is wrong.
    """
    address = f"{Path(path).absolute().as_uri()}?mode=rw"
    with suppress(sqlite3.Error, ValueError, LookupError), closing(sqlite3.connect(address, 30, uri=True)) as database:
        database.row_factory = sqlite3.Row
        row = dict(database.execute("SELECT * FROM runs ORDER BY id DESC LIMIT 1").fetchall()[0])
        packed = row["targets"], row["settings"], row.get("limits", "{}"), row.get("added_targets", "[]")
        return Run(row["id"], row["started_at"], row["ended_at"], row["ending"], *map(json.loads, packed))
    return None
