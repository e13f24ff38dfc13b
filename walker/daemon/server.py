"""`twistd walker` when it stays up: the daemon and its port, from the owner's options."""

from __future__ import annotations

from collections.abc import Sequence

from twisted.application.service import MultiService
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from walker._util.reactor import IReactor
from walker.config import daemonoptions
from walker.config.options import OptionValues
from walker.config.plan import Plan
from walker.config.status import COULD_NOT_FINISH, DONE
from walker.daemon.configured import configuredIn
from walker.daemon.folder import writePrivately
from walker.daemon.process import exitWith
from walker.daemon.service import WalkerDaemon
from walker.daemon.state import State
from walker.daemon.web.listening import Listener
from walker.daemon.web.resource import DaemonResource

log = Logger("walker")


class DaemonServer(MultiService):
    """The daemon and its listener, as one service."""

    def __init__(self, reactor: IReactor, targets: Sequence[str], options: OptionValues) -> None:
        MultiService.__init__(self)
        self._reactor = reactor
        self._options = options
        self._configured, self._defaults = configuredIn(targets, options)
        self._token = daemonoptions.tokenFromEnvironment()
        self._listener = Listener(reactor, options["listen"]) if "listen" in options else None
        self._greeting: str | None = None

    def open(self) -> str | None:
        """Do all that may fail before twistd forks, while there is a terminal to tell. Returns what to say there."""
        options, listener = self._options, self._listener
        if listener:
            listener.bind()
        address = listener.address if listener else ""
        isExposed = bool(listener and not listener.isLocal) or "allow-host" in options
        daemon = self._daemon = WalkerDaemon(
            self._reactor,
            options.get("state-dir", daemonoptions.STATE_DIR),
            publicOnly=isExposed and not options.get("allow-private"),
            maxCrawls=options.get("max-crawls", daemonoptions.MOST_RUNNING),
            keepCrawls=options.get("keep-crawls", daemonoptions.MOST_KEPT),
            defaults=self._defaults,
            dashboardURL=options.get("dashboard-url") or (address if address.startswith("http") else None),
        )
        daemon.folder.open()
        MultiService.addService(self, daemon)
        for crawl in self._configured:
            daemon.declare(crawl)
        if listener:
            # Never started: a mistake in what the API's crawls inherit is the owner's to hear of, and now.
            store = str(daemon.folder.fileOf("any", "db"))
            Plan(["http://any.invalid/"], {**self._defaults, "store": store}).makeSender(self._reactor)
            hosts = [*options.get("allow-host", ()), *listener.names]
            listener.serve(DaemonResource(daemon, self._token or daemon.folder.token(), hosts=hosts))
            MultiService.addService(self, listener)
            writePrivately(daemon.folder.addressFile, listener.address + "\n")
            source = "WALKER_TOKEN" if self._token else daemon.folder.tokenFile
            self._greeting = f"The dashboard is at {listener.address} and its token is in {source}"
        daemon.folder.unlock()  # a lock does not pass to the forked process, which takes it again as it starts
        return self._greeting

    def startService(self) -> None:
        MultiService.startService(self)
        if self._greeting:
            log.info("{greeting}", greeting=self._greeting)
        elif not any("every" in job.options for job in self._daemon.crawls.values()):
            self._reactor.callWhenRunning(lambda: Deferred.fromCoroutine(self._exitWhenIdle()))

    async def _exitWhenIdle(self) -> None:
        await self._daemon.whenIdle()
        hasFailed = any(self._daemon.crawls[crawl.id].record.state is State.FAILED for crawl in self._configured)
        if self.running:
            exitWith(self._reactor, COULD_NOT_FINISH if hasFailed else DONE)
