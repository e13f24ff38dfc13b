"""The dashboard in headless Chromium. Set WALKER_SCREENSHOTS to a folder to keep a picture of each view."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.daemon.support import Client
from tests.support.processes import WALKER, require, walker
from tests.support.servers import anchors, reply

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MOUNTING = """
from twisted.internet import reactor
from twisted.web.resource import Resource
from twisted.web.server import Site
from walker import DaemonResource, WalkerDaemon

daemon, root = WalkerDaemon(reactor, "state", publicOnly=False), Resource()
root.putChild(b"walker", DaemonResource(daemon, "chosen"))
daemon.startService()
print(reactor.listenTCP(0, Site(root), interface="127.0.0.1").getHost().port, flush=True)
reactor.run()
"""


@pytest.fixture(scope="module")
def browser():
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with playwright.sync_playwright() as driver:
        expect.set_options(timeout=60_000)
        yield driver.chromium.launch(executable_path=program, args=[*QUIET, "--no-proxy-server"])


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, a breach of the policy, or a request to another server."""
    with browser.new_context(viewport={"width": 1100, "height": 760}) as context:
        page, troubles, origins = context.new_page(), [], set()
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda line: "Failed to load resource" in line.text or troubles.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else troubles.append(dialog))
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        yield page
    assert (troubles, len(origins)) == ([], 1)


def trickySite(serve, **more):
    escaped = MARKUP.replace("<", "&lt;")
    links = anchors("/docs/a", "/docs/b", "/loop/", "javascript:alert(1)", "/" + "long" * 60, *more)
    home = f'<title>{escaped}</title><p>lantern {escaped}</p>\n<a href="/gone?{escaped}">{escaped}</a>{links}'
    loop = {"*": lambda hit: anchors("loop/") if "loop" in hit.path else reply(status=404)}
    return serve({"/": home, "/docs/a": "<title>First</title>one", "/docs/b": "two", **loop, **more})


def press(page, name, role="button"):
    """Reach a control with the Tab key alone, and press Enter."""
    element = page.get_by_role(role, name=name, exact=True).element_handle(timeout=60_000)
    isBehind = element.evaluate("element => element.compareDocumentPosition(document.activeElement) === 4")
    for _ in range(80):
        if element.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Shift+Tab" if isBehind else "Tab")
    raise AssertionError(f"the keyboard does not reach {name}")


def visit(page, tab, typed=None):
    press(page, tab, "link")
    panel = page.get_by_role("region", name=tab)
    expect(panel).to_be_visible()
    if typed:
        page.keyboard.type(typed + "\n")
    return panel


def sees(page, panel, text, name):
    expect(panel).to_contain_text(text)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "it scrolls sideways"
    assert page.locator("main img, main a[href^=javascript]").count() == 0
    if folder := os.environ.get("WALKER_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{page.viewport_size['width']}.png"))


def browse(page, site):
    sees(page, visit(page, "Findings"), f"line 2: {MARKUP}", "findings")
    sees(page, visit(page, "Changes"), f"Changed (1){site.url}docs/b", "changes")
    tree = visit(page, "Site tree")
    tree.locator("summary", has_text="docs").press("Enter")
    sees(page, tree, "a First", "tree")
    sees(page, visit(page, "Traps"), f"{site.url}loop/loop/", "traps")
    sees(page, visit(page, "Search", "lantern"), f"lantern {MARKUP}", "search")
    expect(page.locator("mark")).to_have_text("lantern")
    sees(page, visit(page, "Why", site.url + "docs/a"), "200, 'First'", "why")
    sees(page, visit(page, "Progress"), "404: 2", "progress")


def test_a_crawl_is_started_watched_and_browsed_by_keyboard(page, shared, serve):
    release = threading.Event()
    site = trickySite(serve, **{"/slow": lambda hit: release.wait(120) and "late"})
    page.goto(shared.url)
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    sees(page, page.get_by_role("alert"), "not the token", "signin")
    page.get_by_label("Token").fill(shared.token)
    press(page, "Sign in")
    page.get_by_label("URLs to crawl").fill("ftp://site.test/")
    assert page.evaluate("document.cookie") == ""
    page.get_by_text("Options").press("Enter")
    press(page, "Start crawl")
    sees(page, page.get_by_role("alert"), "not an http or https URL", "start")
    page.get_by_label("URLs to crawl").fill(site.url)
    page.get_by_label("Name").fill("tricky")
    press(page, "Start crawl")

    state = page.get_by_role("status").first
    expect(page.locator(".chart rect[data-kind='4xx']").first).to_be_visible()
    for button, reached in (("Pause", "paused"), ("Resume", "running"), ("Stop", "stopped")):
        press(page, button)
        expect(state).to_have_text(reached)
    release.set()
    press(page, "Resume")
    expect(state).to_have_text("finished")
    site.routes["/docs/b"] = "rewritten"
    with page.expect_response("**/refresh"):
        press(page, "Crawl again")
    shared.ended("tricky")
    browse(page, site)

    press(page, "walker", "link")
    sees(page, page.get_by_role("region", name="Crawls"), "tricky", "crawls")
    press(page, site.url, "link")
    press(page, "Delete")
    expect(page.get_by_text("There is no crawl yet.")).to_be_visible()
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()


def test_walker_serve_shows_a_crawl_file_read_only_on_a_phone(page, serve):
    site = trickySite(serve)
    walker("crawl", site.url, "--store", "site.db")
    site.routes["/docs/b"] = "rewritten"
    walker("crawl", site.url, "--store", "site.db", "--refresh")
    before = Path("site.db").read_bytes()
    page.set_viewport_size({"width": 360, "height": 740})
    environment = {**os.environ, "WALKER_TOKEN": ""}
    with subprocess.Popen([WALKER, "serve", "site.db"], stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            link = re.search(r"http://127.0.0.1:(\d+)/#token=(\S+)", process.stderr.readline())
            page.goto(link[0])
            browse(page, site)
            assert page.get_by_role("button").all_inner_texts() == ["Sign out"]
            client = Client(int(link[1]), link[2])
            changes = [("POST", "/api/crawls"), ("DELETE", "/api/crawls/site"), ("POST", "/api/crawls/site/refresh")]
            assert {client.request(*change).status for change in changes} == {403}
            assert client.request("GET", "/api/crawls", Authorization=None).status == 401
            page.close()
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, Path("site.db").read_bytes() == before) == (0, True)


def test_it_works_mounted_in_another_site(page, serve):
    site = serve({"/": "home"})
    with subprocess.Popen([sys.executable, "-c", MOUNTING], stdout=subprocess.PIPE) as process:
        try:
            client = Client(int(process.stdout.readline()), "chosen", "/walker")
            client.ended(client.start(site.url))
            assert client.request("POST", "/api/crawls", b" " * 2_000_000).status == 413
            page.goto(client.url[:-1] + "#token=chosen")
            expect(page.get_by_role("link", name=site.url)).to_be_visible()
            assert [cookie["path"] for cookie in page.context.cookies()] == ["/walker"]
            page.close()
        finally:
            process.terminate()
