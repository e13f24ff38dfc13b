"""A daemon in the test's own process, on a fake clock."""

import gc
from pathlib import Path

import pytest

from tests.daemon.support import manyPages
from tests.support.crawling import HOME, webOf
from walker import WalkerSender
from walker.daemon.job import Conflict
from walker.testing import Answer
from walker.testing.web import resultOf


def test_runs_keep_to_the_beat(bench):
    bench.create(every=100)
    bench.until(350)
    assert bench.starts == [0, 100, 200, 300]


def test_a_run_that_outlasts_its_interval_is_not_overlapped(bench):
    bench.web.resources[HOME + "a"] = Answer("slow", after=250)
    bench.create(every=100)
    bench.until(650)
    assert (bench.starts, bench.web.mostOpen) == ([0, 300, 600], 1)


def test_a_scheduled_run_waits_for_room_under_the_cap(bench):
    bench.web.resources[HOME + "slow"] = Answer("slow", after=72)
    bench.create(every=100)
    bench.until(50)
    resultOf(bench.daemon.create([HOME + "slow"], {}), bench.clock)
    bench.until(200)
    assert bench.starts == [0, 125]


def test_a_failed_run_is_followed_by_the_next(bench):
    bench.web.resources[HOME] = Answer(status=404)
    job = bench.create(every=100)
    bench.until(50)
    assert job.record.state == "failed"
    bench.web.resources[HOME] = "back"
    bench.until(150)
    assert (job.record.state, job.record.error) == ("finished", None)


def test_the_schedule_outlasts_a_restart_and_makes_up_one_missed_run(bench):
    bench.create(every=100)
    bench.until(50)
    bench.restart()
    bench.until(150)
    bench.stop()
    bench.until(1030)
    bench.restart()
    bench.until(1150)
    assert bench.starts == [0, 100, 1030, 1130]


def test_stop_holds_the_schedule_and_resume_keeps_its_beat(bench):
    job = bench.create(every=100)
    bench.until(50)
    bench.tell(job, "stop")
    bench.until(420)
    bench.tell(job, "resume")
    bench.restart()
    bench.until(650)
    assert bench.starts == [0, 500, 600]


def test_resuming_a_run_does_not_move_the_schedule(bench):
    bench.web.resources[HOME + "a"] = Answer("slow", after=10)
    job = bench.create(every=100)
    bench.until(5)
    bench.tell(job, "stop")
    bench.until(30)
    bench.tell(job, "resume")
    bench.until(150)
    assert bench.starts == [0, 100]


def test_a_command_that_does_not_fit_the_state_is_a_conflict(bench):
    job = bench.create()
    with pytest.raises(Conflict, match="still under way"):
        bench.tell(job, "refresh")
    bench.until(10)
    for command in ("pause", "resume"):
        with pytest.raises(Conflict, match="is finished"):
            bench.tell(job, command)


def test_a_crawl_that_is_stopped_before_it_opens_can_be_resumed(bench):
    job = bench.create()
    bench.tell(job, "stop")
    bench.tell(job, "targets", [HOME + "unlinked"])
    bench.tell(job, "resume")
    bench.until(10)
    assert sorted(bench.web.requested) == [HOME, HOME + "a", HOME + "unlinked"]


def test_the_owners_crawl_runs_again_only_when_it_is_asked_to_or_has_changed(bench):
    for moment, options in enumerate([{}, {}, {"delay": 0.01}, {"max-depth": 0}, {"max-depth": 0, "refresh": True}], 1):
        bench.restart([HOME], options)
        bench.until(moment * 10)
    assert bench.starts == [0, 30, 40]


@pytest.mark.parametrize(("more", "state"), [({}, "finished"), ({"auth": "user:secret"}, "failed")])
def test_a_crawl_that_the_owner_no_longer_names_is_finished_if_it_can_be_but_not_repeated(bench, more, state):
    bench.web.resources.update(webOf(manyPages(10)).resources)
    bench.restart([HOME], {"every": 100, "delay": 1, **more})
    bench.until(5)
    (job,) = bench.restart().values()
    bench.until(500)
    assert (job.record.state, len(bench.starts)) == (state, 1)


def test_a_run_that_has_ended_is_not_kept_in_memory(bench):
    bench.create(every=100)
    bench.until(350)
    gc.collect()
    assert not [each for each in gc.get_objects() if type(each) is WalkerSender and each.reactor is bench.clock]


def test_a_damaged_record_costs_only_its_own_crawl(bench):
    job = bench.create()
    for name, text in {"torn": "{", "alien": '{"id": 1}', "list": "[]"}.items():
        Path(f"state/crawls/{name}.json").write_text(text)
    assert list(bench.restart()) == [job.id]
