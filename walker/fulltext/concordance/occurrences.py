"""The occurrences of one word, in context."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from walker._util.progress import Progress
from walker.fulltext.index import excerpts
from walker.fulltext.index.documents import Document
from walker.fulltext.index.file import openIndex
from walker.fulltext.index.query import Phrase, phraseOf
from walker.fulltext.index.words import tokensOf


class Occurrence(NamedTuple):
    """One use of a word, with the text around it."""

    #: It ends in the anchor of the section, if that has one.
    url: str
    title: str
    before: str
    #: As the page writes it.
    word: str
    after: str


def concordance(
    path: str | os.PathLike[str], word: str, *, width: int = 40, anyForm: bool = False, progress: Progress | None = None
) -> Iterator[Occurrence]:
    """
    Each occurrence of a word, a phrase or a ``prefix*`` in a crawl file, with `width` characters on each side.

    Case and accents do not matter. With `anyForm`, nor does an English ending. `progress` is as for `search`.
    """
    with openIndex(path, progress) as index:
        if phrase := phraseOf(word, index):
            for document in map(index.document, index.matching(phrase.expression)):
                yield from _occurrencesIn(document, index.site.textOf(document.url), phrase, width, anyForm)


def _occurrencesIn(document: Document, text: str, phrase: Phrase, width: int, anyForm: bool) -> Iterator[Occurrence]:
    own = document.ownLines(text)
    lines = list(own.values())
    isPhrase = len(phrase.terms) > 1
    for place, (number, line) in enumerate(own.items()):
        terms = document.lines[number]
        if not (f" {phrase.terms[0]} " in terms if isPhrase else phrase.isIn(terms)):
            continue
        # The context, and a phrase too, may run on over the ends of the line.
        earlier = _joined(lines, range(place - 1, -1, -1), width)
        later = _joined(lines, range(place + 1, len(lines)), width + phrase.tokens[-1].end)
        passage = " ".join(filter(None, [earlier, line, later]))
        first = len(earlier) + bool(earlier)
        for start, end in phrase.spansIn(list(tokensOf(passage)), anyForm=anyForm):
            if first <= start < first + len(line):
                before, after = excerpts.before(passage, start, width), excerpts.after(passage, end, width)
                yield Occurrence(document.linkTo(number), document.title, before, passage[start:end], after)


def _joined(lines: list[str], places: range, length: int) -> str:
    """Lines on one side of another, nearest first, until there is more than `length` of them."""
    text = ""
    for place in places:
        if len(text) > length:
            break
        enough = length + 50
        text = f"{text} {lines[place][:enough]}" if places.step > 0 else f"{lines[place][-enough:]} {text}"
    return text.strip()
