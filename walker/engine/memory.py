"""The bound on the memory of all the pages that a crawl or a whole daemon is parsing and reporting."""

from __future__ import annotations

from collections import deque

from twisted.internet.defer import Deferred

from walker.document import media
from walker.engine.fetching.throttle import SharedHosts
from walker.http.body import IN_MEMORY
from walker.model.page import Page

BUDGET = 256 * 2**20
_SMALL = 64 * 1024

# In bytes of memory. Measured on lxml's trees and on lists of links.
_PER_BYTE = 8
_PER_TAG = 300
_PER_BYTE_AT_WORST = 64
_MOST_INFLATION = 1000


def weightOf(page: Page | None) -> int:
    """About how much memory a page will take once it is parsed, or 0 if it is too small to matter."""
    if page is None or (page.size <= _SMALL and page.visit.purpose != "sitemap"):  # a sitemap may inflate
        return 0
    # A body that is still on disk is left there.
    if page.size <= IN_MEMORY and page.body.startswith(b"\x1f\x8b"):
        return page.size * _PER_BYTE * _MOST_INFLATION
    if page.size <= IN_MEMORY:
        return _PER_BYTE * len(page.body) + _PER_TAG * (page.body.count(b"<") + page.body.count(b"="))
    declared = media.declaredType(page.headers.get("content-type", ""))
    return page.size * (
        _PER_BYTE_AT_WORST if declared is None or media.isText(declared) or "gzip" in declared else _PER_BYTE
    )


class MemoryBudget:
    """
    A limit on the memory of the pages in hand.

    Pages take their shares in turn. One that is heavier than the whole budget waits until it is alone.
    """

    def __init__(self) -> None:
        self._used = 0
        self._waiting: deque[tuple[int, Deferred[None]]] = deque()
        self._isAdmitting = False

    def acquire(self, weight: int) -> Deferred[None]:
        turn: Deferred[None] = Deferred()
        self._waiting.append((weight, turn))
        self._admit()
        return turn

    def release(self, weight: int) -> None:
        self._used -= weight
        self._admit()

    def _admit(self) -> None:
        if self._isAdmitting:  # a page that is finished at once must not nest the next one's turn in its own
            return
        self._isAdmitting = True
        while self._waiting:
            weight, turn = self._waiting[0]
            if self._used and self._used + weight > BUDGET and not turn.called:
                break
            self._waiting.popleft()
            if not turn.called:  # or it was cancelled
                self._used += weight
                turn.callback(None)
        self._isAdmitting = False


class SharedHostsAndMemory(SharedHosts):
    """
    `SharedHosts` whose crawls have one `MemoryBudget` too, as a daemon's do.

    It is not public, since a hook that waited for another of those crawls could hold the memory that it needs.
    """

    def __init__(self, reactor: object) -> None:
        super().__init__(reactor)
        self.memory = MemoryBudget()
