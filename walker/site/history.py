"""
A crawl over time: what each run counted, and what was last seen of each URL.

A page that is down for one run hides those behind it, but they are still there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

from walker.document import media
from walker.errors import UsageError
from walker.model import urls
from walker.model.link import Link
from walker.model.stats import Stats
from walker.site.coverage import Coverage
from walker.site.model import Site
from walker.store.rows import StoredLinks, Values
from walker.store.runs import COUNTS, IS_PAGE, Run
from walker.store.sqlite.reader import StoredCrawl

#: The most earlier runs that are read to learn what one could not see.
_MOST_RECALLED = 5
_UNLINKED = "no longer linked"
_DIGEST = "(SELECT digest FROM contents WHERE id = content)"
_UNREAD = """ifnull((SELECT unread FROM contents WHERE id = content),
                    (SELECT unread FROM past_contents WHERE id = content))"""
_FIELDS = f"status, error, location, content, {_DIGEST}, headers, content_type, title, fetched_at"
_LAST_WHOLE = f"SELECT max(run) FROM kept_results WHERE url = ? AND run < ? AND {IS_PAGE} AND {_UNREAD} = ''"
_REFUSED = """SELECT url FROM skips WHERE run = ? AND (
                  EXISTS (SELECT 1 FROM past_answers WHERE url = skips.url)
                  OR EXISTS (SELECT 1 FROM results WHERE url = skips.url
                             AND run IN (SELECT id FROM runs WHERE is_past = 0)))"""
_OUTCOMES = "SELECT status, error, count(*), total(size) FROM records GROUP BY 1, 2"
_TIMELINE = """
    SELECT CAST(strftime('%s', fetched_at) + elapsed AS INTEGER),
           CASE WHEN error NOT NULL THEN 'failed' WHEN status = 304 THEN '2xx' ELSE (status / 100) || 'xx' END, count(*)
    FROM results WHERE id > ? AND +run = ? GROUP BY 1, 2"""


class LastResult(NamedTuple):
    """A URL's result in the last run that saw it."""

    run: Run
    status: int | None = None
    error: str | None = None
    location: str | None = None
    content: int | None = None
    #: None if the page has changed since.
    digest: str | None = None
    #: As JSON.
    headers: str | None = None
    contentType: str | None = None
    title: str | None = None
    fetchedAt: str = ""
    #: Where this one did not show all of the page, the last that did.
    whole: LastResult | None = None

    @property
    def works(self) -> bool:
        return self.error in (None, "too-large") and (self.status or 0) < 400

    @property
    def isGone(self) -> bool:
        return self.status in (404, 410) or self.error == _UNLINKED

    @property
    def hasBody(self) -> bool:
        return self.works and self.content is not None and not self.location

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
        if source.content:
            content = stored.content(source.content)
            links = StoredLinks(content.links, content.invalid_links)
            found += [*links, *links.invalid]
        return found


class Past:
    """What each URL gave in every run."""

    def __init__(self, stored: StoredCrawl) -> None:
        self._stored = stored
        self._hiddenIn = cache(self._findHidden)

    def urls(self) -> list[str]:
        return [url for (url,) in self._stored.query("SELECT url FROM results UNION SELECT url FROM past_answers")]

    def has(self, url: str) -> bool:
        return any(self._stored.query("SELECT 1 FROM kept_results WHERE url = ?", [url]))

    def find(self, address: str) -> str:
        """A URL as someone types it, which may be a path. Raises `UsageError` if no run has requested it."""
        for url in filter(self.has, Site(self._stored).spellingsOf(address)):
            return url
        raise UsageError(f"no run has requested {urls.withoutUserinfo(address)}: `walker why` says why not")

    def resultsOf(self, url: str) -> list[LastResult]:
        """Oldest first. A page has an error if it was read in part, and in the run that lost its last link."""
        sql = f"SELECT run, {_UNREAD}, {_FIELDS} FROM kept_results WHERE url = ?"
        rows = {run: row for run, *row in self._stored.query(sql, [url])}
        results: list[LastResult] = []
        for run in self._stored.runs:
            if run.id in rows:
                unread, *fields = rows[run.id]
                result = LastResult(run, *fields)
                results.append(result._replace(error=f"not read whole: {unread}") if unread else result)
            elif results and not results[-1].isGone and run.finished and url not in self._hiddenIn(run.id):
                results.append(LastResult(run, error=_UNLINKED, fetchedAt=run.startedAt))
        return results

    def _findHidden(self, number: int) -> set[str]:
        """The URLs that a run did not request, although they may still be there."""
        run = next(each for each in self._stored.runs if each.id == number)
        return {url for url, last in lastSeen(self._stored, run).items() if last.run is not run}


def firstFetchOf(stored: StoredCrawl, url: str, content: int | None) -> float:
    """When a URL first gave a version, which a cache may have gone on serving since."""
    sql = "SELECT strftime('%s', min(fetched_at)) FROM kept_results WHERE url = ? AND content IS ?"
    return float(next(stored.query(sql, [url, content]))[0])


def lastSeen(stored: StoredCrawl, run: Run) -> dict[str, LastResult]:
    """What `run` saw, and what earlier runs saw of the pages that it could not."""
    seen = _resultsOf(stored, run)
    refused = (url for (url,) in stored.query(_REFUSED, [run.id]) if url not in seen)
    obscured = {*(url for url in seen if _isDown(url, seen)), *Coverage(stored, run).unread, *refused}
    numbers = {number for url in obscured for (number,) in stored.query(_LAST_WHOLE, [url, run.id])}
    if not run.finished:
        numbers.update([each.id for each in stored.runs if each.id < run.id and each.finished][-1:])
    known: dict[str, LastResult] = {}
    for earlier in [each for each in stored.runs if each.id in numbers][-_MOST_RECALLED:]:
        known = updated(known, stored, earlier, partial(_linksOf, stored))
    return updated(known, stored, run, partial(_linksOf, stored)) if known else seen


def updated(
    known: dict[str, LastResult], stored: StoredCrawl, run: Run, linksOf: Callable[[LastResult], Iterable[str]]
) -> dict[str, LastResult]:
    """What `run` saw, and all of `known` that it could not have seen. `linksOf` reads the links of one of those."""
    seen, cutShort = _resultsOf(stored, run), Coverage(stored, run).unread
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


def _resultsOf(stored: StoredCrawl, run: Run) -> dict[str, LastResult]:
    rows = stored.query(f"SELECT url, {_FIELDS} FROM {stored.tableOf(run)} WHERE run = ?", [run.id])
    return {url: LastResult(run, *row) for url, *row in rows}


def _linksOf(stored: StoredCrawl, result: LastResult) -> Iterable[str]:
    return (link.url for link in result.links(stored))


def _isDown(url: str, seen: dict[str, LastResult]) -> bool:
    """Whether it failed without saying that it is gone, or now redirects to a page that did."""
    passed = set()
    while url not in passed and (onward := (seen[url].location or "").partition("#")[0]) in seen:
        passed.add(url)
        url = onward
    return not seen[url].works and not seen[url].isGone


def countsOf(stored: StoredCrawl, run: Run) -> tuple[int, int]:
    """How many of a run's results are pages, and how many are failures."""
    kept = "SELECT pages, failed FROM runs WHERE id = ?1 AND is_past"
    pages, failed = next(stored.query(f"{kept} UNION ALL SELECT {COUNTS} FROM results WHERE run = ?1", [run.id]))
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
