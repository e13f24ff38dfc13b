import json
import os
import signal
from pathlib import Path

import pytest

from benchmarks.support.nginx import freePort
from benchmarks.support.postgresql import PASSWORD, postgresql, query
from tests.render.support import requireBrowser, running
from tests.support.processes import recordsIn, waitFor, walker
from tests.support.servers import anchors, silence
from walker import StoredCrawl
from walker.cli.main import main

PAGES = {"/": anchors("/a", "/b", "/private", "/gone"), "/a": "<title>Alpha</title>aardvark", "/b": "", "/private": ""}


@pytest.fixture
def ask(capsys):
    """Runs a command that needs no reactor, in this process. Returns its status and all that it printed."""

    def run(*arguments):
        status, printed = main(arguments), "".join(capsys.readouterr())
        assert PASSWORD not in printed
        return status, printed

    return run


def test_aCrawlFromItsStartToItsReports(url, serve, ask):
    site = serve(dict(PAGES))
    store = ["crawl", "--store", url, "--output", "pages.jsonl"]
    first = walker(*store, site.url, "--exclude", "private", "--max-pages", 2)
    assert (first.returncode, len(recordsIn(Path("pages.jsonl")))) == (0, 2)
    assert "default: stopped at --max-pages" in ask("status", url)[1]
    for spelling in (["--store", url], [f"--store={url}"]):
        assert "default: stopped at --max-pages" in ask("status", *spelling)[1]
    assert "not finished: 2 still queued" in ask("snapshot", url, "part.db")[1]

    other = walker(*store, site.url, "--exclude", "secret")
    assert (other.returncode, "--exclude was private and is now secret" in other.stderr) == (2, True)
    # With no URL it takes the targets and the filter, and goes on in this machine's output.
    assert walker(*store, "--max-pages", 10).returncode == 0
    assert sorted(site.paths) == ["/", "/a", "/b", "/gone"]
    assert len(recordsIn(Path("pages.jsonl"))) == 4
    late = walker(*store)
    assert (late.returncode, "already finished" in late.stderr) == (0, True)

    (crawl,) = json.loads(ask("status", url, "--format", "json")[1])["crawls"]
    assert (crawl["state"], crawl["stats"]) == ("finished", {"downloaded": 3, "failed": 1, "queued": 0, "leased": 0})
    assert [(each["state"], each["finished"]) for each in crawl["workers"]] == [("left", 2), ("left", 2), ("left", 0)]

    assert ask("snapshot", url, "site.db") == (0, "Copied 4 records to site.db.\n")
    assert site.url + "a" in ask("search", "site.db", "aardvark")[1]
    assert site.url + "b" in ask("sitemap", "site.db")[1]
    assert "--exclude" in ask("why", "site.db", site.url + "private")[1]
    checked = walker("check", "site.db", "--no-external")
    assert (checked.returncode, "/gone" in checked.stdout) == (1, True)

    site.routes["/b"] = "changed"
    assert walker(*store, "--refresh").returncode == 0
    ask("snapshot", url, "site.db")
    assert json.loads(ask("diff", "site.db", "--format", "json")[1])["changed"] == [site.url + "b"]
    assert PASSWORD.encode() not in Path("site.db").read_bytes()
    assert PASSWORD not in str(query(url, "SELECT c::text, w::text FROM walker.crawls AS c, walker.workers AS w"))


def test_workersThatStartTogetherMakeTheTablesOnceAndAllEndWell(url, serve, startWorker, ask):
    site = serve({"/": "the only page"})
    workers = [startWorker(site.url, "--store", url, "--crawl", "one") for _ in range(3)]
    workers.append(startWorker(site.url + "missing", "--store", url, "--crawl", "two"))
    assert [worker.wait(120) for worker in workers] == [0, 0, 0, 3]
    assert sorted(site.paths) == ["/", "/missing"]
    assert [each["name"] for each in json.loads(ask("status", url, "--format", "json")[1])["crawls"]] == ["one", "two"]
    status, printed = ask("snapshot", url, "site.db")
    assert (status, printed.endswith("no crawl named default: --crawl takes one, two\n")) == (3, True)
    assert not os.path.exists("site.db")


def test_aWorkerThatDisagreesIsToldAndOneThatIsInterruptedGivesBack(url, serve, startWorker, ask):
    site = serve({"/": anchors("/slow"), "/slow": silence})
    worker = startWorker(site.url, "--store", url, "--per-host", 2)
    waitFor(lambda: "/slow" in site.paths)
    assert "1 downloaded, 0 failed, 0 queued, 1 leased" in ask("status", url)[1]
    other = walker("crawl", site.url + "other", "--store", url, "--refresh")
    assert (other.returncode, "other is not one of its targets" in other.stderr) == (2, True)
    joins = walker("crawl", site.url, "--store", url, "--max-time", 3)
    assert (joins.returncode, "Keeping the stored --per-host" in joins.stderr) == (0, True)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 130
    assert "1 downloaded, 0 failed, 1 queued, 0 leased" in ask("status", url)[1]


def test_aWorkerWaitsOutALongOutageAndLosesNothing(server, serve, startWorker, ask):
    with postgresql() as own:
        url = own.newDatabase()
        site = serve({"/": anchors("/slow"), "/slow": lambda hit: silence(hit) if hit.count == 1 else anchors("/end")})
        worker = startWorker(site.url, "--store", url, "--lease-time", 2)
        waitFor(lambda: "/slow" in site.paths)
        own.stop()
        waitFor(lambda: site.open == 0)  # it hangs up, since it cannot renew its lease
        own.start()
        assert worker.wait(60) == 0
        ask("snapshot", url, "site.db")
    with StoredCrawl("site.db") as stored:
        assert sorted(stored.query("SELECT status FROM records")) == [(200,), (200,), (404,)]
    assert "the database is back" in worker.said.read_text()
    assert PASSWORD not in worker.said.read_text()


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("postgresql://walker:{secret}-wrong@127.0.0.1:{port}/postgres", 3, "password authentication failed"),
        ("postgresql://walker@127.0.0.1:{port}/postgres?password={secret}-wrong", 3, "password authentication failed"),
        ("postgres://walker:{secret}@127.0.0.1:{port}/missing", 3, '"missing" does not exist'),
        ("postgresql://walker:{secret}@127.0.0.1:{closed}/postgres", 3, "Connection refused"),
        ("postgresql://walker:{secret}@127.0.0.1:{port}/postgres", 3, "holds no crawl yet"),
        ("postgresql://walker:{secret}%zz@127.0.0.1:{port}/postgres", 2, "percent-encoded"),
        ("postgresql://walker:a@{secret}@127.0.0.1:{port}/postgres", 2, "percent-encoded"),
        ("postgresql://walker:{secret}/a@127.0.0.1:{port}/postgres", 2, "percent-encoded"),
        ("postgresql://walker:{secret}@127.0.0.1:{port}/postgres?odd=1", 2, "must be postgresql://"),
        ("mysql://walker:{secret}@127.0.0.1:{port}/postgres", 2, "starts with postgresql://"),
    ],
)
def test_aWrongAddressIsOneLineWithoutThePassword(server, ask, address, status, words):
    outcome, printed = ask("snapshot", address.format(secret=PASSWORD, port=server.port, closed=freePort()), "site.db")
    assert (outcome, words in printed, printed.count("\n")) == (status, True, 1), printed


def test_aWorkerWithAWrongPasswordDoesNotWait(server, serve):
    done = walker("crawl", serve({}).url, "--store", server.urlOf("postgres", "hunter2"))
    assert (done.returncode, done.stderr.count("\n"), "hunter2" in done.stderr) == (3, 1, False)


def test_misplacedArgumentsDoNotShowThePassword(url, ask):
    for arguments in (["snapshot", "site.db", url], ["snapshot", "a", "b", url], ["search", url, "word"]):
        assert ask(*arguments)[0] == 2


def test_tablesOfAnotherVersionAndOtherFilesAreLeftAlone(url, serve, ask):
    walker("crawl", serve(PAGES).url, "--store", url)
    Path("notes.txt").write_text("not a crawl file")
    assert ask("snapshot", url, "notes.txt") == (3, "walker: notes.txt is not a crawl file\n")
    assert Path("notes.txt").read_text() == "not a crawl file"

    query(url, "UPDATE walker.results SET content = 'damaged' WHERE url LIKE '%%/b'")
    assert (ask("snapshot", url, "site.db")[0], os.listdir()) == (3, ["notes.txt"])

    query(url, "UPDATE walker.format SET version = 99")
    status, printed = ask("status", url)
    assert (status, "tables of format 99, and this reads" in printed) == (3, True)


def test_aWorkerWithNoURLRendersAsTheCrawlDoes(url, serve):
    requireBrowser()
    site = serve({"/": running("link('/a')"), "/a": running("link('/b')"), "/b": "end"})
    walker("crawl", site.url, "--render", "--store", url, "--max-pages", 1)
    joined = walker("crawl", "--store", url, "--max-pages", 10)
    assert [each["url"] for each in recordsIn(joined.stdout)] == [site.url + "a", site.url + "b"]


def test_checkPointsToSnapshot(url):
    done = walker("check", url)
    assert (done.returncode, "walker snapshot" in done.stderr, PASSWORD in done.stderr) == (2, True, False)
