"""Hooks that wait for the crawl, or ask it to wait."""

import asyncio

import pytest
from twisted.internet.defer import gatherResults, inlineCallbacks
from twisted.logger import capturedLogs, formatEvent
from zope.interface import implementer

import walker
from tests.support.crawling import HOME, Recorder, crawl, walk, webOf
from tests.support.plugins import hooks, onPage
from tests.support.servers import anchors
from walker import CrawlFile, Request, Visit
from walker._util.waiting import sleep
from walker.errors import AbortCrawl, RetryLater
from walker.interfaces import ICollectorWrapper, ILifecycle
from walker.testing import Answer, resultOf

MORE = HOME + "more"
SITE = {"/": anchors("gone"), "/more": anchors("deeper"), "/deeper": ""}


def returning(ask, clock):
    return ask()


async def awaiting(ask, clock):
    await sleep(clock, 0)
    return await ask()


@inlineCallbacks
def yielding(ask, clock):
    return (yield ask())


def chaining(ask, clock):
    return sleep(clock, 0).addCallback(lambda _: ask())


async def gathering(ask, clock):
    return (await gatherResults([ask(), ask()]))[0]


STYLES = [returning, awaiting, yielding, chaining, gathering]
HOOKS = [
    *("open", "notifyTarget", "notifyDownloadStart", "notifyDownloadEnd", "notifyItem", "notifyDownloadFailed"),
    *("write", "notifyCrawlExhausted", "close"),
]


def crawlWaiting(method, style, ask, **settings):
    """Crawl with a hook that waits, at its first call, for ``ask(sender)``. Returns the web and the stats."""
    web, asked, answers = webOf(SITE), [], []

    def hook(*arguments):
        if not asked:
            asked.append(True)
            return style(lambda: ask(sender).addCallback(lambda stats: answers.append(stats) or stats), web.clock)
        return None

    plugins = [onPage(lambda page: page.emit({})), hooks(**{"open": lambda sender: None, method: hook})]
    sender = web.sender([HOME], plugins=plugins, settings=settings, strict=True)
    with capturedLogs() as events:
        stats = resultOf(sender.run(), web.clock)
    assert (len(answers) > 0, events, web.clock.seconds(), web.clock.getDelayedCalls()) == (True, [], 0, [])
    return web, stats


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("method", HOOKS[:-1])
def test_aHookMayWaitForATarget(method, style):
    for settings in ({}, {"perHost": 1}, {"concurrency": 1}, {"maxDepth": 5}):
        web, stats = crawlWaiting(method, style, lambda sender: sender.addTarget(MORE), **settings)
        assert (sorted(web.requested), stats.ending) == ([HOME, HOME + "deeper", HOME + "gone", MORE], "exhausted")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("method", HOOKS)
def test_aHookMayWaitForTheEnd(method, style):
    for name in ("whenExhausted", "whenEnded", "run"):
        _, stats = crawlWaiting(method, style, lambda sender, name=name: getattr(sender, name)())
        assert (stats.downloaded, stats.ending) == (1, "exhausted")
    _, stats = crawlWaiting(method, style, lambda sender: sender.stopService())
    assert stats.ending == ("exhausted" if method == "close" else "stopped")


def test_closeMayWaitForATargetThatTheNextRunTakes():
    web, stats = crawlWaiting("close", awaiting, lambda sender: sender.addTarget(MORE))
    assert (stats.ending, MORE in web.requested) == ("exhausted", False)


@pytest.mark.parametrize(
    ("method", "settings", "figures"),
    [
        ("notifyCrawlExhausted", {"concurrency": 1}, (2, "exhausted")),
        ("notifyDownloadEnd", {}, (2, "exhausted")),
        ("notifyDownloadEnd", {"perHost": 1}, (0, None)),
        ("open", {}, (0, None)),
    ],
)
def test_aHookIsLetGoEarlyOnlyIfItIsInTheWay(method, settings, figures):
    got = []

    async def noting(ask, clock):
        stats = await ask()
        got.append((stats.downloaded, stats.ending))

    crawlWaiting(method, noting, lambda sender: sender.addTarget(MORE), **settings)
    assert got == [figures]


def test_aCallbackThatAHookLeavesBehindGetsTheRealEnd():
    web, got = webOf(SITE), []

    async def opening(sender):
        for waiting in (sender.addTarget(MORE), sender.whenEnded()):
            waiting.addBoth(lambda stats: got.append((stats.downloaded, stats.ending)))
        await sleep(web.clock, 5)

    walk(web, plugins=[hooks(open=opening)])
    assert got == [(2, "exhausted"), (3, "exhausted")]


def test_everyPageMayWaitForATargetOfItsOwn():
    web = webOf({"/": anchors(*range(20)), "*": Answer(after=1)})
    adding = onPage(lambda page: sender.addTarget(page.url + "x") if page.depth else None)
    sender = web.sender([HOME], plugins=[adding])
    assert resultOf(sender.run(), web.clock).downloaded == 41


@pytest.mark.parametrize("method", ["open", "notifyDownloadEnd", "notifyCrawlExhausted"])
def test_aHookMayWaitInAStoredCrawl(serve, method):
    site, senders, asked = serve({"/more": anchors("deeper"), "*": "page"}), [], []

    def hook(argument):
        senders.append(argument)
        return None if asked else asked.append(True) or senders[0].addTarget(site.url + "more")

    plugin = hooks(**{"open": senders.append, method: hook})
    seen = crawl(site.url, plugins=[plugin], frontier=CrawlFile("site.db"), perHost=1)
    assert (set(seen.results), seen.stats.ending) == ({"/", "/more", "/deeper"}, "exhausted")


def test_anExhaustedHookMayWaitPastAPageLimit():
    _, stats = crawlWaiting("notifyCrawlExhausted", awaiting, lambda sender: sender.addTarget(MORE), maxPages=3)
    assert (stats.ending, stats.queued) == ("max-pages", 1)


def test_eachExhaustedHookFindsTheQueueEmptyAndIsToldAfterTheLastPage():
    web, urls, counts = webOf({"*": ""}), [HOME + "a", HOME + "b"], []
    feeder = hooks(notifyCrawlExhausted=lambda sender: sender.addTargets(urls.pop()) if urls else None)
    walk(web, plugins=[feeder, hooks(notifyCrawlExhausted=lambda sender: counts.append(len(web.requested)))])
    assert counts == [2, 3]


def test_theBodyOfALoopOverPagesMayWaitForATarget():
    web = webOf(SITE)
    sender = web.sender([HOME])

    async def consume():
        async for _ in sender.pages():
            await sender.addTarget(MORE)

    resultOf(consume(), web.clock)
    assert (sender.stats.downloaded, sender.stats.ending) == (3, "exhausted")


@pytest.mark.parametrize("method", ["open", "notifyCrawlExhausted"])
def test_anAsyncioHookMayGatherTargets(serve, method):
    site = serve({"*": "page"})

    async def add(sender):
        await asyncio.gather(*(sender.addTarget(site.url + name) for name in "ab"))

    assert walker.crawl(site.url, plugins=[hooks(**{method: add})], strict=True).run().downloaded == 3


def test_aWrapperMayFetchATokenForRobotsTxt():
    @implementer(ICollectorWrapper, ILifecycle)
    class Signing:
        token = None

        def wrapCollector(self, collector):
            self.inner = collector
            return self

        def open(self, sender):
            self.sender = sender

        def close(self):
            pass

        async def collect(self, visit):
            if visit.kind != "token" and self.token is None:
                self.token = await self.sender.fetch(Visit(HOME + "token", kind="token"))
            return await self.inner.collect(visit)

    assert walk({"*": ""}, plugins=[Signing()]).paths == ["/token", "/"]


def failing(times, web, calls):
    def hook(*arguments):
        calls.append(web.clock.seconds())
        if len(calls) <= times:
            raise RetryLater(3) from ConnectionError("it is down")

    return hook


@pytest.mark.parametrize("method", ["open", "notifyTarget", "notifyCrawlExhausted", "close"])
def test_aHookWithNoPageIsCalledAgainAfterRetryLater(method):
    web, calls = webOf(SITE), []
    stats = walk(web, plugins=[hooks(**{"open": lambda sender: None, method: failing(4, web, calls)})]).stats
    assert (calls, stats.ending, stats.downloaded, stats.pluginErrors) == ([0, 3, 6, 9, 13], "exhausted", 1, 0)


def test_butNotForEver():
    web, calls = webOf(SITE), []
    with pytest.raises(AbortCrawl, match=r"gave up on Mine.notifyTarget: .* ConnectionError: it is down"):
        walk(web, plugins=[hooks(notifyTarget=failing(99, web, calls))])
    assert len(calls) == 8


def test_retryLaterWhereNothingCanWaitIsAPluginsErrorAndNoAbort():
    web = webOf({"/robots.txt": "User-agent: *\nCrawl-delay: 1", "/": anchors("a"), "/a": ""})
    walk(web, frontier=CrawlFile("site.db"), maxPages=1)
    plugin = hooks(notifyFact=failing(1, web, []), notifyPace=failing(1, web, []))
    with capturedLogs() as events:
        stats = walk(web, plugins=[plugin], frontier=CrawlFile("site.db")).stats
    assert (stats.ending, stats.pluginErrors) == ("exhausted", 2)
    assert formatEvent(events[-1]) == "Mine failed on site.test"


def test_aTargetThatIsAddedJustBeforeAStopIsKept():
    def last(page):
        sender.addTargets([MORE])
        sender.stopService()

    web = webOf(SITE)
    sender = web.sender([HOME], plugins=[onPage(last)], frontier=CrawlFile("site.db"))
    resultOf(sender.run(), web.clock)
    assert set(walk(web, frontier=CrawlFile("site.db")).results) == {"/gone", "/more", "/deeper"}


@pytest.mark.parametrize("moment", [1, 3])
def test_aStopLetsAPOSTThatWasSentFinishSoThatItIsNotSentAgain(moment):
    web, seen = webOf({"/buy": Answer("", 303, {"Location": "done"}, after=2), "/done": Answer(after=2)}), Recorder()
    sender = web.sender([], plugins=[seen])
    sender.addTarget(HOME + "buy", request=Request("POST"))
    web.clock.callLater(moment, sender.stopService)
    for _ in range(2):
        resultOf(sender.run(), web.clock)
    assert web.requested == list(seen.results) == [HOME + "buy", HOME + "done"]


@pytest.mark.parametrize("style", STYLES)
def test_aHookThatWaitsForAnotherCrawlWaitsToItsEnd(style):
    web, endings = webOf({"*": Answer(after=1)}), []

    def runAnother():
        return web.sender([MORE]).run().addCallback(lambda stats: endings.append(stats.ending))

    def opening(sender):
        sender.whenEnded()
        return style(runAnother, web.clock)

    walk(web, plugins=[hooks(open=opening)])
    assert (set(endings), web.requested[-1]) == ({"exhausted"}, HOME)
