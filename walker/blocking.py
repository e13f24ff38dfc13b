"""Crawling from a script or a notebook, with a plain ``for``."""

from __future__ import annotations

import asyncio
import queue
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import aclosing, suppress
from typing import Any, Self

from walker._util.reactor import IReactor
from walker.aio import pagesOf
from walker.engine.sender import WalkerSender
from walker.model.page import Page
from walker.model.stats import Stats


def crawl(targets: Iterable[str], **keywords: Any) -> Pages:
    """
    Crawl, and yield each 2xx or 3xx page. It takes `WalkerSender`'s keywords.

    A page is finished when the next is asked for. Leaving the loop, or Ctrl-C, stops the crawl. The crawl and its
    plugins run in a thread of their own, so the loop's body may block.
    """
    return Pages(lambda reactor: WalkerSender(reactor, targets, **keywords))


class Pages(Iterator[Page]):
    """A crawl that starts when its first page is asked for. It stops when it is closed, or no longer referred to."""

    def __init__(self, makeSender: Callable[[IReactor], WalkerSender]) -> None:
        self._thread = _CrawlThread(makeSender)
        # Unlike __del__, this is also called at exit, while the thread can still run.
        self._finalizer = weakref.finalize(self, self._thread.abandon)

    @property
    def stats(self) -> Stats:
        """The crawl's figures so far."""
        return self._thread.stats

    def __next__(self) -> Page:
        try:
            if self._finalizer.alive and (page := self._thread.take()):
                return page
            raise StopIteration
        except BaseException:
            self.close()
            raise

    def run(self) -> Stats:
        """Crawl to the end, for a crawl whose plugins do all the work."""
        self._thread.wantsPages = False
        for _ in self:
            pass
        return self.stats

    def close(self) -> None:
        """Stop the crawl, and wait until all of it is closed."""
        self._finalizer.detach()
        self._thread.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _CrawlThread(threading.Thread):
    """A thread that runs one crawl on an event loop of its own, and hands over a page each time it is asked."""

    def __init__(self, makeSender: Callable[[IReactor], WalkerSender]) -> None:
        super().__init__(name="walker-crawl", daemon=True)
        self.stats = Stats()
        self.wantsPages = True
        self._makeSender = makeSender
        self._answers: queue.SimpleQueue[Page | BaseException | None] = queue.SimpleQueue()
        self._isAsked = asyncio.Event()
        self._isReady = threading.Event()

    def take(self) -> Page | None:
        if self.ident is None:
            self.start()
        else:
            self._tell(self._isAsked.set)
        if isinstance(answer := self._answers.get(), BaseException):
            raise answer
        return answer

    def stop(self) -> None:
        if self.is_alive():
            self._isReady.wait()
            self._tell(self._task.cancel)
            if threading.current_thread() is not self:  # the garbage collector runs in any
                self.join()

    def abandon(self) -> None:
        if self.ident is None:
            warnings.warn(
                "walker.crawl() does nothing until it is iterated: loop over it, or call .run()", stacklevel=3
            )
        self.stop()

    def run(self) -> None:
        try:
            asyncio.run(self._handOver())
        except BaseException as error:
            self._answers.put(error)
        self._answers.put(None)

    async def _handOver(self) -> None:
        task = asyncio.current_task()
        assert task
        self._task = task
        self._isReady.set()
        async with aclosing(pagesOf(self._makeAndKeepSender)) as pages:
            async for page in pages:
                if self.wantsPages:
                    self._isAsked.clear()
                    self._answers.put(page)
                    await self._isAsked.wait()

    def _makeAndKeepSender(self, reactor: IReactor) -> WalkerSender:
        sender = self._makeSender(reactor)
        self.stats = sender.stats
        return sender

    def _tell(self, action: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the loop is closed, and its last answer is in the queue
            self._task.get_loop().call_soon_threadsafe(action)
