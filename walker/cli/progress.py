"""The progress line of a crawl."""

from __future__ import annotations

import os
import sys
from collections import deque
from contextlib import suppress

from twisted.internet.task import LoopingCall
from zope.interface import implementer

from walker.cli.console import ERASE_LINE
from walker.interfaces import ILifecycle, ISender

_INTERVAL = 0.25
_SAMPLES = 20


@implementer(ILifecycle)
class Progress:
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
