"""An HTTP response."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Self, cast

from walker._util.lazy import lazy
from walker.document import charset, media
from walker.model import urls
from walker.model.exchange import Exchange
from walker.model.headers import Headers

REDIRECTS = frozenset({301, 302, 303, 307, 308})

_UNKNOWN_EXCHANGE = Exchange()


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
