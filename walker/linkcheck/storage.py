"""What a check keeps in a crawl file, in tables that a crawl never looks at. Every call blocks."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeAlias

from walker.errors import StoreError
from walker.linkcheck.answers import Answer
from walker.model.link import Refusal
from walker.store.sqlite.database import explained
from walker.store.sqlite.reader import StoredCrawl

#: A URL, and a fragment or nothing.
Target: TypeAlias = tuple[str, str]

_TABLES = """
    CREATE TABLE IF NOT EXISTS check_answers (
        url TEXT PRIMARY KEY, run INTEGER NOT NULL, with_crawl INTEGER NOT NULL, answer TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS check_skips (
        url TEXT PRIMARY KEY, run INTEGER NOT NULL, rule TEXT NOT NULL, reason TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS check_faults (url TEXT, fragment TEXT, since TEXT NOT NULL, PRIMARY KEY (url, fragment));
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


def writeAnswers(path: str, run: int, answers: Iterable[Answer], withCrawl: bool) -> None:
    rows = [(answer.url, run, withCrawl, answer.toJSON()) for answer in answers]
    with _transaction(path) as database:
        database.executemany("REPLACE INTO check_answers VALUES (?, ?, ?, ?)", rows)


def writeConclusion(path: str, run: int, refusals: Mapping[str, Refusal], faults: Mapping[Target, str]) -> None:
    with _transaction(path) as database:
        database.execute("DELETE FROM check_answers WHERE run < ?", [run])
        database.execute("DELETE FROM check_skips")
        skips = [(url, run, refusal.rule, refusal.reason) for url, refusal in refusals.items()]
        database.executemany("INSERT INTO check_skips VALUES (?, ?, ?, ?)", skips)
        database.execute("DELETE FROM check_faults")
        database.executemany("INSERT INTO check_faults VALUES (?, ?, ?)", [(*key, at) for key, at in faults.items()])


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
