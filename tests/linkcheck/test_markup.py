"""References in a page's metadata, flaws in its markup, and the attribute that exempts them."""

import json

import pytest

from tests.linkcheck.support import AWAY, checked, finding, inTurn, short, verdicts
from tests.support.crawling import HOME, onReactor, walk
from tests.support.servers import anchors, reply
from walker import check
from walker.testing import Answer

LINKED_DATA = {
    "@context": {"url": "https://schema.test/url"},
    "@id": HOME + "node",
    "url": HOME + "#website",
    "logo": {"@type": "ImageObject", "url": "/logo.png"},
    "image": ["/one.png", "no address"],
    "sameAs": [AWAY + "profile"],
    "potentialAction": {"url": HOME + "?s={query}"},
}
METADATA = f"""<meta property=og:image content=/card.png>
<meta name=twitter:image content="{AWAY}card.png"><meta property=og:url content=/shared><meta name=author content=/me>
<script type=application/ld+json>{json.dumps(LINKED_DATA)}</script><script type=application/ld+json>{{</script>"""


def test_referencesInMetadataAreCheckedButNotCrawled():
    report = checked({"/": METADATA})
    expected = ["/card.png", "/logo.png", "/one.png", "/shared", AWAY + "card.png", AWAY + "profile"]
    assert verdicts(report) == dict.fromkeys(expected, "broken")
    assert finding(report, "/shared").referrers == [(HOME, 2, "/shared", "")]
    assert walk({"/": METADATA}, assets=True).paths == ["/"]


def test_pageThatOnlyTheFollowUpGotHasItsMetadataChecked():
    late = inTurn(Answer(status=404), "<meta property=og:image content=card.png><img src=''>")
    assert verdicts(checked({"/": anchors("late"), "/late": late})) == {"/card.png": "broken", "": "suspicious"}


@pytest.mark.parametrize(
    ("markup", "detail"),
    [
        ('<a href="">Buy</a>', '<a href=""> only reloads its page'),
        ("<a href=' '>Buy</a>", '<a href=""> only reloads its page'),
        ('<img src="">', '<img src=""> loads nothing'),
        ("<script src></script>", '<script src=""> loads nothing'),
        ('<link rel=stylesheet href="">', '<link href=""> loads nothing'),
        ("<img usemap=#plan><map name=Plan></map>", "the page has no map #plan"),
        ("<img usemap=plan><map name=plan></map>", "usemap needs a # before plan"),
    ],
)
def test_flaw(markup, detail):
    (found,) = checked({"/": "\n" + markup + anchors("a"), "/a": ""}).findings
    assert (found.detail, [(short(each.page), each.line) for each in found.referrers]) == (detail, [("/", 2)])


@pytest.mark.parametrize(
    "markup",
    [
        '<title>Kettles - Shop</title><a href="">Kettles</a>',
        '<a href="#">Top</a><a name=here></a><script>go()</script><iframe src=""></iframe>',
        '<img src="" data-src="data:,x"><template><img src=""></template>',
        "<img usemap=#plan><map name=plan></map>",
    ],
)
def test_noFlaw(markup):
    assert checked({"/": markup}).findings == []


@pytest.mark.parametrize("attribute", ["data-walker-ignore", "data-proofer-ignore"])
def test_attributeExemptsAnElementAndAllInIt(attribute):
    home = f"""<meta {attribute} property=og:image content=card.png><a {attribute} href=gone>exempt</a>
        <div {attribute}><p><a href={AWAY}>a</a><a href="http://[">b</a><a href="">c</a><img src="">
        <a href=#no>d</a></div>
        <a href=gone>checked</a>"""
    report = checked({"/": home})
    assert [(short(each.url), [referrer.text for referrer in each.referrers]) for each in report.findings] == [
        ("/gone", ["checked"])
    ]
    assert AWAY not in report.web.requested


def test_trackingPixelIsNotRequested():
    report = checked({"/": "<img src=hit?id=1 width=2 height=1><img src=spacer.gif width=1 height=1><img src=i?id=1>"})
    assert list(verdicts(report)) == ["/i?id=1", "/spacer.gif"] and HOME + "hit?id=1" not in report.web.requested


def test_linkHeaderAndManifest(serve):
    manifest = reply(json.dumps({"icons": [{"src": "icon.png"}]}), Content_Type="application/manifest+json")
    home = "<link rel=manifest href=app/site.webmanifest><link rel=manifest href=manifest.json>"
    link = '<gone>; rel=canonical, <fr>; rel=alternate; hreflang=fr, <api>; rel="https://api.w.org/"'
    site = serve(
        {
            "/": reply(home, Link=link),
            "/app/site.webmanifest": manifest,
            "/manifest.json": reply("[1", Content_Type="application/json"),
        }
    )
    report = onReactor(lambda reactor: check(reactor, site.url))
    assert [each.url.removeprefix(site.url) for each in report.findings] == ["app/icon.png", "fr", "gone"]


def test_imageForSharingIsNotLoadedByThePage():
    pages = {"https://site.test/": f"<meta property=og:image content={AWAY}a.png>", AWAY + "a.png": "GIF89a"}
    assert checked(pages, "https://site.test/").findings == []
