"""How much of a page's main content the crawl has not seen before."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from walker.model.page import Page
from walker.policy.loops.addresses import OPAQUE, Address

#: A larger page is taken to be content, since reading it would hold up the reactor.
LARGEST_READ = 2**20
_KEPT_FOR_GOOD, _KEPT_LATELY = 300_000, 100_000
_MOST_READ = 60_000  # characters of one page
_PICTURE = 4  # counts as this many phrases
_FIGURES_THAT_ARE_CONTENT = 8  # fewer may be a clock or a counter
_WORD = re.compile(r"[^\W_]+")
_YEAR = re.compile(r"(?:19|2\d)\d\d")
_LONG_NUMBER = re.compile(r"\d{6,}")
_DATE_WORDS = frozenset(
    name[:length]
    for name in """january february march april may june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
    for length in (3, None)
)


@dataclass(frozen=True, slots=True)
class Novelty:
    """
    What one page adds. A phrase is three words in a row, or a shorter block of text.

    Dates, and whatever only repeats the page's URL, are never new.
    """

    phrases: int
    #: Those that no other page had.
    newPhrases: int
    #: Those that no page had whose URL is as simple as this one's. An article is new even if its print view came first.
    ownPhrases: int
    newFigures: int
    #: Whether another page had the same title and text, numbers included.
    isCopy: bool

    @property
    def hasTable(self) -> bool:
        return self.newFigures >= _FIGURES_THAT_ARE_CONTENT


class Memory:
    """What the pages read so far have said, each phrase with the rank of the simplest URL that had it."""

    def __init__(self) -> None:
        # The earliest pages are kept for good, since views are sampled in the order in which they were found.
        self._early: dict[int, int] = {}
        self._late: dict[int, int] = {}

    @property
    def isFull(self) -> bool:
        return len(self._early) >= _KEPT_FOR_GOOD

    def read(self, page: Page, address: Address) -> Novelty:
        rank = len(address.parameters) * 2 + (not page.isHTML)
        echoes = _DATE_WORDS | address.words
        numbered = [int(each) for each in echoes if each.isdecimal() and len(each) < 19]
        echoes |= {str(number + step) for number in numbered for step in (-1, 1)}
        isDated = address.isDated
        phrases: dict[int, int] = dict.fromkeys(map(hash, _picturesOf(page, echoes)), _PICTURE)
        figures, said = set(), [*phrases, hash(page.title)]
        before = 0
        for words in _blocksOf(page):
            plain = [word for word in words if word.isalpha()]
            for phrase in zip(plain, plain[1:], plain[2:], strict=False) if len(plain) > 2 else [tuple(plain)]:
                phrases[hash(phrase)] = bool(phrase) and echoes.isdisjoint(phrase)
            if len(plain) < len(words):
                words = [word for word in words if not OPAQUE.fullmatch(word)]
                numbers = tuple(word for word in words if not word.isalpha() and word not in echoes)
                if numbers and not (isDated and _isDate(words)):
                    # With the figure before it, since a table soon runs out of new single numbers.
                    figures.add(hash((before, numbers)))
                    before = hash(numbers)
            said.append(hash(tuple(words)))

        whole = hash(tuple(said))
        earlier = self._remember([*phrases, *figures, whole], rank)
        return Novelty(
            sum(phrases.values()),
            sum(weight for phrase, weight in phrases.items() if phrase not in earlier),
            sum(weight for phrase, weight in phrases.items() if earlier.get(phrase, rank + 1) > rank),
            sum(each not in earlier for each in figures),
            earlier.get(whole, rank + 1) <= rank,
        )

    def _remember(self, features: list[int], rank: int) -> dict[int, int]:
        """Returns the ranks that they had before."""
        if len(self._late) > _KEPT_LATELY:
            self._late.clear()
        earlier, newest = {}, self._late if self.isFull else self._early
        for feature in features:
            ranks = self._early if feature in self._early else newest
            if (known := ranks.get(feature)) is not None:
                earlier[feature] = known
            ranks[feature] = rank if known is None else min(known, rank)
        return earlier


def _blocksOf(page: Page) -> Iterator[list[str]]:
    if page.isHTML:
        text = page.content.text
    elif page.body and re.search("^text/|json|xml", page.contentType or ""):
        text = page.source[:_MOST_READ]
    else:
        text = "".join(chr(ord("a") + int(digit, 16)) for digit in page.digest)
    return filter(None, map(_WORD.findall, text[:_MOST_READ].lower().split("\n")))


def _picturesOf(page: Page, echoes: frozenset[str]) -> Iterator[str]:
    """A gallery's pages may differ in nothing else. A long query may be a nonce, unless it is the page's own number."""
    for source in islice((each.url for each in page.parsed.outline.pictures if each.isMain), 200):
        if "captcha" not in source.lower():
            address, _, query = source.partition("?")
            mayBeNonce = not echoes.issuperset(_LONG_NUMBER.findall(query)) or len(query) > 40 or "%2F" in query
            yield address.partition(";")[0] if mayBeNonce or not query else source


def _isDate(words: list[str]) -> bool:
    return not _DATE_WORDS.isdisjoint(words) or any(map(_YEAR.fullmatch, words))
