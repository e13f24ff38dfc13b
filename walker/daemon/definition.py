"""The targets and options of one of a daemon's crawls, and what a client of the API may change in them."""

from __future__ import annotations

from collections.abc import Sequence

from walker.config.options import OptionValues
from walker.daemon import allowed
from walker.daemon.configured import ConfiguredCrawl
from walker.daemon.context import Context
from walker.daemon.folder import Record
from walker.errors import UsageError
from walker.model import urls


class Definition:
    """A crawl is `configured` if the daemon's owner names it now, with its secrets. Changes go into `record`."""

    def __init__(self, context: Context, record: Record, configured: ConfiguredCrawl | None) -> None:
        self._context = context
        self._record = record
        self._original = configured or record
        self.lacksOwner = record.needsOwner and configured is None
        self.options = self.optionsWith({})

    @property
    def targets(self) -> list[str]:
        return self._original.urls + self._record.added

    @property
    def isWebhookPublicOnly(self) -> bool:
        record = self._record
        isClients = "notify" in (record.options if record.source == "api" else record.edits)
        return isClients and (self._context.publicOnly or self.options.get("public-only", False))

    def addTargets(self, targets: Sequence[str]) -> list[str]:
        """Returns those that are new."""
        known = set(self.targets)
        new = [url for url in targets if url not in known]
        self._checkTargets(new)
        self._record.added += new
        return new

    def optionsWith(self, changes: OptionValues) -> OptionValues:
        given = self._original.options | self._record.edits | changes
        options = {name: value for name, value in given.items() if value is not None}
        if self._record.source == "owner":
            return options
        return self._context.defaults | options | ({"public-only": True} if self._context.publicOnly else {})

    def changesIn(self, edits: OptionValues) -> OptionValues:
        """The edits that change something. Raises `UsageError` if one is not allowed."""
        changes = {
            name: value
            for name, value in edits.items()
            if value != self.options.get(name) or (value and name in allowed.SECRETS)
        }
        self._checkEdits(changes)
        return changes

    def apply(self, changes: OptionValues) -> None:
        record, old = self._record, self.options
        self.options = self.optionsWith(changes)
        if record.source == "api":
            record.options = {name: each for name, each in (record.options | changes).items() if each is not None}
        else:
            record.edits |= changes
            record.overridden |= allowed.shown({name: self._original.options.get(name) for name in changes})
        record.isOutdated |= allowed.changesWhatIsCrawled(old, self.options)

    @property
    def _isPrivileged(self) -> bool:
        """Whether it may reach addresses that the API's own crawls may not."""
        return self._context.publicOnly and not self.options.get("public-only")

    def _checkTargets(self, new: Sequence[str]) -> None:
        if len(self._record.added) + len(new) > allowed.MOST_TARGETS:
            raise UsageError(f"up to {allowed.MOST_TARGETS:,} targets can be added to a crawl")
        # A target is sent the crawl's credentials, and is reached with the crawl's own rights.
        if self._record.source == "owner" and (self._isPrivileged or {"header", "auth"} & self.options.keys()):
            origins = set(map(urls.originOf, self._record.urls))
            if foreign := next((url for url in new if urls.originOf(url) not in origins), None):
                raise UsageError(
                    f"{self._record.id} takes targets only on its own sites, not on {urls.originOf(foreign)}"
                )

    def _checkEdits(self, changes: OptionValues) -> None:
        """No edit may send a secret somewhere new, or give the API more reach than its own crawls have."""
        if "name" in changes:
            raise UsageError("a crawl's name cannot be changed")
        if changes.get("login") and "login-field" in self.options and "login-field" not in changes:
            raise UsageError("give login-field again with a new login, so that no password goes to the wrong site")
        if self._record.source == "owner":
            owners, locked = self._original.options, set[str]()
            if allowed.CREDENTIALS & owners.keys() or self._record.urls != self._original.urls:
                locked |= allowed.CREDENTIALS | {"insecure"}
            if self._isPrivileged:
                locked |= {"scope", "login"}
            if self._context.publicOnly or owners.get("public-only"):
                locked.add("public-only")
            if refused := sorted(locked & changes.keys()):
                raise UsageError(f"{refused[0]} of {self._record.id} can be changed only by the daemon's owner")
