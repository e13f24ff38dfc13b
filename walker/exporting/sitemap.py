"""The site map: a site's pages as a list, a tree and a graph."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from walker._util.jsontext import JSON, JSONObject
from walker._util.lazy import lazy
from walker._util.progress import Progress
from walker.errors import UsageError
from walker.exporting.sitemapxml import XMLSitemap, xmlSitemap
from walker.formats.html import render
from walker.formats.listing import shortened
from walker.model import urls
from walker.outputs.text import forTerminal, jsonLine
from walker.site.model import Site
from walker.site.rows import PageRow
from walker.store.sqlite.reader import StoredCrawl

FORMATS = ("xml", "tree", "html", "dot", "json", "orphans")

#: Build tools that strip a file's time leave it at 1970 or 1980.
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
_DEEPEST = 50
_DIGITS = re.compile(r"([0-9]+)")
_LONGEST_LABEL = 60
_LONGEST_URL = 4000  # Graphviz cannot read a string of 16 KB


@dataclass(frozen=True, slots=True)
class MappedPage:
    """A page in a site map."""

    url: str
    title: str | None
    #: The page on which the crawl found it.
    parent: str | None
    #: From the Last-Modified header, where that can be believed.
    modified: datetime | None
    #: As the ``indexable`` column of ``walker pages``.
    isIndexable: bool
    #: The other pages that it links to.
    links: tuple[str, ...]


@dataclass
class Branch:
    """An origin, a folder or a page. A folder may be a page too."""

    name: str
    url: str | None = None
    title: str | None = None
    #: Of the pages at or under it.
    count: int = 0
    children: list[Branch] = field(default_factory=list)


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
    #: The groups of suspect URLs that the crawl left.
    unvisited: Sequence[JSONObject] = ()

    @lazy
    def tree(self) -> list[Branch]:
        return _treeOf(self.pages)

    def asXML(self, baseURL: str | None = None, *, host: str | None = None) -> XMLSitemap:
        """The protocol allows one origin, which is that of `host` or else the first. `baseURL` takes its place."""
        wanted = (host or "").lower().rstrip("/")
        for origin in self.origins:
            if wanted in ("", origin, urls.hostOf(origin + "/")):
                return xmlSitemap(
                    ((each.url, each.modified) for each in self.pages if each.isIndexable), origin, baseURL
                )
        raise UsageError(f"the crawl has no page on {host or 'the web'}: it has {', '.join(self.origins[:5])}")

    def asLines(self) -> list[str]:
        """The tree. Titles are as the pages have them, control characters and all."""
        lines = [line for branch in self.tree for line in _treeLines(branch)]
        if self.orphans:
            lines += ["", f"Orphans: in the site's sitemap, but linked from nowhere ({len(self.orphans):,})"]
        return lines + [f"  {url}" for url in self.orphans]

    def asHTML(self) -> str:
        return "".join(render("sitemap.html", site=self))

    def asDot(self, *, allLinks: bool = False) -> str:
        """Each page with the link by which it was found, or with `allLinks`."""
        return "\n".join(_dotLines(self.pages, set(self.orphans), allLinks=allLinks)) + "\n"

    def asJSON(self) -> dict[str, JSON]:
        tree = list(map(asdict, self.tree))
        return {"complete": self.isComplete, "tree": tree, "orphans": self.orphans, "unvisited": list(self.unvisited)}

    def render(self, format: str, *, allLinks: bool = False) -> str:
        """The text of a file in one of the formats of ``walker sitemap``."""
        if format in ("tree", "orphans"):
            return "".join(forTerminal(line) + "\n" for line in (self.asLines() if format == "tree" else self.orphans))
        if format == "xml":
            return self.asXML().text()
        if format == "json":
            return jsonLine(self.asJSON())
        if format not in FORMATS:
            raise UsageError(f"there is no format {format!r}")
        return self.asHTML() if format == "html" else self.asDot(allLinks=allLinks)


def sitemap(path: str | os.PathLike[str], *, progress: Progress | None = None) -> SiteMap:
    """The map of a crawl file's site. It blocks, and raises `StoreError` if there are no pages."""
    with StoredCrawl(path) as stored:
        site = Site(stored, progress)
        rows, graph, coverage = {row.url: row for row in site.documents()}, site.graph(), site.coverage()
        pages = [
            MappedPage(url, row.title, _parentOf(row, rows, site), _dateOf(row.lastModified), row.indexable, graph[url])
            for url, row in rows.items()
        ]
        targets = [row.final for row in map(site.row, stored.run.targets) if row]
        sizes = Counter(urls.originOf(url) for url in rows if urls.isWeb(url))
        first = [origin for origin in map(urls.originOf, filter(urls.isWeb, targets)) if origin in sizes]
        origins = list(dict.fromkeys([*first, *(origin for origin, _ in sizes.most_common())]))
        orphans = sorted(site.orphans().difference(targets))
        return SiteMap(
            pages, orphans, origins, coverage.isComplete, bool(site.listed), coverage.warnings(), coverage.unvisited
        )


def _parentOf(page: PageRow, pages: Mapping[str, PageRow], site: Site) -> str | None:
    """The page that led to `page`, past any redirects."""
    parent, passed = page.parent, {page.url}
    while parent and parent not in pages and parent not in passed:
        passed.add(parent)
        parent = row.parent if (row := site.row(parent)) else None
    return parent if parent in pages and parent != page.url else None


def _dateOf(header: str | None) -> datetime | None:
    try:
        stated = parsedate_to_datetime(header or "")
        moment = stated.astimezone(UTC) if stated.tzinfo else stated.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return moment if _EARLIEST <= moment <= datetime.now(UTC) + timedelta(days=1) else None


def _treeOf(pages: Iterable[MappedPage]) -> list[Branch]:
    """A branch for each origin."""
    top = Branch("")
    branches: dict[tuple[str, ...], Branch] = {}
    for page in pages:
        steps, branch = _stepsTo(page.url), top
        for depth, step in enumerate(steps, 1):
            if steps[:depth] not in branches:
                branches[steps[:depth]] = Branch(urls.readable(step))
                branch.children.append(branches[steps[:depth]])
            branch = branches[steps[:depth]]
            branch.count += 1
        branch.url, branch.title = page.url, page.title
    for branch in (top, *branches.values()):
        branch.children.sort(key=_order)
    return top.children


def _stepsTo(url: str) -> tuple[str, ...]:
    if not urls.isWeb(url):
        return (url,)
    path, mark, query = urls.pathAndQueryOf(url).partition("?")
    *folders, last = path[1:].split("/", _DEEPEST - 2)
    return tuple(filter(None, [urls.originOf(url) + "/", *(name + "/" for name in folders), last + mark + query]))


def _order(branch: Branch) -> tuple[bool, list[str]]:
    """The index page first, and page 2 before page 10."""
    parts = _DIGITS.split(branch.name.lower())
    return not branch.name.startswith("index."), [part.zfill(20) if part.isdigit() else part for part in parts]


def _treeLines(branch: Branch, twig: str = "", indent: str = "") -> Iterator[str]:
    count = f" ({branch.count:,})" if branch.children else ""
    yield f"{twig}{branch.name}{count}{f'  {branch.title}' if branch.title else ''}"
    for child in branch.children:
        fork, trunk = ("└── ", "    ") if child is branch.children[-1] else ("├── ", "│   ")
        yield from _treeLines(child, indent + fork, indent + trunk)


def _dotLines(pages: Sequence[MappedPage], orphans: Collection[str], *, allLinks: bool) -> Iterator[str]:
    numbers = {page.url: number for number, page in enumerate(pages)}
    yield "digraph site {"
    yield '  graph [rankdir=LR]; node [shape=box, fontname="sans-serif", fontsize=10]; edge [color=gray50];'
    for number, page in enumerate(pages):
        path = urls.readable(urls.pathAndQueryOf(page.url)) if urls.isWeb(page.url) else page.url
        label = "\\n".join(_escaped(shortened(text, _LONGEST_LABEL)) for text in (page.title, path) if text)
        link = f', URL="{_escaped(page.url)}"' if urls.isWeb(page.url) and len(page.url) < _LONGEST_URL else ""
        style = ", style=dashed, color=red" if page.url in orphans else ""
        yield f'  p{number} [label="{label}"{link}{style}];'
    for number, page in enumerate(pages):
        if allLinks:
            yield from (f"  p{number} -> p{numbers[url]};" for url in page.links)
        elif page.parent:
            yield f"  p{numbers[page.parent]} -> p{number};"
    yield "}"


def _escaped(text: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities in a string."""
    return forTerminal(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
