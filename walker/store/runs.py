"""A run of a stored crawl: the settings that are stored with it, none of them secret, and who may resume it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from walker.interfaces import ISender
from walker.model.settings import Settings
from walker.model.visit import Visit
from walker.policy.filters import firstMatch
from walker.policy.markers import IBrowser

#: JSON values, by the names of the fields of `Settings` and of the options that render.
StoredSettings: TypeAlias = dict[str, Any]

#: The limits on a crawl's pace, which may change from one command to the next.
PACE_LIMITS = ("perHost", "delay", "rate", "burst")

#: The settings that decide which URLs a crawl holds.
FIXED_SETTINGS = (
    *("scope", "include", "exclude", "skipExtensions", "protocols", "assets", "sitemaps", "followLinks", "maxDepth"),
    *("allowLoops", "allowActions", "ignoreRobots", "ignoreNofollow", "robotsAgent", "headFirst", "stripParams"),
)
_NOT_RENDERED = {"renderIfNeeded": False, "render": False, "waitFor": None, "noExpand": False, "click": list[str]()}

#: As an SQL list, the reasons of the skips that ``--allow-loop`` overrules.
TRAP_REASONS = "('loop', 'variant')"
#: The SQL condition on a result that it is a page.
IS_PAGE = "(error IS NULL AND (status < 300 OR status = 304))"
#: The SQL that counts the results that are pages, and those that are failures.
COUNTS = f"count(*) FILTER (WHERE {IS_PAGE}), count(*) FILTER (WHERE error NOT NULL OR status >= 400)"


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
    return firstDifference(run.settings, {name: each for name, each in settings.items() if name != "allowLoops"})


def newlyAllowed(run: Run, wanted: Run, skips: Callable[[], Iterable[tuple[Any, ...]]]) -> list[Visit]:
    """
    The visits that `run` left as traps, and that an ``--allow-loop`` which it did not have now allows.

    `skips` selects the group, URL, depth, parent and kind of each skip for `TRAP_REASONS` that has no result.
    A pattern may match the URL or the name of its group.
    """
    added = set(wanted.settings["allowLoops"]).difference(run.settings.get("allowLoops", ()))
    patterns = list(map(re.compile, added))
    return [
        Visit(url, *rest)
        for group, url, *rest in (skips() if added else ())
        if firstMatch(patterns, url) is not None or any(pattern.search(group) for pattern in patterns)
    ]


def startsAfresh(run: Run, conflict: str | None, *, refresh: bool, hasPages: bool) -> bool:
    """Whether a new run follows `run`. ``--refresh`` resumes one that was cut off, so one command always does."""
    isOver = run.ending in ("exhausted", "max-pages", "max-time", "idle")
    return not hasPages or (refresh and (isOver or conflict is not None))


def lastingFacts(run: Run, settings: StoredSettings) -> list[str]:
    """How the keys begin of the facts that pass from `run` to a new run with `settings`."""
    always = ["paused until ", "action "]
    return always if firstDifference(run.settings, settings) else [*always, "site "]


def fixedSettingsOf(sender: ISender) -> StoredSettings:
    """The settings that decide which URLs a crawl holds. Of these, only ``allowLoops`` may change within a run."""
    values = valuesOf(sender.settings, FIXED_SETTINGS) | {"extract": dict(sender.settings.extract)}
    values |= _NOT_RENDERED | dict(browser.options if (browser := IBrowser(sender, None)) else {})
    return {name: sorted(value) if isinstance(value, tuple) else value for name, value in values.items()}


def valuesOf(settings: Settings, names: Iterable[str]) -> StoredSettings:
    return {name: "auto" if name == "perHost" and settings.isPerHostAuto else getattr(settings, name) for name in names}


def withoutDefaults(values: StoredSettings) -> StoredSettings:
    return {name: value for name, value in values.items() if value != getattr(Settings, name, None)}


def firstDifference(stored: StoredSettings, given: StoredSettings) -> str | None:
    """The first setting that differs, in the words of the command line."""
    for name, value in given.items():
        if stored.get(name, value) != value:
            if name == "followLinks":
                return f"--no-links was {_inWords(value)} and is now {_inWords(not value)}"
            singular = name.removesuffix("s") if name.startswith(("allow", "strip")) else name
            option = "--" + re.sub("[A-Z]", r"-\g<0>", singular).lower()
            return f"{option} was {_inWords(stored[name])} and is now {_inWords(value)}"
    return None


def _inWords(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    if isinstance(value, list):
        return ", ".join(value) or "not given"
    return "given" if value is True else "not given" if value is None or value is False else str(value)
