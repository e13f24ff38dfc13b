"""What needs no browser."""

import pytest
from twisted.internet.task import Clock

from walker import Page, Visit
from walker.render.network import LIFETIME, Cache
from walker.render.pages import Rendering, looksLikeShell, pageFrom

SCRIPT = "<script src=/app.js></script>"
PROSE = "<p>" + "Many words. " * 30
HOME = "http://site.test"


@pytest.mark.parametrize(
    ("markup", "isShell"),
    [
        (SCRIPT, True),
        (f"<div id=root>Loading…</div><footer>{PROSE}<a href=/terms>Terms</a></footer>{SCRIPT}", True),
        (f"<a href=/>Home</a><shop-front></shop-front>{SCRIPT}", True),
        (f"<a href=/>Home</a><div id=view></div>{SCRIPT}", True),
        (f"<noscript><a href=/help>Turn on JavaScript</a></noscript>{SCRIPT}", True),
        ("<body onload='start()'>", True),
        ("<div id=root></div>", False),
        ("<div id=root></div><script type=application/ld+json>{}</script>", False),
        (f"<div id=root>{PROSE}</div>{SCRIPT}", False),
        (f"<a href=/a>A short page</a>{SCRIPT}", False),
        (f"{PROSE}<div id=advert></div>{SCRIPT}", False),
    ],
)
def testShells(markup, isShell):
    assert looksLikeShell(Page(HOME + "/", headers={"Content-Type": "text/html"}, body=markup)) == isShell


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
