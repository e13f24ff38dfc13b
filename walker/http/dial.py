"""Happy Eyeballs: connecting to a host that has several addresses."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest

from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectError, ConnectionRefusedError
from twisted.internet.interfaces import IAddress, IConnector, IDelayedCall
from twisted.internet.protocol import ClientFactory
from twisted.python.failure import Failure

from walker._util.reactor import IReactor
from walker.errors import ConnectionRefused, DownloadError
from walker.http.connection import Connection

_HEAD_START = 0.25  # RFC 8305


class Dial(ClientFactory):
    """
    A connection attempt.

    Connects to the first of a host's addresses that answers. Each gets a short head start on the next, and
    IPv6 and IPv4 take turns, so that a dead route costs a moment and not the page.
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
        self._timer: IDelayedCall | None = None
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
        self._stopTimer()
        self._attempts.append(self._reactor.connectTCP(self._untried.pop(0), self._port, self, timeout=None))  # type: ignore[arg-type]
        if self._untried:
            self._timer = self._reactor.callLater(_HEAD_START, self._tryNext)

    def _won(self, connection: Connection) -> None:
        self._attempts.remove(connection.transport.connector)
        self._giveUp()
        self.connected.callback(connection)

    def _giveUp(self) -> None:
        self._stopTimer()
        attempts, self._attempts, self._untried = self._attempts, [], []
        for attempt in attempts:
            attempt.disconnect()

    def _stopTimer(self) -> None:
        if self._timer and self._timer.active():
            self._timer.cancel()


def connectError(error: BaseException | None) -> DownloadError:
    """Twisted's error for a connection that could not be made, as walker's."""
    number = error.osError if isinstance(error, ConnectError) else None
    if number == errno.ECONNREFUSED or isinstance(error, ConnectionRefusedError):
        return ConnectionRefused("connect", "the connection was refused")
    reason = os.strerror(number).lower() if isinstance(number, int) else error
    return DownloadError("connect", f"could not connect: {reason}")
