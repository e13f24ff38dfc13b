"""The crawls that the daemon's owner asks for, on the command line and in the config file's ``[[crawls]]``."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from walker.config.daemonoptions import DAEMON_OPTIONS
from walker.config.options import OptionValues
from walker.config.plan import Plan
from walker.daemon.allowed import CREDENTIALS, INHERITED
from walker.errors import UsageError
from walker.model import urls

_DAEMON_OPTIONS = frozenset(option.name for option in DAEMON_OPTIONS)
_OF_ONE_CRAWL = frozenset({"name", "urls", "store", "output", "fields", "warc", "mirror"})
#: These mean something only once the daemon has chosen the crawl file.
_OF_THE_STORE = ("refresh", "keep-runs")


@dataclass(frozen=True)
class ConfiguredCrawl:
    """One of the owner's crawls."""

    id: str
    urls: list[str]
    options: OptionValues


def configuredIn(targets: Sequence[str], options: OptionValues) -> tuple[list[ConfiguredCrawl], OptionValues]:
    """The owner's crawls, and the options that a crawl from the API starts with."""
    common = _without(options, _DAEMON_OPTIONS | _OF_ONE_CRAWL)
    tables = options.get("crawls", ())
    # An option that could apply to no other crawl asks for one here, and so for its URL.
    hasOwn = targets or _OF_ONE_CRAWL & options.keys() or (not tables and (CREDENTIALS | {"every"}) & options.keys())
    crawls = [_configure(targets, _without(options, _DAEMON_OPTIONS))] if hasOwn else []
    for number, (ownTargets, own) in enumerate(tables, 1):
        try:
            if misplaced := sorted(_DAEMON_OPTIONS & own.keys()):
                raise UsageError(f"{misplaced[0]} is for the whole daemon: put it above the first [[crawls]]")
            inherited = _without(common, CREDENTIALS) if hasOwn else common
            crawls.append(_configure(ownTargets, {**inherited, **own}))
        except UsageError as error:
            raise UsageError(f"[[crawls]] number {number}: {error}") from None
    _checkDistinct(crawls)
    if hasOwn:
        return crawls, {name: value for name, value in common.items() if name in INHERITED}
    return crawls, _without(common, CREDENTIALS | {"every", "refresh"})


def _configure(targets: Sequence[str], options: OptionValues) -> ConfiguredCrawl:
    if "://" in options.get("store", ""):
        raise UsageError(
            "a daemon keeps its crawls in files: run a shared crawl without --listen, --every and --state-dir"
        )
    found = Plan(targets, _without(options, _OF_THE_STORE)).targets
    address = urls.hostOf(found[0]) + urls.pathOf(found[0])
    name = options.get("name") or re.sub(r"[^A-Za-z0-9]+", "-", address).strip("-")[:64] or "crawl"
    return ConfiguredCrawl(name, found, _without(options, {"urls"}))


def _checkDistinct(crawls: Sequence[ConfiguredCrawl]) -> None:
    taken: set[str] = set()
    for crawl in crawls:
        files = [crawl.options[name] for name in ("store", "output", "warc") if name in crawl.options]
        if crawl.id in taken:
            raise UsageError(f"two crawls are called {crawl.id}: give each a name of its own")
        if shared := taken.intersection(files):
            raise UsageError(f"two crawls would write {shared.pop()}")
        taken.update([crawl.id, *files])


def _without(options: OptionValues, names: Collection[str]) -> OptionValues:
    return {name: value for name, value in options.items() if name not in names}
