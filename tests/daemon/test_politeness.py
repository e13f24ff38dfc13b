"""Two crawls of one host, on a fake clock."""

from itertools import pairwise

from twisted.internet.defer import gatherResults

from tests.daemon.support import manyPages
from tests.support.crawling import HOME, webOf
from walker import Settings
from walker.daemon.politeness import Gates, Politeness
from walker.testing import Answer
from walker.testing.web import resultOf


def crawlsOf(routes, *settings):
    web = webOf({"*": Answer("page", after=0.1), "/": manyPages(12)["/"], **routes})
    gates, senders = Gates(web.clock), []
    for each in settings:
        politeness = Politeness(gates)
        politeness.sender = web.sender([HOME], plugins=[politeness], settings=Settings(**each))
        senders.append(politeness.sender)
    return web, gates, senders


def runAll(web, senders):
    stats = resultOf(gatherResults([sender.run() for sender in senders]), web.clock)
    assert [each.downloaded for each in stats] == [13] * len(senders)
    return [at for at, visit in web.log if visit.kind != "robots"]


def leastGap(times):
    return round(min(later - earlier for earlier, later in pairwise(times)), 3)


def test_the_lowest_limit_on_open_requests_holds_for_all():
    web, _, senders = crawlsOf({}, {"perHost": 2}, {"perHost": 6})
    runAll(web, senders)
    assert web.mostOpen == 2


def test_the_longest_delay_holds_for_all():
    web, _, senders = crawlsOf({}, {"delay": 2}, {"delay": 1}, {})
    assert leastGap(runAll(web, senders)) >= 2


def test_a_crawl_delay_that_one_crawl_reads_holds_for_one_that_ignores_it():
    web, _, senders = crawlsOf({"/robots.txt": "User-agent: *\nCrawl-delay: 3"}, {}, {"ignoreRobots": True})
    assert leastGap(runAll(web, senders)[1:]) >= 3


def test_a_retry_after_to_one_crawl_pauses_the_other():
    answers = iter([Answer(status=429, headers={"Retry-After": "100"}, after=0.1)])
    web, _, senders = crawlsOf({"/p3": lambda visit: next(answers, "page")}, {"perHost": 1}, {"perHost": 1})
    times = runAll(web, senders)
    told = next(at for at, visit in web.log if visit.url.endswith("/p3"))
    assert not [at for at in times if told < at < told + 100]


def test_a_paused_crawl_neither_asks_nor_holds_the_other_up():
    web, gates, (slow, quick) = crawlsOf({}, {"delay": 50, "ignoreRobots": True}, {"ignoreRobots": True})
    slow.run()
    finishing = quick.run()
    web.clock.pump([1] * 5)
    slow.pause()
    gates.wake()
    assert resultOf(finishing, web.clock).downloaded == 13
    assert (web.clock.seconds() < 10, slow.stats.downloaded) == (True, 1)


def test_stopped_crawls_leave_no_timer_and_no_gate():
    web, gates, senders = crawlsOf({}, {"delay": 5}, {})
    for sender in senders:
        sender.run()
    web.clock.pump([1] * 12)
    resultOf(gatherResults([sender.stopService() for sender in senders]), web.clock)
    assert web.clock.getDelayedCalls() == []
    web.clock.advance(5)
    for sender in senders:
        gates.part(sender)
    assert len(gates) == 0
