"""
The edits between two versions of a page, and which of them are noise.

Noise is known by evidence alone: a version may come with *rechecks*, which are the same page fetched again at once.
Words that differ in a recheck are volatile, and an edit that touches nothing else is noise. So is what the
clock explains, such as the time of the request in both versions.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from walker.comparing import clocks
from walker.comparing.facets import ADDRESSES, Facets, comparable
from walker.comparing.regions import OWN
from walker.comparing.spans import PART_OF_URL, WORD, Range, Span, joined, spansBetween

#: So many pages must agree before what was seen in a place is believed of that place on other pages.
SAMPLES = 5

#: In a recheck, beside its facets: the names of the regions that were wholly different.
REGIONS = "regions"

_CONTEXT = 40  # characters shown on each side of an edit
_NEAR = 16  # edits with no more characters than this between them are shown as one
_TIME = re.compile(r"\d:\d\d")
_SECONDS = re.compile(r"(?<![0-9:])([0-2]?[0-9]):([0-5][0-9]):([0-5][0-9])")
_SLACK = 5  # seconds between a request and the time that its answer gives
_PART_OF_DATE = re.compile(
    r"\W*(?:\d[-\d/.]*(?:st|nd|rd|th)?|[ap]\.?m|at|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\W*",
    re.IGNORECASE,
)


class Version(NamedTuple):
    """One version of a page."""

    facets: Facets
    #: For each recheck, the facets in which it differed.
    rechecks: Sequence[Facets] = ()
    fetchedAt: float | None = None


@dataclass(frozen=True, slots=True)
class Edit:
    """One change to a page: `old` gave way to `new`, between the words `lead` and `trail`."""

    #: The facet, such as ``title``, ``text`` or ``link``.
    what: str
    old: str
    new: str
    lead: str = ""
    trail: str = ""
    #: The words beside it, by which the same place is known on other pages.
    place: tuple[str, ...] = field(default=(), compare=False)
    #: The first line of the page that it touches.
    line: str = field(default="", compare=False)
    #: Whether it only moves a date to some time between the two versions.
    isStamp: bool = field(default=False, compare=False)

    @property
    def before(self) -> str:
        return self.lead + self.old + self.trail

    @property
    def after(self) -> str:
        return self.lead + self.new + self.trail

    def asJSON(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("what", "before", "after", "old", "new")}


class Comparison:
    """How one facet differs. `noise` has the spans that the rechecks explain, and `real` has the rest."""

    def __init__(self, what: str, old: Version, new: Version) -> None:
        self.what = what
        self._old, self._new = "\n".join(old.facets[what]), "\n".join(new.facets[what])
        self._word = PART_OF_URL if what in ADDRESSES else WORD
        self._times = (old.fetchedAt, new.fetchedAt)
        self._hasShrunk = len(old.facets[what]) > len(new.facets[what])
        wasVolatile, isVolatile = self._volatileIn(self._old, old), self._volatileIn(self._new, new)
        self.noise: list[Span] = []
        self.real: list[Span] = []
        spans = list(spansBetween(self._old, self._new, self._word))
        for span in spans:
            if _isTimeOfRequest(span.old.of(self._old), old, span.new.of(self._new), new):
                isVolatile = isVolatile or bytearray(len(self._new) + 1)
                word = next(each for each in self._word.finditer(self._new, *span.new) if _SECONDS.search(each[0]))
                start, end = _withItsDate(self._new, Range(*word.span()))
                isVolatile[start:end] = b"\1" * (end - start)
        for span in spans:
            isNoise = self._isNoise(span, wasVolatile, isVolatile) or self._byTheClock(clocks.movesWithTheClock, span)
            (self.noise if isNoise else self.real).append(span)

    def placeOf(self, span: Span) -> tuple[str, ...]:
        """The words on each side of a span, in its line. For a span that fills its line, the line before."""
        lead, trail = _lineAround(self._new, span.new, 200)
        if self.what in ADDRESSES:
            return self.what, "".join(self._word.findall(lead)[-2:])
        words = [*self._word.findall(lead)[-1:], "*", *self._word.findall(trail)[:1]]
        above = self._new[max(0, span.new.start - 200) : span.new.start].rstrip("\n").rpartition("\n")[2]
        return self.what, *(words if len(words) > 1 else [above, "\n*"])

    def isOfNumbers(self, span: Span) -> bool:
        """Whether nothing but digits has changed."""
        return re.sub(r"\d+", "0", span.old.of(self._old)) == re.sub(r"\d+", "0", span.new.of(self._new))

    def edits(self, spans: Sequence[Span]) -> Iterator[Edit]:
        """`spans`, as a reader would have them: a field or a link whole, and text with some words around it."""
        if self.what == "text":
            yield from map(self._inContext, self._joinedWhereNear(spans))
        elif spans and self.what in ("title", "description"):
            whole = joined(spans[0], spans[-1])
            yield self._inContext(whole, max(len(self._old), len(self._new)))
        elif self.what == "link":
            yield from self._wholeLinks(spans)
        elif spans:
            old, new = self._old.replace("\n", ", "), self._new.replace("\n", ", ")
            yield Edit(self.what, old, new, place=self.placeOf(spans[0]))

    def _volatileIn(self, text: str, version: Version) -> bytearray:
        """A flag for each character, and one past the end. It is empty if none is volatile."""
        rechecks = ["\n".join(recheck[self.what]) for recheck in version.rechecks if self.what in recheck]
        flags = bytearray(len(text) + 1 if rechecks else 0)
        for recheck in rechecks:
            for span in spansBetween(text, recheck, self._word):
                start, end = _withItsDate(text, span.old) if _TIME.search(span.old.of(text)) else span.old
                end = max(end, start + 1) if not text[start : start + 1].strip() else end
                flags[start:end] = b"\1" * (end - start)
        return _withWholePassages(text, flags) if flags and self.what == "text" else flags

    def _isNoise(self, span: Span, wasVolatile: bytearray, isVolatile: bytearray) -> bool:
        old, new = span.old.of(self._old), span.new.of(self._new)
        # Lines that were deleted next to a clock are in the same span as the clock.
        hasLost = self._hasShrunk and len(old.splitlines()) > len(new.splitlines())
        hasGained = not self._hasShrunk and len(new.splitlines()) > len(old.splitlines())
        isNew, isOld = self._covers(isVolatile, self._new, span.new), self._covers(wasVolatile, self._old, span.old)
        return (isNew and (isOld or not hasLost)) or (isOld and not hasGained and not (isVolatile and new))

    def _byTheClock(self, test: Callable[[Span, str, float, str, float], bool], span: Span) -> bool:
        oldAt, newAt = self._times
        return oldAt is not None and newAt is not None and test(span, self._old, oldAt, self._new, newAt)

    def _covers(self, flags: bytearray, text: str, some: Range) -> bool:
        if some.start == some.end:
            return any(flags[max(0, some.start - 2) : some.start + 2])
        return bool(flags) and all(flags[word.start()] for word in self._word.finditer(text, *some))

    def _joinedWhereNear(self, spans: Sequence[Span]) -> list[Span]:
        found: list[Span] = []
        for span in spans:
            found.append(joined(found.pop(), span) if found and self._areNear(found[-1], span) else span)
        return found

    def _areNear(self, first: Span, second: Span) -> bool:
        """Whether a few unchanged words of one line are all that parts them."""
        if second.new.start - first.new.end > _NEAR:
            return False
        old, new = self._old[first.old.end : second.old.start], self._new[first.new.end : second.new.start]
        return old.split() == new.split() and not ("\n" in old and "\n" in new)

    def _inContext(self, span: Span, shown: int = _CONTEXT) -> Edit:
        old, new = span.old.of(self._old).strip(), span.new.of(self._new).strip()
        text, some = (self._new, span.new) if new else (self._old, span.old)
        lead, trail = _lineAround(text, some, 1000)
        line = (lead + some.of(text) + trail).strip().partition("\n")[0]
        if len(lead) > shown:
            lead = "…" + re.sub(r"^\S{,20} ", " ", lead[-shown:])
        if len(trail) > shown:
            trail = re.sub(r" \S{,20}$", " ", trail[:shown]) + "…"
        return Edit(self.what, old, new, lead, trail, self.placeOf(span), line, self._byTheClock(clocks.isStamp, span))

    def _wholeLinks(self, spans: Sequence[Span]) -> Iterator[Edit]:
        """A link that has only moved is no change."""
        old, new = set(self._old.split("\n")), set(self._new.split("\n"))
        done = (-1, -1)
        for span in spans:
            if span.old.end <= done[0] and span.new.end <= done[1]:
                continue  # it is another change in the same URL
            done = _endOfLine(self._old, span.old.end), _endOfLine(self._new, span.new.end)
            place = self.placeOf(span)
            gone = [url for url in _linesAt(self._old, span.old) if url not in new]
            come = [url for url in _linesAt(self._new, span.new) if url not in old]
            new.update(gone)
            old.update(come)
            yield from (Edit("link", url, "", place=place) for url in gone if url)
            yield from (Edit("link", "", url, place=place) for url in come if url)


def compare(old: Version, new: Version) -> list[Comparison]:
    """One for each facet that differs."""
    names = comparable(old.facets, new.facets)
    return [Comparison(name, old, new) for name in names if old.facets[name] != new.facets[name]]


def sharedRegionsIn(rechecks: Sequence[Facets]) -> set[str]:
    """The regions that were noise on one page, and that other pages may have too."""
    return {name for recheck in rechecks for name in recheck.get(REGIONS, ()) if not name.startswith(OWN)}


def _lineAround(text: str, some: Range, most: int) -> tuple[str, str]:
    """What comes before and after in the same lines, up to `most` characters of each."""
    lead, trail = text[max(0, some.start - most) : some.start], text[some.end : some.end + most]
    return lead.rpartition("\n")[2], trail.partition("\n")[0]


def _linesAt(text: str, some: Range) -> list[str]:
    return text[text.rfind("\n", 0, some.start) + 1 : _endOfLine(text, some.end)].split("\n")


def _endOfLine(text: str, position: int) -> int:
    end = text.find("\n", position)
    return end if end >= 0 else len(text)


def _isTimeOfRequest(before: str, old: Version, after: str, new: Version) -> bool:
    """Whether both texts give the time at which they were fetched, in one time zone. A cached clock does not tick."""
    first, second = _SECONDS.search(before), _SECONDS.search(after)
    if not (first and second and old.fetchedAt and new.fetchedAt):
        return False
    zones = [
        (int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3]) - at + _SLACK) % 43200
        for time, at in ((first, old.fetchedAt), (second, new.fetchedAt))
    ]
    return zones[0] // 900 == zones[1] // 900 and all(zone % 900 <= 2 * _SLACK for zone in zones)


def _withWholePassages(text: str, flags: bytearray) -> bytearray:
    """Where one passage stands in for another, as a random quotation does, the words they share are chance."""
    for line in re.finditer(".+", text):
        if any(flags[line.start() : line.end()]):
            words = list(WORD.finditer(text, *line.span()))
            if sum(flags[word.start()] and not re.search(r"\d", word[0]) for word in words) * 2 >= len(words):
                flags[line.start() : line.end()] = b"\1" * len(line[0])
    return flags


def _withItsDate(text: str, time: Range) -> Range:
    """A clock that has been seen to tick takes its date along, though that is the same in a recheck."""
    lead, trail = _lineAround(text, time, 50)
    start, end = time
    for word in reversed(list(WORD.finditer(lead))):
        if not _PART_OF_DATE.fullmatch(word[0]):
            break
        start = time.start - len(lead) + word.start()
    for word in WORD.finditer(trail):
        if not _PART_OF_DATE.fullmatch(word[0]):
            break
        end = time.end + word.end()
    return Range(start, end)
