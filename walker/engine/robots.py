"""Fetches and keeps each origin's robots.txt, by RFC 9309, through whichever collector is in use."""

from __future__ import annotations

from dataclasses import dataclass, replace

from twisted.internet.defer import Deferred

from walker._util.threads import Threads
from walker._util.waiting import Waiters
from walker.engine.fetcher import Downloads, Retry
from walker.engine.parts import Parts
from walker.errors import DownloadError
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.page import Result
from walker.model.visit import Request, Visit
from walker.parsing.robots import MAX_ROBOTS_SIZE, RobotsRules

_KEPT_FOR = 24 * 3600.0
_FAILURE_KEPT_FOR = 300.0
_MOST_REDIRECTS = 10
_PARSED_AT_ONCE = 16 * 1024
_REQUEST = Request(firstBytes=MAX_ROBOTS_SIZE)
_NO_RULES = RobotsRules()


@dataclass(slots=True)
class Ruling:
    """What is known of one origin. Without `rules`, its robots.txt is down for the reason in `error`."""

    expires: float
    rules: RobotsRules | None
    error: DownloadError | None = None

    def refusalOf(self, url: str) -> Refusal | None:
        rule = self.rules.refusal(url) if self.rules else f"robots.txt is down ({self.error})"
        return None if rule is None else Refusal(rule, "robots")

    def failure(self) -> DownloadError | None:
        """Where the host could not be reached at all, that is what a URL on it fails with."""
        if self.error is None or self.error.error is None:
            return None
        return DownloadError(self.error.error, f"{self.error.detail} (when asked for robots.txt)")


class Robots:
    def __init__(self, parts: Parts, downloads: Downloads) -> None:
        self._parts = parts
        self._downloads = downloads
        self._rulings: dict[str, Ruling] = {}
        self._fetching: dict[str, Waiters[None]] = {}
        self._failures: dict[str, int] = {}
        self._threads = Threads(parts.reactor, "walker-robots")

    def known(self, origin: str) -> Ruling | None:
        ruling = self._rulings.get(origin)
        return ruling if ruling and ruling.expires > self._parts.reactor.seconds() else None

    def beingFetched(self, origin: str) -> Deferred[None] | None:
        return self._fetching[origin].wait() if origin in self._fetching else None

    async def fetch(self, origin: str) -> Ruling | None:
        """None if it is worth another try, for which the host has been paused."""
        waiters = self._fetching[origin] = Waiters()
        try:
            outcome = await self._download(origin)
            if isinstance(outcome, Retry):
                self._failures[origin] = outcome.visit.failures
                await self._downloads.pause(origin + "/", outcome.delay)
                return None
            ruling = self._rulings[origin] = await self._rulingFrom(outcome, self._rulings.get(origin))
            if ruling.rules and not self._parts.settings.ignoreRobots:
                await self._downloads.setCrawlDelay(origin + "/", ruling.rules.crawlDelay)
            return ruling
        finally:
            del self._fetching[origin]
            waiters.fire(None)

    async def rulingOn(self, origin: str) -> Ruling:
        """For a caller that holds no turn, and can wait however many tries it takes."""
        while (ruling := self.known(origin)) is None:
            if fetched := self.beingFetched(origin):
                await fetched
            else:
                await self._downloads.turn(origin + "/")
                if self.known(origin) is None and origin not in self._fetching:
                    await self.fetch(origin)
        return ruling

    async def allows(self, url: str) -> bool:
        return (await self.rulingOn(urls.originOf(url))).refusalOf(url) is None

    def sitemapsOf(self, origin: str) -> list[Link]:
        ruling = self._rulings.get(origin)
        named = ruling.rules.sitemaps if ruling and ruling.rules else []
        return [Link(raw, kind="sitemap", raw=raw, rel="sitemap") for raw in named or ["/sitemap.xml"]]

    def close(self) -> None:
        self._threads.stop()

    async def _download(self, origin: str) -> Result | Retry:
        visit = Visit(origin + "/robots.txt", kind="robots", failures=self._failures.pop(origin, 0), request=_REQUEST)
        for _ in range(_MOST_REDIRECTS):
            outcome = await self._downloads.attempt(visit)
            location = outcome.page.location if isinstance(outcome, Result) and outcome.page else None
            if location is None or not urls.isWeb(location):
                break
            visit = replace(visit, url=location.partition("#")[0])
            await self._downloads.turn(visit.url)
        return outcome

    async def _rulingFrom(self, result: Result, earlier: Ruling | None) -> Ruling:
        now, page = self._parts.reactor.seconds(), result.page
        if page is None or page.status >= 500 or (result.error and page.status < 300):
            # An old copy is better than none (section 2.4).
            if earlier and earlier.rules:
                return Ruling(now + _FAILURE_KEPT_FOR, earlier.rules)
            return Ruling(now + _FAILURE_KEPT_FOR, None, result.error)
        if page.status >= 300:
            return Ruling(now + _KEPT_FOR, _NO_RULES)
        body = page.utf8 if page.encoding.startswith("utf-16") else page.body
        robot = self._parts.settings.robotsAgent
        if len(body) > _PARSED_AT_ONCE:
            return Ruling(now + _KEPT_FOR, await self._threads.run(RobotsRules, body, robot))
        return Ruling(now + _KEPT_FOR, RobotsRules(body, robot))
