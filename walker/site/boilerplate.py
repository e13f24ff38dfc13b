"""
Boilerplate: the menus, headers and footers that a site puts around its pages, and its name in their titles.

`Block.isMain` says what one page can tell. Few sites mark all their boilerplate up, so the rest is known by being on
many pages, in the same place. The nearer a block is to a page's own text, the more pages that takes.
"""

from __future__ import annotations

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from walker._util.jsontext import JSON, JSONObject
from walker.document import media
from walker.document.blocks import Block
from walker.document.document import Document
from walker.document.reading import partsOfTitle
from walker.model.link import Links
from walker.model.page import Page
from walker.site.copies import FEWEST_FOR_A_TEMPLATE
from walker.site.rows import PageRow
from walker.site.summaries import hashOf, undated

_SAMPLE = 1000
#: The fewest pages from which the header or footer of one folder is learnt.
_FEWEST_IN_A_FOLDER = 8
_NEARLY_ALL = 0.9
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6", "dt")

_Remember = Callable[[str, Callable[[Page], JSON], Iterable[str]], JSONObject]


class Boilerplate:
    """A site's boilerplate, learnt from a sample of its `documents`. `remember` is `Site.remember`."""

    def __init__(self, documents: Sequence[PageRow], remember: _Remember) -> None:
        self._titles = {row.url: row.title for row in documents}
        self._everyTitle = set(self._titles.values())
        pages = (row.url for row in documents if row.content_type in media.HTML and not (row.isNoindex or row.copyOf))
        # Chosen by URL, so that the sample stays much the same as the site changes.
        chosen = heapq.nsmallest(_SAMPLE, pages, key=lambda url: zlib.crc32(url.encode()))
        notes = remember("boilerplate", _noteOf, chosen)
        # The versions of one page count once, or all its text would be boilerplate.
        distinct = {name: url for url, (name, _) in notes.items()}
        sample = {url: notes[url][1] for url in (distinct.values() if len(distinct) > 1 else notes)}
        folders = defaultdict(list)
        for url, keys in sample.items():
            folders[_folderOf(url)].append(keys)
        self._repeated, self._onMost, self._onAll = _onShares(list(sample.values()), 0, 0.5, _NEARLY_ALL)
        self._ofFolders = {
            folder: _onShares(some, _NEARLY_ALL)[0]
            for folder, some in folders.items()
            if len(some) >= _FEWEST_IN_A_FOLDER
        }
        titles = map(partsOfTitle, {self._titles[url] or "" for url in notes})
        (self._siteNames,) = _onShares([{parts[0], parts[-1]} for parts in titles], 0.5)
        self._repeatedOn = {url: self._repeated.intersection(keys) for url, (_, keys) in notes.items()}

    def stampOf(self, row: PageRow) -> int:
        """A number that changes when a page does, or what is left out of it. Until then it need not be read again."""
        keys = self._onMost, self._onAll, self._ofFolders.get(_folderOf(row.url), ()), self._repeatedOn.get(row.url, ())
        return hashOf(f"{row.version} {hash(keys)} {self.ownTitle(row.title or '')}")

    def ownTitle(self, title: str) -> str:
        """A title without the site's name, unless that is all it has."""
        parts = partsOfTitle(title)
        if len(parts) > 1 and parts[-1] in self._siteNames:
            del parts[-2:]
        if len(parts) > 1 and parts[0] in self._siteNames:
            del parts[:2]
        return "".join(parts)

    def strip(self, page: Page) -> Document:
        """The page's document, without the boilerplate at the start and end of its main content."""
        lines, found = page.parsed.lines, self.linesIn(page)
        own = [number for number, block in enumerate(lines) if block.isMain and number not in found]
        return page.parsed.without({*range(own[0]), *range(own[-1] + 1, len(lines))}) if own else page.parsed

    def linesIn(self, page: Page) -> set[int]:
        """The numbers of the lines that are boilerplate."""
        lines = page.parsed.lines if page.isHTML else ()
        keys = _keysOf(lines)
        # A nav that was never closed holds the whole page.
        hasMore = any(block.kind != "nav" for block in lines)
        found = {
            number
            for number, (block, key) in enumerate(zip(lines, keys, strict=True))
            if key in self._onAll
            or (block.kind == "nav" and hasMore)
            or (not block.isMain and (block.isLink or key in self._repeated))
        }
        # Real content can repeat, so less evidence serves only at the edges of content that the page does not mark.
        if not page.content.isMarked:
            ofFolder = self._ofFolders.get(_folderOf(page.url), ())
            for edge in (range(len(lines)), reversed(range(len(lines)))):
                for number in (each for each in edge if lines[each].isMain and each not in found):
                    if keys[number] not in self._onMost and keys[number] not in ofFolder:
                        break
                    found.add(number)
        return found | self._neighboursIn(page, lines, found)

    def _neighboursIn(self, page: Page, lines: Sequence[Block], found: set[int]) -> set[int]:
        """The titles of the pages before and after, which stand beside "Prev" and "Next", or last under arrows."""
        links = Links.of(page.links)
        last = len(lines) if {"prev", "next"}.isdisjoint(links.rels) else len(lines) - 3
        beside = [
            number
            for number, block in enumerate(lines)
            if block.text in self._everyTitle
            and block.kind not in _HEADINGS
            and (number - 1 in found or number + 1 in found or number >= last)
        ]
        linked = {self._titles.get(url) for url in links.urls if url != page.url} if beside else ()
        return {number for number in beside if lines[number].text in linked}


def _noteOf(page: Page) -> JSON:
    """A hash of the page's title and headings, and the keys of its lines."""
    lines = page.parsed.lines
    names = [page.title, *(block.text for block in lines if block.kind in _HEADINGS)] if page.title else page.text
    return hashOf(repr(names)), list(set(_keysOf(lines)))


def _keysOf(lines: Sequence[Block]) -> list[int]:
    return [hashOf(f"{block.place}\n{block.text}") for block in undated(lines)]


def _onShares(pages: Sequence[Iterable[object]], *shares: float) -> list[frozenset[object]]:
    """For each share, what at least that share of the pages have."""
    counts: Counter[object] = Counter()
    for page in pages:
        counts.update(page)
    repeated = [(each, count) for each, count in counts.items() if count >= FEWEST_FOR_A_TEMPLATE]
    return [frozenset(each for each, count in repeated if count >= share * len(pages)) for share in shares]


def _folderOf(url: str) -> str:
    """The URL of the top folder that holds a page."""
    return "/".join(url.partition("?")[0].split("/")[:-1][:4])
