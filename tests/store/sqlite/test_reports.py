"""--refresh, diff, why and export."""

import json
import zlib
from pathlib import Path

import pytest

from benchmarks.support.stages import command
from tests.policy.test_traps import pastTheEnd
from tests.support.crawling import HOME, walk
from tests.support.processes import recordsIn
from tests.support.servers import anchors
from walker import CrawlFile, JSONLinesOutput, StoredCrawl, diff, why
from walker.testing import Answer


def recrawl(pages, keepRuns=5, **settings):
    return walk(pages, frontier=CrawlFile("crawl.db", refresh=True, keepRuns=keepRuns), **settings)


def changes():
    return {name: [url.removeprefix(HOME) for url in urls] for name, urls in diff("crawl.db").asJSON().items() if urls}


def tagged(body):
    tag = f'"{zlib.crc32(body.encode())}"'
    return lambda visit: (
        Answer(status=304) if ("If-None-Match", tag) in visit.request.headers else Answer(body, headers={"ETag": tag})
    )


def test_theWalkGoesOnBehindA304ForRunAfterRun():
    pages = {"/": tagged("<title>Home</title><p id=x>Welcome" + anchors("a", "b")), "/a": tagged("one")}
    pages["/b"] = tagged("<meta name=robots content=nofollow>" + anchors("never"))
    recrawl(pages)
    for text in ("two", "three", "four"):
        seen = recrawl({**pages, "/a": tagged(text)}, keepRuns=2)
        assert {path: each["status"] for path, each in seen.records.items()} == {"/": 304, "/a": 200, "/b": 304}
        assert changes() == {"changed": ["a"]}
    with StoredCrawl("crawl.db") as stored:
        home = stored.result(HOME).page
        assert (home.title, home.text, home.anchors, len(home.links)) == ("Home", "Welcomelink link", {"x"}, 2)
        assert [run.id for run in stored.runs] == [3, 4]
        assert list(stored.query("SELECT count(*) FROM contents UNION ALL SELECT count(*) FROM past_contents")) == [
            (3,),
            (1,),
        ]


def test_eachKindOfChange():
    common = {
        "/same": "same",
        "/text": "Price: 12",
        "/moved": Answer.redirect("same"),
        "/file": Answer(b"\0a", headers={"Content-Type": "a/b"}),
    }
    recrawl(
        {**common, "/": anchors("same", "text", "moved", "file", "old", "breaks", "mends"), "/old": "", "/breaks": ""}
    )
    recrawl(
        {
            **common,
            "/text": "Price: 13",
            "/moved": Answer.redirect("text"),
            "/file": Answer(b"\0b", headers={"Content-Type": "a/b"}),
        }
        | {"/": anchors("same", "text", "moved", "file", "new", "breaks", "mends"), "/new": "", "/mends": ""}
    )
    expected = {
        "added": ["new"],
        "removed": ["old"],
        "changed": ["", "file", "moved", "text"],
        "broken": ["breaks"],
        "fixed": ["mends"],
    }
    assert changes() == expected
    assert json.loads(command("diff", "crawl.db", "--format", "json")[1])["broken"] == [HOME + "breaks"]
    assert f"Newly broken (1)\n  {HOME}breaks" in command("diff", "crawl.db")[1]


def test_nothingIsRemovedOnTheWordOfARunThatDidNotSeeIt():
    pages = {"/": anchors("hub", "other"), "/hub": anchors("behind"), "*": ""}
    recrawl(pages)
    recrawl(pages, maxPages=1)
    assert changes() == {}
    recrawl({**pages, "/hub": Answer(status=503)})
    assert changes() == {"broken": ["hub"]}


@pytest.mark.parametrize("down", [Answer(status=500), Answer(error="timeout"), Answer.redirect("sorry")])
def test_pagesThatWereHiddenAreComparedWithTheLastRunThatSawThem(down):
    pages = {"/": anchors("hub"), "/hub": anchors("a", "b", "bad"), "/a": anchors("deep"), "/b": "", "/deep": "old"}
    recrawl(pages)
    for _ in range(2):
        recrawl({**pages, "/hub": down, "/sorry": Answer(status=503)})
        assert "removed" not in changes()
    assert changes() == {}
    recrawl({**pages, "/hub": anchors("a", "bad"), "/deep": "new"})
    behind = {name: urls for name, every in changes().items() if (urls := [url for url in every if url != "hub"])}
    assert behind == {"removed": ["b"], "changed": ["deep"]}


def test_aPageIsNotRemovedWhileAnyWayToItIsDown():
    pages = {"/": anchors("hub", "x"), "/hub": anchors("a"), "/x": anchors("y"), "/y": anchors("a"), "/a": ""}
    recrawl(pages)
    recrawl({**pages, "/hub": "", "/x": Answer(status=500)})
    assert changes() == {"changed": ["hub"], "broken": ["x"]}


def test_anXRobotsTagThatComesOrGoesIsHeededBehindA304():
    def home(headers):
        return lambda visit: Answer(
            anchors("a"), 304 if ("If-None-Match", "1") in visit.request.headers else 200, {"ETag": "1", **headers}
        )

    closed = {"X-Robots-Tag": "nofollow"}
    runs = [recrawl({"/": home(headers), "/a": ""}).records for headers in (closed, closed, {}, {}, closed)]
    assert [run["/"]["status"] for run in runs] == [200, 304, 200, 304, 200]
    assert ["/a" in run for run in runs] == [False, False, True, True, False]


def test_aPageThatWasRemovedIsAddedWhenItComesBack():
    for links in (["a"], [], ["a"]):
        recrawl({"/": anchors(*links), "/a": ""})
    assert changes() == {"added": ["a"], "changed": [""]}


def test_whyTellsOfAnEarlierRun():
    recrawl({"/": anchors("a"), "/a": ""})
    recrawl({"/": ""})
    (step,) = why("crawl.db", "/a").path
    assert step.url == HOME + "a"
    assert step.outcome.startswith("not in this run") and step.outcome.endswith(f"reached it from {HOME}")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["why", "crawl.db", HOME + "\udce9"], "is not UTF-8"), (["crawl", "crawl.db"], "crawl.db is a file")],
)
def test_aSlipIsNamed(arguments, words):
    recrawl({"/": ""})
    status, _, said = command(*arguments)
    assert (status, words in said) == (2, True)


def test_why():
    pages = {
        "/": "\n<a href=a>The A</a>",
        "/a": Answer.redirect("b"),
        "/b": anchors("gone", "secret", "x.zip", "http://["),
    }
    recrawl({**pages, "/robots.txt": "User-agent: *\nDisallow: /secret"}, exclude=["zip$"])
    assert [(step.url[len(HOME) :], step.line) for step in why("crawl.db", HOME + "gone#x").path] == [
        *[("", None), ("a", 2), ("b", None), ("gone", 1)]
    ]
    for url, state, words in [
        ("site.test/gone", "failed", "404"),
        ("/gone", "failed", "404"),
        (HOME + "secret", "skipped", "robots.txt line 2: Disallow: /secret"),
        (HOME + "x.zip", "skipped", "--exclude zip$"),
        ("http://[", "skipped", "not a valid URL"),
        (HOME + "other", "unknown", "never seen"),
    ]:
        explanation = why("crawl.db", url)
        assert (explanation.state, words in explanation.path[-1].outcome) == (state, True)
    assert "-> link on line 2, 'The A'" in command("why", "crawl.db", HOME + "b")[1]


def test_exportWritesWhatTheCrawlWrote():
    pages = {
        "/": "<title>é</title>" + anchors("a#f", "gone", "slow"),
        "/a": Answer.redirect("/"),
        "/slow": Answer(error="timeout"),
    }
    recrawl(pages, plugins=[JSONLinesOutput("out.jsonl", ["links", "headers", "text"])])
    command("export", "crawl.db", "--fields", "links,headers,text", "--output", "again.jsonl")
    assert recordsIn(Path("again.jsonl")) == recordsIn(Path("out.jsonl"))
    assert command("export", "crawl.db", "--output", "crawl.db")[0] == 2


def test_aFileIsAskedForInFullWhenItIsFirstWantedAsASitemap():
    pages = {"/": tagged(anchors("sitemap.xml")), "/sitemap.xml": tagged("<urlset><loc>/orphan</loc></urlset>")}
    assert "/orphan" not in recrawl(pages).paths
    assert "/orphan" in recrawl(pages, sitemaps=True).paths


def test_aRefreshGoesNoDeeperIntoATrap():
    pages = {"/": anchors("list?page=1"), "*": lambda visit: tagged(pastTheEnd(visit.url))(visit)}
    recrawl(pages)
    recrawl(pages)
    assert changes() == {}
