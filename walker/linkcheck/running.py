"""Running a check: a crawl with the `Checker` plugin, and then its report."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import cast

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker.config.plan import Plan
from walker.engine.fetching.throttle import SharedHosts
from walker.engine.sender import WalkerSender
from walker.errors import StoreError
from walker.interfaces import ICollector, ICollectorWrapper, ICrawlExhaustedHook, ILifecycle, ISender, IVisitFilter
from walker.linkcheck.baseline import EMPTY, Baseline, onThisOrigin
from walker.linkcheck.findings import Report
from walker.linkcheck.folder import Folder
from walker.linkcheck.followup import CheckingCollector, FollowUp, FollowUpRequest
from walker.linkcheck.inspection import Inspection, describeCrawl, inspect, optionsOf, requireFile, targetsOf
from walker.linkcheck.planning import FollowUpFilters, Planner
from walker.linkcheck.replies import CheckedSite, Reply
from walker.linkcheck.reporting import IGNORE_FACT, Assessment
from walker.model.link import Refusal
from walker.model.settings import Settings
from walker.model.visit import Visit
from walker.policy.filters import compileIgnored
from walker.policy.health import PAUSE_FACT
from walker.site.folders import NOWHERE
from walker.site.model import Site
from walker.store.sqlite import checks
from walker.store.sqlite.crawlfile import CrawlFile
from walker.store.sqlite.reader import StoredCrawl

_CRAWLED = Refusal("the crawl is stored")
_WRITTEN_AT_ONCE = 200


def check(
    reactor: object,
    target: str | os.PathLike[str] | Iterable[str],
    *,
    settings: Settings | None = None,
    plugins: Iterable[object] = (),
    collector: object = None,
    store: str | os.PathLike[str] | None = None,
    external: bool = True,
    ignore: str | Sequence[str] = (),
    baseURL: str | None = None,
    cleanURLs: bool = False,
) -> Deferred[Report]:
    """
    Check a URL or several, a built site's folder, or a crawl file, as ``walker check`` does.

    It fails with `UsageError` or `AbortCrawl` where the command could not run. Cancelling it stops the check.
    A site that goes down gives a report that is not complete.
    """
    targets, options = targetsOf(target), optionsOf(store, external, ignore, baseURL, cleanURLs)
    return inspect(
        cast(IReactor, reactor),
        lambda: Check(targets, options, settings),
        plugins,
        cast("ICollector | None", collector),
    )


def makeCheckingSender(
    plan: Plan, reactor: IReactor, plugins: Iterable[object] = (), hosts: SharedHosts | None = None
) -> WalkerSender:
    """Make a sender that crawls and checks a plan that has a store. Call `concludeRun` when it has ended."""
    return plan.makeSender(reactor, [*plugins, Checker(plan, plan.options.get("store", ""))], hosts=hosts)


class Check(Inspection[Report]):
    """A check, as its targets and options describe it."""

    needsText = False

    def report(self, known: Baseline = EMPTY) -> Report:
        checker = self._checker
        with StoredCrawl(self._store) as stored:
            assessment = Assessment(Site(stored), checker.checked, checker.ignore)
            report = assessment.report
            report.isFinished &= checker.isFinished
            for entry in known.faults:
                if not assessment.couldFind(*(onThisOrigin(url, report.targets) for url in entry)):
                    self.unseen.add(entry)
            if self._scratch:
                for finding in report.findings:
                    finding.since = None  # with no memory, it would always be now
            elif checker.isFinished and self.isOfStoredCrawl:
                with suppress(StoreError):  # the file may be read-only
                    assessment.keep()
            elif checker.isFinished:
                assessment.keep()
                assessment.addToHistory()
        if folder := self._folder:
            report.fileOf = folder.sourceOf
            if folder.base == NOWHERE:
                report.subject = os.path.basename(folder.path)
                advice = "count as external: to look them up in the folder, give it as --base-url."
                report.notes += [f"Links to {folder.publicURL} {advice}"] if folder.publicURL else []
        return report

    def _plugin(self) -> Checker:
        self._checker = Checker(self._plan, self._store, self._folder, keepsText=not self._scratch)
        return self._checker


@implementer(ILifecycle, ICollectorWrapper, IVisitFilter, ICrawlExhaustedHook)
class Checker:
    """
    The plugin that turns a crawl into a check. When the crawl is exhausted, it requests what the crawl did not.

    If the sender's frontier is the `CrawlFile` at `path`, the crawl is live. Otherwise the sender crawls nothing, and
    only lends its collector to a check of the file as it stands.
    """

    def __init__(self, plan: Plan, path: str, folder: Folder | None = None, *, keepsText: bool = True) -> None:
        requireFile(path)
        self.ignore: Sequence[str] = plan.options.get("ignore", ())
        #: What is known so far, once the crawl is exhausted.
        self.checked: CheckedSite | None = None
        #: Whether the follow-up came to its end.
        self.isFinished = False
        self._patterns = list(map(compileIgnored, self.ignore))
        self._external = not plan.options.get("no-external")
        self._path, self._folder, self._keepsText = path, folder, keepsText
        self._unwritten: list[Reply] = []

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = CheckingCollector(collector, keepsText=self._keepsText)
        return self._collector

    def open(self, sender: ISender) -> None:
        self._isLive = isinstance(sender.frontier, CrawlFile)
        self._threads = Threads(sender.reactor, "walker-check")
        self._collector.open(sender)
        sender.learn(IGNORE_FACT, list(self.ignore))
        describeCrawl(sender, self._folder)

    async def close(self) -> None:
        try:
            await self._flush()
        finally:
            self._threads.stop()

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        isCrawl = visit.purpose == "target" and not isinstance(visit.request, FollowUpRequest)
        return self._isLive or not isCrawl or _CRAWLED

    async def notifyCrawlExhausted(self, sender: ISender) -> None:
        self.isFinished = False
        if isinstance(sender.frontier, CrawlFile):
            await sender.frontier.commit()
        checked, filters = await self._threads.run(self._read, sender)
        self.checked = checked
        for host, until in checked.quietHosts(sender.reactor.seconds()).items():
            sender.learn(PAUSE_FACT + host, until)
        self.isFinished = await self._followUp(sender, checked, filters)
        await self._flush()

    def _read(self, sender: ISender) -> tuple[CheckedSite, FollowUpFilters]:
        with StoredCrawl(self._path) as stored:
            site = Site(stored)
            checked = CheckedSite(site, afresh=not self._isLive)
            checked.refused.clear()  # the options may have changed since they were refused
            filters = FollowUpFilters(sender, checked, self._patterns, external=self._external)
            filters.read(site)
        return checked, filters

    async def _followUp(self, sender: ISender, checked: CheckedSite, filters: FollowUpFilters) -> bool:
        """Run the rounds, and return whether they came to their end."""

        def allowed(visits: Iterable[Visit]) -> list[Visit]:
            return [visit for visit in visits if visit.url in checked.crawled or filters.allows(visit)]

        limit = sender.settings.maxPages
        planner = Planner(checked, self._path, sender.settings.allowActions, isLive=self._isLive)
        if checked.followedUp:  # set aside the earlier replies that today's options rule out
            allowed(visit for visit in planner.destinations() if visit.url in checked.followedUp)
        while planned := await self._threads.run(planner.nextRound, sender.reactor.seconds()):
            planned.visits = allowed(planned.visits)
            room = limit and limit - len(checked.followedUp) - (len(checked.crawled) if self._isLive else 0)
            if planned.visits and room is not None and room <= 0:
                return False
            if planned.visits and not await FollowUp(sender, checked, planned, filters, self._save).run(room):
                return False
        return True

    async def _save(self, reply: Reply) -> None:
        self._unwritten.append(reply)
        if len(self._unwritten) >= _WRITTEN_AT_ONCE:
            await self._flush(withRefusals=False)

    async def _flush(self, *, withRefusals: bool = True) -> None:
        replies, self._unwritten = [reply.asJSON() for reply in self._unwritten], []
        if checked := self.checked:
            refusals = dict(checked.refused) if withRefusals else None
            with suppress(*() if self._isLive else (StoreError,)):  # a file that is only checked may be read-only
                await self._threads.run(checks.keepReplies, self._path, checked.run.id, self._isLive, replies, refusals)
