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
from walker.model.result import Result, timestamp
from walker.outputs.appending import AppendingOutput
from walker.policy.health import isTransient
from walker.policy.markers import IFirstSkipHook
from walker.store.contents import Contents
from walker.store.runs import PACE_LIMITS, Run, fixedSettingsOf, valuesOf

#: The depths of a URL that has been started, and of one that has not been seen.
STARTED, UNSEEN = -1, 2**30


@implementer(IStore, ISteerableFrontier, IDurableFrontier, ILifecycle, IDownloadEndHook, IFirstSkipHook, ITargetHook)
class Store(ABC):
    """The base of a frontier that keeps its crawl in a database, which it calls from a thread of its own."""

    #: The settings that it stores as a run's limits.
    _LIMITS: Sequence[str] = PACE_LIMITS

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
        self._outputs = [ICheckpointed(each) for each in sender.plugins if ICheckpointed.providedBy(each)]
        self._files = [each for each in sender.plugins if isinstance(each, AppendingOutput)]
        if sender.hasCredentials:
            for output in self._files:  # now, since a resume may write to them before they are opened
                output.makePrivate()
        # Those that were added later come through `notifyTarget`.
        given = [url for url in sender.targets if url not in sender.addedTargets]
        limits = valuesOf(sender.settings, self._LIMITS)
        wanted = Run(0, timestamp(sender.reactor.seconds()), None, None, given, fixedSettingsOf(sender), limits)
        self._targets, self._hasRunEnded = set(given), False
        try:
            self._targets.update((await self._open(wanted)).targets)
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
        if self._sender.hasCredentials:  # a target may bring a password
            self._makePrivate()
        if url not in self._targets:
            self._targets.add(url)
            self._addTarget(url)

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        return None if page.status == 304 else self._contents.prepare(page)

    @abstractmethod
    def notifyLinkSkipped(self, skip: Skip) -> None:
        """Keep a URL that was refused."""

    @abstractmethod
    async def droppedFor(self, reasons: Sequence[str]) -> list[str]:
        """See `IDurableFrontier.droppedFor`."""

    @abstractmethod
    async def _open(self, wanted: Run) -> Run:
        """Resume the last run or start `wanted`, and restore the outputs. Set `_isOpen` once there is a run to end."""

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
    def _makePrivate(self) -> None:
        """Keep other users from reading the crawl, which has credentials. It may be called many times."""


def isWorthRetrying(result: Result) -> bool:
    """Whether a failure may be an outage's. The URL is then queued again when its run is resumed."""
    return result.error is not None and isTransient(result.error) and result.visit.request.mayBeRetried
