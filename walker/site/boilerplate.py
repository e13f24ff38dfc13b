"""
Boilerplate. What a site puts around every page: menus, headers, footers, and its name in each title.

`Page.content` finds what one page can tell. Few sites mark all of it up, so the rest is known by being repeated.
"""

from __future__ import annotations

import heapq
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import repeat

from walker._util.progress import Progress, countedUpTo
from walker.document.document import Document
from walker.model.link import Link, Links
from walker.model.page import Page
from walker.site.model import SAMPLE, Site, isCanonical

#: A line on fewer pages than this is never boilerplate.
_FEWEST = 3
#: The header or footer of one part of a site is on at least so many pages.
_FEWEST_IN_A_PART = 8
_FOOTER_LINES = 5
_MARKED = ("h1", "h2", "h3", "h4", "h5", "h6", "dt", "nav")
Mark = tuple[int, str, str]
_MOMENT = re.compile(
    r"""\b(?: \d{1,4}[-/.]\d\d?[-/.]\d{1,4} | \d\d?:\d\d(?::\d\d)? | \d{1,4}\.\d{1,9}\ ?(?:m?s|seconds)\b
            | \d\d?\ [A-Z][a-z]{2,8},?\ \d{4} | [A-Z][a-z]{2,8}\.?\ \d\d?,\ \d{4} | \d{4}年\d\d?月\d\d?日)""",
    re.VERBOSE,
)
_DIGIT = re.compile(r"\d")
_TITLE_SEPARATOR = re.compile(r"(\s+(?:[-–—·•»«>/]|::)\s+|\s*[|｜]\s*|:\s+)")


class Boilerplate:
    """A site's boilerplate, learnt from a sample of its pages."""

    def __init__(self, site: Site, progress: Progress | None = None) -> None:
        self._site = site
        self._titles = {entry.title or "" for entry in site.pages.values()}
        # Chosen by URL, so that the sample stays much the same as the site changes.
        chosen = heapq.nsmallest(SAMPLE, site.pages, key=lambda url: zlib.crc32(url.encode()))
        sample = countedUpTo(len(chosen), site.skim(sorted(chosen)), "sampling", progress)
        lines, titles = _distinct(filter(site.allowsIndexing, sample))
        self._counts = Counter(line for page in lines for line in page)
        self._most = max(_FEWEST, len(lines) / 2)
        self._nearlyAll = max(_FEWEST, len(lines) * 0.9)
        self._many = min(self._most, max(_FEWEST_IN_A_PART, len(lines) / 50))
        parts = Counter(part for title in titles for part in {*partsOfTitle(title)[:1], *partsOfTitle(title)[-1:]})
        self._siteNames = {part for part, count in parts.items() if count >= max(_FEWEST, len(titles) / 2)}

    def ownTitle(self, title: str) -> str:
        """Without the site's name, unless that is all there is."""
        parts = partsOfTitle(title)
        if len(parts) > 1 and parts[-1] in self._siteNames:
            del parts[-2:]
        if len(parts) > 1 and parts[0] in self._siteNames:
            del parts[:2]
        return "".join(parts)

    def linksOf(self, page: Page) -> set[tuple[str, str]]:
        """Each text of a link to another page, with that page."""
        pages = self._site.pages
        own = page.url
        return {
            (row[4], to)
            for row in Links.of(page.links).rows()
            if row[2] == "link"
            and not (row[5] and isCanonical(Link.fromRow(row)))
            and (to := row[0] if row[0] in pages else self._site.destinationOf(row[0])) != own
        }

    def strip(self, page: Page) -> Document:
        """The page's document, without the boilerplate at the start and end of its main content."""
        lines, found = page.parsed.lines, self.linesIn(page, self.linksOf(page))
        if page.content.isMarked:
            keys = _keysOf([block.text for block in lines])
            found = {number for number in found if self._counts[keys[number]] >= self._nearlyAll}
        own = [number for number, block in enumerate(lines) if block.isMain and number not in found]
        return page.parsed.without({*range(own[0]), *range(own[-1] + 1, len(lines))}) if own else page.parsed

    def linesIn(self, page: Page, links: set[tuple[str, str]]) -> set[int]:
        """The numbers of the lines that are boilerplate. One outside the content is not, unless it is repeated."""
        if not page.isHTML:
            return set()
        lines, labels = page.text.split("\n"), {text for text, _ in links}
        counts = list(map(self._counts.get, _keysOf(lines), repeat(0)))
        roles = {line: role for line, role, _ in marksOf(page) if role}
        marked = {number for number, role in roles.items() if role == "nav"}
        # A nav that was never closed holds the whole page.
        found = marked if len(marked) < len(lines) else set()
        numbers, inContent = set(range(len(lines))), {n for n, block in enumerate(page.parsed.lines) if block.isMain}
        for number in numbers - found:
            count, isLabel = counts[number], lines[number] in labels
            isAround = number not in inContent and (isLabel or count >= _FEWEST)
            if isAround or count >= self._most or (count >= self._many and isLabel):
                found.add(number)
        for edge in (range(len(lines)), range(len(lines) - 1, -1, -1)):
            found.update(self._repeatedFrom(edge, counts, found, roles))
        # Amid a page's own lines, only a template's are on nearly all pages. Half a shop's shirts may be of cotton.
        own = numbers - found
        amid = found.intersection(range(min(own), max(own)) if own else (), inContent).difference(roles)
        found -= {number for number in amid if counts[number] < self._nearlyAll and lines[number] not in labels}
        # The names of the pages before and after stand next to "Prev" and "Next", or last under arrows.
        beside = {number for number in numbers - found if number - 1 in found or number + 1 in found}
        if not {"prev", "next"}.isdisjoint(Links.of(page.links).rels):
            beside.update(range(max(0, len(lines) - 3), len(lines)))
        if mayBeTitles := [number for number in beside.difference(roles) if lines[number] in self._titles]:
            neighbours = {self._site.pages[to].title or "" for _, to in links if to in self._site.pages}
            found.update(number for number in mayBeTitles if lines[number] in neighbours)
        return found

    def _repeatedFrom(self, edge: range, counts: list[int], found: set[int], roles: Mapping[int, str]) -> list[int]:
        """The lines from one end of the page up to its first own one."""
        for reached, number in enumerate(edge):
            if number not in found and (counts[number] < self._many or number in roles):
                return list(edge[:reached])
        return []


def _distinct(sample: Iterable[Page]) -> tuple[list[frozenset[int]], set[str]]:
    """The hashed lines of each page, and the titles. Versions of a page count once, or all would be boilerplate."""
    byText, titles = {}, set()
    for page in sample:
        if page.isHTML:
            lines = page.text.split("\n")
            headings = tuple(lines[line] for line, role, _ in marksOf(page) if role.startswith("h"))
            hashes = frozenset(_keysOf(lines))
            byText[hashes] = hash((page.title, headings) if page.title else hashes)
            titles.add(page.title or "")
    byName = {name: hashes for hashes, name in byText.items()}
    return list(byName.values() if len(byName) > 1 else byText), titles


def _keysOf(lines: list[str]) -> list[int]:
    """A footer is the same footer whatever date or time it gives."""
    return [*map(hash, lines[:-_FOOTER_LINES]), *map(hash, map(_withoutMoments, lines[-_FOOTER_LINES:]))]


def _withoutMoments(line: str) -> str:
    return _MOMENT.sub("", line) if _DIGIT.search(line) else line


def marksOf(page: Page) -> list[Mark]:
    """The number, kind and anchor of each line that is a heading or navigation, or has an anchor."""
    marks = (
        (n, block.kind if block.kind in _MARKED else "", block.anchor) for n, block in enumerate(page.parsed.lines)
    )
    return [mark for mark in marks if mark[1] or mark[2]]


def partsOfTitle(title: str) -> list[str]:
    """With the separators between them."""
    return _TITLE_SEPARATOR.split(title)
