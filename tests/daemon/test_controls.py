"""Each control does what it says on the first press, in every state. The clock is fake."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twisted.internet.defer import Deferred
from zope.interface import implementer

from tests.daemon.support import Bench, manyPages
from tests.support.crawling import HOME
from walker.daemon.job import Conflict, TooMany
from walker.interfaces import IDownloadEndHook, ILifecycle
from walker.testing import Answer
from walker.testing.web import resultOf


def stateOf(job):
    return job.describe()["state"], job.describe()["ending"]


@pytest.mark.parametrize("meanwhile", ["nothing", "restart", "edit", "stop"])
def test_a_paused_crawl_sends_nothing_and_its_clock_stands_still(bench, meanwhile):
    bench.serve(manyPages(50))
    job = bench.create(delay=1, every=10, **{"max-time": 5})
    bench.wait(3)
    bench.tell(job, "pause")
    assert bench.wait(50) == []
    if meanwhile == "restart":
        (job,) = bench.restart().values()
    elif meanwhile == "edit":
        bench.edit(job, retries=1)
    elif meanwhile == "stop":
        bench.tell(job, "stop")
    assert (bench.wait(50), job.describe()["next_run_at"]) == ([], None)
    assert job.record.state == ("stopped" if meanwhile == "stop" else "paused")
    bench.tell(job, "resume")
    assert bench.wait(1.9) and stateOf(job) == ("running", None)
    bench.wait(0.2)
    assert stateOf(job) == ("finished", "max-time")


def test_a_pause_as_the_run_ends_still_holds_the_schedule(bench):
    @implementer(ILifecycle)
    class SlowToClose:
        def open(self, sender):
            pass

        def close(self):
            bench.clock.callLater(2, (closed := Deferred()).callback, None)
            return closed

    bench.plugins.append(SlowToClose())
    job = bench.create(every=100)
    bench.wait(1)
    bench.tell(job, "pause")
    assert (bench.wait(249), stateOf(job)) == ([], ("paused", "exhausted"))
    bench.tell(job, "resume")
    bench.wait(60)
    assert bench.starts == [0, 300]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("news", ["a target", "a higher limit", "the site is back", "more time"])
def test_resume_between_runs_does_what_is_left_at_once(bench, news, restarts):
    bench.serve({**manyPages(5), "/extra": "unlinked"})
    if news == "the site is back":
        bench.serve({"/": Answer(status=404)})
    limits = {"a higher limit": {"max-pages": 2}, "more time": {"max-time": 4.5, "delay": 1}}
    job = bench.create(every=1000, **limits.get(news, {}))
    bench.wait(50)
    bench.tell(job, "stop")
    bench.serve(manyPages(5))
    if news == "a target":
        bench.tell(job, "targets", [HOME + "extra"])
    elif news == "a higher limit":
        bench.edit(job, max_pages=100)
    if restarts:
        (job,) = bench.restart().values()
    assert (bench.wait(50), job.record.state) == ([], "stopped")
    bench.tell(job, "resume")
    assert HOME + ("extra" if news == "a target" else "p4") in bench.wait(50)
    assert (stateOf(job), job.nextRunAt) == (("finished", "exhausted"), 1000)


def test_resume_after_an_outage_gets_every_page(bench):
    pages = manyPages(23)
    bench.serve({**pages, **dict.fromkeys(list(pages)[10:], Answer(status=503))})
    job = bench.create()
    bench.wait(3600)
    assert (job.describe()["health"]["complete"], "resume" in job.describe()["commands"]) == (False, True)
    bench.serve(pages)
    bench.tell(job, "resume")
    bench.wait(3600)
    crawl = job.describe()
    assert (crawl["stats"]["outcomes"], crawl["health"]["complete"], crawl["condition"]) == ({"200": 24}, True, None)


@pytest.mark.parametrize(("command", "starts"), [("resume", 1), ("refresh", 2)])
def test_a_crawl_that_is_still_stopping_takes_the_next_command(bench, command, starts):
    bench.serve({"/a": Answer("slow", after=10)})
    job = bench.create()
    bench.wait(5)
    Deferred.fromCoroutine(bench.daemon.command(job, "stop"))
    bench.tell(job, command)
    bench.wait(50)
    assert (stateOf(job), len(bench.starts)) == (("finished", "exhausted"), starts)


def test_crawl_again_starts_over_though_it_was_stopped_before_it_began(bench):
    bench.serve({"/a": Answer("slow", after=10)})
    job = bench.create()
    bench.wait(5)
    for command in ("stop", "refresh", "stop", "resume"):
        bench.tell(job, command)
    assert HOME in bench.wait(50)


def test_a_crawl_that_a_plugin_stops_is_stopped(bench):
    @implementer(ILifecycle, IDownloadEndHook)
    class Stopper:
        def open(self, sender):
            self.sender = sender

        def notifyDownloadEnd(self, page):
            self.sender.stopService()

        def close(self):
            pass

    bench.plugins.append(Stopper())
    job = bench.create()
    bench.wait(50)
    assert (stateOf(job), bench.starts) == (("stopped", "stopped"), [0])


def test_only_what_would_start_a_crawl_needs_room(bench):
    bench.serve({"/slow": Answer("slow", after=20)})
    job = bench.create(every=1000)
    bench.wait(5)
    resultOf(bench.daemon.create([HOME + "slow"], {}), bench.clock)
    with pytest.raises(TooMany):
        bench.tell(job, "targets", [HOME + "b"])
    for command in (["stop"], ["resume"], ["stop"], ["targets", [HOME + "c"]]):
        bench.tell(job, *command)
    with pytest.raises(TooMany):
        bench.tell(job, "resume")
    assert (job.record.state, job.describe()["urls"]) == ("stopped", [HOME, HOME + "c"])


@pytest.mark.parametrize(
    ("old", "state", "resumes"),
    [
        ({"state": "running"}, "finished", False),
        ({"state": "paused"}, "paused", True),
        ({"state": "stopped", "ending": "stopped", "endedAt": 1}, "stopped", True),
        ({"state": "failed", "error": "down", "ending": "aborted", "endedAt": 1}, "failed", True),
        ({"state": "stopped", "ending": "exhausted", "endedAt": 1}, "stopped", False),
    ],
)
def test_a_record_of_format_2_goes_on_as_it_was(bench, old, state, resumes):
    Path("state/crawls").mkdir(0o755, parents=True)
    Path("state/version").write_text("2\n")
    record = {"id": "old", "urls": [HOME], "options": {}, "createdAt": 0, "startedAt": 0, **old}
    Path("state/crawls/old.json").write_text(json.dumps(record))
    job = bench.restart()["old"]
    bench.wait(10)
    assert (job.record.state, Path("state/crawls").stat().st_mode & 0o777) == (state, 0o700)
    if state != "finished":
        bench.tell(job, "resume")
    assert bool(bench.wait(10)) is resumes


STEPS = ["pause", "resume", "stop", "refresh", "target", "edit", "exclude", "restart", 0, 0.5, 3, 30]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(STEPS), max_size=10), st.sampled_from([{}, {"every": 20}, {"max-time": 2}]))
@pytest.mark.slow
def test_any_order_of_controls_keeps_their_promises(tmp_path_factory, steps, options):
    bench = Bench({**manyPages(3), "*": "added"}, tmp_path_factory.mktemp("state"))
    job = bench.create(delay=1, **options)
    for number, step in enumerate(steps):
        before = job.describe()
        if step == "restart":
            (job,) = bench.restart().values()
        elif step == "target":
            bench.tell(job, "targets", [f"{HOME}added{number}"])
        elif step in ("edit", "exclude"):
            bench.edit(job, **({"retries": number} if step == "edit" else {"exclude": f"none{number}"}))
        elif not isinstance(step, str):
            assert not (bench.wait(step) and job.record.hold)
        elif step in before["commands"]:
            bench.tell(job, step)
            reached = {"pause": ["paused"], "stop": ["stopped"], "refresh": ["running"]}
            assert job.record.state in reached.get(step, ["running", "finished"])
            continue
        else:
            try:
                bench.tell(job, step)
            except Conflict:
                assert job.describe() == before
        if before["state"] in ("paused", "stopped"):
            assert job.record.state == before["state"]
    bench.edit(job, every=None, max_time=None)
    if "resume" in job.describe()["commands"]:
        bench.tell(job, "resume")
    bench.wait(100)
    assert stateOf(job) == ("finished", "exhausted")
    assert {*job.describe()["urls"], HOME + "p2"} <= set(bench.web.requested)
    bench.stop()
    assert bench.clock.getDelayedCalls() == []
