"""The SQLite frontier."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from twisted.internet.defer import Deferred, succeed
from zope.interface import implementer

from walker._util.jsontext import JSON
from walker._util.waiting import settled
from walker.errors import UsageError
from walker.interfaces import Eventually, ICollector, ICollectorWrapper, IFrontier, IOutput
from walker.model.frontiers import IHoldingFrontier
from walker.model.link import Skip
from walker.model.page import Page
from walker.model.result import Result, timestamp
from walker.model.visit import Batch, Pace, Visit
from walker.store.base import Store, isWorthRetrying
from walker.store.rows import resultRow, toJSON
from walker.store.runs import PACE_LIMITS, Run
from walker.store.sqlite.conditional import ConditionalCollector
from walker.store.sqlite.journal import Journal
from walker.store.sqlite.recheck import Rechecker
from walker.store.sqlite.window import Window
from walker.store.sqlite.writer import Progress, Writer

_REPLAYED_AT_ONCE = 200


@implementer(IFrontier, IHoldingFrontier, ICollectorWrapper)
class CrawlFile(Store):
    """
    A frontier that keeps a whole crawl in one SQLite file. Pass it to `WalkerSender` as the ``frontier``.

    It resumes the file's last run, or with `refresh` starts a new one if that has ended, or with `restart` even if it
    has not. A resumed run tries again the URLs that failed with a temporary error. A new run asks only for what has
    changed unless `conditional` is off, and leaves every run in the file, or the last `keepRuns`. Without `keepText`, a
    crawl is quicker and smaller but cannot be searched.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        refresh: bool = False,
        restart: bool = False,
        keepRuns: int | None = None,
        conditional: bool = True,
        keepText: bool = True,
    ) -> None:
        if keepRuns is not None and keepRuns < 2:
            raise UsageError("at least 2 runs must be kept, or there is nothing to compare")
        super().__init__(refresh=refresh, keepText=keepText)
        self.path = os.path.abspath(path)
        self._restart = restart
        self._keepRuns = keepRuns
        self._isConditional = conditional
        self._conditional: ConditionalCollector | None = None
        self._writer: Writer | None = None
        self._rechecker: Rechecker | None = None

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._conditional = ConditionalCollector(collector)
        return self._conditional

    async def _open(self, wanted: Run) -> Run:
        reactor, self._isPrivate = self._sender.reactor, self._sender.hasCredentials
        if self._keepRuns:
            wanted = replace(wanted, limits=wanted.limits | {"keepRuns": self._keepRuns})
        writer, progress = await self._threads.run(self._begin, wanted)
        self._journal = Journal(reactor, self._threads, writer, self._outputs)
        if progress.isResumed:
            await self._restoreOutputs(progress, writer)
        run, self.resumed = progress.run, progress.run if progress.isResumed else None
        limits, everyTarget = wanted.following(run).limits, list(dict.fromkeys([*run.targets, *wanted.targets]))
        self._run = replace(run, targets=everyTarget, limits=limits, addedTargets=list(run.addedTargets))
        # A finished run that is given nothing new keeps the time at which it ended.
        self._hasChanged = not run.finished or everyTarget != run.targets
        self._isRunUnsaved = self._hasChanged and self._run != run
        settings = replace(self._sender.settings, **{name: limits[name] for name in PACE_LIMITS})
        self._window = Window(settings, reactor.seconds, self._journal, writer, progress)
        self._facts = progress.facts
        if self._conditional and self._isConditional and progress.hasEarlierRuns:
            self._conditional.useEarlierRuns(self._journal, writer)
        self._rechecker = Rechecker(self._sender, self._journal, writer) if progress.hasEarlierRuns else None
        self._isOpen = True
        return run

    async def _endRun(self) -> None:
        if self._hasChanged:
            self._saveRun(self._sender.stats.ending, timestamp(self._sender.reactor.seconds()))
        committing, self._journal.outputs = self._journal.commit(), None
        await committing
        self._journal.raiseIfBroken()

    async def _saveFacts(self) -> None:
        await self.commit()

    def _disconnect(self) -> Deferred[None]:
        if self._rechecker:
            self._rechecker.close()
        return self._threads.run(self._closeWriter)

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        if self._rechecker is None or page.status == 304:
            return super().notifyDownloadEnd(page)
        rechecking = Deferred.fromCoroutine(self._rechecker.recheck(page))
        return rechecking.addCallback(lambda _: self._contents.prepare(page) or succeed(None))

    def notifyLinkSkipped(self, skip: Skip) -> None:
        self._journal.changes.skips.append(skip)

    async def commit(self) -> None:
        """Make all that has been finished so far visible to those who read the file."""
        await self._journal.commit()
        self._journal.raiseIfBroken()

    def add(self, visits: Sequence[Visit]) -> None:
        self._window.add(visits)

    def unseen(self, urls: Sequence[str], depth: int) -> Eventually[set[str]]:
        return self._window.unseen(urls, depth)

    async def lease(self, count: int) -> Batch:
        self._journal.raiseIfBroken()
        if self._isRunUnsaved:
            self._saveRun(None, None)
        batch = await self._window.lease(count)
        batch.facts, self._facts = self._facts, {}
        return batch

    async def follow(self, current: Visit, destination: Visit) -> bool:
        isUnseen = await settled(self._window.unseen([destination.key], destination.depth))
        return bool(isUnseen) and self._window.follow(current, destination)

    def reserve(self, url: str) -> float:
        return self._window.schedule.reserve(url)

    def finish(self, result: Result, found: Sequence[Visit]) -> Deferred[None] | None:
        unchanged = self._conditional.unchanged.get(result.page) if self._conditional and result.page else None
        content = None if unchanged else self._contents.of(result)
        if self._rechecker and result.page and (evidence := self._rechecker.rechecks.get(result.page)):
            self._journal.changes.rechecks[result.page.url] = evidence
        self._journal.changes.results.append((resultRow(result), unchanged or content))
        self._window.add(found)
        self._window.schedule.finish(result.visit.key)
        self._window.markDone(result.visit.key, mayBeRetried=isWorthRetrying(result))
        return self._journal.resultAdded()

    def giveBack(self, visit: Visit, delay: float) -> None:
        self._window.schedule.giveBack(visit, delay)

    def drop(self, visit: Visit) -> None:
        self._window.schedule.drop(visit.key)
        self._window.markDone(visit.key)

    def hold(self, visit: Visit) -> None:
        self._window.hold(visit)

    def release(self, key: str) -> None:
        self._window.schedule.release(key)

    async def droppedFor(self, reasons: Sequence[str]) -> list[str]:
        assert self._writer
        return await self._journal.ask(self._writer.droppedFor, reasons)

    def setPace(self, host: str, pace: Pace) -> None:
        self._window.schedule.setPace(host, pace)

    def learn(self, key: str, value: JSON) -> None:
        self._journal.changes.facts[key] = toJSON(value)

    def _addTarget(self, url: str) -> None:
        self._run.targets.append(url)
        self._run.addedTargets.append(url)
        self._hasChanged = self._isRunUnsaved = True

    def _makePrivate(self) -> None:
        if self._writer and not self._isPrivate:
            self._isPrivate = True
            self._writer.makePrivate()

    def _begin(self, wanted: Run) -> tuple[Writer, Progress]:
        writer = self._writer = Writer(self.path, private=self._isPrivate)
        restart, self._restart = self._restart, False
        rewritable = [each.name for each in self._files if not each.needsBodies]
        return writer, writer.begin(wanted, rewritable, refresh=self._refresh, restart=restart)

    def _closeWriter(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _saveRun(self, ending: str | None, endedAt: str | None) -> None:
        self._isRunUnsaved = False
        if self._writer:
            run = replace(self._run, ending=ending, endedAt=endedAt)
            run = replace(run, targets=list(run.targets), addedTargets=list(run.addedTargets))  # for the thread
            # A failure here is the journal's own, which it raises again.
            self._journal.ask(self._writer.saveRun, run).addErrback(lambda _: None)

    async def _restoreOutputs(self, progress: Progress, writer: Writer) -> None:
        behind = [output for output in self._outputs if not output.restore(progress.checkpoints.get(output.name))]
        last = 0
        while behind:
            results, last = await self._journal.ask(writer.resultsAfter, last, _REPLAYED_AT_ONCE)
            if not results:
                break
            for output in behind:
                for result in results:
                    cast(IOutput, output).write(result)
