"""The command ``walker why``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from walker._util.status import DONE
from walker.cli.console import printJSON, printLines
from walker.config.arguments import Parser
from walker.exporting.why import Explanation, why


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker why", "Show the links that led to a URL and its result, or the rule that skipped it.")
    parser.add_argument("store", metavar="STORE", help="a crawl file, as `walker crawl --store` makes")
    parser.add_argument("url", metavar="URL")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    given = parser.parse(arguments)
    explanation = why(given.store, given.url)
    if given.format == "json":
        printJSON(asdict(explanation))
    else:
        printLines(_inWords(explanation))
    return DONE


def _inWords(explanation: Explanation) -> Iterator[str]:
    for number, step in enumerate(explanation.path):
        if number:
            line = f" on line {step.line}" if step.line else ""
            yield f"  -> {step.kind}{line}{f', {step.text!r}' if step.text else ''}"
        yield step.url
        yield f"  {step.outcome}"
