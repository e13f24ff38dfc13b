"""Connecting to a host by its name: a DNS cache, and Happy Eyeballs over the addresses."""

from __future__ import annotations

import errno
import ipaddress
import os
import socket
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from typing import cast

from twisted.internet.address import IPv4Address, IPv6Address
from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectError, ConnectionRefusedError
from twisted.internet.interfaces import IAddress, IConnector, IResolutionReceiver
from twisted.internet.protocol import ClientFactory
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import Timer, Waiters
from walker.errors import ConnectionRefused, DownloadError
from walker.http.connection import Connection
from walker.model import urls

_KEPT_FOR = 300.0
_MOST_NAMES = 20_000
_THREADS = 32
_NO_SUCH_NAME = (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME))
_NAT64 = ipaddress.ip_network("64:ff9b::/96")

_HEAD_START = 0.25  # RFC 8305


class DNSCache:
    """
    A resolver that looks each name up once in five minutes, however many requests want it.

    A resolver that the application has installed in the reactor is used. The stock one is not, since it
    would tie up the reactor's ten threads.
    """

    def __init__(self, reactor: IReactor) -> None:
        self._reactor = reactor
        self._threads = Threads(reactor, "walker-dns", _THREADS)
        self._known: dict[str, tuple[float, list[str]]] = {}
        self._asking: dict[str, Waiters[list[str]]] = {}

    async def resolve(self, name: str) -> list[str]:
        if urls.isAddress(name):
            return [name]
        expires, addresses = self._known.get(name, (0.0, []))
        if addresses and self._reactor.seconds() < expires:
            return addresses
        isFirst = name not in self._asking
        answer = self._asking.setdefault(name, Waiters()).wait()
        if isFirst:
            self._ask(name).addBoth(self._answered, name)
        return await answer

    def close(self) -> None:
        self._threads.stop()

    def _ask(self, name: str) -> Deferred[list[str]]:
        resolver = self._reactor.nameResolver
        if type(resolver).__name__ == "GAIResolver":
            return self._threads.run(_lookUp, name)
        receiver = _Receiver(name)
        resolver.resolveHostName(receiver, name)
        return receiver.finished

    def _answered(self, outcome: list[str] | Failure, name: str) -> None:
        if not isinstance(outcome, Failure):
            if len(self._known) >= _MOST_NAMES:
                self._known.clear()
            self._known[name] = (self._reactor.seconds() + _KEPT_FOR, outcome)
        self._asking.pop(name).fire(outcome)


def isPublic(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        # These forms carry an IPv4 address, and that is where the packets go.
        embedded = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 or int(ip) < 2**32 else None
        if ip.is_site_local:
            return False
        ip = ip.ipv4_mapped or ip.sixtofour or embedded or ip
    return ip.is_global and not ip.is_multicast


def _noSuchHost(name: str) -> DownloadError:
    return DownloadError("dns", f"there is no host named {name}", lasting=True)


def _lookUp(name: str) -> list[str]:
    try:
        # As bytes, or Python would put the name through IDNA again and refuse some.
        found = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        if error.errno in _NO_SUCH_NAME:
            raise _noSuchHost(name) from None
        raise DownloadError("dns", f"{name} could not be looked up: {error.strerror}") from None
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


@implementer(IResolutionReceiver)
class _Receiver:
    """The addresses that one of Twisted's resolvers finds for a name."""

    def __init__(self, name: str) -> None:
        self.finished: Deferred[list[str]] = Deferred()
        self._name = name
        self._addresses: list[str] = []

    def resolutionBegan(self, resolutionInProgress: object) -> None:
        pass

    def addressResolved(self, address: IAddress) -> None:
        self._addresses.append(cast(IPv4Address | IPv6Address, address).host)

    def resolutionComplete(self) -> None:
        if self._addresses:
            self.finished.callback(self._addresses)
        else:
            self.finished.errback(_noSuchHost(self._name))


class Dial(ClientFactory):
    """
    An attempt to connect to the first of a host's addresses that answers.

    Each gets a short head start on the next, and IPv6 and IPv4 take turns, so that a dead route costs a
    moment and not the page.
    """

    noisy = False

    def __init__(self, reactor: IReactor, addresses: Sequence[str], port: int, build: Callable[[], Connection]) -> None:
        self._reactor = reactor
        self._port = port
        self._build = build
        first = [each for each in addresses if (":" in each) == (":" in addresses[0])]
        second = [each for each in addresses if each not in first]
        self._untried = [each for each in chain(*zip_longest(first, second)) if each]
        self._attempts: list[IConnector] = []
        self._timer = Timer(reactor, self._tryNext)
        self._winner: Connection | None = None
        self.connected: Deferred[Connection] = Deferred(lambda _: self._giveUp())
        self._tryNext()

    def buildProtocol(self, addr: IAddress | None) -> Connection | None:
        if self._winner or self.connected.called:
            return None
        self._winner = self._build()
        self._winner.onMade = self._won
        return self._winner

    def clientConnectionFailed(self, connector: IConnector, reason: Failure) -> None:
        if connector not in self._attempts:
            return
        self._attempts.remove(connector)
        if self._untried:
            self._tryNext()
        elif not self._attempts:
            self._giveUp()
            self.connected.errback(connectError(reason.value))

    def _tryNext(self) -> None:
        self._attempts.append(self._reactor.connectTCP(self._untried.pop(0), self._port, self, timeout=None))  # type: ignore[arg-type]
        self._timer.set(_HEAD_START if self._untried else None)

    def _won(self, connection: Connection) -> None:
        self._attempts.remove(connection.transport.connector)
        self._giveUp()
        self.connected.callback(connection)

    def _giveUp(self) -> None:
        self._timer.set(None)
        attempts, self._attempts, self._untried = self._attempts, [], []
        for attempt in attempts:
            attempt.disconnect()


def connectError(error: BaseException | None) -> DownloadError:
    """Twisted's error for a connection that could not be made, as walker's."""
    number = error.osError if isinstance(error, ConnectError) else None
    if number == errno.ECONNREFUSED or isinstance(error, ConnectionRefusedError):
        return ConnectionRefused("connect", "the connection was refused")
    reason = os.strerror(number).lower() if isinstance(number, int) else error
    return DownloadError("connect", f"could not connect: {reason}")
