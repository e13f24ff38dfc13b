"""
The targets and options of a daemon's crawls: what the owner configures, and what a client of the API may change.

A crawl's credentials are for the origins of the targets that it was created with. A target that is added later gets
them only if it is on one of those.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from walker._util.jsontext import pack
from walker.config.daemonoptions import DAEMON_OPTIONS
from walker.config.options import OPTIONS, OptionValues
from walker.config.plan import Plan
from walker.daemon.options import ALLOWED, CREDENTIALS, INHERITED, MOST_TARGETS, SECRETS, shown
from walker.daemon.state import JobState, Record
from walker.errors import UsageError
from walker.model import urls
from walker.model.settings import Settings
from walker.store.runs import FIXED_SETTINGS

_DAEMON_OPTIONS = frozenset(option.name for option in DAEMON_OPTIONS)
_OF_ONE_CRAWL = frozenset({"name", "urls", "store", "output", "fields", "warc", "mirror"})
#: These mean something only once the daemon has chosen the crawl file.
_OF_THE_STORE = ("refresh", "keep-runs", "unset")
#: A crawl that its owner no longer names stays to be looked at and finished, but not to be repeated.
_NOT_KEPT = frozenset({"every", "refresh"})
_KEPT = (ALLOWED - SECRETS - _NOT_KEPT) | {"store"}


class Definition:
    """
    The targets and options of one crawl. Changes go into `record`.

    `configured` is the crawl as its owner names it now, with its secrets. A crawl from the API starts from `defaults`,
    and is kept from private addresses if `publicOnly`.
    """

    def __init__(
        self, record: Record, configured: ConfiguredCrawl | None, defaults: OptionValues, publicOnly: bool
    ) -> None:
        self._record = record
        self._original = configured or record
        self._defaults = defaults
        self._publicOnly = publicOnly
        self.lacksOwner = record.needsOwner and configured is None
        self.options = self.optionsWith({})

    @property
    def targets(self) -> list[str]:
        return self._original.urls + self._record.added

    @property
    def credentialOrigins(self) -> list[str]:
        return sorted(_originsOf(self.options.get("credential-origin") or self._record.urls))

    @property
    def isWebhookPublicOnly(self) -> bool:
        record = self._record
        isClients = "notify" in (record.options if record.source == "api" else record.edits)
        return isClients and (self._publicOnly or self.options.get("public-only", False))

    def planWith(self, changes: OptionValues) -> Plan:
        """The plan with `changes` applied. The record has all the options, so none comes from the crawl file."""
        return Plan(
            self.targets, {"credential-origin": self._record.urls, **self.optionsWith(changes), "unset": ["all"]}
        )

    def optionsWith(self, changes: OptionValues) -> OptionValues:
        given = self._original.options | self._record.edits | changes
        options = {name: value for name, value in given.items() if value is not None}
        if self._record.source == "owner":
            return options
        return self._defaults | options | ({"public-only": True} if self._publicOnly else {})

    def newTargetsIn(self, targets: Sequence[str]) -> list[str]:
        """Those of `targets` that the crawl lacks. Raises `UsageError` if one is not allowed."""
        record, known = self._record, set(self.targets)
        new = [url for url in targets if url not in known]
        if len(record.added) + len(new) > MOST_TARGETS:
            raise UsageError(f"up to {MOST_TARGETS:,} targets can be added to a crawl")
        isConfined = record.source == "owner" and (self._isPrivileged or {"header", "auth"} & self.options.keys())
        if isConfined and (foreign := _originsOf(new) - _originsOf(record.urls)):
            raise UsageError(f"{record.id} takes targets only on its own sites, not on {min(foreign)}")
        return new

    def changesIn(self, edits: OptionValues) -> OptionValues:
        """Those of `edits` that change something. Raises `UsageError` if one is not allowed."""
        changes = {
            name: value
            for name, value in edits.items()
            if value != self.options.get(name) or (value and name in SECRETS)
        }
        if "name" in changes:
            raise UsageError("a crawl's name cannot be changed")
        if changes.get("login") and "login-field" in self.options and "login-field" not in changes:
            raise UsageError("give login-field again with a new login, so that no password goes to the wrong site")
        if refused := self._lockedOptions() & changes.keys():
            raise UsageError(f"{min(refused)} of {self._record.id} can be changed only by the daemon's owner")
        return changes

    def apply(self, changes: OptionValues) -> None:
        record, old = self._record, self.options
        self.options = self.optionsWith(changes)
        if record.source == "api":
            record.options = {name: each for name, each in (record.options | changes).items() if each is not None}
        else:
            record.edits |= changes
            record.overridden |= shown({name: self._original.options.get(name) for name in changes})
        record.isOutdated |= _changesWhatIsCrawled(old, self.options)

    @property
    def _isPrivileged(self) -> bool:
        """Whether it may reach addresses that the API's own crawls may not."""
        return self._publicOnly and not self.options.get("public-only")

    def _lockedOptions(self) -> set[str]:
        """The options that a client may not edit, since that could expose a secret or reach private addresses."""
        owners, locked = self._original.options, set[str]()
        if self._record.source == "owner":
            if CREDENTIALS & owners.keys() or self._record.urls != self._original.urls:
                locked |= CREDENTIALS | {"insecure"}
            if self._isPrivileged:
                locked |= {"scope", "login"}
            if self._publicOnly or owners.get("public-only"):
                locked.add("public-only")
        return locked


@dataclass(frozen=True)
class ConfiguredCrawl:
    """A crawl that the daemon's owner asks for, on the command line or in the config file."""

    id: str
    urls: list[str]
    options: OptionValues
    #: The options that it takes from a crawl file that the owner names, and those that the owner says to forget.
    inherited: OptionValues
    unset: Collection[str]

    def recordAfter(self, earlier: Record | None, now: float) -> Record:
        """Its record, going on from the one that an earlier start of the daemon left."""
        kept = _asStored({name: value for name, value in self.options.items() if name in _KEPT})
        targets = list(map(urls.withoutUserinfo, self.urls))
        # A crawl file that the owner names may hold a finished crawl, which is kept unless a schedule asks for more.
        wantsNewRun = "store" not in kept or "every" in self.options
        record = earlier or Record(self.id, targets, kept, now, edits=_asStored(self.inherited), refresh=wantsNewRun)
        changed = {name for name in kept | record.options if kept.get(name) != record.options.get(name)}
        if record.urls != targets or changed - INHERITED or self.options.get("refresh"):
            record.askForNewRun()
        elif record.state is JobState.FAILED and "every" not in self.options:
            record.hasWork = True
        if record.urls != targets:
            record.added = [url for url in record.added if urls.originOf(url) in _originsOf(targets)]
        if _originsOf(targets) - _originsOf(record.urls):
            record.edits = _without(record.edits, CREDENTIALS)  # they were given for other sites
        if forgotten := record.edits.keys() & (_KEPT if "all" in self.unset else set(self.unset)):
            record.edits, record.isOutdated = _without(record.edits, forgotten), True
        # An edit through the API lasts until the owner changes the same option.
        given = _asStored(shown({name: self.options.get(name) for name in record.edits}))
        record.edits = {name: each for name, each in record.edits.items() if given[name] == record.overridden.get(name)}
        record.source, record.urls, record.options = "owner", targets, kept
        record.needsOwner = targets != self.urls or bool(self.options.keys() - _KEPT - _NOT_KEPT - {"notify"})
        return record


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
    plan = Plan(targets, options if "store" in options else _without(options, _OF_THE_STORE))
    address = urls.hostOf(plan.targets[0]) + urls.pathOf(plan.targets[0])
    name = options.get("name") or re.sub(r"[^A-Za-z0-9]+", "-", address).strip("-")[:64] or "crawl"
    return ConfiguredCrawl(
        name, plan.targets, _without(options, {"urls", "unset"}), plan.inherited, options.get("unset", ())
    )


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


def _changesWhatIsCrawled(old: OptionValues, new: OptionValues) -> bool:
    """Whether a run that began under `old` would hold other URLs under `new`."""
    defaults = {
        name: getattr(Settings, each.setting) for name, each in OPTIONS.items() if each.setting in FIXED_SETTINGS
    }
    defaults.pop("allow-loop", None)  # a run carries on with what this allows
    return any(pack(old.get(name, default)) != pack(new.get(name, default)) for name, default in defaults.items())


def _originsOf(targets: Iterable[str]) -> set[str]:
    return set(map(urls.originOf, targets))


def _asStored(options: OptionValues) -> OptionValues:
    """The options as they come back from a record's file, where a tuple is a list."""
    return dict(json.loads(json.dumps(options)))
