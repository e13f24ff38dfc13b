"""Downloading no more of each URL than a check needs."""

from __future__ import annotations

import mimetypes
from dataclasses import dataclass, replace

from twisted.internet.defer import CancelledError, Deferred
from zope.interface import implementer

from walker._util.waiting import Timer, settled
from walker.document import media
from walker.errors import DownloadError
from walker.interfaces import ICollector, ISender
from walker.model import urls
from walker.model.link import ASSET_KINDS
from walker.model.page import Page
from walker.model.visit import Request, Visit, WatchedRequest

_FIRST_BYTES = 16 * 1024  # enough for a challenge's title
_HEAD_PATIENCE = 10.0
_BEFORE_ANY_REQUEST = ("dns", "connect", "tls")


@dataclass(frozen=True, slots=True)
class FollowUpRequest(Request):
    """A request that a check adds to the crawl."""

    documentsOnly: bool = True
    keepBody: bool = True
    #: False where the status is enough.
    needsBody: bool = True


@implementer(ICollector)
class CheckingCollector:
    """
    A collector wrapper that hangs up early: on a crawled URL that can hold no links, and on a follow-up's status.

    With `keepsText`, it hangs up on a crawled URL only if that is named like a binary file, since text can be searched.
    """

    def __init__(self, collector: ICollector, *, keepsText: bool) -> None:
        self._collector = collector
        self._keepsText = keepsText
        self._hostsThatHang: set[str] = set()

    def open(self, sender: ISender) -> None:
        self._reactor = sender.reactor
        self._headPatience = min(_HEAD_PATIENCE, sender.settings.timeout)

    async def collect(self, visit: Visit) -> Page:
        request = visit.request
        if isinstance(request, FollowUpRequest) and not request.needsBody:
            return await self._status(visit)
        if visit.kind not in ("robots", "login", "fetch") and not request.keepBody and not self._mayBeText(visit.url):
            request = replace(request, documentsOnly=True)
        return await self._ask(visit, request)

    def _mayBeText(self, url: str) -> bool:
        return self._keepsText and (_typeByName(url) or "text/").startswith("text/")

    async def _status(self, visit: Visit) -> Page:
        """Applications get HEAD wrong in every way, so it is believed only where it says that a file is there."""
        isFile = visit.purpose in ASSET_KINDS or _typeByName(visit.url) not in (None, *media.HTML)
        isFirstTry = not visit.failures and urls.hostOf(visit.url) not in self._hostsThatHang
        if isFile and isFirstTry and (page := await self._head(visit)):
            page.isPartial = True
            return page
        page = await self._ask(visit, replace(visit.request, firstBytes=_FIRST_BYTES, render=False))
        page.isPartial |= len(page.body) >= _FIRST_BYTES or not page.isHTML
        return page

    async def _head(self, visit: Visit) -> Page | None:
        def giveUp() -> None:
            self._hostsThatHang.add(urls.hostOf(visit.url))
            asking.cancel()

        patience = Timer(self._reactor, giveUp)
        request = WatchedRequest.of(Request("HEAD"), lambda: patience.set(self._headPatience))
        asking = Deferred.fromCoroutine(self._ask(visit, request))
        try:
            page = await asking
        except CancelledError:
            if patience.isSet or urls.hostOf(visit.url) not in self._hostsThatHang:
                raise
            return None
        except DownloadError as error:
            if error.error in _BEFORE_ANY_REQUEST:
                raise
            return None
        finally:
            patience.set(None)
        # The host has asked for a pause, so a GET would tell no more.
        isToldToWait = page.status in (429, 503) and "retry-after" in page.headers
        isThere = page.status < 300 and page.contentType not in (None, *media.HTML)
        return page if isThere or isToldToWait else None

    async def _ask(self, visit: Visit, request: Request) -> Page:
        return await settled(self._collector.collect(replace(visit, request=request)))


def _typeByName(url: str) -> str | None:
    return mimetypes.guess_type(urls.pathOf(url))[0]
