import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker import Page
from walker.engine.fetching import fetcher
from walker.policy.robots import MAX_ROBOTS_SIZE, RobotsRules
from walker.testing import Answer


def refusal(text, path="/x"):
    return RobotsRules(text.encode(), "walker").refusal("http://site.test" + path)


@pytest.mark.parametrize(
    ("text", "isAllowed"),
    [
        ("\ufeffUser-agent: *\rDisallow: /x", False),
        ("User-agent: walk\nDisallow: /", True),
        ("User-agent: walker-two\nDisallow: /", True),
        ("User-agent: WALKER/1.0\nDisallow: /", False),
        ("User-agent: *\nDisallow: /\nUser-agent: walker\nDisallow:", True),
        ("User-agent: walker\nDisallow: /y\nUser-agent: b\nAllow: /\nUser-agent: walker\nDisallow: /x", False),
        ("User-agent: a\n\nUser-agent: walker\nDisallow: /x # comment", False),
        ("User-agent: *\nDisallow: /x\nAllow: /x", True),
        ("Disallow: /", True),
    ],
)
def test_whichRulesApply(text, isAllowed):
    assert (refusal(text) is None) == isAllowed


def test_namesTheLineThatDecided():
    assert refusal("User-agent: *\nDisallow: /\n\nDisallow: /x*\nDisallow: /yyyy") == "robots.txt line 4: Disallow: /x*"


def test_readsOnlyWholeLinesWithinTheCap():
    start = "User-agent: *\nDisallow: /early\n"
    text = start + "#" * (MAX_ROBOTS_SIZE - len(start) - 12) + "\nDisallow: /late\n"
    assert refusal(text, "/early")
    assert refusal(text, "/late") is None


@pytest.mark.parametrize(("value", "seconds"), [("2.5", 2.5), ("-1", 0), ("nan", 0), ("inf", 0), ("soon", 0)])
def test_crawlDelay(value, seconds):
    assert RobotsRules(f"User-agent: *\nCrawl-delay: {value}".encode(), "walker").crawlDelay == seconds


@given(st.binary(max_size=60))
def test_junkInAnotherRobotsGroupChangesNothing(junk):
    rules = RobotsRules(b"User-agent: walker\nDisallow: /x\nUser-agent: other\nAllow: " + junk, "walker")
    assert rules.refusal("http://site.test/x")
    assert rules.refusal("http://site.test/y") is None


@pytest.mark.parametrize(
    ("value", "forbidden"),
    [
        ("max-image-preview: none", []),
        ("max-image-preview:none, noindex", ["noindex"]),
        ("otherbot: noindex, nofollow", []),
        ("nofollow, otherbot: noindex", ["nofollow"]),
        ("otherbot: noindex, Walker: nofollow", ["nofollow"]),
        ("unavailable_after: Friday, 25-Jun-10 15:00:00 PST, noindex", ["noindex"]),
        ("NONE", ["noindex", "nofollow"]),
    ],
)
def test_aDirectiveBelongsToTheRobotNamedBeforeIt(value, forbidden):
    url = "http://site.test/"
    for page in (Page(url, headers={"X-Robots-Tag": value}), Page(url, body=f'<meta name=robots content="{value}">')):
        assert [each for each in ("noindex", "nofollow") if page.forbids(each, "walker")] == forbidden


@pytest.mark.parametrize(
    ("rules", "path", "isAllowed"),
    [
        ("Allow: /*?page=\nDisallow: /private/", "/private/x?page=2", False),
        ("Disallow: /*?\nAllow: /en/", "/en/x?a", True),
        ("Disallow: /~a", "/%7Ea", False),
        ("Disallow: /a%2fb", "/a/b", True),
        ("Disallow: /a b", "/a%20b", False),
        ("Disallow: /a%2A", "/a*", False),
        ("Disallow: /*a*a$", "/a", True),
        ("Disallow: /" + "*a" * 200 + "b", "/" + "a" * 5000, True),
        ("Crawl-delay: 1\nUser-agent: other\nDisallow: /a", "/a", False),
    ],
    ids=range(9),
)
def test_theLongestRuleAsWrittenDecides(rules, path, isAllowed):
    refusal = RobotsRules(f"User-agent: walker\n{rules}".encode(), "walker").refusal("http://site.test" + path)
    assert (refusal is None) == isAllowed


def test_aDelayIsForTheRobotsNamedJustBeforeIt():
    text = b"User-agent: walker\nCrawl-delay: 1\nUser-agent: *\nCrawl-delay: 9\nDisallow: /a"
    assert [RobotsRules(text, robot).crawlDelay for robot in ("walker", "other")] == [1, 9]


def test_aRobotsFileThatAnswers429ForbidsAll():
    seen = walk({"/robots.txt": Answer(status=429), "/": ""}, retries=1)
    assert (seen.paths, seen.records["/"]["detail"]) == ([], "not requested: robots.txt is down (status 429)")


def test_largeRobotsFilesAreForgottenPastABound(monkeypatch):
    monkeypatch.setattr(fetcher, "_MOST_RULES_KEPT", 1500)
    text = "User-agent: *\n" + "Disallow: /private\n" * 1000
    site = {"/": anchors("http://b.test/"), "http://b.test/": anchors(HOME + "again", HOME + "private"), "*": ""}
    asked = []
    site["/robots.txt"] = site["http://b.test/robots.txt"] = lambda visit: asked.append(visit.url) or text
    assert walk(site, scope="any").reasons == {"/private": "robots"}
    assert asked.count(HOME + "robots.txt") == 2
