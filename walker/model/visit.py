"""The values that pass between the engine and a frontier: a queued URL, its request, and a host's pace."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import urlencode

from walker._util.jsontext import JSON
from walker.errors import UsageError

MAX_REDIRECTS = 20  # as in browsers

_IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

_Pairs: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Request:
    """
    The method, headers and body with which a URL is requested, and how much of the response to read.

    `headers` may be given as a mapping, and `body` as text, which is sent as UTF-8.
    """

    method: str = "GET"
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""
    #: Read only this much of the body, and hang up on the rest.
    firstBytes: int | None = None
    #: Read the body only if it is a document that may hold links.
    documentsOnly: bool = False
    #: Download and keep the whole body, whatever ``Settings.keepBodies`` says and although it has not changed.
    keepBody: bool = False
    #: Whether to retry it after a failure that may pass. By default, only if its method is idempotent.
    retry: bool | None = None
    #: False asks for the response as the server sends it, even in a crawl that renders.
    render: bool = True

    if TYPE_CHECKING:

        def __init__(
            self,
            method: str = "GET",
            headers: _Pairs = (),
            body: bytes | str = b"",
            firstBytes: int | None = None,
            documentsOnly: bool = False,
            keepBody: bool = False,
            retry: bool | None = None,
            render: bool = True,
        ) -> None: ...

    def __post_init__(self) -> None:
        if self.method not in _IDEMPOTENT:
            if not _TOKEN.fullmatch(self.method):
                raise UsageError("a Request starts with its method, such as POST: its URL is given to follow or fetch")
            object.__setattr__(self, "method", self.method.upper())
        if not isinstance(self.headers, tuple):
            object.__setattr__(self, "headers", _asHeaders(self.headers))
        body: object = self.body or b""
        if not isinstance(body, bytes | bytearray | str):
            raise UsageError("a body is bytes or text: for a mapping, use Request.json(...) or Request.form(...)")
        if not isinstance(self.body, bytes):
            object.__setattr__(self, "body", body.encode() if isinstance(body, str) else bytes(body))

    @staticmethod
    def json(value: object, *, method: str = "POST", headers: _Pairs = (), retry: bool | None = None) -> Request:
        """A request whose body is `value` as JSON."""
        headers = _withDefaults(headers, {"Content-Type": "application/json", "Accept": "application/json"})
        return Request(method, headers, json.dumps(value), retry=retry)

    @staticmethod
    def form(values: Mapping[str, object], *, headers: _Pairs = (), retry: bool | None = None) -> Request:
        """A POST of `values` as a form. A list gives its name several values, and None leaves it out."""
        headers = _withDefaults(headers, {"Content-Type": "application/x-www-form-urlencoded"})
        sent = {name: value for name, value in values.items() if value is not None}
        return Request("POST", headers, urlencode(sent, doseq=True), retry=retry)

    @property
    def mayBeRetried(self) -> bool:
        return self.method in _IDEMPOTENT if self.retry is None else self.retry


@dataclass(frozen=True, slots=True)
class WatchedRequest(Request):
    """A request whose maker times it from the moment it is sent, and not while it waits its turn. It is not public."""

    whenSent: Callable[[], object] = field(compare=False, repr=False, kw_only=True)

    @staticmethod
    def of(request: Request, whenSent: Callable[[], object]) -> WatchedRequest:
        return WatchedRequest(*(getattr(request, each.name) for each in fields(Request)), whenSent=whenSent)


def _asHeaders(headers: _Pairs) -> tuple[tuple[str, str], ...]:
    return tuple((name, str(value)) for name, value in (headers.items() if isinstance(headers, Mapping) else headers))


def _withDefaults(headers: _Pairs, defaults: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    given = _asHeaders(headers)
    names = {name.lower() for name, _ in given}
    return (*(each for each in defaults.items() if each[0].lower() not in names), *given)


GET = Request()


@dataclass(slots=True)
class Visit:
    """
    A queued URL. Treat it as immutable, and use ``dataclasses.replace``.

    `redirects` are the URLs that redirected to this one, first to last, and `firstKind` is the kind of
    the link to the first of them. `failures` counts the tries that have failed so far.
    """

    url: str
    depth: int = 0
    parent: str | None = None
    kind: str = "target"
    redirects: tuple[str, ...] = ()
    firstKind: str | None = None
    failures: int = 0
    request: Request = GET
    #: What was given to ``page.follow``: a JSON mapping.
    data: Mapping[str, Any] = field(default_factory=dict)
    #: Higher priorities are leased first.
    priority: float = 0
    #: What tells it from other visits to the same URL, such as a POST's body. It is empty, or starts with a space.
    tag: str = ""

    @property
    def key(self) -> str:
        """What a frontier knows it by. For an ordinary visit, that is its URL."""
        return self.url + self.tag

    @property
    def isSteered(self) -> bool:
        """Whether a plugin or the embedding program asked for it, and not just a link."""
        return bool(self.tag or self.data) or self.request is not GET or (self.firstKind or self.kind) == "follow"

    @property
    def purpose(self) -> str:
        """What the URL is wanted as: its kind, seen through any redirects."""
        return self.firstKind or self.kind

    def updatedBy(self, offered: Visit) -> Visit:
        """What becomes of this visit, which is still queued, when another with its key is added."""
        if offered.isSteered:
            return replace(offered, depth=min(self.depth, offered.depth))
        if offered.depth >= self.depth:
            return self
        return replace(self, depth=offered.depth) if self.isSteered else offered


@dataclass(slots=True)
class Batch:
    """A frontier's answer to a call for work."""

    visits: Sequence[Visit] = ()
    #: Seconds until it is worth asking again. None where only the end of a lease can free more.
    wait: float | None = None
    #: How many URLs are left, not counting those on lease.
    queued: int = 0
    #: ``exhausted``, ``max-pages`` or ``held``, once nothing is on lease and nothing more can be.
    ending: str | None = None
    #: What an earlier run or another worker has learnt, and this one has not been told.
    facts: Mapping[str, JSON] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Pace:
    """A host's limits, where they are stricter than the settings."""

    #: The least seconds between two requests.
    gap: float = 0.0
    #: The most requests open at once.
    limit: int | None = None
    #: Seconds from now in which nothing may start.
    pause: float = 0.0
    #: A further limit, which ``--per-host auto`` has found for this process. Workers do not share it.
    window: int | None = None

    def mostOpen(self, perHost: int) -> int:
        return min(perHost, self.limit or perHost, self.window or perHost)
