"""The passage that is shown with a result."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from walker.fulltext.index import excerpts
from walker.fulltext.index.documents import Document
from walker.fulltext.index.query import Query
from walker.fulltext.index.words import Analyser, tokensOf
from walker.fulltext.search.ranking import Scorer

_LENGTH = 200
_LEAD = 50
_SENTENCE = 60
_STRETCH = 1000


class Snippet(NamedTuple):
    """A passage, and where the matches are in it."""

    url: str
    text: str
    highlights: list[tuple[int, int]]


def snippetOf(document: Document, text: str, scorer: Scorer) -> Snippet:
    lines = text.split("\n")
    number = _bestLine(document, scorer)
    passage = ""
    for line, terms in zip(lines[number or 0 :], document.lines[number or 0 :], strict=False):
        if terms != " ":
            passage = (
                f"{passage} {excerpts.tidy(line[: 2 * _LENGTH])}"
                if passage
                else excerpts.tidy(_likelyPart(line, terms, scorer.query))
            )
            if len(passage) >= _LENGTH:
                break
    spans = _spansIn(passage, scorer.query)
    focus = _thickest(spans) if spans else 0
    head = excerpts.before(passage, focus, focus if focus < _LENGTH / 2 else _LEAD)
    shown = head + excerpts.after(passage, focus, _LENGTH - len(head))
    start, end = focus - len(head), focus - len(head) + len(shown)
    opening = "…" if start else ""
    shift = len(opening) - start
    highlights = [(max(a, start) + shift, min(b, end) + shift) for a, b in spans if a < end and b > start]
    url = document.url if number is None else document.linkTo(number)
    return Snippet(url, opening + shown + ("…" if end < len(passage) else ""), highlights)


def _bestLine(document: Document, scorer: Scorer) -> int | None:
    """A heading as like the query as the title is, or else the first full sentence with the most of it."""
    headings = {section.line: section.weight for section in document.sections}
    names = {name.terms for name in document.names if name.kind == "heading"}
    title = scorer.likeness(document.names[0].terms) if document.names and document.title else 0

    def merit(item: tuple[int, float]) -> tuple[float, int]:
        number, coverage = item
        terms = document.lines[number]
        if (weight := headings.get(number)) and (likeness := scorer.likeness(_nameIn(terms, names))) >= title:
            return coverage + 0.15 + weight * likeness, -number
        return coverage + 0.1 * (len(terms) >= _SENTENCE), -number

    found = scorer.coverages(document)
    return max(found.items(), key=merit)[0] if found else None


def _nameIn(heading: str, names: set[str]) -> str:
    """A function's name without its parameters."""
    beginnings = (heading[: end + 1] for end in range(min(len(heading) - 1, _LENGTH), 0, -1) if heading[end] == " ")
    return next(filter(names.__contains__, beginnings), heading)


def _likelyPart(line: str, terms: str, query: Query) -> str:
    """Finding where each word stands is slow, so of a very long line only the first stretch with a match is kept."""
    if len(line) > 3 * _STRETCH:
        analyser, present = Analyser(), [phrase for phrase in query.required if phrase.isIn(terms)]
        for start in range(0, len(line), _STRETCH):
            stretch = analyser.termsOf(line[start : start + _STRETCH + _LENGTH])
            if not present or any(phrase.isIn(stretch) for phrase in present):
                return excerpts.before(line, start, _STRETCH) + line[start : start + 2 * _STRETCH]
    return line


def _spansIn(passage: str, query: Query) -> list[tuple[int, int]]:
    tokens = list(tokensOf(passage))
    phrases = [*query.required, *([query.whole] if query.whole else [])]
    return excerpts.merged(span for phrase in phrases for span in phrase.spansIn(tokens))


def _thickest(spans: list[tuple[int, int]]) -> int:
    """Where to start so as to show the most that is highlighted: the first place, unless another is far better."""

    def shown(index: int) -> int:
        last = bisect_left(spans, (spans[index][0] + _LENGTH - _LEAD,))
        return sum(end - start for start, end in spans[index:last])

    best = max(range(len(spans)), key=shown)
    return spans[best if shown(best) > 1.5 * shown(0) else 0][0]
