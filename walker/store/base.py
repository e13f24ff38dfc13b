"""What the crawl file and PostgreSQL do alike as frontiers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker._util.threads import Threads
from walker.interfaces import (
    ICheckpointed,
    IDownloadEndHook,
    ILifecycle,
    ISender,
    ISteerableFrontier,
    IStore,
    ITargetHook,
)
from walker.model.frontiers import IDurableFrontier
from walker.model.link import Skip
from walker.model.page import Page
from walker.policy.markers import IFirstSkipHook
from walker.store.contents import Contents
from walker.store.runs import Run

#: The depths of a URL that has been started, and of one that has not been seen.
STARTED, UNSEEN = -1, 2**30


@implementer(IStore, ISteerableFrontier, IDurableFrontier, ILifecycle, IDownloadEndHook, IFirstSkipHook, ITargetHook)
class Store(ABC):
    """The base of a frontier that keeps its crawl in a database, which it calls from a thread of its own."""

    def __init__(self, *, refresh: bool, keepText: bool) -> None:
        #: The run that was resumed, as it was then; None if a new one was started.
        self.resumed: Run | None = None
        self.keepText = keepText
        self._refresh = refresh
        self._isOpen = self._hasRunEnded = False

    async def open(self, sender: ISender) -> None:
        self._sender = sender
        self._threads = Threads(sender.reactor, "walker-store")
        self._contents = Contents(sender.reactor, withText=self.keepText)
        self._outputs: list[ICheckpointed] = [each for each in sender.plugins if ICheckpointed.providedBy(each)]
        #: Those that it was started with. The others come through `notifyTarget`.
        self._given = [url for url in sender.targets if url not in sender.addedTargets]
        self._targets = set(self._given)
        self._hasRunEnded = False
        try:
            await self._open()
        except BaseException:
            await self.close()
            raise
        # A sender that is started again resumes.
        self._refresh = False

    async def endRun(self) -> None:
        if self._isOpen and not self._hasRunEnded:
            self._hasRunEnded = True
            await self._endRun()

    async def close(self) -> None:
        try:
            await self.endRun()
            if self._isOpen:
                await self._saveFacts()
        finally:
            self._isOpen = False
            self._contents.close()
            disconnecting = self._disconnect()
            self._threads.stop()
            if disconnecting:
                await disconnecting

    def notifyTarget(self, url: str) -> None:
        if url not in self._targets:
            self._targets.add(url)
            self._addTarget(url)

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        return None if page.status == 304 else self._contents.prepare(page)

    def notifyLinkSkipped(self, skip: Skip) -> None:
        self._addSkip(skip)

    @abstractmethod
    async def droppedFor(self, reasons: Sequence[str]) -> list[str]:
        """See `IDurableFrontier.droppedFor`."""

    @abstractmethod
    async def _open(self) -> None:
        """Resume or start a run, and restore the outputs. Set `_isOpen` as soon as there is a run to end."""

    @abstractmethod
    async def _endRun(self) -> None:
        """Commit what is left, with the outputs' last checkpoints and how the run ended."""

    @abstractmethod
    async def _saveFacts(self) -> None:
        """Commit what plugins have learnt since the run ended. The outputs are closed by now."""

    @abstractmethod
    def _disconnect(self) -> Deferred[None] | None:
        """Close the database, however far `_open` got."""

    @abstractmethod
    def _addTarget(self, url: str) -> None:
        """Keep a target that was added after the crawl started."""

    @abstractmethod
    def _addSkip(self, skip: Skip) -> None:
        """Keep a URL that was refused."""
