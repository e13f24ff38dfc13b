"""A page's lines, and the elements that hold them."""

from __future__ import annotations

from itertools import accumulate

from lxml import etree

from walker.markup.reading import BLOCKS, UNSEEN, Reading, collapse
from walker.markup.tree import Element

_ROLES: dict[object, str] = {"nav": "nav", "dt": "dt", **{f"h{level}": f"h{level}" for level in range(1, 7)}}
_NAVIGATION = frozenset({"navigation", "banner", "contentinfo", "search", "menu", "menubar"})


class Box:
    """A block of a page. It holds the lines from `start` up to `end`."""

    __slots__ = ("children", "element", "end", "start")

    def __init__(self, element: Element, start: int) -> None:
        self.element = element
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
        linked = self._walk(root)
        self._linked = [0, *accumulate(linked)]
        self._lengths = [0, *accumulate(map(len, self.lines))]

    def reading(self) -> Reading:
        roles = [""] * len(self.lines)
        for box in self.boxes:
            element = box.element
            role = "nav" if element.get("role") in _NAVIGATION and element.tag in BLOCKS else _ROLES.get(element.tag)
            if role and box.start < box.end and roles[box.start] != "nav":
                roles[box.start : box.end] = [role] * (box.end - box.start)
        marks = ((number, role, self._anchors.get(number, "")) for number, role in enumerate(roles))
        return Reading("\n".join(self.lines), [mark for mark in marks if mark[1] or mark[2]])

    def lengthOf(self, start: int, end: int) -> int:
        """The number of characters in some lines."""
        return self._lengths[end] - self._lengths[start]

    def linkedIn(self, start: int, end: int) -> int:
        """How many of those characters are in links."""
        return self._linked[end] - self._linked[start]

    def _walk(self, root: Element) -> list[int]:
        """Fill in the lines and boxes. Returns how much of each line is in links."""
        lines, boxes, anchors, linked = self.lines, self.boxes, self._anchors, []
        opened = [Box(root, 0)]
        line = inLinks = ""
        link = None
        walk = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
        for event, element in walk:
            tag = element.tag
            if isBlock := tag in BLOCKS or element is root:
                if line and not line.isspace():
                    lines.append(line := collapse(line))
                    linked.append(min(len(collapse(inLinks)), len(line)) if inLinks else 0)
                line = inLinks = ""
            if event != "start":
                if element is opened[-1].element:
                    opened.pop().end = len(lines)
                elif element is link:
                    link = None
                text = element.tail
            else:
                names = element.keys()
                # A custom element may be a landmark, too.
                if isBlock or (names and "role" in names and len(element)):
                    boxes.append(box := Box(element, len(lines)))
                    opened[-1].children.append(box)
                    opened.append(box)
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
        return linked
