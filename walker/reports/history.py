"""What was last seen of each URL. A page that is down for one run hides those behind it, but they are still there."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from walker.model.link import Link
from walker.store.rows import StoredLinks
from walker.store.runs import Run
from walker.store.sqlite.reader import StoredCrawl

_RESULTS = """SELECT url, status, error, location, content, digest
              FROM results LEFT JOIN contents ON contents.id = content WHERE run = ?"""
_CUT_SHORT = "SELECT url, rule FROM skips WHERE run = ? AND url = parent AND reason = 'limit'"


class Sighting(NamedTuple):
    run: Run
    status: int | None
    error: str | None
    location: str | None
    content: int | None
    digest: str | None
    #: Where this one did not show all of the page, the last that did.
    whole: Sighting | None = None

    @property
    def works(self) -> bool:
        return self.error in (None, "too-large") and (self.status or 0) < 400

    def links(self, stored: StoredCrawl) -> list[Link]:
        """As they were when the page was last seen whole."""
        source = self.whole or self
        found = [Link(source.location, kind="redirect")] if source.location else []
        for kept in stored.query("SELECT links, invalid_links FROM contents WHERE id = ?", [source.content]):
            links = StoredLinks(*kept)
            found += [*links, *links.invalid]
        return found


def cutShortIn(stored: StoredCrawl, run: Run) -> dict[str, str]:
    """The pages whose links are known only in part, each with the reason."""
    return dict(stored.query(_CUT_SHORT, [run.id]))


def lastSeen(stored: StoredCrawl, runs: Iterable[Run]) -> dict[str, Sighting]:
    """As of the last of `runs`, which are oldest first."""
    known: dict[str, Sighting] = {}
    for run in runs:
        known = updated(known, stored, run)
    return known


def updated(known: dict[str, Sighting], stored: StoredCrawl, run: Run) -> dict[str, Sighting]:
    """What `run` saw, and all of `known` that it could not have seen."""
    seen = {url: Sighting(run, *row) for url, *row in stored.query(_RESULTS, [run.id])}
    cutShort = cutShortIn(stored, run)
    obscured = [url for url in known if url in seen and (url in cutShort or _isDown(url, seen))]
    seen |= {url: seen[url]._replace(whole=known[url].whole or known[url]) for url in obscured}
    if not run.finished:
        return known | seen
    missed = known.keys() - seen.keys()
    refused = missed.intersection(url for (url,) in stored.query("SELECT url FROM skips WHERE run = ?", [run.id]))
    missed -= refused
    hidden = [*obscured, *refused]
    for url in hidden:
        behind = missed.intersection(link.url for link in known[url].links(stored)) if missed else set()
        missed -= behind
        hidden += behind
    return {url: known[url] for url in hidden} | seen


def _isDown(url: str, seen: dict[str, Sighting]) -> bool:
    """Whether it failed without saying that it is gone, or now redirects to a page that did."""
    passed = set()
    while url not in passed and (onward := (seen[url].location or "").partition("#")[0]) in seen:
        passed.add(url)
        url = onward
    return not seen[url].works and seen[url].status not in (404, 410)
