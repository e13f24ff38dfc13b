"""An HTTP response, and its form on the wire."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, cast

from walker._util.lazy import lazy
from walker.document import charset, media
from walker.model import urls
from walker.model.headers import Headers

REDIRECTS = frozenset({301, 302, 303, 307, 308})
#: Why the links of a page behind a bot wall are not known.
CHALLENGED = "a challenge for browsers was sent in its place"

CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha")
_CHALLENGE_TITLE = re.compile(
    r"""just\ a\ moment(?:\.\.\.|…) | attention\ required!.* | checking\ your\ browser.* | ddos-guard
      | client\ challenge | vercel\ security\ checkpoint | pardon\ our\ interruption | human\ verification
      | making\ sure\ you.re\ not\ a\ bot! | are\ you\ a\ (?:robot|human)\? | one\ moment,\ please\.\.\.""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request and its response as they crossed the wire, for an archive. None means "not known" or "as the page"."""

    method: str = "GET"
    #: Without the secret ones.
    requestHeaders: Sequence[tuple[str, str]] | None = None
    statusLine: str | None = None
    #: The response's own, where inflating or rendering has given the page others.
    headers: Headers | None = None
    body: bytes | None = None
    #: The server's IP address, unless a proxy stood between.
    address: str | None = None
    #: When the server's certificate expires, in seconds since the epoch.
    certificateExpires: float | None = None
    #: ``http/1.1`` or ``h2``, as ALPN names them. The other fields are in the form of HTTP/1.1 either way.
    protocol: str | None = None


_UNKNOWN_EXCHANGE = Exchange()


@dataclass(frozen=True, slots=True)
class DataResponse:
    """A request for data that a rendered page's script made, and its response. `status` is None if none came."""

    url: str
    method: str
    status: int | None
    #: The media type, such as ``application/json``.
    type: str | None
    body: bytes = field(repr=False)
    requestBody: bytes = field(default=b"", repr=False)

    def json(self) -> Any:
        """The body as JSON. Raises `ValueError` if it is not."""
        return json.loads(self.body)


class Response:
    """An HTTP response. `body` is decompressed."""

    #: True if `body` is not the whole body, as after a HEAD.
    isPartial = False

    def __init__(
        self,
        url: str,
        status: int = 200,
        headers: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        body: bytes | str = b"",
    ) -> None:
        self.url = url
        self.status = status
        self.headers = headers if isinstance(headers, Headers) else Headers(headers)
        if isinstance(body, str):
            body, self.encoding = body.encode(errors="replace"), charset.UTF8
        self.body = body
        self.size = len(body)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.status} {self.url}>"

    def _loadLater(self, load: Callable[[Self], None]) -> None:
        """Leave it to `load` to assign `body`, and perhaps `exchange`, when either is first asked for."""
        vars(self).pop("body", None)
        self._unloaded = load, vars(self).pop("exchange", _UNKNOWN_EXCHANGE)

    def _load(self) -> None:
        if unloaded := vars(self).pop("_unloaded", None):
            load, self.exchange = unloaded
            load(self)

    @lazy
    def body(self) -> bytes:
        self._load()
        return cast(bytes, vars(self)["body"])

    @lazy
    def exchange(self) -> Exchange:
        """The request and the response as they crossed the wire."""
        self._load()
        return cast(Exchange, vars(self).get("exchange", _UNKNOWN_EXCHANGE))

    @lazy
    def contentType(self) -> str | None:
        """The media type without its parameters, sniffed if the server named none."""
        return media.declaredType(self.headers.get("content-type", "")) or media.sniffType(self.body)

    @property
    def isHTML(self) -> bool:
        return self.contentType in media.HTML

    @lazy
    def encoding(self) -> str:
        return charset.detectEncoding(self.body, self.headers.get("content-type", ""), html=self.isHTML)

    @lazy
    def source(self) -> str:
        """The body as text, markup and all."""
        return charset.decode(self.body, self.encoding)

    @lazy
    def digest(self) -> str:
        """The SHA-256 of the body, in hex. It is known even where the body was not kept."""
        return hashlib.sha256(self.body).hexdigest()

    @lazy
    def location(self) -> str | None:
        """Where a redirect leads, absolute and with its fragment."""
        if self.status not in REDIRECTS or "location" not in self.headers:
            return None
        return urls.join(self.url, urls.escapeRawBytes(self.headers.getAll("location")[0]))


def isChallenge(headers: Container[str], title: str | None) -> bool:
    """Whether a response is a bot wall's challenge for browsers. `headers` has its headers' names, in lower case."""
    return any(name in headers for name in CHALLENGE_HEADERS) or bool(_CHALLENGE_TITLE.fullmatch(title or ""))
