"""Who is let in, what a client may ask for, and where secrets go."""

import json
import socket
from http.cookies import SimpleCookie
from types import SimpleNamespace

import pytest
from twisted.internet.address import IPv4Address
from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.internet.testing import MemoryReactorClock
from twisted.web.server import Request
from twisted.web.test.requesthelper import DummyChannel

from tests.support.crawling import HOME
from tests.support.processes import waitFor, walker
from walker.config.daemonoptions import GROUPS, endpoint
from walker.config.options import OPTIONS
from walker.daemon.options import ALLOWED
from walker.daemon.process import DaemonServer
from walker.daemon.web.resource import Authenticator

ROUTES = ["/", "/api", "/api/crawls", "/api/crawls/any", "/metrics", "/static/app.js", "/unknown", "/signin"]


@pytest.mark.parametrize("authorization", [None, "", "Bearer", "Bearer wrong", "Bearer é", "Basic {}", "Bearer {}x"])
def test_nothing_is_served_without_the_token(shared, authorization):
    given = authorization and authorization.format(shared.token)
    answers = [shared.request("GET", path, Authorization=given) for path in ROUTES]
    answers.append(shared.request("POST", "/api/crawls", {"urls": []}, Authorization=given))
    assert {answer.status for answer in answers} == {401}
    assert all("default-src 'none'" in answer.headers["Content-Security-Policy"] for answer in answers)


def test_a_browser_signs_in_once(shared):
    assert shared.request("POST", "/signin", "token=wrong", Authorization=None).status == 401
    answer = shared.request("POST", "/signin", f"token={shared.token}", Authorization=None)
    (cookie,) = SimpleCookie(answer.headers["Set-Cookie"]).values()
    assert (answer.status, cookie["httponly"], cookie["samesite"]) == (303, True, "Strict")
    assert shared.token not in cookie.value

    def statusWith(value, **headers):
        return shared.request("GET", "/api", Authorization=None, Cookie=f"{cookie.key}={value}", **headers).status

    assert statusWith(cookie.value) == statusWith(cookie.value, Origin=shared.url[:-1]) == 200
    assert statusWith("9" + cookie.value) == statusWith(shared.token) == statusWith("é.é") == 401
    assert statusWith(cookie.value, Origin="http://127.0.0.1:1") == 403


def test_a_cookie_runs_out_and_ends_with_its_token():
    clock, request = Clock(), Request(DummyChannel())
    request.host = IPv4Address("TCP", "127.0.0.1", 80)
    access = Authenticator("token", (), clock.seconds)
    access.signIn(request)
    request.requestHeaders.setRawHeaders("Cookie", request.responseHeaders.getRawHeaders("Set-Cookie"))
    request.parseCookies()
    assert access.isSignedIn(request)
    assert not Authenticator("another", (), clock.seconds).isSignedIn(request)
    clock.advance(31 * 86400)
    assert not access.isSignedIn(request)


def test_signing_out_ends_that_cookie_alone_and_for_good(tmp_path):
    def start():
        return Authenticator("token", (), Clock().seconds, tmp_path / "signed-out")

    access, requests = start(), [Request(DummyChannel()) for _ in range(2)]
    for request in requests:
        request.host = IPv4Address("TCP", "127.0.0.1", 80)
        access.signIn(request)
        request.requestHeaders.setRawHeaders("Cookie", request.responseHeaders.getRawHeaders("Set-Cookie"))
        request.parseCookies()
    access.signOut(requests[0])
    assert [*map(access.isSignedIn, requests)] == [*map(start().isSignedIn, requests)] == [False, True]


@pytest.mark.parametrize(
    "headers",
    [
        *({"Host": host} for host in ("other.test", "localhost.other.test", "127.0.0.1@other.test", "192.0.2.1", "")),
        *({"Origin": origin} for origin in ("http://other.test", "null", "", "http://127.0.0.1:1")),
        {"Host": "other.test", "Origin": "http://other.test"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(shared, headers):
    assert shared.request("GET", "/api/crawls", **headers).status == 403
    assert shared.request("POST", "/signin", f"token={shared.token}", **headers).status == 403


def test_no_option_that_the_api_takes_names_a_file_or_a_program():
    options = {**OPTIONS, **{option.name: option for group in GROUPS.values() for option in group}}
    assert not [name for name in ALLOWED if options[name].isPath or options[name].placeholder in ("SPEC", "PROGRAM")]


@pytest.mark.parametrize(
    "options",
    [
        *({name: "file"} for name in ("plugin", "output", "store", "warc", "mirror", "urls", "config", "cookies")),
        *(
            {name: "file"}
            for name in ("ca-file", "browser", "state-dir", "proxy", "listen", "crawls", "unset", "unheard-of")
        ),
        *({name: "a:${SECRET}"} for name in ("auth", "header", "user-agent", "notify", "login")),
        *({"name": "../up"}, {"max-depth": -1}, {"max-depth": [1]}, {"max-depth": None}, {"assets": "yes"}),
        *({"exclude": "("}, {"exclude": "\ud800"}, {"header": {"X": "${SECRET}"}}, {"header": "X: a\r\nY: b"}),
        *({"delay": float("nan")}, {"concurrency": 10**6}, {"every": 0}, {"keep-runs": 1}, {"scope": "all"}, [], "x"),
    ],
    ids=ascii,
)
def test_an_option_that_is_not_allowed_is_a_400(shared, serve, options):
    before = len(shared.get("/api/crawls")["crawls"])
    answer = shared.request("POST", "/api/crawls", {"urls": [serve({}).url], "options": options})
    assert (answer.status, list(answer.json)) == (400, ["error"])
    assert len(shared.get("/api/crawls")["crawls"]) == before


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 100_000, {}, {"url": "x"}]
    + [{"urls": urls} for urls in ([], "x", [1], [""], ["file:///file"], ["\ud800"])],
    ids=lambda body: ascii(body)[:30],
)
def test_a_bad_body_is_a_400(shared, body):
    answer = shared.request("POST", "/api/crawls", body)
    assert (answer.status, list(answer.json)) == (400, ["error"])


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/static/..%2Faccess.py", 404),
        ("GET", "/api/crawls/..%2Ftoken/findings", 404),
        ("POST", "/api/crawls/none/stop", 404),
        ("GET", "/api/crawls/%ff", 400),
        ("PUT", "/api/crawls", 405),
        ("GET", "/api/crawls/none/search?q=a&limit=x", 400),
    ],
)
def test_a_wrong_route_is_an_error_in_json(shared, method, path, status):
    answer = shared.request(method, path)
    assert (answer.status, list(answer.json)) == (status, ["error"])


def test_a_large_request_is_refused_before_it_has_come(shared):
    assert shared.request("POST", "/api/crawls", b" " * 3_000_000).status == 413
    assert shared.request("POST", "/api/crawls", iter([b" " * 100_000] * 30)).status == 413
    with socket.create_connection(("127.0.0.1", shared.port), timeout=60) as connection:
        connection.sendall(b"POST /api/crawls HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_secrets_reach_the_site_and_nothing_else(shared, serve):
    site, hook = serve({"/": "home"}), serve({"*": "thanks"})
    target = site.url.replace("//", "//user:hunter2@")
    id = shared.start(target, header={"X-Key": "hunter2"}, notify=hook.url + "hunter2")
    waitFor(lambda: f"Notified {hook.origin}" in shared.log.read_text())
    assert site.hit("/").headers["x-key"] == "hunter2"
    told = [shared.request("GET", path).text for path in ("/api/crawls", "/metrics", f"/api/crawls/{id}/tree")]
    everything = "".join([*told, shared.log.read_text(), hook.hits[0].body.decode(), json.dumps(hook.hits[0].headers)])
    assert "hunter2" not in everything
    assert shared.token not in everything
    holders = [file for file in shared.state.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
    assert {file.stat().st_mode & 0o777 for file in [*holders, shared.state]} == {0o600, 0o700}


@pytest.mark.parametrize(
    ("listen", "isExposed"),
    [("80", False), ("localhost:80", False), ("unix:s", False), ("tcp:80", True), ("192.0.2.1:80", True)],
)
def test_listening_beyond_loopback_makes_crawls_from_the_api_public_only(listen, isExposed):
    reactor = MemoryReactorClock()
    reactor.listenTCP = lambda port, factory, backlog, interface: SimpleNamespace(
        getHost=lambda: IPv4Address("TCP", interface or "0.0.0.0", port)
    )
    server = DaemonServer(reactor, [], {"listen": endpoint(listen)})
    server.open()
    daemon = server.services[0]
    daemon.startService()
    job = Deferred.fromCoroutine(daemon.create(["site.test"], {})).result  # the clock never moves, so it never starts
    assert job.options.get("public-only", False) is isExposed
    daemon.folder.close()


@pytest.mark.slow
def test_behind_a_proxy_the_api_cannot_reach_a_private_address(daemon, serve):
    site, owners, hook = serve({"/": "private"}), serve({"/": "the owner's"}), serve({"*": "thanks"})
    exposed = daemon("--allow-host", "walker.test", "--name", "own", owners.url)
    assert exposed.request("GET", "/api", Host="walker.test:443").status == 200
    crawl = exposed.ended(exposed.start(site.url, notify=hook.url))
    assert (crawl["state"], "--public-only" in crawl["error"]) == ("failed", True)
    assert exposed.request("POST", "/api/crawls", {"urls": [site.url], "options": {"public-only": False}}).status == 400
    assert exposed.ended("own")["state"] == "finished"
    assert exposed.request("POST", "/api/crawls/own/targets", {"urls": [site.url]}).status == 400
    waitFor(lambda: "Gave up notifying" in exposed.log.read_text())
    assert site.hits == hook.hits == []


@pytest.mark.slow
def test_the_owner_may_allow_private_addresses_and_sets_the_caps(daemon, serve):
    site = serve({"/": "home", "/slow": lambda hit: hit.socket.recv(1) and None})
    caps = ["--max-crawls", "1", "--keep-crawls", "2"]
    running = daemon("--allow-private", "--allow-host", "walker.test", *caps, env={"WALKER_TOKEN": "chosen"})
    first = running.start(site.url)
    assert running.ended(first)["state"] == "finished"
    second = running.start(site.url + "slow")
    assert running.request("POST", f"/api/crawls/{first}/refresh").status == 429
    running.tell(second, "stop")
    assert running.request("POST", "/api/crawls", {"urls": [site.url]}).status == 429
    assert not (running.state / "token").exists()
    shown = walker("status", running.port, "--format", "json", env={"WALKER_TOKEN": "chosen"})
    assert json.loads(shown.stdout) == running.get("/api/crawls")
    refused = walker("status", running.url, env={"WALKER_TOKEN": "another"})
    assert (refused.returncode, "does not take this token" in refused.stderr) == (3, True)


@pytest.mark.parametrize("secret", [{"auth": "ann:hunter2"}, {"header": {"X-Api-Key": "hunter2"}}])
@pytest.mark.parametrize("isGivenLater", [False, True])
def test_a_credential_stays_with_the_origins_that_the_crawl_began_with(shared, serve, secret, isGivenLater):
    own, other = serve({"*": "own"}), serve({"*": "other"})
    shared.ended(id := shared.start(own.url, **({} if isGivenLater else secret)))
    shared.tell(id, "targets", {"urls": [other.url, own.url + "added"]})
    shared.ended(id)
    if isGivenLater:
        shared.request("PATCH", f"/api/crawls/{id}", {"options": secret})
    shared.tell(id, "refresh")
    assert shared.ended(id)["credential_origins"] == [own.origin]
    assert (other.counts["/"], own.counts["/added"]) == (2, 2)
    assert not [hit for hit in other.hits if {"authorization", "x-api-key"} & hit.headers.keys()]
    assert {"authorization", "x-api-key"} & [hit for hit in own.hits if hit.path == "/added"][-1].headers.keys()


def test_a_password_from_the_api_does_not_follow_the_owners_crawl_to_another_site(bench):
    (job,) = bench.restart([HOME], {"name": "site"}).values()
    bench.edit(job, auth="ann:secret", retries=1)
    bench.tell(job, "targets", [HOME + "added"])
    job = bench.restart([HOME + "a"], {"name": "site"})["site"]
    assert (job.options["auth"], job.describe()["urls"]) == ("ann:secret", [HOME + "a", HOME + "added"])
    job = bench.restart(["http://other.test/"], {"name": "site"})["site"]
    assert (job.options, job.describe()["urls"]) == ({"name": "site", "retries": 1}, ["http://other.test/"])
