"""What is past a limit is left out with a reason, and the rest is read."""

import gzip

import pytest

from walker import LinkParser, Page
from walker.document import links, tree
from walker.document import references as html
from walker.model.visit import Visit

HOME = "http://site.test/"
PADDING = " " * 40_000


def parsed(body, contentType="text/html", kind="link"):
    page = Page(HOME, headers={"Content-Type": contentType}, body=body)
    page.visit = Visit(HOME, kind=kind)
    page.links = LinkParser().parse(page)
    return page


@pytest.mark.parametrize("value", ["", '=">"', "='<b>'"])
def test_aTagWithTooManyAttributes(value):
    attributes = "".join(f"\na{number}{value}" for number in range(9000))
    page = parsed(f"<a href=one{attributes}>1</a><a href=two>2</a>")
    assert [(link.raw, link.line) for link in page.links] == [("one", 1), ("two", 9001)]
    assert (len(page.document.find(".//a").attrib), page.missingLinks) == (500, "a tag has over 500 attributes")


@pytest.mark.parametrize("around", ["<script>if (a<b %s) {}</script>", "<!-- <b %s -->", "<p title='<b %s'>"])
def test_whatOnlyLooksLikeSuchATagIsLeftAlone(around):
    page = parsed(around % ("word " * 9000) + "<a href=one>")
    assert (page.missingLinks, len(page.links)) == (None, 1)


def test_aPageWithTooManyTags(monkeypatch):
    monkeypatch.setattr(tree, "MAX_NODES", 1000)
    page = parsed("<a href=x>word</a>" * 2000)
    assert (len(page.links), page.missingLinks) == (500, "it has over 1,000 tags and attributes")


@pytest.mark.parametrize("attribute", [" a{}", "/a{}", "\na{}=1", "a{}=''", 'a{}=""'])
def test_attributesCountHoweverTheyAreSetApart(monkeypatch, attribute):
    monkeypatch.setattr(tree, "MAX_NODES", 5000)
    page = parsed(f"<p {''.join(map(attribute.format, range(100)))}>" * 100)
    assert page.missingLinks == "it has over 5,000 tags and attributes"


@pytest.mark.parametrize(
    "opening", ["<div>", "<span><div></span>", "<table><td>", "<x-\u00e9:y>", "<b><script>1</script>"]
)
def test_noDepthLosesALink(opening):
    page = parsed(PADDING + opening * 5000 + "a&amp;b <a href=deep>Deep</a></q>")
    assert ([(link.raw, link.text) for link in page.links], page.missingLinks) == ([("deep", "Deep")], None)
    assert page.text.endswith("a&b Deep")


def test_aHugeTextOrAttributeLosesNoLink():
    for filler in ("x" * 11_000_000, f"<img alt={'x' * 11_000_000}>"):
        assert [link.raw for link in parsed(f"<p>{filler}<a href=after>").links] == ["after"]


@pytest.mark.parametrize(
    ("body", "contentType", "kind"),
    [
        ("<a href=a>" * 20, "text/html", "link"),
        (f"<img srcset='{'a, ' * 20}'>", "text/html", "link"),
        ("p{b:url(a)}" * 20, "text/css", "stylesheet"),
        (f"{HOME}a\n" * 20, "text/plain", "sitemap"),
    ],
    ids=range(4),
)
def test_aPageWithTooManyLinks(monkeypatch, body, contentType, kind):
    for module in (html, links):
        monkeypatch.setattr(module, "MAX_LINKS", 10)
    page = parsed(body, contentType, kind)
    assert (len(page.links), page.missingLinks) == (10, "it has over 10 links")


def test_aLongBaseIsNotRepeatedWithoutEnd():
    page = parsed(f"<base href='/{'x' * 2**20}/'>" + "<a href=a></a>" * 100)
    assert (len(page.links), page.missingLinks) == (15, "it has over 15 links with so long a base URL")


def test_aLabelIsBoundedAndEndsAtTheNextLink():
    page = parsed("<a href=a><div>One <img alt=two> <a href=b><div>" + "long " * 1000)
    assert [link.text for link in page.links] == ["One two", "long " * 200]


LIST = "".join(f"{HOME}{number}\n" for number in range(3000)).encode()


@pytest.mark.parametrize(
    ("body", "isWhole"),
    [
        (gzip.compress(LIST[:999]) + gzip.compress(LIST[999:]) + b"\n", True),
        (gzip.compress(LIST)[:-900], False),
        (gzip.compress(LIST)[:5000] + bytes(50) + gzip.compress(LIST)[5000:], False),
    ],
    ids=["in parts", "cut", "damaged"],
)
def test_aCompressedSitemapIsWholeOrSaysNot(body, isWhole):
    page = parsed(body, "application/gzip", "sitemap")
    assert (len(page.links) == 3000, page.missingLinks is None) == (isWhole, isWhole)


@pytest.mark.parametrize(
    ("body", "contentType", "expected"),
    [
        (f"<sitemapindex><sitemap>\n{HOME}a\n</sitemap></sitemapindex>", "text/xml", [("a", "sitemap")]),
        (
            f"<urlset><url><![CDATA[{HOME}a]]></url><url>{HOME}b<lastmod/></url>",
            "text/xml",
            [("a", "link"), ("b", "link")],
        ),
        (
            f'<urlset><url><loc>{HOME}a</loc><xhtml:link rel="alternate" hreflang="fr" href="{HOME}b"/></url></urlset>',
            "text/xml",
            [("a", "link"), ("b", "link")],
        ),
        (
            f"<rss><channel><image><url>{HOME}logo</url></image><item><link>{HOME}a</link></item>",
            "text/xml",
            [("a", "link")],
        ),
        (f"\ufeff{HOME}a\r{HOME}b", "text/html", [("a", "link"), ("b", "link")]),
        (f"<urlset><url><loc>{HOME}a</loc></url>".encode("utf-16"), "text/html", [("a", "link")]),
    ],
    ids=range(6),
)
def test_sitemapsAsSitesWriteThem(body, contentType, expected):
    assert [(link.url.removeprefix(HOME), link.kind) for link in parsed(body, contentType, "sitemap").links] == expected


def test_aLongURLIsNotTheParentOfLinksWithoutEnd():
    page = Page(HOME + "x" * 8000, body="<base href=/>" + "<a href=a></a>" * 3000, parent=HOME)
    assert (len(LinkParser().parse(page)), bool(page.missingLinks)) == (2**24 // len(page.url), True)
