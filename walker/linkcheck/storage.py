"""What a check keeps in a crawl file, in tables that a crawl never looks at. Its functions block."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from walker._util.threads import Threads
from walker.errors import StoreError
from walker.linkcheck.answers import Answer
from walker.model.link import Refusal
from walker.store.sqlite.database import explained
from walker.store.sqlite.reader import StoredCrawl

#: A URL, and a fragment or nothing.
Target: TypeAlias = tuple[str, str]

_WRITTEN_AT_ONCE = 200
_TABLES = """
    CREATE TABLE IF NOT EXISTS check_answers (
        url TEXT PRIMARY KEY, run INTEGER NOT NULL, with_crawl INTEGER NOT NULL, answer TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS check_skips (
        url TEXT PRIMARY KEY, run INTEGER NOT NULL, rule TEXT NOT NULL, reason TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS check_faults (url TEXT, fragment TEXT, since TEXT NOT NULL, PRIMARY KEY (url, fragment));
    CREATE TABLE IF NOT EXISTS check_history (run INTEGER PRIMARY KEY, faults TEXT NOT NULL);
"""


def readAnswers(stored: StoredCrawl, *, onlyWithCrawl: bool = False) -> list[Answer]:
    sql = "SELECT answer FROM check_answers WHERE run = ? AND with_crawl >= ?"
    try:
        return [Answer.fromJSON(text) for (text,) in _query(stored, sql, stored.run.id, onlyWithCrawl)]
    except (ValueError, TypeError) as error:
        raise StoreError(f"{stored.path} is damaged: {error}") from None


def readRefusals(stored: StoredCrawl) -> dict[str, Refusal]:
    rows = _query(stored, "SELECT url, rule, reason FROM check_skips WHERE run = ?", stored.run.id)
    return {url: Refusal(rule, reason) for url, rule, reason in rows}


def readFaults(stored: StoredCrawl) -> dict[Target, str]:
    """What failed in the last check that finished, and since when."""
    return {(url, fragment): since for url, fragment, since in _query(stored, "SELECT * FROM check_faults")}


def readFaultHistory(stored: StoredCrawl) -> dict[int, set[str]]:
    """By run: the targets that failed, with those that had failed before and were not known to be mended."""
    return {run: set(json.loads(faults)) for run, faults in stored.query("SELECT run, faults FROM check_history")}


def keepFaults(path: str, run: int, faults: Iterable[str]) -> None:
    """Add a run to the history that `readFaultHistory` reads."""
    with _transaction(path) as database:
        _keepFaults(database, run, faults)


def _keepFaults(database: sqlite3.Connection, run: int, faults: Iterable[str]) -> None:
    database.execute("DELETE FROM check_history WHERE run NOT IN (SELECT id FROM runs)")
    database.execute("REPLACE INTO check_history VALUES (?, ?)", [run, json.dumps(sorted(faults))])


class AnswerLog:
    """
    A check's writer.

    Writes a follow-up's answers in batches. Unless the crawl `isLive`, a file that can only be read is no error.
    """

    #: The id of the run that is being checked.
    run = 0

    def __init__(self, path: str, threads: Threads, *, isLive: bool) -> None:
        self._path = path
        self._threads = threads
        self._isLive = isLive
        self._excused = () if isLive else (StoreError,)
        self._unwritten: list[Answer] = []

    async def add(self, answer: Answer) -> None:
        self._unwritten.append(answer)
        if len(self._unwritten) >= _WRITTEN_AT_ONCE:
            await self.flush()

    async def flush(self) -> None:
        answers, self._unwritten = self._unwritten, []
        if answers:
            await self._threads.run(self._write, answers)

    def conclude(self, refusals: Mapping[str, Refusal], faults: Mapping[Target, str]) -> None:
        skips = [(url, self.run, refusal.rule, refusal.reason) for url, refusal in refusals.items()]
        since = [(*target, at) for target, at in faults.items()]
        with suppress(*self._excused), _transaction(self._path) as database:
            database.execute("DELETE FROM check_answers WHERE run < ?", [self.run])
            database.execute("DELETE FROM check_skips")
            database.executemany("INSERT INTO check_skips VALUES (?, ?, ?, ?)", skips)
            database.execute("DELETE FROM check_faults")
            database.executemany("INSERT INTO check_faults VALUES (?, ?, ?)", since)
            _keepFaults(database, self.run, (f"{url}#{fragment}" if fragment else url for url, fragment in faults))

    def _write(self, answers: Iterable[Answer]) -> None:
        rows = [(answer.url, self.run, self._isLive, answer.toJSON()) for answer in answers]
        with suppress(*self._excused), _transaction(self._path) as database:
            database.executemany("REPLACE INTO check_answers VALUES (?, ?, ?, ?)", rows)


def _query(stored: StoredCrawl, sql: str, *parameters: object) -> Iterable[tuple[str, ...]]:
    hasTables = list(stored.query("SELECT 1 FROM sqlite_master WHERE name = 'check_faults'"))
    return stored.query(sql, parameters) if hasTables else ()


@contextmanager
def _transaction(path: str) -> Iterator[sqlite3.Connection]:
    """It is short and takes no writer's lock, so a crawl may be writing to the file meanwhile."""
    address = f"{Path(path).absolute().as_uri()}?mode=rw"
    with explained(path, "write"), closing(sqlite3.connect(address, 30, uri=True, isolation_level=None)) as database:
        database.executescript(f"PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE; {_TABLES}")
        yield database
        database.execute("COMMIT")
