"""Blocking work, kept off the reactor and off the thread pool that the rest of the application shares."""

from __future__ import annotations

import queue
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from twisted.internet.defer import Deferred, execute
from twisted.python.failure import Failure

from walker._util.reactor import IReactor

T = TypeVar("T")
_Result: TypeAlias = Deferred[Any]
_Job: TypeAlias = tuple[_Result, Callable[..., object], tuple[object, ...]]


class Threads:
    """
    A pool of up to `most` threads, started as they are needed. With one, calls run in order.

    They are daemons, so one that hangs in a system call cannot keep the process alive. On a reactor that
    has no threads, such as a test's fake clock, calls run at once instead.
    """

    def __init__(self, reactor: IReactor, name: str, most: int = 1) -> None:
        self._reactor = reactor
        self._name = name
        self._most = most
        self._areReal = hasattr(reactor, "getThreadPool")
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._results: deque[tuple[_Result, object]] = deque()
        self._deliveryIsDue = False
        self._threads = 0
        self.pending = 0

    def run(self, function: Callable[..., T], *arguments: object) -> Deferred[T]:
        """Cancelling the Deferred gives up on the result. It does not stop the call."""
        if not self._areReal:
            return execute(function, *arguments)
        result: Deferred[T] = Deferred()
        self.pending += 1
        if self._threads < min(self._most, self.pending):
            self._threads += 1
            threading.Thread(target=self._work, args=(self._jobs,), name=self._name, daemon=True).start()
        self._jobs.put((result, function, arguments))
        return result

    def stop(self) -> None:
        """Let the threads end once they have done what they were given."""
        for _ in range(self._threads):
            self._jobs.put(None)
        self._threads, self._jobs = 0, queue.SimpleQueue()

    def _work(self, jobs: queue.SimpleQueue[_Job | None]) -> None:
        while job := jobs.get():
            self._results.append((job[0], _outcome(job[1], job[2])))
            del job
            # One wake-up delivers every result that is ready by then.
            if not self._deliveryIsDue:
                self._deliveryIsDue = True
                self._reactor.callFromThread(self._deliver)

    def _deliver(self) -> None:
        self._deliveryIsDue = False
        for _ in range(len(self._results)):
            result, outcome = self._results.popleft()
            self.pending -= 1
            if not result.called:
                result.callback(outcome)  # a Failure goes to the errbacks


def _outcome(function: Callable[..., object], arguments: tuple[object, ...]) -> object:
    try:
        return function(*arguments)
    except Exception:
        return Failure()
