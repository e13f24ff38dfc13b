"""HTML source to an lxml tree that has lost nothing."""

from __future__ import annotations

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

_DEEPEST = 512  # Chromium flattens what is nested deeper, too
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Parsers(threading.local):
    """An lxml parser serves one thread at a time."""

    def __init__(self) -> None:
        self.html = etree.HTMLParser(encoding="utf-8", huge_tree=True, collect_ids=False)


_parsers = _Parsers()


def parseHTML(source: bytes) -> Element:
    """The root of the tree of `source`, which is UTF-8. Any input gives one."""
    parser = _parsers.html
    root: Element | None = etree.fromstring(source, parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        target: Any = _Flattener(parser)
        root = etree.fromstring(source, etree.HTMLParser(encoding="utf-8", huge_tree=True, target=target))
    if root is None:
        return parser.makeelement("html")
    if root.getnext() is not None:
        # libxml2 gives what follows </html> a root of its own.
        root.extend(list(root.itersiblings("html")))
    return root


class _Flattener:
    """A parser target that keeps what is nested too deep for libxml2, which would drop it."""

    def __init__(self, parser: etree.HTMLParser) -> None:
        self._open = [parser.makeelement("html")]
        self._textGoesAfter: Element | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        parent = self._open[min(len(self._open) - 1, _DEEPEST)]
        try:
            element = etree.SubElement(parent, tag)
        except ValueError:
            element = etree.SubElement(parent, "span")
        for name, value in attributes.items():
            with suppress(ValueError):
                element.set(name, _NOT_XML.sub(" ", value))
        self._open.append(element)
        self._textGoesAfter = None

    def end(self, tag: str) -> None:
        self._textGoesAfter = self._open.pop()

    def data(self, text: str) -> None:
        text = _NOT_XML.sub(" ", text)
        if self._textGoesAfter is None:
            self._open[-1].text = (self._open[-1].text or "") + text
        else:
            self._textGoesAfter.tail = (self._textGoesAfter.tail or "") + text

    def close(self) -> Element:
        return self._open[0]
