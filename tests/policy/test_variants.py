"""Views of a page come last, and links for programs are skipped."""

import re
from urllib.parse import parse_qsl, quote

import pytest

from tests.linkcheck.support import checked
from tests.policy.test_traps import story
from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker.policy.traps import ledger
from walker.testing import Answer

ARTICLES = 120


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


@pytest.mark.parametrize(
    "view", [copy, lambda number, url: Answer(status=404), lambda number, url: Answer.redirect(url)]
)
def test_everyViewThatAnArticleLinksToIsFetched(monkeypatch, view):
    monkeypatch.setattr(ledger, "PATIENCE", 10)
    site, articles, views = wiki("/wiki.php?id={name}&do=print", view)
    assert {*articles, *views} <= set(walk(site).paths)


def markedViews(view):
    site, articles, views = wiki("/wiki.php?id={name}&do=talk", view)

    def page(visit):
        return re.sub(r'<a (href="[^"]*talk)', r"<a rel=nofollow \1", site["*"](visit)) + anchors("/")

    return {"*": page}, articles, views


def test_nofollowLinksAreAGroupOfTheirOwn(monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE", 10)
    site, articles, _ = markedViews(lambda number, url: "No comments")
    seen = walk(site)
    assert set(articles) <= set(seen.paths)
    assert seen.stats.traps == {HOME + "wiki* (nofollow)": ARTICLES - 11}


def test_nofollowLinksAreFetchedWhileSomeGiveContent(monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE", 30)
    site, _, views = markedViews(lambda number, url: "No comments" if number % 8 else story(number + 999))
    assert set(views) <= set(walk(site).paths)


def test_postsThatAListQuotesInFullAreKept():
    def page(visit):
        query = dict(parse_qsl(visit.url.partition("?")[2]))
        if "p" in query:
            return story(int(query["p"]))
        first = int(query.get("paged", 0)) * 5
        posts = "".join(f"{story(n)}<a href=/?p={n}>Read</a>" for n in range(first, first + 5))
        return posts + anchors(f"/?paged={first // 5 + 1}") * (first < 150)

    assert {f"/?p={n}" for n in range(155)} <= set(walk({"*": page}).paths)


def test_likelyContentComesFirst():
    site, articles, _ = wiki("/wiki.php?id={name}&do=print", copy)
    assert len(set(articles) - set(walk(site, maxPages=ARTICLES + 1).paths)) < 6  # a free slot takes what there is


def test_aTargetAndWhatTheSitemapListsAreNeverLeft(monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE", 10)
    site, _, views = markedViews(copy)
    listed = "".join(f"<url><loc>{HOME}{each[1:].replace('&', '&amp;')}</loc></url>" for each in views[60:90])
    site["/sitemap.xml"] = Answer(f"<urlset>{listed}</urlset>", headers={"Content-Type": "application/xml"})
    seen = walk(site, [HOME, *(HOME + each[1:] for each in views[90:100])], sitemaps=True)
    assert set(views[60:100]) <= set(seen.paths)
    assert seen.stats.skipped["loop"] > 30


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


def test_aCheckCoversTheMarkedLinksOnAPageWithContent(monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE", 5)
    marked = "".join(f"<a rel=nofollow href=/talk/{number}>Talk</a>" for number in range(20))
    report = checked({"/": f"<link rel=shortlink href=/?p=7>{story(0)}{marked}"})
    assert report.unvisited
    assert {each.url for each in report.findings} == {HOME + "?p=7", *(f"{HOME}talk/{number}" for number in range(20))}
