"""
One leased URL, from its request to its record.

A redirect's destination is leased at once and requested as part of the same `Chain`, and the hops are reported only
when the chain has ended. That is how a page that bounces through a cookie check comes to have one record.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from walker._util.reactor import IReactor
from walker._util.waiting import AWAITABLE, Waiters, settled, sleep
from walker.engine.admission import Admission, becomesGET
from walker.engine.fetching.downloader import Downloader, Retry
from walker.engine.fetching.fetcher import Fetcher, RobotsEntry
from walker.engine.memory import MemoryBudget, weightOf
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.plugins.postponement import Postponements
from walker.engine.plugins.reporter import Reporter
from walker.engine.state import Lifecycle
from walker.engine.targets import Targets
from walker.errors import DownloadError, HostDown, RequestRefused, RetryLater
from walker.interfaces import IFrontier, ISteerableFrontier
from walker.model import urls
from walker.model.page import Page, outboxOf
from walker.model.response import REDIRECTS
from walker.model.result import Result
from walker.model.stats import Stats
from walker.model.steering import tagOf
from walker.model.visit import MAX_REDIRECTS, Visit

_MOST_REMEMBERED = 10_000


class Chain:
    """The state of the work on one leased URL and its redirects. Each mapping is by a visit's key."""

    __slots__ = ("current", "found", "isBooked", "isReporting", "leases", "results")

    def __init__(self, first: Visit) -> None:
        self.current = first
        self.leases = {first.key: first}
        self.results: dict[str, Result] = {}
        #: What a redirect has led to, which is settled before it is reported.
        self.found: dict[str, list[Visit]] = {}
        #: A lease books a turn on the host, which is good for the first request.
        self.isBooked = True
        self.isReporting = False

    def useBooking(self) -> bool:
        wasBooked, self.isBooked = self.isBooked, False
        return wasBooked


class _NotYet(Exception):
    """The visit is to go back to the frontier, for a turn at the pace that robots.txt sets."""


@dataclass(eq=False)
class Visitor:
    """The worker that takes each lease to its end, at which the frontier finishes it, drops it or gets it back."""

    _reactor: IReactor
    _stats: Stats
    _life: Lifecycle
    _frontier: IFrontier
    _fetcher: Fetcher
    _downloader: Downloader
    _dispatch: Dispatch
    _admission: Admission
    _reporter: Reporter
    _targets: Targets
    _memory: MemoryBudget

    def __post_init__(self) -> None:
        self._redirects = _Redirects()
        self._postponements = Postponements(self._reactor, self._life.wake)
        self.waitingForMemory = 0
        #: How many chains only wait for another's robots.txt, and so do not count towards ``concurrency``.
        self.waitingWithoutSlot = 0

    @property
    def isHolding(self) -> bool:
        """Whether no new visit may start."""
        return self._life.isPaused or self._postponements.isHolding or not self._life.isActive

    def shouldFinish(self, chain: Chain) -> bool:
        """Whether to let a chain end at a stop: its pages have arrived, or a later run would send its POST again."""
        unrepeatable = (key for key, visit in chain.leases.items() if not visit.request.mayBeRetried)
        return chain.isReporting or any(key in chain.results or self._downloader.isSent(key) for key in unrepeatable)

    def close(self) -> None:
        self._postponements.reset()
        self._redirects = _Redirects()

    async def visit(self, chain: Chain) -> None:
        visit: Visit | None = chain.current
        try:
            while visit is not None:
                chain.current = visit
                visit = await self._download(chain, visit) if await self._isCleared(chain, visit) else None
                if visit is None or visit.key != chain.current.key:
                    self._redirects.leave(chain.current.key)
            chain.isReporting = True
            for result in chain.results.values():
                chain.current = result.visit
                if weight := weightOf(result.page):
                    await self._reportWithinBudget(chain, result, weight)
                else:
                    await self._report(chain, result)
        except RetryLater as cause:
            delay = 0.0
            try:
                delay = self._postponements.postpone(chain.current, cause)
            finally:
                await self._giveAllBack(chain, delay)
            self._stats.retries += 1
        except BaseException as error:  # asyncio's CancelledError is no Exception
            if not isinstance(error, GeneratorExit):
                await self._giveAllBack(chain)
            raise

    async def _isCleared(self, chain: Chain, visit: Visit) -> bool:
        """Whether to request `visit` now. If not, its lease has been ended or it has its result."""
        try:
            await self._fetcher.screen(visit, lambda origin: self._readRobots(chain, origin))
            # A chain that has begun waits out a pause in the throttle, since a cookie check would break if it were cut.
            if not self.isHolding or (chain.results and self._life.isActive):
                if not visit.failures and visit.url not in visit.redirects:  # or this is a second try
                    await self._dispatch.notifyStart(visit)
                return True
            await self._giveBack(chain, visit)
        except _NotYet:
            await self._giveBack(chain, visit)
        except DownloadError as error:
            chain.results[visit.key] = Result(visit, None, error, self._reactor.seconds(), wasRequested=False)
        except RequestRefused as refused:
            entry = self._fetcher.robots.cached(urls.originOf(visit.url))
            if refused.refusal.reason == "robots" and entry and entry.error:
                # No rule forbids it, so it is a failure, which a resumed crawl tries again.
                down = HostDown("protocol", f"not requested: {refused.refusal.rule}")
                chain.results[visit.key] = Result(visit, None, down, self._reactor.seconds(), wasRequested=False)
                return False
            self._dispatch.skip(visit.url, visit.parent, visit.kind, refused.refusal)
            self._admission.noteDropped(visit, refused.refusal)
            del chain.leases[visit.key]
            await settled(self._frontier.drop(visit))
            self._targets.noteFinished(visit)
        return False

    async def _readRobots(self, chain: Chain, origin: str) -> RobotsEntry:
        """Where it can, this gives the lease back rather than hold a slot while it waits."""
        robots = self._fetcher.robots
        if chain.results:  # a chain of redirects must not be broken
            return await robots.entryFor(origin)
        if fetched := robots.beingFetched(origin):
            self.waitingWithoutSlot += 1
            self._life.wake()
            try:
                await fetched
            finally:
                self.waitingWithoutSlot -= 1
        elif entry := await robots.fetch(origin, isBooked=chain.useBooking()):
            return entry
        raise _NotYet

    async def _download(self, chain: Chain, visit: Visit) -> Visit | None:
        """Returns the next hop, if there is one to visit now."""
        outcome = await self._downloader.attempt(visit, isBooked=chain.useBooking())
        if isinstance(outcome, Retry):
            self._stats.retries += 1
            if not chain.results:
                await self._giveBack(chain, outcome.visit, outcome.delay)
                return None
            await sleep(self._reactor, outcome.delay)  # a chain must not be broken
            return outcome.visit
        chain.results[visit.key] = outcome
        page = outcome.page
        if page is None or outcome.error or page.status not in REDIRECTS or "location" not in page.headers:
            return None
        return await self._redirect(chain, outcome, page)

    async def _redirect(self, chain: Chain, result: Result, page: Page) -> Visit | None:
        visit, redirects, link = result.visit, self._redirects, self._admission.destinationOf(page)
        chain.found[visit.key] = []
        if not becomesGET(page):
            hops = {(each.visit.url, each.visit.request.method): key for key, each in chain.results.items()}
            if (key := hops.get((link.url, visit.request.method))) and await self._tryOnceMore(chain, key):
                return None
            if key is None and (again := self._secondTry(visit, link.url)):
                chain.found[visit.key] = [again]
                return None
            if complaint := redirects.complaint(visit, link.url):
                result.error = DownloadError("redirect-loop", complaint, page)
                return None
        found = await self._admission.redirect(page, link)
        isFollowed = await settled(self._frontier.follow(visit, found[0])) if found else False
        if isFollowed:
            chain.leases[found[0].key] = found[0]
            self._targets.noteFound(visit, found)
            redirects.enter(found[0].key)
            return found[0]
        chain.found[visit.key] = found
        redirects.leave(visit.key)
        first = next(iter(chain.results.values())).visit
        if not found and first.request.mayBeRetried and await redirects.isCookieCheck(link.url):
            await self._tryOnceMore(chain, first.key)
        return None

    async def _tryOnceMore(self, chain: Chain, key: str) -> bool:
        """Queue a hop of this chain again, in place of its answer, if a cookie has been set since that."""
        earlier = chain.results[key]
        visit = earlier.visit
        if visit.url in visit.redirects or self._downloader.cookiesChangedAt < earlier.startedAt:
            return False
        hops = [each.visit.url for each in chain.results.values()][list(chain.results).index(key) :]
        self._redirects.bounced(key, through=hops[1:])
        del chain.results[key], chain.found[key]
        await self._giveBack(chain, replace(visit, redirects=(*visit.redirects, *hops)))
        return True

    def _secondTry(self, visit: Visit, destination: str) -> Visit | None:
        """A chain is cut where a host has no free slot. The page that a cookie check leads back to is then finished."""
        isFirstReturn = visit.redirects.count(destination) == 1 and visit.request.method == "GET"
        hasCookies = self._downloader.cookiesChangedAt > -math.inf
        if not (isFirstReturn and hasCookies and ISteerableFrontier.providedBy(self._frontier)):
            return None
        hops, tag = (*visit.redirects, visit.url), tagOf(visit.request, visit.key)
        return replace(visit, url=destination, parent=visit.url, kind="redirect", redirects=hops, tag=tag, failures=0)

    async def _reportWithinBudget(self, chain: Chain, result: Result, weight: int) -> None:
        self.waitingForMemory += 1
        try:
            await self._memory.acquire(weight)
        finally:
            self.waitingForMemory -= 1
        try:
            await self._report(chain, result)
        finally:
            self._memory.release(weight)

    async def _report(self, chain: Chain, result: Result) -> None:
        visit, page = result.visit, result.page
        if visit.data:  # a hook may change it, and another try must start from what was queued
            chain.leases[visit.key] = replace(visit, data=deepcopy(visit.data))
        found = chain.found.get(visit.key)
        hasLinks = await self._reporter.notifyEnd(result, isRedirect=found is not None)
        found = found or []
        if page:
            outbox = outboxOf(page)
            followed = await self._admission.followed(page) if outbox.follows else []
            outbox.isClosed = True
            if hasLinks:
                found += await self._admission.links(page, {each.key for each in followed})
            if (named := self._fetcher.sitemapsFor(visit)) and not page.location:
                found += await self._admission.sitemaps(urls.originOf(visit.url), named)
            found += followed
        await self._finish(chain, result, found)

    async def _finish(self, chain: Chain, result: Result, found: Sequence[Visit]) -> None:
        visit = result.visit
        await self._reporter.write(result)
        # Nothing may wait between the outputs and the frontier: see IOutput.
        del chain.leases[visit.key]
        self._postponements.noteFinished(visit)
        self._life.noteProgress()
        if isinstance(finishing := self._frontier.finish(result, found), AWAITABLE):
            await finishing
        if self._targets.areWatched:
            self._targets.noteFound(visit, found)
            self._targets.noteFinished(visit, result)

    async def _giveBack(self, chain: Chain, visit: Visit, delay: float = 0.0) -> None:
        del chain.leases[visit.key]
        await settled(self._frontier.giveBack(visit, delay))

    async def _giveAllBack(self, chain: Chain, delay: float = 0.0) -> None:
        for unfinished in list(chain.leases.values()):
            self._redirects.leave(unfinished.key)
            await self._giveBack(chain, unfinished, delay)


class _Redirects:
    """
    What one redirect chain needs to know of the others.

    A loop's URLs may each have been queued by a link, so that no single chain goes round it. And of the
    chains that lead into one cookie check, only the first may request it.
    """

    def __init__(self) -> None:
        self._destinations: dict[str, str] = {}
        self._beingRequested: dict[str, Waiters[None]] = {}
        self._cookieChecks: set[str] = set()

    def complaint(self, visit: Visit, destination: str) -> str | None:
        """Note a redirect, and say what is wrong with it, if anything."""
        if len(visit.redirects) >= MAX_REDIRECTS:
            return f"there are over {MAX_REDIRECTS} redirects in a row"
        if len(self._destinations) >= _MOST_REMEMBERED:
            self._destinations.clear()
        self._destinations[visit.key] = onward = destination
        for _ in range(MAX_REDIRECTS):
            if onward == visit.url or destination in visit.redirects:
                return f"the redirect to {destination} goes round in a loop"
            if onward not in self._destinations:
                break
            onward = self._destinations[onward]
        return None

    def enter(self, url: str) -> None:
        self._beingRequested[url] = Waiters()

    def leave(self, url: str) -> None:
        if url in self._beingRequested:
            self._beingRequested.pop(url).fire(None)

    def bounced(self, url: str, through: list[str]) -> None:
        self._destinations.pop(url, None)
        if len(self._cookieChecks) >= _MOST_REMEMBERED:
            self._cookieChecks.clear()
        self._cookieChecks.update(through)

    async def isCookieCheck(self, url: str) -> bool:
        if url in self._beingRequested:
            await self._beingRequested[url].wait()
        return url in self._cookieChecks
