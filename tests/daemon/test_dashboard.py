"""The dashboard in headless Chromium. Set WALKER_SCREENSHOTS to a folder to keep a picture of each view."""

import json
import os
import re
import shutil
import signal
import sqlite3
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
import trustme

from tests.daemon.support import Client, Daemon, manyPages
from tests.support.processes import WALKER, require, waitFor, walker
from tests.support.servers import anchors, redirect, reply

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.slow

PATIENCE = 60_000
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
        expect.set_options(timeout=PATIENCE)
        yield driver.chromium.launch(executable_path=program, args=[*QUIET, "--no-proxy-server"])


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def shared(tmp_path_factory, authority):
    """One daemon for every test, which trusts `authority`."""
    folder = tmp_path_factory.mktemp("daemon")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    started = Daemon(folder, "--ca-file", "ca.pem", env={"no_proxy": "*"})
    yield started
    started.end()


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, a breach of the policy, or a request to another server."""
    with browser.new_context(viewport={"width": 1100, "height": 760}) as context:
        context.set_default_timeout(PATIENCE)
        page, troubles, origins = context.new_page(), [], set()
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda line: "Failed to load resource" in line.text or troubles.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else troubles.append(dialog))
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        yield page
    assert (troubles, len(origins)) == ([], 1)


@pytest.fixture
def signedIn(page, shared):
    """Opens an address of the dashboard, and returns its panel."""
    page.request.post(shared.url + "signin", form={"token": shared.token})

    def open(address=""):
        page.goto(f"{shared.url}#/{address}")
        return page.locator("main > section").last

    yield open
    for crawl in shared.get("/api/crawls")["crawls"]:
        shared.request("DELETE", f"/api/crawls/{crawl['id']}")


def trickySite(serve, **more):
    escaped = MARKUP.replace("<", "&lt;")
    links = anchors(
        "/docs/a", "/docs/b", "/old", "/案内.html", "/loop/", "javascript:alert(1)", "/" + "long" * 60, *more
    )
    home = f'<title>{escaped}</title><p>lantern {escaped}</p>\n<a href="/gone?{escaped}">{escaped}</a>{links}'
    return serve(
        {
            "/": f'<meta charset="utf-8">{home}<img src="/logo.png" alt=""><a href="/docs/a#part">part</a>',
            "/docs/a": '<title>First</title><meta name="description" content="The first one"><p id="part">one',
            "/docs/b": "<p>A ticket costs 25 euros today",
            "/old": redirect("/docs/a"),
            "/%E6%A1%88%E5%86%85.html": "<title>Guide</title>a guide",
            "/logo.png": reply("png", type="image/png"),
            "*": lambda hit: anchors("loop/") if "loop" in hit.path else reply(status=404),
            **more,
        }
    )


def edit(site):
    site.routes["/docs/b"] = "<p>A ticket costs 35 euros today"
    site.routes["/docs/a"] = site.routes["/docs/a"].replace(' id="part"', "")
    site.routes["/logo.png"] = reply(status=404)


def held(release, answer="late"):
    return lambda hit: release.wait(120) and answer


def press(page, name, role="button"):
    """Reach a control with the Tab key alone, and press Enter."""
    element = page.get_by_role(role, name=name, exact=True).first.element_handle()
    isBehind = element.evaluate("element => element.compareDocumentPosition(document.activeElement) === 4")
    for _ in range(80):
        if element.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Shift+Tab" if isBehind else "Tab")
    raise AssertionError(f"the keyboard does not reach {name}")


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def visit(page, tab, typed=None):
    press(page, tab, "link")
    panel = page.get_by_role("region", name=tab)
    expect(panel).to_be_visible()
    if typed:
        page.keyboard.type(typed + "\n")
    return panel


def stateIn(page):
    return page.get_by_role("status").first


def sees(page, panel, text, name):
    expect(panel).to_contain_text(text)
    expect(page.get_by_text("Working…")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "it scrolls sideways"
    assert page.locator("main img, main a[href^=javascript]").count() == 0
    if folder := os.environ.get("WALKER_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{page.viewport_size['width']}.png"), full_page=True)


def browse(page, site):
    """Every view of `trickySite`, after its `edit`."""
    overview = visit(page, "Overview")
    sees(page, overview.get_by_role("group", name="Broken now"), "4 broken2 new since run 1", "overview")
    assert overview.locator(".runs").evaluate("table => table.scrollWidth <= table.clientWidth")
    expect(overview.get_by_role("group", name="Since the last run")).to_contain_text("35")
    expect(overview.get_by_role("img", name="Broken links in each run: 2, 4")).to_be_visible()
    sees(page, visit(page, "Findings"), f"line 2: {MARKUP}", "findings")
    audit = visit(page, "Audit")
    sees(page, audit, "title-missing", "audit")
    press(page, "title-missing", "link")
    sees(page, audit, "/docs/b", "audit-rule")
    changes = visit(page, "Changes")
    sees(page, changes, "Before A ticket costs 25 euros todayAfter A ticket costs 35 euros today", "changes")
    for broken in ("/docs/a#part", "/logo.png"):
        expect(changes).to_contain_text(f"broken {broken}")
    sees(page, visit(page, "Pages"), "/案内.html200Guide", "pages")
    press(page, "/old", "link")
    detail = page.get_by_role("region", name="Look up")
    sees(page, detail, "Redirects to/docs/a 200", "redirect")
    press(page, "/docs/a", "link")
    sees(page, detail, "DescriptionThe first one", "page")
    expect(detail.get_by_role("group", name="Inlinks")).to_contain_text("/docs/a#part")
    expect(detail.get_by_role("group", name="Findings about this URL")).to_contain_text("dead-anchor")
    detail = visit(page, "Look up")
    expect(detail).to_contain_text("See what a URL answered")  # the view that it replaces has the same name and form
    page.get_by_label("URL or path").fill("/docs/b")
    press(page, "Look up")
    past = detail.get_by_role("group", name="History")
    sees(page, past, "Before A ticket costs 25 euros todayAfter A ticket costs 35 euros today", "history")
    expect(detail.get_by_role("group", name="Text", exact=True)).to_contain_text("A ticket costs 35 euros today")
    past.get_by_text("The text in run 1").press("Enter")
    expect(past.get_by_role("region", name="The text in run 1")).to_have_text("A ticket costs 25 euros today")
    tree = visit(page, "Site tree")
    press(page, "docs/", "link")
    sees(page, tree, "a First", "tree")
    sees(page, visit(page, "Skipped"), "/loop/loop/", "skipped")
    sees(page, visit(page, "Search", "lantern"), f"lantern {MARKUP}", "search")
    expect(page.locator("mark")).to_have_text("lantern")
    sees(page, visit(page, "Look up", "/logo.png"), "404 (requested by the link check", "image")
    sees(page, visit(page, "Progress"), "404: 2", "progress")


def test_a_crawl_is_started_watched_and_browsed_by_keyboard(page, shared, serve):
    release = threading.Event()
    site = trickySite(serve, **{"/slow": held(release)})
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
    page.get_by_label("Name", exact=True).fill("tricky")
    press(page, "Start crawl")

    visit(page, "Progress")
    expect(page.locator(".chart rect[data-kind='4xx']").first).to_be_visible()
    for button, reached in (("Pause", "paused"), ("Resume", "running"), ("Stop", "stopped")):
        press(page, button)
        expect(stateIn(page)).to_have_text(reached)
    release.set()
    press(page, "Resume")
    expect(stateIn(page)).to_have_text("finished")
    edit(site)
    with page.expect_response("**/refresh"):
        press(page, "Crawl again")
    shared.ended("tricky")
    browse(page, site)

    press(page, "walker", "link")
    sees(page, page.get_by_role("region", name="Crawls"), "4 broken, 2 new", "crawls")
    press(page, site.url, "link")
    sees(page, visit(page, "Settings"), "Repeat every", "settings")
    press(page, "Delete")
    expect(page.get_by_text("There is no crawl yet.")).to_be_visible()
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()


def contentsOf(store):
    """All that a crawl file holds, but for the reports and notes that it keeps to save making them again."""
    with closing(sqlite3.connect(store)) as database:
        return [row for row in database.iterdump() if not re.match(r'INSERT INTO "(\w+_reports|site_notes)"', row)]


def test_walker_serve_shows_a_crawl_file_read_only_on_a_dark_phone(page, serve):
    site = trickySite(serve)
    walker("check", site.url, "--store", "site.db")
    edit(site)
    walker("check", site.url, "--store", "site.db")
    before = contentsOf("site.db")
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    environment = {**os.environ, "WALKER_TOKEN": ""}
    with subprocess.Popen([WALKER, "serve", "site.db"], stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            link = re.search(r"http://127.0.0.1:(\d+)/#token=(\S+)", process.stderr.readline())
            page.goto(link[0])
            browse(page, site)
            assert page.get_by_role("button").all_inner_texts() == ["Sign out"]
            client = Client(int(link[1]), link[2])
            changes = [("POST", "/api/crawls"), ("POST", "/api/crawls/site/refresh")]
            changes += [(method, "/api/crawls/site") for method in ("DELETE", "PATCH")]
            assert {client.request(*change).status for change in changes} == {403}
            assert client.request("GET", "/api/crawls", Authorization=None).status == 401
            page.close()
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, contentsOf("site.db")) == (0, before)


def test_reports_follow_the_crawl_and_say_what_they_have_not_seen(page, shared, signedIn, serve):
    release, elsewhere = threading.Event(), serve({}, host="127.0.0.2")
    site = serve({"/": "<p>lanterns of home</p>" + anchors("/slow"), "/slow": "soon"})
    id = shared.start(site.url, check=True)
    shared.ended(id)
    site.routes["/slow"] = held(release, anchors(elsewhere.url + "gone"))
    shared.tell(id, "refresh")
    for address, words in {
        "diff": "No change was found in what could be compared",
        "search?q=zebra": "None of the pages that were read says that",
        "search?q=lanterns+home+zebra": "These are the nearest",
        "skipped": "not finished",
        "audit": "This audit is partial",
        "pages": "not finished",
        "findings": "Only part of the site has been checked",
    }.items():
        expect(panel := signedIn(f"{id}/{address}")).to_contain_text(words)
    release.set()
    expect(panel).to_contain_text(f"broken new {elsewhere.url}gone")
    expect(stateIn(page)).to_have_text("finished")
    expect(panel).not_to_contain_text("partial")


def test_a_limit_is_shown_and_raised_and_targets_tell_their_fate(page, shared, signedIn, serve):
    robots = reply("User-agent: *\nDisallow: /private", type="text/plain")
    site = serve({**manyPages(9), "/robots.txt": robots, "/extra": "extra"})
    id = shared.start(site.url, max_pages=3)
    panel = signedIn(f"{id}/settings")
    sees(page, stateIn(page), "finished, at its limit", "limit")

    def add(url, outcome):
        page.get_by_label("URLs to add").fill(url)
        click(page, "Add targets")
        expect(panel).to_contain_text(outcome)
        assert "sec ret" not in page.content() and "secret" not in page.content()

    add(site.url + "extra", "/extra: not fetched, since the crawl is at its limit")
    page.get_by_label("Page limit").fill("1,000")
    click(page, "Save")
    expect(panel).to_contain_text("/extra: fetched (200)")
    expect(stateIn(page)).to_have_text("finished")
    assert (len(site.paths), len(shared.get(f"/api/crawls/{id}/runs")["runs"])) == (11, 1)
    add(site.url.replace("//", "//ann:sec ret@") + "private", "/private: not fetched (skipped for robots")
    add(site.url.replace("//", "//ann:x#secret@"), "seems to have a password")


def test_a_schedule_has_units_and_resume_keeps_it(page, shared, signedIn, serve):
    site = serve({"/": "home"})
    id = shared.start(site.url, every="24h")
    shared.ended(id)
    signedIn(f"{id}/settings")
    box, unit = page.get_by_label("Repeat every", exact=True), page.get_by_label("Unit of repeat every")
    assert (box.input_value(), unit.input_value()) == ("24", "hours")
    for typed, seconds in {"12": 43_200, "1 day": 86_400, "90 min": 5400, "48h": 172_800}.items():
        box.fill(typed)
        click(page, "Save")
        expect(page.get_by_text("Saved.")).to_be_visible()
        assert shared.crawl(id)["options"]["every"] == seconds
    expect(page.locator("main")).to_contain_text("every 2 days")
    due = shared.crawl(id)["next_run_at"]
    for button, reached in (("Stop", "stopped"), ("Resume", "finished")):
        click(page, button)
        expect(stateIn(page)).to_have_text(reached)
    assert (shared.crawl(id)["next_run_at"], site.counts["/"]) == (due, 1)


def test_a_double_click_is_one_command_and_crawl_again_starts_over(page, shared, signedIn, serve):
    release, commands = threading.Event(), []
    site = serve({"/": anchors("/slow"), "/slow": held(release)})
    signedIn(shared.start(site.url))
    waitFor(lambda: "/slow" in site.paths)
    page.on("request", lambda request: request.method == "POST" and commands.append(request.url.rpartition("/")[2]))
    for button, reached in (
        ("Pause", "paused"),
        ("Resume", "running"),
        ("Stop", "stopped"),
        ("Crawl again", "running"),
    ):
        page.get_by_role("button", name=button).dblclick(delay=120)
        expect(stateIn(page)).to_have_text(reached)
    release.set()
    expect(stateIn(page)).to_have_text("finished")
    assert (commands, site.counts["/"]) == (["pause", "resume", "stop", "refresh"], 2)


def test_a_crawl_that_waits_says_so_and_one_that_failed_is_resumed(page, shared, signedIn, serve):
    signedIn(shared.start(serve({"/": reply(status=503, Retry_After=200)}).url))
    sees(page, stateIn(page), "running, waiting", "waiting")
    site = serve({"/": reply(status=404)})
    signedIn(shared.start(site.url))
    sees(page, stateIn(page), "failed", "failed")
    expect(page.locator("main")).not_to_contain_text("Nothing broken")
    site.routes["/"] = "back"
    click(page, "Resume")
    expect(stateIn(page)).to_have_text("finished")


@pytest.mark.parametrize("kind", ["HTTP Basic", "A form on the site"])
def test_a_site_that_wants_a_password_is_given_one(page, shared, signedIn, serve, kind):
    form = '<form method="post" action="/in"><input name="log"><input name="pwd" type="password"></form>'
    refusal = reply(status=401) if "Basic" in kind else redirect("/login", 302)

    def home(hit):
        isLetIn = hit.headers.get("authorization") == "Basic YW5uOnNlY3JldA==" or "cookie" in hit.headers
        return "<title>Members</title>" if isLetIn else refusal

    def signIn(hit):
        return reply("welcome", Set_Cookie="session=1") if hit.body == b"log=ann&pwd=secret" else form

    site = serve({"/": home, "/login": form, "/in": signIn})
    signedIn(id := shared.start(site.url))
    expect(stateIn(page)).to_contain_text("needs a sign-in")
    sees(page, page.get_by_role("group", name="Broken now"), "has not seen the site", "out")
    expect(page.locator("main")).not_to_contain_text("Nothing broken")
    click(page, "Open the settings", "link")
    page.get_by_label("Kind of sign-in").select_option(label=kind)
    if "form" in kind:
        page.get_by_label("Sign-in page").fill(site.url + "login")
    page.get_by_label("User name").fill("ann")
    page.get_by_label("Password").fill("secret")
    click(page, "Save")
    sees(page, page.locator("main"), "Saved.", "sign-in")
    page.get_by_label("Runs to keep").fill("3")  # which must leave the password as it is
    click(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    click(page, "Crawl again")
    expect(visit(page, "Pages")).to_contain_text("Members")
    expect(stateIn(page)).to_have_text("finished")
    assert "secret" not in page.content() + json.dumps(shared.crawl(id)) + shared.log.read_text()


def test_a_skipped_action_and_variant_are_allowed(page, shared, signedIn, serve):
    feed = '<link rel="alternate" type="application/json+oembed" href="/embed?url=a">'
    site = serve({"/": feed + anchors("/item?action=delete&id=1", "/item?action=delete&id=2"), "*": "page"})
    shared.ended(id := shared.start(site.url))
    panel = signedIn(f"{id}/skipped")
    sees(page, panel, "action", "actions")
    expect(panel.get_by_role("button", name="for programs 1")).to_be_visible()
    panel.locator("li", has_text="/embed").get_by_role("button", name="Allow").click()
    expect(panel).not_to_contain_text("/embed")
    expect(stateIn(page)).to_have_text("finished")
    panel.locator("li", has_text="id=1").get_by_role("button", name="Allow").click()
    expect(panel.locator("li", has_text="id=1")).to_contain_text("allowed from the next run")
    expect(stateIn(page)).to_have_text("finished, options changed")
    assert site.paths == ["/", "/embed?url=a"]
    click(page, "Crawl again")
    expect(stateIn(page)).to_have_text("finished")
    assert set(site.paths) == {"/", "/item?action=delete&id=1", "/embed?url=a"}


def test_a_long_list_is_filtered_sorted_downloaded_and_come_back_to(page, shared, signedIn, serve):
    broken = {f"/p{number}": anchors(f"/gone{number}", "/gone") for number in (7, 8)}
    shared.ended(id := shared.start(serve({**manyPages(130), **broken}).url))
    panel = signedIn(f"{id}/pages")
    page.get_by_role("searchbox").fill("Page")
    expect(panel).to_contain_text("1–50 of 128")
    click(page, "URL")
    expect(panel.locator("[aria-sort=ascending]")).to_be_visible()
    click(page, "URL")
    expect(panel.locator("tbody a").first).to_have_text("/p99")
    click(page, "Next")
    expect(panel).to_contain_text("51–100 of 128")
    assert page.url.endswith("/pages?q=Page&sort=-url&offset=50")
    link = panel.locator("tbody a").nth(40)
    link.scroll_into_view_if_needed()
    name, top = link.inner_text(), page.evaluate("scrollY")
    link.click()
    expect(page.get_by_role("group", name="Inlinks")).to_contain_text(name)
    page.go_back()
    expect(page.get_by_role("link", name=name, exact=True)).to_be_focused()
    assert page.evaluate("scrollY") == top > 0
    with page.expect_download() as download:
        click(page, "csv", "link")
    assert len(Path(download.value.path()).read_text().splitlines()) == 1 + 128

    signedIn(f"{id}/findings")
    page.get_by_label("On page").fill("p7")
    expect(panel.locator(".rows > li")).to_have_count(2)
    with page.expect_download() as download:
        click(page, "json", "link")
    found = json.loads(Path(download.value.path()).read_text())["findings"]
    assert [(each["url"].rpartition("/")[2], len(each["referrers"])) for each in found] == [("gone", 1), ("gone7", 1)]


def test_search_shows_each_result_once_and_drops_a_late_answer(page, shared, signedIn, serve):
    pages = {
        f"/p{number}": f"<title>Page {number}</title>" + f"<p>walrus of herd{number}" * (1 + number % 7)
        for number in range(70)
    }
    shared.ended(id := shared.start(serve({"/": anchors(*pages), **pages}).url))
    panel, late = signedIn(f"{id}/search?q=walrus"), []
    for count in (20, 40, 60):
        expect(panel.locator("li")).to_have_count(count)
        click(page, "Show more")
    expect(panel.locator("li")).to_have_count(70)
    assert len(set(panel.locator("li strong").all_inner_texts())) == 70

    page.route("**/search?q=herd1&*", lambda route: late.append(route))
    for words in ("herd1", "herd22"):
        page.get_by_label("Words to find").fill(words)
        page.keyboard.press("Enter")
    expect(panel.locator("li strong")).to_have_text(["Page 22"])
    late[0].continue_()
    page.wait_for_timeout(500)
    expect(panel.locator("li strong")).to_have_text(["Page 22"])


def test_a_result_shows_its_passage_and_opens_at_its_section(page, shared, signedIn, serve):
    filler = "".join(f"<p>Line {number} is about nothing.</p>" for number in range(150))
    pets = f"<title>Pets</title>{filler}<h2 id=cat>Cats</h2><p>A <b>kitten</b> purrs.<h2>Dogs</h2><p>A hound barks."
    site = serve({"/": pets})
    shared.ended(id := shared.start(site.url))
    panel = signedIn(f"{id}/search?q=hound")
    expect(panel.get_by_role("link", name="Pets")).to_have_attribute("href", site.url + "#:~:text=A-,hound")
    page.get_by_label("Words to find").fill("feline")
    page.get_by_label("Rank by meaning").check()
    click(page, "Search")
    expect(panel.get_by_role("link", name="Pets")).to_have_attribute("href", site.url + "#cat", timeout=120_000)
    panel.get_by_text("Passage").click()
    expect(panel.locator("pre")).to_have_text("## Cats A **kitten** purrs.")


def test_a_pages_detail_shows_its_screenshot(page, serve):
    site = serve({"/": "<p>Home"})
    walker("crawl", site.url, "--screenshots", "shots", "--store", "site.db", "--tabs", "1")
    environment = {**os.environ, "WALKER_TOKEN": ""}
    with subprocess.Popen([WALKER, "serve", "site.db"], stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            page.goto(re.search(r"http://\S+#token=\S+", process.stderr.readline())[0])
            visit(page, "Pages")
            press(page, "/ (home)", "link")
            expect(page.get_by_alt_text("Screenshot of the page")).to_have_js_property("naturalWidth", 1280)
            page.close()
        finally:
            process.send_signal(signal.SIGINT)


def test_any_two_kept_runs_are_compared(page, shared, signedIn, serve):
    site = serve({"/": '<p>It costs 10 euros</p><img src="/a.png">'})
    shared.ended(id := shared.start(site.url, check=True))
    for price in (20, 30):
        site.routes.update({"/": f'<p>It costs {price} euros</p><img src="/a.png">', "/a.png": reply(type="image/png")})
        shared.tell(id, "refresh")
        shared.ended(id)
    panel = signedIn(f"{id}/diff")
    expect(panel.locator("del, ins")).to_have_text(["20", "30"])
    expect(panel).not_to_contain_text("a.png")
    page.get_by_label("From").select_option("1")
    expect(panel.locator("del, ins")).to_have_text(["10", "30"])
    expect(panel).to_contain_text("fixed /a.png")
    page.get_by_role("combobox", name="To").select_option("2")
    expect(panel.locator("del, ins")).to_have_text(["10", "20"])


def test_a_webhook_over_https_is_tested_and_told_each_thing_once(page, shared, signedIn, serve, authority):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    hook, site = (
        serve({"/hook": reply(status=403)}, tls=tls),
        serve({"/": anchors("/gone"), "/a": "a", "/b": anchors("/lost")}),
    )
    id = shared.start(site.url, notify=hook.url + "hook")
    expect(signedIn()).to_contain_text("webhook failing")
    panel = signedIn(f"{id}/settings")
    sees(page, panel, "status 403", "webhook")
    alert = json.loads(hook.hits[0].body)
    assert alert["text"].splitlines()[2].startswith(f"Broken: {site.url}gone (")
    assert alert["text"].splitlines()[-1] == alert["link"] == f"{shared.url}#/{id}"
    hook.routes["/hook"] = reply()
    click(page, "Send a test")
    expect(panel).to_contain_text("The last alert was delivered")  # the one that had been refused
    for path in "ab":
        page.get_by_label("URLs to add").fill(site.url + path)
        click(page, "Add targets")
        expect(panel).to_contain_text(f"/{path}: fetched")
        shared.ended(id)
    waitFor(lambda: len(hook.hits) > 3)
    told = [(body.get("test"), body["broken"]) for hit in hook.hits[1:] for body in [json.loads(hit.body)]]
    assert told == [(True, []), (None, [site.url + "gone"]), (None, [site.url + "lost"])]


def test_a_link_from_another_site_stays_signed_in_and_any_tab_signs_out(page, shared, signedIn, serve):
    shared.ended(id := shared.start(serve({"/": "home"}).url))
    signedIn()
    other = page.context.new_page()
    other.goto(serve({"/": anchors(f"{shared.url}#/{id}/findings")}, host="127.0.0.2").url)
    other.get_by_role("link").click()
    expect(other.get_by_role("region", name="Findings")).to_be_visible()
    other.route("**/api/**", lambda route: None)  # a tab in the background does not hear that it is signed out
    for tab in (page, other):
        click(tab, "Sign out")
        expect(tab.get_by_role("heading", name="walker", exact=True)).to_be_visible()


def test_a_form_keeps_what_was_typed_through_a_sign_out_and_an_outage(page, shared, signedIn, serve):
    shared.ended(id := shared.start(serve({"/": "home"}).url))
    signedIn(f"{id}/settings")
    page.get_by_label("Page limit").fill("many")
    page.request.post(shared.url + "signout")
    dialog = page.get_by_role("dialog")
    sees(page, dialog, "You have been signed out", "signed-out")
    dialog.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_be_visible()
    dialog.get_by_label("Token").fill(shared.token)
    page.keyboard.press("Enter")
    expect(dialog).to_be_hidden()
    page.route("**/api/**", lambda route: route.abort())
    click(page, "Save")
    expect(page.get_by_text("that may not have been done")).to_be_visible()
    page.unroute("**/api/**")
    expect(page.get_by_text("that may not have been done")).to_be_hidden()
    click(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Page limit expects")


def test_a_filter_that_a_link_sets_is_shown_and_can_be_cleared(page, shared, signedIn, serve):
    shared.ended(id := shared.start(serve({"/": "no title"}).url))
    panel = signedIn(f"{id}/audit?rule=title-duplicate")
    sees(page, panel, "Nothing matches the filter", "audit-filtered")
    click(page, "All")
    expect(panel).to_contain_text("title-missing")


def test_it_comes_back_after_the_daemon_restarts(page, daemon, serve):
    first = daemon()
    first.ended(id := first.start(serve({"/": anchors("/gone")}).url))
    page.request.post(first.url + "signin", form={"token": first.token})
    page.goto(f"{first.url}#/{id}")
    expect(stateIn(page)).to_have_text("finished")
    first.process.kill()
    first.process.wait()
    click(page, "Crawl again")
    expect(page.get_by_text("that may not have been done")).to_be_visible()
    click(page, "Findings", "link")
    expect(page.get_by_text("Trying again…")).to_be_visible()
    daemon(listen=str(first.port))
    expect(page.get_by_role("region", name="Findings")).to_contain_text("/gone")
    expect(page.get_by_text("Trying again…")).to_be_hidden()


def test_addresses_are_shown_as_people_read_them(page, signedIn):
    signedIn()
    typed = [
        "http://xn--r8jz45g.xn--bcher-kva.test/%E6%A1%88%E5%86%85?a=%2F",
        "/%E2%80%AEgnp%E9",
        "//xn--a.test/%E2%80%AE",
    ]
    shown = page.evaluate("async typed => typed.map((await import('./static/words.js')).readable)", typed)
    assert shown == ["http://例え.bücher.test/案内?a=%2F", *typed[1:]]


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
