"""A page's lines, and the elements that hold them."""

from __future__ import annotations

from itertools import accumulate, count, repeat

from lxml import etree

from walker.document.reading import BLOCKS, UNSEEN, Reading, collapse
from walker.document.tree import Element

_ROLES: dict[object, str] = {"nav": "nav", "dt": "dt", **{f"h{level}": f"h{level}" for level in range(1, 7)}}
_NAVIGATION = frozenset({"navigation", "banner", "contentinfo", "search", "menu", "menubar"})


class Box:
    """A block of a page. It holds the lines from `start` up to `end`."""

    __slots__ = ("attributes", "children", "element", "end", "start")

    def __init__(self, element: Element, attributes: dict[str, str], start: int) -> None:
        self.element = element
        #: The element's, which lxml is slow to give.
        self.attributes = attributes
        self.start = self.end = start
        self.children: list[Box] = []

    def holds(self, other: Box) -> bool:
        return self.start <= other.start and other.end <= self.end


class Layout:
    """The lines of `Page.text`, in a tree of boxes."""

    def __init__(self, root: Element) -> None:
        self.lines: list[str] = []
        #: In document order, the root's first.
        self.boxes: list[Box] = []
        self._anchors: dict[int, str] = {}
        #: How much of each line is in links.
        self.linked: list[int] = []
        self._walk(root)
        self._linked = [0, *accumulate(self.linked)]
        self._lengths = [0, *accumulate(map(len, self.lines))]

    def reading(self) -> Reading:
        roles = [""] * len(self.lines)
        for box in self.boxes:
            tag = box.element.tag
            role = "nav" if box.attributes.get("role") in _NAVIGATION and tag in BLOCKS else _ROLES.get(tag)
            if role and box.start < box.end and roles[box.start] != "nav":
                roles[box.start : box.end] = [role] * (box.end - box.start)
        marks = zip(count(), roles, map(self._anchors.get, count(), repeat("")))
        return Reading("\n".join(self.lines), [mark for mark in marks if mark[1] or mark[2]])

    def lengthOf(self, start: int, end: int) -> int:
        """The number of characters in some lines."""
        return self._lengths[end] - self._lengths[start]

    def linkedIn(self, start: int, end: int) -> int:
        """How many of those characters are in links."""
        return self._linked[end] - self._linked[start]

    def _walk(self, root: Element) -> None:
        lines, boxes, anchors, linked = self.lines, self.boxes, self._anchors, self.linked
        box = Box(root, {}, 0)
        outer: list[Box] = []
        line = inLinks = ""
        link = None
        walk = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
        for event, element in walk:
            tag = element.tag
            if (isBlock := tag in BLOCKS or element is root) and line:
                if not line.isspace():
                    lines.append(line := collapse(line))
                    linked.append(min(len(collapse(inLinks)), len(line)) if inLinks else 0)
                line = inLinks = ""
            if event != "start":
                if element is box.element:
                    box.end, box = len(lines), outer.pop()
                elif element is link:
                    link = None
                text = element.tail
            else:
                names = element.keys()
                # A custom element may be a landmark, too.
                if isBlock or ("role" in names and len(element)):
                    outer.append(box)
                    box.children.append(box := Box(element, dict(element.items()) if names else {}, len(lines)))
                    boxes.append(box)
                if tag in UNSEEN or ("hidden" in names and element.get("hidden") != "until-found"):
                    walk.skip_subtree()
                    continue
                if "id" in names or "name" in names:
                    anchor = element.get("id") or (tag == "a" and element.get("name"))
                    if anchor and (tag in BLOCKS or len(lines) not in anchors):
                        anchors[len(lines)] = anchor
                if tag == "a" and link is None and "href" in names:
                    link = element
                text = element.text
            if text:
                line += text
                if link is not None:
                    inLinks += text
