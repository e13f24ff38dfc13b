import re

import pytest
from twisted.internet.defer import succeed
from twisted.logger import capturedLogs, formatEvent
from zope.interface import implementer

from tests.support.crawling import HOME, walk, webOf
from tests.support.servers import anchors
from walker import Refusal, interfaces
from walker._util.waiting import sleep
from walker.errors import AbortCrawl, PluginError
from walker.testing import Answer


def plugin(*provides, **methods):
    return implementer(*provides)(type("Mine", (), {name: staticmethod(each) for name, each in methods.items()}))()


def test_everyHookIsCalledInOrderAndAwaited():
    web, calls = webOf({"/": anchors("gone", "no", "loop")}), []

    def noting(name, verdict=None):
        def plain(subject=None, *more):
            calls.append(f"{name} {getattr(subject, 'url', HOME).removeprefix(HOME)}".strip())
            return verdict and verdict(subject.url)

        async def slow(*arguments):
            await sleep(web.clock, 1)
            plain(*arguments)

        return plain if verdict else slow

    mine = plugin(
        *(interfaces.ILifecycle, interfaces.IDownloadStartHook, interfaces.IDownloadEndHook, interfaces.ILinkFilter),
        *(interfaces.ILoopPreventer, interfaces.ILinkSkippedHook, interfaces.IDownloadFailedHook),
        interfaces.ICrawlExhaustedHook,
        open=noting("open"),
        notifyDownloadStart=noting("start"),
        notifyDownloadEnd=noting("end"),
        allowLink=noting("allow", lambda url: not url.endswith("no")),
        isLoop=noting("isLoop", lambda url: url.endswith("loop")),
        notifyLinkSkipped=noting("skipped", bool),
        notifyDownloadFailed=noting("failed"),
        notifyCrawlExhausted=noting("exhausted"),
        close=noting("close"),
    )
    seen = walk(web, plugins=[mine])
    assert calls == [
        *("open", "start", "end", "allow gone", "isLoop gone", "allow no", "allow loop", "isLoop loop"),
        *("skipped no", "skipped loop", "start gone", "failed gone", "exhausted", "close"),
    ]
    assert [(skip.reason, skip.rule, skip.parent) for skip in seen.skips] == [
        ("filter", "Mine", HOME),
        ("loop", "Mine", HOME),
    ]


def test_aRefusalDoesNotMarkALinkSeen():
    picky = plugin(interfaces.ILinkFilter, allowLink=lambda link, page: link.text != "no" or Refusal("it says no"))
    seen = walk({"/": "<a href=x>no</a><a href=a>yes</a>", "/a": "<a href=x>yes</a>", "/x": ""}, plugins=[picky])
    assert seen.records["/x"]["parent"] == HOME + "a"
    assert seen.stats.skippedBy == {"filter": {"it says no": 1}}


def test_theFailedHookGetsTheErrorAndThePage():
    errors = {}
    hook = plugin(
        interfaces.IDownloadFailedHook,
        notifyDownloadFailed=lambda visit, failure: errors.update({visit.url: failure.value}),
    )
    walk(
        {"/": anchors("a", "b"), "/a": Answer("<title>Gone</title>", 410), "/b": Answer(error="timeout")},
        plugins=[hook],
    )
    assert (errors[HOME + "a"].error, errors[HOME + "a"].page.title) == (None, "Gone")
    assert (errors[HOME + "b"].error, errors[HOME + "b"].page) == ("timeout", None)


def test_theExhaustedHookMayAddTargets():
    more = plugin(
        interfaces.ICrawlExhaustedHook, notifyCrawlExhausted=lambda sender: sender.addTargets([HOME + "more"])
    )
    assert walk({"*": ""}, plugins=[more]).paths == ["/", "/more"]


def test_anExceptionIsLoggedAndCountedAndTheCrawlGoesOn():
    faulty = plugin(
        interfaces.IDownloadEndHook,
        interfaces.ILinkFilter,
        notifyDownloadEnd=lambda page: 1 / (page.url != HOME),
        allowLink=lambda link, page: 1 / ("{" not in link.url),
    )
    with capturedLogs() as events:
        seen = walk({"/": anchors("a", "?{b}"), "*": ""}, plugins=[faulty])
    assert list(map(formatEvent, events)) == [f"Mine failed on {HOME}", f"Mine failed on {HOME}?{{b}}"]
    assert (seen.paths, seen.stats.pluginErrors) == (["/", "/a"], 2)


class Undecided:
    def __bool__(self):
        raise ValueError("as an array's truth does")


@pytest.mark.parametrize("verdict", [Undecided(), succeed(True)])
def test_aVerdictThatIsNeitherYesNorNoCostsOnlyItsLink(verdict):
    faulty = plugin(interfaces.ILinkFilter, allowLink=lambda link, page: link.url.endswith("a") or verdict)
    with capturedLogs():
        seen = walk({"/": anchors("b", "a"), "*": ""}, plugins=[faulty])
    assert (seen.paths, seen.stats.pluginErrors) == (["/", "/a"], 1)


def test_abortCrawlStopsItAndStillClosesEverything():
    closed = []

    def abort(page):
        raise AbortCrawl("enough")

    mine = plugin(
        interfaces.IDownloadEndHook,
        interfaces.ILifecycle,
        notifyDownloadEnd=abort,
        open=id,
        close=lambda: closed.append(1),
    )
    web = webOf({"*": anchors("a")})
    with pytest.raises(AbortCrawl, match="enough"):
        walk(web, plugins=[mine])
    assert (web.requested, closed) == ([HOME], [1])


def test_aPluginThatCannotOpenPreventsTheCrawl():
    web = webOf({"*": ""})
    with pytest.raises(AbortCrawl, match="Mine could not open: ZeroDivisionError"):
        walk(web, plugins=[plugin(interfaces.ILifecycle, open=lambda sender: 1 / 0, close=list)])
    assert web.log == []


async def asynchronous(link, page):
    return True


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (plugin(interfaces.ILinkFilter), r"Mine does not provide ILinkFilter: it lacks allowLink\(link, page\)"),
        (plugin(interfaces.ILinkFilter, allowLink=lambda link: True), "ILinkFilter.*allowLink"),
        (plugin(interfaces.ILinkFilter, allowLink=asynchronous), "allowLink must be a plain method"),
        (plugin(notifyDownloadEnd=print), r"add @implementer\(IDownloadEndHook\)"),
        (plugin(interfaces.IDownloadEndHook, notifyDownloadEnd=lambda page: (yield)), "would never run"),
        (plugin(), "provides no interface"),
        (type(plugin()), "is a class"),
        (webOf({}), "pass it as collector="),
    ],
)
def test_aWrongPluginIsRefusedWithWhatIsMissing(wrong, words):
    with pytest.raises(PluginError, match=words):
        webOf({}).sender([HOME], plugins=[wrong])


def test_aFilterThatOnlyEverReturnsNoneIsNamed(recwarn):
    pages = {"/": anchors("a", "b"), "*": ""}
    searching = plugin(interfaces.ILinkFilter, allowLink=lambda link, page: re.search("b$", link.url))
    assert (walk(pages, plugins=[searching]).paths, list(recwarn)) == (["/", "/b"], [])
    forgetful = plugin(interfaces.ILinkFilter, allowLink=lambda link, page: False if link.url.endswith("a") else None)
    assert walk(pages, plugins=[forgetful]).paths == ["/"]
    assert [str(each.message) for each in recwarn] == [
        "Mine.allowLink returned None and allowed no URL: does it lack `return True`?"
    ]


def test_aMemoryWebKeepsToTheTimeoutAndTheSizeLimit():
    pages = {
        "/": anchors("slow", "late", "big"),
        "/slow": Answer(after=4),
        "/late": Answer(after=999),
        "/big": "x" * 999,
    }
    records = walk(pages, timeout=5, retries=0, maxSize=500).records
    assert {path: each["error"] for path, each in records.items() if each["error"]} == {
        "/late": "timeout",
        "/big": "too-large",
    }
    assert (records["/slow"]["elapsed"], records["/late"]["elapsed"]) == (4, 5)
