"""
The evidence on whether each region of a page is main content, as rows of numbers.

``benchmarks/fitting.py`` fits the model that weighs it, and must be run again after any change here.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import accumulate, islice, repeat
from operator import itemgetter, sub
from typing import NamedTuple, TypeAlias

from walker.document.byline import headlineIn
from walker.document.layout import Layout
from walker.document.reading import HEADINGS
from walker.document.regions import ARTICLE, MAIN, MARKS, Region

Weights: TypeAlias = Mapping[str, float]

#: A line is prose if it has so many characters outside links.
_PROSE = 80
#: So many characters at the start of a line stand for it.
_OPENING = 60
#: A region with this share of the page's text is a wrapper, whose name says nothing about one part of it.
_WRAPPER = 0.7
_KINDS = {"nav": -3, "option": -2, "button": -1, "li": 1, "td": 2, "dd": 2, "dt": 3, "pre": 4}
_KINDS |= {tag: 10 - rank for rank, tag in enumerate(HEADINGS)}
_NAME = re.compile(r"[A-Z]?[a-z]{2,20}")
#: These are often run together with other words, as in "navfooter".
_STEM = re.compile("nav|menu|foot|head|side|comment|review|relat|recommend|share|crumb|print|content|desc")
_WORD = re.compile(r"[^\W\d]+|[©$€£?:]")
_PRICE = re.compile(r"[$€£¥₹] ?\d|\d ?[€£円]")
_TYPE = re.compile(r'"@type"\s*:\s*"(\w+)')
_SENTENCE_ENDS = tuple('.!?:。”"')


class Vocabulary:
    """
    How strongly each word in an element's `names`, and each of the `words` that open a line, points to main content.

    `kinds` has, for each kind of page, how strongly each of `wordsOfPage` points to that kind.
    """

    def __init__(self, names: Weights, words: Weights, kinds: Mapping[str, Weights]) -> None:
        self.ofNames = lru_cache(4096)(lambda text: _weigh(names, wordsOfNames(text)))
        self.ofOpening = lru_cache(4096)(lambda text: _weigh(words, wordsOfLine(text)))
        self._kinds = kinds

    def ofPage(self, words: set[str]) -> dict[str, float]:
        return {kind: _weigh(weights, words) / (len(words) + 1) ** 0.5 for kind, weights in self._kinds.items()}


def _weigh(weights: Weights, words: Iterable[str]) -> float:
    return sum(map(weights.get, words, repeat(0)))


@lru_cache(4096)
def wordsOfNames(names: str) -> frozenset[str]:
    return frozenset([*map(str.lower, _NAME.findall(names)), *(stem + "*" for stem in _STEM.findall(names.lower()))])


def wordsOfLine(line: str) -> set[str]:
    return set(_WORD.findall(line[:_OPENING].lower()))


def wordsOfPage(layout: Layout, regions: Sequence[Region]) -> set[str]:
    """The words in the names of a page's regions, the names of its meta tags, and the types that it gives itself."""
    words = set[str]().union(*map(wordsOfNames, {region.names for region in regions}))
    for element in islice(layout.root.iter("meta", "script"), 300):
        name = element.get("property") or element.get("name")
        if element.tag == "meta":
            words.add(
                f"{name}={element.get('content', '').partition(' ')[0] if name in ('og:type', 'generator') else ''}"
            )
        elif "ld+json" in element.get("type", ""):
            words.update(map("@".__add__, _TYPE.findall(element.text or "")))
    return words


class _Size(NamedTuple):
    """The measures of all the text in a region."""

    length: float
    #: Its share of the page's text, and of the page's prose.
    share: float
    prose: float
    #: The share of it that is in links, and of its lines that end a sentence.
    linked: float
    sentences: float
    lineLength: float


class _Item(NamedTuple):
    """One of several siblings that are alike, such as a card, a post or a comment."""

    siblings: int = 1
    #: Its place among them, from 1.
    rank: int = 0
    length: float = 0
    linked: float = 0
    pictures: int = -1
    prices: float = -1
    #: The share of the page in the region that holds them all, and how much text lies between the headline and that.
    listShare: float = 1
    listDistance: float = 0


class _Ancestry(NamedTuple):
    """The evidence from a region and all those around it, but for wrappers."""

    #: What its own names point to, the sum for all of them, and the worst.
    name: float = 0
    names: float = 0
    worstName: float = 0
    #: The worst of their first lines, such as "Related posts", and the greatest share of links in one.
    worstLead: float = 0
    mostLinked: float = 0
    #: The share of the page in the nearest one that holds the headline, and in the nearest that holds the core.
    withHeadline: float = 1
    withCore: float = 1
    #: How far below that last one it is, and the name, share and links of the one just below it.
    belowCore: int = 0
    branchName: float = 0
    branchShare: float = 0
    branchLinked: float = 0


class Evidence:
    """The evidence about a page. Its *core* is the region that most directly holds most of its prose."""

    def __init__(self, layout: Layout, regions: Sequence[Region], vocabulary: Vocabulary) -> None:
        self._layout, self._regions, self._vocabulary = layout, regions, vocabulary
        #: The regions that have lines of their own. Each gets a row.
        self.judged = [region for region in regions if region.lines]
        #: How much the page looks like each kind of page.
        self.kinds = vocabulary.ofPage(wordsOfPage(layout, regions))
        self._lengths = list(map(len, layout.lines))
        #: The length of each judged region's own lines.
        self.weights = {region: sum(map(self._lengths.__getitem__, region.lines)) for region in self.judged}
        self._openings: list[str] = list(map(itemgetter(slice(_OPENING)), layout.lines))
        self._proses = [plain if plain >= _PROSE else 0 for plain in map(sub, self._lengths, layout.linked)]
        # Running totals, so that any range of lines is measured in one step.
        self._length, self._linked, self._prose = map(_totals, (self._lengths, layout.linked, self._proses))
        self._sentences = _totals(map(str.endswith, layout.lines, repeat(_SENTENCE_ENDS)))
        self._prices = _totals(len(line) < _OPENING and bool(_PRICE.search(line)) for line in layout.lines)
        self._allText, self._allProse = self._length[-1] or 1, self._prose[-1] or 1
        self._headline = headlineIn(layout)
        self._top = self._headline.start if self._headline else 0
        self._core = self._findCore()

    def rows(self) -> list[list[float]]:
        layout, lengths, length, prose = self._layout, self._lengths, self._length, self._prose
        top, core, openings, allText, allProse = self._top, self._core, self._openings, self._allText, self._allProse
        sizes = {region: self._measure(region) for region in self._regions}
        ancestries, items = self._ancestries(sizes), self._items(sizes)
        page = self._ofPage(sizes[core])
        places: Counter[str] = Counter()
        for region, weight in self.weights.items():
            places[region.box.place] += weight
        uses, firstUse = Counter(openings), {opening: n for n, opening in reversed(list(enumerate(openings)))}
        headings = list(accumulate((n if box.kind in HEADINGS else 0 for n, box in enumerate(layout.holders)), max))
        rows = []
        for region, weight in self.weights.items():
            own, outer, inPlace = region.lines, region.outer or region, places[region.box.place]
            first, longest = own[0], max(own, key=lengths.__getitem__)
            rows.append([
                # Its own lines
                weight, weight / allText, lengths[longest], sum(map(layout.linked.__getitem__, own)) / weight,
                _KINDS.get(layout.holders[first].kind, 0), self._vocabulary.ofOpening(openings[first]),
                # How it repeats
                uses[openings[longest]], firstUse[openings[longest]] < longest, inPlace / allText, inPlace / weight,
                # Where it stands
                length[first] / allText, prose[first] / allProse, 1 - prose[own[-1] + 1] / allProse,
                first - top, length[first] - length[top], (prose[first] - prose[top]) / allProse,
                min(first - core.start, 0) or max(first + 1 - core.end, 0),
                first - headings[first], self._vocabulary.ofOpening(openings[headings[first]]),
                # What it is in
                *sizes[region][2:], *sizes[outer][1:], *sizes[outer.outer or outer][2:], *ancestries[region],
                *items[region], *_flagsOf(region.marks), *page,
            ])  # fmt: skip
        return rows

    def _findCore(self) -> Region:
        held = dict.fromkeys(self._regions, 0.0)
        for region in self.judged:
            if prose := sum(map(self._proses.__getitem__, region.lines)):
                outer = region.outer or region
                held[region] += prose * (0.5 if len(region.lines) == 1 else 1)
                held[outer] += prose * 0.7
                held[outer.outer or outer] += prose * 0.3
        return max(held, key=held.__getitem__)

    def _measure(self, region: Region) -> _Size:
        start, end = region.start, region.end
        length, lines = self._length[end] - self._length[start] or 1, end - start or 1
        prose = (self._prose[end] - self._prose[start]) / self._allProse
        linked = (self._linked[end] - self._linked[start]) / length
        sentences = (self._sentences[end] - self._sentences[start]) / lines
        return _Size._make((length, length / self._allText, prose, linked, sentences, length / lines))

    def _items(self, sizes: Mapping[Region, _Size]) -> dict[Region, _Item]:
        """For each region, the item with the most siblings among itself and the regions around it."""
        alike = Counter((region.outer, region.box.place) for region in self._regions)
        ranks: Counter[tuple[Region, str]] = Counter()
        pictured = sorted(box.number for _, box, _ in self._layout.pictures)
        found = {self._regions[0]: _Item()}
        for region in self._regions[1:]:
            outer, box = region.outer, region.box
            assert outer
            found[region] = found[outer]
            if (siblings := alike[outer, box.place]) > found[outer].siblings:
                ranks[outer, box.place] += 1
                found[region] = _Item(
                    siblings,
                    ranks[outer, box.place],
                    sizes[region].length,
                    sizes[region].linked,
                    bisect_right(pictured, box.last) - bisect_left(pictured, box.number),
                    self._prices[region.end] - self._prices[region.start],
                    sizes[outer].share,
                    self._length[outer.start] - self._length[self._top],
                )
        return found

    def _ancestries(self, sizes: Mapping[Region, _Size]) -> dict[Region, _Ancestry]:
        found: dict[Region, _Ancestry] = {}
        for region in self._regions:
            if region.outer is None:
                found[region] = _Ancestry()
                continue
            _, names, worstName, worstLead, mostLinked, withHeadline, withCore, belowCore, *branch = found[region.outer]
            size, name = sizes[region], self._vocabulary.ofNames(region.names)
            if size.share < _WRAPPER:
                names, worstName, mostLinked = names + name, min(worstName, name), max(mostLinked, size.linked)
                worstLead = min(worstLead, self._vocabulary.ofOpening(self._openings[region.start]))
            if region.start <= self._top < region.end:
                withHeadline = size.share
            holdsCore = region.start <= self._core.start and self._core.end <= region.end
            withCore, belowCore = (size.share, 0) if holdsCore else (withCore, belowCore + 1)
            if belowCore <= 1:
                branch = [name, size.share, size.linked]
            inherited = name, names, worstName, worstLead, mostLinked
            found[region] = _Ancestry._make((*inherited, withHeadline, withCore, belowCore, *branch))
        return found

    def _ofPage(self, core: _Size) -> list[float]:
        """What tells an article from a thread, a listing or a product."""
        lines, allText = self._layout.lines, self._allText
        marked = (
            sum(weight for region, weight in self.weights.items() if region.marks & mark) for mark in (MAIN, ARTICLE)
        )
        top = self._length[self._top] / allText if self._headline else -1
        shares = [each / allText for each in (self._prose[-1], self._linked[-1], *marked)]
        return [allText, *shares, self._prices[-1] / len(lines), top, core.prose, *self.kinds.values()]


@cache
def _flagsOf(marks: int) -> list[int]:
    return [marks >> bit & 1 for bit in range(len(MARKS))]


def _totals(values: Iterable[float]) -> list[float]:
    return list(accumulate(values, initial=0))
