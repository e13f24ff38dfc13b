"""
A page's main content: what is left without its menus, banners, sidebars, comments and footers.

The page is divided into regions (`regions`), and each is described by some numbers (`evidence`). A small fitted model
gives each region a chance of being main content. A few rules follow, which keep the result whole.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from importlib.resources import files
from itertools import accumulate, compress, count, islice
from math import exp
from typing import NamedTuple

from walker._util.jsontext import unpack
from walker.document.ensemble import Ensemble
from walker.document.evidence import Evidence, Vocabulary
from walker.document.layout import Box, Layout
from walker.document.reading import HEADINGS
from walker.document.regions import CONTROL, CONTROLS, FOOTER, HIDDEN, MAIN, NAV, isTabular, regionsOf
from walker.document.tree import Element

MODEL = "content-model.json"
#: The model's numbers are log-odds times this.
SCALE = 100

#: From this score, a page looks plain, as a manual or a site made by hand does.
_PLAIN = -150
#: The least chance with which a region of a plain page is kept: in its ``main``, and where it has none.
_LEAST_IF_PLAIN = {MAIN: 0.08, 0: 0.2}
#: A row with more lines than this lays out a page.
_MOST_IN_A_ROW = 20
_AROUND = frozenset({"nav", "header", "footer", "aside", "button", "dialog", "menu"})
_WHOLES = frozenset({"ul", "ol", "dl", "pre", "figure"})
_SKIP_LINK = re.compile(r"(?<![a-z])(?:skip|jump)(?![a-z])")


class Extraction(NamedTuple):
    """Where a page's main content is in its `Layout`."""

    #: The box that holds all of it, and the outermost boxes in that one which are left out.
    box: Box
    dropped: list[Box]
    #: Whether each line of the page is main content.
    isMain: list[bool]
    #: Whether the page's own markup says where its content is.
    isMarked: bool
    #: Links for the keyboard, such as "Jump to search", which are left out although they have no box.
    skipLinks: list[Element]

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

    def without(self, layout: Layout, lines: Collection[int]) -> Extraction:
        """Leave out these lines too, unless they are in a table or a list that has others."""
        isMain = [wasMain and number not in lines for number, wasMain in enumerate(self.isMain)]
        kept, end = list(accumulate(isMain, initial=0)), 0
        for box in layout.boxes[self.box.number : self.box.last + 1]:
            if box.start >= end and 0 < kept[box.end] - kept[box.start] < box.end - box.start and _isWhole(box):
                isMain[box.start : box.end], end = self.isMain[box.start : box.end], box.end
        return _extractionOf(layout, isMain) if any(isMain) else self


def extract(layout: Layout) -> Extraction:
    """Find the main content. It is never empty, unless the page has no text at all."""
    regions = regionsOf(layout)
    if len(regions) == 1:
        return _extractionOf(layout, [True] * len(layout.lines))
    vocabulary, ensemble = _model()
    evidence = Evidence(layout, regions, vocabulary)
    return decide(layout, evidence, [1 / (1 + exp(-score / SCALE)) for score in map(ensemble.score, evidence.rows())])


def decide(layout: Layout, evidence: Evidence, chances: Sequence[float]) -> Extraction:
    """The main content, given the chance that each judged region's own lines are part of it."""
    least, isPlain = _leastChance(chances, evidence.weights.values()), evidence.kinds["plain"] > _PLAIN
    # A plain page has little but content in its main part, or outside its landmarks if it marks no main part.
    part = MAIN if any(region.marks & MAIN for region in evidence.judged) else 0
    leastInPart = min(least, _LEAST_IF_PLAIN[part]) if isPlain else least
    isMain = [False] * len(layout.lines)
    for region, chance in zip(evidence.judged, chances, strict=True):
        if isPlain and region.marks & MAIN != part:  # a plain page means what its ``main`` says
            continue
        if region.marks & (NAV | FOOTER):  # the page says that it is not, so the model must think that it is
            needed = 0.5
        else:
            needed = leastInPart if region.marks & (MAIN | CONTROL | HIDDEN) == part else least
        if chance >= needed and region.box.tag not in CONTROLS:
            for number in region.lines:
                isMain[number] = True
    # A heading goes with what it heads.
    for number in range(len(isMain) - 2, -1, -1):
        if isMain[number + 1] and layout.holders[number].kind in HEADINGS and not layout.linked[number]:
            isMain[number] = True
    return _extractionOf(layout, isMain if any(isMain) else [True] * len(isMain))


def _leastChance(chances: Sequence[float], lengths: Iterable[int]) -> float:
    """The threshold that gives the best expected F1, which is half that F1. An unsure model then keeps more."""
    ranked = sorted(zip(chances, lengths, strict=True), reverse=True)
    expected = list(accumulate(chance * length for chance, length in ranked))
    kept = accumulate(length for _, length in ranked)
    return max(right / (length + expected[-1]) for right, length in zip(expected, kept, strict=True))


@cache
def _model() -> tuple[Vocabulary, Ensemble]:
    model = unpack(files("walker.document").joinpath(MODEL).read_text("utf-8"))
    return Vocabulary(**model["vocabulary"]), Ensemble(**model["ensemble"])


def excerptOf(layout: Layout, lines: Collection[int]) -> Extraction:
    """Just these lines, main content or not. A cell of a table comes with its row and with the table's header."""
    isKept = [number in lines for number in range(len(layout.lines))]
    kept = list(accumulate(isKept, initial=0))
    for box in layout.boxes:
        if box.tag == "tr" and box.end - box.start <= _MOST_IN_A_ROW:
            whole = box
            while box.element.find("td") is None and whole.tag != "table" and whole.number:
                whole = layout.boxes[whole.outer]
            if kept[whole.start] < kept[whole.end]:
                isKept[box.start : box.end] = [True] * (box.end - box.start)
    return _extractionOf(layout, isKept)


def _extractionOf(layout: Layout, isMain: list[bool]) -> Extraction:
    """Turn main lines into boxes. A line that shares its box with main content stays with it."""
    boxes, numbers = layout.boxes, list(compress(count(), isMain))
    root = boxes[0] if not numbers else _boxAround(layout, numbers[0], numbers[-1])
    kept = list(accumulate(isMain, initial=0))
    dropped, number = [], root.number + 1
    while numbers and number <= root.last:
        box = boxes[number]
        if kept[box.start] == kept[box.end] and not _standsInContent(box, boxes[box.outer], isMain):
            dropped.append(box)
            number = box.last
        number += 1
    isMain = [False] * len(isMain)
    for box, flag in [(root, True), *((box, False) for box in dropped)]:
        isMain[box.start : box.end] = [flag] * (box.end - box.start)
    return Extraction(root, dropped, isMain, _isMarked(layout, root), _dropSkipLinks(layout, root, isMain))


def _boxAround(layout: Layout, first: int, last: int) -> Box:
    """The outermost box that has no more lines than it needs to hold these, and is not a part of a list or table."""
    box = layout.holders[first]
    while box.number:
        outer = layout.boxes[box.outer]
        isPart = box.tag in ("li", "dt", "dd", "td", "th", "tr")
        if box.end > last and not isPart and (outer.start, outer.end) != (box.start, box.end):
            break
        box = outer
    return box


def _standsInContent(box: Box, outer: Box, isMain: Sequence[bool]) -> bool:
    """Whether a box with no main text, such as a picture or an empty cell, is kept for what is beside it."""
    if box.tag in _AROUND or (box.start < box.end and box.tag != "figure"):
        return False
    return any(isMain[max(box.start - 1, outer.start) : min(box.end + 1, outer.end)]) or outer.start == outer.end


def _isMarked(layout: Layout, box: Box) -> bool:
    inner = (each for each in layout.boxes[box.number : box.last + 1] if (each.start, each.end) == (box.start, box.end))
    around = [*inner]
    while box.number:
        around.append(box := layout.boxes[box.outer])
    return any(each.tag in ("main", "article") or each.attributes.get("role") == "main" for each in around)


def _dropSkipLinks(layout: Layout, box: Box, isMain: list[bool]) -> list[Element]:
    first = (link for link in islice(box.element.iter("a"), 10) if link.get("href", "").startswith("#"))
    links = [link for link in first if _SKIP_LINK.search(link.get("class", ""))]
    label = "".join("".join(link.text or "" for link in links).split())
    for number in range(box.start, box.end)[:10] if links and sum(isMain) > 1 else ():
        if layout.lines[number].replace(" ", "") == label:
            isMain[number] = False
            return links
    return []


def _isWhole(box: Box) -> bool:
    return box.tag in _WHOLES or (box.tag == "table" and isTabular(box.element))
