"""
Dates and ages in a text, held against the time at which it was fetched.

To look like a date proves nothing. It is noise only if the clock explains both what it was and what it has become.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import unquote_plus

from walker.comparing.spans import Range, Span

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_UNITS: dict[str, float] = {"sec": 1, "min": _MINUTE, "hou": _HOUR, "hr": _HOUR, "day": _DAY, "wee": 7 * _DAY}
_UNITS |= {"mon": 30.4 * _DAY, "yea": 365 * _DAY}
_MONTHS = {name: number for number, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_ZONES = range(-12 * _HOUR, 14 * _HOUR + 1, 15 * _MINUTE)
#: The seconds by which a server's clock may be behind the start of a request, and ahead of it.
_BEHIND, _AHEAD = 5, 10
_LONGEST = 60  # characters

_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?(?:\ ?([ap])\.?m\b)?"
_MOMENT = re.compile(
    rf"""(?<![^\W_])(?:
        (?P<age>(?:about\ |over\ |almost\ )?(?P<count>\d{{1,3}}|an?|one|a\ few|less\ than\ a)
            \ (?P<unit>{"|".join(_UNITS)})[a-z]*\ ago | just\ now)
      | (?P<epoch>[12]\d{{9}})(?:\d{{3}})?
      | (?P<compact>20\d{{12}})
      | (?P<early>{_CLOCK},?\ (?:on\ )?)? (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
        (?P<date>\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{4}}
            | \d\d?(?:st|nd|rd|th|\.)?[-\ ][^\W\d]{{3,10}}[.,]?[-\ ]\d{{4}}
            | (?:{"|".join(_MONTHS)})[a-z]*\.?\ \d\d?(?:st|nd|rd|th)?,?\ \d{{4}})
        (?P<late>(?:T|,?\ (?:at\ |\()?){_CLOCK})?
    )(?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)


class Period(NamedTuple):
    """In seconds since the epoch."""

    start: float
    end: float

    def meets(self, other: Period, shift: float = 0) -> bool:
        return self.start + shift <= other.end and other.start <= self.end + shift


def movesWithTheClock(span: Span, old: str, oldAt: float, new: str, newAt: float) -> bool:
    """Whether all that differs is the time of each request, or the age of one event, as in "3 hours ago"."""

    def isExplained(was: re.Match[str], now: re.Match[str]) -> bool:
        if was["age"] or now["age"]:
            return bool(was["age"] and now["age"]) and _eventOf(was, oldAt).meets(_eventOf(now, newAt))
        earlier, later = (Period(at - _BEHIND, at + _AHEAD) for at in (oldAt, newAt))
        isLater = list(_readingsOf(was, oldAt)) != list(_readingsOf(now, newAt))
        return isLater and not _zonesOf(was, earlier).isdisjoint(_zonesOf(now, later))

    pairs = _momentsAt(span, old, new)
    return bool(pairs) and all(isExplained(*pair) for pair in pairs)


def isStamp(span: Span, old: str, oldAt: float, new: str, newAt: float) -> bool:
    """Whether all that differs is a date that now falls between the two requests, as that of a build does."""
    pairs = _momentsAt(span, old, new)
    return bool(pairs) and all(_zonesOf(now, Period(oldAt - _BEHIND, newAt + _AHEAD)) for _, now in pairs)


def _momentsAt(span: Span, old: str, new: str) -> list[tuple[re.Match[str], re.Match[str]]]:
    """Those that a span touches, before and after. There are none if anything else in it differs."""
    (was, oldRest), (now, newRest) = _split(old, span.old), _split(new, span.new)
    return list(zip(was, now, strict=True)) if len(was) == len(now) and oldRest == newRest else []


def _split(text: str, some: Range) -> tuple[list[re.Match[str]], list[str]]:
    """The moments that a range touches, and the rest of it. They may be in a URL's query."""
    pieces = text[max(0, some.start - _LONGEST) : some.start], some.of(text), text[some.end : some.end + _LONGEST]
    lead, middle, trail = map(unquote_plus, pieces)
    text, some = lead + middle + trail, Range(len(lead), len(lead) + len(middle))
    near = _MOMENT.finditer(text)
    moments = [each for each in near if each.start() <= some.end and some.start <= each.end()]
    starts, ends = [some.start, *(each.end() for each in moments)], [*(each.start() for each in moments), some.end]
    return moments, [text[start:end] for start, end in zip(starts, ends, strict=True)]


def _eventOf(age: re.Match[str], at: float) -> Period:
    """When it happened. Some sites round an age, and some cut it."""
    if not age["count"] or " " in age["count"]:
        return Period(at - (10 * _MINUTE if age["count"] == "a few" else _MINUTE) - _BEHIND, at + _AHEAD)
    count, unit = int(age["count"]) if age["count"].isdecimal() else 1, _UNITS.get(age["unit"].casefold(), 1)
    return Period(at - (count + 1) * unit - _BEHIND, at - (count - 0.5) * unit + _AHEAD)


def _zonesOf(moment: re.Match[str], period: Period) -> set[int]:
    """The time zones in which a moment falls in a period."""
    zones = [0] if moment["epoch"] else _ZONES
    return {zone for reading in _readingsOf(moment, period.end) for zone in zones if period.meets(reading, zone)}


def _readingsOf(moment: re.Match[str], near: float) -> Iterator[Period]:
    """What it may mean, as if it were in UTC."""
    if moment["epoch"]:
        yield Period(int(moment["epoch"]), int(moment["epoch"]) + 1)
    elif moment["compact"]:
        with suppress(ValueError):
            start = datetime.strptime(moment["compact"], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
            yield Period(start, start + 1)
    elif moment["date"]:
        since, length = _timeOfDay(moment["early"] or moment["late"] or "")
        for day in _daysOf(moment["date"], near):
            with suppress(ValueError):
                start = datetime(*day, tzinfo=UTC).timestamp() + since
                yield Period(start, start + length)


def _daysOf(date: str, near: float) -> list[tuple[int, int, int]]:
    """Figures may have the day or the month first. A month's name in another language is taken for that of `near`."""
    numbers = list(map(int, re.findall(r"\d+", date)))
    if name := re.search(r"[^\W\d]{3,}", date):
        return [(numbers[1], _MONTHS.get(name[0][:3].lower()) or datetime.fromtimestamp(near, UTC).month, numbers[0])]
    first, second, third = numbers
    return [(first, second, third)] if first > 99 else [(third, second, first), (third, first, second)]


def _timeOfDay(text: str) -> tuple[int, int]:
    """The seconds since midnight, and for how many it would read the same."""
    if not (clock := re.search(_CLOCK, text, re.IGNORECASE)):
        return 0, _DAY
    hour = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
    return hour * _HOUR + int(clock[2]) * _MINUTE + int(clock[3] or 0), 1 if clock[3] else _MINUTE
