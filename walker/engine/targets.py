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
class Branch:
    """A target of ``addTarget``, and all that is first found from it. ``stats.queued`` counts what is unfinished."""

    follow: Follow
    done: Deferred[Stats] = field(default_factory=Deferred)
    stats: Stats = field(default_factory=lambda: Stats(queued=1))


@dataclass(eq=False)
class Targets:
    """
    One sender's unqueued targets and open branches.

    It sees only this process's visits, so a branch that another worker had a share in ends when the queue is empty.
    """

    _reactor: IReactor
    _life: Lifecycle
    _frontier: IFrontier
    _dispatch: Dispatch

    def __post_init__(self) -> None:
        self._pending: deque[str | Branch] = deque()
        self._branches: dict[Branch, None] = {}
        self._branchesOf: dict[str, list[Branch]] = {}  # by the key of an unfinished visit

    @property
    def areWatched(self) -> bool:
        return bool(self._branches)

    def add(self, targets: Iterable[str | Branch]) -> None:
        self._pending.extend(targets)
        self._life.lookForWork()

    def watch(self, follow: Follow) -> Branch:
        checkFrontier(self._frontier, follow)
        branch = Branch(follow)
        self._branches[branch] = None
        self.add([branch])
        return branch

    async def queue(self) -> None:
        """Tell the target hooks of the pending targets, and add those to the frontier."""
        while self._pending:
            some = list(islice(self._pending, _TARGETS_A_TURN))
            for target in some:
                url = target if isinstance(target, str) else target.follow.url
                await self._dispatch.notify(self._dispatch.onTarget, url, url)
            await settled(self._frontier.add([Visit(each) for each in some if isinstance(each, str)]))
            for target in some:  # only now, so that a stop in between loses none
                if isinstance(target, Branch):
                    await self._queueBranch(target)
                self._pending.popleft()
            if self._pending:
                await sleep(self._reactor, 0)

    def noteFound(self, visit: Visit, found: Sequence[Visit]) -> None:
        for branch in self._branchesOf.get(visit.key, ()):
            for each in found:
                self._extend(branch, each)

    def noteFinished(self, visit: Visit, result: Result | None = None) -> None:
        """`visit` has its result, or will not be requested."""
        for branch in self._branchesOf.pop(visit.key, ()):
            if result:
                branch.stats.count(result)
            self._countDown(branch)

    def endBranches(self, ending: str | Failure | None) -> None:
        self._branchesOf.clear()
        for branch in list(self._branches):
            self._end(branch, ending)

    async def _queueBranch(self, branch: Branch) -> None:
        visit = branch.follow.visit(branch.follow.url, 0, None, "target")
        isFresh = bool(await unstarted(self._frontier, [visit]))
        if branch.follow.again and not isFresh:
            visit, isFresh = replace(visit, tag=tagOf(visit.request, uuid4().hex)), True
        await settled(self._frontier.add([visit]))
        if branch in self._branches:  # or else it ended with an earlier run
            if isFresh or visit.key in self._branchesOf:
                self._extend(branch, visit)
            self._countDown(branch)

    def _extend(self, branch: Branch, visit: Visit) -> None:
        branches = self._branchesOf.setdefault(visit.key, [])
        if branch not in branches:
            branches.append(branch)
            branch.stats.queued += 1

    def _countDown(self, branch: Branch) -> None:
        branch.stats.queued -= 1
        if not branch.stats.queued:
            self._end(branch, "exhausted")

    def _end(self, branch: Branch, ending: str | Failure | None) -> None:
        self._branches.pop(branch, None)
        if ending == "exhausted":
            branch.stats.queued = 0
        if branch.done.called:  # it was cancelled
            return
        if isinstance(ending, Failure):
            branch.done.errback(ending)
        else:
            branch.stats.ending = ending
            branch.done.callback(branch.stats)
