"""The concordance's word list."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from walker._util.progress import Progress, counted
from walker._util.unicode import normalized
from walker.fulltext.index.file import openIndex
from walker.fulltext.index.words import HAN, HIRAGANA, KATAKANA, fold, piecesOf, spellingsIn

_ONE_SCRIPT = re.compile(f"(?P<han>[{HAN}]+)|[{HIRAGANA}]+|[{KATAKANA}]+|[^{HAN}{HIRAGANA}{KATAKANA}]+")
_LONGEST_HAN_WORD = 4


class Source(NamedTuple):
    """A page that words were taken from."""

    url: str
    title: str


class Place(NamedTuple):
    """A page that has a word."""

    page: Source
    #: The link to the section where it first stands.
    url: str
    uses: int


@dataclass(frozen=True)
class Word:
    """A word, and the pages that have it."""

    #: In lower case, and with the accents that it most often has.
    word: str
    count: int
    #: In order of URL.
    places: list[Place]

    @property
    def pages(self) -> list[str]:
        return [place.page.url for place in self.places]


def vocabulary(path: str | os.PathLike[str], *, progress: Progress | None = None) -> list[Word]:
    """Every word in a crawl file, in alphabetical order. `progress` is as for `search`."""
    places: dict[str, list[Place]] = defaultdict(list)
    spellings: Counter[str] = Counter()
    with openIndex(path, progress) as index:
        for document in map(index.document, counted(index.matching(None), "counting", progress)):
            page = Source(document.url, document.title)
            uses: Counter[str] = Counter()
            links: dict[str, str] = {}
            lines = document.ownLines(index.site.textOf(page.url))
            for link, numbers in groupby(lines, document.linkTo):
                words = list(chain.from_iterable(map(_wordsIn, piecesOf("\n".join(map(lines.__getitem__, numbers))))))
                spellings.update(words)
                folded = list(map(fold, words))
                uses.update(folded)
                links.update(dict.fromkeys(set(folded).difference(links), link))
            for word, count in uses.items():
                places[word].append(Place(page, links[word], count))
    usual = {fold(spelling): spelling for spelling, _ in reversed(spellings.most_common())}
    return [Word(usual[word], sum(each.uses for each in places[word]), places[word]) for word in sorted(places) if word]


@lru_cache(2**16)
def _wordsIn(piece: str) -> tuple[str, ...]:
    words = (normalized("NFKC", word).replace("\xad", "").lower() for word in spellingsIn(piece))
    return tuple(chain.from_iterable(map(_split, words)))


def _split(word: str) -> Iterator[str]:
    """With no dictionary, a Japanese word ends where the script changes, and a Chinese one is any two characters."""
    for part in _ONE_SCRIPT.finditer(word):
        if part["han"] and len(part[0]) > _LONGEST_HAN_WORD:
            yield from map("".join, pairwise(part[0]))
        else:
            yield part[0]
