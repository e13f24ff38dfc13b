"""A crawl's pages, for a consumer that takes them one by one."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from twisted.internet.defer import CancelledError, Deferred, fail
from twisted.python.failure import Failure

from walker._util.waiting import Waiters
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.state import log
from walker.model.page import Page
from walker.model.stats import Stats


class PageStream:
    """
    A run of a crawl, as a queue from its last end hook. A page is finished only when the next one is asked for.

    The hook of a page that the consumer will never be done with is cancelled, so the page goes back to the frontier.
    """

    def __init__(self, dispatch: Dispatch, run: Callable[[], Deferred[Stats]], stop: Callable[[], object]) -> None:
        self._dispatch = dispatch
        self._stop = stop
        self._offers: deque[tuple[Page, Deferred[None]]] = deque()
        self._inHand: Deferred[None] | None = None
        self._news: Waiters[None] = Waiters()
        self._failure: Failure | None = None
        self._isLeft = self._isOver = False
        self._hook = ("pages()", self._offer)
        dispatch.onEnd = [*dispatch.onEnd, self._hook]
        #: Fires when the crawl is closed.
        self.over = run().addBoth(self._ended)

    async def take(self) -> Page | None:
        """Finish the page in hand, and return the next. At the end, return None or raise what aborted the crawl."""
        done, self._inHand = self._inHand, None
        if done and not done.called:
            done.callback(None)
        while not self._isOver:
            if not self._offers:
                await self._news.wait()
                continue
            page, done = self._offers.popleft()
            if not done.called:  # or else the crawl has stopped without it
                self._inHand = done
                return page
        if self._failure:
            self._failure.raiseException()
        return None

    def leave(self) -> None:
        """Stop the crawl. The hook stays until that is closed, or pages that are on their way would be finished."""
        if not (self._isLeft or self._isOver):
            self._isLeft = True
            self._stop()
            for done in (self._inHand, *(done for _, done in self._offers)):
                if done:
                    done.cancel()

    def _offer(self, page: Page) -> Deferred[None]:
        if self._isLeft:
            return fail(CancelledError())
        done: Deferred[None] = Deferred()
        self._offers.append((page, done))
        self._news.fire(None)
        return done

    def _ended(self, outcome: Stats | Failure) -> None:
        self._dispatch.onEnd = [each for each in self._dispatch.onEnd if each is not self._hook]
        self._failure = outcome if isinstance(outcome, Failure) else None
        self._isOver = True
        if self._failure and self._isLeft:
            log.failure("The crawl was aborted", self._failure)
        self._news.fire(None)
