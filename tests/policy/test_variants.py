"""Views are sampled and then skipped, and no page with content of its own is lost."""

from urllib.parse import parse_qsl, quote

import pytest

from tests.policy.test_loops import story
from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker.testing import Answer

ARTICLES = 120
NOINDEX = "<meta name=robots content=noindex>"


def name(number):
    return story(-number)[3:10]


NUMBERS = {name(number): number for number in range(ARTICLES)}


def wiki(viewOf, view, articleOf="/wiki.php?id={name}"):
    """A tree of articles, each with a link to one view of it. `view` makes that page from the article's number."""
    articles = {articleOf.format(name=each, number=number): number for each, number in NUMBERS.items()}
    urls = list(articles)
    views = {viewOf.format(name=name(n), number=n, url=quote(url, safe="")): n for url, n in articles.items()}
    viewURLs = list(views)

    def page(visit):
        path = visit.url[len(HOME) - 1 :]
        if path in views:
            return view(views[path], urls[views[path]])
        if (number := 0 if path == "/" else articles.get(path)) is None:
            return Answer(status=404)
        ways = anchors(urls[0], *urls[3 * number + 1 : 3 * number + 4], viewURLs[number])
        return f"<nav>{ways}</nav><main>{story(number)}</main>"

    return {"*": page}, urls, viewURLs


def copy(number, url):
    return f"<main>{story(number)}</main>"


VIEWS = {
    "a copy": ("/wiki.php?id={name}&do=print", copy, "the same content"),
    "a part": ("/wiki.php?id={name}&do=summary", lambda n, url: story(n)[:60], "content that other pages have"),
    "plain text": (
        "/wiki.php?id={name}&do=raw",
        lambda n, url: Answer(story(n)[3:-4], headers={"Content-Type": "text/plain"}),
        "the same content",
    ),
    "a form": ("/login?next={url}", lambda n, url: "Please sign in to go on", "the same content"),
    "an old revision": ("/wiki.php?id={name}&rev=7{number}", lambda n, url: NOINDEX + story(n + 999), "noindex"),
    "a canonical": (
        "/wiki.php?id={name}&skin=dark",
        lambda n, url: f"<link rel=canonical href='{url}'>{story(n + 999)}",
        "rel=canonical",
    ),
    "a redirect": ("/go?to=9{number}", lambda n, url: Answer.redirect(url), "redirects"),
    "forbidden": ("/wiki.php?id={name}&do=admin", lambda n, url: Answer(status=403), "errors"),
    "another script": ("/print.php?id={name}", lambda n, url: story(n)[:60], "content that other pages have"),
}


@pytest.mark.parametrize("kind", VIEWS)
def test_aViewIsSampledAndTheArticlesOfTheSameScriptAreKept(kind):
    viewOf, view, evidence = VIEWS[kind]
    site, articles, views = wiki(viewOf, view)
    seen = walk(site)
    assert set(articles) <= set(seen.paths)
    assert 10 <= len(set(views) & set(seen.paths)) < 50
    assert {seen.reasons[each] for each in views if each not in seen.paths} == {"variant"}
    assert all(evidence in rule for rule in seen.stats.skippedBy["variant"])


@pytest.mark.parametrize("viewOf", ["/post/{name}/print", "/post/{name}?print=1", "/post/{name}?print"])
def test_aViewOfPagesWithNoQueryIsFound(viewOf):
    site, articles, views = wiki(viewOf, lambda number, url: story(number)[:60], "/post/{name}")
    seen = walk(site)
    assert set(articles) <= set(seen.paths)
    assert len(set(views) & set(seen.paths)) < 60


NO_VIEWS = {
    "a talk page": ("/wiki.php?id={name}&do=talk", lambda n, url: story(n + 999)),
    "a second page that says noindex": ("/wiki.php?id={name}&page=2", lambda n, url: NOINDEX + story(n + 999)),
    "a picture": ("/wiki.php?id={name}&do=photo", lambda n, url: f"<img src=/photos/{n}.jpg>"),
    "a table": ("/wiki.php?id={name}&do=data", lambda n, url: "".join(f"<p>{n * 911 + i * 7}" for i in range(12))),
    "one in four has content": ("/wiki.php?id={name}&do=talk", lambda n, url: story(n + 999) if n % 4 else "Empty"),
    "a record with only a number": ("/record?no=5{number}", lambda n, url: f"Record 5{n}"),
}


@pytest.mark.parametrize("kind", NO_VIEWS)
def test_aShapeThatBringsContentIsCrawledInFull(kind):
    site, articles, views = wiki(*NO_VIEWS[kind])
    assert {*articles, *views} <= set(walk(site).paths)


def test_noindexOnEveryPageIsNoEvidence():
    site, articles, views = wiki("/wiki.php?id={name}&do=talk", lambda n, url: story(n + 999))
    staging = {"*": lambda visit: NOINDEX + page if isinstance(page := site["*"](visit), str) else page}
    assert {*articles, *views} <= set(walk(staging).paths)


def test_aListThatIsTheOnlyWayToContentIsKept():
    site, _, _ = wiki("/wiki.php?id={name}&do=files", lambda n, url: f"<a href=/file/{n}>Attachment</a>")
    files = {f"/file/{n}": story(n + 999) for n in range(ARTICLES)}
    assert set(files) <= set(walk(site | files).paths)


def test_postsThatAListQuotesInFullAreKept():
    def page(visit):
        query = dict(parse_qsl(visit.url.partition("?")[2]))
        if "p" in query:
            return story(int(query["p"]))
        first = int(query.get("paged", 0)) * 5
        posts = "".join(f"{story(n)}<a href=/?p={n}>Read</a>" for n in range(first, first + 5))
        return posts + anchors(f"/?paged={first // 5 + 1}") * (first < 150)

    assert {f"/?p={n}" for n in range(155)} <= set(walk({"*": page}).paths)


def test_aWrongVerdictIsReversed(frontier=None):
    site, _, views = wiki("/wiki.php?id={name}&do=talk", lambda n, url: story(n + 999) if n > 40 else "No comments")
    seen = walk(site, frontier=frontier, perHost=1)
    assert any(skip.reason == "variant" for skip in seen.skips)
    assert set(views[41:]) <= set(seen.results)


def test_likelyContentComesFirst():
    site, articles, _ = wiki(*VIEWS["a copy"][:2])
    assert len(set(articles) - set(walk(site, maxPages=ARTICLES + 1).paths)) < 6  # a free slot takes what there is


def test_aTargetAndWhatTheSitemapListsAreNeverVariants():
    site, _, views = wiki(*VIEWS["a copy"][:2])
    listed = "".join(f"<url><loc>{HOME}{each[1:].replace('&', '&amp;')}</loc></url>" for each in views[60:90])
    site["/sitemap.xml"] = Answer(f"<urlset>{listed}</urlset>", headers={"Content-Type": "application/xml"})
    seen = walk(site, [HOME, *(HOME + each[1:] for each in views[90:100])], sitemaps=True)
    assert set(views[60:100]) <= set(seen.paths)
    assert seen.stats.skipped["variant"] > 30


def test_allowLoopBringsThemBack():
    site, _, views = wiki(*VIEWS["a copy"][:2])
    assert set(views) <= set(walk(site, allowLoops=["do=print"]).paths)


HEAD = """<link rel=shortlink href=/?p=7><link rel=EditURI href=/xmlrpc.php><link rel=https://api.example/ href=/api/>
<link rel=alternate type=application/json+oembed href=/embed?post=7><link rel=alternate hreflang=de href=/de/post/>
<link rel=alternate type=application/rss+xml href=/blog/feed/><link rel=next href=/blog/post/2>
<link rel=alternate type=application/rss+xml href=/blog/post/feed/>"""


def test_linksForProgramsAreSkippedAndThoseForReadersFollowed():
    seen = walk({"/": anchors("/blog/post/"), "/blog/post/": HEAD, "*": "page"})
    assert set(seen.paths) == {"/", "/blog/post/", "/de/post/", "/blog/feed/", "/blog/post/2"}
    assert set(seen.reasons.values()) == {"variant"}
    assert len(walk({"/": anchors("/blog/post/"), "/blog/post/": HEAD, "*": "page"}, allowLoops=["."]).paths) == 10


def test_aLinkForProgramsIsFollowedIfAReaderHasOneToo():
    assert "/?p=7" in walk({"/": HEAD + anchors("/?p=7"), "*": "page"}).paths


def test_ignoreNofollowStillObeysRobots():
    site = {
        "/": "<meta name=robots content=nofollow>" + anchors("/a", "/private"),
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "*": "page",
    }
    assert walk(site).paths == ["/"]
    assert walk(site, ignoreNofollow=True).paths == ["/", "/a"]
