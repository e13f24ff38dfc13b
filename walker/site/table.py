"""The page table as a program is given it: every row in memory, and no file kept open."""

from __future__ import annotations

import os
from collections.abc import Iterable

from walker.site.model import PageLink, Site
from walker.site.rows import PageRow
from walker.store.sqlite.reader import StoredCrawl


def readPages(path: str | os.PathLike[str]) -> PageTable:
    """A crawl file's latest run as a table. It blocks, makes no request, and does not keep the file open."""
    with StoredCrawl(path) as stored:
        return PageTable(stored)


class PageTable:
    """A row for each URL that a run requested, in the order of their URLs."""

    def __init__(self, stored: StoredCrawl) -> None:
        site = Site(stored)
        self.path, self.run, self.folder = stored.path, stored.run, site.folder
        self.rows = site.rows()
        self._byURL = {row.url: row for row in self.rows}
        self._aliases = site.aliases
        #: The URLs in the sitemaps, whether or not they have a row.
        self.listed = site.listed
        #: Why each URL's links were not all read, where they were not.
        self.gaps = site.coverage().gaps
        #: Whether the run is finished, and every page in it was read whole.
        self.complete = site.coverage().isComplete
        #: How many pages were stored without their metadata.
        self.outdated = site.outdated
        #: Sentences on what the table lacks.
        self.notes = site.notes

    def row(self, url: str) -> PageRow | None:
        url = url if url in self._byURL else url.partition("#")[0]  # a rendered crawl's route is part of its URL
        return self._byURL.get(self._aliases.get(url, url))

    def landing(self, url: str) -> PageRow | None:
        """The row at which `url`'s redirects end."""
        row = self.row(url)
        return row and self.row(row.final)

    def find(self, address: str) -> PageRow:
        """The row of a URL as someone types it. This and the methods below open the file again."""
        with StoredCrawl(self.path) as stored:
            return Site(stored).find(address)

    def outlinksOf(self, url: str) -> list[PageLink]:
        """Every reference on a page, its assets too."""
        with StoredCrawl(self.path) as stored:
            return Site(stored).outlinksOf(url)

    def inlinksOf(self, url: str, pages: Iterable[str] | None = None) -> list[PageLink]:
        """Every reference to a URL on the other pages or only on `pages`, straight or through redirects."""
        with StoredCrawl(self.path) as stored:
            return Site(stored).inlinksOf(url, pages)

    def referrersOf(self, url: str) -> list[str]:
        """The other pages that refer to a URL."""
        with StoredCrawl(self.path) as stored:
            return Site(stored).referrersOf(url)
