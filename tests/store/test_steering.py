"""Plugins that steer, and consumers that fail, on all three frontiers."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from twisted.internet.defer import Deferred
from twisted.logger import capturedLogs

from tests.store.postgres.support import snapshotOf
from tests.support.crawling import HOME, Recorder, webOf
from tests.support.plugins import hooks, onHome, onPage
from tests.support.processes import recordsIn
from tests.support.servers import anchors
from walker import CrawlFile, DictFrontier, ItemsOutput, JSONLinesOutput, Refusal, Request, SharedCrawl, StoredCrawl
from walker._util.waiting import sleep
from walker.errors import AbortCrawl, RetryLater
from walker.testing import Answer, resultOf

WIDE = {"/": anchors(*range(40)), "*": "text"}
OTHER = "http://other.test/"


class Frontiers:
    """Makes the frontier for each run of one crawl."""

    def __init__(self, kind, url):
        self.kind, self.url, self.inMemory = kind, url, DictFrontier()

    def make(self, **options):
        if self.kind == "postgres":
            return SharedCrawl(self.url, **options)
        return CrawlFile("crawl.db", **options) if self.kind == "sqlite" else self.inMemory

    def read(self):
        return snapshotOf(self.url, "crawl.db") if self.kind == "postgres" else StoredCrawl("crawl.db")

    def crawl(self, web, *plugins, refresh=False, **settings):
        options = {"refresh": True} if refresh else {}
        return web.crawl([HOME], plugins=plugins, frontier=self.make(**options), settings=settings)


def frontiersOf(request):
    return Frontiers(request.param, request.getfixturevalue("url") if request.param == "postgres" else None)


@pytest.fixture(params=["dict", "sqlite", "postgres"])
def frontiers(request):
    return frontiersOf(request)


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return frontiersOf(request)


def items():
    return recordsIn(Path("items.jsonl"))


def emitData(page):
    if page.status == 200 and page.visit.data:
        page.emit({"path": page.url.removeprefix(HOME), "priority": page.visit.priority, **page.visit.data})


def test_dataAndPriorityOutlastRedirectsRetriesAndAStop(frontiers):
    tries = []
    web = webOf(
        {
            "/": anchors("plain", "low"),
            "/moved": Answer.redirect("flaky"),
            "/flaky": lambda visit: tries.append(1) or Answer(status=503 if len(tries) == 1 else 200),
            "*": "",
        }
    )

    def steer(page):
        page.follow("low", data={"n": 1}, priority=-1)
        page.follow("moved", data={"n": 2}, priority=0.5)
        senders[0].stopService()

    senders = []
    plugins = [onPage(emitData), hooks(open=senders.append)]
    assert frontiers.crawl(web, onHome(steer), *plugins, perHost=1).ending == "stopped"
    assert frontiers.crawl(web, *plugins, ItemsOutput("items.jsonl"), perHost=1).items == 2
    assert [url.removeprefix(HOME) for url in web.requested] == ["", "moved", "flaky", "flaky", "plain", "low"]
    assert items() == [{"path": "flaky", "priority": 0.5, "n": 2}, {"path": "low", "priority": -1, "n": 1}]


def test_aPOSTIsKnownByItsBodyAndWhereItLeadsIsFetchedForEach(frontiers):
    def api(visit):
        return Answer.redirect("result", 303) if visit.request.method == "POST" else "the form"

    def steer(page):
        for number in (1, 2, 1):
            page.follow("api", request=Request.json({"page": number}), data={"n": number})

    web = webOf({"/": anchors("api", "result"), "/api": api, "/result": ""})
    frontiers.crawl(web, onHome(steer), onPage(emitData), ItemsOutput("items.jsonl"), JSONLinesOutput("out.jsonl"))
    assert sorted(item["n"] for item in items()) == [1, 2]
    records = recordsIn(Path("out.jsonl"))
    assert sorted((each["url"].removeprefix(HOME), each.get("method", "")) for each in records) == [
        *[("", ""), ("api", ""), ("api", "POST"), ("api", "POST")],
        *[("result", "")] * 3,
    ]
    assert {visit.request.body for _, visit in web.log if visit.url.endswith("result")} == {b""}


def test_againFetchesASeenURLOnceMoreEvenThePageItself(frontiers):
    def poll(page):
        emitData(page)
        if page.url == HOME:
            page.follow("", data={"ignored": True})
            page.follow("job", data={"n": 1}, again=True)
        elif page.status == 200 and page.visit.data["n"] < 3:
            page.follow("job", data={"n": page.visit.data["n"] + 1}, again=True)

    web = webOf({"/": anchors("job"), "/job": Answer.redirect("state"), "/state": ""})
    assert frontiers.crawl(web, onPage(poll), ItemsOutput("items.jsonl")).downloaded == 7
    assert [item["n"] for item in items()] == [1, 2, 3]


def test_aStoreKeepsEveryResultAndItemAndReportsSeeOnePerURL(store):
    def steer(page):
        page.emit({"method": page.visit.request.method, "depth": page.depth})
        if not page.depth:
            page.follow("", again=True)
            page.follow("", request=Request("POST"))

    store.crawl(webOf({"/": "<h1>Hi</h1>"}), onPage(steer), extract={"heading": "h1"}, perHost=1)
    with store.read() as stored:
        assert [(result.visit.depth, result.page.extracted) for result in stored.results()] == [(1, {"heading": "Hi"})]
        assert [result.visit.request.method for result in stored.everyResult()] == ["GET", "GET", "POST"]
        assert [item["depth"] for item in stored.items() if "depth" in item] == [0, 1, 1]
        assert [json.loads(item) for (item,) in stored.query("SELECT item FROM items")].count(
            {"method": "POST", "depth": 1}
        ) == 1
        columns = [
            {name for (name,) in stored.query(f"SELECT name FROM pragma_table_info('{table}')")}
            for table in ("results", "other_results", "all_results")
        ]
        assert columns[0] == columns[1] == columns[2]


def test_aRefreshFetchesInFullWhatEmittedOrFollowed(store):
    def page(body):
        return lambda visit: Answer(status=304) if visit.request.headers else Answer(body, headers={"ETag": "1"})

    def steer(page):
        emitData(page)
        for link in page.css("b::text"):
            page.follow(link, data={"n": 1})

    web, seen = webOf({"/": page("<b>item</b>" + anchors("plain")), "*": page("text")}), Recorder(HOME)
    store.crawl(web, onPage(steer))
    store.crawl(web, onPage(steer), seen, ItemsOutput("items.jsonl"), refresh=True)
    statuses = {path: record["status"] for path, record in seen.records.items()}
    assert statuses == {"": 200, "item": 200, "plain": 304 if store.kind == "sqlite" else 200}
    assert len(items()) == 1


def test_retryLaterDropsWhatThePageEmittedAndFollowed(frontiers):
    tries = []

    def steer(page):
        tries.append(page.url)
        page.emit({"try": len(tries)})
        page.follow(f"from-{len(tries)}")
        if len(tries) == 1:
            raise RetryLater(after=0.05)

    web = webOf({"*": ""})
    stats = frontiers.crawl(web, onHome(steer), ItemsOutput("items.jsonl"))
    assert (web.requested, items()) == ([HOME, HOME, HOME + "from-2"], [{"try": 2}])
    assert (stats.downloaded, stats.retries, stats.pluginErrors) == (2, 1, 0)


@pytest.mark.parametrize("error", [AbortCrawl("full"), OSError("full")])
@pytest.mark.parametrize("method", ["write", "notifyItem"])
def test_aPageThatAnOutputDidNotTakeIsLeftForTheNextRun(frontiers, method, error, monkeypatch):
    monkeypatch.setattr("walker.engine.plugins.postponement._DELAYS", [0.01] * 7)
    rows, room = [], [10]

    def take(subject, page=None):
        if len(rows) >= room[0]:
            raise error
        rows.append((page or subject.page).url)

    web = webOf(WIDE)
    plugins = [JSONLinesOutput("out.jsonl"), onPage(lambda page: page.emit({})), hooks(**{method: take})]
    with capturedLogs(), pytest.raises(AbortCrawl, match="full"):
        frontiers.crawl(web, *plugins)
    room[0] = 100
    assert frontiers.crawl(web, *plugins).finished
    assert len(rows) == len(set(rows)) == 41
    assert sorted(record["url"] for record in recordsIn(Path("out.jsonl"))) == sorted(rows)


@pytest.mark.parametrize("how", ["break", "raise", "stop"])
def test_leavingPagesFinishesNoPageThatWasNotSeen(frontiers, how):
    web, done = webOf(WIDE), []

    async def consume(limit):
        sender = web.sender([HOME], frontier=frontiers.make())
        with suppress(ZeroDivisionError):
            async for page in sender.pages():
                await sleep(web.clock, 0.01)
                if len(done) == limit:
                    if how == "stop":
                        await sender.stopService()
                    elif how == "raise":
                        raise ZeroDivisionError
                    break
                done.append(page.url)
        await sender.whenEnded()

    resultOf(consume(5), web.clock)
    assert web.clock.seconds() < 1
    resultOf(consume(None), web.clock)
    assert len(done) == len(set(done)) == 41


def test_aHookThatIgnoresItsCancellationLeaksNoLease(frontiers):
    async def stubborn(page):
        senders[0].stopService().cancel()
        while True:
            with suppress(Exception):
                await Deferred()

    web, senders = webOf({"/": ""}), []
    with capturedLogs():
        assert frontiers.crawl(web, hooks(open=senders.append), onPage(stubborn)).downloaded == 0
    assert frontiers.crawl(web).downloaded == 1


@pytest.mark.parametrize("refresh", [False, True])
@pytest.mark.parametrize("first", [[], [HOME]])
@pytest.mark.parametrize("atOnce", [False, True])
def test_aServiceThatWasGivenMoreTargetsRestartsOnItsOwnStore(store, refresh, first, atOnce):
    web = webOf({"/": "", OTHER: anchors(*range(20)), "*": ""})

    def stopHalfway(page):
        if page.url == OTHER + "5":
            sender.stopService()

    sender = web.sender(first, frontier=store.make(), plugins=[onPage(stopHalfway)])
    sender.startService()
    if not atOnce:
        resultOf(sender.whenExhausted(), web.clock)
    sender.addTargets([OTHER])
    before = resultOf(sender.whenEnded(), web.clock).downloaded

    again = web.sender(first, frontier=store.make(refresh=refresh))
    again.startService()
    again.addTargets([HOME + "new"])
    assert before + resultOf(again.whenExhausted(), web.clock).downloaded == 22 + len(first)
    resultOf(again.stopService(), web.clock)


def test_aServiceFetchesAgainAndLearnsWhenATargetIsDone(frontiers):
    web = webOf({"/": anchors("a", "moved"), "/a": "", "/moved": Answer.redirect("gone"), OTHER: Answer(after=9)})
    sender = web.sender([], frontier=frontiers.make())
    sender.startService()
    slow, quick = sender.addTarget(OTHER), sender.addTarget(HOME, again=True)
    stats = resultOf(quick, web.clock)
    assert (stats.downloaded, stats.failed, stats.ending, slow.called) == (3, 1, "exhausted", False)
    assert resultOf(sender.addTarget(HOME), web.clock).downloaded == 0
    assert resultOf(sender.addTarget(HOME, again=True), web.clock).downloaded == 1
    assert (web.requested.count(HOME), slow.called) == (2, False)
    sender.stopService()
    assert resultOf(slow, web.clock).ending == "stopped"


def test_aURLThatWasDroppedAsAVariantCanBeFollowedOnceAfterAResume(store):
    def allowVisit(visit):
        return visit.kind != "link" or "view" not in visit.url or Refusal("a copy", "variant")

    def start(page):
        if page.url == HOME + "a":
            page.follow("logout")  # it was skipped as a link, but is fetched now, and so is not to be fetched again
        elif page.url == HOME + "logout":
            page.follow("b")
            senders[0].stopService()

    def resume(page):
        for path in ("view1", "moved", "logout"):
            page.follow(path)

    senders = []
    web = webOf({"/": anchors("view1", "view2", "logout", "a"), "/moved": Answer.redirect("view2"), "*": ""})
    first = hooks(open=senders.append, allowVisit=allowVisit, notifyDownloadEnd=start)
    assert store.crawl(web, first, perHost=1, auth="a:b").ending == "stopped"
    assert [url.removeprefix(HOME) for url in web.requested] == ["", "a", "logout"]
    store.crawl(web, onPage(resume), perHost=1, auth="a:b")
    assert sorted(url.removeprefix(HOME) for url in web.requested[3:]) == ["b", "moved", "view1", "view2"]
