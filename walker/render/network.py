"""The browser's way to the network: the crawl's fetcher, behind a cache."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from twisted.internet.defer import DeferredLock

from walker.errors import DownloadError
from walker.interfaces import ISender
from walker.model import urls
from walker.model.frontiers import ISharedFrontier
from walker.model.page import Page
from walker.model.visit import Visit

CAPACITY = 64 * 2**20
#: How long a script, a stylesheet or a frame is taken to stay the same.
LIFETIME = 600.0
_OVERHEAD = 2048
_MAX_AGE = re.compile(r"\bmax-age=([0-9]{1,9})")


class Network:
    """The browser's only way to the network."""

    def __init__(self, sender: ISender, *, loadsPictures: bool = False) -> None:
        self._sender = sender
        #: Whether images and fonts are downloaded.
        self.loadsPictures = loadsPictures
        self._locks: dict[object, DeferredLock] = {}
        self._failing: set[str] = set()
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
            page = await self._fetchWithRetries(visit)
            self.cache.put(key, page, isData=visit.kind == "data")
        return page

    async def _fetchWithRetries(self, visit: Visit) -> Page:
        """
        Few scripts try again, so a passing failure of the page's own host would cost the page its content.

        A path that has failed every try gets no retries until it works again, or it would slow down every page.
        """
        path = visit.url.partition("?")[0]
        if path not in self._failing and urls.hostOf(path) == urls.hostOf(visit.parent or path):
            visit = replace(visit, request=replace(visit.request, retry=True))
        try:
            page = await self._fetch(visit)
        except DownloadError:
            self._failing.add(path)
            raise
        (self._failing.add if page.status >= 500 or page.status in (408, 429) else self._failing.discard)(path)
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


class Cache:
    """A cache of responses, without which each page would download the site's scripts again."""

    def __init__(self, clock: Callable[[], float], capacity: int = CAPACITY) -> None:
        self._clock = clock
        self._room = capacity
        self._entries: dict[object, tuple[float, Page]] = {}  # the one used last comes last

    def get(self, key: object) -> Page | None:
        if key not in self._entries:
            return None
        expires, page = self._entries[key] = self._entries.pop(key)
        return _copyOf(page) if expires > self._clock() else None

    def put(self, key: object, page: Page, *, isData: bool) -> None:
        """Data is kept only for as long as its server says."""
        control = page.headers.get("cache-control", "").lower()
        maxAge = None if "no-cache" in control else _MAX_AGE.search(control)
        lifetime = (int(maxAge[1]) if maxAge else 0) if isData else LIFETIME
        if lifetime and page.status in (200, 301, 308) and "no-store" not in control:
            self._drop(key)
            self._entries[key] = self._clock() + lifetime, _copyOf(page)
            self._room -= _weightOf(page)
            while self._room < 0:
                self._drop(next(iter(self._entries)))

    def _drop(self, key: object) -> None:
        if entry := self._entries.pop(key, None):
            self._room += _weightOf(entry[1])


def _weightOf(page: Page) -> int:
    return len(page.body) + len(page.exchange.body or b"") + _OVERHEAD


def _copyOf(page: Page) -> Page:
    copy = Page(page.url, page.status, page.headers, page.body, extra=dict(page.extra))
    copy.exchange = page.exchange
    return copy
