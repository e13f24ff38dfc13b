"""
A host's health, and what follows from it: its pace, and whether a failure is worth a retry.

Each sign of overload raises the host's *throttle level*, which halves the requests open at once and doubles the gap
between them. Good responses lower it again. Under ``--per-host auto``, what it halves is the host's `Window`.

Many failures in a row mean either that the host is down or that those URLs are bad. Requesting a page that worked
before tells which. A host that is down is waited for, and then its URLs fail without a request for a while. Bad URLs
are no longer retried. Either way, the cost is bounded.
"""

from __future__ import annotations

import math
import random
from datetime import UTC
from email.utils import parsedate_to_datetime

from walker.errors import DownloadError, HostDown
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.visit import Pace
from walker.policy.window import Window

MAX_CRAWL_DELAY = 60.0
MAX_RETRY_AFTER = 600.0
#: With a host after it, the key of the fact that says until when that host has asked to be left alone.
PAUSE_FACT = "paused until "
#: How the key begins of the fact that holds when an origin's certificate expires.
CERTIFICATE_FACT = "certificate of "

_RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})
_OVERLOAD_STATUSES = (429, 502, 503, 504)
_LONGEST_BACKOFF = 60.0
_NOTICEABLE_LATENCY = 0.02
_SMALLEST_GAP = 0.05
_HIGHEST_LEVEL = 6  # a gap of 0.8 s
_HIGHEST_LEVEL_AFTER_429 = 7  # 1.6 s, for a 429
_LEVEL_WHEN_ALWAYS_BUSY = 4  # 0.2 s
_LOSSES_OF_A_FAILING_HOST = 10
_FAILURES_OF_A_SUSPECT = 7  # more than were open together
_MUCH_QUEUED = 20
_PROOF_OF_LIFE_LASTS = 300.0
_DOWN_FOR = 60.0
_LEAST_PATIENCE, _MOST_PATIENCE = 10.0, 600.0
_PATIENCE_A_URL = 0.03
_LONGEST_RATE_WINDOW = 70.0  # most rate limits are by the minute


def isTransient(error: DownloadError) -> bool:
    if error.error is None and error.page is not None:
        return error.page.status in _RETRIED_STATUSES and not error.lasting
    return not error.lasting


def backoff(failures: int) -> float:
    """About 1 s after the first failure, and twice as long after each further one."""
    return min(2.0 ** min(failures - 1, 16), _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)


def retryAfter(page: Page | None, now: float) -> float:
    """The seconds that a 429 or a 503 asks for. A date is read by the server's own clock, if it shows it."""
    if page is None or page.status not in (429, 503):
        return 0.0
    value = page.headers.get("retry-after", "").strip()
    try:
        seconds = float(value)
    except ValueError:
        seconds = (_timestamp(value) or -math.inf) - (_timestamp(page.headers.get("date", "")) or now)
    return seconds if 0 < seconds < math.inf else 0.0


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


class HostHealth:
    """What one crawl has seen of one host."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._window = Window(settings.perHost) if settings.isPerHostAuto else None
        self.crawlDelay = 0.0
        #: For how many seconds its latency would have filled every one of the host's slots.
        self.latencyWait = 0.0
        self._level = 0.0
        self._raisedAt = -math.inf
        self._isRateLimited = self._isBusy = False
        self._firstAnswerAt: float | None = None
        self._lastAnswerAt = -math.inf
        self._failingSince: float | None = None
        self._failing: set[str] = set()
        self._lossesInARow = 0
        self._aliveUntil = -math.inf
        self._hasGivenPage = False
        #: The last URL that gave a page, in this run or an earlier one.
        self.goodURL: str | None = None
        self._downUntil = -math.inf
        self._downBecause = ("", "")

    def pace(self) -> Pace:
        level = math.ceil(self._level)
        if self._isFailing():
            # Going slower has not helped, and the queue has to end.
            level = min(level, _LEVEL_WHEN_ALWAYS_BUSY if self._isBusy else 1)
        gap = _SMALLEST_GAP * 2 ** (level - 2) if level > 1 else 0.0
        window = self._window.size if self._window else None
        # A window has been halved for the first level already.
        limit = max(1, window >> (level - 1) if window else self._settings.perHost >> level) if level else None
        return Pace(max(gap, min(self.crawlDelay, MAX_CRAWL_DELAY)), limit, window=window)

    def timed(self, seconds: float, opened: int, now: float) -> bool:
        """Note the response time of one of `opened` requests. Returns whether the pace has changed."""
        if self._window is None:
            if seconds >= _NOTICEABLE_LATENCY and self._raisedAt < 0:
                self.latencyWait += seconds / self._settings.perHost
            return False
        before = self._window.size
        self._window.answered(seconds, opened, now)
        return self._window.size != before

    def answered(self, now: float) -> bool:
        """Note an answer that is not worth another try. Returns whether the pace may have changed."""
        if self._firstAnswerAt is None:
            self._firstAnswerAt = now
        self._lastAnswerAt = now
        if self._failingSince is not None:
            self._failingSince, self._aliveUntil = None, -math.inf
            self._failing.clear()
            self._lossesInARow = 0
        if not self._level:
            return False
        self._level = max(0.0, self._level - (0.25 if self._isRateLimited else 1))
        return True

    def failed(self, url: str, error: DownloadError, startedAt: float, now: float) -> None:
        """Note a transient failure."""
        if self._failingSince is None:
            self._failingSince = now
        if len(self._failing) < _FAILURES_OF_A_SUSPECT:
            self._failing.add(url)
        status = error.page.status if error.page and not error.error else None
        overloaded = status in _OVERLOAD_STATUSES or error.error in ("timeout", "connect", "dns")
        # Requests that were open together tell of the same overload.
        if overloaded and startedAt >= self._raisedAt:
            self._isRateLimited, self._isBusy = status == 429, status is not None
            self._level = min(self._level + 1, _HIGHEST_LEVEL_AFTER_429 if self._isRateLimited else _HIGHEST_LEVEL)
            self._raisedAt, self.latencyWait = now, 0.0
            if self._window:
                self._window.overloaded()
        elif self._window and not overloaded:
            self._window.failed()

    def deservesRetry(self, failures: int, now: float) -> bool:
        return failures <= self._settings.retries and not self._isFailing() and now >= self._downUntil

    def mayBeDown(self, error: DownloadError, now: float, queued: int) -> bool:
        """Whether to ask for a page that worked, before a URL is given up."""
        if now < self._aliveUntil or now < self._downUntil:
            return False
        if self.goodURL is None:
            return error.error == "timeout" and self._isFailing()
        if error.error in ("connect", "dns") or not self._hasGivenPage:
            return True
        # A few bad pages fail in a row at the end of many a crawl, when only their retries are left.
        return len(self._failing) >= (_FAILURES_OF_A_SUSPECT if queued < _MUCH_QUEUED else 2)

    def gavePage(self, url: str) -> None:
        self.goodURL, self._hasGivenPage = url, True

    def provedAlive(self, now: float) -> None:
        self._aliveUntil = now + _PROOF_OF_LIFE_LASTS

    def isWorthWaitingFor(self, now: float, queued: int) -> bool:
        """Whether to keep waiting for a host that is down: as long as it had been up, or longer for a long queue."""
        uptime = 0.0 if self._firstAnswerAt is None else self._lastAnswerAt - self._firstAnswerAt
        least = _LONGEST_RATE_WINDOW if self._isRateLimited else _LEAST_PATIENCE
        patience = min(max(uptime, queued * _PATIENCE_A_URL, least), _MOST_PATIENCE)
        failingFor = 0.0 if self._failingSince is None else now - self._failingSince
        return self.goodURL is not None and self._settings.retries > 0 and failingFor < patience

    def lost(self) -> None:
        """Note that a URL's last try has failed."""
        self._lossesInARow += 1

    def resetThrottle(self) -> None:
        self._level = 0.0

    def markDown(self, error: DownloadError, now: float) -> None:
        self._downUntil = now + _DOWN_FOR
        self._downBecause = error.error or "timeout", f"not requested: the host is down: {error}"
        self.resetThrottle()

    def raiseIfDown(self, now: float) -> None:
        if now < self._downUntil:
            raise HostDown(*self._downBecause)

    def _isFailing(self) -> bool:
        return self._lossesInARow >= _LOSSES_OF_A_FAILING_HOST
