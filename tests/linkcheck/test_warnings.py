"""Suspicious links and soft 404s."""

import pytest

from tests.linkcheck.support import AWAY, checked, finding, verdicts
from tests.support.crawling import HOME
from tests.support.servers import anchors
from walker.linkcheck.suspicion import suspicionOf
from walker.parsing.resolver import resolve
from walker.testing import Answer

PAGE = "https://site.test/docs/page.html"


def suspicion(raw, kind="link", page=PAGE):
    return suspicionOf(raw, resolve(raw, page), kind, page)


@pytest.mark.parametrize(
    ("raw", "suggestion"),
    [
        *((f"{start}a.org/x", "http://a.org/x") for start in ("htp://", "ttp://", "http//", "http:/", "http:///")),
        *((f"{start}a.org", "https://a.org") for start in ("htps://", "hhttps://", "https;//", "http://https://")),
        ("www.example.com/x", "https://www.example.com/x"),
        ("someone@example.com", "mailto:someone@example.com"),
        ("malto:a@b.org", "mailto:a@b.org"),
        ("img\\a.png?x=\\", "img/a.png?x=\\"),
        ("../../a.html", "/a.html"),
        ("/../a.html", "/a.html"),
        *(
            (raw, None)
            for raw in ("file:///home/a", "C:\\a.doc", "http://localhost:8000/", "//127.0.0.1/", "http://[::1]/")
        ),
    ],
)
def test_suspicious(raw, suggestion):
    assert suspicion(raw).suggestion == suggestion


@pytest.mark.parametrize(
    "raw",
    """../a.html a/../../b logo@2x.png /@user a@b.html mailto:a@b.org tel:123 ftp://a.org/ sftp://a.org/ irc://a.org
       http://a.org/ https://a.org/?to=http://b.org https://web.archive.org/web/1/http://a.org/ www.html ?q=a\\b
       #a\\b http.html https/index.html https://localhost.example.org/ news:comp.lang.c man:ls(1) maps:q=a
       http://http.cat/ https://https.example.org/ ..a/b""".split(),  # noqa: SIM905
)
def test_innocent(raw):
    assert suspicion(raw) is None


def test_httpAssetOnHTTPSPage():
    assert suspicion("http://cdn.test/a.js", "script").suggestion == "https://cdn.test/a.js"
    assert suspicion("http://cdn.test/a.js", "script", HOME) is None


def test_localSiteMayLinkToItsNeighbours():
    assert suspicion("http://127.0.0.2:81/", page="http://127.0.0.1:80/") is None
    assert suspicion("http://localhost:81/", page="http://localhost:80/") is None


def test_suspiciousLinkIsStillRequestedAndBrokenOutranksIt():
    report = checked({"/": anchors("a", "../a", "me@example.org", "file:///x"), "/a": ""})
    assert verdicts(report) == {"/me@example.org": "broken", "/a": "suspicious", "file:///x": "suspicious"}
    assert finding(report, "/me@example.org").suggestion == "mailto:me@example.org"
    assert [referrer.raw for referrer in finding(report, "/a").referrers] == ["../a"]


HOMEPAGE = "<title>Shop</title>" + anchors("/real", "/index.html", "/docs/gone#x") + "<img src=/gone.png>"
REAL = {"/": HOMEPAGE, "/index.html": HOMEPAGE, "/real": "<title>Shop</title><p>Kettles and pans"}


@pytest.mark.parametrize("store", [None, "site.db"])
@pytest.mark.parametrize(
    "missing",
    [
        "<title>Shop</title><p>Nothing here",
        lambda visit: f"<title>Shop</title><p>We have nothing at {visit.url} (request 7f{len(visit.url)})",
        lambda visit: f"<title>Page not found</title><p>Try {'kettles' if 'gone' in visit.url else 'pans'}",
        Answer.redirect("/", 302),
        HOMEPAGE,
    ],
)
def test_soft404(missing, store):
    report = checked({**REAL, "*": missing}, store=store)
    assert verdicts(report) == {"/docs/gone": "soft-404", "/gone.png": "soft-404"}
    assert report.failures == []


def test_pageAboutMissingPagesIsNoSoft404():
    assert checked({"/": anchors("help"), "/help": "<title>404 Not Found, explained</title>"}).findings == []


def test_otherSiteIsProbedOnlyOnSuspicion():
    pages = {"/": anchors(AWAY + "old", "http://calm.test/a"), AWAY: "home", "http://calm.test/a": "a"}
    report = checked(
        {**pages, "*": lambda visit: Answer.redirect("/", 302) if AWAY in visit.url else Answer(status=404)}
    )
    assert verdicts(report) == {AWAY + "old": "soft-404"}
    assert [url for url in report.web.requested if "calm" in url] == ["http://calm.test/a"]
