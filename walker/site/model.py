"""A stored crawl seen as a site: which of its URLs are pages, and where each link ends up."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from walker._util.lazy import lazy
from walker.document import media
from walker.errors import StoreError
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Links
from walker.model.page import Page
from walker.store.runs import Run
from walker.store.sqlite.reader import StoredCrawl

_DOCUMENTS = frozenset({*media.HTML, "text/plain", "application/pdf"})
_CANONICAL_HEADER = re.compile(r"""<([^<>]*)>[^<>]*;\s*rel\s*=\s*"?canonical\b""", re.IGNORECASE)
_MOST_REDIRECTS = 30
#: How many pages tell what the whole site is like. A sample is skimmed first, and is not parsed again.
SAMPLE = 1000
_SQL = """SELECT url, run, depth, parent, purpose, status, error, location, content_type, title, content, digest
          FROM results LEFT JOIN contents ON contents.id = content WHERE run = ?"""


class Entry(NamedTuple):
    """The result for one URL, without its content."""

    url: str
    run: int
    depth: int
    parent: str | None
    purpose: str
    status: int | None
    error: str | None
    location: str | None
    contentType: str | None
    title: str | None
    content: int | None
    digest: str | None

    @property
    def works(self) -> bool:
        return self.status in (200, 304) and self.error is None and self.content is not None

    @property
    def isPage(self) -> bool:
        isForReaders = self.purpose not in ASSET_KINDS and self.purpose != "sitemap"
        return self.works and isForReaders and self.contentType in _DOCUMENTS


class Site:
    """
    The latest run of a crawl file.

    While a refresh is under way or cut off, the URLs that it has not reached are as the last whole run found them.
    """

    def __init__(self, stored: StoredCrawl) -> None:
        self.stored = stored
        self._runs = {run.id: run for run in _runsThatCount(stored)}

    @lazy
    def entries(self) -> dict[str, Entry]:
        return {row[0]: Entry(*row) for run in self._runs for row in self.stored.query(_SQL, [run])}

    @lazy
    def pages(self) -> dict[str, Entry]:
        """In order of URL. Raises `StoreError` if there is none."""
        pages = {url: entry for url, entry in sorted(self.entries.items()) if entry.isPage}
        if not pages:
            raise StoreError(f"{self.stored.path} holds no page{'' if self.stored.run.ending else ' yet'}")
        return pages

    def read(self, url: str) -> Page:
        page = self._pageAt(url)
        # Stored links are otherwise made anew at each pass over them.
        page.links = Links.of(list(page.links))
        return page

    def skim(self, urls: Sequence[str]) -> Iterator[Page]:
        return map(self._pageAt, urls)

    def textOf(self, url: str) -> str:
        """Quicker than `read`, and needs no list of the pages."""
        sql = "SELECT text FROM results JOIN contents ON contents.id = content WHERE run = ? AND url = ?"
        rows = (row for run in reversed(self._runs) for row in self.stored.query(sql, [run, url]))
        return str(next(rows, [""])[0])

    def destinationOf(self, url: str) -> str:
        """Where `url` leads after its redirects."""
        for _ in range(_MOST_REDIRECTS):
            entry = self.entries.get(url)
            if entry is None or not entry.location:
                break
            url = entry.location.partition("#")[0]
        return url

    def canonicalOf(self, page: Page) -> str | None:
        """The other page of the crawl that `page` calls its original, if it names one."""
        named = [row[0] for row in Links.of(page.links).rows() if row[5] and isCanonical(Link.fromRow(row))]
        named += [urls.join(page.url, raw) or "" for raw in _CANONICAL_HEADER.findall(page.headers.get("link", ""))]
        original = self.destinationOf(named[0].partition("#")[0]) if named else None
        return original if original in self.pages and original != page.url else None

    def allowsIndexing(self, page: Page) -> bool:
        return not page.forbids("noindex", self.stored.run.settings.get("robotsAgent", "walker"))

    def _pageAt(self, url: str) -> Page:
        result = self.stored.result(url, self._runs[self.entries[url].run])
        assert result and result.page
        return result.page


def isCanonical(link: Link) -> bool:
    return not link.text and "canonical" in link.rel.split()


def _runsThatCount(stored: StoredCrawl) -> list[Run]:
    """Oldest first."""
    latest = stored.run
    if latest.ending not in (None, "stopped", "aborted"):
        return [latest]
    alike = [run for run in stored.runs if (run.targets, run.settings) == (latest.targets, latest.settings)]
    return [*[run for run in alike if run.finished][-1:], latest]
