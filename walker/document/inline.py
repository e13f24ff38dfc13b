"""The inside of a Markdown paragraph: escaped text, code and emphasis."""

from __future__ import annotations

import re
from typing import NamedTuple, TypeAlias

#: Stands for a ``br`` until it is known whether the line may be broken.
BREAK = "\0"
CODE = "`"

_MAY_BE_SPECIAL = re.compile(r"[\\`*\[\]<~|&!_]")
# The end of a text may be followed by anything.
_SPECIAL = re.compile(r"[\\`*\[\]<~|]|&(?=#?\w+;|#?\w*\Z)|!\Z|_(?<![^\W_]_)|_(?![^\W_])")
_STARTS_BLOCK = re.compile(r"(?=[#>=+:-])|[0-9]+(?=[.)](?: |$))")
_BLANK = " \t\n\r\f\xa0" + BREAK


class Span(NamedTuple):
    """Code or emphasis, which gets its `mark` only once its neighbours are known."""

    text: str
    mark: str

    @classmethod
    def addTo(cls, inline: Inline, text: str, mark: str) -> None:
        """The spaces at its ends go outside it, and it is joined to a neighbour of its own kind."""
        inner = text.strip(_BLANK).strip()
        lead, _, trail = text.partition(inner) if inner else (text, "", "")
        if lead:
            inline.append(lead)
        if inner and inline and isinstance(last := inline[-1], Span) and last.mark == mark:
            inline[-1] = cls(last.text + inner, mark)
        elif inner:
            inline.append(cls(inner, mark))
        if trail:
            inline.append(trail)


#: A string in it is Markdown already, and its white space is yet to be collapsed.
Inline: TypeAlias = list["str | Span"]


def escaped(text: str) -> str:
    """Text that means itself anywhere but at the start of a line."""
    return _SPECIAL.sub(lambda char: "\\" + char[0], text) if _MAY_BE_SPECIAL.search(text) else text


def codeSpan(text: str) -> str:
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (longestFence(text) + 1)
    padding = " " if text.startswith("`") or text.endswith("`") else ""
    return fence + padding + text + padding + fence


def longestFence(code: str) -> int:
    return max(map(len, re.findall("`+", code))) if "`" in code else 0


def lineOf(inline: Inline) -> str:
    """Emphasis that Markdown would not read as such is left out."""
    written = [""]
    for index, piece in enumerate(inline, 1):
        if isinstance(piece, str):
            text = piece
        elif piece.mark == CODE:
            text = codeSpan(piece.text)
        else:
            text, following = piece.text, inline[index] if index < len(inline) else " "
            after = following[:1] if isinstance(following, str) else following.mark[0]
            if after and _canFlank(written[-1][-1:], text[0]) and _canFlank(after, text[-1]):
                text = piece.mark + text + piece.mark
        if text:
            written.append(text)
    return "".join(written)


def paragraphOf(inline: Inline) -> str:
    text = inline[0] if len(inline) == 1 and isinstance(inline[0], str) else lineOf(inline)
    if BREAK in text:
        return "\\\n".join(filter(None, (paragraphOf([line]) for line in text.split(BREAK))))
    text = " ".join(text.split())
    start = _STARTS_BLOCK.match(text)
    return f"{start[0]}\\{text[start.end() :]}" if start else text


def _canFlank(outside: str, inside: str) -> bool:
    """Whether a mark between these two characters is sure to open or close an emphasis."""
    if outside in ("*", "~", BREAK) or inside in "*~":
        return False
    return inside.isalnum() or (outside.isascii() and not outside.isalnum())
