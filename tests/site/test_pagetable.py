"""The page table, and the command that prints it."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.linkcheck.support import AWAY, short, typed
from tests.support.crawling import HOME, walk, webOf
from tests.support.servers import anchors
from walker import CrawlFile, StoredCrawl, readPages
from walker.cli.main import main
from walker.site.model import Site
from walker.site.rows import Selection
from walker.testing import Answer

SITE = {
    "/": "<title>Home</title>" + anchors("a", "a#x", "/", "old", "gone", "copy", "stub", AWAY) + "<img src=i.png>",
    "/a": """<html lang=fr><title>=1+1 café</title><meta name=description content=Tasse><link rel=canonical href=a>
             <nav>not counted</nav><footer>nor <nav>this</nav></footer>
             <h1>One two</h1><p>three four <a href=deep>five</a>""",
    "/old": Answer.redirect("older"),
    "/older": Answer.redirect("b#part", 302),
    "/b": "<meta name=robots content=noindex>" + anchors("a"),
    "/copy": "<link rel=canonical href=a><p>Copy",
    "/stub": "<meta http-equiv=refresh content='0; url=a'>",
    "/deep": "<p>日本語です",
    "/lost": "<p>Lost",
    "/i.png": typed("GIF", "image/gif"),
    "/sitemap.xml": typed(
        f"<urlset><url><loc>{HOME}lost</loc></url><url><loc>{HOME}deep</loc></url></urlset>", "text/xml"
    ),
}


@pytest.fixture
def table():
    walk(SITE, frontier=CrawlFile("site.db"), sitemaps=True, assets=True)
    return readPages("site.db")


def column(table, name):
    return {short(row.url): getattr(row, name) for row in table.rows}


def pages(capsys, *arguments):
    assert main(["pages", "site.db", *arguments]) == 0
    return capsys.readouterr().out


def test_row(table):
    assert table.row(HOME + "a").asJSON() == {
        "url": HOME + "a",
        "status": 200,
        "final": HOME + "a",
        "hops": 0,
        "indexable": True,
        "canonical": HOME + "a",
        "title": "=1+1 café",
        "description": "Tasse",
        "h1": "One two",
        "words": 5,
        "depth": 1,
        "inlinks": 3,
        "outlinks": 1,
        "size": len(SITE["/a"].encode()),
        "elapsed": 0,
        "final_status": 200,
        "excluded": None,
        "content_type": "text/html",
        "lang": "fr",
        "in_sitemap": False,
        "target": False,
        "error": None,
    }
    assert table.row(HOME + "deep").words == 5 and (table.complete, table.notes) == (True, [])


def test_redirects(table):
    ends = {short(row.url): (short(row.final), row.hops) for row in table.rows if row.hops}
    assert ends == {"/old": ("/b", 2), "/older": ("/b", 1), "/stub": ("/a", 1)}


def test_whyAPageIsNotIndexable(table):
    assert {url: why for url, why in column(table, "excluded").items() if why} == {
        **dict.fromkeys(["/old", "/older", "/stub"], "redirect"),
        "/b": "noindex",
        "/copy": "canonical",
        "/gone": "error",
    }


def test_linksCountPagesAndDepthCountsLinks(table):
    inlinks, depths = column(table, "inlinks"), column(table, "depth")
    assert [inlinks[url] for url in ("/", "/old", "/older", "/b", "/lost", "/i.png")] == [0, 1, 0, 1, 0, 1]
    assert [depths[url] for url in ("/", "/b", "/deep", "/lost")] == [0, 1, 2, None]
    assert table.row(HOME).outlinks == 6


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"where": ["status >= 400"]}, ["/gone"]),
        ({"where": ["indexable=false", "hops<1", "status!=404"]}, ["/b", "/copy"]),
        ({"where": ["title!="]}, ["/", "/a"]),
        ({"where": ["url~OLD", "url!~older"]}, ["/old"]),
        ({"where": ["h1=One two"]}, ["/a"]),
        ({"q": "CAFÉ tasse"}, ["/a"]),
        ({"q": "in_sitemap=yes", "sort": "-depth"}, ["/deep", "/lost"]),
        ({"q": "hops>0", "sort": "-hops,-url"}, ["/old", "/stub", "/older"]),
        ({"q": "id=start"}, []),
        ({"q": "status >= 400"}, ["/gone"]),
        ({"kind": "3xx", "where": ["title="]}, ["/old", "/older"]),
    ],
)
def test_select(table, arguments, expected):
    with StoredCrawl("site.db") as stored:
        assert [short(row.url) for row in Site(stored).rows(Selection(**arguments))] == expected


def test_table(table, capsys):
    assert pages(capsys, "--sort", "-inlinks", "--limit", "1").splitlines() == [
        "url                 status  depth  inlinks  words  title",
        "http://site.test/a     200      1        3      5  =1+1 café",
    ]
    assert json.loads(pages(capsys, "--format=json")) == {
        "pages": [row.asJSON() for row in table.rows],
        "unvisited": [],
    }
    assert json.loads(pages(capsys, "--format=json", "--search=nothing")) == {"pages": [], "unvisited": []}


def test_csvOpensInASpreadsheet(table, capsys):
    pages(capsys, "--output", "pages.csv", "--columns", "url,title,indexable,words", "--search", "tasse")
    assert Path("pages.csv").read_bytes().startswith(b"\xef\xbb\xbfurl,")
    with open("pages.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1] == [HOME + "a", "'=1+1 café", "true", "5"]


def test_onePagesLinks(table, capsys):
    shown = json.loads(pages(capsys, "/b", "--format=json"))
    assert [(link["page"], link["url"]) for link in shown["inlinks"]] == [(HOME, HOME + "old")]
    assert [(link["url"], link["status"]) for link in shown["outlinks"]] == [(HOME + "a", 200)]
    assert f'  {HOME}:4  "link"  through {HOME}old' in pages(capsys, "site.test/b")
    assert pages(capsys, HOME + "b", "--format=csv").count("\n") == 3


def test_whereEachOldAddressEnds(capsys):
    web = webOf(SITE | {"/robots.txt": "User-agent: *\nDisallow: /private", "/left": Answer.redirect(AWAY), AWAY: ""})
    web.crawl([HOME + name for name in ("old", "gone", "left", "private")], frontier=CrawlFile("site.db"))
    rows = json.loads(pages(capsys, "--targets", "--format=json"))["pages"]
    assert [(short(row["url"]), short(row["final"]), row["final_status"]) for row in rows] == [
        ("/gone", "/gone", 404),
        ("/left", AWAY, 200),
        ("/old", "/b", 200),
        ("/private", "/private", None),
    ]
    assert rows[-1]["error"].startswith("not requested: ")


def test_storeWithoutProfilesGivesWhatItCan(table, capsys):
    with closing(sqlite3.connect("site.db", isolation_level=None)) as database:
        database.execute("UPDATE contents SET profile = NULL, source = NULL")
        database.execute("DELETE FROM site_state")
    row = readPages("site.db").row(HOME + "copy")
    assert (row.canonical, row.words, row.description, row.indexable) == (HOME + "a", 1, None, False)
    assert main(["pages", "site.db"]) == 0 and "--refresh" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--where staus=404", "did you mean status"),
        ("--where status", "is no condition"),
        ("--where status=ok", "status is a number"),
        ("--sort colour", "there is no column"),
        ("--columns url,h2", "there is no column"),
        ("/nowhere", "is not in the crawl"),
        ("--output site.db", "would overwrite"),
    ],
)
def test_wrongUsage(table, arguments, complaint, capsys):
    assert main(["pages", "site.db", *arguments.split()]) == 2
    assert complaint in capsys.readouterr().err
