"""Where two sequences of lines or words differ, once their noise is left out."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from operator import attrgetter, eq

from rapidfuzz.distance import Indel, Levenshtein

from walker.document.versions import Line

# Limits on the product of the two lengths. Indel aligns best, but needs that many bits of memory.
_MOST_FOR_INDEL = 2 * 10**8
_MOST_ALIGNED = 10**10
_MOST_COMPARED = 8
_LETTERS, _DIGITS = re.compile(r"[^\W\d]+"), re.compile(r"\d+")


@dataclass(slots=True, eq=False)
class Part:
    """A line, or a word that begins at `start` in one. `number` is the line's."""

    text: str
    line: Line
    number: int
    start: int = 0
    isNoise: bool = False
    #: Whether any number of parts may stand in its place.
    isElastic: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def byLine(parts: Iterable[Part]) -> list[list[Part]]:
    """The runs of parts that are in one line."""
    return [list(group) for _, group in groupby(parts, attrgetter("number"))]


def hunksBetween(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[range, range]]:
    """The runs of items that differ. Past a limit, all between the common start and end is one run."""
    same = sum(takewhile(bool, map(eq, old, new)))
    old, new = old[same:], new[same:]
    if atEnd := sum(takewhile(bool, map(eq, reversed(old), reversed(new)))):
        old, new = old[:-atEnd], new[:-atEnd]
    if len(old) * len(new) > _MOST_ALIGNED:
        return [(range(same, same + len(old)), range(same, same + len(new)))]
    numbers = {item: number for number, item in enumerate(dict.fromkeys([*old, *new]))}
    method = Indel if len(old) * len(new) <= _MOST_FOR_INDEL else Levenshtein
    hunks, oldEnd, newEnd = [], 0, 0
    for match in method.editops([numbers[each] for each in old], [numbers[each] for each in new]).as_matching_blocks():
        if (match.a, match.b) != (oldEnd, newEnd):
            hunks.append((range(same + oldEnd, same + match.a), range(same + newEnd, same + match.b)))
        oldEnd, newEnd = match.a + match.size, match.b + match.size
    return hunks


def differences(old: Sequence[Part], new: Sequence[Part]) -> Iterator[tuple[range, range]]:
    """
    The runs that differ in more than noise. They include the noise at their ends.

    Noise is often known on one side only. The parts that stand in its place on the other are then marked as noise too.
    """
    kept = [[-1, *(at for at, part in enumerate(side) if not part.isNoise), len(side)] for side in (old, new)]
    texts = ([side[at].text for at in indexes[1:-1]] for side, indexes in zip((old, new), kept, strict=True))
    for hunk in hunksBetween(*texts):
        gone, come = (range(at[run.start] + 1, at[run.stop + 1]) for at, run in zip(kept, hunk, strict=True))
        ours, theirs = old[gone.start : gone.stop], new[come.start : come.stop]
        _markCounterparts(ours, theirs)
        _markCounterparts(theirs, ours)
        if not all(part.isNoise for part in (*ours, *theirs)):
            yield gone, come


def _markCounterparts(ours: Sequence[Part], theirs: Sequence[Part]) -> None:
    """Mark as many of `ours` as `theirs` has more noise, style by style. What is left over is a real change."""
    byStyle: defaultdict[Hashable, tuple[list[Part], list[Part]]] = defaultdict(lambda: ([], []))
    for side, parts in enumerate((ours, theirs)):
        for part in parts:
            byStyle[part.line.style][side].append(part)
    for mine, others in byStyle.values():
        noise, real = [part for part in others if part.isNoise], [part for part in others if not part.isNoise]
        candidates = [part for part in mine if not part.isNoise]
        count = len(noise) - (len(mine) - len(candidates))
        if any(part.isElastic for part in noise):
            count = max(count, len(candidates) - len(real))
        if count <= 0:
            continue
        if len(mine) == len(others):
            chosen = [part for part, other in zip(mine, others, strict=True) if other.isNoise and not part.isNoise]
        else:
            leanings = {part: _likeness(part, real) - _likeness(part, noise) for part in candidates}
            chosen = sorted(candidates, key=leanings.__getitem__)
            # Each real part keeps a counterpart that is more like it than like the noise.
            count = min(count, len(chosen) - min(len(real), sum(leaning > 0 for leaning in leanings.values())))
        for part in chosen[:count]:
            part.isNoise = True


def _likeness(part: Part, others: Sequence[Part]) -> float:
    """How much a part is like the nearest of some others, in its characters and in its pattern of words and digits."""
    forms = _formsOf(part)
    alike = (sum(map(Indel.normalized_similarity, forms, _formsOf(other))) for other in others[:_MOST_COMPARED])
    return max(alike, default=0)


def _formsOf(part: Part) -> tuple[str, str]:
    return part.text[:200], _DIGITS.sub("0", _LETTERS.sub("a", part.text[:200]))
