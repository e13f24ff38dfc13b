"""`walker export` of Markdown, where what the site repeats is known."""

from pathlib import Path

import pytest

from tests.support.crawling import HOME, walk
from tests.support.processes import recordsIn, walker
from tests.support.servers import anchors
from walker import CrawlFile

TEAS = ["assam", "ceylon", "keemun", "oolong"]


def page(name, head=""):
    table = f"<table><tr><th>Kind<th>Caffeine<tr><td>{name} leaf<td>Yes</table>"
    own = f"<h1>{name}</h1><p>All about {name}.<h2>Brewing</h2><p>Steep {name}.</p>{table}"
    return f"<title>{name} | Teas</title>{head}<p>Free delivery all week</p>{own}<p>Copyright the tea shop"


@pytest.fixture(autouse=True)
def crawled(isolated):
    pages = {f"/tea/{name}": page(name) for name in TEAS} | {
        "/tea/assam?print": page("assam"),
        "/hidden": page("hidden", "<meta name=robots content=noindex>"),
        "/llms.txt/x": page("[a](b) &lt;i&gt;", "<meta name=description content='Odd *one*'>"),
    }
    walk({"/": "<title>Teas</title>" + anchors(*pages), **pages}, frontier=CrawlFile("crawl.db"))


def test_aField():
    records = {
        each["url"]: each for each in recordsIn(walker("export", "crawl.db", "--fields", "markdown,meta").stdout)
    }
    table = "| Kind | Caffeine |\n| --- | --- |\n| assam leaf | Yes |\n"
    assert (
        records[HOME + "tea/assam"]["markdown"]
        == f"# assam\n\nAll about assam.\n\n## Brewing\n\nSteep assam.\n\n{table}"
    )
    assert records[HOME + "hidden"]["meta"]["robots"] == ["noindex"]


def test_aFolder():
    done = walker("export", "crawl.db", "--format", "markdown", "--output", "out")
    assert "1 with the content of another" in done.stderr
    assert "1 marked noindex" in done.stderr
    assert Path("out/llms.txt").read_text().splitlines() == [
        *("# Teas", "", "## Pages", "", "- [Teas](index.html.md)"),
        *("- [\\[a\\](b) \\<i>](llms.txt@/x.md): Odd \\*one\\*", "", "## tea", ""),
        *(f"- [{name}](tea/{name}.md)" for name in TEAS),
    ]
    start = f'---\nurl: "{HOME}tea/assam"\ntitle: "assam | Teas"\n---\n\n# assam\n'
    assert Path("out/tea/assam.md").read_text().startswith(start)
    assert "needs --output FOLDER" in walker("export", "crawl.db", "--format", "markdown").stderr
