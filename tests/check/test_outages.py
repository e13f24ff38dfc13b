"""Hosts that fail while they are being checked."""

import pytest
from zope.interface import implementer

from tests.check.support import AWAY, GONE, checked, verdicts
from tests.support.crawling import HOME, webOf
from tests.support.servers import anchors
from walker.errors import AbortCrawl, DownloadError
from walker.interfaces import IDownloadEndHook
from walker.testing import Answer

PAGES = [f"p{number}" for number in range(40)]


def refuse(visit):
    raise DownloadError("connect", "the connection was refused")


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
