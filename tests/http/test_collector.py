import gzip
import hashlib
import itertools
import socket
import time

import pytest
from treq.client import HTTPClient
from twisted.internet.address import IPv4Address
from twisted.web.client import Agent

from benchmarks.support.nginx import freePort
from tests.support.crawling import Recorder, crawl, onReactor
from tests.support.processes import waitFor
from tests.support.servers import anchors, redirect, reply, silence, thenHangUp
from walker import HTTPCollector, Settings, WalkerSender
from walker.http.dial import isPublic
from walker.model.visit import Visit

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"


class StubResolver:
    def __init__(self, addresses):
        self.addresses = addresses
        self.asked = []

    def resolveHostName(self, receiver, name, *more, **options):
        self.asked.append(name)
        for address in self.addresses.get(name, ()):
            receiver.addressResolved(IPv4Address("TCP", address, 0))
        receiver.resolutionComplete()


def endless(piece, pause=0):
    def route(hit):
        hit.socket.sendall(HEAD)
        for _ in range(3000):
            hit.socket.sendall(piece)
            time.sleep(pause)

    return route


def test_handsOverTheWholePageOnKeptAliveConnections(serve):
    site = serve({"/": anchors(*map(str, range(30))), "*": reply("<title>T</title>", X_Note=["a", "b"])})
    page = crawl(site.url, perHost=2).results["/7"].page
    assert (page.status, page.body, page.title, page.depth, page.parent) == (200, b"<title>T</title>", "T", 1, site.url)
    assert (page.headers["x-note"], page.headers.getAll("X-NOTE")) == ("a, b", ["a", "b"])
    assert site.connections <= 2
    assert site.hit("/").headers["user-agent"].startswith("walker/")
    assert site.hit("/").headers["accept-encoding"] == "gzip, deflate, br, zstd"


def test_sendsAURLExactlyAsABrowserWould(serve):
    paths = ["/a[1]?b=[2]|{3}^", "/end?", "/end;", "/%2F%zz%E9", "//double"]
    site = serve({"/": lambda hit: anchors(*(site.origin + path for path in paths)), "*": ""})
    crawl(site.url)
    assert sorted(site.paths) == sorted(["/", *paths])


def test_IPv6(serve):
    try:
        site = serve({"/": ""}, host="::1")
    except OSError:
        pytest.skip("there is no IPv6 loopback")
    assert crawl(site.url).records["/"]["status"] == 200
    assert site.hit("/").headers["host"] == f"[::1]:{site.port}"


def test_anOddNameIsResolvedOnceAndItsAddressesAreTriedInTurn(serve):
    site = serve({"/": thenHangUp(HEAD + anchors("1", "2").encode()), "*": thenHangUp(HEAD)})
    resolver = StubResolver({"a_b.r3---sn.test": ["127.0.0.9", "127.0.0.1"]})
    assert crawl(f"http://a_b.r3---sn.test:{site.port}/", resolver=resolver).stats.downloaded == 3
    assert resolver.asked == ["a_b.r3---sn.test"]


def test_theSystemsResolverIsUsedOffTheReactorsPool(serve):
    site = serve({"/": ""})

    async def main(reactor):
        stats = await WalkerSender(reactor, [f"http://localhost:{site.port}/"]).run()
        return stats.downloaded, reactor.threadpool

    assert onReactor(main) == (1, None)


def test_aHostThatCannotBeReachedSaysWhy():
    seen = crawl("http://nowhere.test/", f"http://127.0.0.1:{freePort()}/", resolver=StubResolver({}), retries=0)
    assert sorted((each["error"], each["status"]) for each in seen.records.values()) == [
        ("connect", None),
        ("dns", None),
    ]


@pytest.mark.parametrize(
    ("route", "error"),
    [
        (silence, "timeout"),
        (endless(b" ", 0.05), "timeout"),
        (endless(b" " * 100_000), "too-large"),
        (reply(gzip.compress(bytes(10**7)), Content_Encoding="gzip"), "too-large"),
        (reply("x" * 1_000_001), "too-large"),
        (thenHangUp(reply("x" * 100)[:-10]), "truncated"),
        (thenHangUp(b"SSH-2.0-server\r\n"), "protocol"),
        (thenHangUp(b""), "protocol"),
    ],
    ids=range(8),
)
def test_aBrokenAnswerCostsOnePageAndNoSocket(serve, route, error):
    site = serve({"/": anchors("odd", "fine"), "/odd": route, "/fine": "x" * 1_000_000})
    records = crawl(site.url, timeout=2, retries=0, maxSize=1_000_000).records
    assert (records["/odd"]["error"], records["/fine"]["error"]) == (error, None)
    assert records["/odd"]["detail"]
    waitFor(lambda: not site.sockets)


def test_theDeadlineCoversTheHandshake():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        seen = crawl(f"https://127.0.0.1:{mute.getsockname()[1]}/", timeout=0.3, retries=0)
    assert seen.records["/"]["error"] == "timeout"


def test_truncationIsRetried(serve):
    site = serve({"/": lambda hit: thenHangUp(reply("x" * 99)[:-9])(hit) if hit.count == 1 else "whole"})
    assert crawl(site.url).results["/"].page.body == b"whole"


@pytest.mark.parametrize("stale", [thenHangUp(b""), reply(status=408)], ids=["closed", "408"])
def test_aStaleConnectionCostsNoTry(serve, stale):
    site = serve(
        {"/": anchors("x"), "/x": lambda hit: (stale(hit) if callable(stale) else stale) if hit.count == 1 else ""}
    )
    assert crawl(site.url, retries=0).records["/x"]["status"] == 200


def test_idleSocketsAreCapped(serve):
    openAtOnce = []
    sites = [
        serve({"/": lambda hit: openAtOnce.append(sum(len(each.sockets) for each in sites)) or ""}) for _ in range(60)
    ]
    assert crawl(*(site.url for site in sites), concurrency=1).stats.downloaded == 60
    assert max(openAtOnce) < 45


def test_aLargeFileThatNobodyNeedsIsNotKept(serve):
    data, html = bytes(3_000_000), " " * 3_000_000 + anchors("zip")
    site = serve({"/": html, "/zip": reply(data, type="application/zip")})
    page = crawl(site.url, keepBodies=False).results["/zip"].page
    assert (page.body, page.size, page.digest) == (b"", len(data), hashlib.sha256(data).hexdigest())
    assert crawl(site.url).results["/zip"].page.body == data


def test_headFirstDownloadsOnlyHTML(serve):
    site = serve(
        {
            "/": anchors("zip", "gone", "old"),
            "/zip": reply("PK", type="application/zip"),
            "/old": lambda hit: reply(status=405) if hit.method == "HEAD" else "fine",
        }
    )
    records = crawl(site.url, headFirst=True).records
    assert sorted(hit.path for hit in site.hits if hit.method == "GET") == ["/", "/old", "/robots.txt"]
    assert {path: each["status"] for path, each in records.items()} == {
        "/": 200,
        "/zip": 200,
        "/gone": 404,
        "/old": 200,
    }


def test_redirectsAreResolvedHopByHop(serve):
    site = serve({"/": redirect("/a/b"), "/a/b": redirect("caf\xc3\xa9 c#part"), "*": ""})
    assert crawl(site.url).records["/a/b"]["location"] == site.origin + "/a/caf%C3%A9%20c#part"
    assert site.paths == ["/", "/a/b", "/a/caf%C3%A9%20c"]


def test_publicOnlyJudgesTheResolvedAddress(serve):
    site = serve({"/": ""})
    targets = f"http://inside.test:{site.port}/", site.url
    records = crawl(*targets, resolver=StubResolver({"inside.test": ["127.0.0.1"]}), publicOnly=True).records
    assert ["--public-only" in each["detail"] for each in records.values()] == [True, True]
    assert site.connections == 0


def test_whichAddressesArePublic():
    private = "127.1.2.3 10.0.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1%lo fd00::1"
    disguised = "::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert [each for each in itertools.chain(private.split(), disguised.split()) if isPublic(each)] == []
    assert all(map(isPublic, ["1.2.3.4", "2606::1", "::ffff:1.2.3.4"]))


def test_anApplicationsOwnTreqClient(serve):
    site = serve(
        {"/": reply(gzip.compress(anchors("x", "cut").encode()), Content_Encoding="gzip"), "/cut": thenHangUp(b"?")}
    )
    seen = Recorder(site.origin)

    def main(reactor):
        collector = HTTPCollector(reactor, client=HTTPClient(Agent(reactor)))
        settings = Settings(userAgent="mine", retries=0)
        return WalkerSender(reactor, [site.url], plugins=[seen], collector=collector, settings=settings).run()

    onReactor(main)
    outcomes = {path: each["error"] or each["status"] for path, each in seen.records.items()}
    assert outcomes == {"/": 200, "/x": 404, "/cut": "protocol"}
    assert site.hit("/").headers["user-agent"] == "mine"


@pytest.mark.parametrize("framing", [b"Content-Length: 900\r\n\r\n%s", b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s"])
def test_aCompressedStreamThatEndsIsWhole(serve, framing):
    packed = gzip.compress(b"x" * 900)
    framed = framing % ((len(packed), packed) if b"chunked" in framing else packed)
    site = serve({"/": thenHangUp(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n" + framed)})
    result = crawl(site.url, retries=0).results["/"]
    assert (result.error, result.page.body, result.page.isPartial) == (None, b"x" * 900, False)


def test_aSitemapMayBeLargerThanAPage(serve):
    site = serve({"/": "", "/listed": "x" * 2000})
    site.routes["/sitemap.xml"] = reply(f"{site.url}listed\n" * 100, type="text/plain")
    records = crawl(site.url, sitemaps=True, maxSize=1000).records
    assert (records["/sitemap.xml"]["error"], records["/listed"]["error"]) == (None, "too-large")


def test_aLargeBodyStaysOutOfMemoryUntilItIsAskedFor(serve):
    body = bytes(range(256)) * 40_000
    site = serve({"/": reply(packed := gzip.compress(body), type="video/mp4", Content_Encoding="gzip")})

    async def main(reactor):
        collector = HTTPCollector(reactor)
        page = await collector.collect(Visit(site.url))
        await collector.close()
        return page

    page = onReactor(main)
    assert (page.size, "body" in vars(page)) == (len(body), False)
    assert (page.exchange.body, page.exchange.address, page.body) == (packed, "127.0.0.1", body)
