"""A page's main content as CommonMark, with GitHub's tables and strikethrough. A page's text stays text in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

from walker.markup.content import MainContent
from walker.markup.reading import BLOCKS, UNSEEN, collapse
from walker.markup.tree import Element

#: What is nested deeper than this is written as plain text.
_DEEPEST = 100
_MOST_INDENTS = 12
_MOST_COLUMNS = 100
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_EMPHASES = {"em": "*", "i": "*", "strong": "**", "b": "**", "del": "~~", "s": "~~", "strike": "~~"}
_CODE = ("code", "kbd", "samp", "tt")
_SKIPPED = UNSEEN | {"head", "svg", "select", "button"}
_BREAK = "\0"  # stands for a <br> until it is known whether a line may be broken

_SPACE = re.compile(r"[\s\0]+")
_SPECIAL = re.compile(r"[\\`*\[\]<~|]|&(?=#?\w+;|#?\w*$)|!$|(?<![^\W_])_|_(?![^\W_])")
_STARTS_BLOCK = re.compile(r"^(?:(?=[#>=+:-])|\d+(?=[.)](?: |$)))", re.MULTILINE)
_BARE_BAR = re.compile(r"(?<!\\)\|")  # as in code, where nothing else is escaped
_NOT_FOR_URLS = re.compile(r"[\x00-\x20<>()\\|`\x7f]")
_LANGUAGE = re.compile(r"(?<!\S)(?:language-|lang-|highlight-(?:source-)?|brush: ?|(?:sourceCode|code) )([\w+#-]+)")
_NO_LANGUAGE = ("default", "none", "text", "plain", "plaintext")
_LINKED_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")


class _Piece(NamedTuple):
    """Markdown for a whole block, or for some of a paragraph."""

    text: str
    #: "" for part of a paragraph, "`" for code in one, a list's marker, or else "block".
    kind: str = ""

    @property
    def isBlock(self) -> bool:
        return self.kind not in ("", "`", *_EMPHASES.values())


_BOUNDARY = _Piece("", "block")


def markdownOf(content: MainContent, resolve: Callable[[str], str | None]) -> str:
    """`resolve` makes a reference absolute."""
    if content.root is None:
        blocks = [_paragraph([_Piece(_escaped(block))]) for block in content.blocks]
    else:
        blocks = _blocksOf(_Writer(content, resolve).write(content.root, 0))
    return "\n\n".join(blocks) + "\n" if blocks else ""


def codeSpan(text: str) -> str:
    fence = "`" * (_longestFence(text) + 1)
    padding = " " if text.startswith("`") or text.endswith("`") else ""
    return fence + padding + text + padding + fence


class _Writer:
    def __init__(self, content: MainContent, resolve: Callable[[str], str | None]) -> None:
        self._without = content.without
        self._resolve = resolve
        # The emphases and the link that are open, since they do not nest in Markdown.
        self._open: set[str] = set()
        self._indents = 0

    def write(self, element: Element, depth: int) -> list[_Piece]:
        tag = element.tag
        if not isinstance(tag, str) or self._isLeftOut(element):
            return [_BOUNDARY] if tag in BLOCKS else []
        if depth > _DEEPEST:
            return [_Piece(_escaped(self._textOf(element)))]
        if tag == "br":
            return [_Piece(_BREAK)]
        if tag == "hr":
            return [_Piece("---", "block")]
        if tag == "img":
            return self._image(element)
        if tag == "pre":
            return [_codeBlock(self._textOf(element), _languageOf(element))]
        if tag in _CODE and next(element.iter("a", "pre", "br"), None) is None:
            return _padded(_SPACE.sub(" ", self._textOf(element)), "`")
        if tag == "a" and "a" not in self._open:
            return self._link(element, depth)
        if tag in _EMPHASES and _EMPHASES[tag] not in self._open:
            return self._emphasis(element, _EMPHASES[tag], depth)
        if tag in ("ul", "ol", "blockquote") and self._indents < _MOST_INDENTS:
            self._indents += 1
            piece = self._quotation(element, depth) if tag == "blockquote" else self._list(element, depth)
            self._indents -= 1
            return [piece]
        if tag == "table" and _isTabular(element):
            return self._table(element, depth)
        pieces = self._inside(element, depth)
        if tag in _HEADINGS:
            line = re.sub("#$", r"\\#", _oneLine(pieces))
            return [_Piece(line and f"{_HEADINGS[tag]} {line}", "block")]
        return [_BOUNDARY, *pieces, _BOUNDARY] if tag in BLOCKS else pieces

    def _isLeftOut(self, element: Element) -> bool:
        isHidden = element.get("hidden") not in (None, "until-found")
        return element.tag in _SKIPPED or isHidden or element in self._without

    def _inside(self, element: Element, depth: int) -> list[_Piece]:
        pieces = [_Piece(_escaped(element.text))] if element.text else []
        for child in element:
            pieces += self.write(child, depth + 1)
            if child.tail:
                pieces.append(_Piece(_escaped(child.tail)))
        return pieces

    def _textOf(self, outer: Element) -> str:
        """With its white space as written."""
        parts: list[str] = []
        pending: list[Element | str] = [outer]
        while pending:
            if isinstance(item := pending.pop(), str):
                parts.append(item)
            elif isinstance(item.tag, str) and not self._isLeftOut(item):
                parts.append("\n" if item.tag == "br" else item.text or "")
                pending += ["\n"] if item.tag in ("div", "p", "li", "tr") else []
                for child in reversed(item):
                    pending += (child.tail or "", child)
        return "".join(parts)

    def _within(self, mark: str, element: Element, depth: int) -> list[_Piece]:
        self._open.add(mark)
        pieces = self._inside(element, depth)
        self._open.remove(mark)
        return pieces

    def _emphasis(self, element: Element, mark: str, depth: int) -> list[_Piece]:
        pieces = self._within(mark, element, depth)
        return pieces if any(piece.isBlock for piece in pieces) else _padded(_inline(pieces), mark)

    def _link(self, element: Element, depth: int) -> list[_Piece]:
        href = element.get("href")
        # The sign beside a heading that links to that heading.
        if href and href.startswith("#") and collapse(self._textOf(element)) in ("¶", "#", "§", "🔗"):
            return []
        if href is None or not (url := self._address(href)):
            return self._inside(element, depth)
        pieces = self._within("a", element, depth)
        if not any(piece.isBlock for piece in pieces):
            text = _inline(pieces).replace(_BREAK, " ")
            return [_Piece(text.replace(text.strip(), f"[{text.strip()}]({url})", 1) if text.strip() else text)]
        # A card that is one link: its first heading or paragraph takes the address.
        blocks = _blocksOf(pieces)
        for index, block in enumerate(blocks):
            if found := re.fullmatch(r"(#+ )?((?![-+>`|!]|\d+[.)] ).+)", block):
                blocks[index] = f"{found[1] or ''}[{found[2]}]({url})"
                break
        return [_Piece(block, "block") for block in blocks]

    def _image(self, element: Element) -> list[_Piece]:
        """A page that loads pictures lazily has a placeholder in ``src``."""
        text = _escaped(element.get("alt", "")).strip()
        sources = (element.get("data-src"), element.get("src"), element.get("srcset", "").strip().partition(" ")[0])
        url = next(filter(None, (self._address(source) for source in sources if source)), None)
        return [_Piece(f"![{text}]({url})" if url else text)]

    def _address(self, reference: str) -> str | None:
        url = self._resolve(reference)
        if not url or not url.startswith(_LINKED_SCHEMES):
            return None
        return re.sub(r"&(?=#?\w+;)", r"\\&", _NOT_FOR_URLS.sub(lambda char: f"%{ord(char[0]):02X}", url))

    def _quotation(self, element: Element, depth: int) -> _Piece:
        lines = "\n\n".join(_blocksOf(self._inside(element, depth))).splitlines()
        return _Piece("\n".join(f"> {line}" if line else ">" for line in lines), "block")

    def _list(self, element: Element, depth: int) -> _Piece:
        items: list[list[_Piece]] = [[_Piece(_escaped(element.text or ""))]]
        for child in element:
            if child.tag == "li":
                items.append([])
            items[-1] += [*self.write(child, depth + 1), _Piece(_escaped(child.tail or ""))]
        start = element.get("start", "")
        number = int(start) if re.fullmatch(r"[0-9]{1,8}", start) else 1
        written: list[str] = []
        for blocks in filter(None, (_blocksOf(item, inItem=True) for item in items)):
            marker = f"{number + len(written)}. " if element.tag == "ol" else "- "
            first, *rest = "\n\n".join(blocks).split("\n")
            written.append("\n".join([marker + first, *(line and " " * len(marker) + line for line in rest)]))
        return _Piece("\n".join(written), "1." if element.tag == "ol" else "-")

    def _table(self, table: Element, depth: int) -> list[_Piece]:
        """A cell that spans rows or columns is written in the first of them."""
        rows: list[dict[int, str]] = []
        takenUntil: dict[int, int] = {}
        hasHeader = False
        for row in (row for row in table.iter("tr") if not self._isLeftOut(row)):
            cells, column = {}, 0
            for cell in row.iterchildren("td", "th"):
                while takenUntil.get(column, 0) > len(rows):
                    column += 1
                cells[column] = _BARE_BAR.sub(r"\\|", _oneLine(self.write(cell, depth + 3)))
                for _ in range(_spanOf(cell, "colspan")):
                    takenUntil[column] = len(rows) + _spanOf(cell, "rowspan")
                    column += 1
            if not rows:
                hasHeader = row.find("td") is None or next(row.iterancestors("thead"), None) is not None
            rows += [cells] if cells else []
        width = max((max(cells) + 1 for cells in rows), default=0)
        if not 0 < width <= _MOST_COLUMNS:
            return [_BOUNDARY, *self._inside(table, depth), _BOUNDARY]
        rows[:0] = [] if hasHeader else [{}]
        rows.insert(1, dict.fromkeys(range(width), "---"))
        lines = ("| " + " | ".join(cells.get(column, "") for column in range(width)) + " |" for cells in rows)
        captions = [piece for caption in table.iterchildren("caption") for piece in self.write(caption, depth + 1)]
        return [*captions, _Piece("\n".join(lines), "block")]


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", _SPACE.sub(" ", text))


def _padded(text: str, kind: str) -> list[_Piece]:
    """The spaces at the ends of code or emphasis go outside its marks."""
    inner = text.strip(" " + _BREAK)
    if not inner:
        return [_Piece(text)]
    lead, _, trail = text.partition(inner)
    return [piece for piece in (_Piece(lead), _Piece(inner, kind), _Piece(trail)) if piece.text]


def _inline(pieces: Iterable[_Piece]) -> str:
    """Neighbours of one kind are joined. Emphasis that Markdown would not read as such is left out."""
    filled = (piece for piece in pieces if piece.text)
    runs = [(kind, "".join(piece.text for piece in run)) for kind, run in groupby(filled, lambda piece: piece.kind)]
    written = [""]
    for index, (kind, text) in enumerate(runs):
        if kind == "`":
            text = codeSpan(text)
        elif kind:
            following = runs[index + 1] if index + 1 < len(runs) else ("", " ")
            if _canFlank(written[-1][-1:], text[0]) and _canFlank(following[0][:1] or following[1][0], text[-1]):
                text = kind + text + kind
        written.append(text[1:] if text.startswith(" ") and written[-1].endswith(" ") else text)
    return "".join(written)


def _canFlank(outside: str, inside: str) -> bool:
    """Whether a mark between these two characters is sure to open or close an emphasis."""
    if outside in ("*", "~", _BREAK) or inside in "*~":
        return False
    return inside.isalnum() or (outside.isascii() and not outside.isalnum())


def _paragraph(pieces: Iterable[_Piece]) -> str:
    lines = filter(None, (line.strip() for line in _inline(pieces).split(_BREAK)))
    return _STARTS_BLOCK.sub(r"\g<0>\\", "\\\n".join(lines))


def _blocksOf(pieces: Iterable[_Piece], *, inItem: bool = False) -> list[str]:
    blocks: list[str] = []
    last = ""
    for isBlock, run in groupby(pieces, lambda piece: piece.isBlock):
        for text, kind in run if isBlock else [_Piece(_paragraph(run))]:
            if text and inItem and blocks and not last and kind in ("-", "1.") and text.startswith(kind):
                blocks[-1] += "\n" + text  # a blank line would make the outer list a loose one
            elif text:
                blocks.append(text)
            last = kind if text else last
    return blocks


def _oneLine(pieces: list[_Piece]) -> str:
    """For a heading or a cell, which can hold no blocks."""
    parts = (_Piece(f" {piece.text} ") if piece.isBlock else piece for piece in pieces)
    return _SPACE.sub(" ", _inline(parts)).strip()


def _codeBlock(code: str, language: str) -> _Piece:
    code = re.sub(r"\r\n?", "\n", code).strip("\n").rstrip()
    fence = "`" * max(3, _longestFence(code) + 1)
    return _Piece(code and f"{fence}{language}\n{code}\n{fence}", "block")


def _longestFence(code: str) -> int:
    return max(map(len, re.findall("`+", code)), default=0)


def _languageOf(block: Element) -> str:
    """Highlighters name it on the ``code`` inside, on the ``pre``, or on a wrapper close by."""
    wrappers = (wrapper for wrapper, _ in zip(block.iterancestors(), range(2), strict=False))
    for element in (*block.iterchildren("code"), block, *wrappers):
        named = element.get("data-lang") or element.get("data-language")
        if found := _LANGUAGE.search(f"lang-{named}" if named else element.get("class", "")):
            return "" if found[1].lower() in _NO_LANGUAGE else found[1].lower()
    return ""


def _isTabular(table: Element) -> bool:
    """A table that lays out a page, or whose cells hold whole blocks, is written as those blocks."""
    hasBlocks = next(table.iterdescendants("table", "pre", "blockquote", *_HEADINGS), None) is not None
    cells = sum(1 for _ in zip(table.iter("td", "th"), range(2), strict=False))
    return table.get("role") != "presentation" and not hasBlocks and cells > 1


def _spanOf(cell: Element, attribute: str) -> int:
    span = cell.get(attribute, "")
    return max(1, int(span)) if re.fullmatch("[0-9]{1,2}", span) else 1
