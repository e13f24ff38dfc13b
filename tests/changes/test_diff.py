"""What a diff shows of each page, and what it knows for noise."""

import itertools
import json
import os
import pty
import random
import subprocess
import time
from pathlib import Path

import pytest
from lxml import html
from markdown_it import MarkdownIt

from tests.support.crawling import HOME, walk, webOf
from tests.support.processes import WALKER, walker
from tests.support.servers import anchors
from walker import CrawlFile, diff
from walker.changes import formats
from walker.errors import StoreError, UsageError
from walker.testing import Answer

NAMES = [f"p{letter}" for letter in "abcdefghijkl"]
NONCES = (f"{random.Random(number).getrandbits(48):012x}" for number in itertools.count())


def runs(*sites, store="crawl.db"):
    return [walk(site, frontier=CrawlFile(store, refresh=True)) for site in sites][-1]


def editsIn(changes):
    details = changes.details.items()
    return {url.removeprefix(HOME): [(edit.what, edit.old, edit.new) for edit in edits] for url, edits in details}


def between(old, new):
    runs({"/": old, "*": ""}, {"/": new, "*": ""})
    return editsIn(diff("crawl.db")).get("", [])


def site(article=lambda name: f"About {name}.", menu=("Home",), footer=lambda name: "Made here", head=""):
    def page(name):
        items = "".join(f'<li><a href="//far.test/{each}">{each}</a>' for each in menu)
        links = anchors(*NAMES) if name == "home" else ""
        main = f"<main><h1>{name}</h1><p>{article(name)}<p>{links}</main>"
        return f"{head}<nav><ul>{items}</ul></nav>{main}<footer>{footer(name)}"

    return {"/" + name.removeprefix("home"): lambda visit, name=name: page(name) for name in ("home", *NAMES)}


def typed(body, mediaType):
    return lambda visit: Answer(body(), headers={"Content-Type": mediaType})


@pytest.mark.parametrize(
    ("markup", "what", "old", "new"),
    [
        ("<p>Call {} today", "text", "1800555019", "1800555777"),
        ("<p>Open until {} daily", "text", "18:30:00", "20:00:00"),
        ("<p>SHA {}", "text", "3f9a1c77b2e04d18", "c01d2e9f44ab7735"),
        ("<p>東京の{}気", "text", "天", "電"),
        ("<input type=submit value='{} now'>", "text", "Wait", "Buy"),
        ("<input placeholder='Your {}'>", "label", "name", "address"),
        ("<img src=//far.test/a.png alt='A {} pot'>", "label", "tea", "coffee"),
        ("<img src='{}'>", "picture", "http://far.test/?id=1", "http://far.test/?id=2"),
        ("<meta property=og:title content='A {} shop'>", "metadata", "tea", "coffee"),
        ("<meta name=author content='{} Lee'>", "metadata", "Ann", "Sam"),
        ("<meta itemprop=price content={}>", "metadata", "25", "35"),
        ("<title>A {} shop</title>", "title", "tea", "coffee"),
        ("<meta name=description content='We sell {}'>", "description", "tea", "coffee"),
        ("<meta name=robots content='{}'>", "robots", "", "noindex"),
        ("<meta name=robots content='{}'>", "directives", "", "noarchive"),
        ("<link rel=canonical href='{}'>", "canonical", HOME, "http://far.test/"),
    ],
)
def test_anEditIsShown(markup, what, old, new):
    assert between(markup.format(old), markup.format(new)) == [(what, old, new)]


def test_anEditIsNotShownWithAWordOfAnotherEdit():
    chance, words = random.Random(1), ["tea", "coffee", "costs", "small", "and", "a", "pot", "of", "10", "20", "euros"]
    old = [chance.choices(words, k=chance.randint(2, 30)) for _ in NAMES * 4]
    new = [[chance.choice([word] * 8 + ["", "99", f"{word} more"]) for word in line] for line in old]
    old, new = ({f"/{n}": " ".join(" ".join(line).split()) for n, line in enumerate(lines)} for lines in (old, new))
    runs(*({"/": anchors(*old), **{path: f"<p>{text}" for path, text in texts.items()}} for texts in (old, new)))

    details = diff("crawl.db").details

    assert sum(len(edits) > 1 for edits in details.values()) > 10
    for url, edits in details.items():
        for edit in edits:
            for shown, texts in ((edit.before, old), (edit.after, new)):
                assert " ".join(shown.strip("…").split()) in texts[url.removeprefix(HOME[:-1])]


def test_aHeaderCountsThoughTheBodyIsTheSame():
    headers = {"X-Robots-Tag": "noindex", "Link": "<//far.test/>; rel=canonical"}
    edits = between("same", Answer("same", headers=headers))
    assert edits == [("robots", "", "noindex"), ("canonical", "", "http://far.test/")]


def test_aPageThatGoesBlankHasChanged():
    assert between("<p>Welcome", "") == [("text", "Welcome", "")]


def test_aRedirectAndItsStatus():
    edits = between(Answer.redirect("a", 302), Answer.redirect("b", 301))
    assert edits == [("status", "302", "301"), ("redirect", HOME + "a", HOME + "b")]


def test_linksThatComeAndGoButNotThoseThatMove():
    edits = between(anchors("a", "b", "c", "d"), anchors("d", "a", "c", "e"))
    assert sorted(edits) == [("link", "", HOME + "e"), ("link", HOME + "b", "")]


def test_markupIsNoChange():
    assert (
        between("<p>One <b>two</b><script src=a.js?v=1></script>", "<div>One two<script src=a.js?v=2></script>") == []
    )


def test_theWordsAroundAnEdit():
    text = "Many words come before this. " * 5 + "A ticket costs {} euros at the door. " + "And more follow. " * 5
    between(text.format(25), text.format(35))
    [edit] = diff("crawl.db").details[HOME]
    assert edit.before == "… words come before this. A ticket costs 25 euros at the door. And more follow. …"
    assert edit.after == edit.before.replace("25", "35")


def test_aNonceIsNoiseAndTheEditBesideItIsNot():
    def page(price):
        return lambda visit: f"<p>Request {next(NONCES)}: tea is {price} euros" + anchors(f"/go?t={next(NONCES)}")

    assert between(page(25), page(25)) == []
    assert not diff("crawl.db").hasChanges
    runs({"/": page(35), "*": ""})
    assert editsIn(diff("crawl.db")) == {"": [("text", "25", "35")]}


def test_aClockIsGivenTimeToTickAndTakesItsDateAlong():
    for day in (0, 40):
        web = webOf({})
        web.clock.advance(1.7e9 + day * 87000)
        now = lambda web=web: time.strftime("%a, %d %b %Y %H:%M:%S", time.gmtime(web.clock.seconds()))  # noqa: E731
        web.resources[HOME] = lambda visit, now=now, day=day: f"<p>It is {now()} here<p>Day {day}"
        runs(web)
    assert editsIn(diff("crawl.db")) == {"": [("text", "0", "40")]}


@pytest.mark.parametrize(("old", "new"), [("", "<p>We have moved"), ("<p>We have moved", "")])
def test_aParagraphNextToNoiseIsSeen(old, new):
    pages = (lambda visit, text=text: f"<h1>Shop</h1>{text}<p>{next(NONCES)}" for text in (old, new))
    [(_, before, after)] = between(*pages)
    assert ("We have moved" in before, "We have moved" in after) == (bool(old), bool(new))


def test_aRandomListIsNoise():
    chance = random.Random(1)
    words = [f"{first} {second}" for first in ("red", "blue", "old", "tall") for second in NAMES]

    def page(visit):
        return "<p>Our tea" + "".join(f'<li><a href="//far.test/{each}">{each}</a>' for each in chance.sample(words, 3))

    assert [between(page, page) for _ in range(10)] == [[]] * 10


def withTrail(article, seed):
    """A site that lists the pages which were last visited."""
    visited, chance = ["none"], random.Random(seed)

    def trail(name):
        visited[:] = [*(each for each in visited[-5:] if each != name), chance.choice(NAMES), name]
        return "<p class=trail>Trail: " + " ".join(f'<a href="//far.test/{each}">{each}</a>' for each in visited)

    return site(article, footer=lambda name: f"{trail(name)}<p>Call us")


def test_aRegionThatFollowsTheVisitorIsNoise():
    seen = runs(withTrail(str.title, 1), withTrail(lambda name: "Closed" if name == "pl" else name.title(), 2))
    changes = diff("crawl.db")
    assert (editsIn(changes), changes.shared) == ({"pl": [("text", "Pl", "Closed")]}, [])
    assert len(seen.paths) < 13 * 3


def test_twoFirstRunsHaveNoEvidenceAndSaySo():
    for seed, store in enumerate(["old.db", "new.db"]):
        runs(withTrail(str.title, seed), store=store)
    changes = diff("old.db", "new.db")
    assert (len(changes.changed), changes.noise) == (13, [])
    assert "--refresh" in changes.caveats[0]
    runs(withTrail(str.title, 2), store="new.db")
    changes = diff("old.db", "new.db")
    assert (changes.hasChanges, changes.caveats) == (False, [])


@pytest.mark.parametrize(("lag", "isNoise"), [(0, True), (3600, True), (400, False)])
def test_aCachedClockIsKnownByTheTimeOfTheRequest(lag, isNoise):
    for now in (1.7e9, 1.7e9 + 90_017):
        web = webOf({"/": time.strftime("<p>Made on %d %b at %H:%M:%S", time.gmtime(now - lag))})
        web.clock.advance(now)
        runs(web)
    assert diff("crawl.db").hasChanges != isNoise


def test_aCachedClockMayOutlastARun():
    for now, made in ((0, 0), (5000, 0), (9000, 9000)):
        web = webOf({"/": time.strftime("<p>Made on %d %b at %H:%M:%S", time.gmtime(1.7e9 + made))})
        web.clock.advance(1.7e9 + now)
        runs(web)
    changes = diff("crawl.db")
    assert (changes.hasChanges, len(changes.noise)) == (False, 1)


def aDayApart(old, new):
    """The first run is at 22:13:20 UTC on Tuesday 14 November 2023, and the second at 23:13:37 on the next day."""
    for now, pages in ((1.7e9, old), (1.7e9 + 90_017, new)):
        web = webOf(pages)
        web.clock.advance(now)
        runs(web)
    return diff("crawl.db")


@pytest.mark.parametrize(
    ("old", "new", "isNoise"),
    [
        ("22:13, 14 November 2023", "23:13, 15 November 2023", True),
        ("Tue, Nov 14, 2023 at 5:13 PM.", "Wed, Nov 15, 2023 at 6:13 PM.", True),
        ("14. Nebelung 2023", "15. Nebelung 2023", True),
        ("11/14/2023", "11/15/2023", True),
        ("2023-11-15T03:43", "2023-11-16T04:43", True),
        ("<a href=//far.test/?from=20231114221320>", "<a href=//far.test/?from=20231115231337>", True),
        ("<a href=//far.test/?t=22%3A13+14+Nov+2023>", "<a href=//far.test/?t=23%3A13+15+Nov+2023>", True),
        ("(1700000000)", "(1700090017)", True),
        ("3 days ago", "4 days ago", True),
        ("just now", "a day ago", True),
        ("an hour ago", "26 hours ago", True),
        ("3 days ago", "an hour ago", False),
        ("3 days ago", "9 days ago", False),
        ("3 days", "4 days", False),
        ("<td>3.4 days<td>", "<td>4.4 days<td>", True),
        ("<td>50 seconds<td>", "<td>25.0 hours<td>", True),
        ("<td>3.4 days<td>", "<td>4.9 days<td>", False),
        ("<td>3 days<td>", "<td>4 days<td>", False),
        ("<td><a title='2023-11-11 09:30'>3 days</a><td>", "<td><a title='2023-11-11 09:30'>4 days</a><td>", True),
        ("<td><time datetime=2023-11-14>9 min.</time><td>", "<td><time datetime=2023-11-14>25 hours</time><td>", True),
        ("<td title='2023-11-11 09:30'>3 days<td>", "<td title='2023-11-11 09:30'>9 days<td>", False),
        ("<td title=Delivery>3 days<td>", "<td title=Delivery>4 days<td>", False),
        ("3.4 days", "4.4 days", False),
        ("generated in about 0.004s", "generated in about 0.003s", True),
        ("generated in 2019", "generated in 2020", False),
        ("22:13", "23:13", False),
        ("18:30, 14 November 2023", "20:00, 15 November 2023", False),
        ("20 November 2023", "21 November 2023", False),
        ("14 October 2023", "15 October 2023", False),
        ("1 March 2023", "15 November 2023", False),
        ("31/31/2023", "00/00/0000", False),
        ("1800555019", "1800645036", False),
        ("3 days ago 25", "4 days ago 35", False),
        ("14 November 2023 open", "15 November 2023 shut", False),
    ],
)
def test_whatTheClockExplainsIsNoise(old, new, isNoise):
    assert aDayApart({"/": f"<p>Tea {old} here"}, {"/": f"<p>Tea {new} here"}).hasChanges != isNoise


@pytest.mark.parametrize(
    ("new", "isNoise"), [("Nov 15, 2023 (04:10 UTC)", True), ("2023-11-15", True), ("2023-12-24", False)]
)
def test_aDateBetweenTheRunsOnEveryPageIsThatOfABuild(new, isNoise):
    old = "Oct 02, 2023 (09:31 UTC)" if "UTC" in new else "2023-10-02"
    changes = aDayApart(site(footer=lambda name: f"As of {old}."), site(footer=lambda name: f"As of {new}."))
    assert (changes.hasChanges, len(changes.noise)) == (not isNoise, isNoise)


def test_aRedirectWithANonceIsNoise():
    login = lambda visit: Answer.redirect(f"//far.test/login?state={next(NONCES)}", 302)  # noqa: E731
    assert between(login, login) == []


def test_aFeedAndJSON():
    def pages(price):
        feed = "<rss><channel><id>{}</id><item><title>Tea for {} euros</title></item></channel></rss>"
        return {
            "/": anchors("feed", "data"),
            "/feed": typed(lambda: feed.format(next(NONCES), price), "application/rss+xml"),
            "/data": typed(lambda: json.dumps({"secret": next(NONCES), "tea": [{"price": price}]}), "application/json"),
        }

    runs(pages(25), pages(25))
    assert not diff("crawl.db").hasChanges
    runs(pages(35))
    after = {url: [edit.after for edit in edits] for url, edits in diff("crawl.db").details.items()}
    assert after == {HOME + "feed": ["title: Tea for 35 euros"], HOME + "data": ["tea.price: 35"]}


def test_onlyAPageThatDiffersIsFetchedAgain():
    pages = {"/": anchors("a", "b"), "/a": lambda visit: f"<!-- {next(NONCES)} -->same", "/b": "old"}
    assert sorted(runs(pages).paths) == ["/", "/a", "/b"]
    assert sorted(runs({**pages, "/b": "new"}).paths) == ["/", "/a", "/b", "/b"]


def test_aRecheckWaitsItsTurn():
    runs({"/": "old"})
    web = walk({"/": "new"}, frontier=CrawlFile("crawl.db", refresh=True), delay=5).web
    first, second = (at for at, visit in web.log if visit.url == HOME)
    assert second - first >= 5


def test_aRecheckThatFailsLosesNothing():
    answers = iter(["old", "new"])
    page = lambda visit: next(answers, Answer(error="timeout"))  # noqa: E731
    assert between(page, page) == [("text", "old", "new")]


def test_noiseOnEveryPageIsLearntFromAFew():
    many = [f"n{letter}{other}" for letter in "abcdefghij" for other in "abcdefghij"]
    pages = {"/": anchors(*many), "*": lambda visit: f"<main>{visit.url[::-1]}<p>Request {next(NONCES)} done"}
    seen = runs(pages, pages)
    assert len(seen.records) == 101
    assert len(seen.paths) < 125
    assert not diff("crawl.db").hasChanges


def test_aNewMenuEntryIsReportedOnce():
    edited = lambda name: "Closed." if name == "pa" else f"About {name}."  # noqa: E731
    runs(site(), site(edited, menu=("Home", "Shop")))
    changes = diff("crawl.db")
    assert changes.changed == [HOME + "pa"]
    assert [(each.edit.new, len(each.urls)) for each in changes.shared] == [("Shop", 13), ("http://far.test/Shop", 13)]
    report = "\n".join(formats.asText(changes))
    assert (report.count("+ Shop"), report.count("On 13 pages")) == (1, 1)


@pytest.mark.parametrize("part", ["article", "footer"])
def test_howManyPagesChangedIsNoEvidenceOfNoise(part):
    runs(*(site(**{part: lambda name, run=run: f"Price: {run}{ord(name[1])} euros"}) for run in (1, 2)))
    assert len(diff("crawl.db").changed) == 13


def test_aNoindexOnEveryPageIsNeverNoise():
    runs(site(), site(head="<meta name=robots content=noindex>"))
    changes = diff("crawl.db")
    assert len(changes.unindexed) == 13
    assert "\n".join(formats.asText(changes)).count("+ noindex") == 1


def wiki(price, revision, printed=""):
    def article(name):
        return f"<h1>{name}</h1><p>All about {name}, which costs {price if name == 'pc' else 1} euros and no more."

    pages = {"/": anchors(*NAMES, "thanks"), "/thanks": f"<meta name=robots content=noindex>Thanks for {price}00 euros"}
    for name in NAMES:
        old = f"/{name}?old={revision if name == 'pc' else 1}"
        pages[f"/{name}"] = article(name) + anchors(f"/{name}?print=yes") + f'<a href="{old}">before</a>'
        pages[f"/{name}?print=yes"] = article(name) + (printed if name == "pc" else "")
        pages[old] = "<meta name=robots content=noindex>" + article(name)
    return pages


def test_otherViewsOfAnEditedPageAreOnlyCounted():
    runs(wiki(25, 1), wiki(35, 1))
    changes = diff("crawl.db")
    assert (list(editsIn(changes)), changes.views) == (["pc", "thanks"], [HOME + "pc?old=1", HOME + "pc?print=yes"])
    assert "other views of content (2)\n  On 2 pages" in "\n".join(formats.asText(changes))


def test_aViewWithAnEditOfItsOwnIsReported():
    runs(wiki(25, 1), wiki(25, 2, printed="<p>Sold out"))
    changes = diff("crawl.db")
    assert (changes.changed, changes.removed) == ([HOME + "pc", HOME + "pc?print=yes"], [])
    assert HOME + "pc?old=1" in changes.views


def library(price):
    def book(name):
        cost = price if name == "pc" else 1
        return f"<h2>Book {name}</h2><p>A long account of the book {name} and who wrote it. It costs {cost} euros."

    others = "".join(f"<p>{name} is sold only in this shop, and by post, at any time of year." for name in NAMES)
    pages = {f"/books?sort={name}": f"<title>By {name}</title>" + "".join(map(book, NAMES)) for name in NAMES}
    pages |= {f"/{name}": book(name) for name in NAMES}
    pages["/item?id=7"] = f"{others}<p>Delivery takes a week to any address. It costs {price} euros."
    return {**pages, "/": anchors(*pages)}


def test_theListsThatShowAnEditedItemAreOnlyCounted():
    runs(library(25), library(35))
    changes = diff("crawl.db")
    assert (changes.changed, len(changes.views)) == ([HOME + "item?id=7", HOME + "pc"], len(NAMES))


def test_aFigureThatDiffersAtOnceIsNotWaitedFor():
    pages = {"/": lambda visit: f"<main>Answered in {random.Random(next(NONCES)).random():.5f} ms</main>"}
    first, second = (at for at, visit in runs(pages, pages).web.log if visit.url == HOME)
    assert second - first < 1
    assert not diff("crawl.db").hasChanges


def test_theMostSeriousComesFirst():
    old = {"/": anchors(*"abcde"), "/a": "one, two", "/b": "<title>B</title>", "/c": "c", "/d": "d", "/e": anchors("a")}
    new = {
        "/a": "one two",
        "/b": "<title>Bee</title>",
        "/c": "<meta name=robots content=noindex>c",
        "/d": Answer(status=500),
    }
    runs(old, {**old, **new, "/e": anchors("b")})
    assert list(editsIn(diff("crawl.db"))) == ["d", "c", "b", "a", "e"]


def test_ignoring():
    old = {"/": "<p>3 comments<p>Tea" + anchors("a", "tmp/1"), "/a": "old", "*": ""}
    runs(old, {**old, "/": "<p>4 comments<p>Tea" + anchors("a", "tmp/2"), "/a": "new"})
    changes = diff("crawl.db", ignore=["/tmp/"], ignoreText=[r"^\d+ comments$"])
    assert changes.asJSON() == {"added": [], "removed": [], "changed": [HOME + "a"], "broken": [], "fixed": []}
    with pytest.raises(UsageError, match=r"--ignore-text '\(' is not a regular expression"):
        diff("crawl.db", ignoreText=["("])


@pytest.mark.parametrize(
    "selector", [".price", "td span", "meta[itemprop=price]", "input", "[data-price]::attr(data-price)", "//td/span"]
)
def test_onePriceIsWatched(selector):
    def pages(price, word):
        offer = f"<meta itemprop=price content={price}><input value={price}><td>Only <span class=price>{price}</span>"
        return {"/": anchors("a", "b"), "*": f"<title>{word}</title><p data-price={price}>{word}<table>{offer}</table>"}

    runs(pages(25, "Old"), pages(25, "New"))
    assert not diff("crawl.db", select=selector).hasChanges
    runs(pages(35, "Newer"))
    assert editsIn(diff("crawl.db", select=selector, include=["/b$"])) == {"b": [("text", "25", "35")]}


def test_aSelectorThatIsWrongIsNoAllClear():
    runs({"/": "<p>Old"}, {"/": "<p>New"})
    assert "matches nothing" in diff("crawl.db", select=".price").caveats[0]
    assert "matches no URL" in diff("crawl.db", include=["/shop"]).caveats[0]
    with pytest.raises(UsageError, match="is not a CSS selector"):
        diff("crawl.db", select="p >")


def test_allThatIsSetAsideCanBeListed():
    page = lambda visit: f"<p>Request {next(NONCES)} done"  # noqa: E731
    runs({"/": page}, {"/": page})
    changes = diff("crawl.db", showIgnored=True)
    [edit] = changes.ignored[HOME]
    assert (edit.lead, len(edit.old), len(edit.new), edit.trail) == ("Request ", 12, 12, " done")
    assert edit.new in "".join(formats.asText(changes))


def test_anyTwoRuns():
    runs(*({"/": word} for word in ("one", "two", "three")))
    pairs = [{}, {"before": 1}, {"after": 2}, {"before": 3, "after": 1}, {"before": 3, "after": 3}]
    found = [editsIn(diff("crawl.db", **pair)).get("", [[None]])[0][1:] for pair in pairs]
    assert found == [("two", "three"), ("one", "three"), ("one", "two"), ("three", "one"), []]
    with pytest.raises(StoreError, match="has no run 7: it keeps 1, 2, 3"):
        diff("crawl.db", before=7)


def test_twoStoresAreMatchedByPath():
    for store, origin, price, extra in (
        ("old.db", "http://stage.test", 25, "x"),
        ("new.db", "https://live.test", 35, "y"),
    ):
        pages = {
            "/": f"<link rel=canonical href={origin}/>" + anchors("a", "moved", f"{origin}/same", extra),
            "/a": f"Tea is {price}",
            "/same": f"<link rel=canonical href=https://live.test/same>We are at {origin}/same",
            "/moved": Answer.redirect("same"),
            f"/{extra}": "",
        }
        walk({origin + path: page for path, page in pages.items()}, [origin], frontier=CrawlFile(store))
    changes = diff("old.db", "new.db")
    found = {name: [url.removeprefix("https://live.test") for url in urls] for name, urls in changes.asJSON().items()}
    assert found == {"added": ["/y"], "removed": ["/x"], "changed": ["/", "/a"], "broken": [], "fixed": []}


def test_aStoreWithoutTextComparesWhatItHas():
    walk({"/": "<title>Old</title>Words"}, frontier=CrawlFile("crawl.db", keepText=False))
    runs({"/": "<title>New</title><meta name=description content=Tea>Words"})
    assert editsIn(diff("crawl.db")) == {"": [("title", "Old", "New")]}


def test_aPagesWordsStayTextInEveryFormat():
    hostile = "&lt;img src=x&gt; ``` [a](//far.test) \x1b[2J @all"
    between("<p>calm", f"<p>{hostile}<p>```<p># two")
    changes = diff("crawl.db")
    assert "\x1b" not in "".join(formats.asText(changes))
    for markup in ("".join(formats.asHTML(changes)), MarkdownIt().render("\n".join(formats.asMarkdown(changes)))):
        tree = html.fromstring(markup)
        assert "<img src=x> ``` [a](//far.test)" in tree.text_content()
        assert (tree.xpath("//img | //a[contains(@href, 'far')]"), len(tree.xpath("//h1"))) == ([], 1)


def test_theCommand():
    runs(*({"/": f"Tea is {price} euros"} for price in (25, 35, 35)))
    assert walker("diff", "crawl.db", "--exit-code").returncode == 0
    done = walker("diff", "crawl.db", "--from", "1", "--to", "2", "--exit-code", "--format", "json")
    edit = {"what": "text", "before": "Tea is 25 euros", "after": "Tea is 35 euros", "old": "25", "new": "35"}
    assert (done.returncode, json.loads(done.stdout)["details"]) == (1, {HOME: [edit]})
    assert walker("diff", "crawl.db", "--output", "changes.md").stdout == ""
    assert Path("changes.md").read_text().startswith("# No change")
    assert walker("diff", "crawl.db", "--output", "crawl.db").returncode == 2
    assert [line.split()[::2] for line in walker("diff", "crawl.db", "--runs").stdout.splitlines()][2] == [
        "3",
        "finished",
    ]


def test_aTerminalGetsColour():
    between("Tea is 25", "Tea is 35")
    ours, theirs = pty.openpty()
    subprocess.run([WALKER, "diff", "crawl.db"], stdout=theirs, check=True, env={"TERM": "xterm"})
    assert b"\x1b[32m35\x1b[0m" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
