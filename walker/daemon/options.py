"""The options that a client of the API may give, those that it inherits, and those that it may see."""

from __future__ import annotations

import re

from walker.config.arguments import readMapping
from walker.config.daemonoptions import DAEMON_OPTIONS, JOB_OPTIONS
from walker.config.options import OPTIONS, OptionValues
from walker.config.values import VARIABLE
from walker.errors import UsageError
from walker.model.urls import parseTarget

#: These say who the crawler is to a site, so they never pass from the owner to a client's crawl.
CREDENTIALS = frozenset({"header", "auth", "cookies", "login", "login-field", "credential-origin"})
SECRETS = CREDENTIALS | {"proxy", "notify"}
#: These say how the daemon behaves, whatever it crawls.
INHERITED = frozenset(
    {"concurrency", "per-host", "delay", "rate", "burst", "robots-agent", "timeout", "retries", "max-size"}
    | {"user-agent", "proxy", "ca-file", "http1", "public-only", "no-external", "plugin", "notify", "keep-runs"}
)
#: A new option is refused until it is named here. A proxy or a browser would get round ``public-only``.
ALLOWED = frozenset(
    {"scope", "include", "exclude", "skip-extensions", "protocols", "assets", "sitemaps", "allow-loop", "head-first"}
    | {"allow-action", "strip-param", "no-links"}
    | {"max-depth", "max-pages", "max-time", "idle-timeout", "timeout", "retries", "max-size", "keep-runs"}
    | {"concurrency", "per-host", "delay", "rate", "burst", "ignore-robots", "ignore-nofollow", "robots-agent"}
    | {"user-agent", "header", "auth", "login", "login-field", "insecure", "http1", "public-only"}
    | {"name", "every", "notify", "alert-include", "alert-select", "check", "no-external", "ignore"}
)
MOST_TARGETS = 10_000

_KNOWN = {**OPTIONS, **{option.name: option for option in (*DAEMON_OPTIONS, *JOB_OPTIONS)}}
_HIDDEN = "hidden"
_CEILINGS = {"concurrency": 256, "max-size": 2**28}
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")


def readTargets(given: object) -> list[str]:
    """The targets in a client's JSON value."""
    if not (isinstance(given, list) and given and all(isinstance(each, str) for each in given)):
        raise UsageError("urls expects a list of one or more URLs")
    if len(given) > MOST_TARGETS:
        raise UsageError(f"urls takes up to {MOST_TARGETS:,} URLs")
    if any(map(_NOT_TEXT.search, given)):
        raise UsageError("urls holds a character that is not text")
    return list(dict.fromkeys(map(parseTarget, given)))


def readOptions(given: object) -> OptionValues:
    """The options in a client's JSON value."""
    if not isinstance(given, dict):
        raise UsageError('options expects an object, such as {"max-depth": 2}')
    for name, value in given.items():
        if name in _KNOWN and name not in ALLOWED:
            raise UsageError(f"{name} cannot be set through the API, only by the daemon's owner")
        if name in _KNOWN and _KNOWN[name].expands and VARIABLE.search(repr(value)):
            raise UsageError(f"{name} cannot read the environment through the API")
    options = readMapping(given, {name: _KNOWN[name] for name in ALLOWED}, expand=False)
    for name, value in options.items():
        if name in _CEILINGS and value > _CEILINGS[name]:
            raise UsageError(f"{name} can be at most {_CEILINGS[name]:,} through the API")
        if _holdsNonText(value):
            raise UsageError(f"{name} holds a character that is not text")
    return options


def readChanges(given: object) -> OptionValues:
    """Like `readOptions`, but null unsets an option, and a secret that is given back as it was shown is left alone."""
    if not isinstance(given, dict):
        return readOptions(given)
    unset = {name: None for name, value in given.items() if value is None and name in ALLOWED}
    kept = {name for name, value in given.items() if value == _HIDDEN and name in SECRETS}
    return unset | readOptions({name: value for name, value in given.items() if name not in kept | unset.keys()})


def shown(options: OptionValues) -> OptionValues:
    """The options as a client may see them, with secrets and the owner's paths hidden."""
    return {name: value if name in ALLOWED - SECRETS or value is None else _HIDDEN for name, value in options.items()}


def _holdsNonText(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holdsNonText, value))
    return isinstance(value, str) and bool(_NOT_TEXT.search(value))
