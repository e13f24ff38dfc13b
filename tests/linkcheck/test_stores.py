"""Checks of crawl files, and checks that keep one."""

import sqlite3
from contextlib import closing

import pytest
from twisted.internet.defer import CancelledError

from tests.linkcheck.support import AWAY, GONE, checked, finding, methods, typed, verdicts
from tests.support.crawling import HOME, walk, webOf
from tests.support.servers import anchors
from walker import CrawlFile, StoredCrawl, diff
from walker.errors import ConnectionRefused, UsageError
from walker.linkcheck import concludeRun, readFindings
from walker.linkcheck.running import Check, check
from walker.model.result import timestamp
from walker.store.sqlite.checks import readFaultHistory
from walker.testing import Answer
from walker.testing.web import resultOf

DAY = 86400
PNG = typed("", "image/png")
SITE = {"/": anchors("a#no", "gone", AWAY + "gone", AWAY) + "<img src=i.png>", "/a": "", "/i.png": PNG, AWAY: ""}
FAULTS = {"/gone": "broken", AWAY + "gone": "broken", "/a#no": "dead-anchor"}


def urlsIn(path):
    with StoredCrawl(path) as stored:
        return sorted(result.visit.url for result in stored.results())


def history():
    with StoredCrawl("site.db") as stored:
        return readFaultHistory(stored)


def failing():
    return max(history().items())[1]


def test_crawlFileNeedsOnlyWhatTheCrawlLeft():
    walk(SITE, frontier=CrawlFile("site.db"))
    before, unchecked = urlsIn("site.db"), readFindings("site.db")
    assert (unchecked.complete, unchecked.unchecked) == (False, {"not requested yet": 3})
    report = checked(SITE, "site.db")
    assert verdicts(report) == FAULTS and report.complete
    assert set(report.web.requested) == {HOME + "i.png", HOME + "gone", AWAY, AWAY + "gone"}
    assert readFindings("site.db") == report
    assert urlsIn("site.db") == before
    walk(SITE, frontier=CrawlFile("site.db", refresh=True))
    assert not any(diff("site.db").asJSON().values())


def test_crawlFileCheckedAgainAsksAgain():
    walk(SITE, frontier=CrawlFile("site.db"))
    checked(SITE, "site.db")
    assert AWAY + "gone" not in verdicts(checked(SITE | {AWAY + "gone": "back"}, "site.db"))


def test_crawlFilesFailuresAreTriedAgain():
    walk({"/": anchors("down", "gone"), "/down": Answer(status=500)}, frontier=CrawlFile("site.db"))
    assert verdicts(checked({"*": Answer(error="timeout")}, "site.db")) == {"/down": "broken", "/gone": "broken"}
    assert verdicts(checked({"/down": anchors("lost")}, "site.db")) == {"/gone": "broken", "/lost": "broken"}


def test_storedRepliesKeepTheirCause():
    def refuse(visit):
        raise ConnectionRefused("connect", "the connection was refused")

    checked({"/": anchors(AWAY), AWAY: refuse}, store="site.db")
    with closing(sqlite3.connect("site.db", isolation_level=None)) as database:
        causes = database.execute("SELECT json_extract(answer, '$.cause') FROM check_answers WHERE url = ?", [AWAY])
        assert causes.fetchall() == [("ConnectionRefused",)]
        database.execute("DELETE FROM check_reports")
    assert verdicts(readFindings("site.db")) == {AWAY: "broken"}


def test_crawlsOwnFiltersHold():
    walk(SITE, frontier=CrawlFile("site.db"), exclude="away")
    assert checked(SITE, "site.db").web.requested == [HOME + "i.png", HOME + "gone"]


def test_unfinishedCrawlFileIsPartialAndCanGoOn():
    walk(SITE, frontier=CrawlFile("site.db"), maxPages=1)
    report = checked(SITE, "site.db")
    assert not report.complete and HOME + "a" not in report.web.requested
    assert sorted(walk(SITE, frontier=CrawlFile("site.db")).paths) == ["/a", "/gone"]


def test_storeOfACheckHoldsAPlainCrawlAndAllTheAnswers():
    live = checked(SITE, store="site.db")
    assert urlsIn("site.db") == [HOME, HOME + "a", HOME + "gone"]
    again = checked({}, "site.db")
    assert (again, sorted(again.web.requested)) == (live, [AWAY + "gone", HOME + "gone"])
    assert AWAY + "gone" not in verdicts(checked({}, "site.db", external=False))


def test_checkingAgainSeesTheSiteAsItIsNow():
    def unchanged(visit):
        return Answer(status=304) if visit.request.headers else Answer(SITE["/"], headers={"ETag": '"1"'})

    checked(SITE | {"/": unchanged}, store="site.db")
    report = checked(SITE | {"/": unchanged, "/gone": "back"}, store="site.db")
    assert report.web.log[1][1].request.headers
    assert verdicts(report) == {AWAY + "gone": "broken", "/a#no": "dead-anchor"}


def test_storeOfAnotherSiteIsRefused():
    checked(SITE, store="site.db")
    with pytest.raises(UsageError, match="holds another crawl"):
        checked(SITE, AWAY, store="site.db")


def test_sinceOutlastsTheRunsThatAreKept():
    web = webOf(SITE | {"/a": "<p id=no>"})
    for day in range(9):
        web.clock.advance(day * DAY - web.clock.seconds())
        web.resources[HOME + "a"] = "<p id=no>" if day < 2 else ""
        web.resources[HOME + "gone"] = "back" if day == 6 else GONE
        report = checked(web, store="site.db")
    assert {target: finding(report, target).since for target in FAULTS} == {
        AWAY + "gone": timestamp(0),
        "/a#no": timestamp(2 * DAY),
        "/gone": timestamp(7 * DAY),
    }
    assert [each.since for each in checked(SITE).findings] == [None] * 3


def test_aFaultIsNotMendedWhileThePagesThatHoldItAreDown():
    hub = anchors("gone", AWAY + "gone", "a#no", "leaf")
    web = webOf({"/": anchors("hub", "a"), "/hub": hub, "/leaf": anchors("lost"), "/a": ""})
    checked(web, store="site.db")
    faults = failing()
    assert faults == {HOME + "gone", AWAY + "gone", HOME + "a#no", HOME + "lost"}

    web.clock.advance(DAY)
    web.resources[HOME + "hub"] = Answer(status=500)
    checked(web, store="site.db")
    assert failing() == faults | {HOME + "hub"}

    web.clock.advance(DAY)
    web.resources[HOME + "hub"] = hub.replace('"gone"', '"a"')
    report = checked(web, store="site.db")
    assert failing() == faults - {HOME + "gone"}
    assert all(each.since < timestamp(DAY) for each in report.findings)


@pytest.mark.parametrize("outage", [{"/a": Answer.redirect("sorry")}, {"/s.css": Answer(status=500)}])
def test_aFaultIsNotMendedByARedirectToAnApologyOrAStylesheetThatIsDown(outage):
    pages = {"/": anchors("a") + "<link rel=stylesheet href=s.css>", "/a": anchors("gone")}
    pages |= {"/s.css": typed("a { b: url(i.png) }", "text/css"), "/sorry": Answer(status=503)}
    checked(pages, store="site.db")
    checked(pages | outage, store="site.db")
    faults = {HOME + "gone", HOME + "i.png"}
    assert failing() > faults


def test_aFaultIsNotMendedByGivingNoAnswer():
    checked(SITE, store="site.db")
    checked(SITE | {AWAY + "gone": Answer(error="timeout"), "/a": Answer(status=403), "/gone": ""}, store="site.db")
    assert failing() == {AWAY + "gone", HOME + "a#no"}


def test_aFaultIsNotMendedByARunThatSawOnlyTheSignInPage():
    checked(SITE, store="site.db")
    faults = failing()
    checked({"/": Answer.redirect("login", 302), "/login": "<p>Who are you?"}, store="site.db")
    assert faults and history() == {1: faults, 2: faults}


def test_checkingACrawlFileLeavesItsHistoryAlone():
    pages = SITE | {"/a": anchors("private"), "/robots.txt": typed("User-agent: *\nDisallow: /private", "text/plain")}
    walk(pages, frontier=CrawlFile("site.db"))
    _, faults = concludeRun("site.db")
    assert verdicts(checked(pages, "site.db"))["/private"] == "blocked"
    assert history() == {1: faults} == {1: {HOME + "gone", HOME + "a#no"}}
    checked(pages, store="site.db")
    assert failing() == faults | {AWAY + "gone"}


def test_theReportIsKeptUntilTheCrawlChanges(monkeypatch):
    live = checked(SITE, store="site.db")
    with monkeypatch.context() as patch:
        patch.setattr("walker.linkcheck.reporting.Assessment", None)
        assert readFindings("site.db") == live
    walk(SITE | {"/gone": "back"}, frontier=CrawlFile("site.db", refresh=True))
    assert verdicts(readFindings("site.db")) == {"/a#no": "dead-anchor"}


def test_sinceComesFromPlainCrawlsToo():
    web = webOf(SITE)
    for _ in range(2):
        walk(web, frontier=CrawlFile("site.db", refresh=True))
        web.clock.advance(DAY)
    assert {each.since for each in readFindings("site.db").findings} == {timestamp(0)}


def test_checkThatIsStoppedGoesOnWhereItWas():
    web = webOf(SITE | {AWAY: Answer(after=5)})
    checking = check(web.clock, HOME, collector=web, store="site.db")
    web.clock.callLater(2, checking.cancel)
    with pytest.raises(CancelledError):
        resultOf(checking, web.clock)
    assert not readFindings("site.db").complete
    report = checked(web, store="site.db")
    assert verdicts(report) == FAULTS and report.complete
    assert (methods(web, "/"), methods(web, "/i.png"), methods(web, AWAY)) == (["GET"], ["HEAD"], ["GET"] * 2)


def test_checkingSenderCanBePausedAndKeepsItsOptions():
    web = webOf(SITE | {"/i.png": lambda visit: sender.pause() or GONE})
    sender = Check([HOME], {"store": "site.db", "ignore": ["#no"]}).makeSender(web.clock, collector=web)
    running = sender.run()
    web.clock.pump([0.1] * 200)
    assert methods(web, "/i.png") == ["HEAD"]
    web.resources[HOME + "i.png"] = ""
    sender.resume()
    resultOf(running, web.clock)
    assert verdicts(readFindings("site.db")) == {"/gone": "broken", AWAY + "gone": "broken"}


def test_findingsAreMadeOnceHoweverOftenTheyAreRead(monkeypatch):
    walk({"/": anchors("gone")}, frontier=CrawlFile("site.db"))
    first = readFindings("site.db")
    monkeypatch.setattr("walker.linkcheck.reporting.Assessment", None)
    assert readFindings("site.db") == first and len(first.failures) == 1
