from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker import interfaces
from walker._util.recent import Recent
from walker._util.threads import Threads
from walker._util.waiting import settled
from walker.errors import UsageError
from walker.interfaces import Eventually, ICheckpointed, ICollector
from walker.model.link import Skip
from walker.model.page import Page, Result
from walker.model.record import timestamp
from walker.model.visit import Visit
from walker.model.work import Batch, Pace
from walker.store.contents import Contents
from walker.store.rows import resultRow, toJSON
from walker.store.runs import Run
from walker.store.settings import termsOf
from walker.store.sqlite.conditional import ConditionalCollector
from walker.store.sqlite.journal import Journal
from walker.store.sqlite.window import Window
from walker.store.sqlite.writer import Progress, Writer

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender

_PAUSE = "paused until "
_REPLAYED_AT_ONCE = 200


@implementer(
    interfaces.IFrontier,
    interfaces.IStore,
    interfaces.ILifecycle,
    interfaces.ICollectorWrapper,
    interfaces.IDownloadEndHook,
    interfaces.ILinkSkippedHook,
    interfaces.ITargetHook,
)
class CrawlFile:
    """
    Keeps a whole crawl in one SQLite file. Pass it to `WalkerSender` as the ``frontier``.

    It goes on with the file's last run, or with `refresh` starts a new one if that has ended. A new run asks
    only for what has changed unless `conditional` is off, and leaves `keepRuns` runs in the file. Without
    `keepText`, a crawl is quicker and smaller but cannot be searched.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        refresh: bool = False,
        keepRuns: int = 5,
        conditional: bool = True,
        keepText: bool = True,
    ) -> None:
        if keepRuns < 2:
            raise UsageError("at least 2 runs must be kept, or there is nothing to compare")
        self.path = os.path.abspath(path)
        #: The run that was gone on with, as it stood; None if a new one was started.
        self.resumed: Run | None = None
        self._refresh = refresh
        self._keepRuns = keepRuns
        self._isConditional = conditional
        self.keepText = keepText
        self._conditional: ConditionalCollector | None = None
        self._writer: Writer | None = None
        self._isReady = False

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._conditional = ConditionalCollector(collector)
        return self._conditional

    async def open(self, sender: WalkerSender) -> None:
        self._sender = sender
        self._threads = Threads(sender.reactor, "walker-store")
        self._contents = Contents(sender.reactor, withText=self.keepText)
        self._skipped = Recent()
        outputs = [plugin for plugin in sender.plugins if ICheckpointed.providedBy(plugin)]
        try:
            writer, progress = await self._threads.run(self._begin, sender.targets, timestamp(sender.reactor.seconds()))
            self._journal = Journal(sender.reactor, self._threads, writer, outputs)
            if progress.results:
                await self._restore(outputs, progress, writer)
        except BaseException:
            await self.close()
            raise
        self.resumed, self._refresh = progress.resumed, False
        self._window = Window(sender.settings, sender.reactor.seconds, self._journal, writer, progress)
        self._targets = dict.fromkeys(progress.resumed.targets if progress.resumed else sender.targets)
        self._hasChanged = not (progress.resumed and progress.resumed.finished)
        self._haveTargetsChanged = False
        self._untold = {key: value for key, value in progress.facts.items() if not key.startswith(_PAUSE)}
        for key in progress.facts.keys() - self._untold.keys():
            pause = max(0.0, progress.facts[key] - sender.reactor.seconds())
            self._window.schedule.setPace(key.removeprefix(_PAUSE), Pace(pause=pause))
        if self._conditional and self._isConditional and progress.hasEarlierRuns:
            self._conditional.consult(self._journal, writer)
        self._isReady = True

    async def close(self) -> None:
        wasReady, self._isReady = self._isReady, False
        try:
            if wasReady:
                if self._hasChanged:
                    self._markRun(self._sender.stats.ending, timestamp(self._sender.reactor.seconds()))
                await self.commit()
        finally:
            self._contents.close()
            closing = self._threads.run(self._closeWriter)
            self._threads.stop()
            await closing

    async def commit(self) -> None:
        """Make all that has been finished so far visible to those who read the file."""
        await self._journal.commit()
        self._journal.raiseIfBroken()

    def notifyTarget(self, url: str) -> None:
        if url not in self._targets:
            self._targets[url] = None
            self._hasChanged = self._haveTargetsChanged = True

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        return None if page.status == 304 else self._contents.prepare(page)

    def notifyLinkSkipped(self, skip: Skip) -> None:
        if self._skipped.isNew((skip.url, skip.reason)):
            self._journal.changes.skips.append(skip)

    def add(self, visits: Sequence[Visit]) -> None:
        self._window.add(visits)

    def unseen(self, urls: Sequence[str], depth: int) -> Eventually[set[str]]:
        return self._window.unseen(urls, depth)

    async def lease(self, count: int) -> Batch:
        self._journal.raiseIfBroken()
        if self._haveTargetsChanged:
            self._haveTargetsChanged = False
            self._markRun(None, None)
        batch = await self._window.lease(count)
        batch.facts, self._untold = self._untold, {}
        return batch

    async def follow(self, current: Visit, destination: Visit) -> bool:
        isUnseen = await settled(self._window.unseen([destination.url], destination.depth))
        return bool(isUnseen) and self._window.follow(current, destination)

    def reserve(self, url: str) -> float:
        return self._window.schedule.reserve(url)

    def finish(self, result: Result, found: Sequence[Visit]) -> Deferred[None] | None:
        unchanged = self._conditional.unchanged.get(result.page) if self._conditional and result.page else None
        self._journal.changes.results.append((resultRow(result), unchanged or self._contents.of(result)))
        self._window.add(found)
        self._window.schedule.finish(result.visit.url)
        self._window.markDone(result.visit.url)
        return self._journal.resultAdded()

    def giveBack(self, visit: Visit, delay: float) -> None:
        self._window.schedule.giveBack(visit, delay)

    def drop(self, visit: Visit) -> None:
        self._window.schedule.drop(visit.url)
        self._window.markDone(visit.url)

    def setPace(self, host: str, pace: Pace) -> None:
        self._window.schedule.setPace(host, pace)
        if pace.pause:
            self.learn(_PAUSE + host, self._sender.reactor.seconds() + pace.pause)

    def learn(self, key: str, value: Any) -> None:
        self._journal.changes.facts[key] = toJSON(value)

    def _begin(self, targets: list[str], now: str) -> tuple[Writer, Progress]:
        writer = self._writer = Writer(self.path)
        return writer, writer.begin(now, targets, termsOf(self._sender), self._refresh, self._keepRuns)

    def _closeWriter(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _markRun(self, ending: str | None, endedAt: str | None) -> None:
        if self._writer:
            # A failure here is the journal's own, which it raises again.
            self._journal.ask(self._writer.markRun, ending, endedAt, list(self._targets)).addErrback(lambda _: None)

    async def _restore(self, outputs: list[Any], progress: Progress, writer: Writer) -> None:
        behind = [output for output in outputs if not output.restore(progress.checkpoints.get(output.name))]
        last = None
        while behind and (results := await self._journal.ask(writer.resultsAfter, last, _REPLAYED_AT_ONCE)):
            last = results[-1].visit.url
            for output in behind:
                for result in results:
                    output.write(result)
