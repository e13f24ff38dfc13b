"""`walker.crawl` and `walker.aio.pages`, over real sockets."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import aclosing
from itertools import pairwise

import pytest
from twisted.internet.defer import Deferred

import walker
from tests.support.plugins import hooks, onPage
from tests.support.servers import anchors
from walker.errors import AbortCrawl, RequestRefused, UsageError


@pytest.fixture
def site(serve):
    return serve({"/": anchors(*range(20)), "*": "<title>Page</title>"})


def test_crawlCanBeCalledAgainAndLeavesNothingBehind(site):
    def count():
        pages = walker.crawl([site.url.replace("127.0.0.1", "localhost")])
        return len(list(pages)), pages.stats.ending

    assert count() == (21, "exhausted")
    descriptors = len(os.listdir("/dev/fd"))
    assert [count() for _ in range(5)] == [(21, "exhausted")] * 5
    time.sleep(0.1)
    assert len(os.listdir("/dev/fd")) <= descriptors
    assert "walker-crawl" not in [thread.name for thread in threading.enumerate()]


def test_crawlWorksInsideARunningLoopAndItsBodyCanSteer(site):
    async def notebook():
        urls = []
        for page in walker.crawl(site.url, settings={"followLinks": False}):
            urls.append(page.url)
            page.follow("7")
        return urls

    assert asyncio.run(notebook()) == [site.url, site.url + "7"]


def test_leavingCrawlStopsItAndAResumeMissesNothing(site):
    done = []
    for page in walker.crawl([site.url], frontier=walker.CrawlFile("crawl.db")):
        if len(done) == 5:
            break
        done.append(page.url)
    done += [page.url for page in walker.crawl([site.url], frontier=walker.CrawlFile("crawl.db"))]
    assert len(done) == len(set(done)) == 21


def test_crawlRaisesWhatIsWrong(site):
    def abort(page):
        raise AbortCrawl("enough")

    with pytest.raises(AbortCrawl, match="enough"):
        walker.crawl([site.url], plugins=[onPage(abort)]).run()
    with pytest.raises(UsageError, match="not an http"):
        walker.crawl(["ftp://site.test/"]).run()
    with pytest.warns(UserWarning, match="does nothing until it is iterated"):
        walker.crawl([site.url])


SCRIPTS = {
    "crawl": """
for page in walker.crawl([URL], frontier=walker.CrawlFile("crawl.db")):
    if page.url != URL:
        print(flush=True)
        time.sleep(60)
""",
    "held": """
pages = walker.crawl([URL], frontier=walker.CrawlFile("crawl.db"))
next(pages), next(pages)
print(flush=True)
time.sleep(60)
""",
    "aio": """
async def main():
    async for page in walker.aio.pages([URL], frontier=walker.CrawlFile("crawl.db")):
        if page.url != URL:
            print(flush=True)
            await asyncio.sleep(60)
asyncio.run(main())
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_controlCStopsTheCrawlCleanly(site, name):
    code = f"import asyncio, time, walker\nURL = {site.url!r}\n{SCRIPTS[name]}"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=30)[1].decode()
    assert said.endswith("KeyboardInterrupt\n")
    with walker.StoredCrawl("crawl.db") as stored:
        assert (stored.run.ending, [result.visit.url for result in stored.results()]) == ("stopped", [site.url])


def test_hooksAwaitAsyncioAndDeferredsAlike(site):
    senders, events = [], []

    async def opening(sender):
        await asyncio.sleep(0.001)
        senders.append(sender)

    async def mixed(page):
        async with asyncio.timeout(30):
            await asyncio.sleep(0.001)
            fetched = await senders[0].fetch(site.url + "extra")
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.001):
                await Deferred()
        page.emit({"title": fetched.title})

    async def save(item):
        await asyncio.sleep(0.01)
        events.append(item["title"])

    async def main():
        plugin = hooks(
            open=opening, notifyDownloadEnd=mixed, notifyItem=lambda item, page: asyncio.create_task(save(item))
        )
        pages = [page async for page in walker.aio.pages([site.url], plugins=[plugin], strict=True)]
        return len(pages), asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(main()) == (21, set())
    assert events == ["Page"] * 21


def test_breakingOutAndStartingAgainAtOnceMissesNothing(site):
    done = []

    async def consume(limit):
        async for page in walker.aio.pages([site.url], frontier=walker.CrawlFile("crawl.db")):
            if len(done) == limit:
                break
            done.append(page.url)

    async def main():
        await consume(5)
        await consume(10)

    asyncio.run(main())
    asyncio.run(consume(None))
    assert len(done) == len(set(done)) == 21


@pytest.mark.parametrize("isWrapped", [False, True])
def test_stoppingWhileAHookAwaitsAsyncioLeaksNoLease(site, isWrapped, monkeypatch):
    monkeypatch.setattr("walker.engine.crawl.GRACE", 0.05)
    frontier = walker.DictFrontier()

    async def main():
        isWaiting = asyncio.Event()

        def forEver(page):
            isWaiting.set()
            return Deferred.fromFuture(asyncio.ensure_future(asyncio.sleep(60))) if isWrapped else asyncio.sleep(60)

        async def consume(*plugins):
            async with aclosing(walker.aio.pages([site.url], plugins=plugins, frontier=frontier)) as pages:
                return len([page async for page in pages])

        first = asyncio.create_task(consume(onPage(forEver)))
        await isWaiting.wait()
        first.cancel()
        await asyncio.wait([first])
        return await asyncio.wait_for(consume(), 30)

    assert asyncio.run(main()) == 21


def test_aWarningIsShownWithNoLoggingSetUp(site, monkeypatch, caplog):
    monkeypatch.setattr("walker.engine.plugins.calls.STUCK_AFTER", 0.01)
    walker.crawl([site.url], plugins=[onPage(lambda page: asyncio.sleep(0.1))], settings={"maxDepth": 0}).run()
    assert "Mine.notifyDownloadEnd has not returned" in caplog.text


def test_twoCrawlsShareAHostsDelay(site):
    async def main():
        hosts, settings = walker.aio.sharedHosts(), {"delay": 0.05, "maxPages": 4}

        async def count():
            return len([page async for page in walker.aio.pages([site.url], hosts=hosts, settings=settings)])

        return await asyncio.gather(count(), count())

    assert asyncio.run(main()) == [4, 4]
    assert min(later.at - earlier.at for earlier, later in pairwise(site.hits)) > 0.02


def test_fetchCanBeAwaitedByAnyTask(site):
    senders, statuses = [], []

    async def inTwisted(url):
        return await senders[0].fetch(url)

    async def fetchSeveral(page):
        fetch = senders[0].fetch
        pages = await asyncio.gather(fetch(site.url + "1"), asyncio.wait_for(fetch(site.url + "2"), 30))
        pages.append(await Deferred.fromCoroutine(inTwisted(site.url + "3")))
        statuses.extend(each.status for each in pages)
        with pytest.raises(RequestRefused):
            await asyncio.ensure_future(fetch(site.url + "no"))
        abandoned = asyncio.ensure_future(request := fetch(site.url + "4"))
        await asyncio.sleep(0)
        abandoned.cancel()
        await asyncio.wait([abandoned])
        assert abandoned.cancelled() and request.called

    plugin = hooks(open=senders.append, notifyDownloadEnd=fetchSeveral, allowVisit=lambda visit: "no" not in visit.url)
    walker.crawl(site.url, plugins=[plugin], settings={"followLinks": False}, strict=True).run()
    assert statuses == [200] * 3
