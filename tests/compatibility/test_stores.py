"""What the release stored still opens, gives the same answers, and goes on."""

import json
import shutil
from pathlib import Path

import pytest

from tests.compatibility import support
from tests.compatibility.support import HOME, PAGES, RELEASED, URLS, narrowed, released, reportsOn, unpack, viewsOf
from tests.support.processes import recordsIn, walker
from walker import diff, readAudit, readFindings, readPages
from walker.store.sqlite.lock import WriterLock


def urlsIn(store):
    return sorted(record["url"] for record in recordsIn(walker("export", store).stdout))


def pagesAskedOf(site):
    return [name for name in PAGES if HOME + name in site.paths]


@pytest.mark.parametrize("isInUse", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_reportsAnswerAsTheyDid(request, isInUse):
    unpack("finished")
    if isInUse:
        request.addfinalizer(WriterLock("crawl.db").release)
    before, answers = Path("crawl.db").read_bytes(), released("finished")
    assert narrowed({**reportsOn("crawl.db"), "views": viewsOf("crawl.db")}, answers) == answers
    assert (Path("crawl.db").read_bytes() == before) == isInUse


@pytest.mark.slow
def test_aFinishedCrawlKeepsItsAnswersOnceItIsWrittenTo(site):
    unpack("finished")
    assert walker("crawl", "--store", "crawl.db").returncode == 0
    answers = released("finished")
    assert narrowed({**reportsOn("crawl.db"), "views": viewsOf("crawl.db")}, answers) == answers
    assert pagesAskedOf(site) == []


def test_aRefreshShowsWhatHasChangedSince(site):
    unpack("finished")
    site.routes = support.routes("p7", "p8")
    assert walker("crawl", "--store", "crawl.db", "--refresh").returncode == 0
    changes = diff("crawl.db")
    assert (changes.changed, changes.added, changes.removed, changes.broken) == ([HOME + "p8"], [], [], [])


def test_aKilledCrawlResumes(site):
    unpack("killed")
    assert walker("crawl", HOME, "--store", "crawl.db", "--output", "all.jsonl").returncode == 0
    assert sorted(record["url"] for record in recordsIn(Path("all.jsonl"))) == urlsIn("crawl.db") == URLS
    assert pagesAskedOf(site) == PAGES[6:]


def test_aCheckKeepsItsFindings(site):
    unpack("checked")
    targets = released("checked")["targets"]
    assert [finding.target for finding in readFindings("crawl.db").findings] == targets
    assert walker("check", HOME, "--no-external", "--store", "crawl.db").returncode == 1
    assert [finding.target for finding in readFindings("crawl.db").findings] == targets


def test_aBaselineStillExcusesItsFaultsAlone(site):
    check = ["check", HOME, "--no-external", "--baseline", shutil.copy(RELEASED / "baseline.json", ".")]
    assert walker(*check).returncode == 0
    del site.routes[HOME + "p3"]
    assert walker(*check).returncode == 1


@pytest.mark.slow
def test_aDaemonGoesOnFromItsStateFolder(daemon, site):
    unpack("daemon")
    client, answers = daemon(), released("daemon")
    assert narrowed({path: client.get("/api/crawls/kept" + path) for path in answers}, answers) == answers
    assert client.crawl("paused")["state"] == "paused"
    for id, command in (("kept", "refresh"), ("paused", "resume")):
        client.tell(id, command)
        assert client.ended(id)["state"] == "finished"
        assert urlsIn(client.state / "crawls" / f"{id}.db") == URLS


@pytest.mark.slow
def test_aSharedCrawlIsReadWithoutBeingChanged(url):
    url += "?options=-c%20default_transaction_read_only%3Don"
    status = json.loads(walker("status", url, "--crawl", "finished", "--format", "json").stdout)
    answers = released("postgresql")
    for each in (status, answers):
        del each["crawls"][0]["workers"]  # which tell how long ago they were heard from
    assert narrowed(status, answers) == answers
    assert walker("snapshot", url, "crawl.db", "--crawl", "finished").returncode == 0
    assert urlsIn("crawl.db") == URLS
    assert readPages("crawl.db").row(HOME + "p7").words > 0
    assert "kettle7 and teapots" in walker("export", "crawl.db", "--fields", "text").stdout


@pytest.mark.slow
def test_aSharedCrawlWhoseWorkerWasKilledResumes(url, site):
    assert walker("crawl", "--store", url).returncode == 0
    assert walker("snapshot", url, "crawl.db").returncode == 0
    assert urlsIn("crawl.db") == URLS
    assert pagesAskedOf(site) == PAGES[6:]


def test_anAuditAndThePageTableGiveWhatTheyCanUntilARefresh(site):
    unpack("finished")
    report = readAudit("crawl.db")
    assert [(each.rule, each.url) for each in report.failures] == [
        ("link-broken", HOME + "gone"),
        ("title-missing", HOME),
    ]
    assert not report.complete and any("--refresh" in note for note in report.notes)
    assert [row.url for row in readPages("crawl.db").rows] == URLS
    assert readPages("crawl.db").row(HOME + "p1").words > 0
    assert walker("crawl", "--store", "crawl.db", "--refresh").returncode == 0
    report = readAudit("crawl.db")
    assert report.complete and "lang-missing" in {issue.rule for issue in report.issues}
