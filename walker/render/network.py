"""The one way out for the crawl's requests and the browser's, so that the limits hold over both together."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from twisted.internet.defer import DeferredSemaphore

from walker._util.waiting import settled
from walker.errors import DownloadError
from walker.interfaces import ICollector
from walker.model import urls
from walker.model.page import Page
from walker.model.visit import Visit
from walker.render.cache import Cache
from walker.store.postgres.frontier import SharedCrawl

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender


class _Places:
    """A semaphore for each key, which lasts only while it is in use."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._semaphores: dict[object, DeferredSemaphore] = {}

    def isFull(self, key: object) -> bool:
        return key in self._semaphores and not self._semaphores[key].tokens

    @asynccontextmanager
    async def take(self, key: object) -> AsyncIterator[None]:
        semaphore = self._semaphores.setdefault(key, DeferredSemaphore(self._limit))
        try:
            async with semaphore:
                yield
        finally:
            if semaphore.tokens == self._limit:
                self._semaphores.pop(key, None)


class Network:
    """A place is held only while a request is open, and never while a page renders. So none waits on another."""

    def __init__(self, collector: ICollector, sender: WalkerSender) -> None:
        self._collector = collector
        self._sender = sender
        self._hosts = _Places(sender.settings.perHost)
        self._open = DeferredSemaphore(sender.settings.concurrency)
        # A page's lease is one place on its host. In a shared crawl, other workers may have all the rest.
        self._ofPage = _Places(1 if isinstance(sender.frontier, SharedCrawl) else sender.settings.perHost)
        self._fetching = _Places(1)
        self._cache = Cache(sender.reactor.seconds)

    async def forCrawl(self, visit: Visit) -> Page:
        """The frontier has given `visit` its turn. A frame is downloaded once, whoever wants it first."""
        isWhole = visit.request.method == "GET" and visit.request.firstBytes is None
        if isWhole and visit.url not in visit.redirects and (page := self._cache.get(visit.url)):
            return page
        page = await self._download(visit, hasTurn=True)
        if visit.purpose == "frame" and isWhole and not page.extra.get("partial"):
            self._cache.put(visit.url, page, isData=False)
        return page

    async def forBrowser(self, visit: Visit, onStart: Callable[[], object]) -> Page:
        """`onStart` is called when politeness holds the request back no longer."""
        if not await self._sender.allowedByRobots(visit.url):
            raise DownloadError(None, "robots.txt forbids it, or cannot be read")
        if visit.request.method != "GET":
            return await self._download(visit, onStart=onStart)
        asked = frozenset(header for header in visit.request.headers if header[0].lower() != "referer")
        key = visit.url if visit.kind == "frame" else (visit.url, asked)
        if visit.kind == "data":
            return await self._cached(key, visit, onStart)
        async with self._fetching.take(key):  # the tabs all start by wanting the same bundle
            return await self._cached(key, visit, onStart)

    async def _cached(self, key: object, visit: Visit, onStart: Callable[[], object]) -> Page:
        if (page := self._cache.get(key)) is None:
            page = await self._download(visit, onStart=onStart)
            self._cache.put(key, page, isData=visit.kind == "data")
        return page

    async def _download(
        self, visit: Visit, *, hasTurn: bool = False, onStart: Callable[[], object] | None = None
    ) -> Page:
        host = urls.hostOf(visit.url)
        hasTurn = hasTurn and not self._hosts.isFull(host) and self._open.tokens > 0  # a turn does not keep
        page = visit.parent if onStart else visit.url
        async with self._ofPage.take((page, host)), self._hosts.take(host), self._open:
            if not hasTurn:
                await self._sender.turn(visit.url)
            if onStart:
                onStart()
            answer = await settled(self._collector.collect(visit))
        if onStart:  # the engine heeds a document's answer itself
            await self._sender.heed(answer)
        return answer
