"""The opening and closing of parts and plugins."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.python.failure import Failure

from walker._util.waiting import Timer, settled
from walker.engine.parts import Parts
from walker.engine.verification import nameOf
from walker.errors import AbortCrawl, WalkerError
from walker.interfaces import ILifecycle, ISender
from walker.model.frontiers import IDurableFrontier

#: How long a part may take to close once the crawl has been told to stop. twistd would wait for ever.
CLOSING_TIME = 10.0


class Lifecycles:
    """
    The open parts of one run.

    Opens the parts of one run, and closes those that were opened. `abort` gets an `AbortCrawl` from closing.
    """

    def __init__(self, parts: Parts, abort: Callable[[Failure], None]) -> None:
        self._parts = parts
        self._abort = abort
        self._opened: dict[int, ILifecycle] = {}
        self._closing: Deferred[None] = succeed(None)
        self._closingTime: float | None = None
        self._deadline = Timer(parts.reactor, lambda: self._closing.cancel())

    def hurry(self) -> None:
        """Until this is called a part may take its time, as an output must whose reader is slow."""
        if not self._closing.called and self._closingTime is None:
            self._deadline.set(CLOSING_TIME)
        self._closingTime = CLOSING_TIME

    def isOpen(self, part: object) -> bool:
        return id(part) in self._opened or not ILifecycle.providedBy(part)

    async def open(self, parts: Iterable[object], sender: ISender) -> None:
        for part in parts:
            if id(part) in self._opened or not ILifecycle.providedBy(part):
                continue  # one object may play several parts
            try:
                await settled(self._parts.dispatch.guarded(part, "open")(sender))
            except CancelledError:
                self._opened[id(part)] = ILifecycle(part)  # it may be half open
                raise
            except WalkerError:
                raise
            except Exception as error:
                raise AbortCrawl(f"{nameOf(part)} could not open: {type(error).__name__}: {error}") from error
            self._opened[id(part)] = ILifecycle(part)

    async def closeFrontierAndPlugins(self) -> None:
        """The frontier ends its run first, while the outputs can still give it their checkpoints."""
        frontier, tools = self._parts.frontier, set(map(id, self._parts.tools))
        plugins = [each for each in self._parts.plugins if id(each) not in tools and each is not frontier]
        if IDurableFrontier.providedBy(frontier) and self.isOpen(frontier):
            await self._call(frontier, IDurableFrontier(frontier).endRun)
            await self.close([*plugins, frontier])
        else:
            await self.close([frontier, *plugins])

    async def close(self, parts: Iterable[object]) -> None:
        for part in parts:
            if self._opened.pop(id(part), None) is not None:
                await self._call(part, self._parts.dispatch.guarded(part, "close"))

    async def _call(self, part: object, method: Callable[[], object]) -> None:
        async def call() -> None:
            await settled(method())

        self._deadline.set(self._closingTime)
        try:
            self._closing = Deferred.fromCoroutine(call())
            await self._closing
        except AbortCrawl:
            self._abort(Failure())
        except Exception:
            self._parts.dispatch.report(nameOf(part), "closing", Failure())
        self._deadline.set(None)
