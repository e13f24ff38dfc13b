"""Crawling from asyncio, on the caller's own event loop."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from twisted.internet.asyncioreactor import AsyncioSelectorReactor
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorFDSet
from twisted.internet.posixbase import PosixReactorBase
from twisted.logger import ILogObserver, LogEvent, LogLevel, formatEvent, globalLogPublisher

from walker._util.reactor import IReactor
from walker.engine.fetching.throttle import SharedHosts
from walker.engine.plugins.stream import PageStream
from walker.engine.sender import WalkerSender
from walker.model.page import Page

__all__ = ["pages", "sharedHosts"]

_CLOSING = "walker is closing a crawl"


def pages(targets: Iterable[str], **keywords: Any) -> AsyncGenerator[Page, None]:
    """
    Crawl on the running event loop, and yield each 2xx or 3xx page. Hooks may await asyncio.

    It takes `WalkerSender`'s keywords. A page is finished when the next is asked for. Leaving the loop or being
    cancelled stops the crawl, which closes in the background. To wait for that, use ``contextlib.aclosing``.
    """
    return pagesOf(lambda reactor: WalkerSender(reactor, targets, **keywords))


def sharedHosts() -> SharedHosts:
    """A `SharedHosts` for crawls on the running event loop. Give it to each as ``hosts``."""
    reactor = _GuestReactor(asyncio.get_running_loop())
    reactor.leave()  # only its timers are used, and they need nothing but the loop
    return SharedHosts(reactor)


async def pagesOf(makeSender: Callable[[IReactor], WalkerSender]) -> AsyncGenerator[Page, None]:
    """`pages`, for a caller that makes the sender itself."""
    loop = asyncio.get_running_loop()
    await _waitForEarlierCrawls()
    globalLogPublisher.addObserver(cast(ILogObserver, _showWarning))
    reactor = _GuestReactor(loop)
    stream = None
    try:
        stream = makeSender(cast(IReactor, reactor))._stream()
        while page := await Deferred.fromCoroutine(stream.take()).asFuture(loop):
            yield page
    finally:
        closed = _close(stream, reactor, loop)
        await _despiteCancellation(loop.create_task(_despiteCancellation(closed), name=_CLOSING), closed)


def _close(stream: PageStream | None, reactor: _GuestReactor, loop: asyncio.AbstractEventLoop) -> asyncio.Future[None]:
    closed: asyncio.Future[None] = loop.create_future()
    closed.add_done_callback(lambda _: reactor.leave())
    if stream:
        stream.leave()
        stream.over.addCallback(closed.set_result)
    else:
        closed.set_result(None)
    return closed


async def _despiteCancellation(*futures: asyncio.Future[None]) -> None:
    """Wait for `futures`, and only then pass on a cancellation. ``asyncio.run`` cancels every task as it ends."""
    cancellation = None
    while not all(future.done() for future in futures):
        try:
            await asyncio.wait(futures)
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation


async def _waitForEarlierCrawls() -> None:
    """One whose loop has just been left may still hold the store. asyncio takes two turns to tell its generator."""
    for _ in range(3):
        await asyncio.sleep(0)
    if closing := [task for task in asyncio.all_tasks() if task.get_name() == _CLOSING]:
        await asyncio.wait(closing)


def _showWarning(event: LogEvent) -> None:
    """Until its logging is set up, Twisted prints only failures."""
    if event.get("log_namespace") == "walker" and event.get("log_level") in (LogLevel.warn, LogLevel.error):
        logging.getLogger("walker").warning("%s", formatEvent(event))


class _GuestReactor(AsyncioSelectorReactor):
    """One crawl's reactor, on a loop that someone else runs and stops. It is never installed."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self.startRunning(installSignalHandlers=False)

    def crash(self) -> None:
        PosixReactorBase.crash(self)

    def callFromThread(self, f: Callable[..., object], *args: object, **kwargs: object) -> None:  # type: ignore[override]
        with suppress(RuntimeError):  # a thread that was given up on has outlasted the loop
            self._asyncioEventloop.call_soon_threadsafe(partial(self.callLater, 0, f, *args, **kwargs))

    def leave(self) -> None:
        self.fireSystemEvent("shutdown")
        for call in self.getDelayedCalls():
            call.cancel()
        cast(IReactorFDSet, self).removeReader(self.waker)
        self.waker.connectionLost(None)
