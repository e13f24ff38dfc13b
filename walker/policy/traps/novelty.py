"""Whether a page has content of its own: a block that the crawl has not seen, other than an echo or noise."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import filterfalse
from typing import NamedTuple
from urllib.parse import unquote_plus

from walker._util.lazy import lazy
from walker.document.blocks import Block
from walker.document.dates import DATE_WORDS, YEAR, withoutMoments
from walker.model import urls
from walker.policy.traps.addresses import digestOf, isFiltered

_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+")
#: A request's id, a short duration or a week's number in a text, and a timestamp in a picture's query.
_INCIDENTAL = re.compile(r"\b(?:(?=\d{0,63}[a-f])[0-9a-f-]{16,64}|\d{1,9} ?[mµ]s|week (?:\d{4}-w?)?\d\d?)\b")
_DIGIT = re.compile(r"\d")
_TIMESTAMP = re.compile(r"\b1\d{9,12}\b")
_COUNT = re.compile(r"\d{1,4}|\d{1,3},\d{3}")
_LONGEST_LABEL = 12  # words
_MOST_REMEMBERED = 1_000_000


class Gist(NamedTuple):
    """What a block says, as digests."""

    #: Of the block just as it is.
    whole: int
    place: str
    #: Of its words without their figures, or 0 if it has none.
    template: int
    #: Whether it is short or outside the main content, as noise tends to be.
    isMinor: bool
    #: Of what it says apart from echoing its page's URL. It is new if one of these has not been seen.
    digests: Sequence[int]
    #: These count as seen afterwards, too.
    others: Sequence[int] = ()
    #: Whether it is all that its page or file has, and so is not noise beside something else.
    isAlone: bool = False


def gistsOf(url: str, blocks: Sequence[Block], seen: Container[int]) -> list[Gist]:
    """The gists of a page's blocks, leaving out those that have been `seen` just as they are."""
    unseen = {key: block for block in blocks if (key := digestOf(block.url or block.text)) not in seen}
    echo = _Echo(url)
    gists = [echo.gistOf(block, key) for key, block in unseen.items()]
    return [gist._replace(isAlone=True) for gist in gists] if len(blocks) == 1 else gists


class Novelty:
    """The blocks that one site has shown, and what has differed between two requests for one of its pages."""

    def __init__(self) -> None:
        self.seen: set[int] = set()
        # The templates whose figures change, and by folder and place, the number of blocks whose words change.
        self._counters: set[int] = set()
        self._noise: dict[tuple[str, str], int] = {}

    def newIn(self, gists: Sequence[Gist], folder: str) -> list[Gist]:
        """What a page in `folder` would add. It is empty if the page has no content of its own."""
        new = [gist for gist in gists if gist.whole not in self.seen and not self.seen.issuperset(gist.digests)]
        new = [gist for gist in new if gist.template not in self._counters]
        places = Counter(gist.place for gist in new)
        return [gist for gist in new if places[gist.place] > self._noise.get((folder, gist.place), 0)]

    def add(self, gists: Sequence[Gist]) -> None:
        if len(self.seen) > _MOST_REMEMBERED:  # forgetting can only make a page look new
            self.seen.clear()
        for gist in gists:
            if gist.whole not in self.seen:
                self.seen.update([gist.whole], gist.digests, gist.others)

    def learnNoise(self, first: Sequence[Gist], second: Sequence[Gist], folder: str) -> None:
        """Whatever is new in a `second` answer for a page differs at each request. `first` was new in the first."""
        templates, places = {gist.template for gist in first}, Counter[str]()
        for gist in self.newIn(second, folder):
            if gist.template and gist.template in templates:
                self._counters.add(gist.template)
            else:
                places[gist.place] += 1
        self._noise.update({(folder, place): count for place, count in places.items()})


class _Echo:
    """What a page can say just by looking at its own URL."""

    def __init__(self, url: str) -> None:
        said = unquote_plus(urls.pathAndQueryOf(url)).lower()
        self._said = {*_TOKEN.findall(said), *re.findall(r"\d+", said)}
        self._query = set(_TOKEN.findall(said.partition("?")[2])) if isFiltered(url) else None

    @lazy
    def _words(self) -> frozenset[str]:
        numbers = [int(word) for word in self._said if word.isdecimal() and len(word) < 19]
        neighbours = (str(number + step) for number in numbers for step in (-1, 0, 1))  # "Next: 2031"
        shortHashes = (word[:length] for word in self._said for length in range(7, min(len(word), 17)))
        return DATE_WORDS.union(self._said, neighbours, shortHashes)

    def gistOf(self, block: Block, whole: int) -> Gist:
        if block.url:  # a visitor counter's query names the page, and a cache buster's the time
            address, _, query = block.url.partition("?")
            picture = address + _TIMESTAMP.sub("", query) * block.isMain
            return Gist(whole, block.place, 0, True, [digestOf(picture)])
        text = withoutMoments(block.text).lower()
        tokens = _TOKEN.findall(_INCIDENTAL.sub(" ", text) if _DIGIT.search(text) else text)
        words = list(filterfalse(self._words.__contains__, tokens))
        if block.isLink and all(map(str.isdecimal, tokens)):  # page numbers, or the days of a month
            words = []
        elif not DATE_WORDS.isdisjoint(tokens) or (block.isLink and any(map(YEAR.fullmatch, self._said))):
            words = [word for word in words if not YEAR.fullmatch(word)]
        template = " ".join(filter(str.isalpha, words))
        head = whole, block.place, digestOf(template) if template else 0, len(words) < 8 or not block.isMain
        if self._query is None or len(tokens) < 2 or len(set(words)) > _LONGEST_LABEL:
            return Gist(*head, _digestsOf(words))
        # A filtered list counts its rows, and describes itself in stock words: "12 rows where size = 9, by name".
        words = [word for word in words if not _COUNT.fullmatch(word)]
        together, each = _digestsOf(words), [digestOf(" " + word) for word in words]
        return Gist(*head, together, each) if self._query.isdisjoint(tokens) else Gist(*head, each, together)


def _digestsOf(words: Sequence[str]) -> list[int]:
    return [digestOf(" ".join(words))] if words else []
