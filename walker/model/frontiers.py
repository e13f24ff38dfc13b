"""What the engine and the renderer need to know of walker's own stores. These interfaces are not public."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence

from zope.interface import Interface

from walker.model.visit import Visit


class IDurableFrontier(Interface):
    """A frontier that closes in two steps, so that it can keep what plugins learn as they close."""

    def endRun() -> Awaitable[None]:
        """Commit all that is finished, with the outputs' checkpoints. The plugins close next, and then it does."""

    def droppedFor(reasons: Sequence[str]) -> Awaitable[list[str]]:
        """The URLs of this run that were queued, and then skipped for one of `reasons` without a request."""


class ISharedFrontier(Interface):
    """A frontier that other workers lease from too. A lease is then a worker's only claim to a slot on a host."""


class IHoldingFrontier(Interface):
    """A frontier that can keep URLs back for an `IVisitHolder`. Its ending is ``held`` if only those are left."""

    def hold(visit: Visit) -> None:
        """End a lease as ``drop`` does, but leave the URL queued, to be leased after `release` or in a later run."""

    def release(key: str) -> None:
        """Undo `hold`, unless that has been done already."""
