"""A crawl inside an asyncio program, with a hook that awaits asyncio: python on_asyncio.py URL"""

import asyncio
import sys

from zope.interface import implementer

import walker.aio
from walker.interfaces import IDownloadFailedHook


@implementer(IDownloadFailedHook)
class Failures:
    async def notifyDownloadFailed(self, visit, failure):
        await asyncio.to_thread(print, visit.url, failure.value, file=sys.stderr)


async def main(url: str) -> None:
    async for page in walker.aio.pages([url], plugins=[Failures()]):
        print(page.status, page.url)


asyncio.run(main(sys.argv[1]))
