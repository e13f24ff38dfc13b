"""What a plugin and a record get of a rendered page: the live tab, its data and its screenshot."""

import asyncio
import csv
import struct
from pathlib import Path

import pytest
from zope.interface import implementer

from tests.render.support import data, png, render, requireBrowser, running
from tests.support.processes import recordsIn, walker
from tests.support.servers import anchors, reply
from walker import CrawlFile
from walker.interfaces import IBrowserHook
from walker.render.renderer import Renderer

pytestmark = pytest.mark.slow


@implementer(IBrowserHook)
class Searching:
    async def actInBrowser(self, tab, visit):
        if visit.url.endswith("/slow"):
            await asyncio.sleep(100)
        if visit.url.endswith("/faulty"):
            raise ValueError("a mistake")
        await tab.fill("input", "tea")
        await tab.click("button")


def test_aHookActsOnTheLivePageWithinItsTime(serve):
    search = "fetch('/find', {method: 'POST', body: word.value}).then((answer) => answer.json()).then(show)"
    page = running("show('ready')", f'<input id=word><button onclick="{search}"></button>')
    site = serve({"*": page, "/find": lambda hit: data(f"found {hit.body.decode()}")})
    seen = render(site.url, site.url + "slow", site.url + "faulty", plugins=[Searching()], timeout=8)
    assert {path: (each.page.text, each.page.missingLinks) for path, each in seen.results.items()} == {
        "/": ("ready\nfound tea", None),
        "/slow": ("ready", "it was still being expanded after --timeout 8s"),
        "/faulty": ("ready", "Searching failed with ValueError"),
    }
    assert seen.stats.pluginErrors == 1
    (response,) = seen.results["/"].page.responses
    assert (response.method, response.requestBody, response.json()) == ("POST", b"tea", "found tea")


def test_theRecordHasTheResponsesAndTheScreenshot(serve):
    requireBrowser()
    markup = """<style>@font-face {font-family: f; src: url(/font.woff)} body {font-family: f; margin: 0}</style>
        <div style="height: 4000px">Top</div><img loading=lazy src=/last.png height=100 style="display: block">"""
    site = serve({"/": running("fetch('/api').then(() => fetch('/gone'))", markup), "/api": data([])})
    site.routes["/last.png"] = reply(png(255, 0, 255), type="image/png")
    walker("crawl", site.url, "--screenshots", "shots", "--fields", "responses", "--output", "a.csv", "--tabs", "1")
    with open("a.csv", encoding="utf-8-sig") as file:
        (record,) = csv.DictReader(file)
    assert recordsIn(record["responses"])[0] == [
        {"url": site.url + "api", "method": "GET", "status": 200, "type": "application/json"},
        {"url": site.url + "gone", "method": "GET", "status": 404, "type": "text/html"},
    ]
    assert [*Path("shots").absolute().iterdir()] == [Path(record["screenshot"])]
    assert struct.unpack(">II", Path(record["screenshot"]).read_bytes()[16:24]) == (1280, 4100)
    assert ({"/font.woff", "/last.png"} <= set(site.paths), record["detail"]) == (True, "")


def test_aRefreshRendersOnlyThePagesWhoseSourcesHaveChanged(serve):
    def page(path):
        return running(f"fetch('{path}', {{method: 'POST', body: 'q'}}).then((got) => got.json()).then(link)")

    site = serve({"/": anchors("same", "data", "script", "html"), "/same": page("/1"), "/data": page("/2")})
    site.routes |= {"/1": data("/found"), "/2": data("/found"), "/found": reply(type="text/plain"), "/html": "old"}
    site.routes |= {"/script": running("", "<script src=/a.js></script>"), "/a.js": "document.write('old')"}
    render(site.url, frontier=CrawlFile("a.db"))
    site.routes |= {"/2": data("/"), "/a.js": "document.write('new')", "/html": "new"}
    for changed in (200, 304):
        seen = render(site.url, frontier=CrawlFile("a.db", refresh=True))
        statuses = {path: record["status"] for path, record in seen.records.items()}
        assert statuses == {"/": 304, "/same": 304, "/found": 200} | dict.fromkeys(
            ["/data", "/script", "/html"], changed
        )
        assert seen.results["/script"].page.text == "new"


def test_whatAPageDidNotGetLeavesItPartlyRead(serve):
    other = serve(
        {"/down": reply(status=500), "/robots.txt": reply("User-agent: *\nDisallow: /count", type="text/plain")}
    )
    elsewhere, menu = f"http://localhost:{other.port}", f"<p>{'Words. ' * 40}" + anchors("/")
    pages = {
        "/forbidden": f"{menu}<script src=/private.js></script>",
        "/failing": running("fetch('/down')", menu),
        "/api-elsewhere": running(f"fetch('{elsewhere}/down')", menu),
        "/counted": f"{menu}<script src={elsewhere}/count.js></script>",
        "/framed": f"{menu}<iframe src=/excluded></iframe>",
        "/blank": running("", "<div id=app></div>"),
    }
    site = serve({**pages, "/down": reply(status=500), "/": ""})
    site.routes["/robots.txt"] = reply("User-agent: *\nDisallow: /private", type="text/plain")
    seen = render(*(site.origin + path for path in pages), renderer=Renderer(tabs=2), retries=0, exclude=["excluded"])
    assert {path: record["detail"] for path, record in seen.records.items() if record["detail"]} == {
        "/forbidden": f"it was rendered without {site.url}private.js",
        "/failing": f"it was rendered without {site.url}down",
        "/api-elsewhere": f"it was rendered without {elsewhere}/down",
    }
    assert "/excluded" not in site.paths
