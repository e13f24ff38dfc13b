"""A crawl's pages as an asynchronous iterator."""

from __future__ import annotations

from collections import deque

from twisted.internet.defer import Deferred

from walker._util.waiting import Waiters
from walker.model.page import Page


class PageStream:
    """
    An iterator of pages. Hands pages from the end hook to one consumer. A page is not finished until it has been taken.
    """

    def __init__(self) -> None:
        self._offers: deque[tuple[Page, Deferred[None]]] = deque()
        self._news: Waiters[None] = Waiters()
        self._isClosed = False

    def offer(self, page: Page) -> Deferred[None] | None:
        if self._isClosed:
            return None
        taken: Deferred[None] = Deferred()
        self._offers.append((page, taken))
        self._news.fire(None)
        return taken

    async def take(self) -> Page | None:
        while not self._offers:
            if self._isClosed:
                return None
            await self._news.wait()
        page, taken = self._offers.popleft()
        if not taken.called:
            taken.callback(None)
        return page

    def close(self) -> None:
        self._isClosed = True
        self._news.fire(None)

    def abandon(self) -> None:
        """The consumer has gone, so nothing may wait for it."""
        self.close()
        while self._offers:
            _, taken = self._offers.popleft()
            if not taken.called:
                taken.callback(None)
