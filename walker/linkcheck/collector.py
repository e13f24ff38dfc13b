"""Asks for no more of a URL than a check needs."""

from __future__ import annotations

import mimetypes
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred, TimeoutError
from zope.interface import implementer

from walker._util.waiting import settled, sleep
from walker.errors import DownloadError
from walker.interfaces import ICollector
from walker.model import urls
from walker.model.page import Page
from walker.model.visit import Request, Visit

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender

_HEAD = Request("HEAD")
_DOCUMENT = Request(documentsOnly=True)
_FIRST_BYTES = Request(documentsOnly=True, firstBytes=16 * 1024)  # enough for a challenge's title
_HEAD_PATIENCE = 10.0
_BEFORE_ANY_REQUEST = ("dns", "connect", "tls")
_PAUSE_POLL = 0.1


@implementer(ICollector)
class DocumentsOnly:
    """
    For the crawl: hangs up on what can hold no links, and keeps each robots.txt for the follow-up.

    With `keepsText` it hangs up only on what is named like a binary file, since plain text can be searched.
    """

    def __init__(self, collector: ICollector, *, keepsText: bool, keepsBodies: bool) -> None:
        self._collector = collector
        self._keepsText = keepsText
        self._keepsBodies = keepsBodies
        self._robots: dict[str, Page] = {}

    async def collect(self, visit: Visit) -> Page:
        # The engine's probe of whether a host is up has this kind too, and must reach the host each time.
        if visit.kind == "robots" and visit.request.method == "GET" and visit.request.firstBytes != 0:
            if visit.url in self._robots:
                return self._robots[visit.url]
            page: Page = await settled(self._collector.collect(visit))
            if page.status < 500 and page.status not in (408, 429):
                self._robots[visit.url] = page
            return page
        if visit.kind not in ("robots", "login") and not self._keepsBodies and not self._mayBeText(visit.url):
            visit = replace(visit, request=replace(visit.request, documentsOnly=True))
        return await settled(self._collector.collect(visit))

    def _mayBeText(self, url: str) -> bool:
        return self._keepsText and (mimetypes.guess_type(urls.pathOf(url))[0] or "text/").startswith("text/")


@implementer(ICollector)
class HeadThenGet:
    """
    For the follow-up: HEAD where no body is needed. Many servers get HEAD wrong, so only its good news counts.

    It keeps to the pace and the pauses of the `sender` whose crawl it follows.
    """

    def __init__(
        self,
        collector: ICollector,
        sender: WalkerSender,
        needsBody: Callable[[Visit], bool],
        isOwn: Callable[[str], bool],
        *,
        trustsHead: bool = True,
    ) -> None:
        self._collector = collector
        self._sender = sender
        self._needsBody = needsBody
        self._isOwn = isOwn
        self._trustsHead = trustsHead
        self._hostsThatHang: set[str] = set()

    async def collect(self, visit: Visit) -> Page:
        if visit.kind == "robots":
            return await self._ask(visit, visit.request)
        needsBody = self._needsBody(visit)
        if not self._isOwn(visit.url):
            # As a file, which no collector renders: another site's scripts would crawl it for us.
            visit = replace(visit, firstKind="media")
        if needsBody:
            return await self._ask(visit, _DOCUMENT)
        isFirstTry = self._trustsHead and not visit.failures and urls.hostOf(visit.url) not in self._hostsThatHang
        page = (await self._head(visit) if isFirstTry else None) or await self._ask(visit, _FIRST_BYTES)
        page.extra["partial"] = True
        return page

    async def _head(self, visit: Visit) -> Page | None:
        try:
            page = await self._ask(visit, _HEAD, min(_HEAD_PATIENCE, self._sender.settings.timeout))
        except TimeoutError:
            self._hostsThatHang.add(urls.hostOf(visit.url))
            return None
        except DownloadError as error:
            if error.error in _BEFORE_ANY_REQUEST:
                raise
            return None
        # To follow this with a GET at once would be just what the host has asked not to get.
        isToldToWait = page.status in (429, 503) and "retry-after" in page.headers
        return page if page.status < 300 or page.location or isToldToWait else None

    async def _ask(self, visit: Visit, request: Request, patience: float | None = None) -> Page:
        reactor = self._sender.reactor
        await self._sender.turn(visit.url)
        while self._sender.paused:
            await sleep(reactor, _PAUSE_POLL)
        asking = Deferred.fromCoroutine(self._collect(replace(visit, request=request)))
        return await (asking.addTimeout(patience, reactor) if patience else asking)

    async def _collect(self, visit: Visit) -> Page:
        return await settled(self._collector.collect(visit))
