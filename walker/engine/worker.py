"""
Parsing in a second process, which is this module run as a program.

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

from walker.markup.reading import Mark, Reading
from walker.model.lazy import lazy
from walker.model.link import Link, LinkRow, Links
from walker.model.page import Page
from walker.parsing.links import LinkParser


class Detail(enum.IntEnum):
    """How much is sure to be wanted. Whatever else is asked for is worked out then, in the first process."""

    URLS = 0
    LINKS_AND_ANCHORS = 1
    TEXT = 2


def question(page: Page, detail: Detail) -> bytes:
    return marshal.dumps((_essentials(page), int(detail)))


def answer(asked: bytes, parser: LinkParser) -> bytes:
    essentials, detail = marshal.loads(asked)
    page = _copyFrom(*essentials)
    links = parser.parse(page)
    rows = links.rows() if detail else None
    anchors = page.anchors if detail else None
    reading = (page.text, list(map(tuple, page.reading.outline))) if detail == Detail.TEXT else None
    invalid = [link.asRow() for link in links.invalid]
    return marshal.dumps((page.title, page.robotsTags, links.urls, links.kinds(), invalid, rows, anchors, reading))


def applyAnswer(answered: bytes, page: Page, parser: LinkParser) -> Links:
    page.title, page.robotsTags, urls, kinds, invalid, rows, anchors, reading = marshal.loads(answered)
    if anchors is not None:
        page.anchors = anchors
    if reading is not None:
        page.reading = Reading(reading[0], [tuple.__new__(Mark, mark) for mark in reading[1]])
    source = _Rows(rows, page, parser)
    return Links(
        urls,
        lambda index: Link.lazily(urls[index], kinds[index], lambda: source.rows[index]),
        list(map(Link.invalid, invalid)),
        lambda: source.rows,
    )


class _Rows:
    """The links in full. It holds a copy of the page, since the page itself would make a cycle."""

    def __init__(self, rows: list[LinkRow] | None, page: Page, parser: LinkParser) -> None:
        self._parser = parser
        self._essentials = _essentials(page)
        if rows is not None:
            self.rows = rows

    @lazy
    def rows(self) -> list[LinkRow]:
        return self._parser.parse(_copyFrom(*self._essentials)).rows()


def _essentials(page: Page) -> tuple[Any, ...]:
    return page.url, page.headers.fields, page.body, vars(page).get("encoding")


def _copyFrom(url: str, headers: list[tuple[str, str]], body: bytes, encoding: str | None) -> Page:
    page = Page(url, 200, headers, body, parent=url)
    if encoding:
        page.encoding = encoding
    return page


def _serve() -> None:
    parser, incoming, outgoing = LinkParser(), sys.stdin.buffer, sys.stdout.buffer
    message = b""  # says that it is ready
    while True:
        outgoing.write(len(message).to_bytes(4) + message)
        outgoing.flush()
        message = answer(incoming.read(int.from_bytes(incoming.read(4))), parser)


if __name__ == "__main__":
    gc.set_threshold(20_000, 10, 10)
    with suppress(EOFError, OSError):
        _serve()
