"""The crawls in a database: their status, and how a worker joins or replaces one. It blocks."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from walker.errors import StoreError, UsageError
from walker.model.result import timestamp
from walker.model.settings import Settings
from walker.store.postgres.changes import asJSONB, keyOf, offerOf
from walker.store.postgres.schema import batchesOf, versionOf
from walker.store.rows import toJSON
from walker.store.runs import (
    PACE_LIMITS,
    TRAP_REASONS,
    Run,
    StoredSettings,
    conflictWith,
    firstDifference,
    lastingFacts,
    newlyAllowed,
    startsAfresh,
    withoutDefaults,
)

if TYPE_CHECKING:
    from psycopg import Connection

    from walker.store.postgres.database import Database

DEFAULT_NAME = "default"
#: The key of the fact that a crawl has credentials. A snapshot of it is then private.
PRIVATE_FACT = "has credentials"

#: The settings that hold over all workers, in the order of `_LIMIT_COLUMNS`. They may change while none works.
LIMITS = (*PACE_LIMITS, "maxPages")
_LIMIT_COLUMNS = "per_host, delay, rate, burst, max_pages"
_TABLES = ("hosts", "seen", "queue", "results", "skips", "facts", "checkpoints", "added_targets", "retries")
#: What is added to the name of a crawl that a refresh has replaced.
_LAST_GOOD = ".last-good"
_LONGEST_NAME = 100
_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Worker:
    """The status of one worker."""

    name: str
    #: ``working``, ``lost`` once its leases have run out, or ``left``.
    state: str
    ending: str | None
    finished: int
    leased: int
    #: Seconds from when it joined to when it was last heard from, and from then to now.
    worked: float
    silent: float


@dataclass(frozen=True)
class CrawlStatus:
    """The status of a shared crawl: its run, its workers and its counts."""

    name: str
    run: Run
    #: In the order in which they joined.
    workers: list[Worker]
    queued: int
    leased: int
    downloaded: int
    failed: int
    pages: int

    @property
    def isBusy(self) -> bool:
        return any(worker.state == "working" for worker in self.workers)


@dataclass(frozen=True)
class JoinRequest:
    """A worker's request to join a crawl, or to start it as `wanted`."""

    crawl: str
    wanted: Run
    leaseTime: float
    refresh: bool
    id: UUID = field(default_factory=uuid4)


def checkName(name: str) -> str:
    if not (0 < len(name.removesuffix(_LAST_GOOD)) <= _LONGEST_NAME and name.isprintable()):
        raise UsageError(f"the name of a crawl is 1 to {_LONGEST_NAME} printable characters")
    return name


def namesIn(database: Database) -> list[str]:
    """The names of a database's crawls. Raises `StoreError` if it holds none."""
    with database.connected() as connection:
        if names := _namesIn(connection, database.name):
            return names
    raise StoreError(f"{database.name} holds no crawl yet: give `walker crawl` a URL to start from")


def statusOf(database: Database, name: str) -> CrawlStatus:
    """The status of the crawl `name`. Raises `StoreError` if there is none."""
    if status := findCrawl(database, name):
        return status
    names = ", ".join(namesIn(database)[:_NAMES_SHOWN])
    raise StoreError(f"{database.name} holds no crawl named {name}: --crawl takes {names}")


def findCrawl(database: Database, name: str) -> CrawlStatus | None:
    checkName(name)
    with database.connected() as connection:
        return _read(connection, name) if name in _namesIn(connection, database.name) else None


def join(database: Database, request: JoinRequest) -> CrawlStatus:
    """Add a worker to a crawl, which is made if need be. Returns the crawl as the worker found it."""
    with database.exclusively() as connection:
        # It is there already if the answer to an earlier try was lost.
        connection.execute("DELETE FROM walker.workers WHERE id = %s", [request.id])
        status = _read(connection, request.crawl)
        wanted = request.wanted.following(status.run) if status else request.wanted
        facts: list[str] = []
        if status and _isReplaced(status, request, f"the crawl {request.crawl} in {database.name}"):
            facts = _factsWith(connection, status.run.id, lastingFacts(status.run, wanted.settings))
            if status.pages and not _read(connection, request.crawl + _LAST_GOOD):
                _setAside(connection, status)
            else:
                _delete(connection, status.run.id)
            wanted, status = replace(wanted, targets=wanted.targets or status.run.targets), None
        if status is None:
            _create(connection, request.crawl, wanted, facts)
        elif not status.isBusy and wanted.limits != status.run.limits:
            _setLimits(connection, status.run.id, wanted.limits)
        connection.execute(
            """INSERT INTO walker.workers (id, crawl, name, lease_time, joined_at, seen_at)
               SELECT %s, id, %s, %s, walker.now(), walker.now() FROM walker.crawls WHERE name = %s""",
            [request.id, f"{socket.gethostname()}:{os.getpid()}", request.leaseTime, request.crawl],
        )
        if status and not status.isBusy:
            _resume(connection, status.run, request)
        status = status or _read(connection, request.crawl)
        assert status
        return status


def dropLastGood(database: Database, name: str) -> None:
    """Delete the crawl that `name` replaced, once `name` has ended with pages and met no outage."""
    sql = """SELECT old.id FROM walker.crawls AS old, walker.crawls AS new
             WHERE old.name = %s AND new.name = %s AND walker.ending(new) IS NOT NULL AND new.pages > 0
             AND 20 * (SELECT count(*) FROM walker.retries WHERE crawl = new.id) < new.started
             FOR UPDATE OF old SKIP LOCKED"""
    with database.connected() as connection, connection.transaction():
        connection.execute("SET LOCAL enable_seqscan = on")  # a worker's session has it off
        for (crawl,) in connection.execute(sql, [name + _LAST_GOOD, name]).fetchall():
            _delete(connection, crawl)


def _namesIn(connection: Connection, database: str) -> list[str]:
    rows = connection.execute("SELECT name FROM walker.crawls ORDER BY name") if versionOf(connection, database) else ()
    return [name for (name,) in rows]


def _isReplaced(status: CrawlStatus, request: JoinRequest, label: str) -> bool:
    """Whether the crawl is started afresh, which it never is under a worker. Raises if it cannot be joined either."""
    run, wanted = status.run, request.wanted
    conflict = conflictWith(run, wanted.targets, wanted.settings)
    if extra := set(wanted.targets).difference(run.targets):
        conflict = f"{min(extra)} is not one of its targets"
    if status.isBusy:
        given = wanted.settings | withoutDefaults(wanted.limits)
        if conflict := conflict or firstDifference(run.settings | run.limits, given):
            raise UsageError(f"{label} is running with other settings: {conflict}. Name another with --crawl")
        return False
    if startsAfresh(run, conflict, refresh=request.refresh, hasPages=bool(status.pages)):
        return True
    if conflict:
        raise UsageError(f"{label} has other settings: {conflict}. Name another with --crawl, or add --refresh")
    return False


def _resume(connection: Connection, run: Run, request: JoinRequest) -> None:
    """Queue the URLs that failed with a temporary error, and those that were left as traps and are allowed now."""
    sql = f"""SELECT rule, skips.url, coalesce(min(source.depth), 0) + 1, skips.parent, skips.kind FROM walker.skips
              LEFT JOIN walker.results AS source ON source.crawl = skips.crawl AND source.url = skips.parent
              WHERE skips.crawl = %s AND reason IN {TRAP_REASONS} AND NOT EXISTS (
                  SELECT FROM walker.results WHERE results.crawl = skips.crawl AND results.url = skips.url)
              GROUP BY skips.key"""
    visits = newlyAllowed(run, request.wanted, lambda: connection.execute(sql, [run.id]))
    offers = asJSONB([offerOf(run.id, visit, None) for visit in visits])
    sql = "SELECT walker.retry(w), walker.requeue(w, %s::jsonb) FROM walker.workers AS w WHERE id = %s"
    connection.execute(sql, [offers, request.id])
    settings = run.settings | {"allowLoops": request.wanted.settings["allowLoops"]}
    connection.execute("UPDATE walker.crawls SET terms = %s WHERE id = %s", [toJSON(settings), run.id])


def _factsWith(connection: Connection, crawl: int, prefixes: Sequence[str]) -> list[str]:
    sql = "SELECT fact FROM walker.facts WHERE crawl = %s AND fact ^@ ANY (%s)"
    return [fact for (fact,) in connection.execute(sql, [crawl, [f'["{prefix}' for prefix in prefixes]])]


def _create(connection: Connection, name: str, run: Run, facts: list[str]) -> None:
    sql = f"""INSERT INTO walker.crawls (name, targets, terms, max_depth, {_LIMIT_COLUMNS}, is_auto, started_at, facts)
              VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, walker.now(), 1) RETURNING id"""
    values = [name, toJSON(run.targets), toJSON(run.settings), run.settings["maxDepth"]]
    (crawl,) = connection.execute(sql, [*values, *_columnsOf(run.limits)]).fetchall()[0]
    sql = "INSERT INTO walker.added_targets (key, url, crawl) SELECT *, %s FROM unnest(%s::uuid[], %s::text[])"
    connection.execute(sql, [crawl, [keyOf(crawl, url) for url in run.addedTargets], run.addedTargets])
    # They are fact number 1, from no worker, so every worker is told of them.
    sql = """INSERT INTO walker.facts (key, crawl, number, worker, fact)
             SELECT key, %s, 1, %s, fact FROM unnest(%s::uuid[], %s::text[]) AS _(key, fact)"""
    connection.execute(sql, [crawl, UUID(int=0), [keyOf(crawl, json.loads(fact)[0]) for fact in facts], facts])


def _setLimits(connection: Connection, crawl: int, limits: StoredSettings) -> None:
    hosts = "ARRAY(SELECT key FROM walker.hosts WHERE crawl = %s)"
    connection.execute(f"SELECT walker.lock_hosts(%s, {hosts})", [crawl, crawl])
    sql = f"UPDATE walker.crawls SET ({_LIMIT_COLUMNS}, is_auto, full_at) = (%s, %s, %s, %s, %s, %s, 0) WHERE id = %s"
    connection.execute(sql, [*_columnsOf(limits), crawl])
    connection.execute(f"SELECT walker.update_hosts(c, {hosts}) FROM walker.crawls AS c WHERE id = %s", [crawl, crawl])


def _columnsOf(limits: StoredSettings) -> list[object]:
    settings = Settings(**limits)
    return [int(settings.perHost), *(limits[name] for name in LIMITS[1:]), settings.isPerHostAuto]


def _setAside(connection: Connection, status: CrawlStatus) -> None:
    connection.execute("DELETE FROM walker.workers WHERE crawl = %s", [status.run.id])
    connection.execute("UPDATE walker.crawls SET name = name || %s WHERE id = %s", [_LAST_GOOD, status.run.id])


def _delete(connection: Connection, crawl: int) -> None:
    # Its workers go first, so that one that wakes just now can add nothing.
    for table in ("workers", *_TABLES):
        connection.execute(f"DELETE FROM walker.{table} WHERE crawl = %s", [crawl])
    connection.execute("DELETE FROM walker.crawls WHERE id = %s", [crawl])


def _read(connection: Connection, name: str) -> CrawlStatus | None:
    row = connection.execute(
        f"""SELECT id, started_at, changed_at, walker.ending(c), targets, terms, {_LIMIT_COLUMNS},
                   queued, leased, downloaded, failed, pages, to_jsonb(c) -> 'is_auto'
            FROM walker.crawls AS c WHERE name = %s""",
        [name],
    ).fetchone()
    if row is None:
        return None
    number, startedAt, changedAt, ending, targets, settings = row[:6]
    rows = connection.execute(
        """SELECT name, CASE WHEN state = 'working' AND seen_at + lease_time < walker.now() THEN 'lost' ELSE state END,
                  ending, finished, (SELECT count(*) FROM walker.queue WHERE worker = w.id),
                  seen_at - joined_at, walker.now() - seen_at
           FROM walker.workers AS w WHERE crawl = %s ORDER BY joined_at""",
        [number],
    )
    workers = [Worker(*each) for each in rows]
    if changedAt is None:
        ending = None  # its targets are yet to be queued
    if ending is None and workers and all(worker.state != "working" for worker in workers):
        last = min(workers, key=lambda worker: worker.silent)
        ending = None if last.ending in ("exhausted", "max-pages") else last.ending  # only the counts can say those
    endedAt = timestamp(changedAt or startedAt) if ending else None
    added = [url for batch in batchesOf(connection, "added_targets", ["url"], number, "place") for (url,) in batch]
    targets, limits = list(dict.fromkeys(json.loads(targets) + added)), dict(zip(LIMITS, row[6:11], strict=True))
    if row[-1]:  # an earlier format has no such column
        limits["perHost"] = "auto"
    run = Run(number, timestamp(startedAt), endedAt, ending, targets, json.loads(settings), limits, added)
    return CrawlStatus(name, run, workers, *row[11:-1])


def droppedFor(database: Database, crawl: int, reasons: Sequence[str]) -> list[str]:
    """The URLs that have left the queue with no result, and were skipped for one of `reasons`."""
    sql = """SELECT url FROM walker.skips JOIN walker.seen USING (key, crawl)
             WHERE crawl = %(crawl)s AND reason = ANY(%(reasons)s)
             AND NOT EXISTS (SELECT FROM walker.queue WHERE queue.key = skips.key)
             EXCEPT SELECT url FROM walker.results WHERE crawl = %(crawl)s AND tag IS NULL"""
    with database.connected() as connection:
        return [url for (url,) in connection.execute(sql, {"crawl": crawl, "reasons": list(reasons)})]
