"""The rendering plugin."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace

from zope.interface import implementer

from walker._util.jsontext import JSON
from walker._util.threads import Threads
from walker._util.waiting import settled
from walker.errors import AbortCrawl, DownloadError, UsageError, WalkerError
from walker.interfaces import ICollector, ICollectorWrapper, ILifecycle, ISender
from walker.model.link import ASSET_KINDS
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.markers import IBrowser
from walker.render.chromium import BrowserError, Chromium, Tab
from walker.render.installation import findBrowser
from walker.render.loading import Loading, SigningIn
from walker.render.network import Network
from walker.render.pages import looksLikeShell, pageFrom
from walker.render.pool import TabPool
from walker.render.traffic import log

_NEVER_RENDERED = ASSET_KINDS | {"robots", "sitemap", "login"}
_CONDITIONS = ("if-none-match", "if-modified-since")
_MOST_WARNINGS = 10


@implementer(ICollectorWrapper, ILifecycle)
class Renderer:
    """
    A plugin that runs each HTML page's scripts in Chromium, and gives the crawl the page that they make.

    With `ifNeeded` it renders only what looks like an empty shell. `waitFor` is a CSS selector that says when a
    page is ready, `browser` the program to run, and `tabs` how many pages are rendered at once.
    """

    def __init__(
        self, *, ifNeeded: bool = False, waitFor: str | None = None, browser: str | None = None, tabs: int = 4
    ) -> None:
        if not isinstance(tabs, int) or tabs < 1:
            raise UsageError(f"tabs must be a whole number, 1 or more, not {tabs!r}")
        self._arguments = ifNeeded, waitFor, browser, tabs
        self._collector: RenderingCollector | None = None

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = RenderingCollector(collector, *self._arguments)
        return self._collector

    async def open(self, sender: ISender) -> None:
        if self._collector is None:
            raise UsageError("a Renderer wraps the collector in use: pass it in plugins=")
        await self._collector.open(sender)

    async def close(self) -> None:
        if self._collector:
            await self._collector.close()


@implementer(IBrowser)
class RenderingCollector:
    """A collector that downloads a page through `collector`, and then loads it in a tab."""

    def __init__(
        self, collector: ICollector, ifNeeded: bool, waitFor: str | None, browser: str | None, tabs: int
    ) -> None:
        self._collector = collector
        self._ifNeeded = ifNeeded
        self._waitFor = waitFor
        self._browser = browser
        self._tabs = tabs
        self._warnedOf: set[str] = set()
        self._storage: str | None = None
        self.options: Mapping[str, JSON] = {"renderIfNeeded": ifNeeded, "render": not ifNeeded, "waitFor": waitFor}

    async def open(self, sender: ISender) -> None:
        reactor, program = sender.reactor, findBrowser(self._browser)
        self._sender = sender
        self._network = Network(sender)
        self._threads = Threads(reactor, "walker-render")
        self._pool = TabPool(reactor, lambda: Chromium(reactor, program, sender.settings.userAgent), self._tabs)
        try:
            await self._pool.use(self._checkSelector)
        except (UsageError, BrowserError) as error:
            await self.close()
            raise error if isinstance(error, UsageError) else AbortCrawl(f"{error} ({program})") from None

    async def close(self) -> None:
        self._threads.stop()
        await self._pool.close()

    async def collect(self, visit: Visit) -> Page:
        sent = await self._download(visit)
        if not _mayBeRendered(sent, visit) or (self._ifNeeded and not await self._threads.run(looksLikeShell, sent)):
            return sent
        try:
            rendering = await self._pool.use(
                lambda tab: Loading(tab, sent, self._sender, self._network, self._waitFor).run(self._storage)
            )
        except BrowserError as error:
            raise DownloadError("protocol", f"not rendered: {error}", sent, lasting=True) from None
        self._warn(visit.url, rendering.failures)
        return await self._threads.run(pageFrom, rendering, sent, visit)

    async def signIn(self, page: Page, values: Mapping[str, str]) -> Visit | None:
        async def job(tab: Tab) -> SigningIn:
            loading = SigningIn(tab, page, self._sender, self._network, None)
            await loading.submit(values)
            return loading

        try:
            loading = await self._pool.use(job)
        except BrowserError as error:
            raise DownloadError("protocol", f"not rendered: {error}", page, lasting=True) from None
        self._storage = loading.restoration
        return loading.submission

    async def _download(self, visit: Visit) -> Page:
        if not visit.request.render or visit.kind in ("robots", "login"):
            return await settled(self._collector.collect(visit))
        isWhole = visit.request.method == "GET" and visit.request.firstBytes is None
        if isWhole and visit.url not in visit.redirects and (page := self._network.cache.get(visit.url)):
            return page
        page = await settled(self._collector.collect(_unconditional(visit)))
        if visit.purpose == "frame" and isWhole and not page.isPartial:
            self._network.cache.put(visit.url, page, isData=False)
        return page

    async def _checkSelector(self, tab: Tab) -> None:
        if self._waitFor is not None:
            trial = f"try {{ document.querySelector({json.dumps(self._waitFor)}); true }} catch {{ false }}"
            if not await tab.evaluate(trial):
                raise UsageError(f"--wait-for expects a CSS selector, not {self._waitFor!r}")

    def _warn(self, page: str, failures: Mapping[str, WalkerError]) -> None:
        """A page whose script is missing looks like any other empty page, so say why."""
        for url, reason in failures.items():
            if url not in self._warnedOf and len(self._warnedOf) < _MOST_WARNINGS:
                self._warnedOf.add(url)
                log.warn("{page} was rendered without {url}: {reason}", page=page, url=url, reason=str(reason))


def _unconditional(visit: Visit) -> Visit:
    """That a shell has not changed says nothing of its data."""
    headers = tuple(each for each in visit.request.headers if each[0].lower() not in _CONDITIONS)
    return replace(visit, request=replace(visit.request, headers=headers))


def _mayBeRendered(page: Page, visit: Visit) -> bool:
    isWhole = visit.request.render and visit.request.method == "GET" and page.body and not page.isPartial
    return bool(isWhole) and 200 <= page.status < 300 and page.isHTML and visit.purpose not in _NEVER_RENDERED
