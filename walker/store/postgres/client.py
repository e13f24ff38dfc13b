"""A worker's calls to the database."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, cast
from uuid import UUID

from twisted.internet.defer import Deferred, fail
from twisted.python.failure import Failure

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import Timer
from walker.errors import StoreError
from walker.store.postgres.changes import Changes, asJSONB, packContent
from walker.store.postgres.leases import LeaseKeeper
from walker.store.postgres.outages import LONGEST_PAUSE, Reply, retryThroughOutages
from walker.store.rows import Content

if TYPE_CHECKING:
    from walker.store.postgres.database import Database

_CALL = "CALL walker.serve(%s, %s, %s, %s::jsonb, %b::bytea[], %s::uuid[])"
# Every query is written for an index. A plan is kept, and one made while the tables were small would use none.
_PLANNING = """
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off"""
_RENEWALS_A_LEASE = 10
# The end of a lease is followed at once by a call for more work, and the two should travel together.
_GATHERING = 0.005

#: The reply to one step, whose type depends on the step.
_StepReply: TypeAlias = Deferred[Any]


class _Replies(TypedDict):
    """What ``walker.serve`` returns."""

    epoch: int
    depths: list[int | None]
    replies: list[object]


@dataclass
class _Call:
    """The arguments of one call of ``walker.serve``."""

    #: The arguments of each step, and who waits for its reply.
    steps: list[tuple[Sequence[object], _StepReply | None]] = field(default_factory=list)
    #: Steps that come after all others, so that they can use the slots that those free.
    lastSteps: list[tuple[Sequence[object], _StepReply | None]] = field(default_factory=list)
    contents: list[Content] = field(default_factory=list)
    #: Keys whose depths are wanted, and who waits for each lot.
    asked: list[tuple[list[str], _StepReply]] = field(default_factory=list)


class BatchingClient:
    """
    A client that makes one call at a time, with all the requests that have gathered since the last.

    If the connection breaks, it reconnects and repeats the call for as long as it takes.
    Any other failure is final, and is given to all who ask. `beforeSending` may add to the changes.
    """

    def __init__(
        self,
        reactor: IReactor,
        threads: Threads,
        database: Database,
        worker: UUID,
        crawl: int,
        leases: LeaseKeeper,
        beforeSending: Callable[[Changes], None],
    ) -> None:
        self._reactor = reactor
        self._threads = threads
        self._database = database
        self._worker = worker
        self._crawl = crawl
        self._leases = leases
        self._beforeSending = beforeSending
        self._interval = leases.leaseTime / _RENEWALS_A_LEASE
        self._timer = Timer(reactor, self._send)
        self._next = _Call()
        self._isDue = False
        self._changes: Changes | None = None
        self._sending: Deferred[Reply[_Replies]] | None = None
        self._number = 0
        self._reapAt = reactor.seconds() + self._interval
        self._failure: Failure | None = None
        #: False while the replies being handed out are to a call in whose course the leases were lost.
        self.isCurrent = True

    @property
    def changes(self) -> Changes:
        """The changes of the next call. Add to them at once, and keep no reference to them."""
        if self._changes is None:
            self._changes = Changes(self._crawl)
            self._next.steps.append((("record", self._changes.document), None))
            self._sendIn(0 if self._isDue else _GATHERING)
        return self._changes

    def attach(self, content: Content) -> int:
        """Send a page's content with the next call. Returns the number by which `changes` may refer to it."""
        self._next.contents.append(content)
        return len(self._next.contents)

    def ask(self, *step: object, last: bool = False) -> _StepReply:
        """The reply to a step of ``walker.serve``, which sees every change made so far."""
        reply = self._promise()
        (self._next.lastSteps if last else self._next.steps).append((step, reply))
        return reply

    def depthsOf(self, keys: list[str]) -> Deferred[list[int | None]]:
        reply = self._promise()
        self._next.asked.append((keys, reply))
        return reply

    def close(self) -> None:
        self._failure = self._failure or Failure(StoreError("the shared crawl has been closed"))
        self._timer.set(None)
        self._leases.close(self._failure)
        if self._sending:
            self._sending.cancel()

    def _promise(self) -> _StepReply:
        if self._failure:
            return fail(self._failure)
        self._sendIn(0)
        return Deferred()

    def _sendIn(self, seconds: float) -> None:
        if not (self._sending or self._failure):
            self._timer.set(seconds)
        self._isDue = True

    def _send(self) -> None:
        call, self._next, self._isDue = self._next, _Call(), False
        self._sending = Deferred.fromCoroutine(self._exchange(call))
        self._sending.addCallbacks(self._answered, self._failed, callbackArgs=(call,), errbackArgs=(call,))

    async def _exchange(self, call: _Call) -> Reply[_Replies]:
        changes, self._changes = self._changes, None
        if changes:
            self._beforeSending(changes)
        if self._reactor.seconds() >= self._reapAt:
            self._reapAt = self._reactor.seconds() + self._interval
            call.steps.append((("reap",), Deferred().addCallbacks(self._reaped, lambda _: None)))
        call.steps += call.lastSteps
        self._number += 1
        answer = await retryThroughOutages(
            self._reactor, self._threads, self._serve, call, self._number, self._leases.epoch
        )
        if answer.value is None:
            raise StoreError(f"the crawl in {self._database.name} was replaced or upgraded while this worker was away")
        return answer

    def _answered(self, answer: Reply[_Replies], call: _Call) -> None:
        self._sending = None
        self._timer.set(0 if self._isDue else self._interval)
        if answer.wasDelayed:
            # The others may have had no chance to renew their leases either.
            self._reapAt = self._reactor.seconds() + 2 * LONGEST_PAUSE + self._interval
        self.isCurrent = answer.value["epoch"] == self._leases.epoch
        self._leases.renew(answer.value["epoch"], answer.askedAt)
        depths = iter(answer.value["depths"])
        replies = [(reply, value) for (_, reply), value in zip(call.steps, answer.value["replies"], strict=False)]
        for reply, value in replies + [(reply, list(islice(depths, len(keys)))) for keys, reply in call.asked]:
            if reply and not reply.called:
                reply.callback(value)

    def _failed(self, failure: Failure, call: _Call) -> None:
        self._sending = None
        self._failure = self._failure or failure
        self._leases.close(self._failure)
        for each in (call, self._next):
            for _, reply in (*each.steps, *each.lastSteps, *each.asked):
                if reply and not reply.called:
                    reply.errback(self._failure)

    def _reaped(self, wasOne: bool) -> None:
        if wasOne:
            self._reapAt = 0.0  # there may be more

    def _serve(self, call: _Call, number: int, epoch: int) -> _Replies:
        """Make the call. This runs in the thread."""
        steps, contents = asJSONB([step for step, _ in call.steps]), list(map(packContent, call.contents))
        asked = "{" + ",".join(key for keys, _ in call.asked for key in keys) + "}"
        with self._database.connected(_PLANNING) as connection:
            rows = connection.execute(_CALL, [self._worker, number, epoch, steps, contents, asked]).fetchall()
        return cast(_Replies, rows[0][0])
