"""The plugin that checks a crawl."""

from __future__ import annotations

from collections.abc import Sequence

from zope.interface import implementer

from walker import interfaces
from walker._util.threads import Threads
from walker.interfaces import ICollector, ISender
from walker.linkcheck import storage
from walker.linkcheck.access import LOGIN_FACT, signInPageOf
from walker.linkcheck.collector import CheckingCollector, FollowUpRequest
from walker.linkcheck.filters import FollowUpFilters
from walker.linkcheck.findings import Finding
from walker.linkcheck.folder import Folder
from walker.linkcheck.followup import FollowUp
from walker.linkcheck.graph import LinkGraph
from walker.linkcheck.judging import Judge
from walker.linkcheck.planner import Planner
from walker.linkcheck.report import Report
from walker.linkcheck.reporting import IGNORE_FACT, reportOf
from walker.linkcheck.undecided import undecidedAmong
from walker.model.link import Refusal
from walker.model.visit import Visit
from walker.policy.filters import compileIgnored
from walker.policy.health import PAUSE_FACT
from walker.site.folders import FOLDER_FACT
from walker.store.sqlite.crawlfile import CrawlFile
from walker.store.sqlite.reader import StoredCrawl

_CRAWLED = Refusal("the crawl is stored")


@implementer(
    interfaces.ILifecycle, interfaces.ICollectorWrapper, interfaces.IVisitFilter, interfaces.ICrawlExhaustedHook
)
class Checker:
    """
    The plugin that makes a check of a crawl: when that is exhausted, it requests what the crawl did not.

    If the sender's frontier is the `CrawlFile` at `path`, the crawl is live. Otherwise the sender crawls
    nothing, and lends its collector to a check of the file as it stands.
    """

    def __init__(
        self,
        path: str,
        *,
        external: bool = True,
        ignore: Sequence[str] = (),
        folder: Folder | None = None,
        keepsText: bool = True,
    ) -> None:
        self._path = path
        self._external = external
        self._folder = folder
        self._ignore = [compileIgnored(pattern) for pattern in ignore]
        self._keepsText = keepsText
        self._graph: LinkGraph | None = None
        self._findings: list[Finding] | None = None

    def report(self) -> Report:
        """For when the sender has ended, in whatever way. It blocks."""
        with StoredCrawl(self._path) as stored:
            graph = self._graph or LinkGraph(stored)
            findings = Judge(graph, stored).findings() if self._findings is None else self._findings
            report = reportOf(graph, stored, findings, [pattern.pattern for pattern in self._ignore])
        if self._findings is None or not (self._isLive or graph.run.finished):
            report.complete = report.isSample = False
        report.folder = self._folder
        return report

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = CheckingCollector(collector, keepsText=self._keepsText)
        return self._collector

    def open(self, sender: ISender) -> None:
        self._isLive = isinstance(sender.frontier, CrawlFile)
        self._threads = Threads(sender.reactor, "walker-check")
        self._log = storage.AnswerLog(self._path, self._threads, isLive=self._isLive)
        self._filters = FollowUpFilters(sender, self._ignore, external=self._external)
        self._collector.open(sender)
        sender.learn(IGNORE_FACT, [pattern.pattern for pattern in self._ignore])
        if login := signInPageOf(sender.settings.login):
            sender.learn(LOGIN_FACT, login)
        if self._folder:
            sender.learn(FOLDER_FACT, self._folder.base)

    async def close(self) -> None:
        try:
            await self._log.flush()
        finally:
            self._threads.stop()

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        isCrawl = visit.purpose == "target" and not isinstance(visit.request, FollowUpRequest)
        return self._isLive or not isCrawl or _CRAWLED

    async def notifyCrawlExhausted(self, sender: ISender) -> None:
        if isinstance(sender.frontier, CrawlFile):
            await sender.frontier.commit()
        await self._log.flush()
        self._findings = None
        graph = self._graph = await self._threads.run(self._readGraph)
        self._log.run = graph.run.id
        for host, until in graph.quietHosts(sender.reactor.seconds()).items():
            sender.learn(PAUSE_FACT + host, until)
        if await self._followUp(sender, graph):
            await self._log.flush()
            self._findings = await self._threads.run(self._conclude, graph)

    def _readGraph(self) -> LinkGraph:
        with StoredCrawl(self._path) as stored:
            graph = LinkGraph(stored, afresh=not self._isLive)
        graph.refused.clear()  # the options may not be those of the last time
        return graph

    async def _followUp(self, sender: ISender, graph: LinkGraph) -> bool:
        """Returns whether it came to its end."""
        planner, limit = Planner(graph, self._path, isLive=self._isLive), sender.settings.maxPages
        if graph.followedUp:
            self._allowed([visit for visit in planner.destinations() if visit.url in graph.followedUp], graph)
        while planned := await self._threads.run(planner.nextRound, sender.reactor.seconds()):
            planned.visits = self._allowed(planned.visits, graph)
            room = limit and limit - len(graph.followedUp) - (len(graph.crawled) if self._isLive else 0)
            if planned.visits and room is not None and room <= 0:
                return False
            if planned.visits and not await FollowUp(sender, graph, planned, self._filters, self._log).run(room):
                return False
        return True

    def _allowed(self, visits: list[Visit], graph: LinkGraph) -> list[Visit]:
        for visit in visits:
            if visit.url not in graph.crawled and (refusal := self._filters.refusalOf(visit, graph)) is not None:
                graph.refused[visit.url] = refusal
        return [visit for visit in visits if visit.url not in graph.refused]

    def _conclude(self, graph: LinkGraph) -> list[Finding]:
        with StoredCrawl(self._path) as stored:
            findings = list(Judge(graph, stored).findings())
            faults = {(each.url, each.fragment or ""): each.since for each in findings if each.since}
            earlier = storage.readFaults(stored)
            faults |= {target: earlier[target] for target in undecidedAmong(earlier.keys() - faults, graph, stored)}
        self._log.conclude(graph.refused, faults)
        return findings
