"""
The part of a crawl file's queue that is in memory, which does not grow with the queue.

The `Schedule` holds a window on each host's queue. `_backlog` has, for each host with more on disk, the
shallowest depth there. A host is topped up before any lease that could reach past what the window holds at
that depth, so the order and the levels are exactly those of a queue in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from walker.interfaces import Eventually
from walker.model.settings import Settings
from walker.model.urls import hostOf
from walker.model.visit import Visit
from walker.model.work import Batch
from walker.policy.schedule import Schedule
from walker.store.base import STARTED, UNSEEN
from walker.store.rows import visitRow
from walker.store.sqlite.journal import Journal
from walker.store.sqlite.writer import IN_MEMORY, QUEUED, Progress, Writer

WINDOW = 10_000
REMEMBERED = 250_000
_MOST_A_LOAD = 1000


class _Depths:
    """The depths of the URLs met lately, by their hashes, in two generations."""

    def __init__(self, *, isComplete: bool) -> None:
        self.young: dict[int, int] = {}
        self._old: dict[int, int] = {}
        #: Whether a URL that is not here is sure to be unseen.
        self.isComplete = isComplete

    def get(self, url: str) -> int | None:
        key = hash(url)
        return self.young[key] if key in self.young else self._old.get(key)

    def set(self, url: str, depth: int) -> None:
        if len(self.young) >= REMEMBERED:
            self.isComplete = self.isComplete and not self._old
            self._old, self.young = self.young, {}
        self.young[hash(url)] = depth


class Window:
    """A queue on disk, with the next URLs of each host in memory."""

    def __init__(
        self, settings: Settings, clock: Callable[[], float], journal: Journal, writer: Writer, progress: Progress
    ) -> None:
        self.schedule = Schedule(settings, clock)
        self.schedule.started = progress.results
        self._perHost = settings.perHost
        self._journal = journal
        self._writer = writer
        self._depths = _Depths(isComplete=not progress.known)
        self._backlog = progress.backlog
        self._toTopUp = set(self._backlog)
        self._unfinishedAtStart = progress.known - progress.done
        self._done = 0

    def unseen(self, urls: Sequence[str], depth: int) -> Eventually[set[str]]:
        young = self._depths.young.get
        maybe = {url for url in urls if young(hash(url), UNSEEN) > depth}
        depths = {url: self._depths.get(url) for url in maybe}
        unseen = {url for url, known in depths.items() if known is None or known > depth}
        unknown = [] if self._depths.isComplete else [url for url in unseen if depths[url] is None]
        return self._withoutStored(unseen, unknown, depth) if unknown else unseen

    def add(self, visits: Sequence[Visit]) -> None:
        for visit in visits:
            known = self._depths.get(visit.url)
            if known is not None and known <= visit.depth:
                continue
            host = hostOf(visit.url)
            # Otherwise only the disk can tell whether it is new.
            isSure = known is not None or self._depths.isComplete
            if isSure:
                self._depths.set(visit.url, visit.depth)
            if isSure and host not in self._backlog and self.schedule.queued < WINDOW:
                self.schedule.add(visit)
                self._write(visit, host, IN_MEMORY, isNew=known is None)
            else:
                self._write(visit, host, QUEUED, isNew=known is None)
                self._noteBacklog(host, visit.depth)

    async def lease(self, count: int) -> Batch:
        while hosts := [host for host in self._toTopUp if self._isLow(host)]:
            await self._topUp(hosts)
        self._toTopUp.clear()
        batch = self.schedule.lease(count)
        for visit in batch.visits:
            self._started(visit)
        known = self._unfinishedAtStart + self._journal.newURLs + self._journal.offeredURLs
        batch.queued = known - self._done - self.schedule.leased
        return batch

    def follow(self, current: Visit, destination: Visit) -> bool:
        """Lease a redirect's destination, which `unseen` has just returned."""
        known = self._depths.get(destination.url)
        isTaken = self.schedule.isStarted(destination.url) or (known is not None and known <= destination.depth)
        if isTaken or not self.schedule.follow(current, destination):
            return False
        self._write(destination, hostOf(destination.url), IN_MEMORY, isNew=known is None)
        self._started(destination)
        return True

    def markDone(self, url: str) -> None:
        self._depths.set(url, STARTED)
        self._journal.changes.done.append(url)
        self._done += 1

    def _started(self, visit: Visit) -> None:
        self._depths.set(visit.url, STARTED)
        if self._backlog:
            self._toTopUp.add(hostOf(visit.url))

    def _write(self, visit: Visit, host: str, state: int, *, isNew: bool) -> None:
        self._journal.changes.queued.append((visit.url, host, state, *visitRow(visit)))
        self._journal.offeredURLs += isNew

    def _noteBacklog(self, host: str, depth: int) -> None:
        self._backlog[host] = min(depth, self._backlog.get(host, depth))
        self._toTopUp.add(host)

    def _isLow(self, host: str) -> bool:
        return host in self._backlog and self.schedule.waitingOn(host, self._backlog[host]) < self._perHost

    async def _topUp(self, hosts: list[str]) -> None:
        count = max(self._perHost, min(_MOST_A_LOAD, WINDOW // len(self._backlog)))
        # What is added during the load goes to disk behind it, and lowers these again.
        self._backlog.update(dict.fromkeys(hosts, UNSEEN))
        for host, (visits, nextDepth) in (await self._journal.ask(self._writer.load, hosts, count)).items():
            for visit in visits:
                if self._depths.get(visit.url) != STARTED and not self.schedule.isStarted(visit.url):
                    self.schedule.add(visit)
            if nextDepth is not None:
                self._noteBacklog(host, nextDepth)
            elif self._backlog[host] == UNSEEN:
                del self._backlog[host]

    async def _withoutStored(self, unseen: set[str], unknown: list[str], depth: int) -> set[str]:
        for url, stored in await self._journal.ask(self._writer.depthsOf, unknown):
            if self._depths.get(url) is None:
                self._depths.set(url, STARTED if self.schedule.isStarted(url) else stored)
        return {url for url in unseen if (known := self._depths.get(url)) is None or known > depth}
