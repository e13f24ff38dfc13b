"""One run of a stored crawl, and whether a command may resume it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from walker.store.settings import StoredSettings, firstDifference, withoutDefaults

#: The SQL condition on a result that it is a page.
IS_PAGE = "(error IS NULL AND (status < 300 OR status = 304))"


@dataclass(frozen=True)
class Run:
    """One pass over a site, which may have been stopped and resumed."""

    id: int
    startedAt: str
    endedAt: str | None
    #: As in `Stats`. None while it is going on, or if its process was killed.
    ending: str | None
    targets: list[str]
    #: The settings that decide which URLs it holds.
    settings: StoredSettings
    #: The limits that it last ran under.
    limits: StoredSettings = field(default_factory=dict)
    #: Those of `targets` that were added while it ran, which a command need not give again.
    addedTargets: list[str] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return self.ending == "exhausted"

    def following(self, last: Run) -> Run:
        """This run, which a sender wants, with what it inherits from the store's last one."""
        limits = self.limits if self.targets else self.limits | last.limits | withoutDefaults(self.limits)
        # An added target stays one, so that a later command does not send it the first targets' credentials.
        targets = set(self.targets or last.targets)
        added = self.addedTargets or [url for url in last.addedTargets if url in targets]
        return replace(self, limits=limits, addedTargets=added)


def conflictWith(run: Run, targets: Sequence[str], settings: StoredSettings) -> str | None:
    """Why a command with these targets and settings cannot resume `run`, if it cannot."""
    if targets and (missing := set(run.targets).difference(targets, run.addedTargets)):
        return f"its target {min(missing)} is no longer given"
    return firstDifference(run.settings, settings)


def startsAfresh(run: Run, conflict: str | None, *, refresh: bool, hasPages: bool) -> bool:
    """Whether a new run follows `run`. ``--refresh`` resumes one that was cut off, so one command always does."""
    isOver = run.ending in ("exhausted", "max-pages", "max-time", "idle")
    return not hasPages or (refresh and (isOver or conflict is not None))


def lastingFacts(run: Run, settings: StoredSettings) -> list[str]:
    """How the keys begin of the facts that pass from `run` to a new run with `settings`."""
    always = ["paused until ", "action "]
    return always if firstDifference(run.settings, settings) else [*always, "site "]
