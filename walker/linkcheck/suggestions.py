"""Suggestions for a missing URL or anchor: the most similar one that exists."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from urllib.parse import unquote

#: For URLs and for anchors. More faults than this have a common cause, and are not typing mistakes.
MOST_SUGGESTIONS = 500

_MOST_COMPARED = 20_000
_MOST_PLACES = 5000
_LONGEST_COMPARED = 200


class Spellings:
    """A list of names to search for the most similar. Case is ignored, and a tie goes to the first in order."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = sorted(names)[:_MOST_COMPARED]
        self._folded = list(map(_fold, self._names))

    def nearest(self, name: str, cutoff: float) -> str | None:
        from rapidfuzz import fuzz, process

        best = process.extractOne(_fold(name), self._folded, scorer=fuzz.ratio, score_cutoff=100 * cutoff - 1e-4)
        return self._names[best[2]] if best else None


def _fold(name: str) -> str:
    return unquote(name).lower()[:_LONGEST_COMPARED]


class Neighbours:
    """Working URLs to search for one like a broken one: a similar name in its folder, or the same name elsewhere."""

    def __init__(self, working: Iterable[str]) -> None:
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        self._places: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for url in sorted(working):
            folder, name = _split(url)
            self._names[folder].append(name)
            self._places[url.split("/", 3)[2], name.lower()].append(url)
        self._inFolder = cache(lambda folder: Spellings(self._names[folder]))

    def of(self, url: str) -> str | None:
        folder, name = _split(url)
        places = self._places.get((url.split("/", 3)[2], name.lower()), [])
        if len(places) == 1 and not name.startswith("index."):
            return places[0]
        if near := self._inFolder(folder).nearest(name, _cutoffFor(name)):
            return folder + near
        return Spellings(places[:_MOST_PLACES]).nearest(url, 0.93)


def _cutoffFor(name: str) -> float:
    """Three quarters of the stem must match, since a shared ``.html`` says nothing."""
    stem = name.rpartition(".")[0] or name
    return 1 - 0.25 * len(stem) / max(1, len(name))


def _split(url: str) -> tuple[str, str]:
    """The name of ``/docs/`` is ``docs/``."""
    cut = max(url.partition("?")[0].rstrip("/").rfind("/"), url.index("/", 8)) + 1
    return url[:cut], url[cut:]
