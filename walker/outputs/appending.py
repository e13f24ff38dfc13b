"""The base of the file outputs."""

from __future__ import annotations

import os
from collections.abc import Iterable

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.jsontext import JSON
from walker._util.threads import Threads
from walker._util.waiting import Timer, Waiters
from walker.errors import AbortCrawl
from walker.interfaces import ICheckpointed, IDownloadEndHook, IDownloadFailedHook, ILifecycle, IOutput, ISender
from walker.model.page import Page
from walker.model.result import Result
from walker.model.visit import Visit
from walker.outputs.sinks import STANDARD_OUTPUT, FileSink, StreamSink, isFile, whyUnwritable

_FLUSH_AFTER = 0.1
_FLUSH_AT = 64 * 1024
_MOST_UNREAD = 4 * _FLUSH_AT


class ReaderHasGone(AbortCrawl):
    """The other end of the pipe was closed, as ``head`` does."""


@implementer(IOutput, ICheckpointed, ILifecycle, IDownloadEndHook, IDownloadFailedHook)
class AppendingOutput:
    """
    The base of the outputs that add a record to a file for each result.

    A file that is there is replaced only once a request has had a result. A pipe is written from a thread,
    and its reader sets the crawl's pace.
    """

    #: Whether a store, which keeps no bodies, has too little to write this output again.
    needsBodies = False

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = STANDARD_OUTPUT if path == STANDARD_OUTPUT else os.path.abspath(path)
        self.name = self.path
        self._sink: FileSink | StreamSink | None = None
        self._pending = bytearray()
        self._mayReplace = False
        self._error: AbortCrawl | None = None
        self._timer: Timer | None = None
        self._threads: Threads | None = None
        self._unread = 0
        self._whenRead: Waiters[None] = Waiters()

    def encode(self, result: Result) -> bytes:
        raise NotImplementedError

    def preamble(self) -> bytes:
        """What comes before the first record."""
        return b""

    def open(self, sender: ISender) -> None:
        if reason := whyUnwritable(self.path):
            raise AbortCrawl(f"cannot write {self.path}: {reason}")
        if self.needsBodies:
            sender.requireBodies()
        self._timer = Timer(sender.reactor, self._flush)
        self._threads = Threads(sender.reactor, "walker-output")

    async def close(self) -> None:
        if self._timer:
            self._timer.set(None)
        self._flush()
        while self._unread:
            await self._whenRead.wait()
        if self._threads:
            self._threads.stop()
        self._timer = self._threads = None
        self._opened().close()
        self._raiseIfBroken()

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        return self._whenCaughtUp()

    def _whenCaughtUp(self) -> Deferred[None] | None:
        return self._whenRead.wait() if self._unread > _MOST_UNREAD else None

    def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> Deferred[None] | None:
        return self._whenCaughtUp()

    def write(self, result: Result) -> None:
        if self._timer and not self._pending:
            self._timer.set(_FLUSH_AFTER)
        self._pending += self.encode(result)
        self._mayReplace = self._mayReplace or result.wasRequested
        if len(self._pending) >= _FLUSH_AT:
            self._flush()
        self._raiseIfBroken()

    def writeAll(self, results: Iterable[Result]) -> None:
        """Write a whole file at once, with no crawl and no reactor."""
        for result in results:
            self.write(result)
        self._flush()
        self._opened().close()
        self._raiseIfBroken()

    def checkpoint(self) -> JSON:
        self._flush()
        sink = self._opened()
        if not isinstance(sink, FileSink):
            return None
        self._raiseIfBroken()
        return sink.place()

    def restore(self, checkpoint: JSON) -> bool:
        sink = self._opened()
        try:
            if not isinstance(sink, FileSink) or (checkpoint and sink.goBackTo(checkpoint)):
                return True
        except OSError as error:
            raise AbortCrawl(f"cannot write {self.path}: {error.strerror}") from None
        if self.needsBodies:
            raise AbortCrawl(
                f"{self.path} lacks what has been crawled so far, and the store keeps no bodies: "
                "go on without it, or crawl into a new store"
            )
        return False

    def _opened(self) -> FileSink | StreamSink:
        if self._sink is None:
            self._sink = FileSink(self.path) if isFile(self.path) else StreamSink(self.path)
        return self._sink

    def _flush(self) -> None:
        sink = self._opened()
        isFirst = not sink.size and not self._unread
        wouldReplace = (
            isFirst and isinstance(sink, FileSink) and os.path.exists(self.path) and os.path.getsize(self.path)
        )
        if self._error or not self._pending or (wouldReplace and not self._mayReplace):
            return
        data = (self.preamble() if isFirst else b"") + self._pending
        self._pending.clear()
        if self._threads and isinstance(sink, StreamSink):
            self._unread += len(data)
            self._threads.run(sink.write, data).addErrback(self._broke).addCallback(self._wasRead, len(data))
            return
        try:
            sink.write(data)
        except OSError:
            self._broke(Failure())

    def _wasRead(self, _: object, size: int) -> None:
        self._unread -= size
        if self._unread <= _MOST_UNREAD:
            self._whenRead.fire(None)

    def _broke(self, failure: Failure) -> None:
        kind = ReaderHasGone if failure.check(BrokenPipeError) else AbortCrawl
        where = "to standard output" if self.path == STANDARD_OUTPUT else self.path
        self._error = self._error or kind(f"cannot write {where}: {getattr(failure.value, 'strerror', failure.value)}")

    def _raiseIfBroken(self) -> None:
        if self._error:
            raise self._error
