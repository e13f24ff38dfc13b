"""A page's text as search sees it: without the site's boilerplate, and cut into passages."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple
from urllib.parse import quote

from walker._util.lazy import lazy
from walker.document.content import excerptOf
from walker.document.document import Document
from walker.document.markdown import markdownOfText
from walker.fulltext import excerpts
from walker.model.page import Page

#: The level of each kind of heading. A defined term, such as a function in a manual, is the lowest.
LEVELS = {"h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6, "dt": 7}

#: A passage ends with the block that takes it past this many characters.
_LENGTH = 600
_LONGEST_BLOCK = 3 * _LENGTH
_LONGEST_MARKDOWN = 8000
#: Headings and anchors are repeated with each passage and each occurrence of a word.
_LONGEST_REPEATED = 300
_LINES_IN_SIGHT = 50


class Line(NamedTuple):
    """A block of a page, or a piece of a very long one."""

    #: Its index in `Document.lines`.
    number: int
    text: str
    #: That of its section, if that has one.
    anchor: str
    #: One of `LEVELS` if it is a heading, and otherwise 0.
    level: int
    #: The headings of the sections that hold it, outermost first.
    above: tuple[Line, ...]
    isMain: bool


class Passage(NamedTuple):
    """The blocks under one heading, or some of them if they are many."""

    lines: list[Line]

    @property
    def headings(self) -> list[str]:
        """Those that it is under, and then those that it starts with."""
        own = (line for line in self.lines if line.level)
        return [line.text[:_LONGEST_REPEATED] for line in (*self.lines[0].above, *own)]


class PageText:
    """A page without its `boilerplate`, which is a collection of line numbers."""

    def __init__(self, page: Page, boilerplate: Collection[int]) -> None:
        self.page = page
        self.url = page.url
        self.title = (page.title or "")[:_LONGEST_REPEATED]
        self._boilerplate = frozenset(boilerplate)

    @lazy
    def lines(self) -> list[Line]:
        """
        A heading without an anchor borrows that of the heading above it.

        Any other anchor counts only where no heading has one, or where the heading is far away.
        """
        lines: list[Line] = []
        # A sidebar is not under the headings of the main content, nor the reverse.
        trails: dict[bool, tuple[Line, ...]] = {True: (), False: ()}
        nearest = ""
        for number, block in enumerate(self.page.parsed.lines):
            if number in self._boilerplate or not (text := excerpts.tidy(block.text)):
                continue
            above, own = trails[block.isMain], block.anchor if len(block.anchor) <= _LONGEST_REPEATED else ""
            # A term that only links elsewhere is an entry in a table of contents.
            level = 0 if block.kind == "dt" and block.isLink and not own else LEVELS.get(block.kind, 0)
            if level or (above and block.kind == "p"):  # a paragraph comes after a list of terms, not in it
                above = tuple(each for each in above if each.level < (level or LEVELS["dt"]))
            anchor = above[-1].anchor if above else ""
            if level:
                anchor = nearest = own or anchor
            elif not anchor or number - above[-1].number > _LINES_IN_SIGHT:
                anchor = nearest = own or nearest
            lines.append(line := Line(number, text, anchor, level, above, block.isMain))
            trails[block.isMain] = (*above, line) if level else above
        return lines

    @lazy
    def passages(self) -> list[Passage]:
        """Headings with nothing between them start one passage together."""
        passages: list[Passage] = []
        length = inHeadings = 0
        last: Line | None = None
        for line in self._pieces():
            if last is None or last.isMain != line.isMain:
                isFirst = True
            elif last.level:
                isFirst = bool(line.level) and inHeadings >= _LENGTH
            else:
                isFirst = bool(line.level) or length >= _LENGTH or len(line.above) != len(last.above)
            if isFirst:
                passages.append(Passage([]))
                length = inHeadings = 0
            passages[-1].lines.append(last := line)
            if line.level:
                inHeadings += len(line.text)
            else:
                length += len(line.text)
        return passages

    def linkTo(self, line: Line) -> str:
        """The URL of the section that holds a line."""
        if not line.anchor or "#" in self.url:  # a rendered crawl's route is part of its URL
            return self.url
        return self.url + "#" + quote(line.anchor, safe="!$&'()*+,/:;=?@", errors="replace")

    def markdownOf(self, passage: Passage) -> str:
        """A passage under its headings. It is plain paragraphs if its markup cannot be cut out of the page."""
        lines = [*passage.lines[0].above, *passage.lines]
        markdown = markdownOfLines(self.page.parsed, {line.number for line in lines})
        return markdown if 0 < len(markdown) <= _LONGEST_MARKDOWN else markdownOfText(line.text for line in lines)

    def _pieces(self) -> Iterator[Line]:
        for line in self.lines:
            start = 0
            while len(line.text) - start > _LONGEST_BLOCK:
                piece = excerpts.after(line.text, start, _LENGTH + 20)
                yield line._replace(text=piece.strip(), level=0)
                start += len(piece)
            yield line._replace(text=line.text[start:].strip(), level=0) if start else line


def markdownOfLines(document: Document, lines: Collection[int]) -> str:
    """The Markdown of some of a document's lines, whether or not they are main content."""
    if not (lines and document.layout):
        return markdownOfText(document.lines[number].text for number in sorted(lines))
    return document.replace(layout=document.layout, extraction=excerptOf(document.layout, lines)).markdown
