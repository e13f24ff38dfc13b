from __future__ import annotations

import json
import socket
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger
from zope.interface import implementer

from walker import interfaces
from walker._util.recent import Recent
from walker._util.threads import Threads
from walker.errors import StoreError, UsageError
from walker.interfaces import Eventually, ICheckpointed, ICollector
from walker.model.link import Skip
from walker.model.page import Page, Result
from walker.model.settings import Settings
from walker.model.urls import hostOf
from walker.model.visit import Visit
from walker.model.work import Batch, Pace
from walker.store.contents import Contents
from walker.store.postgres import crawls
from walker.store.postgres.changes import Changes, keyOf, offerOf, unpackVisit
from walker.store.postgres.client import Line
from walker.store.postgres.leases import LeasedCollector, Tenure
from walker.store.postgres.outages import persist
from walker.store.rows import toJSON
from walker.store.runs import Run
from walker.store.settings import disagreement, termsOf

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender

LEASE_TIME = 20.0

_MOST_REMEMBERED = 200_000
_UNSEEN = 2**31
# Nothing tells a worker that another has freed work, so it asks: less and less often while it finds none.
_SHORTEST_POLL, _LONGEST_POLL = 0.05, 0.5

log = Logger("walker")


@implementer(
    interfaces.IFrontier,
    interfaces.IStore,
    interfaces.ILifecycle,
    interfaces.ICollectorWrapper,
    interfaces.IDownloadEndHook,
    interfaces.ILinkSkippedHook,
)
class SharedCrawl:
    """
    One worker's share of the crawl `name` in the PostgreSQL database at `url`. Pass it as the ``frontier``.

    A sender with no targets takes the crawl's. With `refresh`, a crawl that has ended and has no worker is
    replaced. The others take over this worker's URLs once it has been silent for `leaseTime` seconds.
    """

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
        self.name = crawls.checkName(name)
        #: Once closed, the crawl as it stood when this worker joined; None if no worker has had a page.
        self.resumed: Run | None = None
        self._database = Database(url)
        self._refresh = refresh
        self._leaseTime = leaseTime
        self.keepText = keepText
        self._collector: LeasedCollector | None = None
        self._outputs: dict[str, Any] = {}
        self._isReady = False

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = LeasedCollector(collector)
        return self._collector

    async def open(self, sender: WalkerSender) -> None:
        self._sender = sender
        self._threads = Threads(sender.reactor, "walker-postgres")
        self._contents = Contents(sender.reactor, withText=self.keepText)
        # A URL's depth only ever falls, so what is known here is never wrong about its having been seen.
        self._depths: dict[str, int] = {}
        self._skipped = Recent()
        self._told = 0
        self._poll = _SHORTEST_POLL
        try:
            await self._join(sender.reactor, sender.settings)
            await self._restoreOutputs()
        except BaseException:
            await self.close()
            raise
        if self._collector:
            self._collector.tenure = self._tenure
        if not sender.targets:
            sender.addTargets(self._run.targets)

    async def close(self) -> None:
        wasReady, self._isReady = self._isReady, False
        try:
            if wasReady:
                pages = await self._line.ask("leave", self._sender.stats.ending, last=True)
                self.resumed = self._run if pages else None
        except CancelledError:
            raise StoreError(f"gave up on {self._database.name}: the last pages will be crawled again") from None
        finally:
            if wasReady:
                self._line.close()
            if self._collector:
                self._collector.tenure = None
            self._contents.close()
            isStuck = self._threads.pending  # on a network that has gone
            closing = self._threads.run(self._database.close)
            self._threads.stop()
            if not isStuck:
                await closing

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        return self._contents.prepare(page)

    def notifyLinkSkipped(self, skip: Skip) -> None:
        if self._skipped.isNew((skip.url, skip.reason)):
            self._line.changes.skip(skip)

    def add(self, visits: Sequence[Visit]) -> Deferred[Any]:
        self._line.changes.add(visits)
        return self._line.depthsOf([]).addCallback(lambda _: None)  # so that a long list is not sent in one piece

    def unseen(self, urls: Sequence[str], depth: int) -> Eventually[set[str]]:
        depthOf = self._depths.get
        doubtful = list({url for url in urls if depthOf(url, _UNSEEN) > depth})
        return self._askIfUnseen(doubtful, depth) if doubtful else set()

    async def lease(self, count: int) -> Batch:
        reply = await self._line.ask("lease", count, self._told, last=True)
        self._told = reply["told"]
        visits = self._tenure.hold(map(unpackVisit, reply["visits"] if self._line.isCurrent else ()))
        self._poll = _SHORTEST_POLL if visits else min(1.5 * self._poll, _LONGEST_POLL)
        wait = self._poll if reply["wait"] is None else min(reply["wait"], _LONGEST_POLL)
        if wait <= 0:  # there is work, which another worker was busy with
            wait = self._poll / 10
        return Batch(visits, wait, reply["queued"], reply["ending"], dict(map(json.loads, reply["facts"])))

    async def follow(self, current: Visit, destination: Visit) -> bool:
        if not self._tenure.holds(current.url) or self._tenure.isBusyWith(destination.url):
            return False
        offer = offerOf(self._crawl, destination, keyOf(self._crawl, current.url))
        return bool(await self._line.ask("follow", offer) and self._line.isCurrent and self._tenure.hold([destination]))

    def reserve(self, url: str) -> Deferred[float]:
        return self._line.ask("reserve", keyOf(self._crawl, hostOf(url)))

    def finish(self, result: Result, found: Sequence[Visit]) -> None:
        """It need not wait: no more work is leased until this is committed."""
        content = self._contents.of(result)
        if self._tenure.end(result.visit.url):
            self._line.changes.finish(result, found, content and self._line.attach(content))

    def giveBack(self, visit: Visit, delay: float) -> None:
        if self._tenure.end(visit.url):
            self._line.changes.giveBack(visit, delay)

    def drop(self, visit: Visit) -> None:
        if self._tenure.end(visit.url):
            self._line.changes.drop(visit)

    def setPace(self, host: str, pace: Pace) -> None:
        self._line.changes.setPace(host, pace)

    def learn(self, key: str, value: Any) -> None:
        self._line.changes.learn(key, value)

    async def _join(self, reactor: Any, settings: Settings) -> None:
        me = crawls.Applicant(
            self.name, self._sender.targets, settings, termsOf(self._sender), self._leaseTime, self._refresh
        )
        standing, joinedAt, _ = await persist(reactor, self._threads, crawls.join, self._database, me)
        self._run, self._crawl, self._refresh = standing.run, standing.run.id, False
        self._tenure = Tenure(reactor, self._leaseTime)
        self._tenure.renew(0, joinedAt)
        self._line = Line(reactor, self._threads, self._database, me.id, self._crawl, self._tenure, self._checkpoint)
        self._isReady = True
        if standing.isBusy and (difference := disagreement(crawls.limitsOf(settings), standing.limits)):
            log.warn("keeping to the crawl's limits: {difference}", difference=difference)

    async def _askIfUnseen(self, urls: list[str], depth: int) -> set[str]:
        depths = await self._line.depthsOf([keyOf(self._crawl, url) for url in urls])
        if len(self._depths) >= _MOST_REMEMBERED:
            self._depths.clear()
        known = {url: each for url, each in zip(urls, depths, strict=True) if each is not None}
        self._depths.update(known)
        return {url for url in urls if known.get(url, _UNSEEN) > depth}

    async def _restoreOutputs(self) -> None:
        """An output goes on from where this machine left it. One that is new holds only this worker's pages."""
        outputs = [plugin for plugin in self._sender.plugins if ICheckpointed.providedBy(plugin)]
        self._outputs = {keyOf(self._crawl, f"{socket.gethostname()} {each.name}"): each for each in outputs}
        for key, output in self._outputs.items():
            if place := await self._line.ask("checkpoint", key):
                output.restore(json.loads(place))

    def _checkpoint(self, changes: Changes) -> None:
        if "results" in changes.document:
            places = {key: output.checkpoint() for key, output in self._outputs.items()}
            if places := {key: toJSON(place) for key, place in places.items() if place is not None}:
                changes.document["checkpoints"] = places
