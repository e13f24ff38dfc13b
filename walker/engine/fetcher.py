"""
The way out for every request: pages, the sign-in, a check's follow-ups, the browser's and a plugin's own.

::

    Fetcher       visit filters and robots.txt
    Downloader    retries, and each host's health
    wrappers      conditional requests, rendering, plugins
    Throttle      the turn on the host
    collector     HTTP
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from twisted.internet.defer import Deferred

from walker._util.waiting import sleep
from walker.engine.downloader import Downloader, Retry, mayBeCancelled
from walker.engine.parts import Parts
from walker.engine.robots import Robots, RobotsEntry
from walker.errors import RequestRefused
from walker.model import urls
from walker.model.page import Page
from walker.model.visit import Visit


class Fetcher:
    """The sender of every request. `onActivity` is called when a `fetch` starts or ends."""

    def __init__(self, parts: Parts, onActivity: Callable[[], None]) -> None:
        self._parts = parts
        self._onActivity = onActivity
        self._fetches: set[Deferred[Page]] = set()
        self.downloader = Downloader(parts)
        self.robots = Robots(parts, self.downloader)

    @property
    def isBusy(self) -> bool:
        return bool(self._fetches)

    async def screen(self, visit: Visit, readRobots: Callable[[str], Awaitable[RobotsEntry]]) -> None:
        """
        Raise `RequestRefused` if `visit` is forbidden, or `DownloadError` if its host could not be asked.

        `readRobots` is called with the origin if its robots.txt is not known yet.
        """
        if (refusal := self._parts.dispatch.refusalOfVisit(visit)) is not None:
            raise RequestRefused(refusal)
        if not self._parts.settings.ignoreRobots:
            origin = urls.originOf(visit.url)
            (self.robots.cached(origin) or await readRobots(origin)).check(visit.url.partition("#")[0])

    def fetch(self, visit: Visit) -> Deferred[Page]:
        """A request that is not from the queue, as `ISender.fetch` describes it."""

        def ended(outcome: Page) -> Page:
            self._fetches.discard(fetching)
            self._onActivity()
            return outcome

        fetching = Deferred.fromCoroutine(self._fetch(visit))
        if not self._fetches:
            self._fetches.add(fetching)
            self._onActivity()
        self._fetches.add(fetching)
        return fetching.addBoth(ended)

    def close(self) -> None:
        for fetching in list(self._fetches):
            fetching.cancel()
        self.robots.close()

    async def _fetch(self, visit: Visit) -> Page:
        if visit.kind != "login":  # the user has asked for that by name, and robots.txt often forbids it
            await self.screen(visit, self.robots.entryFor)
        mayBeCancelled.set(True)
        while isinstance(outcome := await self.downloader.attempt(visit, isQueued=False), Retry):
            self._parts.stats.retries += 1
            await sleep(self._parts.reactor, outcome.delay)
            visit = outcome.visit
        if outcome.error and (outcome.error.error or outcome.page is None):
            raise outcome.error
        assert outcome.page is not None
        return outcome.page
