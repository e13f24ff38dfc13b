"""
One pass over the site, for what no page can say of itself: which are copies, and what others call it.

It ends in a `Plan` for each page to index. A page is indexed again only if its plan has changed.
"""

from __future__ import annotations

import hashlib
import marshal
import sys
from collections import Counter, defaultdict
from operator import itemgetter
from typing import NamedTuple

from walker._util import zstd
from walker._util.progress import Progress, counted
from walker.errors import StoreError
from walker.model.link import Links
from walker.model.page import Page
from walker.site.model import Site

_LONGEST_LABEL = 120
_MOST_LABELS = 200
#: A label that leads to more pages than this, as "next" and "read more" do, names none that is not its usual one.
_MOST_MEANINGS = 8
#: Pages with this much text in common are copies even under different titles.
_TELLING_LENGTH = 200
_MARKED = ("h1", "h2", "h3", "h4", "h5", "h6", "dt", "nav")

#: The number, kind and anchor of a line that is a heading or navigation, or has an anchor.
Mark = tuple[int, str, str]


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

    title: str
    #: Without the site's name.
    ownTitle: str
    #: That of its whole text.
    length: int
    lines: list[str]
    outline: list[Mark]
    #: The texts of its links to other pages.
    labels: set[str]


class PackedContent(NamedTuple):
    """What a `Content` is made from, in another process if need be."""

    text: str
    notes: bytes

    def unpack(self) -> Content:
        title, ownTitle, found, outline, labels = marshal.loads(zstd.decompress(self.notes))
        lines = self.text.split("\n")
        for number in found:
            lines[number] = ""
        return Content(title, ownTitle, len(self.text), lines, outline, set(labels))


class Survey:
    """The pass over a site that comes before indexing."""

    def __init__(self, site: Site, progress: Progress | None) -> None:
        self._site = site
        self._progress = progress
        # What came of reading each page, so that indexing it needs only its text.
        self._notes: dict[str, bytes] = {}

    def contentOf(self, url: str) -> PackedContent:
        """That of a page that has a plan."""
        return PackedContent(self._site.textOf(url), self._notes[url])

    def plans(self) -> list[Plan]:
        """The shallowest first."""
        site, boilerplate, incoming = self._site, self._site.boilerplate, _Incoming()
        rows = {row.url: row for row in site.documents()}
        finals = {row.url: row.final for row in site.requested().values() if row.final != row.url}
        copies: dict[bytes, list[str]] = defaultdict(list)
        own: dict[str, tuple[bytes, str | None]] = {}
        hasText = False
        for page in map(site.read, counted(list(rows), "reading", self._progress)):
            url, title, links = page.url, page.title or "", _linksOf(page, finals)
            found, lines = boilerplate.linesIn(page), page.text.split("\n")
            ownLines = [line for number, line in enumerate(lines) if line and number not in found]
            hasText = hasText or bool(page.text)
            incoming.add(links, set(ownLines), "\n".join([lines[number] for number in found]))
            if not rows[url].isNoindex and not rows[url].copyOf and (ownLines or title):
                text, notes = "\n".join(ownLines), (title, boilerplate.ownTitle(title), sorted(found))
                ofText = hashlib.sha256(text.encode(errors="replace")).digest()[:16]
                copies[ofText if len(text) >= _TELLING_LENGTH else digestOf((title, ofText))].append(url)
                own[url] = digestOf((rows[url].digest, *notes, ofText)), rows[url].original
                labels = list({label for label, _ in links})  # marshal would sort a set
                self._notes[url] = zstd.compress(marshal.dumps((*notes, _marksOf(page), labels)))
        if not hasText:
            raise StoreError(f"{site.stored.path} holds no text: its pages have none, or the crawl did not keep it")
        originals, depths = {canonical for _, canonical in own.values()}, {url: rows[url].depth or 0 for url in own}
        plans = []
        for group in copies.values():
            url = min(group, key=lambda url: (url not in originals, "?" in url, depths[url], len(url), url))
            plans.append(Plan(url, *own[url], incoming.labelsOf(group), incoming.pagesTo(group).bit_length()))
        return sorted(plans, key=lambda plan: depths[plan.url])


def _linksOf(page: Page, finals: dict[str, str]) -> set[tuple[str, str]]:
    """Each text of a link to another page, with that page."""
    links = (row for row in Links.of(page.links).rows() if row[2] == "link" and (row[4] or "canonical" not in row[5]))
    return {(row[4], to) for row in links if (to := finals.get(row[0], row[0])) != page.url}


def _marksOf(page: Page) -> list[Mark]:
    marks = ((n, each.kind if each.kind in _MARKED else "", each.anchor) for n, each in enumerate(page.parsed.lines))
    return [mark for mark in marks if mark[1] or mark[2]]


class _Incoming:
    """The links to each page."""

    def __init__(self) -> None:
        self._pages: Counter[str] = Counter()
        self._uses: dict[str, dict[str, int]] = defaultdict(dict)
        self._inContent: set[int] = set()
        self._meanings: Counter[str] = Counter()
        self._usesAnywhere: Counter[str] = Counter()

    def add(self, links: set[tuple[str, str]], ownLines: set[str], boilerplate: str) -> None:
        self._pages.update(set(map(itemgetter(1), links)))
        texts = (text for text in set(map(itemgetter(0), links)) if 0 < len(text) <= _LONGEST_LABEL)
        isInContent = {text: text in ownLines or text not in boilerplate for text in texts}
        used, new = [], []
        for text, to in sorted(links):
            uses = self._uses[to]
            if text in uses:
                uses[text] += 1
            elif text in isInContent and len(uses) < _MOST_LABELS:
                uses[sys.intern(text)] = 1
                new.append(text)
            else:
                continue
            used.append(text)
            if isInContent[text]:
                self._inContent.add(hash((text, to)))
        self._meanings.update(new)
        self._usesAnywhere.update(used)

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
