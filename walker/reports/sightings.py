"""What was last seen of each URL. A page that is down for one run hides those behind it, but they are still there."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from walker.store.reader import StoredCrawl
from walker.store.runs import Run

_RESULTS = """SELECT url, parent, status, error, location, content, digest
              FROM results LEFT JOIN contents ON contents.id = content WHERE run = ?"""


class Sighting(NamedTuple):
    run: Run
    parent: str | None
    status: int | None
    error: str | None
    location: str | None
    #: Of a page that is down, what it held when it last worked.
    content: int | None
    digest: str | None

    @property
    def works(self) -> bool:
        return self.error in (None, "too-large") and (self.status or 0) < 400

    @property
    def isDown(self) -> bool:
        """It failed, but did not say that it is gone."""
        return not self.works and self.status not in (404, 410)


def lastSeen(stored: StoredCrawl, runs: Iterable[Run]) -> dict[str, Sighting]:
    """As of the last of `runs`, which are oldest first."""
    known: dict[str, Sighting] = {}
    for run in runs:
        known = updated(known, stored, run)
    return known


def updated(known: dict[str, Sighting], stored: StoredCrawl, run: Run) -> dict[str, Sighting]:
    """What `run` saw, and all of `known` that it could not have seen."""
    seen = {url: Sighting(run, *row) for url, *row in stored.query(_RESULTS, [run.id])}
    if not known:
        return seen
    refused = {url for (url,) in stored.query("SELECT url FROM skips WHERE run = ?", [run.id])}
    missed = [url for url in known if url not in seen]
    hidden = {url: known[url] for url in missed if not run.finished or _wasOutOfSight(url, known, seen, refused)}
    down = {url: now._replace(content=known[url].content) for url, now in seen.items() if now.isDown and url in known}
    return seen | hidden | down


def _wasOutOfSight(url: str, known: dict[str, Sighting], seen: dict[str, Sighting], refused: set[str]) -> bool:
    """Whether the way to `url` was refused or down this time."""
    passed = set()
    step: str | None = url
    while step in known and step not in seen and step not in refused and step not in passed:
        passed.add(step)
        step = known[step].parent
    if step not in seen:
        return step in refused
    # A site that is down may redirect to a page that says so.
    while step not in passed and (onward := (seen[step].location or "").partition("#")[0]) in seen:
        passed.add(step)
        step = onward
    return seen[step].isDown
