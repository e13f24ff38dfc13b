"""Small ways to wait, for coroutines driven by Deferreds."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from types import CoroutineType
from typing import Any, Generic, TypeVar

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

T = TypeVar("T")

AWAITABLE = (Deferred, CoroutineType)

#: Asked at the last moment before a request is sent. Whoever calls a collector may set it.
isStillWanted: ContextVar[Callable[[], bool]] = ContextVar("isStillWanted", default=lambda: True)


async def settled(outcome: T | Awaitable[T]) -> T:
    """The value of a call that may have returned a value, a Deferred or a coroutine."""
    if isinstance(outcome, AWAITABLE):
        return await outcome  # type: ignore[no-any-return]
    return outcome  # type: ignore[return-value]


def sleep(reactor: Any, seconds: float) -> Deferred[None]:
    return deferLater(reactor, seconds)


class Timer:
    """A delayed call that can be set, moved and cleared at any time."""

    def __init__(self, reactor: Any, action: Callable[[], object]) -> None:
        self._reactor = reactor
        self._action = action
        self._call: Any = None

    def set(self, seconds: float | None) -> None:
        """Ring in `seconds`, in place of any earlier setting. None clears it."""
        if self._call is not None and seconds is not None:
            self._call.reset(seconds)
        elif self._call is not None:
            self._call.cancel()
            self._call = None
        elif seconds is not None:
            self._call = self._reactor.callLater(seconds, self._ring)

    def _ring(self) -> None:
        self._call = None
        self._action()


class Waiters(Generic[T]):
    """Deferreds for the next time something happens. Cancelling one leaves the others waiting."""

    def __init__(self) -> None:
        self._waiting: list[Deferred[T]] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def wait(self) -> Deferred[T]:
        waiter: Deferred[T] = Deferred(self._forget)
        self._waiting.append(waiter)
        return waiter

    def fire(self, outcome: T | Failure) -> None:
        waiting, self._waiting = self._waiting, []
        for waiter in waiting:
            if not waiter.called:
                (waiter.errback if isinstance(outcome, Failure) else waiter.callback)(outcome)  # type: ignore[arg-type]

    def _forget(self, waiter: Deferred[T]) -> None:
        if waiter in self._waiting:
            self._waiting.remove(waiter)
