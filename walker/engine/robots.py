"""
The robots.txt cache. Fetches and keeps each origin's robots.txt, by RFC 9309, through whichever collector is in use.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from twisted.internet.defer import Deferred

from walker._util.threads import Threads
from walker._util.waiting import Waiters
from walker.engine.downloader import Downloader, Retry
from walker.engine.parts import Parts
from walker.errors import DownloadError, RequestRefused, classOf
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.result import Result
from walker.model.visit import Request, Visit
from walker.policy.robots import MAX_ROBOTS_SIZE, RobotsRules

_KEPT_FOR = 24 * 3600.0
_FAILURE_KEPT_FOR = 300.0
_MOST_REDIRECTS = 10
_ORDINARY = 500  # rules
_MOST_RULES_KEPT = 300_000  # of all the files that have more
_PARSED_AT_ONCE = 16 * 1024
_REQUEST = Request(firstBytes=MAX_ROBOTS_SIZE)
_NO_RULES = RobotsRules()


@dataclass(slots=True)
class RobotsEntry:
    """One origin's cached robots.txt. Without `rules`, it is down for the reason in `error`."""

    expires: float
    rules: RobotsRules | None
    error: DownloadError | None = None

    @property
    def size(self) -> int:
        """How many rules it has, if that is more than an ordinary site's."""
        return self.rules.size if self.rules and self.rules.size > _ORDINARY else 0

    def check(self, url: str) -> None:
        """Raise `RequestRefused` if `url` is forbidden, or the error with which its host could not be reached."""
        if (error := self.error) and error.error:
            raise classOf(error.cause)(error.error, f"{error.detail} (when asked for robots.txt)")
        if rule := self.rules.refusal(url) if self.rules else f"robots.txt is down ({error})":
            raise RequestRefused(Refusal(rule, "robots"))


class Robots:
    """The cache of robots.txt files."""

    def __init__(self, parts: Parts, downloader: Downloader) -> None:
        self._parts = parts
        self._downloader = downloader
        self._entries: dict[str, RobotsEntry] = {}
        self._rulesKept = 0
        self._fetching: dict[str, Waiters[None]] = {}
        self._failures: dict[str, int] = {}
        self._threads = Threads(parts.reactor, "walker-robots")

    def cached(self, origin: str) -> RobotsEntry | None:
        entry = self._entries.get(origin)
        return entry if entry and entry.expires > self._parts.reactor.seconds() else None

    def beingFetched(self, origin: str) -> Deferred[None] | None:
        return self._fetching[origin].wait() if origin in self._fetching else None

    async def fetch(self, origin: str, *, isBooked: bool = False) -> RobotsEntry | None:
        """None if it is worth another try, for which the host has been paused."""
        waiters = self._fetching[origin] = Waiters()
        try:
            outcome = await self._download(origin, isBooked)
            if isinstance(outcome, Retry):
                self._failures[origin] = outcome.visit.failures
                self._parts.throttle.pause(urls.hostOf(origin + "/"), outcome.delay)
                return None
            entry = await self._entryFrom(outcome, self._entries.get(origin))
            self._keep(origin, entry)
            if entry.rules and not self._parts.settings.ignoreRobots:
                self._downloader.setCrawlDelay(urls.hostOf(origin + "/"), entry.rules.crawlDelay)
            return entry
        finally:
            del self._fetching[origin]
            waiters.fire(None)

    async def entryFor(self, origin: str) -> RobotsEntry:
        """The origin's entry, however many tries it takes to fetch it."""
        while (entry := self.cached(origin)) is None:
            await (self.beingFetched(origin) or self.fetch(origin))
        return entry

    def sitemapsOf(self, origin: str) -> list[Link]:
        entry = self._entries.get(origin)
        named = entry.rules.sitemaps if entry and entry.rules else []
        return [Link(raw, kind="sitemap", raw=raw, rel="sitemap") for raw in named or ["/sitemap.xml"]]

    def close(self) -> None:
        self._threads.stop()

    def _keep(self, origin: str, entry: RobotsEntry) -> None:
        """Past the bound, the oldest of the large files are forgotten, and fetched again if they are needed."""
        earlier = self._entries.pop(origin, None)
        self._rulesKept += entry.size - (earlier.size if earlier else 0)
        if self._rulesKept > _MOST_RULES_KEPT:
            large = (each for each, kept in list(self._entries.items()) if kept.size)
            while self._rulesKept > _MOST_RULES_KEPT // 2 and (oldest := next(large, None)):
                self._rulesKept -= self._entries.pop(oldest).size
        self._entries[origin] = entry

    async def _download(self, origin: str, isBooked: bool) -> Result | Retry:
        visit = Visit(origin + "/robots.txt", kind="robots", failures=self._failures.pop(origin, 0), request=_REQUEST)
        for _ in range(_MOST_REDIRECTS):
            outcome = await self._downloader.attempt(visit, isBooked=isBooked)
            location = outcome.page.location if isinstance(outcome, Result) and outcome.page else None
            if location is None or not urls.isWeb(location):
                break
            visit, isBooked = replace(visit, url=location.partition("#")[0]), False
        return outcome

    async def _entryFrom(self, result: Result, earlier: RobotsEntry | None) -> RobotsEntry:
        now, page = self._parts.reactor.seconds(), result.page
        if page is None or page.status >= 500 or page.status == 429 or (result.error and page.status < 300):
            # An old copy is better than none (section 2.4).
            if earlier and earlier.rules:
                return RobotsEntry(now + _FAILURE_KEPT_FOR, earlier.rules)
            return RobotsEntry(now + _FAILURE_KEPT_FOR, None, result.error)
        if page.status >= 300:
            return RobotsEntry(now + _KEPT_FOR, _NO_RULES)
        body = page.utf8 if page.encoding.startswith("utf-16") else page.body
        robot = self._parts.settings.robotsAgent
        if len(body) > _PARSED_AT_ONCE:
            return RobotsEntry(now + _KEPT_FOR, await self._threads.run(RobotsRules, body, robot))
        return RobotsEntry(now + _KEPT_FOR, RobotsRules(body, robot))
