"""One client-rendered site, crawled once in Chromium."""

import pytest

from tests.render.support import browserProcesses, data, javascript, render, running
from tests.support.servers import anchors, reply, silence
from walker.render.renderer import Renderer

pytestmark = pytest.mark.slow

SHELL = '<!doctype html><title>Loading</title><div id="root"></div><script src="/app.js"></script>'
APPLICATION = """
const root = document.getElementById("root");
const routes = {
  "/": () => history.replaceState(null, "", "/home"),
  "/old": () => location.replace("/new#top"),
  "/later": () => setTimeout(() => (location.href = "/moved"), 500),
  "/polling": () => fetch("/endless"),
  "/spin": () => { for (;;); },
  "/list": () => history.replaceState(null, "", "?session=" + Math.random()),
  "/folder/": () => { history.replaceState(null, "", "/folder"); root.innerHTML = '<a href="beside">b</a>'; },
  "/shadow": () => {
    root.innerHTML = '<a slot="s" href="/slotted">slotted</a><b id="unslotted">unshown</b>';
    root.attachShadow({ mode: "open" }).innerHTML = '<p id="outer">before <slot name="s"></slot> after</p><div></div>';
    const inner = root.shadowRoot.querySelector("div").attachShadow({ mode: "open" });
    setTimeout(() => (inner.innerHTML = '<a href="/deep">deep</a>'), 300);
  },
  "/framed": () => (root.innerHTML = '<iframe src="/frames/one"></iframe><iframe src="/frames/missing"></iframe>'),
};
routes[location.pathname]?.();
document.title = "Route " + location.pathname;
fetch("/menu.json").then((answer) => answer.json()).then((menu) => {
  const links = menu.map((path) => `<a href="${path}">${path}</a>`).join(" ");
  document.body.insertAdjacentHTML("beforeend", `<nav id="menu">${links}</nav><p>Made for ${location.pathname}</p>`);
});
"""
MENU = ["/home", "/about", "/old", "/later", "/spin", "/polling", "/list", "/folder/", "/shadow", "/framed"]
FOUND = ["/", "/new", "/moved", "/beside", "/slotted", "/deep", "/frames/one", "/frames/missing", "/frames/two"]


@pytest.fixture(scope="module")
def site(serveModule):
    return serveModule(
        {
            "*": SHELL,
            "/app.js": javascript(APPLICATION + "//" + "x" * 2**20),
            "/menu.json": data(MENU),
            "/endless": silence,
            "/frames/one": running("link('two'); show('in a frame')", '<title>Frame</title><i id="framed"></i>'),
            "/frames/missing": reply(anchors("/from-an-error-page"), 404),
        }
    )


@pytest.fixture(scope="module")
def seen(site):
    return render(site.url, renderer=Renderer(tabs=3), timeout=8, keepBodies=False)


def testEachRouteIsFoundOnce(seen):
    assert sorted(seen.results) == sorted(MENU + FOUND)
    assert sorted(path for path, result in seen.results.items() if result.error) == ["/frames/missing", "/spin"]


def testEachDocumentAndTheBundleAreDownloadedOnce(site, seen):
    assert {path for path, count in site.counts.items() if count > 1} <= {"/menu.json", "/frames/missing"}
    assert set(site.paths) == {*MENU, *FOUND, "/app.js", "/menu.json", "/endless"}


def testHooksSeeWhatScriptsMade(seen):
    page = seen.results["/about"].page
    assert (page.status, page.title, page.anchors) == (200, "Route /about", {"root", "menu"})
    assert page.text.endswith("Made for /about")
    assert [link.text for link in page.links if link.kind == "link"] == MENU
    assert (page.extra["bodyAsSent"], page.size, page.extra["settled"]) == (SHELL.encode(), len(SHELL), True)


@pytest.mark.parametrize(("path", "destination"), [("/", "/home"), ("/old", "/new#top"), ("/later", "/moved")])
def testNavigationByScriptIsARedirect(site, seen, path, destination):
    source, arrival = seen.records[path], seen.records[destination.partition("#")[0]]
    assert (source["status"], source["location"]) == (302, site.origin + destination)
    assert (arrival["kind"], arrival["depth"], arrival["status"]) == ("redirect", source["depth"], 200)


def testRouterThatTidiesItsAddressHasNotMoved(seen):
    assert seen.records["/list"]["status"] == seen.records["/folder/"]["status"] == 200


def testShadowRootsReadAsTheyAreShown(seen):
    page = seen.results["/shadow"].page
    assert page.text.startswith("before slotted after\ndeep\n")
    assert "unshown" not in page.text
    assert {"outer", "unslotted"} <= page.anchors


def testFramesArePartOfThePage(site, seen):
    page = seen.results["/framed"].page
    assert site.origin + "/frames/two" in page.links.urls
    assert ("in a frame" in page.text, len(page.css("#framed")), page.title) == (True, 1, "Route /framed")
    assert ("root" in page.anchors, "framed" in page.anchors) == (True, False)


def testSpinningPageHasARecordThatSaysSo(seen):
    record = seen.records["/spin"]
    assert (record["status"], record["error"]) == (200, "timeout")
    assert record["detail"] == "not rendered: a script kept the page busy for over 8 s"


def testLongPollDoesNotLoseThePage(site, seen):
    page = seen.results["/polling"].page
    assert (page.title, page.extra["settled"]) == ("Route /polling", False)
    assert list(page.extra["failedRequests"]) == [site.origin + "/endless"]


def testNoBrowserOutlivesTheCrawl(seen):
    assert browserProcesses() == {}
