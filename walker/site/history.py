"""
A crawl over time: what each run counted, and what was last seen of each URL.

A page that is down for one run hides those behind it, but they are still there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from walker.document import media
from walker.model.link import Link
from walker.model.stats import Stats
from walker.site.coverage import Coverage
from walker.store.rows import StoredLinks, Values
from walker.store.runs import IS_PAGE, Run
from walker.store.sqlite.reader import StoredCrawl

_RESULTS = """SELECT url, status, error, location, content, digest, headers, content_type
              FROM results LEFT JOIN contents ON contents.id = content WHERE run = ?"""
_COUNTS = f"""SELECT count(*) FILTER (WHERE {IS_PAGE}), count(*) FILTER (WHERE error NOT NULL OR status >= 400)
              FROM results WHERE run = ?"""
_OUTCOMES = "SELECT status, error, count(*), total(size) FROM records GROUP BY 1, 2"
_TIMELINE = """
    SELECT CAST(strftime('%s', fetched_at) + elapsed AS INTEGER),
           CASE WHEN error NOT NULL THEN 'failed' WHEN status = 304 THEN '2xx' ELSE (status / 100) || 'xx' END, count(*)
    FROM results WHERE id > ? AND +run = ? GROUP BY 1, 2"""


class LastResult(NamedTuple):
    """A URL's result in the last run that saw it."""

    run: Run
    status: int | None
    error: str | None
    location: str | None
    content: int | None
    digest: str | None
    #: As JSON.
    headers: str | None
    contentType: str | None
    #: Where this one did not show all of the page, the last that did.
    whole: LastResult | None = None

    @property
    def works(self) -> bool:
        return self.error in (None, "too-large") and (self.status or 0) < 400

    @property
    def isHTML(self) -> bool:
        return self.contentType in media.HTML

    @property
    def outcome(self) -> str:
        """Its error, or else its status."""
        return self.error or str(200 if self.status == 304 else self.status)

    def links(self, stored: StoredCrawl) -> list[Link]:
        """As they were when the page was last seen whole."""
        source = self.whole or self
        found = [Link(source.location, kind="redirect")] if source.location else []
        for kept in stored.query("SELECT links, invalid_links FROM contents WHERE id = ?", [source.content]):
            links = StoredLinks(*kept)
            found += [*links, *links.invalid]
        return found


def lastSeen(stored: StoredCrawl, runs: Iterable[Run]) -> dict[str, LastResult]:
    """As of the last of `runs`, which are oldest first."""
    known: dict[str, LastResult] = {}
    for run in runs:
        known = updated(known, stored, run, lambda result: (link.url for link in result.links(stored)))
    return known


def updated(
    known: dict[str, LastResult], stored: StoredCrawl, run: Run, linksOf: Callable[[LastResult], Iterable[str]]
) -> dict[str, LastResult]:
    """What `run` saw, and all of `known` that it could not have seen. `linksOf` reads the links of one of those."""
    seen = {url: LastResult(run, *row) for url, *row in stored.query(_RESULTS, [run.id])}
    cutShort = Coverage(stored, run).unread
    obscured = [url for url in known if url in seen and (url in cutShort or _isDown(url, seen))]
    seen |= {url: seen[url]._replace(whole=known[url].whole or known[url]) for url in obscured}
    if not run.finished:
        return known | seen
    missed = known.keys() - seen.keys()
    refused = missed.intersection(url for (url,) in stored.query("SELECT url FROM skips WHERE run = ?", [run.id]))
    missed -= refused
    hidden = [*obscured, *refused]
    for url in hidden:
        behind = missed.intersection(linksOf(known[url])) if missed else set()
        missed -= behind
        hidden += behind
    return {url: known[url] for url in hidden} | seen


def _isDown(url: str, seen: dict[str, LastResult]) -> bool:
    """Whether it failed without saying that it is gone, or now redirects to a page that did."""
    passed = set()
    while url not in passed and (onward := (seen[url].location or "").partition("#")[0]) in seen:
        passed.add(url)
        url = onward
    return not seen[url].works and seen[url].status not in (404, 410)


def countsOf(stored: StoredCrawl, run: Run) -> tuple[int, int]:
    """How many of a run's results are pages, and how many are failures."""
    pages, failed = next(stored.query(_COUNTS, [run.id]))
    return pages, failed


def statsOf(stored: StoredCrawl) -> Stats:
    """The counters of the latest run."""
    stats = Stats()
    for status, error, count, size in stored.query(_OUTCOMES):
        stats.outcomes[error or status] += count
        stats.size += int(size)
        if error or status >= 400:
            stats.failed += count
        else:
            stats.downloaded += count
    for reason, count in stored.query("SELECT reason, count(*) FROM skipped GROUP BY 1"):
        stats.skippedBy[reason] = Counter({"any rule": count})
    (stats.queued,) = next(stored.query("SELECT count(*) FROM frontier WHERE state < 2"))
    return stats


def timelineOf(stored: StoredCrawl, after: int) -> tuple[list[Values], int]:
    """The latest run's results whose ids are above `after`, counted by second and class of status, and the last id."""
    (last,) = next(stored.query("SELECT ifnull(max(id), 0) FROM results"))
    return list(stored.query(_TIMELINE, [after, stored.run.id])), last


def retryableIn(stored: StoredCrawl) -> int:
    """How many URLs have failed for now, and would be tried again by a resume."""
    return int(next(stored.query("SELECT count(*) FROM frontier WHERE state = 3"))[0])
