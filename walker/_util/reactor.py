"""A type for the reactor."""

from __future__ import annotations

from typing import cast

from twisted.internet import interfaces
from twisted.internet.task import Clock


class IReactor(
    interfaces.IReactorCore,
    interfaces.IReactorTime,
    interfaces.IReactorTCP,
    interfaces.IReactorSocket,
    interfaces.IReactorThreads,
    interfaces.IReactorPluggableNameResolver,
):
    """What walker uses of a reactor. It is for type checking only: no reactor declares it."""


def globalReactor() -> IReactor:
    """The process's reactor, installed on first use. Only a command may ask for it."""
    from twisted.internet import reactor

    return cast(IReactor, reactor)


def asReactor(clock: Clock) -> IReactor:
    """A fake clock in a reactor's place, which is enough for a crawl that opens no socket."""
    return cast(IReactor, clock)
