"""
Calls to plugins that may wait: on a Deferred, on asyncio, for ever, or on the crawl itself.

The crawl waits for its hooks, so a hook that waits for the crawl may deadlock it, as ``await sender.addTarget(url)``
would in ``open``. So the sender's Deferreds are of the class `Promise`, which notes the call that waits for it. When
the crawl can get no further without that call, the call is *let go*: its promises fire with the figures so far.
"""

from __future__ import annotations

import asyncio
import inspect
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from twisted.internet.defer import CancelledError, Deferred
from twisted.python.failure import Failure

from walker._util.asyncbridge import AnyTaskDeferred, asDeferred
from walker._util.reactor import IReactor
from walker._util.waiting import Timer
from walker.engine.plugins.postponement import patiently
from walker.engine.state import Lifecycle, State, log
from walker.errors import PluginError
from walker.model.stats import Stats

#: After how many seconds a call that has not returned is named in a warning.
STUCK_AFTER = 10.0
_WARN_EVERY = 60.0
NEVER_RUNS = "yields, so it would never run: call page.emit(item) and page.follow(url), and to wait, use async def"

_EXHAUSTED, _LOOP_BODY = "notifyCrawlExhausted", "pages"
#: The methods that are called for the whole crawl. Any other is called for a page, and holds that page's slot.
_FOR_THE_CRAWL = ("open", "close", "notifyTarget", _EXHAUSTED, _LOOP_BODY)


@dataclass(eq=False, slots=True)
class PluginCall:
    """A call to a plugin's method, or one turn of a loop over ``sender.pages()``."""

    owner: Calls
    method: str
    #: What it has returned, if that has to be waited for.
    outcome: object = None
    awaited: dict[Promise, None] = field(default_factory=dict)
    #: What to do in place of letting it go, if the crawl is ending.
    abandon: Callable[[], object] | None = None

    def promises(self) -> Iterator[Promise]:
        """The promises of its own sender that the call is waiting for."""
        yield from self.awaited
        last = self.outcome
        while isinstance(inner := getattr(last, "result", None), Deferred):  # a callback has returned a Deferred
            last = inner
        if isinstance(last, Promise) and last.owner is self.owner and not last.called:
            yield last


_currentCall: ContextVar[PluginCall | None] = ContextVar("currentCall", default=None)


class Promise(AnyTaskDeferred[Stats]):
    """
    A Deferred that the sender has given out. A call that only adds a callback to it is not waiting for it.

    ``inlineCallbacks`` and ``gatherResults`` wait by adding callbacks too, and are told by those being Twisted's own.
    """

    def __init__(self, owner: Calls, source: Deferred[Stats], soFar: Stats) -> None:
        self.owner = owner
        self.soFar = soFar
        self._askedBy = _currentCall.get()
        super().__init__(source)

    def __await__(self) -> Generator[object, None, Stats]:  # type: ignore[override]
        self._noteWaiter(_currentCall.get())
        return super().__await__()

    def addCallbacks(self, callback: Any, *arguments: Any, **keywords: Any) -> Deferred[Any]:
        if getattr(callback, "__module__", None) == Deferred.__module__:
            self._noteWaiter(self._askedBy)
        return super().addCallbacks(callback, *arguments, **keywords)

    def addBoth(self, callback: Any, *arguments: Any, **keywords: Any) -> Deferred[Any]:
        return self.addCallbacks(callback, callback, arguments, keywords, arguments, keywords)

    def _noteWaiter(self, call: PluginCall | None) -> None:
        def forget(outcome: Stats) -> Stats:
            del awaited[self]
            return outcome

        if call and call.owner is self.owner and not self.called and self not in (awaited := call.awaited):
            awaited[self] = None
            self.addBoth(forget)
            self.owner.checkSoon()


class Calls:
    """One sender's calls to plugins that have not returned yet."""

    def __init__(self, reactor: IReactor, life: Lifecycle) -> None:
        self.life = life
        self._reactor = reactor
        self._pending: dict[PluginCall, None] = {}
        self._warnedAt: defaultdict[str, float] = defaultdict(lambda: -math.inf)
        self._deadlockCheck = Timer(reactor, self._breakDeadlocks)
        life.observers.append(self.checkSoon)

    def guard(self, plugin: str, method: str, bound: Callable[..., object]) -> Callable[..., object]:
        """Wrap a plugin's method to return a Deferred if it must be waited for. Cancelling that ends the wait."""
        name = f"{plugin}.{method}"

        def guarded(*arguments: object) -> object:
            call = PluginCall(self, method)
            token = _currentCall.set(call)
            try:
                outcome = bound(*arguments)
                if outcome is not None and inspect.isawaitable(outcome):
                    return self._wait(call, name, outcome, arguments)
                return _unlessLazy(outcome)
            finally:
                _currentCall.reset(token)

        return patiently(self._reactor, name, guarded) if method in _FOR_THE_CRAWL else guarded

    @contextmanager
    def loopBody(self, leave: Callable[[], object]) -> Iterator[None]:
        """Count the body of a loop over ``sender.pages()`` as a call. If it waits for the stop, it leaves the loop."""
        call = PluginCall(self, _LOOP_BODY, abandon=leave)
        _currentCall.set(call)  # in the consumer's context, which a generator shares
        self._pending[call] = None
        try:
            yield
        finally:
            del self._pending[call]

    def promise(self, source: Deferred[Stats], soFar: Stats) -> Deferred[Stats]:
        self.checkSoon()
        return Promise(self, source, soFar)

    def waiting(self) -> list[PluginCall]:
        """The calls that are waiting for the crawl, oldest first."""
        return [call for call in self._pending if any(call.promises())]

    def freeASlot(self, visits: int) -> None:
        """Let one hook go if all the open `visits` are in hooks that wait for the crawl, so nothing can be leased."""
        waiting = [call for call in self.waiting() if call.method not in _FOR_THE_CRAWL]
        if len(waiting) >= visits:
            self.letGo(waiting[:1])

    def letGo(self, calls: Iterable[PluginCall]) -> None:
        for call in calls:
            if call.abandon and self.life.isEnding:
                call.abandon()
                continue
            for promise in list(call.promises()):
                if not promise.called:
                    promise.callback(promise.soFar)

    def checkSoon(self) -> None:
        """Look for a deadlock in the next turn, since code that has just been given a promise has yet to await it."""
        if self.life.state is State.CLOSED:
            self._deadlockCheck.set(None)
        elif not self._deadlockCheck.isSet:
            self._deadlockCheck.set(0)

    def _breakDeadlocks(self) -> None:
        """Let go of the calls that block the crawl. The lease loop decides for page hooks and exhausted hooks."""
        waiting = self.waiting()
        if waiting:
            self.life.wake()
        if not self.life.isEnding:
            waiting = [call for call in waiting if call.method in _FOR_THE_CRAWL and call.method != _EXHAUSTED]
        self.letGo(waiting)

    def _wait(self, call: PluginCall, name: str, outcome: Awaitable[object], arguments: tuple[object, ...]) -> object:
        def abandon(_: object) -> None:
            end(Failure(CancelledError()))  # first, since the call may swallow its cancellation and return or wait on
            running.cancel()

        def end(result: object) -> None:
            if call in self._pending:
                del self._pending[call]
                alarm.set(None)
                isCancelled = isinstance(result, Failure) and result.check(asyncio.CancelledError)
                waiting.callback(Failure(CancelledError()) if isCancelled else result)

        self._pending[call], call.outcome = None, outcome
        if any(call.promises()):
            self.checkSoon()
        alarm = Timer(self._reactor, lambda: self._warn(call, name, arguments))
        alarm.set(STUCK_AFTER)
        waiting: Deferred[object] = Deferred(abandon)
        running = asDeferred(self._reactor, outcome)
        running.addCallback(_unlessLazy).addBoth(end)
        return waiting

    def _warn(self, call: PluginCall, name: str, arguments: tuple[object, ...]) -> None:
        if self._reactor.seconds() >= self._warnedAt[name] + _WARN_EVERY and not any(call.promises()):
            self._warnedAt[name] = self._reactor.seconds()
            url = next((url for each in arguments if (url := getattr(getattr(each, "visit", each), "url", None))), None)
            where = f" on {url}" if url else ""
            log.warn("{name} has not returned after {time:g} s{where}", name=name, time=STUCK_AFTER, where=where)


def isBuiltIn(plugin: object) -> bool:
    return type(plugin).__module__.startswith("walker.")


def atOnce(answer: object) -> object:
    """Return the answer of a *plain* method, or raise `PluginError` if it would have to be waited for."""
    if answer is not None and answer is not False and inspect.isawaitable(answer):
        if inspect.iscoroutine(answer):
            answer.close()
        raise PluginError("it must answer at once, so it cannot be async or return a Deferred: wait in a download hook")
    return _unlessLazy(answer)


def _unlessLazy(outcome: object) -> object:
    if outcome is not None and (inspect.isgenerator(outcome) or inspect.isasyncgen(outcome)):
        raise PluginError(f"it {NEVER_RUNS}")
    return outcome
