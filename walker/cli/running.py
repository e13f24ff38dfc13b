"""The reactor of one command, with its signals, its log and its progress line."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import cast

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.task import LoopingCall
from twisted.logger import ILogObserver, LogEvent, LogLevel, formatEvent, globalLogBeginner
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.status import INTERRUPTED
from walker._util.waiting import T
from walker.cli.console import ERASE_LINE, say
from walker.engine.sender import WalkerSender
from walker.interfaces import ILifecycle, ISender
from walker.outputs.summary import describe

_INTERVAL = 0.25
_SAMPLES = 20


@implementer(ILifecycle)
class ProgressLine:
    """One live line on a terminal. The cursor is left at its start, so a record or a message overwrites it."""

    def open(self, sender: ISender) -> None:
        self._sender = sender
        self._samples: deque[tuple[float, int]] = deque(maxlen=_SAMPLES)
        self._ticker = LoopingCall(self._draw)
        self._ticker.clock = sender.reactor
        self._ticker.start(_INTERVAL)

    def close(self) -> None:
        self._ticker.stop()
        self._show("")

    def _draw(self) -> None:
        stats, now = self._sender.stats, self._sender.reactor.seconds()
        self._samples.append((now, stats.downloaded + stats.failed))
        then, before = self._samples[0]
        rate = (stats.downloaded + stats.failed - before) / (now - then) if now > then else 0.0
        self._show(
            f"{stats.downloaded:,} downloaded  {stats.failed:,} failed  {stats.queued:,} queued  "
            f"{stats.inFlight} open  {rate:,.1f}/s  {stats.size / 1e6:,.1f} MB"
        )

    def _show(self, line: str) -> None:
        with suppress(OSError):
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            sys.stderr.write(f"{ERASE_LINE}{line[: width - 1]}\r")
            sys.stderr.flush()


def progress() -> list[ProgressLine]:
    """The plugin that shows progress, if there is a terminal to show it on."""
    return [ProgressLine()] if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else []


def runCrawl(sender: WalkerSender) -> Failure | None:
    """Returns what aborted the crawl, if anything did."""
    outcome = runReactor(sender.reactor, sender.run, sender.stopService)
    return outcome if isinstance(outcome, Failure) else None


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


def _report(event: LogEvent) -> None:
    if event.get("log_level", LogLevel.info) >= LogLevel.warn:
        failure = event.get("log_failure") or event.get("failure")
        # The text of an event from Twisted's older log, which its plugin loader uses, has the traceback in it.
        text = event.get("why") if failure and "why" in event else event.get("warning") or formatEvent(event)
        say(f"walker: {text or 'error'}{f': {describe(failure)}' if failure else ''}")
