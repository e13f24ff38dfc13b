from __future__ import annotations

import os
import socket
import subprocess
import sys
from collections import deque
from typing import Any

from twisted.internet.defer import Deferred, execute, succeed
from twisted.internet.protocol import Factory, connectionDone
from twisted.protocols.basic import Int32StringReceiver
from twisted.python.failure import Failure

from walker.engine import worker
from walker.model.link import Links
from walker.model.page import Page
from walker.parsing.links import LinkParser
from walker.waiting import Waiters

# Enough that it never waits, and few enough that no page waits long for it.
_MOST_PAGES_AHEAD = 10
_MOST_BYTES_AHEAD = 1_500_000


class SecondCore(Int32StringReceiver):
    """The crawl's end of the `worker` process. If that dies, its pages are parsed here."""

    MAX_LENGTH = 2**31
    transport: Any

    def __init__(self, reactor: Any, parser: LinkParser, detail: worker.Detail) -> None:
        """Raises OSError if the process cannot be started."""
        self._parser = parser
        self._detail = detail
        self._asked: deque[tuple[Page, Deferred[Links]]] = deque()
        self._ahead = 0
        self._isReady = False
        self._whenClosed: Waiters[None] = Waiters()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", worker.__name__],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,  # out of the reach of Ctrl-C
            )
            ours.setblocking(False)
            factory = Factory.forProtocol(lambda: self)
            reactor.adoptStreamConnection(ours.fileno(), socket.AF_UNIX, factory)

    @property
    def hasRoom(self) -> bool:
        return self._isReady and len(self._asked) < _MOST_PAGES_AHEAD and self._ahead < _MOST_BYTES_AHEAD

    def parse(self, page: Page) -> Deferred[Links]:
        links: Deferred[Links] = Deferred()
        self._asked.append((page, links))
        self._ahead += len(page.body)
        self.sendString(worker.question(page, self._detail))  # type: ignore[no-untyped-call]
        return links

    def stringReceived(self, string: bytes) -> None:
        if not string:
            self._isReady = True
            return
        page, links = self._asked.popleft()
        self._ahead -= len(page.body)
        links.callback(worker.applyAnswer(string, page, self._parser))

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._isReady, self.connected = False, False
        self._process.kill()
        self._process.wait()
        while self._asked:
            page, links = self._asked.popleft()
            if not links.called:
                execute(self._parser.parse, page).chainDeferred(links)
        self._whenClosed.fire(None)

    def close(self) -> Deferred[None]:
        if not self.connected:
            return succeed(None)
        self.transport.abortConnection()
        return self._whenClosed.wait()
