"""The dispatcher, which calls plugins in order and keeps the fault of one from harming the crawl."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import TypeAlias

from twisted.internet.defer import CancelledError, Deferred
from twisted.python.failure import Failure
from zope.interface import Interface

from walker import interfaces
from walker._util.jsontext import JSON
from walker._util.waiting import AWAITABLE
from walker.engine.plugins.calls import Calls, atOnce, isBuiltIn
from walker.engine.plugins.verification import nameOf
from walker.engine.state import log
from walker.errors import AbortCrawl, PluginError, RequestRefused, RetryLater
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Links, Refusal, Skip
from walker.model.page import Page
from walker.model.stats import Stats
from walker.model.visit import Pace, Request, Visit
from walker.policy.markers import IFirstSkipHook, IURLFilter

Hooks: TypeAlias = list[tuple[str, Callable[..., object]]]

_MOST_RULES = 1000
_MOST_SKIPPED = 100_000
_MOST_REFUSALS = 40_000
_ON_A_PAGE = ASSET_KINDS | {"link", "frame"}


class Dispatch:
    """The plugins' methods, by the event that calls them. `onFault` gets their exceptions in place of the log."""

    def __init__(
        self,
        plugins: Sequence[object],
        stats: Stats,
        calls: Calls | None = None,
        onFault: Callable[[Failure], None] | None = None,
    ) -> None:
        def hooks(interface: type[Interface], among: Sequence[object] = plugins) -> Hooks:
            (method,) = interface.names()
            return [(nameOf(each), self._plain(each, method)) for each in among if interface.providedBy(each)]

        self._plugins = plugins
        self._stats = stats
        self._calls = calls
        self._warnedOf: set[str] = set()
        #: By name, for the user's filters: True once one has allowed a URL, and else None if it has returned that.
        self._verdicts: dict[str, bool | None] = {}
        self._onFault = onFault
        # The hashes of the URLs that were skipped, each with its reason, so that a URL is counted once.
        self._skipped: set[int] = set()
        linkFilters = [each for each in plugins if interfaces.ILinkFilter.providedBy(each)]
        leading = len(list(takewhile(IURLFilter.providedBy, linkFilters)))
        self._urlFilters = hooks(interfaces.ILinkFilter, linkFilters[:leading])
        self._otherFilters = hooks(interfaces.ILinkFilter, linkFilters[leading:])
        # What the URL filters have refused, by the hash of its URL and kind. A site's pages repeat their assets.
        self._refusals: dict[int, Refusal] = {}
        self._loopPreventers = hooks(interfaces.ILoopPreventer)
        self._visitFilters = hooks(interfaces.IVisitFilter)
        holders = [interfaces.IVisitHolder(each) for each in plugins if interfaces.IVisitHolder.providedBy(each)]
        self._holders: Hooks = [(nameOf(each), each.holdVisit) for each in holders]
        self._onOnlyHeld: Hooks = [(nameOf(each), each.notifyOnlyHeld) for each in holders]
        self._onSkip = hooks(interfaces.ILinkSkippedHook)
        repeating = [each for each in plugins if not IFirstSkipHook.providedBy(each)]
        self._onSkipAgain = hooks(interfaces.ILinkSkippedHook, repeating)
        self._onFact = hooks(interfaces.IFactHook)
        self.factListeners: list[Callable[[str, JSON], None]] = []
        self._onPace = hooks(interfaces.IPaceHook)
        self._rankers = hooks(interfaces.ILinkRanker)
        self._rewriters = hooks(interfaces.IURLRewriter)
        self.onTarget = self.hooksOf(interfaces.ITargetHook)
        self._onStart = [
            (nameOf(each), self.guarded(each, "notifyDownloadStart"), hooks(interfaces.IVisitFilter, [each]))
            for each in filter(interfaces.IDownloadStartHook.providedBy, plugins)
        ]
        self.onEnd = self.hooksOf(interfaces.IDownloadEndHook)
        self.onFailure = self.hooksOf(interfaces.IDownloadFailedHook)
        self.onExhausted = self.hooksOf(interfaces.ICrawlExhaustedHook)

    def hooksOf(self, interface: type[Interface]) -> Hooks:
        """The plugins' methods for an interface whose one method may wait."""
        (method,) = interface.names()
        return [(nameOf(each), self.guarded(each, method)) for each in self._plugins if interface.providedBy(each)]

    def guarded(self, plugin: object, method: str) -> Callable[..., object]:
        bound: Callable[..., object] = getattr(plugin, method)
        if self._calls is None or isBuiltIn(plugin):
            return bound
        return self._calls.guard(nameOf(plugin), method, bound)

    def warnOfSilentFilters(self) -> None:
        """Warn of a filter that returned None and allowed nothing. None alone is fine: ``re.search`` gives it."""
        for name in [name for name, verdict in self._verdicts.items() if verdict is None]:
            self._verdicts[name] = True  # once is enough
            warnings.warn(f"{name} returned None and allowed no URL: does it lack `return True`?", stacklevel=1)

    def rewrite(self, url: str) -> str:
        """Apply the rewriters to a web URL. A rewriter that fails changes nothing."""
        for name, rewriteURL in self._rewriters if urls.isWeb(url) else ():
            try:
                if (answer := rewriteURL(url)) != url:
                    rewritten = urls.join(url, answer) if isinstance(atOnce(answer), str) else None  # type: ignore[arg-type]
                    if not (answer and rewritten):
                        raise PluginError(f"rewriteURL must return a URL, not {answer!r}")
                    url = rewritten
            except Exception:
                self.blame(name, url)
        return url

    def rewriteLinks(self, links: Links) -> Links:
        """Apply the rewriters to each link's URL. Its ``raw`` stays as the page wrote it."""
        if not self._rewriters or (rewritten := list(map(self.rewrite, links.urls))) == links.urls:
            return links
        rows = zip(rewritten, links.rows(), strict=True)
        return Links.of([Link(url, *row[1:]) for url, row in rows], links.invalid)

    def earlierRefusal(self, url: str, kind: str) -> Refusal | None:
        """The cached refusal of a link with this URL and kind, if there is one."""
        return self._refusals.get(hash((url, kind)))

    def refusalOfLink(self, link: Link, page: Page, *, isFollowed: bool = False) -> Refusal | None:
        """Ask the filters, and then the loop preventers, unless a plugin has followed the link."""
        if (refusal := self._firstRefusal(self._urlFilters, link.url, link, page)) is not None:
            if link.kind in _ON_A_PAGE and not refusal.isFault:
                if len(self._refusals) >= _MOST_REFUSALS:
                    self._refusals.clear()
                self._refusals[hash((link.url, link.kind))] = refusal
            return refusal
        refusal = self._firstRefusal(self._otherFilters, link.url, link, page)
        if refusal is not None or isFollowed:
            return refusal
        for name, isLoop in self._loopPreventers:
            try:
                if (trap := isLoop(link, page)) and atOnce(trap):
                    return Refusal(trap if isinstance(trap, str) else name, "loop")
            except Exception:
                self.blame(name, link.url)
                return Refusal.forFaultIn(name)
        return None

    def rank(self, link: Link, page: Page) -> float:
        priority = 0.0
        for name, rankLink in self._rankers:
            try:
                priority += rankLink(link, page)  # type: ignore[operator]
            except Exception:
                self.blame(name, link.url)
        return priority or 0

    def holdOn(self, visit: Visit) -> Deferred[None] | None:
        """The Deferred with which a plugin holds a visit in the queue, if one does."""
        for name, holdVisit in self._holders:
            try:
                if isinstance(released := holdVisit(visit), Deferred):
                    return released
            except Exception:
                self.blame(name, visit.url, hasPage=False)
        return None

    def screen(self, visit: Visit, filters: Hooks | None = None) -> None:
        """Raise `RequestRefused` unless the visit filters allow `visit`."""
        refusal = self._firstRefusal(self._visitFilters if filters is None else filters, visit.url, visit)
        if refusal is not None:
            raise RequestRefused(refusal)

    async def notifyStart(self, visit: Visit) -> None:
        """Call the start hooks. If one waits, ask its plugin's filter again, since it may have learnt something."""
        for name, hook, ownFilter in self._onStart:
            try:
                if not isinstance(outcome := hook(visit), AWAITABLE):
                    continue
                await outcome
            except Exception:
                self.blame(name, visit.url)
            self.screen(visit, ownFilter)

    async def notify(self, hooks: Hooks, url: str, *arguments: object) -> None:
        for name, hook in hooks:
            try:
                if isinstance(outcome := hook(*arguments), AWAITABLE):
                    outcome = await outcome
                if outcome is not None and hooks is self.onEnd:
                    self._warnIfItem(name, outcome)
            except Exception:
                self.blame(name, url)

    def skip(self, url: str, parent: str | None, kind: str, refusal: Refusal) -> None:
        hooks = self._onSkipAgain
        if (key := hash((url, refusal.reason))) not in self._skipped:
            if len(self._skipped) >= _MOST_SKIPPED:
                self._skipped.clear()
            self._skipped.add(key)
            hooks = self._onSkip
            skippedBy = self._stats.skippedBy
            rules = skippedBy.get(refusal.reason) or skippedBy.setdefault(refusal.reason, Counter())
            rules[refusal.rule if refusal.rule in rules or len(rules) < _MOST_RULES else "other rules"] += 1
        if hooks:
            self._tell(hooks, url, Skip(url, parent, kind, refusal.reason, refusal.rule), hasPage=True)

    def noteFacts(self, facts: Mapping[str, JSON]) -> None:
        """Tell the engine's own parts of new facts."""
        for key, value in facts.items():
            self._refusals.clear()
            for listener in self.factListeners:
                listener(key, value)

    def tellFacts(self, facts: Mapping[str, JSON]) -> None:
        """Tell the engine's parts and the plugins what an earlier run or another worker has learnt."""
        self.noteFacts(facts)
        for key, value in facts.items():
            self._tell(self._onFact, key, key, value)

    def tellOnlyHeld(self, hasLetGo: Callable[[], bool]) -> None:
        """Tell the holders in turn, until one of them lets a visit go."""
        for hook in takewhile(lambda _: not hasLetGo(), self._onOnlyHeld):
            self._tell([hook], "the held visits")

    def tellPace(self, host: str, pace: Pace) -> None:
        self._tell(self._onPace, host, host, pace)

    def blame(self, name: str, url: str, *, hasPage: bool = True) -> None:
        """Log and count the exception being handled, unless it is one that must end the crawl or postpone a page."""
        failure = Failure()
        # While the crawl is ending, a CancelledError is its own doing and not the plugin's fault.
        isOurs = failure.check(CancelledError) and self._calls and self._calls.life.isEnding
        if isOurs or failure.check(AbortCrawl) or (hasPage and failure.check(RetryLater)):
            failure.raiseException()
        self.report(name, url, failure)

    def report(self, name: str, url: str, failure: Failure) -> None:
        self._stats.pluginErrors += 1
        if self._onFault:
            return self._onFault(failure)
        return log.failure("{plugin} failed on {url}", failure, plugin=name, url=url)

    def _plain(self, plugin: object, method: str) -> Callable[..., object]:
        """A *plain* method of a plugin. If it is a user's filter, its verdicts are noted."""
        bound: Callable[..., object] = getattr(plugin, method)
        name = f"{nameOf(plugin)}.{method}"

        def noted(*arguments: object) -> object:
            if verdict := bound(*arguments):
                self._verdicts[name] = True
            elif verdict is None:
                self._verdicts.setdefault(name, None)
            return verdict

        return noted if method.startswith("allow") and not isBuiltIn(plugin) else bound

    def _warnIfItem(self, name: str, outcome: object) -> None:
        if isinstance(outcome, dict | list | Request) and outcome and name not in self._warnedOf:
            self._warnedOf.add(name)
            advice = "call page.emit(item) and page.follow(url)"
            warnings.warn(f"what {name}.notifyDownloadEnd returns is ignored: {advice}", stacklevel=1)

    def _tell(self, hooks: Hooks, url: str, *arguments: object, hasPage: bool = False) -> None:
        for name, hook in hooks:
            try:
                if (outcome := hook(*arguments)) is not None and not isinstance(outcome, Deferred):
                    atOnce(outcome)
            except Exception:
                self.blame(name, url, hasPage=hasPage)

    def _firstRefusal(self, filters: Hooks, url: str, *arguments: object) -> Refusal | None:
        for name, allow in filters:
            try:
                verdict = allow(*arguments)
                if verdict is True:
                    continue
                if isinstance(verdict, Refusal):
                    return verdict
                if not atOnce(verdict):
                    return Refusal(name)
            except Exception:
                self.blame(name, url)
                return Refusal.forFaultIn(name)
        return None
