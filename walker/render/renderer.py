"""The rendering plugin."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace

from zope.interface import implementer

from walker._util.files import FileName
from walker._util.jsontext import JSON
from walker._util.threads import Threads
from walker._util.waiting import T, settled
from walker.document.shells import mayBeShell
from walker.errors import AbortCrawl, DownloadError, UsageError, WalkerError
from walker.interfaces import IBrowserHook, ICollector, ICollectorWrapper, ILifecycle, ISender, IStore
from walker.model.link import ASSET_KINDS
from walker.model.page import Page
from walker.model.visit import Visit
from walker.outputs.warc import WARCOutput
from walker.policy.markers import IBrowser
from walker.render.chromium import BrowserError, Chromium, Tab
from walker.render.installation import findBrowser
from walker.render.loading import Job, Loading, SigningIn
from walker.render.network import Network
from walker.render.pages import Rendering, pageFrom
from walker.render.pool import TabPool
from walker.render.screenshots import FOLDER_FACT, saveScreenshot
from walker.render.traffic import log
from walker.render.validators import matchingTag, tagFor, withTag

_NEVER_RENDERED = ASSET_KINDS | {"robots", "sitemap", "login"}
_CONDITIONS = ("if-none-match", "if-modified-since")
_MOST_WARNINGS = 10


@implementer(ICollectorWrapper, ILifecycle, IBrowser)
class Renderer:
    """
    A plugin that runs each HTML page's scripts in Chromium, and gives the crawl the page that they make.

    With `ifNeeded` it renders only what looks like an empty shell. `waitFor` is a CSS selector that says when a
    page is ready, `browser` the program to run, and `tabs` how many pages are rendered at once.

    With `expand` it scrolls each page and presses what shows more of it. It also presses what the CSS selectors in
    `click` match. `screenshots` is a folder in which to save a picture of each page, all of which are then rendered.
    """

    def __init__(
        self,
        *,
        ifNeeded: bool = False,
        waitFor: str | None = None,
        browser: str | None = None,
        tabs: int = 4,
        expand: bool = True,
        click: Iterable[str] = (),
        screenshots: FileName | None = None,
    ) -> None:
        if not isinstance(tabs, int) or tabs < 1:
            raise UsageError(f"tabs must be a whole number, 1 or more, not {tabs!r}")
        self._ifNeeded = ifNeeded and not screenshots
        self._browser = browser
        self._tabs = tabs
        self._expand = expand
        self._click = [click] if isinstance(click, str) else sorted(click)
        self._screenshots = screenshots and os.path.abspath(screenshots)
        self._job = Job(waitFor)
        self._collector: ICollector | None = None
        self._warnedOf: set[str] = set()
        self.options: Mapping[str, JSON] = {
            "renderIfNeeded": ifNeeded,
            "render": not ifNeeded,
            "waitFor": waitFor,
            "noExpand": not expand,
            "click": list(self._click),
        }

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = collector
        return self

    async def open(self, sender: ISender) -> None:
        if self._collector is None:
            raise UsageError("a Renderer wraps the collector in use: pass it in plugins=")
        reactor, program = sender.reactor, findBrowser(self._browser)
        self._sender = sender
        self._usersHooks = [IBrowserHook(each) for each in sender.plugins if IBrowserHook.providedBy(each)]
        self._job = Job(self._job.waitFor, self._hooks())
        isArchived = any(isinstance(each, WARCOutput) for each in sender.plugins)
        self._network = Network(sender, loadsPictures=bool(self._screenshots) or isArchived)
        self._maySkipBrowser = IStore.providedBy(sender.frontier) and not (self._screenshots or self._usersHooks)
        self._threads = Threads(reactor, "walker-render")
        self._pool = TabPool(reactor, lambda: Chromium(reactor, program, sender.settings.userAgent), self._tabs)
        try:
            await self._pool.use(self._checkSelectors)
        except (UsageError, BrowserError) as error:
            await self.close()
            raise error if isinstance(error, UsageError) else AbortCrawl(f"{error} ({program})") from None
        if self._screenshots:
            sender.learn(FOLDER_FACT, self._screenshots)

    async def close(self) -> None:
        self._threads.stop()
        await self._pool.close()

    async def collect(self, visit: Visit) -> Page:
        sent = await self._download(visit)
        if not _mayBeRendered(sent, visit) or (self._ifNeeded and not await self._threads.run(_mayBeShell, sent)):
            return sent
        if self._maySkipBrowser and (tag := await matchingTag(visit, sent, self.options, self._network)):
            return Page(sent.url, 304, withTag(sent.headers, tag))
        job = replace(self._job, takesScreenshot=bool(self._screenshots) and visit.kind not in ("fetch", "probe"))

        async def load(tab: Tab) -> Rendering:
            tab.isSpent = bool(self._usersHooks)  # they may leave listeners, scripts or another size of window
            return await Loading(tab, sent, visit, self._sender, self._network, job).run()

        rendering = await self._inTab(load, sent)
        self._warn(visit.url, rendering.failures)
        return await self._threads.run(self._pageFrom, rendering, sent, visit)

    async def signIn(self, page: Page, values: Mapping[str, str]) -> Visit | None:
        async def submit(tab: Tab) -> SigningIn:
            loading = SigningIn(tab, page, page.visit, self._sender, self._network, Job())
            await loading.submit(values)
            return loading

        loading = await self._inTab(submit, page)
        self._job = replace(self._job, prelude=loading.restoration)
        return loading.submission

    def _hooks(self) -> list[IBrowserHook]:
        """A user's hooks find no banner in their way, and what they bring is expanded."""
        from walker.render.expansion import ConsentHider, Expander  # which need Playwright

        hooks = [ConsentHider(), *self._usersHooks] if self._expand else self._usersHooks
        if self._expand or self._click:
            return [*hooks, Expander(self._click, self._expand, self._sender.settings.allowActions, hooks)]
        return hooks

    async def _inTab(self, job: Callable[[Tab], Awaitable[T]], sent: Page) -> T:
        try:
            return await self._pool.use(job)
        except BrowserError as error:
            raise DownloadError("protocol", f"not rendered: {error}", sent, lasting=True) from None

    def _pageFrom(self, rendering: Rendering, sent: Page, visit: Visit) -> Page:
        """It blocks."""
        page, isSignedIn = pageFrom(rendering, sent, visit), self._sender.hasCredentials
        if self._screenshots and rendering.screenshot:
            page.screenshot = saveScreenshot(self._screenshots, visit.url, rendering.screenshot, isSignedIn)
        if self._maySkipBrowser and (tag := tagFor(sent, self.options, rendering.requests, isSignedIn)):
            page.headers = withTag(page.headers, tag)
        return page

    async def _download(self, visit: Visit) -> Page:
        assert self._collector
        if not visit.request.render or visit.kind in ("robots", "login"):
            return await settled(self._collector.collect(visit))
        isWhole = visit.request.method == "GET" and visit.request.firstBytes is None
        if isWhole and visit.url not in visit.redirects and (page := self._network.cache.get(visit.url)):
            return page
        page = await settled(self._collector.collect(_unconditional(visit)))
        if visit.purpose == "frame" and isWhole and not page.isPartial:
            self._network.cache.put(visit.url, page, isData=False)
        return page

    async def _checkSelectors(self, tab: Tab) -> None:
        for option, selector in [("wait-for", self._job.waitFor), *(("click", each) for each in self._click)]:
            trial = f"try {{ document.querySelector({json.dumps(selector)}); true }} catch {{ false }}"
            if selector is not None and not await tab.evaluate(trial):
                raise UsageError(f"--{option} expects a CSS selector, not {selector!r}")

    def _warn(self, page: str, failures: Mapping[str, WalkerError]) -> None:
        """A page whose script is missing looks like any other empty page, so say why."""
        for url, reason in failures.items():
            if url not in self._warnedOf and len(self._warnedOf) < _MOST_WARNINGS:
                self._warnedOf.add(url)
                log.warn("{page} was rendered without {url}: {reason}", page=page, url=url, reason=str(reason))


def _mayBeShell(page: Page) -> bool:
    return page.document is not None and mayBeShell(page.document)


def _unconditional(visit: Visit) -> Visit:
    """That a shell has not changed says nothing of its data."""
    headers = tuple(each for each in visit.request.headers if each[0].lower() not in _CONDITIONS)
    return replace(visit, request=replace(visit.request, headers=headers))


def _mayBeRendered(page: Page, visit: Visit) -> bool:
    isWhole = visit.request.render and visit.request.method == "GET" and page.body and not page.isPartial
    return bool(isWhole) and 200 <= page.status < 300 and page.isHTML and visit.purpose not in _NEVER_RENDERED
