"""The connection pool, which opens connections directly or through a proxy, and keeps the idle ones."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from twisted.internet.defer import DeferredList, TimeoutError, ensureDeferred
from twisted.python.failure import Failure

from walker._util.lazy import lazy
from walker._util.reactor import IReactor
from walker._util.waiting import Timer, Waiters
from walker.errors import AddressNotPublic, DownloadError, ProxyError
from walker.http.body import BodyReader
from walker.http.connection import Connection, Peer
from walker.http.dial import Dial, DNSCache, isPublic
from walker.http.proxies import Proxies, Proxy
from walker.http.wire import Message
from walker.model import urls
from walker.model.headers import asHeaderValue
from walker.model.page import Page
from walker.model.settings import Settings

if TYPE_CHECKING:
    from walker.http.http2 import HTTP2Connection
    from walker.http.tls import TLS

IDLE_LIFETIME = 30.0
_SURELY_ALIVE = 1.0
_GREETING_TIME = 5.0
_SPARE_SOCKETS = 256
_ISSUER_TIME = 10.0
_ISSUER_SETTINGS = Settings(maxSize=64 * 1024)


class Pool:
    """A pool that opens connections and keeps idle ones alive. Past its cap, the one idle longest is closed."""

    def __init__(self, reactor: IReactor, settings: Settings) -> None:
        self._reactor = reactor
        self._settings = settings
        self._dns = DNSCache(reactor)
        self._mostIdle = min(_SPARE_SOCKETS, max(32, 4 * settings.concurrency), _socketLimit() // 4)
        self._all: set[Connection] = set()
        self._idleSince: dict[Connection, tuple[str, float]] = {}
        self._idle: dict[str, list[Connection]] = {}
        self._shared: dict[str, HTTP2Connection] = {}
        self._opening: dict[str, Waiters[None]] = {}
        #: The origins that have answered in HTTP/2, and those that lack it or have failed at it.
        self._http2: set[str] = set()
        self._http1: set[str] = set()
        self._sweep = Timer(reactor, self._retireOld)
        self.proxies = Proxies(settings.proxy, os.environ)

    @lazy
    def tls(self) -> TLS:
        from walker.http.tls import TLS

        return TLS(self._reactor, self._settings.caFile, self._downloadIssuer, insecure=self._settings.insecure)

    def take(self, origin: str, message: Message) -> Connection | HTTP2Connection | None:
        """An open connection for `message`. A request that must not be repeated does not risk a stale one."""
        if (shared := self._shared.get(origin)) and shared.isAvailable:
            if message.mayBeRepeated or shared.idleFor < _SURELY_ALIVE:
                self._forgetIdle(shared.connection)
                return shared
            shared.drain()
        while message.mayBeRepeated and (idle := self._idle.get(origin)):
            connection = idle[-1]
            self._forgetIdle(connection)
            if connection.origin:
                return connection
        return None

    async def open(self, origin: str, proxy: Proxy | None) -> Connection | HTTP2Connection:
        """The origin's HTTP/2 connection, or a new one. If that may be HTTP/2, all who ask meanwhile wait for it."""
        while (opening := self._opening.get(origin)) is not None:
            await opening.wait()
        if (shared := self._shared.get(origin)) and shared.isAvailable:
            self._forgetIdle(shared.connection)
            return shared
        if self._settings.http1 or not origin.startswith("https") or origin in self._http1:
            return await self.connect(origin, proxy)
        opening = self._opening[origin] = Waiters()
        failure = None
        try:
            connection = await self.connect(origin, proxy, offerHTTP2=True)
            if connection.isHTTP2:
                return self._share(origin, connection)
            self._http1.add(origin)
            return connection
        except DownloadError:
            failure = Failure()
            raise
        finally:
            del self._opening[origin]
            opening.fire(failure)

    def fallBack(self, origin: str) -> None:
        """Use HTTP/1.1 for `origin` from now on."""
        self._http1.add(origin)
        if shared := self._shared.pop(origin, None):
            shared.drain()

    async def connect(self, origin: str, proxy: Proxy | None, *, offerHTTP2: bool = False) -> Connection:
        hostname, port = urls.addressOf(origin + "/")
        if proxy is None:
            connection = await self._dial(await self._allowedAddresses(hostname), port)
        else:
            if self._settings.publicOnly:
                await self._allowedAddresses(hostname)
            try:
                connection = await self._dial(await self._dns.resolve(proxy.hostname), proxy.port)
            except DownloadError as error:
                raise ProxyError("connect", f"the proxy cannot be reached: {error.detail}") from None
        address, expires = None if proxy else connection.transport.getPeer().host, None
        try:
            if origin.startswith("https"):
                if proxy:
                    await _tunnel(
                        connection, proxy, f"[{hostname}]:{port}" if ":" in hostname else f"{hostname}:{port}"
                    )
                expires = await self.tls.secure(connection, hostname, offerHTTP2=offerHTTP2)
        except BaseException:
            connection.abort()
            self._http1.discard(origin)  # it may speak nothing but HTTP/2
            raise
        connection.origin, connection.isUsed = origin, False
        connection.peer = Peer(address, expires, "h2" if connection.isHTTP2 else "http/1.1")
        return connection

    async def close(self) -> None:
        self._dns.close()
        self._sweep.set(None)
        for connection in list(self._all):
            connection.abort()
        await DeferredList([connection.whenClosed() for connection in self._all])

    def _share(self, origin: str, connection: Connection) -> HTTP2Connection:
        from walker.http.http2 import HTTP2Connection

        def onVerdict(works: bool) -> None:
            self._http2.add(origin) if works else self.fallBack(origin)

        timeout = min(_GREETING_TIME, self._settings.timeout / 2)
        shared = HTTP2Connection(self._reactor, connection, timeout, onVerdict, isProven=origin in self._http2)
        self._shared[origin] = shared
        connection.handOver(shared)
        self._forgetIdle(connection)
        return shared

    async def _downloadIssuer(self, url: str) -> bytes:
        try:
            return await ensureDeferred(self._download(url)).addTimeout(_ISSUER_TIME, self._reactor)
        except TimeoutError:
            raise DownloadError("timeout") from None

    async def _download(self, url: str) -> bytes:
        """A bare GET over http, by the same route as the crawl's requests but with none of their headers."""
        proxy = self.proxies.of(url)
        fields = {"Host": urls.hostOf(url), "User-Agent": asHeaderValue(self._settings.userAgent)}
        fields.update(proxy.headers if proxy else ())
        connection = await self.connect(urls.originOf(url), proxy)
        try:
            response = await connection.request(Message("GET", url if proxy else urls.pathAndQueryOf(url), fields))
            reader = BodyReader(Page(url, response.code, response.head.headers, parent=url), _ISSUER_SETTINGS, None)
            response.deliverBody(reader)
            page = await reader.finished
        finally:
            connection.abort()
        if page.status != 200:
            raise DownloadError(None, f"status {page.status}")
        return page.body

    async def _allowedAddresses(self, hostname: str) -> list[str]:
        """Resolve a name, and check its addresses. Those same ones are dialled, which defeats DNS rebinding."""
        addresses = await self._dns.resolve(hostname)
        if self._settings.publicOnly and not (addresses := [each for each in addresses if isPublic(each)]):
            raise AddressNotPublic("connect", f"{hostname} is not a public address (--public-only)", lasting=True)
        return addresses

    async def _dial(self, addresses: list[str], port: int) -> Connection:
        dial = Dial(self._reactor, addresses, port, lambda: Connection(self._keepIdle, self._forget))
        connection = await dial.connected
        self._all.add(connection)
        return connection

    def _keepIdle(self, connection: Connection) -> None:
        if connection in self._idleSince:
            return
        origin = str(connection.origin)
        if not connection.isHTTP2:
            self._idle.setdefault(origin, []).append(connection)
        self._idleSince[connection] = (origin, self._reactor.seconds())
        if len(self._idleSince) > self._mostIdle:
            self._retire(next(iter(self._idleSince)))
        if not self._sweep.isSet:
            self._sweep.set(IDLE_LIFETIME)

    def _retireOld(self) -> None:
        now = self._reactor.seconds()
        for connection, (_, since) in list(self._idleSince.items()):
            if now - since >= IDLE_LIFETIME:
                self._retire(connection)
        self._sweep.set(IDLE_LIFETIME if self._idleSince else None)

    def _retire(self, connection: Connection) -> None:
        self._forgetIdle(connection)
        connection.abort()

    def _forget(self, connection: Connection) -> None:
        self._all.discard(connection)
        self._forgetIdle(connection)
        if connection.isHTTP2:
            self._shared = {origin: each for origin, each in self._shared.items() if each.connection is not connection}

    def _forgetIdle(self, connection: Connection) -> None:
        origin, _ = self._idleSince.pop(connection, (None, None))
        if origin and not connection.isHTTP2:
            self._idle[origin].remove(connection)
            if not self._idle[origin]:
                del self._idle[origin]


async def _tunnel(connection: Connection, proxy: Proxy, authority: str) -> None:
    response = await connection.request(Message("CONNECT", authority, {"Host": authority, **dict(proxy.headers)}))
    if response.code >= 300:
        complaint = f"the proxy refused a tunnel to {authority} with status {response.code}"
        raise ProxyError("connect", complaint, lasting=response.code < 500)


def _socketLimit() -> int:
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return limit if limit > 0 else 512
