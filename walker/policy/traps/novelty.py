"""Whether a page has content of its own: a block that the crawl has not seen, other than an echo or noise."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote_plus

from walker.document.blocks import Block
from walker.document.dates import DATE_WORDS, YEAR, withoutMoments
from walker.model import urls
from walker.policy.traps.addresses import digestOf, isFiltered

_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+")
#: A request's id or a short duration in a text, and a timestamp in a picture's query.
_PER_REQUEST = re.compile(r"\b(?:(?=\d{0,63}[a-f])[0-9a-f-]{16,64}|\d{1,9} ?[mµ]s)\b")
_TIMESTAMP = re.compile(r"\b1\d{9,12}\b")
_COUNT = re.compile(r"\d{1,4}|\d{1,3},\d{3}")
_LONGEST_LABEL = 12  # words
_MOST_REMEMBERED = 1_000_000


class Gist(NamedTuple):
    """What a block says, apart from what echoes its page's URL."""

    place: str
    words: Sequence[str]
    #: It is new if one of these has not been seen.
    digests: Sequence[int]
    #: These count as seen afterwards, too.
    others: Sequence[int] = ()

    @property
    def template(self) -> tuple[str, ...]:
        """The words without the figures."""
        return tuple(filter(str.isalpha, self.words))


class Novelty:
    """The blocks that one site has shown, and what has differed between two requests for one of its pages."""

    def __init__(self) -> None:
        self.seen: set[int] = set()
        # Text whose figures change, and by folder and place, the number of blocks whose words change.
        self._counters: set[tuple[str, ...]] = set()
        self._noise: dict[tuple[str, str], int] = {}

    def newIn(self, url: str, blocks: Sequence[Block], folder: str) -> list[Gist]:
        """What the page adds. It is empty if the page has no content of its own."""
        return self._unseen(self._gistsOf(url, blocks), folder)

    def add(self, url: str, blocks: Sequence[Block], folder: str) -> tuple[list[Gist], set[int]]:
        """Remember a page. Returns what it added, and the digests that `seen` has gained."""
        gists = self._gistsOf(url, blocks)
        new = self._unseen(gists, folder)
        digests = set(gists).union(*((*gist.digests, *gist.others) for gist in gists.values())) - self.seen
        if len(self.seen) > _MOST_REMEMBERED:  # forgetting can only make a page look new
            self.seen.clear()
        self.seen |= digests
        return new, digests

    def learnNoise(self, url: str, again: Sequence[Block], before: Sequence[Gist], folder: str) -> None:
        """Whatever is new in a second answer for a page differs at each request. `before` was new in the first."""
        templates, places = {gist.template for gist in before}, Counter[str]()
        for gist in self.newIn(url, again, folder):
            if gist.template and gist.template in templates:
                self._counters.add(gist.template)
            else:
                places[gist.place] += 1
        self._noise.update({(folder, place): count for place, count in places.items()})

    def _unseen(self, gists: dict[int, Gist], folder: str) -> list[Gist]:
        new = [gist for gist in gists.values() if not self.seen.issuperset(gist.digests)]
        new = [gist for gist in new if not (self._counters and gist.template in self._counters)]
        places = Counter(gist.place for gist in new)
        return [gist for gist in new if places[gist.place] > self._noise.get((folder, gist.place), 0)]

    def _gistsOf(self, url: str, blocks: Sequence[Block]) -> dict[int, Gist]:
        """By the digest of the whole block, for the blocks that have not been seen just as they are."""
        unseen = {key: block for block in blocks if (key := digestOf(block.url or block.text)) not in self.seen}
        echo = _Echo(url)
        return {key: echo.gistOf(block) for key, block in unseen.items()}


class _Echo:
    """What a page can say just by looking at its own URL."""

    def __init__(self, url: str) -> None:
        said = unquote_plus(urls.pathAndQueryOf(url)).lower()
        words = {*_TOKEN.findall(said), *re.findall(r"\d+", said)}
        numbers = [int(word) for word in words if word.isdecimal() and len(word) < 19]
        self._words = words | DATE_WORDS
        self._words.update(str(number + step) for number in numbers for step in (-1, 0, 1))  # "Next: 2031"
        self._words.update(word[:length] for word in words for length in range(7, min(len(word), 17)))  # a short hash
        self._hasYear = any(map(YEAR.fullmatch, words))
        self._query = set(_TOKEN.findall(said.partition("?")[2])) if isFiltered(url) else None

    def gistOf(self, block: Block) -> Gist:
        if block.url:  # a visitor counter's query names the page, and a cache buster's the time
            address, _, query = block.url.partition("?")
            picture = address + _TIMESTAMP.sub("", query) * block.isMain
            return Gist(block.place, (), [digestOf(picture)])
        tokens = _TOKEN.findall(_PER_REQUEST.sub(" ", withoutMoments(block.text).lower()))
        words = [word for word in tokens if word not in self._words]
        if block.isLink and all(map(str.isdecimal, tokens)):  # page numbers, or the days of a month
            words = []
        elif not DATE_WORDS.isdisjoint(tokens) or (self._hasYear and block.isLink):
            words = [word for word in words if not YEAR.fullmatch(word)]
        if self._query is None or len(tokens) < 2 or len(set(words)) > _LONGEST_LABEL:
            return Gist(block.place, words, [digestOf(" ".join(words))] if words else [])
        # A filtered list counts its rows, and describes itself in stock words: "12 rows where size = 9, by name".
        words = [word for word in words if not _COUNT.fullmatch(word)]
        whole, each = [digestOf(" ".join(words))] if words else [], [digestOf(" " + word) for word in words]
        return Gist(block.place, words, *((whole, each) if self._query.isdisjoint(tokens) else (each, whole)))
