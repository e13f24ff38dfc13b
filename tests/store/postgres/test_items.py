"""Each item is in the file of one worker only."""

import shutil
from pathlib import Path

import pytest

from tests.store.postgres.support import worker
from tests.store.postgres.test_leases import takeOver
from tests.support.crawling import HOME, walk
from tests.support.plugins import onPage
from tests.support.processes import recordsIn
from tests.support.servers import anchors
from walker import ItemsOutput, Page, SharedCrawl
from walker.errors import LeaseLost
from walker.model.result import Result

SITE = {"/": anchors("a", "b"), "*": ""}


def scrape(url, name, **settings):
    emit = onPage(lambda page: page.emit({"url": page.url}))
    walk(SITE, plugins=[emit, ItemsOutput(name)], frontier=SharedCrawl(url), **settings)


def itemsIn(*names):
    return sorted(item["url"] for name in names for item in recordsIn(Path(name)))


def test_whatAWorkerWroteBeforeItsFirstCommitGoesWhenItIsRunAgain(url):
    scrape(url, "other.jsonl")
    shutil.copy("other.jsonl", "killed.jsonl")
    scrape(url, "killed.jsonl")
    assert itemsIn("other.jsonl", "killed.jsonl") == [HOME, HOME + "a", HOME + "b"]
    # Nothing shows that the file was this crawl's, so it is kept.
    assert itemsIn("killed.jsonl.last-good") == itemsIn("other.jsonl")


def test_pagesWhoseLeasesWereLostLeaveTheFile(url):
    def deliver(name):
        visit = late.leased[name]
        result = Result(visit, Page(visit.url), items=[{"url": name}])
        late.frontier.write(result)
        output.write(result)
        late.frontier.finish(result, [])
        late.lease(0)

    output = ItemsOutput("late.jsonl")
    with worker(url, plugins=[output]) as late, worker(url) as other:
        late.put(*"123")
        assert late.take() == ["1", "2", "3"]
        deliver("1")
        takeOver(url, other)
        deliver("2")
        with pytest.raises(LeaseLost):
            deliver("3")
        late.lease(0)
        assert itemsIn("late.jsonl") == ["1"]


def test_aWorkerWithANewHostNameKeepsWhatItWroteBefore(url, monkeypatch):
    scrape(url, "items.jsonl", maxPages=1)
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    scrape(url, "items.jsonl")
    assert itemsIn("items.jsonl", "items.jsonl.last-good") == [HOME, HOME + "a", HOME + "b"]
