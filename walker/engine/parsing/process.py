"""
Parsing in another process, which is this module run as a program.

Finding a page's links and blocks holds the GIL, so only a process can take it to another core. The process reads a
copy of the `Document`, and sends back the parts that the engine, a store and the outputs will ask for. Any other part
is worked out in the crawl's process. It ends when its input does, so it never outlives the crawl.
"""

from __future__ import annotations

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


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(HEADER) + message


def takeMessages(received: bytearray) -> list[bytearray]:
    """Remove and return the messages that have come whole."""
    messages = []
    while len(received) >= (end := HEADER + int.from_bytes(received[:HEADER])):
        messages.append(received[HEADER:end])
        del received[:end]
    return messages


def request(page: Page, parts: list[str]) -> bytes:
    """Ask for some `parts` of a page's `Document`. Unless ``links`` is one, they come without their texts and lines."""
    document = page.parsed
    known = {part: getattr(document, part) for part in ("size", "encoding", "isShell") if document.has(part)}
    return marshal.dumps((document.url, document.headers.fields, document.mediaType, document.body, known, parts))


def answers(requests: list[bytearray]) -> list[bytes]:
    """Read one part of every page at a time, which keeps that part's code in the processor's caches."""
    asked = list(map(marshal.loads, requests))
    documents = [Document(url, Headers(fields), type, body, **known) for url, fields, type, body, known, _ in asked]
    parts = asked[0][-1]  # a crawl asks for the same of every page
    for part in ("tree", "links", *parts):
        for document in documents:
            getattr(document, part)
    return [_answerFor(document, parts) for document in documents]


def _answerFor(document: Document, parts: list[str]) -> bytes:
    values = {part: getattr(document, part) for part in parts if part != "links"}
    anchors = list(values.pop("anchors")) if "anchors" in values else None  # marshal would sort a set
    links = _FoundElsewhere.describe(document.links, inFull="links" in parts)
    return marshal.dumps((values, anchors, links, document.limit))


def applyAnswer(answered: bytearray, page: Page) -> Links:
    """Give the page the parts that a process has read, and return its links."""
    parts, anchors, found, limit = marshal.loads(answered)
    if anchors is not None:
        parts["anchors"] = frozenset(anchors)
    if limit:
        page.missingLinks = limit
    links = _FoundElsewhere(found, page.parsed)
    page.parsed = page.parsed.knowing(links=links, **parts)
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
