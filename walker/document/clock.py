"""The differences between two versions of a page that only show the passing of time."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right

from walker.document.alignment import Part, byLine
from walker.document.dates import Moment, Period, momentsIn

_LONGEST_MOMENT = 60  # characters
#: The seconds by which a server's clock may be behind the start of a request, and ahead of it.
_BEHIND, _AHEAD = 5, 10
_BEFORE_A_BUILD = re.compile(
    r"(?i)(?:buil[dt]|generated|rendered|updated|modified|lastmod|as of|aktualis|actualiz|mise? à jour|更新)\D{,20}$"
)
_TIMING = re.compile(r"(?i)(?:generated|rendered|served) in (?:about )?(?=[\d.,]+ ?(?:m?s|(?:milli)?seconds?)\b)")


class Clock:
    """The times of the requests for two versions, in seconds since the epoch."""

    def __init__(self, earlier: float, later: float) -> None:
        self._earlier, self._later = (Period(time - _BEHIND, time + _AHEAD) for time in (earlier, later))

    def explainedIn(self, old: list[Part], new: list[Part]) -> list[Part]:
        """The words of an old run, and of the run that replaced it, that differ only because of those times."""
        if _isTiming(old) and _isTiming(new):
            return old + new
        was, now = _momentsAt(old), _momentsAt(new)
        explained = []
        for (earlier, ours), (later, theirs) in zip(was, now, strict=True) if len(was) == len(now) else ():
            if _around(earlier, ours) == _around(later, theirs) and self._explains(earlier, later, theirs[0].line.text):
                explained += ours + theirs
        return explained

    def _explains(self, was: Moment, now: Moment, line: str) -> bool:
        """Whether both give the age of one event, or the time of their request in one zone, or the time of a build."""
        earlier, later = self._earlier, self._later
        if (event := was.event(earlier)) and (other := now.event(later)):
            return event.meets(other)
        if was.text == now.text:
            return False
        isBuild = _BEFORE_A_BUILD.search(line, max(0, now.start - _LONGEST_MOMENT), now.start)
        if isBuild and now.zonesWithin(Period(earlier.start, later.end)):
            return True
        return not was.zonesWithin(earlier).isdisjoint(now.zonesWithin(later))


def _isTiming(run: list[Part]) -> bool:
    """Whether a run is the one word that says how long the request took."""
    text, start = run[0].line.text, run[0].start
    timings = _TIMING.finditer(text, max(0, start - _LONGEST_MOMENT), start + _LONGEST_MOMENT)
    return len(run) == 1 and any(timing.end() == start for timing in timings)


def _momentsAt(run: list[Part]) -> list[tuple[Moment, list[Part]]]:
    """The moments that a run of words touches, each with those words."""
    found = []
    for words in byLine(run):
        starts, ends = [word.start for word in words], [word.end for word in words]
        text = words[0].line.text + " ago" * words[0].line.isDated
        for moment in momentsIn(text, max(0, starts[0] - _LONGEST_MOMENT), ends[-1] + _LONGEST_MOMENT):
            if touched := words[bisect_right(ends, moment.start) : bisect_left(starts, moment.end)]:
                found.append((moment, touched))
    return found


def _around(moment: Moment, words: list[Part]) -> tuple[str, str]:
    """What some words have before and after a moment, such as brackets."""
    text = words[0].line.text
    return text[words[0].start : moment.start], text[moment.end : words[-1].end]
