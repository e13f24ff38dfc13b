"""
The tables in which a link check and an audit keep their results. A crawl never reads them.

``check_answers``  the reply to each request that the check added to the crawl
``check_skips``    the URLs that the check did not request, and why
``check_faults``   when each finding of the last check was first seen
``check_history``  the links that failed in each run; only the run's own check writes it
``check_reports``  the latest run's report, so that viewing it costs no pass over the links
``audit_reports``  the audits of the last few runs, which also tell which issues are new

Every function blocks. A write is one short transaction, so a crawl may be writing to the file meanwhile.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

from walker._util import zstd
from walker._util.jsontext import JSONObject, pack, unpack
from walker.errors import StoreError
from walker.model.link import Refusal
from walker.store.sqlite.database import transaction
from walker.store.sqlite.reader import StoredCrawl

_Reports: TypeAlias = Literal["check_reports", "audit_reports"]
#: How many seconds a report waits for its turn to be written.
_PATIENCE = 1.0


def readReplies(stored: StoredCrawl, *, onlyWithCrawl: bool = False) -> Iterator[JSONObject]:
    """The latest run's replies. `onlyWithCrawl` leaves out those of checks that were made of the file later."""
    sql = "SELECT answer FROM check_answers WHERE run = ? AND with_crawl >= ?"
    return (unpack(reply) for (reply,) in stored.query(sql, [stored.run.id, onlyWithCrawl]))


def readReply(stored: StoredCrawl, url: str) -> JSONObject | None:
    """What `url` answered to a check of the latest run. Its ``status``, ``error`` and ``location`` may be absent."""
    rows = stored.query("SELECT answer FROM check_answers WHERE url = ? AND run = ?", [url, stored.run.id])
    return next((unpack(reply) for (reply,) in rows), None)


def checkedURLs(stored: StoredCrawl) -> set[str]:
    return {url for (url,) in stored.query("SELECT url FROM check_answers WHERE run = ?", [stored.run.id])}


def keepReplies(
    path: str, run: int, withCrawl: bool, replies: Iterable[JSONObject], refusals: Mapping[str, Refusal] | None
) -> None:
    """Add to a run's replies, and replace its refusals if they are given. Its kept report no longer holds."""
    rows = [(reply["url"], run, withCrawl, pack(reply)) for reply in replies]
    with transaction(path) as database:
        database.execute("DELETE FROM check_reports")
        database.executemany("REPLACE INTO check_answers VALUES (?, ?, ?, ?)", rows)
        if refusals is not None:
            skips = [(url, run, refusal.rule, refusal.reason) for url, refusal in refusals.items()]
            database.execute("DELETE FROM check_answers WHERE run < ?", [run])
            database.execute("DELETE FROM check_skips")
            database.executemany("INSERT INTO check_skips VALUES (?, ?, ?, ?)", skips)


def readRefusals(stored: StoredCrawl) -> dict[str, Refusal]:
    rows = stored.query("SELECT url, rule, reason FROM check_skips WHERE run = ?", [stored.run.id])
    return {url: Refusal(rule, reason) for url, rule, reason in rows}


def readFirstSeen(stored: StoredCrawl) -> dict[tuple[str, str], str]:
    """Map the URL and fragment of each finding of the last check to the time when it was first seen."""
    return {(url, fragment): since for url, fragment, since in stored.query("SELECT * FROM check_faults")}


def readReport(stored: StoredCrawl, table: _Reports, stamp: str) -> JSONObject | None:
    """The report that was kept under `stamp`, if there is one."""
    rows = stored.query(f"SELECT report FROM {table} WHERE run = ? AND stamp = ?", [stored.run.id, stamp])
    return next((unpack(zstd.decompress(report).decode()) for (report,) in rows), None)


def keepReport(stored: StoredCrawl, table: _Reports, stamp: str, report: JSONObject) -> None:
    """Keep a report if the file can be written at once. Otherwise it is made again when it is next needed."""
    packed = zstd.compress(pack(report).encode())
    with suppress(StoreError), transaction(stored.path, _PATIENCE) as database:
        database.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", [stored.run.id, stamp, packed])
        database.execute(f"DELETE FROM {table} WHERE run NOT IN (SELECT id FROM runs WHERE NOT is_past)")


def keepFirstSeen(path: str, firstSeen: Mapping[tuple[str, str], str]) -> None:
    with transaction(path) as database:
        database.execute("DELETE FROM check_faults")
        faults = [(*target, since) for target, since in firstSeen.items()]
        database.executemany("INSERT INTO check_faults VALUES (?, ?, ?)", faults)


def readFaultHistory(stored: StoredCrawl) -> dict[int, set[str]]:
    """Map each run to the links that failed in it, or had failed before and were not seen to be mended."""
    return {run: set(json.loads(faults)) for run, faults in stored.query("SELECT run, faults FROM check_history")}


def keepFaults(path: str, run: int, faults: Iterable[str]) -> None:
    """Write a run's entry in the history."""
    with transaction(path) as database:
        database.execute("DELETE FROM check_history WHERE run NOT IN (SELECT id FROM runs)")
        database.execute("REPLACE INTO check_history VALUES (?, ?)", [run, json.dumps(sorted(faults))])
