"""Cutting a piece out of a text."""

from __future__ import annotations

from walker.document.reading import collapse

_LONGEST_WORD = 20


def tidy(line: str) -> str:
    """With single spaces, and without the sign that links to a heading."""
    return collapse(line).removesuffix(" #").rstrip("¶🔗\u200b\uf0c1 ")


def before(text: str, position: int, length: int) -> str:
    """At most `length` characters up to `position`, from the start of a word where there is one near."""
    start = max(0, position - length)
    space = text.find(" ", start - 1, min(position, start + _LONGEST_WORD)) if start else -1
    return text[space + 1 if space >= 0 else start : position]


def after(text: str, position: int, length: int) -> str:
    end = position + length
    space = text.rfind(" ", max(position, end - _LONGEST_WORD), end + 1) if end < len(text) else -1
    return text[position : space if space >= 0 else end]
