"""
A page's main content: what is left without its menus, banners, sidebars and footers.

The page's markup is believed first. Where that names no main part, the search goes down from the body into
whichever block holds most of the text, and leaves behind the blocks that are mostly links.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import accumulate, islice
from operator import mul
from typing import NamedTuple

from walker.document.layout import Box, Layout
from walker.document.tree import Element

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_WRAPPERS = frozenset({"html", "body", "div", "main", "article", "section", "center", "form", "table", "tr", "td"})
_MAY_BE_NAMED = frozenset({"div", "ul", "ol", "table", "tr", "td", "p", "form", "section", "header", "footer", "aside"})
_WHOLES = frozenset({"ul", "ol", "dl", "pre", "figure"})
_CONTROLS = frozenset({"nav", "menu", "dialog", "select", "button"})
_EDGES = frozenset({"header", "footer", "aside"})
_ROLES = frozenset("navigation banner contentinfo complementary search menu menubar toolbar dialog alertdialog".split())  # noqa: SIM905
#: What the web at large calls the parts around its content, in a class or an id.
_NAMES = re.compile(
    r"""(?<![a-z])(?: (?:top|main|sub|site|side|page)?(?:nav|menu)(?:bar|igation|header|footer|links|s)?
      | (?:site|page)?(?:header|footer|tools) | masthead | sidebar | toolbar | topbar | breadcrumbs? | banner
      | cookies? | consent | share | sharing | social | related | pagination | pager | skip | ads? | advert\w*
      | newsletter | promo | popup | modal | copyright | respond )(?![a-z])""",
    re.VERBOSE,
)
#: What a page leaves out when it is printed, or has only then.
_FOR_ONE_MEDIUM = re.compile(r"(?<!\S)(?:no-?print|print-?(?:only|footer))(?!\S)")
_SKIP_LINK = re.compile(r"(?<![a-z])(?:skip|jump)(?![a-z])")
_UNDISPLAYED = re.compile(r"display\s*:\s*none")
#: What a character in a link counts for, beside one of plain text.
_LINK_WEIGHT = 0.25
#: Text shorter than this, in characters, may be a caption or a notice rather than prose.
_SHORT = 120


class Extraction(NamedTuple):
    """Where a page's main content is in its `Layout`."""

    #: The box that holds all of it, and the boxes in that one which are left out.
    box: Box
    dropped: list[Box]
    #: Whether each line of the page is main content.
    isMain: list[bool]
    #: Links for the keyboard, such as "Jump to search", which are left out although they have no box.
    skipLinks: list[Element]

    @property
    def isMarked(self) -> bool:
        return self.box.tag in ("main", "article") or self.box.attributes.get("role") == "main"

    @property
    def leftOut(self) -> frozenset[Element]:
        """The elements inside `box` that are not main content."""
        return frozenset([*self.skipLinks, *(box.element for box in self.dropped)])

    def mainBoxes(self, layout: Layout) -> list[bool]:
        """Whether each box of the page is part of the main content."""
        flags = [False] * len(layout.boxes)
        for box, isMain in [(self.box, True), *((box, False) for box in self.dropped)]:
            flags[box.number : box.last + 1] = [isMain] * (box.last + 1 - box.number)
        return flags

    def without(self, lines: Collection[int]) -> Extraction:
        """Leave out each box that has no main content but these lines. A table or a list is never cut."""
        remaining = [0, *accumulate(isMain and number not in lines for number, isMain in enumerate(self.isMain))]
        dropped, isMain, pending = list(self.dropped), list(self.isMain), list(self.box.children)
        while pending:
            box = pending.pop()
            if box.start < box.end and remaining[box.start] == remaining[box.end]:
                dropped.append(box)
                isMain[box.start : box.end] = [False] * (box.end - box.start)
            elif remaining[box.end] - remaining[box.start] < box.end - box.start and not _isWhole(box.element):
                pending += box.children
        return self._replace(dropped=dropped, isMain=isMain)


def extract(layout: Layout) -> Extraction:
    """Find the main content. It is never empty, unless the page has no text at all."""
    return _Extractor(layout).extract()


class _Extractor:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._dropped: list[Box] = []
        self._isKept = [True] * len(layout.lines)
        lines = zip(layout.lines, layout.linked, strict=True)
        self._ofLines = [len(line) - linked * (1 - _LINK_WEIGHT) for line, linked in lines]

    def extract(self) -> Extraction:
        layout = self._layout
        main = self._marked()
        box = main or layout.boxes[0]
        self._weigh()
        self._drop(list(self._boilerplateIn(box, isMarked=main is not None)))
        self._weigh()
        box = self._articleIn(box) or main or self._densestIn(box)
        skipLinks = self._dropSkipLinksIn(box)
        if not any(self._isKept[box.start : box.end]):
            box, self._isKept, self._dropped, skipLinks = main or layout.boxes[0], [True] * len(layout.lines), [], []
        isMain = [False] * box.start + self._isKept[box.start : box.end] + [False] * (len(layout.lines) - box.end)
        return Extraction(box, self._dropped, isMain, skipLinks)

    def _marked(self) -> Box | None:
        marked = (box for box in self._layout.boxes if box.tag == "main" or box.attributes.get("role") == "main")
        return max((box for box in marked if box.end > box.start), key=self._layout.lengthOf, default=None)

    def _boilerplateIn(self, outer: Box, *, isMarked: bool) -> Iterator[Box]:
        """A block with most of the text is seldom boilerplate, whatever it is called. Its end tag may be missing."""
        most = self._weight(outer) * 0.6
        pending = [(box, isMarked) for box in outer.children]
        while pending:
            box, isInside = pending.pop()
            if self._isBoilerplate(box, isInside) and (self._weight(box) <= most or self._isSurelyAround(box)):
                yield box
            elif box.children:
                isInside = isInside or box.tag in ("article", "section")
                pending += [(child, isInside) for child in box.children]

    def _isBoilerplate(self, box: Box, isInside: bool) -> bool:
        """Inside the content, a header or a "menu" may be the author's own, so it takes more evidence."""
        element, tag, attribute = box.element, box.tag, box.attributes.get
        if tag in _CONTROLS or attribute("role") in _ROLES:
            return True
        if tag not in _MAY_BE_NAMED:
            return False
        if attribute("aria-hidden") == "true" or ((style := attribute("style")) and _UNDISPLAYED.search(style)):
            return True
        if "print" in (names := attribute("class", "")) and _FOR_ONE_MEDIUM.search(names) and not _has(element, "h1"):
            return True
        # A section's id is often made from its heading.
        isNamed = _isNamed(names) or (tag != "section" and _isNamed(attribute("id", "")))
        if not (isNamed or tag in _EDGES):
            return False
        if not isInside:
            return tag in _EDGES or self._isMostlyLinks(box) or not _has(element, "h1")
        if tag == "header" or _has(element, "h1", "pre"):
            return False
        return self._isMostlyLinks(box) or (isNamed and _has(element, "form", "input"))

    def _isSurelyAround(self, box: Box) -> bool:
        """Whether it is a long menu or footer, on a page that has little else."""
        element = box.element
        isMenu = (element.tag == "nav" or element.get("role") == "navigation") and self._isMostlyLinks(box)
        return (isMenu or element.tag == "footer") and not _has(element, "h1", "article")

    def _articleIn(self, outer: Box) -> Box | None:
        """The one article that a page is about. A listing or a thread has many, and no such one."""
        articles, pending = [], list(outer.children)
        while pending:
            box = pending.pop()
            if box.tag != "article":
                pending += box.children
            elif self._weight(box):
                articles.append(box)
        titled = [box for box in articles if _has(box.element, "h1")]
        if len(titled) == 1 and self._weight(titled[0]) > self._weight(outer) * 0.5:
            return titled[0]
        if len(articles) == 1 and self._weight(articles[0]) > self._weight(outer) * 0.8:
            return articles[0]
        return None

    def _densestIn(self, box: Box) -> Box:
        """Go down while all that is left behind is links or short notices, and the page's heading is not."""
        heading, densest = self._firstHeading(), box
        while inner := self._coreOf(box):
            isOnTheWay = box is densest and (heading is None or inner.holds(heading))
            # Below the content's own block, only a column beside the text can be a menu.
            menus = self._menusBeside(inner, box) if isOnTheWay or inner.tag == "td" else []
            self._drop(menus)
            rest = self._weight(box) - self._weight(inner) - sum(map(self._weight, menus))
            if isOnTheWay and rest <= (min(self._weight(inner) * 0.25, 4 * _SHORT) if heading else 0):
                densest = inner
            box = inner
        return densest

    def _coreOf(self, box: Box) -> Box | None:
        """The wrapper in `box` that has most of its text, if there is one."""
        inner = max(box.children, key=self._weight, default=None)
        if inner is None or inner.tag not in _WRAPPERS or self._weight(inner) <= self._weight(box) * 0.5:
            return None
        return None if box.tag == "table" and isTabular(box.element) else inner

    def _menusBeside(self, inner: Box, box: Box) -> list[Box]:
        """Links that follow a bare title are a table of contents."""
        isProse = self._weight(inner) >= 2 * _SHORT
        others = (each for each in box.children if each.end <= inner.start or (isProse and each.start >= inner.end))
        return [each for each in others if self._weight(each) and self._isMostlyLinks(each)]

    def _firstHeading(self) -> Box | None:
        """Of the highest rank. One that is a link is more likely the site's name."""
        headings = (box for box in self._layout.boxes if box.tag in _HEADINGS)
        own = (box for box in headings if self._weight(box) and not self._isMostlyLinks(box))
        return min(own, key=lambda box: box.tag, default=None)

    def _drop(self, boxes: list[Box]) -> None:
        self._dropped += boxes
        for box in boxes:
            self._isKept[box.start : box.end] = [False] * (box.end - box.start)

    def _dropSkipLinksIn(self, box: Box) -> list[Element]:
        """Those for the keyboard, such as "Jump to search", which have a line but often no block of their own."""
        first = (link for link in islice(box.element.iter("a"), 10) if link.get("href", "").startswith("#"))
        links = [link for link in first if _SKIP_LINK.search(link.get("class", ""))]
        label = "".join("".join(link.text or "" for link in links).split())
        for number in range(box.start, box.end)[:10] if links else ():
            if self._layout.lines[number].replace(" ", "") == label:
                self._isKept[number] = False
                return links
        return []

    def _weigh(self) -> None:
        """Sum up the lines that are still kept, so that a box is weighed in one step."""
        self._weights: list[float] = [0, *accumulate(map(mul, self._ofLines, self._isKept))]

    def _weight(self, box: Box) -> float:
        return self._weights[box.end] - self._weights[box.start]

    def _isMostlyLinks(self, box: Box) -> bool:
        return self._layout.linkedIn(box) >= self._layout.lengthOf(box) * 0.5


def isTabular(table: Element) -> bool:
    """Whether a table has data in its cells, and does not lay out whole blocks."""
    hasBlocks = next(table.iterdescendants("table", "pre", "blockquote", *_HEADINGS), None) is not None
    if len(list(islice(table.iter("tr"), 2))) < 2 and _has(table, "p", "div", "ul", "ol", "dl"):
        return False
    return table.get("role") != "presentation" and not hasBlocks and len(list(islice(table.iter("td", "th"), 2))) > 1


def _isWhole(element: Element) -> bool:
    return element.tag in _WHOLES or (element.tag == "table" and isTabular(element))


@lru_cache(4096)
def _isNamed(names: str) -> bool:
    return bool(_NAMES.search(re.sub("(?<=[a-z])(?=[A-Z])", "-", names).lower()))


def _has(element: Element, *tags: str) -> bool:
    return next(element.iter(*tags), None) is not None
