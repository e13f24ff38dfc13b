"""The pages that a site map lists."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from walker._util.progress import Progress, counted
from walker.model.page import Page
from walker.site.model import Site, isCanonical

#: Build tools that strip a file's time leave it at 1970 or 1980.
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class MappedPage:
    """A page in a site map."""

    url: str
    title: str | None
    #: The page on which the crawl found it.
    parent: str | None
    #: From the Last-Modified header, where that can be believed.
    modified: datetime | None
    #: False if it says ``noindex``, or if its canonical link names another page that can be indexed.
    isIndexable: bool
    #: The other pages that it links to.
    links: tuple[str, ...]


def readPages(site: Site, progress: Progress | None) -> tuple[list[MappedPage], set[str]]:
    """The pages in order of URL, and all that they link to."""
    pages, originals = {}, {}
    linked: set[str] = set()
    for url in counted(list(site.pages), "reading", progress):
        page = site.read(url)
        targets = {link.url for link in page.links if not isCanonical(link)}
        targets = set(map(site.destinationOf, targets)) - {url}
        if not _isSitemap(page):
            linked |= targets
        if original := site.canonicalOf(page):
            originals[url] = original
        # The site's own strings, so that each URL is in memory once.
        links = tuple(sorted(site.pages[to].url for to in targets if to in site.pages))
        entry = site.pages[url]
        pages[url] = MappedPage(
            url, entry.title, _parentOf(site, url), _modified(page), site.allowsIndexing(page), links
        )
    copies = {url for url in originals if _leadsToOriginal(url, originals, pages)}
    mapped = [replace(page, isIndexable=False) if url in copies else page for url, page in pages.items()]
    return mapped, linked


def readListed(site: Site) -> set[str]:
    """What the site's own sitemaps list, and the crawl found to be there."""
    sources = (each.url for each in site.entries.values() if each.works and each.purpose in ("sitemap", "target"))
    sitemaps = filter(_isSitemap, map(site.read, sources))
    listed = {site.destinationOf(link.url) for page in sitemaps for link in page.links if link.kind == "link"}
    return {url for url in listed if url in site.entries and site.entries[url].works}


def _isSitemap(page: Page) -> bool:
    return bool(page.links) and all(link.rel == "sitemap" for link in page.links)


def _leadsToOriginal(url: str, originals: Mapping[str, str], pages: Mapping[str, MappedPage]) -> bool:
    """Canonical links that go round in a circle, or end at a page that says ``noindex``, are not obeyed."""
    passed = {url}
    while (url := originals[url]) in originals:
        if url in passed:
            return False
        passed.add(url)
    return pages[url].isIndexable


def _parentOf(site: Site, url: str) -> str | None:
    """Past any redirects."""
    passed = {url}
    parent = site.entries[url].parent
    while parent in site.entries and parent not in site.pages and parent not in passed:
        passed.add(parent)
        parent = site.entries[parent].parent
    return parent if parent in site.pages and parent != url else None


def _modified(page: Page) -> datetime | None:
    try:
        stated = parsedate_to_datetime(page.headers.getAll("last-modified")[0])
        moment = stated.astimezone(UTC) if stated.tzinfo else stated.replace(tzinfo=UTC)
    except (IndexError, ValueError, OverflowError):
        return None
    return moment if _EARLIEST <= moment <= datetime.now(UTC) + timedelta(days=1) else None
