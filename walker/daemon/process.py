"""The twistd process, and the two services that it can run: one crawl, or a daemon."""

from __future__ import annotations

import atexit
import os
import signal
from collections.abc import Sequence
from contextlib import suppress

from twisted.application.service import MultiService, Service
from twisted.internet.defer import CancelledError, Deferred, succeed
from twisted.internet.error import ReactorNotRunning
from twisted.logger import ILogObserver, Logger, textFileLogObserver
from twisted.python.components import Componentized
from twisted.python.failure import Failure
from twisted.python.logfile import LogFile
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.status import COULD_NOT_FINISH, DONE, INTERRUPTED
from walker._util.threads import Threads
from walker.config import daemonoptions
from walker.config.options import OptionValues
from walker.config.plan import Plan
from walker.daemon import alerts
from walker.daemon.definition import configuredIn
from walker.daemon.health import statsAsJSON
from walker.daemon.service import WalkerDaemon
from walker.daemon.state import JobState, writePrivately
from walker.daemon.web.listening import Listener
from walker.errors import UsageError, WalkerError
from walker.interfaces import IDownloadFailedHook
from walker.model.result import timestamp
from walker.model.stats import Stats
from walker.model.visit import Visit
from walker.outputs.summary import Outcome
from walker.outputs.text import forTerminal

_TRIES_TO_NOTIFY = 6  # half a minute

log = Logger("walker")


class TwistdProcess(MultiService):
    """The root service. SIGHUP reopens the log, if that is a file. twistd by itself would die of it."""

    def __init__(self, reactor: IReactor) -> None:
        MultiService.__init__(self)
        self._reactor = reactor
        self._logFile: LogFile | None = None

    def open(self, logPath: str | None) -> None:
        if not hasattr(signal, "SIGHUP"):
            raise UsageError("the daemon does not run on Windows: use `walker crawl`, WSL or a container")
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a reactor to handle it
        try:
            self._logFile = LogFile.fromFullPath(logPath) if logPath else None
        except OSError as error:
            raise WalkerError(f"cannot write the log {logPath}: {error.strerror}") from None

    def setServiceParent(self, parent: Componentized) -> None:
        MultiService.setServiceParent(self, parent)
        # twistd keeps a log file that it opens to itself, but logs to the application's observer if it has one.
        if self._logFile:
            parent.setComponent(ILogObserver, textFileLogObserver(self._logFile))  # type: ignore[arg-type]

    def startService(self) -> None:
        signal.signal(signal.SIGHUP, lambda *_: self._reactor.callFromThread(self._reopenLog))
        if logFile := self._logFile:
            signal.signal(signal.SIGUSR1, lambda *_: self._reactor.callFromThread(logFile.rotate))
        MultiService.startService(self)

    def _reopenLog(self) -> None:
        # A file that could not be made again must not cost the one that is open.
        if self._logFile and os.access(self._logFile.directory, os.W_OK):
            self._logFile.reopen()
            log.info("Reopened the log")


@implementer(IDownloadFailedHook)
class SingleCrawl(Service):
    """One crawl with no daemon. The process ends when it does."""

    def __init__(self, reactor: IReactor, plan: Plan) -> None:
        self._reactor = reactor
        self._options = plan.options
        self._outcome = Outcome()
        self._sender = plan.makeSender(reactor, [self._outcome, *([self] if "notify" in plan.options else [])])
        self._failed: dict[str, str] = {}
        self._ending: Deferred[None] = succeed(None)

    def startService(self) -> None:
        self.running = True
        self._startedAt = self._reactor.seconds()
        log.info("Crawling {first} (targets: {count})", first=self._sender.targets[0], count=len(self._sender.targets))
        self._sender.run().addBoth(self._ended)

    def stopService(self) -> Deferred[Stats]:
        self.running = False
        self._ending.cancel()
        return self._sender.stopService()

    def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> None:
        self._failed[visit.url] = failure.getErrorMessage()

    def _ended(self, result: object) -> None:
        status, lines = self._outcome.conclude(self._sender, result if isinstance(result, Failure) else None)
        for line in lines:
            log.info("{line}", line=forTerminal(line))
        if "notify" in self._options and status != INTERRUPTED:
            self._ending = Deferred.fromCoroutine(self._notify(None if status == DONE else lines[-1]))
            self._ending.addErrback(lambda failure: log.failure("Could not notify", failure))
        self._ending.addCallback(lambda _: _exitWith(self._reactor, status))

    async def _notify(self, error: str | None) -> None:
        crawl = {
            "state": "failed" if error else "finished",
            "ending": self._sender.stats.ending,
            "error": error,
            "urls": self._sender.targets,
            "stats": statsAsJSON(self._sender.stats),
            "started_at": timestamp(self._startedAt),
            "ended_at": timestamp(self._reactor.seconds()),
        }
        with suppress(CancelledError):
            store = self._options.get("store")
            read = Threads(self._reactor, "walker-summary").run
            found = await read(alerts.changesIn, store, self._options) if store else alerts.Changes()
            urls = found.urls if found.diff else {"broken": sorted(self._failed)}
            changes = alerts.Changes(urls, self._failed, found.diff).limitedBy(self._options)
            if changes.isQuiet and not error:
                return
            summary = alerts.summaryOf(crawl, changes)
            route = alerts.routeOf(self._options)
            await alerts.post(self._reactor, self._options["notify"], summary, route, _TRIES_TO_NOTIFY)


class DaemonServer(MultiService):
    """The daemon and its port, as the owner's options describe them."""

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
            from walker.daemon.web.resource import DaemonResource  # Klein is slow to load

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
        hasFailed = any(self._daemon.crawls[crawl.id].record.state is JobState.FAILED for crawl in self._configured)
        if self.running:
            _exitWith(self._reactor, COULD_NOT_FINISH if hasFailed else DONE)


def _exitWith(reactor: IReactor, status: int) -> None:
    if status not in (DONE, INTERRUPTED):
        # twistd has no way to be told a status, and must first remove its pid file.
        atexit.register(os._exit, status)
    with suppress(ReactorNotRunning):
        reactor.stop()
