import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from benchmarks.support.sites import madePage, pathOf
from tests.support.crawling import HOME, walk
from tests.support.processes import WALKER, recordsIn, run, waitFor, walker
from tests.support.servers import anchors, redirect, reply
from walker import CrawlFile, JSONLinesOutput, StoredCrawl, WARCOutput
from walker.errors import AbortCrawl, UsageError
from walker.testing import Answer

SITE = {"/": anchors(*range(9)), "*": ""}


def storedURLs(path="crawl.db"):
    with StoredCrawl(path) as stored:
        return [url for (url,) in stored.query("SELECT url FROM records")]


def archivedURLs(path):
    with open(path, "rb") as file:
        return [each.rec_headers["WARC-Target-URI"] for each in ArchiveIterator(file) if each.rec_type == "response"]


def bigSite(serve, total):
    """A target that redirects to another host, which has half of its pages only in a sitemap."""
    orphans = [f"/orphan/{number}" for number in range(total)]
    routes = {pathOf(number): madePage(number, total) for number in range(total)} | dict.fromkeys(orphans, "orphan")
    routes["/sitemap.xml"] = reply("<urlset>" + "".join(f"<loc>{path}</loc>" for path in orphans), type="text/xml")
    site = serve(routes, host="127.0.0.2")
    door = serve({"/": redirect(site.origin + "/index.html")})
    command = [
        WALKER,
        "crawl",
        door.url,
        "--sitemaps",
        "--store",
        "crawl.db",
        "--output",
        "out.jsonl",
        "--warc",
        "w.warc.gz",
    ]
    return site, command, sorted([door.url, *(site.origin + path for path in routes)])


def assertEachOnce(expected):
    assert sorted(storedURLs()) == expected
    assert sorted(record["url"] for record in recordsIn(Path("out.jsonl"))) == expected
    assert sorted(archivedURLs("w.warc.gz")) == expected
    assert run(Path(WALKER).with_name("warcio"), "check", "w.warc.gz").returncode == 0


@pytest.mark.slow
def test_aCrawlKilledAtRandomMomentsEndsWithEachURLOnce(serve):
    site, command, expected = bigSite(serve, 1000)
    chance = random.Random(4)
    for number in (signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        goal = len(site.hits) + chance.randrange(1, 280)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            waitFor(lambda goal=goal: len(site.hits) >= goal)
            time.sleep(chance.random() / 100)
            process.send_signal(number)
        assert process.returncode == (-9 if number == signal.SIGKILL else 130)
        assert len(set(site.paths)) - len(storedURLs()) < 1000
    assert run(*command).returncode == 0
    assertEachOnce(expected)

    requests, again = len(site.hits), run(*command)
    assert (again.returncode, len(site.hits)) == (0, requests)
    assert "--refresh" in again.stderr
    assertEachOnce(expected)


@pytest.mark.slow
@pytest.mark.parametrize("room", [800_000, 2_000_000])
def test_aFullDiskStopsTheCrawlAndLosesNothing(serve, room):
    _, command, expected = bigSite(serve, 300)
    full = run(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert full.returncode == 3
    assert "cannot write" in full.stderr
    assert run(*command).returncode == 0
    assertEachOnce(expected)


@pytest.mark.slow
def test_readersWorkAndASecondWriterIsRefusedDuringACrawl(serve):
    site = serve({"/": anchors(*range(1000)), "*": ""})
    command = [WALKER, "crawl", site.url, "--store", "crawl.db", "--rate", "5"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as first:
        try:
            waitFor(lambda: len(site.paths) > 3 and storedURLs())
            second = run(*command)
            assert (second.returncode, "is in use" in second.stderr) == (3, True)
            assert recordsIn(walker("export", "crawl.db").stdout)[0]["url"] == site.url
        finally:
            first.terminate()


def test_aHigherLimitAndNewTargetsAreHonoured():
    assert len(walk(SITE, frontier=CrawlFile("crawl.db"), maxPages=4).paths) == 4
    assert walk(SITE, frontier=CrawlFile("crawl.db"), maxPages=4).paths == []
    assert len(walk(SITE, frontier=CrawlFile("crawl.db")).paths) == 6
    assert walk(SITE, [HOME, HOME + "new"], frontier=CrawlFile("crawl.db")).paths == ["/new"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"scope": "any"}, "--scope was host and is now any"),
        ({"exclude": "x"}, "--exclude was not given and is now x"),
        ({"targets": [HOME + "other"]}, f"its target {HOME} is no longer given"),
    ],
)
def test_otherChangesAreRefusedByName(change, words):
    walk(SITE, frontier=CrawlFile("crawl.db"), maxPages=4)
    with pytest.raises(UsageError, match=words):
        walk(SITE, frontier=CrawlFile("crawl.db"), **change)
    assert walk(SITE, frontier=CrawlFile("crawl.db", refresh=True), **change).stats.finished


@pytest.mark.parametrize(
    "down", [{"/robots.txt": Answer(status=503)}, {"/robots.txt": Answer(error="connect")}, {"*": Answer(status=502)}]
)
def test_resumingWhileTheSiteIsDownKeepsTheQueue(down):
    walk(SITE, frontier=CrawlFile("crawl.db"), maxPages=4)
    with pytest.raises(AbortCrawl, match="the queue is kept"):
        walk(down, frontier=CrawlFile("crawl.db"))
    assert walk(SITE, frontier=CrawlFile("crawl.db")).stats.downloaded == 6


def test_aRunThatGaveNoPageIsNotAFinishedCrawl():
    walk({"/robots.txt": Answer(status=503)}, frontier=CrawlFile("crawl.db"))
    assert len(walk(SITE, frontier=CrawlFile("crawl.db")).paths) == 10


def test_aPauseOutlastsTheProcess():
    pages = {**SITE, "/0": Answer(status=429, headers={"Retry-After": "100"})}
    walk(pages, frontier=CrawlFile("crawl.db"), perHost=1, maxTime=5)
    assert walk(SITE, frontier=CrawlFile("crawl.db")).web.log[0][0] == 100


@pytest.mark.parametrize("mishap", [Path.unlink, lambda file: file.write_text("{}\n" * 1000)])
def test_anOutputThatWasLostOrReplacedIsWrittenAgain(mishap):
    first = walk(SITE, plugins=[JSONLinesOutput("out.jsonl")], frontier=CrawlFile("crawl.db"), maxPages=4)
    mishap(Path("out.jsonl"))
    rest = walk(SITE, plugins=[JSONLinesOutput("out.jsonl")], frontier=CrawlFile("crawl.db"))
    assert recordsIn(Path("out.jsonl")) == [*first.records.values(), *rest.records.values()]


def test_aWARCThatCouldNotBeWholeIsRefused():
    walk(SITE, frontier=CrawlFile("crawl.db"), maxPages=4)
    with pytest.raises(AbortCrawl, match="keeps no bodies"):
        walk(SITE, plugins=[WARCOutput("late.warc")], frontier=CrawlFile("crawl.db"))
