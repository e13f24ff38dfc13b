"""A scan of HTML source for start tags, for the two things that lxml cannot tell: charsets and lines."""

from __future__ import annotations

import re
from collections.abc import Iterator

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
_ATTRIBUTE = re.compile(rb"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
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


def endOfTag(source: bytes, start: int) -> int:
    tag = _MARKUP.match(source, start)
    return tag.end() if tag else start


def attributesIn(text: bytes) -> dict[bytes, bytes]:
    """The attributes in a tag's attribute text. Of two with one name, the first counts."""
    return {name.lower(): b"".join(value) for name, *value in reversed(_ATTRIBUTE.findall(text))}
