"""
The terminal. Data goes to standard output, and messages to standard error. Neither carries a page's control characters.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress

from walker.outputs.text import forTerminal, jsonLine

ERASE_LINE = "\x1b[K"


def say(message: str) -> None:
    with suppress(OSError):
        print((ERASE_LINE if sys.stderr.isatty() else "") + forTerminal(message), file=sys.stderr, flush=True)


def printLines(lines: Iterable[str]) -> None:
    printSafeLines(map(forTerminal, lines))


def printSafeLines(lines: Iterable[str]) -> None:
    """Lines whose only control characters are walker's own colours."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        print(line.encode(encoding, "backslashreplace").decode(encoding))


def printData(text: str) -> None:
    """A format that is UTF-8 whatever the locale, and has already been escaped as it needs."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="replace"))


def printJSON(value: object) -> None:
    printData(jsonLine(value))
