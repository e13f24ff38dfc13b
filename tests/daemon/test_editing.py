"""Changing a crawl, and what it says of itself, on a fake clock."""

from collections import Counter
from pathlib import Path

import pytest

from tests.daemon.support import manyPages
from tests.support.crawling import HOME
from tests.support.servers import anchors
from walker import CrawlFile, StoredCrawl
from walker.daemon.alerts import Webhook
from walker.daemon.job import Conflict
from walker.errors import UsageError
from walker.linkcheck import readFindings
from walker.testing import Answer

PASSWORD = '<form><input name="p" type="password"></form>'


def runsOf(job):
    with StoredCrawl(job.store) as stored:
        return [run.ending for run in stored.runs]


def labelOf(job):
    return (job.describe()["condition"] or {}).get("label")


def test_a_new_schedule_keeps_the_beat_and_the_history(bench):
    job = bench.create(every=1000)
    bench.until(250)
    bench.edit(job, every=100)
    (job,) = bench.restart().values()
    bench.until(450)
    bench.edit(job, every=None)
    bench.until(900)
    assert (bench.starts, [each["run"] for each in job.record.history]) == ([0, 300, 400], [1, 2, 3])


@pytest.mark.parametrize("limit", [100, None])
def test_a_crawl_at_its_page_limit_goes_on_when_it_is_raised(bench, limit):
    bench.serve(manyPages(9))
    job = bench.create(**{"max-pages": 4})
    bench.until(10)
    assert (labelOf(job), job.describe()["commands"]) == ("at its limit", ["refresh"])
    with pytest.raises(Conflict, match="raise max-pages"):
        bench.tell(job, "resume")
    bench.edit(job, max_pages=limit)
    bench.until(20)
    assert (runsOf(job), labelOf(job), job.describe()["stats"]["downloaded"]) == (["exhausted"], None, 10)
    assert set(Counter(bench.web.requested).values()) == {1}


def test_a_check_that_reaches_the_page_limit_says_so_and_goes_on(bench):
    bench.serve({"/": "".join(f'<img src="/{number}.png">' for number in range(9))})
    job = bench.create(check=True, **{"max-pages": 4})
    bench.until(100)
    assert (labelOf(job), job.describe()["commands"]) == ("at its limit", ["refresh"])
    bench.edit(job, max_pages=100)
    bench.until(200)
    assert (labelOf(job), job.describe()["health"]["broken"], runsOf(job)) == (None, 9, ["exhausted"])


def test_a_crawl_from_before_histories_has_its_health_after_a_restart(bench):
    job = bench.create()
    bench.until(10)
    job.record.history = []
    job.save()
    assert bench.restart()[job.id].describe()["health"]["pages"] == 2


def test_the_findings_of_a_run_are_ready_when_it_ends(bench, monkeypatch):
    job = bench.create()
    bench.until(10)
    monkeypatch.setattr("walker.linkcheck.reporting.Assessment", None)
    assert readFindings(job.store).checked == 2


def test_a_crawl_at_its_time_limit_can_be_resumed(bench):
    bench.serve(manyPages(5))
    job = bench.create(delay=1, **{"max-time": 4.5})
    bench.until(10)
    assert "resume" in job.describe()["commands"]
    bench.tell(job, "resume")
    bench.until(20)
    assert runsOf(job) == ["exhausted"]


@pytest.mark.parametrize("isPaused", [False, True])
def test_a_run_takes_a_new_pace_at_once(bench, isPaused):
    bench.serve(manyPages(9))
    job = bench.create(delay=100)
    bench.until(250)
    assert labelOf(job) == "slowed"
    if isPaused:
        bench.tell(job, "pause")
    bench.edit(job, delay=None)
    bench.until(400)
    assert job.record.state == ("paused" if isPaused else "finished")
    if isPaused:
        bench.tell(job, "resume")
        bench.until(410)
    assert (runsOf(job), sorted(Counter(bench.web.requested).values())) == (["exhausted"], [1] * 10)


def test_other_urls_need_a_new_run(bench):
    job = bench.create(exclude="/a")
    bench.until(10)
    bench.edit(job, exclude=None, sitemaps=False)
    bench.until(20)
    assert (labelOf(job), bench.web.requested) == ("options changed", [HOME])
    bench.tell(job, "targets", [HOME + "a?b"])
    bench.until(30)
    assert (job.record.state, labelOf(job), len(runsOf(job))) == ("finished", None, 2)
    assert HOME + "a" in bench.web.requested
    bench.edit(job, assets=False, retries=1)
    assert labelOf(job) is None


@pytest.mark.parametrize(
    "options",
    [{"exclude": "("}, {"name": "b"}, {"plugin": "a:b"}, {"plugin": None}, {"max_pages": -1}, {"public_only": False}],
)
def test_a_wrong_edit_changes_nothing(bench, options):
    job = bench.create()
    before = job.describe()["options"]
    with pytest.raises(UsageError):
        bench.edit(job, retries=7, **options)
    assert job.describe()["options"] == before == bench.restart()[job.id].describe()["options"]


def test_a_secret_is_kept_when_it_is_given_back_hidden_and_erased_when_it_is_unset(bench):
    job = bench.create(auth="ann:secret")
    bench.edit(job, **job.describe()["options"])
    assert job.options["auth"] == "ann:secret"
    bench.edit(job, auth=None)
    assert "secret" not in Path(job.store).with_suffix(".json").read_text()


def test_a_password_does_not_follow_the_login_to_another_page(bench):
    job = bench.create(login=HOME + "in", **{"login-field": {"p": "secret"}})
    with pytest.raises(UsageError, match="give login-field again"):
        bench.edit(job, login=HOME + "other")
    bench.edit(job, login=HOME + "other", login_field={"p": "secret"})


@pytest.mark.parametrize(
    ("owners", "publicOnly", "edit"),
    [
        ({"auth": "a:b"}, False, {"insecure": True}),
        ({"auth": "a:b"}, False, {"auth": None}),
        ({}, True, {"scope": "any"}),
        ({"public-only": True}, False, {"public_only": None}),
    ],
)
def test_the_api_cannot_widen_the_owners_crawl(bench, owners, publicOnly, edit):
    (job,) = bench.restart([HOME], owners, publicOnly=publicOnly).values()
    with pytest.raises(UsageError, match="only by the daemon's owner"):
        bench.edit(job, **edit)


def test_an_edit_of_the_owners_crawl_lasts_until_the_owner_changes_that_option(bench):
    (job,) = bench.restart([HOME], {"every": 100.0, "retries": 1}).values()
    bench.edit(job, every=200, retries=None)
    (job,) = bench.restart([HOME], {"every": 100.0, "retries": 1}).values()
    assert job.options == {"every": 200}
    (job,) = bench.restart([HOME], {"every": 50.0, "retries": 1}).values()
    assert job.options == {"every": 50}


def test_the_options_in_the_owners_crawl_file_hold_until_they_are_unset(bench):
    bench.web.crawl([HOME], frontier=CrawlFile("own.db"), settings={"exclude": "/a"})
    owners = {"store": "own.db", "every": 100.0}
    for _ in range(2):
        (job,) = bench.restart([HOME], owners).values()
        assert (job.describe()["options"]["exclude"], HOME + "a" in bench.wait(150)) == (["/a"], False)
    bench.restart([HOME], owners | {"unset": ["exclude"]})
    assert HOME + "a" in bench.wait(150)


def test_the_history_counts_what_broke_and_was_mended(bench):
    bench.serve({"/": anchors("/a", "/b", "/a#part"), "/a": "<p id=part>"})
    job = bench.create(every=100, **{"keep-runs": 2})
    bench.until(50)
    bench.serve({"/a": "no part", "/b": "there"})
    bench.until(250)
    figures = [[each[name] for name in ("pages", "broken", "new", "fixed")] for each in job.record.history]
    assert figures == [[2, 1, None, None], [3, 1, 1, 1], [3, 1, 0, 0]]
    assert job.describe()["health"] == job.record.history[-1]


def test_alerts_are_limited_to_one_price(bench, monkeypatch):
    monkeypatch.setattr(Webhook, "_deliver", lambda webhook: None)
    job = bench.create(every=100, notify=HOME + "hook", **{"alert-include": ["/tea"], "alert-select": ".price"})
    for number, offer in enumerate(["<p class=price>25", "<p class=price>25", "<p class=price>35", "<p>35", "<p>45"]):
        page = f"<p>News {number}{offer}</p>"
        bench.serve({"/": page + anchors("/tea", f"/gone{number}"), "/tea": page})
        bench.wait(99)
    dearer, gone, lost = job.record.unsent
    assert (dearer["changed"], dearer["broken"]) == ([HOME + "tea"], [])
    assert [[(edit["old"], edit["new"]) for edit in each["details"][HOME + "tea"]] for each in (dearer, gone)] == [
        [("25", "35")],
        [("35", "")],
    ]
    assert "matches nothing" in lost["text"]


def test_a_failed_run_breaks_and_mends_nothing_in_the_history_or_the_alerts(bench, monkeypatch):
    monkeypatch.setattr(Webhook, "_deliver", lambda webhook: None)
    job = bench.create(every=100, notify=HOME + "hook")
    for home in (anchors("/a", "/gone"), Answer(status=404), anchors("/a", "/gone", "/lost")):
        bench.serve({"/": home})
        bench.wait(99)
    alerts = [(each["state"], each["broken"], each["fixed"]) for each in job.record.unsent]
    assert alerts == [("finished", [HOME + "gone"], []), ("failed", [], []), ("finished", [HOME + "lost"], [])]
    assert [job.describe()["health"][name] for name in ("broken", "new", "fixed", "compared_with")] == [2, 1, 0, 1]


@pytest.mark.parametrize(
    ("pages", "label"),
    [
        ({"/": PASSWORD}, "needs a sign-in"),
        ({"/": Answer(status=401)}, "needs a sign-in"),
        ({**manyPages(9), "/": Answer.redirect("/in"), "/in": PASSWORD + manyPages(9)["/"]}, "needs a sign-in"),
        ({**manyPages(9), "/": PASSWORD + manyPages(9)["/"]}, None),
        ({"/": anchors("/in"), "/in": PASSWORD}, None),
        ({"/": '<form><input name="p" type="password" autocomplete="new-password"></form>'}, None),
        ({"/a": Answer(status=500)}, "partial"),
    ],
)
def test_a_crawl_that_was_kept_out_says_so(bench, pages, label):
    bench.serve(pages)
    job = bench.create()
    bench.until(100)
    assert (labelOf(job), job.describe()["health"]["complete"]) == (label, label is None)


@pytest.mark.parametrize(
    ("pages", "label", "words"),
    [
        ({"/a": Answer(error="connect")}, "waiting", "does not answer"),
        ({"/a": Answer(status=429, headers={"Retry-After": "60"})}, "waiting", "asked for a pause"),
        (
            {"/robots.txt": Answer("User-agent: *\nCrawl-delay: 30", headers={"Content-Type": "text/plain"})},
            "slowed",
            "30 s",
        ),
    ],
)
def test_a_running_crawl_says_what_it_waits_for(bench, pages, label, words):
    bench.serve(pages)
    job = bench.create()
    bench.until(0.3)
    assert (job.record.state, labelOf(job)) == ("running", label)
    assert words in job.describe()["condition"]["text"]
