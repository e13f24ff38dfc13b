"""A sender inside a larger program, and the mistakes that are made there."""

import functools

import pytest
from twisted.internet.defer import Deferred, inlineCallbacks
from twisted.logger import capturedLogs, formatEvent
from zope.interface import implementer

from tests.support.crawling import HOME, walk, webOf
from tests.support.plugins import hooks, onPage
from tests.support.servers import anchors
from walker import CrawlFile, WalkerSender
from walker._util.waiting import sleep
from walker.errors import AbortCrawl, PluginError, UsageError
from walker.interfaces import IDownloadEndHook, ILinkFilter
from walker.testing import Answer, resultOf

WIDE = {"/": anchors(*range(40)), "*": Answer(after=1)}


def abort(page):
    raise AbortCrawl("enough")


def test_aServiceThatHasDiedSaysWhyAndTakesNoTargets():
    web = webOf(WIDE)
    sender = web.sender([], plugins=[onPage(abort)])
    sender.startService()
    for waiting in (sender.addTarget(HOME), sender.whenExhausted(), sender.whenEnded()):
        with pytest.raises(AbortCrawl, match="enough"):
            resultOf(waiting, web.clock)
    with pytest.raises(AbortCrawl, match="enough"):
        resultOf(sender.whenExhausted(), web.clock)
    assert (sender.stats.ending, sender.failure.getErrorMessage()) == ("aborted", "enough")
    with pytest.raises(UsageError, match=r"the crawl has ended \(enough\)"):
        sender.addTargets([HOME + "more"])
    sender.startService()
    sender.addTargets([HOME + "more"])
    assert sender.failure is None


def test_aServiceThatHasReachedALimitTakesNoTargets():
    web = webOf(WIDE)
    sender = web.sender([HOME], settings={"maxPages": 2})
    sender.startService()
    assert resultOf(sender.whenEnded(), web.clock).ending == "max-pages"
    with pytest.raises(UsageError, match="it reached max-pages"):
        sender.addTarget(HOME + "more")


def test_runAfterStopServiceIsANewRun():
    web = webOf(WIDE)
    sender, endings = web.sender([HOME]), []
    sender.run().addCallback(lambda stats: endings.append(stats.ending))
    resultOf(sleep(web.clock, 2), web.clock)
    sender.stopService()
    stats = resultOf(sender.run(), web.clock)
    assert (endings, stats.ending, stats.downloaded) == (["stopped"], "exhausted", 41)


def test_aSecondStopCallsOffThatRun():
    web = webOf(WIDE)
    sender = web.sender([HOME])
    sender.startService()
    sender.stopService()
    running = sender.run()
    sender.stopService()
    assert (resultOf(running, web.clock).ending, sender.running) == ("stopped", False)


def test_pagesCanBeLeftAndEnteredAgainAtOnce():
    web, urls = webOf(WIDE), []
    sender = web.sender([HOME])

    async def consume():
        async for page in sender.pages():
            if page.url != HOME:
                break
            page.follow("extra")
        urls.extend([page.url async for page in sender.pages()])

    resultOf(consume(), web.clock)
    assert len(urls) == len(set(urls)) == 41


async def awaiting(stop):
    await stop()


@inlineCallbacks
def yielding(stop):
    yield stop()


@pytest.mark.parametrize("wait", [awaiting, yielding, lambda stop: stop()])
def test_aHookThatWaitsForTheStopDoesNotStallIt(wait):
    web = webOf({"/": ""})
    sender = web.sender([HOME], plugins=[onPage(lambda page: wait(sender.stopService))])
    stats = resultOf(sender.run(), web.clock)
    assert (web.clock.seconds(), stats.ending, stats.downloaded) == (0, "stopped", 1)


def test_aHookThatDoesNotWaitIsToldWhenAllIsClosed():
    web, states = webOf({"/": ""}), []

    def stop(page):
        sender.stopService().addCallback(lambda _: states.append(sender.running))

    sender = web.sender([HOME], plugins=[onPage(stop)])
    resultOf(sender.run(), web.clock)
    assert states == [False]


def test_aStuckHookIsNamedOnce():
    with capturedLogs() as events:
        walk(WIDE, plugins=[onPage(lambda page: None if page.url == HOME else Deferred())], maxTime=30)
    assert list(map(formatEvent, events)) == [f"Mine.notifyDownloadEnd has not returned after 10 s on {HOME}0"]


def test_aStrictCrawlFailsWithAHooksAssertion():
    def check(page):
        assert page.title == "Shop"

    with pytest.raises(AssertionError, match="Shop"):
        webOf(WIDE).crawl([HOME], plugins=[onPage(check)], strict=True)


def decorated(function):
    return functools.wraps(function)(lambda *arguments: function(*arguments))


def yieldsItems(page):
    yield {"title": page.title}


async def yieldsItemsLater(page):
    yield {"title": page.title}


async def refuses(*arguments):
    return False


@pytest.mark.parametrize(
    ("plugin", "words"),
    [
        (onPage(yieldsItems), r"call page.emit\(item\)"),
        (onPage(yieldsItemsLater), r"call page.emit\(item\)"),
        (onPage(decorated(yieldsItems)), r"call page.emit\(item\)"),
        (onPage(decorated(yieldsItemsLater)), r"call page.emit\(item\)"),
        (hooks(allowLink=decorated(refuses)), "must answer at once"),
        (hooks(allowVisit=decorated(refuses)), "must answer at once"),
        (hooks(isLoop=decorated(refuses)), "must answer at once"),
        (hooks(rewriteURL=decorated(refuses)), "must answer at once"),
        (hooks(notifyLinkSkipped=decorated(refuses)), "must answer at once"),
        (implementer(ILinkFilter)(type("Mine", (), {"allowLink": decorated(refuses)}))(), "must answer at once"),
        (hooks(notifyItem=lambda item: None), r"must be possible to call notifyItem\(item, page\)"),
        (hooks(write=refuses), "must be a plain method"),
        (CrawlFile("crawl.db"), "pass it as frontier="),
        (type("Mine", (), {"notify_download_end": abort})(), "did you mean notifyDownloadEnd"),
        (type("Mine", (), {"write": abort})(), r"add @implementer\(IOutput\)"),
        (implementer(IDownloadEndHook)(type("Mine", (), {"notifyDownloadEnded": abort}))(), "Ended misspelt"),
    ],
)
def test_aMistakeInAPluginSaysWhatToWrite(plugin, words):
    with pytest.raises(PluginError, match=words):
        webOf({"*": anchors("a", "mailto:a@b")}).crawl([HOME], plugins=[plugin], strict=True)


def test_aDecoratedAsyncFilterAllowsNothing():
    with capturedLogs():
        assert walk(WIDE, plugins=[hooks(allowLink=decorated(refuses))]).paths == ["/"]


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("notifyDownloadFail", "did you mean notifyDownloadFailed"),
        ("notifyItems", "did you mean notifyItem"),
        ("notifyItem", r"add @implementer\(IItemHook\)"),
        ("close", r"add @implementer\(ILifecycle\)"),
    ],
)
def test_aMethodThatMayBeAMistakeOrAHelperIsWarnedOf(method, words):
    plugin = onPage(lambda page: None)
    setattr(type(plugin), method, abort)
    with pytest.warns(UserWarning, match=words):
        walk({"/": ""}, plugins=[plugin])


@pytest.mark.filterwarnings("error")
def test_anOrdinaryHelperIsNot():
    plugin = onPage(lambda page: None)
    for name in ("notifySlack", "allowed", "notify", "download", "parseItem", "allowList"):
        setattr(type(plugin), name, abort)
    assert walk({"/": ""}, plugins=[plugin]).paths == ["/"]


def test_anItemThatIsReturnedIsWarnedOf():
    with pytest.warns(UserWarning, match="returns is ignored: call page.emit"):
        walk({"/": ""}, plugins=[onPage(lambda page: {"title": page.title})])


def test_aMistakeInTheArgumentsSaysWhatToWrite():
    web = webOf(WIDE)
    with pytest.raises(UsageError, match=r"WalkerSender\(reactor, urls\)"):
        WalkerSender([HOME])
    with pytest.raises(UsageError, match="no setting 'max_depth': did you mean maxDepth"):
        web.sender([HOME], settings={"max_depth": 0})
    with pytest.raises(PluginError, match=r"plugins=\[MyPlugin"):
        web.sender([HOME], plugins=onPage(abort))
    assert web.crawl([HOME], settings={"maxDepth": 0}).downloaded == 1
