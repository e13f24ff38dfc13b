import dataclasses
import datetime
import json
from decimal import Decimal
from pathlib import Path

import pytest
from twisted.logger import capturedLogs
from zope.interface import implementer

from tests.support.crawling import HOME, crawl, walk, webOf
from tests.support.plugins import hooks, onHome, onPage
from tests.support.servers import anchors, redirect, reply
from walker import DictFrontier, Link, MirrorOutput, Page, Refusal, Request, Settings
from walker.errors import PluginError, RetryLater, UsageError
from walker.interfaces import IFrontier, ILifecycle
from walker.model.page import outboxOf
from walker.testing import Answer

OTHER = "http://other.test/"


def following(*urls, **keywords):
    return onHome(lambda page: [page.follow(url, **keywords) for url in urls] and None)


def test_whatIsFollowedObeysScopeFiltersAndRobots():
    pages = {"/robots.txt": "User-agent: *\nDisallow: /private", "*": ""}
    seen = walk(
        pages, plugins=[following("ok#part", OTHER, "private", "x.zip", "http://[", "mailto:a@b")], exclude="zip"
    )
    assert (seen.paths, seen.records["/ok"]["kind"], seen.records["/ok"]["depth"]) == (["/", "/ok"], "follow", 1)
    assert seen.reasons == {
        OTHER: "scope",
        "/private": "robots",
        "/x.zip": "filter",
        "http://[": "invalid",
        "mailto:a@b": "filter",
    }


def test_whatIsFollowedIsNeverAnActionOrATrap():
    wanted = ["cart/add?id=1", "logout", "a/" * 5000]
    pages = {"/": anchors(*wanted), "/logout": Answer.redirect("delete?id=2"), "*": ""}
    assert set(walk(pages, auth="a:b").reasons.values()) == {"action", "loop"}
    seen = walk(pages, plugins=[following(*wanted), hooks(isLoop=lambda link, page: True)], auth="a:b")
    assert (sorted(seen.paths), seen.skips) == (sorted(f"/{path}" for path in ["", "delete?id=2", *wanted]), [])


def test_followTakesLinksAndMatchesAndHonoursTheBase():
    page = Page(HOME, headers={"content-type": "text/html"}, body='<base href="/in/"><a href="a">x</a><p>b</p>')
    for each in (page.css("a")[0], page.css("a::attr(href)")[0], page.xpath("//p/text()")[0], Link(HOME + "c"), "d"):
        page.follow(each)
    followed = [follow.url.removeprefix(HOME) for follow in outboxOf(page).follows]
    assert followed == ["in/a", "in/a", "in/b", "c", "in/d"]


def test_withNoLinksOnlyTargetsRedirectsAndWhatIsFollowedAreFetched():
    pages = {"/": anchors("a", "b"), "/b": Answer.redirect("c"), "/c": anchors("d"), "*": ""}
    steer = onHome(lambda page: page.follow(page.links[1]))
    assert walk(pages, plugins=[steer], followLinks=False).paths == ["/", "/b", "/c"]


def test_aQueuedURLTakesNewDataAndAFetchedOneDoesNot():
    data = {}

    def steer(page):
        data[page.url.removeprefix(HOME)] = dict(page.visit.data)
        if page.url == HOME + "b":
            for path in "ad":
                page.follow(path, data={"from": "b"}, priority=1)

    seen = walk({"/": anchors(*"abcd"), "*": ""}, plugins=[onPage(steer)], perHost=1)
    assert (seen.paths, data["a"], data["d"]) == (["/", "/a", "/b", "/d", "/c"], {}, {"from": "b"})


def test_aFailedPageCanFollowAndEmit():
    fallback = hooks(notifyDownloadFailed=lambda visit, failure: failure.value.page.follow("mirror"))
    assert walk({"/": Answer(anchors("no"), 410), "/mirror": ""}, plugins=[fallback]).paths == ["/", "/mirror"]


@pytest.mark.parametrize(
    ("request_", "tries"), [(Request("POST"), 1), (Request("post", retry=True), 3), (Request("PUT"), 3)]
)
def test_aRequestThatIsNotIdempotentIsNotRetriedUnasked(request_, tries):
    seen = walk({"/": "", "/api": Answer(status=503)}, plugins=[following("api", request=request_)], headFirst=True)
    assert [visit.request.method for _, visit in seen.web.log if "api" in visit.url] == [request_.method] * tries


def test_requestsGoOnTheWireAndRedirectAsInABrowser(serve):
    other = serve({"/away": ""})
    site = serve(
        {
            "/": "",
            "/307": redirect("/kept", 307),
            "/302": lambda hit: redirect("/302", 302) if hit.method == "POST" else "",
            "/out": redirect(other.url + "away", 308),
            "*": reply('{"ok": "é"}', type="application/json"),
        }
    )
    request = Request.json({"q": "é"}, headers={"X-Key": "secret"})
    seen = crawl(site.url, plugins=[following("307", "302", "out", request=request)], scope="any")
    kept, away = site.hit("/kept"), other.hit("/away")
    assert (kept.method, json.loads(kept.body), kept.headers["x-key"]) == ("POST", {"q": "é"}, "secret")
    assert (away.body, away.headers["content-type"], "x-key" in away.headers) == (kept.body, "application/json", False)
    again = [hit for hit in site.hits if hit.path == "/302"][1]
    assert (again.method, again.body, "content-type" in again.headers) == ("GET", b"", False)
    assert [each.page.json() for each in seen.written if each.visit.url.endswith("kept")] == [{"ok": "é"}]
    assert seen.stats.failed == 0


def test_aHookMayFetchWhileEverySlotIsHeld():
    senders, items = [], []

    async def enrich(page):
        page.emit({"stock": (await senders[0].fetch(HOME + "stock")).json()})

    plugins = [hooks(open=senders.append), onPage(enrich), hooks(notifyItem=lambda item, page: items.append(item))]
    walk({"/": anchors(*range(5)), "*": "7"}, plugins=plugins, perHost=1, concurrency=1)
    assert items == [{"stock": 7}] * 6


@dataclasses.dataclass
class Product:
    price: Decimal
    seen: datetime.date
    weight: float = float("nan")


def test_itemHooksGetTheItemAndOutputsGetItAsJSON():
    def scrape(page):
        reused = {"n": 1}
        page.emit(reused)
        reused["n"] = 2
        page.emit(Product(Decimal("1.10"), datetime.date(2024, 2, 29)))

    def double(item, page):
        if isinstance(item, Product):
            item.price *= 2

    seen = walk({"/": ""}, plugins=[onPage(scrape), hooks(notifyItem=double)])
    assert seen.results["/"].items == [{"n": 1}, {"price": "2.20", "seen": "2024-02-29", "weight": None}]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda page: page.follow(page.css(".next::attr(href)").get()), "follow takes a URL.*not None"),
        (lambda page: page.follow(page.css("p")), "one URL"),
        (lambda page: page.follow("a", data={"p": page.css("p")}), r"call \.get\(\)"),
        (lambda page: page.follow("a", data={"when": datetime.date.today()}), "data must be JSON"),
        (lambda page: page.follow("a", data=[1]), "data must be a mapping"),
        (lambda page: page.follow("a", priority=float("nan")), "finite number"),
        (lambda page: page.follow("a", request="POST"), "walker.Request"),
        (lambda page: page.emit("text"), "a mapping or a dataclass"),
        (lambda page: page.emit({"p": page.css("p")}), r"call \.get\(\)"),
        (lambda page: Request(HOME), "starts with its method"),
        (lambda page: Request("POST", body={"a": 1}), "Request.json"),
    ],
)
def test_aMistakeRaisesWhereItIsMade(mistake, words):
    with pytest.raises(UsageError, match=words):
        webOf({"/": "<p>"}).crawl([HOME], plugins=[onPage(mistake)], strict=True)


def test_itIsTooLateToSteerFromAFinishedOrFetchedPage():
    with pytest.raises(UsageError, match="is not being crawled"):
        walk({"/": ""}).results["/"].page.emit({})
    senders = []

    async def fetchAndFollow(page):
        (await senders[0].fetch(HOME)).follow("a")

    with pytest.raises(UsageError, match="is not being crawled"):
        webOf({"/": ""}).crawl([HOME], plugins=[hooks(open=senders.append), onPage(fetchAndFollow)], strict=True)


def test_aFrontierThatCannotKeepDataSaysSo():
    @implementer(IFrontier, ILifecycle)
    class Older:
        def __init__(self):
            self.inner = DictFrontier()

        def __getattr__(self, name):
            if name.startswith("_"):
                raise AttributeError(name)
            return getattr(self.inner, name)

    pages = {"/a": Answer.redirect("b"), "*": ""}
    assert walk(pages, plugins=[following("a", "")], frontier=Older()).paths == ["/", "/a", "/b"]
    with pytest.raises(PluginError, match="need an ISteerableFrontier, and Older is not one"):
        walk(pages, plugins=[following("a", data={"n": 1})], frontier=Older())


def test_selectorsUseThePagesOwnTreeAndReadXML():
    page = Page(HOME, headers={"content-type": "text/html"}, body="<p class='a b'>x<i>y</i></p>")
    assert page.css(".b")[0].root.getroottree().getroot() is page.document
    assert page.xpath("//*[text() = $word]/text()", word="y").getall() == ["y"]
    feed = '<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom"><title>é</title></feed>'
    assert Page(HOME, headers={"content-type": "application/atom+xml"}, body=feed).css("title::text").get() == "é"
    for other in (Page(HOME, 301), Page(HOME, headers={"content-type": "image/png"}, body=b"\x89PNG")):
        assert (other.css("p").getall(), other.xpath("//a/@href").get()) == ([], None)


def test_extractTakesTheFirstTextOrEveryMatch():
    pages = {"/": "<h1>A <b>big</b>\n hat</h1><i> </i><i>9</i><i>8</i>" + anchors("empty"), "/empty": "<p>"}
    extract = {"name": "h1", "price": "i::text", "all[]": "//i", "link": "a::attr(href)"}
    seen = walk(pages, extract=extract)
    found = {"name": "A big hat", "price": "9", "all": ["9", "8"], "link": "empty"}
    assert (seen.records["/"]["extracted"], seen.results["/"].items) == (found, [{"url": HOME, **found}])
    assert seen.records["/empty"]["extracted"] == {"name": None, "price": None, "all": [], "link": None}
    assert seen.stats.items == 1


@pytest.mark.parametrize("selector", ["p[", "p::txt", "//p[", "//p[nothing()]", ""])
def test_aWrongSelectorIsRefusedBeforeTheCrawl(selector):
    with pytest.raises(UsageError, match=r"extract price: .* is not a CSS selector"):
        Settings(extract={"price": selector})


def test_strippedParametersMakeNoSecondPage():
    links = ["a?utm_source=x", "a", "a?utm%5Fmedium", "b?x=%2F&utm_id=1&y#part", "c?not_utm_id=1", "moved"]
    pages = {"/": anchors(*links), "/moved": Answer.redirect("a?utm_source=y"), "*": ""}
    seen = walk(pages, plugins=[following("a?utm_id=2")], stripParams=["utm_.*"])
    assert sorted(seen.paths) == ["/", "/a", "/b?x=%2F&y", "/c?not_utm_id=1", "/moved"]
    link = seen.results["/"].page.links[3]
    assert (link.url, link.fragment, link.raw) == (HOME + "b?x=%2F&y", "part", links[3])
    assert seen.records["/moved"]["location"] == HOME + "a"


def test_aSiteThatInsistsOnAStrippedParameterIsNoLoop():
    seen = walk({"/": Answer.redirect("?sid=1"), "/?sid=1": anchors("a?sid=1"), "/a": ""}, stripParams="sid")
    assert (seen.paths, seen.stats.failed) == (["/", "/?sid=1", "/a"], 0)


def test_aRewriterThatGivesNoURLLeavesTheLink():
    rewriter = hooks(rewriteURL=lambda url: url.lower() if "A" in url else None)
    with capturedLogs():
        seen = walk({"/": anchors("A", "b"), "*": ""}, plugins=[rewriter])
    assert (seen.paths, seen.stats.pluginErrors) == (["/", "/a", "/b"], 1)


def test_whatIsFollowedIsNeverAVariant():
    site = {"/": "<link rel=shortlink href=/?p=1>", "*": "page"}
    assert walk(site).paths == ["/"]
    assert walk(site, plugins=[following("/?p=1")]).paths == ["/", "/?p=1"]


def test_aPluginCanStartWithARequestOfItsOwn():
    start = hooks(open=lambda sender: sender.addTarget(HOME + "api", request=Request("POST"), data={"n": 1}) and None)
    visit = walk({"*": ""}, targets=[], plugins=[start]).results["/api"].visit
    assert (visit.request.method, visit.data, visit.depth) == ("POST", {"n": 1}, 0)


def test_aURLThatWasDroppedAsAVariantCanStillBeFollowedOnce():
    judge = hooks(allowVisit=lambda visit: visit.kind != "link" or "view" not in visit.url or Refusal("v", "variant"))
    steer = onPage(lambda page: page.follow("view") if page.depth else None)
    seen = walk({"/": anchors("view", "a", "b"), "*": ""}, plugins=[judge, steer], perHost=1)
    assert sorted(seen.paths) == ["/", "/a", "/b", "/view"]


def test_aMirrorKeepsThePageAndNotTheAnswerToAPOST():
    plugins = [following("", request=Request("POST")), MirrorOutput("copy")]
    walk({"/": lambda visit: visit.request.method}, plugins=plugins)
    assert Path("copy/site.test/index.html").read_text() == "GET"


def test_aGivenHeaderReplacesTheOneThatJSONOrAFormWouldHave():
    mine = ("content-type", "application/vnd.api+json")
    assert Request.json({}, headers=[mine]).headers == (("Accept", "application/json"), mine)
    assert Request.form({}, headers=[mine]).headers == (mine,)


def test_whatAHookDoesToDataReachesNeitherTheNextHopNorTheNextTry():
    trails = []

    def extend(page):
        if page.depth:
            page.visit.data["trail"].append(page.status)
            trails.append(list(page.visit.data["trail"]))
            if len(trails) == 2:
                raise RetryLater

    walk({"/a": Answer.redirect("b"), "*": ""}, plugins=[following("a", data={"trail": []}), onPage(extend)])
    assert trails == [[301], [200], [200]]
