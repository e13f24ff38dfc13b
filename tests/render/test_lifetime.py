"""Browsers that die, and crawls that do."""

import os
import signal
import subprocess

import pytest

from tests.render.support import browserProcesses, data, processes, render, requireBrowser, running
from tests.support.processes import WALKER, waitFor
from tests.support.servers import anchors
from walker.render import pool
from walker.render.renderer import Renderer

pytestmark = pytest.mark.slow

ASKING = running("fetch('/trigger').then(() => show('survived'))")


def killing(isVictim, times):
    """A route that kills some of the processes that this test's own crawl started."""

    def route(hit):
        if hit.count <= times:
            for pid in [pid for pid, line in browserProcesses().items() if isVictim(line)]:
                os.kill(pid, signal.SIGKILL)
            hit.socket.recv(1)
        return data(1)

    return route


def isBrowser(line):
    return "--remote-debugging-pipe" in line and "--type=" not in line


@pytest.mark.parametrize(
    ("isVictim", "times", "detail"),
    [
        (lambda line: "--type=renderer" in line, 1, "not rendered: the browser's tab crashed"),
        (isBrowser, 2, "not rendered: the browser crashed"),
        (lambda line: "run-driver" in line, 1, None),
    ],
    ids=["tab", "browser twice", "playwright once"],
)
def testCrashCostsAtMostItsPage(serve, isVictim, times, detail):
    routes = {"/": anchors("/fatal", "/next"), "/fatal": ASKING, "/next": running("show('fine')")}
    site = serve({**routes, "/trigger": killing(isVictim, times)})
    seen = render(site.url, renderer=Renderer(tabs=1, ifNeeded=True))
    assert seen.records["/fatal"]["detail"] == detail
    assert (seen.results["/next"].page.text, site.counts["/fatal"]) == ("fine", 1)
    assert browserProcesses() == {}


def testTabsAreRecycled(serve, monkeypatch):
    opened, openTab = [], pool.Chromium.openTab
    monkeypatch.setattr(pool, "PAGES_A_TAB", 3)
    monkeypatch.setattr(pool.Chromium, "openTab", lambda browser: opened.append(browser) or openTab(browser))
    site = serve({"/": anchors("/1", "/2", "/3"), "*": "page"})
    assert render(site.url, renderer=Renderer(tabs=1)).stats.downloaded == 4
    assert (len(opened), len(set(opened))) == (2, 1)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "interrupt"])
def testNoBrowserOutlivesWalker(serve, number, status):
    requireBrowser()
    site = serve(
        {"/": running("const x = new XMLHttpRequest(); x.open('GET', '/spinning', false); x.send(); for (;;);")}
    )
    with subprocess.Popen([WALKER, "crawl", "--render", site.url], stderr=subprocess.PIPE, text=True) as crawling:
        waitFor(lambda: site.counts["/spinning"])
        started = browserProcesses(crawling.pid)
        crawling.send_signal(number)
        assert "Traceback" not in crawling.communicate()[1]
    assert (crawling.returncode, any(map(isBrowser, started.values()))) == (status, True)
    waitFor(lambda: not started.keys() & processes().keys())
