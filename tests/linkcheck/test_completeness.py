import pytest

from tests.linkcheck.support import GONE, checked, inTurn, typed, verdicts
from tests.support.crawling import HOME
from tests.support.servers import anchors
from walker import LinkParser
from walker.errors import DownloadError
from walker.testing import Answer


def test_aPageThatWasFirstSeenAsAnAssetIsReadOnceItIsLinked():
    flaky = inTurn(*[Answer(status=500)] * 3, anchors("/help"))
    report = checked(
        {"/": "<object data=/help></object>" + anchors("flaky"), "/help": anchors("gone"), "/flaky": flaky}
    )
    assert (verdicts(report).get("/gone"), report.complete) == ("broken", True)


@pytest.mark.parametrize("path", ["/page", "/site.css"])
def test_aParserThatFailsMakesItPartial(monkeypatch, path):
    parse = LinkParser.parse
    monkeypatch.setattr(LinkParser, "parse", lambda self, page: 1 / 0 if page.url.endswith(path) else parse(self, page))
    home = anchors("page") + "<link rel=stylesheet href=site.css>"
    report = checked({"/": home, "/page": "<p>Text", "/site.css": typed("a{}", "text/css")})
    assert not report.complete
    assert report.unchecked == {"the links of a page, since the parser failed with ZeroDivisionError": 1}


@pytest.mark.parametrize(("sitemap", "isComplete"), [(GONE, True), (Answer(status=500), False)])
def test_aSitemapThatNothingLinksToCountsToo(sitemap, isComplete):
    assert checked({"/": "<p>Home", "/sitemap.xml": sitemap}, settings={"sitemaps": True}).complete == isComplete


def test_whatIsIgnoredOrHoldsNoLinksDoesNotCount():
    def late(visit):
        raise DownloadError("timeout", "too late")

    site = {"/": anchors("slow") + "<img src=slow.png>", "/slow": late, "/slow.png": late}
    assert not checked(site).complete
    assert checked(site, ignore=[HOME + "slow$"]).complete
