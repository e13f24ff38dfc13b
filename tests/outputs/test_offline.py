"""--mirror with --convert-links."""

import base64
import subprocess
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from lxml import html

from tests.render.support import requireBrowser
from tests.support.crawling import walk
from tests.support.processes import WALKER, waitFor, walker
from tests.support.servers import anchors, redirect, reply, silence
from walker import MirrorOutput
from walker.outputs.relinking import relinkedCSS, relinkedHTML
from walker.testing import Answer

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def followed(page):
    """The text of each file that a page links to, or else the link itself."""
    found = []
    for href in html.fromstring(page.read_bytes()).xpath("//a/@href"):
        url = urlsplit(urljoin(page.absolute().as_uri(), href))
        text = Path(unquote(url.path)).read_text("utf-8-sig") if url.scheme == "file" else href.partition("#")[0]
        found.append(text + (f"#{url.fragment}" if url.fragment else ""))
    return found


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("<A Href = a class=b>x</A>", '<A Href="[a]" class=b>x</A>'),
        ("<a href='?a&amp;b&copy=1'>", '<a href="[?a&amp;b&amp;copy=1]">'),
        ("<img srcset='a, a,b 2x,c 9w'>", '<img srcset="[a], [a,b] 2x,[c] 9w">'),
        ("<p style='top:url(a)'>url(b)", '<p style="top:url(&quot;[a]&quot;)">url(b)'),
        ("<style>@import 'a';</style>'b'", "<style>@import \"[a]\";</style>'b'"),
        ("<meta http-equiv=Refresh content='0; URL=a'>", '<meta http-equiv=Refresh content="0; URL=[a]">'),
        ("<img data-original=a.png data-src={{b}}>", '<img data-original="[a.png]" data-src={{b}}>'),
        ("<img data-lazy-srcset='a.png 2x'>", '<img data-lazy-srcset="[a.png] 2x">'),
        ("<iframe srcdoc='<img src=a>'>", '<iframe srcdoc="&lt;img src=&quot;[a]&quot;&gt;">'),
        ("<base href=a target=b><link integrity=x crossorigin>", "<base  target=b><link  >"),
        ("<script>'<a href=a>'</script><!-- <a href=a> -->", "<script>'<a href=a>'</script><!-- <a href=a> -->"),
    ],
)
def test_onlyReferencesChangeInHTML(written, expected):
    assert relinkedHTML(written.encode(), "[{}]".format).decode() == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a{b:URL( a\\)b );c:'url(d)'}/* url(e) */", "a{b:url(\"[a)b]\");c:'url(d)'}/* url(e) */"),
        ("@import url('a') print;b{c:'d'}", "@import url(\"[a]\") print;b{c:'d'}"),
        ("b:image-set('a' type('image/png') 1x)", "b:image-set(\"[a]\" type('image/png') 1x)"),
        ("src:url('\\22 a') format('woff')", "src:url(\"[\\22 a]\") format('woff')"),
        ("@namespace url(a);", "@namespace url(a);"),
    ],
)
def test_onlyReferencesChangeInCSS(written, expected):
    assert relinkedCSS(written, "[{}]".format) == expected


def test_everyLinkLeadsToItsOwnPage():
    paths = ["/a", "/a.html", "/a/", "/a/index.html", "/a.html/b", "/a?.html", "/a?x=1/2", "/é %25", "/" + "n" * 300]
    pages = {path: f"page {number}" for number, path in enumerate(paths)}
    pages["/moved"] = Answer.redirect("/a#added")
    pages["/d/e/"] = "<base href=/a/>" + anchors("index.html", "#top")
    pages["/"] = anchors(*paths, "/a#part", "/moved", "/missing#x", "//far.test/", "mailto:a@b.test", "/d/e/")
    walk(pages, plugins=[MirrorOutput("copy", convertLinks=True)])
    others = ["page 0#part", "page 0#added", "http://site.test/missing#x", "http://far.test/", "mailto:a@b.test"]
    assert followed(Path("copy/site.test/index.html"))[:-1] == [*(pages[path] for path in paths), *others]
    assert followed(Path("copy/site.test/d/e/index.html")) == ["page 3", "page 2#top"]


def test_aLinkThatWasRewrittenLeadsToWhatWasFetched():
    pages = {"/": anchors("a?utm=1"), "/a": "plain"}
    walk(pages, plugins=[MirrorOutput("copy", convertLinks=True)], stripParams=["utm"])
    assert followed(Path("copy/site.test/index.html")) == ["plain"]


def test_itIsRightAfterAKillAndAResume(serve):
    site = serve(
        {"/": anchors("early", "moved", "late"), "/early": "early", "/moved": redirect("early"), "/late": silence}
    )
    command = ["crawl", site.url, "--store", "crawl.db", "--mirror", "copy", "--convert-links", "--per-host", "1"]
    with subprocess.Popen([WALKER, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        waitFor(lambda: "/late" in site.paths and "early" in walker("export", "crawl.db").stdout)
        process.kill()
    site.routes["/late"] = "late"
    for _ in range(2):
        assert walker(*command).returncode == 0
        assert followed(next(Path("copy").glob("*/index.html"))) == ["early", "early", "late"]
    assert site.paths.count("/") == 1


@pytest.mark.slow
def test_aBrowserShowsItWithTheServerOff(serve):
    browser = requireBrowser()
    from playwright.sync_api import sync_playwright

    picture, css = reply(PIXEL, type="image/gif"), {"type": "text/css"}
    home = """<meta http-equiv=Content-Security-Policy content="default-src 'self'"><meta charset=latin1>
        <link rel=stylesheet href="/style.php?v=1" crossorigin integrity=sha256-x><script src=/run?v=2></script>
        <h1>Café</h1><img srcset="/p?w=1 1x, /p?w=2 2x"><a href="/post?id=1#end">next</a>"""
    site = serve(
        {
            "/": reply(home.encode("latin-1")),
            "/style.php?v=1": reply("@import '/deep/more'; h1 { background: url(p?w=3) }", **css),
            "/deep/more": reply("h1 { color: rgb(1, 2, 3) }", **css),
            "/run?v=2": reply("window.hasRun = true", type="text/javascript"),
            "/post?id=1": reply("<p id=end>Fin é", type="text/html; charset=utf-8"),
            **{f"/p?w={width}": picture for width in (1, 2, 3)},
        }
    )
    assert walker("crawl", site.url, "--mirror", "copy", "--convert-links").returncode == 0
    site.stop()
    with sync_playwright() as playwright:
        page, failed = playwright.chromium.launch(executable_path=browser).new_page(), []
        page.on("requestfailed", failed.append)
        page.goto(next(Path("copy").glob("*/index.html")).absolute().as_uri())
        shown = "[document.images[0].naturalWidth, getComputedStyle(document.querySelector('h1')).color, hasRun]"
        assert (page.inner_text("h1"), page.evaluate(shown)) == ("Café", [1, "rgb(1, 2, 3)", True])
        page.click("a")
        assert (page.inner_text(":target"), failed) == ("Fin é", [])


def test_whatAnInlineScriptLoadsByItsWholeURLIsCopied():
    script = r"""<script>load({"src": "http:\/\/site.test\/a.js?v=1"}, 'http://site.test/b.css', "%s")</script>"""
    pages = {
        "/": script % "http://far.test/c.js",
        "/a.js?v=1": Answer("a", headers={"Content-Type": "text/javascript"}),
    }
    seen = walk(pages, plugins=[MirrorOutput("copy", convertLinks=True)], assets=True)
    assert sorted(seen.results) == ["/", "/a.js?v=1", "/b.css"]
    assert Path("copy/site.test/index.html").read_text() == (
        """<script>load({"src": "a.js@v=1@.js"}, 'http://site.test/b.css', "http://far.test/c.js")</script>"""
    )
