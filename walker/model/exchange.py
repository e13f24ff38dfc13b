"""The wire form of a request and its response."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from walker.model.headers import Headers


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
