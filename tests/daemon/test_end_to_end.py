"""A real twistd process, from its first crawl to its restart."""

import json
import os
import signal
import stat
import threading
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.daemon.support import Client, manyPages
from tests.support.processes import TWISTD, recordsIn, run, waitFor, walker
from tests.support.servers import anchors, reply

pytestmark = pytest.mark.slow

HOOK = """
from zope.interface import implementer
from walker.interfaces import IDownloadEndHook

@implementer(IDownloadEndHook)
class Noter:
    def notifyDownloadEnd(self, page):
        with open("noted", "a") as file:
            print(page.url, file=file)
"""


def held(release, answer="late"):
    return lambda hit: release.wait(60) and answer


def test_a_crawl_from_start_to_deletion(shared, serve):
    release = threading.Event()
    site = serve({**manyPages(5), "/p0": held(release, anchors("/gone", "/p1#nowhere")), "/extra": "unlinked"})
    id = shared.start(site.url, per_host=1)
    waitFor(lambda: "/p0" in site.paths)

    assert shared.tell(id, "pause")["state"] == "paused"
    release.set()
    waitFor(lambda: shared.crawl(id)["stats"]["downloaded"] == 2)
    assert shared.tell(id, "stop")["state"] == "stopped"
    assert site.paths == ["/", "/p0"]
    assert shared.get(f"/api/crawls/{id}/findings")["complete"] is False

    assert shared.tell(id, "resume")["state"] == "running"
    crawl = shared.ended(id)
    assert (crawl["state"], crawl["stats"]["downloaded"], crawl["stats"]["failed"]) == ("finished", 6, 1)
    shared.tell(id, "targets", {"urls": [site.url + "extra"]})
    assert shared.ended(id)["stats"]["downloaded"] == 7
    assert set(Counter(site.paths).values()) == {1}

    store = shared.state / "crawls" / f"{id}.db"
    for route, command in {"findings": ["check", store], "search?q=topic3": ["search", store, "topic3"]}.items():
        printed = json.loads(walker(*command, "--format", "json").stdout)
        assert shared.get(f"/api/crawls/{id}/{route}") == printed
    assert {each["verdict"] for each in shared.get(f"/api/crawls/{id}/findings")["findings"]} == {
        "broken",
        "dead-anchor",
    }
    assert shared.get(f"/api/crawls/{id}/why?url={site.url}gone")["state"] == "failed"
    assert shared.request("GET", f"/api/crawls/{id}/diff").status == 409
    timeline = shared.get(f"/api/crawls/{id}/timeline")
    assert sum(count for *_, count in timeline["counts"]) == 8
    assert shared.get(f"/api/crawls/{id}/timeline?run={timeline['run']}&after={timeline['after']}")["counts"] == []

    site.routes["/p2"] = "rewritten"
    shared.tell(id, "refresh")
    shared.ended(id)
    assert shared.get(f"/api/crawls/{id}/diff")["changed"] == [site.url + "p2"]

    families = text_string_to_metric_families(shared.request("GET", "/metrics").text)
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert (samples["walker_downloaded_total", id], samples["walker_responses_total", id, "404"]) == (7, 1)
    table = walker("status", cwd=shared.state.parent).stdout
    assert [id, "finished", "7", "1", "0", "-", site.url] in [line.split() for line in table.splitlines()]

    assert shared.request("DELETE", f"/api/crawls/{id}").status == 200
    assert shared.request("GET", f"/api/crawls/{id}").status == 404
    assert list(store.parent.glob(id + "*")) == []
    assert id not in shared.request("GET", "/metrics").text


def test_a_pause_holds_the_check_of_links_too(shared, serve):
    release = threading.Event()
    site = serve(
        {"/": "".join(f'<img src="/{number}.png">' for number in range(5)), "*": held(release, reply(status=404))}
    )
    site.routes["/robots.txt"] = reply(status=404)
    id = shared.start(site.url, check=True, per_host=1)
    waitFor(lambda: len(site.paths) == 2)
    shared.tell(id, "pause")
    release.set()
    shared.ended(shared.start(serve(manyPages(5)).url))  # which gives the paused crawl time to go on
    assert (len(site.paths), shared.crawl(id)["state"]) == (2, "paused")
    shared.tell(id, "resume")
    assert shared.ended(id)["health"]["broken"] == 5


def test_a_site_that_is_down_fails_its_crawl_with_the_reason(shared, serve):
    crawl = shared.ended(shared.start(serve({"/": reply(status=500)}).url, retries=0))
    assert crawl["state"] == "failed"
    assert "status 500" in crawl["error"]


def test_a_running_crawl_can_be_deleted(shared, serve):
    site = serve({"/": lambda hit: hit.socket.recv(1) and None})
    id = shared.start(site.url)
    waitFor(lambda: site.paths)
    assert shared.request("DELETE", f"/api/crawls/{id}").status == 200
    assert list((shared.state / "crawls").glob(id + "*")) == []


def test_crawl_delay_holds_across_crawls(shared, serve):
    site = serve({**manyPages(3), "/robots.txt": reply("User-agent: *\nCrawl-delay: 0.1", type="text/plain")})
    for id in [shared.start(site.url) for _ in range(3)]:
        assert shared.ended(id)["stats"]["downloaded"] == 4
    times = [hit.at for hit in site.hits if hit.path != "/robots.txt"]
    assert min(later - earlier for earlier, later in pairwise(times)) > 0.09


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_resumes_what_was_running_and_only_that(daemon, serve, ending):
    release = threading.Event()
    running, paused, stopped = (serve({**manyPages(6), "/p3": held(release)}) for _ in range(3))
    first = daemon()
    ids = [first.start(site.url, per_host=1, auth="user:hunter2") for site in (running, paused, stopped)]
    waitFor(lambda: all("/p3" in site.paths for site in (running, paused, stopped)))
    waitFor(
        lambda: first.request("GET", f"/api/crawls/{ids[0]}/why?url={running.url}p2").json.get("state") == "crawled"
    )
    first.tell(ids[1], "pause")
    first.tell(ids[2], "stop")
    first.process.send_signal(ending)
    first.process.wait()
    release.set()

    second = daemon()
    assert second.token == first.token
    assert second.ended(ids[0])["stats"]["downloaded"] == 7
    assert running.paths == ["/", "/p0", "/p1", "/p2", "/p3", "/p3", "/p4", "/p5"]
    assert "authorization" in running.hit("/p5").headers
    assert [crawl["state"] for crawl in second.get("/api/crawls")["crawls"]] == ["finished", "paused", "stopped"]
    assert [second.crawl(id)["stats"]["downloaded"] for id in ids[1:]] == [4, 4]
    assert "/p4" not in paused.paths + stopped.paths
    second.tell(ids[1], "resume")
    assert second.ended(ids[1])["stats"]["downloaded"] == 7


def test_a_schedule_refreshes_checks_and_notifies_with_retries(daemon, serve):
    elsewhere = serve({})
    site = serve({"/": anchors("/a", "/b", "/c", elsewhere.url + "gone"), "/a": "first", "/b": "fine"})
    hook = serve({"/hook": lambda hit: reply(status=503 if hit.count == 1 else 200)})
    running = daemon("--every", "0.5s", "--notify", hook.url + "hook", "--name", "site", site.url)
    waitFor(lambda: hook.hits)
    running.tell("site", "stop")
    waitFor(lambda: len(hook.hits) > 1)
    assert hook.hits[0].body == hook.hits[1].body
    assert set(json.loads(hook.hits[0].body)["broken"]) == {site.url + "c", elsewhere.url + "gone"}

    site.routes.update({"/a": "second", "/b": reply(status=404), "/c": "mended"})
    running.tell("site", "refresh")
    news = waitFor(lambda: [summary for hit in hook.hits if (summary := json.loads(hit.body))["fixed"]])[0]
    assert [news[name] for name in ("changed", "broken", "fixed")] == [[site.url + path] for path in "abc"]
    runs = site.counts["/"]
    waitFor(lambda: site.counts["/"] > runs)


def test_the_config_file_gives_each_crawl_its_own_options_and_hooks(daemon, serve):
    one, two, three = (serve(manyPages(2)) for _ in range(3))
    Path("hook.py").write_text(HOOK)
    Path("walker.toml").write_text(f"""
        user-agent = "shared"
        auth = "owner:${{SECRET}}"
        [[crawls]]
        name = "one"
        urls = ["{one.url}"]
        plugin = "hook.py:Noter"
        output = "one.jsonl"
        [[crawls]]
        name = "two"
        urls = ["{two.url}"]
        max-depth = 0
    """)
    running = daemon("--config", "walker.toml", env={"SECRET": "hunter2"})
    for id in ("one", "two", running.start(three.url)):
        assert running.ended(id)["state"] == "finished"
    assert sorted(Path("noted").read_text().split()) == [one.url, one.url + "p0", one.url + "p1"]
    assert (len(recordsIn(Path("one.jsonl"))), two.paths) == (3, ["/"])
    assert [site.hit("/").headers["user-agent"] for site in (one, two, three)] == ["shared"] * 3
    assert ["authorization" in site.hit("/").headers for site in (one, two, three)] == [True, True, False]
    assert running.request("POST", "/api/crawls/one/targets", {"urls": [three.url]}).status == 400
    assert not [file for file in running.state.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


def test_in_the_background_sighup_reopens_the_log(serve):
    said = run(TWISTD, "walker", "--listen", "0", env={"WALKER_TOKEN": ""}).stderr
    pid = int(Path("twistd.pid").read_text())
    try:
        address, token = Path("walker-state/address").read_text().strip(), Path("walker-state/token")
        assert address in said and str(token.absolute()) in said
        assert stat.S_IMODE(token.stat().st_mode) == 0o600
        client = Client(int(address.strip("/").rpartition(":")[2]), token.read_text().strip())
        client.get("/api/crawls")
        os.rename("twistd.log", "rotated.log")
        os.kill(pid, signal.SIGHUP)
        waitFor(Path("twistd.log").exists)
        client.ended(client.start(serve({"/": "home"}).url, name="later"))
        assert "later: Finished" in Path("twistd.log").read_text()
        assert "later" not in Path("rotated.log").read_text()
        again = run(TWISTD, "-n", "--pidfile=", "walker", "--listen", "0")
        assert (again.returncode, "another daemon is using" in again.stderr) == (3, True)
    finally:
        os.kill(pid, signal.SIGTERM)
        waitFor(lambda: not Path("twistd.pid").exists())
    assert "no daemon is listening" in walker("status").stderr


def test_crawls_with_no_port_and_no_schedule_end_the_process(serve):
    site = serve(manyPages(2))
    done = run(TWISTD, "-n", "walker", "--state-dir", "state", "--name", "site", site.url)
    assert (done.returncode, len(site.paths), Path("state/crawls/site.db").exists()) == (0, 3, True)


def test_a_crawl_can_log_in(shared, serve):
    form = '<form method="post" action="/in"><input name="user"><input name="password" type="password"></form>'
    home = lambda hit: "members" if "cookie" in hit.headers else reply(status=403)  # noqa: E731
    site = serve({"/login": form, "/in": reply("welcome", Set_Cookie="session=1"), "/": home})
    id = shared.start(site.url, login=site.url + "login", login_field={"user": "me", "password": "secret"})
    assert shared.ended(id)["stats"]["outcomes"] == {"200": 1}


def test_a_unix_socket_can_be_listened_on_again_after_any_end():
    for ending in (signal.SIGKILL, signal.SIGTERM, signal.SIGTERM):
        assert run(TWISTD, "--pidfile", "pid", "walker", "--listen", "unix:socket").returncode == 0
        pid = int(Path("pid").read_text())
        try:
            assert json.loads(walker("status", "--format", "json").stdout) == {"crawls": []}
        finally:
            os.kill(pid, ending)
            waitFor(lambda: "no daemon" in walker("status").stderr)
            Path("pid").unlink() if ending == signal.SIGKILL else waitFor(lambda: not Path("pid").exists())
    assert "Traceback" not in Path("twistd.log").read_text()
