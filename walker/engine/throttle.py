"""The one place where a request waits its turn."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.waiting import AWAITABLE, settled, sleep
from walker.engine.slots import Allowance, SharedHosts
from walker.interfaces import Eventually, ICollector, IFrontier
from walker.model import urls
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.visit import Visit
from walker.model.work import Pace
from walker.policy.health import retryAfter
from walker.policy.pacing import EARLY


@dataclass(slots=True)
class Ticket:
    """One try at a URL, on its way down through the collector's wrappers."""

    #: Whether the frontier has booked a turn for it, as it does for each lease.
    isBooked: bool
    sentAt: float | None = None
    #: The host's response time, and how many requests it had open at the answer.
    timing: tuple[float, int] | None = None


@implementer(ICollector)
class Throttle:
    """
    The collector beneath all wrappers, so that every request passes through it, whoever makes it.

    The frontier books turns ahead, to choose what to lease and to share a host among workers. But a booking can go
    stale, so the turn itself is taken here, at the moment of sending. `onPace` is told of each change of pace.
    """

    def __init__(
        self,
        reactor: IReactor,
        settings: Settings,
        collector: ICollector,
        frontier: IFrontier,
        hosts: SharedHosts,
        onPace: Callable[[str, Pace], None],
    ) -> None:
        self._reactor = reactor
        self._collector = collector
        self._frontier = frontier
        self._slots = hosts._slots
        self._onPace = onPace
        self._allowance = Allowance(settings)
        self._bookedByPlugin: str | None = None
        #: By key, for the tries that are under way.
        self.tickets: dict[str, Ticket] = {}

    async def collect(self, visit: Visit) -> Page:
        ticket = self.tickets.get(visit.key) or Ticket(visit.url == self._bookedByPlugin)
        isBooked, ticket.isBooked, self._bookedByPlugin = ticket.isBooked, False, None
        if not isBooked:
            await self._book(visit.url)
        slot = self._slots.join(self._allowance, urls.hostOf(visit.url))
        if turn := self._slots.acquire(self._allowance, slot):
            await turn
        try:
            sentAt = slot.lastActive
            if ticket.sentAt is None:
                ticket.sentAt = sentAt
            if visit.request.whenSent:
                visit.request.whenSent()
            outcome: Eventually[Page] = self._collector.collect(_withoutRoute(visit))
            page: Page = await outcome if isinstance(outcome, AWAITABLE) else outcome  # type: ignore[assignment]
            if "#" in visit.url:
                page.url = visit.url
            ticket.timing = self._reactor.seconds() - sentAt, slot.open
            if page.status in (429, 503):
                self.pause(urls.hostOf(visit.url), retryAfter(page, self._reactor.seconds()))
            return page
        finally:
            self._slots.release(self._allowance, slot)

    async def turn(self, url: str) -> None:
        """Wait as a request to `url` would, for a plugin that sends it by other means."""
        await self._book(url)
        slot = self._slots.join(self._allowance, urls.hostOf(url))
        lastActive = slot.lastActive
        if turn := self._slots.acquire(self._allowance, slot):
            await turn
        # The plugin may use the collector after all, and must not then wait twice.
        self._slots.release(self._allowance, slot)
        self._allowance.bucket.refund()
        slot.lastActive, self._bookedByPlugin = lastActive, url

    def setPace(self, host: str, pace: Pace) -> None:
        """Replace a host's gap and limit. A pause is only ever lengthened."""
        slot = self._slots.join(self._allowance, host)
        slot.paces[self._allowance] = replace(pace, pause=0.0)
        if pace.pause:
            slot.pausedUntil = max(slot.pausedUntil, self._reactor.seconds() + pace.pause)
        self._slots.wake()
        self._onPace(host, pace)

    def pause(self, host: str, seconds: float) -> None:
        slot = self._slots.join(self._allowance, host)
        if seconds > 0 and self._reactor.seconds() + seconds > slot.pausedUntil + EARLY:
            self.setPace(host, replace(slot.paces[self._allowance], pause=seconds))

    def setPaused(self, isPaused: bool) -> None:
        self._allowance.isPaused = isPaused
        self._slots.wake()

    def close(self) -> None:
        self._slots.leave(self._allowance)

    async def _book(self, url: str) -> None:

        if wait := await settled(self._frontier.reserve(url)):
            await sleep(self._reactor, wait)


def _withoutRoute(visit: Visit) -> Visit:
    """A hash route is for the page's scripts, and is never sent."""
    return replace(visit, url=visit.url.partition("#")[0]) if "#" in visit.url else visit
