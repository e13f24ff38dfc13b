"""A crawl file's write buffer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import Timer, Waiters
from walker.errors import AbortCrawl, StoreError
from walker.interfaces import ICheckpointed
from walker.store.sqlite.writer import WriteBatch, Writer

T = TypeVar("T")

# Together these keep what a crash costs under a second, and under 1,000 pages.
_COMMIT_AFTER = 0.25
_COMMIT_AT = 200
_MOST_UNCOMMITTED = 600


class Journal:
    """
    A write buffer, which gathers changes on the reactor and hands them to the writer's thread in batches.

    Each commit holds the outputs' checkpoints, taken at the same instant as its batch was cut. After the
    first failure nothing more is written, so the file stays as its last commit left it.
    """

    def __init__(self, reactor: IReactor, threads: Threads, writer: Writer, outputs: Sequence[ICheckpointed]) -> None:
        self._threads = threads
        self._writer = writer
        #: None once they have given their last checkpoints.
        self.outputs: Sequence[ICheckpointed] | None = outputs
        self._timer = Timer(reactor, self.commit)
        self._changes: WriteBatch | None = None
        self._isCommitDue = False
        self._resultsSinceCommit = 0
        self._uncommitted = 0
        self._whenCommitted: Waiters[None] = Waiters()
        self._error: AbortCrawl | None = None
        #: URLs that the writer has found to be new, and those that it has been or will be offered as such.
        self.newURLs = self.offeredURLs = 0

    @property
    def changes(self) -> WriteBatch:
        """The next batch. Add to it at once, and keep no reference to it."""
        if self._changes is None:
            self._changes = WriteBatch()
            if not self._isCommitDue:
                self._isCommitDue = True
                self._timer.set(_COMMIT_AFTER)
        return self._changes

    def raiseIfBroken(self) -> None:
        if self._error:
            raise self._error

    def resultAdded(self) -> Deferred[None] | None:
        """Count a result. Returns a Deferred to wait for if the disk has fallen behind."""
        self._resultsSinceCommit += 1
        self._uncommitted += 1
        if self._resultsSinceCommit >= _COMMIT_AT:
            self.commit()
        self.raiseIfBroken()
        return self._whenCommitted.wait() if self._uncommitted > _MOST_UNCOMMITTED else None

    def ask(self, method: Callable[..., T], *arguments: object) -> Deferred[T]:
        """Call one of the writer's methods, which will see every change made so far."""
        self._flush()
        return self.askWithoutFlushing(method, *arguments)

    def askWithoutFlushing(self, method: Callable[..., T], *arguments: object) -> Deferred[T]:
        return self._threads.run(self._unlessBroken, method, arguments)

    def commit(self) -> Deferred[None]:
        """Commit all changes so far. The Deferred never fails: see `raiseIfBroken`."""
        self._timer.set(None)
        self._isCommitDue = False
        count, self._resultsSinceCommit = self._resultsSinceCommit, 0
        checkpoints = None
        try:
            if self.outputs is not None:
                checkpoints = {output.name: output.checkpoint() for output in self.outputs}
        except Exception as error:
            self._break(error)
        return self.ask(self._writer.commit, checkpoints).addBoth(self._committed, count)

    def _flush(self) -> None:
        changes, self._changes = self._changes, None
        if changes:
            offered, self.offeredURLs = self.offeredURLs, 0
            self.newURLs += offered
            self.askWithoutFlushing(self._writer.apply, changes).addBoth(self._applied, offered)

    def _applied(self, outcome: int | Failure, offered: int) -> None:
        if not isinstance(outcome, Failure):
            self.newURLs += outcome - offered

    def _committed(self, outcome: object, count: int) -> None:
        self._uncommitted -= count
        self._whenCommitted.fire(None)

    def _unlessBroken(self, call: Callable[..., T], arguments: tuple[object, ...]) -> T:
        self.raiseIfBroken()
        try:
            return call(*arguments)
        except Exception as error:
            raise self._break(error) from error

    def _break(self, error: Exception) -> AbortCrawl:
        if self._error is None:
            self._error = error if isinstance(error, AbortCrawl) else StoreError(f"cannot commit: {error!r}")
        return self._error
