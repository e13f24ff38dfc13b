"""Calls to plugins that may wait: on a Deferred, on asyncio, or for ever."""

from __future__ import annotations

import asyncio
import inspect
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure

from walker._util.asyncbridge import asDeferred
from walker._util.reactor import IReactor
from walker.errors import PluginError
from walker.model.stats import Stats

#: After how many seconds a call that has not returned is named in a warning.
STUCK_AFTER = 10.0
_WARN_EVERY = 60.0
NEVER_RUNS = "yields, so it would never run: call page.emit(item) and page.follow(url), and to wait, use async def"

log = Logger("walker")


@dataclass(slots=True)
class Call:
    """Code of the user's that a crawl is waiting for. If it waits for the crawl to stop, neither can go on."""

    crawl: Calls
    #: Breaks that deadlock. By default, the Deferred that ``stopService`` gave it is fired early.
    unblock: Callable[[], object] | None = None
    isPending: bool = True


#: The call that the running code is part of.
currentCall: ContextVar[Call | None] = ContextVar("currentCall", default=None)


class Calls:
    """One sender's calls to plugins."""

    def __init__(self, reactor: IReactor) -> None:
        self._reactor = reactor
        self._warnedAt: defaultdict[str, float] = defaultdict(lambda: -math.inf)

    def guard(self, name: str, method: Callable[..., object]) -> Callable[..., object]:
        """`method`, returning a Deferred if it has to be waited for. Cancelling that always ends the wait."""

        def guarded(*arguments: object) -> object:
            call = Call(self)
            token = currentCall.set(call)
            try:
                outcome = method(*arguments)
                if outcome is not None and inspect.isawaitable(outcome):
                    return self._wait(call, name, outcome, arguments)
                call.isPending = False
                return _unlessLazy(outcome)
            except BaseException:
                call.isPending = False
                raise
            finally:
                currentCall.reset(token)

        return guarded

    def noteStop(self, stopped: Deferred[Stats], outcome: Stats) -> None:
        """If a call has asked for the stop and is still pending in the next turn, it may be waiting for `stopped`."""

        def unblock(call: Call) -> None:
            if call.isPending and call.unblock:
                call.unblock()
            elif call.isPending and not stopped.called:
                stopped.callback(outcome)

        if (call := currentCall.get()) and call.crawl is self and call.isPending:
            self._reactor.callLater(0, unblock, call)

    def _wait(self, call: Call, name: str, outcome: Awaitable[object], arguments: tuple[object, ...]) -> object:
        def abandon(_: object) -> None:
            end(Failure(CancelledError()))  # first, since the call may swallow its cancellation and return or wait on
            running.cancel()

        def end(result: object) -> None:
            if call.isPending:
                call.isPending = False
                if alarm.active():
                    alarm.cancel()
                isCancelled = isinstance(result, Failure) and result.check(asyncio.CancelledError)
                waiting.callback(Failure(CancelledError()) if isCancelled else result)

        alarm = self._reactor.callLater(STUCK_AFTER, self._warn, name, arguments)
        waiting: Deferred[object] = Deferred(abandon)
        running = asDeferred(self._reactor, outcome)
        running.addCallback(_unlessLazy).addBoth(end)
        return waiting

    def _warn(self, name: str, arguments: tuple[object, ...]) -> None:
        if self._reactor.seconds() >= self._warnedAt[name] + _WARN_EVERY:
            self._warnedAt[name] = self._reactor.seconds()
            url = next((url for each in arguments if (url := getattr(getattr(each, "visit", each), "url", None))), None)
            where = f" on {url}" if url else ""
            log.warn("{name} has not returned after {time:g} s{where}", name=name, time=STUCK_AFTER, where=where)


def isBuiltIn(plugin: object) -> bool:
    return type(plugin).__module__.startswith("walker.")


def atOnce(answer: object) -> object:
    """The answer of a *plain* method, which cannot be waited for."""
    if answer is not None and answer is not False and inspect.isawaitable(answer):
        if inspect.iscoroutine(answer):
            answer.close()
        raise PluginError("it must answer at once, so it cannot be async or return a Deferred: wait in a download hook")
    return _unlessLazy(answer)


def _unlessLazy(outcome: object) -> object:
    if outcome is not None and (inspect.isgenerator(outcome) or inspect.isasyncgen(outcome)):
        raise PluginError(f"it {NEVER_RUNS}")
    return outcome
