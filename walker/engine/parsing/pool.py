"""The crawl's end of the parser processes."""

from __future__ import annotations

import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter

from twisted.internet import tcp
from twisted.internet.defer import Deferred, succeed
from twisted.internet.protocol import Factory, Protocol, connectionDone
from twisted.python.failure import Failure

from walker._util.processes import startModule, usableCores
from walker._util.reactor import IReactor
from walker._util.waiting import Timer, Waiters
from walker.engine.parsing import process as parserprocess
from walker.model.link import Links
from walker.model.page import Page

BUSY = 200_000  # bytes of HTML within a second
#: Bytes of HTML without a break. Starting another process costs as much as parsing several million.
OVERWORKED = 5_000_000
#: A process that has not answered for this many seconds is stuck. The slowest page that it is sent takes a few.
PATIENCE = 8.0
_MOST_LOSSES = 20
_MOST_PROCESSES = 4  # more would only wait for the reactor
_SOCKET_BUFFER = 2**22


class ParsingProcesses:
    """
    A pool of processes that find each page's links and its `parts`.

    One starts when the crawl is short of CPU and the running ones are never idle. One that dies or is stuck is
    replaced in the same way, and its pages go to `fallback`.
    """

    def __init__(self, reactor: IReactor, parts: list[str], fallback: Callable[[Page], Deferred[Links]]) -> None:
        self._fallback = fallback
        self._losses = 0
        self._reactor = reactor
        self._parts = parts
        self._processes: list[_ParserProcess] = []
        self._most = min(usableCores(), _MOST_PROCESSES)
        self._second, self._bytesThisSecond = 0, 0

    def parse(self, page: Page) -> Deferred[Links] | None:
        """Send a page to the idlest process. Returns None if no process is ready."""
        ready = [process for process in self._processes if process.isReady]
        idlest = min(ready, key=attrgetter("backlog"), default=None)
        mayGrow = len(ready) == len(self._processes) < self._most
        if mayGrow and (idlest.sinceIdle > OVERWORKED if idlest else self._isBusy(len(page.body))):
            self._start()
        return idlest.parse(page) if idlest else None

    async def close(self) -> None:
        self._most = 0
        for closed in [process.close() for process in list(self._processes)]:
            await closed

    def _isBusy(self, size: int) -> bool:
        second = int(self._reactor.seconds())
        self._bytesThisSecond = size + (self._bytesThisSecond if second == self._second else 0)
        self._second = second
        return self._bytesThisSecond > BUSY

    def _start(self) -> None:
        try:
            self._processes.append(_ParserProcess(self._reactor, self._parts, self._lost))
        except OSError:
            self._most = 0

    def _lost(self, process: _ParserProcess, asked: deque[tuple[Page, Deferred[Links]]]) -> None:
        self._processes.remove(process)
        self._losses += 1
        if self._losses >= _MOST_LOSSES:
            self._most = 0
        for page, links in asked:
            if not links.called:
                self._fallback(page).chainDeferred(links)


class _ParserProcess(Protocol):
    """One parser process. When it has ended, `onLost` is given the pages that it has not answered for."""

    transport: tcp.Connection

    def __init__(
        self,
        reactor: IReactor,
        parts: list[str],
        onLost: Callable[[_ParserProcess, deque[tuple[Page, Deferred[Links]]]], None],
    ) -> None:
        self._onLost = onLost
        self._reactor = reactor
        self._watchdog = Timer(reactor, self._checkProgress)
        self._lastHeard = reactor.seconds()
        self._parts = parts
        self._asked: deque[tuple[Page, Deferred[Links]]] = deque()
        self._received = bytearray()
        self._whenClosed: Waiters[None] = Waiters()
        self.isReady = False
        #: The bytes of the pages that it has yet to answer for, and of all since it last had none.
        self.backlog = self.sinceIdle = 0
        ours, theirs = socket.socketpair()
        with ours, theirs:
            with suppress(OSError):  # where it is allowed, neither end waits for the other to read a large page
                for end in (ours, theirs):
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
            self._process = startModule(parserprocess.__name__, theirs.fileno())
            ours.setblocking(False)
            factory = Factory.forProtocol(lambda: self)
            reactor.adoptStreamConnection(ours.fileno(), socket.AF_UNIX, factory)  # type: ignore[arg-type]

    def connectionMade(self) -> None:
        self._watchdog.set(PATIENCE / 3)

    def parse(self, page: Page) -> Deferred[Links]:
        links: Deferred[Links] = Deferred()
        if not self._asked:
            self._lastHeard = self._reactor.seconds()
        self._asked.append((page, links))
        self.backlog += len(page.body)
        self.sinceIdle += len(page.body)
        self.transport.write(parserprocess.framed(parserprocess.request(page, self._parts)))
        return links

    def dataReceived(self, data: bytes) -> None:
        self._lastHeard = self._reactor.seconds()
        self._received += data
        for message in parserprocess.takeMessages(self._received):
            if message:
                page, links = self._asked.popleft()
                self.backlog -= len(page.body)
                if not self._asked:
                    self.sinceIdle = 0
                links.callback(parserprocess.applyAnswer(message, page))
            else:
                self.isReady = True

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.isReady, self.connected = False, False
        self._process.kill()
        self._process.wait()
        self._watchdog.set(None)
        asked, self._asked = self._asked, deque()
        self._onLost(self, asked)
        self._whenClosed.fire(None)

    def close(self) -> Deferred[None]:
        if not self.connected:
            return succeed(None)
        self.transport.abortConnection()
        return self._whenClosed.wait()

    def _checkProgress(self) -> None:
        if (self._asked or not self.isReady) and self._reactor.seconds() - self._lastHeard > PATIENCE:
            self.isReady = False
            self.transport.abortConnection()
        else:
            self._watchdog.set(PATIENCE / 3)
