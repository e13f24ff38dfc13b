import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from lxml import html

from benchmarks.support.sites import madePage, pathOf
from tests.support.crawling import crawl
from tests.support.servers import anchors, reply
from walker import CrawlFile, JSONLinesOutput, LinkParser, Page
from walker.engine.parsing import linkparser, pool, process
from walker.store.rows import contentOf

pytestmark = pytest.mark.slow

ODDITIES = "<meta name=robots content=noindex><a\nhref='http://[#x' rel=Next>é</a><img src=i.png>"


def madeSite(size):
    return {pathOf(number): madePage(number, size).replace("utf-8", "latin1") + ODDITIES for number in range(size)}


PAGES, FEW = madeSite(100), madeSite(12)


@pytest.fixture
def spy(monkeypatch):
    """On two cores, with any crawl busy: the processes `started`, and the pages `answered` for."""
    spy = SimpleNamespace(started=[], answered=[], signal=None)
    start, apply = subprocess.Popen, process.applyAnswer

    def startAndNote(*arguments, **keywords):
        spy.started.append(start(*arguments, **keywords))
        return spy.started[-1]

    def applyAndNote(answer, page):
        spy.answered.append(page)
        if spy.signal:
            spy.started[0].send_signal(spy.signal)
        return apply(answer, page)

    for module in (linkparser, pool):
        monkeypatch.setattr(module, "usableCores", lambda: 2)
    monkeypatch.setattr(pool, "BUSY", 0)
    monkeypatch.setattr(process, "applyAnswer", applyAndNote)
    monkeypatch.setattr(subprocess, "Popen", startAndNote)
    return spy


@pytest.fixture
def crawlAndCompare(serve, spy):
    """Crawl `pages`, each of which must come out as if it had been parsed here."""

    def crawlAndCompare(pages=PAGES, starts=("/index.html",), **options):
        def answer(hit):
            time.sleep(0.1 if spy.started and not spy.answered else 0)  # gives the process time to start
            return reply(pages[hit.path].encode("cp1252"), Refresh="9; url=/index.html")

        site = serve(dict.fromkeys(pages, answer))
        targets = [site.origin + path for path in starts]
        results = crawl(*targets, **{"keepBodies": False, "perHost": 2, **options}).results

        assert results.keys() == pages.keys()
        assert all(process.returncode is not None for process in spy.started)
        for page in (result.page for result in results.values()):
            alone = Page(page.url, headers=page.headers, body=page.body)
            links = alone.links = LinkParser().parse(alone)
            assert (page.links, page.links.invalid, page.links.rows()) == (links, links.invalid, links.rows())
            withText = getattr(options.get("frontier"), "keepText", True)
            assert contentOf(page, withText=withText) == contentOf(alone, withText=withText)
            assert page.title == alone.title
            assert (page.robotsTags, page.anchors, page.parsed.blocks) == (
                alone.robotsTags,
                alone.anchors,
                alone.parsed.blocks,
            )

    return crawlAndCompare


@pytest.mark.parametrize("store", [None, {}, {"keepText": False}], ids=["alone", "stored", "stored without text"])
def test_aPageIsTheSameWhicheverProcessParsedIt(spy, crawlAndCompare, store):
    crawlAndCompare(frontier=None if store is None else CrawlFile("crawl.db", **store))
    assert spy.answered


def test_aProcessWorksOutTheFieldsOfAListOfTargets(spy, crawlAndCompare, monkeypatch):
    fields, parsedHere = ["links", "text", "markdown", "meta"], set()

    class Output(JSONLinesOutput):
        def encode(self, result):
            line = super().encode(result)
            parsedHere.update([result.page.url] if result.page.parsed.has("tree") else [])
            return line

    crawlAndCompare(starts=PAGES, plugins=[Output("out.jsonl", fields)])

    assert spy.answered and parsedHere.isdisjoint(page.url for page in spy.answered)
    records = {record["url"]: record for record in map(json.loads, Path("out.jsonl").read_text().splitlines())}
    for page in spy.answered:
        alone = Page(page.url, headers=page.headers, body=page.body)
        assert [records[page.url][name] for name in fields[1:]] == [alone.text, alone.markdown, alone.meta]


def test_whatAProcessWorkedOutFollowsANewTree(spy, crawlAndCompare):
    crawlAndCompare(frontier=CrawlFile("crawl.db"))
    page = spy.answered[0]
    page.document = html.fromstring("<html><body><p id=new>Other words")
    assert (page.text, page.markdown.strip(), page.anchors) == ("Other words", "Other words", {"new"})


def test_aPageLargerThanOneReadOfTheSocket(spy, crawlAndCompare):
    last = pathOf(99)
    crawlAndCompare(PAGES | {last: PAGES[last] + ODDITIES * 4_000}, frontier=CrawlFile("crawl.db"), maxDepth=9)
    assert any(page.url.endswith(last) for page in spy.answered)


@pytest.mark.parametrize(("overworked", "started"), [(-1, 2), (10**9, 1)])
def test_anotherStartsOnlyIfNeededAndIfThereIsACoreForIt(spy, crawlAndCompare, monkeypatch, overworked, started):
    monkeypatch.setattr(pool, "OVERWORKED", overworked)
    crawlAndCompare()
    assert len(spy.started) == started


def test_noneStartsForASlowCrawl(spy, crawlAndCompare, monkeypatch):
    monkeypatch.setattr(pool, "BUSY", 10**9)
    crawlAndCompare(FEW)
    assert spy.started == []


def test_noneStartsWhereHooksMayWantEachTree(spy, crawlAndCompare):
    crawlAndCompare(FEW, keepBodies=True)
    assert spy.started == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_aProcessThatDiesOrIsStuckIsReplaced(spy, crawlAndCompare, monkeypatch, number):
    monkeypatch.setattr(pool, "PATIENCE", 4)
    monkeypatch.setattr(pool, "OVERWORKED", 10**9)
    spy.signal = number
    crawlAndCompare()
    assert spy.answered and len(spy.started) > 1


def test_aParseThatNeverEndsCostsOnePage(serve, monkeypatch):
    parse, over = LinkParser.parse, threading.Event()
    monkeypatch.setattr(
        LinkParser, "parse", lambda self, page: over.wait() if "stuck" in page.url else parse(self, page)
    )
    monkeypatch.setattr(linkparser, "PARSE_TIME", 1)
    site = serve({"/": anchors("stuck1", "stuck2", "stuck3", "z"), "*": "<title>Fine</title>" + " " * 40_000})
    records = crawl(site.url).records
    assert (records["/stuck3"]["detail"], records["/z"]["title"]) == ("the parser ran out of time", "Fine")


def test_theCrawlGoesOnIfNoneCanStart(spy, crawlAndCompare, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    crawlAndCompare(FEW)
    assert spy.answered == []
