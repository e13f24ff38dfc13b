"""One run of a sender: open the parts, lease work until the end comes, and close them."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice

from twisted.internet.defer import CancelledError, Deferred, TimeoutError, succeed
from twisted.python.failure import Failure

from walker._util.jsontext import JSON
from walker._util.waiting import Timer, Waiters, Wakeup, settled, sleep
from walker.engine.fetcher import Fetcher
from walker.engine.lifecycle import Lifecycles
from walker.engine.parts import Parts
from walker.engine.postponement import Postponements
from walker.engine.redirects import Redirects
from walker.engine.state import State
from walker.engine.steering import WatchedTarget
from walker.engine.task import VisitTask
from walker.errors import LeaseLost
from walker.interfaces import ISender
from walker.model.visit import Visit
from walker.model.work import Batch

#: How long the pages that have arrived may stay in their hooks once the crawl is told to stop.
GRACE = 5.0
_TARGETS_A_TURN = 1000


class Crawl:
    """
    The lease loop. It moves the sender through its states, and starts a `VisitTask` for each lease.

    `targets` is shared with the sender, which adds to it and then calls `wake`. `onIdle` is called when nothing
    is left to do.
    """

    def __init__(
        self, sender: ISender, parts: Parts, targets: deque[str | WatchedTarget], onIdle: Callable[[], None]
    ) -> None:
        self.parts = parts
        self.fetcher = Fetcher(parts, self._restartIdleTime)
        self.redirects = Redirects()
        self.postponements = Postponements(parts.reactor, self.wake)
        self.lifecycles = Lifecycles(parts, self.abort)
        self._sender = sender
        self._machine = parts.machine
        self._targets = targets
        self._onIdle = onIdle
        self._tasks: dict[VisitTask, Deferred[None]] = {}
        self._whenAllDone: Waiters[None] = Waiters()
        self._waitingWithoutSlot = 0
        self._failure: Failure | None = None
        self._loop: Deferred[None] = succeed(None)
        self._startedAt = parts.reactor.seconds()
        self._wakeup = Wakeup(parts.reactor)
        self._timeLimit = Timer(parts.reactor, lambda: self.end("max-time"))
        self._idleLimit = Timer(parts.reactor, lambda: self.end("idle"))
        self._interruption = Timer(parts.reactor, self._interrupt)

    @property
    def isHolding(self) -> bool:
        """Whether no new visit may start."""
        return self._sender.paused or self.postponements.isHolding or not self._machine.isActive

    @property
    def isIdle(self) -> bool:
        return self._machine.state is State.IDLE and not self._targets

    async def run(self) -> None:
        """Fails with what aborted the crawl, but only once everything is closed."""
        parts = self.parts
        parts.stats.ending = None
        self._moveTo(State.OPENING)
        self._loop = Deferred.fromCoroutine(self._openAndLease())
        try:
            await self._loop
        except Exception:
            self.abort(Failure())
        self._wakeup.clear()
        self._timeLimit.set(None)
        self._interruption.set(None)
        await self._stopTasks()
        self.postponements.close()
        self._moveTo(State.CLOSING)
        parts.stats.elapsed = parts.reactor.seconds() - self._startedAt
        await self.lifecycles.closeFrontierAndPlugins()
        self.fetcher.close()
        parts.throttle.close()
        await self.lifecycles.close(parts.tools)
        self._moveTo(State.CLOSED)
        if self._failure:
            self._failure.raiseException()

    def wake(self) -> None:
        """However often this is called, the frontier is asked once in the reactor's next turn."""
        if self._machine.isActive:
            self._wakeup.ring()

    def end(self, ending: str) -> None:
        if self._machine.isActive:
            self.parts.stats.ending = ending
            self._moveTo(State.STOPPING)
            # Not at once: the caller may be a hook, inside what is to be cancelled.
            self._interruption.set(0)

    def abort(self, failure: Failure) -> None:
        if not (failure.check(CancelledError, asyncio.CancelledError) and self._machine.isEnding):
            self._failure = self._failure or failure
            self.end("aborted")
            self.parts.stats.ending = "aborted"

    def notePause(self) -> None:
        """The sender has been paused or resumed, or has changed its state."""
        self.parts.throttle.setPaused(self._sender.paused and self._machine.state is not State.CLOSING)
        self._restartIdleTime()

    def noteFinished(self, visit: Visit) -> None:
        self.postponements.noteFinished(visit)
        self._restartIdleTime()

    async def withoutSlot(self, waiting: Deferred[None]) -> None:
        """Wait, and let another visit use this one's place among the open requests meanwhile."""
        self._waitingWithoutSlot += 1
        self.wake()
        try:
            await waiting
        finally:
            self._waitingWithoutSlot -= 1

    def _moveTo(self, state: State) -> None:
        self._machine.moveTo(state)
        self.notePause()

    def _restartIdleTime(self) -> None:
        if seconds := self.parts.settings.idleTimeout:
            state = self._machine.state
            isWorking = state is State.CRAWLING or (state is State.EXHAUSTED and self.fetcher.isBusy)
            self._idleLimit.set(seconds if isWorking and not self._sender.paused else None)

    async def _openAndLease(self) -> None:
        parts = self.parts
        await sleep(parts.reactor, 0)
        self._timeLimit.set(parts.settings.maxTime)
        await self._open()
        if self._machine.isActive:
            self._moveTo(State.CRAWLING)
        while self._machine.isActive:
            self._wakeup.clear()
            await self._queueTargets()
            free = parts.settings.concurrency - len(self._tasks) + self._waitingWithoutSlot
            batch = await settled(parts.frontier.lease(0 if self.isHolding else free)) if free > 0 else None
            if batch:
                self._start(batch)
            if batch and batch.ending and not (self._tasks or self._targets or self.isHolding):
                await self._reachEnd(batch.ending)
            if self._machine.isActive:
                await self._wakeup.wait(batch.wait if batch and not self.isHolding else None)

    async def _open(self) -> None:
        parts = self.parts
        await self.lifecycles.open([*parts.tools, parts.frontier], self._sender)
        # A plugin may make a request as it opens, and must then keep to the pauses of an earlier run.
        facts = (await settled(parts.frontier.lease(0))).facts
        for key, value in facts.items():
            self.fetcher.downloader.notifyFact(key, value)
        await self.lifecycles.open(parts.plugins, self._sender)
        self._tell(facts)

    def _tell(self, facts: Mapping[str, JSON]) -> None:
        for key, value in facts.items():
            self.fetcher.downloader.notifyFact(key, value)
            self.parts.delivery.notifyFact(key, value)
            self.parts.dispatch.tellFact(key, value)

    def _interrupt(self) -> None:
        self._interruption.set(1.0)  # again, should a hook swallow the cancellation and wait on
        self._loop.cancel()

    async def _queueTargets(self) -> None:
        dispatch = self.parts.dispatch
        while self._targets:
            some = list(islice(self._targets, _TARGETS_A_TURN))
            for target in some:
                url = target if isinstance(target, str) else target.follow.url
                await dispatch.notify(dispatch.onTarget, url, url)
            await settled(self.parts.frontier.add([Visit(each) for each in some if isinstance(each, str)]))
            for target in some:  # only now, so that a stop in between loses none
                if not isinstance(target, str):
                    await target.queue(self.parts)
                self._targets.popleft()
            if self._targets:
                await sleep(self.parts.reactor, 0)

    def _start(self, batch: Batch) -> None:
        self._tell(batch.facts)
        stats = self.parts.stats
        stats.queued = batch.queued
        stats.elapsed = self.parts.reactor.seconds() - self._startedAt
        if not batch.ending and self._machine.state is State.IDLE:
            self._moveTo(State.CRAWLING)
        for visit in batch.visits:
            task = VisitTask(self)
            stats.inFlight += 1
            running = self._tasks[task] = Deferred.fromCoroutine(task.run(visit))
            running.addBoth(self._taskEnded, task)

    def _taskEnded(self, failure: Failure | None, task: VisitTask) -> None:
        del self._tasks[task]
        self.parts.stats.inFlight -= 1
        if failure and not failure.check(LeaseLost):
            self.abort(failure)
        self.wake()
        if not self._tasks:
            self._whenAllDone.fire(None)

    async def _reachEnd(self, ending: str) -> None:
        if ending != "exhausted":
            self.end(ending)
        if self._machine.state is State.CRAWLING:
            self._moveTo(State.EXHAUSTED)
            await self.parts.dispatch.notify(self.parts.dispatch.onExhausted, "the exhausted crawl", self._sender)
        if self._machine.state is State.EXHAUSTED:
            self._moveTo(State.IDLE)
        if self.isIdle:
            self._onIdle()

    async def _stopTasks(self) -> None:
        """Downloads are abandoned, to be made again by a later run. Pages that have arrived get `GRACE`."""
        for isForced in (False, True):
            for task, running in list(self._tasks.items()):
                if isForced or not task.isReporting:
                    running.cancel()
            if self._tasks:
                with suppress(TimeoutError):
                    await self._whenAllDone.wait().addTimeout(1.0 if isForced else GRACE, self.parts.reactor)
        with suppress(Exception):
            if self.lifecycles.isOpen(self.parts.frontier) and self.parts.stats.ending != "exhausted":
                counting = Deferred.fromCoroutine(settled(self.parts.frontier.lease(0)))
                self.parts.stats.queued = (await counting.addTimeout(1.0, self.parts.reactor)).queued
