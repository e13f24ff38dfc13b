"""
The life cycle of one of a daemon's crawls.

A command, the schedule or the end of a run changes the crawl's `Record`, which says what should be happening. Then
`Job._steer` makes it so: it starts, pauses or stops the sender, and sets the schedule's alarm. The record is on disk
before a command is answered, so after a restart steering is all that is needed.

A crawl has one sender at most, and its next run is scheduled only when the last has ended, so runs never overlap.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from walker._util.jsontext import JSONObject
from walker._util.waiting import Timer, Waiters
from walker.config.options import OptionValues
from walker.daemon import alerts, health
from walker.daemon.definition import ConfiguredCrawl, Definition
from walker.daemon.options import shown
from walker.daemon.run import ActiveRun, Context, isChecked
from walker.daemon.state import JobState, Record, writePrivately
from walker.errors import StoreError, WalkerError
from walker.fulltext.index import updateIndex
from walker.model import urls
from walker.model.result import timestamp
from walker.model.stats import Stats
from walker.outputs.text import forTerminal

TARGETS_SHOWN = 100

_WAIT_FOR_ROOM = 5.0
#: From this many pages, a crawl is indexed when a run ends, since its first search would have to wait.
_WORTH_INDEXING = 500
_RUNS_REMEMBERED = 60
_LEAST_TIME = 0.001
#: The option that sets each limit at which a run can end.
_LIMITS = {"max-pages": "max-pages", "max-time": "max-time", "idle": "idle-timeout"}

log = Logger("walker")


class Conflict(WalkerError):
    """A command that does not fit the state of its crawl."""


class TooMany(WalkerError):
    """A request past one of the daemon's caps."""


class Job:
    """A crawl through all its runs, with its schedule. A command that raises has changed nothing."""

    def __init__(self, context: Context, record: Record, configured: ConfiguredCrawl | None = None) -> None:
        self._context = context
        self.record = record
        self.id = record.id
        self._definition = Definition(record, configured, context.defaults, context.publicOnly)
        self.store: str = self.options.get("store") or str(context.folder.fileOf(record.id, "db"))
        self._link = context.dashboardURL and f"{context.dashboardURL}#/{self.id}"
        self._run: ActiveRun | None = None
        #: Whether work has been asked for that the present sender does not know of.
        self._needsAnotherSender = False
        self._runningSince: float | None = None
        self._isClosed = False
        self._whenOver: Waiters[None] = Waiters()
        self._alarm = Timer(context.reactor, self._startScheduledRun)
        self._webhook = alerts.Webhook(context.reactor, record, self._saveOrLog)

    @property
    def options(self) -> OptionValues:
        return self._definition.options

    @property
    def isUnderWay(self) -> bool:
        """Whether it counts towards the daemon's cap."""
        return self.record.state in (JobState.RUNNING, JobState.PAUSED)

    @property
    def nextRunAt(self) -> float | None:
        """The next multiple of ``every`` after the last start. Times inside a long run or a hold are skipped."""
        record, every = self.record, self.options.get("every")
        if not every or record.hold or record.hasWork or record.startedAt is None or record.endedAt is None:
            return None
        missed = (max(record.endedAt, record.scheduledAt) - record.startedAt) // every
        return float(record.startedAt + every * (missed + 1))

    def describe(self) -> JSONObject:
        """The crawl as the API shows it."""
        record, run = self.record, self._run
        times = {
            "created_at": record.createdAt,
            "started_at": record.startedAt,
            "ended_at": record.endedAt,
            "next_run_at": self.nextRunAt,
        }
        commands = {
            "pause": record.state is JobState.RUNNING,
            "resume": record.hold or (not record.hasWork and self._isCutShort),
            "stop": self.isUnderWay or self.nextRunAt,
            "refresh": not self.isUnderWay,
        }
        return {
            "id": self.id,
            "state": record.state.value,
            "urls": [urls.withoutUserinfo(url) for url in self._definition.targets[:TARGETS_SHOWN]],
            "options": shown(self.options),
            "credential_origins": self._definition.credentialOrigins[:TARGETS_SHOWN],
            "stats": (run and run.stats) or record.stats or health.statsAsJSON(Stats()),
            "ending": record.ending,
            "error": record.error,
            **{name: None if at is None else timestamp(at) for name, at in times.items()},
            "condition": (run and run.condition) if record.state is JobState.RUNNING else self._condition,
            "health": self._latest,
            "webhook": self._webhook.describe(),
            "commands": [name for name, applies in commands.items() if applies],
        }

    def check(self, changes: OptionValues) -> None:
        """Raise `UsageError` unless the crawl could run with these changes to its options."""
        ActiveRun(self._context, self._definition.planWith({**changes, "store": self.store}))

    def wake(self) -> None:
        """Start whatever the record says should be happening."""
        self._aimWebhook()
        self._steer()
        if self.record.state is JobState.FINISHED and not self.record.history:
            Deferred.fromCoroutine(self._review(None))

    def refresh(self) -> None:
        """Start a new run, even if the last was not finished."""
        if self.isUnderWay:
            raise Conflict(f"{self.id} is still under way")
        self._checkCanStart()
        self.record.hold = None
        self.record.askForNewRun(restart=True)
        self._addWork()

    def pause(self) -> None:
        if not self.isUnderWay:
            raise Conflict(f"{self.id} is {self.record.state}, so it cannot be paused")
        self.record.hold = JobState.PAUSED
        self._steer()

    def resume(self) -> None:
        """Release a hold, and do whatever there is left to do."""
        record = self.record
        if hasWork := record.hasWork or self._isCutShort:
            self._checkCanStart()
        elif not record.hold and record.ending == "max-pages":
            raise Conflict(f"{self.id} has reached its page limit: raise max-pages to go on")
        elif not record.hold:
            raise Conflict(f"{self.id} is finished: refresh it, or add targets")
        record.hold, record.hasWork, record.scheduledAt = None, hasWork, self._now()
        self._steer()

    async def stop(self) -> None:
        """End the run and hold the schedule. It returns once the crawl file is closed."""
        record = self.record
        if self.isUnderWay and record.hasWork:
            record.ending, record.endedAt = "stopped", self._now()
        if self.isUnderWay or self.nextRunAt:
            record.hold = JobState.STOPPED
            self._steer()
            self._saveOrLog()
        if self._run:
            await self._whenOver.wait()

    def addTargets(self, targets: Sequence[str]) -> None:
        """Add targets. A crawl that has ended goes on with them, and one on hold does when it is resumed."""
        if not (new := self._definition.newTargetsIn(targets)):
            return
        if not self.record.hold:
            self._checkCanStart()
        self.record.added += new
        if self._run and self._run.isLive:
            self._run.sender.addTargets(new)
        else:
            self._addWork()

    def edit(self, edits: OptionValues) -> None:
        """Change options, of which None unsets one. A run takes them at once, and goes on if they allow it more."""
        record, changes = self.record, self._definition.changesIn(edits)
        self._checkHasOwner()
        self.check(changes)
        limit, options = _LIMITS.get(record.ending or ""), self._definition.optionsWith(changes)
        isRaised = limit in changes and (limit not in options or options[limit] > self.options.get(limit, 0))
        allowsMore = isRaised or bool({*options.get("allow-loop", ())} - {*self.options.get("allow-loop", ())})
        if allowsMore and not record.hold:
            self._checkCanStart()
        self._definition.apply(changes)
        if "every" in changes:
            record.scheduledAt = self._now()
        self._aimWebhook()
        if self._run and self.isUnderWay and changes.keys() - {"every", "notify", "alert-include", "alert-select"}:
            self._run.stop()
            self._addWork()
        elif allowsMore:
            self._addWork()
        else:
            self._steer()

    async def testWebhook(self) -> None:
        if "notify" not in self.options:
            raise Conflict(f"{self.id} has no webhook: set its notify option")
        await self._webhook.test(self.describe(), self._link)

    async def close(self) -> None:
        """Stop working, but leave the record as it is for the next start."""
        self._isClosed = True
        self._webhook.close()
        self._steer()
        await self.whenIdle()

    async def whenIdle(self) -> None:
        while self._run:
            await self._whenOver.wait()
        await self._webhook.whenIdle()

    def save(self) -> Deferred[None]:
        if stats := self._run and self._run.stats:
            self.record.stats = {**stats, "in_flight": 0}
        file = self._context.folder.fileOf(self.id, "json")
        return self._context.disk.run(writePrivately, file, json.dumps(vars(self.record)))

    def _addWork(self) -> None:
        self.record.hasWork = self._needsAnotherSender = True
        self._steer()

    def _steer(self) -> None:
        """Bring the sender, the clock and the alarm into line with the record."""
        record, run, now = self.record, self._run, self._now()
        state = JobState.STOPPED if self._isClosed else record.state
        if self._runningSince is not None:
            record.timeUsed += now - self._runningSince
        self._runningSince = now if state is JobState.RUNNING and (run is None or run.isLive) else None
        due = None if self._isClosed else self.nextRunAt
        self._alarm.set(due and max(0.0, due - now))
        if run is None:
            if state is JobState.RUNNING:
                Deferred.fromCoroutine(self._crawl())
        elif state is JobState.RUNNING:
            run.sender.resume()
        elif state is JobState.PAUSED:
            run.sender.pause()
        else:
            run.stop()

    def _startScheduledRun(self) -> None:
        if self.record.source == "api":
            try:
                self._context.checkRoom()
            except WalkerError:
                self._alarm.set(_WAIT_FOR_ROOM)
                return
        self.record.askForNewRun()
        self._addWork()
        self._saveOrLog()

    async def _crawl(self) -> None:
        """See one sender from its start to its end, and record how it went."""
        record = self.record
        if record.isOutdated:
            record.askForNewRun()
        if record.startedAt is None:
            record.startedAt = self._now()
        record.ending = record.error = record.endedAt = None
        record.isOutdated = self._needsAnotherSender = False
        try:
            run = self._run = self._makeRun()
        except Exception as error:  # such as a plugin that cannot be made, or a file that has gone
            log.error("{id}: {error}", id=self.id, error=forTerminal(str(error)))
            self._conclude("aborted", str(error), alerts.Changes())
        else:
            await self._follow(run)
        self._run = None
        self._steer()
        self._saveOrLog()
        self._whenOver.fire(None)

    def _makeRun(self) -> ActiveRun:
        record = self.record
        self._checkHasOwner()
        options: OptionValues = {"store": self.store, "refresh": record.refresh, "restart": record.restart}
        if limit := self.options.get("max-time"):
            options["max-time"] = max(limit - record.timeUsed, _LEAST_TIME)
        return ActiveRun(
            self._context, self._definition.planWith(options), self._context.makePlugins(self.id), self._opened
        )

    def _opened(self) -> None:
        if not self._needsAnotherSender:
            self.record.refresh = self.record.restart = False
            self._saveOrLog()

    async def _follow(self, run: ActiveRun) -> None:
        record = self.record
        log.info("{id}: crawling {first}", id=self.id, first=run.sender.targets[0])
        lines, error = await run.toEnd()
        for line in lines:
            log.info("{id}: {line}", id=self.id, line=forTerminal(line))
        ending, record.stats = run.sender.stats.ending, run.stats or record.stats
        if ending != "stopped":
            changes = await self._review(error)
            self._conclude("max-pages" if ending == "exhausted" and self._isCheckAtLimit else ending, error, changes)
        elif not run.isStopAsked:  # a plugin has stopped it
            record.hold, record.ending, record.endedAt = JobState.STOPPED, ending, self._now()

    def _conclude(self, ending: str | None, error: str | None, changes: alerts.Changes) -> None:
        record = self.record
        record.ending, record.error, record.endedAt = ending, error, self._now()
        record.hasWork, record.timeUsed, self._runningSince = self._needsAnotherSender, 0.0, None
        if "notify" in self.options:
            outcome = {"state": "failed" if error else "finished", "condition": self._condition}
            self._webhook.announce(self.describe() | outcome, changes.limitedBy(self.options), self._link)

    async def _review(self, error: str | None) -> alerts.Changes:
        """Add the latest run to the history, and return what has changed."""
        record, readers = self.record, self._context.readers
        try:
            review = await readers.run(health.review, self.store, error)
            isCompared = "notify" in self.options and review.summary["pages"]
            changes = await readers.run(alerts.changesIn, self.store, self.options) if isCompared else alerts.Changes()
        except Exception as failure:
            tell = log.error if isinstance(failure, StoreError) else log.failure
            tell("{id}: cannot tell what changed", id=self.id)
            return alerts.Changes()
        if review.summary["pages"] >= _WORTH_INDEXING:  # if this fails, a search tries again and says why
            self._context.indexer.run(updateIndex, self.store).addErrback(lambda failure: None)
        earlier = [each for each in record.history if each["run"] != review.summary["run"]]
        record.history = [*earlier[1 - _RUNS_REMEMBERED :], review.summary]
        return alerts.Changes(alerts.withCheck(changes.urls, review.broken, review.fixed), review.reasons, changes.diff)

    def _checkCanStart(self) -> None:
        if not self.isUnderWay:
            self._context.checkRoom()
        self._checkHasOwner()

    def _checkHasOwner(self) -> None:
        if self._definition.lacksOwner:
            raise Conflict(f"{self.id} needs options from the command line or config file, which no longer has it")

    @property
    def _latest(self) -> JSONObject | None:
        """The summary of the last run that ended."""
        return self.record.history[-1] if self.record.history else None

    @property
    def _condition(self) -> JSONObject | None:
        return health.conditionOf(self.record.ending, self._latest, isOutdated=self.record.isOutdated)

    @property
    def _isCutShort(self) -> bool:
        """Whether the run that has ended would get further if it went on."""
        record = self.record
        if record.ending == "max-pages" and not record.error:
            done = record.stats.get("downloaded", 0) + record.stats.get("failed", 0)
            return done < self.options.get("max-pages", done + 1) and not self._isCheckAtLimit
        return record.error is not None or record.ending in _LIMITS or bool((self._latest or {}).get("retryable"))

    @property
    def _isCheckAtLimit(self) -> bool:
        """Whether ``max-pages`` cut the check short. Its requests count, though they come after the crawl."""
        latest, limit = self._latest, self.options.get("max-pages")
        if not (latest and limit and isChecked(self.options)):
            return False
        return bool(latest["unrequested"] and latest["checked"] + latest["unrequested"] > limit)

    def _aimWebhook(self) -> None:
        route = alerts.routeOf(self.options, publicOnly=self._definition.isWebhookPublicOnly)
        self._webhook.aim(self.options.get("notify"), route)

    def _saveOrLog(self) -> None:
        self.save().addErrback(lambda failure: log.error("{id}: {error}", id=self.id, error=failure.value))

    def _now(self) -> float:
        return self._context.reactor.seconds()
