"""The settings that are stored with a crawl. None of them is a secret."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

from walker.interfaces import ISender
from walker.model.settings import Settings

#: JSON values, by the names of the fields of `Settings` and of the options that render.
StoredSettings: TypeAlias = dict[str, Any]

#: The limits on a crawl's pace, which may change from one command to the next.
PACE_LIMITS = ("perHost", "delay", "rate", "burst")

#: The settings that decide which URLs a crawl holds.
FIXED_SETTINGS = (
    *("scope", "include", "exclude", "skipExtensions", "protocols", "assets", "sitemaps", "followLinks", "maxDepth"),
    *("allowLoops", "allowActions", "ignoreRobots", "ignoreNofollow", "robotsAgent", "headFirst", "stripParams"),
)
_NOT_RENDERED = {"renderIfNeeded": False, "render": False, "waitFor": None}


def fixedSettingsOf(sender: ISender) -> StoredSettings:
    """The settings that decide which URLs a crawl holds, and so may not change within a run."""
    values = valuesOf(sender.settings, FIXED_SETTINGS) | {"extract": dict(sender.settings.extract)}
    values |= _NOT_RENDERED | dict(sender.pluginOptions)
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
