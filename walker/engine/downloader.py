"""One try at a URL: what its outcome says about the host, and whether to retry."""

from __future__ import annotations

import math
from collections import defaultdict
from contextvars import ContextVar
from dataclasses import dataclass, replace

from twisted.internet import error as netError
from twisted.internet.defer import CancelledError

from walker._util.jsontext import JSON
from walker._util.waiting import AWAITABLE
from walker.engine.parts import Parts
from walker.engine.throttle import Ticket
from walker.errors import ConnectionRefused, DownloadError, HostDown, HostPaused, SiteIsDown
from walker.interfaces import IStore
from walker.model import urls
from walker.model.page import Page
from walker.model.result import Result
from walker.model.visit import Request, Visit
from walker.policy.health import (
    CERTIFICATE_FACT,
    MAX_RETRY_AFTER,
    PAUSE_FACT,
    HostHealth,
    backoff,
    isTransient,
    retryAfter,
)

_ANSWERING_FACT = "answering "
_PROBE = Request(firstBytes=0)

#: Whether a caller holds the request's Deferred. Otherwise a cancellation in a running crawl is the collector's fault.
mayBeCancelled: ContextVar[bool] = ContextVar("mayBeCancelled", default=False)


@dataclass(slots=True)
class Retry:
    """The outcome of a try that is worth repeating, as `visit` and after `delay` seconds."""

    visit: Visit
    delay: float


class Downloader:
    """The downloader, which sends visits down the collector's chain and keeps each host's health."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._now = parts.reactor.seconds
        self._health: defaultdict[str, HostHealth] = defaultdict(lambda: HostHealth(parts.settings))
        self._isAuto = parts.settings.isPerHostAuto
        self._paced: set[str] = set()
        # The hosts on which a target has given a page, in this run or before.
        self._sites: set[str] = set()
        self._certificates: dict[str, float] = {}
        #: When a response last set a cookie.
        self.cookiesChangedAt = -math.inf

    def notifyFact(self, key: str, value: JSON) -> None:
        if key.startswith(_ANSWERING_FACT) and isinstance(value, str):
            host = key.removeprefix(_ANSWERING_FACT)
            self._sites.add(host)
            self._health[host].goodURL = self._health[host].goodURL or value
        elif key.startswith(PAUSE_FACT) and isinstance(value, int | float):
            self._parts.throttle.pause(key.removeprefix(PAUSE_FACT), value - self._now())

    def setCrawlDelay(self, host: str, seconds: float) -> None:
        health = self._health[host]
        if seconds > health.crawlDelay:
            health.crawlDelay = seconds
            self._parts.throttle.setPace(host, health.pace())

    def noteOverload(self, url: str, error: DownloadError, startedAt: float) -> float:
        """Slow the host down or pause it, as a transient failure calls for. Returns the pause."""
        host = urls.hostOf(url)
        health, pause = self._health[host], retryAfter(error.page, self._now())
        health.failed(url, error, startedAt, self._now())
        if pause > MAX_RETRY_AFTER:
            health.resetThrottle()  # or its URLs would be slow even to fail
        self._parts.throttle.setPace(host, health.pace())
        self._parts.throttle.pause(host, pause)
        return pause

    async def attempt(self, visit: Visit, *, isBooked: bool = False, isQueued: bool = True) -> Result | Retry:
        """
        One try. `isBooked` says that the visit's lease has booked a turn, which nothing has used yet.

        If the one site of a stored crawl is down, a visit that `isQueued` raises `SiteIsDown`.
        """
        host, tickets = urls.hostOf(visit.url), self._parts.throttle.tickets
        health, startedAt = self._health[host], self._now()
        if self._isAuto and host not in self._paced:
            self._paced.add(host)
            self._parts.throttle.setPace(host, health.pace())
        ticket = tickets[visit.key] = Ticket(isBooked)
        page = error = None
        try:
            health.raiseIfDown(startedAt)
            page = await (self._headFirst(visit) if isQueued and self._wantsHead(visit) else self._collect(visit))
        except (HostDown, HostPaused) as unrequested:
            if isQueued:
                self._keepQueueIfSiteIsDown(host, unrequested)
            return Result(visit, None, unrequested, startedAt, wasRequested=False)
        except DownloadError as failure:
            page, error = failure.page, failure
        finally:
            tickets.pop(visit.key, None)
        startedAt = startedAt if ticket.sentAt is None else ticket.sentAt
        result = Result(visit, page, error, startedAt, self._now() - startedAt)
        if error and isTransient(error):
            return await self._retryAfter(result, error, isQueued) or result
        if page and not error and (page.status < 300 or page.status == 304) and visit.kind not in ("robots", "login"):
            self._notePage(visit, host)
        if page and isQueued and (expires := page.exchange.certificateExpires):
            self._noteCertificate(urls.originOf(visit.url), expires)
        hasMoved = False
        if ticket.timing and visit.kind != "robots":  # that is often a file, where the pages are a program
            hasMoved = health.timed(*ticket.timing, self._now())
            self._parts.stats.latencyWait = max(self._parts.stats.latencyWait, health.latencyWait)
        if health.answered(self._now()) or hasMoved:
            self._parts.throttle.setPace(host, health.pace())
        return result

    def _notePage(self, visit: Visit, host: str) -> None:
        if visit.request.method == "GET":
            self._health[host].gavePage(visit.url)
        if visit.purpose == "target" and host not in self._sites:
            self._parts.learn(_ANSWERING_FACT + host, visit.url)

    def _noteCertificate(self, origin: str, expires: float) -> None:
        """Several servers may answer for one origin, and the first of their certificates to expire counts."""
        if expires < self._certificates.get(origin, math.inf):
            self._certificates[origin] = expires
            self._parts.learn(CERTIFICATE_FACT + origin, expires)

    async def _retryAfter(self, result: Result, error: DownloadError, isQueued: bool) -> Retry | None:
        visit, host = result.visit, urls.hostOf(result.visit.url)
        health, again = self._health[host], replace(visit, failures=visit.failures + 1)
        isRetryable = self.noteOverload(visit.url, error, result.startedAt) <= MAX_RETRY_AFTER
        isRetryable &= visit.request.mayBeRetried
        if isRetryable and health.deservesRetry(again.failures, self._now()):
            return Retry(again, backoff(again.failures))
        queued = self._parts.stats.queued if self._sites == {host} else 0
        if visit.kind == "robots":
            if not self._parts.stats.downloaded and (
                error.page is None or error.page.status >= 500 or error.page.status == 429
            ):
                self._keepQueueIfSiteIsDown(host, error)
        elif isRetryable and health.mayBeDown(error, self._now(), queued):
            if await self._isAlive(health.goodURL or urls.originOf(visit.url) + "/robots.txt"):
                if error.error in ("connect", "dns") and 0 < visit.failures <= self._parts.settings.retries:
                    return Retry(again, 0.0)  # the host has just come back
                health.provedAlive(self._now())
            elif health.isWorthWaitingFor(self._now(), queued):
                return Retry(visit, backoff(2))  # the host has failed and not this URL, so it loses no try
            else:
                if isQueued:
                    self._keepQueueIfSiteIsDown(host, error)
                health.markDown(error, self._now())
        health.lost()
        self._parts.throttle.setPace(host, health.pace())
        return None

    def _keepQueueIfSiteIsDown(self, host: str, error: DownloadError) -> None:
        """A queue that outlasts the run is better kept for the next run than failed URL by URL."""
        if self._sites == {host} and IStore.providedBy(self._parts.frontier):
            reason = str(error).removeprefix("not requested: ")
            raise SiteIsDown(f"cannot go on with {host} ({reason}); the queue is kept, so run this again later")

    async def _isAlive(self, url: str) -> bool:
        try:
            await self._collect(Visit(url, kind="robots", request=_PROBE))
        except DownloadError as error:
            return not isTransient(error)
        return True

    def _wantsHead(self, visit: Visit) -> bool:
        isWanted = self._parts.settings.headFirst and visit.request.method == "GET"
        return isWanted and visit.purpose not in ("robots", "sitemap", "stylesheet", "follow")

    async def _headFirst(self, visit: Visit) -> Page:
        try:
            page = await self._collect(replace(visit, request=replace(visit.request, method="HEAD")))
        except DownloadError as error:
            if error.page is None or error.page.status not in (405, 501):
                raise
        else:
            mayBeSitemap = visit.purpose == "target" and "xml" in (page.contentType or "")
            if page.status >= 300 or not (page.isHTML or page.contentType is None or mayBeSitemap):
                page.isPartial = True
                return page
        return await self._collect(visit)

    async def _collect(self, visit: Visit) -> Page:
        """The page, if it has a 2xx or 3xx status."""
        asked = replace(visit, request=replace(visit.request, keepBody=True)) if self._parts.needsBodies else visit
        try:
            outcome = self._parts.collector.collect(asked)
            page: Page = await outcome if isinstance(outcome, AWAITABLE) else outcome  # type: ignore[assignment]
            page.visit, page.depth, page.parent = visit, visit.depth, visit.parent
        except DownloadError:
            raise
        except (ConnectionRefusedError, netError.ConnectionRefusedError) as error:
            raise ConnectionRefused("connect", "the connection was refused") from error
        except Exception as error:
            if isinstance(error, CancelledError) and mayBeCancelled.get():
                raise
            self._parts.dispatch.blame("the collector", visit.url)
            raise DownloadError("protocol", f"the collector raised {type(error).__name__}: {error}") from error
        if "set-cookie" in page.headers:
            self.cookiesChangedAt = self._now()
        if page.status >= 400:
            raise DownloadError(None, f"status {page.status}", page)
        return page
