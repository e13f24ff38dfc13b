"""The pool of tabs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TypeVar

from twisted.internet.defer import Deferred, DeferredLock, DeferredSemaphore, TimeoutError

from walker._util.reactor import IReactor
from walker.render.chromium import BrowserError, BrowserGone, Chromium, Tab

T = TypeVar("T")

#: A tab's memory creeps up, so it is replaced after this many pages.
PAGES_A_TAB = 50
#: Chromium is slow to free the pages that a tab has left, which would double its memory.
_PAGES_A_COLLECTION = 5
_CLEARING_TIME = 5.0


class TabPool:
    """A pool that lends blank tabs, and replaces a tab or a browser that has gone wrong."""

    def __init__(self, reactor: IReactor, makeBrowser: Callable[[], Chromium], size: int) -> None:
        self._reactor = reactor
        self._makeBrowser = makeBrowser
        self._browser: Chromium | None = None
        self._idle: list[Tab] = []
        self._places = DeferredSemaphore(size)
        self._replacing = DeferredLock()
        self._retrying = DeferredLock()

    async def use(self, job: Callable[[Tab], Awaitable[T]]) -> T:
        try:
            return await self._lend(job)
        except BrowserGone:
            # Any page that was open may have done it. Each has a second try, apart from the other suspects.
            async with self._retrying:
                return await self._lend(job)

    async def close(self) -> None:
        browser, self._browser = self._browser, None
        if browser:
            await browser.stop()

    async def _lend(self, job: Callable[[Tab], Awaitable[T]]) -> T:
        async with self._places:
            self._idle = [tab for tab in self._idle if not tab.loss]
            tab = self._idle.pop() if self._idle else await (await self._running()).openTab()
            isFit = False
            try:
                outcome = await job(tab)
                tab.uses += 1
                isFit = tab.uses < PAGES_A_TAB and not tab.isSpent and await self._isCleared(tab)
                return outcome
            finally:
                if isFit:
                    self._idle.append(tab)
                else:
                    tab.browser.closeTab(tab)

    async def _running(self) -> Chromium:
        async with self._replacing:
            if self._browser is None or self._browser.isGone:
                await self.close()
                self._browser = self._makeBrowser()
                try:
                    await self._browser.start()
                except BrowserError as error:
                    await self.close()
                    raise BrowserError(f"the browser would not start: {error}") from None
            return self._browser

    async def _isCleared(self, tab: Tab) -> bool:
        try:
            await Deferred.fromCoroutine(_clear(tab)).addTimeout(_CLEARING_TIME, self._reactor)
        except (BrowserError, TimeoutError):
            return False
        return True


async def _clear(tab: Tab) -> None:
    """Leave nothing of a page, or the next would depend on which tab it is given."""
    origin = await tab.evaluate("location.origin")
    await tab.send("Page.navigate", url="about:blank")
    await tab.evaluate("window.name = ''")
    await tab.send("Page.resetNavigationHistory")
    await tab.send("Network.clearBrowserCookies")
    await tab.send("Storage.clearDataForOrigin", origin=origin, storageTypes="local_storage,indexeddb,cache_storage")
    if tab.uses % _PAGES_A_COLLECTION == 0:
        await tab.send("HeapProfiler.collectGarbage")
