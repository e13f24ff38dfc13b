"""What both stores promise beyond `FrontierContract`, which is about one run."""

import os

import pytest
from zope.interface import implementer

from tests.store.postgres.support import snapshotOf
from tests.support.crawling import HOME, walk, webOf
from tests.support.plugins import onPage
from tests.support.servers import anchors
from walker import CrawlFile, JSONLinesOutput, Refusal, Request, SharedCrawl, StoredCrawl, diff
from walker.config.arguments import readOptions
from walker.config.plan import Plan
from walker.errors import ConnectionRefused, DownloadError, SiteIsDown, UsageError
from walker.interfaces import IDownloadEndHook, IFactHook, ILifecycle, ILoopPreventer, IVisitFilter
from walker.testing import Answer, resultOf

OTHER = "http://other.test/"
SITE = {"/": anchors("a", "b", "c"), "*": "text", OTHER: anchors("x")}
FACTS = ("site é", "Site a", "sitemap", "run")


class InFile:
    url = "crawl.db"

    def frontier(self, **options):
        return CrawlFile("crawl.db", **options)

    def read(self):
        return StoredCrawl("crawl.db")


class InPostgreSQL:
    def __init__(self, url):
        self.url = url

    def frontier(self, **options):
        return SharedCrawl(self.url, **options)

    def read(self):
        return snapshotOf(self.url, "crawl.db")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return InFile() if request.param == "sqlite" else InPostgreSQL(request.getfixturevalue("url"))


@implementer(ILifecycle, IDownloadEndHook, IFactHook)
class Plugin:
    """Gives the sender to `onHome` when the first target has been downloaded, and to `onClose`."""

    def __init__(self, onHome=id, onClose=id):
        self.onHome, self.onClose, self.facts = onHome, onClose, {}

    def open(self, sender):
        self.sender = sender

    def close(self):
        self.onClose(self.sender)

    def notifyDownloadEnd(self, page):
        if page.url == HOME:
            self.onHome(self.sender)

    def notifyFact(self, key, value):
        if key in FACTS:
            self.facts[key] = value


def addingOther():
    return Plugin(lambda sender: sender.addTargets([OTHER]))


def factsTold(frontier, **settings):
    walk(SITE, plugins=[plugin := Plugin()], frontier=frontier, **settings)
    return plugin.facts


def test_aResumedCrawlFetchesOnlyWhatIsLeft(store):
    assert walk(SITE, frontier=store.frontier(), maxPages=2).paths == ["/", "/a"]
    assert walk(SITE, frontier=(frontier := store.frontier())).paths == ["/b", "/c"]
    assert (frontier.resumed.ending, frontier.resumed.targets) == ("max-pages", [HOME])
    assert walk(SITE, frontier=store.frontier()).paths == []
    assert len(walk(SITE, frontier=store.frontier(refresh=True)).paths) == 4


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"maxDepth": 3}, "--max-depth was not given and is now 3"), ({"allowActions": "a"}, "--allow-action was not")],
)
def test_otherSettingsAreRefusedByName(store, changes, words):
    walk(SITE, frontier=store.frontier())
    with pytest.raises(UsageError, match=words):
        walk(SITE, frontier=store.frontier(), **changes)


def test_aMissingTargetIsRefusedByName(store):
    walk(SITE, [HOME, OTHER], frontier=store.frontier())
    with pytest.raises(UsageError, match=f"its target {OTHER} is no longer given"):
        walk(SITE, frontier=store.frontier())


def test_aTargetThatAHookAddedIsKept(store):
    for _ in range(2):
        walk(SITE, plugins=[addingOther()], frontier=store.frontier(refresh=True))
        with store.read() as stored:
            assert stored.run.targets == [HOME, OTHER]
    assert diff("crawl.db").removed == []


@pytest.mark.parametrize("targets", [[HOME], [HOME, OTHER]])
def test_aTargetThatAHookAddedNeedNotBeGivenToResume(store, targets):
    walk(SITE, plugins=[addingOther()], frontier=store.frontier(), maxPages=1)
    assert sorted(walk(SITE, targets, frontier=store.frontier()).paths) == ["/a", "/b", "/c", OTHER, OTHER + "x"]


def test_withNoTargetTheLimitsAreTheStoredOnes(store):
    pages = {**SITE, "*": Answer("text", 200, {}, 10)}
    walk(pages, frontier=store.frontier(), maxPages=1, perHost=1)
    assert walk(pages, [], frontier=store.frontier(), maxPages=9, rate=1000).web.clock.seconds() >= 30
    with store.read() as stored:
        assert stored.run.limits == {"perHost": 1, "delay": None, "rate": 1000, "burst": None}


def test_aFactLearntAfterTheRunHasEndedIsKeptWithTheCheckpoints(store):
    output = JSONLinesOutput("out.jsonl")
    frontier, web = store.frontier(), webOf(SITE)
    walk(SITE, plugins=[output], frontier=store.frontier(), maxPages=2)
    resultOf(frontier.open(web.sender([HOME], plugins=[output], frontier=frontier)), web.clock)
    resultOf(frontier.endRun(), web.clock)
    output.checkpoint = lambda: pytest.fail("the output is closed")
    frontier.learn("run", [1])
    resultOf(frontier.close(), web.clock)
    walk(SITE, plugins=[plugin := Plugin(), JSONLinesOutput("out.jsonl")], frontier=store.frontier())
    assert plugin.facts == {"run": [1]}
    with open("out.jsonl") as records:
        assert len(list(records)) == 4


def test_onlyFactsAboutTheSiteOutlastARefreshWithTheSameSettings(store):
    def learn(sender):
        for key in FACTS:
            sender.learn(key, {"n": 1})

    walk(SITE, plugins=[Plugin(learn)], frontier=store.frontier())
    assert len(factsTold(store.frontier())) == 4
    for _ in range(2):
        assert factsTold(store.frontier(refresh=True)) == {"site é": {"n": 1}}
    assert factsTold(store.frontier(refresh=True), maxDepth=5) == {}


def test_aHostsPauseOutlastsARefreshWithAnySettings(store):
    key = "paused until other.test"
    walk(SITE, plugins=[Plugin(lambda sender: sender.learn(key, 3600))], frontier=store.frontier())
    walk(SITE, frontier=store.frontier(refresh=True), maxDepth=5)
    with store.read() as stored:
        assert stored.facts()[key] == 3600


def test_anErrorKeepsItsClassWhateverItsWords(store):
    errors = {"/a": ConnectionRefused("connect", "no"), "/b": DownloadError("protocol", "the proxy says hello")}

    def fail(visit):
        raise errors[visit.url[-2:]]

    walk({**SITE, "/a": fail, "/b": fail}, frontier=store.frontier(), retries=0)
    with store.read() as stored:
        assert [type(stored.result(HOME + name).error) for name in "ab"] == [ConnectionRefused, DownloadError]


def test_aFactLearntInAPluginsCloseIsKept(store):
    walk(SITE, plugins=[Plugin(onClose=lambda sender: sender.learn("run", 7))], frontier=store.frontier())
    assert factsTold(store.frontier()) == {"run": 7}


def test_aHostsPauseOutlastsAResume(store):
    busy = {**SITE, "/a": Answer("", 429, {"Retry-After": "300"})}
    assert walk(busy, frontier=store.frontier(), perHost=1, maxTime=5).paths == ["/", "/a"]
    assert walk(SITE, frontier=store.frontier(), maxTime=5).paths == []


def test_aPauseOfAnHourEndsEachRunUntilItIsOver(store):
    for site in ({**SITE, "/a": Answer("", 429, {"Retry-After": "3600"})}, SITE):
        with pytest.raises(SiteIsDown, match="asked for a pause"):
            walk(site, frontier=store.frontier(), perHost=1)
    web = webOf(SITE)
    web.clock.advance(3601)
    assert web.crawl([HOME], frontier=store.frontier()).finished
    assert HOME + "b" in web.requested


@pytest.mark.parametrize("failure", [Answer(status=503), Answer(status=500), Answer(error="timeout")])
@pytest.mark.parametrize("limit", [None, 3])
def test_aResumeTriesAgainWhatAnOutageCost(store, failure, limit):
    down = {**SITE, "/a": failure, "/b": Answer(status=404)}
    walk(down, frontier=store.frontier(), retries=0, maxPages=limit, perHost=1)
    up = {**SITE, "/a": anchors("d")}
    assert sorted(walk(up, frontier=store.frontier()).paths) == (["/a", "/c", "/d"] if limit else ["/a", "/d"])
    assert walk(up, frontier=store.frontier()).paths == []
    with store.read() as stored:
        assert stored.run.finished
        statuses = sorted((each.visit.url.removeprefix(HOME), each.page.status) for each in stored.everyResult())
    assert statuses == [("", 200), ("a", 200), ("b", 404), ("c", 200), ("d", 200)]


@pytest.mark.parametrize("isCopied", [False, True])
def test_aRetryKeepsItsDataAndAPOSTIsNotSentAgain(store, isCopied):
    def steer(page):
        if page.url == HOME:
            page.follow("x", data={"n": 1})
            page.follow("safe", request=Request.json({}, retry=True))
            page.follow("order", request=Request("POST"))

    down = {"/": "", "/x": Answer(status=503), "/safe": Answer(status=503), "/order": Answer(status=503)}
    walk(down, plugins=[onPage(steer)], frontier=store.frontier(), retries=0)
    if isCopied:
        store.read().close()
    again = walk(SITE, frontier=CrawlFile("crawl.db") if isCopied else store.frontier())
    assert {path: dict(each.visit.data) for path, each in again.results.items()} == {"/x": {"n": 1}, "/safe": {}}


def test_aSignedInCrawlsFileIsPrivate(store):
    for settings, isPrivate in (({}, False), ({"auth": "me:secret"}, True), ({}, True)):
        walk(SITE, frontier=store.frontier(refresh=True), **settings)
        store.read().close()
        assert (os.stat("crawl.db").st_mode & 0o077 == 0) == isPrivate


def test_aStoredOptionHoldsUntilItIsGivenAnewOrUnset(store):
    def refresh(*arguments):
        plan = Plan(*readOptions("", "", ["--store", store.url, "--refresh", *arguments]))
        web = webOf(SITE)
        resultOf(plan.makeSender(web.clock, collector=web).run(), web.clock)
        return "".join(url.removeprefix(HOME) for url in web.requested), plan.settings.delay

    assert refresh(HOME, "--exclude", "/a", "--delay", "0.01") == ("bc", 0.01)
    assert refresh(HOME) == refresh() == ("bc", 0.01)
    assert refresh(HOME, "--exclude", "/b") == ("ac", 0.01)
    assert refresh("--unset", "exclude") == refresh(HOME) == ("abc", 0.01)
    assert refresh(HOME, "--no-links") == refresh(HOME) == ("", 0.01)
    assert refresh(HOME, "--unset", "all") == refresh(HOME) == ("abc", None)


def test_credentialsNeverGoToATargetThatWasAdded(store):
    walk(SITE, plugins=[addingOther()], frontier=store.frontier())
    for _ in range(2):
        plan = Plan([], {"store": store.url, "auth": "me:secret"})
        assert (plan.targets, plan.settings.credentialOrigins) == ([HOME, OTHER], (HOME[:-1],))
        walk(SITE, plan.targets, frontier=store.frontier(refresh=True))


def test_allowLoopCarriesOnWithWhatAFinishedRunLeft(store):
    @implementer(ILoopPreventer, IVisitFilter)
    class Wary:
        def isLoop(self, link, page):
            return link.url.endswith(("a", "c"))

        def allowVisit(self, visit):
            return Refusal("a trap", "loop") if visit.url.endswith("b") else True

    assert walk(SITE, plugins=[Wary()], frontier=store.frontier()).paths == ["/"]
    more = walk(SITE, frontier=store.frontier(), allowLoops="/a$|^a trap$")
    assert {path: each.visit.depth for path, each in more.results.items()} == {"/a": 1, "/b": 1}
    assert walk(SITE, frontier=store.frontier(), allowLoops="/a$|^a trap$").paths == []
    with store.read() as stored:
        assert (stored.run.finished, stored.run.settings["allowLoops"]) == (True, ["/a$|^a trap$"])
        assert [skip.url for skip in stored.skips()] == [HOME + "c"]
