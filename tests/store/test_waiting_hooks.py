"""A hook that waits for a target in a crawl on PostgreSQL, whose frontier always asks to be polled."""

import pytest

from tests.support.crawling import HOME, webOf
from tests.support.plugins import hooks
from tests.support.servers import anchors
from walker import SharedCrawl
from walker.testing import resultOf


@pytest.mark.parametrize(("method", "downloaded"), [("open", 0), ("notifyDownloadEnd", 0), ("notifyCrawlExhausted", 2)])
def test_aHookMayWaitForATarget(url, method, downloaded):
    web, asked, got = webOf({"/more": anchors("deeper"), "*": "page"}), [], []

    async def hook(argument):
        if not asked:
            asked.append(True)
            got.append((await sender.addTarget(HOME + "more")).downloaded)

    sender = web.sender([HOME], plugins=[hooks(**{method: hook})], frontier=SharedCrawl(url), settings={"perHost": 1})
    stats = resultOf(sender.run(), web.clock)
    assert (got, stats.downloaded, stats.ending) == ([downloaded], 3, "exhausted")
