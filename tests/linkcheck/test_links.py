"""What is checked, and the verdict on each kind of answer."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twisted.internet import error as netError
from twisted.logger import capturedLogs
from zope.interface import implementer

from tests.linkcheck.support import AWAY, GONE, checked, finding, inTurn, methods, short, typed, verdicts
from tests.support.crawling import HOME
from tests.support.servers import anchors
from walker.errors import ConnectionRefused, DownloadError
from walker.interfaces import ILinkFilter
from walker.testing import Answer


def failing(error, detail):
    def fail(visit):
        raise DownloadError(error, detail)

    return fail


def raising(error):
    def fail(visit):
        raise error

    return fail


def test_everyKindOfReference():
    report = checked(
        {
            "/": """<link rel=stylesheet href=a.css><script src=s.js></script><img src=i.png srcset="i2.png 2x">
                <iframe src=frame></iframe><video src=v.mp4 poster=p.jpg></video><a rel=nofollow href=no>x</a>
                <img src=drawing.svg><a href="mailto:a@b.org">m</a><a href="javascript:go()">j</a>""",
            "/frame": anchors("framed"),
            "/a.css": typed('@import "b.css";', "text/css"),
            "/b.css": typed('@import "a.css";\n@font-face { src: url(f.woff) }', "text/css"),
            "/drawing.svg": typed('<svg><image href="inner.png"/></svg>', "image/svg+xml"),
        }
    )
    missing = "s.js i.png i2.png v.mp4 p.jpg no framed f.woff inner.png".split()  # noqa: SIM905
    assert verdicts(report) == {f"/{name}": "broken" for name in missing}
    assert finding(report, "/f.woff").referrers == [(HOME + "b.css", 2, "f.woff", "")]
    assert report.complete and report.unchecked == {}


def test_oneFindingHasEveryReferrerEvenOfIdenticalPages():
    page = '<a href="gone#a">one</a>\n<a href="./gone">two</a>'
    report = checked({"/": anchors("b", "a"), "/a": page, "/b": page})
    assert verdicts(report) == {"/gone": "broken"}
    assert [(short(where), *rest) for where, *rest in report.findings[0].referrers] == [
        (where, *rest) for where in ("/a", "/b") for rest in [(1, "gone#a", "one"), (2, "./gone", "two")]
    ]


CHALLENGES = [Answer(status=503, headers={"cf-mitigated": "challenge"}), Answer("<title>Just a moment...</title>", 503)]
UNREAD = [*CHALLENGES, Answer(status=429), Answer(status=999), Answer(error="too-large")]


@pytest.mark.parametrize("url", [HOME + "x", AWAY + "x"])
@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        *((Answer(status=status), "broken") for status in (404, 410, 500, 503, 301)),
        *((Answer(status=status), "blocked") for status in (400, 401, 403, 429, 451, 999, 300)),
        *((Answer(error=error), "broken") for error in ("dns", "tls")),
        *((Answer(error=error), "unreachable") for error in ("timeout", "protocol", "truncated")),
        (failing("connect", "the connection was refused"), "unreachable"),
        (raising(ConnectionRefused("connect", "no")), "broken"),
        (raising(netError.ConnectionRefusedError()), "broken"),
        (raising(ConnectionRefusedError()), "broken"),
        (Answer(error="connect"), "unreachable"),
        (failing("connect", "the proxy cannot be reached: the connection was refused"), "unreachable"),
        *((answer, "blocked") for answer in CHALLENGES),
        (Answer.redirect("x"), "broken"),
        (Answer.redirect("http://["), "broken"),
        (Answer.redirect(HOME), "moved"),
        (Answer.redirect(HOME, 308), "moved"),
        (Answer.redirect(HOME, 302), None),
        (Answer.redirect("mailto:a@b.org", 302), None),
        (Answer(status=204), None),
        (Answer(error="too-large"), None),
    ],
)
def test_verdicts(url, answer, verdict):
    report = checked({"/": anchors(url, "open"), "/open": "<p>Open", url: answer})
    assert verdicts(report) == ({short(url): verdict} if verdict else {})
    assert bool(report.failures) == (verdict == "broken")
    # A page of the site's own that may be there, and was not read, may have broken links.
    isUnread = verdict == "unreachable" or answer in UNREAD
    assert report.complete == (url == AWAY + "x" or not isUnread)


def test_invalidURLIsBroken():
    report = checked({"/": "\n" + anchors("http://exa mple.org/#a")})
    assert verdicts(report) == {"http://exa mple.org/#a": "broken"}
    assert report.findings[0].referrers[0].line == 2


def test_redirectIsReportedWhereItIsLinked():
    report = checked(
        {
            "/": anchors("a", "m", "l1", "l2"),
            "/a": Answer.redirect(AWAY + "gone"),
            "/m": Answer.redirect("m2"),
            "/m2": Answer.redirect("m3"),
            "/m3": Answer.redirect("login", 302),
            "/login": "",
            "/l1": Answer.redirect("l2"),
            "/l2": Answer.redirect("l1"),
        }
    )
    assert verdicts(report) == {"/a": "broken", "/l1": "broken", "/l2": "broken", "/m": "moved"}
    assert (finding(report, "/a").status, finding(report, "/a").final) == (404, AWAY + "gone")
    assert (finding(report, "/m").suggestion, finding(report, "/m").final) == (HOME + "m3", HOME + "login")


def test_externalLinksAreAskedOnceAndNeverCrawled():
    links = anchors(AWAY + "a", AWAY + "b#x", AWAY + "b#y", AWAY + "b", "next")
    report = checked({"/": links, "/next": links, AWAY + "a": anchors("on"), AWAY + "b": "<a id=x href=on><img src=i>"})
    assert sorted(visit.url for _, visit in report.web.log if AWAY in visit.url) == [
        AWAY + name for name in ("a", "b", "robots.txt")
    ]
    assert verdicts(report) == {AWAY + "b#y": "dead-anchor"}


PDF = typed("%PDF", "application/pdf")
HEAD_LIES = [Answer(status=405), GONE, Answer(status=500), Answer(after=1e6), Answer(error="protocol")]


@pytest.mark.parametrize("name", ["a.pdf", "page"])
@pytest.mark.parametrize("head", [*HEAD_LIES, Answer.redirect("oops", 302), Answer.redirect("/"), Answer.redirect("")])
def test_getDecidesWhereHeadFails(name, head):
    url = AWAY + name
    report = checked({"/": anchors(url), url: lambda visit: head if visit.request.method == "HEAD" else PDF})
    assert (report.findings, methods(report.web, url)) == ([], ["HEAD", "GET"] if "." in name else ["GET"])
    assert report.web.clock.seconds() < 11


@pytest.mark.parametrize("markup", ["<a href={}page>", "<a href={}a.pdf>", "<img src={}a>"])
def test_headThatSaysYesToEverythingIsNotBelieved(markup):
    report = checked({"/": markup.format(AWAY), "*": lambda visit: "" if visit.request.method == "HEAD" else GONE})
    assert [each.verdict for each in report.findings] == ["broken"]


def test_headIsEnoughForAFileThatIsThere():
    assert methods(checked({"/": anchors(AWAY + "a.pdf"), AWAY + "a.pdf": PDF}).web, AWAY + "a.pdf") == ["HEAD"]


def test_everyLinkToAHostThatRefusesConnectionsIsBroken():
    refuse = raising(ConnectionRefused("connect", "no"))
    report = checked({"/": anchors(*(f"{AWAY}{number}" for number in range(40))), "*": refuse})
    assert [each.verdict for each in report.findings] == ["broken"] * 40
    assert len(report.web.requested) < 120


def test_delayHoldsThroughout():
    report = checked({"/": "<img src=a><img src=b>" + anchors("c")}, settings={"delay": 2})
    times = [at for at, _ in report.web.log]
    assert len(times) > 8 and all(later - earlier >= 2 for earlier, later in pairwise(times))


def test_hostThatAsksForALongPauseIsLeftAlone():
    report = checked({"/": anchors(AWAY), AWAY: Answer(status=429, headers={"Retry-After": "3600"})})
    assert (verdicts(report), methods(report.web, AWAY)) == ({AWAY: "blocked"}, ["GET"])


def test_pageThatComesBackAtTheEndIsCheckedWithAllBehindIt():
    busy = Answer(status=503)
    report = checked(
        {
            "/": anchors("flaky#here", "flaky#not", "down"),
            "/flaky": inTurn(busy, busy, busy, "<p id=here>" + anchors("behind")),
            "/behind": anchors("gone", AWAY + "gone"),
            "/down": busy,
        }
    )
    assert verdicts(report) == {
        "/down": "broken",
        "/gone": "broken",
        AWAY + "gone": "broken",
        "/flaky#not": "dead-anchor",
    }
    assert methods(report.web, "/down") == ["GET"] * 4


def test_robotsIsObeyedAndSaid():
    rules = typed("User-agent: *\nDisallow: /private", "text/plain")
    page = anchors("open", "private/a", AWAY + "private/b") + "<img src=private/c>"
    report = checked({"/": page, "/open": "<p>Open", "/robots.txt": rules, AWAY + "robots.txt": rules})
    assert list(verdicts(report).values()) == ["blocked"] * 3
    assert all("robots.txt" in each.detail for each in report.findings)
    assert report.unchecked == {"robots.txt": 3} and report.complete
    assert not [url for url in report.web.requested if "private" in url]
    assert methods(report.web, "/robots.txt") == ["GET"]


def test_noExternal():
    report = checked(
        {"/": anchors(AWAY, "out") + f"<img src={AWAY}i>", "/out": Answer.redirect(AWAY + "x", 302)}, external=False
    )
    assert (report.findings, report.complete, sum(report.unchecked.values())) == ([], True, 3)
    assert not [visit for _, visit in report.web.log if AWAY in visit.url]


def test_ignore():
    pages = {"/": anchors(AWAY + "x", "old", "a#L1", "a#other"), "/old": anchors("gone"), "/a": ""}
    report = checked(pages, ignore=["away", "/old$", r"#L\d"])
    assert verdicts(report) == {"/gone": "broken", "/a#other": "dead-anchor"}
    assert AWAY + "x" not in report.web.requested


def test_filtersHoldForAssetsAndExternalLinks():
    @implementer(ILinkFilter)
    class NoScripts:
        def allowLink(self, link, page):
            return link.kind != "script"

    page = anchors(AWAY + "skip", AWAY + "a.zip") + "<img src=skip.png><script src=s.js></script>"
    report = checked({"/": page}, settings={"exclude": "skip", "skipExtensions": "zip"}, plugins=[NoScripts()])
    assert report.findings == []
    assert report.unchecked == {"--exclude skip": 2, "--skip-extensions zip": 1, "NoScripts": 1}


def test_aboveThePrefixIsExternalButItsAssetsAreNot():
    pages = {"/d/": anchors("/up") + "<link rel=stylesheet href=/s.css>", "/up": anchors("gone")}
    report = checked(pages | {"/s.css": typed("a{b:url(i)}", "text/css")}, HOME + "d/", settings={"scope": "prefix"})
    assert verdicts(report) == {"/i": "broken"}
    assert HOME + "gone" not in report.web.requested


def test_guessedSitemapIsNoFindingButItsEntriesAre():
    assert checked({"/": ""}, settings={"sitemaps": True}).findings == []
    sitemap = typed(f"<urlset><url><loc>{HOME}gone</loc></url></urlset>", "text/xml")
    assert verdicts(checked({"/": "", "/sitemap.xml": sitemap}, settings={"sitemaps": True})) == {"/gone": "broken"}


def test_sitemapThatRobotsNamesMustExist():
    report = checked({"/": "", "/robots.txt": f"Sitemap: {HOME}map.xml"}, settings={"sitemaps": True})
    assert finding(report, "/map.xml").referrers[0].page == HOME + "robots.txt"


def test_linksOnAPageThatSaysNofollowAreCheckedButNotCrawled():
    closed = "<meta name=robots content=nofollow>" + anchors("gone", "old", "a#no", AWAY + "gone")
    pages = {"/": anchors("archive"), "/archive": closed, "/old": Answer.redirect("b", 302)}
    report = checked(pages | {"/a": anchors("lost"), "/b": anchors("lost")})
    assert verdicts(report) == {"/gone": "broken", AWAY + "gone": "broken", "/a#no": "dead-anchor"}
    assert report.unchecked == {"the links of pages that lie behind a page that says nofollow": 2}
    assert report.complete and HOME + "lost" not in report.web.requested


def test_noLinksChecksTheLinksOnTheStartPagesAlone():
    home = anchors("gone", "a#no") + "<link rel=stylesheet href=s.css>"
    pages = {"/": home, "/a": anchors("lost"), "/s.css": typed("a{b:url(i.png)}", "text/css")}
    report = checked(pages, settings={"followLinks": False})
    assert verdicts(report) == {"/gone": "broken", "/i.png": "broken", "/a#no": "dead-anchor"}
    assert report.complete and HOME + "lost" not in report.web.requested


@pytest.mark.parametrize(
    ("head", "settings"), [("<meta name=robots content=nofollow>", {}), ("", {"followLinks": False})]
)
def test_aSignedInCheckOpensNoPageThatTheCrawlDidNot(head, settings):
    report = checked({"/": head + anchors("item/7", AWAY)}, settings={"auth": "a:b"} | settings)
    assert (verdicts(report), report.isFinished, methods(report.web, "/item/7")) == ({AWAY: "broken"}, False, [])


def test_nofollowMakesItPartialOnlyWhereEveryPageSaysSo():
    closed = Answer(anchors("a"), headers={"X-Robots-Tag": "noindex, nofollow"})
    report = checked({"/": Answer.redirect("home"), "/home": closed})
    assert not report.complete and "--ignore-robots" in report.render()
    assert not checked({"/": "<meta http-equiv=refresh content='0;url=home'>", "/home": closed}).complete
    assert checked({"/": anchors("archive"), "/archive": closed}).complete


@pytest.mark.parametrize(("shut", "complete"), [(["/"], False), (["/a", "/b", "/c"], False), (["/a"], True)])
def test_beingSentBackToSignInMakesItPartial(shut, complete):
    pages = {"/": anchors("a", "b", "c"), "/a": "a", "/b": "b", "/c": "c", "/session": "Thank you"}
    form = "<form method=post action=/session><input type=password name=pw></form>"
    pages |= {"/login": form, "/login?again": form} | dict.fromkeys(shut, Answer.redirect("/login?again"))
    report = checked(pages, settings={"login": HOME + "login", "loginFields": {"pw": "x"}})
    assert (report.unchecked, report.complete) == ({"pages behind a sign-in": len(shut)}, complete)


def test_aFilterThatRaisesMakesItPartial():
    @implementer(ILinkFilter)
    class Faulty:
        def allowLink(self, link, page):
            return 1 / 0

    with capturedLogs():
        report = checked({"/": anchors("gone")}, plugins=[Faulty()])
    assert (report.complete, report.unchecked) == (False, {"Faulty raised an exception": 1})


@pytest.mark.parametrize("limit", [{"maxPages": 2}, {"maxPages": 4}, {"maxDepth": 1}, {"maxTime": 2}, {"maxTime": 5}])
def test_limitMakesItPartial(limit):
    slow = Answer(after=3)
    pages = {
        "/": anchors("a", AWAY + "1", AWAY + "2"),
        "/a": anchors("b"),
        "/b": slow,
        AWAY + "1": slow,
        AWAY + "2": slow,
    }
    report = checked(pages, settings=limit)
    assert (report.complete, report.findings) == (False, [])
    assert len(report.web.requested) <= limit.get("maxPages", 9)


def test_siteThatSendsTheCheckAwayLeavesItPartial():
    pages = {"/": anchors("a", "b"), "*": Answer(status=429, headers={"Retry-After": "3600"})}
    report = checked(pages, settings={"perHost": 1})
    assert (report.complete, verdicts(report)) == (False, {"/a": "blocked"})
    assert report.unchecked == {"the check ended before their turn": 1, "the links of a page, since it answered 429": 1}


def test_siteWithNoPageIsNotComplete():
    report = checked({})
    assert (report.complete, verdicts(report)) == (False, {"/": "broken"})


@pytest.mark.parametrize(
    ("href", "suggestion"),
    [("docs/instal.html", "docs/install.html"), ("install.html", "docs/install.html"), ("docs/faq.html", None)],
)
def test_nearestURL(href, suggestion):
    report = checked(
        {"/": anchors("docs/install.html", "docs/api.html", href), "/docs/install.html": "", "/docs/api.html": ""}
    )
    assert report.findings[0].suggestion == (suggestion and HOME + suggestion)


@settings(max_examples=12)
@given(st.lists(st.integers(0, 4), min_size=8, max_size=8), st.integers(1, 6))
def test_orderChangesNothing(delays, concurrency):
    def reportWith(delays, concurrency):
        pages = {
            "/": (anchors("a", "b", "l1", AWAY + "old#x", AWAY + "new"), 200, None),
            "/a": (anchors("b#x", "l2", "r#y") + "<img src=both>", 200, None),
            "/b": (anchors("both#z", "a#x", "r", AWAY + "new#y"), 200, None),
            "/r": ("", 301, "both"),
            "/l1": ("", 302, "l2"),
            "/l2": ("", 302, "l1"),
            AWAY + "old": ("", 301, "new"),
            AWAY + "new": ("<p id=y>", 200, None),
        }
        answers = {
            url: Answer(body, status, {"Location": to} if to else {}, delay)
            for (url, (body, status, to)), delay in zip(pages.items(), delays, strict=True)
        }
        return checked(
            answers | {"/both": "<p id=y>" + anchors("gone")}, settings={"concurrency": concurrency}
        ).asJSON()

    expected = reportWith([0] * 8, 1)
    assert len(expected["findings"]) == 9
    assert reportWith(delays, concurrency) == expected
