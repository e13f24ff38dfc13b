"""The reactor of one command, with its signals, its log and its progress line."""

from __future__ import annotations

import gc
import logging
import os
import signal
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import cast

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.task import LoopingCall
from twisted.logger import ILogObserver, LogEvent, LogLevel, formatEvent, globalLogBeginner
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.status import INTERRUPTED
from walker._util.waiting import T, settled
from walker.cli.console import Verbosity, draw, isLive, say, showTraceback, warn
from walker.engine.sender import WalkerSender
from walker.errors import DownloadError
from walker.interfaces import ICollector, ICollectorWrapper, ILifecycle, ISender
from walker.model import urls
from walker.model.page import Page
from walker.model.visit import Visit
from walker.outputs.summary import describe

_INTERVAL = 0.25
_SAMPLES = 20


@implementer(ILifecycle)
class ProgressLine:
    """The plugin that keeps a line of figures up to date on a terminal."""

    def open(self, sender: ISender) -> None:
        self._sender = sender
        self._samples: deque[tuple[float, int]] = deque(maxlen=_SAMPLES)
        self._ticker = LoopingCall(self._draw)
        self._ticker.clock = sender.reactor
        self._ticker.start(_INTERVAL)

    def close(self) -> None:
        self._ticker.stop()
        draw("")

    def _draw(self) -> None:
        stats, now = self._sender.stats, self._sender.reactor.seconds()
        self._samples.append((now, stats.downloaded + stats.failed))
        then, before = self._samples[0]
        rate = (stats.downloaded + stats.failed - before) / (now - then) if now > then else 0.0
        draw(
            f"{stats.downloaded:,} downloaded  {stats.failed:,} failed  {stats.queued:,} queued  "
            f"{stats.inFlight} open  {rate:,.1f}/s  {stats.size / 1e6:,.1f} MB"
        )


@implementer(ICollectorWrapper, ICollector)
class RequestLog:
    """The plugin that shows each request under ``-v``, with its outcome."""

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = collector
        return self

    async def collect(self, visit: Visit) -> Page:
        request = f"{visit.request.method} {urls.withoutUserinfo(visit.url)}"
        if visit.kind == "login":  # a form that is sent by GET has the password in its query
            request = request.partition("?")[0]
        try:
            page = await settled(self._collector.collect(visit))
        except DownloadError as error:
            say(f"{request}: {error}")
            raise
        say(f"{request}: {page.status}")
        return page


def progress() -> list[object]:
    """The plugins that show how a crawl is going."""
    return [*([ProgressLine()] if isLive() else []), *([RequestLog()] if Verbosity.isVerbose else [])]


def runCrawl(sender: WalkerSender) -> Failure | None:
    """Run a crawl to its end, and return what aborted it, if anything did."""
    outcome = runReactor(sender.reactor, sender.run, sender.stopService)
    if not isinstance(outcome, Failure):
        return None
    showTraceback(outcome.value)
    return outcome


def runReactor(reactor: IReactor, start: Callable[[], Deferred[T]], stop: Callable[[], object]) -> T | Failure:
    """Run until the Deferred from `start` fires, and return its outcome. A signal calls `stop`; a second exits."""
    outcomes: list[T | Failure] = []
    signals: list[float] = []

    def interrupted(number: int, frame: object) -> None:
        # `timeout` and some shells send one signal twice.
        signals.append(reactor.seconds())
        if signals[-1] - signals[0] > 0.2:
            os._exit(INTERRUPTED)
        reactor.callFromThread(stop)

    def begin() -> Deferred[T]:
        # Windows has SIGBREAK and no SIGHUP, which nohup asks to have ignored.
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
                signal.signal(number, interrupted)
        return start()

    def run() -> None:
        maybeDeferred(begin).addBoth(outcomes.append).addCallback(lambda _: reactor.stop())

    startLogging()
    if Verbosity.isVerbose:
        logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[_Say()])
    gc.freeze()  # what has been imported stays for good
    gc.set_threshold(20_000, 10, 10)
    reactor.callWhenRunning(run)
    reactor.run()
    if not outcomes:
        raise KeyboardInterrupt
    return outcomes[0]


@cache
def startLogging() -> None:
    """Show each warning and failure as one line. Until this is called, Twisted prints tracebacks."""
    globalLogBeginner.beginLoggingTo([cast(ILogObserver, _report)], redirectStandardIO=False)


class _Say(logging.Handler):
    """A handler that shows the standard library's log, with its control characters escaped."""

    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).splitlines():
            say(line)


def _report(event: LogEvent) -> None:
    failure = event.get("log_failure") or event.get("failure")
    if event.get("log_level", LogLevel.info) >= LogLevel.warn:
        # The text of an event from Twisted's older log, which its plugin loader uses, has the traceback in it.
        text = event.get("why") if failure and "why" in event else event.get("warning") or formatEvent(event)
        warn(f"walker: {text or 'error'}{f': {describe(failure)}' if failure else ''}")
        showTraceback(failure and failure.value)
    elif Verbosity.isVerbose and not event.get("log_namespace", "").startswith(("twisted", "log_legacy")):
        say(formatEvent(event))
