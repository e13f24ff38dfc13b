"""The contract test for frontiers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast
from unittest import SkipTest

from twisted.internet.task import Clock
from zope.interface.verify import verifyObject

from walker.interfaces import IFrontier, ILifecycle, ISteerableFrontier
from walker.model.page import Page
from walker.model.result import Result
from walker.model.settings import Settings
from walker.model.visit import Pace, Request, Visit
from walker.testing.web import MemoryWeb, resultOf

A, B = "http://a.test/", "http://b.test/"


class _Waited:
    """A frontier each of whose calls is waited for, with shorthands that spell a URL on `A` by its name."""

    def __init__(self, frontier: IFrontier, clock: Clock) -> None:
        self._frontier = frontier
        self._clock = clock
        self.leased: dict[str, Visit] = {}
        self.isSteerable = ISteerableFrontier.providedBy(frontier)

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: resultOf(getattr(self._frontier, name)(*arguments), self._clock)

    def put(self, *names: str, depth: int = 0, parent: str | None = None, kind: str = "link", **more: Any) -> None:
        self.add([Visit(name if "//" in name else A + name, depth, parent, kind, **more) for name in names])

    def take(self, count: int = 100) -> list[str]:
        visits = {visit.key.removeprefix(A): visit for visit in self.lease(count).visits}
        self.leased.update(visits)
        return list(visits)

    def done(self, name: str, *found: str) -> None:
        visit = self.leased.pop(name)
        links = [Visit(A + each, visit.depth + 1, visit.url, "link") for each in found]
        self.finish(Result(visit, Page(visit.url)), links)


class FrontierContract:
    """
    The tests that every `IFrontier` passes. Inherit from it in a test class, and write `makeFrontier`.

    A frontier that keeps real time also overrides `passTime`, and shortens `unit` to keep the tests quick.
    The tests of `ISteerableFrontier` are skipped for a frontier that does not provide it.
    """

    #: The seconds of which every delay in these tests is a multiple.
    unit = 10.0

    def makeFrontier(self) -> object:
        """A new, empty `IFrontier`."""
        raise NotImplementedError

    def passTime(self, seconds: float) -> None:
        self.clock.advance(seconds)

    @contextmanager
    def opened(self, **settings: Any) -> Iterator[_Waited]:
        self.clock = Clock()
        frontier = self.makeFrontier()
        sender = MemoryWeb({}, self.clock).sender([], frontier=frontier, settings=Settings(**settings))
        waited = _Waited(cast(IFrontier, frontier), self.clock)
        if ILifecycle.providedBy(frontier):
            waited.open(sender)
        try:
            yield waited
        finally:
            if ILifecycle.providedBy(frontier):
                waited.close()

    @contextmanager
    def steered(self, **settings: Any) -> Iterator[_Waited]:
        with self.opened(**settings) as frontier:
            if not frontier.isSteerable:
                raise SkipTest("it does not provide ISteerableFrontier")
            yield frontier

    def test_providesTheInterface(self) -> None:
        assert verifyObject(IFrontier, self.makeFrontier())

    def test_isExhaustedOnlyWhenNothingIsLeft(self) -> None:
        with self.opened() as frontier:
            assert frontier.lease(1).ending == "exhausted"
            frontier.put("1")
            assert frontier.take() == ["1"]
            assert frontier.lease(1).ending is None
            frontier.done("1", "2")
            assert frontier.take() == ["2"]
            frontier.done("2")
            assert frontier.lease(1).ending == "exhausted"

    def test_handsOutAVisitAsItWasGiven(self) -> None:
        with self.opened() as frontier:
            visit = Visit(A + "x?q=1", 3, A, "redirect", (B, A), "image")
            frontier.add([visit])
            assert list(frontier.lease(5).visits) == [visit]

    def test_neverQueuesAURLTwice(self) -> None:
        with self.opened() as frontier:
            frontier.put("done", "leased", "queued", "queued", depth=1)
            assert frontier.take(2) == ["done", "leased"]
            frontier.done("done", "done", "leased", "queued")
            frontier.put("done", "leased")
            assert set(frontier.unseen([A + name for name in ("done", "leased", "queued", "new")], 1)) == {A + "new"}
            assert set(frontier.unseen([A + "done", A + "leased"], 0)) == set()
            assert frontier.take() == ["queued"]

    def test_keepsTheFirstParentUnlessAShallowerComes(self) -> None:
        with self.opened() as frontier:
            frontier.put("stays", "rises", depth=2, parent="first")
            frontier.put("stays", depth=2, parent="second")
            assert set(frontier.unseen([A + "rises"], 1)) == {A + "rises"}
            frontier.put("rises", depth=1, parent="shallower")
            assert frontier.take() == ["rises", "stays"]
            assert [(each.depth, each.parent) for each in frontier.leased.values()] == [(1, "shallower"), (2, "first")]

    def test_isBreadthFirstAndCountsWhatIsLeft(self) -> None:
        with self.opened() as frontier:
            frontier.put("z", "y", depth=2)
            frontier.put("b", "a", depth=1)
            assert frontier.take(3) == ["b", "a", "z"]
            assert frontier.lease(0).queued == 1

    def test_holdsALevelBackOnlyUnderADepthLimit(self) -> None:
        for limit, expected in ((None, ["deep"]), (5, [])):
            with self.opened(maxDepth=limit) as frontier:
                frontier.put("quick", B + "slow")
                frontier.take()
                frontier.done("quick", "deep")
                assert frontier.take() == expected
                frontier.done(B + "slow")
                assert expected + frontier.take() == ["deep"]

    def test_limitsEachHostAndServesTheOthers(self) -> None:
        with self.opened(perHost=2) as frontier:
            frontier.put("1", "2", "3", B + "1")
            assert sorted(frontier.take()) == ["1", "2", B + "1"]
            assert frontier.take() == []
            frontier.done("1")
            assert frontier.take() == ["3"]

    def test_aBusyHostDoesNotStarveADeeperOne(self) -> None:
        with self.opened() as frontier:
            frontier.put("1", "2", "3")
            frontier.take(1)
            frontier.put(B + "1", depth=4)
            assert frontier.take(1) == [B + "1"]

    def test_keepsAHostsDelay(self) -> None:
        with self.opened(delay=2 * self.unit) as frontier:
            frontier.put("1", "2", B + "1")
            assert sorted(frontier.take()) == ["1", B + "1"]
            assert 0 < frontier.lease(5).wait <= 2 * self.unit
            self.passTime(self.unit)
            assert frontier.take() == []
            self.passTime(1.1 * self.unit)
            assert frontier.take() == ["2"]

    def test_keepsTheRateOverAllHosts(self) -> None:
        with self.opened(rate=1 / self.unit, burst=2) as frontier:
            frontier.put("1", "2", B + "1", B + "2")
            assert len(frontier.take()) == 2
            assert frontier.take() == []
            self.passTime(1.1 * self.unit)
            assert len(frontier.take()) == 1

    def test_aPaceSlowsAndPausesOneHost(self) -> None:
        with self.opened() as frontier:
            frontier.put("1", "2", "3", B + "1")
            frontier.setPace("a.test", Pace(limit=1, pause=self.unit))
            frontier.setPace("a.test", Pace(limit=1))
            assert frontier.take() == [B + "1"]
            self.passTime(1.1 * self.unit)
            assert frontier.take() == ["1"]
            frontier.setPace("a.test", Pace())
            assert frontier.take() == ["2", "3"]

    def test_aRetryWaitsWithoutASlotThenGoesFirst(self) -> None:
        with self.opened(perHost=1) as frontier:
            frontier.put("1", "2", "3")
            frontier.take()
            frontier.giveBack(replace(frontier.leased["1"], failures=1), self.unit)
            assert frontier.take() == ["2"]
            self.passTime(1.1 * self.unit)
            frontier.done("2", "1")
            assert frontier.take() == ["1"]
            assert frontier.leased["1"].failures == 1

    def test_aWaitingRetryIsNotExhaustion(self) -> None:
        with self.opened() as frontier:
            frontier.put("1")
            frontier.take()
            frontier.giveBack(frontier.leased["1"], self.unit)
            batch = frontier.lease(1)
            assert (list(batch.visits), batch.ending, batch.queued) == ([], None, 1)
            assert 0 < batch.wait <= self.unit

    def test_thePageLimitCountsNeitherRetriesNorDrops(self) -> None:
        with self.opened(maxPages=2) as frontier:
            frontier.put("1", "2", "3", "4")
            assert frontier.take() == ["1", "2"]
            frontier.giveBack(frontier.leased["1"], 0)
            frontier.drop(frontier.leased["2"])
            assert frontier.take() == ["1", "3"]
            frontier.done("1", "2")
            frontier.done("3")
            batch = frontier.lease(5)
            assert (list(batch.visits), batch.ending, batch.queued) == ([], "max-pages", 1)

    def test_aDropCostsNoTurn(self) -> None:
        with self.opened(delay=10 * self.unit, rate=0.1 / self.unit) as frontier:
            frontier.put("1", "2")
            frontier.take()
            frontier.drop(frontier.leased["1"])
            assert frontier.take() == ["2"]

    def test_aRedirectIsFollowedInTheSameSlot(self) -> None:
        with self.opened(perHost=1) as frontier:
            frontier.put("old", "queued", B + "busy")
            frontier.take()
            old, new = frontier.leased["old"], Visit(A + "new", kind="redirect")
            assert not frontier.follow(old, Visit(A + "queued"))
            assert not frontier.follow(old, Visit(B + "new"))
            assert frontier.follow(old, new)
            frontier.done("old", "new")
            assert frontier.take() == []
            frontier.finish(Result(new, Page(new.url)), [])
            assert frontier.take() == ["queued"]

    def test_reservedTurnsKeepTheDelay(self) -> None:
        with self.opened(delay=10 * self.unit) as frontier:
            assert frontier.reserve(A) == 0
            assert 9 * self.unit < frontier.reserve(A) <= 10 * self.unit
            assert 19 * self.unit < frontier.reserve(A) <= 20 * self.unit

    def test_higherPrioritiesGoFirstAtAnyDepth(self) -> None:
        with self.steered(perHost=10) as frontier:
            frontier.put("low", priority=-1)
            frontier.put("deep", depth=2)
            frontier.put("plain")
            frontier.put("third", "same", depth=5, priority=1 / 3)
            frontier.put("high", depth=9, priority=10)
            assert frontier.take(4) == ["high", "third", "same", "plain"]
            assert frontier.leased["third"].priority == 1 / 3
            frontier.put("late", priority=-0.5)
            assert frontier.take() == ["deep", "late", "low"]

    def test_priorityChoosesAmongIdleHosts(self) -> None:
        with self.steered() as frontier:
            frontier.put("1")
            frontier.put(B + "1", depth=3, priority=1)
            assert frontier.take(1) == [B + "1"]

    def test_underADepthLimitPrioritiesOrderEachLevel(self) -> None:
        with self.steered(maxDepth=5) as frontier:
            frontier.put("deep", depth=1, priority=9)
            frontier.put("low", priority=-1)
            frontier.put("high", priority=1)
            assert frontier.take() == ["high", "low"]
            frontier.done("high")
            frontier.done("low")
            assert frontier.take() == ["deep"]

    def test_keepsDataAndRequestsAndTellsThemApartByTag(self) -> None:
        with self.steered() as frontier:
            request = Request("POST", (("X-A", "1"),), b"\0\xff", retry=True)
            data = {"text": "\0é\ud800", "more": [1.5, None, {"big": 2**70}]}
            visits = [Visit(A, 1, B, "follow", request=request, data=data, tag=f" POST {n}") for n in (1, 2)]
            frontier.add([visits[0], *visits, Visit(A, 1)])
            assert list(frontier.lease(5).visits) == [*visits, Visit(A, 1)]
            frontier.finish(Result(visits[0], Page(A)), visits)
            frontier.giveBack(visits[1], 0)
            assert list(frontier.lease(5).visits) == visits[1:]

    def test_aQueuedURLTakesNewDataAndALinkLeavesIt(self) -> None:
        with self.steered() as frontier:
            frontier.put("started", "other", "linked", depth=1)
            frontier.put("followed", depth=4, kind="follow", data={"n": 1}, priority=-1)
            assert frontier.take(1) == ["started"]
            assert set(frontier.unseen([A + "started", A + "linked", A + "new"], -1)) == {A + "linked", A + "new"}
            frontier.put("started", "linked", depth=3, kind="follow", data={"n": 2}, priority=5)
            frontier.put("followed", depth=2)
            assert frontier.take() == ["linked", "other", "followed"]
            taken = [frontier.leased[name] for name in ("linked", "followed")]
            assert [(each.depth, each.data, each.priority) for each in taken] == [(1, {"n": 2}, 5), (2, {"n": 1}, -1)]

    def test_aRedirectDoesNotTakeThePlaceOfAVisitWithData(self) -> None:
        with self.steered() as frontier:
            frontier.put("old")
            frontier.take()
            frontier.put("new", depth=3, kind="follow", data={"n": 1})
            assert not frontier.follow(frontier.leased["old"], Visit(A + "new", kind="redirect"))
