"""
The ranking of search results.

Each table ranks all its rows by BM25, and the pages of the best rows are the candidates. A candidate's score adds up
its best passage, its whole text, and how nearly one of its names is the query: BM25 alone cannot tell the page about a
thing from one that often mentions it. A semantic search adds candidates, and a score, by meaning.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from walker.fulltext.entries import Facts, Name
from walker.fulltext.index import Index
from walker.fulltext.query import STOP_WORDS, Phrase, Query
from walker.fulltext.tables import Condition, Hit, Table, allOf, anyOf, having, ofPages
from walker.site.rows import PageRow
from walker.site.summaries import hashOf

# How many of each table's best rows give candidates.
_PAGES, _PASSAGES, _NAMES = 40, 100, 200
_MOST_SPELLINGS = 20
_MOST_SCORED = 5000
#: What the best name of each kind can add to a score. A few keywords are more often a name than a sentence is.
_NAME_WEIGHTS = {"title": 3.2, "heading": 2.2, "link": 2.2, "path": 0.7}
_NAMES_IF_SHORT = 2.0
# What the best passage, the whole text and the nearest meaning can add.
_PASSAGE, _PAGE, _MEANING = 4.0, 2.5, 15.0
# Beside a keyword, what a stop word counts for, and two keywords with at most `_SLOP` words between them.
_STOP_WORD, _PAIR, _SLOP = 0.3, 0.4, 2
_PER_DOUBLING_OF_INLINKS = 0.04
_NOT_CANONICAL = 0.8
_OTHER_FORM = 0.3
_WORD = re.compile(r"\w+", re.ASCII)


class Nearness(NamedTuple):
    """A page's passage that is nearest in meaning to the query."""

    similarity: float
    passage: int


class Ranked(NamedTuple):
    """A page with its score."""

    score: float
    facts: Facts
    #: The number of its best passage, and of the heading that is most like the query if that is like it enough.
    passage: int
    heading: int | None
    #: Whether it has every keyword.
    isExact: bool


class Ranking:
    """The pages for one query, the best first. `meanings` is by the id of the page."""

    def __init__(self, query: Query, index: Index, meanings: Mapping[int, Nearness]) -> None:
        self._query, self._index, self._meanings = query, index, meanings
        self._typed = _WORD.findall(query.typed.lower())
        rarities = {each: math.sqrt(_rarityOf(each, index.pages)) * self._weightOf(each) for each in query.wanted}
        #: Each phrase's share of the query. The root lets a common word still matter in a name.
        self.shares = {phrase: rarity / sum(rarities.values()) for phrase, rarity in rarities.items()}
        self._scorers = [having(terms) for each in query.keywords for terms in each.spellings[:_MOST_SPELLINGS]]
        self._strict = [each.condition for each in query.wanted if each.isStrict]
        self._unwanted = [each.condition for each in query.unwanted]
        # Single terms let a table skip the rows that cannot be among the best, which phrases do not.
        terms = {term for each in query.keywords for terms in each.spellings[:_MOST_SPELLINGS] for term in terms}
        self._anyTerm = anyOf(having([term]) for term in sorted(terms))
        #: By page and by kind, the score and the line of the best name.
        self._names: defaultdict[int, dict[str, tuple[float, int | None]]] = defaultdict(dict)
        self._namedInFull: set[int] = set()
        self._readNames()

    def __iter__(self) -> Iterator[Ranked]:
        """The order does not depend on how many are taken, so every page of results is cut from the same list."""
        keywords = [each.condition for each in self._query.keywords]
        exact = anyOf([allOf(*keywords), ofPages(self._namedInFull)])
        matching = anyOf([*keywords, ofPages({*self._namedInFull, *self._meanings})])
        # Of a few keywords, each was meant. A sentence has words that its answer need not have.
        isTiered = self._query.isShort and not self._meanings
        tiers = [(exact, []), (matching, [exact])] if isTiered else [(matching, [])]
        likely = {hit.page for hit in self._index.passages.best(self._anyTerm, _PASSAGES)}
        likely.update(self._names, self._meanings)
        ceiling = math.inf
        for condition, earlier in tiers:
            admitted = allOf(condition, *self._strict, without=[*self._unwanted, *earlier])
            for batch in self._batchesOf(admitted, likely):
                for each in self._scored(batch, exact):
                    ceiling = min(ceiling, each.score)
                    yield each._replace(score=ceiling)

    def _batchesOf(self, admitted: Condition, likely: set[int]) -> Iterator[list[Hit]]:
        """The `likely` pages with the best by their whole text, and then the next best, until there are no more."""
        pages, seen, count = self._index.pages, set[int](), _PAGES
        hits = pages.best(allOf(admitted, ofPages(likely), scoredBy=self._scorers), len(likely))
        while True:
            best = pages.best(allOf(admitted, scoredBy=self._scorers), count)
            batch = {hit.page: hit for hit in (*hits, *best) if hit.page not in seen}
            seen.update(batch)
            yield list(batch.values())
            if len(best) < count:
                return
            hits, count = [], count * 4

    def _scored(self, hits: list[Hit], exact: Condition) -> list[Ranked]:
        index, among, isShort = self._index, ofPages(hit.page for hit in hits), self._query.isShort
        exacts = {hit.page for hit in index.pages.best(allOf(among, exact), len(hits))}
        passages = self._bestPassages(among)
        perfectPage, perfectPassage = self._perfectScoreIn(index.pages), self._perfectScoreIn(index.passages)
        floor = min((each.similarity for each in self._meanings.values()), default=0)
        ranked = []
        for hit in hits:
            facts, names = Facts(*index.pages.dataOf(hit)), self._names.get(hit.page, {})
            ofPassage, passage = passages.get(hit.page, (0, 0))
            ofNames = sum(_NAME_WEIGHTS[kind] * likeness for kind, (likeness, _) in names.items())
            score = _PASSAGE * ofPassage / perfectPassage + _PAGE * hit.score / perfectPage
            score += ofNames * (_NAMES_IF_SHORT if isShort else 1)
            if nearness := self._meanings.get(hit.page):
                score += _MEANING * (nearness.similarity - floor)
                passage = passage if isShort and hit.page in exacts else nearness.passage
            (likeness, heading), (ofTitle, _) = names.get("heading", (0, None)), names.get("title", (0, None))
            heading = heading if likeness >= max(0.4, 0.6 * ofTitle) else None
            ranked.append(Ranked(score * self._standingOf(facts), facts, passage, heading, hit.page in exacts))
        return sorted(ranked, key=lambda each: (-each.score, len(each.facts.url), each.facts.url))

    def _standingOf(self, facts: Facts) -> float:
        """A factor that does not depend on the query. A list of links mentions everything, and is about nothing."""
        row = self._index.site.row(facts.url) or PageRow(facts.url)
        linked = 1 + _PER_DOUBLING_OF_INLINKS * min(8, row.inlinks.bit_length())
        return linked * (1 - 0.5 * facts.linkShare**2) * (_NOT_CANONICAL if row.original else 1)

    def _bestPassages(self, among: Condition) -> dict[int, tuple[float, int]]:
        """The score and the number of each page's best. Words count for more where they stand as in the query."""
        query, passages = self._query, self._index.passages
        pairs = [[*first.terms, *second.spellings[0]] for first, second in pairwise(query.keywords)]
        scorers = [*self._scorers, *(having(terms, _PAIR, _SLOP) for terms in pairs)]
        scorers += [having(each.terms, _STOP_WORD) for each in query.wanted if each not in query.keywords]
        if query.whole and query.wanted[1:]:
            scorers.append(having(query.whole.spellings[0], _PAIR))
        hits = passages.best(allOf(among, anyOf(self._scorers), scoredBy=scorers), _MOST_SCORED)
        hits.sort(key=lambda hit: (hit.score, -hit.number))
        return {hit.page: (hit.score, hit.number) for hit in hits}

    def _perfectScoreIn(self, table: Table) -> float:
        """The limit of BM25 for a row that has every keyword very often."""
        return 2.2 * sum(_rarityOf(phrase, table) for phrase in self._query.keywords)

    def _weightOf(self, phrase: Phrase) -> float:
        return 1 if phrase in self._query.keywords else _STOP_WORD

    def _readNames(self) -> None:
        names, query = self._index.names, self._query
        whole = [having(query.whole.spellings[0])] if query.whole and query.wanted[1:] else []
        for hit in names.best(anyOf([self._anyTerm, *whole]), _NAMES):
            *fields, terms = names.dataOf(hit)
            name = Name(*fields)
            page = self._pageAt(name.target) if name.target else hit.page
            score = name.weight * self._likenessOf(terms) * self._exactnessOf(name.text)
            if page and score > self._names[page].get(name.kind, (0, None))[0]:
                self._names[page][name.kind] = score, name.line
            if page and name.target and all(phrase.isIn(terms) for phrase in query.keywords):
                self._namedInFull.add(page)

    def _pageAt(self, url: str) -> int | None:
        """The id of the page that a link leads to."""
        row = (first := self._index.site.row(url)) and (first if not first.hops else self._index.site.row(first.final))
        return hashOf(row.copyOf or row.url) if row else None

    def _likenessOf(self, name: str) -> float:
        """From 0 to 1: how much of the query is in a name's terms, and how little else."""
        query, present = self._query, [phrase for phrase in self.shares if phrase.isIn(name)]
        asked = {term for phrase in present for term in phrase.terms}
        others = sum(not (term in asked or term in STOP_WORDS or term.isdigit()) for term in name.split())
        others -= sum(phrase.isPrefix and phrase.terms[-1] + " " not in name for phrase in present)
        precision = len(asked) / (len(asked) + max(0, others)) if asked else 0
        inOrder = 0.85 if query.wanted[1:] and query.whole and not query.whole.isIn(name) else 1
        return sum(map(self.shares.__getitem__, present)) ** 2 * (0.3 + 0.7 * precision) * inOrder

    def _exactnessOf(self, name: str) -> float:
        """Who types "enumerate" would sooner have that than "enumeration", though they are one term."""
        words = _WORD.findall(name.lower())
        return 1 - _OTHER_FORM * sum(word not in words for word in self._typed) / (len(self._typed) or 1) ** 2


def _rarityOf(phrase: Phrase, table: Table) -> float:
    """Its inverse document frequency, as BM25 has it. That of a phrase is the sum of its terms'."""
    counts = (min(len(table), max(1, table.frequencyOf(term))) for term in phrase.spellings[0])
    return sum(math.log(1 + (len(table) - count + 0.5) / (count + 0.5)) for count in counts)
