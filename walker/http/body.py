"""Reading a response's body into its page, within ``maxSize``. A large body waits in a temporary file."""

from __future__ import annotations

import hashlib
import tempfile
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import IO, cast

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IProducer
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure
from twisted.web.client import ResponseDone
from twisted.web.http import PotentialDataLoss

from walker.document import media
from walker.document.sitemaps import MAX_SITEMAP_SIZE
from walker.errors import DownloadError
from walker.http.codings import Inflater, tooLarge
from walker.model.page import Page
from walker.model.settings import Settings

#: A body that nobody needs is still kept up to this size.
LARGE = 2**20

_DOCUMENTS = media.HTML | {media.CSS, media.SVG, "text/plain"}

IN_MEMORY = 2**22


class BodyReader(Protocol):
    """
    A protocol that inflates a response's body into its `Page`, within the size limit.

    It never enforces a limit by raising, since Twisted takes an exception on the last piece for a success.
    `onLoad` may change the page's body before anything else sees it.
    """

    def __init__(
        self, page: Page, settings: Settings, length: int | None, onLoad: Callable[[Page], None] | None = None
    ) -> None:
        self.finished: Deferred[Page] = Deferred(lambda _: self._hangUp())
        self._page = page
        self._limit = max(settings.maxSize, MAX_SITEMAP_SIZE) if _isSitemap(page) else settings.maxSize
        self._length = length
        self._onLoad = onLoad
        self._firstBytes = page.visit.request.firstBytes
        self._body = Spool()
        self._digestInstead: hashlib._Hash | None = None
        self._isWanted = settings.keepBodies or page.visit.request.keepBody
        self._isOver = False
        coding = page.headers.get("content-encoding")
        self._inflater = Inflater(coding, max(self._limit, self._firstBytes or 0)) if coding else None
        self._asSent = Spool() if coding and self._isWanted else None

    def connectionMade(self) -> None:
        if self._page.visit.request.documentsOnly and not self._mayHoldLinks():
            self.stop()
        elif self._firstBytes is None and (self._length or 0) > self._limit:
            self.stop(tooLarge(self._limit))

    def stop(self, error: DownloadError | None = None) -> None:
        """Hang up, and finish the page with the part of the body that has arrived."""
        if not self._isOver:
            self._page.isPartial = True
            self._hangUp()
            self._conclude(error)

    def dataReceived(self, data: bytes) -> None:
        if self._isOver:
            return
        try:
            if self._asSent is not None:
                self._asSent.write(data)
            self._keep(self._inflater.feed(data) if self._inflater else (data,))
        except DownloadError as error:
            self.stop(error)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self._isOver:
            return
        error = None
        if isinstance(reason.value, DownloadError):
            error = reason.value
        elif not isinstance(reason.value, ResponseDone | PotentialDataLoss):
            error = DownloadError("truncated", "the connection closed before the end of the body")
        if self._inflater:
            # Some servers give the length before compression, or never send the last chunk.
            if self._inflater.hasEnded and self._length in (None, self._page.size):
                error = None
            try:
                self._keep(self._inflater.finish(isWhole=isinstance(reason.value, ResponseDone)))
            except DownloadError as unfinished:
                error = error or unfinished
        self._conclude(error)

    def _keep(self, pieces: Iterable[bytes]) -> None:
        page = self._page
        for piece in pieces:
            page.size += len(piece)
            if self._digestInstead:
                self._digestInstead.update(piece)
            else:
                self._body.write(piece)
            if self._firstBytes is not None:
                if page.size > self._firstBytes:
                    return self.stop()
            elif page.size > self._limit:
                raise tooLarge(self._limit)
            elif page.size > LARGE and not (self._digestInstead or self._isWanted or self._mayHoldLinks()):
                self._digestInstead = hashlib.sha256(self._body.read())
                self._body = Spool()
        return None

    def _mayHoldLinks(self) -> bool:
        declared = media.declaredType(self._page.headers.get("content-type", ""))
        if declared is None:
            return not self._body.size or media.sniffType(self._body.start) != "application/octet-stream"
        if self._page.visit.request.documentsOnly:
            return declared in _DOCUMENTS - {"text/plain"} or self._page.visit.purpose in ("target", "sitemap")
        if declared == media.PDF:
            return media.canReadPDF()
        if self._page.visit.purpose == "target":
            return media.isText(declared) or "gzip" in declared or self._page.url.endswith(".gz")
        return declared in _DOCUMENTS or self._page.visit.purpose == "sitemap"

    def _hangUp(self) -> None:
        self._isOver = True
        if self.transport is not None:
            cast(IProducer, self.transport).stopProducing()

    def _conclude(self, error: DownloadError | None) -> None:
        if self.finished.called:
            return
        self._isOver = True
        page, body, asSent = self._page, self._body, self._asSent
        if error:
            page.isPartial = True
            if error.error != "truncated" and page.status < 400:
                # Only an archive has a use for these bytes.
                body, asSent = Spool(), (asSent or body) if self._isWanted else None
        elif self._digestInstead:
            page.digest = self._digestInstead.hexdigest()
            page.isPartial = True
        if body.size > IN_MEMORY or (asSent and asSent.size > IN_MEMORY):
            page._loadLater(partial(_load, body, asSent, self._onLoad))
        else:
            _load(body, asSent, self._onLoad, page)
        # The head of a redirect or of an error has said all that matters.
        if error and not (page.location or page.status >= 400):
            error.page = page
            self.finished.errback(error)
        else:
            self.finished.callback(page)


def _load(body: Spool, asSent: Spool | None, onLoad: Callable[[Page], None] | None, page: Page) -> None:
    page.body = body.read()
    if asSent is not None:
        page.exchange = replace(page.exchange, body=asSent.read())
    if onLoad:
        onLoad(page)


def _isSitemap(page: Page) -> bool:
    """Whether a page may be a sitemap, which may be as large as its protocol allows, whatever ``maxSize`` is."""
    if page.visit.purpose == "target":
        declared = media.declaredType(page.headers.get("content-type", ""))
        return declared in ("text/xml", "application/xml") or page.url.endswith(".xml.gz")
    return page.visit.purpose == "sitemap"


class Spool:
    """The bytes of a body as they arrive. A large one waits in a temporary file until the crawl has room for it."""

    __slots__ = ("__weakref__", "_file", "_pieces", "size", "start")

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._file: IO[bytes] | None = None
        self.size = 0
        #: Enough to tell its type by.
        self.start = b""

    def write(self, data: bytes) -> None:
        if self.size < 1024:
            self.start += data[:1024]
        self.size += len(data)
        self._pieces.append(data)
        if self.size > IN_MEMORY:
            try:
                self._spill()
            except OSError as error:
                raise DownloadError("truncated", f"no temporary file can hold the body: {error.strerror}") from None

    def read(self) -> bytes:
        if self._file is None:
            return b"".join(self._pieces)
        self._file.seek(0)
        return self._file.read()

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        data, self._pieces = b"".join(self._pieces), []
        while data:
            data = data[self._file.write(data) :]
