"""The command ``walker diff``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from walker.cli.console import printJSON, printLines, say
from walker.config.arguments import Parser
from walker.config.status import DONE
from walker.reports.diff import Diff, diff

_TITLES = {"added": "Added", "removed": "Removed", "changed": "Changed", "broken": "Newly broken", "fixed": "Fixed"}


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker diff", "Show what changed between a crawl file's latest run and the one before.")
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    given = parser.parse(arguments)
    changes = diff(given.store)
    if given.format == "json":
        printJSON(changes.asJSON())
    else:
        printLines(_inWords(changes))
    if not changes.after.finished:
        say("The latest run is not finished, so this is partial and nothing is called removed.")
    if not changes.before.finished:
        say("The earlier run was not finished, so what is added may only be what it did not reach.")
    return DONE


def _inWords(changes: Diff) -> Iterator[str]:
    lists = {name: urls for name, urls in changes.asJSON().items() if urls}
    yield f"{'Changes' if lists else 'No change'} from {changes.before.startedAt} to {changes.after.startedAt}"
    for name, urls in lists.items():
        yield ""
        yield f"{_TITLES[name]} ({len(urls):,})"
        yield from (f"  {url}" for url in urls)
