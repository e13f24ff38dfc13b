"""The runs in a crawl file, and whether a command goes on with the last or starts the next."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from walker.errors import UsageError
from walker.store.rows import toJSON
from walker.store.settings import disagreement

IS_PAGE = "(error IS NULL AND (status < 300 OR status = 304))"

_LIMITS = ("max-pages", "max-time", "idle")


@dataclass(frozen=True)
class Run:
    id: int
    startedAt: str
    endedAt: str | None
    #: As in `Stats`. None while it is going on, or if its process was killed.
    ending: str | None
    targets: list[str]
    settings: dict[str, Any]

    @property
    def finished(self) -> bool:
        return self.ending == "exhausted"


def readRuns(database: sqlite3.Connection) -> list[Run]:
    """Oldest first."""
    rows = database.execute("SELECT id, started_at, ended_at, ending, targets, settings FROM runs ORDER BY id")
    return [Run(*row[:4], json.loads(row[4]), json.loads(row[5])) for row in rows]  # type: ignore[call-arg]


def hasPages(database: sqlite3.Connection, run: Run) -> bool:
    return database.execute(f"SELECT 1 FROM results WHERE run = ? AND {IS_PAGE}", (run.id,)).fetchone() is not None


def runToResume(
    database: sqlite3.Connection, path: str, targets: Sequence[str], terms: dict[str, Any], *, refresh: bool
) -> Run | None:
    """
    The run to go on with, or None to start one.

    ``--refresh`` too goes on with a run that was cut off, so that the same command always resumes.
    """
    runs = readRuns(database)
    if not runs:
        return None
    last = runs[-1]
    difference = disagreement(last.settings, terms)
    if targets and (missing := sorted(set(last.targets).difference(targets))):
        difference = f"its target {missing[0]} is no longer given"
    if (refresh and (difference or last.finished or last.ending in _LIMITS)) or not hasPages(database, last):
        return None
    if difference:
        raise UsageError(f"{path} holds another crawl: {difference}. Add --refresh to start a new run")
    return last


def startRun(database: sqlite3.Connection, now: str, targets: Sequence[str], terms: dict[str, Any], keep: int) -> int:
    """Also prunes: runs that gave no page, and all but the last `keep`. The last finished one always stays."""
    runs = readRuns(database)
    useful = [run for run in runs if hasPages(database, run)]
    kept = {run.id for run in useful[max(0, len(useful) - keep + 1) :]}
    kept.update([run.id for run in useful if run.finished][-1:])
    if pruned := [(run.id,) for run in runs if run.id not in kept]:
        for statement in ("results WHERE run", "skips WHERE run", "runs WHERE id"):
            database.executemany(f"DELETE FROM {statement} = ?", pruned)
        database.execute("DELETE FROM contents WHERE id NOT IN (SELECT content FROM results WHERE content NOT NULL)")
    for table in ("frontier", "facts", "checkpoints"):
        database.execute(f"DELETE FROM {table}")
    number = runs[-1].id + 1 if runs else 1
    database.execute(
        "INSERT INTO runs VALUES (?, ?, NULL, NULL, ?, ?)", (number, now, toJSON(list(targets)), toJSON(terms))
    )
    return number
