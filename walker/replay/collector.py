"""The collector that answers from an archive."""

from __future__ import annotations

import os
import re

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure
from twisted.web.client import ResponseDone
from zope.interface import implementer

from walker._util.threads import Threads
from walker.errors import DownloadError
from walker.http.body import BodyReader
from walker.interfaces import ICollector, ILifecycle, ISender
from walker.model.headers import Headers
from walker.model.page import Page
from walker.model.response import Exchange
from walker.model.visit import Visit
from walker.replay.archive import ArchivedResponse, answerAt
from walker.replay.index import Index

_RENAMED = "X-Walker-"
_TRUNCATIONS = {"length": "too-large", "time": "timeout", "disconnect": "truncated"}
_CRAWL_DELAY = re.compile(rb"(?im)^([ \t]*crawl-delay[ \t]*:)[^\r\n]*")


@implementer(ICollector, ILifecycle)
class WARCCollector:
    """
    A collector that answers from WARC or WACZ files, walker's or another tool's, and uses no network.

    A URL that they lack fails with the error ``not-archived``. Nothing is retried, and nothing waits
    for a ``Crawl-delay``.
    """

    def __init__(self, path: str | os.PathLike[str], *morePaths: str | os.PathLike[str]) -> None:
        self._paths = [os.path.abspath(each) for each in (path, *morePaths)]
        self._index = Index(())

    async def open(self, sender: ISender) -> None:
        self._settings = sender.settings
        self._threads = Threads(sender.reactor, "walker-replay")
        try:
            self._index = await self._threads.run(Index, self._paths)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._threads.stop()

    def collect(self, visit: Visit) -> Deferred[Page]:
        return self._threads.run(self._replay, visit)

    def _replay(self, visit: Visit) -> Page:
        place = self._index.find(visit)
        if place is None and visit.kind == "robots":
            return Page(visit.url, 404)
        if place is None:
            raise DownloadError("not-archived", "it is not in the archive", lasting=True)
        with answerAt(place) as answer:
            page = self._pageFrom(answer, visit)
        if visit.kind == "robots":
            page.body = _CRAWL_DELAY.sub(rb"\1 0", page.body)
        if page.status >= 400:
            raise DownloadError(None, f"status {page.status}", page, lasting=True)
        return page

    def _pageFrom(self, answer: ArchivedResponse, visit: Visit) -> Page:
        error = answer.error
        if error is None and answer.truncated in _TRUNCATIONS:
            error = _TRUNCATIONS[answer.truncated], "the archive has only the start of it"
        if answer.status is None:
            raise DownloadError(*error or ("protocol", ""), lasting=True)
        page = Page(visit.url, answer.status, answer.headers, b"", visit.depth, visit.parent)
        page.visit, page.exchange = visit, Exchange(visit.request.method, None, answer.statusLine)
        page.isPartial = answer.truncated is not None
        failure = self._readBody(page, answer) if visit.request.method != "HEAD" else None
        page.headers = _asReceived(answer.headers)
        if error:
            raise DownloadError(*error, page, lasting=True)
        if failure:
            raise DownloadError(failure.error, failure.detail, page, lasting=True)
        return page

    def _readBody(self, page: Page, answer: ArchivedResponse) -> DownloadError | None:
        """Through the reader of live bodies, so that codings and limits are just the same."""
        reader = BodyReader(page, self._settings, None)
        failures: list[Failure] = []
        reader.finished.addErrback(failures.append)
        reader.connectionMade()
        while not reader.finished.called and (piece := next(answer.pieces, None)):
            reader.dataReceived(piece)
        reader.connectionLost(Failure(ResponseDone()))
        return next((each.value for each in failures if isinstance(each.value, DownloadError)), None)


def _asReceived(headers: Headers) -> Headers:
    """`WARCOutput` renames the headers that are not true of the bytes it keeps."""
    renamed = {name.removeprefix(_RENAMED).lower() for name, _ in headers.fields if name.startswith(_RENAMED)}
    return Headers(
        (name.removeprefix(_RENAMED), value) for name, value in headers.fields if name.lower() not in renamed
    )
