"""Opening and closing the parts and plugins that provide `ILifecycle`, in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.python.failure import Failure

from walker._util.waiting import Timer, settled
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.plugins.verification import nameOf
from walker.engine.state import Lifecycle
from walker.errors import AbortCrawl, WalkerError
from walker.interfaces import ILifecycle, ISender
from walker.model.frontiers import IDurableFrontier

#: How long a part may take to close once the crawl has been told to stop. twistd would wait for ever.
CLOSING_TIME = 10.0


@dataclass(eq=False)
class Opener:
    """The opener of parts and plugins. `tools` open first and close last, since a plugin may use them at any time."""

    sender: ISender
    _life: Lifecycle
    _dispatch: Dispatch
    _tools: Sequence[object]
    _plugins: Sequence[object]

    def __post_init__(self) -> None:
        self._opened: set[int] = set()
        self._closing: Deferred[None] = succeed(None)
        self._deadline = Timer(self.sender.reactor, lambda: self._closing.cancel())
        self.arePluginsOpen = False
        self._life.observers.append(self._setDeadline)

    def isOpen(self, part: object) -> bool:
        return id(part) in self._opened or not ILifecycle.providedBy(part)

    async def open(self) -> None:
        await self._open([*self._tools, self.sender.frontier])
        # A plugin may make a request as it opens, and must then keep to the pauses of an earlier run.
        facts = (await settled(self.sender.frontier.lease(0))).facts
        self._dispatch.noteFacts(facts)
        await self._open(self._plugins)
        self.arePluginsOpen = True
        self._dispatch.tellFacts(facts)

    async def closeFrontierAndPlugins(self) -> None:
        """Close both. The frontier ends its run first, while the outputs can still give it their checkpoints."""
        self.arePluginsOpen = False
        frontier, tools = self.sender.frontier, set(map(id, self._tools))
        plugins = [each for each in self._plugins if id(each) not in tools and each is not frontier]
        if IDurableFrontier.providedBy(frontier) and self.isOpen(frontier):
            await self._call(frontier, IDurableFrontier(frontier).endRun)
            await self._close([*plugins, frontier])
        else:
            await self._close([frontier, *plugins])

    async def closeTools(self) -> None:
        await self._close(self._tools)

    async def _open(self, parts: Iterable[object]) -> None:
        for part in parts:
            if self.isOpen(part):  # one object may play several parts
                continue
            try:
                await settled(self._dispatch.guarded(part, "open")(self.sender))
            except CancelledError:
                self._opened.add(id(part))  # it may be half open
                raise
            except WalkerError:
                raise
            except Exception as error:
                raise AbortCrawl(f"{nameOf(part)} could not open: {type(error).__name__}: {error}") from error
            self._opened.add(id(part))

    async def _close(self, parts: Iterable[object]) -> None:
        for part in parts:
            if id(part) in self._opened:
                self._opened.remove(id(part))
                await self._call(part, self._dispatch.guarded(part, "close"))

    async def _call(self, part: object, method: Callable[[], object]) -> None:
        async def call() -> None:
            await settled(method())

        try:
            self._closing = Deferred.fromCoroutine(call())
            self._setDeadline()
            await self._closing
        except AbortCrawl:
            self._life.abort(Failure())
        except Exception:
            self._dispatch.report(nameOf(part), "closing", Failure())
        self._deadline.set(None)

    def _setDeadline(self) -> None:
        """Limit the time for closing once a stop is asked for. Until then, an output may wait for a slow reader."""
        if self._life.isStopAsked and not (self._closing.called or self._deadline.isSet):
            self._deadline.set(CLOSING_TIME)
