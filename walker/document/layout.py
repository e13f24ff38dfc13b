"""The walk over an HTML tree that finds its lines of text, its pictures, and the boxes that hold them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from walker._util.lazy import lazy
from walker.document.reading import BLOCKS, UNSEEN, collapse
from walker.document.tree import Element

_NAVIGATION = frozenset({"navigation", "banner", "contentinfo", "search", "menu", "menubar"})
_TITLES = {tag: tag for tag in ("h1", "h2", "h3", "h4", "h5", "h6", "dt")}
_KINDS = {**_TITLES, **{tag: tag for tag in ("nav", "li", "dd", "td", "pre", "button", "option")}, "th": "td"}
_NOT_INLINE = BLOCKS | UNSEEN | {"a", "img"}
_LONGEST_PLACE = 200
_DIGITS = re.compile("[0-9]+")


class Box:
    """A block-level element. It holds the lines from `start` up to `end`."""

    __slots__ = ("attributes", "children", "element", "end", "kind", "last", "number", "place", "start", "tag")

    def __init__(self, element: Element, tag: str, attributes: dict[str, str], number: int, start: int) -> None:
        self.element = element
        # lxml is slow to give these two.
        self.tag = tag
        self.attributes = attributes
        #: Its index in `Layout.boxes`, and that of the last box inside it.
        self.number = self.last = number
        self.start = self.end = start
        self.children: list[Box] = []
        #: As in `Block`.
        self.kind, self.place = "p", ""

    def holds(self, other: Box) -> bool:
        return self.start <= other.start and other.end <= self.end


class Layout:
    """What a reader sees of an element: lines and pictures, in a tree of boxes."""

    def __init__(self, root: Element) -> None:
        self.lines: list[str] = []
        #: For each line, its innermost box and how many of its characters are in links.
        self.holders: list[Box] = []
        self.linked: list[int] = []
        #: The anchor of each line that has one, by the line's number.
        self.anchors: dict[int, str] = {}
        #: Each ``img`` element, its innermost box, and whether it is in a link.
        self.pictures: list[tuple[Element, Box, bool]] = []
        #: In document order. The first is the root's.
        self.boxes: list[Box] = []
        self._walk(root)

    def lengthOf(self, box: Box) -> int:
        """The number of characters in a box."""
        return self._lengths[box.end] - self._lengths[box.start]

    def linkedIn(self, box: Box) -> int:
        """How many of a box's characters are in links."""
        return self._linked[box.end] - self._linked[box.start]

    @lazy
    def _lengths(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    @lazy
    def _linked(self) -> list[int]:
        return [0, *accumulate(self.linked)]

    def _walk(self, root: Element) -> None:
        """This runs for every element of every stored page, so it is one loop that calls little."""
        lines, boxes, anchors = self.lines, self.boxes, self.anchors
        box = Box(root, str(root.tag), dict(root.items()), 0, 0)
        boxes.append(box)
        line, inLinks, isInLink = root.text or "", "", False
        # For each open element: the element, the siblings after it, and the box and link state outside it.
        opened: list[tuple[Element, Iterator[Element], Box, bool]] = []
        siblings = iter(root)
        while True:
            for element in siblings:
                tag, names = element.tag, element.keys()
                if not (tag in _NOT_INLINE or names or len(element)):  # a plain inline element, or a comment
                    text = (element.text or "" if type(tag) is str else "") + (element.tail or "")
                    line += text
                    inLinks += text if isInLink else ""
                    continue
                opened.append((element, siblings, box, isInLink))
                # A custom element may be a landmark too.
                if tag in BLOCKS or ("role" in names and len(element)):
                    if tag in BLOCKS:
                        self._endLine(line, inLinks, box)
                        line = inLinks = ""
                    box = self._open(element, tag, dict(element.items()) if names else {}, box)  # type: ignore[arg-type]
                if tag in UNSEEN or ("hidden" in names and element.get("hidden") != "until-found"):
                    siblings = iter(())
                    break
                if "id" in names or "name" in names:
                    anchor = element.get("id") or (tag == "a" and element.get("name"))
                    if anchor and (tag in BLOCKS or len(lines) not in anchors):
                        anchors[len(lines)] = anchor
                if tag == "a":
                    isInLink = isInLink or "href" in names
                elif tag == "img":
                    self.pictures.append((element, box, isInLink))
                if text := element.text or "":
                    line += text
                    inLinks += text if isInLink else ""
                siblings = iter(element)
                break
            else:
                if not opened:
                    break
                element, siblings, outer, isInLink = opened.pop()
                if box is not outer:
                    if box.tag in BLOCKS:
                        self._endLine(line, inLinks, box)
                        line = inLinks = ""
                    box.end, box.last, box = len(lines), len(boxes) - 1, outer
                if text := element.tail or "":
                    line += text
                    inLinks += text if isInLink else ""
        self._endLine(line, inLinks, box)
        box.end, box.last = len(lines), len(boxes) - 1

    def _endLine(self, line: str, inLinks: str, box: Box) -> None:
        if line and not line.isspace():
            self.lines.append(line := collapse(line))
            self.holders.append(box)
            self.linked.append(min(len(collapse(inLinks)), len(line)) if inLinks else 0)

    def _open(self, element: Element, tag: str, attributes: dict[str, str], outer: Box) -> Box:
        box = Box(element, tag, attributes, len(self.boxes), len(self.lines))
        name = attributes.get("id") or attributes.get("class", "")
        box.kind, box.place = _describe(tag, name[:_LONGEST_PLACE], attributes.get("role"), outer.kind, outer.place)
        outer.children.append(box)
        self.boxes.append(box)
        return box


@lru_cache(4096)
def _describe(tag: str, name: str, role: str | None, outerKind: str, outerPlace: str) -> tuple[str, str]:
    """A box's kind and place. `name` is its id, or else its classes."""
    if outerKind == "nav" or (role in _NAVIGATION and tag in BLOCKS):
        kind = "nav"
    else:
        kind = outerKind if outerKind in _TITLES and tag not in _TITLES else _KINDS.get(tag, outerKind)
    # A list item's class tells its state more often than its place, and so does a number in any name.
    word = "" if tag == "li" else _DIGITS.sub("", name.strip().partition(" ")[0])
    return kind, f"{tag}.{word}" if word else f"{outerPlace[-_LONGEST_PLACE:]}>{tag}".removeprefix(">")
