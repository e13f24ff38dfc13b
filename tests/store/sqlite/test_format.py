import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from zope.interface import implementer

from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker import CrawlFile, Link, StoredCrawl, diff
from walker.errors import StoreError
from walker.interfaces import IDownloadEndHook

VERSION_1 = Path(__file__).with_name("version-1.db")


def execute(sql, path="crawl.db"):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def damage(change):
    walk({"/": anchors(*range(50)), "*": "text"}, frontier=CrawlFile("crawl.db"))
    Path("crawl.db").write_bytes(change(Path("crawl.db").read_bytes()))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Path("crawl.db").write_text("Some notes.\n" * 100), "is not a crawl file"),
        (lambda: Path("crawl.db").write_text("x"), "is not a crawl file"),
        (lambda: execute("CREATE TABLE mine (a)"), "is not a crawl file"),
        (lambda: damage(lambda data: data[: len(data) // 2]), "is damaged"),
        (lambda: damage(lambda data: data[:16384] + b"\xff" * (len(data) - 16384)), "is damaged"),
        (lambda: damage(bytes) or execute("PRAGMA user_version = 99"), "newer walker"),
    ],
    ids=["text", "one byte", "another database", "cut short", "overwritten", "newer"],
)
def test_whatCannotBeUsedIsRefusedUntouched(make, words, tmp_path):
    make()
    before = Path("crawl.db").read_bytes()
    with pytest.raises(StoreError, match=words):
        walk({}, frontier=CrawlFile("crawl.db"))
    with pytest.raises(StoreError, match=words):
        StoredCrawl("crawl.db")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"crawl.db": before}


@pytest.mark.parametrize("text", ['é 語 😀 "\\ \0\u2028', "half \ud83d"])
def test_anyTextOfAPluginsLinkIsKept(text):
    @implementer(IDownloadEndHook)
    class Relabel:
        def notifyDownloadEnd(self, page):
            page.links = [Link(HOME, text=text)]

    walk({"/": ""}, plugins=[Relabel()], frontier=CrawlFile("crawl.db"))
    with StoredCrawl("crawl.db") as stored:
        assert stored.result(HOME).page.links == [Link(HOME, text=text)]


def test_version1StillOpensWholeAndGoesOn():
    """The file has a finished run, and a second that was stopped with /b still queued. Never remake it."""
    shutil.copy(VERSION_1, "crawl.db")
    assert execute("PRAGMA application_id") == [(0x776C6B72,)]
    assert execute("SELECT url, status, title FROM records") == [(HOME, 304, "Café"), (HOME + "a", 200, None)]
    assert execute("SELECT url, text FROM pages") == [(HOME, "Heading\nOne Two Far"), (HOME + "a", "new words")]
    assert execute("SELECT * FROM links LIMIT 1") == [(HOME, HOME + "a", "part", "link", "a#part", "One", "next", 2)]
    assert execute("SELECT * FROM anchors") == [(HOME, "top")]
    assert execute("SELECT url, reason FROM skipped") == [("http://far.test/", "scope")]
    with StoredCrawl("crawl.db") as stored:
        first = stored.result(HOME).page.parsed.lines[0]
        assert (first.kind, first.anchor) == ("h1", "top")
    assert walk({}, frontier=CrawlFile("crawl.db")).paths == ["/b"]
    assert diff("crawl.db").asJSON() == {
        "added": [],
        "removed": [],
        "changed": [HOME + "a"],
        "broken": [HOME + "b"],
        "fixed": [],
    }
