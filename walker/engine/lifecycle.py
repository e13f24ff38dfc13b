from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.python.failure import Failure

from walker._util.waiting import Timer, settled
from walker.engine.dispatch import Dispatch
from walker.engine.verification import nameOf
from walker.errors import AbortCrawl, WalkerError
from walker.interfaces import ILifecycle

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender

#: How long a part may take to close once the crawl has been told to stop. twistd would wait for ever.
CLOSING_TIME = 10.0


class Lifecycles:
    """
    Opens the collector and the parser, then the frontier, then the plugins in order.

    It closes the frontier first, while the outputs can still give it their checkpoints, then the plugins in
    order, and last the collector and the parser, which a plugin may use until then.
    """

    def __init__(
        self, reactor: Any, dispatch: Dispatch, tools: Sequence[object], frontier: object, plugins: Sequence[object]
    ) -> None:
        self._dispatch = dispatch
        self._toOpen = _withLifecycle([*tools, frontier, *plugins])
        self._toClose = _withLifecycle([frontier, *plugins, *tools])
        self._opened: set[int] = set()
        self._closing: Deferred[None] = succeed(None)
        self._deadline = Timer(reactor, lambda: self._closing.cancel())
        self._isHurried = False
        self.isOpen = False

    def hurry(self) -> None:
        """Until this is called a part may take its time, as an output must whose reader is slow."""
        if not self._closing.called and not self._isHurried:
            self._deadline.set(CLOSING_TIME)
        self._isHurried = True

    async def open(self, sender: WalkerSender) -> None:
        self._isHurried = False
        for part in self._toOpen:
            try:
                await settled(part.open(sender))
            except CancelledError:
                self._opened.add(id(part))  # it may be half open
                raise
            except WalkerError:
                raise
            except Exception as error:
                raise AbortCrawl(f"{nameOf(part)} could not open: {type(error).__name__}: {error}") from error
            self._opened.add(id(part))
        self.isOpen = True

    async def close(self, abort: Callable[[Failure], None]) -> None:
        self.isOpen = False
        for part in self._toClose:
            if id(part) in self._opened:
                self._opened.remove(id(part))
                self._deadline.set(CLOSING_TIME if self._isHurried else None)
                try:
                    self._closing = Deferred.fromCoroutine(_close(part))
                    await self._closing
                except AbortCrawl:
                    abort(Failure())
                except Exception:
                    self._dispatch.report(nameOf(part), "closing", Failure())
        self._deadline.set(None)


async def _close(part: Any) -> None:
    await settled(part.close())


def _withLifecycle(parts: Sequence[object]) -> list[Any]:
    return [part for part in distinct(parts) if ILifecycle.providedBy(part)]


def distinct(parts: Sequence[object]) -> list[object]:
    """One object may play several parts."""
    return list({id(part): part for part in parts}.values())
