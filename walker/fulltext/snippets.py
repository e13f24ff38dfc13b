"""The line or two of a passage that is shown with a result."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from walker.fulltext import excerpts
from walker.fulltext.passages import Line, Passage
from walker.fulltext.query import Query
from walker.fulltext.words import termsOf, tokensOf

_LENGTH = 200
_LEAD = 50
_SENTENCE = 60


class Snippet(NamedTuple):
    """A piece of a passage, and where the matches are in it."""

    text: str
    highlights: list[tuple[int, int]]


def bestLineOf(passage: Passage, query: Query) -> Line:
    """The first full sentence or heading with the most keywords."""

    def merit(line: Line) -> tuple[int, bool]:
        terms = termsOf(line.text)
        return sum(phrase.isIn(terms) for phrase in query.keywords), bool(line.level) or len(terms) >= _SENTENCE

    return max(passage.lines, key=merit)


def snippetOf(passage: Passage, first: Line, query: Query) -> Snippet:
    text = " ".join(line.text for line in passage.lines[passage.lines.index(first) :])
    spans = _spansIn(text, query)
    inFirst = [span for span in spans if span[0] < len(first.text)]
    focus = _thickest(inFirst) if inFirst else 0
    head = excerpts.before(text, focus, focus if focus < _LENGTH / 2 else _LEAD)
    shown = head + excerpts.after(text, focus, _LENGTH - len(head))
    start, end = focus - len(head), focus - len(head) + len(shown)
    opening = "…" if start else ""
    shift = len(opening) - start
    highlights = [(max(a, start) + shift, min(b, end) + shift) for a, b in spans if a < end and b > start]
    return Snippet(opening + shown + ("…" if end < len(text) else ""), highlights)


def _spansIn(text: str, query: Query) -> list[tuple[int, int]]:
    """Where the keywords are, in order, with those that touch made one."""
    tokens, phrases = list(tokensOf(text)), [*query.keywords, *([query.whole] if query.whole else [])]
    spans: list[tuple[int, int]] = []
    for start, end in sorted(span for phrase in phrases for span in phrase.spansIn(tokens)):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _thickest(spans: list[tuple[int, int]]) -> int:
    """Where to start so as to show the most that is highlighted: the first place, unless another is far better."""

    def shown(index: int) -> int:
        last = bisect_left(spans, (spans[index][0] + _LENGTH - _LEAD,))
        return sum(end - start for start, end in spans[index:last])

    best = max(range(len(spans)), key=shown)
    return spans[best if shown(best) > 1.5 * shown(0) else 0][0]
