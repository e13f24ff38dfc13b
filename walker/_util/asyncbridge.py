"""Waiting on asyncio from Twisted, for code that may await either kind of thing."""

from __future__ import annotations

import asyncio
import types
from collections.abc import Awaitable, Generator
from contextlib import suppress
from typing import TypeVar

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker.errors import RetryLater

T = TypeVar("T")


def asDeferred(reactor: IReactor, awaitable: Awaitable[T]) -> Deferred[T]:
    """
    The outcome of a Deferred, a future or a coroutine.

    On an asyncio reactor a coroutine runs as a task, which asyncio's libraries expect, and can still await Deferreds.
    """
    if isinstance(awaitable, Deferred):
        return awaitable
    if asyncio.isfuture(awaitable):
        return Deferred.fromFuture(awaitable)
    loop: asyncio.AbstractEventLoop | None = getattr(reactor, "_asyncioEventloop", None)
    if loop is None:
        return Deferred.fromCoroutine(_awaited(awaitable))
    task = loop.create_task(_awaited(_withDeferreds(loop, awaitable.__await__())))
    if isinstance(awaitable, types.CoroutineType):
        task.add_done_callback(lambda _: awaitable.close())  # it is unstarted if the task was cancelled first

    def retryIfCancelled(outcome: T) -> T:
        # asyncio.run cancels every task as it ends, maybe before the crawl has been told to stop.
        if task.cancelled() and task.cancelling():
            raise RetryLater
        return outcome

    return Deferred.fromFuture(task).addBoth(retryIfCancelled)


class AnyTaskDeferred(Deferred[T]):
    """The outcome of `source`, in a Deferred that any asyncio task can await, as under ``gather`` or ``wait_for``."""

    def __init__(self, source: Deferred[T]) -> None:
        super().__init__(lambda _: source.cancel())
        source.addBoth(lambda result: None if self.called else self.callback(result))

    def __await__(self) -> Generator[object, None, T]:  # type: ignore[override]
        task = None
        with suppress(RuntimeError):  # no loop is running
            task = asyncio.current_task()
        if task and not (fired := _whenFired(task.get_loop(), self)).done():
            try:
                # If it is Twisted that runs the caller, inside a task, it comes straight back from this.
                yield next(fired.__await__())
            except asyncio.CancelledError:
                self.addErrback(lambda _: None).cancel()
                raise
        return (yield from super().__await__())


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


@types.coroutine
def _withDeferreds(loop: asyncio.AbstractEventLoop, steps: Generator[object, None, T]) -> Generator[object, None, T]:
    """Run a coroutine's steps, and give the task a future in place of each Deferred."""
    error: BaseException | None = None
    while True:
        try:
            waited = steps.send(None) if error is None else steps.throw(error)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        try:
            error = None
            yield from _whenFired(loop, waited) if isinstance(waited, Deferred) else _relay(waited)
        except BaseException as thrown:
            error = thrown
            if isinstance(waited, Deferred):
                waited.addErrback(lambda _: None).cancel()


def _relay(waited: object) -> Generator[object, None, None]:
    yield waited


def _whenFired(loop: asyncio.AbstractEventLoop, deferred: Deferred[T]) -> asyncio.Future[None]:
    """Unlike ``asFuture``, this leaves the result in the Deferred, where the ``await`` reads it."""
    fired: asyncio.Future[None] = loop.create_future()

    def wake(outcome: T) -> T:
        if not fired.done():
            fired.set_result(None)
        return outcome

    deferred.addBoth(wake)
    return fired
