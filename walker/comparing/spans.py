"""Where two texts differ, to the word."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from walker.document.blocks import UNSPACED

WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
PART_OF_URL = re.compile(r"[^\s/?&=;]+|[/?&=;]")

# Limits on the product of the two lengths. Indel aligns best, but needs that many bits of memory.
_MOST_FOR_INDEL = 2 * 10**8
_MOST_ALIGNED = 10**10


class Range(NamedTuple):
    """A range of characters."""

    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


class Span(NamedTuple):
    """Some characters of the old text, and those that stand in their place in the new. Either may be empty."""

    old: Range
    new: Range


def spansBetween(old: str, new: str, word: re.Pattern[str]) -> Iterator[Span]:
    """Lines are aligned first, and then the words of those that differ."""
    oldLines, newLines = old.split("\n"), new.split("\n")
    oldStarts, newStarts = ([0, *accumulate(len(line) + 1 for line in lines)] for lines in (oldLines, newLines))
    for before, after in _differences(oldLines, newLines):
        oldWords = list(word.finditer(old, oldStarts[before.start], oldStarts[before.end]))
        newWords = list(word.finditer(new, newStarts[after.start], newStarts[after.end]))
        for gone, come in _differences([each[0] for each in oldWords], [each[0] for each in newWords]):
            yield Span(
                _charactersOf(oldWords, gone, min(oldStarts[before.start], len(old))),
                _charactersOf(newWords, come, min(newStarts[after.start], len(new))),
            )


def _charactersOf(words: Sequence[re.Match[str]], some: Range, otherwise: int) -> Range:
    if some.end > some.start:
        return Range(words[some.start].start(), words[some.end - 1].end())
    place = words[some.start - 1].end() if some.start else words[0].start() if words else otherwise
    return Range(place, place)


def _differences(old: list[str], new: list[str]) -> list[Span]:
    """The runs of items that differ. Past a limit, all between the common start and end is one run."""
    same = _inCommon(old, new)
    old, new = old[same:], new[same:]
    if atEnd := _inCommon(old[::-1], new[::-1]):
        old, new = old[:-atEnd], new[:-atEnd]
    if len(old) * len(new) > _MOST_ALIGNED:
        return [Span(Range(same, same + len(old)), Range(same, same + len(new)))]
    runs: list[Span] = []
    method = Indel if len(old) * len(new) <= _MOST_FOR_INDEL else Levenshtein
    for kind, oldStart, oldEnd, newStart, newEnd in method.opcodes(*_numbered(old, new)).as_list():
        if kind != "equal":
            run = Span(Range(same + oldStart, same + oldEnd), Range(same + newStart, same + newEnd))
            isAdjacent = runs and (runs[-1].old.end, runs[-1].new.end) == (run.old.start, run.new.start)
            runs.append(joined(runs.pop(), run) if isAdjacent else run)
    return runs


def joined(first: Span, second: Span) -> Span:
    return Span(Range(first.old.start, second.old.end), Range(first.new.start, second.new.end))


def _inCommon(old: list[str], new: list[str]) -> int:
    unequal = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(unequal, min(len(old), len(new)))


def _numbered(old: list[str], new: list[str]) -> tuple[list[int], list[int]]:
    numbers = {item: number for number, item in enumerate(dict.fromkeys([*old, *new]))}
    return [numbers[item] for item in old], [numbers[item] for item in new]
