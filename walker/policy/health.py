"""
How a host is bearing up, and what follows from that: its pace, and whether a failure is worth another try.

Signs of overload add *strain*, which halves the requests open at once and doubles the gap between them.
Good answers take it away again.

Many failures in a row mean either that the host is down or that those URLs are bad. A page that worked before
tells which. A host that is down is waited for, and then closed for a while; bad URLs are spared retries. Either
way, the cost is bounded.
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
_OVERLOAD_STATUSES = (429, 502, 503, 504)
_LONGEST_BACKOFF = 60.0
_SMALLEST_GAP = 0.05
_MOST_STRAIN = 6  # a gap of 0.8 s
_MOST_STRAIN_WHEN_TOLD = 7  # 1.6 s, for a 429
_STRAIN_WHEN_ALWAYS_BUSY = 4  # 0.2 s
_LOSSES_OF_A_FAILING_HOST = 10
_FAILURES_OF_A_SUSPECT = 7  # more than were open together
_MUCH_QUEUED = 20
_PROOF_OF_LIFE_LASTS = 300.0
_CLOSED_FOR = 60.0
_LEAST_PATIENCE, _MOST_PATIENCE = 10.0, 600.0
_PATIENCE_A_URL = 0.03
_LONGEST_RATE_WINDOW = 70.0  # most rate limits are by the minute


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
        self._told = self._isBusy = False
        self._firstAnswerAt: float | None = None
        self._lastAnswerAt = -math.inf
        self._failingSince: float | None = None
        self._failing: set[str] = set()
        self._lossesInARow = 0
        self._aliveUntil = -math.inf
        self._hasGivenPage = False
        #: The last URL that gave a page, in this run or an earlier one.
        self.goodURL: str | None = None
        self.pausedUntil = -math.inf
        self._closedUntil = -math.inf
        self._closedBecause = ("", "")

    def pace(self, pause: float = 0.0) -> Pace:
        strain = math.ceil(self._strain)
        if self._isFailing():
            # Going slower has not helped, and the queue has to end.
            strain = min(strain, _STRAIN_WHEN_ALWAYS_BUSY if self._isBusy else 1)
        gap = _SMALLEST_GAP * 2 ** (strain - 2) if strain > 1 else 0.0
        limit = max(1, self._settings.perHost >> strain) if strain else None
        return Pace(max(gap, min(self.crawlDelay, MAX_CRAWL_DELAY)), limit, pause)

    def answered(self, now: float) -> bool:
        """Note an answer that is not worth another try. Returns whether the pace may have changed."""
        if self._firstAnswerAt is None:
            self._firstAnswerAt = now
        self._lastAnswerAt = now
        if self._failingSince is not None:
            self._failingSince, self._aliveUntil = None, -math.inf
            self._failing.clear()
            self._lossesInARow = 0
        if not self._strain:
            return False
        self._strain = max(0.0, self._strain - (0.25 if self._told else 1))
        return True

    def failed(self, url: str, error: DownloadError, startedAt: float, now: float) -> float:
        """Note a transient failure. Returns the seconds for which to pause the host."""
        if self._failingSince is None:
            self._failingSince = now
        if len(self._failing) < _FAILURES_OF_A_SUSPECT:
            self._failing.add(url)
        status = error.page.status if error.page and not error.error else None
        overloaded = status in _OVERLOAD_STATUSES or error.error in ("timeout", "connect", "dns")
        # Requests that were open together tell of the same overload.
        if overloaded and startedAt >= self._strainedAt:
            self._told, self._isBusy = status == 429, status is not None
            self._strain = min(self._strain + 1, _MOST_STRAIN_WHEN_TOLD if self._told else _MOST_STRAIN)
            self._strainedAt = now
        pause = retryAfter(error, now)
        if pause > MAX_RETRY_AFTER:
            self.close(f"the host asked for a pause of {pause:,.0f} s", now, pause)
            return 0.0
        self.pausedUntil = max(self.pausedUntil, now + pause)
        return pause

    def deservesRetry(self, failures: int, now: float) -> bool:
        return failures <= self._settings.retries and not self._isFailing() and not self.whyClosed(now)

    def mayBeDown(self, error: DownloadError, now: float, queued: int) -> bool:
        """Whether to ask for a page that worked, before a URL is given up."""
        if now < self._aliveUntil or self.whyClosed(now):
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
        """A host that is down is waited for as long as it had been up, and longer if much is at stake."""
        uptime = 0.0 if self._firstAnswerAt is None else self._lastAnswerAt - self._firstAnswerAt
        least = _LONGEST_RATE_WINDOW if self._told else _LEAST_PATIENCE
        patience = min(max(uptime, queued * _PATIENCE_A_URL, least), _MOST_PATIENCE)
        failingFor = 0.0 if self._failingSince is None else now - self._failingSince
        return self.goodURL is not None and self._settings.retries > 0 and failingFor < patience

    def lost(self) -> None:
        """Note that a URL's last try has failed."""
        self._lossesInARow += 1

    def close(self, reason: str, now: float, seconds: float = _CLOSED_FOR, error: str = "timeout") -> None:
        self._closedUntil, self._closedBecause = now + seconds, (error, f"not requested: {reason}")
        self._strain = 0.0

    def whyClosed(self, now: float) -> DownloadError | None:
        return DownloadError(*self._closedBecause) if now < self._closedUntil else None

    def _isFailing(self) -> bool:
        return self._lossesInARow >= _LOSSES_OF_A_FAILING_HOST
