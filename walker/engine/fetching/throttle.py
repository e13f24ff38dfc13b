"""
The one place where a request waits its turn. It reads ``perHost``, ``concurrency``, ``delay``, ``rate`` and ``burst``.

The frontier books turns ahead, to choose what to lease and to share a host among workers. But a booking can go stale,
so the turn itself is taken here, at the moment of sending. Each host has a `Slot`, which several crawls may share.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.waiting import AWAITABLE, Timer, settled, sleep
from walker.engine.state import Lifecycle, State
from walker.errors import HostPaused
from walker.interfaces import Eventually, ICollector, IFrontier
from walker.model import urls
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.visit import Pace, Visit, WatchedRequest
from walker.policy.health import MAX_RETRY_AFTER, PAUSE_FACT, retryAfter
from walker.policy.pacing import EARLY, TokenBucket


@dataclass(slots=True)
class Ticket:
    """One try at a URL, on its way down through the collector's wrappers."""

    #: Whether the frontier has booked a turn for it, as it does for each lease.
    isBooked: bool = False
    sentAt: float | None = None
    #: The host's response time, and how many requests it had open at the answer.
    timing: tuple[float, int] | None = None


@implementer(ICollector)
@dataclass(eq=False)
class Throttle:
    """The collector beneath all wrappers, so that every request passes through it. `onPace` hears of each new pace."""

    _reactor: IReactor
    _settings: Settings
    _life: Lifecycle
    _hosts: SharedHosts
    _frontier: IFrontier
    _collector: ICollector
    _onPace: Callable[[str, Pace], None]

    def __post_init__(self) -> None:
        self._slots = self._hosts._slots
        self._allowance = Allowance(self._settings)
        #: By key, for the tries that are under way.
        self.tickets: dict[str, Ticket] = {}
        self._life.observers.append(self._stateChanged)

    async def collect(self, visit: Visit) -> Page:
        ticket = self.tickets.get(visit.key) or Ticket()
        isBooked, ticket.isBooked = ticket.isBooked, False
        if not isBooked and (wait := await settled(self._frontier.reserve(visit.url))):
            await sleep(self._reactor, wait)
        slot = self._slots.join(self._allowance, urls.hostOf(visit.url))
        if turn := self._slots.acquire(self._allowance, slot):
            await turn
        try:
            sentAt = slot.lastActive
            if ticket.sentAt is None:
                ticket.sentAt = sentAt
            if isinstance(visit.request, WatchedRequest):
                visit.request.whenSent()
            # A hash route is for the page's scripts, and is never sent.
            sent = replace(visit, url=visit.url.partition("#")[0]) if "#" in visit.url else visit
            outcome: Eventually[Page] = self._collector.collect(sent)
            page: Page = await outcome if isinstance(outcome, AWAITABLE) else outcome  # type: ignore[assignment]
            if sent is not visit:
                page.url = visit.url
            ticket.timing = self._reactor.seconds() - sentAt, slot.open
            if page.status in (429, 503):
                self.pause(urls.hostOf(visit.url), retryAfter(page, self._reactor.seconds()))
            return page
        finally:
            self._slots.release(self._allowance, slot)

    def setPace(self, host: str, pace: Pace) -> None:
        """Replace a host's gap and limit, here and in the frontier. A pause is only ever lengthened."""
        slot, until = self._slots.join(self._allowance, host), self._reactor.seconds() + pace.pause
        slot.paces[self._allowance] = replace(pace, pause=0.0)
        if pace.pause:
            slot.pausedUntil = max(slot.pausedUntil, until)
            self._life.abortIfItFails(self._frontier.learn(PAUSE_FACT + host, until))
        self._slots.wake()
        if pace.pause > MAX_RETRY_AFTER:  # the host's URLs are to fail, and not to wait
            pace = replace(pace, pause=0.0)
        self._onPace(host, pace)
        self._life.abortIfItFails(self._frontier.setPace(host, pace))

    def pause(self, host: str, seconds: float) -> None:
        slot = self._slots.join(self._allowance, host)
        if seconds > 0 and self._reactor.seconds() + seconds > slot.pausedUntil + EARLY:
            self.setPace(host, replace(slot.paces[self._allowance], pause=seconds))

    def close(self) -> None:
        self._slots.leave(self._allowance)

    def _stateChanged(self) -> None:
        # A plugin may make a request as it closes, such as to sign out.
        self._allowance.isPaused = self._life.isPaused and self._life.state is not State.CLOSING
        self._slots.wake()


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
    """One host's open and waiting requests. The strictest limits of the crawls that use the host apply to all."""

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
        """Remove a crawl and its paces. A host's pause and the time of its last request stay while they matter."""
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
        """Admit waiting requests in the next turn, since the response that has just come may slow its host down."""
        self._timer.set(0 if self._contended else None)

    def _take(self, crawl: Allowance, slot: Slot, now: float) -> None:
        slot.open += 1
        crawl.open += 1
        slot.lastActive = now
        crawl.bucket.take(now)

    def _withdraw(self, crawl: Allowance, slot: Slot, turn: Deferred[None]) -> None:
        """Remove a waiting request. Its crawl and its slot go to the back of their queues, so that all take turns."""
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
