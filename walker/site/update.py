"""
Bringing the ``site_`` tables up to date.

Only the pages that changed are read, each into a `Summary`. What depends on other pages (redirects, canonical pages,
inlinks, depths and copies) is then worked out from the summaries, and only the rows that differ are written.

The update is made from the reader's snapshot into temporary tables, which hide the file's own from that reader alone.
So it waits for no lock, and needs no right to write. It is then saved in the file, if that can be done at once.
"""

from __future__ import annotations

import sqlite3
import sys
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from walker._util.jsontext import unpack
from walker._util.processes import mapInProcesses
from walker._util.progress import Progress, countedUpTo
from walker.document import media
from walker.document.blocks import READER_VERSION, isCurrent
from walker.document.meta import metaOf
from walker.errors import StoreError
from walker.model import urls
from walker.model.headers import Headers
from walker.model.link import ASSET_KINDS
from walker.model.response import isChallenge
from walker.model.visit import MAX_REDIRECTS
from walker.site.copies import findCopies
from walker.site.rows import PageRow
from walker.site.summaries import FOLLOW, LIST, LOAD, NAME, LinkKey, Summary, hashOf, idsIn, summarise
from walker.store.rows import Content, Values, reread, storable
from walker.store.runs import Run
from walker.store.sqlite.database import transaction
from walker.store.sqlite.past import revise
from walker.store.sqlite.reader import StoredCrawl

#: Raise the first number when a change to this package gives a crawl other rows. Every page is then read again.
VERSION = f"3.{READER_VERSION} {sys.byteorder}"
#: How many seconds a report waits for its turn to save what it has worked out.
PATIENCE = 1.0

_KEYS = {"site_state": "id", "site_pages": "url", "site_links": "id", "site_summaries": "url"}
_DOCUMENTS = frozenset({*media.HTML, "text/plain", media.PDF})
_SEARCH_ENGINES = ("robots", "googlebot", "bingbot")
_MOST_WORDS_OF_A_STUB = 50
_KEPT_AT_ONCE = 2000
_FEWEST_TO_LAG, _MOST_LAG = 2000, 0.05
_STATE = "SELECT version, stamp FROM site_state"
_RESULTS = """SELECT url, run, depth, parent, purpose, status, error, detail, location, content_type, size, title,
                     elapsed, fetched_at, headers, content, (SELECT digest FROM contents WHERE id = content)
              FROM {} WHERE run = ? ORDER BY id"""


class _Result(NamedTuple):
    url: str
    run: int
    depth: int
    parent: str | None
    purpose: str
    status: int | None
    error: str | None
    detail: str | None
    location: str | None
    contentType: str | None
    size: int | None
    title: str | None
    elapsed: float
    fetchedAt: str
    headers: str | None
    content: int
    digest: str | None


#: The rows of a table that are new or differ, and the keys of those that are gone.
_Change = tuple[list[Values], list[Values]]


def update(stored: StoredCrawl, runs: Sequence[Run], stamp: str, folder: str | None, progress: Progress | None) -> None:
    """Make the tables show `runs`, of which a later one's result for a URL replaces an earlier one's."""
    state = list(stored.query(_STATE))
    if state == [(VERSION, stamp)]:
        return
    try:
        reader = _Reader(stored, runs, progress, isUsable=any(version == VERSION for version, _ in state))
        pages = _Pages(stored, reader, folder)
    except (ValueError, TypeError) as error:
        raise StoreError(f"{stored.path} is damaged: {error}") from None
    changes = {
        "site_state": _changeTo(stored, "site_state", [(1, VERSION, stamp)]),
        "site_pages": _changeTo(stored, "site_pages", map(PageRow.asValues, pages.rows.values())),
        "site_links": _changeTo(stored, "site_links", reader.linkRows()),
        "site_summaries": _changeTo(stored, "site_summaries", reader.summaries.values()),
    }
    with stored.scratch() as database:
        for table, sql in list(database.execute("SELECT name, sql FROM main.sqlite_master")):
            if table in _KEYS and any(changes[table]):
                database.execute(sql.replace("CREATE TABLE", "CREATE TEMP TABLE"))
                database.execute(f"INSERT INTO temp.{table} SELECT * FROM main.{table}")
        _apply(changes, database)
    if stored.run != stored.runs[-1]:
        return  # the file's own tables stay those of the latest run
    with suppress(StoreError), transaction(stored.path, PATIENCE) as database:
        if database.execute(_STATE).fetchall() == state:  # or else another reader was first
            _apply(changes, database)


def isNearlyCurrent(stored: StoredCrawl, stamp: str) -> bool:
    """Whether the tables of a large crawl lack only a small share of its results. See `Site.stamp`."""
    run, results, _ = map(int, stamp.split())
    for version, kept in stored.query(_STATE):
        if version == VERSION:
            keptRun, keptResults, _ = map(int, kept.split())
            (rows,) = next(stored.query("SELECT count(*) FROM site_pages"))
            return keptRun == run and rows >= _FEWEST_TO_LAG and 0 <= results - keptResults <= rows * _MOST_LAG
    return False


def _changeTo(stored: StoredCrawl, table: str, rows: Iterable[Values]) -> _Change:
    new, gone = {row[0]: row for row in rows}, []
    for old in stored.query(f"SELECT * FROM {table}"):
        if old[0] not in new:
            gone.append(old[:1])
        elif new[old[0]] == old:
            del new[old[0]]
    return list(new.values()), gone


def _apply(changes: dict[str, _Change], database: sqlite3.Connection) -> None:
    for table, (rows, gone) in changes.items():
        if gone:
            database.executemany(f"DELETE FROM {table} WHERE {_KEYS[table]} = ?", gone)
        if rows:
            database.executemany(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


class _Reader:
    """The crawl's results, with a summary of each that has content. `isUsable` says if the kept summaries are."""

    def __init__(self, stored: StoredCrawl, runs: Sequence[Run], progress: Progress | None, *, isUsable: bool) -> None:
        self._stored = stored
        rows = (row for run in runs for row in stored.query(_RESULTS.format(stored.tableOf(run)), [run.id]))
        self.results = {row[0]: _Result._make(row) for row in rows}
        self.summaries: dict[str, Summary] = {}
        #: The id of each link.
        self.links: dict[LinkKey, int] = {}
        if isUsable:
            self.links = {row[1:6]: row[0] for row in stored.query("SELECT * FROM site_links")}
            self._keep(map(Summary._make, stored.query("SELECT * FROM site_summaries")))
        answered = (each for each in self.results.values() if each.content and not each.location)
        self._read([each for each in answered if each.url not in self.summaries], progress)

    def linkRows(self) -> Iterator[Values]:
        """The rows of ``site_links``, without the links that no page has any more."""
        latest, nearest = self._stored.run.id, dict[int, tuple[str | None, int]]()
        pages = (self.results[url] for url in self.summaries)
        for page in sorted(pages, key=lambda page: (-page.run, page.depth, page.url)):
            new = set(idsIn(self.summaries[page.url].links)).difference(nearest)
            nearest.update(dict.fromkeys(new, (page.url if page.run == latest else None, page.depth + 1)))
        for (url, fragment, *rest), number in self.links.items():
            if number in nearest:
                yield number, storable(url), storable(fragment), *rest, *nearest[number]

    def _keep(self, summaries: Iterable[Summary]) -> None:
        for summary in summaries:
            result = self.results.get(summary.url)
            if result and not result.location and (result.content, result.digest) == (summary.content, summary.digest):
                self.summaries[summary.url] = summary

    def _read(self, results: list[_Result], progress: Progress | None) -> None:
        numbers, ids = count(max(self.links.values(), default=0) + 1), self.links
        for result, content in countedUpTo(len(results), self._contentsOf(results), "reading", progress):
            links, facts, main, aside = summarise(result.url, result.contentType, content)
            ids.update(zip(links.difference(ids), numbers, strict=False))
            packed = array("I", map(ids.__getitem__, links)).tobytes()
            version = hashOf(f"{VERSION}{content.digest}{content.robots}{content.links}{content.text}{content.profile}")
            summary = Summary(result.url, result.content, result.digest, version, packed, facts, main, aside)
            self.summaries[result.url] = summary

    def _contentsOf(self, results: list[_Result]) -> Iterator[tuple[_Result, Content]]:
        """The content of each result. What an older walker stored is read again, and kept in the present form."""
        outdated = []
        for result in results:
            if isCurrent((content := self._stored.content(result.content)).outline) or not (
                content.text or content.source
            ):
                yield result, content
            else:
                outdated.append(result)
        for start in range(0, len(outdated), _KEPT_AT_ONCE):
            batch = [(each, self._stored.content(each.content)) for each in outdated[start : start + _KEPT_AT_ONCE]]
            work = (((result, content), (result.url, result.contentType, content)) for result, content in batch)
            rows = []
            for (result, content), (text, outline) in mapInProcesses(reread, work, len(batch)):
                rows.append((result.content, content, text, outline))
                yield result, content._replace(text=text, outline=outline)
            with suppress(StoreError), transaction(self._stored.path, PATIENCE) as database:
                revise(database, rows)


class _Pages:
    """The rows of ``site_pages``."""

    def __init__(self, stored: StoredCrawl, reader: _Reader, folder: str | None) -> None:
        self._run = stored.run
        self._reader = reader
        self._folder = folder
        self._robots = {*_SEARCH_ENGINES, self._run.settings.get("robotsAgent", "walker").lower()}
        self.rows = {url: self._rowOf(result) for url, result in reader.results.items()}
        self._addTargets(stored)
        for row in self.rows.values():
            self._followRedirects(row)
        self._decideIndexing()
        self._countInlinks()
        self._measureDepths()
        for url, original in findCopies(self.rows.values(), reader.summaries).items():
            self.rows[url].copyOf = original

    def _rowOf(self, result: _Result) -> PageRow:
        summary, status = self._reader.summaries.get(result.url), 200 if result.status == 304 else result.status
        facts = unpack(summary.facts) if summary else {}
        isNoindex = not self._robots.isdisjoint(facts.pop("noindex", ()))
        row = PageRow(result.url, status, **facts, isNoindex=isNoindex, version=summary and summary.version)
        row.purpose, row.fetchedAt = result.purpose, result.fetchedAt
        row.run, row.parent, row.title, row.elapsed = result.run, result.parent, result.title, result.elapsed
        row.content_type, row.digest, row.location = result.contentType, result.digest, result.location
        row.error = result.error and (result.detail or result.error)
        if result.headers:
            self._readHeaders(row, result)
        onward = (row.refresh or row.url).partition("#")[0]
        if row.refresh and onward != row.url and (row.words or 0) <= _MOST_WORDS_OF_A_STUB:
            row.location = onward
        row.refresh = row.refresh or row.aliasOf
        isForReaders = result.purpose not in ASSET_KINDS and result.purpose != "sitemap" and not row.aliasOf
        row.isDocument = bool(summary) and status == 200 and isForReaders and row.content_type in _DOCUMENTS
        return row

    def _readHeaders(self, row: PageRow, result: _Result) -> None:
        fields = unpack(result.headers or "[]")
        headers = {name.lower(): value for name, value in reversed(fields)}
        row.lastModified = storable(headers.get("last-modified", "")) or None
        row.isChallenge = isChallenge(headers, row.title)
        if row.hasProfile:
            return
        length = headers.get("content-length", "")
        row.size = result.size or (int(length) if length.isdecimal() and len(length) < 19 else result.size)
        if result.status == 304:
            row.size = row.size or None
        if "link" in headers and not row.canonical:
            row.canonical = metaOf(row.url, row.url, Headers(map(tuple, fields)), None)["canonical"]
        if self._folder and headers.get("content-location") in self._reader.results:
            row.aliasOf = headers["content-location"]

    def _addTargets(self, stored: StoredCrawl) -> None:
        """Add a row for every target, even one that was never requested."""
        for url in self._run.targets:
            if url not in self.rows:
                reason = f"not requested: {skip.rule}" if (skip := stored.skip(url)) else "not requested yet"
                self.rows[url] = PageRow(url, error=reason, run=self._run.id)
            self.rows[url].target = self._folder is None

    def _row(self, url: str) -> PageRow | None:
        row = self.rows.get(url) or self.rows.get(url.partition("#")[0])  # a rendered crawl's route is part of its URL
        return self.rows[row.aliasOf] if row and row.aliasOf else row

    def _followRedirects(self, first: PageRow) -> None:
        row = self.rows[first.aliasOf] if first.aliasOf else first
        while row.location and not row.error and first.hops <= MAX_REDIRECTS:
            first.hops += 1
            row = self._row(row.location) or PageRow(row.location.partition("#")[0])
        first.final, first.final_status = row.url, row.status

    def _decideIndexing(self) -> None:
        """A canonical link is obeyed only if it leads to a page of the crawl that can be listed in this one's place."""
        named: dict[str, str] = {}
        for row in self.rows.values():
            isHidden = row.isNoindex or row.url == f"{self._folder}404.html"
            row.excluded = "redirect" if row.location else "error" if not row.works else "noindex" if isHidden else None
            other = self._row(row.canonical) if row.canonical else None
            if other and (end := self.rows.get(other.final)) and end.isDocument and end is not row:
                named[row.url] = end.url
        for row in self.rows.values():
            url, steps = row.url, 0
            while url in named and steps <= MAX_REDIRECTS:
                url, steps = named[url], steps + 1
            if steps and url not in named and not self.rows[url].excluded:
                row.original, row.excluded = url, row.excluded or "canonical"
            row.indexable = row.excluded is None

    def _destinations(self, *roles: str) -> dict[int, str]:
        """By the id of each link that has one of `roles`, its URL, if that has a row."""
        links = self._reader.links.items()
        return {number: row.url for key, number in links if key[3] in roles and (row := self.rows.get(key[0]))}

    def _countInlinks(self) -> None:
        destinations, listings = self._destinations(FOLLOW, LOAD), self._destinations(LIST)
        finals = {row.url: row.final for row in self.rows.values() if row.final != row.url}
        inlinks: Counter[str | None] = Counter()
        listed: set[str | None] = set()
        for url, summary in self._reader.summaries.items():
            linked = set(map(destinations.get, idsIn(summary.links)))
            linked.update([finals[each] for each in finals.keys() & linked])
            inlinks.update(linked - {url})
            if listings and self.rows[url].content_type not in media.HTML:
                listed.update(map(listings.get, idsIn(summary.links)))
        listed.update([self.rows[url].aliasOf for url in listed if url])
        for url, row in self.rows.items():
            row.inlinks, row.in_sitemap = inlinks[url], url in listed

    def _measureDepths(self) -> None:
        """A crawl's own depths count a sitemap's entry as a link, and would make every listed page shallow."""
        destinations, summaries = self._destinations(FOLLOW, LOAD, NAME), self._reader.summaries

        def linksOn(url: str) -> set[str]:
            return set(filter(None, map(destinations.get, idsIn(summaries[url].links) if url in summaries else ())))

        starts = [self._folder + name for name in ("index.html", "index.htm")] if self._folder else self._run.targets
        starts = [url for url in starts if url in self.rows]
        if not any(linksOn(url) or self.rows[url].location for url in starts):  # as when the target is a sitemap
            starts += self.rows.keys() & [urls.originOf(url) + "/" for url in self._run.targets[:1]]
        queue, seen = deque((url, 0) for url in starts), set(starts)
        while queue:
            url, depth = queue.popleft()
            if (row := self.rows[url]).depth is None:
                row.depth = depth
                if (onward := row.aliasOf or (row.location or "").partition("#")[0]) in self.rows:
                    queue.appendleft((onward, depth))
                new = linksOn(url) - seen
                queue.extend((each, depth + 1) for each in new)
                seen |= new
