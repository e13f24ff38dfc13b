import copy
import pickle
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from walker import Link, LinkParser, Page
from walker.document.resolver import Resolver
from walker.model import urls

BASE = "http://site.test/dir/page"


def parse(body, type="text/html", **headers):
    return LinkParser().parse(Page(BASE, headers={"Content-Type": type, **headers}, body=body))


def found(body, type="text/html", **headers):
    return [(link.url.removeprefix("http://site.test"), link.kind) for link in parse(body, type, **headers)]


@pytest.mark.parametrize(
    ("html", "kind"),
    [
        ("<a href=/x>", "link"),
        ("<map><area href=/x></map>", "link"),
        ("<frameset><frame src=/x></frameset>", "frame"),
        ("<iframe src=/x></iframe>", "frame"),
        ("<img src=/x>", "image"),
        ("<img srcset='/x 2x, /bad 2q'>", "image"),
        ("<picture><source srcset='/x 100w'></picture>", "image"),
        ("<video poster=/x></video>", "image"),
        ("<input type=IMAGE src=/x>", "image"),
        ("<table><tr><td background=/x>", "image"),
        ("<svg><image xlink:href=/x /></svg>", "image"),
        ("<svg><use href='/x#icon'/><use href='#own'/></svg>", "image"),
        ("<svg><a xlink:href=/x></a></svg>", "link"),
        ("<link rel='alternate STYLESHEET' href=/x>", "stylesheet"),
        ("<link rel='shortcut icon' href=/x>", "image"),
        ("<link rel=preload as=script href=/x>", "script"),
        ("<link rel=preload as=font href=/x>", "media"),
        ("<link rel=next href=/x>", "link"),
        ("<script src=/x></script>", "script"),
        ("<audio><source src=/x></audio>", "media"),
        ("<object data=/x></object>", "media"),
        ("<embed src=/x>", "media"),
        ("<meta http-equiv=REFRESH content='5;URL=/x'>", "link"),
        ("<style>@import '/x';</style>", "stylesheet"),
        ("<p style='background: URL(/x)'>", "image"),
        ("<noscript><img src=/x></noscript>", "image"),
        ("<frameset><noframes><a href=/x>x</a></noframes></frameset>", "link"),
        ("<iframe srcdoc='<a href=/x>'></iframe>", "link"),
        ("<div><template shadowrootmode=open><a href=/x></a></template></div>", "link"),
        ("<html><body></body></html><a href=/x>", "link"),
        pytest.param("<div>" * 5000 + "<a \0=1 href=/x>\1", "link", id="deeper than libxml2 goes"),
        ("<title/><script src=''/><a href=/x>", "link"),
    ],
)
def test_collects(html, kind):
    assert found(html) == [("/x", kind)]


@pytest.mark.parametrize(
    "html",
    [
        "",
        "<!-- <a href=/x> -->",
        "<p>See http://site.test/x and url(/x)",
        "<script>'<a href=/x>'</script><textarea><a href=/x></textarea>",
        "<link rel=preconnect href=/x><link rel=dns-prefetch href=/x>",
        "<template><a href=/x style='background:url(/x)'></a></template>",
        "<img src=''><img src='data:image/png;base64,AA=='><a href='javascript:go()'><iframe src=about:blank>",
        "<form action=/x></form><meta http-equiv=refresh content=30>",
    ],
)
def test_findsNothingIn(html):
    assert found(html) == []


def test_aLinkKnowsWhereAndHowItWasWritten():
    html = '<p>\n<a rel="NoFollow  Next"\n title="a > b"\n href=" ../é?q=1#a b">Two <b>bold</b>\nwords</a> <a href=y>'
    first, second = parse(html)
    assert first == Link(
        "http://site.test/%C3%A9?q=1", "a%20b", "link", " ../é?q=1#a b", "Two bold words", "nofollow next", 2
    )
    assert second.line == 5


def test_anImageLendsItsAlternativeText():
    assert parse("<a href=x><img src=y alt='Home page'></a>")[0].text == "Home page"


@pytest.mark.parametrize(("before", "line"), [("\n" * 70_000, 70_001), ("<div>\n" * 3000, 3001)], ids=["long", "deep"])
def test_linesAreRightWhereLibxml2LosesCount(before, line):
    assert [link.line for link in parse(before + "<!-- <a> --><a\nhref=x></a>\n<a href=y>")] == [line, line + 2]


def test_aLinkInAStyleElementHasItsOwnLine():
    assert parse("\n<style>\n\np { background: url(x) }</style>")[0].line == 4


def test_aLazyLinkIsAnOrdinaryValue():
    def link():
        return parse("<a href=x#y>text</a>")[0]

    expected = Link("http://site.test/dir/x#y", raw="x#y", text="text", line=1)
    assert pickle.loads(pickle.dumps(link())) == copy.copy(link()) == replace(link()) == expected


def test_oneBadLinkCostsOnlyItself():
    links = parse("<a href='http://[oops/#x'>bad</a><a href=/good><a href='mailto:a@site.test'>")
    assert links.urls == ["http://site.test/good", "mailto:a@site.test"]
    assert [(link.url, link.text) for link in links.invalid] == [("http://[oops/#x", "bad")]


@pytest.mark.parametrize(
    ("base", "url"),
    [
        ("<base target=x><base href=/b/><base href=/c/>", "/b/x"),
        ("<base href='http://['>", "/dir/x"),
        ("<base href=data:,>", "/dir/x"),
    ],
)
def test_theFirstUsableBaseCounts(base, url):
    assert found("<a href=x></a>" + base) == [(url, "link")]


def test_theRefreshHeaderIsALink():
    assert found("", "text/plain", Refresh="0; url=/caf\xc3\xa9") == [("/caf%C3%A9", "link")]


def test_stylesheets():
    css = """@namespace url(http://www.w3.org/1999/xhtml); @import url("a.css") supports(x: "no"); /* url(no) */
    @font-face { src: url(f.woff) format("woff") } p { content: "url(no)"; fill: url(#no);
    background: image-set("one.png" 1x, url(two.png) 2x type("image/png")), \\75rl(escaped.png) }"""
    assert found(css, "text/css") == [
        ("/dir/a.css", "stylesheet"),
        ("/dir/f.woff", "media"),
        ("/dir/one.png", "image"),
        ("/dir/two.png", "image"),
        ("/dir/escaped.png", "image"),
    ]


@pytest.mark.parametrize("before", ["a{width:" + "9" * 5000 + "px}", "{" * 20_000], ids=["huge number", "deep"])
def test_aStylesheetThatBreaksTinycss2StillGivesItsLinks(before):
    assert found(before + "b{background:url(/x)}", "text/css") == [("/x", "image")]


@pytest.mark.parametrize(
    ("body", "contentType", "url"),
    [
        ("<a href=/é>".encode(), "text/html", "/%C3%A9"),
        (b"<a href=/\xe9\x81>", "text/html", "/%C3%A9%C2%81"),
        (b"<a href=/\xe9?\xe9&#9733;>", "text/html; charset=latin1", "/%C3%A9?%E9%26%239733%3B"),
        ("\ufeff<a href=/é?é>".encode("utf-16-be"), "text/html; charset=koi8-r", "/%C3%A9?%C3%A9"),
        (b"<meta charset=sjis>\x81<p>" + "<a href=/表?表>".encode("sjis"), "text/html", "/%E8%A1%A8?%95\\"),
        ("<a href=/𠀀>".encode("gb18030"), "text/html; charset=gbk", "/%F0%A0%80%80"),
        (b" " * 3000 + b"<meta charset=koi8-r><a href=/\xc1>", "text/html", "/%D0%B0"),
        (b"<?xml version='1.0' encoding='koi8-r'?><html><a href='/\xc1'/></html>", "application/xhtml+xml", "/%D0%B0"),
        (b"<!DOCTYPE html><a href=/x>", "", "/x"),
    ],
    ids=range(9),
)
def test_decodesAsABrowserDoes(body, contentType, url):
    assert found(body, contentType) == [(url, "link")]


def test_whatAReaderSees():
    page = Page(
        BASE,
        body="<title> A\n title </title><style>p{}</style><nav><p>Menu</nav><h1 id=top>He<b>ad</b></h1><!-- x -->"
        "one<br>two <script>no</script>too<p hidden>no</p><table><td>a<td><a name=n>b</a></table><input name=i>",
    )
    assert (page.title, page.anchors) == ("A title", {"top", "n"})
    assert page.text == "Menu\nHead\none\ntwo too\na\nb"
    assert {n: (b.kind, b.anchor) for n, b in enumerate(page.parsed.lines) if b.anchor or b.kind == "nav"} == {
        0: ("nav", ""),
        1: ("h1", "top"),
        5: ("td", "n"),
    }


PIECES = [
    "/",
    "//",
    "..",
    ".",
    "a",
    "b.html",
    "?",
    "#",
    "http:",
    "https:",
    "%2e",
    "\\",
    " ",
    "é",
    ":",
    "@",
    "x-1",
    "http://",
    "\t",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), max_size=8))
@example(["/a/../b", "/a/./b", "/a/..", "/a./b~", "/a//b", "/a/b #c", "/a/b#c", "/" + "a/" * 20, "/" + "a" * 200])
def test_rememberingNeverChangesAResolution(references):
    resolver = Resolver()
    for base in (
        "http://h/a/b",
        "http://h/a/c?d/e",
        "http://h/a/",
        "https://h/a/b",
        "http://h/",
        "http://h/z/",
        "http://u@h/",
        "http://i/",
        "http://h/?a/b",
    ):
        expected = [(urls.join(base, each) or "").partition("#")[0] for each in references]
        assert resolver.resolveAll(references, base) == expected


MARKUP = [
    b"<a href=",
    b"<img srcset=",
    b"<style>",
    b"url(",
    b"'",
    b'"',
    b">",
    b"<!--",
    b"\n",
    b"<base href=",
    b"//",
    b"[",
]


@given(
    st.lists(st.sampled_from(MARKUP) | st.binary(max_size=4), max_size=30).map(b"".join),
    st.sampled_from(["text/html", "text/css", "text/xml", "image/svg+xml", "text/html; charset=iso-2022-jp", ""]),
)
def test_anyBytesGiveAbsoluteLinks(body, contentType):
    page = Page(BASE, headers={"Content-Type": contentType}, body=body)
    for link in LinkParser().parse(page):
        assert urls.normalize(link.url) == link.url
        assert link.line >= 1
    assert "\n\n" not in page.text or not page.isHTML


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title>One</title><title>Two</title>", "One"),
        ("<p><svg><title>An icon</title></svg><title>Late</title>", "Late"),
        ("<p><svg><title>An icon</title></svg>", None),
        ("<svg><title>An icon</title></svg>", None),
        ("<title></title>", ""),
    ],
)
def test_theTitleIsTheFirstThatIsNotAnIcons(html, title):
    assert Page("http://site.test/", headers={"Content-Type": "text/html"}, body=html).title == title
