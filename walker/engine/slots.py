"""Each host's download slot: the requests that are open on it, and those that wait their turn."""

from __future__ import annotations

import math
from collections import deque
from typing import cast

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker._util.waiting import Timer
from walker.errors import HostPaused
from walker.model.settings import Settings
from walker.model.work import Pace
from walker.policy.health import MAX_RETRY_AFTER
from walker.policy.pacing import EARLY, TokenBucket


class Allowance:
    """One crawl's limits over all hosts, and how much of them is in use."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.bucket = TokenBucket(settings.rate, settings.burst)
        self.isPaused = False
        self.open = 0

    def nextStart(self) -> float:
        return math.inf if self.isPaused or self.open >= self.settings.concurrency else self.bucket.nextStart


class Slot:
    """One host. It is treated as gently as the strictest of the crawls that are at work on it would treat it."""

    __slots__ = ("lastActive", "open", "paces", "pausedUntil", "waiting")

    def __init__(self) -> None:
        self.open = 0
        #: The latest request or response. A gap counts from it, so that it holds as the server sees it.
        self.lastActive = self.pausedUntil = -math.inf
        self.paces: dict[Allowance, Pace] = {}
        self.waiting: dict[Allowance, deque[Deferred[None]]] = {}

    def nextStart(self) -> float:
        gap = 0.0
        for crawl, pace in self.paces.items():
            if not crawl.isPaused:
                if self.open >= pace.mostOpen(crawl.settings.perHost):
                    return math.inf
                gap = max(gap, pace.gap, crawl.settings.delay or 0.0)
        return max(self.lastActive + gap, self.pausedUntil)


class Slots:
    """The slots of all hosts, and the one timer that lets their waiting requests go."""

    def __init__(self, reactor: IReactor) -> None:
        self._now = reactor.seconds
        self._timer = Timer(reactor, self._admitWaiting)
        self._slots: dict[str, Slot] = {}
        self._contended: dict[Slot, None] = {}

    def join(self, crawl: Allowance, host: str) -> Slot:
        slot = self._slots.get(host) or self._slots.setdefault(host, Slot())
        if crawl not in slot.paces:
            slot.paces[crawl] = Pace()
        return slot

    def leave(self, crawl: Allowance) -> None:
        """A crawl's pace goes with it. A host's pause, and the time of its last request, stay while they matter."""
        now = self._now()
        for host, slot in list(self._slots.items()):
            gap = max(slot.paces.pop(crawl, Pace()).gap, crawl.settings.delay or 0.0)
            for turn in list(slot.waiting.get(crawl, ())):
                turn.cancel()
            if not (slot.paces or slot.open) and max(slot.lastActive + gap, slot.pausedUntil) <= now:
                del self._slots[host]
        self.wake()

    def acquire(self, crawl: Allowance, slot: Slot) -> Deferred[None] | None:
        """Take a turn on `slot`, or else return a Deferred that fires when one has been taken."""
        now = self._now()
        if not self._contended and max(slot.nextStart(), crawl.nextStart()) <= now + EARLY:
            self._take(crawl, slot, now)
            return None
        turn: Deferred[None] = Deferred(lambda turn: self._withdraw(crawl, slot, turn))
        slot.waiting.setdefault(crawl, deque()).append(turn)
        self._contended[slot] = None
        self.wake()
        return turn

    def release(self, crawl: Allowance, slot: Slot) -> None:
        slot.open -= 1
        crawl.open -= 1
        slot.lastActive = self._now()
        self.wake()

    def wake(self) -> None:
        """Not at once, since the response that has just come may yet slow its host down."""
        self._timer.set(0 if self._contended else None)

    def _take(self, crawl: Allowance, slot: Slot, now: float) -> None:
        slot.open += 1
        crawl.open += 1
        slot.lastActive = now
        crawl.bucket.take(now)

    def _withdraw(self, crawl: Allowance, slot: Slot, turn: Deferred[None]) -> None:
        """The crawl and the slot go to the back of their queues, so that all take turns."""
        turns = slot.waiting.pop(crawl)
        turns.remove(turn)
        del self._contended[slot]
        if turns:
            slot.waiting[crawl] = turns
        if slot.waiting:
            self._contended[slot] = None
        self.wake()

    def _admitWaiting(self) -> None:
        soonest = math.inf
        for slot in list(self._contended):
            for crawl in list(slot.waiting):
                if crawl in slot.waiting:  # a request that was just sent may have cancelled others
                    soonest = min(soonest, self._admit(crawl, slot))
        self._timer.set(max(0.0, soonest - self._now()) if self._contended and soonest < math.inf else None)

    def _admit(self, crawl: Allowance, slot: Slot) -> float:
        """Let the crawl's first waiting request go if it may. Returns when to look again."""
        now, turn = self._now(), slot.waiting[crawl][0]
        pause = slot.pausedUntil - now
        if pause <= MAX_RETRY_AFTER and (start := max(slot.nextStart(), crawl.nextStart())) > now + EARLY:
            return start
        self._withdraw(crawl, slot, turn)
        if pause > MAX_RETRY_AFTER:
            turn.errback(HostPaused("timeout", f"not requested: the host asked for a pause of {pause:,.0f} s"))
        else:
            self._take(crawl, slot, now)
            turn.callback(None)
        return now


class SharedHosts:
    """
    The hosts' download slots. Give one to several senders as ``hosts``, and they keep to each other's limits.

    The longest delay and the lowest ``perHost`` hold for all, and a ``Retry-After`` to one pauses the others too.
    """

    def __init__(self, reactor: object) -> None:
        self._slots = Slots(cast(IReactor, reactor))
