"""The settings that decide which URLs a crawl holds. They are stored with it, and may not change within a run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from walker.engine.sender import WalkerSender

_TERMS = (
    *("scope", "include", "exclude", "skipExtensions", "protocols", "assets", "sitemaps", "allowLoops"),
    *("maxDepth", "ignoreRobots", "robotsAgent", "headFirst"),
)
_NOT_RENDERED = {"renderIfNeeded": False, "render": False, "waitFor": None}


def termsOf(sender: WalkerSender) -> dict[str, Any]:
    """A JSON object, by the names of `Settings` and of the options that render. It holds no secret."""
    values = {name: getattr(sender.settings, name) for name in _TERMS} | _NOT_RENDERED
    for plugin in sender.plugins:
        values |= getattr(plugin, "renderingTerms", {})
    return {name: sorted(value) if isinstance(value, tuple) else value for name, value in values.items()}


def disagreement(stored: Mapping[str, Any], given: Mapping[str, Any]) -> str | None:
    """The first difference, in the words of the command line."""
    for name, value in given.items():
        if stored.get(name, value) != value:
            option = "--" + re.sub("[A-Z]", lambda letter: "-" + letter[0].lower(), name).replace("loops", "loop")
            return f"{option} was {_spoken(stored[name])} and is now {_spoken(value)}"
    return None


def _spoken(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "not given"
    return "given" if value is True else "not given" if value is None or value is False else str(value)
