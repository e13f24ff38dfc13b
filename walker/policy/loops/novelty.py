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

#: Reading a page costs more than crawling it. Where all has long been well, one in so many is read.
SAMPLE = 10

_MOST_REMEMBERED = 100_000
_FIGURES_THAT_ARE_CONTENT = 8  # fewer may be a clock, a counter or a nonce
_TEXTS = etree.XPath("//text()[not(parent::script or parent::style)]", smart_strings=False)
_WORD = re.compile(r"\w+")
_DIGITS = re.compile(r"\d{1,18}")
_YEAR = re.compile(r"(?:19|2[01])\d\d")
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
    if page.document is None and not page.text:
        yield ["".join(chr(ord("a") + int(digit, 16)) for digit in page.digest)]
        return
    address = unquote_plus(urls.pathAndQueryOf(page.url)).lower()
    neighbours = {str(int(number) + step) for number in _DIGITS.findall(address) for step in (-1, 0, 1)}
    echoes = neighbours.union(_WORD.findall(address))
    for text in page.text.split("\n") if page.document is None else _TEXTS(page.document):
        if words := [word for word in _WORD.findall(text.lower()) if word not in echoes]:
            yield words


def picturesOf(page: Page) -> Iterator[str]:
    """A gallery's pages may differ in nothing else. A long query may be a nonce, unless it is the page's own number."""
    own = set(_DIGITS.findall(urls.pathAndQueryOf(page.url)))
    for link in page.links:
        if link.kind in ("image", "media") and "captcha" not in link.url.lower():
            address, _, query = link.url.partition("?")
            mayBeNonce = any(len(number) > 5 and number not in own for number in _DIGITS.findall(query))
            yield address if mayBeNonce or len(query) > 40 or "%2F" in query else link.url


class Memory:
    """
    What the pages of one family have said.

    A passage is news for its first `copies` pages, since versions and translations repeat each other.
    """

    def __init__(self, *, copies: int = 1, dated: bool = False) -> None:
        self._copies = copies
        self._dated = dated
        self._counts: Counter[int] = Counter()

    def learn(self, page: Page, *, byWord: bool = False) -> News:
        """`byWord` is for a page that may only rearrange the items of others."""
        passages: set[int] = set()
        vocabulary: set[int] = set()
        figures: set[int] = set()
        before = 0
        for words in passagesOf(page):
            plain = tuple(word for word in words if word.isalpha() and word not in _DATE_WORDS)
            passages.add(hash(plain))
            vocabulary.update(map(hash, plain))
            if len(plain) < len(words) and not (self._dated and _isDate(words)):
                # With the figure before it, since a table soon runs out of new single numbers.
                figures.add(hash((before, *words)))
                before = hash(tuple(words))
        pictures = set(map(hash, picturesOf(page)))

        if len(self._counts) > _MOST_REMEMBERED:
            self._counts.clear()
        isWordingNew = any(
            self._counts[each] < self._copies for each in pictures | (vocabulary if byWord else passages)
        )
        newFigures = sum(each not in self._counts for each in figures)
        self._counts.update(passages | vocabulary | pictures | figures)
        if isWordingNew or newFigures >= _FIGURES_THAT_ARE_CONTENT:
            return News.CONTENT
        return News.A_FEW_NUMBERS if newFigures else News.NOTHING


def _isDate(words: list[str]) -> bool:
    return not _DATE_WORDS.isdisjoint(words) or any(map(_YEAR.fullmatch, words))
