"""The targets on their way to the frontier, and the progress of those that someone waits for."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from uuid import uuid4

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from walker._util.reactor import IReactor
from walker._util.waiting import settled, sleep
from walker.engine.admission import checkFrontier, unstarted
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.state import Lifecycle
from walker.interfaces import IFrontier
from walker.model.result import Result
from walker.model.stats import Stats
from walker.model.steering import Follow, tagOf
from walker.model.visit import Visit

_TARGETS_A_TURN = 1000


@dataclass(eq=False)
class Subcrawl:
    """A target of ``addTarget``, and all that is first found from it. ``stats.queued`` counts what is unfinished."""

    follow: Follow
    done: Deferred[Stats] = field(default_factory=Deferred)
    stats: Stats = field(default_factory=lambda: Stats(queued=1))


@dataclass(eq=False)
class Targets:
    """
    One sender's unqueued targets and open subcrawls.

    It sees only this process's visits, so a subcrawl that another worker had a share in ends when the queue is empty.
    """

    _reactor: IReactor
    _life: Lifecycle
    _frontier: IFrontier
    _dispatch: Dispatch

    def __post_init__(self) -> None:
        self._pending: deque[str | Subcrawl] = deque()
        self._subcrawls: dict[Subcrawl, None] = {}
        self._subcrawlsOf: dict[str, list[Subcrawl]] = {}  # by the key of an unfinished visit

    @property
    def areWatched(self) -> bool:
        return bool(self._subcrawls)

    def add(self, targets: Iterable[str | Subcrawl]) -> None:
        self._pending.extend(targets)
        self._life.lookForWork()

    def watch(self, follow: Follow) -> Subcrawl:
        checkFrontier(self._frontier, follow)
        subcrawl = Subcrawl(follow)
        self._subcrawls[subcrawl] = None
        self.add([subcrawl])
        return subcrawl

    async def queue(self) -> None:
        """Tell the target hooks of the pending targets, and add those to the frontier."""
        while self._pending:
            some = list(islice(self._pending, _TARGETS_A_TURN))
            for target in some:
                url = target if isinstance(target, str) else target.follow.url
                await self._dispatch.notify(self._dispatch.onTarget, url, url)
            await settled(self._frontier.add([Visit(each) for each in some if isinstance(each, str)]))
            for target in some:  # only now, so that a stop in between loses none
                if isinstance(target, Subcrawl):
                    await self._queueSubcrawl(target)
                self._pending.popleft()
            if self._pending:
                await sleep(self._reactor, 0)

    def noteFound(self, visit: Visit, found: Sequence[Visit]) -> None:
        for subcrawl in self._subcrawlsOf.get(visit.key, ()):
            for each in found:
                self._extend(subcrawl, each)

    def noteFinished(self, visit: Visit, result: Result | None = None) -> None:
        """Count a visit that has its result, or that will not be requested."""
        for subcrawl in self._subcrawlsOf.pop(visit.key, ()):
            if result:
                subcrawl.stats.count(result)
            self._countDown(subcrawl)

    def endSubcrawls(self, ending: str | Failure | None) -> None:
        self._subcrawlsOf.clear()
        for subcrawl in list(self._subcrawls):
            self._end(subcrawl, ending)

    async def _queueSubcrawl(self, subcrawl: Subcrawl) -> None:
        visit = subcrawl.follow.visit(subcrawl.follow.url, 0, None, "target")
        isFresh = bool(await unstarted(self._frontier, [visit]))
        if subcrawl.follow.again and not isFresh:
            visit, isFresh = replace(visit, tag=tagOf(visit.request, uuid4().hex)), True
        await settled(self._frontier.add([visit]))
        if subcrawl in self._subcrawls:  # or else it ended with an earlier run
            if isFresh or visit.key in self._subcrawlsOf:
                self._extend(subcrawl, visit)
            self._countDown(subcrawl)

    def _extend(self, subcrawl: Subcrawl, visit: Visit) -> None:
        subcrawls = self._subcrawlsOf.setdefault(visit.key, [])
        if subcrawl not in subcrawls:
            subcrawls.append(subcrawl)
            subcrawl.stats.queued += 1

    def _countDown(self, subcrawl: Subcrawl) -> None:
        subcrawl.stats.queued -= 1
        if not subcrawl.stats.queued:
            self._end(subcrawl, "exhausted")

    def _end(self, subcrawl: Subcrawl, ending: str | Failure | None) -> None:
        self._subcrawls.pop(subcrawl, None)
        if ending == "exhausted":
            subcrawl.stats.queued = 0
        if subcrawl.done.called:  # it was cancelled
            return
        if isinstance(ending, Failure):
            subcrawl.done.errback(ending)
        else:
            subcrawl.stats.ending = ending
            subcrawl.done.callback(subcrawl.stats)
