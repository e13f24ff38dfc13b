"""
A worker's record of its own leases.

The database alone decides when they have run out. But a worker that has been cut off or suspended cannot ask,
and others may have its places on the hosts by then. So it stops requesting a little before a lease time has
passed since it *sent* the last call that was answered. That needs no agreement between the two clocks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from twisted.internet.defer import CancelledError, Deferred
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.waiting import Timer, Waiters, isStillWanted, settled
from walker.errors import DownloadError, LeaseLost
from walker.interfaces import ICollector
from walker.model.page import Page
from walker.model.visit import Visit

_TRUSTED_SHARE = 0.9


class LeaseKeeper:
    """The leases that a worker holds, and how long it can be sure of them. `onLoss` is told when they are taken."""

    def __init__(self, reactor: IReactor, leaseTime: float, onLoss: Callable[[], None]) -> None:
        self._onLoss = onLoss
        self._reactor = reactor
        self.leaseTime = leaseTime
        self._trustedUntil = 0.0
        self._lapse = Timer(reactor, self._hangUp)
        self._whenRenewed: Waiters[None] = Waiters()
        self._closure: Failure | None = None
        #: The keys that the engine is working on, and whether each is still on lease.
        self._held: dict[str, bool] = {}
        self._requests: set[Deferred[Page]] = set()
        #: How often the database has taken its leases away.
        self.epoch = 0

    def renew(self, epoch: int, sentAt: float) -> None:
        if epoch != self.epoch:
            self.epoch = epoch
            self._held = dict.fromkeys(self._held, False)
            self._onLoss()
            self._hangUp()
        self._trustedUntil = sentAt + self.leaseTime * _TRUSTED_SHARE
        self._lapse.set(max(0.0, self._trustedUntil - self._reactor.seconds()))
        self._whenRenewed.fire(None)

    def hold(self, visits: Iterable[Visit]) -> list[Visit]:
        """Record leases, and return those to hand out: the engine may still have one whose lease was lost."""
        fresh = []
        for visit in visits:
            if visit.key not in self._held:
                fresh.append(visit)
            self._held[visit.key] = True
        return fresh

    def holds(self, key: str) -> bool:
        return self._held.get(key, False)

    def isBusyWith(self, key: str) -> bool:
        return key in self._held

    def end(self, key: str) -> bool:
        """Forget a lease. Returns whether the worker still held it."""
        return self._held.pop(key, False)

    def close(self, reason: Failure) -> None:
        """Fail every request from now on, since no lease will be renewed."""
        self._closure = reason
        self._lapse.set(None)
        self._whenRenewed.fire(reason)

    async def request(self, collector: ICollector, visit: Visit) -> Page:
        if self._closure:
            self._closure.raiseException()
        if visit.key not in self._held or visit.kind == "robots":
            while self._hasLapsed():
                await self._whenRenewed.wait()
            return await settled(collector.collect(visit))
        self._check(visit)
        # The process may yet be suspended before the request is sent.
        token = isStillWanted.set(lambda: self._isSureOf(visit))
        try:
            request = Deferred.fromCoroutine(settled(collector.collect(visit)))
        finally:
            isStillWanted.reset(token)
        self._requests.add(request)
        try:
            page: Page = await request
        except (CancelledError, DownloadError):
            self._check(visit, wasHungUp=request not in self._requests)
            raise
        finally:
            self._requests.discard(request)
        self._check(visit)
        return page

    def _hasLapsed(self) -> bool:
        return bool(self._reactor.seconds() >= self._trustedUntil)

    def _isSureOf(self, visit: Visit) -> bool:
        return self.holds(visit.key) and not self._hasLapsed()

    def _check(self, visit: Visit, wasHungUp: bool = False) -> None:
        if wasHungUp or not self._isSureOf(visit):
            raise LeaseLost(f"the lease on {visit.url} has run out")

    def _hangUp(self) -> None:
        requests, self._requests = self._requests, set()
        for request in requests:
            request.cancel()


@implementer(ICollector)
class LeasedCollector:
    """A collector that makes a request only while the worker can be sure of its leases."""

    leases: LeaseKeeper | None = None

    def __init__(self, collector: ICollector) -> None:
        self._collector = collector

    async def collect(self, visit: Visit) -> Page:
        return await (
            self.leases.request(self._collector, visit) if self.leases else settled(self._collector.collect(visit))
        )
