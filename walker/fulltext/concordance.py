"""The concordance: where a site says each word. It is drawn from the same text as search is."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

from walker._util.progress import Progress, counted
from walker._util.unicode import normalized
from walker.fulltext import excerpts
from walker.fulltext.index import openIndex
from walker.fulltext.passages import PageText
from walker.fulltext.query import Phrase, phraseOf
from walker.fulltext.tables import everything
from walker.fulltext.words import HAN, HIRAGANA, KATAKANA, fold, piecesOf, spellingsIn, termsOf, tokensOf
from walker.site.model import Site
from walker.store.sqlite.reader import StoredCrawl

_ONE_SCRIPT = re.compile(f"(?P<han>[{HAN}]+)|[{HIRAGANA}]+|[{KATAKANA}]+|[^{HAN}{HIRAGANA}{KATAKANA}]+")
_LONGEST_HAN_WORD = 4
#: How many characters longer a phrase may be on a page than as it was typed.
_SLACK = 100


class Occurrence(NamedTuple):
    """One use of a word, with the text around it."""

    #: It ends in the anchor of the section, if that has one.
    url: str
    title: str
    before: str
    #: As the page writes it.
    word: str
    after: str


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


def concordance(
    path: str | os.PathLike[str], word: str, *, width: int = 40, anyForm: bool = False, progress: Progress | None = None
) -> Iterator[Occurrence]:
    """
    Each occurrence of a word, a phrase or a ``prefix*`` in a crawl file, with `width` characters on each side.

    Case and accents do not matter. With `anyForm`, nor does an English ending. `progress` is as for `search`.
    """
    with StoredCrawl(path) as stored, openIndex(Site(stored, progress)) as index:
        if phrase := phraseOf(word, index.pages):
            for text in map(index.textOf, index.find(phrase.condition)):
                yield from _occurrencesIn(text, phrase, width, anyForm)


def _occurrencesIn(text: PageText, phrase: Phrase, width: int, anyForm: bool) -> Iterator[Occurrence]:
    # The context, and a phrase too, may run on over the ends of a line.
    whole, starts = " ".join(line.text for line in text.lines), accumulate(len(line.text) + 1 for line in text.lines)
    for line, (first, last) in zip(text.lines, pairwise([0, *starts]), strict=True):
        terms = termsOf(line.text)
        if not (f" {phrase.terms[0]} " in terms if phrase.terms[1:] else phrase.isIn(terms)):
            continue
        stretch = whole[first : last + 2 * phrase.tokens[-1].end + _SLACK]
        for start, end in phrase.spansIn(list(tokensOf(stretch)), anyForm=anyForm):
            if start < len(line.text):
                before, after = excerpts.before(whole, first + start, width), excerpts.after(whole, first + end, width)
                yield Occurrence(text.linkTo(line), text.title, before, stretch[start:end], after)


def vocabulary(path: str | os.PathLike[str], *, progress: Progress | None = None) -> list[Word]:
    """Every word in a crawl file, in alphabetical order. `progress` is as for `search`."""
    places: dict[str, list[Place]] = defaultdict(list)
    spellings: Counter[str] = Counter()
    with StoredCrawl(path) as stored, openIndex(Site(stored, progress)) as index:
        for text in map(index.textOf, counted(index.find(everything()), "counting", progress)):
            page = Source(text.url, text.title)
            uses: Counter[str] = Counter()
            links: dict[str, str] = {}
            for link, lines in groupby(text.lines, text.linkTo):
                words = list(chain.from_iterable(map(_wordsIn, piecesOf("\n".join(line.text for line in lines)))))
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
