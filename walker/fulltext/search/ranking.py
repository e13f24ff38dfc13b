"""
The ranking of search results.

FTS5 finds a few dozen likely pages, by their text and by their names. Each is then scored here, mostly by how
nearly one of its names is the query: BM25 alone cannot tell the page about a thing from one that often mentions it.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from walker.fulltext.index.documents import Document
from walker.fulltext.index.query import SMALL_WORDS, Phrase, Query
from walker.fulltext.index.tables import Index, wholeName

_CANDIDATES = 30
_FIRST_STEP = 10
_TOO_COMMON = 20_000
# What the best name of each kind, and the text, can add to a score.
_WEIGHTS = {"title": 3.0, "heading": 2.5, "link": 2.0, "path": 0.7}
_BODY = 2.0
_TOGETHER = 0.8
_RENOWN = 0.04
_K1, _B = 2.0, 0.5
_OTHER_FORM = 0.3
_MOST_COMPARED = 30
_WORD = re.compile(r"\w+", re.ASCII)


class Ranked(NamedTuple):
    """A page with its score."""

    score: float
    document: Document


class Scorer:
    """The scorer of pages for one query."""

    def __init__(self, query: Query, index: Index) -> None:
        self.query = query
        self._length = index.length or 1
        rarities = [_rarity(phrase, query, index) for phrase in query.wanted] if query.wanted[1:] else [1.0]
        #: Each phrase's share of the query.
        self._shares = [(phrase, rarity / sum(rarities)) for phrase, rarity in zip(query.wanted, rarities, strict=True)]
        self._whole = query.whole if len(query.wanted) > 1 else None

    def score(self, document: Document) -> float:
        best = dict.fromkeys(_WEIGHTS, 0.0)
        needles = [needle for phrase in self.query.required for needle in phrase.needles]
        for kind, weight, terms, text in {
            name for needle in needles for name in document.names if needle in name.terms
        }:
            kind = "link" if kind == "menu" else kind
            best[kind] = max(best[kind], weight * self.likeness(terms) * self._exactness(text))
        damping = _K1 * (1 - _B + _B * len(document.body) / self._length)
        counts = [(phrase.countIn(document.body), share) for phrase, share in self._shares]
        score = sum(_WEIGHTS[kind] * value for kind, value in best.items())
        score += _BODY * sum(share * count / (count + damping) for count, share in counts)
        if self._whole:
            score += _TOGETHER * max(self.coverages(document).values(), default=0) ** 2
        # A list of links mentions everything, and is about nothing.
        return score * (1 - 0.5 * document.linkShare**2) * (1 + _RENOWN * min(document.renown, 8))

    def likeness(self, name: str) -> float:
        """From 0 to 1: how much of the query is in a name, and how little else."""
        present = [(phrase, share) for phrase, share in self._shares if phrase.isIn(name)]
        asked = {term for phrase, _ in present for term in phrase.terms}
        others = sum(not (term in asked or term in SMALL_WORDS or term.isdigit()) for term in name.split())
        others -= sum(phrase.isPrefix and phrase.terms[-1] + " " not in name for phrase, _ in present)
        precision = len(asked) / (len(asked) + max(0, others)) if asked else 0
        inOrder = 1.0 if self._whole is None or self._whole.isIn(name) else 0.85
        return sum(share for _, share in present) ** 2 * (0.3 + 0.7 * precision) * inOrder

    def _exactness(self, name: str) -> float:
        """Who types "enumerate" would sooner have that than "enumeration", though they are one term."""
        typed, words = self.query.typed, _WORD.findall(name)
        return 1 - _OTHER_FORM * sum(word.isascii() and word not in words for word in typed) / (len(typed) or 1) ** 2

    def coverages(self, document: Document) -> dict[int, float]:
        """From 0 to 1, how much of the query is in each line that has any of it."""
        found: dict[int, float] = defaultdict(float)
        for phrase, share in self._shares:
            for number in {n for needle in phrase.needles for n, line in enumerate(document.lines) if needle in line}:
                found[number] += share
        if self._whole:
            for number, coverage in found.items():
                if coverage < 0.99 or not self._whole.isIn(document.lines[number]):
                    found[number] *= 0.8
        return found


def rank(scorer: Scorer, index: Index, count: int) -> list[Ranked]:
    """
    The best `count` pages, of which no two are copies.

    A deeper look finds pages that would have scored higher than some already shown. So the ranking grows in fixed
    steps, each of which only appends, and every page of results is cut from the same list.
    """
    ranked: list[Ranked] = []
    scored: dict[int, Ranked | None] = {}
    copies: set[str] = set()
    step = _FIRST_STEP
    while True:
        ranked = _extended(ranked, scored, copies, scorer, index, step)
        if len(ranked) >= count or len(ranked) < step:
            return ranked[:count]
        step *= 3


def _extended(
    ranked: list[Ranked], scored: dict[int, Ranked | None], copies: set[str], scorer: Scorer, index: Index, count: int
) -> list[Ranked]:
    """`ranked`, filled up to `count`. `scored` gains each candidate, by its number."""
    query, depth = scorer.query, max(_CANDIDATES, count)
    settled = copies.union(each.document.url for each in ranked)
    # BM25 would first count every page that has a phrase, which is slow and says little when so many do.
    hasPhrase = any(len(phrase.terms) > 1 for phrase in query.required)
    findByText = (
        index.firstByText if hasPhrase and index.frequencyOf(query.expression) > _TOO_COMMON else index.bestByText
    )
    while True:
        byText = findByText(query.expressionWithExclusions, depth)
        for number in [*byText, *(_byName(query, index, depth) if byText else ())]:
            if number not in scored:
                document = index.document(number)
                isMatch = number in byText or query.accepts(f"{document.head}={document.body}")
                scored[number] = Ranked(scorer.score(document), document) if isMatch else None
        ordered = sorted(filter(None, scored.values()), key=lambda each: (-each.score, each.document.url))
        distinct = _withoutCopies(ranked, [each for each in ordered if each.document.url not in settled], count, copies)
        if len(distinct) == count or len(byText) < depth or depth >= 30 * max(_CANDIDATES, count):
            return distinct
        depth *= 4


def _byName(query: Query, index: Index, count: int) -> list[int]:
    found = index.bestByName(query.expression, count)
    if query.whole:
        found += index.bestByName(f'"{wholeName(query.whole.needles[0])}"', count)
        if len(query.required) < len(query.wanted):
            found += index.bestByName(query.whole.expression, count)
    return found


def _rarity(phrase: Phrase, query: Query, index: Index) -> float:
    """The root tempers it, so that a common word of the query still matters in a name."""
    frequency = index.frequencyOf(phrase.expression)
    return math.sqrt(math.log(1 + (index.size + 1) / (frequency + 0.5))) * (1 if phrase in query.required else 0.3)


def _withoutCopies(shown: list[Ranked], ordered: list[Ranked], count: int, copies: set[str]) -> list[Ranked]:
    """
    `shown` and then `ordered`, less the pages that differ by a date or an advertisement, which `copies` gains.

    Exact copies were never indexed.
    """
    kept = list(shown)
    for each in ordered:
        recent = range(max(0, len(kept) - _MOST_COMPARED), len(kept))
        twin = next((place for place in recent if _areCopies(kept[place].document, each.document)), None)
        if twin is None:
            kept.append(Ranked(min(each.score, kept[-1].score), each.document) if kept else each)
        elif twin >= len(shown) and _isPreferred(each.document, kept[twin].document):
            copies.add(kept[twin].document.url)
            kept[twin] = Ranked(kept[twin].score, each.document)
        else:
            copies.add(each.document.url)
    return kept[:count]


def _isPreferred(one: Document, other: Document) -> bool:
    return other.canonical == one.url or (one.canonical is None and "?" in other.url and "?" not in one.url)


def _areCopies(one: Document, other: Document) -> bool:
    hasSameTitle = bool(one.title) and one.title == other.title
    # Some sites call their home page the original of every other, so a canonical link is not enough alone.
    if (one.canonical or one.url) == (other.canonical or other.url):
        return hasSameTitle or _overlap(one, other) >= 0.5
    return hasSameTitle and _overlap(one, other) >= 0.9


def _overlap(one: Document, other: Document) -> float:
    shared = Counter(one.lines) & Counter(other.lines)
    return sum((len(line) - 1) * count for line, count in shared.items()) / max(len(one.body), len(other.body))
