"""The crawls in a database: how each stands, and whether a worker joins one or starts it afresh. It blocks."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from walker.errors import StoreError, UsageError
from walker.model.record import timestamp
from walker.model.settings import Settings
from walker.store.rows import toJSON
from walker.store.runs import Run
from walker.store.settings import disagreement

if TYPE_CHECKING:
    from psycopg import Connection

    from walker.store.postgres.database import Database

DEFAULT_NAME = "default"

#: The settings that hold over all workers, in the order of `_LIMIT_COLUMNS`. They may change while none works.
_LIMITS = ("perHost", "delay", "rate", "burst", "maxPages")
_LIMIT_COLUMNS = "per_host, delay, rate, burst, max_pages"
_TABLES = ("hosts", "seen", "queue", "results", "skips", "facts", "checkpoints")
_LONGEST_NAME = 100
_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Worker:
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
class Standing:
    name: str
    run: Run
    limits: dict[str, Any]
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
class Applicant:
    """A worker that wants to join."""

    crawl: str
    targets: Sequence[str]
    settings: Settings
    terms: dict[str, Any]
    leaseTime: float
    refresh: bool
    id: UUID = field(default_factory=uuid4)


def checkName(name: str) -> str:
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise UsageError(f"the name of a crawl is 1 to {_LONGEST_NAME} printable characters")
    return name


def limitsOf(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in _LIMITS}


def namesIn(database: Database) -> list[str]:
    """Raises `StoreError` if it holds no crawl."""
    with database.connected() as connection:
        rows = connection.execute("SELECT name FROM walker.crawls ORDER BY name") if database.hasTables() else ()
        if names := [name for (name,) in rows]:
            return names
    raise StoreError(f"{database.name} holds no crawl yet: give `walker crawl` a URL to start from")


def standingOf(database: Database, name: str) -> Standing:
    """Raises `StoreError` if there is no such crawl."""
    checkName(name)
    names = namesIn(database)
    with database.connected() as connection:
        if standing := _read(connection, name):
            return standing
    raise StoreError(f"{database.name} holds no crawl named {name}: --crawl takes {', '.join(names[:_NAMES_SHOWN])}")


def join(database: Database, applicant: Applicant) -> Standing:
    """Add a worker to a crawl, which is made if need be. Returns the crawl as the worker found it."""
    limits = limitsOf(applicant.settings)
    with database.alone() as connection:
        # It is there already if the answer to an earlier try was lost.
        connection.execute("DELETE FROM walker.workers WHERE id = %s", [applicant.id])
        standing = _read(connection, applicant.crawl)
        targets = applicant.targets or (standing.run.targets if standing else [])
        if standing and not applicant.targets:
            limits = {**standing.limits, **_chosenLimits(applicant.settings)}
        if standing and _isReplaced(standing, applicant, f"the crawl {applicant.crawl} in {database.name}"):
            _delete(connection, standing.run.id)
            standing = None
        if standing is None:
            connection.execute(
                f"""INSERT INTO walker.crawls (name, targets, terms, max_depth, {_LIMIT_COLUMNS}, started_at)
                    VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, walker.now())""",
                [
                    *(applicant.crawl, toJSON(targets), toJSON(applicant.terms)),
                    *(applicant.settings.maxDepth, *limits.values()),
                ],
            )
        elif not standing.isBusy and limits != standing.limits:
            _setLimits(connection, standing.run.id, limits)
        connection.execute(
            """INSERT INTO walker.workers (id, crawl, name, lease_time, joined_at, seen_at)
               SELECT %s, id, %s, %s, walker.now(), walker.now() FROM walker.crawls WHERE name = %s""",
            [applicant.id, f"{socket.gethostname()}:{os.getpid()}", applicant.leaseTime, applicant.crawl],
        )
        return standing or standingOf(database, applicant.crawl)


def _isReplaced(standing: Standing, applicant: Applicant, label: str) -> bool:
    """As for a crawl file, but never under a worker. Raises if it can be neither replaced nor joined."""
    run, terms = standing.run, applicant.terms
    difference = _otherTargets(run.targets, applicant.targets) or disagreement(run.settings, terms)
    if standing.isBusy:
        if difference := difference or disagreement(standing.limits, _chosenLimits(applicant.settings)):
            raise UsageError(f"{label} is being crawled on other terms: {difference}. Name another with --crawl")
        return False
    isOver = run.ending in ("exhausted", "max-pages", "max-time", "idle")
    if not standing.pages or (applicant.refresh and (difference or isOver)):
        return True
    if difference:
        raise UsageError(f"{label} has other terms: {difference}. Name another with --crawl, or add --refresh")
    return False


def _otherTargets(stored: Sequence[str], given: Sequence[str]) -> str | None:
    if extra := sorted(set(given).difference(stored)):
        return f"{extra[0]} is not one of its targets"
    missing = sorted(set(stored).difference(given))
    return f"its target {missing[0]} is not given" if given and missing else None


def _chosenLimits(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in limitsOf(settings).items() if value != getattr(Settings, name)}


def _setLimits(connection: Connection[Any], crawl: int, limits: Mapping[str, Any]) -> None:
    hosts = "ARRAY(SELECT key FROM walker.hosts WHERE crawl = %s)"
    connection.execute(f"SELECT walker.lock_hosts(%s, {hosts})", [crawl, crawl])
    sql = f"UPDATE walker.crawls SET ({_LIMIT_COLUMNS}, full_at) = (%s, %s, %s, %s, %s, 0) WHERE id = %s"
    connection.execute(sql, [*(limits[name] for name in _LIMITS), crawl])
    connection.execute(f"SELECT walker.refile(c, {hosts}) FROM walker.crawls AS c WHERE id = %s", [crawl, crawl])


def _delete(connection: Connection[Any], crawl: int) -> None:
    # Its workers go first, so that one that wakes just now can add nothing.
    for table in ("workers", *_TABLES):
        connection.execute(f"DELETE FROM walker.{table} WHERE crawl = %s", [crawl])
    connection.execute("DELETE FROM walker.crawls WHERE id = %s", [crawl])


def _read(connection: Connection[Any], name: str) -> Standing | None:
    row = connection.execute(
        f"""SELECT id, started_at, changed_at, walker.ending(c), targets, terms, {_LIMIT_COLUMNS},
                   queued, leased, downloaded, failed, pages
            FROM walker.crawls AS c WHERE name = %s""",
        [name],
    ).fetchone()
    if row is None:
        return None
    number, startedAt, changedAt, ending, targets, terms = row[:6]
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
    run = Run(number, timestamp(startedAt), endedAt, ending, json.loads(targets), json.loads(terms))
    return Standing(name, run, dict(zip(_LIMITS, row[6:11], strict=True)), workers, *row[11:])
