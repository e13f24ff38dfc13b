"""A folder of Markdown, exported again as its site changes."""

import os
import re
from pathlib import Path

import pytest

from tests.support.crawling import HOME, walk
from walker import CrawlFile, StoredCrawl
from walker._util import processes
from walker.cli.main import main
from walker.exporting.folder import MANIFEST
from walker.exporting.markdown import writeMarkdown
from walker.site.model import Site
from walker.testing import Answer

OUT = Path("out")
NOINDEX = "<meta name=robots content=noindex>"
SIGN_IN = "<title>Sign in</title><form method=post><input name=user><input type=password name=pass></form>"


def page(name, *links):
    sentence = "".join(f' See <a href="{link}">this</a>.' for link in links)
    return f"<title>{name}</title><main><h1>{name}</h1><p>All that there is to know about {name}.{sentence}</main>"


SITE = {
    "/": page("Home", "/a", "/b", "/guide/"),
    "/a": page("A"),
    "/b": page("B", "/guide/one#top"),
    "/guide/": page("Guide", "one"),
    "/guide/one": page("One", "/a"),
}
FILES = {"index.html.md", "a.md", "b.md", "guide/index.html.md", "guide/one.md"}


def export(pages=None, progress=None, **settings):
    """Crawl `pages` again, if they are given, and say what the export does with which files."""
    if pages:
        walk(pages, frontier=CrawlFile("site.db", refresh=True), retries=0, **settings)
    with StoredCrawl("site.db") as stored:
        outcome = writeMarkdown(Site(stored, progress), OUT)
    return {what: sorted(paths) for what, paths in outcome.files.items() if what != "unchanged"}


def files():
    return {file.relative_to(OUT).as_posix() for file in OUT.rglob("*.md")}


def linksIn(path):
    return re.findall(r"\]\((.*?)\)", (OUT / path).read_text())


def test_onlyWhatChangedIsReadOrWritten():
    assert export(SITE) == {"written": sorted(FILES)}
    inodes, work = {file: file.stat().st_ino for file in OUT.rglob("*")}, {}
    assert export(SITE | {"/a": page("A") + "<script>2</script>"}) == {}
    export(SITE | {"/a": page("A").replace("All", "Most")}, lambda doing, done, total: work.update({doing: total}))
    assert {file.name for file in inodes if file.stat().st_ino != inodes[file]} <= {"a.md", MANIFEST}
    assert "Most" in (OUT / "a.md").read_text() and work["writing"] == 1


@pytest.mark.parametrize("answer", [Answer(status=404), Answer.redirect("/a"), NOINDEX + page("B"), page("A")])
def test_aPageThatIsGoneLosesItsFile(answer):
    export(SITE)
    assert export(SITE | {"/b": answer})["removed"] == ["b.md"]
    assert files() == FILES - {"b.md"} and "b.md" not in linksIn("llms.txt") + linksIn("index.html.md")


def test_whatIsNoLongerLinkedGoesWithItsFolder():
    export(SITE)
    export(SITE | {"/": page("Home", "/a")})
    assert {file.name for file in OUT.iterdir()} == {"index.html.md", "a.md", "llms.txt", MANIFEST}


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({"/a": Answer(status=404)}, {"maxPages": 2}),
        ({"/guide/": Answer(status=503), "/b": Answer(status=500)}, {}),
        ({"/guide/": Answer(status=403), "/b": Answer(status=401)}, {}),
        ({"/guide/": Answer.redirect("/login", 302), "/b": page("B"), "/login": NOINDEX + SIGN_IN}, {}),
    ],
)
def test_nothingIsRemovedOnTheWordOfAPartialRun(changes, settings):
    export(SITE)
    outcome = export(SITE | changes, **settings)
    assert "guide/one.md" in outcome["kept"] and files() == FILES == set(linksIn("llms.txt"))
    assert "kept" not in export(SITE, maxPages=100)


def test_oneFailingPageDoesNotKeepAnotherThatIsGone():
    export(SITE)
    outcome = export(SITE | {"/a": Answer(status=500), "/b": Answer(status=410)})
    assert (outcome["kept"], outcome["removed"]) == (["a.md"], ["b.md"])


def test_theUsersFilesAreNeverTouched():
    (OUT / "guide").mkdir(parents=True)
    own = {"a.md": "mine", "llms.txt": "my list", "guide/notes.md": f'---\nurl: "{HOME}guide/notes"\n---\n'}
    for path, text in own.items():
        (OUT / path).write_text(text)
    assert export(SITE)["edited"] == ["llms.txt"]
    assert linksIn("guide/one.md") == ["../@a.md"]
    for path in ("b.md", "guide/one.md"):
        (OUT / path).write_text(own.setdefault(path, "edited"))
    outcome = export({"/": page("Home", "/b"), "/b": page("New")})
    assert outcome["edited"] == ["b.md", "guide/one.md", "llms.txt"]
    assert {path: (OUT / path).read_text() for path in own} == own and files() == {*own, "index.html.md"} - {"llms.txt"}


def test_aFileThatWasDeletedIsWrittenAgain():
    export(SITE)
    (OUT / "a.md").unlink()
    assert export() == {"written": ["a.md"]}


def test_anotherSitesFilesAreKept():
    walk({"http://other.test/x": page("X")}, ["http://other.test/x"], frontier=CrawlFile("other.db"))
    main(["export", "other.db", "--format", "markdown", "--output", "out"])
    assert export(SITE)["kept"] == ["x.md"]


def test_nothingOutsideTheFolderIsTouched():
    export(SITE)
    (OUT / "guide").rename("elsewhere")
    (OUT / "guide").symlink_to("../elsewhere")
    export({"/": page("Home")})
    assert sorted(os.listdir("elsewhere")) == ["index.html.md", "one.md"]


def test_anExportThatWasCutOffStillKnowsItsFiles():
    def interrupt(doing, done, total):
        if (doing, done) == ("writing", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(SITE, interrupt)
    assert export({"/": page("New")}) == {"written": ["index.html.md"], "removed": ["a.md", "b.md"]}


def test_aFolderWithoutItsManifestIsTakenOver():
    export(SITE)
    (OUT / MANIFEST).unlink()
    assert export(SITE | {"/b": Answer(status=404)}) == {"written": ["index.html.md"], "removed": ["b.md"]}


def test_linksLeadToTheFilesOfTheirPages():
    links = "/old", "/a?copy", "/guide/one#top", "/caf%C3%A9%20(1)", "/gone", "/a.zip"
    more = {"/old": Answer.redirect("/guide/"), "/a?copy": page("A"), links[3]: page("Café")}
    site = SITE | more | {"/b": page("B", *links).replace("</main>", f"<pre>[a]({HOME}a)</pre>")}
    export(site)
    relative = ["guide/index.html.md", "a.md", "guide/one.md#top", "caf%C3%A9%20%281%29.md"]
    assert linksIn("b.md") == [*relative, HOME + "gone", HOME + "a.zip", HOME + "a"]
    assert linksIn("guide/one.md") == ["../a.md"] and "café (1).md" in files()
    assert export(site | {"/gone": page("Back")})["written"] == ["b.md", "gone.md"]


def test_namesDifferByMoreThanCase():
    export({"/": page("Home", "/a", "/A"), "/a": page("Small"), "/A": page("Large")})
    assert len({path.lower() for path in files()}) == 3


def contents():
    lines = filter(None, (OUT / "llms.txt").read_text().splitlines())
    return [re.sub(r"- \[(.*)\].*", r"\1", line) for line in lines]


def test_theListFollowsTheSitesLinksAndFolders():
    site = {"/docs/": page("Home", "zoo/", "terms", "api/b", "about"), "/docs/zoo/": page("Zoo", "yak", "ant")}
    site |= {"/docs/zoo/yak": page("Yak", "calf"), "/docs/api/b": page("B", "a")}
    site |= {f"/docs/{path}": page(path) for path in ("terms", "about", "api/a", "zoo/ant", "zoo/calf")}
    export(site, targets=[HOME + "docs/"])
    assert contents() == [
        *("# Home", "## Pages", "Home", "terms", "about"),
        *("## Zoo", "Zoo", "Yak", "zoo/calf", "zoo/ant", "## api", "B", "api/a"),
    ]


def test_aSiteInOneFolderHasASectionForEachChapter():
    site = {"/": page("Home", "two", "note", "one"), "/two": page("Two", "z", "y"), "/one": page("One", "y", "x", "w")}
    export(site | {f"/{name}": page(name) for name in ("note", *"wxyz")})
    assert contents() == ["# Home", "## Pages", "Home", "note", "## Two", "Two", "z", "y", "## One", "One", "x", "w"]


def test_theFrontMatterHasTheByline():
    head = '<meta name=author content="A. Writer"><meta property=article:published_time content=2024-03-05>'
    export({"/": head + page("News")})
    front = (OUT / "index.html.md").read_text().split("---")[1].splitlines()
    assert {'headline: "News"', 'published: "2024-03-05"', 'author: "A. Writer"'} <= set(front)


def test_otherProcessesWriteTheSameFiles(monkeypatch):
    export(SITE)
    alone = {path: (OUT / path).read_text() for path in FILES}
    for path in FILES:
        (OUT / path).unlink()
    monkeypatch.setattr(processes, "usableCores", lambda: 2)
    monkeypatch.setattr(processes, "_WORTH_PROCESSES", 1)
    export()
    assert {path: (OUT / path).read_text() for path in FILES} == alone


def test_theCommandSaysWhatItDid(capsys):
    export(SITE)
    (OUT / "index.html.md").write_text("mine")
    walk(SITE | {"/a": Answer(status=500), "/b": Answer(status=404)}, frontier=CrawlFile("site.db", refresh=True))
    assert main(["export", "site.db", "--format", "markdown", "--output", "out"]) == 0
    first, kept, edited = capsys.readouterr().err.splitlines()
    assert first == "Wrote 0 Markdown files and llms.txt to out, 2 unchanged, 1 removed"
    assert kept.endswith("is gone: a.md") and edited.endswith(": index.html.md")
