"""The entry point of ``walker``, which hands over to a subcommand."""

from __future__ import annotations

import gc
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import dropwhile, takewhile

from walker._util.status import COULD_NOT_FINISH, DONE, INTERRUPTED, WRONG_USAGE
from walker._version import VERSION
from walker.cli.console import Verbosity, showTraceback, warn
from walker.config.values import didYouMean
from walker.errors import UsageError, WalkerError

_GROUPS = {
    "Walk a site": {
        "crawl": ("URL...", "crawl a site, and keep it or write its records"),
        "check": ("URL|DIR|STORE", "find broken links, and the pages that have them"),
        "audit": ("URL|DIR|STORE", "find what hinders readers and search engines"),
    },
    "Ask a crawl that was kept with --store STORE": {
        "pages": ("STORE [URL]", "list every URL with its status, title and links"),
        "why": ("STORE URL", "show how a URL was reached, or why it was not"),
        "diff": ("STORE", "show what changed between two runs"),
        "history": ("STORE URL", "show each version of a page"),
        "search": ("STORE WORDS", "search the text of the pages"),
        "concordance": ("STORE [WORD]", "show each use of a word in its context"),
    },
    "Share it": {
        "export": ("STORE", "write JSON, CSV or a folder of Markdown"),
        "sitemap": ("STORE", "write a sitemap, or draw the site as a tree"),
        "mcp": ("STORE...", "let an assistant search and read it"),
        "serve": ("STORE", "browse it in the dashboard"),
    },
    "Manage": {
        "status": ("[URL]", "show the progress of a daemon or a shared crawl"),
        "snapshot": ("POSTGRESQL-URL FILE", "copy a shared crawl into a crawl file"),
        "plugins": ("", "list the installed plugins"),
        "completion": ("SHELL", "print the script for a shell's completion"),
    },
}
COMMANDS = {name: command for group in _GROUPS.values() for name, command in group.items()}

_VERBOSE, _QUIET = re.compile("-v+|--verbose"), re.compile("-q+|--quiet")


def main(arguments: Sequence[str] | None = None) -> int:
    words = _typedSoFar() if "_ARGCOMPLETE" in os.environ else list(sys.argv[1:] if arguments is None else arguments)
    flags = list(takewhile("--".__ne__, words))
    Verbosity.isVerbose, Verbosity.isQuiet = (any(map(each.fullmatch, flags)) for each in (_VERBOSE, _QUIET))
    command, *rest = list(dropwhile(lambda word: _VERBOSE.fullmatch(word) or _QUIET.fullmatch(word), words)) or [""]
    gc.set_threshold(200_000, 10, 10)  # neither importing nor a report leaves many cycles to look for
    # Twisted would import h2 for its HTTP/2 server, which no command uses. That is a tenth of the time to start.
    sys.modules.setdefault("twisted.web._http2", None)  # type: ignore[arg-type]
    try:
        status = _run(command, rest)
        sys.stdout.flush()
        for line in Verbosity.heldBack if status in (WRONG_USAGE, COULD_NOT_FINISH) else ():
            warn(line)
    except WalkerError as error:
        showTraceback(error)
        warn(f"walker: {error}")
        return WRONG_USAGE if isinstance(error, UsageError) else COULD_NOT_FINISH
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Python would fail again as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return DONE
        warn(f"walker: {error.filename or 'standard output'}: {error.strerror}")
        return COULD_NOT_FINISH
    finally:
        Verbosity.isVerbose = Verbosity.isQuiet = False
        Verbosity.heldBack.clear()
    return status


def _typedSoFar() -> list[str]:
    """When a shell asks for completions, complete the command's name, or else leave it to that command's parser."""
    from walker.config.arguments import Parser

    command = re.match(r"\s*\S+\s+(\w+)\s", os.environ["COMP_LINE"][: int(os.environ["COMP_POINT"])])
    if not command:
        parser = Parser("walker", "")
        parser.add_argument("command", choices=COMMANDS)
        parser.parse([])  # which exits
    os.environ["_ARGCOMPLETE"] = str(int(os.environ["_ARGCOMPLETE"]) + 1)  # the number of words to pass over
    return [command[1] if command else ""]


def _run(command: str, arguments: list[str]) -> int:
    if command in COMMANDS:
        status: int = import_module(f"walker.cli.{command}").main(arguments)
        return status
    if command == "help" and arguments:
        return _run(arguments[0], ["--help"])
    if command in ("-h", "--help", "--help-all", "help", ""):
        print(_help(), file=sys.stdout if command else sys.stderr)
        return DONE if command else WRONG_USAGE
    if command == "--version":
        print(f"walker {VERSION}")
        return DONE
    if "." in command or command.startswith("-"):
        raise UsageError(
            f"a command comes first, before {command.partition('=')[0].rpartition('@')[2]}: see `walker --help`"
        )
    raise UsageError(f"unknown command {command}{didYouMean(command, COMMANDS) or ': see `walker --help`'}")


def _help() -> str:
    lines = ["usage: walker COMMAND [OPTION...]"]
    for title, group in _GROUPS.items():
        lines += ["", f"{title}:", *(f"  {f'{name} {shape}':<30}{purpose}" for name, (shape, purpose) in group.items())]
    return "\n".join([*lines, "", "`walker COMMAND --help` shows its examples and options."])
