"""
The scheduler: which queued URL is leased next.

Each host has its own queue, in order of *rank*: the highest priority first, and then breadth-first. Under a depth
limit, depth comes before priority. A host is in one of four places:

* *ready*, a heap of those that may start a request now. The one with the fewest open goes first, so slow
  hosts cannot take every slot; among equals, the one whose next URL ranks first;
* *sleeping*, a heap of those that wait for a moment to come;
* *blocked*, waiting for a level to end or for room under the page limit;
* nowhere, because it has nothing queued or no free slot.

Equals take turns. But among many hosts, a connection would be closed before its host's turn came round again. So
there a host has *affinity*: it keeps the turn for a few seconds, within one rank.

Whatever changes a host marks it, and the next lease files it anew. A heap entry counts only while it holds
the host's current ticket. The schedule forgets a URL when it is finished: its owner refuses duplicates.
"""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left, insort
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from typing import Any, TypeAlias

from walker.model.settings import Settings
from walker.model.urls import hostOf
from walker.model.visit import Batch, Pace, Visit
from walker.policy.pacing import EARLY, HostPace, TokenBucket

_CROWD = 32  # hosts
_AFFINITY = 3.0  # seconds

#: A visit's place in its host's queue. The least goes first.
Rank: TypeAlias = tuple[float, float]
LAST: Rank = (math.inf, math.inf)


class _Level:
    """The keys that wait on one host with one rank. `keys` may also hold some that have moved on."""

    __slots__ = ("count", "depth", "keys")

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.keys: deque[str] = deque()
        self.count = 0


class _Host(HostPace):
    __slots__ = ("affinityEnds", "affinityRank", "levels", "ranks", "returned", "ticket")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.levels: dict[Rank, _Level] = {}
        #: The keys of `levels`, in order.
        self.ranks: list[Rank] = []
        self.returned: list[Visit] = []
        self.ticket = 0
        self.affinityRank, self.affinityEnds = LAST, -math.inf

    def countOut(self, rank: Rank) -> None:
        level = self.levels[rank]
        level.count -= 1
        if not level.count:
            del self.levels[rank], self.ranks[bisect_left(self.ranks, rank)]


@dataclass(slots=True)
class _Lease:
    depth: int
    #: The host on which it holds a slot, unless a redirect has passed that on.
    host: _Host | None
    #: When it was booked, and the host's last activity before that.
    turn: tuple[float, float] | None = None


class Schedule:
    """A queue of visits that gives each host its turn."""

    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        self._settings = settings
        self._clock = clock
        self._bucket = TokenBucket(settings.rate, settings.burst)
        self._hosts: dict[str, _Host] = {}
        # URLs found together share one Visit as their pattern, which keeps a queued URL small.
        self._waiting: dict[str, Visit] = {}
        self._pattern = Visit("")
        self._leases: dict[str, _Lease] = {}
        self._delayed: list[tuple[float, int, Visit]] = []
        self._givenBack: set[str] = set()
        self._held: dict[str, Visit] = {}
        # By depth. Those that are held are unfinished too.
        self._unfinishedAt: Counter[int] = Counter()
        self._heldAt: Counter[int] = Counter()
        self._ready: list[tuple[int, Rank, int, int, _Host]] = []
        self._sleeping: list[tuple[float, int, _Host]] = []
        self._blocked: dict[_Host, None] = {}
        self._changed: dict[_Host, None] = {}
        self._tickets = itertools.count(1)
        self._deepestAllowed = -1.0
        #: URLs handed out so far, as counted against the page limit.
        self.started = 0

    @property
    def queued(self) -> int:
        return len(self._waiting) + len(self._givenBack) + len(self._held)

    @property
    def leased(self) -> int:
        return len(self._leases)

    def rankOf(self, depth: int, priority: float) -> Rank:
        return (-priority, depth) if self._settings.maxDepth is None else (depth, -priority)

    def rankAt(self, name: str, place: int) -> Rank:
        """The rank of the visit that is at `place` in a host's queue, counting from 1. `LAST` if there is none."""
        host = self._host(name)
        for rank in host.ranks:
            if (place := place - host.levels[rank].count) <= 0:
                return rank
        return LAST

    def isWaiting(self, key: str) -> bool:
        return key in self._waiting or key in self._held

    def isStarted(self, key: str) -> bool:
        return key in self._leases or key in self._givenBack

    def add(self, visit: Visit) -> None:
        """Queue a visit that has not been started, or update the one that waits with its key."""
        key, host = visit.key, self._hostFor(visit.url)
        self.release(key)
        if (earlier := self._waiting.get(key)) is not None:
            if (visit := earlier.updatedBy(visit)) is earlier:
                return
            if (visit.depth, visit.priority) == (earlier.depth, earlier.priority):  # it keeps its place
                self._waiting[key] = visit
                return
            self._unqueue(key, host)
        if not visit.isSteered and _placeOf(visit) != _placeOf(self._pattern):
            self._pattern = visit
        self._waiting[key] = visit if visit.isSteered else self._pattern
        rank = self.rankOf(visit.depth, visit.priority)
        if (level := host.levels.get(rank)) is None:
            level = host.levels[rank] = _Level(visit.depth)
            insort(host.ranks, rank)
        level.keys.append(key)
        level.count += 1
        self._unfinishedAt[visit.depth] += 1
        self._changed[host] = None

    def lease(self, count: int) -> Batch:
        now = self._clock()
        self._wake(now)
        visits: list[Visit] = []
        while self._ready and len(visits) < count and self._bucket.nextStart <= now + EARLY:
            _, rank, place, ticket, host = heappop(self._ready)
            if ticket == host.ticket:
                if visit := self._take(host):
                    self._leases[visit.key] = _Lease(visit.depth, host, (now, host.lastActive))
                    host.open += 1
                    host.lastActive = now
                    if place > 0:  # it has waited for this turn
                        host.affinityRank, host.affinityEnds = rank, now + _AFFINITY
                    self._bucket.take(now)
                    visits.append(visit)
                self._file(host, now)
        ending = None if self._leases or self._givenBack else self._ending()
        return Batch(visits, None if ending else self._wait(now), self.queued, ending)

    def follow(self, current: Visit, destination: Visit) -> bool:
        lease, host = self._leases[current.key], self._hostFor(destination.url)
        if not self._hasRoom() or (host is not lease.host and host.open >= host.limit):
            return False
        self.release(destination.key)
        if (queued := self._waiting.get(destination.key)) and queued.isSteered:
            return False  # it must be fetched with its own data
        self._vacate(lease)
        self._unqueue(destination.key, host)
        self._leases[destination.key] = _Lease(destination.depth, host)
        self._unfinishedAt[destination.depth] += 1
        self.started += 1
        host.open += 1
        self._changed[host] = None
        return True

    def reserve(self, url: str) -> float:
        now, host = self._clock(), self._hostFor(url)
        host.lastActive = max(now, host.nextStart, self._bucket.nextStart)
        self._bucket.take(max(now, self._bucket.nextStart))
        self._changed[host] = None
        return host.lastActive - now

    def finish(self, key: str) -> None:
        lease = self._leases.pop(key)
        self._vacate(lease)
        self._leave(lease.depth)

    def giveBack(self, visit: Visit, delay: float) -> None:
        self._vacate(self._leases.pop(visit.key))
        self._givenBack.add(visit.key)
        heappush(self._delayed, (self._clock() + delay, next(self._tickets), visit))

    def drop(self, key: str) -> None:
        lease = self._leases[key]
        host, turn = lease.host, lease.turn
        lastActive = host.lastActive if host else 0.0
        self.finish(key)
        self.started -= 1
        if turn:
            self._bucket.refund()
        if host:
            host.lastActive = turn[1] if turn and turn[0] == lastActive else lastActive

    def hold(self, visit: Visit) -> None:
        """End a lease as `drop` does, but keep the visit. It is not leased again until it is released or added."""
        self.drop(visit.key)
        self._held[visit.key] = visit
        self._unfinishedAt[visit.depth] += 1
        self._heldAt[visit.depth] += 1

    def release(self, key: str) -> None:
        if visit := self._held.pop(key, None):
            self._heldAt[visit.depth] -= 1
            self._leave(visit.depth)
            self.add(visit)

    def setPace(self, name: str, pace: Pace) -> None:
        host = self._host(name)
        host.setPace(pace, self._settings, self._clock())
        self._changed[host] = None

    def _hostFor(self, url: str) -> _Host:
        return self._host(hostOf(url))

    def _host(self, name: str) -> _Host:
        if name not in self._hosts:
            self._hosts[name] = _Host(self._settings)
        return self._hosts[name]

    def _ending(self) -> str | None:
        """Why nothing more can be leased, if that is so. Nothing is on lease."""
        if not (self._waiting or self._held):
            return "exhausted"
        if not self._hasRoom():
            return "max-pages"
        level = min(self._unfinishedAt)
        isLevelHeld = self._settings.maxDepth is not None and self._heldAt[level] == self._unfinishedAt[level]
        return "held" if isLevelHeld or not self._waiting else None

    def _hasRoom(self) -> bool:
        return self._settings.maxPages is None or self.started < self._settings.maxPages

    def _unqueue(self, key: str, host: _Host) -> None:
        """The key stays in its level's deque, to be passed over when it reaches the front."""
        if pattern := self._waiting.pop(key, None):
            host.countOut(self.rankOf(pattern.depth, pattern.priority))
            self._leave(pattern.depth)

    def _leave(self, depth: int) -> None:
        self._unfinishedAt[depth] -= 1
        if not self._unfinishedAt[depth]:
            self._unfinishedAt.pop(depth)

    def _vacate(self, lease: _Lease) -> None:
        if host := lease.host:
            lease.host = None
            host.open -= 1
            host.lastActive = max(host.lastActive, self._clock())
            self._changed[host] = None

    def _wake(self, now: float) -> None:
        while self._delayed and self._delayed[0][0] <= now + EARLY:
            visit = heappop(self._delayed)[2]
            host = self._hostFor(visit.url)
            host.returned.append(visit)
            self._changed[host] = None
        while self._sleeping and self._sleeping[0][0] <= now + EARLY:
            _, ticket, host = heappop(self._sleeping)
            if ticket == host.ticket:
                self._changed[host] = None
        before = self._deepestAllowed
        # Under a depth limit a page must be reached by its shortest path, whichever pages are slow.
        level = math.inf if self._settings.maxDepth is None else min(self._unfinishedAt, default=0)
        self._deepestAllowed = level if self._hasRoom() else -1
        if self._deepestAllowed > before:
            self._changed.update(self._blocked)
            self._blocked.clear()
        for host in self._changed:
            self._file(host, now)
        self._changed.clear()
        self._dropStale(self._ready)
        self._dropStale(self._sleeping)

    def _dropStale(self, heap: list[Any]) -> None:
        if len(heap) > 2 * len(self._hosts) + 16:
            heap[:] = [entry for entry in heap if entry[-2] == entry[-1].ticket]
            heapify(heap)

    def _file(self, host: _Host, now: float) -> None:
        host.ticket = next(self._tickets)
        if host.open >= host.limit or not (host.returned or host.ranks):
            return
        rank = self.rankOf(host.returned[0].depth, host.returned[0].priority) if host.returned else host.ranks[0]
        if not host.returned and host.levels[rank].depth > self._deepestAllowed:
            self._blocked[host] = None
        elif host.nextStart > now + EARLY:
            heappush(self._sleeping, (host.nextStart, host.ticket, host))
        else:
            goesFirst = now < host.affinityEnds and rank == host.affinityRank and len(self._hosts) > _CROWD
            heappush(self._ready, (host.open, rank, -host.ticket if goesFirst else host.ticket, host.ticket, host))

    def _take(self, host: _Host) -> Visit | None:
        if host.returned:
            self._givenBack.remove(host.returned[0].key)
            return host.returned.pop(0)
        rank = host.ranks[0]
        level = host.levels[rank]
        if level.depth > self._deepestAllowed:
            return None
        key = level.keys.popleft()
        while not (visit := self._waiting.get(key)) or self.rankOf(visit.depth, visit.priority) != rank:
            key = level.keys.popleft()
        del self._waiting[key]
        host.countOut(rank)
        self.started += 1
        if not self._hasRoom():
            self._deepestAllowed = -1
        if visit.isSteered:
            return visit
        return Visit(key, *_placeOf(visit)[:-1], priority=visit.priority)

    def _wait(self, now: float) -> float | None:
        moments = [heap[0][0] for heap in (self._delayed, self._sleeping) if heap]
        if self._ready and self._bucket.nextStart > now + EARLY:
            moments.append(self._bucket.nextStart)
        return max(0.0, min(moments) - now) if moments else None


def _placeOf(visit: Visit) -> tuple[int, str | None, str, tuple[str, ...], str | None, int, float]:
    return visit.depth, visit.parent, visit.kind, visit.redirects, visit.firstKind, visit.failures, visit.priority
