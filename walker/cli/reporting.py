"""The options and the output that the report commands share."""

from __future__ import annotations

import argparse
import os
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice

from walker._util.files import checkWritable, writeFile
from walker._util.progress import Progress
from walker.cli.console import draw, isLive, printData, printLines, printSafeLines, say
from walker.config import values
from walker.config.arguments import Parser
from walker.config.values import didYouMean
from walker.errors import UsageError
from walker.outputs.text import csvLine, forTerminal

_REDRAW = 0.1
_QUIET_BETWEEN = 10.0


def parseWithWords(parser: Parser, arguments: Sequence[str]) -> tuple[argparse.Namespace, str | None]:
    """Parse the options and the store, and join the other arguments. ``-word`` is a word; a mistyped option is not."""
    options = parser._option_string_actions
    others: list[str] = []
    known: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, _ = argument.partition("=")
        if argument == "--":
            others += remaining
        elif name in options:
            known += [argument] if equals or options[name].nargs == 0 else [argument, *islice(remaining, 1)]
        elif name.startswith("--") and " " not in name and (not others or didYouMean(name, options)):
            raise UsageError(f"unknown option {name}{didYouMean(name, options)} (to look for it, put -- before it)")
        else:
            others.append(argument)
    given = parser.parse(["STORE", *known] if others else known)
    given.store = others[0]
    return given, " ".join(others[1:]) if others[1:] else None


def positive(text: str) -> int:
    with suppress(ValueError):
        if count := values.count(text):
            return count
    raise argparse.ArgumentTypeError(f"expects a whole number from 1 up, not {text!r}")


def formatFor(given: argparse.Namespace, formats: Sequence[str]) -> str:
    """The format that was asked for, or else that of the output's ending, or else the first."""
    named = values.formatOf(given.output or "")
    if named and not given.format and named not in formats:
        raise UsageError(f"this command writes no {named}: choose --format from {', '.join(formats)}")
    return str(given.format or named or formats[0])


def checkOutput(output: str | None, store: str) -> None:
    if output is not None:
        checkWritable("--output", output, [store])


def emit(pieces: Iterable[str], output: str | None, *, private: bool = False) -> None:
    if output in (None, "-"):
        for piece in pieces:
            printData(piece)
    else:
        writeFile(str(output), pieces, private=private)


def emitLines(lines: Iterable[str], output: str | None, *, private: bool = False) -> None:
    if output in (None, "-"):
        printLines(lines)
    else:
        emit((forTerminal(line) + "\n" for line in lines), output, private=private)


def emitCSV(
    columns: Sequence[str], rows: Iterable[Iterable[object]], output: str | None, *, private: bool = False
) -> None:
    """Write CSV. A file starts with a byte order mark, which tells a spreadsheet that it is UTF-8."""
    heading = ("" if output in (None, "-") else "\ufeff") + ",".join(columns) + "\r\n"
    emit(chain([heading], map(csvLine, rows)), output, private=private)


def hasColour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def printStyled(pieces: Iterable[tuple[str, str]]) -> None:
    """One line, from pieces of text that each have the number of a terminal's style or none."""
    styled = (f"\x1b[{style}m{forTerminal(text)}\x1b[m" if style else forTerminal(text) for text, style in pieces)
    printSafeLines(["".join(styled)])


def widthOf(text: str) -> int:
    """The width of `text` in a terminal's columns."""
    if text.isascii():
        return len(text)
    seen = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in seen)


@contextmanager
def showingProgress() -> Iterator[Progress]:
    """Show progress: on a terminal as a live line, and elsewhere as a line every ten seconds."""
    redraws, unannounced = isLive(), {"indexing", "embedding"}
    due = time.monotonic() + (_REDRAW if redraws else _QUIET_BETWEEN)

    def show(doing: str, done: int, total: int) -> None:
        nonlocal due
        if redraws and total and done == total:
            draw("")
        elif doing in unannounced or time.monotonic() >= due:
            unannounced.discard(doing)
            due = time.monotonic() + (_REDRAW if redraws else _QUIET_BETWEEN)
            (draw if redraws else say)(doing.capitalize() + (f" page {done:,} of {total:,}" if total else ""))

    try:
        yield show
    finally:
        if redraws:
            draw("")
