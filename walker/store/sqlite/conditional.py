"""Conditional requests for a refresh."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from zope.interface import implementer

from walker._util.waiting import settled
from walker.document.meta import robotsTagsOf
from walker.interfaces import Eventually, ICollector
from walker.model.headers import Headers
from walker.model.page import Page
from walker.model.visit import Visit
from walker.store.sqlite.journal import Journal
from walker.store.sqlite.writer import Writer

_CODED_TAG = re.compile(r'(.*)-(?:gzip|br|zstd|deflate)"')


@implementer(ICollector)
class ConditionalCollector:
    """A collector that makes conditional requests, and fills in a 304 from the run that stored the page."""

    def __init__(self, collector: ICollector) -> None:
        self._collector = collector
        self._source: tuple[Journal, Writer] | None = None
        #: The id of the stored content of each page that has not changed.
        self.unchanged: WeakKeyDictionary[Page, int] = WeakKeyDictionary()

    def useEarlierRuns(self, journal: Journal, writer: Writer) -> None:
        self._source = journal, writer

    def collect(self, visit: Visit) -> Eventually[Page]:
        isFromQueue = visit.kind not in ("robots", "login", "fetch")
        if self._source is None or not isFromQueue or visit.request.keepBody or visit.request.method != "GET":
            return self._collector.collect(visit)
        conditional: Awaitable[Page] = self._collectIfChanged(visit, *self._source)
        return conditional

    async def _collectIfChanged(self, visit: Visit, journal: Journal, writer: Writer) -> Page:
        found = await journal.askWithoutFlushing(writer.earlierPage, visit.url, visit.purpose)
        number, stored = found or (0, "[]")
        headers = Headers((name, value) for name, value in json.loads(stored))
        conditions = tuple(_conditionsFrom(headers))
        request = replace(visit.request, headers=visit.request.headers + conditions)
        page = await settled(self._collector.collect(replace(visit, request=request)))
        if page.status == 304 and conditions:
            if _robotsTagsIn(page.headers) != _robotsTagsIn(headers):
                # A server's configuration can change them while the file stays as it was.
                return await settled(self._collector.collect(visit))
            earlier, self.unchanged[page] = await journal.askWithoutFlushing(writer.result, number)
            older = [field for field in headers.fields if field[0] not in page.headers]
            page.headers = Headers([*page.headers.fields, *older])
            assert earlier.page
            page.contentType, page.digest, page.links = (
                earlier.page.contentType,
                earlier.page.digest,
                earlier.page.links,
            )
            page.parsed = earlier.page.parsed.replace(headers=page.headers)
        return page


def _conditionsFrom(headers: Headers) -> Iterator[tuple[str, str]]:
    if tag := headers.get("etag"):
        # Apache adds the coding to a tag when it compresses, and then knows only the tag without it.
        coded = _CODED_TAG.fullmatch(tag)
        yield "If-None-Match", f'{coded[1]}", {tag}' if coded else tag
    if date := headers.get("last-modified"):
        yield "If-Modified-Since", date


def _robotsTagsIn(headers: Headers) -> list[tuple[str, str]]:
    return robotsTagsOf(headers, None)
