"""The walk over an HTML tree that finds its lines of text, its pictures, and the boxes that hold them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice

from lxml import etree

from walker._util.lazy import lazy
from walker.document.reading import BLOCKS, HEADINGS, UNSEEN, collapse
from walker.document.tree import Element

_NAVIGATION = frozenset({"navigation", "banner", "contentinfo", "search", "menu", "menubar"})
_TITLES = {tag: tag for tag in (*HEADINGS, "dt")}
_KINDS = {**_TITLES, **{tag: tag for tag in ("nav", "li", "dd", "td", "pre", "button", "option")}, "th": "td"}
_NOT_INLINE = BLOCKS | UNSEEN | {"a", "img", "input", "noscript"}
_NOTED = frozenset({"id", "hidden"})
_BUTTONS = ("submit", "button", "reset", "image")
_LONGEST_PLACE = 200
#: React sends the parts of a page in hidden elements with such ids, and its script moves them into place.
_STREAMED = re.compile(r"(?:.*[-_])?S:[0-9a-f]+")
_CONTROLLED = etree.XPath("/descendant::*/@aria-controls", smart_strings=False)
_LONGEST_NOTICE = 200
_DIGITS = re.compile("[0-9]+")


class Box:
    """A block-level element. It holds the lines from `start` up to `end`."""

    __slots__ = ("attributes", "element", "end", "kind", "last", "number", "outer", "place", "start", "tag")

    def __init__(self, element: Element, tag: str, attributes: dict[str, str], number: int, start: int) -> None:
        self.element = element
        # lxml is slow to give these two.
        self.tag = tag
        self.attributes = attributes
        #: Its index in `Layout.boxes`, that of the box around it, and that of the last box inside it.
        self.number = self.outer = self.last = number
        self.start = self.end = start
        #: As in `Block`.
        self.kind, self.place = "p", ""


class Layout:
    """
    What a reader sees of an element: lines and pictures, in a tree of boxes.

    That includes what is hidden only until a click or a script shows it, and the elements in `revealed`.
    """

    def __init__(self, root: Element, revealed: Collection[Element] = ()) -> None:
        self.root = root
        self._revealed = revealed
        #: The ``noscript`` and hidden elements that were left out.
        self.hidden: list[Element] = []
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

    @classmethod
    def ofPage(cls, root: Element) -> Layout:
        """A page that has nearly all its text in one ``noscript`` or hidden element is read with that element."""
        layout = cls(root)
        shown = sum(map(len, layout.lines))
        revealed = {element for element in layout.hidden if _isThePage(element, shown)}
        return cls(root, revealed) if revealed else layout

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
                if not (tag in _NOT_INLINE or len(element)) and _NOTED.isdisjoint(names):  # only text, or a comment
                    text = (element.text or "" if type(tag) is str else "") + (element.tail or "")
                    line += text
                    inLinks += text if isInLink else ""
                    continue
                opened.append((element, siblings, box, isInLink))
                # A custom element may be a landmark or a panel too.
                if tag in BLOCKS or (("role" in names or "hidden" in names) and len(element)):
                    if tag in BLOCKS:
                        self._endLine(line, inLinks, box)
                        line = inLinks = ""
                    box = self._open(element, tag, dict(element.items()) if names else {}, box)  # type: ignore[arg-type]
                if tag in UNSEEN or ((tag == "noscript" or "hidden" in names) and self._leavesOut(element)):
                    siblings = iter(())
                    break
                if "id" in names or "name" in names:
                    anchor = element.get("id") or (tag == "a" and element.get("name"))
                    if anchor and (tag in BLOCKS or len(lines) not in anchors):
                        anchors[len(lines)] = anchor
                if tag == "a":
                    isInLink = isInLink or "href" in names
                elif tag == "input" and element.get("type", "").lower() in _BUTTONS:
                    self._endLine(line, inLinks, box)
                    line, inLinks = element.get("value") or element.get("alt") or "", ""
                    box = self._open(element, "button", dict(element.items()), box)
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

    def _leavesOut(self, element: Element) -> bool:
        """Whether a ``noscript`` or hidden element stays out of sight."""
        isPanel = element.get("role") == "tabpanel" or element.get("hidden") == "until-found"
        if isPanel or element in self._revealed or isStreamed(element) or element.get("id") in self._controlled:
            return False
        self.hidden.append(element)
        return True

    @lazy
    def _controlled(self) -> set[str]:
        """The ids of the elements that a tab or a button opens."""
        return {name for names in _CONTROLLED(self.root) for name in names.split()}

    def _endLine(self, line: str, inLinks: str, box: Box) -> None:
        if line and not line.isspace():
            self.lines.append(line := collapse(line))
            self.holders.append(box)
            self.linked.append(min(len(collapse(inLinks)), len(line)) if inLinks else 0)

    def _open(self, element: Element, tag: str, attributes: dict[str, str], outer: Box) -> Box:
        box = Box(element, tag, attributes, len(self.boxes), len(self.lines))
        name = attributes.get("id") or attributes.get("class", "")
        box.kind, box.place = _describe(tag, name[:_LONGEST_PLACE], attributes.get("role"), outer.kind, outer.place)
        box.outer = outer.number
        self.boxes.append(box)
        return box


def isStreamed(element: Element) -> bool:
    """Whether a hidden element is a part of the page that is yet to be moved into place. Rows come in a table."""
    return any(_STREAMED.fullmatch(each.get("id", "")[:100]) for each in islice(element.iter("*"), 3))


def _isThePage(hidden: Element, shown: int) -> bool:
    """Whether a hidden element is a page's real content, beside the `shown` characters outside it."""
    text = " ".join(Layout(hidden).lines) if len(hidden) else ""
    if len(text) > _LONGEST_NOTICE:
        return len(text) > 2 * shown
    return bool(text) and not shown and "script" not in text.lower()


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
