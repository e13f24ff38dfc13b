"""Whole crawls, by several senders in one process."""

import random
import time
from itertools import pairwise

import pytest
from twisted.internet.defer import gatherResults
from zope.interface import implementer

from benchmarks.support.postgresql import query
from tests.store.postgres.support import crawlTogether, snapshotOf
from tests.support.crawling import HOME, walk, webOf
from tests.support.servers import anchors, redirect, reply
from walker import CrawlFile, Settings, StoredCrawl
from walker.interfaces import IDownloadEndHook
from walker.model.result import recordOf
from walker.store.postgres.client import BatchingClient
from walker.store.postgres.frontier import SharedCrawl
from walker.store.postgres.outages import Outage
from walker.testing import Answer
from walker.testing.web import resultOf


def tangle(seed, size=150):
    chance = random.Random(seed)
    pages = {"/": anchors("/p0", "/p1", "/p2", "http://elsewhere.test/")}
    for number in range(size):
        links = anchors(*(f"/p{chance.randrange(size + 10)}" for _ in range(4)))
        isMoved = number > 2 and chance.random() < 0.1
        page = Answer(f"<title>{number}</title>{links}", after=chance.random())
        pages[f"/p{number}"] = Answer.redirect(f"/p{number + chance.randrange(1, 9)}") if isMoved else page
    return pages


def walkTogether(url, pages, count=3, **settings):
    web = webOf(pages)
    senders = [
        web.sender([HOME], frontier=SharedCrawl(url), settings=Settings(concurrency=2, **settings))
        for _ in range(count)
    ]
    return web, resultOf(gatherResults([sender.run() for sender in senders]), web.clock)


def allOf(stored):
    """All that a crawl file says, but for times."""
    records = [{**recordOf(each, ["links", "text"]), "elapsed": 0, "fetched_at": 0} for each in stored.results()]
    anchors = sorted(stored.query("SELECT * FROM anchors"))
    return sorted(records, key=lambda record: record["url"]), anchors, sorted(stored.query("SELECT * FROM skipped"))


@pytest.mark.parametrize("seed", range(3))
def test_threeWorkersReachEachPageOnceAtTheDepthThatOneWould(url, seed):
    alone = walk(tangle(seed), maxDepth=4)
    web, stats = walkTogether(url, tangle(seed), maxDepth=4, perHost=4)
    assert sorted(web.requested) == sorted(alone.web.requested)
    assert all(each.finished and each.downloaded for each in stats)
    with snapshotOf(url) as stored:
        assert stored.run.finished
        depths = {result.visit.url: result.visit.depth for result in stored.results()}
    assert depths == {result.visit.url: result.visit.depth for result in alone.written}
    assert web.clock.getDelayedCalls() == []


def test_thePageLimitIsExactAndCanBeRaised(url):
    for limit in (40, 70):
        web, stats = walkTogether(url, tangle(0), maxPages=limit)
        assert (len(web.requested), {each.ending for each in stats}) == (40 if limit == 40 else 30, {"max-pages"})
    with snapshotOf(url) as stored:
        assert (stored.run.ending, len(list(stored.results()))) == ("max-pages", 70)
    # The snapshot holds the queue too, so one machine can finish the crawl.
    rest = walk(tangle(0), frontier=CrawlFile("snapshot.db"))
    assert len(rest.paths) == len(walk(tangle(0)).paths) - 70


def test_aCallWhoseAnswerIsLostTakesEffectOnce(url, monkeypatch):
    serve, lost = BatchingClient._serve, set()

    def loseTheFirstAnswer(client, call, number, epoch):
        answer = serve(client, call, number, epoch)
        if (client, number) not in lost:
            lost.add((client, number))
            raise Outage("the answer was lost")
        return answer

    monkeypatch.setattr(BatchingClient, "_serve", loseTheFirstAnswer)
    web, _ = walkTogether(url, tangle(1, 60), count=2)
    assert sorted(web.requested) == sorted(walk(tangle(1, 60)).web.requested)
    assert query(url, "SELECT count(*) FROM walker.results") == [(len(web.requested),)]


@pytest.mark.parametrize("options", ["", "ENCODING 'SQL_ASCII' TEMPLATE template0"])
def test_aSnapshotSaysWhatACrawlFileWould(server, options):
    url, noise = server.newDatabase(options), random.Random(0).randbytes(900).hex()
    pages = {
        "/": anchors(
            "/odd#top", "/text", "/gone", "/down", "/moved", f"/long/{noise}", "http://[bad", "mailto:a@b.test"
        )
        + anchors(f"http://elsewhere.test/{noise * 10}"),
        "/odd": "<title>'); DROP TABLE walker.results; \\u0000 %s 日本 😀</title><h1 id=top>a\0b</h1>line<p>two",
        "/text": Answer(b"nul \0 and \xff", headers={"Content-Type": "text/plain", "X-Odd": "\0\xff"}),
        "/down": Answer(error="tls"),
        "/moved": Answer.redirect("/new"),
        "/new": "",
        f"/long/{noise}": "long",
    }
    walk(pages, frontier=CrawlFile("file.db"), retries=0)
    walk(pages, frontier=SharedCrawl(url), retries=0)
    with snapshotOf(url) as copied, StoredCrawl("file.db") as direct:
        assert len(allOf(direct)[0]) == 8
        assert allOf(copied) == allOf(direct)
        assert (copied.run.targets, copied.run.settings) == (direct.run.targets, direct.run.settings)
        assert copied.facts() == direct.facts()


def test_textThatPostgreSQLCannotHoldIsReplaced(url):
    @implementer(IDownloadEndHook)
    class Retitle:
        def notifyDownloadEnd(self, page):
            page.title = "a\0b\\\0c\ud800"

    noise = random.Random(0).randbytes(10_000).hex()
    target = f"http://{noise[:4000]}.test/{noise}"
    walk({"*": "page"}, [target], plugins=[Retitle()], frontier=SharedCrawl(url))
    with snapshotOf(url) as stored:
        assert list(stored.query("SELECT url, title FROM records")) == [(target, "a\ufffdb\\\ufffdc?")]


def test_aWorkerWithNoTargetsTakesThoseOfTheCrawl(url):
    walk(tangle(0), frontier=SharedCrawl(url), maxPages=5)
    rest = walk(tangle(0), targets=[], frontier=SharedCrawl(url), maxPages=12)
    assert len(rest.paths) == 7


def test_theWorkForAPageDoesNotGrowWithTheCrawl(url):
    """A plan that reads a whole table or index would."""
    pages = {f"/p{each}": anchors(*(f"/p{each * 50 + more}" for more in range(1, 51))) for each in range(60)}
    walk({"/": anchors("/p0"), "*": "", **pages}, frontier=SharedCrawl(url), allowLoops=".", maxDepth=9, maxPages=1500)
    sql = """SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + sum(idx_tup_read),
                    (SELECT count(*) FROM pg_stat_activity WHERE application_name = 'walker')
             FROM pg_stat_user_indexes"""
    while query(url, sql)[0][1]:  # a session's counts are published as it ends
        time.sleep(0.01)
    assert 1500 < query(url, sql)[0][0] < 1500 * 100


class TestPolitenessAsTheServerSeesIt:
    def site(self, serve, count, page="", **routes):
        return serve({"/": anchors(*(f"/p{each}" for each in range(count))), "*": page, **routes})

    def gapsIn(self, site):
        return [later.at - hit.at for hit, later in pairwise(hit for hit in site.hits if hit.path != "/robots.txt")]

    def test_perHost(self, url, serve):
        site = self.site(serve, 60, lambda hit: time.sleep(0.03) or "")
        crawlTogether(url, [site.url], perHost=3, concurrency=2)
        assert (max(hit.open for hit in site.hits), len(site.paths)) == (3, 61)

    def test_delay(self, url, serve):
        site = self.site(serve, 6)
        crawlTogether(url, [site.url], delay=0.1, perHost=1)
        assert min(self.gapsIn(site)) >= 0.1

    def test_crawlDelay(self, url, serve):
        site = self.site(serve, 6, **{"/robots.txt": reply("User-agent: *\nCrawl-delay: 0.1", type="text/plain")})
        crawlTogether(url, [site.url], perHost=1)
        assert min(self.gapsIn(site)) >= 0.1

    def test_rate(self, url, serve):
        site, start = self.site(serve, 30), time.monotonic()
        crawlTogether(url, [site.url], rate=30)
        assert all(hit.at - start >= (number - 1) / 30 for number, hit in enumerate(site.hits))

    def test_retryAfter(self, url, serve):
        site = self.site(serve, 5, **{"/p0": lambda hit: reply(status=429, Retry_After=1) if hit.count == 1 else ""})
        crawlTogether(url, [site.url], perHost=1)
        refused = site.hit("/p0").at
        assert min(hit.at for hit in site.hits if hit.at > refused) >= refused + 1


def test_everyWorkerFollowsAScopeThatARedirectWidened(url, serve):
    moved = serve({f"/p{each}": anchors(f"/q{each}") for each in range(20)} | {"*": lambda hit: time.sleep(0.05) or ""})
    moved.routes["/"] = anchors(*(f"/p{each}" for each in range(20)))
    recorders = crawlTogether(url, [serve({"/": redirect(moved.url)}).url], concurrency=1)
    assert len(moved.paths) == 41
    assert sum(bool(each.written) for each in recorders) > 1


def test_aRefreshKeepsTheLastGoodCrawlThroughAnOutage(url):
    def refresh(pages):
        walk(pages, frontier=SharedCrawl(url, refresh=True), retries=0)
        sql = "SELECT name, count(title) FROM walker.crawls AS c JOIN walker.results ON crawl = c.id GROUP BY name"
        return dict(query(url, sql))

    site = {"/": anchors("a", "b"), "*": "<title>T</title>"}
    assert refresh(site) == {"default": 2}
    assert refresh({"/": Answer(status=503)}) == {"default": 0, "default.last-good": 2}
    assert refresh(site | {"/a": Answer(status=503)}) == {"default": 1, "default.last-good": 2}
    assert refresh(site) == {"default": 2}
