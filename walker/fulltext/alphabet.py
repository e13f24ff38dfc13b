"""The concordance as HTML."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from walker._util.files import writeFile
from walker.formats.html import render
from walker.fulltext.concordance import Occurrence, Word
from walker.fulltext.words import HAN, fold

#: A letter with more links than this takes several files.
_MOST_LINKS = 10_000
_DIGITS, _HAN = "0–9", "漢字"


class _Sheet(NamedTuple):
    file: str
    letter: str
    words: list[Word]


def occurrencesPage(word: str, occurrences: Iterable[Occurrence]) -> Iterator[str]:
    return render("occurrences.html", word=word, occurrences=list(occurrences))


def writeAlphabet(words: list[Word], folder: str | os.PathLike[str]) -> None:
    """Write index.html and a file for each letter."""
    byLetter: dict[str, list[Word]] = defaultdict(list)
    for word in words:
        byLetter[_letterOf(word.word)].append(word)
    letters = {letter: list(_sheetsOf(letter, some)) for letter, some in byLetter.items()}
    os.makedirs(folder, exist_ok=True)
    for sheets in letters.values():
        for sheet in sheets:
            writeFile(os.path.join(folder, sheet.file), render("letter.html", letters=letters, sheet=sheet))
    total = sum(word.count for word in words)
    writeFile(
        os.path.join(folder, "index.html"), render("alphabet.html", letters=letters, words=len(words), total=total)
    )


def _letterOf(word: str) -> str:
    first = unicodedata.normalize("NFD", fold(word))[0]
    if re.match(f"[{HAN}]", first):
        return _HAN
    return first if first.isalpha() else _DIGITS


def _sheetsOf(letter: str, words: list[Word]) -> Iterator[_Sheet]:
    name = {_DIGITS: "0-9", _HAN: "han"}.get(letter) or (letter if letter.isascii() else f"u{ord(letter):04x}")
    parts: list[list[Word]] = []
    links = _MOST_LINKS
    for word in words:
        if links >= _MOST_LINKS:
            parts.append([])
            links = 0
        parts[-1].append(word)
        links += len(word.places)
    for number, part in enumerate(parts, 1):
        yield _Sheet(f"{name}-{number}.html" if number > 1 else f"{name}.html", letter, part)
