"""One try at a URL, and what the answer says about its host."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from twisted.internet.defer import Deferred

from walker._util.waiting import AWAITABLE, settled, sleep
from walker.engine.parts import Parts
from walker.errors import DownloadError, SiteIsDown
from walker.interfaces import IStore
from walker.model import urls
from walker.model.page import Page, Result
from walker.model.visit import Request, Visit
from walker.policy.health import HostHealth, backoff, isTransient

_FACT = "answering "
_PROBE = Request(firstBytes=0)
_ROUNDING = 0.1


@dataclass(slots=True)
class Retry:
    visit: Visit
    delay: float


class Downloads:
    """`whenResumed` gives something to wait for while the crawl is paused."""

    def __init__(self, parts: Parts, whenResumed: Callable[[], Deferred[None] | None]) -> None:
        self._parts = parts
        self._whenResumed = whenResumed
        self._health: defaultdict[str, HostHealth] = defaultdict(lambda: HostHealth(parts.settings))
        # The hosts on which a target has given a page, in this run or before.
        self._sites: set[str] = set()
        #: When an answer last set a cookie.
        self.cookiesChangedAt = -math.inf

    def notifyFact(self, key: str, value: Any) -> None:
        if key.startswith(_FACT):
            host = key.removeprefix(_FACT)
            self._sites.add(host)
            self._health[host].goodURL = self._health[host].goodURL or value

    async def turn(self, url: str) -> None:
        """Wait until one more request to `url`'s host would be polite."""
        while True:
            if wait := await settled(self._parts.frontier.reserve(url)):
                await sleep(self._parts.reactor, wait)
            if resumed := self._whenResumed():
                await resumed
            elif not wait or self._health[urls.hostOf(url)].pausedUntil <= self._parts.reactor.seconds() + _ROUNDING:
                return

    async def setCrawlDelay(self, url: str, seconds: float) -> None:
        health = self._health[urls.hostOf(url)]
        if seconds > health.crawlDelay:
            health.crawlDelay = seconds
            await self.pause(url, 0.0)

    async def pause(self, url: str, seconds: float) -> None:
        host = urls.hostOf(url)
        pace = self._health[host].pace(seconds)
        self._parts.dispatch.tellPace(host, pace)
        await settled(self._parts.frontier.setPace(host, pace))

    async def heed(self, page: Page) -> None:
        """Slow down or pause if the answer to a plugin's own request asks for that."""
        if page.status in (429, 503):
            health, now = self._health[urls.hostOf(page.url)], self._parts.reactor.seconds()
            await self.pause(page.url, health.failed(page.url, DownloadError(None, "", page), now, now))

    async def attempt(self, visit: Visit) -> Result | Retry:
        clock, host = self._parts.reactor.seconds, urls.hostOf(visit.url)
        health, startedAt = self._health[host], clock()
        if closed := health.whyClosed(startedAt):
            self._keepQueueIfSiteIsDown(host, closed)
            return Result(visit, None, closed, startedAt, wasRequested=False)
        try:
            wantsHead = self._parts.settings.headFirst and visit.purpose not in ("robots", "sitemap", "stylesheet")
            page = await (self._headFirst(visit) if wantsHead else self._collect(visit))
        except DownloadError as error:
            result = Result(visit, error.page, error, startedAt, clock() - startedAt)
            if isTransient(error):
                return await self._failed(result, error, health) or result
        else:
            result = Result(visit, page, None, startedAt, clock() - startedAt)
            if (page.status < 300 or page.status == 304) and visit.kind != "robots":
                health.gavePage(visit.url)
                if visit.purpose == "target" and host not in self._sites:
                    self._sites.add(host)
                    await settled(self._parts.frontier.learn(_FACT + host, visit.url))
        if health.answered(clock()):
            await self.pause(visit.url, 0.0)
        return result

    async def _failed(self, result: Result, error: DownloadError, health: HostHealth) -> Retry | None:
        visit, clock = result.visit, self._parts.reactor.seconds
        await self.pause(visit.url, health.failed(visit.url, error, result.startedAt, clock()))
        if health.deservesRetry(visit.failures + 1, clock()):
            return Retry(replace(visit, failures=visit.failures + 1), backoff(visit.failures + 1))
        host = urls.hostOf(visit.url)
        queued = self._parts.stats.queued if self._sites == {host} else 0
        if visit.kind == "robots":
            if not self._parts.stats.downloaded and (error.page is None or error.page.status >= 500):
                self._keepQueueIfSiteIsDown(host, error)
        elif health.mayBeDown(error, clock(), queued):
            if await self._isAlive(health.goodURL or urls.originOf(visit.url) + "/robots.txt"):
                if error.error in ("connect", "dns") and 0 < visit.failures <= self._parts.settings.retries:
                    return Retry(replace(visit, failures=visit.failures + 1), 0.0)  # the host has just come back
                health.provedAlive(clock())
            elif health.isWorthWaitingFor(clock(), queued):
                return Retry(visit, backoff(2))  # the host's failure, and not this URL's
            else:
                self._keepQueueIfSiteIsDown(host, error)
                health.close(f"the host is down: {error}", clock(), error=error.error or "timeout")
        health.lost()
        await self.pause(visit.url, 0.0)
        return None

    def _keepQueueIfSiteIsDown(self, host: str, error: DownloadError) -> None:
        """Where the queue outlasts the run, it is better kept for the next than failed URL by URL."""
        if self._sites == {host} and IStore.providedBy(self._parts.frontier):
            reason = str(error).removeprefix("not requested: ")
            raise SiteIsDown(f"cannot go on with {host} ({reason}); the queue is kept, so run this again later")

    async def _isAlive(self, url: str) -> bool:
        await self.turn(url)
        try:
            await self._collect(Visit(url, kind="robots", request=_PROBE))
        except DownloadError as error:
            return not isTransient(error)
        return True

    async def _headFirst(self, visit: Visit) -> Page:
        try:
            page = await self._collect(replace(visit, request=replace(visit.request, method="HEAD")))
        except DownloadError as error:
            if error.page is None or error.page.status not in (405, 501):
                raise
        else:
            mayBeSitemap = visit.purpose == "target" and "xml" in (page.contentType or "")
            if page.status >= 300 or not (page.isHTML or page.contentType is None or mayBeSitemap):
                page.extra["partial"] = True
                return page
        await self.turn(visit.url)
        return await self._collect(visit)

    async def _collect(self, visit: Visit) -> Page:
        """The page, if it has a 2xx or 3xx status."""
        try:
            outcome = self._parts.collector.collect(visit)
            page: Page = await outcome if isinstance(outcome, AWAITABLE) else outcome  # type: ignore[assignment]
            page.visit, page.depth, page.parent = visit, visit.depth, visit.parent
        except DownloadError:
            raise
        except Exception as error:
            self._parts.dispatch.blame("the collector", visit.url)
            raise DownloadError("protocol", f"the collector raised {type(error).__name__}: {error}") from error
        if "set-cookie" in page.headers:
            self.cookiesChangedAt = self._parts.reactor.seconds()
        if page.status >= 400:
            raise DownloadError(None, f"status {page.status}", page)
        return page
