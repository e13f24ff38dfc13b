from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from twisted.application.service import IService
from twisted.internet.defer import CancelledError, Deferred
from zope.interface import implementer

from tests.support.crawling import HOME, Recorder, onReactor, walk, webOf
from tests.support.processes import waitFor
from tests.support.servers import anchors, silence
from walker import Link, Page, Settings, WalkerSender
from walker._util.waiting import sleep
from walker.errors import UsageError
from walker.interfaces import ICollector, ICrawlExhaustedHook, IDownloadEndHook, ILinkParser
from walker.testing import Answer, resultOf

WIDE = {"/": anchors(*map(str, range(40))), "*": Answer(after=1)}


def test_eachURLOnceWithoutItsFragmentAndWithItsQuery():
    seen = walk({"/": anchors("a#x", "a#y", "a?q=1", "#top"), "*": anchors("/", "/a", "/b")})
    assert seen.paths == ["/", "/a", "/a?q=1", "/b"]
    assert (seen.records["/b"]["depth"], seen.records["/b"]["parent"]) == (2, HOME + "a")
    assert (seen.stats.downloaded, seen.stats.failed, seen.stats.finished) == (4, 0, True)


def test_aSlowPageHoldsUpNothing():
    seen = walk({"/": anchors("slow", "a"), "/slow": Answer(after=20), "/a": anchors("b"), "/b": ""})
    assert list(seen.records) == ["/", "/a", "/b", "/slow"]


def test_manyDownloadsAreOpenAtOnce():
    assert walk(WIDE, perHost=50, concurrency=9).web.mostOpen == 9


@given(st.lists(st.tuples(st.sets(st.integers(0, 11), max_size=3), st.integers(0, 5)), min_size=12, max_size=12))
def test_underADepthLimitTimingDecidesNothing(graph):
    depths, level = {}, {0}
    for depth in range(4):
        depths |= dict.fromkeys(level, depth)
        level = {child for page in level for child in graph[page][0]} - depths.keys()
    pages = {f"/{number}": Answer(anchors(*links), after=delay) for number, (links, delay) in enumerate(graph)}
    records = walk(pages, [HOME + "0"], maxDepth=3, concurrency=3).records
    assert {int(path[1:]): record["depth"] for path, record in records.items()} == depths


@pytest.mark.parametrize(
    ("limit", "ending", "downloaded"),
    [({"maxPages": 7}, "max-pages", 7), ({"maxTime": 2.5}, "max-time", 13), ({"idleTimeout": 0.5}, "idle", 1)],
)
def test_limits(limit, ending, downloaded):
    stats = walk(WIDE, **limit).stats
    assert (stats.ending, stats.downloaded, stats.queued, stats.finished) == (
        ending,
        downloaded,
        41 - downloaded,
        False,
    )


def test_pauseLetsOpenRequestsEndAndStartsNone():
    web = webOf(WIDE)
    sender = web.sender([HOME], settings=Settings(idleTimeout=5))
    done = sender.run()
    resultOf(sleep(web.clock, 0.5), web.clock)
    sender.pause()
    resultOf(sleep(web.clock, 100), web.clock)
    assert (len(web.requested), sender.stats.downloaded) == (7, 7)
    sender.resume()
    assert resultOf(done, web.clock).downloaded == 41


@pytest.mark.parametrize("steps", range(0, 24, 2))
def test_stoppingAtAnyMomentLosesNothingAndLeavesNothing(steps):
    web, seen = webOf({**WIDE, "/3": Answer.redirect("/new"), "/4": Answer(status=503)}), Recorder()
    sender = web.sender([HOME], plugins=[seen])
    sender.startService()
    for _ in range(steps):
        call = web.clock.calls.pop(0)  # one at a time, to stop between those of one instant
        web.clock.rightNow, call.called = call.getTime(), True
        call.func(*call.args, **call.kw)
    resultOf(sender.stopService(), web.clock)
    assert (web.clock.getDelayedCalls(), web.open, sender.running) == ([], 0, False)
    resultOf(sender.run(), web.clock)
    assert len(seen.results) == 42


def test_cancellingHangsUpRealSockets(serve):
    site = serve({"/": anchors("a", "b"), "*": silence})

    async def main(reactor):
        done = WalkerSender(reactor, [site.url]).run()
        while site.open < 2:
            await sleep(reactor, 0.01)
        done.cancel()
        with pytest.raises(CancelledError):
            await done

    onReactor(main)
    waitFor(lambda: not site.sockets)


def test_aHookThatHangsCannotHoldUpAStop():
    @implementer(IDownloadEndHook)
    class Hangs:
        def notifyDownloadEnd(self, page):
            return Deferred()

    stats = walk(WIDE, plugins=[Hangs()], maxTime=1).stats
    assert (stats.ending, stats.elapsed, stats.pluginErrors) == ("max-time", 6, 0)


def test_asAServiceItStaysUpForMoreTargets():
    web = webOf({"*": ""})
    sender = web.sender([HOME])
    assert IService.providedBy(sender)
    sender.startService()
    assert resultOf(sender.whenExhausted(), web.clock).downloaded == 1
    sender.addTargets(["other.test"])
    assert resultOf(sender.whenExhausted(), web.clock).downloaded == 2
    assert resultOf(sender.stopService(), web.clock).finished
    assert web.requested == [HOME, "https://other.test/"]


def test_twoSendersShareNothing():
    web = webOf(WIDE)
    runs = [web.sender([HOME]).run() for _ in range(2)]
    assert [resultOf(run, web.clock).downloaded for run in runs] == [41, 41]


def test_pagesKeepsPaceWithItsConsumerAndStopsWithIt():
    web = webOf(WIDE)
    sender = web.sender([HOME])

    async def take(count):
        urls = []
        async for page in sender.pages():
            urls.append(page.url)
            await sleep(web.clock, 60)
            if len(urls) == count:
                break
        return urls

    assert len(resultOf(take(3), web.clock)) == 3
    assert resultOf(sender.whenExhausted(), web.clock).ending == "stopped"
    assert len(web.requested) < 12
    assert web.clock.getDelayedCalls() == []
    sender = web.sender([HOME])
    assert len(resultOf(take(None), web.clock)) == 41


def test_theCollectorAndParserCanBeSwapped():
    @implementer(ICollector, ILinkParser)
    class Lists:
        def collect(self, visit):
            return Page(visit.url, body="a b#c" if visit.url == HOME else "", extra={"mine": 1})

        def parse(self, page):
            return [Link(word) for word in page.source.split()]

    web, seen, part = webOf({}), Recorder(HOME), Lists()
    resultOf(WalkerSender(web.clock, [HOME], plugins=[seen], collector=part, parser=part).run(), web.clock)
    assert {path: each.page.extra for path, each in seen.results.items()} == {
        name: {"mine": 1} for name in ("", "a", "b")
    }


@pytest.mark.parametrize("target", ["", "ftp://site.test/", "http://", "./folder", "two words", "mailto:a@site.test"])
def test_aWrongTargetIsRefused(target):
    with pytest.raises(UsageError):
        webOf({}).sender([target])


@pytest.mark.parametrize(
    "wrong",
    [{"maxDepth": -1}, {"concurrency": 0}, {"timeout": float("nan")}, {"exclude": "("}, {"headers": {"A": "b\nC: d"}}],
)
def test_aWrongSettingIsRefusedByName(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        Settings(**wrong)


@pytest.mark.parametrize("way", ["returns the stop", "swallows the cancellation"])
def test_anExhaustedHookCannotHoldUpAStop(way):
    @implementer(ICrawlExhaustedHook)
    class Stubborn:
        async def notifyCrawlExhausted(self, sender):
            for _ in range(3):
                with suppress(Exception):
                    await (sender.stopService() if way == "returns the stop" else Deferred())

    assert walk({"/": ""}, plugins=[Stubborn()], maxTime=5).stats.ending in ("stopped", "max-time")


def test_aStartThatComesWhileStoppingIsNotLost():
    web = webOf(WIDE)
    sender = web.sender([HOME])
    sender.startService()
    sender.stopService()
    sender.startService()
    assert resultOf(sender.whenExhausted(), web.clock).downloaded == 41
