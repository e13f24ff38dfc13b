"""A session that runs out is renewed or ends the run, and no page is lost to it."""

from itertools import count
from pathlib import Path

import pytest

from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker import CrawlFile, JSONLinesOutput, StoredCrawl
from walker.errors import AbortCrawl
from walker.testing import Answer

FORM = "<form method=post action=/session><input name=user><input type=password name=pw></form>"
PAGES = [f"/p{number}" for number in range(40)]
BOUNCES = {
    "a redirect": lambda path: Answer.redirect(f"/login?next={path}", 302),
    "a redirect to single sign-on": lambda path: Answer.redirect("http://id.test/sso/start", 302),
    "the form in place of the page": lambda path: "Members only" + FORM,
    "a 403": lambda path: Answer("No", 403),
}


class Members:
    """A site whose sessions last for so many requests, and that allows so many logins."""

    def __init__(self, lasting=12, logins=99, bounce=BOUNCES["a redirect"], pages=PAGES, landing=""):
        self.lasting, self.allowed, self.bounce, self.landing = lasting, logins, bounce, landing
        self.pages, self.left, self.logins = pages, 0, 0

    def __call__(self, visit):
        path = visit.url[len(HOME) - 1 :]
        if path == "/session" and self.logins < self.allowed:
            self.left, self.logins = self.lasting, self.logins + 1
            return Answer.redirect("/", 303)
        if path.startswith(("/login", "/session")):
            return FORM
        self.left -= 1
        if self.left < 0 or path.startswith("/admin"):
            return self.bounce(path)
        return Answer(anchors(*self.pages) + self.landing if path == "/" else f"Secret {path}", after=0.1)


def signedIn(site, **more):
    return walk({"*": site}, login=HOME + "login", loginFields={"user": "me", "pw": "x"}, **more)


@pytest.mark.parametrize("bounce", BOUNCES)
def test_pagesThatWereBouncedAreFetchedAgain(bounce):
    site = Members(bounce=BOUNCES[bounce])
    seen = signedIn(site)
    assert {path: result.page.text for path, result in seen.results.items() if path != "/"} == {
        path: f"Secret {path}" for path in PAGES
    }
    assert 4 <= site.logins <= 6


def test_whereTheLoginFailsTheRunEndsAndKeepsItsQueue():
    with pytest.raises(AbortCrawl, match=r"the session ran out, and a new login at .* failed"):
        signedIn(Members(logins=1), frontier=CrawlFile("crawl.db"))
    rest = signedIn(Members(lasting=99), frontier=CrawlFile("crawl.db"))
    assert 0 < len(rest.results) < len(PAGES)
    with StoredCrawl("crawl.db") as stored:
        assert [result.page.status for result in stored.results()] == [200] * 41


def test_aLoginThatSeemsToWorkAndOpensNothingEndsTheRun():
    site, requests = Members(lasting=99), count()
    site.bounce = BOUNCES["a redirect"]

    def lockedOut(visit):
        isPage = visit.url.startswith(HOME + "p")
        return site.bounce("/") if isPage and next(requests) >= 10 else site(visit)

    with pytest.raises(AbortCrawl, match="even after a new login"):
        signedIn(lockedOut)


def test_pagesThatTheAccountMayNotSeeAreRecordedAndCostFewLogins():
    site = Members(lasting=999, bounce=BOUNCES["a 403"], pages=[*PAGES, *(f"/admin/{number}" for number in range(30))])
    seen = signedIn(site, perHost=1)
    assert seen.stats.outcomes == {200: 41, 403: 30}
    assert site.logins == 3


@pytest.mark.parametrize("form", [FORM.replace("/session", "/users"), FORM + "<a href=/out>Sign out</a>"])
def test_anotherFormWithTheSameFieldsIsNoFailure(form):
    site = Members(lasting=999, landing=form)
    assert signedIn(site).stats.pages >= 41
    assert site.logins <= 2


def withSession(lasting, header="Cookie", site=None, **more):
    site = site or Members()
    site.left = lasting
    return walk({"*": site}, headers={header: "sid=1"}, **more)


@pytest.mark.parametrize("header", ["Cookie", "Authorization"])
@pytest.mark.parametrize("bounce", BOUNCES)
def test_aSessionThatWalkerCannotRenewEndsTheRunAndLosesNoPage(bounce, header):
    site = Members(bounce=BOUNCES[bounce])
    for lasting in (12, 0):
        with pytest.raises(AbortCrawl, match="the session may have expired"):
            withSession(lasting, header, site, frontier=CrawlFile("crawl.db"))
    withSession(99, header, site, frontier=CrawlFile("crawl.db"))
    with StoredCrawl("crawl.db") as stored:
        assert sorted(result.page.text for result in stored.results())[:40] == sorted(f"Secret {p}" for p in PAGES)


def test_cookiesThatHaveExpiredLeaveTheLastGoodOutput():
    Path("out.jsonl").write_text("last night")
    with pytest.raises(AbortCrawl, match="the session may have expired"):
        withSession(0, plugins=[JSONLinesOutput("out.jsonl")])
    assert Path("out.jsonl").read_text() == "last night"


def test_aPartThatIsClosedToTheAccountCostsAFewRequests():
    site = Members(pages=[*PAGES, *(f"/admin/{number}" for number in range(100))], bounce=BOUNCES["a 403"])
    assert withSession(1000, site=site).stats.outcomes == {200: 41, 403: 100}
    assert 1000 - site.left <= 141 + 14


def test_aSiteBehindAGateMayHaveItsOwnSignIn():
    assert withSession(0, "Authorization").paths == ["/", "/login?next=/"]
