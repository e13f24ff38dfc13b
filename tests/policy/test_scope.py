import pytest
from zope.interface import implementer

from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker.engine import admission
from walker.interfaces import ILinkFilter
from walker.testing import Answer

START = "http://a.shop.co.uk/docs/index.html"
LINKS = {
    "below": "http://a.shop.co.uk/docs/b/c",
    "twin": "https://www.a.shop.co.uk/docs/",
    "above": "http://a.shop.co.uk/docs-old/",
    "port": "http://a.shop.co.uk:81/docs/",
    "sibling": "http://b.shop.co.uk/",
    "stranger": "http://other.co.uk/",
}


@pytest.mark.parametrize(("scope", "reach"), [("prefix", 2), ("host", 3), ("domain", 5), ("any", 6)])
def test_scopes(scope, reach):
    seen = walk({START: anchors(*LINKS.values()), "*": ""}, [START], scope=scope)
    assert set(seen.records) == {START, *list(LINKS.values())[:reach]}
    assert seen.reasons == dict.fromkeys(list(LINKS.values())[reach:], "scope")


def test_assetsAreFetchedOnRequestEvenAboveThePrefix():
    pages = {"/docs/": "<img src=/i.png><img src=//cdn.test/j.png><a href=/i.png></a>", "*": ""}
    assert walk(pages, [HOME + "docs/"], scope="prefix").paths == ["/docs/"]
    assert walk(pages, [HOME + "docs/"], scope="prefix", assets=True).paths == ["/docs/", "/i.png"]


def test_aRefusalIsForgottenWhenTheScopeWidens():
    pages = {
        "/": anchors("http://new.test/a"),
        "/late": Answer(status=302, headers={"Location": "http://new.test/"}, after=5),
        "http://new.test/": anchors("a"),
        "*": "",
    }
    assert "http://new.test/a" in walk(pages, [HOME, HOME + "late"]).paths


def test_aHookIsToldOfASkipOnEachPageAndItIsCountedOnce():
    seen = walk({"/": anchors("b", "http://far.test/"), "/b": anchors("http://far.test/")})
    assert [skip.parent for skip in seen.skips] == [HOME, HOME + "b"]
    assert seen.stats.skippedBy == {"scope": {"--scope host": 1}}


def test_aPluginsFilterIsAskedAgainOnEachPage():
    @implementer(ILinkFilter)
    class OnlyFromB:
        def allowLink(self, link, page):
            return link.url != HOME + "c" or page.url == HOME + "b"

    assert walk({"/": anchors("b", "c"), "/b": anchors("c"), "/c": ""}, plugins=[OnlyFromB()]).paths[-1] == "/c"


def test_onlyATargetsRedirectWidensTheScope():
    pages = {
        "/": Answer.redirect("http://new.test/"),
        "http://new.test/": anchors("a", "away"),
        "http://new.test/away": Answer.redirect("http://far.test/"),
    }
    seen = walk(pages)
    assert seen.paths == ["/", "http://new.test/", "http://new.test/a", "http://new.test/away"]
    assert seen.reasons == {"http://far.test/": "scope"}


@pytest.mark.parametrize(
    ("settings", "paths"),
    [
        ({"include": ["/a", "café"]}, ["/a", "/a.ZIP?v=1", "/caf%C3%A9"]),
        ({"include": "/a", "exclude": "ZIP"}, ["/a"]),
        ({"skipExtensions": [".zip"], "protocols": ["http"]}, ["/a", "/caf%C3%A9"]),
        ({"maxDepth": 0}, []),
    ],
)
def test_filters(settings, paths):
    seen = walk({"/": anchors("a", "a.ZIP?v=1", "café", "https://site.test/s", "tel:1", "http://[")}, **settings)
    assert seen.paths == ["/", *paths]
    assert len(seen.paths) + len(seen.skips) == 7
    assert seen.reasons["http://["] == "invalid"


def test_linksPastThePagesLimitHaveAReason(monkeypatch):
    monkeypatch.setattr(admission, "MAX_LINKS", 1500)
    seen = walk({"/": anchors(*range(1501))}, maxPages=1)
    assert (seen.stats.queued, seen.reasons) == (1500, {"/": "limit", "/1500": "limit"})


def test_sitemapsNamedInRobotsAreWalked():
    pages = {
        "/robots.txt": "Sitemap: http://cdn.test/index.xml",
        "http://cdn.test/index.xml": "<sitemapindex><sitemap><loc>/one.xml</loc></sitemap></sitemapindex>",
        "http://cdn.test/one.xml": f"<urlset><loc>{HOME}orphan</loc><loc>http://far.test/</loc></urlset>",
        "*": "",
    }
    seen = walk(pages, sitemaps=True, ignoreRobots=True, maxDepth=1)
    assert [(each["kind"], each["depth"]) for each in seen.records.values()] == [
        *[("target", 0), ("sitemap", 0), ("sitemap", 0), ("link", 1)]
    ]
    assert seen.reasons == {"http://far.test/": "scope"}


def test_withoutOneTheUsualPlaceIsTried():
    assert walk({"/": "", "/sitemap.xml": "<urlset><loc>/x</loc>"}, sitemaps=True).paths == ["/", "/sitemap.xml", "/x"]


def test_aPrefixIsTheSameHoweverItIsEscaped():
    pages = {"/~caf%C3%A9/": anchors("/%7Ecaf%c3%a9/a", "/~caf%C3%A9%2Fb"), "*": ""}
    assert walk(pages, [HOME + "~café/"], scope="prefix").reasons == {"/~caf%C3%A9%2Fb": "scope"}


def test_aSitesIndexMayKeepItsSitemapsElsewhere():
    pages = {
        "/sitemap.xml": "<sitemapindex><sitemap><loc>http://bucket.test/1.xml</loc></sitemap></sitemapindex>",
        "http://bucket.test/1.xml": f"<urlset><url><loc>{HOME}a</loc></url><sitemap><loc>http://far.test/</loc>",
        "*": "",
    }
    seen = walk(pages, sitemaps=True)
    assert ("/a" in seen.paths, seen.reasons) == (True, {"http://far.test/": "scope"})
