"""A crawl's summary and exit status."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.status import COULD_NOT_FINISH, DONE, INTERRUPTED, WRONG_USAGE
from walker.errors import UsageError, WalkerError
from walker.interfaces import IDownloadEndHook, IDownloadFailedHook, IItemHook, IStore
from walker.model.link import Skip
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.stats import Stats
from walker.model.visit import Visit
from walker.outputs.appending import ReaderHasGone
from walker.outputs.tables import ItemsOutput
from walker.policy.markers import IFirstSkipHook

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender

_ENDINGS = {
    "exhausted": "Finished",
    "max-pages": "Reached --max-pages",
    "max-time": "Reached --max-time",
    "idle": "Reached --idle-timeout",
    "stopped": "Interrupted",
    "aborted": "Aborted",
}
#: What a skipped link is, by the reason for skipping it.
_SKIPPED = {
    "scope": "outside the scope",
    "filter": "refused by a filter",
    "action": "that may change something",
    "variant": "meant for programs",
    "robots": "forbidden by robots.txt",
    "nofollow": "from pages that say nofollow (see --ignore-nofollow)",
    "limit": "past a limit",
    "invalid": "with no valid URL",
}
#: The rules by which every crawl skips links, as its user expects.
_ROUTINE = re.compile(r"--scope \w+|an asset, without --assets|the protocol (?!https?$).*|.* \(meant for programs\)")
_LIMIT_ON_LINKS = re.compile(r"--max-depth \d+|over [\d,]+ links on one page")
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_RULES_SHOWN = 3
_GROUPS_SHOWN = 20
_TROUBLES_SHOWN = 5
_WORTH_ADVICE = 2.0  # seconds


@implementer(IDownloadEndHook, IDownloadFailedHook, IFirstSkipHook)
class Outcome:
    """A plugin that makes a crawl's summary. Routine skips are in it if `listsRoutine`, or if it got one page."""

    def __init__(self, *, listsRoutine: bool = False) -> None:
        self._listsRoutine = listsRoutine
        #: Why each target gave no page.
        self._troubles: list[str] = []
        #: By name, whether a selector of ``--extract`` has matched.
        self._hasMatched: dict[str, bool] = {}

    def notifyDownloadEnd(self, page: Page) -> None:
        for name, value in page.extracted.items() if page.extracted else ():
            self._hasMatched[name] = bool(value) or self._hasMatched.get(name, False)

    def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> None:
        if visit.purpose == "target":
            self._note(f"{visit.url} failed: {failure.value}")

    def notifyLinkSkipped(self, skip: Skip) -> None:
        if skip.kind == "target" or (skip.kind == "redirect" and skip.reason != "scope" and not self._troubles):
            self._note(f"{skip.url} was not requested: {skip.rule}")

    def conclude(self, sender: WalkerSender, failure: Failure | None) -> tuple[int, list[str]]:
        """The exit status, and the lines that explain it."""
        stats = sender.stats
        store = IStore(sender.frontier) if IStore.providedBy(sender.frontier) else None
        resumed = store and store.resumed
        tried = stats.downloaded + stats.failed
        if failure:
            return self._aborted(stats, failure)
        if resumed and resumed.finished and stats.finished and not tried:
            return DONE, [f"This crawl was already finished at {resumed.endedAt}. Add --refresh to crawl it again."]
        lines = list(summarize(stats, listsRoutine=self._listsRoutine or stats.pages <= 1))
        lines += [f"--extract {name} matched nothing." for name, matched in self._hasMatched.items() if not matched]
        if _wasHeldBackByLatency(stats, sender.settings):
            lines.append("Most of the time went in waiting for answers. --per-host auto may be much faster.")
        if stats.items and not (store or sender.settings.extract or any(map(_takesItems, sender.plugins))):
            lines.append("Nothing has kept the items. To write them, add --items FILE.")
        if not stats.finished and store:
            lines.append(f"Run it again{' with a higher limit' if stats.ending == 'max-pages' else ''} to go on.")
        if stats.ending == "stopped":
            return INTERRUPTED, lines
        if stats.pages and stats.pluginErrors > stats.pages / 2:
            return COULD_NOT_FINISH, [*lines, "A plugin failed on most of the pages."]
        if stats.pages or resumed or (not stats.finished and not self._troubles):
            return DONE, [*lines, *(each for each in self._troubles if " failed: " in each)]
        return COULD_NOT_FINISH, [*lines, "No target gave a page.", *self._troubles]

    def _aborted(self, stats: Stats, failure: Failure) -> tuple[int, list[str]]:
        if failure.check(ReaderHasGone):
            return DONE, []
        reason = failure.getErrorMessage() if failure.check(WalkerError) else describe(failure)
        lines = [
            *(summarize(stats) if stats.downloaded + stats.failed else ()),
            f"walker: {reason or 'a plugin aborted'}",
        ]
        return WRONG_USAGE if failure.check(UsageError) else COULD_NOT_FINISH, lines

    def _note(self, trouble: str) -> None:
        if len(self._troubles) < _TROUBLES_SHOWN:
            self._troubles.append(trouble)


def _wasHeldBackByLatency(stats: Stats, settings: Settings) -> bool:
    """Whether the default ``perHost`` took most of the crawl's time. It is False if the user chose a pace."""
    isChosen = settings.perHost != Settings.perHost or settings.delay or settings.rate
    return not isChosen and stats.latencyWait > max(_WORTH_ADVICE, 0.6 * stats.elapsed)


def _takesItems(plugin: object) -> bool:
    return IItemHook.providedBy(plugin) or isinstance(plugin, ItemsOutput)


def describe(failure: Failure) -> str:
    """An exception in one line, with where it was raised. If a plugin has misused walker, that is the plugin's line."""
    frames = [each for each in failure.frames if not (failure.check(UsageError) and each[1].startswith(_PACKAGE))]
    place = f" ({frames[-1][1]}, line {frames[-1][2]})" if frames else ""
    return f"{type(failure.value).__name__}: {failure.getErrorMessage()}{place}"


def summarize(stats: Stats, *, listsRoutine: bool = False) -> Iterator[str]:
    left = f", {stats.queued:,} still queued" if stats.queued and not stats.finished else ""
    yield (
        f"{_ENDINGS[str(stats.ending)]}: {stats.downloaded:,} downloaded, {stats.failed:,} failed{left}; "
        f"{stats.size / 1e6:,.1f} MB in {stats.elapsed:,.1f} s."
    )
    failures = [(what, count) for what, count in stats.outcomes.most_common() if isinstance(what, str) or what >= 400]
    if failures:
        yield "Failed: " + ", ".join(f"{what} ({count:,})" for what, count in failures)
    for reason, rules in stats.skippedBy.items():
        listed = Counter({rule: count for rule, count in rules.items() if listsRoutine or not _ROUTINE.fullmatch(rule)})
        if reason == "limit":  # a rule that is not about links says why a page was cut short
            cut = Counter({rule: listed.pop(rule) for rule in rules if not _LIMIT_ON_LINKS.fullmatch(rule)})
            yield from (f"Read {count:,} only in part: {rule}" for rule, count in cut.most_common(_RULES_SHOWN))
        if listed and reason != "loop":
            yield _skipped(reason, listed)
    if "action" in stats.skippedBy:
        yield "To follow a link that may change something, name it with --allow-action RE."
    groups = stats.traps.most_common()
    for group, count in groups[:_GROUPS_SHOWN]:
        yield f"Left {count:,} unvisited in {group}"
    if rest := groups[_GROUPS_SHOWN:]:
        yield f"Left {sum(count for _, count in rest):,} unvisited in {len(rest):,} smaller groups"
    if groups:
        yield "A group is left when it has long stopped giving anything new. To carry on, name it with --allow-loop RE."
    if stats.items:
        yield f"Items: {stats.items:,}"
    if stats.pluginErrors:
        yield f"Plugin errors: {stats.pluginErrors:,}"


def _skipped(reason: str, rules: Counter[str]) -> str:
    total = rules.total()
    line = f"Skipped {total:,} link{'s' * (total > 1)} {_SKIPPED.get(reason, f'as {reason}')}"
    if len(rules) == 1:
        return line if reason in ("nofollow", "invalid") else f"{line}: {next(iter(rules))}"
    shown = rules.most_common(_RULES_SHOWN)
    others = total - sum(count for _, count in shown)
    return f"{line}: " + ", ".join(f"{rule} ({count:,})" for rule, count in [*shown, ("others", others)] if count)
