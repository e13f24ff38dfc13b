"""Whether a page says anything that the others of its family have not."""

from __future__ import annotations

import enum
import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote_plus

from lxml import etree

from walker.model import urls
from walker.model.page import Page

_MOST_REMEMBERED = 100_000
_FIGURES_THAT_ARE_CONTENT = 5  # fewer may be a clock, a counter or a nonce
_TEXTS = etree.XPath("//text()[not(parent::script or parent::style)]", smart_strings=False)
_WORD = re.compile(r"\w+")
_DIGITS = re.compile(r"\d{1,18}")
_DATE_WORDS = frozenset(
    name[:length]
    for name in """january february march april may june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
    for length in (3, None)
)


class News(enum.Enum):
    NOTHING = enum.auto()
    A_FEW_NUMBERS = enum.auto()
    CONTENT = enum.auto()


def passagesOf(page: Page) -> Iterator[list[str]]:
    """The words of each run of text in a page, less those that only repeat its URL."""
    if page.document is None:
        yield ["".join(chr(ord("a") + int(digit, 16)) for digit in page.digest)]
        return
    address = unquote_plus(urls.pathAndQueryOf(page.url)).lower()
    neighbours = {str(int(number) + step) for number in _DIGITS.findall(address) for step in (-1, 0, 1)}
    echoes = neighbours.union(_WORD.findall(address))
    for text in _TEXTS(page.document):
        if words := [word for word in _WORD.findall(text.lower()) if word not in echoes]:
            yield words


class Memory:
    """
    What the pages of one family have said.

    A passage is news for its first `copies` pages, since versions and translations repeat each other.
    `byWord` is for pages that only rearrange the same items.
    """

    def __init__(self, *, copies: int = 1, byWord: bool = False, dated: bool = False) -> None:
        self._copies = copies
        self._byWord = byWord
        self._dated = dated
        self._counts: Counter[int] = Counter()

    def learn(self, page: Page) -> News:
        wording: set[int] = set()
        figures: set[int] = set()
        for words in passagesOf(page):
            plain = tuple(word for word in words if word.isalpha() and word not in _DATE_WORDS)
            wording.update(map(hash, plain) if self._byWord else [hash(plain)])
            if len(plain) < len(words) and not (self._dated and _isDate(words)):
                figures.add(hash(tuple(words)))
        # A gallery's pages may differ in nothing but their picture.
        wording.update(hash(link.url.partition("?")[0]) for link in page.links if link.kind in ("image", "media"))

        if len(self._counts) > _MOST_REMEMBERED:
            self._counts.clear()
        isWordingNew = any(self._counts[each] < self._copies for each in wording)
        newFigures = sum(each not in self._counts for each in figures)
        self._counts.update(wording | figures)
        if isWordingNew or newFigures >= _FIGURES_THAT_ARE_CONTENT:
            return News.CONTENT
        return News.A_FEW_NUMBERS if newFigures else News.NOTHING


def _isDate(words: list[str]) -> bool:
    numbers = [word for word in words if word.isdigit()]
    return not _DATE_WORDS.isdisjoint(words) or all(len(number) in (1, 2, 4) for number in numbers)
