"""Rendering in a daemon, in a shared crawl, and through a pause."""

import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from zope.interface import implementer

from benchmarks.support.postgresql import INITDB, postgresql
from tests.render.support import data, javascript, render, requireBrowser, running
from tests.support.processes import TWISTD, require, run, walker
from walker.interfaces import ICollectorWrapper, ILifecycle
from walker.render import loading
from walker.render.renderer import Renderer

pytestmark = pytest.mark.slow


def slowly(hit):
    time.sleep(0.1)
    return data({})


BUSY = {"/": running("for (let n = 0; n < 12; n++) fetch(`/data/${n}`)"), "*": slowly}


def testADaemonsCrawlsQueueTogetherForTheBrowsersRequests(serve):
    requireBrowser()
    site = serve(BUSY)
    crawls = "".join(f'[[crawls]]\nname = "{name}"\nurls = ["{site.url}"]\n' for name in "ab")
    Path("walker.toml").write_text("render = true\nper-host = 2\n" + crawls)
    assert run(TWISTD, "-n", "walker", "--config", "walker.toml").returncode == 0
    assert (len(site.paths), max(hit.open for hit in site.hits) <= 2) == (26, True)


def testInASharedCrawlAPageKeepsToTheOnePlaceOfItsLease(serve):
    requireBrowser()
    require(INITDB and find_spec("psycopg"), "PostgreSQL with psycopg")
    site = serve(BUSY)
    with postgresql(fsync="off") as server:
        assert walker("crawl", site.url, "--render", "--store", server.newDatabase()).returncode == 0
    assert (len(site.paths), max(hit.open for hit in site.hits)) == (13, 1)


@implementer(ICollectorWrapper, ILifecycle)
class PauseAtTheHomePage:
    def __init__(self, seconds):
        self.seconds = seconds

    def open(self, sender):
        self.sender = sender

    def close(self):
        """It has resumed by now."""

    def wrapCollector(self, collector):
        self.collector = collector
        return self

    def collect(self, visit):
        if visit.kind == "target":
            self.sender.pause()
            self.sender.reactor.callLater(self.seconds, self.sender.resume)
        return self.collector.collect(visit)


def testAPauseDoesNotCountAgainstAPagesTimeout(serve, monkeypatch):
    monkeypatch.setattr(loading, "_MOST_HELD_BACK", 0)
    script = javascript("document.write('<a href=/made>link</a>')")
    site = serve({"/": "<body><script src=/app.js></script>", "/app.js": script, "/made": "made"})
    render(site.url, plugins=[PauseAtTheHomePage(5)], renderer=Renderer(tabs=1), timeout=4)
    assert site.paths == ["/", "/app.js", "/made"]
