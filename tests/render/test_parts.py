"""What needs no browser."""

import pytest
from twisted.internet.task import Clock

from walker import Page, Visit
from walker.render.network import LIFETIME, Cache
from walker.render.pages import Rendering, pageFrom

HOME = "http://site.test"


@pytest.mark.parametrize(
    ("asked", "shown", "redirects", "isRedirect"),
    [
        ("/", "/home", (), True),
        ("/a", "/b?c#d", (), True),
        ("/a", "/b", (HOME + "/b",), False),
        ("/a/", "/a", (), False),
        ("/index.html", "/", (), False),
        ("/a.html", "/a", (), False),
        ("/a?utm=1", "/a", (), False),
        ("/", "/#/home", (), True),
        ("/", "/#/", (), False),
        ("/#/a", "/#/a?tab=1", (), False),
    ],
)
def testHistoryAPI(asked, shown, redirects, isRedirect):
    visit = Visit(HOME + asked, redirects=redirects)
    page = pageFrom(Rendering(HOME + shown, "<p>made"), Page(visit.url, body="<p>sent"), visit)
    assert (page.location, page.text) == ((HOME + shown, "sent") if isRedirect else (None, "made"))


@pytest.mark.parametrize(
    ("status", "control", "isData", "lifetime"),
    [
        (200, "", False, LIFETIME),
        (200, "no-store", False, 0),
        (503, "", False, 0),
        (200, "", True, 0),
        (200, "public, max-age=5", True, 5),
        (200, "no-cache, max-age=5", True, 0),
    ],
)
def testCacheLifetime(status, control, isData, lifetime):
    clock = Clock()
    cache = Cache(clock.seconds)
    cache.put("key", Page(HOME, status, {"Cache-Control": control}), isData=isData)
    clock.advance(max(lifetime - 1, 0))
    assert (cache.get("key") is not None) == bool(lifetime)
    clock.advance(1)
    assert cache.get("key") is None


def testCacheForgetsWhatWasUsedLongestAgo():
    cache = Cache(Clock().seconds, capacity=25_000)
    for key in "abac":
        if not cache.get(key):
            cache.put(key, Page(HOME, body=b"x" * 10_000), isData=False)
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]
