"""
The regions of a page, each of which is main content or not as a whole.

A region is a container such as a ``div``, or an element with a class. So a run of plain paragraphs, a table and a code
block are never cut.
"""

from __future__ import annotations

import re
from itertools import accumulate, islice

from walker.document.layout import Box, Layout, isStreamed
from walker.document.reading import HEADINGS
from walker.document.tree import Element

#: What a region can be marked as, by its tag, its role or its style. The regions inside it inherit that.
MARKS = MAIN, ARTICLE, NAV, FOOTER, ASIDE, FIGURE, CONTROL, HIDDEN = tuple(1 << bit for bit in range(8))

_BY_TAG = {"main": MAIN, "article": ARTICLE, "nav": NAV, "menu": NAV, "footer": FOOTER, "aside": ASIDE}
_BY_TAG |= {"figure": FIGURE, "figcaption": FIGURE, "button": CONTROL, "select": CONTROL, "dialog": CONTROL}
_BY_ROLE = {"main": MAIN, "article": ARTICLE, "contentinfo": FOOTER, "complementary": ASIDE}
_BY_ROLE |= dict.fromkeys(["navigation", "menu", "menubar", "toolbar", "search"], NAV)
_BY_ROLE |= dict.fromkeys(["dialog", "alertdialog"], CONTROL)
_CONTAINERS = frozenset({"div", "section", "header", "form", "td", "center", "fieldset", *_BY_TAG})
CONTROLS = ("button", "select")
_NOTABLE = _CONTAINERS | {"table", "pre"}
#: Any other box is a region only if it has one of these attributes.
_SET_APART = ("class", "role", "hidden", "aria-hidden", "style")
#: The attributes in which authors and frameworks say what an element is.
_NAMING = ("class", "id", "itemprop", "role", "data-testid")
_LONGEST_NAME = 300
_UNDISPLAYED = re.compile(r"display\s*:\s*none")
#: Authors keep off the paper what is only for getting around, and add to it only where the page came from.
_SCREEN_OR_PAPER = re.compile(r"\b(?:no-?print|hidden-print|print-none|printfooter)\b")
#: A region with less text than this is not divided.
_SMALL = 60
#: Later containers are part of the region around them. It bounds the time that a page can take.
_MOST_REGIONS = 30_000


class Region:
    """A part of a page. Nested boxes that hold the same lines are one region."""

    __slots__ = ("box", "end", "lines", "marks", "names", "outer", "start")

    def __init__(self, box: Box, outer: Region | None) -> None:
        self.box, self.start, self.end, self.outer = box, box.start, box.end, outer
        self.marks: int = outer.marks if outer else 0
        #: The tags and names of its boxes.
        self.names = ""
        #: The numbers of the lines that are in no region inside it.
        self.lines: list[int] = []

    def add(self, box: Box) -> None:
        attribute = box.attributes.get
        self.marks |= _BY_TAG.get(box.tag, 0)
        self.names += " " + box.tag
        if box.attributes:
            self.marks |= _BY_ROLE.get(attribute("role", ""), 0)
            self.names += " " + " ".join(filter(None, map(attribute, _NAMING)))[:_LONGEST_NAME]
            if "print" in self.names and _SCREEN_OR_PAPER.search(attribute("class", "")):
                self.marks |= NAV
            if "hidden" in box.attributes:
                self.marks |= MAIN if isStreamed(box.element) else HIDDEN
            elif attribute("aria-hidden") == "true" or _UNDISPLAYED.search(attribute("style", "")):
                self.marks |= HIDDEN


def regionsOf(layout: Layout) -> list[Region]:
    """The regions that have text, in document order. The first is the whole page."""
    regions = [Region(layout.boxes[0], None)]
    ofBox = [regions[0]] * len(layout.boxes)
    lengths = [0, *accumulate(map(len, layout.lines))]
    undivided = 0  # the number of the last box in the table, menu or the like that the loop is in
    for box in islice(layout.boxes, 1, None):
        region = ofBox[box.outer]
        if box.start < box.end and (box.attributes or box.tag in _NOTABLE):
            isWrapper = box.start == region.start and box.end == region.end
            mayDivide = (box.number > undivided or box.tag in CONTROLS) and len(regions) < _MOST_REGIONS
            if mayDivide and not isWrapper and _isContainer(box, layout):
                regions.append(region := Region(box, region))
            if isWrapper or region.box is box:
                region.add(box)
            if box.number > undivided and _isUndivided(box, lengths[box.end] - lengths[box.start], lengths[-1]):
                undivided = box.last
        ofBox[box.number] = region
    for number, box in enumerate(layout.holders):
        ofBox[box.number].lines.append(number)
    return regions


def _isContainer(box: Box, layout: Layout) -> bool:
    if box.tag == "button":
        return not _isQuestion(box, layout)
    return box.tag in _CONTAINERS or not box.attributes.keys().isdisjoint(_SET_APART)


def _isQuestion(button: Box, layout: Layout) -> bool:
    """Whether a button is the heading of what follows it, as in an accordion."""
    isHeading = layout.boxes[button.outer].kind in (*HEADINGS, "dt")
    return isHeading or ("aria-expanded" in button.attributes and layout.lines[button.start].endswith(("?", "？")))


def _isUndivided(box: Box, length: int, total: int) -> bool:
    """Whether the boxes inside this one share its fate. A ``nav`` that was never closed holds most of the page."""
    if box.tag in ("nav", "select") or (length < _SMALL and box.tag in _CONTAINERS):
        return length * 4 < total
    return box.tag == "pre" or (box.tag == "table" and isTabular(box.element))


def isTabular(table: Element) -> bool:
    """Whether a table has data in its cells, and does not lay out whole blocks."""
    if _has(table, "table") or table.get("role") == "presentation":
        return False
    if _has(table, "pre", "blockquote", *HEADINGS) and not _has(table, "th"):
        return False
    if len(list(islice(table.iter("tr"), 2))) < 2 and _has(table, "p", "div", "ul", "ol", "dl"):
        return False
    return len(list(islice(table.iter("td", "th"), 2))) > 1


def _has(element: Element, *tags: str) -> bool:
    return next(element.iterdescendants(*tags), None) is not None
