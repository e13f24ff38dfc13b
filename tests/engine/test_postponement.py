from itertools import pairwise
from pathlib import Path

import pytest
from twisted.logger import capturedLogs

from tests.support.crawling import HOME, Recorder, walk, webOf
from tests.support.plugins import hooks, onHome, onPage
from tests.support.processes import recordsIn
from tests.support.servers import anchors
from walker import CrawlFile, JSONLinesOutput, Request
from walker._util.waiting import sleep
from walker.errors import AbortCrawl, RetryLater
from walker.testing import Answer

WIDE = {"/": anchors(*range(300)), "*": Answer(after=0.1)}


def downBetween(web, start, end):
    def take(*arguments):
        if start <= web.clock.seconds() < end:
            raise RetryLater from ConnectionError("it is down")

    return take


@pytest.mark.parametrize("method", ["notifyDownloadStart", "notifyDownloadEnd", "write"])
def test_theCrawlBacksOffThroughAnOutageAndLosesNothing(method):
    web = webOf(WIDE)
    seen = walk(web, plugins=[hooks(**{method: downBetween(web, 1, 31)})])
    assert len(seen.records) == 301
    assert sum(1 <= time < 31 for time, _ in web.log) < 100


def test_theCrawlStopsWithItsQueueIfTheOutageLasts():
    web = webOf(WIDE)
    plugin = onPage(downBetween(web, 1, 1000))
    with pytest.raises(AbortCrawl, match=r"left unfinished: .*RetryLater after ConnectionError: it is down"):
        walk(web, plugins=[plugin], frontier=CrawlFile("crawl.db"))
    assert 40 < web.clock.seconds() < 120
    web.clock.advance(1000)
    walk(web, plugins=[plugin, JSONLinesOutput("out.jsonl")], frontier=CrawlFile("crawl.db"))
    assert len(recordsIn(Path("out.jsonl"))) == 301


def test_aPageWaitsAsLongAsItIsTold():
    times = []

    def notYet(page):
        times.append(web.clock.seconds())
        if len(times) < 4:
            raise RetryLater(after=100)

    web = webOf({"/": ""})
    walk(web, plugins=[onPage(notYet)])
    assert [later - earlier for earlier, later in pairwise(times)] == [100] * 3


def test_aFewPagesThatAlwaysFailStopNoOthers():
    def write(result):
        assert result.visit.url.removeprefix(HOME) not in ("7", "8", "9")

    web, seen = webOf(WIDE), Recorder()
    with capturedLogs(), pytest.raises(AbortCrawl, match="Mine failed with AssertionError"):
        web.crawl([HOME], plugins=[hooks(write=write), seen])
    assert len(seen.records) == 298


def test_anOutputThatHasARowIsNotGivenItAgain():
    web, first = webOf(WIDE), Recorder()
    walk(web, plugins=[first, hooks(write=downBetween(web, 1, 2))])
    assert len(first.records) == 301


def test_aCheckpointedOutputRemembersThatAcrossRuns():
    class Picky(JSONLinesOutput):
        def write(self, result):
            if result.visit.url in refused:
                raise AbortCrawl("full")
            super().write(result)

    def run():
        outputs = [JSONLinesOutput("first.jsonl"), Picky("second.jsonl")]
        walk({"/": anchors("a"), "/a": ""}, plugins=outputs, frontier=CrawlFile("crawl.db"))

    refused = [HOME + "a"]
    with pytest.raises(AbortCrawl):
        run()
    refused.clear()
    run()
    for name in ("first.jsonl", "second.jsonl"):
        assert [record["url"] for record in recordsIn(Path(name))] == [HOME, HOME + "a"]


def test_aFaultyOutputDoesNotRepeatAPOST():
    web = webOf({"*": ""})
    plugins = [
        onHome(lambda page: page.follow("buy", request=Request("POST"))),
        hooks(write=lambda result: 1 / (result.visit.url == HOME)),
    ]
    with capturedLogs(), pytest.raises(AbortCrawl, match="ZeroDivisionError"):
        walk(web, plugins=plugins)
    assert web.requested == [HOME, HOME + "buy"]


def test_aWriteThatReturnsADeferredIsWaitedFor():
    web, written = webOf({"/": anchors("a"), "/a": ""}), []

    def write(result):
        return sleep(web.clock, 5).addCallback(
            lambda _: written.append(result.visit.url) if web.clock.seconds() > 5 else 1 / 0
        )

    with capturedLogs():
        stats = walk(web, plugins=[hooks(write=write)]).stats
    assert (written, stats.pluginErrors) == ([HOME, HOME + "a"], 1)
