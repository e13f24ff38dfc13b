"""One try at a URL, and what the answer says about its host."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from walker.engine.parts import Parts
from walker.errors import AbortCrawl, DownloadError
from walker.model import urls
from walker.model.page import Page, Result
from walker.model.visit import Request, Visit
from walker.policy.health import HostHealth, backoff, isTransient
from walker.waiting import AWAITABLE, settled, sleep

_FACT = "answering "
_HEAD = Request("HEAD")


@dataclass(slots=True)
class Retry:
    visit: Visit
    delay: float


class Downloads:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._health: defaultdict[str, HostHealth] = defaultdict(lambda: HostHealth(parts.settings))
        self._targetHosts: set[str] = set()
        self._hostsOfEarlierRuns: set[str] = set()

    def notifyFact(self, key: str, value: Any) -> None:
        if key.startswith(_FACT):
            self._hostsOfEarlierRuns.add(key.removeprefix(_FACT))

    async def turn(self, url: str) -> None:
        """Wait until one more request to `url`'s host would be polite."""
        if wait := await settled(self._parts.frontier.reserve(url)):
            await sleep(self._parts.reactor, wait)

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

    async def attempt(self, visit: Visit) -> Result | Retry:
        clock, host = self._parts.reactor.seconds, urls.hostOf(visit.url)
        health, startedAt = self._health[host], clock()
        if reason := health.whyClosed(startedAt):
            closed = DownloadError("timeout", f"not requested: {reason}")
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
            if visit.purpose == "target" and page.status < 300 and host not in self._targetHosts:
                self._targetHosts.add(host)
                await settled(self._parts.frontier.learn(_FACT + host, True))
        if health.answered(clock()):
            await self.pause(visit.url, 0.0)
        return result

    async def _failed(self, result: Result, error: DownloadError, health: HostHealth) -> Retry | None:
        visit, now = result.visit, self._parts.reactor.seconds()
        pause = health.failed(error, result.startedAt, now)
        retry = None
        if self._parts.settings.retries and health.isOutage(error, now):
            retry = Retry(visit, backoff(1))  # the host's failure, and not this URL's
        elif health.deservesRetry(visit.failures + 1, now):
            retry = Retry(replace(visit, failures=visit.failures + 1), backoff(visit.failures + 1))
        else:
            self._keepQueueIfSiteIsDown(visit, error)
            if health.lost(error) and not await self._isAlive(visit.url):
                health.close("the host has stopped answering", self._parts.reactor.seconds())
        await self.pause(visit.url, pause)
        return retry

    def _keepQueueIfSiteIsDown(self, visit: Visit, error: DownloadError) -> None:
        """A crawl resumed while its one site is down would fail every URL that it has kept."""
        isDown = visit.purpose == "robots" or error.error in ("connect", "dns")
        isOnlySite = self._hostsOfEarlierRuns == {urls.hostOf(visit.url)}
        if (
            isDown
            and isOnlySite
            and not self._parts.stats.downloaded
            and (error.page is None or error.page.status >= 500)
        ):
            raise AbortCrawl(f"cannot go on while {visit.url} is down: {error}; the queue is kept")

    async def _isAlive(self, url: str) -> bool:
        try:
            await self._collect(Visit(urls.originOf(url) + "/robots.txt", kind="robots", request=_HEAD))
        except DownloadError as error:
            return error.page is not None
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
        if page.status >= 400:
            raise DownloadError(None, f"status {page.status}", page)
        return page
