"""Hosts that fail while they are being checked."""

import pytest
from zope.interface import implementer

from tests.linkcheck.support import AWAY, GONE, checked, typed, verdicts
from tests.support.crawling import HOME, webOf
from tests.support.servers import anchors
from walker.errors import AbortCrawl, ConnectionRefused
from walker.interfaces import IDownloadEndHook
from walker.policy.health import MAX_RETRY_AFTER
from walker.testing import Answer

PAGES = [f"p{number}" for number in range(40)]


def refuse(visit):
    raise ConnectionRefused("connect", "the connection was refused")


def siteThatGoesDown(outage):
    home = anchors("gone", *PAGES)
    return {"/": onceThen(home, outage), "/gone": GONE, "*": outage}


def onceThen(first, then):
    answers = [first]
    return lambda visit: answers.pop() if answers else then(visit)


@pytest.mark.parametrize("outage", [refuse, lambda visit: Answer(status=503), lambda visit: Answer(status=429)])
def test_siteThatGoesDownGivesAPartialReport(outage):
    report = checked(siteThatGoesDown(outage))
    assert (report.complete, verdicts(report)) == (False, {"/gone": "broken"})
    assert report.unchecked == {"the check ended before their turn": len(PAGES)}


def test_checkGoesOnWhenTheSiteIsBack():
    checked(siteThatGoesDown(refuse), store="site.db")
    report = checked({f"/{page}": "back" for page in PAGES}, store="site.db")
    assert (report.complete, verdicts(report)) == (True, {"/gone": "broken"})


def test_siteThatIsDownAtTheNextCheckIsNotClean():
    assert checked({"/": ""}, store="site.db").complete
    assert not checked({"/robots.txt": refuse, "*": refuse}, store="site.db").complete


def test_pluginThatAbortsIsNoOutage():
    @implementer(IDownloadEndHook)
    class Aborter:
        def notifyDownloadEnd(self, page):
            raise AbortCrawl("enough")

    with pytest.raises(AbortCrawl, match="enough"):
        checked({"/": ""}, plugins=[Aborter()])


def test_probeIsNeverAnsweredFromMemory():
    """The first link fails by itself, and later the whole site does."""

    def home(visit):
        return anchors("bad", "late") if web.clock.seconds() < 100 else refuse(visit)

    late = Answer(status=302, headers={"Location": "/next"}, after=120)
    web = webOf({"/": home, "/late": late, "*": refuse})
    report = checked(web, settings={"retries": 0, "timeout": 200})
    assert (report.complete, verdicts(report)) == (False, {"/bad": "broken"})


@pytest.mark.parametrize("url", [HOME + "gone", AWAY + "gone"])
def test_missingPageStaysMissingIfTheLastTryIsRefused(url):
    gone = onceThen(GONE, lambda visit: Answer(status=429))
    report = checked({"/": anchors(url), url: lambda visit: GONE if visit.request.method == "HEAD" else gone(visit)})
    assert [(each.verdict, each.status) for each in report.findings] == [("broken", 404)]


def test_assetsOfASiteThatHasGoneDownAreNotCalledBroken():
    home = "<img src=a.png><script src=b.js></script><img src=https://site.test/>" + anchors(AWAY)
    report = checked({"/": onceThen(home, refuse), "*": refuse})
    assert report.complete is False
    assert verdicts(report) == {
        **dict.fromkeys(["/a.png", "/b.js"], "unreachable"),
        **dict.fromkeys(["https://site.test/", AWAY], "broken"),
    }


@pytest.mark.parametrize("seconds", [300, 7200])
def test_aPauseThatOneRoundWasAskedForHoldsInTheNext(seconds):
    """The stylesheet is read in the first round, so its picture is asked for in the second."""
    busy = Answer(status=429, headers={"Retry-After": str(seconds)})
    home = f"<link rel=stylesheet href=a.css><a href={AWAY}busy>"
    pages = {"/": home, "/a.css": typed(f"p {{ background: url({AWAY}b.png) }}", "text/css"), AWAY + "busy": busy}
    report = checked(pages | {AWAY + "b.png": typed("", "image/png")}, settings={"retries": 0})
    times = [at for at, visit in report.web.log if visit.url == AWAY + "b.png"]
    assert [at >= seconds for at in times] == ([True] if seconds < MAX_RETRY_AFTER else [])
    assert verdicts(report).get(AWAY + "b.png") == (None if times else "blocked")


def test_noAssetIsRequestedOfASiteThatAskedForALongPause():
    busy = Answer(status=429, headers={"Retry-After": "7200"})
    report = checked({"/": "<img src=a.png><a href=busy>", "/busy": busy, "/a.png": ""})
    assert report.web.requested == [HOME, HOME + "busy"]
    assert (report.complete, verdicts(report)) == (False, {"/a.png": "blocked", "/busy": "blocked"})
