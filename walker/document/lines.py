"""
The line on which an element's start tag begins.

libxml2 tells the line on which it ends, and stops counting at 65,535.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter

from walker.document.tags import endOfTag, startTags
from walker.document.tree import Element

_LAST_COUNTED_LINE = 65535
_tagOf = attrgetter("tag")
_REST_IS_NOT_ON_ITS_LINE = rb"""(?=\s)(?:[^<>"'\n]++|"[^"\n]*+"|'[^'\n]*+'){0,200}+(?!>)"""


@lru_cache(256)
def _tagAcrossLines(names: frozenset[str]) -> re.Pattern[bytes]:
    return re.compile(rb"<((?i:%s))%s" % ("|".join(map(re.escape, names)).encode(), _REST_IS_NOT_ON_ITS_LINE))


class Lines:
    """The line numbers of one document's elements."""

    def __init__(self, source: bytes, root: Element) -> None:
        self._source = source
        self._root = root
        self._corrections: dict[Element, int] = {}
        # The names of the tags that have been looked for. None once it is all of them.
        self._names: set[str] | None = set()

    def ofAll(self, elements: Sequence[Element]) -> list[int]:
        if self._names is not None and (names := frozenset(map(_tagOf, elements)) - self._names):
            if self._root.sourceline and self._source.count(b"\n") < _LAST_COUNTED_LINE - 1:
                self._corrections.update(self._ofTagsAcrossLines(names))
                self._names |= names
            else:
                self._corrections, self._names = self._ofEveryTag(), None
        corrected = self._corrections.get
        return [corrected(element) or element.sourceline or 1 for element in elements]

    def _ofTagsAcrossLines(self, names: frozenset[str]) -> dict[Element, int]:
        """A tag that runs over into a line is the first of its name to end on it."""
        source, starts = self._source, {}
        line, counted, end = 1, 0, 0
        for tag in _tagAcrossLines(names).finditer(source):
            if tag.start() >= end:
                line += source.count(b"\n", counted, tag.start())
                counted, end = tag.start(), endOfTag(source, tag.start())
                starts[tag[1].lower().decode(), line + source.count(b"\n", counted, end)] = line
        named = self._root.iter(*{name for name, _ in starts}) if starts else ()
        ends = {line for _, line in starts}
        candidates = [each for each in named if each.sourceline in ends]
        return {each: start for each in candidates if (start := starts.pop((str(each.tag), each.sourceline or 0), 0))}

    def _ofEveryTag(self) -> dict[Element, int]:
        """The nth element of a name is the nth start tag of that name."""
        starts: defaultdict[str, list[int]] = defaultdict(list)
        line, counted = 1, 0
        for name, _, offset in startTags(self._source):
            line += self._source.count(b"\n", counted, offset)
            counted = offset
            starts[name.decode()].append(line)
        elements: defaultdict[object, list[Element]] = defaultdict(list)
        for element in self._root.iter():
            elements[element.tag].append(element)
        matched = (name for name, lines in starts.items() if len(lines) == len(elements[name]))
        return {element: line for name in matched for element, line in zip(elements[name], starts[name], strict=True)}
