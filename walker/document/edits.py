"""
The edits between two versions of a page.

A difference is noise only if rechecks have shown that part to differ with no edit (see `walker.document.noise`), or if
it states the time of the request or of the build (see `walker.document.clock`).
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from walker.document.alignment import Part, byLine, differences
from walker.document.clock import Clock
from walker.document.noise import LARGEST_CARD, Evidence, Mark, Pattern, keysOf, regionsOf, slotOf
from walker.document.versions import ADDRESSES, ANCHOR, Version, wordsIn

#: The facets, the most serious first.
FACETS = (
    *("status", "redirect", "robots", "canonical", "directives", "title", "description"),
    *("text", "bytes", "picture", "label", "link", "metadata"),
)
#: The facets whose edits are some words of a line.
PROSE = ("title", "description", "text", "label", "metadata")

_CONTEXT = 40  # characters shown on each side of an edit
_NEAR = 16  # edits with no more characters than this between them are shown as one
_MOST_SEARCHED, _LONGEST_SHOWN = 50_000, 600  # characters
_LETTERS = re.compile(r"\w+")

#: Some lines or words of the old version, and those of the new.
_Both: TypeAlias = tuple[list[Part], list[Part]]


@dataclass(frozen=True, slots=True)
class Edit:
    """One change to a page: `old` gave way to `new`, between the words `lead` and `trail`."""

    #: The facet, such as ``title``, ``text`` or ``link``.
    what: str
    old: str
    new: str
    lead: str = ""
    trail: str = ""
    #: As in `Block`.
    place: str = field(default="", compare=False)
    isMain: bool = field(default=True, compare=False)

    @property
    def before(self) -> str:
        return self.lead + self.old + self.trail

    @property
    def after(self) -> str:
        return self.lead + self.new + self.trail

    def asJSON(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("what", "before", "after", "old", "new")}

    def shortened(self, longest: int = _LONGEST_SHOWN) -> Edit:
        """A copy to show, whose words are on one line and not too many."""
        if self.what == "bytes":
            return replace(self, old=f"SHA-256 {self.old[:12]}…", new=f"SHA-256 {self.new[:12]}…")
        return replace(self, old=_oneLine(self.old, longest), new=_oneLine(self.new, longest))


class Side(NamedTuple):
    """A version of a page, when it was fetched, and what its rechecks showed."""

    version: Version
    fetchedAt: float
    evidence: Evidence | None = None


class Comparison:
    """How two versions of a page differ. `patterns` are those of the site's noise."""

    def __init__(self, old: Side, new: Side, patterns: Container[Pattern] = ()) -> None:
        self.edits: list[Edit] = []
        #: The differences that are noise, one for each place.
        self.noise: list[Edit] = []
        #: The whole lines of text that the edits took out, and those that they put in.
        self.removed: list[str] = []
        self.added: list[str] = []
        # What was once noise may have given way to something steady, so the later evidence overrules the earlier.
        self._sides = (old._replace(evidence=None) if new.evidence else old), new
        self._patterns = patterns, (new.evidence or old.evidence or Evidence()).patterns
        self._clock = Clock(old.fetchedAt, new.fetchedAt)
        self._marks: dict[Part, Mark] = {}
        # The words of each line that differs, and each side's text that is noise and that is not.
        self._words: dict[Part, list[Part]] = {}
        self._noisyText, self._steadyText = ["", ""], ["", ""]
        facets = [what for what in FACETS if what in old.version and what in new.version]
        for what in facets:
            if old.version[what] != new.version[what] and not (what == "bytes" and "text" in facets):
                self._compareFacet(what)
        # Metadata repeats the title, the text and the pictures.
        shown = {(edit.old, edit.new) for edit in self.edits if edit.what != "metadata"}
        self.edits = [edit for edit in self.edits if edit.what != "metadata" or (edit.old, edit.new) not in shown]

    def _compareFacet(self, what: str) -> None:
        old, new = (self._linesOf(what, *sides) for sides in (self._sides, self._sides[::-1]))
        if what == "text":
            _markCards(old, new)
            self._markLoneHeadings(old, new)
            self._markLoneHeadings(new, old)
        else:
            self._markByLabel(old, new)
        edits = []
        for gone, come in differences(old, new):
            edits += self._compareWords(what, old[gone.start : gone.stop], new[come.start : come.stop])
        if what in ("link", "picture"):
            edits = self._compareAddresses(what, old, new)
        elif edits and what not in PROSE:
            was, now = (", ".join(part.line.url or part.text for part in side) for side in (old, new))
            edits = [Edit(what, was, now)]
        self.edits += edits
        aside = [[part for line in side for part in self._noiseIn(line)] for side in (old, new)]
        if what == "text":
            self._noisyText = list(map(_searchable, aside))
            self._steadyText = [_searchable(line for line in side if not line.isNoise) for side in (old, new)]
            for parts, side in zip(aside, (old, new), strict=True):
                parts += [line for line in side if self._knows("order", what, *line.line.region) and not line.isNoise]
        self.noise += _noiseEdits(what, *aside)

    # Noise in whole lines

    def _knows(self, *pattern: object) -> bool:
        return pattern in self._patterns[0] or pattern in self._patterns[1]

    def _linesOf(self, what: str, side: Side, other: Side) -> list[Part]:
        """A facet's lines, with those marked that are noise from end to end. Those whose order is noise are sorted."""
        lines = side.version[what]
        parts = [Part(line.text, line, number) for number, line in enumerate(lines)]
        if marks := side.evidence and side.evidence.marks.get(what):
            for part, key in zip(parts, keysOf(lines), strict=True):
                if mark := marks.get(key):
                    self._marks[part] = mark
                    part.isNoise = len(mark.words) >= len(wordsIn(what, part.text))
        positions = list(range(len(lines)))
        for name, numbers in regionsOf(lines).items() if any(self._patterns) else ():
            count = None if self._knows("length", what, *name) else len(numbers)
            isNoise = self._knows("region", what, *name, count) or self._knows("place", what, name[0])
            for number in numbers:
                parts[number].isNoise |= isNoise or self._knows("line", what, *name, lines[number].text)
                positions[number] = numbers[0] if self._knows("order", what, *name) else number
        common = {line.text for line in other.version[what]}
        return sorted(
            parts, key=lambda part: (positions[part.number], part.isNoise or part.text not in common, part.text)
        )

    def _markLoneHeadings(self, ours: list[Part], theirs: list[Part]) -> None:
        """A list that is noise and may be empty, such as "Recently viewed", takes its heading along."""
        present = {part.line.section for part in theirs}
        for section, group in groupby(ours, attrgetter("line.section")):
            heading, *items = group
            if section not in present and heading.text == section and items and items[0].isNoise:
                heading.isNoise |= self._knows("length", "text", *items[0].line.region)

    def _markByLabel(self, old: list[Part], new: list[Part]) -> None:
        """Mark the links and pictures whose words are noise, unless those words elsewhere now lead to another URL."""
        known = [{(part.text, part.line.label) for part in side if part.line.label} for side in (old, new)]
        repointed = {label for _, label in known[0] - known[1]} & {label for _, label in known[1] - known[0]}
        for side, parts in enumerate((old, new)):
            for part in parts if self._noisyText[side].strip() else ():
                if (words := _spaced(part.line.label)).strip():
                    isSteady = part.line.label in repointed and words in self._steadyText[side]
                    part.isNoise |= words in self._noisyText[side] and not isSteady

    # Noise in words

    def _compareWords(self, what: str, oldLines: list[Part], newLines: list[Part]) -> list[Edit]:
        old, new = ([word for line in lines for word in self._split(what, line)] for lines in (oldLines, newLines))
        runs: list[tuple[range, range]] = []
        for run in differences(old, new):
            self._markExplained(what, (old, new), *run)
            gone, come = _trimmed(old, run[0]), _trimmed(new, run[1])
            if gone or come:
                if runs and (what in ("title", "description") or _isShort(new, range(runs[-1][1].stop, come.start))):
                    first = runs.pop()
                    gone, come = range(first[0].start, gone.stop), range(first[1].start, come.stop)
                runs.append((gone, come))
        if runs and what == "text":
            self.removed += self._linesNotIn(oldLines, newLines)
            self.added += self._linesNotIn(newLines, oldLines)
        return [
            _editOf(what, old[gone.start : gone.stop], new[come.start : come.stop], *_boundsOf(at, runs, (old, new)))
            for at, (gone, come) in enumerate(runs)
        ]

    def _split(self, what: str, line: Part) -> list[Part]:
        mark = self._marks.get(line) or Mark()
        words = self._words[line] = [
            Part(word[0], line.line, line.number, word.start(), at in mark.words, mark.isElastic)
            for at, word in enumerate(() if line.isNoise else wordsIn(what, line.text))
        ]
        return words

    def _markExplained(self, what: str, words: _Both, gone: range, come: range) -> None:
        """Mark what the clock or a pattern explains in a run of words."""
        old, new = words[0][gone.start : gone.stop], words[1][come.start : come.stop]
        if not (old and new):
            return
        isKnown = self._knows(*_slotAt(what, words[0], gone)) and self._knows(*_slotAt(what, words[1], come))
        for word in old + new if isKnown else self._clock.explainedIn(old, new):
            word.isNoise = True

    def _noiseIn(self, line: Part) -> list[Part]:
        return [line] if line.isNoise else [word for word in self._words.get(line, ()) if word.isNoise]

    def _withoutNoise(self, line: Part) -> str:
        if line.isNoise or not self._noiseIn(line):
            return line.text
        return " ".join(word.text for word in self._words[line] if not word.isNoise)

    # What is left

    def _linesNotIn(self, ours: list[Part], theirs: list[Part]) -> list[str]:
        others = {"", *map(self._withoutNoise, theirs)}
        return [line.text for line in ours if not line.isNoise and self._withoutNoise(line) not in others]

    def _compareAddresses(self, what: str, old: list[Part], new: list[Part]) -> list[Edit]:
        """An address that has only moved is no change, unless the same words now lead elsewhere."""
        keys = [{line: (self._withoutNoise(line), line.line.label) for line in side} for side in (old, new)]
        pairs = [set(side.values()) for side in keys]
        lone = [
            [line for line in keys[at] if not line.isNoise and keys[at][line] not in pairs[1 - at]] for at in (0, 1)
        ]
        repointed = ({line.line.label for line in lone[0]} & {line.line.label for line in lone[1]}) - {""}
        found: list[dict[str, Part]] = [{}, {}]
        for at in (0, 1):
            others = Counter(address for address, _ in keys[1 - at].values())
            for line, (address, label) in keys[at].items():
                isLone = others[address] < 1 and line.line.place != ANCHOR
                others[address] -= what == "picture" and not line.isNoise  # three stars are not four
                if not line.isNoise and (isLone or (label in repointed and (address, label) not in pairs[1 - at])):
                    found[at].setdefault(line.line.url, line)
        gone, come = (list(side.values()) for side in found)
        if what == "picture" and len(gone) == len(come):
            return [_addressEdit(what, [was], [now]) for was, now in zip(gone, come, strict=True)]
        return [_addressEdit(what, [line], []) for line in gone] + [_addressEdit(what, [], [line]) for line in come]


def _markCards(*sides: list[Part]) -> None:
    """In a list of cards that is noise, mark the lines that rechecks have met too seldom, such as "Sold out"."""
    lists: defaultdict[object, list[list[list[Part]]]] = defaultdict(list)
    for side in sides:
        parts = sorted(side, key=attrgetter("number"))
        for name, links in regionsOf([part.line for part in parts]).items():
            if name[1] and all(parts[number].isNoise for number in links):
                ends = [*links[1:], len(parts)]
                cards = [parts[at + 1 : min(end, at + 2 + LARGEST_CARD)] for at, end in zip(links, ends, strict=True)]
                lists[name].append([[part for part in card if part.line.section == name[2]] for card in cards])
    for both in lists.values():
        # The end of the last card is not known, so it is taken to be as short as any.
        inner = [card for cards in both for card in cards[:-1]]
        lines = [part for card in inner for part in card]
        if 2 * sum(part.isNoise for part in lines) > len(lines) and max(map(len, inner)) <= LARGEST_CARD:
            for part in (*lines, *(part for cards in both for part in cards[-1][: min(map(len, inner))])):
                part.isNoise = True


def _slotAt(what: str, words: list[Part], run: range) -> Pattern:
    """The pattern of a run of words, if it is in one line and another page's evidence may speak for it."""
    first = words[run.start]
    near = [word for word in words[max(0, run.start - 2) : run.stop + 1] if word.number == first.number]
    at = near.index(first)
    pattern, isShared = slotOf(what, first.line, [word.text for word in near], range(at, at + len(run)))
    return pattern if isShared and words[run.stop - 1].number == first.number else ()


def _trimmed(words: list[Part], run: range) -> range:
    """A run without the noise at its ends."""
    real = [at for at in run if not words[at].isNoise]
    return range(real[0], real[-1] + 1) if real else range(run.start, run.start)


def _isShort(words: list[Part], gap: range) -> bool:
    """Whether a few steady words of one line are all that parts two runs."""
    if len(gap) > _NEAR or sum(len(words[at].text) + 1 for at in gap) >= _NEAR:
        return False
    around = words[max(0, gap.start - 1) : gap.stop + 1]
    return len(byLine(around)) == 1 and not any(word.isNoise for word in around)


def _textOf(parts: list[Part]) -> str:
    return "\n".join(some[0].line.text[some[0].start : some[-1].end] for some in byLine(parts))


def _boundsOf(at: int, runs: list[tuple[range, range]], sides: _Both) -> tuple[int, int | None]:
    """The part of its lines that may be shown with one run. The runs next to it are true of only one version."""
    side = bool(runs[at][1])
    words, run = sides[side], runs[at][side]
    after = words[runs[at - 1][side].stop] if at else None
    before = words[runs[at + 1][side].start - 1] if at + 1 < len(runs) else None
    start = after.start if after and after.number == words[run.start].number else 0
    return start, before.end if before and before.number == words[run.stop - 1].number else None


def _editOf(what: str, old: list[Part], new: list[Part], start: int = 0, end: int | None = None) -> Edit:
    """An edit with the words around it, from `start` to `end`. For a title or a description, that is all of them."""
    first, last = (new or old)[0], (new or old)[-1]
    shown = 1000 if what in ("title", "description") else _CONTEXT
    lead = first.line.text[max(start, first.start - shown - 1) : first.start]
    trail = last.line.text[last.end : min(end or len(last.line.text), last.end + shown + 1)].removesuffix("\r")
    if len(lead) > shown:
        lead = "…" + re.sub(r"^\S{,20} ", " ", lead[1:])
    elif start:
        lead = "… " + lead
    if len(trail) > shown:
        trail = re.sub(r" \S{,20}$", " ", trail[:-1]) + "…"
    elif end and end < len(last.line.text):
        trail += " …"
    isMain = any(part.line.isMain for part in (*old, *new))
    return Edit(what, _textOf(old), _textOf(new), lead, trail, first.line.place, isMain)


def _addressEdit(what: str, old: list[Part], new: list[Part]) -> Edit:
    line = (new or old)[0].line
    urls = ("\n".join(some[0].line.url for some in byLine(side)) for side in (old, new))
    return Edit(what, next(urls), next(urls), place=line.place, isMain=line.isMain)


def _noiseEdits(what: str, old: list[Part], new: list[Part]) -> Iterator[Edit]:
    places: defaultdict[str, _Both] = defaultdict(lambda: ([], []))
    for side, parts in enumerate((old, new)):
        for part in sorted(parts, key=attrgetter("number", "start")):
            places[part.line.place][side].append(part)
    edits = ((_addressEdit if what in ADDRESSES else _editOf)(what, *parts) for parts in places.values())
    return (edit for edit in edits if edit.old != edit.new)


def _oneLine(words: str, longest: int) -> str:
    if len(words) > longest:
        words = f"{words[: longest // 2]} […] {words[-longest // 2 :]}"
    return words.replace("\n", " ¶ ")


def _spaced(text: str) -> str:
    return f" {' '.join(_LETTERS.findall(text))} "


def _searchable(parts: Iterable[Part]) -> str:
    return _spaced(" ".join(part.text for part in parts)[:_MOST_SEARCHED])
