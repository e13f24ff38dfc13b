from __future__ import annotations

import atexit
import os
from contextlib import suppress
from typing import Any

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.internet.error import ReactorNotRunning
from twisted.logger import Logger
from twisted.python.failure import Failure

from walker.launch.outcome import Outcome
from walker.launch.plan import Plan
from walker.launch.status import DONE, INTERRUPTED
from walker.outputs.text import forTerminal

log = Logger("walker")


class SingleCrawl(Service):
    """One crawl as a whole process, which ends with it."""

    def __init__(self, reactor: Any, plan: Plan) -> None:
        self._reactor = reactor
        self._outcome = Outcome()
        self._sender = plan.makeSender(reactor, [self._outcome])

    def startService(self) -> None:
        self.running = True
        log.info("Crawling {first} (targets: {count})", first=self._sender.targets[0], count=len(self._sender.targets))
        self._sender.run().addBoth(self._ended)

    def stopService(self) -> Deferred[Any]:
        self.running = False
        return self._sender.stopService()

    def _ended(self, result: object) -> None:
        status, lines = self._outcome.conclude(self._sender, result if isinstance(result, Failure) else None)
        for line in lines:
            log.info("{line}", line=forTerminal(line))
        if status not in (DONE, INTERRUPTED):
            # twistd has no way to be told a status, and must first remove its pid file.
            atexit.register(os._exit, status)
        with suppress(ReactorNotRunning):
            self._reactor.stop()
