"""One try at a URL: what its outcome says about the host, and whether to retry."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, replace

from twisted.internet import error as netError
from twisted.internet.defer import CancelledError, Deferred
from zope.interface import implementer

from walker._util.jsontext import JSON
from walker._util.reactor import IReactor
from walker._util.waiting import AWAITABLE, settled
from walker.engine.fetching.throttle import Throttle, Ticket
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.state import Lifecycle
from walker.errors import ConnectionRefused, DownloadError, HostDown, HostPaused, SiteIsDown
from walker.interfaces import ICollector, ICollectorWrapper, IFrontier, IStore
from walker.model import urls
from walker.model.page import Page
from walker.model.result import Result
from walker.model.settings import Settings
from walker.model.stats import Stats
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
from walker.policy.markers import IBrowser
from walker.policy.robots import ROBOTS_FACT

_MOST_ROBOTS_KEPT = 20
_ANSWERING_FACT = "answering "
_PROBE = Request(firstBytes=0)

#: Whether a caller holds the request's Deferred. Otherwise a cancellation in a running crawl is the collector's fault.
mayBeCancelled: ContextVar[bool] = ContextVar("mayBeCancelled", default=False)


@dataclass(slots=True)
class Retry:
    """The outcome of a try that is worth repeating, as `visit` and after `delay` seconds."""

    visit: Visit
    delay: float


def wrap(collector: ICollector, plugins: Iterable[object]) -> tuple[ICollector, IBrowser | None]:
    """`collector` inside each of the plugins that is a wrapper, the first innermost, and the browser among them."""
    browser = None
    for plugin in filter(ICollectorWrapper.providedBy, plugins):
        collector = ICollectorWrapper(plugin).wrapCollector(_Deferring(collector))
        browser = IBrowser(collector, browser)
    return collector, browser


@implementer(ICollector)
class _Deferring:
    """A collector that always returns a Deferred, so that a wrapper need not know what kind it wraps."""

    def __init__(self, collector: ICollector) -> None:
        self._collector = collector

    def collect(self, visit: Visit) -> Deferred[Page]:
        return Deferred.fromCoroutine(settled(self._collector.collect(visit)))


@dataclass(eq=False)
class Downloader:
    """
    The part that makes one try at a URL, through `_collector`: the chain of wrappers that ends in the throttle.

    A host's health is kept by the crawl's own clock, so that a pause does not count as an outage.
    """

    _reactor: IReactor
    _settings: Settings
    _stats: Stats
    _life: Lifecycle
    _frontier: IFrontier
    _throttle: Throttle
    _collector: ICollector
    _dispatch: Dispatch

    def __post_init__(self) -> None:
        self._now = self._reactor.seconds
        self._health: defaultdict[str, HostHealth] = defaultdict(lambda: HostHealth(self._settings))
        self._isAuto = self._settings.isPerHostAuto
        self._paced: set[str] = set()
        # The hosts on which a target has given a page, in this run or before.
        self._sites: set[str] = set()
        self._robotsKept: set[str] = set()
        self._certificates: dict[str, float] = {}
        self.needsBodies = False
        #: When a response last set a cookie.
        self.cookiesChangedAt = -math.inf
        self._dispatch.factListeners.append(self._noteFact)

    def close(self) -> None:
        """Forget each host's health, so that the next run starts afresh."""
        self._health.clear()
        self._paced.clear()
        self._sites.clear()
        self._certificates.clear()
        self._throttle.close()

    def _noteFact(self, key: str, value: JSON) -> None:
        if key.startswith(_ANSWERING_FACT) and isinstance(value, str):
            host = key.removeprefix(_ANSWERING_FACT)
            self._sites.add(host)
            self._health[host].goodURL = self._health[host].goodURL or value
        elif key.startswith(PAUSE_FACT) and isinstance(value, int | float):
            self._throttle.pause(key.removeprefix(PAUSE_FACT), value - self._now())

    def setCrawlDelay(self, host: str, seconds: float) -> None:
        health = self._health[host]
        if seconds > health.crawlDelay:
            health.crawlDelay = seconds
            self._throttle.setPace(host, health.pace())

    def pauseHost(self, host: str, seconds: float) -> None:
        self._throttle.pause(host, seconds)

    def isSent(self, key: str) -> bool:
        """Whether a try with that key is under way, and has had its turn."""
        return (ticket := self._throttle.tickets.get(key)) is not None and ticket.sentAt is not None

    async def attempt(self, visit: Visit, *, isBooked: bool = False, isQueued: bool = True) -> Result | Retry:
        """
        One try. `isBooked` says that the visit's lease has booked a turn, which nothing has used yet.

        If the one site of a stored crawl is down, a visit that `isQueued` raises `SiteIsDown`.
        """
        host, tickets, clock = urls.hostOf(visit.url), self._throttle.tickets, self._life.elapsed
        health, startedAt = self._health[host], self._now()
        if self._isAuto and host not in self._paced:
            self._paced.add(host)
            self._throttle.setPace(host, health.pace())
        ticket = tickets[visit.key] = Ticket(isBooked)
        page = error = None
        try:
            health.raiseIfDown(clock())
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
        if page and not error and page.status == 200 and visit.kind == "robots":
            self._noteRobots(urls.originOf(visit.url), page)
        hasMoved, now = False, clock()
        if ticket.timing and visit.kind != "robots":  # that is often a file, where the pages are a program
            hasMoved = health.timed(*ticket.timing, now)
            self._stats.latencyWait = max(self._stats.latencyWait, health.latencyWait)
        if health.answered(now) or hasMoved:
            self._throttle.setPace(host, health.pace())
        return result

    def _notePage(self, visit: Visit, host: str) -> None:
        if visit.request.method == "GET":
            self._health[host].gavePage(visit.url)
        if visit.purpose == "target" and host not in self._sites:
            self._sites.add(host)
            self._life.abortIfItFails(self._frontier.learn(_ANSWERING_FACT + host, visit.url))

    def _noteRobots(self, origin: str, page: Page) -> None:
        """Only the first few are kept, which are the targets'. A crawl may go on to any number of hosts."""
        if len(self._robotsKept) < _MOST_ROBOTS_KEPT or origin in self._robotsKept:
            self._robotsKept.add(origin)
            self._life.abortIfItFails(self._frontier.learn(ROBOTS_FACT + origin, page.source.replace("\0", "")))

    def _noteCertificate(self, origin: str, expires: float) -> None:
        """Record the earliest expiry among an origin's certificates, since it may have several servers."""
        if expires < self._certificates.get(origin, math.inf):
            self._certificates[origin] = expires
            self._life.abortIfItFails(self._frontier.learn(CERTIFICATE_FACT + origin, expires))

    async def _retryAfter(self, result: Result, error: DownloadError, isQueued: bool) -> Retry | None:
        """Slow the host down after a transient failure, and decide whether the URL gets another try."""
        visit, host, clock = result.visit, urls.hostOf(result.visit.url), self._life.elapsed
        health, again = self._health[host], replace(visit, failures=visit.failures + 1)
        health.failed(visit.url, error, clock(result.startedAt), clock())
        if (pause := retryAfter(error.page, self._now())) > MAX_RETRY_AFTER:
            health.resetThrottle()  # or its URLs would be slow even to fail
        self._throttle.setPace(host, health.pace())
        self._throttle.pause(host, pause)
        isRetryable = pause <= MAX_RETRY_AFTER and visit.request.mayBeRetried
        if isRetryable and health.deservesRetry(again.failures, clock()):
            return Retry(again, backoff(again.failures))
        queued = self._stats.queued if self._sites == {host} else 0
        if visit.kind == "robots":
            isDown = error.page is None or error.page.status >= 500 or error.page.status == 429
            if isDown and not self._stats.downloaded:
                self._keepQueueIfSiteIsDown(host, error)
        elif isRetryable and health.mayBeDown(error, clock(), queued):
            if await self._isAlive(health.goodURL or urls.originOf(visit.url) + "/robots.txt"):
                if error.error in ("connect", "dns") and 0 < visit.failures <= self._settings.retries:
                    return Retry(again, 0.0)  # the host has just come back
                health.provedAlive(clock())
            elif health.isWorthWaitingFor(clock(), queued):
                return Retry(visit, backoff(2))  # the host has failed and not this URL, so it loses no try
            else:
                if isQueued:
                    self._keepQueueIfSiteIsDown(host, error)
                health.markDown(error, clock())
        health.lost()
        self._throttle.setPace(host, health.pace())
        return None

    def _keepQueueIfSiteIsDown(self, host: str, error: DownloadError) -> None:
        """Raise `SiteIsDown` for a stored crawl of one site, so that its queue is kept and not failed URL by URL."""
        if self._sites == {host} and IStore.providedBy(self._frontier):
            reason = str(error).removeprefix("not requested: ")
            raise SiteIsDown(f"cannot go on with {host} ({reason}); the queue is kept, so run this again later")

    async def _isAlive(self, url: str) -> bool:
        try:
            await self._collect(Visit(url, kind="robots", request=_PROBE))
        except DownloadError as error:
            return not isTransient(error)
        return True

    def _wantsHead(self, visit: Visit) -> bool:
        isWanted = self._settings.headFirst and visit.request.method == "GET"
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
        """Request a page. Raises `DownloadError` unless it has a 2xx or 3xx status."""
        asked = replace(visit, request=replace(visit.request, keepBody=True)) if self.needsBodies else visit
        try:
            outcome = self._collector.collect(asked)
            page: Page = await outcome if isinstance(outcome, AWAITABLE) else outcome  # type: ignore[assignment]
            page.visit, page.depth, page.parent = visit, visit.depth, visit.parent
        except DownloadError:
            raise
        except (ConnectionRefusedError, netError.ConnectionRefusedError) as error:
            raise ConnectionRefused("connect", "the connection was refused") from error
        except Exception as error:
            if isinstance(error, CancelledError) and mayBeCancelled.get():
                raise
            self._dispatch.blame("the collector", visit.url)
            raise DownloadError("protocol", f"the collector raised {type(error).__name__}: {error}") from error
        if "set-cookie" in page.headers:
            self.cookiesChangedAt = self._now()
        if page.status >= 400:
            raise DownloadError(None, f"status {page.status}", page)
        return page
