"""
HTML source to an lxml tree that has lost nothing, in time and memory that are linear in its size.

libxml2 alone gives neither. It stops at a certain depth, searches all open elements for each stray end tag, and
walks an element's attributes to add each one.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from itertools import islice
from typing import TypeAlias

from lxml import etree

from walker.document.tags import ATTRIBUTE, hasLongTag, startTags

Element: TypeAlias = etree._Element

#: Elements, comments and attributes of one page. With all that is made from it, each takes up to 800 bytes.
MAX_NODES = 1_000_000
#: Of one element.
MAX_ATTRIBUTES = 500
MAX_DEPTH = 512  # Chromium flattens what is nested deeper, too

_HARMLESS = 32 * 1024  # in bytes, of any shape
_BEFORE_A_NODE = b"< \t\n\v\f\r/\"'"
_TAGS_A_FEED = 128
_RESOURCE_LIMIT = 114  # libxml2's code, for which lxml 6.0.0 has no name


class _Parsers(threading.local):
    """An lxml parser serves one thread at a time."""

    def __init__(self) -> None:
        self.small = etree.HTMLParser(encoding="utf-8", huge_tree=True, collect_ids=False)
        #: It stops at a depth of 256, where a stray end tag is still cheap.
        self.large = etree.HTMLParser(encoding="utf-8", collect_ids=False)


_parsers = _Parsers()


def parseHTML(source: bytes, onLimit: Callable[[str], object] = str) -> Element:
    """The root of the tree of `source`, which is UTF-8. Any input gives one. `onLimit` is told what was left out."""
    parser = _parsers.small
    if len(source) > _HARMLESS:
        parser = _parsers.large
        if _mayHaveTooManyNodes(source) or hasLongTag(source, MAX_ATTRIBUTES):
            source = _withinLimits(source, onLimit)
    root: Element | None = etree.fromstring(source, parser)
    if _hasStopped(parser.error_log):
        del root
        root = _parseDeep(source, onLimit)
    if root is None:
        return parser.makeelement("html")
    if root.getnext() is not None:
        # libxml2 gives what follows </html> a root of its own.
        root.extend(list(root.itersiblings("html")))
    return root


def elementsByTag(root: Element, *tags: str) -> dict[str, list[Element]]:
    """In one walk of the tree, where ``iter`` would make one for each."""
    found: dict[str, list[Element]] = {tag: [] for tag in tags}
    for element in root.iter(tags):
        found[element.tag].append(element)  # type: ignore[index]
    return found


def _hasStopped(log: etree._ListErrorLog) -> bool:
    """libxml2 reports running out of memory as it does any flaw in the markup."""
    errors = {error.type for error in log}
    if etree.ErrorTypes.ERR_NO_MEMORY in errors:
        raise MemoryError
    return _RESOURCE_LIMIT in errors


def _mayHaveTooManyNodes(source: bytes) -> bool:
    """Each takes two bytes or more, and follows one of a few."""
    return len(source) > 2 * MAX_NODES and len(source) - len(source.translate(None, _BEFORE_A_NODE)) > MAX_NODES


def _withinLimits(source: bytes, onLimit: Callable[[str], object]) -> bytes:
    """Without the attributes and the tags that are too many. Lines keep their numbers."""
    kept: list[bytes] = []
    copied = counted = nodes = 0
    for name, attributes, start in startTags(source):
        nodes += _nodesIn(source, counted, start)
        if nodes > MAX_NODES:
            break
        counted = start
        ends = [each.end() for each in islice(ATTRIBUTE.finditer(attributes), MAX_ATTRIBUTES + 1)] if attributes else []
        nodes += len(ends)
        if len(ends) > MAX_ATTRIBUTES:
            onLimit(f"a tag has over {MAX_ATTRIBUTES} attributes")
            begin = start + 1 + len(name)
            kept += [source[copied : begin + ends[-2]], b"\n" * attributes.count(b"\n", ends[-2])]
            copied = begin + len(attributes)
    else:
        if nodes + _nodesIn(source, counted, len(source)) <= MAX_NODES:
            return b"".join([*kept, source[copied:]])
    onLimit(f"it has over {MAX_NODES:,} tags and attributes")
    return b"".join([*kept, source[copied:counted]])


def _nodesIn(source: bytes, start: int, end: int) -> int:
    """Between one start tag and the next. One end tag is free, but what looks like more may be comments."""
    return source.count(b"<", start, end) - min(1, source.count(b"</", start, end))


def _parseDeep(source: bytes, onLimit: Callable[[str], object]) -> Element | None:
    """Feed the parser a few tags at a time, and between them close whatever is open too deep."""
    parser = etree.HTMLPullParser(("start", "end"), encoding="utf-8", huge_tree=True, collect_ids=False)
    open: list[Element] = []
    fed = 0
    for _, _, start in islice(startTags(source), _TAGS_A_FEED, None, _TAGS_A_FEED):
        parser.feed(source[fed:start])
        fed = start
        for event, element in parser.read_events():
            if event == "start":
                open.append(element)
            else:
                open.pop()
        parser.feed("".join([f"</{each.tag!s}>" for each in reversed(open[MAX_DEPTH:])]).encode())
    parser.feed(source[fed:])
    root = parser.close()
    if _hasStopped(parser.feed_error_log):
        onLimit("it is nested too deeply")
    return root
