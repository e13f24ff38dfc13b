"""Name resolution."""

from __future__ import annotations

import ipaddress
import socket
from typing import cast

from twisted.internet.address import IPv4Address, IPv6Address
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IAddress, IResolutionReceiver
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import Waiters
from walker.errors import DownloadError
from walker.model import urls

_KEPT_FOR = 300.0
_MOST_NAMES = 20_000
_THREADS = 32
_NO_SUCH_NAME = (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME))
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Names:
    """
    A DNS cache. Each name is looked up once.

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
