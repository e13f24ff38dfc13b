"""Timers and signals for coroutines that are driven by Deferreds."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from types import CoroutineType
from typing import Generic, TypeVar

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from walker._util.reactor import IReactor

T = TypeVar("T")

AWAITABLE = (Deferred, CoroutineType)

#: Asked at the last moment before a request is sent. Whoever calls a collector may set it.
isStillWanted: ContextVar[Callable[[], bool]] = ContextVar("isStillWanted", default=lambda: True)


async def settled(outcome: T | Awaitable[T]) -> T:
    """The value of a call that may have returned a value, a Deferred or a coroutine."""
    if isinstance(outcome, AWAITABLE):
        return await outcome  # type: ignore[no-any-return]
    return outcome  # type: ignore[return-value]


def sleep(reactor: IReactor, seconds: float) -> Deferred[None]:
    return deferLater(reactor, seconds)


class Timer:
    """A delayed call that can be set, moved and cleared at any time."""

    def __init__(self, reactor: IReactor, action: Callable[[], object]) -> None:
        self._reactor = reactor
        self._action = action
        self._call: IDelayedCall | None = None

    @property
    def isSet(self) -> bool:
        return self._call is not None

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


class Wakeup:
    """A loop's sleep, which can be cut short. A ring that comes while the loop is at work ends its next sleep."""

    def __init__(self, reactor: IReactor) -> None:
        self._timer = Timer(reactor, self._fire)
        self._sleep: Deferred[None] | None = None
        self.hasRung = False

    def ring(self) -> None:
        if not self.hasRung:
            self.hasRung = True
            self._timer.set(0)

    def clear(self) -> None:
        self.hasRung = False
        self._timer.set(None)

    def wait(self, seconds: float | None) -> Deferred[None]:
        self._timer.set(0 if self.hasRung else seconds)
        self._sleep = Deferred()
        return self._sleep

    def _fire(self) -> None:
        sleep, self._sleep = self._sleep, None
        if sleep:
            sleep.callback(None)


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
                waiter.callback(outcome)  # a Failure goes to the errbacks

    def _forget(self, waiter: Deferred[T]) -> None:
        if waiter in self._waiting:
            self._waiting.remove(waiter)
