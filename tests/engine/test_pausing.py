"""A paused crawl sends nothing, and its clock stands still."""

import pytest
from twisted.internet.defer import Deferred
from zope.interface import implementer

from tests.linkcheck.support import inTurn
from tests.support.crawling import HOME, Recorder, webOf
from tests.support.plugins import hooks, onPage
from tests.support.servers import anchors
from walker._util.waiting import sleep
from walker.interfaces import IVisitHolder
from walker.testing import Answer, resultOf

OTHER = "http://other.test/"


def slow(body="", status=200, **headers):
    return Answer(body, status, {name.replace("_", "-"): value for name, value in headers.items()}, after=1)


def crawlWithPause(moment, length):
    """A crawl with retries, redirects, a cookie check, robots.txt twice and a plugin's requests."""
    web, seen = webOf({}), Recorder(HOME)
    web.resources |= {
        HOME: slow(anchors("retried", "moved", "guarded", OTHER)),
        HOME + "robots.txt": slow(),
        HOME + "retried": inTurn(slow(status=503, Retry_After="2"), slow()),
        HOME + "moved": slow(status=301, Location="new"),
        HOME + "guarded": inTurn(slow(status=302, Location="check"), slow()),
        HOME + "check": slow(status=302, Location="guarded", Set_Cookie="a=b"),
        OTHER + "robots.txt": inTurn(slow(status=500), slow()),
        "*": slow(),
    }
    fetching = onPage(lambda page: sender.fetch(HOME + "api"))
    sender = web.sender([HOME], plugins=[fetching, seen], settings={"scope": "any", "maxTime": 60, "idleTimeout": 20})
    web.clock.callLater(moment, sender.pause)
    web.clock.callLater(moment + length, sender.resume)
    return web, seen, resultOf(sender.run(), web.clock)


@pytest.mark.parametrize("moment", [0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5])
def test_nothingIsSentOrLostInAPause(moment):
    web, seen, stats = crawlWithPause(moment, 1000)
    assert [visit.url for at, visit in web.log if moment <= at < moment + 1000] == []
    statuses = {path: result.page.status for path, result in seen.results.items()}
    assert statuses == {"": 200, "retried": 200, "moved": 301, "new": 200, "guarded": 200, "check": 302, OTHER: 200}
    assert (stats.ending, stats.failed, stats.elapsed) == ("exhausted", 0, pytest.approx(web.clock.seconds() - 1000))


def test_theTimeLimitGoesOnFromWhereItWas():
    web = webOf({"*": Answer(after=1000)})
    sender = web.sender([HOME], settings={"maxTime": 5})
    running = sender.run()
    for moment in (2, 101):
        web.clock.callLater(moment, sender.pause)
    for moment in (100, 200):
        web.clock.callLater(moment, sender.resume)
    resultOf(sleep(web.clock, 50), web.clock)
    assert (sender.stats.elapsed, sender.stats.ending) == (2, None)
    assert (resultOf(running, web.clock).ending, sender.stats.elapsed, web.clock.seconds()) == ("max-time", 5, 202)


def test_aCrawlThatStartsPausedWaitsAndSoDoesOneWithNothingLeft():
    web = webOf({"/": ""})
    sender = web.sender([HOME], plugins=[hooks(notifyCrawlExhausted=lambda sender: sender.pause())])
    sender.pause()
    running = sender.run()
    for requests in (0, 2):
        resultOf(sleep(web.clock, 100), web.clock)
        assert (len(web.log), sender.stats.ending) == (requests, None)
        sender.resume()
    assert (resultOf(running, web.clock).ending, sender.stats.elapsed) == ("exhausted", 0)


def test_stoppingAPausedCrawlSendsNothingThatWasHeld():
    def pauseAndFetch(page):
        sender.pause()
        sender.fetch(HOME + "held").addErrback(failures.append)

    web, failures = webOf({"*": ""}), []
    closing = hooks(open=lambda sender: None, close=lambda: sender.fetch(HOME + "sign-out"))
    sender = web.sender([HOME], plugins=[onPage(pauseAndFetch), closing])
    web.clock.callLater(5, sender.stopService)
    resultOf(sender.run(), web.clock)
    assert (web.requested, len(failures)) == ([HOME, HOME + "sign-out"], 1)


def test_aPauseDoesNotUseUpThePatienceWithAHostThatIsDown():
    def page(visit):
        now = web.clock.seconds()
        return Answer(error="connect") if 1 <= now < 1006 else Answer(anchors(*range(5)), after=1)

    web = webOf({"*": page})
    sender = web.sender([HOME])
    web.clock.callLater(2, sender.pause)
    web.clock.callLater(1002, sender.resume)
    stats = resultOf(sender.run(), web.clock)
    assert (stats.downloaded, stats.failed) == (6, 0)


def test_aHeldVisitStaysQueuedWhileOthersGoAhead():
    @implementer(IVisitHolder)
    class Holder:
        def holdVisit(self, visit):
            return release if visit.url == HOME + "a" and not release.called else None

        def notifyOnlyHeld(self):
            release.callback(None)

    web, release = webOf({"/": anchors("a", "b"), "/b": anchors("c"), "*": ""}), Deferred()
    web.crawl([HOME], plugins=[Holder()], settings={"perHost": 1}, strict=True)
    assert web.requested == [HOME + path for path in ("", "b", "c", "a")]


def test_aStartHookThatWaitedCanStillRefuse():
    async def learn(visit):
        await sleep(web.clock, 1)
        known.add(visit.url)

    web, known = webOf({"/": anchors("a"), "*": ""}), set()
    plugin = hooks(notifyDownloadStart=learn, allowVisit=lambda visit: HOME + "a" not in known)
    assert (web.crawl([HOME], plugins=[plugin]).skipped, web.requested) == ({"filter": 1}, [HOME])
