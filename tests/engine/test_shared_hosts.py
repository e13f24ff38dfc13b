"""Two crawls of one host, on a fake clock."""

from itertools import pairwise

from twisted.internet.defer import gatherResults

from tests.daemon.support import manyPages
from tests.support.crawling import HOME, webOf
from walker import Settings, SharedHosts
from walker.testing import Answer
from walker.testing.web import resultOf


def crawlsOf(routes, *settings):
    web = webOf({"*": Answer("page", after=0.1), "/": manyPages(12)["/"], **routes})
    hosts, senders = SharedHosts(web.clock), []
    for each in settings:
        senders.append(web.sender([HOME], hosts=hosts, settings=Settings(**each)))
    return web, hosts, senders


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
    times = runAll(web, senders)
    assert leastGap(times[:36]) >= 2  # after that the slowest crawl may have ended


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
    web, _, (slow, quick) = crawlsOf({}, {"delay": 50, "ignoreRobots": True}, {"ignoreRobots": True})
    slow.run()
    finishing = quick.run()
    web.clock.pump([1] * 5)
    slow.pause()
    assert resultOf(finishing, web.clock).downloaded == 13
    assert (web.clock.seconds() < 10, slow.stats.downloaded) == (True, 1)


def test_stopped_crawls_leave_no_timer():
    web, _, senders = crawlsOf({}, {"delay": 5}, {})
    for sender in senders:
        sender.run()
    web.clock.pump([1] * 12)
    resultOf(gatherResults([sender.stopService() for sender in senders]), web.clock)
    assert web.clock.getDelayedCalls() == []


def test_the_rate_holds_after_another_crawls_pause():
    answers = iter([Answer(status=429, headers={"Retry-After": "20"})])
    web, hosts, (told,) = crawlsOf({"/robots.txt": lambda visit: next(answers, "")}, {"maxPages": 1})
    other = web.sender([HOME + f"x{n}" for n in range(8)], hosts=hosts, settings=Settings(rate=1, ignoreRobots=True))
    resultOf(gatherResults([told.run(), other.run()]), web.clock)
    times = [at for at, visit in web.log if "/x" in visit.url]
    assert (leastGap(times) >= 0.99, times[-1] > 20) == (True, True)


def test_a_long_retry_after_to_one_crawl_keeps_the_other_away():
    web, _, (told, other) = crawlsOf({"/": Answer(status=429, headers={"Retry-After": "3600"})}, {}, {})
    resultOf(told.run(), web.clock)
    asked = len(web.log)
    assert resultOf(other.run(), web.clock).failed == 1
    assert len(web.log) == asked


def test_a_crawls_delay_ends_with_it():
    web, _, (slow, quick) = crawlsOf({}, {"delay": 500}, {})
    slow.run()
    web.clock.pump([1] * 5)
    resultOf(slow.stopService(), web.clock)
    resultOf(quick.run(), web.clock)
    assert web.clock.seconds() < 10
