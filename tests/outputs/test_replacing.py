"""A run that fails never costs the user the last good file, and a signed-in crawl's files are private."""

import os
from pathlib import Path

import pytest

from tests.support.crawling import HOME, walk
from tests.support.plugins import onPage
from tests.support.processes import recordsIn
from tests.support.servers import anchors
from walker import CrawlFile, ItemsOutput, JSONLinesOutput, MirrorOutput, WARCOutput, search
from walker.errors import AbortCrawl
from walker.testing import Answer

FILES = ("out.jsonl", "items.csv", "site.warc")
DOWN = Answer(status=503)


def siteOf(word, **changes):
    pages = {"/": anchors("hub", *range(40)), "/hub": anchors(*range(40, 80)), "*": f"<title>{word}</title>"}
    return pages | {f"/{path}": answer for path, answer in changes.items()}


def nightly(pages, *plugins, isStored=True, refresh=True, **settings):
    outputs = [JSONLinesOutput("out.jsonl"), ItemsOutput("items.csv"), WARCOutput("site.warc")]
    emit = onPage(lambda page: page.emit({"url": page.url, "title": page.title}))
    frontier = CrawlFile("crawl.db", refresh=refresh) if isStored else None
    return walk(pages, plugins=[emit, *plugins, *outputs], frontier=frontier, retries=0, allowLoops=".", **settings)


def contents(ending=""):
    return [Path(name + ending).read_bytes() for name in FILES]


def leftovers():
    return sorted(set(os.listdir()) - {*FILES, "crawl.db"})


def abortAt(path):
    def abort(page):
        if page.url == HOME + path:
            raise AbortCrawl("enough")

    return onPage(abort)


@pytest.mark.parametrize("isStored", [True, False])
@pytest.mark.parametrize("outage", [{"/": DOWN}, {"/robots.txt": DOWN}, {"/": Answer(error="connect")}, {}])
def test_aRunWithNoPageLeavesTheFiles(outage, isStored):
    nightly(siteOf("Monday"), isStored=isStored)
    good = contents()
    nightly(outage, isStored=isStored)
    assert contents() == good
    nightly(siteOf("Tuesday"), isStored=isStored)
    assert [b"Tuesday" in each and b"Monday" not in each for each in contents()] == [True] * 3
    assert leftovers() == []


def test_anAbortedRunLeavesTheFilesAndItsResumeReplacesThem():
    nightly(siteOf("Monday"))
    good = contents()
    for path in ("20", "50"):
        with pytest.raises(AbortCrawl):
            nightly(siteOf("Tuesday"), abortAt(path))
        assert (contents(), leftovers()) == (good, sorted(f"{name}.part" for name in FILES))
    assert len(nightly(siteOf("Tuesday")).paths) < 40
    assert ([each.count(b"Tuesday") for each in contents()], leftovers()) == ([80] * 3, [])


def test_aLostDraftIsNotLookedForInTheOldFile():
    plugins = [onPage(lambda page: page.emit({"url": page.url}))]
    walk(siteOf(""), plugins=[*plugins, ItemsOutput("items.jsonl")], frontier=CrawlFile("crawl.db"))
    good = Path("items.jsonl").read_bytes()
    for path in ("20", "50"):
        with pytest.raises(AbortCrawl):
            every = [*plugins, abortAt(path), ItemsOutput("items.jsonl")]
            walk(siteOf(""), plugins=every, frontier=CrawlFile("crawl.db", refresh=True))
        assert Path("items.jsonl").read_bytes() == good
        Path("items.jsonl.part").unlink()


@pytest.mark.parametrize("changes", [{"hub": DOWN}, {str(number): DOWN for number in range(0, 80, 8)}])
def test_theLastGoodFilesOutlastPartialOutages(changes):
    nightly(siteOf("Monday"))
    good = contents()
    for word in ("Tuesday", "Friday"):
        nightly(siteOf(word, **changes))
        assert (contents(".last-good"), [word.encode() in each for each in contents()]) == (good, [True] * 3)
    nightly(siteOf("Sunday"))
    assert leftovers() == []


def test_aFewBadPagesOrALimitAreNoOutage():
    for word, limit in (("Monday", None), ("Sunday", None), ("Friday", 3)):
        nightly(siteOf(word, **{"7": Answer(status=500), "8": Answer(status=404)}), maxPages=limit)
        assert ([word.encode() in each for each in contents()], leftovers()) == ([True] * 3, [])


def test_aRetriedPageHasOneRecord():
    nightly(siteOf("Monday", hub=DOWN))
    assert len(nightly(siteOf("Monday"), refresh=False).paths) == 41
    assert [record["status"] for record in recordsIn(Path("out.jsonl"))] == [200] * 82
    assert ([each.count(b"Monday") for each in contents()], leftovers()) == ([80] * 3, [])


def test_aLinkStaysALinkAndTheModeIsKept():
    Path("real.jsonl").write_text("old\n")
    Path("real.jsonl").chmod(0o640)
    Path("out.jsonl").symlink_to("real.jsonl")
    nightly(siteOf("Monday"))
    assert (len(recordsIn(Path("real.jsonl"))), os.stat("real.jsonl").st_mode & 0o777) == (82, 0o640)
    assert Path("out.jsonl").is_symlink()


def test_anExportThatFailsLeavesTheOldFile():
    def results():
        yield from walk(siteOf("x" * 2000)).written
        raise KeyboardInterrupt

    Path("out.jsonl").write_text("old\n")
    with pytest.raises(KeyboardInterrupt):
        JSONLinesOutput("out.jsonl").writeAll(results())
    assert (Path("out.jsonl").read_text(), leftovers()) == ("old\n", [])


def test_anOfflineCopyStillWorksWhileItIsCrawledAgain():
    pages, home, seen = {"/": anchors("/a"), "/a": "a"}, Path("copy/site.test/index.html"), []
    walk(pages, plugins=[MirrorOutput("copy", convertLinks=True)])
    converted = home.read_text()
    watch = onPage(lambda page: seen.append(home.read_text()))
    walk(pages | {"/": anchors("/a") + "new"}, plugins=[MirrorOutput("copy", convertLinks=True), watch])
    assert (seen, home.read_text()) == ([converted] * 2, converted + "new")


@pytest.mark.parametrize("existed", [False, True])
@pytest.mark.parametrize("credentials", [{"auth": "me:secret"}, {"targets": ["http://me:secret@site.test/"]}])
def test_everyFileOfASignedInCrawlIsPrivate(existed, credentials):
    def readable():
        return {str(file) for file in Path().rglob("*") if file.is_file() and file.stat().st_mode & 0o077}

    def everything(*plugins, **settings):
        nightly({"/": anchors("a"), "/a": "word"}, MirrorOutput("copy", convertLinks=True), *plugins, **settings)
        search("crawl.db", "word")

    if existed:
        everything()
        assert readable() >= {
            *FILES,
            "crawl.db",
            "crawl.db-index/state.json",
            "copy/@links.db",
            "copy/site.test/index.html",
        }
    during = set()
    everything(onPage(lambda page: during.update(readable())), **credentials)
    assert ([name for name in during if name.startswith(("crawl.db", "copy/@"))], readable()) == ([], set())
