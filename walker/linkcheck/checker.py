from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from zope.interface import implementer

from walker import interfaces
from walker._util.threads import Threads
from walker.engine.defaults import builtInPlugins
from walker.engine.dispatch import Dispatch
from walker.engine.sender import WalkerSender
from walker.errors import StoreError, UsageError
from walker.interfaces import ICollector, ILinkFilter
from walker.linkcheck import storage
from walker.linkcheck.access import LOGIN_FACT, signInPageOf
from walker.linkcheck.answers import Answer
from walker.linkcheck.collector import DocumentsOnly
from walker.linkcheck.findings import Finding, Report
from walker.linkcheck.folder import Folder
from walker.linkcheck.followup import FollowUp
from walker.linkcheck.graph import FOLDER_FACT, Survey
from walker.linkcheck.judging import Judge
from walker.linkcheck.planner import Agenda
from walker.linkcheck.reporting import IGNORE_FACT, reportOf
from walker.linkcheck.undecided import undecidedAmong
from walker.model.link import ASSET_KINDS, Link, Refusal
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.filters import firstMatch
from walker.store.sqlite.crawlfile import CrawlFile
from walker.store.sqlite.reader import StoredCrawl

_KEPT_AT_ONCE = 200
_EXTERNAL = Refusal("external links, with --no-external", "scope")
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
        keepsBodies: bool = False,
    ) -> None:
        self._path = path
        self._external = external
        self._folder = folder
        self._ignore = [_compiled(pattern) for pattern in ignore]
        self._keepsText = keepsText
        self._keepsBodies = keepsBodies
        self._survey: Survey | None = None
        self._findings: list[Finding] | None = None
        self._unkept: list[Answer] = []

    def report(self) -> Report:
        """For when the sender has ended, in whatever way. It blocks."""
        with StoredCrawl(self._path) as stored:
            survey = self._survey or Survey(stored)
            findings = Judge(survey, stored).findings() if self._findings is None else self._findings
            report = reportOf(survey, stored, findings, [pattern.pattern for pattern in self._ignore])
        report.complete &= self._findings is not None and (self._isLive or survey.run.finished)
        report.folder = self._folder
        return report

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = DocumentsOnly(collector, keepsText=self._keepsText, keepsBodies=self._keepsBodies)
        return self._collector

    def open(self, sender: WalkerSender) -> None:
        self._sender = sender
        self._isLive = isinstance(sender.frontier, CrawlFile)
        self._threads = Threads(sender.reactor, "walker-check")
        everywhere = replace(sender.settings, scope="any", assets=True, maxDepth=None)
        plugins = (*builtInPlugins(everywhere, sender.learn, lambda: sender.hasCredentials), *sender.plugins)
        self._filters = Dispatch(list(filter(ILinkFilter.providedBy, plugins)), sender.stats)
        sender.learn(IGNORE_FACT, [pattern.pattern for pattern in self._ignore])
        if login := signInPageOf(sender.settings.login):
            sender.learn(LOGIN_FACT, login)
        if self._folder:
            sender.learn(FOLDER_FACT, self._folder.base)

    async def close(self) -> None:
        try:
            await self._flush()
        finally:
            self._threads.stop()

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        return self._isLive or _CRAWLED

    async def notifyCrawlExhausted(self, sender: WalkerSender) -> None:
        if isinstance(sender.frontier, CrawlFile):
            await sender.frontier.commit()
        await self._flush()
        self._findings = None
        survey = self._survey = await self._threads.run(self._takeSurvey)
        if await self._followUp(survey):
            await self._flush()
            self._findings = await self._threads.run(self._conclude, survey)

    def _takeSurvey(self) -> Survey:
        with StoredCrawl(self._path) as stored:
            survey = Survey(stored, afresh=not self._isLive)
        survey.refused.clear()  # the options may not be those of the last time
        return survey

    async def _followUp(self, survey: Survey) -> bool:
        """Returns whether it came to its end."""
        agenda = Agenda(survey, self._path, isLive=self._isLive)
        if survey.followedUp:
            self._allowed([visit for visit in agenda.destinations() if visit.url in survey.followedUp])
        while planned := await self._threads.run(agenda.nextRound, self._sender.reactor.seconds()):
            planned.visits = self._allowed(planned.visits)
            limit = self._sender.settings.maxPages
            room = limit and limit - len(survey.followedUp) - (len(survey.crawled) if self._isLive else 0)
            if planned.visits and room is not None and room <= 0:
                return False
            followUp = FollowUp(self._sender, survey, planned, self._refusalOf, self._keep)
            if planned.visits and not (await followUp.makeSender(self._collector, room).run()).finished:
                return False
        return True

    def _allowed(self, visits: list[Visit]) -> list[Visit]:
        assert self._survey is not None
        for visit in visits:
            if visit.url not in self._survey.crawled and (refusal := self._refusalOf(visit)) is not None:
                self._survey.refused[visit.url] = refusal
        return [visit for visit in visits if visit.url not in self._survey.refused]

    def _refusalOf(self, visit: Visit) -> Refusal | None:
        assert self._survey is not None
        isOwn, limit = self._survey.isOwn(visit.url, visit.kind), self._sender.settings.maxDepth
        if not (isOwn or self._external):
            return _EXTERNAL
        isPage = isOwn and visit.kind not in ASSET_KINDS
        if isPage and limit is not None and visit.depth > limit:
            return Refusal(f"--max-depth {limit}", "limit")
        # One of the site's pages is crawled even so, for the sake of what it leads to.
        if not isPage and (pattern := firstMatch(self._ignore, visit.url)) is not None:
            return Refusal(f"--ignore {pattern}")
        wanted, source = self._survey.wanted.get(visit.url), visit.parent or visit.url
        refusal = None
        for text, rel in wanted.labels if wanted and wanted.labels else [("", "")]:
            link = Link(visit.url, kind=visit.kind, raw=visit.url, text=text, rel=rel)
            if (refusal := self._filters.refusalOfLink(link, Page(source, depth=max(0, visit.depth - 1)))) is None:
                break
        return refusal

    async def _keep(self, answer: Answer) -> None:
        assert self._survey is not None
        self._survey.add(answer)
        self._unkept.append(answer)
        if len(self._unkept) >= _KEPT_AT_ONCE:
            await self._flush()

    async def _flush(self) -> None:
        answers, self._unkept = self._unkept, []
        if answers and self._survey:
            await self._threads.run(self._write, storage.writeAnswers, self._survey.run.id, answers, self._isLive)

    def _conclude(self, survey: Survey) -> list[Finding]:
        with StoredCrawl(self._path) as stored:
            findings = list(Judge(survey, stored).findings())
            faults = {(each.url, each.fragment or ""): each.since for each in findings if each.since}
            earlier = storage.readFaults(stored)
            faults |= {target: earlier[target] for target in undecidedAmong(earlier.keys() - faults, survey, stored)}
        self._write(storage.writeConclusion, survey.run.id, survey.refused, faults)
        return findings

    def _write(self, write: Callable[..., None], *arguments: Any) -> None:
        # A crawl file that can only be read can still be checked.
        with suppress(*() if self._isLive else (StoreError,)):
            write(self._path, *arguments)


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"--ignore {pattern!r} is not a regular expression: {error}") from None
