"""
The part of a crawl file's queue that is in memory, which does not grow with the queue.

The `Schedule` holds a window on each host's queue. `_backlog` has, for each host with more on disk, the
first rank there. A host is topped up before any lease that could reach past what the window holds of
that rank, so the order and the levels are exactly those of a queue in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from walker.interfaces import Eventually
from walker.model.settings import Settings
from walker.model.urls import hostOf
from walker.model.visit import Batch, Visit
from walker.policy.schedule import LAST, Rank, Schedule
from walker.store.base import STARTED, UNSEEN
from walker.store.rows import visitRow
from walker.store.sqlite.journal import Journal
from walker.store.sqlite.writer import IN_MEMORY, QUEUED, Progress, Writer

WINDOW = 10_000
REMEMBERED = 250_000
_MOST_A_LOAD = 1000
_MOST_AHEAD = 32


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
        self._backlog = {host: self.schedule.rankOf(*first) for host, first in progress.backlog.items()}
        #: The steered visits that have been added since a load began, and may update what it brings.
        self._addedMeanwhile: list[Visit] | None = None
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
            known = self._depths.get(key := visit.key)
            if known is not None and known <= visit.depth and (known == STARTED or not visit.isSteered):
                continue
            host = hostOf(visit.url)
            # Otherwise only the disk can tell whether it is new.
            isSure = known is not None or self._depths.isComplete
            depth = visit.depth if known is None else min(known, visit.depth)
            if isSure:
                self._depths.set(key, depth)
            hasRoom = isSure and host not in self._backlog and self.schedule.queued < WINDOW
            if hasRoom or self.schedule.isWaiting(key):
                self.schedule.add(visit)
                self._write(visit, host, IN_MEMORY, isNew=hasRoom and known is None)
            elif not self.schedule.isStarted(key):
                self._write(visit, host, QUEUED, isNew=known is None)
                self._noteBacklog(host, self.schedule.rankOf(depth, visit.priority))
                if self._addedMeanwhile is not None and visit.isSteered:
                    self._addedMeanwhile.append(visit)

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
        known = self._depths.get(destination.key)
        isTaken = self.schedule.isStarted(destination.key) or (known is not None and known <= destination.depth)
        isOnDisk = known is not None and not self.schedule.isWaiting(destination.key)  # and so may be steered
        if isTaken or isOnDisk or not self.schedule.follow(current, destination):
            return False
        self._write(destination, hostOf(destination.url), IN_MEMORY, isNew=known is None)
        self._started(destination)
        return True

    def hold(self, visit: Visit) -> None:
        self._depths.set(visit.key, visit.depth)
        self.schedule.hold(visit)

    def markDone(self, key: str, *, mayBeRetried: bool = False) -> None:
        self._depths.set(key, STARTED)
        changes = self._journal.changes
        (changes.failed if mayBeRetried else changes.done).append(key)
        self._done += 1

    def _started(self, visit: Visit) -> None:
        self._depths.set(visit.key, STARTED)
        if self._backlog:
            self._toTopUp.add(hostOf(visit.url))

    def _write(self, visit: Visit, host: str, state: int, *, isNew: bool) -> None:
        self._journal.changes.queued.append((visit.key, host, state, *visitRow(visit)))
        self._journal.offeredURLs += isNew

    def _noteBacklog(self, host: str, rank: Rank) -> None:
        self._backlog[host] = min(rank, self._backlog.get(host, rank))
        self._toTopUp.add(host)

    def _isLow(self, host: str) -> bool:
        return host in self._backlog and self._backlog[host] < self.schedule.rankAt(host, self._perHost)

    async def _topUp(self, hosts: list[str]) -> None:
        schedule, share = self.schedule, max(self._perHost, min(_MOST_A_LOAD, WINDOW // len(self._backlog)))
        # A host that has its share in memory gets only what ranks ahead of that, or priorities would load it all.
        wanted = {
            host: (share, LAST)
            if schedule.rankAt(host, share) == LAST
            else (_MOST_AHEAD, schedule.rankAt(host, self._perHost))
            for host in hosts
        }
        # What is added during the load goes to disk behind it, and lowers these again.
        self._backlog.update(dict.fromkeys(hosts, LAST))
        added: list[Visit] = []
        self._addedMeanwhile = added
        loaded = await self._journal.ask(self._writer.load, wanted, schedule.rankOf)
        self._addedMeanwhile = None
        for host, (visits, nextRank) in loaded.items():
            for visit in visits:
                if self._depths.get(visit.key) != STARTED and not schedule.isStarted(visit.key):
                    schedule.add(visit)
            self._noteBacklog(host, nextRank)
            if self._backlog[host] == LAST:
                del self._backlog[host]
        for visit in added:
            if schedule.isWaiting(visit.key):
                schedule.add(visit)

    async def _withoutStored(self, unseen: set[str], unknown: list[str], depth: int) -> set[str]:
        for url, stored in await self._journal.ask(self._writer.depthsOf, unknown):
            if self._depths.get(url) is None:
                self._depths.set(url, STARTED if self.schedule.isStarted(url) else stored)
        return {url for url in unseen if (known := self._depths.get(url)) is None or known > depth}
