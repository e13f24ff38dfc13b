"""The URLs that were dropped at their turn as an action, a trap or a variant, which a plugin can still follow."""

from __future__ import annotations

from twisted.internet.defer import DeferredLock

from walker.interfaces import IFrontier
from walker.model.frontiers import IDurableFrontier
from walker.model.link import Refusal
from walker.model.visit import Visit

_REASONS = ("action", "loop", "variant")


class Dropped:
    """The visits that are done to the frontier, although they were never requested. It holds their keys' hashes."""

    def __init__(self) -> None:
        self._hashes: set[int] = set()
        self._hasRecalled = False
        self._lock = DeferredLock()

    def note(self, visit: Visit, refusal: Refusal) -> None:
        if refusal.reason in _REASONS:
            self._hashes.add(hash(visit.key))

    async def has(self, visit: Visit, frontier: IFrontier) -> bool:
        """Whether `visit` is one. At the first call, a store is asked for those from before a resume."""
        if not self._hasRecalled:
            await self._recall(frontier)
        return hash(visit.key) in self._hashes

    async def _recall(self, frontier: IFrontier) -> None:
        async with self._lock:
            if not self._hasRecalled and IDurableFrontier.providedBy(frontier):
                self._hashes.update(map(hash, await IDurableFrontier(frontier).droppedFor(_REASONS)))
            self._hasRecalled = True
