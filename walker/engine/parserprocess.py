"""
Parsing in another process, which is this module run as a program.

Finding a page's links and text holds the GIL, so only a process can take it to another core. That runs the
same `LinkParser` on a copy of the page, and sends back what the engine and a store will ask of it. It ends when
its input does, so it never outlives the crawl.
"""

from __future__ import annotations

import enum
import gc
import marshal
import sys
from contextlib import suppress
from typing import Any

from walker._util.jsontext import unpack
from walker._util.lazy import lazy
from walker.model.link import Link, LinkRow, Links
from walker.model.page import Page
from walker.parsing.links import LinkParser

HEADER = 4  # the bytes that give a message's length


class Detail(enum.IntEnum):
    """
    The level of detail that a parser process sends back.

    How much is sure to be wanted. Whatever else is asked for is worked out then, in the crawl's process.
    """

    URLS = 0
    LINKS_AND_ANCHORS = 1
    TEXT = 2


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(HEADER) + message


def request(page: Page, detail: Detail) -> bytes:
    return marshal.dumps((_essentials(page), int(detail)))


def answer(asked: bytes, parser: LinkParser) -> bytes:
    essentials, detail = marshal.loads(asked)
    page = _copyFrom(*essentials)
    links = parser.parse(page)
    invalid = [link.asRow() for link in links.invalid]
    found = links.urls, links.outlines(), invalid, links.packed() if detail else None
    anchors = page.anchors if detail else None
    text = profile = None
    if detail:
        from walker._util import zstd
        from walker.parsing.profile import packedProfileOf

        text = (page.text, zstd.compress(page.utf8)) if detail == Detail.TEXT else None
        profile = packedProfileOf(page, withText=detail == Detail.TEXT)
    return marshal.dumps((page.title, page.robotsTags, page.missingLinks, found, anchors, text, profile))


def applyAnswer(answered: bytearray, page: Page, parser: LinkParser) -> Links:
    page.title, page.robotsTags, missing, found, anchors, text, page.packedProfile = marshal.loads(answered)
    if missing:
        page.missingLinks = missing
    if anchors is not None:
        page.anchors = anchors
    if text is not None:
        page.text, page.storedSource = text
    return _FoundElsewhere(found, page, parser)


class _FoundElsewhere(Links):
    def __init__(self, found: tuple[Any, ...], page: Page, parser: LinkParser) -> None:
        self.urls, self._outlines, invalid, self._packed = found
        self.invalid = list(map(Link.invalid, invalid))
        self._parser = parser
        self._essentials = _essentials(page)  # since the page itself would make a cycle

    def rows(self) -> list[LinkRow]:
        return self._rows

    def packed(self) -> str:
        return self._packed or super().packed()

    def _make(self, index: int) -> Link:
        kind, rel, text = self._outlines[index]
        return Link.lazily(self.urls[index], kind, lambda: self._rows[index], rel, text)

    @lazy
    def _rows(self) -> list[LinkRow]:
        if self._packed:
            return list(map(tuple, unpack(self._packed)))
        return self._parser.parse(_copyFrom(*self._essentials)).rows()


def _essentials(page: Page) -> tuple[str, list[tuple[str, str]], bytes, str | None]:
    return page.url, list(page.headers.fields), page.body, vars(page).get("encoding")


def _copyFrom(url: str, headers: list[tuple[str, str]], body: bytes, encoding: str | None) -> Page:
    page = Page(url, 200, headers, body, parent=url)
    if encoding:
        page.encoding = encoding
    return page


def _serve() -> None:
    parser, incoming, outgoing = LinkParser(), sys.stdin.buffer, sys.stdout.buffer
    message = b""  # says that it is ready
    while True:
        outgoing.write(framed(message))
        outgoing.flush()
        message = answer(incoming.read(int.from_bytes(incoming.read(HEADER))), parser)


if __name__ == "__main__":
    gc.set_threshold(20_000, 10, 10)
    with suppress(EOFError, OSError):
        _serve()
