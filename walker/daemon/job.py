"""
One of a daemon's crawls, through all its runs.

`Record.state` is on disk before a command is answered, so a daemon that was killed need only start what its records
say is running. One run is under way at most, and the next is scheduled only when it has ended, so that a crawl cannot
overlap itself.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from twisted.internet.defer import Deferred, succeed
from twisted.logger import Logger

from walker._util.jsontext import JSONObject
from walker._util.waiting import Timer, Waiters
from walker.config.options import OptionValues
from walker.daemon import allowed, health, notify
from walker.daemon.configured import ConfiguredCrawl
from walker.daemon.context import Context
from walker.daemon.definition import Definition
from walker.daemon.errors import Conflict
from walker.daemon.folder import Record, writePrivately
from walker.daemon.run import Run, isChecked
from walker.daemon.state import ENDED, UNDER_WAY, Phase, State, checkMove
from walker.daemon.stats import statsAsJSON
from walker.daemon.webhook import Webhook
from walker.errors import StoreError, WalkerError
from walker.model import urls
from walker.model.record import timestamp
from walker.model.stats import Stats
from walker.outputs.text import forTerminal

_TARGETS_SHOWN = 100
_WAIT_FOR_ROOM = 5.0
_RUNS_REMEMBERED = 60
#: The option that sets each limit at which a run can end.
_LIMITS = {"max-pages": "max-pages", "max-time": "max-time", "idle": "idle-timeout"}

log = Logger("walker")


class Job:
    """A crawl with its schedule."""

    def __init__(self, context: Context, record: Record, configured: ConfiguredCrawl | None = None) -> None:
        self._context = context
        self.record = record
        self.id = record.id
        self._definition = Definition(context, record, configured)
        self.store: str = self.options.get("store") or str(context.folder.fileOf(record.id, "db"))
        self._phase = Phase.IDLE
        self._run: Run | None = None
        self._whenOver: Waiters[None] = Waiters()
        self._alarm = Timer(context.reactor, self._ring)
        self._webhook = Webhook(context.reactor, record, self._saveOrLog)

    @property
    def isUnderWay(self) -> bool:
        return self.record.state in UNDER_WAY

    @property
    def isWriting(self) -> bool:
        run = self._run
        return self.record.state is State.RUNNING and run is not None and run.sender.stats.ending is None

    @property
    def targets(self) -> list[str]:
        return self._definition.targets

    @property
    def options(self) -> OptionValues:
        return self._definition.options

    @property
    def nextRunAt(self) -> float | None:
        """Runs keep to the beat of the last start. Those that fell inside a long run or a stop are left out."""
        every, started, ended = self.options.get("every"), self.record.startedAt, self.record.endedAt
        if not every or started is None or ended is None or self.record.state not in ENDED:
            return None
        return float(started + every * ((max(ended, self.record.scheduledAt) - started) // every + 1))

    @property
    def isBetweenRuns(self) -> bool:
        """Whether it was stopped after a run had ended, so that only its schedule is on hold."""
        record = self.record
        return record.state is State.STOPPED and record.ending != "stopped" and record.endedAt is not None

    def describe(self) -> JSONObject:
        record = self.record
        times = {
            "created": record.createdAt,
            "started": record.startedAt,
            "ended": record.endedAt,
            "next_run": self.nextRunAt,
        }
        latest = record.history[-1] if record.history else None
        if record.state is State.RUNNING:
            condition = self._run and self._run.condition
        else:
            condition = health.conditionOf(record.ending, latest, isOutdated=record.isOutdated)
        return {
            "id": self.id,
            "state": record.state.value,
            "urls": [urls.withoutUserinfo(url) for url in self.targets[:_TARGETS_SHOWN]],
            "options": allowed.shown(self.options),
            "stats": (self._run and self._run.stats) or record.stats or statsAsJSON(Stats()),
            "ending": record.ending,
            "error": record.error,
            **{f"{name}_at": None if at is None else timestamp(at) for name, at in times.items()},
            "condition": condition,
            "health": latest,
            "webhook": self._webhook.describe() if "notify" in self.options else None,
            "commands": self._commands(),
        }

    def prepare(self, options: OptionValues | None = None) -> Run:
        """A run that is not started. Raises `UsageError` if the options or the plugins are wrong."""
        if self._definition.lacksOwner:
            raise Conflict(f"{self.id} needs options from the command line or config file, which no longer has it")
        return Run(self._context, self.id, self.targets, {**(options or self.options), "store": self.store})

    def wake(self) -> None:
        """Go on as the record says."""
        self._aimWebhook()
        if self.record.state is State.RUNNING:
            self._beginOrFail()
        elif self.record.state is State.FINISHED and not self.record.history:  # it is from format 1
            summary = self._context.readers.run(health.summaryOf, self._context.reports, self.store)
            summary.addCallbacks(self._beginHistory, lambda failure: failure.trap(StoreError))
        self._schedule()

    def refresh(self, *, restart: bool = True) -> None:
        """Start a new run. Without `restart`, a run that was cut off is finished instead."""
        if self.isUnderWay:
            raise Conflict(f"{self.id} is still under way")
        self._begin(refresh=True, restart=restart)
        self.record.startedAt, self.record.stats = self._context.reactor.seconds(), {}

    def pause(self) -> None:
        self._moveTo(State.PAUSED)
        if self._run:
            self._run.sender.pause()

    def resume(self) -> None:
        record = self.record
        if record.state is State.FINISHED and self._isAtPageLimit:
            raise Conflict(f"{self.id} has reached its page limit: raise max-pages to go on")
        if record.state is State.FINISHED and record.ending not in _LIMITS:
            raise Conflict(f"{self.id} is finished: refresh it, or add targets")
        if self.isBetweenRuns:
            self._moveTo(State.FAILED if record.error else State.FINISHED)
            record.refresh, record.scheduledAt = False, self._context.reactor.seconds()
            self._schedule()
        elif self._run and self.isUnderWay:
            self._moveTo(State.RUNNING)
            self._run.sender.resume()
        else:
            self._begin()

    def stop(self) -> Deferred[None]:
        """End the run and the schedule. It fires once the crawl file is closed."""
        if self.isUnderWay:
            self._moveTo(State.STOPPED)
            self.record.ending = "stopped"
            self._saveOrLog()
        elif self.nextRunAt:
            self._moveTo(State.STOPPED)
        return self._halt()

    def addTargets(self, targets: Sequence[str]) -> None:
        """A finished crawl goes on with them, and any other has them when it does."""
        new = self._definition.addTargets(targets)
        if self._run and self._run.sender.stats.ending is None:
            self._run.sender.addTargets(new)
        elif new:
            self._goOn()

    def edit(self, changes: OptionValues) -> None:
        """Change options, of which None unsets one. A run takes them at once, and goes on if its limit is raised."""
        record, old = self.record, self.options
        changes = self._definition.changesIn(changes)
        new = self._definition.optionsWith(changes)
        self.prepare(new)
        limit = _LIMITS.get(record.ending or "") if record.state is State.FINISHED else None
        isRaised = limit in changes and (limit not in new or new[limit] > old.get(limit, 0))
        if isRaised:
            self._context.checkRoom()
        self._definition.apply(changes)
        if "every" in changes:
            record.scheduledAt = self._context.reactor.seconds()
        self._aimWebhook()
        self._schedule()
        if self._run and self.isUnderWay and (changes.keys() - {"every", "notify"} or record.isOutdated):
            self._enter(Phase.RESTARTING)
            self._run.sender.stopService()
        elif isRaised:
            self._goOn()

    async def testWebhook(self) -> None:
        if "notify" not in self.options:
            raise Conflict(f"{self.id} has no webhook: set its notify option")
        await self._webhook.test(notify.testSummaryOf(self.describe(), self._link))

    def close(self) -> Deferred[None]:
        """Stop working, but leave the record as it is for the next start."""
        self._enter(Phase.CLOSED)
        self._webhook.close()
        return self._halt()

    async def whenIdle(self) -> None:
        while self._run:
            await self._whenOver.wait()
        await self._webhook.whenIdle()

    def save(self) -> Deferred[None]:
        if stats := self._run and self._run.stats:
            self.record.stats = {**stats, "in_flight": 0}
        file = self._context.folder.fileOf(self.id, "json")
        return self._context.disk.run(writePrivately, file, json.dumps(vars(self.record)))

    def _saveOrLog(self) -> None:
        self.save().addErrback(lambda failure: log.error("{id}: {error}", id=self.id, error=failure.value))

    def _beginHistory(self, summary: JSONObject) -> None:
        if self._phase is Phase.IDLE and not self.record.history:
            self.record.history = [summary]
            self._saveOrLog()

    def _moveTo(self, state: State) -> None:
        checkMove(self.id, self.record.state, state)
        self.record.state = state

    def _enter(self, phase: Phase) -> None:
        checkMove(self.id, self._phase, phase)
        self._phase = phase

    def _commands(self) -> list[str]:
        """Those that would do something now."""
        state, ending = self.record.state, self.record.ending
        isCutShort = ending in _LIMITS and not self._isAtPageLimit
        applies = {
            "pause": state is State.RUNNING,
            "resume": isCutShort if state is State.FINISHED else state is not State.RUNNING,
            "stop": self.isUnderWay or self.nextRunAt is not None,
            "refresh": not self.isUnderWay,
        }
        return [name for name in applies if applies[name]]

    @property
    def _isAtPageLimit(self) -> bool:
        done = self.record.stats.get("downloaded", 0) + self.record.stats.get("failed", 0)
        isReached = done >= self.options.get("max-pages", done + 1) or self._hasCheckReachedLimit
        return self.record.ending == "max-pages" and isReached

    @property
    def _hasCheckReachedLimit(self) -> bool:
        """A check's requests count towards ``max-pages``, though they come when the crawl is exhausted."""
        if not (self.record.history and isChecked(self.options) and "max-pages" in self.options):
            return False
        latest = self.record.history[-1]
        return bool(latest["unrequested"] and latest["checked"] + latest["unrequested"] > self.options["max-pages"])

    @property
    def _link(self) -> str | None:
        return self._context.dashboardURL and f"{self._context.dashboardURL}#/{self.id}"

    def _aimWebhook(self) -> None:
        publicOnly = self._definition.isWebhookPublicOnly
        self._webhook.aim(self.options.get("notify"), notify.routeOf(self.options, publicOnly=publicOnly))

    def _halt(self) -> Deferred[None]:
        self._alarm.set(None)
        if self._run is None:
            return succeed(None)
        over = self._whenOver.wait()
        self._run.sender.stopService()
        return over.addCallback(lambda _: self._halt())

    def _schedule(self) -> None:
        at = None if self._phase is Phase.CLOSED else self.nextRunAt
        self._alarm.set(at and max(0.0, at - self._context.reactor.seconds()))

    def _ring(self) -> None:
        if self.record.source == "owner" or self._context.hasRoom():
            self._beginOrFail(isScheduled=True)
        else:
            self._alarm.set(_WAIT_FOR_ROOM)

    def _goOn(self) -> None:
        """There is more to do for a run that has ended, or is about to."""
        if self._run:
            self._enter(Phase.RESTARTING)
        elif self.record.state in ENDED:
            self._begin()

    def _begin(self, *, refresh: bool = False, restart: bool = False) -> None:
        record = self.record
        if self._run:
            raise Conflict(f"{self.id} is still stopping")
        refresh = refresh or record.refresh or record.isOutdated
        run = self.prepare({**self.options, "refresh": refresh, "restart": restart})
        self._enter(Phase.CRAWLING)
        self._moveTo(State.RUNNING)
        if record.startedAt is None:
            record.startedAt = self._context.reactor.seconds()
        self._run, record.refresh, record.isOutdated = run, refresh, False
        record.ending = record.error = record.endedAt = None
        self._alarm.set(None)
        self._aimWebhook()
        log.info("{id}: crawling {first}", id=self.id, first=run.sender.targets[0])
        Deferred.fromCoroutine(self._see(run))

    def _beginOrFail(self, *, isScheduled: bool = False) -> None:
        record = self.record
        try:
            if isScheduled:
                self.refresh(restart=False)
            else:
                self._begin()
        except WalkerError as error:
            log.error("{id}: {error}", id=self.id, error=forTerminal(str(error)))
            self._moveTo(State.FAILED)
            record.error = str(error)
            record.startedAt = record.endedAt = self._context.reactor.seconds()
            self._schedule()
        self._saveOrLog()

    async def _see(self, run: Run) -> None:
        """See a run to its end and record it, unless it was cut short only to be started again."""
        record = self.record
        lines, error = await run.toEnd()
        for line in lines:
            log.info("{id}: {line}", id=self.id, line=forTerminal(line))
        ending, record.stats = run.sender.stats.ending, run.stats or record.stats
        if ending != "stopped" or not self.isUnderWay:
            record.refresh = record.refresh and ending in ("stopped", "aborted")
            changes = await self._review(error) if ending != "stopped" else None
            if ending == "exhausted" and changes and self._hasCheckReachedLimit:
                ending = "max-pages"
            if self.isUnderWay:
                self._moveTo(State.FAILED if error else State.FINISHED)
            record.ending, record.error, record.endedAt = ending, error, self._context.reactor.seconds()
            if changes is not None and "notify" in self.options:
                self._webhook.announce(self.describe(), changes, self._link)
        self._run, phase = None, self._phase
        if phase is not Phase.CLOSED:
            self._enter(Phase.IDLE)
        if phase is Phase.RESTARTING and record.state not in (State.PAUSED, State.STOPPED):
            self._beginOrFail()
        self._saveOrLog()
        self._schedule()
        self._whenOver.fire(None)

    async def _review(self, error: str | None) -> notify.Changes:
        """Add the run to the history, and return what has changed."""
        record, context = self.record, self._context
        before = set(record.failing)
        try:
            review = await context.readers.run(health.review, context.reports, self.store, before, error)
            changes = (
                await context.readers.run(notify.changesIn, self.store)
                if "notify" in self.options
                else notify.Changes()
            )
        except Exception as failure:
            tell = log.error if isinstance(failure, StoreError) else log.failure
            tell("{id}: cannot tell what changed", id=self.id)
            return notify.Changes()
        earlier = [each for each in record.history if each["run"] != review.summary["run"]]
        record.history = [*earlier[1 - _RUNS_REMEMBERED :], review.summary]
        record.failing = sorted(review.failing)
        return notify.Changes(notify.withCheck(changes.urls, before, review.failing), review.reasons, changes.diff)
