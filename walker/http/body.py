from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IProducer
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure
from twisted.web.client import ResponseDone
from twisted.web.http import PotentialDataLoss

from walker.errors import DownloadError
from walker.http.codings import Inflater
from walker.markup import media
from walker.model.page import Page
from walker.model.settings import Settings

#: A body that nobody needs is still kept up to this size.
LARGE = 2**20

_DOCUMENTS = media.HTML | {media.CSS, media.SVG, "text/plain"}


class BodyReader(Protocol):
    """
    Inflates a response's body into its `Page`, within the size limit.

    It never enforces a limit by raising, since Twisted takes an exception on the last piece for a success.
    """

    def __init__(self, page: Page, settings: Settings, length: int | None) -> None:
        self.finished: Deferred[Page] = Deferred(lambda _: self._hangUp())
        self._page = page
        self._settings = settings
        self._length = length
        self._firstBytes = page.visit.request.firstBytes
        self._pieces: list[bytes] = []
        self._digestInstead: hashlib._Hash | None = None
        self._isWanted = settings.keepBodies or page.visit.request.keepBody
        self._isOver = False
        coding = page.headers.get("content-encoding")
        self._inflater = Inflater(coding) if coding else None
        self._asSent: list[bytes] | None = [] if coding and self._isWanted else None

    def connectionMade(self) -> None:
        if self._page.visit.request.documentsOnly and not self._mayHoldLinks():
            self._stopEarly(None)
        elif self._firstBytes is None and (self._length or 0) > self._settings.maxSize:
            self._stopEarly(self._tooLarge())

    def stopWaiting(self) -> None:
        if not self._isOver:
            self._stopEarly(None)

    def dataReceived(self, data: bytes) -> None:
        if self._isOver:
            return
        if self._asSent is not None:
            self._asSent.append(data)
        try:
            self._keep(self._inflater.feed(data) if self._inflater else (data,))
        except DownloadError as error:
            self._stopEarly(error)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self._isOver:
            return
        error = None
        if isinstance(reason.value, DownloadError):
            error = reason.value
        elif not isinstance(reason.value, ResponseDone | PotentialDataLoss):
            error = DownloadError("truncated", "the connection closed before the end of the body")
        elif self._inflater:
            try:
                self._keep(self._inflater.finish())
            except DownloadError as unfinished:
                error = unfinished
        self._conclude(error)

    def _keep(self, pieces: Iterable[bytes]) -> None:
        page = self._page
        for piece in pieces:
            page.size += len(piece)
            if self._digestInstead:
                self._digestInstead.update(piece)
            else:
                self._pieces.append(piece)
            if self._firstBytes is not None:
                if page.size > self._firstBytes:
                    return self._stopEarly(None)
            elif page.size > self._settings.maxSize:
                raise self._tooLarge()
            elif page.size > LARGE and not (self._digestInstead or self._isWanted or self._mayHoldLinks()):
                self._digestInstead = hashlib.sha256(b"".join(self._pieces))
                self._pieces.clear()
        return None

    def _mayHoldLinks(self) -> bool:
        declared = media.declaredType(self._page.headers.get("content-type", ""))
        if declared is None:
            return not self._pieces or media.sniffType(self._pieces[0]) != "application/octet-stream"
        if self._page.visit.request.documentsOnly:
            return declared in _DOCUMENTS - {"text/plain"} or self._page.visit.purpose in ("target", "sitemap")
        if self._page.visit.purpose == "target":
            return media.isText(declared) or "gzip" in declared or self._page.url.endswith(".gz")
        return declared in _DOCUMENTS or self._page.visit.purpose == "sitemap"

    def _tooLarge(self) -> DownloadError:
        return DownloadError("too-large", f"the body is over the limit of {self._settings.maxSize:,} bytes")

    def _stopEarly(self, error: DownloadError | None) -> None:
        self._page.isPartial = True
        self._conclude(error, hangUp=True)

    def _hangUp(self) -> None:
        self._isOver = True
        if self.transport is not None:
            cast(IProducer, self.transport).stopProducing()

    def _conclude(self, error: DownloadError | None, *, hangUp: bool = False) -> None:
        if self.finished.called:
            return
        self._isOver = True
        if hangUp:
            self._hangUp()
        page = self._page
        if error and (page.location or page.status >= 400):
            # The head has said all that matters.
            page.isPartial = True
        elif error:
            error.page = page
            self.finished.errback(error)
            return
        if self._digestInstead:
            page.digest = self._digestInstead.hexdigest()
            page.isPartial = True
        page.body = b"".join(self._pieces)
        if self._asSent is not None:
            page.exchange = replace(page.exchange, body=b"".join(self._asSent))
        self.finished.callback(page)
