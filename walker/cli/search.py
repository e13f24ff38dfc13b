"""The command ``walker search``."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

from walker._util.status import DONE
from walker.cli import reporting
from walker.cli.console import printJSON, say
from walker.config import values
from walker.config.arguments import Parser
from walker.errors import UsageError
from walker.fulltext.search import COLUMNS, DEFAULT_MODEL, LOOSE, Match, search

_BOLD, _LINK, _HIGHLIGHT = "1", "36", "1;33"


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "walker search",
        'Search a crawl file with a question, or with words, "quoted phrases", prefixes* and -excluded words.',
        "walker search [OPTION...] STORE WORDS...",
    )
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("--format", choices=("text", "json", "csv"), default="text")
    parser.add_argument(
        "--limit", metavar="N", type=reporting.positive, default=10, help="how many results to show (10)"
    )
    parser.add_argument("--offset", metavar="N", type=values.count, default=0, help="skip this many results first")
    parser.add_argument("--passages", action="store_true", help="print each result's whole passage, as Markdown")
    addSemanticOptions(parser)
    given, words = reporting.parseWithWords(parser, arguments)
    if words is None:
        raise UsageError("give the words to look for: walker search STORE WORDS")
    model = modelOf(given)
    with reporting.showingProgress() as progress:
        found = search(
            given.store, words, given.limit, offset=given.offset, semantic=bool(model), model=model, progress=progress
        )
    if given.format == "json":
        printJSON(found.asJSON())
    elif given.format == "csv":
        reporting.emitCSV(COLUMNS, (result.values() for result in found.asJSON()["results"]), None)
    else:
        for number, match in enumerate(found, given.offset + 1):
            _print(number, match, withPassage=given.passages)
    if not found:
        say("No more pages match." if given.offset else "No page matches.")
    elif found.isLoose:
        say(LOOSE)
    for warning in found.warnings:
        say(warning)
    return DONE


def addSemanticOptions(parser: Parser) -> None:
    parser.add_argument("--semantic", action="store_true", help="rank by meaning too, which downloads a model once")
    parser.add_argument(
        "--model",
        metavar="NAME|DIR",
        help=f"the model for --semantic, on Hugging Face or in a folder ({DEFAULT_MODEL})",
    )


def modelOf(given: Namespace) -> str | None:
    """The model to search with, if a semantic search was asked for."""
    if given.model is not None and not given.semantic:
        raise UsageError("--model needs --semantic")
    return (given.model or DEFAULT_MODEL) if given.semantic else None


def _print(number: int, match: Match, *, withPassage: bool) -> None:
    indent = (" " * len(f"{number}. "), "")
    if reporting.hasColour():
        title, url = (match.title or "(no title)", _BOLD), (match.url, _LINK)
        snippet = [(text, _HIGHLIGHT if isMatch else "") for text, isMatch in match.pieces()]
    else:
        title, url = (match.title or "(no title)", ""), (match.url, "")
        snippet = [(f"**{text}**" if isMatch else text, "") for text, isMatch in match.pieces()]
    if number > 1:
        print()
    reporting.printStyled([(f"{number}. ", ""), title])
    reporting.printStyled([indent, url])
    if withPassage:
        for line in ["", *match.passage.expandtabs().splitlines()]:
            reporting.printStyled([indent, (line, "")] if line else [])
    elif snippet:
        reporting.printStyled([indent, *snippet])
