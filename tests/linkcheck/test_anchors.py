import pytest

from tests.linkcheck.support import AWAY, checked, finding, methods, typed, verdicts
from tests.support.crawling import HOME
from tests.support.servers import anchors
from walker.testing import Answer

PAGE = """<meta charset=utf-8><h1 id=install>.</h1><a name=old></a><input name=field><meta name=author>
          <p id="a%20b"><p id="café"><p id="two words"><p id=user-content-usage>"""


@pytest.mark.parametrize("url", [HOME + "p", AWAY + "p"])
def test_whatAFragmentMayName(url):
    valid = ["install", "old", "a%20b", "café", "caf%C3%A9", "two words", "", "top", "TOP", "usage", "Usage"]
    valid += [":~:text=any", "install:~:text=any", "!/route", "!route", "/route"]
    dead = ["Install", "field", "author", "nothing:~:text=any", "%FF"]
    report = checked({"/": anchors(*(f"{url}#{each}" for each in valid + dead)), url: PAGE})
    assert [(each.verdict, each.url, each.fragment) for each in report.findings] == [
        ("dead-anchor", url, each) for each in sorted(dead)
    ]
    assert methods(report.web, url.removeprefix(HOME[:-1])) == ["GET"]


def test_nearestAnchorIsSuggested():
    report = checked({"/": PAGE + anchors("#instal", "#zzz")})
    assert [each.suggestion for each in report.findings] == ["#install", None]


def test_finalPageCounts():
    report = checked(
        {
            "/": anchors("r#install", "r#no", "imposes#any", "misleads#install"),
            "/r": Answer.redirect(AWAY, 302),
            "/imposes": Answer.redirect(AWAY + "#old", 302),
            "/misleads": Answer.redirect(AWAY + "#no", 302),
            AWAY: PAGE,
        }
    )
    assert verdicts(report) == {"/r#no": "dead-anchor", "/misleads#install": "dead-anchor"}
    assert finding(report, "/r#no").final == AWAY
    assert methods(report.web, AWAY) == ["GET"]


def test_pageReachedWithAndWithoutAFragmentIsDownloadedOnce():
    pages = {"/": anchors(AWAY + "old#no", AWAY + "new"), AWAY + "old": Answer.redirect("new", 302), AWAY + "new": PAGE}
    report = checked(pages)
    assert verdicts(report) == {AWAY + "old#no": "dead-anchor"}
    assert methods(report.web, AWAY + "new").count("GET") == 1


def test_onlyWholeHTMLIsJudged():
    challenge = Answer("<title>Just a moment...</title>")
    pages = {"/a.pdf": typed("%PDF", "application/pdf"), "/big": Answer(error="too-large"), AWAY: challenge}
    report = checked({"/": anchors("a.pdf#page=2", "big#x", "gone#x", AWAY + "#x"), **pages})
    assert verdicts(report) == {"/gone": "broken", AWAY: "blocked"}


def test_legacyEncoding():
    body = '<meta charset=shift_jis><p id="目次"><a href="#目次">a</a><a href="#索引">索引</a>'.encode("shift_jis")
    (dead,) = checked({"/": body}).findings
    assert (dead.fragment, dead.referrers[0].raw) == ("%E7%B4%A2%E5%BC%95", "#索引")


def test_lineNumbersOnGitHub():
    url = "https://github.com/a/b/blob/main/c.py"
    assert verdicts(checked({"/": anchors(url + "#L3-L9", url + "#no"), url: PAGE})) == {url + "#no": "dead-anchor"}


@pytest.mark.parametrize("home", [HOME, AWAY])
def test_anchorBehindAPageThatRedirects(home):
    stub = '<meta http-equiv=refresh content="0; url={}"><p id=own>'
    links = anchors(*(f"{home}old#{each}" for each in ("install", "own", "no")), home + "aimed#any")
    pages = {"old": stub.format("older"), "older": stub.format("new"), "aimed": stub.format("new#old"), "new": PAGE}
    (dead,) = checked({"/": links} | {home + name: page for name, page in pages.items()}).findings
    assert (dead.target, dead.detail) == (home + "old#no", f"{home}new has no anchor #no")


@pytest.mark.parametrize("url", [HOME + "p", AWAY + "p"])
def test_redirectToADeadFragmentIsFoundThoughTheLinkHasNone(url):
    pages = {"/bad": Answer.redirect(url + "#no", 302), "/good": Answer.redirect(url + "#old", 302), url: PAGE * 200}
    report = checked({"/": anchors("bad", "good")} | pages)
    assert verdicts(report) == {"/bad#no": "dead-anchor"}
    assert [referrer.raw for referrer in report.findings[0].referrers] == ["bad"]


def test_parametersAreNoAnchor():
    report = checked({"/": anchors(AWAY + "#t=90", AWAY + "#map=12/1.5/2&layers=C", AWAY + "#t"), AWAY: PAGE})
    assert verdicts(report) == {AWAY + "#t": "dead-anchor"}
