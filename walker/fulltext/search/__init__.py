"""A search engine for one site."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from walker._util.jsontext import JSONObject
from walker._util.progress import Progress
from walker.errors import UsageError
from walker.fulltext.index.file import UnusableIndex, openIndex
from walker.fulltext.index.query import parseQuery
from walker.fulltext.index.tables import Index
from walker.fulltext.search.ranking import Scorer, rank
from walker.fulltext.search.snippets import snippetOf

COLUMNS = ("url", "title", "snippet", "score")


@dataclass(frozen=True)
class Match:
    """One search result."""

    #: It ends in the anchor of the snippet's section, if that has one.
    url: str
    title: str
    snippet: str
    #: Higher is better. It means nothing from one query to another.
    score: float
    #: The start and the end of each part of `snippet` that matched.
    highlights: list[tuple[int, int]]

    def pieces(self) -> list[tuple[str, bool]]:
        """The snippet in pieces, each with whether it is highlighted."""
        cuts = [0, *(cut for span in self.highlights for cut in span), len(self.snippet)]
        pieces = [(self.snippet[cuts[at] : cuts[at + 1]], at % 2 == 1) for at in range(len(cuts) - 1)]
        return [piece for piece in pieces if piece[0]]


@dataclass(frozen=True)
class Matches:
    """One page of search results."""

    #: The best first.
    results: list[Match]
    #: No page had all the words as they were typed, so these are the nearest.
    isLoose: bool
    #: Whether the latest run was finished, and read every page whole.
    isComplete: bool
    #: Why it is not complete.
    warnings: Sequence[str] = ()

    def __iter__(self) -> Iterator[Match]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def asJSON(self) -> JSONObject:
        return {"results": [{name: getattr(match, name) for name in COLUMNS} for match in self.results]}


def search(
    path: str | os.PathLike[str], words: str, limit: int = 10, *, offset: int = 0, progress: Progress | None = None
) -> Matches:
    """
    The pages of a crawl file that best answer `words`. It blocks, and raises `StoreError` if there are no pages.

    While the index is being made or updated, `progress` is called with what is being done, a count and a total.
    """
    if limit < 1 or offset < 0:
        raise UsageError("the limit must be at least 1, and the offset at least 0")
    with suppress(UnusableIndex), openIndex(path, progress) as index:
        return _answer(index, words, limit, offset)
    with openIndex(path, progress) as index:
        return _answer(index, words, limit, offset)


def _answer(index: Index, words: str, limit: int, offset: int) -> Matches:
    asked = parseQuery(words, index)
    for query in (asked, *asked.loosened()) if asked.wanted and index.size else ():
        scorer = Scorer(query, index)
        if ranked := rank(scorer, index, min(offset + limit, index.size)):
            results = []
            for score, document in ranked[offset:]:
                url, snippet, highlights = snippetOf(document, index.site.textOf(document.url), scorer)
                results.append(Match(url, document.title, snippet, round(score, 3), highlights))
            return Matches(results, query is not asked, not index.warnings, index.warnings)
    return Matches([], False, not index.warnings, index.warnings)
