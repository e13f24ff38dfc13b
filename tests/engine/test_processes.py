import sys
import time

import pytest

from benchmarks.support.sites import madePage, pathOf
from tests.support.crawling import crawl
from tests.support.servers import reply
from walker import CrawlFile, LinkParser, Page
from walker.engine import parser, processes, worker

ODDITIES = "<meta name=robots content=noindex><a\nhref='http://[#x' rel=Next>é</a><img src=i.png>"


@pytest.mark.parametrize("fate", ["works", "works for a store", "dies", "cannot start"])
def test_aPageIsTheSameWhicheverProcessParsedIt(serve, monkeypatch, fate):
    started, answered, start, apply = [], [], processes.subprocess.Popen, worker.applyAnswer

    def applyAndPerhapsKill(*arguments):
        answered.append(arguments)
        if fate == "dies":
            started[0].kill()
        return apply(*arguments)

    def page(hit):
        time.sleep(0 if answered or fate == "cannot start" else 0.1)  # gives the process time to start
        return reply(pages[hit.path].encode("cp1252"), Refresh="9; url=/index.html")

    monkeypatch.setattr(processes, "BUSY", 0)
    monkeypatch.setattr(parser, "usableCores", lambda: 2)
    monkeypatch.setattr(worker, "applyAnswer", applyAndPerhapsKill)
    monkeypatch.setattr(processes.subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    if fate == "cannot start":
        monkeypatch.setattr(sys, "executable", "/no/such/python")
    pages = {pathOf(number): madePage(number, 300).replace("utf-8", "latin1") + ODDITIES for number in range(300)}
    site = serve(dict.fromkeys(pages, page))
    store = CrawlFile("crawl.db") if "store" in fate else None
    results = crawl(site.origin + "/index.html", keepBodies=False, frontier=store, perHost=2).results

    assert results.keys() == pages.keys()
    assert bool(answered) == (fate != "cannot start")
    assert all(process.returncode is not None for process in started)
    for result in results.values():
        page, alone = result.page, Page(result.page.url, headers=result.page.headers, body=result.page.body)
        links = LinkParser().parse(alone)
        assert (page.links, page.links.invalid, page.links.rows()) == (links, links.invalid, links.rows())
        for name in ("title", "robotsTags", "anchors", "reading"):
            assert getattr(page, name) == getattr(alone, name)
