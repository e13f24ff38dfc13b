"""
Parsing in another process, which is this module run as a program.

Finding a page's links and blocks holds the GIL, so only a process can take it to another core. The process reads a
copy of the `Document`, and sends back the parts that the engine and a store will ask for. It ends when its input
does, so it never outlives the crawl.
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
from walker.document.document import Document
from walker.document.links import hasTellingLabel
from walker.model.headers import Headers
from walker.model.link import Link, LinkRow, Links
from walker.model.page import Page

HEADER = 4  # the bytes that give a message's length
#: The pages that one read completes are parsed together, and their trees should fit in the processor's caches.
_READ_AT_ONCE = 2**16


class Detail(enum.IntEnum):
    """How much a parser process sends back. Whatever else is asked for is worked out in the crawl's process."""

    URLS = 0
    LINKS_AND_ANCHORS = 1
    TEXT = 2


#: The parts of a `Document` that each level of detail adds, beside its links.
_PARTS = [("title", "robotsTags"), ("anchors", "profile"), ("text", "packedOutline", "compressed")]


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
    document = page.parsed
    known = {part: getattr(document, part) for part in ("size", "encoding") if document.has(part)}
    return marshal.dumps((document.url, document.headers.fields, document.mediaType, document.body, known, int(detail)))


def answers(requests: list[bytearray]) -> list[bytes]:
    """Read one part of every page at a time, which keeps that part's code in the processor's caches."""
    asked = list(map(marshal.loads, requests))
    documents = [Document(url, Headers(fields), type, body, **known) for url, fields, type, body, known, _ in asked]
    detail = asked[0][-1]  # a crawl asks for the same of every page
    parts = [part for level in _PARTS[: detail + 1] for part in level]
    for part in ("tree", "links", *parts):
        for document in documents:
            getattr(document, part)
    return [_answerFor(document, parts, withRows=detail > Detail.URLS) for document in documents]


def _answerFor(document: Document, parts: list[str], *, withRows: bool) -> bytes:
    values = {part: getattr(document, part) for part in parts}
    anchors = list(values.pop("anchors")) if "anchors" in values else None  # marshal would sort a set
    return marshal.dumps((values, anchors, _FoundElsewhere.describe(document.links, inFull=withRows), document.limit))


def applyAnswer(answered: bytearray, page: Page) -> Links:
    """Give the page the parts that a process has read, and return its links."""
    parts, anchors, found, limit = marshal.loads(answered)
    if anchors is not None:
        parts["anchors"] = frozenset(anchors)
    if limit:
        page.missingLinks = limit
    links = _FoundElsewhere(found, page.parsed)
    page.parsed = page.parsed.replace(links=links, **parts)
    return links


class _FoundElsewhere(Links):
    """The links that a parser process found. It sends what the built-in filters read, and all that a store keeps."""

    def __init__(self, found: tuple[Any, ...], unread: Document) -> None:
        self.urls, self.kinds, self.rels, self._labels, invalid, self._packed = found
        self.invalid = list(map(Link.invalid, invalid))
        self._unread = unread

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
        return self._unread.links.rows()


def _serve() -> None:
    received, outgoing = bytearray(), sys.stdout.buffer
    outgoing.write(framed(b""))  # says that it is ready
    outgoing.flush()
    while data := os.read(sys.stdin.fileno(), _READ_AT_ONCE):
        received += data
        if requests := takeMessages(received):
            outgoing.write(b"".join(map(framed, answers(requests))))
            outgoing.flush()


if __name__ == "__main__":
    gc.set_threshold(20_000, 10, 10)
    with suppress(OSError):
        _serve()
