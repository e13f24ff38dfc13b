"""The entry point of ``walker``, which hands over to a subcommand."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from walker._util.status import COULD_NOT_FINISH, DONE, INTERRUPTED, WRONG_USAGE
from walker._version import VERSION
from walker.cli.console import say
from walker.config.values import didYouMean
from walker.errors import UsageError, WalkerError

COMMANDS = {
    "crawl": ("URL...", "crawl a site, and write a record for each URL"),
    "check": ("URL|DIR|STORE", "find broken links, and the pages that have them"),
    "audit": ("URL|DIR|STORE", "what is wrong with the pages, for readers and search engines?"),
    "pages": ("STORE [URL]", "list every URL with its status, title and links"),
    "search": ("STORE WORDS", "search the text of the crawled pages"),
    "concordance": ("STORE [WORD]", "show each use of a word in its context"),
    "sitemap": ("STORE", "write a sitemap, or draw the site as a tree"),
    "diff": ("STORE", "show what changed between two runs"),
    "history": ("STORE URL", "show each version of a page, or when words came and went"),
    "why": ("STORE URL", "show how a URL was reached, or why it was skipped"),
    "export": ("STORE", "write a crawl file's records as JSON or CSV"),
    "snapshot": ("POSTGRESQL-URL FILE", "copy a shared crawl into a crawl file"),
    "serve": ("STORE", "browse a crawl file in the dashboard"),
    "status": ("[URL]", "show the progress of a daemon or of a shared crawl"),
    "plugins": ("", "list the installed plugins"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    gc.set_threshold(200_000, 10, 10)  # neither importing nor a report leaves many cycles to look for
    # Twisted would import h2 for its HTTP/2 server, which no command uses. That is a tenth of the time to start.
    sys.modules.setdefault("twisted.web._http2", None)  # type: ignore[arg-type]
    try:
        status = _run(command, rest)
        sys.stdout.flush()
    except WalkerError as error:
        say(f"walker: {error}")
        return WRONG_USAGE if isinstance(error, UsageError) else COULD_NOT_FINISH
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Python would fail again as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return DONE
        say(f"walker: {error.filename or 'standard output'}: {error.strerror}")
        return COULD_NOT_FINISH
    return status


def _run(command: str, arguments: list[str]) -> int:
    if command in COMMANDS:
        status: int = import_module(f"walker.cli.{command}").main(arguments)
        return status
    if command == "help" and arguments:
        return _run(arguments[0], ["--help"])
    if command in ("-h", "--help", "help", ""):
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
    lines = [f"  {f'{name} {shape}':<30}{purpose}" for name, (shape, purpose) in COMMANDS.items()]
    return "\n".join(
        ["usage: walker COMMAND [OPTION...]", "", *lines, "", "`walker COMMAND --help` lists its options."]
    )
