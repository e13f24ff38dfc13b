from tests.support.crawling import HOME, walk
from walker import CrawlFile, Page, StoredCrawl
from walker.model.result import recordOf
from walker.testing import Answer

MARKUP = """<html lang=en><base href=/shop/><meta name=Description content=" Good
tea "><meta name=description content=second><link rel="Canonical" href=tea>
<link rel=alternate hreflang=fr href=/fr/><link rel=alternate href=feed>
<meta name=robots content="NOINDEX, max-snippet: 5"><meta name=otherbot content=nofollow>
<meta property=og:title content=Tea><script type="application/ld+json">{"@type": "Product"}</script>
<script type="application/ld+json">{"a": NaN}</script><nav>Menu</nav><h1>Tea <b>shop</b></h1><h1><img alt=Logo></h1>"""
HEADERS = {"X-Robots-Tag": "noarchive", "Link": '</de/>; rel="alternate"; hreflang=de, </x>; rel=canonical'}
META = {
    "description": "Good tea",
    "canonical": HOME + "shop/tea",
    "lang": "en",
    "hreflang": {"fr": HOME + "fr/", "de": HOME + "de/"},
    "robots": ["noindex", "max-snippet: 5", "noarchive"],
    "h1": ["Tea shop", "Logo"],
    "open_graph": {"title": "Tea"},
    "json_ld": [{"@type": "Product"}],
    "json_ld_errors": ["NaN is not JSON"],
}


def test_aRecordHasIt():
    result = walk({"/": Answer(MARKUP, headers=HEADERS)}).results["/"]
    assert recordOf(result, ["meta"])["meta"] == META


def test_aFileHasWhatItsHeadersSay():
    meta = Page(HOME, headers={**HEADERS, "X-Robots-Tag": "bot: noindex"}, body=b"\0").meta
    assert (meta["canonical"], meta["robots"], meta["h1"]) == (HOME + "x", [], [])


def test_aStoreKeepsItBehindA304():
    def home(visit):
        isKnown = ("If-None-Match", "1") in visit.request.headers
        headers = {**HEADERS, "ETag": "1", "Content-Type": "text/html; charset=utf-16le"}
        return Answer(b"" if isKnown else MARKUP.encode("utf-16le"), 304 if isKnown else 200, headers)

    for status in (200, 304):
        live = walk({"/": home}, frontier=CrawlFile("crawl.db", refresh=True)).results["/"].page
        with StoredCrawl("crawl.db") as stored:
            for page in (live, stored.result(HOME).page):
                assert (page.status, page.meta, page.markdown) == (status, META, "# Tea **shop**\n\n# Logo\n")
