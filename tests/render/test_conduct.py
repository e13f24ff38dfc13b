"""What pages may and may not make the browser do. Each page here is a target of one crawl."""

import gzip
import socket

import pytest

from tests.render.support import data, javascript, render, running
from tests.support.servers import redirect, reply

pytestmark = pytest.mark.slow

ECHO = "fetch('/echo').then((answer) => answer.json()).then(show)"
STORING = "show(localStorage.a + ' ' + sessionStorage.a); localStorage.a = sessionStorage.a = 1"


def echo(hit):
    return data(hit.headers.get("cookie", ""))


@pytest.fixture(scope="module")
def other(serveModule):
    """Out of scope, and on another site when it is called localhost."""
    shared = {"Access_Control_Allow_Origin": "*", "Access_Control_Allow_Headers": "*"}
    return serveModule(
        {
            "/robots.txt": reply("User-agent: *\nDisallow: /private", type="text/plain"),
            "/latest.js": redirect("/v2/main.js", 302, **shared),
            "/v2/main.js": javascript("import word from './word.js'; show(word)", **shared),
            "/v2/word.js": javascript(gzip.compress(b"export default 'imported'"), Content_Encoding="gzip", **shared),
            "/query": lambda hit: data(hit.body.decode(), **shared),
            "/unshared": data("secret"),
            "/sideways.js": redirect("/private.js", 302),
            "/frame": running("show('from another origin')"),
        }
    )


@pytest.fixture(scope="module")
def trap(serveModule):
    """Nothing may connect to this."""
    return serveModule({})


@pytest.fixture(scope="module")
def datagrams():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="module")
def pages(other, trap, datagrams):
    return {
        "/modules": running("", f'<script type="module" src="http://localhost:{other.port}/latest.js"></script>'),
        "/cors": running(f"""
            fetch("{other.origin}/query", {{method: "POST", headers: {{"X-Kind": "q"}}, body: "né"}})
              .then((answer) => answer.json()).then(show)
              .then(() => fetch("{other.origin}/unshared")).then(() => show("read"), () => show("refused"))"""),
        "/limited": running(
            "", f'<script src="{other.origin}/sideways.js"></script><script src="/large.js"></script>whole'
        ),
        "/heavy": running(
            "const image = new Image(); image.onload = () => show('drawn'); image.src = '/no/2.png'",
            """<link rel=icon href=/no/icon.png><link rel=prefetch href=/no/next.js as=script>
            <style>@font-face {font-family: f; src: url(/no/font.woff)} body {font-family: f}</style>
            <img src=/no/1.png><video autoplay src=/no/film.mp4></video>""",
        ),
        "/pushy": running(
            """alert("a"); show(confirm("b") + " " + prompt("c") + " " + open("/no/popup"));
            for (const form of document.forms) form.submit();
            navigator.sendBeacon("/no/beacon"); fetch("/no/thing", {method: "DELETE"});
            Object.assign(document.createElement("a"), {href: "/no/file", download: "f"}).click();
            onbeforeunload = (event) => event.preventDefault()""",
            "<form action=/no/get><input name=attributes><input name=childNodes></form><form method=post></form>",
        ),
        "/escaping": running(
            f"""new WebSocket("ws://127.0.0.1:{trap.port}/");
            new Worker(URL.createObjectURL(new Blob(['new WebSocket("ws://localhost:{trap.port}/")'])));
            navigator.serviceWorker.register("/no/service.js");
            const peer = new RTCPeerConnection({{iceServers: [
              {{urls: "stun:127.0.0.1:{datagrams.getsockname()[1]}"}},
              {{urls: "turn:127.0.0.1:{trap.port}?transport=tcp", username: "u", credential: "c"}}]}});
            peer.createDataChannel("d");
            peer.setLocalDescription().then(() => setTimeout(show, 700, "tried"))""",
            f"""<link rel=preconnect href="{trap.origin}"><iframe src="http://localhost:{trap.port}/"></iframe>
            <script type=speculationrules>{{"prefetch": [{{"urls": ["{trap.origin}/"]}}],
              "prerender": [{{"urls": ["/no/prerendered"]}}]}}</script>""",
        ),
        "/linking": running("link('/leaving')"),
        "/working": running("new Worker('/worker.js').onmessage = (event) => show(event.data)"),
        "/frames": running(
            "",
            f"""<iframe src="{other.origin}/frame"></iframe>
            <iframe sandbox=allow-scripts srcdoc="<body><script src=/write.js></script>"></iframe>""",
        ),
        "/cookies": reply(
            running(f"show(/token=\\w+/.exec(document.cookie) + ' ' + /session/.test(document.cookie));"
                    f"document.cookie = 'mine=1'; {ECHO}"),
            Set_Cookie=["token=abc", "session=s; HttpOnly"],
        ),
        "/challenge": lambda hit: (
            "passed" if "proof=1" in hit.headers.get("cookie", "")
            else running("document.cookie = 'proof=1'; location.reload()")
        ),
        "/reloading": running("sessionStorage.done ? show('again') : (sessionStorage.done = 1, location.reload())"),
        "/restless": running("location.reload()"),
        "/refreshing": '<meta http-equiv=refresh content="0; url=/refreshed">stay',
        "/blanking": running("location = 'about:blank'", "as sent"),
        "/closing": running("close(); show('open')"),
        "/returning": running("show('here'); history.back()"),
        "/trickling": running("let n = 0; (function more() { link('#' + n); if (++n < 6) setTimeout(more, 1000) })()"),
        "/ticking": running("setInterval(() => (clock.textContent = Date.now()), 20)", "<p id=clock>"),
        "/legacy": reply(running("show('Привет'); link('/q?ж')").encode("cp1251"), type="text/html;charset=cp1251"),
        "/beyond": reply(running("show('é \\u65e5\\ud800')").encode("cp1252"), type="text/html;charset=latin1"),
        "/markup": running("show('<a href=\"/no/text\">&amp;'); JSON.stringify = Array.from = null"),
        "/growing": running("show('x'.repeat(200000))"),
        **{
            f"/storage{number}": running(STORING)
            for number in range(3)
        },
    }  # fmt: skip


@pytest.fixture(scope="module")
def site(serveModule, pages, trap):
    return serveModule(
        {
            **pages,
            "/echo": echo,
            "/leaving": running(f"location = '{trap.url}'"),
            "/large.js": javascript("show('large');" + " " * 100_000),
            "/worker.js": javascript(
                "fetch('/word').then((answer) => answer.json()).then((word) => postMessage(word))"
            ),
            "/word": data("worked"),
            "/write.js": javascript("document.body.append('sandboxed')"),
        }
    )


@pytest.fixture(scope="module")
def seen(site, pages):
    targets = [site.origin + path for path in pages]
    return render(*targets, auth="me:secret", userAgent="tester/1", maxSize=100_000, perHost=2)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("/modules", "imported"),
        ("/cors", "né\nrefused"),
        ("/limited", "whole"),
        ("/heavy", "drawn"),
        ("/pushy", "false null null"),
        ("/escaping", "tried"),
        ("/working", "worked"),
        ("/frames", "sandboxed"),
        ("/challenge", "passed"),
        ("/reloading", "again"),
        ("/refreshing", "stay"),
        ("/blanking", "as sent"),
        ("/closing", "open"),
        ("/legacy", "Привет\nlink"),
        ("/beyond", "é 日\ufffd"),
        ("/markup", '<a href="/no/text">&amp;'),
        *((f"/storage{number}", "undefined undefined") for number in range(3)),
    ],
)
def testText(seen, path, text):
    result = seen.results[path]
    assert (result.error, result.page.status, result.page.text) == (None, 200, text)


def testNothingNeedlessIsLoadedOrSubmitted(site, seen):
    assert [path for path in site.paths if path.startswith("/no/") or "favicon" in path] == []
    assert {hit.method for hit in site.hits} == {"GET"}


def testBrowserHasNoNetworkOfItsOwn(seen, trap, datagrams):
    assert trap.connections == 0
    with pytest.raises(BlockingIOError):
        datagrams.recv(1)


def testScopeGovernsNavigations(seen, trap):
    assert (seen.records["/leaving"]["location"], seen.reasons[trap.url]) == (trap.url, "scope")


def testScopeGovernsFrames(other, seen):
    assert "/frame" not in other.paths


def testRobotsAndTheSizeLimitHold(site, other, seen):
    assert "/private.js" not in other.paths
    assert seen.results["/limited"].page.extra["failedRequests"] == {
        other.origin + "/private.js": "robots.txt line 2: Disallow: /private",
        site.origin + "/large.js": "the body is over the limit of 100,000 bytes",
    }
    assert seen.records["/growing"]["error"] == "too-large"


def testPasswordGoesToTheTargetsOnly(site, other, seen):
    assert all("authorization" in hit.headers for hit in site.hits)
    assert not any("authorization" in hit.headers for hit in other.hits)
    assert {hit.headers["user-agent"] for hit in site.hits + other.hits} == {"tester/1"}


def testScriptsShareTheCrawlsCookies(seen):
    readable, sent = seen.results["/cookies"].page.text.split("\n")
    assert readable == "token=abc false"
    assert {"token=abc", "session=s", "mine=1"} <= set(sent.split("; "))


def testReloadIsDownloadedOnlyForNewCookies(site, seen):
    assert [site.counts[path] for path in ("/challenge", "/reloading", "/restless")] == [2, 1, 1]
    assert seen.records["/restless"]["error"] == "redirect-loop"


def testMetaRefreshStaysALink(seen):
    assert seen.records["/refreshed"]["kind"] == "link"


def testPageThatNeverSettlesIsTakenAsItIs(seen):
    page = seen.results["/ticking"].page
    assert (page.text.isdigit(), page.extra["settled"]) == (True, False)


def testPageThatGoesBackIsKept(seen):
    assert (seen.records["/returning"]["status"], seen.records["/returning"]["error"]) == (200, None)


def testPageIsWaitedForWhileItMakesLinks(seen):
    assert len(seen.results["/trickling"].page.links) == 6


def testQueryKeepsThePagesEncoding(seen):
    assert "/q?%E6" in seen.results
