"""A search engine for one site."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from walker._util.jsontext import JSONObject
from walker._util.progress import Progress
from walker.errors import UsageError
from walker.fulltext.index import Index, openIndex
from walker.fulltext.passages import Passage
from walker.fulltext.query import Query, parseQuery
from walker.fulltext.ranking import Nearness, Ranked, Ranking
from walker.fulltext.snippets import bestLineOf, snippetOf
from walker.fulltext.words import termsOf
from walker.site.model import Site
from walker.store.sqlite.reader import StoredCrawl

COLUMNS = ("url", "title", "snippet", "score", "passage")
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
LOOSE = "No page has all the words as they were typed. These are the nearest."

_NEARLY_ALL = 0.9
_MOST_COMPARED = 30


@dataclass(frozen=True)
class Match:
    """One search result."""

    #: It ends in the anchor of the passage's section, if that has one.
    url: str
    title: str
    snippet: str
    #: Higher is better. It means nothing from one query to another.
    score: float
    #: The start and the end of each part of `snippet` that matched.
    highlights: list[tuple[int, int]]
    _markdown: Callable[[], str] = field(default=str, repr=False, compare=False)

    @property
    def passage(self) -> str:
        """The section that matched, or part of a long one, as Markdown under its headings. This parses the page."""
        return self._markdown()

    def pieces(self) -> list[tuple[str, bool]]:
        """The snippet in pieces, each with whether it is highlighted."""
        cuts = [0, *(cut for span in self.highlights for cut in span), len(self.snippet)]
        pieces = [(self.snippet[cuts[at] : cuts[at + 1]], at % 2 == 1) for at in range(len(cuts) - 1)]
        return [piece for piece in pieces if piece[0]]

    def asJSON(self) -> JSONObject:
        return {name: getattr(self, name) for name in COLUMNS}


@dataclass(frozen=True)
class Matches:
    """One page of search results."""

    #: The best first.
    results: list[Match]
    #: The query is a few words, and no page has them all as they were typed.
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
        return {"results": [match.asJSON() for match in self.results]}


def search(
    path: str | os.PathLike[str],
    words: str,
    limit: int = 10,
    *,
    offset: int = 0,
    semantic: bool = False,
    model: str | None = None,
    progress: Progress | None = None,
) -> Matches:
    """
    The pages of a crawl file that best answer `words`. It blocks, and raises `StoreError` if there are no pages.

    With `semantic`, meaning counts too, by a `model` that is a name on the Hugging Face hub or a folder. While the
    index is being made or updated, `progress` is called with what is being done, a count and a total.
    """
    if limit < 1 or offset < 0:
        raise UsageError("the limit must be at least 1, and the offset at least 0")
    with StoredCrawl(path) as stored, openIndex(Site(stored, progress)) as index:
        query, size = parseQuery(words, index.pages), len(index.pages)
        ranked: list[Ranked] = []
        if query.wanted and size:
            ranking = Ranking(query, index, _meaningsOf(query, index, model or DEFAULT_MODEL) if semantic else {})
            ranked = list(islice(_withoutCopies(ranking, query, index), min(offset + limit, size)))
        isLoose = bool(ranked) and query.isShort and not semantic and (query.isLoose or not ranked[0].isExact)
        results = [_matchOf(each, query, index) for each in ranked[offset:]]
        return Matches(results, isLoose, not index.warnings, index.warnings)


def _meaningsOf(query: Query, index: Index, model: str) -> dict[int, Nearness]:
    try:
        from walker.fulltext import semantic
    except ImportError as error:
        raise UsageError(f"semantic search needs {error.name}: pip install 'txwalker[semantic]'") from None
    return semantic.nearestTo(query.typed, index, semantic.loadModel(model))


def _matchOf(ranked: Ranked, query: Query, index: Index) -> Match:
    text, score = index.textOf(ranked.facts), round(ranked.score, 3)
    if not text.passages:
        return Match(text.url, text.title, "", score, [])
    headed = ((each, line) for each in text.passages for line in each.lines if line.number == ranked.heading)
    best: Passage = text.passages[ranked.passage]
    passage, line = next(headed, None) or (best, bestLineOf(best, query))
    snippet, highlights = snippetOf(passage, line, query)
    return Match(text.linkTo(line), text.title, snippet, score, highlights, partial(text.markdownOf, passage))


def _withoutCopies(ranking: Iterable[Ranked], query: Query, index: Index) -> Iterator[Ranked]:
    """
    Leave out a page that has nearly all the text of an earlier result, and its title or its canonical page's.

    A page with nothing of its own was never indexed. This one was, so its own words still find it.
    """
    shown: defaultdict[str | None, list[Ranked]] = defaultdict(list)
    texts: dict[str, set[str]] = {}

    def linesOf(each: Ranked) -> set[str]:
        if (url := each.facts.url) not in texts:
            texts[url] = {line.text for line in index.textOf(each.facts).lines}
        return texts[url]

    def repeats(each: Ranked, earlier: Ranked) -> bool:
        own = "\n".join(linesOf(each) - linesOf(earlier))
        isNearlyAll = len(own) <= (1 - _NEARLY_ALL) * sum(map(len, linesOf(each)))
        return isNearlyAll and not any(phrase.isIn(termsOf(own)) for phrase in query.keywords)

    for each in ranking:
        row = index.site.row(each.facts.url)
        original = row and index.site.row(row.original or row.url)
        namesakes = shown[original.title if original else None]
        if not any(repeats(each, earlier) for earlier in namesakes[-_MOST_COMPARED:]):
            namesakes.append(each)
            yield each
