"""A page's history, and when words came and went."""

import json
import sqlite3
from contextlib import closing

import pytest

from benchmarks.support.stages import command
from tests.changes.test_diff import NONCES, runs
from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker import CrawlFile
from walker.changes import diff, history, mentions, pageAt
from walker.errors import StoreError, UsageError
from walker.testing import Answer


def shop(*answers):
    """A run for each answer of /tea. None leaves it unlinked."""
    runs(*({"/": anchors("tea") if each else "Nothing", "/tea": each} for each in answers))


def priced(price):
    return lambda visit: (
        f"<title>Tea</title><h1>Tea</h1><p>It costs <b>{price}</b> euros.<p>Request {next(NONCES)} done"
    )


def versions():
    return [(each.run, each.status, each.added, each.removed) for each in history("crawl.db", "/tea").versions]


def changesOf(words, url=None):
    return [(each.run, each.url.removeprefix(HOME), each.change) for each in mentions("crawl.db", words, url).changes]


def test_thereIsAVersionForEachRunThatDiffersByMoreThanNoise():
    shop(*map(priced, (25, 25, 35, 35, 35, 35, 35, 25)))
    first, *others = versions()
    assert (first[:2], first[2][:2]) == ((1, 200), ["Tea", "It costs 25 euros."])
    cheap, dear = ["It costs 25 euros."], ["It costs 35 euros."]
    assert others == [(3, 200, dear, cheap), (8, 200, cheap, dear)]
    assert [run for run in range(1, 9) if "costs **25** euros" in pageAt("crawl.db", "tea", run).markdown] == [1, 2, 8]
    assert changesOf("25 euros") == [(1, "tea", "came"), (3, "tea", "went"), (8, "tea", "came")]


def test_anOutageRemovesNoText():
    shop("<p>One<p>Tea", Answer(status=503), Answer(status=503), "<p>Two<p>Tea")
    assert versions()[1:] == [(2, 503, [], []), (4, 200, ["Two"], ["One"])]
    assert changesOf("tea") == [(1, "tea", "came")]
    with pytest.raises(StoreError, match="failed in run 2"):
        pageAt("crawl.db", "/tea", 2)


@pytest.mark.parametrize(
    ("gone", "status"), [(Answer(status=404), 404), (None, None), (Answer.redirect("/", 301), 301)]
)
def test_aPageThatIsGoneTakesItsText(gone, status):
    shop("Tea", gone, gone, "Tea", gone)
    assert versions()[1:] == [(2, status, [], ["Tea"]), (4, 200, ["Tea"], []), (5, status, [], ["Tea"])]
    assert [change for _, _, change in changesOf("tea", "/tea")] == ["came", "went"] * 2


def test_aPageBehindOneThatIsDownHasNotGone():
    up = {"/": anchors("hub"), "/hub": anchors("tea"), "/tea": "Tea"}
    runs(up, up | {"/hub": Answer(status=500)}, up, up)
    assert (versions(), changesOf("tea")) == ([(1, 200, ["Tea"], [])], [(1, "tea", "came")])


def test_anEditOutsideTheTextMakesAVersion():
    shop("<title>One</title>Tea", "<title>Two</title>Tea", "<title>Two</title>Tea<img src=//far.test/a.png>")
    found = history("crawl.db", "/tea").versions[1:]
    assert [(each.title, each.edits[0].what, each.added) for each in found] == [
        ("Two", "title", []),
        ("Two", "picture", []),
    ]
    assert changesOf("two") == [(2, "tea", "came")]


@pytest.mark.parametrize(
    ("words", "isFound"),
    [
        *(("25  EUROS", False), ("125 euros", True), ("eur", False), ("it's", True), ("天気", True), ("(a+b)", True)),
        *(("euros it’s", True), ("CAFÉ", True), ("euros 125", False)),
    ],
)
def test_wordsAreFoundWholeAndAsTheyAreTyped(words, isFound):
    shop("<p>125&nbsp;Euros<p>It’s (a+b) 東京の天気は café")
    assert bool(changesOf(words)) == isFound


def test_aChangeOfReaderIsNoEdit():
    page = "<title>Tea</title><p>One<p>Two <a href=//far.test/a>a</a><!-- //far.test/never {} -->"
    shop(page.format(1))
    older = json.dumps([["http://far.test/never", "", "link", "//far.test/never", "", "", 1]])
    with closing(sqlite3.connect("crawl.db")) as database, database:
        sql = "UPDATE contents SET text = 'One', outline = '{\"version\":0}', links = ? WHERE text LIKE 'One%'"
        assert database.execute(sql, [older]).rowcount == 1
        database.execute("UPDATE results SET title = 'Tea?' WHERE title = 'Tea'")
    shop(page.format(2))
    assert not diff("crawl.db").hasChanges
    assert (len(versions()), changesOf("two")) == (1, [(1, "tea", "came")])


def test_prunedRunsKeepTheirNumbers():
    for word in ("One", "Two", "Three", "Four"):
        walk({"/": word}, frontier=CrawlFile("crawl.db", refresh=True, keepRuns=3))
    assert [(each.run, each.added) for each in history("crawl.db", HOME).versions] == [
        (2, ["Two"]),
        (3, ["Three"]),
        (4, ["Four"]),
    ]
    with pytest.raises(StoreError, match="has no run 1: it keeps 2, 3, 4"):
        pageAt("crawl.db", HOME, 1)
    with pytest.raises(UsageError, match="no run has requested /other"):
        history("crawl.db", "/other")


def test_theCommand():
    shop("<h1>Tea</h1><p>25 euros \x1b[2J", "<h1>Tea</h1><p>35 euros \x1b[2J")

    def printed(*arguments):
        status, output, _ = command("history", "crawl.db", *arguments)
        assert (status, "\x1b" in output) == (0, False)
        return output

    assert "text        - 25 euros" in printed("/tea")
    version = json.loads(printed("/tea", "--format", "json"))["versions"][1]
    assert {"run", "time", "status", "title", "added", "removed"} <= version.keys()
    assert printed("/tea", "--run", "1").startswith("# Tea\n\n25 euros")
    assert f"went  {HOME}tea\n        25 euros" in printed("--text", "25 euros")
    assert "No page has had" in printed("--text", "coffee")
    for wrong in ([], ["--text", " "], ["/tea", "--run", "1", "--text", "a"]):
        assert command("history", "crawl.db", *wrong)[0] == 2
