"""
One pass over the site, for what no page can say of itself: which are copies, and what others call it.

It ends in a `Plan` for each page to index. A page is indexed again only if its plan has changed.
"""

from __future__ import annotations

import hashlib
import marshal
import zlib
from collections import Counter, defaultdict
from typing import NamedTuple

from walker.errors import StoreError
from walker.markup.reading import Reading
from walker.model.page import Page
from walker.reports.boilerplate import Boilerplate
from walker.reports.progress import Progress, counted
from walker.reports.site import Site

_LONGEST_LABEL = 120
_MOST_LABELS = 200
#: A label that leads to more pages than this, as "next" and "read more" do, names none that is not its usual one.
_MOST_MEANINGS = 8
#: Pages with this much text in common are copies even under different titles.
_TELLING_LENGTH = 200


class Label(NamedTuple):
    """The text of links to a page."""

    text: str
    #: Up to 1, the more pages use it and the fewer use it for another. It is rounded so that it seldom changes.
    weight: float
    #: Whether it stands only in menus and the like.
    isBoilerplate: bool


class Plan(NamedTuple):
    """What the index needs to know of one page from the rest of the site."""

    url: str
    #: Of all that the page itself brings to the index.
    digest: bytes
    canonical: str | None
    labels: list[Label]
    #: The number of binary digits in the count of pages that link to it, which seldom changes.
    renown: int


class Content(NamedTuple):
    """A page without its boilerplate."""

    page: Page
    title: str
    lines: list[str]
    #: Each text of a link to another page, with that page.
    links: set[tuple[str, str]]


class Survey:
    """The pass over a site that comes before indexing."""

    def __init__(self, site: Site, progress: Progress | None) -> None:
        self._site = site
        self._progress = progress
        self._boilerplate = Boilerplate(site, progress)
        # What came of parsing each page, so that indexing it need not do that again.
        self._read: dict[str, bytes] = {}

    def contentOf(self, url: str) -> Content:
        page, boilerplate = self._site.read(url), self._boilerplate
        links = boilerplate.linksOf(page)
        if packed := self._read.get(url):
            found, outline = marshal.loads(zlib.decompress(packed))
            page.reading = Reading(page.text, outline)
        else:
            found = boilerplate.linesIn(page, links)
            self._read[url] = zlib.compress(marshal.dumps((found, page.reading.outline)), 1)
        lines = ["" if number in found else line for number, line in enumerate(page.text.split("\n"))]
        return Content(page, boilerplate.ownTitle(page.title or ""), lines, links)

    def plans(self) -> list[Plan]:
        """The shallowest first."""
        site, incoming = self._site, _Incoming()
        copies: dict[bytes, list[str]] = defaultdict(list)
        own: dict[str, tuple[bytes, str | None]] = {}
        hasText = False
        for url in counted(list(site.pages), "reading", self._progress):
            content = self.contentOf(url)
            page, text = content.page, "\n".join(filter(None, content.lines))
            hasText = hasText or bool(page.text)
            incoming.add(content)
            if site.allowsIndexing(page) and (text or page.title):
                copies[digestOf(text if len(text) >= _TELLING_LENGTH else (page.title, text))].append(url)
                digest = digestOf((site.pages[url].digest, page.title, content.title, content.lines))
                own[url] = digest, site.canonicalOf(page)
        if not hasText:
            raise StoreError(f"{site.stored.path} holds no text: its pages have none, or the crawl did not keep it")
        originals = {canonical for _, canonical in own.values()}
        plans = []
        for group in copies.values():
            url = min(group, key=lambda url: (url not in originals, "?" in url, site.pages[url].depth, len(url), url))
            plans.append(Plan(url, *own[url], incoming.labelsOf(group), incoming.pagesTo(group).bit_length()))
        return sorted(plans, key=lambda plan: site.pages[plan.url].depth)


class _Incoming:
    """The links to each page."""

    def __init__(self) -> None:
        self._pages: Counter[str] = Counter()
        self._uses: dict[str, dict[str, int]] = defaultdict(dict)
        self._inContent: set[int] = set()
        self._meanings: Counter[str] = Counter()
        self._usesAnywhere: Counter[str] = Counter()

    def add(self, content: Content) -> None:
        everyLine = content.page.text.split("\n")
        boilerplate = "\n".join(line for line, own in zip(everyLine, content.lines, strict=True) if not own)
        ownLines = set(content.lines)
        self._pages.update({to for _, to in content.links})
        for text, to in sorted(content.links):
            uses = self._uses[to]
            if not 0 < len(text) <= _LONGEST_LABEL or (text not in uses and len(uses) >= _MOST_LABELS):
                continue
            self._meanings[text] += text not in uses
            self._usesAnywhere[text] += 1
            uses[text] = uses.get(text, 0) + 1
            if text in ownLines or text not in boilerplate:
                self._inContent.add(hash((text, to)))

    def pagesTo(self, group: list[str]) -> int:
        return sum(self._pages[url] for url in group)

    def labelsOf(self, group: list[str]) -> list[Label]:
        uses: Counter[str] = Counter()
        for url in group:
            uses.update(self._uses.get(url, {}))
        labels = []
        for text, count in sorted(uses.items()):
            share = count / self._usesAnywhere[text]
            if self._meanings[text] <= _MOST_MEANINGS or share >= 0.3:
                weight = round(min(1.0, 0.5 + 0.1 * count.bit_length()) * (0.5 + 0.5 * share**0.5), 1)
                labels.append(Label(text, weight, not any(hash((text, url)) in self._inContent for url in group)))
        return labels


def digestOf(value: object) -> bytes:
    return hashlib.sha256(repr(value).encode(errors="replace")).digest()[:16]
