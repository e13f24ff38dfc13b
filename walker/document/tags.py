"""A scan of HTML source for start tags, for what lxml cannot tell: charsets, lines, and what would be slow to parse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

# Every branch runs to the end of the input if it is left open, which keeps the scan linear.
_MARKUP = re.compile(
    rb"""<(?:
        !--(?:-?>|.*?(?:--!?>|\Z))
      | (?P<slash>/?)(?P<name>[a-zA-Z][^\s/>]*+)
        (?P<attributes>(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+)(?P<closed>>?)
      | [!?/][^>]*+
    )""",
    re.DOTALL | re.VERBOSE,
)
ATTRIBUTE = re.compile(rb"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_WINDOW = 16 * 1024
_RAW_TEXT_ENDS = {
    name: re.compile(rb"</%s[\s/>]" % name, re.IGNORECASE)
    for name in (b"script", b"style", b"textarea", b"title", b"iframe", b"noframes", b"noembed", b"xmp")
}


def startTags(source: bytes, *, inRawText: bool = False) -> Iterator[tuple[bytes, bytes, int]]:
    """Yield the name, attribute text and offset of each start tag outside comments, scripts and the like."""
    position = 0
    while found := _MARKUP.search(source, position):
        position = found.end()
        slash, name, attributes, closed = found.groups()
        if not closed or slash:
            continue
        name = name.lower()
        yield name, attributes, found.start()
        if name in _RAW_TEXT_ENDS and not inRawText and not attributes.endswith(b"/"):
            end = _RAW_TEXT_ENDS[name].search(source, position)
            position = end.start() if end else len(source)


def hasLongTag(source: bytes, attributes: int) -> bool:
    """Whether a tag has more than this many attributes. One of under 32 KiB may be overlooked."""
    return _mayHaveLongTag(source) and _withShortTags(attributes).fullmatch(source) is None


def _mayHaveLongTag(source: bytes) -> bool:
    """No tag spans a window that has a ``>`` outside any value, as it is if no quote has just followed a ``=``."""
    mayBeQuoted, previous = {b'"': False, b"'": False}, 0
    for end in range(_WINDOW, len(source), _WINDOW):
        close = source.rfind(b">", end - _WINDOW, end)
        for quote in mayBeQuoted:
            if (at := source.rfind(quote, previous, close)) >= 0:
                mayBeQuoted[quote] = source[max(0, at - 16) : at].rstrip()[-1:] in b"="
        if close < 0 or any(mayBeQuoted.values()):
            return True
        previous = close
    return False


@cache
def _withShortTags(most: int) -> re.Pattern[bytes]:
    value = rb"""(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
    rest = rb"[^\s/>]*+(?:[\s/]*+[^\s/>][^\s/>=]*+%s){0,%d}+[\s/]*+(?:>|\Z)" % (value, most)
    raw = [
        rb"(?i:%s(?=[\s>])%s(?:(?<=/>)|(?:[^<]++|<(?!/%s[\s/>]))*+))" % (name, rest, name) for name in _RAW_TEXT_ENDS
    ]
    others = rb"/[a-zA-Z]%s|!--(?:-?>|.*?(?:--!?>|\Z))|(?:[!?]|/(?![a-zA-Z]))[^>]*+|(?![a-zA-Z/])" % rest
    markup = rb"%s|(?=[sStTiInNxX])(?:%s)|[a-zA-Z]%s" % (others, b"|".join(raw), rest)
    return re.compile(rb"[^<]*+(?:<(?>%s)[^<]*+)*+" % markup, re.DOTALL)


def endOfTag(source: bytes, start: int) -> int:
    tag = _MARKUP.match(source, start)
    return tag.end() if tag else start


def attributesIn(text: bytes) -> dict[bytes, bytes]:
    """The attributes in a tag's attribute text. Of two with one name, the first counts."""
    return {name.lower(): b"".join(value) for name, *value in reversed(ATTRIBUTE.findall(text))}
