"""One run of a sender: open the parts, lease work until the end comes, and close them."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import CancelledError, Deferred, TimeoutError, succeed
from twisted.python.failure import Failure

from walker._util.waiting import Timer, Waiters, settled, sleep
from walker.engine.fetcher import Downloads
from walker.engine.lifecycle import Lifecycles
from walker.engine.parts import Parts
from walker.engine.redirects import Redirects
from walker.engine.robots import Robots
from walker.engine.task import Journey
from walker.errors import LeaseLost
from walker.model.page import Result
from walker.model.stats import Stats
from walker.model.visit import Visit
from walker.model.work import Batch

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender

#: How long the pages that have arrived may stay in their hooks once the crawl is told to stop.
GRACE = 5.0
_TARGETS_A_TURN = 1000


class Crawl:
    """`targets` is shared with the sender, which adds to it and then calls `wake`."""

    def __init__(
        self,
        sender: WalkerSender,
        parts: Parts,
        lifecycles: Lifecycles,
        targets: deque[str],
        whenExhausted: Waiters[Stats],
    ) -> None:
        self.parts = parts
        self.downloads = Downloads(parts, lambda: self._whenResumed.wait() if sender.paused else None)
        self.robots = Robots(parts, self.downloads)
        self.redirects = Redirects()
        self.endsWhenExhausted = False
        self._sender = sender
        self._lifecycles = lifecycles
        self._targets = targets
        self._whenExhausted = whenExhausted
        self._journeys: dict[Journey, Deferred[None]] = {}
        self._whenAllArrived: Waiters[None] = Waiters()
        self._whenResumed: Waiters[None] = Waiters()
        self._waitingWithoutSlot = 0
        self._failure: Failure | None = None
        self._walk: Deferred[None] = succeed(None)
        self._hasAnnouncedExhaustion = False
        self._isIdle = False
        self._isAwake = False
        self._nap: Deferred[None] | None = None
        self._startedAt = parts.reactor.seconds()
        self._alarm = Timer(parts.reactor, self._ring)
        self._timeLimit = Timer(parts.reactor, lambda: self.end("max-time"))
        self._idleLimit = Timer(parts.reactor, lambda: self.end("idle"))
        self._interruption = Timer(parts.reactor, self._interrupt)

    @property
    def isHolding(self) -> bool:
        """Whether no new request may start."""
        return self._sender.paused or self.parts.stats.ending is not None

    @property
    def isIdle(self) -> bool:
        return self._isIdle and not self._targets

    async def run(self) -> None:
        """Fails with what aborted the crawl, but only once everything is closed."""
        self.parts.stats.ending = None
        self.parts.dispatch.isStopping = False
        self._walk = Deferred.fromCoroutine(self._openAndWalk())
        try:
            await self._walk
        except Exception:
            self.abort(Failure())
        for timer in (self._alarm, self._timeLimit, self._idleLimit, self._interruption):
            timer.set(None)
        await self._windDown()
        self.robots.close()
        self.parts.stats.elapsed = self.parts.reactor.seconds() - self._startedAt
        await self._lifecycles.close(self.abort)
        if self._failure:
            self._failure.raiseException()

    def wake(self) -> None:
        """However often this is called, the frontier is asked once in the reactor's next turn."""
        if not self._isAwake and self.parts.stats.ending is None:
            self._isAwake = True
            self._alarm.set(0)

    def end(self, ending: str) -> None:
        if self.parts.stats.ending is None:
            self.parts.stats.ending = ending
            self.parts.dispatch.isStopping = True
            # Not at once: the caller may be a hook, inside what is to be cancelled.
            self._interruption.set(0)

    def abort(self, failure: Failure) -> None:
        if not (failure.check(CancelledError) and self.parts.stats.ending):
            self._failure = self._failure or failure
            self.end("aborted")
            self.parts.stats.ending = "aborted"

    def notePause(self) -> None:
        """The sender has been paused or resumed."""
        self._restartIdleTime()
        self.wake()
        if not self._sender.paused:
            self._whenResumed.fire(None)

    def _restartIdleTime(self) -> None:
        if self.parts.settings.idleTimeout:
            self._idleLimit.set(None if self.isHolding or self._isIdle else self.parts.settings.idleTimeout)

    def count(self, result: Result) -> None:
        stats, page, error = self.parts.stats, result.page, result.error
        if error:
            stats.failed += 1
        else:
            stats.downloaded += 1
        stats.size += page.size if page else 0
        stats.outcomes[(error and error.error) or (page.status if page else 0)] += 1
        self._restartIdleTime()

    async def withoutSlot(self, waiting: Deferred[None]) -> None:
        """Wait, and let another visit use this one's place among the open requests meanwhile."""
        self._waitingWithoutSlot += 1
        self.wake()
        try:
            await waiting
        finally:
            self._waitingWithoutSlot -= 1

    async def _openAndWalk(self) -> None:
        parts = self.parts
        await sleep(parts.reactor, 0)
        self._timeLimit.set(parts.settings.maxTime)
        await self._lifecycles.open(self._sender)
        self._restartIdleTime()
        while parts.stats.ending is None:
            self._isAwake = False
            await self._queueTargets()
            free = parts.settings.concurrency - len(self._journeys) + self._waitingWithoutSlot
            batch = await settled(parts.frontier.lease(0 if self.isHolding else free)) if free > 0 else None
            if batch:
                self._start(batch)
            if batch and batch.ending and not (self._journeys or self._targets or self.isHolding):
                await self._reachEnd(batch.ending)
            if parts.stats.ending:
                break
            self._alarm.set(0 if self._isAwake else batch.wait if batch and not self.isHolding else None)
            self._nap = Deferred()
            await self._nap

    def _interrupt(self) -> None:
        self._interruption.set(1.0)  # again, should a hook swallow the cancellation and wait on
        self._walk.cancel()

    def _ring(self) -> None:
        nap, self._nap = self._nap, None
        if nap:
            nap.callback(None)

    async def _queueTargets(self) -> None:
        dispatch = self.parts.dispatch
        while self._targets:
            some = list(islice(self._targets, _TARGETS_A_TURN))
            for url in some:
                await dispatch.notify(dispatch.onTarget, url, url)
            await settled(self.parts.frontier.add([Visit(url) for url in some]))
            for _ in some:  # only now, so that a stop in between loses none
                self._targets.popleft()
            if self._targets:
                await sleep(self.parts.reactor, 0)

    def _start(self, batch: Batch) -> None:
        for key, value in batch.facts.items():
            self.downloads.notifyFact(key, value)
            self.parts.dispatch.tellFact(key, value)
        stats = self.parts.stats
        stats.queued = batch.queued
        stats.elapsed = self.parts.reactor.seconds() - self._startedAt
        if not batch.ending:
            self._hasAnnouncedExhaustion = False
            self._setIdle(False)
        self._travel(batch.visits)

    def _travel(self, visits: Sequence[Visit]) -> None:
        for visit in visits:
            journey = Journey(self)
            self.parts.stats.inFlight += 1
            travelling = self._journeys[journey] = Deferred.fromCoroutine(journey.travel(visit))
            travelling.addBoth(self._arrived, journey)

    def _arrived(self, outcome: Any, journey: Journey) -> None:
        del self._journeys[journey]
        self.parts.stats.inFlight -= 1
        if isinstance(outcome, Failure) and not outcome.check(LeaseLost):
            self.abort(outcome)
        self.wake()
        if not self._journeys:
            self._whenAllArrived.fire(None)

    def _setIdle(self, isIdle: bool) -> None:
        if isIdle != self._isIdle:
            self._isIdle = isIdle
            self._restartIdleTime()

    async def _reachEnd(self, ending: str) -> None:
        if ending != "exhausted":
            self.end(ending)
            return
        if not self._hasAnnouncedExhaustion:
            # A hook that adds only what has been crawled is not asked again, or it would be for ever.
            self._hasAnnouncedExhaustion = True
            self._idleLimit.set(None)
            await self.parts.dispatch.notify(self.parts.dispatch.onExhausted, "the exhausted crawl", self._sender)
            self._restartIdleTime()
        if not self._targets:
            self._setIdle(True)
            self._whenExhausted.fire(self.parts.stats)
        if self.endsWhenExhausted and not self._targets:
            self.end(ending)

    async def _windDown(self) -> None:
        """Downloads are abandoned, to be made again by a later run. Pages that have arrived get `GRACE`."""
        for isForced in (False, True):
            for journey, travelling in list(self._journeys.items()):
                if isForced or not journey.isReporting:
                    travelling.cancel()
            if self._journeys:
                with suppress(TimeoutError):
                    await self._whenAllArrived.wait().addTimeout(1.0 if isForced else GRACE, self.parts.reactor)
        with suppress(Exception):
            if self._lifecycles.isOpen and self.parts.stats.ending != "exhausted":
                counting = Deferred.fromCoroutine(settled(self.parts.frontier.lease(0)))
                self.parts.stats.queued = (await counting.addTimeout(1.0, self.parts.reactor)).queued
