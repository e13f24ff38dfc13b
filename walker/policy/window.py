"""
``--per-host auto``: how many requests a host can have open without queueing them.

Answers are counted in *rounds* of about one response time, or longer where pages differ much in cost. The *baseline*
is the lowest mean response time of a round. By Little's law, a round's answers a second times the baseline is how many
requests the host was serving at once, and any more were waiting. The window is kept at one and a half times that. So
it grows while response times hold, and settles a little above what the host can serve, as in TCP Vegas and BBR.

* *Slow start.* Until response times first rise, each quick answer adds one, which doubles the window in a round.
* *Probes.* A baseline can be out of date, or have been measured in a queue. So while response times are high, the
  window is cut now and then, and the baseline is measured again.
* *Errors.* Some hosts refuse requests without ever slowing down. Overload halves the window, and from then on it
  grows by one every few rounds.
"""

from __future__ import annotations

import math

_START = 4
_HEADROOM = 1.5
_SPARE = 1.5  # requests
_RISEN = 1.25  # times the baseline
_JITTER = 0.002  # seconds
_ANSWERS_A_ROUND, _MOST_ANSWERS_A_ROUND = 12, 50
_PRECISION = 0.1  # the standard error of a round's mean, as a share of it
_ROUNDS_BETWEEN_PROBES = 20
_GROWTH_AFTER_OVERLOAD = 0.25  # a round
_FAILURES_OF_OVERLOAD = 3  # in a round


class Window:
    """One host's limit on open requests, from 1 to `ceiling`."""

    def __init__(self, ceiling: int) -> None:
        self.size = _START
        self._ceiling = ceiling
        self._cap = float(ceiling)
        self._isStarting = True
        self._hasHalved = False  # in this round
        self._baseline = math.inf
        self._roundsToProbe = 1
        # During a probe: the rounds that are left of it, and the size to go back to.
        self._probeRounds = self._sizeBeforeProbe = 0
        self._roundBegan: float | None = None
        self._answers = self._failures = self._mostOpened = 0
        self._waited = self._squares = 0.0

    def answered(self, seconds: float, opened: int, now: float) -> None:
        """Note an answer that took `seconds`, and was one of `opened` open requests."""
        self._mostOpened = max(self._mostOpened, opened)
        if self._roundBegan is None:
            self._roundBegan = now - seconds
        self._answers += 1
        self._waited += seconds
        self._squares += seconds * seconds
        mean, length = self._waited / self._answers, now - self._roundBegan
        usual = mean if self._baseline == math.inf else self._baseline
        # A window that is not used, as under a delay, has not been shown to be safe.
        if self._isStarting and seconds <= _RISEN * usual + _JITTER and self.size < 2 * self._mostOpened:
            self._resize(self.size + 1)
        if self._answers >= _ANSWERS_A_ROUND and length >= max(mean, _JITTER):
            error = math.sqrt(max(0.0, self._squares / self._answers - mean * mean) / self._answers)
            if error <= _PRECISION * mean or self._answers >= _MOST_ANSWERS_A_ROUND or self._probeRounds > 1:
                self._endRound(mean, error, self._answers / length)
                self._roundBegan, self._answers, self._failures = now, 0, 0
                self._waited = self._squares = 0.0

    def failed(self) -> None:
        """Note a failure that may be the page's fault. Several together are the host's."""
        self._failures += 1
        if self._failures == _FAILURES_OF_OVERLOAD:
            self.overloaded()

    def overloaded(self) -> None:
        if not self._hasHalved:
            self._hasHalved, self._isStarting, self._probeRounds = True, False, 0
            self._cap = max(1, self.size / 2)
            self._resize(self._cap)

    def _endRound(self, mean: float, error: float, rate: float) -> None:
        self._hasHalved = False
        self._cap = min(self._cap + _GROWTH_AFTER_OVERLOAD, self._ceiling)
        if self._probeRounds:
            # The first round of a probe only empties the host's queue.
            self._probeRounds -= 1
            if not self._probeRounds:
                self._baseline = mean if mean > _RISEN * self._baseline else min(self._baseline, mean)
                self._resize(self._sizeBeforeProbe)
            return
        self._baseline = mean if self.size == 1 else min(self._baseline, mean)
        fitting = _HEADROOM * rate * self._baseline + _SPARE
        if mean - 2 * error <= _RISEN * self._baseline + _JITTER:
            self._resize(max(self.size, fitting))
            return
        self._isStarting = False
        self._resize(fitting)
        self._roundsToProbe -= 1
        if not self._roundsToProbe:
            isFirst = not self._sizeBeforeProbe  # slow start overshoots
            self._roundsToProbe, self._probeRounds, self._sizeBeforeProbe = _ROUNDS_BETWEEN_PROBES, 2, self.size
            self._resize(self.size / (3 if isFirst else 2))

    def _resize(self, size: float) -> None:
        self.size = max(1, int(min(size, self._cap)))
