"""Dates, times of day and ages in a text: where they are, and what times they may mean."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
#: The English names of the months and days, whole and cut to three letters, in lower case.
DATE_WORDS = frozenset(name[:length] for name in (*_MONTHS, *_WEEKDAYS) for length in (3, None))
YEAR = re.compile(r"[12]\d{3}")

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_UNITS: dict[str, float] = {"sec": 1, "min": _MINUTE, "hou": _HOUR, "hr": _HOUR, "day": _DAY, "wee": 7 * _DAY}
_UNITS |= {"mon": 30.4 * _DAY, "yea": 365 * _DAY}
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS, 1)}
_ZONES = range(-12 * _HOUR, 14 * _HOUR + 1, 15 * _MINUTE)

_MONTH, _WEEKDAY = ("|".join(f"{name[:3]}(?:{name[3:]})?" for name in names) for names in (_MONTHS, _WEEKDAYS))
_ORDINAL = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d)(?:\.\d{1,9})?)?(?:\ ?([ap])\.?m\b)?"
_MOMENT = re.compile(
    rf"""(?<![^\W_])(?:
        (?P<age>(?P<exact>^(?=\d+\.\d\ |\d+\ sec))?  # which needs no "ago" if it is all of the text
            (?:about\ |over\ |almost\ )?(?P<count>\d{{1,3}}(?:\.\d)?|an?|one|a\ few|less\ than\ a)
            \ (?P<unit>{"|".join(_UNITS)})[a-z]{{0,5}}(?:\.?\ ago|(?(exact)$|(?!))) | just\ now)
      | (?P<stamp>20\d{{12}} | [12]\d{{9}}(?:\d{{3}})?)
      | (?:(?P<early>{_CLOCK}),?\ (?:on\ )?)? (?:(?:{_WEEKDAY}),?\ )?
        (?P<date>\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{4}} | \d{{4}}年\d\d?月\d\d?日
            | {_ORDINAL}\.?[-\ ][^\W\d]{{3,10}}[.,]?[-\ ]\d{{4}} | {_ORDINAL}\ (?:{_MONTH})\b
            | (?:{_MONTH}|sept)\.?\ {_ORDINAL}(?:,?\ \d{{4}})?(?!:\d))
        (?:(?:T|,?\ (?:at\ |\()?)(?P<late>{_CLOCK}))?
      | (?P<time>{_CLOCK})
    )(?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_DURATION = re.compile(r"(?<![\w.,])\d{1,9}[.,]\d{1,20} ?(?:[mµn]?s|(?:milli)?sec(?:ond)?s?)\b", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


class Period(NamedTuple):
    """A span of time, in seconds since the epoch."""

    start: float
    end: float

    def meets(self, other: Period, shift: float = 0) -> bool:
        return self.start + shift <= other.end and other.start <= self.end + shift


class Moment:
    """A date, a time of day, a timestamp, or an age such as "3 hours ago". It fills a text from `start` to `end`."""

    def __init__(self, match: re.Match[str]) -> None:
        self._match = match
        self.start, self.end = match.span()
        self.text = match[0]

    def event(self, readAt: Period) -> Period | None:
        """When the event happened, if this is an age. Some sites round an age, and some cut it."""
        if not self._match["age"]:
            return None
        count = (self._match["count"] or "").lower()
        if not count or " " in count:
            return Period(readAt.start - (10 if count == "a few" else 1) * _MINUTE, readAt.end)
        number, unit = float(count) if count[0].isdecimal() else 1, _UNITS.get(self._match["unit"].casefold(), 1)
        step = 0.1 if "." in count else 1
        return Period(readAt.start - (number + step) * unit, readAt.end - (number - step / 2) * unit)

    def zonesWithin(self, period: Period) -> set[int]:
        """The time zones, as seconds east of UTC, in which it may fall within a period."""
        zones = [0] if len(self._match["stamp"] or "") in (10, 13) else _ZONES
        return {zone for reading in self.readings(period.end) for zone in zones if period.meets(reading, zone)}

    def readings(self, near: float) -> list[Period]:
        """
        The times that it may mean, as if it were in UTC. What it leaves out is taken from the time `near`.

        A time of day with neither a date nor seconds has none, since it fits too many.
        """
        match = self._match
        since, length = _timeOfDay(match["early"] or match["late"] or match["time"] or "")
        if stamp := match["stamp"]:
            if len(stamp) < 14:
                return [Period(int(stamp[:10]), int(stamp[:10]) + 1)]
            starts, length = list(_timesOf([int(stamp[:4]), *map(int, re.findall("..", stamp[4:]))])), 1
        elif match["date"]:
            starts = list(_timesOf(*_daysOf(match["date"], datetime.fromtimestamp(near, UTC))))
        else:
            starts = [(near // _DAY + days) * _DAY for days in (-1, 0, 1)] if length == 1 else []
        return [Period(start + since, start + since + length) for start in starts]


def momentsIn(text: str, start: int = 0, end: int | None = None) -> list[Moment]:
    return list(map(Moment, _MOMENT.finditer(text, start, len(text) if end is None else end)))


def dayIn(text: str) -> str | None:
    """The first date in a text, in ISO 8601, if it has a year and can mean only one day."""
    date = next((match["date"] for match in _MOMENT.finditer(text) if match["date"]), "")
    name = re.search(r"[^\W\d]{3,}", date)
    if not YEAR.search(date) or (name and name[0][:3].lower() not in _MONTH_NUMBERS):
        return None
    days = set(_timesOf(*_daysOf(date, datetime.min)))
    return datetime.fromtimestamp(days.pop(), UTC).date().isoformat() if len(days) == 1 else None


def withoutMoments(text: str) -> str:
    """
    A text with a space in place of each date, time of day, age, and duration such as "0.12 s".

    Timestamps stay, since a telephone number or a product code looks the same.
    """
    if not (_DIGIT.search(text) or " ago" in (lower := text.lower()) or "just now" in lower):
        return text
    return _DURATION.sub(" ", _MOMENT.sub(lambda match: match["stamp"] or " ", text))


def _timesOf(*dates: list[int]) -> Iterator[float]:
    for fields in dates:
        with suppress(ValueError):
            yield datetime(*fields, tzinfo=UTC).timestamp()  # type: ignore[arg-type, misc]


def _daysOf(date: str, near: datetime) -> list[list[int]]:
    """Each year, month and day that a date may mean. A month's name in another language is taken for that of `near`."""
    numbers = list(map(int, re.findall(r"\d+", date)))
    if name := re.search(r"[^\W\d]{3,}", date):
        day, year, *_ = *numbers, near.year
        return [[year, _MONTH_NUMBERS.get(name[0][:3].lower(), near.month), day]]
    first, second, third = numbers
    return [numbers] if first > 99 else [[third, second, first], [third, first, second]]


def _timeOfDay(text: str) -> tuple[int, int]:
    """The seconds since midnight, and for how many it would read the same."""
    if not (clock := re.match(_CLOCK, text, re.IGNORECASE)):
        return 0, _DAY
    hour = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
    return hour * _HOUR + int(clock[2]) * _MINUTE + int(clock[3] or 0), 1 if clock[3] else _MINUTE
