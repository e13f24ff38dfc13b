"""The default frontier, in memory."""

from __future__ import annotations

from collections.abc import Sequence

from zope.interface import implementer

from walker._util.jsontext import JSON
from walker.interfaces import IFrontier, ILifecycle, ISender, ISteerableFrontier
from walker.model.frontiers import IHoldingFrontier
from walker.model.result import Result
from walker.model.visit import Batch, Pace, Visit
from walker.policy.schedule import Schedule

#: Stands for the depth of a URL that has been handed out, since nothing is shallower.
STARTED = -1
UNSEEN = 2**30


@implementer(IFrontier, ISteerableFrontier, IHoldingFrontier, ILifecycle)
class DictFrontier:
    """The queue in memory: a dict of every URL seen, without its fragment, and a schedule of those to come."""

    _schedule: Schedule

    def __init__(self) -> None:
        self._depths: dict[str, int] = {}
        self._facts: dict[str, JSON] = {}
        self._untold: dict[str, JSON] = {}

    def open(self, sender: ISender) -> None:
        if not hasattr(self, "_schedule"):
            self._schedule = Schedule(sender.settings, sender.reactor.seconds)
        self._untold = dict(self._facts)

    def close(self) -> None:
        """It keeps its queue, so that a crawl that was stopped can be started again."""

    def add(self, visits: Sequence[Visit]) -> None:
        for visit in visits:
            known = self._depths.get(key := visit.key, UNSEEN)
            if visit.depth < known or (known != STARTED and visit.isSteered):
                self._depths[key] = min(visit.depth, known)
                self._schedule.add(visit)

    def unseen(self, urls: Sequence[str], depth: int) -> set[str]:
        depthOf = self._depths.get
        return {url for url in urls if depthOf(url, UNSEEN) > depth}

    def lease(self, count: int) -> Batch:
        batch = self._schedule.lease(count)
        for visit in batch.visits:
            self._depths[visit.key] = STARTED
        batch.facts, self._untold = self._untold, {}
        return batch

    def follow(self, current: Visit, destination: Visit) -> bool:
        if not self.unseen([destination.key], destination.depth) or not self._schedule.follow(current, destination):
            return False
        self._depths[destination.key] = STARTED
        return True

    def reserve(self, url: str) -> float:
        return self._schedule.reserve(url)

    def finish(self, result: Result, found: Sequence[Visit]) -> None:
        self.add(found)
        self._schedule.finish(result.visit.key)

    def giveBack(self, visit: Visit, delay: float) -> None:
        self._schedule.giveBack(visit, delay)

    def drop(self, visit: Visit) -> None:
        self._schedule.drop(visit.key)

    def hold(self, visit: Visit) -> None:
        self._depths[visit.key] = visit.depth
        self._schedule.hold(visit)

    def release(self, key: str) -> None:
        self._schedule.release(key)

    def setPace(self, host: str, pace: Pace) -> None:
        self._schedule.setPace(host, pace)

    def learn(self, key: str, value: JSON) -> None:
        self._facts[key] = value
