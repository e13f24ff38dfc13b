"""Every request goes through one fetcher, whoever makes it."""

from itertools import pairwise

import pytest
from treq.client import HTTPClient
from twisted.internet import defer
from twisted.internet.defer import Deferred
from twisted.web.client import Agent
from zope.interface import implementer

from tests.linkcheck.support import AWAY, checked, inTurn, verdicts
from tests.support.crawling import HOME, onReactor, walk, webOf
from tests.support.servers import anchors, reply
from walker import (
    CrawlFile,
    HTTPCollector,
    JSONLinesOutput,
    Link,
    Page,
    Renderer,
    Request,
    Settings,
    StoredCrawl,
    Visit,
    check,
)
from walker.errors import DownloadError, RequestRefused, SiteIsDown, UsageError
from walker.interfaces import ICollector, ICollectorWrapper, IDownloadEndHook, ILifecycle, ILinkParser, IVisitFilter
from walker.testing import Answer, resultOf

FORM = "<form method=post action=/session><input name=user><input type=password name=pw></form>"
LOGIN = {"login": HOME + "login", "loginFields": {"user": "reader", "pw": "secret"}}


def leastGap(web, host="site.test"):
    return min(later - earlier for earlier, later in pairwise(at for at, visit in web.log if host in visit.url))


@implementer(IDownloadEndHook, ILifecycle)
class Fetching:
    """Runs ``await act(sender, page)`` on each page."""

    def __init__(self, act):
        self.act, self.outcomes = act, []

    def open(self, sender):
        self.sender = sender

    def close(self):
        pass

    async def notifyDownloadEnd(self, page):
        try:
            self.outcomes.append(await self.act(self.sender, page))
        except (DownloadError, RequestRefused) as error:
            self.outcomes.append(error)


@implementer(IVisitFilter)
class NothingPrivate:
    def allowVisit(self, visit):
        return "private" not in visit.url


def test_aFetchThatIsCancelledInFlightIsNobodysFaultAndIsNotSentAgain():
    async def giveUp(sender, page):
        with pytest.raises(defer.TimeoutError):
            await sender.fetch(HOME + "slow").addTimeout(1, sender.reactor)

    seen = walk({"/": "", "/slow": Answer(after=5)}, plugins=[plugin := Fetching(giveUp)])
    assert (plugin.outcomes, seen.paths, seen.stats.pluginErrors) == ([None], ["/", "/slow"], 0)


def test_fetchIsPoliteAndCannotDeadlock():
    plugin = Fetching(lambda sender, page: sender.fetch(HOME + "api"))
    pages = {"/": anchors("a", "b"), "/api": inTurn(Answer(status=500), "data"), "*": "page"}
    seen = walk(pages, plugins=[plugin], delay=2, concurrency=1, perHost=1)
    assert [page.text for page in plugin.outcomes] == ["data"] * 3
    assert leastGap(seen.web) >= 2
    assert set(seen.results) == {"/", "/a", "/b"}


@pytest.mark.parametrize(
    ("path", "request_", "outcome", "requests"),
    [
        ("gone", None, 404, 1),
        ("moved", None, 301, 1),
        ("busy", None, 503, 3),
        ("busy", Request("POST"), 503, 1),
        ("busy", Request("POST", retry=True), 503, 3),
        ("slow", None, DownloadError, 3),
        ("forbidden", None, RequestRefused, 0),
        ("private", None, RequestRefused, 0),
    ],
)
def test_whatFetchGives(path, request_, outcome, requests):
    plugin = Fetching(lambda sender, page: sender.fetch(HOME + path, request_))
    pages = {"/": "", "/moved": Answer.redirect("/"), "/busy": Answer(status=503), "/slow": Answer(error="timeout")}
    seen = walk({**pages, "/robots.txt": "User-agent: *\nDisallow: /forbidden"}, plugins=[plugin, NothingPrivate()])
    (got,) = plugin.outcomes
    assert (got.status if isinstance(got, Page) else type(got), seen.paths.count("/" + path)) == (outcome, requests)


def test_fetchNeedsARunningCrawlAndEndsWithIt():
    web = webOf({"*": Answer(after=50)})
    sender = web.sender([])
    with pytest.raises(UsageError, match="running"):
        resultOf(sender.fetch(HOME), web.clock)
    sender.startService()
    failures = []
    sender.fetch(HOME).addErrback(failures.append)
    web.clock.pump([1, 1])
    resultOf(sender.stopService(), web.clock)
    assert (len(failures), web.clock.getDelayedCalls()) == (1, [])


def test_theLoginKeepsThePaceAndIsRetried():
    pages = {"/login": inTurn(Answer(status=503), FORM), "/session": inTurn(Answer(status=503), "in"), "/": "home"}
    seen = walk(pages, delay=5, **LOGIN)
    assert seen.paths == ["/login", "/login", "/session", "/session", "/"]
    assert leastGap(seen.web) >= 5


def test_aWrapperIsOpenedBeforeTheLoginUsesIt():
    events = []

    @implementer(ICollectorWrapper, ICollector, ILifecycle)
    class Wrapper:
        def wrapCollector(self, collector):
            self.inner = collector
            return self

        def open(self, sender):
            events.append("open")

        def close(self):
            pass

        def collect(self, visit):
            events.append(visit.kind)
            return self.inner.collect(visit)

    walk({"/login": FORM, "*": "in"}, plugins=[Wrapper()], **LOGIN)
    assert events[:2] == ["open", "login"]


def test_aCheckKeepsAnotherHostsCrawlDelayBetweenHeadAndGetAndRetries():
    pages = {
        "/": anchors(AWAY + "x.pdf"),
        AWAY + "robots.txt": "User-agent: *\nCrawl-delay: 2",
        AWAY + "x.pdf": Answer(status=500),
    }
    web = checked(pages).web
    assert [visit.request.method for _, visit in web.log if visit.url == AWAY + "x.pdf"][:3] == ["HEAD", "GET", "GET"]
    assert leastGap(web, "away.test") >= 2


def test_aCheckObeysVisitFilters():
    report = checked({"/": anchors(AWAY + "private") + "<img src=private.png>"}, plugins=[NothingPrivate()])
    assert not [url for url in report.web.requested if "private" in url]
    assert report.unchecked == {"NothingPrivate": 2}


def test_aPausedCheckOutlastsItsIdleTimeout():
    def pauseForAWhile(visit):
        plugin.sender.pause()
        web.clock.callLater(100, plugin.sender.resume)
        return ""

    plugin = Fetching(lambda sender, page: Deferred().addTimeout(0, web.clock).addErrback(lambda _: None))
    web = webOf({"/": "<img src=a.png><img src=gone.png>", "/a.png": pauseForAWhile})
    report = checked(web, plugins=[plugin], settings={"idleTimeout": 5, "perHost": 1})
    assert (report.complete, verdicts(report)) == (True, {"/gone.png": "broken"})


@pytest.mark.slow
def test_aTrapBehindAPageThatCameBackEnds():
    def endless(visit):
        return anchors(f"/list/{int(visit.url.rpartition('/')[2]) + 1}")

    home = {"/": anchors("late"), "/late": inTurn(Answer(status=404), anchors("/list/1"))}
    report = checked({**home, "*": lambda visit: endless(visit) if "/list/" in visit.url else Answer(status=404)})
    assert (20 < len(report.web.requested) < 2100, report.complete) == (True, False)


@pytest.mark.parametrize("seconds", [300, 3600])
def test_aRetryAfterOutlastsAResume(seconds):
    busy = inTurn(Answer(status=429, headers={"Retry-After": str(seconds)}), "page")
    web = webOf({"/": anchors("a", "b"), "/a": busy, "/b": "page"})
    for _ in range(2):
        try:
            walk(web, frontier=CrawlFile("site.db"), perHost=1, maxTime=10)
        except SiteIsDown as error:
            assert "asked for a pause" in str(error)
    assert [visit.url for _, visit in web.log] == [HOME + "robots.txt", HOME, HOME + "a"]
    web.clock.advance(seconds)
    assert "/b" in walk(web, frontier=CrawlFile("site.db")).results


def test_aSecondRequestAfterA304WaitsItsTurn():
    def page(visit):
        isConditional = bool(visit.request.headers)
        return Answer("page", 304 if isConditional else 200, {"ETag": "1", "X-Robots-Tag": "none" * isConditional})

    walk({"/": page}, frontier=CrawlFile("site.db"))
    seen = walk({"/": page}, frontier=CrawlFile("site.db", refresh=True), delay=3)
    assert (seen.paths, leastGap(seen.web)) == (["/", "/"], 3)


def conditional(body):
    return lambda visit: Answer(
        "" if visit.request.headers else body, 304 if visit.request.headers else 200, {"ETag": "1"}
    )


def test_anOutputThatNeedsBodiesGetsThemAtARefresh():
    walk({"/": conditional("words")}, frontier=CrawlFile("site.db"))
    output = JSONLinesOutput("out.jsonl", ["body"])
    seen = walk({"/": conditional("words")}, plugins=[output], frontier=CrawlFile("site.db", refresh=True))
    assert (seen.results["/"].page.status, seen.results["/"].page.body) == (200, b"words")


def test_aCustomParserGetsNo304AndLeavesSitemapsOn():
    @implementer(ILinkParser)
    class Parser:
        def parse(self, page):
            return [Link(each.get("href")) for each in page.document.iter("a")]

    sitemap = Answer(f"<urlset><url><loc>{HOME}orphan</loc></url></urlset>", headers={"Content-Type": "text/xml"})
    web = webOf({"/": conditional("home"), "/sitemap.xml": sitemap, "/orphan": conditional("alone")})
    for refresh in (False, True):
        frontier = CrawlFile("site.db", refresh=refresh)
        stats = web.crawl([HOME], parser=Parser(), frontier=frontier, settings=Settings(sitemaps=True))
        assert (stats.downloaded, stats.pluginErrors) == (3, 0)


def test_aBrowsersOptionsAreStoredThoughAnotherPluginDelegatesToIt():
    @implementer(ICollectorWrapper)
    class Delegating:
        wrapCollector = Renderer().wrapCollector

    walk({}, targets=[], plugins=[Delegating()], frontier=CrawlFile("site.db"))
    with StoredCrawl("site.db") as stored:
        assert stored.run.settings["render"] is True


def test_aCollectorThatDelegatesToHTTPCollectorHasItsCookies(serve):
    @implementer(ICollector, ILifecycle)
    class Delegating:
        def __init__(self, inner):
            self.open, self.close, self.collect = inner.open, inner.close, inner.collect

    async def main(reactor):
        inner, plugin = HTTPCollector(reactor), Fetching(lambda sender, page: sender.fetch(page.url))
        await check(reactor, serve({"/": reply("")}).origin, collector=Delegating(inner), plugins=[plugin])
        assert plugin.sender.cookies is inner.cookies is not None

    onReactor(main)


@pytest.mark.parametrize("makeClient", [lambda reactor: None, lambda reactor: HTTPClient(Agent(reactor))])
def test_aRefusedConnectionIsBrokenWithAnyClient(serve, makeClient):
    closed = serve({})
    closed.stop()
    site = serve({"/": reply(anchors(closed.origin))})

    def main(reactor):
        collector = HTTPCollector(reactor, client=makeClient(reactor))
        return check(reactor, site.origin, collector=collector, settings=Settings(retries=0))

    assert [each.verdict for each in onReactor(main).findings] == ["broken"]


def test_whatAPluginLearnsAsItClosesIsKept():
    plugin = Fetching(lambda sender, page: sender.fetch(page.url))
    plugin.close = lambda: plugin.sender.learn("last word", 1)
    walk({"/": ""}, plugins=[plugin], frontier=CrawlFile("site.db"))
    with StoredCrawl("site.db") as stored:
        assert stored.facts()["last word"] == 1


def test_extraIsLeftToPlugins(serve):
    site = serve({"/": reply("words")})

    async def main(reactor):
        collector = HTTPCollector(reactor)
        page = await collector.collect(Page(site.origin + "/").visit)
        await collector.close()
        return page

    page = onReactor(main)
    assert (page.extra, page.exchange.method, page.isPartial) == ({}, "GET", False)
    assert page.exchange.statusLine.startswith("HTTP/1.1 200")


def test_aFrameThatIsFetchedObeysTheLinkFiltersButNotTheDepthLimit():
    async def frames(sender, page):
        with pytest.raises(RequestRefused, match="--exclude"):
            await sender.fetch(Visit(HOME + "advert", parent=HOME, kind="frame", firstKind="embedded"))
        await sender.fetch(Visit(HOME + "menu", parent=HOME, kind="frame", firstKind="embedded"))

    seen = walk({"*": ""}, plugins=[plugin := Fetching(frames)], exclude=["advert"], maxDepth=0)
    assert (plugin.outcomes, seen.paths) == ([None], ["/", "/menu"])
