"""
One leased URL, from the frontier to its record and back.

A redirect's destination is leased at once and visited by the same task, and the hops are reported only when the
chain has ended. That is how a page that bounces through a cookie check comes to have one record.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Protocol

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from walker._util.waiting import AWAITABLE, settled, sleep
from walker.engine.admission import admit, asLinks, rewriteLinks
from walker.engine.downloader import Retry
from walker.engine.fetcher import Fetcher
from walker.engine.memory import takesAShare, weightOf
from walker.engine.parts import Parts
from walker.engine.postponement import NotTaken, Postponements
from walker.engine.redirects import Redirects
from walker.engine.robots import RobotsEntry
from walker.engine.steering import admitFollowed, admitRedirect, becomesGET
from walker.errors import DownloadError, RequestRefused, RetryLater, UsageError
from walker.model import routes, urls
from walker.model.link import Link, Links, Refusal
from walker.model.page import Page
from walker.model.response import REDIRECTS
from walker.model.result import Result
from walker.model.steering import itemAsJSON
from walker.model.visit import Visit


class _Crawl(Protocol):
    """What a task needs of the crawl that started it."""

    parts: Parts
    fetcher: Fetcher
    redirects: Redirects
    postponements: Postponements

    @property
    def isHolding(self) -> bool: ...

    def noteFinished(self, visit: Visit) -> None: ...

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
        current = self._leases[first.key] = first
        try:
            while visit is not None:
                current = visit
                visit = await self._download(visit) if await self._isCleared(visit) else None
                if visit is None or visit.key != current.key:
                    self._crawl.redirects.leave(current.key)
            self.isReporting = True
            for result in self._results.values():
                current = result.visit
                await (self._reportLarge if takesAShare(result.page) else self._report)(result)
        except RetryLater as cause:
            delay = 0.0
            try:
                delay = self._crawl.postponements.postpone(current, cause)
            finally:
                await self._giveAllBack(delay)
            self._parts.stats.retries += 1
        except BaseException as error:  # asyncio's CancelledError is no Exception
            if not isinstance(error, GeneratorExit):
                await self._giveAllBack()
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
            self._results[visit.key] = Result(visit, None, error, self._parts.reactor.seconds(), wasRequested=False)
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
        self._results[visit.key] = outcome
        page = outcome.page
        if page is None or outcome.error or page.status not in REDIRECTS or "location" not in page.headers:
            return None
        if dispatch.rewriters and page.location:
            # A site may insist on what is stripped, such as a session id, and would then seem to redirect in a loop.
            rewritten = dispatch.rewrite(page.location)
            page.location = page.location if Link(rewritten).url in (visit.url, *visit.redirects) else rewritten
        link = Link(page.location or page.headers["location"], kind="redirect", raw=page.headers["location"])
        if self._parts.hasRoutes and page.location:  # as in a browser, a route outlasts a redirect that names none
            link.url += routes.routeOf(page.location if "#" in page.location else visit.url)
            link.fragment = "" if routes.isRoute(link.fragment) else link.fragment
        page.links = Links.of([link]) if page.location else Links.of([], invalid=[link])
        return await self._redirect(outcome, page, link)

    async def _redirect(self, result: Result, page: Page, link: Link) -> Visit | None:
        visit, redirects, destination = result.visit, self._crawl.redirects, link.url
        self._found[visit.key] = []
        if not becomesGET(page):
            hops = {(each.visit.url, each.visit.request.method): key for key, each in self._results.items()}
            if (key := hops.get((destination, visit.request.method))) and await self._tryOnceMore(key):
                return None
            if complaint := redirects.complaint(visit, destination):
                result.error = DownloadError("redirect-loop", complaint, page)
                return None
        isSteered = visit.isSteered and page.location
        found = await (admitRedirect(page, link, self._parts) if isSteered else admit(page, self._parts))
        isFollowed = await settled(self._parts.frontier.follow(visit, found[0])) if found else False
        if isFollowed:
            self._leases[found[0].key] = found[0]
            self._parts.branches.extend(visit, found)
            redirects.enter(found[0].key)
            return found[0]
        self._found[visit.key] = found
        redirects.leave(visit.key)
        first = next(iter(self._results.values())).visit
        if not found and first.request.mayBeRetried and await redirects.isCookieCheck(destination):
            await self._tryOnceMore(first.key)
        return None

    async def _tryOnceMore(self, key: str) -> bool:
        """Queue a hop of this chain again, in place of its answer, if a cookie has been set since that."""
        earlier = self._results[key]
        visit = earlier.visit
        if visit.url in visit.redirects or self._crawl.fetcher.downloader.cookiesChangedAt < earlier.startedAt:
            return False
        hops = [each.visit.url for each in self._results.values()][list(self._results).index(key) :]
        self._crawl.redirects.bounced(key, through=hops[1:])
        del self._results[key], self._found[key]
        await self._giveBack(replace(visit, redirects=(*visit.redirects, *hops)))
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
        found = self._found.get(visit.key)
        if visit.data:  # a hook may change it, and another try must start from what was queued
            self._leases[visit.key] = replace(visit, data=deepcopy(visit.data))
        if page is None or result.error:
            # A browser shows what has come of a page that is cut short, and its links work.
            if page and page.isHTML and page.status < 300 and result.error and result.error.error == "truncated":
                await self._parse(page)
            else:
                found = found or []
            await parts.dispatch.notify(parts.dispatch.onFailure, visit.url, visit, Failure(result.error))
        else:
            # A 304 has no body to parse, and a store has given it the links that it had.
            if found is None and not page.links and page.status != 304:
                await self._parse(page)
            await parts.dispatch.notify(parts.dispatch.onEnd, visit.url, page)
        if page:
            followed = await self._takeSteering(result, page) if page.emitted or page.followed else []
            page.isClosed = True
            if found is None:
                found = await admit(page, parts, {each.key for each in followed} if followed else ())
            if parts.settings.sitemaps and visit.purpose == "target" and not page.location:
                found += await self._sitemaps(urls.originOf(visit.url))
            found += followed
        await self._finish(result, found or ())

    async def _takeSteering(self, result: Result, page: Page) -> list[Visit]:
        """Deliver the items that plugins emitted, and return the visits for what they followed."""
        await self._parts.delivery.notifyItems(page)
        try:
            result.items = list(map(itemAsJSON, page.emitted))
        except UsageError as error:
            raise NotTaken("an item hook", error) from None
        return await admitFollowed(page, self._parts)

    async def _finish(self, result: Result, found: Sequence[Visit]) -> None:
        parts, visit = self._parts, result.visit
        parts.stats.count(result)
        try:
            await parts.delivery.write(result)
        except BaseException:
            parts.stats.count(result, -1)
            raise
        # Nothing may wait between the outputs and the frontier: see IOutput.
        del self._leases[visit.key]
        self._crawl.noteFinished(visit)
        if isinstance(finishing := parts.frontier.finish(result, found), AWAITABLE):
            await finishing
        if parts.branches:
            parts.branches.extend(visit, found)
            parts.branches.end(visit, result)

    async def _parse(self, page: Page) -> None:
        try:
            links = self._parts.parser.parse(page)
            page.links = asLinks(await links if isinstance(links, AWAITABLE) else links, page)  # type: ignore[arg-type]
        except Exception as error:
            page.missingLinks = f"the parser failed with {type(error).__name__}"
            self._parts.dispatch.blame("the parser", page.url)
        if self._parts.dispatch.rewriters:
            rewriteLinks(page, self._parts.dispatch)
        if self._parts.hasRoutes:
            page.links = routes.withRoutes(Links.of(page.links))

    async def _sitemaps(self, origin: str) -> list[Visit]:
        source = Page(origin + "/robots.txt")
        source.visit = Visit(source.url, kind="robots")
        source.links = asLinks(self._crawl.fetcher.robots.sitemapsOf(origin), source)
        return await admit(source, self._parts)

    async def _drop(self, visit: Visit, refusal: Refusal) -> bool:
        self._parts.dispatch.skip(visit.url, visit.parent, visit.kind, refusal)
        del self._leases[visit.key]
        self._parts.dropped.note(visit, refusal)
        await settled(self._parts.frontier.drop(visit))
        self._parts.branches.end(visit)
        return False

    async def _giveBack(self, visit: Visit, delay: float = 0.0) -> bool:
        del self._leases[visit.key]
        await settled(self._parts.frontier.giveBack(visit, delay))
        return False

    async def _giveAllBack(self, delay: float = 0.0) -> None:
        for unfinished in list(self._leases.values()):
            self._crawl.redirects.leave(unfinished.key)
            await self._giveBack(unfinished, delay)
