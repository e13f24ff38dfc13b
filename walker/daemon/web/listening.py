"""The daemon's own port, which holds no more of a request than the API would take."""

from __future__ import annotations

import os
import socket
from ipaddress import ip_address

from twisted.application.service import Service
from twisted.internet import tcp
from twisted.internet.address import UNIXAddress
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.endpoints import serverFromString
from twisted.python.failure import Failure
from twisted.web.resource import IResource, Resource
from twisted.web.server import Request, Site

from walker._util.reactor import IReactor
from walker.errors import UsageError, WalkerError
from walker.outputs.text import jsonLine

LARGEST_REQUEST = 2**20
TOO_LARGE = f"a request may hold up to {LARGEST_REQUEST:,} bytes"

_PATIENCE = 60
_MOST_DISCARDED = 64 * LARGEST_REQUEST


class _CappedRequest(Request):
    """A request with a limit on its body. Twisted would spool any size to disk before the token is checked."""

    _received = 0
    _isRefused = False

    def gotLength(self, length: int | None) -> None:
        Request.gotLength(self, 0)
        if length and length > LARGEST_REQUEST:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > _MOST_DISCARDED:
            self.transport.abortConnection()  # type: ignore[union-attr]
        elif self._received > LARGEST_REQUEST:
            self._refuse()
        elif not self._isRefused:
            Request.handleContentChunk(self, data)

    def process(self) -> None:
        # Only now: a client that is cut off while it sends never reads the answer.
        if self._isRefused:
            Request.loseConnection(self)
        else:
            Request.process(self)

    def _refuse(self) -> None:
        if not self._isRefused:
            self._isRefused = True
            body = jsonLine({"error": TOO_LARGE}).encode()
            fields = b"Content-Type: application/json\r\nConnection: close\r\nContent-Length: %d" % len(body)
            self.channel.write(b"HTTP/1.1 413 Content Too Large\r\n%s\r\n\r\n%s" % (fields, body))


class _QuietSite(Site):
    noisy = False

    def __init__(self, reactor: IReactor) -> None:
        Site.__init__(
            self, Resource(), _CappedRequest, timeout=_PATIENCE, reactor=reactor, parsePOSTFormSubmission=False
        )

    def log(self, request: object) -> None:
        """Log nothing, since an open dashboard asks every second."""


class Listener(Service):
    """
    The daemon's port. It is bound before it starts, so that a port that is taken is told before the process forks.
    """

    def __init__(self, reactor: IReactor, description: str) -> None:
        self._description = description
        self._site = _QuietSite(reactor)
        try:
            self._endpoint = serverFromString(reactor, description)
        except Exception as error:
            raise UsageError(f"--listen cannot use {description}: {error or type(error).__name__}") from None

    def bind(self) -> None:
        outcomes: list[tcp.Port | Failure] = []
        maybeDeferred(self._endpoint.listen, self._site).addBoth(outcomes.append)
        if not outcomes:
            raise UsageError(f"--listen cannot use {self._description}: it does not open at once")
        if isinstance(outcomes[0], Failure):
            error = getattr(outcomes[0].value, "socketError", outcomes[0].value)
            raise WalkerError(f"cannot listen on {self._description}: {getattr(error, 'strerror', None) or error}")
        self._port = outcomes[0]

    def serve(self, resource: IResource) -> None:
        self._site.resource = resource

    def stopService(self) -> Deferred[None]:
        self.running = False
        return maybeDeferred(self._port.stopListening)

    @property
    def isLocal(self) -> bool:
        bound = self._port.getHost()
        return isinstance(bound, UNIXAddress) or ip_address(bound.host).is_loopback

    @property
    def names(self) -> list[str]:
        """What other machines may call this one."""
        return [] if self.isLocal else [socket.gethostname()]

    @property
    def address(self) -> str:
        """How to reach it from this machine: a URL, or ``unix:`` and a path."""
        bound = self._port.getHost()
        if isinstance(bound, UNIXAddress):
            return "unix:" + os.path.abspath(os.fsdecode(bound.name or b""))
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound.host, bound.host)
        scheme = "https" if self._description.startswith(("ssl:", "tls:")) else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{bound.port}/"
