"""The command ``walker history``."""

from __future__ import annotations

from collections.abc import Sequence

from walker._util.status import DONE
from walker.changes import formats, history, mentions, pageAt
from walker.cli.console import printJSON, printLines, printSafeLines, say
from walker.cli.reporting import hasColour, showingProgress
from walker.config.arguments import Parser
from walker.errors import UsageError
from walker.model.page import Page


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker history", "Show each version of a page, or when some words came and went.")
    add = parser.add_argument
    add("store", metavar="STORE", help="a crawl file that has been refreshed")
    add("url", metavar="URL", nargs="?", help="a page's URL or path")
    add("--run", metavar="N", type=int, help="print the page as it was in this run, as Markdown")
    add("--text", metavar="WORDS", help="list the pages and runs in which these words came and went")
    add("--format", choices=("text", "json"), help="with --run, text is all of the page's text")
    given = parser.parse(arguments)
    if given.text is not None and given.run is not None:
        raise UsageError("give --text or --run, not both")
    if given.text is not None:
        with showingProgress() as progress:
            found = mentions(given.store, given.text, given.url, progress=progress)
        if given.format == "json":
            printJSON(found.asJSON())
        else:
            printLines(formats.mentionsAsText(found))
    elif given.url is None:
        raise UsageError("give a page's URL, or --text WORDS; `walker diff STORE --runs` lists the runs")
    elif given.run is not None:
        _printPage(pageAt(given.store, given.url, given.run), given.run, given.format)
    else:
        versions = history(given.store, given.url)
        if given.format == "json":
            printJSON(versions.asJSON())
        else:
            printSafeLines(formats.historyAsText(versions, colour=hasColour()))
        for caveat in versions.caveats:
            say(caveat)
    return DONE


def _printPage(page: Page, run: int, form: str | None) -> None:
    text = formats.textOf(page)
    if form == "json":
        printJSON({"url": page.url, "run": run, "title": page.title, "markdown": page.markdown or text, "text": text})
    elif text:
        printLines((text if form == "text" else page.markdown or text).splitlines())
    else:
        say(f"Run {run} has no text for {page.url}.")
