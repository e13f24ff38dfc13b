import sys

import pytest

from benchmarks.support.sites import madePage, pathOf
from tests.support.crawling import crawl
from tests.support.processes import waitFor
from walker import CrawlFile, Page, StoredCrawl
from walker.store import contents, reading


@pytest.mark.parametrize("program", [sys.executable, "/bin/false", "/no/such/python"], ids=["works", "dies", "missing"])
def test_theSameTextIsStoredWhateverBecomesOfTheSecondProcess(serve, monkeypatch, program):
    started, readHere, start, wordsIn = [], [], reading._start, reading.wordsIn
    monkeypatch.setattr(contents, "WORTH_A_PROCESS", 0)
    monkeypatch.setattr(contents.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(reading, "_start", lambda: started.append(start()) or started[0])
    monkeypatch.setattr(reading, "wordsIn", lambda source: readHere.append(source) or wordsIn(source))
    monkeypatch.setattr(sys, "executable", program)
    pages = {pathOf(number): madePage(number, 40) + "é" * (200_000 if number == 5 else 1) for number in range(40)}
    site = serve(pages)
    crawl(site.origin + "/index.html", frontier=CrawlFile("crawl.db"))
    with StoredCrawl("crawl.db") as stored:
        for path, body in pages.items():
            kept, page = stored.result(site.origin + path).page, Page(site.url, body=body)
            assert (kept.reading, kept.anchors) == (page.reading, page.anchors)
    assert bool(readHere) == ("false" in program or "such" in program)
    waitFor(lambda: all(process.returncode is not None for process in started))
