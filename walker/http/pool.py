from __future__ import annotations

import os
from typing import TYPE_CHECKING

from twisted.internet.defer import DeferredList, TimeoutError, ensureDeferred
from twisted.internet.interfaces import IDelayedCall

from walker._util.lazy import lazy
from walker._util.reactor import IReactor
from walker.errors import AddressNotPublic, DownloadError, ProxyError
from walker.http.body import BodyReader
from walker.http.connection import Connection, Peer
from walker.http.credentials import asHeaderValue
from walker.http.dial import Dial
from walker.http.dns import Names, isPublic
from walker.http.proxies import Proxies, Proxy
from walker.model import urls
from walker.model.page import Page
from walker.model.settings import Settings

if TYPE_CHECKING:
    from walker.http.tls import TLS

IDLE_LIFETIME = 30.0
_SPARE_SOCKETS = 256
_ISSUER_TIME = 10.0
_ISSUER_SETTINGS = Settings(maxSize=64 * 1024)


class Pool:
    """Opens connections, and keeps idle ones alive. Past its cap, the one idle longest is closed."""

    def __init__(self, reactor: IReactor, settings: Settings) -> None:
        self._reactor = reactor
        self._settings = settings
        self._names = Names(reactor)
        self._mostIdle = min(_SPARE_SOCKETS, max(32, 4 * settings.concurrency), _socketLimit() // 4)
        self._all: set[Connection] = set()
        self._idleSince: dict[Connection, tuple[str, float]] = {}
        self._idle: dict[str, list[Connection]] = {}
        self._sweep: IDelayedCall | None = None
        self.proxies = Proxies(settings.proxy, os.environ)

    @lazy
    def tls(self) -> TLS:
        from walker.http.tls import TLS

        return TLS(self._reactor, self._settings.caFile, self._downloadIssuer, insecure=self._settings.insecure)

    def takeIdle(self, origin: str) -> Connection | None:
        while idle := self._idle.get(origin):
            connection = idle[-1]
            self._forgetIdle(connection)
            if connection.origin:
                return connection
        return None

    async def connect(self, origin: str, proxy: Proxy | None) -> Connection:
        hostname, port = urls.addressOf(origin + "/")
        if proxy is None:
            connection = await self._dial(await self._allowedAddresses(hostname), port)
        else:
            if self._settings.publicOnly:
                await self._allowedAddresses(hostname)
            try:
                connection = await self._dial(await self._names.resolve(proxy.hostname), proxy.port)
            except DownloadError as error:
                raise ProxyError("connect", f"the proxy cannot be reached: {error.detail}") from None
        address, expires = None if proxy else connection.transport.getPeer().host, None
        try:
            if origin.startswith("https"):
                if proxy:
                    await _tunnel(
                        connection, proxy, f"[{hostname}]:{port}" if ":" in hostname else f"{hostname}:{port}"
                    )
                expires = await self.tls.secure(connection, hostname)
        except BaseException:
            connection.abort()
            raise
        connection.origin, connection.isUsed, connection.peer = origin, False, Peer(address, expires)
        return connection

    async def close(self) -> None:
        self._names.close()
        if self._sweep:
            self._sweep.cancel()
            self._sweep = None
        for connection in list(self._all):
            connection.abort()
        await DeferredList([connection.whenClosed() for connection in self._all])

    async def _downloadIssuer(self, url: str) -> bytes:
        try:
            return await ensureDeferred(self._download(url)).addTimeout(_ISSUER_TIME, self._reactor)
        except TimeoutError:
            raise DownloadError("timeout") from None

    async def _download(self, url: str) -> bytes:
        """A bare GET over http, by the same route as the crawl's requests but with none of their headers."""
        proxy = self.proxies.of(url)
        fields = [("Host", urls.hostOf(url)), ("User-Agent", asHeaderValue(self._settings.userAgent))]
        line = f"GET {url if proxy else urls.pathAndQueryOf(url)}"
        connection = await self.connect(urls.originOf(url), proxy)
        try:
            response = await connection.request(b"GET", _head(line, *fields, *(proxy.headers if proxy else ())))
            reader = BodyReader(Page(url, response.code, response.head.headers, parent=url), _ISSUER_SETTINGS, None)
            response.deliverBody(reader)
            page = await reader.finished
        finally:
            connection.abort()
        if page.status != 200:
            raise DownloadError(None, f"status {page.status}")
        return page.body

    async def _allowedAddresses(self, hostname: str) -> list[str]:
        """The addresses that are checked are the ones that are dialled, so a name cannot change between."""
        addresses = await self._names.resolve(hostname)
        if self._settings.publicOnly and not (addresses := [each for each in addresses if isPublic(each)]):
            raise AddressNotPublic("connect", f"{hostname} is not a public address (--public-only)", lasting=True)
        return addresses

    async def _dial(self, addresses: list[str], port: int) -> Connection:
        connection = await Dial(self._reactor, addresses, port, lambda: Connection(self._keep, self._lose)).connected
        self._all.add(connection)
        return connection

    def _keep(self, connection: Connection) -> None:
        origin = str(connection.origin)
        self._idle.setdefault(origin, []).append(connection)
        self._idleSince[connection] = (origin, self._reactor.seconds())
        if len(self._idleSince) > self._mostIdle:
            self._retire(next(iter(self._idleSince)))
        if self._sweep is None:
            self._sweep = self._reactor.callLater(IDLE_LIFETIME, self._retireOld)

    def _retireOld(self) -> None:
        now = self._reactor.seconds()
        for connection, (_, since) in list(self._idleSince.items()):
            if now - since >= IDLE_LIFETIME:
                self._retire(connection)
        self._sweep = self._reactor.callLater(IDLE_LIFETIME, self._retireOld) if self._idleSince else None

    def _retire(self, connection: Connection) -> None:
        self._forgetIdle(connection)
        connection.abort()

    def _lose(self, connection: Connection) -> None:
        self._all.discard(connection)
        if connection in self._idleSince:
            self._forgetIdle(connection)

    def _forgetIdle(self, connection: Connection) -> None:
        origin, _ = self._idleSince.pop(connection)
        self._idle[origin].remove(connection)
        if not self._idle[origin]:
            del self._idle[origin]


def _head(line: str, *fields: tuple[str, str]) -> bytes:
    return "\r\n".join([f"{line} HTTP/1.1", *map(": ".join, fields), "\r\n"]).encode("latin-1")


async def _tunnel(connection: Connection, proxy: Proxy, authority: str) -> None:
    response = await connection.request(b"CONNECT", _head(f"CONNECT {authority}", ("Host", authority), *proxy.headers))
    if response.code >= 300:
        complaint = f"the proxy refused a tunnel to {authority} with status {response.code}"
        raise ProxyError("connect", complaint, lasting=response.code < 500)


def _socketLimit() -> int:
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return limit if limit > 0 else 512
