"""
Politeness to a host, over all the crawls in one process.

Each crawl keeps to its own limits already. Here they also queue at one gate for each host, which lets requests
through in order, as gently as the strictest crawl that is at work on that host would by itself.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker._util.waiting import Timer, settled
from walker.interfaces import ICollector, ICollectorWrapper, IPaceHook
from walker.model import urls
from walker.model.page import Page
from walker.model.visit import Visit
from walker.model.work import Pace
from walker.policy.pacing import EARLY

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender
    from walker.render.renderer import Renderer


class Gate:
    def __init__(self, reactor: Any) -> None:
        self._now = reactor.seconds
        self._timer = Timer(reactor, self._admit)
        self._paces: dict[WalkerSender, Pace] = {}
        self._waiting: dict[Deferred[None], WalkerSender] = {}
        self._open = 0
        self._lastActive = self._closedUntil = -math.inf

    @property
    def isForgotten(self) -> bool:
        return not self._paces and not self._open and self._closedUntil <= self._now()

    def join(self, sender: WalkerSender) -> None:
        self._paces.setdefault(sender, Pace(sender.settings.delay or 0.0, sender.settings.perHost))

    def part(self, sender: WalkerSender) -> None:
        if pace := self._paces.pop(sender, None):
            self._closedUntil = max(self._closedUntil, self._lastActive + pace.gap)
            self.wake()

    def setPace(self, sender: WalkerSender, pace: Pace) -> None:
        settings = sender.settings
        self._paces[sender] = Pace(max(pace.gap, settings.delay or 0.0), pace.limit or settings.perHost)
        self._closedUntil = max(self._closedUntil, self._now() + pace.pause)
        self.wake()

    async def enter(self, sender: WalkerSender) -> None:
        if not self._waiting and self._wait() == 0:
            self._take()
        else:
            turn: Deferred[None] = Deferred(self._giveUp)
            self._waiting[turn] = sender
            self.wake()
            await turn

    def leave(self) -> None:
        self._open -= 1
        self._lastActive = self._now()
        self.wake()

    def wake(self) -> None:
        """Not at once: the answer that has just come may yet ask for a pause."""
        self._timer.set(0 if self._waiting else None)

    def _giveUp(self, turn: Deferred[None]) -> None:
        del self._waiting[turn]
        self.wake()

    def _wait(self) -> float | None:
        """Seconds until one more request may start. None if another must end first."""
        paces = [pace for sender, pace in self._paces.items() if not sender.paused]
        if any(self._open >= (pace.limit or 1) for pace in paces):
            return None
        gap = max((pace.gap for pace in paces), default=0.0)
        wait: float = max(self._lastActive + gap, self._closedUntil) - self._now()
        return wait if wait > EARLY else 0

    def _take(self) -> None:
        self._open += 1
        self._lastActive = self._now()

    def _admit(self) -> None:
        while turn := next((turn for turn, sender in self._waiting.items() if not sender.paused), None):
            if (wait := self._wait()) != 0:
                self._timer.set(wait)
                return
            del self._waiting[turn]
            self._take()
            turn.callback(None)


class Gates:
    def __init__(self, reactor: Any) -> None:
        self._reactor = reactor
        self._byHost: dict[str, Gate] = {}

    def __len__(self) -> int:
        return len(self._byHost)

    def join(self, sender: WalkerSender, host: str) -> Gate:
        if host not in self._byHost:
            self._byHost[host] = Gate(self._reactor)
        self._byHost[host].join(sender)
        return self._byHost[host]

    def part(self, sender: WalkerSender) -> None:
        for gate in self._byHost.values():
            gate.part(sender)
        self._byHost = {host: gate for host, gate in self._byHost.items() if not gate.isForgotten}

    def wake(self) -> None:
        """A crawl has been paused or resumed."""
        for gate in self._byHost.values():
            gate.wake()


@implementer(ICollectorWrapper, ICollector, IPaceHook)
class Politeness:
    """The plugin that sends one crawl's requests through the gates."""

    #: Set by whoever makes the sender, since a login makes its requests before any later plugin is opened.
    sender: WalkerSender

    def __init__(self, gates: Gates) -> None:
        self._gates = gates
        self._isBeneath = False

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = collector
        return self

    def goBeneath(self, renderer: Renderer) -> None:
        """Stand where the browser's requests pass too, and where a page holds no place while it is rendered."""
        beneath = Politeness(self._gates)
        beneath.sender, self._isBeneath = self.sender, True
        renderer.wrapRequests(beneath)

    def notifyPace(self, host: str, pace: Pace) -> None:
        self._gates.join(self.sender, host).setPace(self.sender, pace)

    async def collect(self, visit: Visit) -> Page:
        if self._isBeneath:
            return await settled(self._collector.collect(visit))
        gate = self._gates.join(self.sender, urls.hostOf(visit.url))
        await gate.enter(self.sender)
        try:
            return await settled(self._collector.collect(visit))
        finally:
            gate.leave()
