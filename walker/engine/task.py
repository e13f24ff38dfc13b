"""
One leased URL, from the frontier to its record and back.

A redirect's destination is leased at once and visited by the same task, and the hops are reported only when the
chain has ended. That is how a page that bounces through a cookie check comes to have one record.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from walker._util.waiting import AWAITABLE, settled, sleep
from walker.engine.admission import admit, asLinks
from walker.engine.downloader import Retry
from walker.engine.fetcher import Fetcher
from walker.engine.memory import SMALL, weightOf
from walker.engine.parts import Parts
from walker.engine.redirects import Redirects
from walker.engine.robots import RobotsEntry
from walker.errors import DownloadError, RequestRefused
from walker.model import urls
from walker.model.link import Link, Links, Refusal
from walker.model.page import REDIRECTS, Page
from walker.model.result import Result
from walker.model.visit import Visit


class _Crawl(Protocol):
    """What a task needs of the crawl that started it."""

    parts: Parts
    fetcher: Fetcher
    redirects: Redirects

    @property
    def isHolding(self) -> bool: ...

    def count(self, result: Result) -> None: ...

    async def withoutSlot(self, waiting: Deferred[None]) -> None: ...


class _Postponed(Exception):
    """The visit is to go back to the frontier, for a turn at the pace that robots.txt sets."""


class VisitTask:
    """The work on one leased URL."""

    __slots__ = ("_crawl", "_found", "_isBooked", "_leases", "_parts", "_results", "isReporting")

    def __init__(self, crawl: _Crawl) -> None:
        self._crawl = crawl
        self._parts = crawl.parts
        self._leases: dict[str, Visit] = {}
        self._results: dict[str, Result] = {}
        # What a redirect leads to is settled before it is reported.
        self._found: dict[str, list[Visit]] = {}
        # The lease has booked a turn on the host, which is good for the task's first request.
        self._isBooked = True
        self.isReporting = False

    async def run(self, first: Visit) -> None:
        visit: Visit | None = first
        self._leases[first.url] = first
        try:
            while visit is not None:
                url = visit.url
                visit = await self._download(visit) if await self._isCleared(visit) else None
                if visit is None or visit.url != url:
                    self._crawl.redirects.leave(url)
            self.isReporting = True
            for result in self._results.values():
                await (self._reportLarge if result.page and result.page.size > SMALL else self._report)(result)
        except Exception:
            for unfinished in list(self._leases.values()):
                self._crawl.redirects.leave(unfinished.url)
                await self._giveBack(unfinished)
            raise

    async def _isCleared(self, visit: Visit) -> bool:
        """Whether to request `visit` now. If not, its lease has been ended or it has its result."""
        try:
            await self._crawl.fetcher.screen(visit, self._readRobots)
            if self._parts.settings.sitemaps and visit.purpose == "target":
                await self._readRobots(urls.originOf(visit.url))
        except RequestRefused as refused:
            return await self._drop(visit, refused.refusal)
        except DownloadError as error:
            self._results[visit.url] = Result(visit, None, error, self._parts.reactor.seconds(), wasRequested=False)
            return False
        except _Postponed:
            return await self._giveBack(visit)
        return await self._giveBack(visit) if self._crawl.isHolding else True

    async def _readRobots(self, origin: str) -> RobotsEntry:
        """Where it can, this gives the lease back rather than hold a slot while it waits."""
        robots = self._crawl.fetcher.robots
        if self._results or robots.cached(origin):  # a chain of redirects must not be broken
            return await robots.entryFor(origin)
        if fetched := robots.beingFetched(origin):
            await self._crawl.withoutSlot(fetched)
        elif entry := await robots.fetch(origin, isBooked=self._useBooking()):
            return entry
        raise _Postponed

    def _useBooking(self) -> bool:
        wasBooked, self._isBooked = self._isBooked, False
        return wasBooked

    async def _download(self, visit: Visit) -> Visit | None:
        """Returns the next hop, if there is one to visit now."""
        dispatch = self._parts.dispatch
        if dispatch.onStart and not visit.failures and visit.url not in visit.redirects:
            await dispatch.notify(dispatch.onStart, visit.url, visit)
        outcome = await self._crawl.fetcher.downloader.attempt(visit, isBooked=self._useBooking())
        if isinstance(outcome, Retry):
            self._parts.stats.retries += 1
            if not self._results:
                await self._giveBack(outcome.visit, outcome.delay)
                return None
            await sleep(self._parts.reactor, outcome.delay)  # a chain must not be broken
            return outcome.visit
        self._results[visit.url] = outcome
        page = outcome.page
        if page is None or outcome.error or page.status not in REDIRECTS or "location" not in page.headers:
            return None
        link = Link(page.location or page.headers["location"], kind="redirect", raw=page.headers["location"])
        page.links = Links.of([link]) if page.location else Links.of([], invalid=[link])
        return await self._redirect(outcome, page, link.url)

    async def _redirect(self, result: Result, page: Page, destination: str) -> Visit | None:
        visit, redirects = result.visit, self._crawl.redirects
        self._found[visit.url] = []
        if destination in self._results and await self._tryOnceMore(destination):
            return None
        if complaint := redirects.complaint(visit, destination):
            result.error = DownloadError("redirect-loop", complaint, page)
            return None
        found = await admit(page, self._parts)
        isFollowed = await settled(self._parts.frontier.follow(visit, found[0])) if found else False
        if isFollowed:
            self._leases[destination] = found[0]
            redirects.enter(destination)
            return found[0]
        self._found[visit.url] = found
        redirects.leave(visit.url)
        if not found and await redirects.isCookieCheck(destination):
            await self._tryOnceMore(next(iter(self._results)))
        return None

    async def _tryOnceMore(self, url: str) -> bool:
        """Queue a hop of this chain again, in place of its answer, if a cookie has been set since that."""
        earlier = self._results[url]
        if url in earlier.visit.redirects or self._crawl.fetcher.downloader.cookiesChangedAt < earlier.startedAt:
            return False
        hops = list(self._results)
        self._crawl.redirects.bounced(url, through=hops[hops.index(url) + 1 :])
        del self._results[url], self._found[url]
        await self._giveBack(replace(earlier.visit, redirects=(*earlier.visit.redirects, *hops[hops.index(url) :])))
        return True

    async def _reportLarge(self, result: Result) -> None:
        assert result.page
        weight = weightOf(result.page)
        await self._parts.memory.acquire(weight)
        try:
            await self._report(result)
        finally:
            self._parts.memory.release(weight)

    async def _report(self, result: Result) -> None:
        parts, visit, page = self._parts, result.visit, result.page
        found = self._found.get(visit.url)
        if page is None or result.error:
            # A browser shows what has come of a page that is cut short, and its links work.
            if page and page.isHTML and page.status < 300 and result.error and result.error.error == "truncated":
                await self._parse(page)
                found = await admit(page, parts)
            await parts.dispatch.notify(parts.dispatch.onFailure, visit.url, visit, Failure(result.error))
        else:
            # A 304 has no body to parse, and a store has given it the links that it had.
            if visit.url not in self._found and not page.links and page.status != 304:
                await self._parse(page)
            await parts.dispatch.notify(parts.dispatch.onEnd, visit.url, page)
            if found is None:
                found = await admit(page, parts)
        if parts.settings.sitemaps and visit.purpose == "target" and page and not page.location:
            found = [*(found or ()), *await self._sitemaps(urls.originOf(visit.url))]

        # Nothing may wait between the outputs and the frontier: see IOutput.
        del self._leases[visit.url]
        self._crawl.count(result)
        abort = parts.dispatch.write(result)
        if isinstance(finishing := parts.frontier.finish(result, found or ()), AWAITABLE):
            await finishing
        if abort:
            raise abort

    async def _parse(self, page: Page) -> None:
        try:
            links = self._parts.parser.parse(page)
            page.links = asLinks(await links if isinstance(links, AWAITABLE) else links, page)  # type: ignore[arg-type]
        except Exception as error:
            page.missingLinks = f"the parser failed with {type(error).__name__}"
            self._parts.dispatch.blame("the parser", page.url)

    async def _sitemaps(self, origin: str) -> list[Visit]:
        source = Page(origin + "/robots.txt")
        source.visit = Visit(source.url, kind="robots")
        source.links = asLinks(self._crawl.fetcher.robots.sitemapsOf(origin), source)
        return await admit(source, self._parts)

    async def _drop(self, visit: Visit, refusal: Refusal) -> bool:
        self._parts.dispatch.skip(visit.url, visit.parent, visit.kind, refusal)
        del self._leases[visit.url]
        await settled(self._parts.frontier.drop(visit))
        return False

    async def _giveBack(self, visit: Visit, delay: float = 0.0) -> bool:
        del self._leases[visit.url]
        await settled(self._parts.frontier.giveBack(visit, delay))
        return False
