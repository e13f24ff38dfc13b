"""A damaged crawl file gets one line and status 3, from whichever command comes upon the damage."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from benchmarks.support.stages import HOME, REPORTS, command
from tests.support.crawling import walk
from tests.support.servers import anchors
from walker import CrawlFile, readFindings
from walker.cli.main import COMMANDS
from walker.errors import StoreError

COLUMNS = {
    "runs": ["targets", "settings", "limits", "added_targets"],
    "results": ["url", "status", "headers", "fetched_at"],
    "contents": ["robots", "anchors", "invalid_links", "links", "outline", "profile", "source"],
    "facts": ["value"],
}


def siteOf(word):
    return {"/": f"<p>A word {word}" + anchors("2024/05/page#a", "gone"), "/2024/05/page": "<h1 id=b>" + word}


@pytest.fixture(scope="module")
def twoRuns(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "site.db"
    for word in ("one", "two"):
        walk(siteOf(word), frontier=CrawlFile(path, refresh=True))
    return path


@pytest.mark.parametrize("value", ["'[}'", "'7x' || COLUMN", "'7'"], ids=["no JSON", "junk before", "wrong type"])
@pytest.mark.parametrize(("table", "column"), [(table, each) for table in COLUMNS for each in COLUMNS[table]])
@pytest.mark.slow
def test_aDamagedValue(twoRuns, table, column, value):
    shutil.copy(twoRuns, "site.db")
    with closing(sqlite3.connect("site.db")) as database, database:
        database.execute(f"UPDATE OR IGNORE {table} SET {column} = {value.replace('COLUMN', column)}")
    for name in REPORTS.keys() & COMMANDS:
        status, _, errors = command(name, "site.db", *REPORTS[name][0])
        assert status in (0, 1, 2) or (status == 3 and errors.splitlines()[-1].startswith("walker: site.db")), errors
    for use in (
        lambda: readFindings("site.db"),
        lambda: walk(siteOf("two"), frontier=CrawlFile("site.db", refresh=True)),
    ):
        with suppress(StoreError):
            use()


def test_aWriterRefusesItAndLeavesItAsItIs():
    walk({"/": anchors("a")}, frontier=CrawlFile("site.db"))
    damaged = Path("site.db").read_bytes().replace(f'["{HOME}"]'.encode(), f'["{HOME}"}}'.encode())
    Path("site.db").write_bytes(damaged)
    with pytest.raises(StoreError, match=r"site\.db is damaged: a value in runs\.targets"):
        walk({}, frontier=CrawlFile("site.db"))
    assert (command("export", "site.db")[0], Path("site.db").read_bytes()) == (3, damaged)
