"""``--per-host auto``, against hosts that are simulated on a fake clock."""

import heapq
import random
import statistics
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.support.crawling import HOME, walk, webOf
from tests.support.servers import anchors
from walker import Settings, SharedHosts
from walker.outputs.summary import Outcome
from walker.testing import Answer, resultOf


class Host:
    """Its `workers` take requests in turn, each for `cost(number)` seconds. It refuses any over `most`."""

    def __init__(self, pages, workers=1000, cost=lambda number: 0.1, most=1000, refusal=503, **more):
        self.web = webOf({"/": Answer(anchors(*map(str, range(pages))), after=cost(0)), "*": self.answer, **more})
        self.freeAt = [0.0] * workers
        self.cost, self.most, self.refusal = cost, most, refusal
        self.opens = []
        self.work = self.refused = 0

    def answer(self, visit):
        now = self.web.clock.seconds()
        self.opens.append(self.web.open + 1)
        if self.web.open >= self.most:
            self.refused += 1
            return Answer(status=self.refusal)
        cost = self.cost(len(self.opens))
        self.work += cost
        done = max(now, self.freeAt[0]) + cost
        heapq.heapreplace(self.freeAt, done)
        return Answer(after=done - now)

    def crawl(self, **settings):
        self.stats = walk(self.web, **{"perHost": "auto", **settings}).stats
        self.busy = self.work / self.stats.elapsed
        return self


def noisy(seed):
    chance = random.Random(seed)
    return lambda number: 0.1 * chance.lognormvariate(0, 0.6)


def test_aDistantHostIsSoonAtTheCeiling():
    host = Host(1200).crawl()
    assert host.web.mostOpen == 128
    assert host.stats.elapsed < 2.2  # 6 at a time would take 20 s


@pytest.mark.parametrize("workers", [1, 3, 10])
def test_aHostIsKeptBusyWithAShortQueue(workers):
    host = Host(300 + 80 * workers, workers, lambda number: 0.05).crawl()
    assert statistics.median(host.opens) <= 1.6 * workers + 3
    assert host.busy >= 0.9 * workers


@pytest.mark.parametrize("seed", range(3))
def test_pagesOfUnevenCostAreNotTakenForAQueue(seed):
    assert Host(800, cost=noisy(seed)).crawl().busy > 20
    small = Host(600, 3, noisy(seed)).crawl()
    assert statistics.median(small.opens) <= 8
    assert small.busy >= 0.85 * 3


def test_quickFilesDoNotHideTheQueueForPages():
    host = Host(900, 3, lambda number: 0.1 if number % 3 == 0 else 0.001).crawl()
    assert statistics.median(host.opens) <= 8
    assert host.busy >= 0.8 * 3


def test_itBacksOffWhenTheHostLosesWorkers():
    def cost(number):
        if number == 1000:
            host.freeAt[:] = host.freeAt[:3]
        return 0.05

    host = Host(1600, 50, cost)
    host.crawl()
    assert statistics.median(host.opens[500:1000]) > 40
    assert statistics.median(host.opens[1300:]) <= 8


def test_aSlowerPartOfTheSiteGetsItsOwnBaseline():
    host = Host(1500, cost=lambda number: 0.01 if number < 200 else 0.3).crawl()
    assert statistics.median(host.opens[-400:]) > 50


@pytest.mark.parametrize("refusal", [429, 500, 503])
def test_aHostThatRefusesWithoutSlowingLosesNoPage(refusal):
    host = Host(1000, most=20, refusal=refusal).crawl()
    assert (host.stats.downloaded, host.stats.failed) == (1001, 0)
    assert host.refused < 100
    assert host.busy > 8


@pytest.mark.parametrize(
    ("settings", "robots"), [({"delay": 0.5}, ""), ({"rate": 2}, ""), ({}, "User-agent: *\nCrawl-delay: 0.5")]
)
def test_aGivenPaceWins(settings, robots):
    host = Host(40, **{"/robots.txt": robots}).crawl(**settings)
    assert min(later - earlier for (earlier, _), (later, _) in pairwise(host.web.log[1:])) >= 0.499


def test_retryAfterWins():
    asked = iter([Answer(status=429, headers={"Retry-After": "30"}, after=0.01), ""])
    host = Host(500, **{"/200": lambda visit: next(asked)}).crawl()
    refusedAt = next(at for at, visit in host.web.log if visit.url == HOME + "200") + 0.01
    assert [at for at, _ in host.web.log if refusedAt < at < refusedAt + 29.99] == []


def test_aGivenConcurrencyWins():
    assert Host(500).crawl(concurrency=32).web.mostOpen == 32


def test_anotherCrawlsLimitWins():
    web = Host(300).web
    hosts = SharedHosts(web.clock)
    senders = [web.sender([HOME], hosts=hosts, settings={"perHost": each}) for each in (3, "auto")]
    runs = [sender.run() for sender in senders]
    resultOf(runs[0], web.clock)
    assert web.mostOpen == 3


def test_perHostStaysANumber():
    auto = Settings(perHost="auto")
    assert (auto.perHost + 0, auto.concurrency, auto.isPerHostAuto) == (128, 128, True)
    assert replace(auto, retries=0).isPerHostAuto
    fixed = replace(auto, perHost=128)
    assert (fixed.isPerHostAuto, fixed.concurrency) == (False, 32)


@pytest.mark.parametrize(
    ("latency", "settings", "isAdvised"),
    [
        (0.1, {}, True),
        (0.015, {}, False),
        (0.1, {"perHost": 2}, False),
        (0.1, {"perHost": "auto"}, False),
        (0.1, {"delay": 0.01}, False),
    ],
)
def test_theSummarySuggestsAutoWhenLatencyHeldTheCrawlBack(latency, settings, isAdvised):
    web = Host(300, cost=lambda number: latency).web
    sender = web.sender([HOME], settings=settings)
    resultOf(sender.run(), web.clock)
    assert any("--per-host auto" in line for line in Outcome().conclude(sender, None)[1]) == isAdvised
