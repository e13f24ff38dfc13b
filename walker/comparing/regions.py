"""
The regions of a page, which are known on other pages and in other runs by their markup.

A region is all the blocks with one name, such as ``div.trail`` or ``ul#popular>li``.
"""

from __future__ import annotations

import re
from collections import defaultdict

from walker.comparing.spans import WORD
from walker.document.tree import Element
from walker.model.page import Page

#: Begins the name of a region in the main content. Such a name may mean something else on another page.
OWN = "own "


class Regions:
    """The page's running text is in no region: in the main content, only lists and named blocks are."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._names: dict[Element, str] = {}
        #: The region of each line of the page's text, or "".
        self.ofLines: list[str] = []
        layout, content = page.parsed.layout, page.parsed.extraction
        if layout is None or content is None:
            return
        self.ofLines = [""] * len(layout.lines)
        inContent = {number for number, isMain in enumerate(content.isMain) if isMain}
        pending = [(layout.boxes[0], "")]
        while pending:
            box, outer = pending.pop()
            own = _nameOf(box.element)
            name = OWN if box is content.box else own or f"{outer[-200:]}>{box.element.tag!s}"
            isRunningText = not (own or box.element.tag == "li") or box is content.box
            self._names[box.element] = "" if isRunningText and box.start in inContent else name
            done = box.start
            for start, end in [*((child.start, child.end) for child in box.children), (box.end, box.end)]:
                for number in range(done, start):
                    self.ofLines[number] = "" if isRunningText and number in inContent else name
                done = end
            pending += [(child, name) for child in box.children]

    def linesByName(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, line in zip(self.ofLines, self._page.text.splitlines(), strict=False):
            found[name].append(line)
        return found

    def ofLinks(self) -> dict[str, set[str]]:
        """The regions in which each URL is linked."""
        written = defaultdict(set)
        for element in () if self._page.document is None else self._page.document.iter("a", "img"):
            name = next((self._names[each] for each in element.iterancestors() if each in self._names), "")
            written[element.get("href") or element.get("src")].add(name)
        found: defaultdict[str, set[str]] = defaultdict(set)
        for link in self._page.links:
            found[link.url] |= written.get(link.raw, {""})
        return found

    def unlike(self, again: Regions) -> list[str]:
        """The regions that say something else at each request, as a list of random articles does."""
        ours, theirs, content = self.linesByName(), again.linesByName(), set(self._page.content.blocks)
        found = []
        for name, lines in ours.items():
            others = theirs.get(name, [])
            if name and lines != others:
                rewritten = sum(not _hasSameWording(*pair) for pair in zip(lines, others, strict=False))
                isInContent = not content.isdisjoint(lines)
                if rewritten * 2 > len(lines) and not (isInContent and len(lines) == 1):
                    found.append(name)
        return found


def _nameOf(element: Element) -> str:
    """An item's class tells its state more often than its place, and so does a number in any name."""
    if element.tag == "li" or not (name := element.get("id") or element.get("class", "").strip().partition(" ")[0]):
        return ""
    return f"{element.tag!s}.{re.sub('[0-9]+', '', name)}"


def _hasSameWording(line: str, other: str) -> bool:
    """Whether at most its figures and tokens differ, or one word in several."""
    ours, theirs = WORD.findall(line), WORD.findall(other)
    unequal = [one + two for one, two in zip(ours, theirs, strict=False) if one != two]
    if len(ours) != len(theirs) or len(unequal) > 4:
        return False
    words = sum(not re.search("[0-9]", each) for each in unequal)
    return words == 0 or (words == 1 and len(ours) > 3)
