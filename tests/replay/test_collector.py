import gzip
import random
import shutil
import subprocess
from pathlib import Path

import brotli
import pytest

from tests.render.support import data, javascript, requireBrowser, running
from tests.support.crawling import HOME, Recorder, crawl, onReactor, walk
from tests.support.processes import recordsIn, require, walker
from tests.support.servers import anchors, redirect, reply, thenHangUp
from walker import Settings, WalkerSender, WARCOutput
from walker.errors import UsageError
from walker.model.result import recordOf
from walker.render.renderer import Renderer
from walker.replay import WARCCollector
from walker.replay.index import targetsIn
from walker.testing import Answer

PAGE = "<title>Café</title><p>Some words".encode("cp1252")
CHUNKED = b"5\r\n<p>ch\r\n5\r\nunked\r\n0\r\n\r\n"
ORDINARY = {
    "/robots.txt": reply("User-agent: *\nDisallow: /private", type="text/plain"),
    "/gzip": reply(gzip.compress(PAGE), Content_Encoding="gzip"),
    "/chunked": reply(CHUNKED, Content_Length=None, Transfer_Encoding="chunked"),
    "/a%20b?q=%C3%A9": reply(PAGE, type="text/html; charset=cp1252", X_Note="caf\xe9"),
    "/moved": redirect("/end"),
    "/end": "end",
    "/file": reply(bytes(range(256)), type="image/png"),
    "/gone": reply("<title>Gone</title>", 410),
}
AWKWARD = {
    "/br": reply(brotli.compress(PAGE), Content_Encoding="br"),
    "/cut": thenHangUp(reply(PAGE * 2)[: -len(PAGE)]),
    "/large": reply("x" * 5000),
    "/dead": thenHangUp(b""),
    "/loop": redirect("/loop"),
    "/busy": reply("", 500),
}


def withHome(routes):
    return {"/": anchors("/private", *(path for path in routes if path not in ("/robots.txt", "/end"))), **routes}


def replay(target, *paths, plugins=(), **settings):
    seen = Recorder(target.rstrip("/"))
    parts = {"plugins": [*plugins, seen], "collector": WARCCollector(*paths), "settings": Settings(**settings)}
    onReactor(lambda reactor: WalkerSender(reactor, [target], **parts).run(), seconds=45)
    return seen


def timeless(seen):
    records = {path: recordOf(each, ["links", "headers", "body"]) for path, each in seen.results.items()}
    return {path: {**each, "elapsed": 0, "fetched_at": 0} for path, each in records.items()}


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_aReplayHasTheRecordsOfTheLiveCrawl(serve, name):
    site = serve(withHome(ORDINARY | AWKWARD))
    live = crawl(site.url, plugins=[WARCOutput(name)], retries=0, maxSize=4000)
    site.stop()
    again = replay(site.url, name, retries=0, maxSize=4000)
    assert timeless(again) == timeless(live)
    assert again.reasons == live.reasons == {"/private": "robots"}
    assert len(live.results) == 14


def test_wgetsArchive(serve):
    site = serve(withHome(ORDINARY))
    wget = [require(shutil.which("wget"), "wget"), "-q", "-r", "--no-config", "--compression=gzip", site.url]
    subprocess.run([*wget, "--warc-file=first", "--warc-cdx"], check=False)
    subprocess.run([*wget, "--warc-file=second", "--warc-dedup=first.cdx", "-P", "again"], check=False)
    live = crawl(site.url)
    site.stop()
    assert b"WARC-Type: revisit" in gzip.decompress(Path("second.warc.gz").read_bytes())
    assert timeless(replay(site.url, "first.warc.gz")) == timeless(live)
    assert timeless(replay(site.url, "first.warc.gz", "second.warc.gz")) == timeless(live)


def test_aURLThatTheArchiveLacksFailsAndTheSiteIsNotAsked(serve):
    site = serve({"/": anchors("a", "b"), "/a": "a", "/b": "b"})
    crawl(site.url, plugins=[WARCOutput("a.warc")], exclude=["b$"])
    asked = len(site.paths)
    records = {each["url"][-1]: each for each in recordsIn(walker("crawl", "--replay", "a.warc").stdout)}
    assert (records["a"]["status"], records["b"]["error"], len(site.paths)) == (200, "not-archived", asked)


@pytest.mark.slow
def test_aTrapIsLeftAtTheSamePlace():
    def endless(visit):
        words = random.Random(visit.url).choices(["tea", "pot", "leaf", "cup", "milk", "urn"], k=30)
        return f"<p>{' '.join(words)}" + anchors(f"/n/{int('0' + visit.url[19:]) + 1}")

    live = walk({"*": endless}, plugins=[WARCOutput("a.warc")], maxPages=1500)
    assert len(live.results) > 10
    again = replay(HOME, "a.warc", maxPages=1500)
    assert (again.results.keys(), again.reasons) == (live.results.keys(), live.reasons)


def test_nothingWaits():
    pages = {"/robots.txt": "User-agent: *\nCrawl-delay: 50", "/": anchors("a", "b", "c"), "*": ""}
    walk({**pages, "/a": Answer(status=503, headers={"Retry-After": "50"})}, plugins=[WARCOutput("a.warc")])
    assert b"Crawl-delay: 50" in Path("a.warc").read_bytes()
    statuses = {path: each["status"] for path, each in replay(HOME, "a.warc").records.items()}
    assert statuses == {"/": 200, "/a": 503, "/b": 200, "/c": 200}


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_anArchiveThatWasCutOffGivesWhatIsWhole(serve, name):
    site = serve({"/": anchors("a"), "/a": "".join(map(str, range(20000)))})
    crawl(site.url, plugins=[WARCOutput(name)])
    Path(name).write_bytes(Path(name).read_bytes()[:-9000])
    records = replay(site.url, name).records
    assert (records["/"]["status"], records["/a"]["error"]) == (200, "not-archived")


def test_aFileThatIsNoArchive(serve):
    site = serve({"/": ""})
    crawl(site.url, plugins=[WARCOutput("a.warc")])
    files = {"is empty": b"", "not a WARC": b"<html>\n", "as a whole": gzip.compress(Path("a.warc").read_bytes())}
    for words, content in files.items():
        Path("bad.warc").write_bytes(content)
        with pytest.raises(UsageError, match=words):
            replay(site.url, "bad.warc")
    assert "--warc would overwrite" in walker("crawl", "--replay", "a.warc", "--warc", "a.warc").stderr


def test_aReplayFetchesThePagesOfTheLiveCrawlAtAnyConcurrency():
    names = [f"/{first}{second}" for first in "abcdefgh" for second in "klmnopqr"]
    pages = {name + query: f"<h1>{name}</h1><p>All about {name}." for name in names for query in ("", "?print=yes")}
    pages |= {name: pages[name] + anchors(name + "?print=yes") for name in names}
    live = walk({"/": anchors(*names), **pages}, plugins=[WARCOutput("a.warc")], perHost=1)
    assert len(live.results) == 1 + len(pages)
    again = replay(HOME, "a.warc", perHost=16)
    assert {path: each.error for path, each in again.results.items()} == dict.fromkeys(live.results)


@pytest.mark.slow
def test_aRenderedCrawlIsReplayedWithItsScriptsAndData(serve):
    script = javascript('fetch("/next.json").then((answer) => answer.json()).then((href) => link(href))')
    home = running("") + "<script src=/app.js></script>"
    site = serve({"/": home, "/app.js": script, "/next.json": data("/found"), "/found": "Found"})
    requireBrowser()
    crawl(site.url, plugins=[Renderer(tabs=1), WARCOutput("a.warc")])
    assert targetsIn(["a.warc"]) == [site.url]
    assert replay(site.url, "a.warc", plugins=[Renderer(tabs=1)]).results["/found"].page.status == 200
