"""A crawl's settings."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from walker._version import VERSION
from walker.errors import UsageError
from walker.model import urls
from walker.model.headers import mayBeCredential

SCOPES = ("host", "domain", "prefix", "any")

_PATTERNS = ("include", "exclude", "allowLoops", "allowActions", "stripParams")
_LISTS = (*_PATTERNS, "skipExtensions", "protocols", "credentialOrigins")
_LEAST_COUNTS = {"maxDepth": 0, "maxPages": 1, "concurrency": 1, "perHost": 1, "burst": 1, "retries": 0, "maxSize": 1}
_POSITIVE = ("maxTime", "idleTimeout", "rate", "timeout")
_OPTIONAL = frozenset({"maxDepth", "maxPages", "burst", "maxTime", "idleTimeout", "rate", "delay"})
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class _Implied(int):
    """A number that is a default. As a type and not a flag, the mark is lost when ``replace`` sets the field."""


_CEILING = _Implied(128)
_CONCURRENCY, _CONCURRENCY_FOR_AUTO = _Implied(32), _Implied(128)


class SettingError(UsageError):
    """A wrong setting. It keeps the name apart from the complaint, for a caller that knows it by another."""

    def __init__(self, setting: str, complaint: str) -> None:
        super().__init__(f"{setting} {complaint}")
        self.setting = setting
        self.complaint = complaint


@dataclass(frozen=True, kw_only=True)
class Settings:
    """
    A crawl's settings. Each field is the command-line option of the same name; times are seconds, sizes bytes.

    A wrong value raises `UsageError`. Secrets are left out of the ``repr``.
    """

    scope: str = "host"
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    skipExtensions: Sequence[str] = ()
    protocols: Sequence[str] = ("http", "https")
    assets: bool = False
    sitemaps: bool = False
    allowLoops: Sequence[str] = ()
    allowActions: Sequence[str] = ()
    stripParams: Sequence[str] = ()
    #: False is ``--no-links``: only targets, redirects and what plugins follow are fetched.
    followLinks: bool = True
    #: CSS selectors or XPath expressions, by the names under which ``page.extracted`` has what they match.
    extract: Mapping[str, str] = field(default_factory=dict)

    maxDepth: int | None = None
    maxPages: int | None = None
    maxTime: float | None = None
    idleTimeout: float | None = None

    concurrency: int = _CONCURRENCY
    #: It may be given as ``"auto"``. It then reads as the ceiling, and `isPerHostAuto` is true.
    perHost: int = 6
    rate: float | None = None
    burst: int | None = None
    delay: float | None = None
    ignoreRobots: bool = False
    ignoreNofollow: bool = False
    robotsAgent: str = "walker"

    timeout: float = 30.0
    retries: int = 2
    maxSize: int = 32 * 2**20
    headFirst: bool = False
    #: False lets the collector forget the bodies of large files that hold no links.
    keepBodies: bool = True

    userAgent: str = f"walker/{VERSION}"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    auth: str | None = field(default=None, repr=False)
    #: The only origins that are sent `auth` and `headers`. By default, those of the targets that the crawl starts with.
    credentialOrigins: Sequence[str] = ()
    cookies: str | None = None
    login: str | None = field(default=None, repr=False)
    loginFields: Mapping[str, str] = field(default_factory=dict, repr=False)
    proxy: str | None = field(default=None, repr=False)
    caFile: str | None = None
    insecure: bool = False
    publicOnly: bool = False
    http1: bool = False

    def __post_init__(self) -> None:
        for name in _LISTS:
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))
        if str(self.perHost) == "auto":
            object.__setattr__(self, "perHost", _CEILING)
        if isinstance(self.concurrency, _Implied):
            object.__setattr__(self, "concurrency", _CONCURRENCY_FOR_AUTO if self.isPerHostAuto else _CONCURRENCY)
        object.__setattr__(self, "credentialOrigins", tuple(dict.fromkeys(map(_asOrigin, self.credentialOrigins))))
        self._checkNumbers()
        self._checkFilters()
        self._checkRequests()
        if self.extract:
            self._checkSelectors()

    @property
    def signsIn(self) -> bool:
        """Whether the settings hold a credential. A header such as ``Accept-Language`` is none."""
        return bool(self.auth or self.cookies or self.login) or any(map(mayBeCredential, self.headers))

    @property
    def isPerHostAuto(self) -> bool:
        return isinstance(self.perHost, _Implied)

    def _checkNumbers(self) -> None:
        for name in (*_LEAST_COUNTS, *_POSITIVE, "delay"):
            value = getattr(self, name)
            if value is None and name in _OPTIONAL:
                continue
            isNumber = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf
            if name in _LEAST_COUNTS:
                least = _LEAST_COUNTS[name]
                if not (isNumber and isinstance(value, int) and value >= least):
                    raise SettingError(name, f"must be a whole number, {least} or more, not {value!r}")
            elif not isNumber or (value == 0 and name in _POSITIVE):
                raise SettingError(name, f"must be a number above 0, not {value!r}")
        if self.burst is not None and self.rate is None:
            raise SettingError("burst", "means nothing without a rate")

    def _checkFilters(self) -> None:
        if self.scope not in SCOPES:
            raise SettingError("scope", f"must be one of {', '.join(SCOPES)}, not {self.scope!r}")
        for name in _PATTERNS:
            for pattern in getattr(self, name):
                try:
                    re.compile(pattern)
                except (re.error, TypeError, OverflowError, RecursionError) as error:
                    raise SettingError(name, f"{pattern!r} is not a regular expression: {error}") from None
        if not self.protocols or not {each.lower() for each in self.protocols} <= {"http", "https"}:
            raise SettingError("protocols", f"takes http and https, not {','.join(self.protocols)!r}")

    def _checkSelectors(self) -> None:
        from walker.document.selectors import asXPath

        for name, query in self.extract.items():
            try:
                asXPath(query)
            except ValueError as error:
                raise SettingError("extract", f"{name}: {error}") from None

    def _checkRequests(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", self.robotsAgent):
            raise SettingError("robotsAgent", f"must be one word, such as walker, not {self.robotsAgent!r}")
        if _CONTROL.search(self.userAgent):
            raise SettingError("userAgent", "must be one line of text")
        for name, value in self.headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise SettingError("headers", "needs a name of one word before the colon")
            if _CONTROL.search(value):
                raise SettingError("headers", f"{name} must be one line of text")
        if self.auth is not None and ":" not in self.auth:
            raise SettingError("auth", "must be USER:PASSWORD")
        if self.loginFields and not self.login:
            raise SettingError("loginFields", "needs the address of a login page")


def _asOrigin(text: str) -> str:
    url = urls.normalize(text) if isinstance(text, str) else None
    if not (url and urls.isWeb(url)):
        raise SettingError("credentialOrigins", "takes http and https origins, such as https://example.org")
    return urls.originOf(url)


def asSettings(given: Settings | Mapping[str, Any] | None) -> Settings:
    """Settings, or a mapping of their fields."""
    if isinstance(given, Settings):
        return given
    if not isinstance(given, Mapping | None):
        raise UsageError(f"settings must be a walker.Settings or a mapping, not {type(given).__name__}")
    known = {each.name.lower(): each.name for each in fields(Settings)}
    if unknown := sorted(set(given or ()).difference(known.values())):
        import difflib

        close = difflib.get_close_matches(re.sub("[-_]", "", str(unknown[0]).lower()), known, 1)
        advice = f"did you mean {known[close[0]]}?" if close else "see the fields of walker.Settings"
        raise UsageError(f"there is no setting {unknown[0]!r}: {advice}")
    return Settings(**(given or {}))
