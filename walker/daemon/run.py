"""A sender at work for one of a daemon's crawls: its counters, and what holds it up."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.jsontext import JSONObject
from walker._util.reactor import IReactor
from walker._util.status import DONE, INTERRUPTED
from walker._util.threads import Threads
from walker._util.waiting import settled
from walker.config.options import OptionValues
from walker.config.plan import Plan
from walker.daemon.health import condition, statsAsJSON, storedStats
from walker.daemon.state import StateFolder
from walker.engine.fetching.throttle import SharedHosts
from walker.errors import DownloadError
from walker.interfaces import ICollector, ICollectorWrapper, ICrawlExhaustedHook, ILifecycle, IPaceHook, ISender, IStore
from walker.linkcheck.running import makeCheckingSender
from walker.model import urls
from walker.model.page import Page
from walker.model.stats import Stats
from walker.model.visit import Pace, Visit
from walker.outputs.summary import Outcome
from walker.policy.health import isTransient

_NOTICEABLE = 1.0
_TARGETS_WATCHED = 20


@dataclass
class Context:
    """The resources and settings that a daemon's crawls share."""

    reactor: IReactor
    folder: StateFolder
    hosts: SharedHosts
    #: One thread, so that records are written in order.
    disk: Threads
    readers: Threads
    indexer: Threads
    #: What the options of a crawl from the API start from.
    defaults: OptionValues
    #: Whether the API is kept from private addresses.
    publicOnly: bool
    makePlugins: Callable[[str], Iterable[object]]
    #: Raises `TooMany` or `Conflict` unless one more crawl may start.
    checkRoom: Callable[[], None]
    #: Where alerts link to.
    dashboardURL: str | None


def isChecked(options: OptionValues) -> bool:
    """Whether a crawl with these options also requests assets and links to other sites."""
    return bool(options.get("check", "every" in options))


@implementer(ICollector)
class _OutageWatch:
    """A collector that notes in `outages` each host whose latest request failed."""

    def __init__(self, collector: ICollector, outages: dict[str, str]) -> None:
        self._collector = collector
        self._outages = outages

    async def collect(self, visit: Visit) -> Page:
        try:
            page = await settled(self._collector.collect(visit))
        except DownloadError as error:
            if isTransient(error):
                self._outages[urls.hostOf(visit.url)] = str(error)
            raise
        if page.status in (502, 503, 504):
            self._outages[urls.hostOf(visit.url)] = f"status {page.status}"
        elif self._outages:
            self._outages.pop(urls.hostOf(visit.url), None)
        return page


@implementer(ILifecycle, IPaceHook, ICollectorWrapper, ICrawlExhaustedHook)
class ActiveRun:
    """
    One sender, and the plugin that watches it. A wrong option raises `UsageError`.

    `onOpen` is called once the crawl file has begun or resumed its run.
    """

    def __init__(
        self, context: Context, plan: Plan, plugins: Iterable[object] = (), onOpen: Callable[[], None] = lambda: None
    ) -> None:
        self._context = context
        self._store = plan.options["store"]
        self._onOpen = onOpen
        self._outcome = Outcome()
        self._earlier: Stats | None = None
        self._gaps: dict[str, float] = {}
        self._pausedUntil: dict[str, float] = {}
        #: The error of each host whose latest request got no answer, or a 5xx.
        self._outages: dict[str, str] = {}
        self._checks = isChecked(plan.options)
        self._isChecking = False
        makeSender = makeCheckingSender if self._checks else Plan.makeSender
        self.sender = makeSender(plan, context.reactor, [*plugins, self._outcome, self], hosts=context.hosts)
        #: Whether the daemon has told it to stop. A plugin may stop the sender too.
        self.isStopAsked = False

    @property
    def isLive(self) -> bool:
        """Whether the sender still takes targets."""
        return self.sender.stats.ending is None and not self.isStopAsked

    @property
    def stats(self) -> JSONObject | None:
        """The counters, with what was done before the run was last resumed. None until that is known."""
        return statsAsJSON(self.sender.stats, self._earlier) if self._earlier else None

    @property
    def condition(self) -> JSONObject | None:
        """What holds the run up, if anything does."""
        if self.sender.stats.ending not in (None, "stopped"):
            return condition("checking links", "The run has ended, and its links are being judged.")
        now = self._context.reactor.seconds()
        for host in dict.fromkeys(map(urls.hostOf, self.sender.targets[:_TARGETS_WATCHED])):
            if (pause := self._pausedUntil.get(host, now) - now) > _NOTICEABLE:
                return condition("waiting", f"{host} asked for a pause, which ends in {pause:,.0f} s.")
            if host in self._outages:
                return condition("waiting", f"{host} does not answer ({self._outages[host]}). The crawl tries again.")
            if (gap := self._gaps.get(host, 0.0)) >= _NOTICEABLE and gap > (self.sender.settings.delay or 0.0):
                return condition(
                    "slowed", f"{host} gets one request every {gap:,.3g} s, for its Crawl-delay or its load."
                )
        settings = self.sender.settings
        if (gap := max(settings.delay or 0.0, 1 / (settings.rate or math.inf))) >= _NOTICEABLE:
            return condition("slowed", f"Its delay or rate allows one request every {gap:,.6g} s.")
        if self._isChecking and not self.sender.stats.queued:
            return condition("checking links", "The pages are crawled. Images and other links are being checked.")
        return None

    def stop(self) -> None:
        self.isStopAsked = True
        self.sender.stopService()

    def notifyPace(self, host: str, pace: Pace) -> None:
        self._gaps[host] = pace.gap
        if pace.pause:
            self._pausedUntil[host] = self._context.reactor.seconds() + pace.pause

    def notifyCrawlExhausted(self, sender: ISender) -> None:
        self._isChecking = self._checks

    def wrapCollector(self, collector: ICollector) -> ICollector:
        return _OutageWatch(collector, self._outages)

    async def open(self, sender: ISender) -> None:
        self._onOpen()
        isResumed = IStore.providedBy(sender.frontier) and IStore(sender.frontier).resumed
        self._earlier = await self._context.readers.run(storedStats, self._store) if isResumed else Stats()

    def close(self) -> None:
        """The figures stay."""

    async def toEnd(self) -> tuple[list[str], str | None]:
        """Run the sender. Returns the lines of its summary, and the reason if it failed."""
        failure = None
        try:
            await self.sender.run()
        except Exception:
            failure = Failure()
        status, lines = self._outcome.conclude(self.sender, failure)
        return lines, None if status in (DONE, INTERRUPTED) else lines[-1].removeprefix("walker: ")
