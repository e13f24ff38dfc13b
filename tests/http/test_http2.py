"""HTTP/2 servers that end connections, refuse streams and break the protocol."""

import pytest
from h2.errors import ErrorCodes
from hyperframe import frame as frames
from zope.interface import implementer

from tests.support import crawling
from tests.support.http2 import FrameSite
from tests.support.processes import waitFor
from tests.support.servers import anchors
from walker.interfaces import IDownloadEndHook
from walker.model.visit import Request

MAX_STREAMS = frames.SettingsFrame.MAX_CONCURRENT_STREAMS
HOME = anchors("a", "b", "c")


@pytest.fixture
def crawl():
    sites = []

    def run(routes, greeting=None, serverSettings=None, **settings):
        sites.append(site := FrameSite({"/": HOME, **routes}, greeting, serverSettings))
        seen = crawling.crawl(site.url, **{"insecure": True, "retries": 0, "timeout": 10, **settings})
        seen.site = site
        seen.outcomes = {path: each["error"] or seen.results[path].page.body for path, each in seen.records.items()}
        del seen.outcomes["/"]
        return seen

    yield run
    for site in sites:
        site.stop()


def together(then, count=3):
    """A route that holds the first connection's streams until `count` are open. Later connections just answer."""
    held = []

    def route(stream):
        if stream.connection > 1 or len(held) >= count:
            return stream.answer("again")
        held.append(stream)
        return then(*held) if len(held) == count else None

    return route


def test_afterGoAwayOpenStreamsFinishAndTheRestAreSentAgain(crawl):
    def leave(a, b, c):
        a.head()
        a.goAway(2**31 - 1)
        a.goAway(b.id)
        a.data("first")
        b.answer("first")

    seen = crawl({"*": together(leave)})
    assert seen.outcomes == {"/a": b"first", "/b": b"first", "/c": b"again"}
    assert seen.site.protocols == ["h2", "h2"]


def test_aRefusedStreamIsSentAgain(crawl):
    seen = crawl({"/b": lambda stream: stream.answer("b") if stream.count > 3 else stream.reset(7)})
    assert (seen.outcomes["/b"], seen.site.protocols) == (b"b", ["h2"])


def test_aResetStreamFailsAlone(crawl):
    def reset(a, b, c):
        b.head()
        c.head()
        a.reset(ErrorCodes.INTERNAL_ERROR)
        b.reset(0xBAD)
        c.data("whole")

    seen = crawl({"*": together(reset)})
    assert seen.outcomes == {"/a": "protocol", "/b": "truncated", "/c": b"whole"}
    assert "INTERNAL_ERROR" in seen.records["/a"]["detail"]
    assert seen.site.protocols == ["h2"]


@pytest.mark.parametrize(
    ("route", "outcome"),
    [
        (lambda s: (s.head(("content-length", "9")), s.data("short")), "truncated"),
        (lambda s: (s.head(("content-length", "4")), s.data("longer")), b"long"),
        (lambda s: (s.head(("content-length", "many")), s.data("all")), b"all"),
        (lambda s: (s.head(("content-length", "1"), ("content-length", "2")), s.data("x")), "protocol"),
        (lambda s: (s.head(("content-length", "3")), s.data("all", end=False), s.reset(0)), b"all"),
        (lambda s: (s.head(("content-length", "9"), status="304"), s.data("")), b""),
        (lambda s: (s.head(status="103"), s.answer("late")), b"late"),
        (lambda s: (s.head(("Connection", "close"), ("a b", "c")), s.data("sloppy")), b"sloppy"),
        (lambda s: s.head(status="fine", end=True), "protocol"),
        (lambda s: s.head(*[("a", "b")] * 1001, end=True), "too-large"),
        (lambda s: (s.send(frames.PingFrame(0), b"\0\0\1\xee\0\0\0\0\0?"), s.answer("known")), b"known"),
    ],
    ids=range(11),
)
def test_anOddAnswerLeavesTheConnectionAlone(crawl, route, outcome):
    seen = crawl({"/a": route})
    assert seen.outcomes == {"/a": outcome, "/b": b"", "/c": b""}
    assert seen.site.protocols == ["h2"]


def test_aHeaderCannotHoldALineBreak(crawl):
    seen = crawl({"/a": lambda stream: stream.head(("x-note", "a\r\nb: c"), end=True)})
    assert seen.results["/a"].page.headers["x-note"] == "a  b: c"


@pytest.mark.parametrize(
    "server",
    [
        {"greeting": b"HTTP/1.1 400 Bad Request\r\n\r\n"},
        {"greeting": b"", "timeout": 2},
        {"greeting": frames.SettingsFrame(0).serialize() + frames.GoAwayFrame(0, 0, 1).serialize()},
        {"greeting": frames.SettingsFrame(0).serialize() + frames.GoAwayFrame(0, 0, 0).serialize()},
        {"serverSettings": {MAX_STREAMS: 0}},
        {"routes": {"/robots.txt": lambda stream: stream.hangUp()}},
        {"routes": {"/robots.txt": lambda stream: stream.reset(ErrorCodes.PROTOCOL_ERROR)}},
    ],
    ids=["HTTP/1", "silence", "error", "goodbye", "no streams", "hangs up", "resets"],
)
def test_aHostWhoseHTTP2NeverWorksIsCrawledWithout(crawl, server):
    seen = crawl(**{"routes": {}, **server})
    assert [result.page.exchange.protocol for result in seen.written] == ["http/1.1"] * 4


@pytest.mark.parametrize(
    "route",
    [
        lambda stream: stream.reset(ErrorCodes.HTTP_1_1_REQUIRED),
        lambda stream: stream.reset(ErrorCodes.REFUSED_STREAM),
        lambda stream: stream.reset(ErrorCodes.ENHANCE_YOUR_CALM),
        lambda stream: stream.goAway(stream.id, ErrorCodes.ENHANCE_YOUR_CALM),
        lambda stream: stream.send(frames.HeadersFrame(stream.id, b"\xff\xff\xff", flags=["END_HEADERS"])),
        lambda stream: stream.send(frames.PushPromiseFrame(stream.id, 2, flags=["END_HEADERS"])),
        lambda stream: stream.send(*[frames.PingFrame(0)] * 2000),
        lambda stream: stream.hangUp(),
    ],
    ids=["required", "refused", "calm", "error", "compression", "push", "pings", "hangs up"],
)
def test_aPageThatHTTP2CannotGiveCostsNoTry(crawl, route):
    assert crawl({"/c": route}).outcomes == {"/a": b"", "/b": b"", "/c": b"old"}


def test_aLostConnectionDoesNotEndHTTP2(crawl):
    seen = crawl({"*": together(lambda a, b, c: (a.head(), a.hangUp()))})
    assert seen.outcomes == {"/a": "truncated", "/b": b"again", "/c": b"again"}
    assert seen.site.protocols == ["h2", "h2"]


def test_aRetryDoesNotUseAConnectionThatHasGoneSilent(crawl):
    seen = crawl({"*": together(lambda *streams: None)}, timeout=1, retries=1)
    assert set(seen.outcomes.values()) == {b"again"}


def test_aBodyThatIsNotWantedIsStoppedWithItsStream(crawl):
    seen = crawl(
        {"/a": lambda stream: (stream.head(), stream.data("x" * 2000, end=False)), "/c": anchors("d")}, maxSize=1000
    )
    assert (seen.outcomes["/a"], seen.site.protocols) == ("too-large", ["h2"])
    assert waitFor(lambda: seen.site.resets) == [5]


@implementer(IDownloadEndHook)
class Poster:
    def notifyDownloadEnd(self, page):
        if page.depth == 0:
            page.follow("/post", request=Request("POST"))


@pytest.mark.parametrize(
    ("fault", "times"),
    [(lambda stream: stream.hangUp(), 1), (lambda stream: stream.reset(7), 2), (lambda stream: stream.goAway(1), 2)],
    ids=["lost", "refused", "goodbye"],
)
def test_aPOSTIsSentAgainOnlyIfItWasNotProcessed(crawl, fault, times):
    routes = {"/": "", "/post": lambda stream: fault(stream) if stream.count == 1 else stream.answer()}
    assert [path for _, path in crawl(routes, plugins=[Poster()]).site.requests].count("/post") == times
