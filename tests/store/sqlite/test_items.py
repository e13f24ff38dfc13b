import csv
from pathlib import Path

import pytest

from tests.support.crawling import HOME, walk
from tests.support.plugins import onPage
from tests.support.servers import anchors
from walker import CrawlFile, CSVOutput, ItemsOutput
from walker.cli.main import main

SITE = {"/": anchors(*"abc"), "*": "<title>T</title><b>=1</b>"}
ITEMS = {"": {"name": "home"}, "a": {"price": 2, 'odd\n"key': ["x"]}, "b": {"name": "=cmd()"}, "c": {"last": "é"}}
ROWS = [["name", "price", 'odd\n"key', "last"], ["home"], ["", "2", '["x"]'], ["'=cmd()", "", ""], ["", "", "", "é"]]


def scrape(path="items.csv", **settings):
    plugins = [onPage(lambda page: page.emit(ITEMS[page.url.removeprefix(HOME)])), ItemsOutput(path)]
    walk(SITE, plugins=plugins, frontier=CrawlFile("crawl.db"), perHost=1, **settings)


def rowsIn(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def filled(rows):
    return [row + [""] * (4 - len(row)) for row in rows]


@pytest.mark.parametrize("damage", [None, "cut", "uncommitted", "deleted"])
def test_aCSVFileGainsColumnsAndIsResumedExactly(damage):
    scrape(maxPages=2)
    file = Path("items.csv")
    assert filled(rowsIn(file))[1:] == filled(ROWS[1:3])
    if damage == "deleted":
        file.unlink()
    elif damage:
        file.write_bytes(file.read_bytes()[:-3] if damage == "cut" else file.read_bytes() + b'"again"\r\n"half')
    scrape()
    assert filled(rowsIn(file)) == filled(ROWS)


def test_aCrawlWithNoItemsLeavesNoOldOnes():
    Path("items.jsonl").write_text('{"old": 1}\n')
    walk(SITE, plugins=[ItemsOutput("items.jsonl"), ItemsOutput("new.csv")])
    assert (Path("items.jsonl").read_text(), Path("new.csv").read_text()) == ("", "")


def test_exportWritesTheItems():
    scrape("unused.jsonl")
    assert main(["export", "crawl.db", "--items", "--output", "items.csv"]) == 0
    assert filled(rowsIn("items.csv")) == filled(ROWS)


def test_whatIsExtractedHasColumnsOfItsOwn():
    extract = {"sum": "b::text", "title": "title", "links[]": "a::attr(href)"}
    walk(SITE, plugins=[CSVOutput("live.csv")], frontier=CrawlFile("crawl.db"), extract=extract)
    rows = rowsIn("live.csv")
    assert [row[-3:] for row in rows[:3]] == [
        ["sum", "extracted.title", "links"],
        ["", "", '["a", "b", "c"]'],
        ["'=1", "T", "[]"],
    ]
    assert main(["export", "crawl.db", "--output", "exported.csv"]) == 0
    assert rowsIn("exported.csv") == rows
