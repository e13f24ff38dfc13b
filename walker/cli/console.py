"""
The terminal. Data goes to standard output, and messages to standard error. Neither carries a page's control characters.
"""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from typing import ClassVar

from walker.errors import WalkerError
from walker.outputs.text import forTerminal, jsonLine

ERASE_LINE = "\x1b[K"


class Verbosity:
    """The state of ``-v`` and ``-q``. What ``-q`` holds back is shown after all if the command fails."""

    isVerbose = isQuiet = False
    heldBack: ClassVar[list[str]] = []


def say(message: str) -> None:
    """Show a note or a summary."""
    if Verbosity.isQuiet:
        Verbosity.heldBack.append(message)
    else:
        warn(message)


def warn(message: str) -> None:
    """Show a message even under ``-q``."""
    with suppress(OSError):
        print((ERASE_LINE if sys.stderr.isatty() else "") + forTerminal(message), file=sys.stderr, flush=True)


def showTraceback(error: BaseException | None) -> None:
    """Under ``-v``, show where an error's first cause was raised. Its message is left out, as it may hold a secret."""
    if Verbosity.isVerbose and error:
        while isinstance(error, WalkerError) and (cause := error.__cause__ or error.__context__):
            error = cause
        warn("Traceback (most recent call last):")
        for line in "".join(traceback.format_tb(error.__traceback__)).splitlines():
            warn(line)


def isLive() -> bool:
    """Whether to show progress on a line that is redrawn."""
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not Verbosity.isQuiet


def draw(line: str) -> None:
    """Redraw the line of progress. The cursor is left at its start, so a record or a message overwrites it."""
    with suppress(OSError):
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        print(ERASE_LINE + line[: width - 1], end="\r", file=sys.stderr, flush=True)


def printLines(lines: Iterable[str]) -> None:
    printSafeLines(map(forTerminal, lines))


def printSafeLines(lines: Iterable[str]) -> None:
    """Lines whose only control characters are walker's own colours."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        print(line.encode(encoding, "backslashreplace").decode(encoding))


def printData(text: str) -> None:
    """Print a format such as JSON or CSV, which is UTF-8 whatever the locale and is already escaped."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="replace"))


def printJSON(value: object) -> None:
    printData(jsonLine(value))
