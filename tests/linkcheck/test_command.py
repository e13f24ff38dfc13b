"""`walker check` as a process, against real servers."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from benchmarks.support.nginx import NGINX, freePort, nginx
from benchmarks.support.sites import POSTGRESQL_MANUAL, PYTHON_MANUAL
from tests.support.processes import WALKER, require, waitFor, walker
from tests.support.servers import anchors, redirect, reply, silence
from walker.cli.main import main


def test_textReportAndStatuses(serve):
    site = serve({"/": anchors("old", "a"), "/old": redirect("/a"), "/a": ""})
    warned = walker("check", site.url)
    assert warned.returncode == 0 and "moved (warning)" in warned.stdout and "no fault" in warned.stderr
    assert walker("check", site.url, "--fail-on", "moved").returncode == 1
    site.routes["/a"] = '<a href="gone">\x1b[2J</a>\n' * 8
    failed = walker("check", site.url, "--output", "report.xml")
    assert failed.returncode == 1
    assert f'{site.url}a:5  gone  "\\x1b[2J"\n    and 3 more' in failed.stdout
    assert f"{site.url}a:8" in Path("report.xml").read_text()
    assert os.listdir() == ["report.xml"]


def test_externalLinksOverRealSockets(serve):
    sent = []

    def endless(hit):
        if hit.method == "HEAD":
            return reply(status=405)
        hit.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\n\r\n")
        for _ in range(400):
            hit.socket.sendall(bytes(2**16))
            sent.append(2**16)
        return None

    away = serve({"/big": endless, "/slow": lambda hit: silence(hit) if hit.method == "HEAD" else "fine"})
    closed = f"http://127.0.0.1:{freePort()}/"
    site = serve({"/": anchors(away.url + "big", away.url + "slow", closed, "big.zip"), "/big.zip": endless})
    done = walker("check", site.url, "--format=json", "--timeout=3", "--retries=0", "--header=X-Key: secret")
    assert [(each["verdict"], each["url"]) for each in json.loads(done.stdout)["findings"]] == [("broken", closed)]
    assert sum(sent) < 400 * 2**16
    assert not any("x-key" in hit.headers for hit in away.hits)


def test_crawlFileIsCheckedWithCredentials(serve):
    site = serve({"/": "<img src=i.png>", "/i.png": lambda hit: reply(status=200 if "x-key" in hit.headers else 404)})
    walker("crawl", site.url, "--store", "site.db")
    assert walker("check", "site.db", "--header", "X-Key: 1").returncode == 0
    assert set(site.paths) == {"/", "/i.png"} and site.paths.count("/") == 1


def test_baseline():
    Path("site").mkdir()
    Path("site/index.html").write_text(anchors("gone"))
    assert walker("check", "site", "--baseline", "known.json", "--update-baseline").returncode == 0
    assert json.loads(Path("known.json").read_text()) == {"faults": [{"page": "/index.html", "target": "/gone"}]}
    assert walker("check", "site", "--baseline", "known.json").returncode == 0
    Path("site/new.html").write_text(anchors("gone"))
    done = walker("check", "site", "--baseline", "known.json")
    assert done.returncode == 1 and "site/new.html:1" in done.stdout and "index.html" not in done.stdout


def test_unfinishedCheckNeverPasses(serve):
    site = serve({"/": anchors("a"), "/a": ""})
    partial = walker("check", site.url, "--max-pages=1", "--format=json", "--baseline=b.json", "--update-baseline")
    assert (partial.returncode, json.loads(partial.stdout)["complete"]) == (3, False)
    assert "partial" in partial.stderr and not Path("b.json").exists()
    assert walker("check", site.url + "nothing").returncode == 3


def test_interruptedCheckReportsWhatItHas(serve):
    away = serve({"/": silence})
    site = serve({"/": anchors("gone", away.url)})
    command = [WALKER, "check", site.url, "--format=json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": os.getcwd()}) as process:
        waitFor(lambda: away.paths)
        process.send_signal(signal.SIGINT)
        report = json.load(process.stdout)
    assert (process.returncode, report["complete"], len(report["findings"])) == (130, False, 1)
    assert os.listdir() == []


def test_closedPipeStillFails(serve):
    with subprocess.Popen([WALKER, "check", serve({"/": anchors("gone")}).url], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "give a URL, a folder or a crawl file"),
        ("public", "there is no folder or crawl file public"),
        ("site.db", "there is no folder or crawl file site.db"),
        ("site/index.html", "give the folder"),
        ("site https://a.test/", "checked alone"),
        ("site --format yaml", "expects one of text, json"),
        ("site --fail-on move", "did you mean moved"),
        ("site --ignore (", "not a regular expression"),
        ("site --update-baseline", "needs --baseline"),
        ("site --baseline none.json", "make it with --update-baseline"),
        ("site --baseline site/index.html --update-baseline", "is not a baseline"),
        ("site --output no/report.html", "there is no folder"),
        ("site --store a.db --output a.db", "would overwrite"),
        ("site --base-url ftp://a.test/", "not an http or https URL"),
        ("site --store postgresql://localhost/db", "walker snapshot"),
        ("https://a.test/ --base-url https://b.test/", "for checking a folder"),
    ],
)
def test_wrongUsage(arguments, complaint, capsys):
    Path("site").mkdir()
    Path("site/index.html").write_text("<p>")
    assert main(["check", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manual", "expected"),
    [
        (
            PYTHON_MANUAL,
            [
                ("broken", "/whatsnew/changelog.html", None, 1451, 17),
                ("dead-anchor", "/glossary.html", "index-19", 2, 2),
                ("dead-anchor", "/glossary.html", "index-20", 2, 2),
            ],
        ),
        (POSTGRESQL_MANUAL, [("broken", "/pgsql-docs@lists.postgresql.org", None, 1169, 1169)]),
    ],
    ids=["python", "postgresql"],
)
def test_manuals(manual, expected):
    require(NGINX and manual.exists(), f"nginx or {manual}")
    with nginx(manual) as origin:
        done = walker("check", origin + "/index.html", "--no-external", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["complete"]) == (1, True)
    assert [
        (each["verdict"], each["url"].removeprefix(origin), each["fragment"], len(pages), len(set(pages)))
        for each in report["findings"]
        if each["verdict"] != "suspicious" and (pages := [referrer["page"] for referrer in each["referrers"]])
    ] == expected


def test_siteThatGoesDownStillGetsAReport(serve):
    home = anchors("gone", *(f"p{number}" for number in range(30)))
    busy = reply(status=500)
    site = serve({"/": lambda hit: home if hit.count == 1 else busy, "/gone": reply(status=404), "*": busy})
    done = walker("check", site.url, "--format=json", "--retries=0", "--per-host=1")
    report = json.loads(done.stdout)
    assert (done.returncode, report["complete"], report["findings"][0]["url"]) == (3, False, site.url + "gone")
    assert "cannot go on" in done.stderr and "the queue is kept" not in done.stderr
