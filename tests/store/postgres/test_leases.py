"""Workers that are called by hand, one step at a time."""

import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest
from twisted.internet.defer import Deferred

from benchmarks.support.postgresql import query
from tests.store.postgres.support import snapshotOf, worker, workers
from tests.support.crawling import onReactor
from walker import HTTPCollector, Pace, Visit
from walker.errors import LeaseLost, StoreError, UsageError
from walker.store.postgres.leases import LeaseKeeper
from walker.testing import Answer, MemoryWeb
from walker.testing.contract import A, B


def takeOver(url, survivor):
    """Let the time pass in which the leases of every other worker run out."""
    query(url, "UPDATE walker.workers SET seen_at = seen_at - lease_time")
    survivor.clock.advance(3)
    survivor.lease(0)


def test_slotsAndPagesAreSharedOut(url):
    with workers(url, perHost=3, maxPages=4) as (one, other):
        one.put(*"123456")
        assert (one.take(2), other.take()) == (["1", "2"], ["3"])
        one.done("1")
        one.done("2")
        one.lease(0)
        assert (other.take(), one.take()) == (["4"], [])
        other.done("3")
        assert other.lease(1).ending is None
        other.done("4")
        assert (other.lease(1).ending, one.lease(1).ending) == ("max-pages", "max-pages")


def test_aCrawlIsNotExhaustedWhileAnotherWorkerHasALease(url):
    with workers(url) as (one, other):
        one.put("1")
        one.take()
        batch = other.lease(5)
        assert (batch.ending, batch.wait > 0) == (None, True)
        one.done("1", "2")
        one.lease(0)
        assert other.take() == ["2"]
        other.done("2")
        assert (other.lease(1).ending, one.lease(1).ending) == ("exhausted", "exhausted")


def test_scarceSlotsAreLeftForAWorkerThatHasFewer(url):
    with workers(url, perHost=4) as (first, second):
        first.put(*"12345678")
        assert (first.take(), second.take()) == (["1", "2", "3", "4"], [])
        first.done("1")
        first.done("2")
        query(url, "UPDATE walker.workers SET seen_at = seen_at + 10")  # both have just been heard from
        assert (first.take(), second.take()) == ([], ["5", "6"])


def test_aURLThatBouncedForCookiesGoesBackToTheWorkerThatHasThem(url):
    with workers(url) as (one, other):
        one.put("1")
        one.take()
        one.giveBack(replace(one.leased["1"], redirects=(A + "1", A + "check")), 0)
        one.lease(0)
        assert (other.take(), one.take()) == ([], ["1"])


def test_aWorkerThatLeavesGivesItsLeasesBack(url):
    with worker(url) as stays:
        with worker(url) as leaves:
            leaves.put("1")
            assert leaves.take() == ["1"]
        assert stays.take() == ["1"]


def test_renewedLeasesAreLeftAlone(url):
    with workers(url) as (one, other):
        one.put("1")
        one.take()
        query(url, "UPDATE walker.workers SET seen_at = seen_at - lease_time")
        one.clock.advance(3)
        other.clock.advance(3)
        assert other.take() == []


@pytest.mark.parametrize("isLateFirst", [False, True])
def test_aWorkerWhoseLeaseHasGoneCommitsNothing(url, isLateFirst):
    with workers(url, maxPages=2) as (late, other):
        late.put("1")
        late.take()
        takeOver(url, other)
        assert other.take() == ["1"]
        for each, link in [(late, "stale"), (other, "2")][:: 1 if isLateFirst else -1]:
            each.done("1", link)
            each.lease(0)
        assert late.take() == ["2"]
        late.done("2")
        assert late.lease(1).ending == "exhausted"
    with snapshotOf(url) as stored:
        assert [result.visit.url for result in stored.results()] == [A + "1", A + "2"]


def test_aURLThatComesBackToItsWorkerIsNotHandedOutTwice(url):
    with workers(url) as (late, other):
        late.put("1")
        late.take()
        takeOver(url, other)
        assert (late.take(), late.take(), other.take()) == ([], [], [])
        late.done("1")
        assert late.lease(1).ending == "exhausted"


def test_theDatabaseIgnoresTheWorkersClocks(url):
    with workers(url, delay=60) as (one, other):
        other.clock.advance(10**9)
        one.put("1", "2")
        assert (one.take(), other.take()) == (["1"], [])


def test_aLockedHostIsPassedOver(url):
    import psycopg

    with worker(url) as one, psycopg.connect(url) as meddler:
        one.put("1")
        meddler.execute("SELECT FROM walker.hosts FOR UPDATE")
        one.put(B + "1")
        assert one.take() == [B + "1"]


def test_oneWorkerCannotUndoTheCrawlDelayOrPauseOfAnother(url):
    with workers(url) as (one, other):
        one.setPace("a.test", Pace(gap=60))
        one.setPace("b.test", Pace(pause=60))
        one.put("1", "2", B + "1")
        other.setPace("a.test", Pace())
        other.setPace("b.test", Pace())
        assert other.take() == ["1"]


def test_theStrainOnAHostLapses(url):
    with workers(url) as (one, other):
        one.setPace("a.test", Pace(limit=1))
        one.put("1", "2", "3")
        assert other.take() == ["1"]
        query(url, "UPDATE walker.hosts SET throttle_until = throttle_until - 31")
        other.done("1")
        assert other.take() == ["2", "3"]


def test_aFactComesOnceAndNoLaterThanTheVisitThatNeedsIt(url):
    with workers(url) as (one, other):
        one.learn("odd \0 key", {"a": ["\0"]})
        one.put("1")
        batch = other.lease(1)
        assert (len(batch.visits), batch.facts) == (1, {"odd \0 key": {"a": ["\0"]}})
        assert (other.lease(1).facts, one.lease(1).facts) == ({}, {})
        other.learn("odd \0 key", 2)
        other.lease(0)
        assert one.lease(0).facts == {"odd \0 key": 2}


def test_limitsAreThoseOfTheCrawlWhileItHasWorkers(url):
    with worker(url, perHost=1) as first:
        first.put("1", "2", "3", "4", "5")
        with pytest.raises(UsageError, match="--per-host was 1 and is now 2"), worker(url, perHost=2):
            pass
        with worker(url) as second:
            assert second.take() == ["1"]
            second.done("1")
    with worker(url, perHost=3) as later:
        assert later.take() == ["2", "3", "4"]


def test_aCrawlIsReplacedOnlyWhenItHasNoWorker(url):
    with pytest.raises(StoreError, match="was replaced or upgraded while this worker was away"), worker(url) as away:
        away.put("1")
        away.take()
        away.done("1")
        assert away.lease(1).ending == "exhausted"
        with worker(url, refresh=True) as joins:
            assert joins.unseen([A + "1"], 0) == set()
        query(url, "UPDATE walker.workers SET seen_at = seen_at - lease_time")
        with worker(url, refresh=True) as replaces:
            assert replaces.unseen([A + "1"], 0) == {A + "1"}
        away.lease(1)


def test_aWorkerSuspendedAsItJoinsKeepsNoOtherOut(url):
    from walker.store.postgres.database import Database

    joined = threading.Event()

    def join():
        with worker(url):
            joined.set()

    with (
        closing(Database(url)) as database,
        pytest.raises(StoreError, match="lost the connection"),
        database.exclusively(),
    ):
        threading.Thread(target=join).start()
        assert joined.wait(60)


class TestLeaseKeeper:
    @pytest.fixture(autouse=True)
    def _start(self):
        self.web = MemoryWeb({"*": Answer(after=15)})
        self.leases = LeaseKeeper(self.web.clock, 10, onLoss=lambda: None)
        self.leases.renew(0, 0)
        self.leases.hold([Visit(A)])

    def request(self, visit):
        outcomes = []
        Deferred.fromCoroutine(self.leases.request(self.web, visit)).addBoth(outcomes.append)
        return outcomes

    def test_aRequestOutlastsTheLeaseTimeIfItIsRenewed(self):
        outcomes = self.request(Visit(A))
        self.web.clock.advance(8)
        self.leases.renew(0, 8)
        self.web.clock.advance(7)
        assert outcomes[0].status == 200

    def test_itHangsUpBeforeAnotherWorkerCanHaveTheSlot(self):
        outcomes = self.request(Visit(A))
        self.web.clock.advance(9.5)
        assert (outcomes[0].type, self.web.open) == (LeaseLost, 0)

    def test_aLostLeaseMakesNoRequest(self):
        self.leases.renew(1, 0)
        assert (self.request(Visit(A))[0].type, self.web.log) == (LeaseLost, [])

    def test_robotsTxtWaitsForTheDatabase(self):
        self.web.clock.advance(20)
        self.request(Visit(A + "robots.txt", kind="robots"))
        assert not self.web.log
        self.leases.renew(0, 20)
        assert self.web.log

    def test_aWorkerSuspendedAsItConnectsSendsNothing(self, serve):
        site = serve({"/": "page"})

        async def main(reactor):
            leases, collector = LeaseKeeper(reactor, 1, onLoss=lambda: None), HTTPCollector(reactor)
            leases.hold([Visit(site.url)])
            leases.renew(0, reactor.seconds())
            request = Deferred.fromCoroutine(leases.request(collector, Visit(site.url)))
            leases._lapse.set(None)  # on waking, the reactor sees to its sockets before its timers
            time.sleep(1)
            with pytest.raises(LeaseLost):
                await request
            await collector.close()

        onReactor(main)
        assert site.hits == []
