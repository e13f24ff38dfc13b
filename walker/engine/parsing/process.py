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
import os
import sys
from contextlib import suppress
from typing import Any

from walker._util.jsontext import unpack
from walker._util.lazy import lazy
from walker.document.links import LinkParser, hasTellingLabel
from walker.model.link import Link, LinkRow, Links
from walker.model.page import Page

HEADER = 4  # the bytes that give a message's length
#: The pages that one read completes are parsed together, and their trees should fit in the processor's caches.
_READ_AT_ONCE = 2**16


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


def takeMessages(received: bytearray) -> list[bytearray]:
    """Remove and return the messages that have come whole."""
    messages = []
    while len(received) >= (end := HEADER + int.from_bytes(received[:HEADER])):
        messages.append(received[HEADER:end])
        del received[:end]
    return messages


def request(page: Page, detail: Detail) -> bytes:
    return marshal.dumps((_essentials(page), int(detail)))


def answers(requests: list[bytearray], parser: LinkParser) -> list[bytes]:
    """A stage at a time, which keeps each stage's code in the processor's caches. A crawl asks for one `Detail`."""
    asked = list(map(marshal.loads, requests))
    pages, detail = [_copyFrom(*essentials) for essentials, _ in asked], asked[0][1]
    for page in pages:
        _ = page.document
    links = list(map(parser.parse, pages))
    heads = [(page.title, page.robotsTags, page.missingLinks) for page in pages]
    found = [_FoundElsewhere.describe(each, inFull=detail > Detail.URLS) for each in links]
    kept = _forStore(pages, withText=detail == Detail.TEXT) if detail > Detail.URLS else [None] * len(pages)
    return [marshal.dumps(each) for each in zip(heads, found, kept, strict=True)]


def _forStore(pages: list[Page], *, withText: bool) -> list[Any]:
    from walker._util import zstd
    from walker.document.profile import packedProfileOf

    anchors = [list(page.anchors) for page in pages]  # marshal would sort a set
    texts: list[Any] = [None] * len(pages)
    if withText:
        texts = list(zip([page.text for page in pages], [zstd.compress(page.utf8) for page in pages], strict=True))
    profiles = [packedProfileOf(page, withText=withText) for page in pages]
    return list(zip(anchors, texts, profiles, strict=True))


def applyAnswer(answered: bytearray, page: Page, parser: LinkParser) -> Links:
    (page.title, page.robotsTags, missing), found, kept = marshal.loads(answered)
    anchors, text, page.packedProfile = kept or (None, None, None)
    if missing:
        page.missingLinks = missing
    if anchors is not None:
        page.anchors = frozenset(anchors)
    if text is not None:
        page.text, page.storedSource = text
    return _FoundElsewhere(found, page, parser)


class _FoundElsewhere(Links):
    """The links that a parser process found. It sends what the built-in filters read, and all that a store keeps."""

    def __init__(self, found: tuple[Any, ...], page: Page, parser: LinkParser) -> None:
        self.urls, self.kinds, self.rels, self._labels, invalid, self._packed = found
        self.invalid = list(map(Link.invalid, invalid))
        self._parser = parser
        self._essentials = _essentials(page)  # since the page itself would make a cycle

    @staticmethod
    def describe(links: Links, *, inFull: bool) -> tuple[Any, ...]:
        kinds = links.kinds
        withQuery = [index for index, url in enumerate(links.urls) if "?" in url]
        labels = {index: links[index].text for index in withQuery if hasTellingLabel(links.urls[index], kinds[index])}
        invalid = [link.asRow() for link in links.invalid]
        return links.urls, kinds, links.rels, labels, invalid, links.packed() if inFull else None

    def rows(self) -> list[LinkRow]:
        return self._rows

    def packed(self) -> str:
        return self._packed or super().packed()

    def _make(self, index: int) -> Link:
        url, kind, rel = self.urls[index], self.kinds[index], self.rels[index]
        return Link.lazily(url, kind, lambda: self._rows[index], rel, self._labels.get(index))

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
    parser, received, outgoing = LinkParser(), bytearray(), sys.stdout.buffer
    outgoing.write(framed(b""))  # says that it is ready
    outgoing.flush()
    while data := os.read(sys.stdin.fileno(), _READ_AT_ONCE):
        received += data
        if requests := takeMessages(received):
            outgoing.write(b"".join(map(framed, answers(requests, parser))))
            outgoing.flush()


if __name__ == "__main__":
    gc.set_threshold(20_000, 10, 10)
    with suppress(OSError):
        _serve()
