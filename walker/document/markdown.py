"""
A page's main content as GitHub Flavored Markdown, which says what the page says.

A page's text stays text. The only HTML is ``sup``, ``sub`` and ``del``, where Markdown has no other way.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from lxml import etree

from walker.document.content import Extraction
from walker.document.inline import BREAK, Run, Style, codeSpan, lineOf, longestFence, paragraphOf
from walker.document.layout import Layout
from walker.document.notation import drawingsOf, formulaIn, isLineNumber, isStruck, labelsOf, languageOf, scriptOf
from walker.document.reading import BLOCKS, HEADINGS, UNSEEN
from walker.document.references import pictureSources
from walker.document.regions import isTabular
from walker.document.tree import Element

#: What is nested deeper than this is written as plain text.
_DEEPEST = 100
_MOST_INDENTS = 12
_MOST_COLUMNS = 100
_MOST_IN_ADDRESSES = 2**24  # characters, since each may repeat a long base
_STARS = {"em": 1, "i": 1, "strong": 2, "b": 2}
_SKIPPED = UNSEEN | {"svg", "select"}
_STYLING = frozenset({"class", "style", "role"})
_PERMALINKS = ("¶", "#", "§", "🔗")
_LINKED_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")
#: The elements that end a line of code.
_LINE_ENDS = ("div", "p", "li", "tr")

_BARE_BAR = re.compile(r"(?<!\\)\|")  # as in code, where nothing else is escaped
_NOT_FOR_URLS = re.compile(r"[\x00-\x20<>()\\|`\x7f]")
#: Raised text that means the same on the line: a sign, an ordinal's ending, or a note in brackets.
_SAME_ON_THE_LINE = re.compile(r"\s*(?:[^\w+−-]*|st|nd|rd|th|\[[^\]]*\])\s*")
_LIST_MARKER = re.compile(r"[-*](?= )|[0-9]+[.)](?= )")


def markdownOf(
    layout: Layout, content: Extraction, resolve: Callable[[str], str | None], relink: Callable[[str], str] = str
) -> str:
    """The Markdown of a page's `content`. `resolve` makes a reference absolute, and `relink` may then replace it."""
    root = content.box.element
    writer = _Writer({*content.leftOut, *layout.hidden, *drawingsOf(root)}, resolve, relink)
    writer.write(root, output := _Output(), Style(), 0)
    return _joined(output.finish())


def markdownOfText(lines: Iterable[str]) -> str:
    """Markdown that has each line as a paragraph."""
    return _joined([paragraphOf([Run(line.replace(BREAK, " "))]) for line in lines])


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(blocks) + "\n" if blocks else ""


class _Output:
    """Finished blocks, and the paragraph that is under way. A flat one is a heading or a cell, and has one line."""

    __slots__ = ("blocks", "isFlat", "runs")

    def __init__(self, *, isFlat: bool = False) -> None:
        self.isFlat = isFlat
        self.blocks: list[str] = []
        self.runs: list[Run] = []

    def add(self, block: str = "") -> None:
        """End the paragraph, and add a block after it."""
        if self.isFlat:
            self.runs.append(Run(" "))
        elif self.runs:
            if paragraph := paragraphOf(self.runs):
                self.blocks.append(paragraph)
            self.runs.clear()
        if block:
            self.blocks.append(block)

    def endsInDigit(self, style: Style) -> bool:
        return bool(self.runs) and self.runs[-1].text[-1].isdigit() and self.runs[-1].style == style

    def finish(self) -> list[str]:
        self.add()
        return self.blocks


class _Writer:
    def __init__(
        self, without: set[Element], resolve: Callable[[str], str | None], relink: Callable[[str], str]
    ) -> None:
        self._without = without
        self._resolve = resolve
        self._relink = relink
        self._addresses: dict[str, str | None] = {}
        self._inAddresses = 0
        self._indents = 0
        # A card is one link around many blocks. Only those up to the first that has text are written as the link.
        self._isLinkUsed = self._isLinkSpent = False
        #: Whether a styled element has begun or ended since the last text.
        self._isAtEdge = False

    def write(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        tag = element.tag
        if not isinstance(tag, str):  # a comment
            return
        if element in self._without or tag in _SKIPPED:
            if tag in BLOCKS:
                self._endBlock(output)
        elif depth > _DEEPEST:
            self._text(self._textOf(element), output, style)
        else:
            if isStruck(element):
                style = style._replace(isStruck=True)
            writers = _FLAT_WRITERS if output.isFlat else _WRITERS
            writers.get(tag, _Writer._span)(self, element, output, style, depth)

    def _inside(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        self._text(element.text, output, style)
        for child in element:
            self.write(child, output, style, depth + 1)
            self._text(child.tail, output, style)

    def _text(self, text: str | None, output: _Output, style: Style, form: str = "text") -> None:
        if text:
            if style.link and self._isLinkSpent:
                style = style._replace(link="")
            elif style.link and form != "markdown" and not text.isspace():
                self._isLinkUsed = True
            if self._isAtEdge and text[0].isdigit() and output.endsInDigit(style):
                text = " " + text
            self._isAtEdge = False
            output.runs.append(Run(text, style, form))

    def _endBlock(self, output: _Output, block: str = "") -> None:
        self._isLinkSpent = self._isLinkUsed
        output.add(block)

    def _lineOf(self, element: Element, style: Style, depth: int) -> str:
        self._inside(element, output := _Output(isFlat=True), style, depth)
        return lineOf(output.runs)

    def _textOf(self, outer: Element) -> str:
        """An element's text, with its white space as written."""
        if not len(outer):
            return outer.text or ""
        if not any(each.tag in _NOT_PLAIN or each in self._without for each in outer.iterdescendants()):
            return etree.tostring(outer, method="text", encoding=str, with_tail=False)
        parts: list[str] = []
        pending: list[Element | str] = [outer]
        while pending:
            if isinstance(item := pending.pop(), str):
                parts.append(item)
            elif isinstance(item.tag, str) and item.tag not in _SKIPPED and item not in self._without:
                parts.append("\n" if item.tag == "br" else item.text or "")
                pending += ["\n"] if item.tag in _LINE_ENDS else []
                for child in reversed(item):
                    pending += (child.tail or "", child)
        return "".join(parts)

    # Inline elements

    def _span(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        """A stylesheet may set it apart, as it does cents and cells, so its digits never join those beside it."""
        isStyled = not _STYLING.isdisjoint(element.keys())
        self._isAtEdge |= isStyled
        (self._script if isStyled and scriptOf(element) else self._inside)(element, output, style, depth)
        self._isAtEdge |= isStyled

    def _checkbox(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        if element.get("type") == "checkbox" and "disabled" in element.attrib:  # as in a list of tasks
            self._text("☑ " if "checked" in element.attrib else "☐ ", output, style)

    def _break(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        self._text(BREAK, output, style, "markdown")

    def _emphasis(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        self._inside(element, output, style._replace(stars=style.stars | _STARS[str(element.tag)]), depth)

    def _script(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        isPlain = _SAME_ON_THE_LINE.fullmatch(self._textOf(element))
        self._inside(element, output, style if isPlain else style._replace(script=scriptOf(element)), depth)

    def _code(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        if len(element) and next(element.iterdescendants("a", "pre", "br", "sup", "sub", "del", "s"), None) is not None:
            self._inside(element, output, style, depth)
        else:
            self._text(self._textOf(element), output, style, "code")

    def _formula(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        if formula := formulaIn(element):
            self._text(f"${codeSpan(formula)}$", output, style, "markdown")

    def _link(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        href = element.get("href")
        if href is not None and href.startswith("#") and self._textOf(element).strip() in _PERMALINKS:
            return
        if href is not None and (url := self._addressOf(href)):
            style, self._isLinkUsed, self._isLinkSpent = style._replace(link=url), False, False
        self._inside(element, output, style, depth)

    def _image(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        alt = element.get("alt", "")
        if url := next(filter(None, map(self._addressOf, pictureSources(element))), None):
            self._text(f"![{lineOf([Run(alt)])}]({url})", output, style, "markdown")
        else:
            self._text(alt.strip(), output, style)

    def _addressOf(self, reference: str) -> str | None:
        if self._inAddresses > _MOST_IN_ADDRESSES:
            return None
        if reference not in self._addresses:
            url = self._resolve(reference) or ""
            url = self._relink(url) if url.startswith(_LINKED_SCHEMES) else ""
            url = _NOT_FOR_URLS.sub(lambda char: f"%{ord(char[0]):02X}", url)
            url = re.sub(r"&(?=#?\w+;)", "&amp;", url) if ";" in url else url
            self._addresses[reference] = url or None
        self._inAddresses += len(self._addresses[reference] or "")
        return self._addresses[reference]

    # Blocks

    def _block(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        self._endBlock(output)
        if not (element.tag == "td" and isLineNumber(element)):
            self._inside(element, output, style, depth)
        self._endBlock(output)

    def _rule(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        self._endBlock(output, "___")

    def _heading(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        self._endBlock(output)
        line = self._lineOf(element, style, depth)
        line = line[:-1] + "\\#" if line.endswith("#") else line
        self._endBlock(output, line and f"{'#' * int(str(element.tag)[1])} {line}")

    def _codeBlock(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        if (code := self._textOf(element)).lstrip()[:1].isdecimal():
            self._without.update(filter(isLineNumber, element.iterdescendants("*")))
            code = self._textOf(element)
        code = code.replace("\r\n", "\n").replace("\r", "\n").strip("\n").rstrip()
        if output.isFlat or style.isStruck:  # a fenced block can be neither
            self._endBlock(output)
            self._text(code, output, style, "code")
            return self._endBlock(output)
        fence = "`" * max(3, longestFence(code) + 1)
        return self._endBlock(output, code and f"{fence}{languageOf(element)}\n{code}\n{fence}")

    def _indented(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        if self._indents == _MOST_INDENTS:
            return self._block(element, output, style, depth)
        self._indents += 1
        self._endBlock(output)
        (self._quotation if element.tag == "blockquote" else self._list)(element, output, style, depth)
        self._indents -= 1
        return None

    def _quotation(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        self._inside(element, inner := _Output(), style, depth)
        text = "\n\n".join(inner.finish())
        self._endBlock(output, text and "\n".join(f"> {line}" if line else ">" for line in text.split("\n")))

    def _list(self, element: Element, output: _Output, style: Style, depth: int) -> None:
        """Markdown numbers items one after another, so a new list starts wherever the page's numbers jump."""
        lines: list[str] = []
        marker = ""
        expected: int | None = None
        for label, blocks in self._itemsOf(element, output, style, depth):
            number = int(label) if label.isdecimal() and len(label) < 10 else None
            if not lines or number != expected:
                output.add("\n".join(lines))
                lines, marker = [], _markerAfter(output.blocks, isOrdered=number is not None)
            if label and number is None:  # such as a letter
                isText = blocks[0][0].isalnum() and not _LIST_MARKER.match(blocks[0])
                blocks = [f"{label}\\. {blocks[0]}", *blocks[1:]] if isText else [f"{label}\\.", *blocks]
            lines.append(_item(f"{'' if number is None else number}{marker} ", blocks))
            expected = None if number is None else number + 1
        self._endBlock(output, "\n".join(lines))

    def _itemsOf(self, element: Element, output: _Output, style: Style, depth: int) -> list[tuple[str, list[str]]]:
        """The label and the blocks of each item that is not empty. What comes before the first goes to `output`."""
        items: list[tuple[str, _Output]] = []
        labels, current = labelsOf(element), output
        self._text(element.text, output, style)
        for child in element:
            if child in labels:
                items.append((labels[child], current := _Output()))
            self.write(child, current, style, depth + 1)
            self._text(child.tail, current, style)
        return [(label, blocks) for label, item in items if (blocks := item.finish())]

    def _table(self, table: Element, output: _Output, style: Style, depth: int) -> None:
        around: list[Element | str] = []
        rows = list(self._partsOf(table, ("tr",), around)) if isTabular(table) else []
        grid = _gridOf([list(self._partsOf(row, ("td", "th"), around)) for row in rows])
        width = max((max(cells) + 1 for cells in grid), default=0)
        if not 0 < width <= _MOST_COLUMNS:
            return self._block(table, output, style, depth)
        for each in around:  # a browser shows these above the table
            self._endBlock(output)
            self._text(each, output, style) if isinstance(each, str) else self.write(each, output, style, depth + 1)
        lines = [[self._cell(cells.get(column), style, depth + 3) for column in range(width)] for cells in grid]
        first = list(grid[0].values())
        hasHeader = (
            all(cell.tag == "th" for cell in first) or next(first[0].iterancestors("thead", "table")) is not table
        )
        lines[:0] = [] if hasHeader else [[""] * width]
        lines.insert(1, ["---"] * width)
        return self._endBlock(output, "\n".join(f"| {' | '.join(line)} |" for line in lines))

    def _partsOf(self, outer: Element, tags: tuple[str, ...], around: list[Element | str]) -> Iterator[Element]:
        """The visible rows or cells in `outer`, through any wrappers. What else it has is added to `around`."""
        around += [outer.text] if outer.text and not outer.text.isspace() else []
        for child in outer:
            if child.tag in tags:
                yield from () if child in self._without and (child.tag == "tr" or "hidden" in child.attrib) else [child]
            elif child in self._without or child.tag in _SKIPPED or next(child.iter(*tags), None) is None:
                around.append(child)
            else:
                yield from self._partsOf(child, tags, around) if _isShallow(child, tags) else child.iter(*tags)
            around += [child.tail] if child.tail and not child.tail.isspace() else []

    def _cell(self, cell: Element | None, style: Style, depth: int) -> str:
        if cell is None:
            return ""
        if (row := cell.getparent()) is not None and isStruck(row):
            style = style._replace(isStruck=True)
        self.write(cell, output := _Output(isFlat=True), style, depth)
        text = lineOf(output.runs)
        return _BARE_BAR.sub(r"\\|", text) if "|" in text else text


_Write = Callable[[_Writer, Element, _Output, Style, int], None]
_NOT_PLAIN = frozenset({"br", *_LINE_ENDS, *_SKIPPED})
_FLAT_WRITERS: dict[str, _Write] = {
    **dict.fromkeys(BLOCKS, _Writer._block),
    **dict.fromkeys(_STARS, _Writer._emphasis),
    **dict.fromkeys(["code", "kbd", "samp", "tt"], _Writer._code),
    **dict.fromkeys(["sup", "sub"], _Writer._script),
    "a": _Writer._link,
    "br": _Writer._break,
    "img": _Writer._image,
    "input": _Writer._checkbox,
    "math": _Writer._formula,
    "pre": _Writer._codeBlock,
}
_WRITERS: dict[str, _Write] = {
    **_FLAT_WRITERS,
    **dict.fromkeys(HEADINGS, _Writer._heading),
    **dict.fromkeys(["ul", "ol", "blockquote"], _Writer._indented),
    "hr": _Writer._rule,
    "table": _Writer._table,
}


def _markerAfter(blocks: list[str], *, isOrdered: bool) -> str:
    """A marker that the list before does not use, or Markdown would join the two."""
    usual, other = ".)" if isOrdered else "-*"
    before = _LIST_MARKER.match(blocks[-1]) if blocks else None
    return other if before and before[0].endswith(usual) else usual


def _item(marker: str, blocks: list[str]) -> str:
    # A blank line before a list inside the item would make the whole list loose.
    text = "".join(
        [blocks[0], *(("\n" if block.startswith(("- ", "1. ")) else "\n\n") + block for block in blocks[1:])]
    )
    return marker + (re.sub(r"\n(?!\n)", "\n" + " " * len(marker), text) if "\n" in text else text)


def _isShallow(wrapper: Element, tags: tuple[str, ...]) -> bool:
    return any(each is wrapper for each in islice(next(wrapper.iter(*tags)).iterancestors(), 10))


def _gridOf(rows: list[list[Element]]) -> list[dict[int, Element]]:
    """Each row's cells by column. A cell that spans rows or columns is in the first of them."""
    grid: list[dict[int, Element]] = []
    takenUntil: dict[int, int] = {}
    for number, row in enumerate(rows):
        cells, column = {}, 0
        for cell in row:
            while takenUntil.get(column, 0) > number:
                column += 1
            if column > _MOST_COLUMNS:
                return []
            cells[column] = cell
            for _ in range(_spanOf(cell, "colspan")):
                takenUntil[column] = number + _spanOf(cell, "rowspan")
                column += 1
        grid += [cells] if cells else []
    return grid


def _spanOf(cell: Element, attribute: str) -> int:
    span = cell.get(attribute)
    return max(1, int(span)) if span and re.fullmatch("[0-9]{1,3}", span) else 1
