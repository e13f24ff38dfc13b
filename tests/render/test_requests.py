"""The crawl's settings hold for the browser's requests."""

import ssl
import time
from itertools import pairwise

import pytest
import trustme
from zope.interface import implementer

from tests.render.support import data, javascript, render, requireBrowser, running
from tests.support.crawling import crawl
from tests.support.servers import anchors, redirect, reply, silence
from walker import Page
from walker.interfaces import ICollector, ICollectorWrapper
from walker.render.renderer import Renderer

pytestmark = pytest.mark.slow


def fetching(count):
    requests = f"Array.from({{length: {count}}}, (_, n) => fetch(`/data?${{location.pathname}}${{n}}`))"
    return running(f"Promise.all({requests}).then((answers) => show(answers.length))")


def testPerHostLimitHoldsOverPagesAndTheirRequests(serve):
    def slowly(answer):
        return lambda hit: time.sleep(0.02) or answer

    site = serve({"*": slowly(data(1)), **{f"/{number}": slowly(fetching(6)) for number in range(4)}})
    seen = render(*(f"{site.url}{number}" for number in range(4)), perHost=2)
    assert [result.page.text for result in seen.written] == ["6"] * 4
    assert max(hit.open for hit in site.hits) == 2


def testDelayHoldsAndDoesNotCountAgainstTheTimeout(serve):
    site = serve({"/": fetching(12), "*": data(1)})
    seen = render(site.url, delay=0.3, timeout=3, perHost=1)
    assert seen.results["/"].page.text == "12"
    assert sum(later.at - earlier.at for earlier, later in pairwise(site.hits)) > 12 * 0.3


def testRetryAfterOnAScriptsRequestPausesTheHost(serve):
    script = running("fetch('/busy').then(() => fetch('/next')).then((answer) => show(answer.status))")
    site = serve({"/": script, "/busy": reply(status=429, Retry_After=2), "/next": data(1)})
    assert render(site.url).results["/"].page.text == "200"
    assert site.hit("/next").at - site.hit("/busy").at > 1.9


def testSignInAndPrivateCertificateHold(serve):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    form = "<form method=post><input type=password name=word></form>"
    routes = {
        "/login": lambda hit: redirect("/done", 303, Set_Cookie="user=me") if hit.body == b"word=w" else form,
        "/": running("fetch('/who').then((answer) => answer.json()).then((who) => show(`${who} ${document.cookie}`))"),
        "/who": lambda hit: data(hit.headers.get("cookie"), Set_Cookie="seen=1"),
    }
    site = serve(routes, tls=tls)
    seen = render(site.url, caFile="ca.pem", login=site.url + "login", loginFields={"word": "w"})
    assert seen.results["/"].page.text == "user=me user=me; seen=1"


def testProxyCarriesTheBrowsersRequests(serve):
    origin = serve({})
    proxy = serve(
        {origin.url: "<body><script src=/a.js></script>", origin.url + "a.js": javascript("document.write(1)")}
    )
    assert render(origin.url, proxy=proxy.origin).results["/"].page.text == "1"
    assert origin.connections == 0


def testPublicOnlyHolds(serve):
    @implementer(ICollectorWrapper, ICollector)
    class PublicPage:
        def wrapCollector(self, collector):
            self.inner = collector
            return self

        def collect(self, visit):
            if visit.kind == "target":
                return Page(visit.url, body=running(f"fetch('{private.url}data').catch(() => show('failed'))"))
            return self.inner.collect(visit)

    private = serve({})
    page = render(private.url, plugins=[PublicPage()], publicOnly=True, ignoreRobots=True).results["/"].page
    assert (page.text, private.connections) == ("failed", 0)
    assert "--public-only" in page.extra["failedRequests"][private.url + "data"]


def testWaitForASelector(serve):
    requireBrowser()
    late = "setTimeout(() => { link('/late'); document.body.id = 'ready' }, 3100)"
    site = serve({"/": running(late + "; fetch('/endless')"), "/endless": silence, "/late": reply(type="text/plain")})
    site.routes["/never"] = running("")
    seen = crawl(site.url, site.url + "never", plugins=[Renderer(waitFor="#ready")], timeout=6)
    assert seen.records["/late"]["parent"] == site.url
    assert seen.records["/never"]["detail"] == "not rendered: nothing matched #ready within 6 s"


def test_theBrowserWaitsOutARetryAfter(serve):
    page = running("fetch('/busy').then(() => fetch('/next')).then(() => show('done'))")
    site = serve({"/": page, "/busy": reply(status=429, Retry_After=1), "/next": "ok"})
    render(site.url)
    assert site.hit("/next").at - site.hit("/busy").at > 0.9


def testAPageThatAScriptLeavesKeepsItsLinks(serve):
    site = serve(
        {
            "/": anchors("thanks", "leaving", "renamed"),
            "/thanks": running("show('Thank you'); link('/a'); location = '/setup.zip'"),
            "/leaving": running("link('/b?utm=1'); location = '/get?id=1'", "<a href=/x data-method=delete>x</a>"),
            "/renamed": running("link('/c'); history.replaceState(null, '', '/nowhere')"),
            "/nowhere": reply("", 404),
            "*": reply("file", type="application/zip"),
        }
    )
    seen = render(site.url, stripParams=["utm"])
    found = {path: (record["status"], record["depth"]) for path, record in seen.records.items()}
    assert found == {
        "/": (200, 0),
        "/thanks": (200, 1),
        "/leaving": (302, 1),
        "/renamed": (302, 1),
        "/nowhere": (404, 1),
        "/get?id=1": (200, 1),
        "/setup.zip": (200, 2),
        "/a": (200, 2),
        "/b": (200, 2),
        "/c": (200, 2),
    }
    assert seen.results["/thanks"].page.text.startswith("Thank you")
    assert seen.reasons == {"/x": "action"}


def testAPassingFailureCostsNoContentAndALastingOneIsRetriedOnlyOnce(serve):
    page = running("fetch('/broken').then(() => fetch('/word')).then((got) => got.json()).then(show)", anchors("two"))
    site = serve({"/": page, "/two": page, "/broken": reply(status=500)})
    site.routes["/word"] = lambda hit: reply(status=500) if hit.count == 1 else data("whole")
    seen = render(site.url, retries=1)
    assert [result.page.text.split()[-1] for result in seen.results.values()] == ["whole", "whole"]
    assert site.counts["/broken"] == 3
