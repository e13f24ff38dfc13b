"""
The life cycle of a crawl: every state, and everything that changes it.

Theory of operation
-------------------

A sender has one `Lifecycle`. Each *run* takes it from CLOSED back to CLOSED::

    CLOSED ─▶ OPENING ─▶ CRAWLING ◀─▶ EXHAUSTED ◀─▶ IDLE
       ▲         └───────────┴────────────┼──────────┘
       │                                  │ a stop, a limit, an abort, or the end of the work
       └──────── CLOSING ◀─ STOPPING ◀────┘

The program starts and stops it, the time limits end it from here, and `Crawl` makes the other moves as the work goes
on. `Lifecycle` does none of that work. It tells its observers of each change, and they act on the state that they find.

A run is a *service* or not. A service stays IDLE until it has new targets, and any other run ends there.

A start that comes while a run is closing takes effect once that is closed, unless another stop calls it off.

A pause is not a state, since it can come in any of them and outlasts a run. A paused crawl sends nothing and does not
end by itself. Its clock stands still, so the pause counts neither as time elapsed nor towards a time limit.
"""

from __future__ import annotations

import asyncio
import enum
from collections.abc import Callable

from twisted.internet.defer import CancelledError, Deferred, fail, succeed
from twisted.logger import Logger
from twisted.python.failure import Failure

from walker._util.reactor import IReactor
from walker._util.waiting import AWAITABLE, Timer, Waiters, Wakeup, settled
from walker.errors import UsageError
from walker.model.settings import Settings
from walker.model.stats import Stats

log = Logger("walker")


class State(enum.Enum):
    """The state of a crawl."""

    #: Not started, or over. No part is open.
    CLOSED = enum.auto()
    #: The collector and the parser open, then the frontier, then the plugins in order.
    OPENING = enum.auto()
    #: URLs are queued or being visited.
    CRAWLING = enum.auto()
    #: The queue was empty when last seen. Exhausted hooks are being called, or new targets may yet refill it.
    EXHAUSTED = enum.auto()
    #: Nothing is left to do.
    IDLE = enum.auto()
    #: Downloads are abandoned, and pages that have arrived finish their hooks.
    STOPPING = enum.auto()
    #: The frontier ends its run, the plugins close, and then the frontier, the collector and the parser.
    CLOSING = enum.auto()


_TRANSITIONS = {
    State.CLOSED: (State.OPENING,),
    State.OPENING: (State.CRAWLING, State.STOPPING),
    State.CRAWLING: (State.EXHAUSTED, State.STOPPING),
    State.EXHAUSTED: (State.CRAWLING, State.IDLE, State.STOPPING),
    State.IDLE: (State.CRAWLING, State.EXHAUSTED, State.STOPPING),  # CRAWLING if another worker has added targets
    State.STOPPING: (State.CLOSING,),
    State.CLOSING: (State.CLOSED,),
}


class Lifecycle:
    """The state machine of one sender, with its clock and its time limits."""

    def __init__(self, reactor: IReactor, settings: Settings, stats: Stats) -> None:
        self.state = State.CLOSED
        #: Whether it has been started, and not told to end.
        self.isActive = False
        self.isPaused = False
        self.isStopAsked = False
        #: What aborted the run, if anything did.
        self.failure: Failure | None = None
        #: Called after each change of any of the above.
        self.observers: list[Callable[[], None]] = []
        #: What the lease loop sleeps on.
        self.wakeup = Wakeup(reactor)
        self._now = reactor.seconds
        self._settings = settings
        self._stats = stats
        self._isService = self._startsAgain = False
        self._whenIdle: Waiters[Stats] = Waiters()
        self._whenEnded: Waiters[Stats] = Waiters()
        self._whenClosed: Waiters[Stats] = Waiters()
        self._origin = self._pausedAt = 0.0
        self._fetches = 0
        self._timeLimit = Timer(reactor, lambda: self.end("max-time"))
        self._idleLimit = Timer(reactor, lambda: self.end("idle"))

    @property
    def isEnding(self) -> bool:
        return self.state in (State.STOPPING, State.CLOSING)

    @property
    def isOver(self) -> bool:
        """Whether it is closed after a run, and will not start again by itself."""
        return self.state is State.CLOSED and self._stats.ending is not None and not self._startsAgain

    @property
    def wasStarted(self) -> bool:
        return self.state is not State.CLOSED or self._stats.ending is not None

    # What the program asks for.

    def start(self) -> None:
        """Start a service."""
        self._startsAgain = self.isEnding
        if self.state is State.CLOSED:
            self._isService, self.isStopAsked = True, False
            self.failure = self._stats.ending = None
            self._origin = self._pausedAt = self._now()
            self.moveTo(State.OPENING)

    def run(self) -> Deferred[Stats]:
        """Start or join a run that ends when nothing is left to do, and wait for its end."""
        if self.isEnding and self.isStopAsked:
            self._startsAgain = True
            return self._whenClosed.wait().addCallback(lambda stats: stats if self.isOver else self.run())
        if self.state is State.CLOSED:
            self.start()
        self._isService = False
        self.lookForWork()
        return self._whenEnded.wait()

    def stop(self) -> Deferred[Stats]:
        """End the run, and wait until it is closed. The Deferred does not fail."""
        self._startsAgain = False
        if self.state is State.CLOSED:
            return succeed(self._stats)
        self.isStopAsked = True
        self.end("exhausted" if self.state is State.IDLE else "stopped")
        self._changed()
        return self._whenClosed.wait()

    def setPaused(self, isPaused: bool) -> None:
        if isPaused != self.isPaused:
            self._origin = self._now() - self.elapsed() if self.isPaused else self._origin
            self.isPaused, self._pausedAt = isPaused, self._now()
            if self.state is not State.CLOSED:
                self._changed()
                self.wake()

    def whenExhausted(self) -> Deferred[Stats]:
        return self._outcome() if self.state is State.IDLE or self.isOver else self._whenIdle.wait()

    def whenEnded(self) -> Deferred[Stats]:
        return self._outcome() if self.isOver else self._whenEnded.wait()

    def raiseIfDead(self) -> None:
        """Raise `UsageError` if the run ended in a way that the program may not have noticed."""
        if self.isOver and (self.failure or (self._isService and not self.isStopAsked)):
            reason = self.failure.getErrorMessage() if self.failure else f"it reached {self._stats.ending}"
            raise UsageError(f"the crawl has ended ({reason}): start it again before adding targets")

    # What the crawl's parts report.

    def moveTo(self, state: State) -> None:
        if state not in _TRANSITIONS[self.state]:
            raise RuntimeError(f"a crawl cannot go from {self.state.name} to {state.name}")
        self.state, self.isActive = state, State.STOPPING in _TRANSITIONS[state]
        self._changed()
        if state is State.IDLE:
            self._whenIdle.fire(self._stats)
            if self.state is State.IDLE and not self._isService:  # unless a callback has added a target
                self.end("exhausted")

    def close(self) -> None:
        """Move to CLOSED, and tell those who wait."""
        outcome = self.failure or self._stats
        if self.failure and not self._whenEnded:
            log.failure("The crawl was aborted", self.failure)
        # A callback may start the next run and wait for that, so this run's waiters are set apart first.
        whenEnded, self._whenEnded = self._whenEnded, Waiters()
        whenClosed, self._whenClosed = self._whenClosed, Waiters()
        self.moveTo(State.CLOSED)
        whenEnded.fire(outcome)
        whenClosed.fire(self._stats)
        if self._startsAgain:
            self.start()
        if self.isOver:
            self._whenIdle.fire(outcome)

    def end(self, ending: str) -> None:
        if self.isActive:
            self._stats.ending = ending
            self.moveTo(State.STOPPING)

    def abort(self, failure: Failure) -> None:
        if self.state is State.CLOSED:
            log.failure("The crawl was aborted", failure)
        elif not (self.isEnding and failure.check(CancelledError, asyncio.CancelledError)):
            self.failure = self.failure or failure
            self.end("aborted")
            self._stats.ending = "aborted"

    def abortIfItFails(self, outcome: object) -> None:
        """Watch a call to the frontier that nothing waits for."""
        if isinstance(outcome, AWAITABLE):
            Deferred.fromCoroutine(settled(outcome)).addErrback(self.abort)

    def wake(self) -> None:
        """Have the lease loop run once in the reactor's next turn, however often this is called."""
        if self.isActive:
            self.wakeup.ring()

    def lookForWork(self) -> None:
        """Like `wake`, and the crawl does not count as idle until the loop has found that it still is."""
        if self.state is State.IDLE:
            self.moveTo(State.EXHAUSTED)
        self.wake()

    # The clock.

    def elapsed(self, moment: float | None = None) -> float:
        """The run's time without its pauses, now or at a recent `moment` of the reactor's."""
        if moment is None:
            moment = self._pausedAt if self.isPaused else self._now()
        return moment - self._origin

    def noteProgress(self, fetches: int = 0) -> None:
        """Restart the idle time. `fetches` is the change in the number of open calls of ``sender.fetch``."""
        self._fetches += fetches
        if seconds := self._settings.idleTimeout:
            isWorking = self.state is State.CRAWLING or (self.state is State.EXHAUSTED and self._fetches)
            self._idleLimit.set(seconds if isWorking and not self.isPaused else None)

    def _changed(self) -> None:
        if self.state is not State.CLOSED:
            self._stats.elapsed = self.elapsed()
        limit = self._settings.maxTime if self.isActive and not self.isPaused else None
        self._timeLimit.set(limit and max(0.0, limit - self.elapsed()))
        self.noteProgress()
        for observer in self.observers:
            observer()

    def _outcome(self) -> Deferred[Stats]:
        return fail(self.failure) if self.failure else succeed(self._stats)
