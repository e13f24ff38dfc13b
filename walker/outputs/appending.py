"""
The base of the outputs that write a file of records.

A run that fails never costs the user the last good file. If ``FILE`` exists, the run writes ``FILE.part``, which:

- stays, for a store to resume, if the run is interrupted or aborted or gets no page;
- replaces ``FILE`` otherwise. If the run met an outage, the old file is first set aside as ``FILE.last-good``.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.files import STANDARD_OUTPUT, FileName, describePath, draftOf, isStream, setAside, whyUnwritable
from walker._util.jsontext import JSON
from walker._util.threads import Threads
from walker._util.waiting import Timer, Waiters
from walker.errors import AbortCrawl, WalkerError
from walker.interfaces import ICheckpointed, IDownloadEndHook, IDownloadFailedHook, ILifecycle, IOutput, ISender, IStore
from walker.model.page import Page
from walker.model.result import Result
from walker.model.stats import Stats
from walker.model.visit import Visit
from walker.outputs.sinks import FileSink, StreamSink, sizeOf

_FLUSH_AFTER = 0.1
_FLUSH_AT = 64 * 1024
_MOST_UNREAD = 4 * _FLUSH_AT
_GOOD_ENDINGS = ("exhausted", "max-pages", "max-time")
# Signs of an outage: this share of URLs got no answer or a server's error, or the file shrank to this share.
_FAILED_IN_AN_OUTAGE, _SHRUNK = 0.05, 0.9

log = Logger("walker")


class ReaderHasGone(AbortCrawl):
    """The other end of the pipe was closed, as ``head`` does."""


@implementer(IOutput, ICheckpointed, ILifecycle, IDownloadEndHook, IDownloadFailedHook)
class AppendingOutput:
    """
    An output that adds a record to a file for each result.

    A file that exists is replaced only by a run that succeeds. The file of a crawl with credentials is private to its
    user. A pipe is written from a thread, and its reader sets the crawl's pace.
    """

    #: Whether the records hold bodies. A store keeps none, so it cannot write such an output again.
    needsBodies = False
    #: Whether the preamble is a row of CSV that may grow as records are written.
    _hasGrowingHeading = False

    def __init__(self, path: FileName) -> None:
        self.path = STANDARD_OUTPUT if path == STANDARD_OUTPUT else os.path.abspath(path)
        self.name = self.path
        self._sink = StreamSink(self.path) if isStream(self.path) else FileSink(self.path)
        #: Whether the old file may hold records of this crawl that the new one will lack.
        self.keepsOldFile = False
        self._pending = bytearray()
        self._error: AbortCrawl | None = None
        self._sender: ISender | None = None
        self._timer: Timer | None = None
        self._threads: Threads | None = None
        self._written = self._unread = 0
        self._whenRead: Waiters[None] = Waiters()

    def encode(self, result: Result) -> bytes:
        raise NotImplementedError

    def preamble(self) -> bytes:
        """What comes before the first record."""
        return b""

    def makePrivate(self) -> None:
        if isinstance(self._sink, FileSink) and not self._sink.isPrivate:
            self._sink.makePrivate()

    def open(self, sender: ISender) -> None:
        if reason := whyUnwritable(self.path):
            raise AbortCrawl(f"cannot write {self.path}: {reason}")
        if self.needsBodies:
            sender.requireBodies()
        self._sender = sender
        self._threads = Threads(sender.reactor, "walker-output")
        # A store flushes its files as it commits. What a crash leaves in them is then, but for a moment, in the store.
        if isinstance(self._sink, StreamSink) or not IStore.providedBy(sender.frontier):
            self._timer = Timer(sender.reactor, self._flush)

    async def close(self) -> None:
        if self._timer:
            self._timer.set(None)
        self._flush()
        while self._unread:
            await self._whenRead.wait()
        if self._threads:
            self._threads.stop()
        sender, self._sender, self._timer, self._threads = self._sender, None, None, None
        self._sink.close()
        self._raiseIfBroken()
        if sender and isinstance(self._sink, FileSink):
            with self._explained():
                self._conclude(self._sink, sender)

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        return self._whenCaughtUp()

    def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> Deferred[None] | None:
        return self._whenCaughtUp()

    def write(self, result: Result) -> None:
        self._pending += self.encode(result)
        self._written += 1
        if self._timer and self._pending and not self._timer.isSet:
            self._timer.set(_FLUSH_AFTER)
        if len(self._pending) >= _FLUSH_AT:
            self._flush()
        self._raiseIfBroken()

    def writeAll(self, results: Iterable[Result], *, private: bool = False) -> None:
        """Write a whole file at once, with no crawl and no reactor. If that fails, the old file stays."""
        sink = None if isinstance(self._sink, StreamSink) else FileSink(self.path, f"{os.getpid()}.tmp")
        self._sink = sink or self._sink
        try:
            with self._explained():
                if sink:
                    sink.isPrivate = private
                    sink.startDraft()
                for result in results:
                    self.write(result)
                self._flush()
                self._raiseIfBroken()
                if sink:
                    self._complete(sink)
                    sink.publish()
        finally:
            self._sink.close()
            if sink and sink.draft:
                with suppress(OSError):
                    os.unlink(sink.draft)

    def checkpoint(self) -> JSON:
        self._flush()
        if isinstance(self._sink, StreamSink):
            return None
        self._raiseIfBroken()
        return self._sink.checkpoint()

    def restore(self, checkpoint: JSON) -> bool:
        if isinstance(old := self._sink, StreamSink):
            return True
        old.close()
        self._pending.clear()
        self._sink = sink = FileSink(self.path)
        with self._explained():
            isRestored = bool(checkpoint) and sink.restore(
                cast("list[int]", checkpoint), hasHeading=self._hasGrowingHeading
            )
        if old.isPrivate:
            sink.makePrivate()
        if self.needsBodies and not isRestored:
            raise AbortCrawl(
                f"{self.path} lacks what has been crawled so far, and the store keeps no bodies: "
                "go on without it, or crawl into a new store"
            )
        return isRestored

    def _flush(self) -> None:
        if self._error or not self._pending:
            return
        if self._sender and self._sender.hasCredentials:
            self.makePrivate()
        sink = self._sink
        preamble = b"" if sink.size or self._unread else self.preamble()
        data = preamble + self._pending
        self._pending.clear()
        if isinstance(sink, FileSink):
            if preamble and self._hasGrowingHeading:
                sink.headingSize = len(preamble)
        elif self._threads:
            self._unread += len(data)
            self._threads.run(sink.write, data).addErrback(self._broke).addCallback(self._wasRead, len(data))
            return
        try:
            sink.write(data)
        except OSError:
            self._broke(Failure())

    def _complete(self, sink: FileSink) -> None:
        """Close the file, with its heading up to date. One that has no record is made empty."""
        if not sink.size:
            sink.write(b"")  # or an earlier crawl's records would pass for this one's
        sink.close()
        if self._hasGrowingHeading and sink.size and sink.headingSize != len(heading := self.preamble()):
            sink.replaceHeading(heading)

    def _conclude(self, sink: FileSink, sender: ISender) -> None:
        """Choose between the draft and the old file, now that the run has ended."""
        stats, store = sender.stats, IStore(sender.frontier, None)
        hasSucceeded = stats.ending in _GOOD_ENDINGS and bool(stats.pages or (store and store.resumed))
        if hasSucceeded or sink.size:
            self._complete(sink)
        if not sink.draft:
            return
        if not hasSucceeded:
            log.warn("{path} is left as it was, and this run's is in {draft}", path=self.path, draft=sink.draft)
            return
        aside = draftOf(self.path, "last-good")
        if self.keepsOldFile or _metAnOutage(stats, self._written, sink.size, sizeOf(aside) or sizeOf(self.path)):
            if os.path.exists(self.path) and not os.path.exists(aside):
                setAside(self.path, aside)
            log.warn(
                "pages may be missing from {path}, so the earlier file is kept as {aside}", path=self.path, aside=aside
            )
        else:
            with suppress(FileNotFoundError):
                os.unlink(aside)
        sink.publish()

    def _whenCaughtUp(self) -> Deferred[None] | None:
        return self._whenRead.wait() if self._unread > _MOST_UNREAD else None

    def _wasRead(self, _: object, size: int) -> None:
        self._unread -= size
        if self._unread <= _MOST_UNREAD:
            self._whenRead.fire(None)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            self._broke(Failure())
            self._raiseIfBroken()
        except WalkerError as error:
            raise error if isinstance(error, AbortCrawl) else AbortCrawl(str(error)) from None

    def _broke(self, failure: Failure) -> None:
        kind = ReaderHasGone if failure.check(BrokenPipeError) else AbortCrawl
        reason = getattr(failure.value, "strerror", failure.value)
        self._error = self._error or kind(f"cannot write {describePath(self.path)}: {reason}")

    def _raiseIfBroken(self) -> None:
        if self._error:
            raise self._error


def _metAnOutage(stats: Stats, results: int, size: int, earlierSize: int) -> bool:
    unanswered = sum(
        count for what, count in stats.outcomes.items() if isinstance(what, str) or what >= 500 or what == 429
    )
    if unanswered and unanswered >= _FAILED_IN_AN_OUTAGE * results:
        return True
    # One page that fails can hide all those that it links to.
    return size < _SHRUNK * earlierSize and bool(stats.failed or stats.retries or not stats.pages)
