"""The nearest thing that exists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from heapq import nsmallest
from itertools import takewhile
from operator import eq
from urllib.parse import unquote

#: Of each kind. A site with more faults than this has a cause to find, not spellings.
MOST_SUGGESTIONS = 500

_MOST_COMPARED = 30
_MOST_SCANNED = 5000
_LONGEST_COMPARED = 200


def nearest(name: str, names: Collection[str], cutoff: float) -> str | None:
    """Case counts for nothing, and a tie goes to the first in the alphabet."""
    wanted = unquote(name).lower()[:_LONGEST_COMPARED]
    # Comparing is slow, so it is kept for those that share most with the start and the end.
    likely = nsmallest(_MOST_COMPARED, names, key=lambda each: (-_sharedEnds(wanted, each.lower()), each))
    matcher = SequenceMatcher(b=wanted, autojunk=False)
    best, bestRatio = None, cutoff
    for each in sorted(likely, reverse=True):
        matcher.set_seq1(unquote(each).lower()[:_LONGEST_COMPARED])
        if matcher.quick_ratio() >= bestRatio and (ratio := matcher.ratio()) >= bestRatio:
            best, bestRatio = each, ratio
    return best


def _sharedEnds(first: str, second: str) -> int:
    return _sharedStart(first, second) + _sharedStart(first[::-1], second[::-1])


def _sharedStart(first: str, second: str) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


class Neighbours:
    """Finds a working URL that is like a broken one: in its folder by a near name, or elsewhere by the same."""

    def __init__(self, working: Iterable[str]) -> None:
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        self._places: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for url in sorted(working):
            folder, name = _split(url)
            self._names[folder].append(name)
            self._places[url.split("/", 3)[2], name.lower()].append(url)

    def of(self, url: str) -> str | None:
        folder, name = _split(url)
        places = self._places.get((url.split("/", 3)[2], name.lower()), [])
        if len(places) == 1 and not name.startswith("index."):
            return places[0]
        if near := nearest(name, self._names.get(folder, [])[:_MOST_SCANNED], _cutoffFor(name)):
            return folder + near
        return nearest(url, places[:_MOST_SCANNED], 0.93)


def _cutoffFor(name: str) -> float:
    """Three quarters of the stem must match, since a shared ``.html`` says nothing."""
    stem = name.rpartition(".")[0] or name
    return 1 - 0.25 * len(stem) / max(1, len(name))


def _split(url: str) -> tuple[str, str]:
    """The name of ``/docs/`` is ``docs/``."""
    cut = max(url.partition("?")[0].rstrip("/").rfind("/"), url.index("/", 8)) + 1
    return url[:cut], url[cut:]
