"""`walker export` of Markdown, where what the site repeats is known."""

from pathlib import Path

import pytest

from benchmarks.support.stages import command
from tests.support.crawling import HOME, walk
from tests.support.processes import recordsIn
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


def files():
    return {file.relative_to("out").as_posix() for file in Path("out").rglob("*.md")}


def test_aField():
    command("export", "crawl.db", "--fields", "markdown,meta", "--output", "all.jsonl")
    records = {each["url"]: each for each in recordsIn(Path("all.jsonl"))}
    table = "| Kind | Caffeine |\n| --- | --- |\n| assam leaf | Yes |\n"
    assert (
        records[HOME + "tea/assam"]["markdown"]
        == f"# assam\n\nAll about assam.\n\n## Brewing\n\nSteep assam.\n\n{table}"
    )
    assert records[HOME + "hidden"]["meta"]["robots"] == ["noindex"]


def test_aFolder():
    _, _, said = command("export", "crawl.db", "--format", "markdown", "--output", "out")
    assert "1 with the content of another" in said
    assert "1 marked noindex" in said
    assert Path("out/llms.txt").read_text().splitlines() == [
        *("# Teas", "", "## Pages", "", "- [Teas](index.html.md)"),
        *("- [\\[a\\](b) \\<i>](llms.txt@/x.md): Odd \\*one\\*", "", "## tea", ""),
        *(f"- [{name}](tea/{name}.md)" for name in TEAS),
    ]
    start = f'---\nurl: "{HOME}tea/assam"\ntitle: "assam | Teas"\nheadline: "assam"\n---\n\n# assam\n'
    assert Path("out/tea/assam.md").read_text().startswith(start)
    assert "needs --output FOLDER" in command("export", "crawl.db", "--format", "markdown")[2]


def test_noTextIsLostToACanonicalLink():
    def naming(name, url):
        return page(name, f"<link rel=canonical href={url}>")

    pages = {"/a": naming("aardvark", "/a/"), "/a/": naming("aardvark", "/a"), "/b": naming("badger", "/draft")}
    pages |= {"/draft": page("badger", "<meta name=robots content=noindex>"), "/c": naming("civet", "/")}
    walk({"/": "<p>Home" + anchors(*pages), **pages}, frontier=CrawlFile("other.db"))
    command("export", "other.db", "--format", "markdown", "--output", "out")
    assert files() == {"a.md", "b.md", "c.md", "index.html.md"}


@pytest.mark.parametrize(
    "words",
    [
        "export --format markdown",
        "export",
        "pages",
        "pages /hidden",
        "pages --format csv",
        "sitemap",
        "sitemap --format dot",
    ],
)
def test_whatIsMadeFromAPrivateCrawlIsPrivate(words):
    name, *rest = words.split()
    Path("crawl.db").chmod(0o600)
    assert command(name, "crawl.db", *rest, "--output", "out")[0] == 0
    assert {file.stat().st_mode & 0o077 for file in [Path("out"), *Path("out").rglob("*.*")]} == {0}
