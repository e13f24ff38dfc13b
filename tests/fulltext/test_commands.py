import csv
import io
import json
import sys
from pathlib import Path

import pytest

from tests.fulltext.sites import page, stored
from tests.support.crawling import HOME
from walker.cli.main import main
from walker.cli.reporting import widthOf
from walker.exporting import sitemapxml
from walker.testing import Answer

SITE = {
    "/": page("=Home\x9b2J", "<p>The quick fox uses --verbose \x9b2J.</p>"),
    "/b": page("Bear", "<h2 id=s>Speed</h2><p>A quick bear. 東京の天気 quick 晴れ</p>"),
}


@pytest.fixture
def walker(capsys):
    """Runs the command in this process, and gives its status, output and messages."""
    stored(SITE)

    def run(*arguments):
        return main(arguments), *capsys.readouterr()

    return run


def test_searchAsText(walker):
    status, out, err = walker("search", "site.db", "bear")
    assert (status, out) == (0, f"1. Bear\n   {HOME}b#s\n   A quick **bear**. 東京の天気 quick 晴れ\n")
    assert err.startswith("Indexing")
    assert walker("search", "site.db", "zebra") == (0, "", "No page matches.\n")


def test_searchWithPassages(walker):
    out = walker("search", "site.db", "bear", "--passages")[1]
    assert out == f"1. Bear\n   {HOME}b#s\n\n   ## Speed\n\n   A quick bear. 東京の天気 quick 晴れ\n"


def test_aTerminalGetsColourAndNoneOfAPagesControls(walker, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    for command in ("search", "concordance"):
        out = walker(command, "site.db", "fox")[1]
        assert "\x1b[1;33mfox\x1b[m" in out and "\x9b" not in out
    assert "\x9b" not in walker("sitemap", "site.db", "--format", "tree")[1]


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        (["site.db", "quick", "-bear"], [""]),
        (["site.db", "quick -fox"], ["b#s"]),
        (["site.db", "--limit", "1", "quick", "-hare"], ["b#s"]),
        (["--limit=5", "site.db", "--VERBOSE"], [""]),
        (["site.db", "--", "--format"], []),
        (["site.db", '"'], []),
        (["site.db", ""], []),
    ],
)
def test_whateverFollowsTheStoreIsTheQuery(walker, arguments, paths):
    status, out, _ = walker("search", "--format", "json", *arguments)
    assert (status, [result["url"] for result in json.loads(out)["results"]]) == (0, [HOME + path for path in paths])


def test_searchAsCSVHasNoFormulas(walker):
    (row,) = csv.DictReader(io.StringIO(walker("search", "site.db", "fox", "--format", "csv")[1]))
    assert list(row) == ["url", "title", "snippet", "score", "passage"] and row["title"].startswith("'=Home")


def test_occurrencesAreAlignedEvenAmongWideCharacters(walker):
    lines = walker("concordance", "site.db", "quick", "--width", "8")[1].splitlines()
    assert len(lines) == 3
    assert {widthOf(line.partition("quick")[0]) for line in lines} == {8}
    assert len({widthOf(line.partition("http")[0]) for line in lines}) == 1


def test_theFormatsOfTheConcordance(walker):
    commonest = "concordance", "site.db", "--sort", "count", "--limit", "1"
    assert walker(*commonest)[1].split() == ["quick", "3", "2", "pages", HOME + "b", HOME]
    words = json.loads(walker(*commonest, "--format", "json")[1])
    assert words == {"words": [{"word": "quick", "count": 3, "pages": [HOME, HOME + "b"]}]}
    walker(*commonest, "--output", "words.csv")
    assert Path("words.csv").read_text("utf-8") == f'\ufeffword,count,pages,urls\n"quick",3,2,"{HOME} {HOME}b"\n'
    assert len(json.loads(walker("concordance", "site.db", "quick", "--format", "json")[1])["occurrences"]) == 3
    walker("concordance", "site.db", "--format", "html", "--output", "new/folder")
    assert "quick" in Path("new/folder/q.html").read_text("utf-8")


def test_theFormatsOfTheSitemap(walker):
    assert "<loc>https://example.org/b</loc>" in walker("sitemap", "site.db", "--base-url", "https://example.org")[1]
    for output, file, start in [
        ("a.dot", "a.dot", "digraph"),
        ("a.html", "a.html", "<!d"),
        ("d/", "d/sitemap.xml", "<?"),
    ]:
        assert walker("sitemap", "site.db", "--output", output) == (0, "", "")
        assert Path(file).read_text("utf-8").startswith(start)
    assert "--sitemaps" in walker("sitemap", "site.db", "--format", "orphans")[2]


def test_aSitemapOfSeveralFilesNeedsAnOutput(walker, monkeypatch):
    monkeypatch.setattr(sitemapxml, "MOST_URLS", 1)
    status, out, err = walker("sitemap", "site.db")
    assert (status, out) == (2, "") and "--output" in err
    assert "index of 2 sitemaps" in walker("sitemap", "site.db", "--output", "sitemap.xml")[2]


@pytest.mark.parametrize("command", [["search", "x"], ["concordance"], ["concordance", "x"], ["sitemap"]])
def test_aStoreThatCannotBeAskedGetsOneLine(walker, command):
    Path("empty").touch()
    Path("notes").write_text("not a database at all")
    stored({"/": Answer(status=404)}, "failed")
    messages = {"missing": "no crawl file", "empty": "is empty", "notes": "not a crawl file", "failed": "holds no page"}
    for store, message in messages.items():
        status, out, err = walker(command[0], store, *command[1:])
        assert (status, out, err.count("\n")) == (3, "", 1) and message in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search", "STORE"),
        ("search site.db", "give the words"),
        ("search site.db x --limit 0", "from 1 up"),
        ("search site.db x --limit", "expected one argument"),
        ("search site.db x --formt json", "did you mean --format"),
        ("search site.db x --model m", "needs --semantic"),
        ("concordance site.db --format html", "name a folder"),
        ("concordance site.db --output site.db", "overwrite"),
        ("sitemap site.db --output no/folder.xml", "no folder"),
        ("sitemap site.db --base-url ftp://x", "not an http"),
        ("sitemap site.db --base-url x.test?a", "has a query"),
        ("sitemap site.db --all-links", "only with --format dot"),
    ],
)
def test_wrongUsage(walker, line, message):
    status, out, err = walker(*line.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
