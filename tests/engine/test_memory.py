from twisted.internet.task import deferLater
from zope.interface import implementer

from tests.daemon.support import Bench
from tests.support.crawling import walk, webOf
from tests.support.plugins import onPage
from tests.support.servers import anchors
from walker.engine import memory
from walker.interfaces import IDownloadEndHook


def mostOpenAtOnce(body):
    web, open, counts = webOf({"/": anchors(*"abcdef"), **{f"/{name}": body + name for name in "abcdef"}}), set(), []

    @implementer(IDownloadEndHook)
    class Slow:
        def notifyDownloadEnd(self, page):
            open.add(page.url)
            counts.append(len(open))
            return deferLater(web.clock, 1, open.remove, page.url)

    assert walk(web, plugins=[Slow()]).stats.downloaded == 7
    return max(counts)


def test_pagesWaitForRoomByTheSizeOfTheirTrees(monkeypatch):
    monkeypatch.setattr(memory, "BUDGET", 2**24 // 20)
    monkeypatch.setattr(memory, "_SMALL", 1024)
    assert [mostOpenAtOnce(each) for each in ("<p>" + "word " * 1000, "<p>x" * 1000, "<p>x" * 4500)] == [6, 2, 1]


def test_aPageThatStopsWaitingTakesNoShare():
    budget = memory.MemoryBudget()
    turns = [budget.acquire(memory.BUDGET).addErrback(lambda failure: None) for _ in range(3)]
    turns[1].cancel()
    assert not turns[2].called
    budget.release(memory.BUDGET)
    assert turns[2].called


def test_aDaemonsCrawlsShareOneBudget(monkeypatch):
    monkeypatch.setattr(memory, "BUDGET", 2**24 // 20)
    monkeypatch.setattr(memory, "_SMALL", 1024)
    bench, open, counts = Bench({"*": "<p>x" * 4500}), set(), []

    def hold(page):
        open.add(page.url)
        counts.append(len(open))
        return deferLater(bench.clock, 1, open.remove, page.url)

    bench.plugins = [onPage(hold)]
    crawls = bench.restart(options={"crawls": [([f"http://{name}.test/"], {}) for name in "abc"]})
    bench.wait(10)
    assert [job.describe()["state"] for job in crawls.values()] == ["finished"] * 3
    assert counts == [1, 1, 1]
    bench.stop()
