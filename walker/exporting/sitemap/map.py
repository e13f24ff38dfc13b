"""The site map of a crawl file."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from walker._util.jsontext import JSON
from walker._util.lazy import lazy
from walker._util.progress import Progress
from walker.errors import UsageError
from walker.exporting.sitemap.drawing import dotLines, treeLines
from walker.exporting.sitemap.pages import MappedPage, readListed, readPages
from walker.exporting.sitemap.protocol import XMLSitemap, xmlSitemap
from walker.exporting.sitemap.tree import Branch, treeOf
from walker.formats.writing import render
from walker.model import urls
from walker.site.coverage import Coverage
from walker.site.model import Site
from walker.store.sqlite.reader import StoredCrawl


@dataclass(frozen=True)
class SiteMap:
    """A site's pages, as a list and as a tree."""

    #: In order of URL.
    pages: list[MappedPage]
    #: In the site's own sitemap, but linked from no other page.
    orphans: list[str]
    #: The origins that have pages: those of the targets first, and then the largest.
    origins: list[str]
    #: Whether the latest run was finished, and read every page whole.
    isComplete: bool
    #: Whether the crawl read a sitemap of the site's own, without which no orphan can be known.
    hasSitemap: bool
    #: Why it is not complete.
    warnings: Sequence[str] = ()

    @lazy
    def tree(self) -> list[Branch]:
        return treeOf(self.pages)

    def asXML(self, baseURL: str | None = None, *, host: str | None = None) -> XMLSitemap:
        """The protocol allows one origin, which is that of `host` or else the first. `baseURL` takes its place."""
        wanted = (host or "").lower().rstrip("/")
        for origin in self.origins:
            if wanted in ("", origin, urls.hostOf(origin + "/")):
                return xmlSitemap(self.pages, origin, baseURL)
        raise UsageError(f"the crawl has no page on {host or 'the web'}: it has {', '.join(self.origins[:5])}")

    def asLines(self) -> list[str]:
        """The tree. Titles are as the pages have them, control characters and all."""
        lines = [line for branch in self.tree for line in treeLines(branch)]
        if self.orphans:
            lines += ["", f"Orphans: in the site's sitemap, but linked from nowhere ({len(self.orphans):,})"]
        return lines + [f"  {url}" for url in self.orphans]

    def asHTML(self) -> str:
        return "".join(render("sitemap.html", site=self))

    def asDot(self, *, allLinks: bool = False) -> str:
        """Each page with the link by which it was found, or with `allLinks`."""
        return "\n".join(dotLines(self.pages, set(self.orphans), allLinks=allLinks)) + "\n"

    def asJSON(self) -> dict[str, JSON]:
        return {"complete": self.isComplete, "tree": list(map(asdict, self.tree)), "orphans": self.orphans}


def sitemap(path: str | os.PathLike[str], *, progress: Progress | None = None) -> SiteMap:
    """The map of a crawl file's site. It blocks, and raises `StoreError` if there are no pages."""
    with StoredCrawl(path) as stored:
        site = Site(stored)
        pages, linked = readPages(site, progress)
        targets = [site.destinationOf(url) for url in stored.run.targets]
        listed = readListed(site)
        sizes = Counter(urls.originOf(url) for url in site.pages if urls.isWeb(url))
        first = [origin for origin in map(urls.originOf, filter(urls.isWeb, targets)) if origin in sizes]
        origins = list(dict.fromkeys([*first, *(origin for origin, _ in sizes.most_common())]))
        orphans, coverage = sorted(listed.difference(linked, targets)), Coverage(stored)
        return SiteMap(pages, orphans, origins, coverage.isComplete, bool(listed), coverage.warnings())
