"""
One of a daemon's crawls, through all its runs.

`Record.state` is what the crawl is meant to be doing, and is on disk before a command is answered. So a daemon
that was killed need only start what its records say is running. One run is under way at most, and the next is
scheduled only when it has ended, so that a crawl cannot overlap itself.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.logger import Logger

from walker._util.waiting import Timer, Waiters
from walker.daemon import notify
from walker.daemon.allowed import MOST_TARGETS, shown
from walker.daemon.configured import ConfiguredCrawl
from walker.daemon.context import Conflict, Context
from walker.daemon.folder import Record, writePrivately
from walker.daemon.queries import statsAsJSON
from walker.daemon.run import Run
from walker.errors import StoreError, UsageError, WalkerError
from walker.linkcheck.reporting import readFailing
from walker.model import urls
from walker.model.record import timestamp
from walker.model.stats import Stats
from walker.outputs.text import forTerminal

_TARGETS_SHOWN = 100
_WAIT_FOR_ROOM = 5.0
_MOST_UNSENT = 20
_TRIES_TO_NOTIFY = 20  # a quarter of an hour

log = Logger("walker")


class Job:
    """It is `configured` if the owner asks for it in this start of the daemon. That has the secrets too."""

    def __init__(self, context: Context, record: Record, configured: ConfiguredCrawl | None = None) -> None:
        self._context = context
        self.record = record
        self.id = record.id
        self.options = dict((configured or record).options)
        self._firstTargets = (configured or record).urls
        if record.source == "api":
            self.options = {**context.defaults, **self.options, **({"public-only": True} if context.publicOnly else {})}
        self.store: str = self.options.get("store") or str(context.folder.fileOf(record.id, "db"))
        self._isOrphan = record.needsOwner and configured is None
        self._run: Run | None = None
        self._hasUnqueuedTargets = self._isClosed = False
        self._whenOver: Waiters[None] = Waiters()
        self._alarm = Timer(context.reactor, self._ring)
        self._delivery: Deferred[None] | None = None

    @property
    def isUnderWay(self) -> bool:
        return self.record.state in ("running", "paused")

    @property
    def targets(self) -> list[str]:
        return self._firstTargets + self.record.added

    @property
    def nextRunAt(self) -> float | None:
        """Runs keep to the beat of the last start. Those that fell inside a long run are left out."""
        every, started, ended = self.options.get("every"), self.record.startedAt, self.record.endedAt
        if not every or started is None or ended is None or self.record.state not in ("finished", "failed"):
            return None
        return float(started + every * ((ended - started) // every + 1))

    def describe(self) -> dict[str, Any]:
        record = self.record
        times = {
            "created": record.createdAt,
            "started": record.startedAt,
            "ended": record.endedAt,
            "next_run": self.nextRunAt,
        }
        return {
            "id": self.id,
            "state": record.state,
            "urls": [urls.withoutUserinfo(url) for url in self.targets[:_TARGETS_SHOWN]],
            "options": shown(self.options),
            "stats": (self._run and self._run.stats) or record.stats or statsAsJSON(Stats()),
            "ending": record.ending,
            "error": record.error,
            **{f"{name}_at": None if at is None else timestamp(at) for name, at in times.items()},
        }

    def prepare(self, *, refresh: bool = False) -> Run:
        """A run that is not started. Raises `UsageError` if the options or the plugins are wrong."""
        if self._isOrphan:
            raise Conflict(f"{self.id} needs options from the command line or config file, which no longer has it")
        return Run(self._context, self.id, self.targets, {**self.options, "store": self.store, "refresh": refresh})

    def wake(self) -> None:
        """Go on as the record says."""
        self._deliver()
        if self.record.state == "running":
            self._beginOrFail(self.record.refresh)
        self._schedule()

    def begin(self, *, refresh: bool) -> None:
        if self._run:
            raise Conflict(f"{self.id} is still {'under way' if self.isUnderWay else 'stopping'}")
        self._run, record = self.prepare(refresh=refresh), self.record
        if record.startedAt is None or (refresh and not (record.refresh and self.isUnderWay)):
            record.startedAt, record.stats = self._context.reactor.seconds(), {}
        record.state, record.refresh = "running", refresh
        record.ending = record.error = record.endedAt = None
        self._alarm.set(None)
        log.info("{id}: crawling {first}", id=self.id, first=self._run.sender.targets[0])
        Deferred.fromCoroutine(self._see(self._run))

    def pause(self) -> None:
        if not self.isUnderWay:
            raise Conflict(f"{self.id} is {self.record.state}, so it cannot be paused")
        self._setPaused(True)

    def resume(self) -> None:
        if self.record.state == "finished":
            raise Conflict(f"{self.id} is finished: refresh it, or add targets")
        if self._run and self.isUnderWay:
            self._setPaused(False)
        else:
            self.begin(refresh=self.record.refresh)

    def stop(self) -> Deferred[None]:
        """End the run and the schedule. It fires once the crawl file is closed."""
        if self.nextRunAt:
            self.record.state, self.record.refresh = "stopped", True
        elif self.isUnderWay:
            self.record.state, self.record.ending = "stopped", "stopped"
            self._saveOrLog()
        return self._halt()

    def addTargets(self, targets: Sequence[str]) -> None:
        """A finished crawl goes on with them. A paused or stopped one has them when it is resumed."""
        known = set(self.targets)
        new = [url for url in targets if url not in known]
        self._checkTargets(new)
        self.record.added += new
        if self._run and self._run.sender.stats.ending is None:
            self._run.sender.addTargets(new)
        elif new and self._run:
            self._hasUnqueuedTargets = True
        elif new and self.record.state in ("finished", "failed"):
            self.begin(refresh=False)

    def close(self) -> Deferred[None]:
        """Stop working, but leave the record as it is for the next start."""
        self._isClosed = True
        if self._delivery:
            self._delivery.cancel()
        return self._halt()

    async def whenIdle(self) -> None:
        while self._run or self._delivery:
            await self._whenOver.wait()

    def save(self) -> Deferred[None]:
        if stats := self._run and self._run.stats:
            self.record.stats = {**stats, "in_flight": 0}
        file = self._context.folder.fileOf(self.id, "json")
        return self._context.disk.run(writePrivately, file, json.dumps(vars(self.record)))

    def _saveOrLog(self) -> None:
        self.save().addErrback(lambda failure: log.error("{id}: {error}", id=self.id, error=failure.value))

    def _checkTargets(self, new: Sequence[str]) -> None:
        if len(self.record.added) + len(new) > MOST_TARGETS:
            raise UsageError(f"up to {MOST_TARGETS:,} targets can be added to a crawl")
        # A target is sent the crawl's credentials, and is reached with the crawl's own rights.
        isPrivileged = self._context.publicOnly and not self.options.get("public-only")
        if self.record.source == "owner" and (isPrivileged or {"header", "auth"} & self.options.keys()):
            origins = set(map(urls.originOf, self.record.urls))
            if foreign := next((url for url in new if urls.originOf(url) not in origins), None):
                raise UsageError(f"{self.id} takes targets only on its own sites, not on {urls.originOf(foreign)}")

    def _setPaused(self, isPaused: bool) -> None:
        self.record.state = "paused" if isPaused else "running"
        if self._run:
            (self._run.sender.pause if isPaused else self._run.sender.resume)()

    def _halt(self) -> Deferred[None]:
        self._alarm.set(None)
        if self._run is None:
            return succeed(None)
        over = self._whenOver.wait()
        self._run.sender.stopService()
        return over.addCallback(lambda _: self._halt())

    def _schedule(self) -> None:
        if (at := self.nextRunAt) and not self._isClosed:
            self._alarm.set(max(0.0, at - self._context.reactor.seconds()))

    def _ring(self) -> None:
        if self.record.source == "owner" or self._context.hasRoom():
            self._beginOrFail(refresh=True)
        else:
            self._alarm.set(_WAIT_FOR_ROOM)

    def _beginOrFail(self, refresh: bool) -> None:
        record = self.record
        try:
            self.begin(refresh=refresh)
        except WalkerError as error:
            log.error("{id}: {error}", id=self.id, error=forTerminal(str(error)))
            record.state, record.error = "failed", str(error)
            record.startedAt = record.endedAt = self._context.reactor.seconds()
            self._schedule()
        self._saveOrLog()

    async def _see(self, run: Run) -> None:
        """See a run to its end and record it, unless it was the daemon's own end that cut it short."""
        record = self.record
        lines, error = await run.toEnd()
        for line in lines:
            log.info("{id}: {line}", id=self.id, line=forTerminal(line))
        ending, record.stats = run.sender.stats.ending, run.stats or record.stats
        if ending != "stopped" or not self.isUnderWay:
            record.refresh = record.refresh and ending in ("stopped", "aborted")
            isWhole = ending == "exhausted" and not error
            changes = await self._changes(isWhole=isWhole) if "notify" in self.options else None
            if self.isUnderWay:
                record.state = "failed" if error else "finished"
            record.ending, record.error, record.endedAt = ending, error, self._context.reactor.seconds()
            if changes is not None:
                record.unsent = [*record.unsent[1 - _MOST_UNSENT :], notify.summaryOf(self.describe(), changes)]
        self._run = None
        hasMore, self._hasUnqueuedTargets = self._hasUnqueuedTargets, False
        if hasMore and record.state in ("finished", "failed") and not self._isClosed:
            self._beginOrFail(refresh=False)
        self._saveOrLog()
        self._schedule()
        self._deliver()
        self._whenOver.fire(None)

    async def _changes(self, *, isWhole: bool) -> dict[str, list[str]]:
        before = set(self.record.failing)
        try:
            changes = await self._context.readers.run(notify.changesIn, self.store)
            failing = await self._context.readers.run(readFailing, self.store, before)
        except Exception as error:
            (log.error if isinstance(error, StoreError) else log.failure)("{id}: cannot tell what changed", id=self.id)
            return {}
        # What a partial run did not come to is not known to be mended.
        failing |= set() if isWhole else before
        self.record.failing = sorted(failing)
        return notify.withCheck(changes, before, failing)

    def _deliver(self) -> None:
        if self.record.unsent and "notify" in self.options and not (self._delivery or self._isClosed):
            self._delivery = Deferred.fromCoroutine(self._postUnsent())
            self._delivery.addBoth(self._delivered)

    async def _postUnsent(self) -> None:
        isClients = "notify" in self.record.options and self.record.source == "api"
        route = notify.routeOf(self.options, publicOnly=isClients and self.options.get("public-only", False))
        with suppress(CancelledError):
            while self.record.unsent:
                summary = self.record.unsent[0]
                await notify.post(self._context.reactor, self.options["notify"], summary, route, _TRIES_TO_NOTIFY)
                self.record.unsent = [each for each in self.record.unsent if each is not summary]
                self._saveOrLog()

    def _delivered(self, outcome: Any) -> Any:
        self._delivery = None
        self._whenOver.fire(None)
        return outcome
