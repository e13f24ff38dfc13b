"""The PostgreSQL frontier."""

from __future__ import annotations

import json
import socket
from collections.abc import Sequence
from contextlib import suppress

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger
from zope.interface import implementer

from walker._util.jsontext import JSON
from walker.errors import LeaseLost, StoreError, UsageError
from walker.interfaces import Eventually, ICheckpointed, ICollector, ICollectorWrapper, IFrontier, IOutput
from walker.model.frontiers import IHoldingFrontier, ISharedFrontier
from walker.model.link import Skip
from walker.model.result import Result
from walker.model.urls import hostOf
from walker.model.visit import Batch, Pace, Visit
from walker.outputs.appending import AppendingOutput
from walker.store.base import UNSEEN, Store
from walker.store.postgres import crawls
from walker.store.postgres.changes import Changes, keyOf, offerOf, unpackVisit
from walker.store.postgres.client import BatchingClient
from walker.store.postgres.leases import LeasedCollector, LeaseKeeper
from walker.store.postgres.outages import Outage, retryThroughOutages
from walker.store.rows import toJSON
from walker.store.runs import Run, firstDifference

LEASE_TIME = 20.0

_MOST_REMEMBERED = 200_000
# Nothing tells a worker that another has freed work, so it asks: less and less often while it finds none.
_SHORTEST_POLL, _LONGEST_POLL = 0.05, 0.5

log = Logger("walker")


@implementer(IFrontier, ISharedFrontier, IHoldingFrontier, ICollectorWrapper, IOutput)
class SharedCrawl(Store):
    """
    A frontier that many workers share: the crawl `name` in the PostgreSQL database at `url`.

    Pass it to `WalkerSender` as the ``frontier``. A sender with no targets takes the crawl's.
    With `refresh`, a crawl that has ended and has no worker is replaced. It is kept as ``NAME.last-good`` until the
    new one ends without an outage.
    The others take over this worker's URLs once it has been silent for `leaseTime` seconds.
    """

    _LIMITS = crawls.LIMITS

    def __init__(
        self,
        url: str,
        name: str = crawls.DEFAULT_NAME,
        *,
        refresh: bool = False,
        leaseTime: float = LEASE_TIME,
        keepText: bool = True,
    ) -> None:
        from walker.store.postgres.database import Database

        if not leaseTime >= 1:
            raise UsageError("the lease time must be 1 second or more")
        super().__init__(refresh=refresh, keepText=keepText)
        self.name = crawls.checkName(name)
        self._database = Database(url)
        self._leaseTime = leaseTime
        self._collector: LeasedCollector | None = None

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = LeasedCollector(collector)
        return self._collector

    async def _open(self, wanted: Run) -> Run:
        reactor = self._sender.reactor
        # A URL's depth only ever falls, so what is known here is never wrong about its having been seen.
        self._depths: dict[str, int] = {}
        self._lastFact = 0
        self._poll = _SHORTEST_POLL
        self._isPrivate = False
        me = crawls.JoinRequest(self.name, wanted, self._leaseTime, self._refresh)
        status, joinedAt, _ = await retryThroughOutages(reactor, self._threads, crawls.join, self._database, me)
        self._run, self._crawl = status.run, status.run.id
        self._leases = LeaseKeeper(reactor, self._leaseTime, self._undoLostPages)
        self._leases.renew(0, joinedAt)
        self._client = BatchingClient(
            reactor, self._threads, self._database, me.id, self._crawl, self._leases, self._checkpoint
        )
        self._isOpen = True
        if status.isBusy and (difference := firstDifference(wanted.limits, self._run.limits)):
            log.warn("keeping to the crawl's limits: {difference}", difference=difference)
        # An output goes on from where this machine left it. One that is new holds only this worker's pages.
        for output in self._outputs:
            if place := await self._client.ask("checkpoint", self._keyOf(output)):
                output.restore(json.loads(place))
            elif isinstance(output, AppendingOutput):  # a container gets a new host name each time that it starts
                output.keepsOldFile = bool(status.pages) and not status.isBusy
        self._firstPlaces = {output: output.checkpoint() for output in self._files}
        if self._sender.hasCredentials:
            self._makePrivate()
        if self._collector:
            self._collector.leases = self._leases
        if not wanted.targets:
            self._sender.addTargets(self._run.targets)
        return self._run

    async def _endRun(self) -> None:
        self._hasLearnt = False
        try:
            pages = await self._client.ask("leave", self._sender.stats.ending, last=True)
        except CancelledError:
            raise StoreError(f"gave up on {self._database.name}: the last pages will be crawled again") from None
        finally:
            if self._collector:
                self._collector.leases = None
        # Only now is it known whether any worker has had a page.
        self.resumed = self._run if pages else None
        with suppress(Outage):  # it is only tidying
            await self._threads.run(crawls.dropLastGood, self._database, self.name)

    async def _saveFacts(self) -> None:
        if self._hasLearnt:
            await self._client.depthsOf([])

    def _disconnect(self) -> Deferred[None] | None:
        if self._hasRunEnded:
            self._client.close()
        isStuck = self._threads.pending  # on a network that has gone
        closing = self._threads.run(self._database.close)
        return None if isStuck else closing

    def notifyLinkSkipped(self, skip: Skip) -> None:
        self._client.changes.skip(skip)

    def write(self, result: Result) -> None:
        """Keep a page that another worker has taken over from the checkpointed outputs, which are written next."""
        if not self._leases.holds(result.visit.key):
            raise LeaseLost(f"the lease on {result.visit.url} has run out")

    def add(self, visits: Sequence[Visit]) -> Deferred[None]:
        self._client.changes.add(visits)
        return self._client.depthsOf([]).addCallback(lambda _: None)  # so that a long list is not sent in one piece

    def unseen(self, urls: Sequence[str], depth: int) -> Eventually[set[str]]:
        depthOf = self._depths.get
        doubtful = list({url for url in urls if depthOf(url, UNSEEN) > depth})
        return self._askIfUnseen(doubtful, depth) if doubtful else set()

    async def lease(self, count: int) -> Batch:
        reply = await self._client.ask("lease", count, self._lastFact, last=True)
        self._lastFact = reply["told"]
        visits = self._leases.hold(map(unpackVisit, reply["visits"] if self._client.isCurrent else ()))
        self._poll = _SHORTEST_POLL if visits else min(1.5 * self._poll, _LONGEST_POLL)
        wait = self._poll if reply["wait"] is None else min(reply["wait"], _LONGEST_POLL)
        if wait <= 0:  # there is work, which another worker was busy with
            wait = self._poll / 10
        return Batch(visits, wait, reply["queued"], reply["ending"], dict(map(json.loads, reply["facts"])))

    async def follow(self, current: Visit, destination: Visit) -> bool:
        if not self._leases.holds(current.key) or self._leases.isBusyWith(destination.key):
            return False
        offer = offerOf(self._crawl, destination, keyOf(self._crawl, current.key))
        return bool(
            await self._client.ask("follow", offer) and self._client.isCurrent and self._leases.hold([destination])
        )

    def reserve(self, url: str) -> Deferred[float]:
        return self._client.ask("reserve", keyOf(self._crawl, hostOf(url)))

    def finish(self, result: Result, found: Sequence[Visit]) -> None:
        # It need not wait: no more work is leased until this is committed.
        content = self._contents.of(result)
        if self._leases.end(result.visit.key):
            self._client.changes.finish(result, found, content and self._client.attach(content))

    def giveBack(self, visit: Visit, delay: float) -> None:
        if self._leases.end(visit.key):
            self._client.changes.giveBack(visit, delay)

    def drop(self, visit: Visit) -> None:
        if self._leases.end(visit.key):
            self._client.changes.drop(visit)

    def hold(self, visit: Visit) -> None:
        if self._leases.end(visit.key):
            self._client.changes.hold(visit)

    def release(self, key: str) -> None:
        self._client.changes.release(key)

    async def droppedFor(self, reasons: Sequence[str]) -> list[str]:
        arguments = self._database, self._crawl, reasons
        return (await retryThroughOutages(self._sender.reactor, self._threads, crawls.droppedFor, *arguments)).value

    def setPace(self, host: str, pace: Pace) -> None:
        self._client.changes.setPace(host, pace)

    def learn(self, key: str, value: JSON) -> None:
        self._hasLearnt = True
        self._client.changes.learn(key, value)

    def _addTarget(self, url: str) -> None:
        self._client.changes.addTarget(url)

    def _makePrivate(self) -> None:
        if not self._isPrivate:
            self._isPrivate = True
            self.learn(crawls.PRIVATE_FACT, True)

    async def _askIfUnseen(self, urls: list[str], depth: int) -> set[str]:
        depths = await self._client.depthsOf([keyOf(self._crawl, url) for url in urls])
        if len(self._depths) >= _MOST_REMEMBERED:
            self._depths.clear()
        known = {url: each for url, each in zip(urls, depths, strict=True) if each is not None}
        self._depths.update(known)
        return {url for url in urls if known.get(url, UNSEEN) > depth}

    def _keyOf(self, output: ICheckpointed) -> str:
        return keyOf(self._crawl, f"{socket.gethostname()} {output.name}")

    def _undoLostPages(self) -> None:
        """Cut the files back to what the database has. Its replies come before any new lease."""

        def restore(place: str | None, output: AppendingOutput) -> None:
            output.restore(json.loads(place) if place else self._firstPlaces.get(output))

        for output in self._files:
            asking = self._client.ask("checkpoint", self._keyOf(output)).addCallback(restore, output)
            asking.addErrback(lambda _: None)  # a broken client or output raises its failure again

    def _checkpoint(self, changes: Changes) -> None:
        if "results" in changes.document:
            places = {self._keyOf(output): output.checkpoint() for output in self._outputs}
            if places := {key: toJSON(place) for key, place in places.items() if place is not None}:
                changes.document["checkpoints"] = places
