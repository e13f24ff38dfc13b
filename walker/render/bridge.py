"""The bridge between the reactor and asyncio, which Playwright needs."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import TypeVar

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor

T = TypeVar("T")


class Bridge:
    """An asyncio loop in a thread of its own, so that it works beside any reactor."""

    def __init__(self, reactor: IReactor, name: str) -> None:
        self._reactor = reactor
        self._name = name

    def start(self) -> None:
        self._loop = asyncio.new_event_loop()
        # When a browser dies, Playwright leaves failed futures that nobody awaits. The pages' records tell of it.
        self._loop.set_exception_handler(lambda loop, context: None)
        threading.Thread(target=self._work, name=self._name, daemon=True).start()

    def run(self, coroutine: Coroutine[object, None, T]) -> Deferred[T]:
        """Cancelling the Deferred gives up on the result. It does not stop the coroutine."""
        result: Deferred[T] = Deferred()
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        future.add_done_callback(lambda _: self._reactor.callFromThread(_deliver, future, result))
        return result

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _work(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):  # which cancels what is left, and closes the loop
            self._loop.run_forever()


def _deliver(future: Future[T], result: Deferred[T]) -> None:
    if result.called:
        return
    if future.cancelled():
        result.cancel()
    elif error := future.exception():
        result.errback(error)
    else:
        result.callback(future.result())
