"""The dispatcher, which calls plugins in order and keeps the fault of one from harming the crawl."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import Interface

from walker import interfaces
from walker._util.jsontext import JSON
from walker._util.recent import Recent
from walker._util.waiting import AWAITABLE
from walker.engine.state import StateMachine
from walker.engine.verification import nameOf
from walker.errors import AbortCrawl
from walker.model.link import Link, Refusal, Skip
from walker.model.page import Page
from walker.model.result import Result
from walker.model.stats import Stats
from walker.model.visit import Visit
from walker.model.work import Pace

Hooks: TypeAlias = list[tuple[str, Callable[..., object]]]

_MOST_RULES = 1000

log = Logger("walker")


class Dispatch:
    """The plugins' methods, by the event that calls them."""

    def __init__(self, plugins: Sequence[object], stats: Stats, machine: StateMachine | None = None) -> None:
        def hooks(interface: type[Interface]) -> Hooks:
            (method,) = interface.names()
            return [(nameOf(each), getattr(each, method)) for each in plugins if interface.providedBy(each)]

        self._stats = stats
        self._machine = machine or StateMachine()
        self._skipped = Recent()
        self._linkFilters = hooks(interfaces.ILinkFilter)
        self._loopPreventers = hooks(interfaces.ILoopPreventer)
        self._visitFilters = hooks(interfaces.IVisitFilter)
        self._onSkip = hooks(interfaces.ILinkSkippedHook)
        self._onFact = hooks(interfaces.IFactHook)
        self._onPace = hooks(interfaces.IPaceHook)
        self._outputs = hooks(interfaces.IOutput)
        self.onTarget = hooks(interfaces.ITargetHook)
        self.onStart = hooks(interfaces.IDownloadStartHook)
        self.onEnd = hooks(interfaces.IDownloadEndHook)
        self.onFailure = hooks(interfaces.IDownloadFailedHook)
        self.onExhausted = hooks(interfaces.ICrawlExhaustedHook)

    def refusalOfLink(self, link: Link, page: Page) -> Refusal | None:
        refusal = self._firstRefusal(self._linkFilters, link.url, link, page)
        if refusal is not None:
            return refusal
        for name, isLoop in self._loopPreventers:
            try:
                if trap := _atOnce(isLoop(link, page)):
                    return Refusal(trap if isinstance(trap, str) else name, "loop")
            except Exception:
                self.blame(name, link.url)
                return Refusal.forFaultIn(name)
        return None

    def refusalOfVisit(self, visit: Visit) -> Refusal | None:
        return self._firstRefusal(self._visitFilters, visit.url, visit)

    async def notify(self, hooks: Hooks, url: str, *arguments: object) -> None:
        for name, hook in hooks:
            try:
                if isinstance(outcome := hook(*arguments), AWAITABLE):
                    await outcome
            except Exception:
                self.blame(name, url)

    def skip(self, url: str, parent: str | None, kind: str, refusal: Refusal) -> None:
        if self._skipped.isNew((url, refusal.reason)):
            skippedBy = self._stats.skippedBy
            rules = skippedBy.get(refusal.reason) or skippedBy.setdefault(refusal.reason, Counter())
            rules[refusal.rule if refusal.rule in rules or len(rules) < _MOST_RULES else "other rules"] += 1
        if self._onSkip:
            self._tell(self._onSkip, url, Skip(url, parent, kind, refusal.reason, refusal.rule))

    def tellFact(self, key: str, value: JSON) -> None:
        self._tell(self._onFact, key, key, value)

    def tellPace(self, host: str, pace: Pace) -> None:
        self._tell(self._onPace, host, host, pace)

    def write(self, result: Result) -> AbortCrawl | None:
        """Every output gets the result even if one aborts, so that the others stay in step with the frontier."""
        abort = None
        for output in self._outputs:
            try:
                self._tell([output], result.visit.url, result)
            except AbortCrawl as error:
                abort = abort or error
        return abort

    def blame(self, name: str, url: str) -> None:
        """Log and count the exception being handled, unless it is one that must end the visit."""
        failure = Failure()
        # While the crawl is ending, a CancelledError is its own doing and not the plugin's fault.
        if failure.check(AbortCrawl) or (self._machine.isEnding and failure.check(CancelledError)):
            failure.raiseException()
        self.report(name, url, failure)

    def report(self, name: str, url: str, failure: Failure) -> None:
        self._stats.pluginErrors += 1
        log.failure("{plugin} failed on {url}", failure, plugin=name, url=url)

    def _tell(self, hooks: Hooks, url: str, *arguments: object) -> None:
        for name, hook in hooks:
            try:
                hook(*arguments)
            except Exception:
                self.blame(name, url)

    def _firstRefusal(self, filters: Hooks, url: str, *arguments: object) -> Refusal | None:
        for name, allow in filters:
            try:
                verdict = allow(*arguments)
                if verdict is True:
                    continue
                if isinstance(verdict, Refusal):
                    return verdict
                if not _atOnce(verdict):
                    return Refusal(name)
            except Exception:
                self.blame(name, url)
                return Refusal.forFaultIn(name)
        return None


def _atOnce(answer: object) -> object:
    if isinstance(answer, Deferred):
        raise TypeError("it must answer at once, not with a Deferred")
    return answer
