import gzip

import pytest

from walker import LinkParser, Page, Visit
from walker.document import sitemaps

A = "http://site.test/a"


def sitemap(body, type="text/xml", kind="sitemap"):
    page = Page("http://site.test/sitemap.xml", headers={"Content-Type": type}, body=body)
    page.visit = Visit(page.url, kind=kind)
    return page


def listed(body, **how):
    return [(link.url, link.kind) for link in LinkParser().parse(sitemap(body, **how))]


@pytest.mark.parametrize(
    "body",
    [
        f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc>{A}</loc></url></urlset>',
        f'\n Warning: oops\n<?xml version="1.0"?><s:urlset xmlns:s="wrong"><s:url><s:loc>\n {A} </s:loc></s:url>',
        f"<urlset><!-- <loc>/no</loc> --><url><LOC> <![CDATA[{A}]]></LOC><image:loc>/no</image:loc></url></urlset>",
        f"<urlset><url><loc>/a</loc></url><url><loc>{A}/cut-sho",
        f"<rss><channel><link>/no</link><item><link>{A}</link><atom:link rel='self' href='/no'/></item>",
        f"<feed><link href='/no'/><entry><link rel='edit' href='/no'/><link href='{A}'/></entry></feed>",
        f"\ufeff# pages\r\n{A}\r\n\r\n",
        f"<urlset><url><loc>{A}</loc></url></urlset>".encode("utf-16"),
        gzip.compress(f"<urlset><url><loc>{A}</loc></url></urlset>".encode()),
        gzip.compress(gzip.compress(f"<urlset><url><loc>{A}</loc></url></urlset>".encode())),
        f"<rss><item><guid>{A}</guid></item><item><guid isPermaLink='false'>{A}/no</guid></item></rss>",
        f"<rss><item><guid>{A}/no</guid><link>{A}</link></item><item><guid>tag-17</guid></item></rss>",
    ],
    ids=range(12),
)
@pytest.mark.parametrize("kind", ["sitemap", "target"])
def test_readsWhatSitesWrite(body, kind):
    assert listed(body, kind=kind) == [(A, "link")]


def test_oneServedAsHTMLIsStillRead():
    assert listed(f"<urlset><url><loc>{A}</loc></url></urlset>", type="text/html") == [(A, "link")]


def test_anIndexListsSitemaps():
    assert listed(f"<sitemapindex><sitemap><loc>{A}</loc></sitemap></sitemapindex>") == [(A, "sitemap")]


def test_aURLSetMayListSitemapsToo():
    entries = "".join(f"<url><loc>{A}{end}</loc></url>" for end in (".xml", ".xml.gz?page=2", "?file=b.xml"))
    assert [kind for _, kind in listed(f"<urlset>{entries}</urlset>")] == ["sitemap", "sitemap", "link"]


def test_xmlBaseHoldsWithinItsElement():
    body = """<feed xml:base="/blog/"><entry xml:base="2020/"><link href="a"/></entry><entry><link href="b"/></entry>
              <entry><link xml:base="http://other.test/" href="c"/></entry><entry><link href="d"/></entry></feed>"""
    blog = "http://site.test/blog/"
    assert [url for url, _ in listed(body)] == [blog + "2020/a", blog + "b", "http://other.test/c", blog + "d"]


def test_aLocMayMixTextAndCDATA():
    body = f"<urlset><loc> {A}?b&amp;<![CDATA[c&amp;]]>d<![CDATA[]]> </loc><loc>{A}<![CDATA[/cut-sho"
    assert listed(body) == [(f"{A}?b&c&amp;d", "link")]


def test_ampersandsSurviveEscapedOrNot():
    assert listed(f"<urlset><loc>{A}?b&amp;c&copy=1&d</loc></urlset>") == [(f"{A}?b&c&copy=1&d", "link")]


def test_noEntityIsExpanded():
    body = f'<!DOCTYPE x [<!ENTITY e "expanded"><!ENTITY f SYSTEM "/f">]><urlset><loc>{A}&e;&f;</loc></urlset>'
    assert listed(body) == [(f"{A}&e;&f;", "link")]


def test_proseAndLinkedFeedsAreNotMined():
    assert listed(f"Some words.\n{A}\nMore words.", type="text/plain", kind="target") == []
    assert listed(f"<rss><item><link>{A}</link></item></rss>", kind="link") == []


def test_whatIsPastTheSizeLimitIsLeftAndSaid(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_SIZE", 1000)
    page = sitemap(gzip.compress(f"<urlset><loc>{A}</loc>{' ' * 2000}<loc>/b</loc>".encode()))
    assert LinkParser().parse(page).urls == [A]
    assert "not read" in page.missingLinks
