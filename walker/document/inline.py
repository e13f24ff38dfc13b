"""The inside of a Markdown paragraph: escaped text, code, emphasis and links."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

#: Stands for a ``br`` until it is known whether the line may be broken.
BREAK = "\0"

_MAY_BE_SPECIAL = re.compile(r"[\\`*\[\]<~|&!_]")
# The end of a text may be followed by anything.
_SPECIAL = re.compile(r"[\\`*\[\]<~|]|&(?=#?\w+;|#?\w*\Z)|!\Z|_(?<![^\W_]_)|_(?![^\W_])")
_STARTS_BLOCK = re.compile(r"(?=[#>=+:-])|[0-9]+(?=[.)](?: |$))")
# GFM makes a link of a bare URL, and would take the backslashes and the markup after it for part of the address.
_BARE_URL = re.compile(r"(?::(?=//)|(?<=www)\.)(?=[^\s\\\0]{0,2000}+(\\|\Z)?)")
_BLANK = " \t\n\r\f\xa0" + BREAK


class Style(NamedTuple):
    """How a run of text is shown. The fields nest in this order, with the link outermost."""

    link: str = ""
    isStruck: bool = False
    #: ``sup``, ``sub`` or nothing.
    script: str = ""
    #: One for italics, and two more for bold.
    stars: int = 0


class Run(NamedTuple):
    """Some text in one style. Its `form` is ``text``, ``code``, or ``markdown`` if it needs no escaping."""

    text: str
    style: Style = Style()
    form: str = "text"


def escaped(text: str) -> str:
    """Text that means itself anywhere but at the start of a line."""
    if _MAY_BE_SPECIAL.search(text):
        text = _SPECIAL.sub(lambda char: "\\" + char[0], text)
    if "://" in text or "www." in text:
        text = _BARE_URL.sub(lambda start: start[0] if start[1] is None else "\\" + start[0], text)
    return text


def codeSpan(text: str) -> str:
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (longestFence(text) + 1)
    padding = " " if text.startswith("`") or text.endswith("`") else ""
    return fence + padding + text + padding + fence


def longestFence(code: str) -> int:
    return max(map(len, re.findall("`+", code))) if "`" in code else 0


def lineOf(runs: Sequence[Run]) -> str:
    """The Markdown of a heading or a table cell, in which a line cannot be broken."""
    return " ".join(_styled([*runs, _END]).replace(BREAK, " ").split())


def paragraphOf(runs: Sequence[Run]) -> str:
    lines = (" ".join(line.split()) for line in _styled([*runs, _END]).split(BREAK))
    return "\\\n".join([_asLine(line) for line in lines if line])


def _asLine(text: str) -> str:
    start = _STARTS_BLOCK.match(text)
    return f"{start[0]}\\{text[start.end() :]}" if start else text


_END = Run(" ")
_PLAIN = Style()
_styleOf, _formOf = attrgetter("style"), attrgetter("form")


def _styled(runs: list[Run], level: int = 0) -> str:
    """Write the runs, which are alike in the first `level` fields of their style."""
    if level == len(_PLAIN) or set(map(_styleOf, runs)) == {_PLAIN}:
        return "".join([_inForm("".join([run.text for run in group]), form) for form, group in groupby(runs, _formOf)])
    groups = [(value, _styled(list(group), level + 1)) for value, group in groupby(runs, lambda run: run.style[level])]
    written = [""]
    for index, (value, text) in enumerate(groups, 1):
        lead, inner, trail = _stripped(text)
        if value and inner:
            nextValue, following = groups[index] if index < len(groups) else (None, " ")
            after = trail[:1] or ("*" if nextValue and following[0] not in _BLANK else following[0])
            text = lead + _marked(inner, Style._fields[level], value, lead[-1:] or written[-1][-1:], after) + trail
        written.append(text)
    return "".join(written)


def _inForm(text: str, form: str) -> str:
    if form == "text":
        return escaped(text)
    lead, inner, trail = _stripped(text)
    return lead + codeSpan(inner.replace(BREAK, " ")) + trail if form == "code" and inner else text


def _stripped(text: str) -> tuple[str, str, str]:
    inner = text.strip(_BLANK).strip()
    return text.partition(inner) if inner else (text, "", "")


def _marked(text: str, field: str, value: object, before: str, after: str) -> str:
    """Where Markdown would not read its marks, emphasis is left out. A line through the text never is."""
    if field == "link":
        return f"[{text.replace(BREAK, ' ')}]({value})"
    if field == "script":
        return f"<{value}>{text}</{value}>"
    mark = "*" * value if field == "stars" and isinstance(value, int) else "~~"
    if _canFlank(before, text[0], mark) and _canFlank(after, text[-1], mark):
        return mark + text + mark
    return text if field == "stars" else f"<del>{text}</del>"


def _canFlank(outside: str, inside: str, mark: str) -> bool:
    """Whether a mark between these two characters is sure to open or close."""
    if outside in ("*", "~") or inside == mark[0]:
        return False
    return (
        inside.isalnum() or outside in _BLANK or (outside.isascii() and outside.isprintable() and not outside.isalnum())
    )
