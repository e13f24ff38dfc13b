"""When the next request may start: on one host, and over the whole crawl."""

from __future__ import annotations

import math

from walker.model.settings import Settings
from walker.model.visit import Pace

#: A timer set for a moment may fire a rounding error before it.
EARLY = 1e-6
_LATE = 0.005


class HostPace:
    """One host's limits. A gap counts from the latest request or response, so that it holds as the server sees it."""

    __slots__ = ("gap", "lastActive", "limit", "open", "pausedUntil")

    def __init__(self, settings: Settings) -> None:
        self.open = 0
        self.limit = settings.perHost
        self.gap = settings.delay or 0.0
        self.lastActive = self.pausedUntil = -math.inf

    @property
    def nextStart(self) -> float:
        return max(self.lastActive + self.gap, self.pausedUntil)

    def setPace(self, pace: Pace, settings: Settings, now: float) -> None:
        self.gap = max(pace.gap, settings.delay or 0.0)
        self.limit = pace.mostOpen(settings.perHost)
        if pace.pause:
            self.pausedUntil = max(self.pausedUntil, now + pace.pause)


class TokenBucket:
    """A rate limiter. Its whole state is the moment at which the bucket will be full again."""

    def __init__(self, rate: float | None, burst: int | None) -> None:
        self._interval = 1 / rate if rate else 0.0
        self._headroom = ((burst or 1) - 1) * self._interval
        self._fullAt = -math.inf

    @property
    def nextStart(self) -> float:
        return self._fullAt - self._headroom

    def take(self, at: float) -> None:
        if self._interval:
            # A timer that is a little late must not lower the rate.
            self._fullAt = (at if at > self._fullAt + _LATE else self._fullAt) + self._interval

    def refund(self) -> None:
        self._fullAt -= self._interval
