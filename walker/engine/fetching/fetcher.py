"""Permission to request a URL, from the visit filters and from robots.txt by RFC 9309, and ``sender.fetch``."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace

from twisted.internet.defer import Deferred

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import Waiters, sleep
from walker.engine.fetching.downloader import Downloader, Retry, mayBeCancelled
from walker.engine.plugins.dispatch import Dispatch
from walker.engine.state import Lifecycle
from walker.errors import DownloadError, RequestRefused, classOf
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.page import Page
from walker.model.result import Result
from walker.model.settings import Settings
from walker.model.stats import Stats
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

#: The origins whose robots.txt waits for the running code, as when a wrapper fetches a token to send with it.
_heldUp: ContextVar[tuple[str, ...]] = ContextVar("heldUp", default=())


@dataclass(eq=False)
class Fetcher:
    """The gate through which every request goes to the downloader."""

    _reactor: IReactor
    _settings: Settings
    _stats: Stats
    _life: Lifecycle
    _downloader: Downloader
    _dispatch: Dispatch

    def __post_init__(self) -> None:
        self._fetches: set[Deferred[Page]] = set()
        self.robots = Robots(self._reactor, self._settings, self._downloader)

    async def screen(self, visit: Visit, readRobots: Callable[[str], Awaitable[RobotsEntry]]) -> None:
        """
        Raise `RequestRefused` if `visit` is forbidden, or `DownloadError` if its host could not be asked.

        `readRobots` is called with the origin if its robots.txt is needed, and not known yet.
        """
        self._dispatch.screen(visit)
        isObeyed, origin = not self._settings.ignoreRobots, urls.originOf(visit.url)
        if (isObeyed or self._wantsSitemaps(visit)) and origin not in _heldUp.get():
            entry = self.robots.cached(origin) or await readRobots(origin)
            if isObeyed:
                entry.check(visit.url.partition("#")[0])

    def sitemapsFor(self, visit: Visit) -> list[str]:
        """The sitemaps that a visit brings into the crawl, as robots.txt writes them."""
        return self.robots.sitemapsOf(urls.originOf(visit.url)) if self._wantsSitemaps(visit) else []

    def fetch(self, visit: Visit) -> Deferred[Page]:
        """A request that is not from the queue, as `ISender.fetch` describes it."""

        def ended(outcome: Page) -> Page:
            self._fetches.remove(fetching)
            self._life.noteProgress(fetches=-1)
            return outcome

        self._life.noteProgress(fetches=1)
        fetching = Deferred.fromCoroutine(self._fetch(visit))
        self._fetches.add(fetching)
        return fetching.addBoth(ended)

    def cancelAll(self) -> None:
        for fetching in list(self._fetches):
            fetching.cancel()

    def close(self) -> None:
        self.cancelAll()
        self.robots.close()
        self._downloader.close()

    def _wantsSitemaps(self, visit: Visit) -> bool:
        return self._settings.sitemaps and visit.purpose == "target"

    async def _fetch(self, visit: Visit) -> Page:
        if visit.purpose == "embedded" and visit.parent:  # a frame that is loaded with its page, and so is no deeper
            link, parent = Link(visit.url, kind="frame"), Page(visit.parent, depth=-1)
            if (refusal := self._dispatch.refusalOfLink(link, parent, isFollowed=True)) is not None:
                raise RequestRefused(refusal)
        if visit.kind != "login":  # the user has asked for that by name, and robots.txt often forbids it
            await self.screen(visit, self.robots.entryFor)
        mayBeCancelled.set(True)
        while isinstance(outcome := await self._downloader.attempt(visit, isQueued=False), Retry):
            self._stats.retries += 1
            await sleep(self._reactor, outcome.delay)
            visit = outcome.visit
        if outcome.error and (outcome.error.error or outcome.page is None):
            raise outcome.error
        assert outcome.page is not None
        return outcome.page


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
    """The cache of robots.txt files, which it fetches through whichever collector is in use."""

    def __init__(self, reactor: IReactor, settings: Settings, downloader: Downloader) -> None:
        self._now = reactor.seconds
        self._settings = settings
        self._downloader = downloader
        self._entries: dict[str, RobotsEntry] = {}
        self._rulesKept = 0
        self._fetching: dict[str, Waiters[None]] = {}
        self._failures: dict[str, int] = {}
        self._threads = Threads(reactor, "walker-robots")

    def cached(self, origin: str) -> RobotsEntry | None:
        entry = self._entries.get(origin)
        return entry if entry and entry.expires > self._now() else None

    def beingFetched(self, origin: str) -> Deferred[None] | None:
        return self._fetching[origin].wait() if origin in self._fetching else None

    async def fetch(self, origin: str, *, isBooked: bool = False) -> RobotsEntry | None:
        """None if it is worth another try, for which the host has been paused."""
        waiters = self._fetching[origin] = Waiters()
        try:
            outcome = await Deferred.fromCoroutine(self._download(origin, isBooked))  # in a context of its own
            if isinstance(outcome, Retry):
                self._failures[origin] = outcome.visit.failures
                self._downloader.pauseHost(urls.hostOf(origin + "/"), outcome.delay)
                return None
            entry = await self._entryFrom(outcome, self._entries.get(origin))
            self._keep(origin, entry)
            if entry.rules and not self._settings.ignoreRobots:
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

    def sitemapsOf(self, origin: str) -> list[str]:
        entry = self._entries.get(origin)
        return (entry and entry.rules and entry.rules.sitemaps) or ["/sitemap.xml"]

    def close(self) -> None:
        self._threads.stop()
        self._entries, self._failures, self._rulesKept = {}, {}, 0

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
        _heldUp.set((*_heldUp.get(), origin))
        visit = Visit(origin + "/robots.txt", kind="robots", failures=self._failures.pop(origin, 0), request=_REQUEST)
        for _ in range(_MOST_REDIRECTS):
            outcome = await self._downloader.attempt(visit, isBooked=isBooked)
            location = outcome.page.location if isinstance(outcome, Result) and outcome.page else None
            if location is None or not urls.isWeb(location):
                break
            visit, isBooked = replace(visit, url=location.partition("#")[0]), False
        return outcome

    async def _entryFrom(self, result: Result, earlier: RobotsEntry | None) -> RobotsEntry:
        now, page = self._now(), result.page
        if page is None or page.status >= 500 or page.status == 429 or (result.error and page.status < 300):
            # An old copy is better than none (section 2.4).
            if earlier and earlier.rules:
                return RobotsEntry(now + _FAILURE_KEPT_FOR, earlier.rules)
            return RobotsEntry(now + _FAILURE_KEPT_FOR, None, result.error)
        if page.status >= 300:
            return RobotsEntry(now + _KEPT_FOR, _NO_RULES)
        body = page.utf8 if page.encoding.startswith("utf-16") else page.body
        robot = self._settings.robotsAgent
        if len(body) > _PARSED_AT_ONCE:
            return RobotsEntry(now + _KEPT_FOR, await self._threads.run(RobotsRules, body, robot))
        return RobotsEntry(now + _KEPT_FOR, RobotsRules(body, robot))
