"""What the HTML files of the check, the diff and the site map share: legible URLs and a filter."""

import shutil
from pathlib import Path

import pytest
from lxml import html

from tests.support.crawling import HOME, walk
from tests.support.processes import require
from tests.support.servers import anchors
from walker import CrawlFile, diff, readFindings, sitemap
from walker.changes.formats import documentOf
from walker.formats.listing import legible


@pytest.fixture
def files():
    def site(word):
        lines = "".join(f"<h2>Part {number}</h2><p>Line {number} is {word}{number}." for number in range(25))
        return {
            "/": "<title>Home</title>" + anchors("docs/a", "docs/%E7%8C%AB", "%E7%8A%AC"),
            "/docs/a": f"<title>Apples</title>{lines}",
            "/docs/%E7%8C%AB": f"<title>Cats</title><p>The cat is {word}.",
        }

    walk(site("black"), frontier=CrawlFile("site.db"))
    walk(site("white"), frontier=CrawlFile("site.db", refresh=True))
    return {
        "check": readFindings("site.db").render("html"),
        "diff": documentOf(diff("site.db"), "html"),
        "sitemap": sitemap("site.db").asHTML(),
    }


def test_aJapaneseURLIsShownAsTextAndLinkedAsItIs(files):
    for name, text in files.items():
        body = html.fromstring(text).body
        assert "%E7" not in body.text_content() and body.xpath("//a[contains(@href, '%E7')]"), name
        assert ("犬" if name == "check" else "猫") in body.text_content()


@pytest.mark.parametrize("url", ["/a%20b%2Fc", "/caf%E9", "/%E2%80%AEevil", "/%C2%9B"])
def test_anEscapeThatWouldMisleadStays(url):
    assert legible(url) == url


@pytest.mark.slow
def test_eachFileFiltersInABrowser(files):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = require(shutil.which("chromium"), "Chromium")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page()

        def found(name, words, selector):
            Path("file.html").write_text(files[name])
            tab.goto(Path("file.html").absolute().as_uri())
            tab.get_by_label("Filter").fill(words)
            return tab.locator(selector + ":visible").all_inner_texts(), tab.locator("#shown").inner_text()

        assert found("check", HOME + "%e7%8a%ac", "td > code") == ([HOME + "犬"], "1 of 1.")
        assert found("check", "猫", "td > code") == ([], "0 of 1.")
        assert found("diff", "white24", "ins") == (["white24."], "1 of 26.")
        assert found("diff", "猫", "ins") == (["white."], "1 of 26.")
        assert found("sitemap", "猫", "a") == (["Home", "Cats"], "1 of 3.")
        assert found("sitemap", "docs/ apples", "a") == (["Home", "Apples"], "1 of 3.")
