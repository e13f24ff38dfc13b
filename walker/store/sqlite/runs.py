"""The runs in a crawl file."""

from __future__ import annotations

import json
import sqlite3
from dataclasses import replace

from walker.errors import UsageError
from walker.store.rows import toJSON
from walker.store.runs import IS_PAGE, Run, conflictWith, lastingFacts, startsAfresh
from walker.store.sqlite.past import prune, retire

_COLUMNS = "id, started_at, ended_at, ending, targets, settings, limits, added_targets"


def readRuns(database: sqlite3.Connection) -> list[Run]:
    """Every run, oldest first."""
    sql = f"SELECT {_COLUMNS} FROM runs ORDER BY id"
    return [Run(*(*row[:4], *map(json.loads, row[4:]))) for row in database.execute(sql)]


def hasPages(database: sqlite3.Connection, run: Run) -> bool:
    sql = f"SELECT is_past OR EXISTS (SELECT 1 FROM results WHERE run = ?1 AND {IS_PAGE}) FROM runs WHERE id = ?1"
    return bool(database.execute(sql, [run.id]).fetchone()[0])


def runToResume(database: sqlite3.Connection, path: str, wanted: Run, *, refresh: bool) -> Run | None:
    """The run to resume in place of `wanted`, or None to start that."""
    runs = readRuns(database)
    if not runs:
        return None
    conflict = conflictWith(runs[-1], wanted.targets, wanted.settings)
    if startsAfresh(runs[-1], conflict, refresh=refresh, hasPages=hasPages(database, runs[-1])):
        return None
    if conflict:
        raise UsageError(f"{path} holds another crawl: {conflict}. Add --refresh to start a new run")
    return runs[-1]


def startRun(database: sqlite3.Connection, new: Run, keep: int | None) -> Run:
    """Add a run, and delete those with no page and any but the last `keep`. The last finished one always stays."""
    runs = readRuns(database)
    useful = [run for run in runs if hasPages(database, run)]
    recent = {run.id for run in useful[-1:] + [run for run in useful if run.finished][-1:]}
    kept = recent.union(run.id for run in useful[1 - keep if keep else 0 :])
    if pruned := [run.id for run in runs if run.id not in kept]:
        prune(database, pruned)
    for (number,) in database.execute("SELECT id FROM runs WHERE is_past = 0").fetchall():
        if number not in recent:
            retire(database, number)
    for table in ("frontier", "checkpoints"):
        database.execute(f"DELETE FROM {table}")
    prefixes = toJSON(lastingFacts(runs[-1], new.settings) if runs else [])
    isLasting = "EXISTS (SELECT 1 FROM json_each(?) AS prefix WHERE facts.key GLOB prefix.value || '*')"
    database.execute(f"DELETE FROM facts WHERE NOT {isLasting}", [prefixes])
    new = replace(new, id=runs[-1].id + 1 if runs else 1)
    saveRun(database, new)
    return new


def saveRun(database: sqlite3.Connection, run: Run) -> None:
    values = map(toJSON, (run.targets, run.settings, run.limits, run.addedTargets))
    sql = f"REPLACE INTO runs ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    database.execute(sql, [run.id, run.startedAt, run.endedAt, run.ending, *values])
