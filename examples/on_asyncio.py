"""A crawl inside an asyncio program, with a hook that awaits asyncio: python on_asyncio.py URL"""

import asyncio
import sys

from twisted.internet import asyncioreactor, task
from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker import WalkerSender
from walker.interfaces import IDownloadEndHook


@implementer(IDownloadEndHook)
class IntoQueue:
    def __init__(self, queue):
        self.queue = queue

    def notifyDownloadEnd(self, page):
        # The crawl waits while the queue is full.
        return Deferred.fromFuture(asyncio.ensure_future(self.queue.put(page)))


async def consume(queue):
    while page := await queue.get():
        print(page.status, page.url)


async def crawl(reactor, url):
    queue = asyncio.Queue(maxsize=10)
    consumer = asyncio.create_task(consume(queue))
    await WalkerSender(reactor, [url], plugins=[IntoQueue(queue)]).run().asFuture(loop)
    await queue.put(None)
    await consumer


loop = asyncio.new_event_loop()
asyncio.set_event_loop(loop)
asyncioreactor.install(loop)
task.react(lambda reactor, url: Deferred.fromFuture(loop.create_task(crawl(reactor, url))), sys.argv[1:])
