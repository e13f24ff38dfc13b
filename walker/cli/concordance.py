"""The command ``walker concordance``."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from walker._util.progress import Progress
from walker._util.status import DONE
from walker.cli import reporting
from walker.cli.console import say
from walker.config.arguments import Parser
from walker.errors import UsageError
from walker.fulltext.alphabet import occurrencesPage, writeAlphabet
from walker.fulltext.concordance import Occurrence, Word, concordance, vocabulary
from walker.outputs.text import forTerminal, jsonLine
from walker.site.coverage import Coverage
from walker.store.sqlite.reader import StoredCrawl

_FORMATS = ("text", "csv", "json", "html")
_HIGHLIGHT, _LINK = "1;33", "36"
_WIDEST = 1000
_WORD_COLUMN = 24
_PAGES_SHOWN = 3


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "walker concordance",
        "Show each occurrence of a word, a phrase or a prefix* in its context. Without a WORD, list every word.",
        "walker concordance [OPTION...] STORE [WORD...]",
    )
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("--format", choices=_FORMATS, help="by default from the output's extension, or else text")
    parser.add_argument("--output", metavar="PATH", help="a file, or a folder for the whole concordance as HTML")
    parser.add_argument(
        "--limit", metavar="N", type=reporting.positive, help="show only the first N occurrences or words"
    )
    parser.add_argument(
        "--width", metavar="N", type=reporting.positive, default=40, help="characters of context on each side (40)"
    )
    parser.add_argument("--any-form", action="store_true", help="also find the word's other English forms")
    parser.add_argument("--sort", choices=("word", "count"), default="word", help="the order of the list of words")
    given, word = reporting.parseWithWords(parser, arguments)
    given.format = reporting.formatFor(given, _FORMATS)
    given.width = min(given.width, _WIDEST)
    if word is not None or given.format != "html":
        reporting.checkOutput(given.output, given.store)
    elif given.output in (None, "-", "") or (os.path.exists(given.output) and not os.path.isdir(given.output)):
        raise UsageError("every word as html is a set of pages: name a folder for them with --output")
    with StoredCrawl(given.store) as stored:
        warnings = Coverage(stored).warnings()
    with reporting.showingProgress() as progress:
        if word is None:
            _listWords(given, progress)
        else:
            _listOccurrences(given, word, progress)
    for warning in warnings:
        say(warning)
    return DONE


def _listOccurrences(given: argparse.Namespace, word: str, progress: Progress) -> None:
    every = concordance(given.store, word, width=given.width, anyForm=given.any_form, progress=progress)
    first = list(islice(every, 1))
    found = islice(chain(first, every), given.limit)
    if given.format == "json":
        reporting.emit(_asJSON("occurrences", (each._asdict() for each in found)), given.output)
    elif given.format == "csv":
        reporting.emitCSV(Occurrence._fields, found, given.output)
    elif given.format == "html":
        reporting.emit(occurrencesPage(word, found), given.output)
    elif given.output is None and reporting.hasColour():
        for each in found:
            reporting.printStyled(zip(_aligned(each, given.width), ("", _HIGHLIGHT, "", _LINK), strict=True))
    else:
        reporting.emitLines(("".join(_aligned(each, given.width)) for each in found), given.output)
    if not first:
        hint = "" if given.any_form else " --any-form finds its other forms too."
        say(f"No page has that word, outside what the site repeats on its pages.{hint}")


def _aligned(occurrence: Occurrence, width: int) -> tuple[str, str, str, str]:
    """The word starts in the same column on every line, and so does the link."""
    before, word, after = map(forTerminal, (occurrence.before, occurrence.word, occurrence.after))
    while reporting.widthOf(before) > width:
        before = before[1:]
    room = width + 10 - reporting.widthOf(word)
    while after and reporting.widthOf(after) > room:
        after = after[:-1]
    left, right = " " * (width - reporting.widthOf(before)), " " * (room - reporting.widthOf(after))
    return left + before, word, after + right + "  ", occurrence.url


def _listWords(given: argparse.Namespace, progress: Progress) -> None:
    words = vocabulary(given.store, progress=progress)
    if given.sort == "count":
        words.sort(key=lambda word: -word.count)
    words = words[: given.limit]
    if given.format == "json":
        entries = ({"word": word.word, "count": word.count, "pages": word.pages} for word in words)
        reporting.emit(_asJSON("words", entries), given.output)
    elif given.format == "csv":
        rows = ((word.word, word.count, len(word.places), " ".join(word.pages)) for word in words)
        reporting.emitCSV(("word", "count", "pages", "urls"), rows, given.output)
    elif given.format == "html":
        writeAlphabet(words, given.output)
        say(f"Wrote {len(words):,} words: open {os.path.join(given.output, 'index.html')}")
    else:
        reporting.emitLines(map(_inWords, words), given.output)


def _inWords(word: Word) -> str:
    most = sorted(word.places, key=lambda place: -place.uses)[:_PAGES_SHOWN]
    pages = " ".join(place.page.url for place in most) + (" …" if len(word.places) > len(most) else "")
    padding = " " * (_WORD_COLUMN - reporting.widthOf(word.word))
    return f"{word.word}{padding} {word.count:>7} {len(word.places):>6} page{'s' if word.places[1:] else ' '}  {pages}"


def _asJSON(name: str, entries: Iterable[object]) -> Iterator[str]:
    """One object, an entry at a time."""
    yield f'{{"{name}": ['
    for number, entry in enumerate(entries):
        yield (", " if number else "") + jsonLine(entry)[:-1]
    yield "]}\n"
