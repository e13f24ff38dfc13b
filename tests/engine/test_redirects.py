import pytest
from zope.interface import implementer

from tests.support.crawling import HOME, crawl, walk
from tests.support.servers import anchors, redirect
from walker import CrawlFile, Link, StoredCrawl
from walker.interfaces import ICollectorWrapper
from walker.testing import Answer


def test_aRedirectIsALinkAtTheSameDepth():
    seen = walk(
        {
            "/": anchors("old", "seen", "again"),
            "/old": Answer.redirect("new#x"),
            "/again": Answer.redirect("seen"),
            "*": "",
        },
        maxDepth=1,
    )
    assert sorted(seen.paths) == ["/", "/again", "/new", "/old", "/seen"]
    assert (seen.records["/old"]["status"], seen.records["/old"]["location"]) == (301, HOME + "new#x")
    assert [seen.records["/new"][key] for key in ("kind", "depth", "parent")] == ["redirect", 1, HOME + "old"]


def test_itObeysRobotsAndThePageLimit():
    pages = {"/": Answer.redirect("a"), "/a": Answer.redirect("b"), "/robots.txt": "User-agent: *\nDisallow: /b"}
    assert walk(pages).reasons == {"/b": "robots"}
    assert list(walk(pages, maxPages=1).records) == ["/"]


@pytest.mark.parametrize("linked", [["a"], ["a", "b"]])
def test_aLoopIsOneFailure(linked):
    seen = walk({"/": anchors(*linked), "/a": Answer.redirect("b"), "/b": Answer.redirect("a")})
    assert [record["error"] for record in seen.records.values()].count("redirect-loop") == 1
    assert len(seen.paths) == 3


def test_endlessRedirectsEnd():
    seen = walk({"*": lambda visit: Answer.redirect(f"/{len(visit.redirects)}")})
    assert (len(seen.paths), seen.records["/19"]["error"]) == (21, "redirect-loop")


def test_aLocationThatIsNoURLHasAReason():
    assert walk({"/": Answer.redirect("http://[")}).reasons == {"http://[": "invalid"}


@pytest.mark.parametrize("gate", ["/", "/gate"])
def test_aBounceThroughACookieCheckHasOneRecord(serve, gate):
    check = redirect("/", 302, Set_Cookie="ok=1")
    site = serve(
        {"/gate": check, "/": lambda hit: "in" if "cookie" in hit.headers else check if gate == "/" else redirect(gate)}
    )
    assert crawl(site.url).records["/"]["status"] == 200
    assert site.counts["/"] == 2


def test_aCookieCheckThatNeverLetsInIsALoop(serve):
    site = serve({"/": lambda hit: redirect("/", 302, Set_Cookie=f"n={hit.count}")})
    assert (crawl(site.url).records["/"]["error"], site.counts["/"]) == ("redirect-loop", 2)


@pytest.mark.parametrize("gate", ["/gate?to={}", "/gate", "http://www.site.test/gate?to={}", "/busy?to={}"])
def test_pagesThatMeetACookieCheckTogetherAllGetThrough(gate):
    jar = []

    def page(visit):
        if "/busy" in visit.url and not visit.failures:
            return Answer(status=500)
        if "/gate" not in visit.url and "/busy" not in visit.url:
            return Answer() if jar else Answer(status=302, headers={"Location": gate.format(visit.url)}, after=1)
        jar.append(visit)
        cookie = {"Set-Cookie": "ok=1"} if len(jar) == 1 else {}
        return Answer(status=302, headers={"Location": visit.parent, **cookie}, after=1)

    records = walk({"/": anchors(*range(9)), "*": page}).records
    assert [records[f"/{number}"]["status"] for number in range(9)] == [200] * 9
    assert not any(record["error"] for record in records.values())


@pytest.mark.parametrize("letsIn", [True, False])
def test_aCookieCheckOnABusyHostIsNoLoopUnlessItNeverLetsIn(letsIn):
    gate, jar = "http://id.test/", []

    def page(visit):
        if visit.url.startswith(gate + "check"):
            jar.append(visit)
            return Answer(status=302, headers={"Location": HOME + "a", "Set-Cookie": "ok=1"})
        if visit.url.startswith(gate):
            return Answer(anchors(*range(30)), after=1)
        return "in" if jar and letsIn else Answer(status=302, headers={"Location": gate + "check"}, after=1.5)

    seen = walk({"*": page}, [HOME + "a", gate], frontier=CrawlFile("crawl.db"))
    assert seen.stats.outcomes["redirect-loop"] == (0 if letsIn else 1)
    with StoredCrawl("crawl.db") as stored:
        assert stored.result(HOME + "a").page.status == (200 if letsIn else 302)
    assert len(jar) == (1 if letsIn else 2)


@pytest.mark.parametrize("framing", ["Content-Length: 99\r\n", "Transfer-Encoding: chunked\r\n", ""])
def test_aRedirectIsFollowedThoughItsBodyNeverEnds(serve, framing):
    site = serve({"/": f"HTTP/1.1 302 Found\r\nLocation: /new\r\n{framing}\r\n".encode(), "/new": ""})
    assert [record["status"] for record in crawl(site.url).records.values()] == [302, 200]


def test_aRedirectWithoutALocationIsReadForLinks():
    assert walk({"/": Answer(anchors("a"), 300)}).paths == ["/", "/a"]


@pytest.mark.parametrize(("followLinks", "paths"), [(True, ["/", "/new", "/other"]), (False, ["/", "/new"])])
def test_linksThatACollectorGivesARedirectAreFollowedToo(followLinks, paths):
    @implementer(ICollectorWrapper)
    class Linking:
        def wrapCollector(self, collector):
            self.collect = lambda visit: collector.collect(visit).addCallback(self.addLink)
            return self

        def addLink(self, page):
            if page.location:
                page.links = [Link("other")]
            return page

    seen = walk({"/": Answer.redirect("new"), "*": ""}, plugins=[Linking()], followLinks=followLinks)
    assert (seen.paths, seen.records["/new"]["depth"], seen.skips) == (paths, 0, [])
