import sqlite3
from contextlib import closing

import pytest
from zope.interface import implementer

from tests.support.crawling import HOME, crawl, walk, webOf
from tests.support.servers import anchors, reply, thenHangUp
from walker import CrawlFile, LinkParser, Page, StoredCrawl, search, sitemap
from walker.engine import admission
from walker.errors import DownloadError, RequestRefused
from walker.interfaces import ILinkFilter, ILinkParser
from walker.model.link import Refusal
from walker.model.visit import Visit
from walker.render.pages import Rendering, pageFrom
from walker.site.coverage import Coverage, gapFrom
from walker.store.sqlite.database import backfill
from walker.testing import Answer

SITE = {"/": "<p>word " + anchors("a", "gone"), "/a": anchors("b", "c"), "/b": "", "/c": ""}


def gaps():
    with StoredCrawl("crawl.db") as stored:
        coverage = Coverage(stored)
        assert coverage.isComplete == (not coverage.gaps) == (not coverage.warnings())
        assert sitemap("crawl.db").isComplete == search("crawl.db", "word").isComplete == coverage.isComplete
        return {"/" + url.split("/", 3)[3]: reason for url, reason in coverage.gaps.items()}


@implementer(ILinkParser)
class FailsOnA:
    def parse(self, page):
        if page.url.endswith("/a"):
            raise MemoryError
        return LinkParser().parse(page)


def test_aPageThatIsGoneIsNoGap():
    walk(SITE, frontier=CrawlFile("crawl.db"))
    assert gaps() == {}


def test_aParserThatFailsLeavesAGapThatOutlastsAResume():
    webOf(SITE).crawl([HOME], parser=FailsOnA(), frontier=CrawlFile("crawl.db"))
    walk(SITE, frontier=CrawlFile("crawl.db"))
    assert gaps() == {"/a": "the parser failed with MemoryError"}
    assert sitemap("crawl.db").warnings[-1] == f"  {HOME}a: the parser failed with MemoryError"


@pytest.mark.parametrize("isOldFormat", [False, True])
def test_aPageThatWasNotReadWholeIsNotLeftToA304(serve, monkeypatch, isOldFormat):
    def tagged(hit):
        return reply(status=304) if "if-none-match" in hit.headers else reply(anchors("b", "c", "d"), ETag='"1"')

    site = serve({**SITE, "/a": tagged})
    with monkeypatch.context() as patch:
        patch.setattr(admission, "MAX_LINKS", 2)
        crawl(site.url, frontier=CrawlFile("crawl.db"))
    if isOldFormat:
        with closing(sqlite3.connect("crawl.db")) as database, database:
            database.execute("UPDATE contents SET unread = NULL")
            backfill(database)
    assert list(gaps()) == ["/a"]
    for status in (200, 304):
        assert crawl(site.url, frontier=CrawlFile("crawl.db", refresh=True)).records["/a"]["status"] == status
        assert gaps() == {}


def test_aPageCutShortIsAGapAndYetItsLinksAreFollowed(serve):
    site = serve({**SITE, "/a": thenHangUp(reply(anchors("b", "cut"))[:-12])})
    assert crawl(site.url, frontier=CrawlFile("crawl.db"), retries=0).records["/a"]["error"] == "truncated"
    assert (sorted(site.paths), gaps()) == (["/", "/a", "/b", "/gone"], {"/a": "the download failed (truncated)"})


def test_aRangeThatNobodyAskedForIsNotThePage(serve):
    crawl(serve({**SITE, "/a": reply("<p>Half", 206)}).url, frontier=CrawlFile("crawl.db"))
    assert gaps() == {"/a": "only a part of it was downloaded"}


@pytest.mark.parametrize("status", [200, 403])
def test_aChallengeForBrowsersIsAGap(status):
    walk({**SITE, "/a": Answer("<title>Just a moment...</title>", status)}, frontier=CrawlFile("crawl.db"))
    assert gaps() == {"/a": "a challenge for browsers was sent in its place"}


def test_whatATrapLeftIsSaidAndIsNoGap():
    @implementer(ILinkFilter)
    class Trap:
        def allowLink(self, link, page):
            return link.url[-2:] not in ("/b", "/c") or Refusal("a group", "loop")

    walk(SITE, plugins=[Trap()], frontier=CrawlFile("crawl.db"))
    assert sitemap("crawl.db").asJSON()["unvisited"] == [{"group": "a group", "count": 2, "example": HOME + "b"}]
    assert gaps() == {}


def test_aFilterThatFailsLeavesAGap():
    @implementer(ILinkFilter)
    class Faulty:
        def allowLink(self, link, page):
            return not link.url.endswith("/a") or 1 / 0

    walk(SITE, plugins=[Faulty()], frontier=CrawlFile("crawl.db"))
    assert list(gaps()) == ["/a"]


@pytest.mark.parametrize(
    ("purpose", "status", "error", "contentType", "isGap"),
    [
        ("link", 500, None, "text/plain", True),
        ("link", 429, None, None, True),
        ("link", None, "timeout", None, True),
        ("link", 200, "too-large", "text/html", True),
        ("sitemap", 200, "too-large", "application/gzip", True),
        ("link", 200, "too-large", "video/mp4", False),
        ("image", 500, None, None, False),
        ("link", 403, None, "text/html", False),
        ("link", 301, "redirect-loop", None, False),
    ],
)
def test_whichFailuresAreGaps(purpose, status, error, contentType, isGap):
    assert bool(gapFrom(purpose, status, error, contentType)) == isGap


@pytest.mark.parametrize(
    ("url", "error", "html", "isGap"),
    [
        (HOME + "app.js", RequestRefused(Refusal("robots.txt line 2")), anchors("a"), True),
        (HOME + "data", DownloadError("timeout"), anchors("a"), True),
        (HOME + "data", DownloadError(None, "", Page(HOME, 500)), anchors("a"), True),
        (HOME + "me", DownloadError(None, "", Page(HOME, 401)), anchors("a"), False),
        (HOME + "site.css", DownloadError("timeout"), anchors("a"), False),
        ("http://other.test/watch.js", DownloadError("timeout"), anchors("a"), False),
        ("http://other.test/framework.js", DownloadError("timeout"), "<div id=app></div>", True),
    ],
)
def test_whatARenderedPageCannotDoWithout(url, error, html, isGap):
    kind = {"css": "stylesheet", "js": "script"}.get(url.rpartition(".")[2], "data")
    rendering = Rendering(HOME, html, requests=[(Visit(url, kind=kind), None)], failures={url: error})
    assert bool(pageFrom(rendering, Page(HOME, body="<p>"), Visit(HOME)).missingLinks) == isGap
