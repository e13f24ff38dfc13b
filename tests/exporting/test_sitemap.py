import json
import shutil
from html import escape
from pathlib import Path

import pytest
from lxml import etree, html

from tests.fulltext.sites import page, stored
from tests.support.crawling import HOME
from tests.support.processes import require, run
from tests.support.servers import anchors
from walker import readPages
from walker.errors import UsageError
from walker.exporting.sitemap import sitemap
from walker.exporting.sitemapxml import xmlSitemap
from walker.testing import Answer

SPACES = {"s": "http://www.sitemaps.org/schemas/sitemap/0.9"}


def texts(xml, path="/s:urlset/s:url/s:loc"):
    return etree.fromstring(xml.encode()).xpath(path + "/text()", namespaces=SPACES)


def listed(pages, **more):
    return [url.removeprefix(HOME[:-1]) for url in texts(sitemap(stored(pages, **more)).asXML().text())]


def canonical(url):
    return page("Copy", head=f'<link rel="canonical" href="{url}">')


def test_onlyIndexablePagesAreListed():
    assert listed(
        {
            "/": page("Home"),
            "/paper.pdf": Answer("%PDF", headers={"Content-Type": "application/pdf"}),
            "/picture": Answer("GIF", headers={"Content-Type": "image/gif"}),
            "/moved": Answer.redirect("/"),
            "/gone": Answer(status=404),
            "/empty": Answer(status=204),
            "/meta": page("No", head='<meta name="robots" content="noindex">'),
            "/header": Answer(page("No"), headers={"X-Robots-Tag": "noindex"}),
            "/google": page("No", head='<meta name="googlebot" content="noindex">'),
            "/stub": page("Moved", head='<meta http-equiv="refresh" content="0; url=/">'),
        }
    ) == ["/", "/paper.pdf"]


def test_aCanonicalLinkIsObeyedOnlyWhereItNamesAPageOfTheCrawl():
    obeyed = {
        "/copy": canonical("/"),
        "/chained": canonical("/copy"),
        "/redirected": canonical("/moved"),
        "/header": Answer(page("Copy"), headers={"Link": '</x>; rel=next, </>; rel="canonical"'}),
    }
    ignored = {
        "/": canonical("/"),
        "/file": canonical("file:///usr/share/doc/index.html"),
        "/abroad": canonical("http://elsewhere.test/"),
        "/broken": canonical("/missing"),
        "/ping": canonical("/pong"),
        "/pong": canonical("/ping"),
        "/shy": canonical("/hidden"),
    }
    others = {"/moved": Answer.redirect("/"), "/hidden": page("No", head='<meta name="robots" content="noindex">')}
    assert listed({**obeyed, **ignored, **others}) == sorted(ignored)
    assert [row.url.removeprefix(HOME[:-1]) for row in readPages("site.db").rows if row.indexable] == sorted(ignored)


@pytest.mark.parametrize(
    ("header", "lastmod"),
    [
        ("Wed, 21 Oct 2015 07:28:00 GMT", ["2015-10-21T07:28:00+00:00"]),
        ("Wed, 21 Oct 2015 07:28:00 +0200", ["2015-10-21T05:28:00+00:00"]),
        ("Wed Oct 21 07:28:00 2015", ["2015-10-21T07:28:00+00:00"]),
        ("Thu, 01 Jan 1970 00:00:00 GMT", []),
        ("Fri, 31 Dec 9999 23:59:59 -0200", []),
        ("yesterday", []),
        (None, []),
    ],
)
def test_lastmodIsGivenOnlyWhereItIsKnown(header, lastmod):
    store = stored({"/": Answer(page("Home"), headers={"Last-Modified": header} if header else {})})
    assert texts(sitemap(store).asXML().text(), "//s:lastmod") == lastmod


def test_urlsAreEscapedAndMovedToTheBase():
    site = sitemap(stored({"/é's?a=[1]&b=100%": page("A"), "/" + "x" * 2048: page("B")}))
    xml = site.asXML("example.org/docs")
    assert "<loc>https://example.org/docs/%C3%A9&apos;s?a=%5B1%5D&amp;b=100%25</loc>" in xml.text()
    assert (len(texts(xml.text())), xml.tooLong) == (1, 1)


def test_oneSitemapListsOneHost():
    site = sitemap(stored({"/": page("A"), "http://b.test/": page("B"), "http://b.test/c": page("C")}))
    assert (texts(site.asXML().text()), site.asXML().elsewhere) == ([HOME], 2)
    assert texts(site.asXML(host="b.test").text()) == ["http://b.test/", "http://b.test/c"]
    with pytest.raises(UsageError, match="no page on c"):
        site.asXML(host="c")


@pytest.mark.parametrize(("count", "padding", "files"), [(50_000, 0, 1), (50_001, 0, 3), (26_000, 1950, 3)])
@pytest.mark.slow
def test_itIsSplitUnderAnIndexPastTheLimits(count, padding, files):
    pages = [(f"{HOME}{number}{'x' * padding}", None) for number in range(count)]
    written = xmlSitemap(pages, HOME[:-1], "https://example.org/").write("map.xml")
    assert len(written) == files and all(file.stat().st_size <= 50_000_000 for file in written)
    assert sum(len(texts(file.read_text())) for file in written) == count
    parts = texts(Path("map.xml").read_text(), "/s:sitemapindex/s:sitemap/s:loc")
    assert parts == [f"https://example.org/{file.name}" for file in written[1:]]


def test_orphansAreInTheSitesSitemapButLinkedFromNowhere():
    paths = ["", "linked", "alone", "selfish", "behind", "old", "gone"]
    urlset = "<urlset>" + "".join(f"<url><loc>{HOME}{path}</loc></url>" for path in paths) + "</urlset>"
    pages = {
        "/": page("Home", anchors("/linked", "/door")),
        "/sitemap.xml": Answer(urlset, headers={"Content-Type": "application/xml"}),
        "/door": Answer.redirect("/behind"),
        "/old": Answer.redirect("/new"),
        "/selfish": page("Me", anchors("/selfish", "#top")),
        **{path: page(path) for path in ("/linked", "/alone", "/behind", "/new")},
    }
    site = sitemap(stored(pages, targets=[HOME], sitemaps=True))
    assert site.orphans == [HOME + "alone", HOME + "new", HOME + "selfish"]
    assert site.asLines()[-3:] == [f"  {url}" for url in site.orphans]
    assert html.fromstring(site.asHTML()).xpath("//h2/following::a/@href") == site.orphans
    assert site.asDot().count("dashed") == 3
    assert not sitemap(stored(pages, "plain.db", targets=[HOME])).hasSitemap


def test_theTreeFollowsTheFolders():
    paths = ["/", "/a/", "/a/p10", "/a/p2", "/a/index.html", "/b/c/%C3%A9", "/?q=/x"]
    assert sitemap(stored({path: page("T") for path in paths})).asLines() == [
        "http://site.test/ (7)  T",
        "├── ?q=/x  T",
        "├── a/ (4)  T",
        "│   ├── index.html  T",
        "│   ├── p2  T",
        "│   └── p10  T",
        "└── b/ (1)",
        "    └── c/ (1)",
        "        └── é  T",
    ]


def test_escapesThatAreNotUTF8AreShownAsTheyAre():
    stored({"/caf%C3%A9": page("One", ""), "/q?k=%93%8C": page("Two", "")})
    (site,) = sitemap("site.db").tree
    assert [branch.name for branch in site.children] == ["café", "q?k=%93%8C"]


def test_aVeryDeepPathIsNoTrouble():
    site = sitemap(stored({"/" + "".join(f"{n}/" for n in range(1500)): page("Deep")}))
    assert "Deep" in site.asHTML() and "Deep" in json.dumps(site.asJSON()) and "Deep" in site.asLines()[-1]


NASTY = 'x"]; <img src=x> \\N &amp; \\'
LINKED = {
    "/": page(escape(NASTY), anchors("/moved", "/b")),
    "/moved": Answer.redirect("/dir/a"),
    "/dir/a": page("A", anchors("/", "/b")),
    "/b": page("B"),
}


def test_theHTMLCollapsesAndKeepsTitlesAsText():
    tree = html.fromstring(sitemap(stored(LINKED, targets=[HOME])).asHTML())
    assert tree.xpath("//details[@open]/summary/a/text()") == [NASTY]
    assert tree.xpath("//details[not(@open)]//a/@href") == [HOME + "dir/a"]


def test_graphvizDrawsItWithTitlesAsText():
    require(shutil.which("dot"), "Graphviz")
    site = sitemap(stored(LINKED, targets=[HOME]))
    for allLinks, edges in ((False, 2), (True, 4)):
        drawn = run("dot", "-Tsvg", input=site.asDot(allLinks=allLinks))
        svg = etree.fromstring(drawn.stdout.encode())
        assert (drawn.stderr, len(svg.xpath("//*[@class='edge']"))) == ("", edges)
        assert NASTY in svg.xpath("//*[local-name()='text']/text()")
