"""
Noise: the parts of a page that differ although nobody has edited it.

It is known by evidence alone. A *recheck* is the same page fetched again at once, and `observe` notes the smallest
parts that differ in it. Those *marks* hold for that page only. It also notes *patterns*, by which the same noise is
known in another version of the page, or on another page once enough pages have shown it.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import ne
from typing import Any, TypeAlias

from rapidfuzz import fuzz, process

from walker._util.jsontext import pack, unpack
from walker.document.alignment import hunksBetween
from walker.document.dates import momentsIn
from walker.document.versions import ADDRESSES, Line, Version, wordsIn

#: So many pages must show a pattern before it is believed of other pages.
SAMPLES = 5
#: The most lines that go with one link of a list, such as a price and a button.
LARGEST_CARD = 8

#: A kind, a facet, and then what the kind needs:
#:
#: - ``slot``: some words between these neighbours
#: - ``line``: this line under this heading, as one of a pool of quotations
#: - ``region``: all the lines of one style under one heading, with their count or None
#: - ``length``: the count of the lines in such a region
#: - ``order``: the order of the lines in such a region
#: - ``place``: all the lines in one place. Only files of format 10 have this.
Pattern: TypeAlias = tuple[Any, ...]

_DIGIT, _TOKEN = re.compile(r"\d"), re.compile(r"(?=\D*\d)[\w+/=-]{8}")
_MOST_PAIRS, _MOST_LABELS = 10_000, 500


@dataclass
class Mark:
    """The words of a line that were seen to differ, by their numbers, and whether their count did too."""

    words: set[int] = field(default_factory=set)
    isElastic: bool = False


@dataclass
class Evidence:
    """What the rechecks of one page showed."""

    #: By facet, and then by the `keysOf` its lines.
    marks: dict[str, dict[tuple[str, int], Mark]] = field(default_factory=dict)
    #: Each pattern, and whether it may be believed of other pages.
    patterns: dict[Pattern, bool] = field(default_factory=dict)

    @property
    def shared(self) -> list[Pattern]:
        return [pattern for pattern, isShared in self.patterns.items() if isShared]

    def packed(self) -> str:
        """As JSON. Lines are named by their text, so that it still holds when the page is read by a later reader."""
        marks = [
            [what, *key, sorted(mark.words), mark.isElastic]
            for what, marked in self.marks.items()
            for key, mark in marked.items()
        ]
        return pack([{"marks": marks, "patterns": list(self.patterns.items())}])

    @classmethod
    def unpacked(cls, packed: str, read: Callable[[], Version]) -> Evidence:
        """The reverse of `packed`. Format 10 kept the rechecks themselves, which are compared with `read()`."""
        rechecks = unpack(packed)
        if "marks" not in rechecks[0]:
            version = {what: [Line(line.text, isMain=line.isMain) for line in lines] for what, lines in read().items()}
            evidence = observe(version, [{what: list(map(Line, each[what])) for what in each} for each in rechecks])
            for name in (name for each in rechecks for name in each.get("regions", ())):
                evidence.patterns["place", "text", name] = True
            return evidence
        evidence = cls(patterns={tuple(pattern): isShared for pattern, isShared in rechecks[0]["patterns"]})
        for what, text, repeat, words, isElastic in rechecks[0]["marks"]:
            evidence.marks.setdefault(what, {})[text, repeat] = Mark(set(words), isElastic)
        return evidence


class SiteNoise:
    """The patterns that enough of a site's pages have shown."""

    def __init__(self) -> None:
        self.patterns: set[Pattern] = set()
        self._pages: Counter[Pattern] = Counter()

    def learn(self, patterns: Iterable[Pattern]) -> None:
        """Take note of one page's patterns."""
        for pattern in patterns:
            self._pages[pattern] += 1
            # A length hides nothing by itself, and only a crawl's first few pages may see a list grow.
            if pattern[0] == "length" or self._pages[pattern] >= SAMPLES:
                self.patterns.add(pattern)


def keysOf(lines: Iterable[Line]) -> Iterator[tuple[str, int]]:
    """Each line's text, and how many lines before it have the same."""
    seen: Counter[str] = Counter()
    for line in lines:
        yield line.text, seen[line.text]
        seen[line.text] += 1


def regionsOf(lines: Sequence[Line]) -> dict[tuple[str, bool, str], list[int]]:
    """The numbers of the lines of each style under each heading."""
    regions = defaultdict(list)
    for number, line in enumerate(lines):
        regions[line.region].append(number)
    return regions


def slotOf(what: str, line: Line, words: Sequence[str], run: range) -> tuple[Pattern, bool]:
    """
    The pattern of a run of a line's words, and whether another page's evidence may speak for it.

    In content it may only for a token, since a figure that is live on one page may be a price on the next.
    """
    inside, isAddress = words[run.start : run.stop], what in ADDRESSES
    lead = words[max(0, run.start - 1 - isAddress) : run.start]
    trail = () if isAddress else words[run.stop : run.stop + 1]
    figures = len(inside) if all(map(_DIGIT.search, inside)) else None
    isShared = all(map(_TOKEN.match, inside)) or not (line.isMain or isAddress)
    return ("slot", what, "".join(lead), "".join(trail), figures), isShared and bool(inside and (lead or trail))


def observe(version: Version, rechecks: Sequence[Version]) -> Evidence:
    """Compare a page with its rechecks."""
    evidence = Evidence()
    labels = {line.label for each in (version, *rechecks) for line in each.get("link", ())[:_MOST_LABELS]} - {""}
    for what, lines in version.items():
        others = [each[what] for each in rechecks if each.get(what, lines) != lines]
        if marks := _Observer(what, lines, labels, evidence.patterns).observe(others):
            evidence.marks[what] = {key: marks[number] for number, key in enumerate(keysOf(lines)) if number in marks}
        for other in others[-1:]:  # for the patterns of what only the rechecks have
            _Observer(what, other, labels, evidence.patterns).observe(
                [each for each in (lines, *others) if each != other]
            )
    return evidence


class _Observer:
    """The comparison of one facet of a page with its rechecks. It adds what it finds to `patterns`."""

    def __init__(self, what: str, lines: list[Line], labels: set[str], patterns: dict[Pattern, bool]) -> None:
        self._what, self._lines, self._labels, self._patterns = what, lines, labels, patterns
        self._marks: defaultdict[int, Mark] = defaultdict(Mark)
        #: The numbers of the lines that are noise from end to end.
        self._whole: set[int] = set()

    def observe(self, rechecks: list[list[Line]]) -> dict[int, Mark]:
        for recheck in rechecks:
            # A heading that is itself noise begins no section.
            steady = {line.section for line in self._lines} & {line.section for line in recheck}
            ours, theirs = (regionsOf(list(_withSections(lines, steady))) for lines in (self._lines, recheck))
            for name, numbers in ours.items():
                self._compareRegion(numbers, [recheck[number] for number in theirs.get(name, ())])
        if self._whole and self._what == "text":
            self._noteRegions()
        return self._marks

    def _compareRegion(self, numbers: list[int], others: list[Line]) -> None:
        first = self._lines[numbers[0]]
        ours, theirs = [self._lines[number].text for number in numbers], [line.text for line in others]
        if ours == theirs:
            return
        if len(ours) != len(theirs):
            self._patterns["length", self._what, *first.region] = True
        hunks, kept = hunksBetween(ours, theirs), set(theirs)
        if first.isLink and len(ours) == len(theirs) and sorted(ours) != sorted(theirs):
            # A list of links that slides along, as a history does, has another link in each position.
            hunks = [(range(at, at + 1), range(at, at + 1)) for at, text in enumerate(ours) if text != theirs[at]]
            kept = set()
        surplus = Counter(ours) - Counter(theirs)
        for gone, come in hunks:
            for at, other in zip(gone, _counterparts(ours, gone, others, come), strict=True):
                if ours[at] in kept and not surplus[ours[at]]:
                    self._patterns["order", self._what, *first.region] = not first.isMain
                else:
                    self._compareLine(numbers[at], other)

    def _compareLine(self, number: int, other: Line | None) -> None:
        line = self._lines[number]
        if other is None or line.label != other.label or (line.isLink and line.url != other.url):
            self._markWhole(number)
            return
        matches = wordsIn(self._what, line.text)
        ours, theirs = [word[0] for word in matches], [word[0] for word in wordsIn(self._what, other.text)]
        if not (hunks := hunksBetween(ours, theirs)):
            return
        runs, mark = [gone for gone, _ in hunks], self._marks[number]
        isOfWords = not all(_DIGIT.search(ours[at]) for run in runs for at in run)
        if isOfWords and len(runs) > 1 and self._what not in ADDRESSES:
            span = range(runs[0].start, runs[-1].stop)
            moved = sum(map(ne, ours, theirs)) if len(ours) == len(theirs) else 0
            if self._isRowOfLinks(line):
                runs = [range(len(ours))]
            elif 2 * max(moved, sum(map(len, runs))) > len(span):
                runs = [span]  # one passage stands in for another, and the words that they share are chance
        mark.isElastic |= len(ours) != len(theirs)
        for run in runs:
            mark.words.update(run)
            self._patterns.update([slotOf(self._what, line, ours, run)])
        # A clock that has been seen to tick takes its date along.
        for moment in momentsIn(line.text[:2000]):
            words = {
                at for at, word in enumerate(matches[:1000]) if moment.start < word.end() and word.start() < moment.end
            }
            mark.words.update(words if words & mark.words else ())
        if len(mark.words) == len(ours):
            self._markWhole(number)

    def _isRowOfLinks(self, line: Line) -> bool:
        labels = [label for label in self._labels if label in line.text]
        return len(labels) >= 3 and 2 * sum(map(len, labels)) >= len(line.text)

    def _markWhole(self, number: int) -> None:
        self._whole.add(number)
        self._marks[number].words.update(range(len(wordsIn(self._what, self._lines[number].text))))

    def _noteRegions(self) -> None:
        regions, lines = regionsOf(self._lines), self._lines
        inLists: set[int] = set()
        for (_, isLink, _), numbers in regions.items():
            if isLink and self._whole.issuperset(numbers):
                inLists.update(numbers, self._cardsOf(numbers))
        for number in inLists:
            self._markWhole(number)
        for name, numbers in regions.items():
            first = lines[numbers[0]]
            if self._whole.issuperset(numbers):
                # Under its own heading, a list of links is the same thing on any page. Other content may not be.
                isShared = not first.isMain or bool(first.section and inLists.issuperset(numbers))
                for count in (len(numbers), None):
                    self._patterns["region", self._what, *name, count] = isShared
        for line in (lines[number] for number in self._whole - inLists):
            if not line.isLink and line.text.count(" ") >= 2 and not _DIGIT.search(line.text):
                self._patterns["line", self._what, *line.region, line.text] = True

    def _cardsOf(self, links: list[int]) -> Iterator[int]:
        """The lines that go with each link of a list, such as a price and a button. Most of them differ or repeat."""
        gaps = [range(one + 1, other) for one, other in pairwise(links)]
        if len(gaps) < 2 or max(map(len, gaps)) > LARGEST_CARD:
            return
        lines, size = self._lines, max(map(len, gaps))
        around = range(max(0, links[0] - size), min(len(lines), links[-1] + size + 1))
        for style in set.intersection(*({lines[number].style for number in gap} for gap in gaps)):
            inside = [number for gap in gaps for number in gap if lines[number].style == style]
            texts = Counter(lines[number].text for number in inside)
            if 2 * sum(number in self._marks or texts[lines[number].text] > 1 for number in inside) > len(inside):
                alike = [
                    at for at in around if lines[at].style == style and lines[at].section == lines[links[0]].section
                ]
                each = -(-len(inside) // len(gaps))
                yield from [at for at in alike if at > links[0]][: len(inside) + each]


def _withSections(lines: Iterable[Line], sections: set[str]) -> Iterator[Line]:
    section = ""
    for line in lines:
        section = line.section if line.section in sections else section
        yield line if line.section == section else line._replace(section=section)


def _counterparts(texts: list[str], gone: range, others: list[Line], come: range) -> Iterator[Line | None]:
    """For each line that is gone, the one that has come in its place, if any."""
    choices = {at: others[at].text for at in come} if len(gone) * len(come) <= _MOST_PAIRS else {}
    for offset, at in enumerate(gone):
        if len(gone) == len(come):
            yield others[come[offset]]
        else:
            best = process.extractOne(texts[at], choices, scorer=fuzz.ratio, score_cutoff=60)
            yield best and others[best[2]]
