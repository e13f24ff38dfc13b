"""The twistd process: its log, its signals and its exit status."""

from __future__ import annotations

import atexit
import os
import signal
from contextlib import suppress

from twisted.application.service import MultiService
from twisted.internet.error import ReactorNotRunning
from twisted.logger import ILogObserver, Logger, textFileLogObserver
from twisted.python.components import Componentized
from twisted.python.logfile import LogFile

from walker._util.reactor import IReactor
from walker.config.status import DONE, INTERRUPTED
from walker.errors import UsageError, WalkerError

log = Logger("walker")


class Process(MultiService):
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


def exitWith(reactor: IReactor, status: int) -> None:
    if status not in (DONE, INTERRUPTED):
        # twistd has no way to be told a status, and must first remove its pid file.
        atexit.register(os._exit, status)
    with suppress(ReactorNotRunning):
        reactor.stop()
