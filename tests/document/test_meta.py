import pytest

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
    "headline": "Tea shop",
    **dict.fromkeys(["published", "modified", "author"]),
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


@pytest.mark.parametrize("name", ["description", "og:description", "twitter:card", "color-scheme"])
def test_aWordInAnotherTagIsNoDirective(name):
    assert Page(HOME, body=f"<meta name={name} content='Second to none'>").robotsTags == []


def linkedData(text):
    return f'<script type="application/ld+json">{text}</script>'


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<title>Green tea | The Shop</title>", {"headline": "Green tea"}),
        (
            "<title>The Shop: Green tea</title><meta property=og:site_name content='The Shop'>",
            {"headline": "Green tea"},
        ),
        ("<title>Green tea - Shop</title><h1><a href=/>Shop</a></h1><h2>Green tea</h2>", {"headline": "Green tea"}),
        ("<title>Home</title><h1>Green<br>tea<a href=#t>¶</a></h1>", {"headline": "Green tea"}),
        (
            linkedData("""{"@graph": [{"@id": "#a", "name": "First Writer"}, {"@type": ["NewsArticle"],
                "author": [{"@id": "#a"}, "By Second Writer"], "datePublished": "2024-03-05T10:00:00Z",
                "dateModified": "March 7, 2024"}]}"""),
            {
                "author": "First Writer, Second Writer",
                "published": "2024-03-05T10:00:00+00:00",
                "modified": "2024-03-07",
            },
        ),
        (
            "<meta property=article:published_time content=2024-03-05><meta name=author content='The Editors'>",
            {"published": "2024-03-05", "author": "The Editors"},
        ),
        (
            "<h1>Tea</h1><p>By First Writer and Second Writer | 5 March 2024 | Updated 7 March 2024",
            {
                "headline": "Tea",
                "author": "First Writer, Second Writer",
                "published": "2024-03-05",
                "modified": "2024-03-07",
            },
        ),
        (
            "<h1>Tea</h1><p>Updated <time datetime=2024-03-07>yesterday</time>",
            {"headline": "Tea", "modified": "2024-03-07"},
        ),
        ("<h1>Tea</h1><p class=date>25/03/2024", {"headline": "Tea", "published": "2024-03-25"}),
        # None of these is sure.
        ("<h1>Tea</h1><p class=date>05/03/2024", {"headline": "Tea"}),
        ("<h1>Tea</h1><p>By the time it is cold, on 5 March 2024, it is too late.", {"headline": "Tea"}),
        ("<meta property=article:author content=https://social.test/x><meta name=date content=0001-01-01>", {}),
        (linkedData('{"@type": "Product", "review": {"author": "A Buyer", "datePublished": "2024-03-05"}}'), {}),
    ],
)
def test_byline(markup, expected):
    meta = Page(HOME, body=markup).meta
    assert {key: meta[key] for key in ("headline", "published", "modified", "author") if meta[key]} == expected
