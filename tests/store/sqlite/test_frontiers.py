import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.crawling import walk
from tests.support.servers import anchors
from walker import CrawlFile, DictFrontier
from walker.store.sqlite import window
from walker.testing import Answer, FrontierContract


def newCrawlFile():
    return CrawlFile(Path(tempfile.mkdtemp(dir="."), "crawl.db"))


def tinyMemory():
    return patch.multiple(window, WINDOW=2, REMEMBERED=2)


class TestDictFrontier(FrontierContract):
    def makeFrontier(self):
        return DictFrontier()


class TestCrawlFile(FrontierContract):
    def makeFrontier(self):
        return newCrawlFile()


class TestCrawlFileThatHasOutgrownItsMemory(TestCrawlFile):
    @pytest.fixture(autouse=True)
    def outgrown(self):
        with tinyMemory():
            yield


PAGES = st.tuples(
    st.lists(st.integers(0, 19), max_size=5), st.integers(0, 3), st.sampled_from([200, 200, 200, 301, 404])
)


@settings(max_examples=60)
@given(st.lists(PAGES, min_size=20, max_size=20), st.sampled_from([None, 3]), st.integers(1, 3))
@pytest.mark.slow
def test_theFrontiersAgreeOnAnySite(site, maxDepth, perHost):
    def url(number):
        return f"http://host{number % 3}.test/{number}"

    pages = {
        url(number): Answer(anchors(*map(url, links)), status, {"Location": url(19 - number // 2)}, delay)
        for number, (links, delay, status) in enumerate(site)
    }

    def crawled(frontier):
        seen = walk(pages, [url(0), url(1)], frontier=frontier, scope="any", maxDepth=maxDepth, perHost=perHost)
        assert sorted(seen.paths) == sorted(seen.records)
        assert (seen.stats.finished, seen.stats.queued) == (True, 0)
        return {path: maxDepth and record["depth"] for path, record in seen.records.items()}

    with tinyMemory():
        assert crawled(newCrawlFile()) == crawled(DictFrontier())


OFFERS = st.tuples(st.integers(0, 30), st.integers(0, 3), st.sampled_from([0, 0, -1, 0.5, 1 / 3, 7]), st.booleans())


@settings(max_examples=40)
@given(st.lists(st.lists(OFFERS, max_size=8), max_size=12), st.sampled_from([None, 9]))
def test_aQueueOnDiskIsLeasedAsOneInMemory(steps, maxDepth):
    def leased(contract):
        order = []
        with contract.opened(perHost=1, maxDepth=maxDepth) as frontier:
            for step, offers in enumerate([*steps, *[[]] * 31]):
                for number, depth, priority, isFollowed in offers:
                    # No two have one rank, since equals may go in either order.
                    more = {"kind": "follow", "data": {"step": step}} if isFollowed else {}
                    frontier.put(str(number), depth=depth, priority=priority + number / 1000, **more)
                for name in frontier.take():
                    order.append(frontier.leased[name])
                    frontier.done(name)
        return order

    inMemory = leased(TestDictFrontier())
    assert leased(TestCrawlFile()) == inMemory
    with patch.object(window, "WINDOW", 2):
        assert leased(TestCrawlFile()) == inMemory
