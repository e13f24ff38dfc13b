"""Applications that route by the fragment, and that sign in by script."""

import json

import pytest

from tests.render.support import data, render, running
from tests.support.crawling import crawl, walk
from tests.support.servers import anchors, redirect, reply
from walker import CrawlFile, StoredCrawl
from walker.errors import AbortCrawl

pytestmark = pytest.mark.slow

ROUTER = running("""
    const route = location.hash.replace(/^#[!/]*/, "") || "home";
    if (route === "old") location.replace("#/b");
    else fetch(`/${route}.json`).then((answer) => answer.json()).then((page) => (show(route), page.forEach(link)));
""")


def test_routesArePages(serve):
    links = {"home": ["#/", "#/a", "#!bang", "#section", "#/gone"], "a": ["#/old", "/#/a"], "b": [], "bang": []}
    site = serve({"/": ROUTER, **{f"/{name}.json": data(each) for name, each in links.items()}})
    seen = render(site.url, frontier=CrawlFile("crawl.db"))
    statuses = {path: record["status"] for path, record in seen.records.items()}
    assert statuses == {"/": 200, "/#/a": 200, "/#!bang": 200, "/#/gone": 404, "/#/old": 302, "/#/b": 200}
    assert seen.results["/#/b"].page.text == "b"
    assert not [path for path in site.paths if "#" in path]
    with StoredCrawl("crawl.db") as stored:
        assert site.url + "#/a" in [link.url for link in stored.result(site.url).page.links]


def test_aTargetMayBeARouteAndKeepsItThroughARedirect(serve):
    site = serve({"/app": redirect("/app/"), "/app/": ROUTER, "/a.json": data([])})
    assert render(site.url + "app#/a").results["/app/#/a"].page.text == "a"


def test_withoutRenderingARouteIsAFragment():
    assert walk({"/": anchors("#/a", "/b#!c"), "/b": "b"}, ["http://site.test/#/start"]).paths == ["/", "/b"]


APPLICATION = running("""
    const ask = (path, more) => fetch(path, {headers: {"X-Token": localStorage.token ?? ""}, ...more});
    if (location.hash === "#/login") {
      document.body.innerHTML = "<div><input id=user><input type=password><button>Go</button></div>";
      const [user, password] = document.querySelectorAll("input");
      document.querySelector("button").onclick = async () => {
        const answer = await ask("/token", {method: "POST", body: JSON.stringify([user.value, password.value])});
        if (answer.ok) (localStorage.token = await answer.json()), user.parentNode.remove();
      };
    } else ask("/secret").then(async (answer) => (answer.ok ? show(await answer.json()) : location.replace("#/login")));
""")


def application(serve):
    def token(hit):
        return data("t0k") if json.loads(hit.body) == ["me", "right"] else reply(status=401)

    def secret(hit):
        return data("members only") if hit.headers["x-token"] == "t0k" else reply(status=401)

    return serve({"/": APPLICATION, "/token": token, "/secret": secret})


def test_aFormThatAScriptMakesAndSendsSignsIn(serve):
    site = application(serve)
    seen = render(site.url, login=site.url + "#/login", loginFields={"user": "me", "password": "right"})
    assert seen.results["/"].page.text == "members only"


def test_aWrongPasswordInTheBrowserEndsTheCrawl(serve):
    site = application(serve)
    with pytest.raises(AbortCrawl, match="asked for the password again"):
        render(site.url, login=site.url + "#/login", loginFields={"user": "me", "password": "wrong"})


def test_aScriptMayChangeWhatAFormSends(serve):
    form = "<form method=post onsubmit='pw.value = btoa(pw.value)'><input type=password name=pw><button></form>"

    def login(hit):
        return redirect("/", 303, Set_Cookie="in=1") if hit.body == b"pw=YWJj" else form

    site = serve({"/login": login, "/": lambda hit: hit.headers.get("cookie", "out")})
    settings = {"login": site.url + "login", "loginFields": {"pw": "abc"}}
    assert render(site.url, **settings).results["/"].page.text == "in=1"
    with pytest.raises(AbortCrawl):
        crawl(site.url, **settings)
