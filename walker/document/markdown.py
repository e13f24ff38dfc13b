"""A page's main content as CommonMark, with GitHub's tables and strikethrough. A page's text stays text in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from lxml import etree

from walker.document.content import Extraction, isTabular
from walker.document.inline import BREAK, CODE, Inline, Span, escaped, lineOf, longestFence, paragraphOf
from walker.document.reading import BLOCKS, UNSEEN
from walker.document.references import pictureSources
from walker.document.tree import Element

#: What is nested deeper than this is written as plain text.
_DEEPEST = 100
_MOST_INDENTS = 12
_MOST_COLUMNS = 100
_MOST_IN_ADDRESSES = 2**24  # characters, since each may repeat a long base
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_EMPHASES = {"em": "*", "i": "*", "strong": "**", "b": "**", "del": "~~", "s": "~~", "strike": "~~"}
_SKIPPED = UNSEEN | {"head", "svg", "select", "button"}
_PERMALINKS = ("¶", "#", "§", "🔗")

_BARE_BAR = re.compile(r"(?<!\\)\|")  # as in code, where nothing else is escaped
_NOT_FOR_URLS = re.compile(r"[\x00-\x20<>()\\|`\x7f]")
_LANGUAGE = re.compile(r"(?<!\S)(?:language-|lang-|highlight-(?:source-)?|brush: ?|(?:sourceCode|code) )([\w+#-]+)")
_NO_LANGUAGE = ("default", "none", "text", "plain", "plaintext")
_LINKED_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")
_MAY_HOLD_A_LINK = re.compile(r"(#+ )?((?![-+>`|!]|\d+[.)] ).+)")
#: What makes an element's text more than its text nodes.
_NOT_PLAIN = ("br", "div", "p", "li", "tr", *_SKIPPED)


class _Output:
    """Finished blocks, and the paragraph that is under way."""

    __slots__ = ("blocks", "inline")

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.inline: Inline = []

    def add(self, block: str = "") -> None:
        """End the paragraph, and add a block after it."""
        if self.inline:
            if paragraph := paragraphOf(self.inline):
                self.blocks.append(paragraph)
            self.inline.clear()
        if block:
            self.blocks.append(block)

    def finish(self) -> list[str]:
        self.add()
        return self.blocks

    def asOneLine(self) -> str:
        """For a heading or a cell, which can hold no blocks."""
        line = " ".join(self.finish()).replace("\\\n", " ") if self.blocks else lineOf(self.inline).replace(BREAK, " ")
        return " ".join(line.split())


def markdownOf(content: Extraction, resolve: Callable[[str], str | None]) -> str:
    """The Markdown of an HTML page's main content. `resolve` makes a reference absolute."""
    _Writer(content, resolve).write(content.box.element, output := _Output(), 0)
    return _joined(output.finish())


def markdownOfText(lines: Iterable[str]) -> str:
    """Markdown that has each line as a paragraph."""
    return _joined([paragraphOf([escaped(line.replace(BREAK, " "))]) for line in lines])


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(blocks) + "\n" if blocks else ""


class _Writer:
    def __init__(self, content: Extraction, resolve: Callable[[str], str | None]) -> None:
        self._without = content.leftOut
        self._resolve = resolve
        self._hidden = set(_HIDDEN(content.box.element))
        self._addresses: dict[str, str | None] = {}
        self._inAddresses = 0
        # The emphases and the link that are open, since they do not nest in Markdown.
        self._open: set[str] = set()
        self._indents = 0

    def write(self, element: Element, output: _Output, depth: int) -> None:
        tag = element.tag
        if element in self._without or element in self._hidden:
            if tag in BLOCKS:
                output.add()
        elif depth > _DEEPEST:
            output.inline.append(escaped(self._textOf(element)))
        elif writer := _WRITERS.get(tag):
            writer(self, element, output, depth)
        elif isinstance(tag, str):  # and not a comment
            self._inside(element, output, depth)

    def _inside(self, element: Element, output: _Output, depth: int) -> None:
        if text := element.text:
            output.inline.append(escaped(text))
        for child in element:
            self.write(child, output, depth + 1)
            if text := child.tail:
                output.inline.append(escaped(text))

    def _apart(self, element: Element, depth: int, mark: str = "") -> _Output:
        """What is inside an element, while `mark` is open."""
        self._open.add(mark)
        self._inside(element, output := _Output(), depth)
        self._open.discard(mark)
        return output

    def _textOf(self, outer: Element) -> str:
        """With its white space as written."""
        if not len(outer):
            return outer.text or ""
        if not self._hidden and next(outer.iterdescendants(_NOT_PLAIN), None) is None:
            return etree.tostring(outer, method="text", encoding=str, with_tail=False)
        parts: list[str] = []
        pending: list[Element | str] = [outer]
        while pending:
            if isinstance(item := pending.pop(), str):
                parts.append(item)
            elif isinstance(item.tag, str) and item.tag not in _SKIPPED and item not in self._hidden:
                parts.append("\n" if item.tag == "br" else item.text or "")
                pending += ["\n"] if item.tag in ("div", "p", "li", "tr") else []
                for child in reversed(item):
                    pending += (child.tail or "", child)
        return "".join(parts)

    def _nothing(self, element: Element, output: _Output, depth: int) -> None:
        if element.tag in BLOCKS:
            output.add()

    def _block(self, element: Element, output: _Output, depth: int) -> None:
        output.add()
        self._inside(element, output, depth)
        output.add()

    def _break(self, element: Element, output: _Output, depth: int) -> None:
        output.inline.append(BREAK)

    def _rule(self, element: Element, output: _Output, depth: int) -> None:
        output.add("***")

    def _heading(self, element: Element, output: _Output, depth: int) -> None:
        line = self._apart(element, depth).asOneLine()
        line = line[:-1] + "\\#" if line.endswith("#") and not line.endswith("\\#") else line
        output.add(line and f"{_HEADINGS[str(element.tag)]} {line}")

    def _codeBlock(self, element: Element, output: _Output, depth: int) -> None:
        code = self._textOf(element).replace("\r\n", "\n").replace("\r", "\n").strip("\n").rstrip()
        fence = "`" * max(3, longestFence(code) + 1)
        output.add(code and f"{fence}{_languageOf(element)}\n{code}\n{fence}")

    def _code(self, element: Element, output: _Output, depth: int) -> None:
        if len(element) and next(element.iterdescendants("a", "pre", "br"), None) is not None:
            self._inside(element, output, depth)
        else:
            Span.addTo(output.inline, self._textOf(element), CODE)

    def _emphasis(self, element: Element, output: _Output, depth: int) -> None:
        mark = _EMPHASES[str(element.tag)]
        if mark in self._open:
            self._inside(element, output, depth)
        elif not len(element):
            Span.addTo(output.inline, escaped(element.text or ""), mark)
        elif (inner := self._apart(element, depth, mark)).blocks:
            output.add("\n\n".join(inner.finish()))
        else:
            Span.addTo(output.inline, lineOf(inner.inline), mark)

    def _link(self, element: Element, output: _Output, depth: int) -> None:
        href = element.get("href")
        if href is not None and href.startswith("#") and self._textOf(element).strip() in _PERMALINKS:
            return
        if href is None or "a" in self._open or not (url := self._addressOf(href)):
            self._inside(element, output, depth)
        elif (inner := self._apart(element, depth, "a")).blocks:
            output.add("\n\n".join(_linked(inner.finish(), url)))
        else:
            text = lineOf(inner.inline).replace(BREAK, " ")
            label = text.strip()
            output.inline.append(text.replace(label, f"[{label}]({url})", 1) if label else text)

    def _image(self, element: Element, output: _Output, depth: int) -> None:
        text = escaped(element.get("alt", "")).strip()
        url = next(filter(None, map(self._addressOf, pictureSources(element))), None)
        output.inline.append(f"![{text}]({url})" if url else text)

    def _addressOf(self, reference: str) -> str | None:
        if self._inAddresses > _MOST_IN_ADDRESSES:
            return None
        if reference not in self._addresses:
            url = self._resolve(reference) or ""
            url = _NOT_FOR_URLS.sub(lambda char: f"%{ord(char[0]):02X}", url)
            url = re.sub(r"&(?=#?\w+;)", r"\\&", url) if ";" in url else url
            self._addresses[reference] = url if url.startswith(_LINKED_SCHEMES) else None
        self._inAddresses += len(self._addresses[reference] or "")
        return self._addresses[reference]

    def _indented(self, element: Element, output: _Output, depth: int) -> None:
        if self._indents == _MOST_INDENTS:
            return self._block(element, output, depth)
        self._indents += 1
        output.add(self._quotation(element, depth) if element.tag == "blockquote" else self._list(element, depth))
        self._indents -= 1
        return None

    def _quotation(self, element: Element, depth: int) -> str:
        text = "\n\n".join(self._apart(element, depth).finish())
        return text and "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))

    def _list(self, element: Element, depth: int) -> str:
        items = [_Output()]
        items[0].inline.append(escaped(element.text or ""))
        for child in element:
            items += [_Output()] if child.tag == "li" else []
            self.write(child, items[-1], depth + 1)
            if (text := child.tail) and not text.isspace():
                items[-1].inline.append(escaped(text))
        start = element.get("start", "")
        number = int(start) if re.fullmatch(r"[0-9]{1,8}", start) else 1
        written: list[str] = []
        for first, *rest in filter(None, map(_Output.finish, items)):
            marker = f"{number + len(written)}. " if element.tag == "ol" else "- "
            # A blank line before a list within it would make this a loose list.
            item = "".join([first, *(("\n" if block.startswith(("- ", "1. ")) else "\n\n") + block for block in rest)])
            written.append(marker + (re.sub(r"\n(?!\n)", "\n" + " " * len(marker), item) if "\n" in item else item))
        return "\n".join(written)

    def _table(self, table: Element, output: _Output, depth: int) -> None:
        rows = [row for row in table.iter("tr") if row not in self._without and row not in self._hidden]
        grid = self._cellsOf(rows, depth) if isTabular(table) else []
        width = max((max(cells) + 1 for cells in grid), default=0)
        if not 0 < width <= _MOST_COLUMNS:
            return self._block(table, output, depth)
        hasHeader = rows[0].find("td") is None or rows[0] in table.iterfind("thead/tr")
        grid[:0] = [] if hasHeader else [{}]
        grid.insert(1, dict.fromkeys(range(width), "---"))
        for caption in table.iterchildren("caption"):
            self.write(caption, output, depth + 1)
        lines = ("| " + " | ".join([cells.get(column, "") for column in range(width)]) + " |" for cells in grid)
        return output.add("\n".join(lines))

    def _cellsOf(self, rows: list[Element], depth: int) -> list[dict[int, str]]:
        """Each row's text by column. A cell that spans rows or columns is written in the first of them."""
        grid: list[dict[int, str]] = []
        takenUntil: dict[int, int] = {}
        for row in rows:
            cells, column = {}, 0
            for cell in row.iterchildren("td", "th"):
                while takenUntil.get(column, 0) > len(grid):
                    column += 1
                if column > _MOST_COLUMNS:
                    return []
                text = "" if cell in self._without or cell in self._hidden else self._apart(cell, depth + 3).asOneLine()
                cells[column] = _BARE_BAR.sub(r"\\|", text) if "|" in text else text
                for _ in range(_spanOf(cell, "colspan")):
                    takenUntil[column] = len(grid) + _spanOf(cell, "rowspan")
                    column += 1
            grid += [cells] if cells else []
        return grid


_HIDDEN = etree.XPath("descendant::*/@hidden[. != 'until-found']/..")
_WRITERS: dict[object, Callable[[_Writer, Element, _Output, int], None]] = {
    **dict.fromkeys(BLOCKS, _Writer._block),
    **dict.fromkeys(_SKIPPED, _Writer._nothing),
    **dict.fromkeys(_HEADINGS, _Writer._heading),
    **dict.fromkeys(_EMPHASES, _Writer._emphasis),
    **dict.fromkeys(["code", "kbd", "samp", "tt"], _Writer._code),
    **dict.fromkeys(["ul", "ol", "blockquote"], _Writer._indented),
    "a": _Writer._link,
    "br": _Writer._break,
    "hr": _Writer._rule,
    "img": _Writer._image,
    "pre": _Writer._codeBlock,
    "table": _Writer._table,
}


def _linked(blocks: list[str], url: str) -> list[str]:
    """A card that is one link. Its first heading or paragraph takes the address."""
    for index, block in enumerate(blocks):
        if found := _MAY_HOLD_A_LINK.fullmatch(block):
            return [*blocks[:index], f"{found[1] or ''}[{found[2]}]({url})", *blocks[index + 1 :]]
    return blocks


def _languageOf(block: Element) -> str:
    """Highlighters name it on the ``code`` inside, on the ``pre``, or on a wrapper close by."""
    wrappers = (wrapper for wrapper, _ in zip(block.iterancestors(), range(2), strict=False))
    for element in (*block.iterchildren("code"), block, *wrappers):
        named = element.get("data-lang") or element.get("data-language")
        if found := _LANGUAGE.search(f"lang-{named}" if named else element.get("class", "")):
            return "" if found[1].lower() in _NO_LANGUAGE else found[1].lower()
    return ""


def _spanOf(cell: Element, attribute: str) -> int:
    span = cell.get(attribute)
    return max(1, int(span)) if span and re.fullmatch("[0-9]{1,2}", span) else 1
