"""The main loop: open the parts, lease URLs until the run ends, and close them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from twisted.internet.defer import Deferred, DeferredList, TimeoutError, succeed
from twisted.python.failure import Failure

from walker._util.reactor import IReactor
from walker._util.waiting import Timer, settled, sleep
from walker.engine.fetching.fetcher import Fetcher
from walker.engine.plugins.calls import Calls
from walker.engine.plugins.dispatch import Dispatch, Hooks
from walker.engine.plugins.opening import Opener
from walker.engine.state import Lifecycle, State
from walker.engine.targets import Targets
from walker.engine.visitor import Chain, Visitor
from walker.errors import LeaseLost
from walker.interfaces import IFrontier
from walker.model.frontiers import IHoldingFrontier, ISharedFrontier
from walker.model.settings import Settings
from walker.model.stats import Stats
from walker.model.visit import Batch

#: How long the pages that have arrived may stay in their hooks once the crawl is told to stop.
GRACE = 5.0


@dataclass(eq=False)
class Crawl:
    """The lease loop. It runs whenever the life cycle enters OPENING, and takes that on to CLOSED."""

    _reactor: IReactor
    _settings: Settings
    _stats: Stats
    _life: Lifecycle
    _frontier: IFrontier
    _opener: Opener
    _targets: Targets
    _visitor: Visitor
    _fetcher: Fetcher
    _dispatch: Dispatch
    _calls: Calls

    def __post_init__(self) -> None:
        self._holding: IHoldingFrontier | None = IHoldingFrontier(self._frontier, None)
        self._visits: dict[Chain, Deferred[None]] = {}
        self._loop: Deferred[None] | None = None
        self._interruption = Timer(self._reactor, self._interrupt)
        #: The exhausted hooks that have not been called since the crawl last had work, and the one that is running.
        self._untold: Hooks = []
        self._telling: Deferred[None] = succeed(None)
        self._life.observers.append(self._stateChanged)

    def _stateChanged(self) -> None:
        if self._life.state is State.OPENING and self._loop is None:
            self._loop = Deferred.fromCoroutine(self._openAndLease()).addErrback(self._life.abort)
            Deferred.fromCoroutine(self._closeAfter(self._loop))
        elif self._life.isOver:  # after a stop that a start follows, the targets are still to be crawled
            self._targets.endSubcrawls(self._life.failure or self._stats.ending)
        elif self._life.isEnding and self._loop and not self._loop.called:
            self._interruption.set(0)  # not at once: the caller may be a hook, inside what is to be cancelled

    def _interrupt(self) -> None:
        assert self._loop
        self._interruption.set(1.0)  # again, should a part swallow the cancellation and wait on
        self._loop.cancel()

    async def _openAndLease(self) -> None:
        life = self._life
        await sleep(self._reactor, 0)
        await self._opener.open()
        if life.isActive:
            life.moveTo(State.CRAWLING)
        while life.isActive:
            life.wakeup.clear()
            # An exhausted hook has the crawl to itself, unless someone waits for that to go on.
            isAlone = not (self._telling.called or self._targets.areWatched or self._calls.waiting())
            wait = None if isAlone else await self._lease()
            if life.isActive:
                await life.wakeup.wait(wait)

    async def _lease(self) -> float | None:
        """Start what may start now. Returns the seconds until it is worth trying again, if time alone can help."""
        await self._targets.queue()
        free = self._settings.concurrency - len(self._visits) + self._visitor.waitingWithoutSlot
        batch = Batch()
        if free > 0:
            batch = await settled(self._frontier.lease(0 if self._visitor.isHolding else free))
            self._start(batch)
        if self._visitor.isHolding:
            return None
        if not (batch.visits or self._life.wakeup.hasRung):  # or the batch may be out of date
            if batch.ending and not self._visits:
                self._reachEnd(batch.ending)
            elif batch.wait is None or ISharedFrontier.providedBy(self._frontier):  # which always asks to be polled
                self._calls.freeASlot(len(self._visits) - self._visitor.waitingForMemory)
        return batch.wait

    def _start(self, batch: Batch) -> None:
        self._dispatch.tellFacts(batch.facts)
        self._stats.queued, self._stats.elapsed = batch.queued, self._life.elapsed()
        if not batch.ending and self._life.state in (State.EXHAUSTED, State.IDLE):
            self._life.moveTo(State.CRAWLING)
        for visit in batch.visits:
            if self._holding and (released := self._dispatch.holdOn(visit)) is not None:
                self._holding.hold(visit)
                released.addCallback(self._release, self._holding, visit.key)
                self._life.wake()
                continue
            chain = Chain(visit)
            self._stats.inFlight = len(self._visits) + 1
            running = self._visits[chain] = Deferred.fromCoroutine(self._visitor.visit(chain))
            running.addBoth(self._visitEnded, chain)

    def _release(self, _: None, frontier: IHoldingFrontier, key: str) -> None:
        frontier.release(key)
        self._life.wake()

    def _visitEnded(self, failure: Failure | None, chain: Chain) -> None:
        del self._visits[chain]
        self._stats.inFlight = len(self._visits)
        if failure and not failure.check(LeaseLost):
            self._life.abort(failure)
        self._life.wake()

    def _reachEnd(self, ending: str) -> None:
        """Act on an empty queue. Exhausted hooks run one at a time, while the loop crawls whatever they add."""
        life = self._life
        if ending == "held":
            return self._dispatch.tellOnlyHeld(lambda: life.wakeup.hasRung)
        self._dispatch.warnOfSilentFilters()
        if ending != "exhausted":
            return life.end(ending)
        if life.state is State.CRAWLING:
            self._untold += [hook for hook in self._dispatch.onExhausted if hook not in self._untold]
            life.moveTo(State.EXHAUSTED)
        self._targets.endSubcrawls(ending)
        if life.state is not State.EXHAUSTED or life.wakeup.hasRung:  # whoever was told has acted on it
            return None
        if not self._telling.called:
            return self._calls.letGo(self._calls.waiting())
        if not self._untold:
            return life.moveTo(State.IDLE)
        telling = self._dispatch.notify([self._untold.pop(0)], "the exhausted crawl", self._opener.sender)
        self._telling = Deferred.fromCoroutine(telling).addCallbacks(lambda _: life.wake(), life.abort)
        return None

    async def _closeAfter(self, loop: Deferred[None]) -> None:
        life = self._life
        await loop
        life.wakeup.clear()
        self._interruption.set(None)
        await self._stopVisits()
        if self._opener.isOpen(self._frontier) and self._stats.ending != "exhausted":
            with suppress(Exception):
                await Deferred.fromCoroutine(self._countQueue()).addTimeout(1.0, self._reactor)
        self._visitor.close()
        if life.isPaused:  # a plugin may make a request as it closes, but those that the pause has held are not sent
            self._fetcher.cancelAll()
        life.moveTo(State.CLOSING)
        await self._opener.closeFrontierAndPlugins()
        self._fetcher.close()
        await self._opener.closeTools()
        self._loop, self._untold = None, []
        life.close()

    async def _stopVisits(self) -> None:
        """Cancel the downloads, which a later run repeats. Pages that have arrived, and POSTs, get `GRACE`."""
        for isForced in (False, True):
            if isForced or not self._calls.waiting():  # a hook that waits for the stop is about to be let go
                self._telling.cancel()
            for chain, running in list(self._visits.items()):
                if isForced or not self._visitor.shouldFinish(chain):
                    running.cancel()
            await self._waitForVisits(1.0 if isForced else GRACE)

    async def _waitForVisits(self, seconds: float) -> None:
        ended: Deferred[list[tuple[bool, None]]] = Deferred()  # in between, so that the timeout cancels no visit
        DeferredList([self._telling, *self._visits.values()]).chainDeferred(ended)
        with suppress(TimeoutError):
            await ended.addTimeout(seconds, self._reactor)

    async def _countQueue(self) -> None:
        if self._opener.arePluginsOpen and not self._life.failure:
            await self._targets.queue()  # a store would lose those that were added at the last moment
        self._stats.queued = (await settled(self._frontier.lease(0))).queued
