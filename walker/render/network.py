"""The browser's requests, which go through the crawl's fetcher and a cache."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from twisted.internet.defer import DeferredLock

from walker.interfaces import ISender
from walker.model import urls
from walker.model.frontiers import ISharedFrontier
from walker.model.page import Page
from walker.model.visit import Visit
from walker.render.cache import Cache


class Network:
    """The browser's only way to the network."""

    def __init__(self, sender: ISender) -> None:
        self._sender = sender
        self._locks: dict[object, DeferredLock] = {}
        #: A frame is kept under its URL, so that it is downloaded once whether the crawl or the browser is first.
        self.cache = Cache(sender.reactor.seconds)

    async def request(self, visit: Visit) -> Page:
        if visit.request.method != "GET":
            return await self._fetch(visit)
        asked = frozenset(header for header in visit.request.headers if header[0].lower() != "referer")
        key = visit.url if visit.kind == "frame" else (visit.url, asked)
        if visit.kind == "data":
            return await self._cached(key, visit)
        async with self._locked(key):  # the tabs all start by wanting the same bundle
            return await self._cached(key, visit)

    async def _cached(self, key: object, visit: Visit) -> Page:
        if (page := self.cache.get(key)) is None:
            page = await self._fetch(visit)
            self.cache.put(key, page, isData=visit.kind == "data")
        return page

    async def _fetch(self, visit: Visit) -> Page:
        if not ISharedFrontier.providedBy(self._sender.frontier):
            return await self._sender.fetch(visit)
        # The page's lease is one slot on its host, and other workers may have all the rest.
        async with self._locked((visit.parent, urls.hostOf(visit.url))):
            return await self._sender.fetch(visit)

    @asynccontextmanager
    async def _locked(self, key: object) -> AsyncIterator[None]:
        lock = self._locks.setdefault(key, DeferredLock())
        try:
            async with lock:
                yield
        finally:
            if not lock.locked:
                self._locks.pop(key, None)
