"""
How a host is bearing up, and what follows from that: its pace, and whether a failure is worth another try.

Signs of overload add *strain*, which halves the requests open at once and doubles the gap between them.
Good answers take it away again. A host that fails everything is first spared retries and then, if it does not
even serve its robots.txt, closed for a while, so that a dead host costs a bounded time.
"""

from __future__ import annotations

import math
import random
from datetime import UTC
from email.utils import parsedate_to_datetime

from walker.errors import DownloadError
from walker.model.settings import Settings
from walker.model.work import Pace

MAX_CRAWL_DELAY = 60.0
MAX_RETRY_AFTER = 600.0

_RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})
_UNREACHABLE = ("connect", "dns")
_LONGEST_BACKOFF = 60.0
_SMALLEST_GAP = 0.05
_MOST_STRAIN = 6  # a gap of 0.8 s
_MOST_STRAIN_WHEN_TOLD = 7  # 1.6 s, for a 429
_STRAIN_WHEN_ALWAYS_TOLD = 5  # 0.4 s
_LOSSES_OF_A_FAILING_HOST = 10
_CLOSED_FOR = 60.0
_LEAST_PATIENCE, _MOST_PATIENCE = 10.0, 600.0


def isTransient(error: DownloadError) -> bool:
    if error.error is None and error.page is not None:
        return error.page.status in _RETRIED_STATUSES
    return not error.lasting


def backoff(failures: int) -> float:
    """About 1 s after the first failure, and twice as long after each further one."""
    return min(2.0 ** min(failures - 1, 16), _LONGEST_BACKOFF) * random.uniform(0.75, 1.25)


def retryAfter(error: DownloadError, now: float) -> float:
    """The seconds that a 429 or a 503 asks for. A date is read by the server's own clock, if it shows it."""
    if error.page is None or error.page.status not in (429, 503):
        return 0.0
    value = error.page.headers.get("retry-after", "").strip()
    try:
        seconds = float(value)
    except ValueError:
        seconds = (_timestamp(value) or -math.inf) - (_timestamp(error.page.headers.get("date", "")) or now)
    return seconds if 0 < seconds < math.inf else 0.0


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


class HostHealth:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.crawlDelay = 0.0
        self._strain = 0.0
        self._strainedAt = -math.inf
        self._told = False
        self._firstAnswerAt: float | None = None
        self._lastAnswerAt = -math.inf
        self._failingSince: float | None = None
        self._lossesInARow = 0
        self._closedUntil = -math.inf
        self._closedBecause = ""

    def pace(self, pause: float = 0.0) -> Pace:
        strain = math.ceil(self._strain)
        if self._isFailing():
            # Going slower has not helped, and the queue has to end.
            strain = min(strain, _STRAIN_WHEN_ALWAYS_TOLD if self._told else 1)
        gap = _SMALLEST_GAP * 2 ** (strain - 2) if strain > 1 else 0.0
        limit = max(1, self._settings.perHost >> strain) if strain else None
        return Pace(max(gap, min(self.crawlDelay, MAX_CRAWL_DELAY)), limit, pause)

    def answered(self, now: float) -> bool:
        """Note an answer that is not worth another try. Returns whether the pace may have changed."""
        if self._firstAnswerAt is None:
            self._firstAnswerAt = now
        self._lastAnswerAt = now
        self._failingSince = None
        self._lossesInARow = 0
        if not self._strain:
            return False
        self._strain = max(0.0, self._strain - (0.25 if self._told else 1))
        return True

    def failed(self, error: DownloadError, startedAt: float, now: float) -> float:
        """Note a transient failure. Returns the seconds for which to pause the host."""
        if self._failingSince is None:
            self._failingSince = now
        status = error.page.status if error.page and not error.error else None
        overloaded = status in (429, 503) or error.error == "timeout" or self.isOutage(error, now)
        # Requests that were open together tell of the same overload.
        if overloaded and startedAt >= self._strainedAt:
            self._told = status == 429
            self._strain = min(self._strain + 1, _MOST_STRAIN_WHEN_TOLD if self._told else _MOST_STRAIN)
            self._strainedAt = now
        pause = retryAfter(error, now)
        if pause > MAX_RETRY_AFTER:
            self.close(f"the host asked for a pause of {pause:,.0f} s", now, pause)
            return 0.0
        return pause

    def isOutage(self, error: DownloadError, now: float) -> bool:
        """Whether a host that was answering cannot be reached. It is waited for as long as it had been up."""
        if error.error not in _UNREACHABLE or self._firstAnswerAt is None or self._failingSince is None:
            return False
        patience = min(max(self._lastAnswerAt - self._firstAnswerAt, _LEAST_PATIENCE), _MOST_PATIENCE)
        return now - self._failingSince < patience

    def deservesRetry(self, failures: int, now: float) -> bool:
        return failures <= self._settings.retries and not self._isFailing() and not self.whyClosed(now)

    def lost(self, error: DownloadError) -> bool:
        """Note that a URL's last try failed. Returns whether it is time to ask if the host is alive at all."""
        self._lossesInARow += 1
        return error.error == "timeout" and self._lossesInARow % _LOSSES_OF_A_FAILING_HOST == 0

    def close(self, reason: str, now: float, seconds: float = _CLOSED_FOR) -> None:
        self._closedUntil, self._closedBecause = now + seconds, reason
        self._strain = 0.0

    def whyClosed(self, now: float) -> str | None:
        return self._closedBecause if now < self._closedUntil else None

    def _isFailing(self) -> bool:
        return self._lossesInARow >= _LOSSES_OF_A_FAILING_HOST
