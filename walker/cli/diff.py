"""The command ``walker diff``."""

from __future__ import annotations

from collections.abc import Sequence

from walker._util.status import DONE, HAS_FINDINGS
from walker.changes import diff, formats
from walker.cli.console import printData, printLines, printSafeLines, say
from walker.cli.reporting import checkOutput, emit, formatFor, hasColour
from walker.config.arguments import Parser
from walker.store.sqlite.reader import StoredCrawl

_FORMATS = ("text", "json", "markdown", "html")


def main(arguments: Sequence[str]) -> int:
    given = _parser().parse(arguments)
    if given.runs:
        for path in filter(None, (given.store, given.new)):
            with StoredCrawl(path) as stored:
                printLines(
                    f"{run.id:>4}  {run.startedAt}  {_howItEnded(run.ending):<10}  {path}" for run in stored.runs
                )
        return DONE
    for store in filter(None, (given.store, given.new)):
        checkOutput(given.output, store)
    form = formatFor(given, _FORMATS)
    changes = diff(
        given.store,
        given.new,
        before=given.before,
        after=given.after,
        ignore=given.ignore,
        ignoreText=given.ignore_text,
        include=given.include,
        select=given.select,
        showIgnored=given.show_ignored,
    )
    if given.output:
        emit([formats.documentOf(changes, form)], given.output)
    elif form == "text":
        printSafeLines(formats.asText(changes, colour=hasColour()))
    else:
        printData(formats.documentOf(changes, form))
    for caveat in changes.caveats:
        say(caveat)
    return HAS_FINDINGS if given.exit_code and changes.hasChanges else DONE


def _parser() -> Parser:
    parser = Parser("walker diff", "Show what changed between two runs in a crawl file, or between two crawl files.")
    add = parser.add_argument
    add("store", metavar="STORE", help="a crawl file; alone, its latest run is compared with the one before")
    add("new", metavar="NEW", nargs="?", help="a newer crawl file, whose pages are matched with STORE's by path")
    add("--format", choices=_FORMATS, help="by default that of the output's ending, or else text")
    add("--output", metavar="FILE", help="write to this file")
    add("--exit-code", action="store_true", help="exit with status 1 if anything changed")
    add("--include", metavar="RE", action="append", default=[], help="compare only matching URLs")
    add("--select", metavar="CSS", help="compare only the parts of each page that match this selector")
    add("--ignore", metavar="RE", action="append", default=[], help="leave out matching URLs, and links to them")
    add("--ignore-text", metavar="RE", action="append", default=[], help="leave out matching lines of text")
    add("--show-ignored", action="store_true", help="list all that was set aside as noise or as a view, page by page")
    add("--from", dest="before", metavar="RUN", type=int, help="the number of the earlier run")
    add("--to", dest="after", metavar="RUN", type=int, help="the number of the later run")
    add("--runs", action="store_true", help="list the runs that are kept, and compare nothing")
    return parser


def _howItEnded(ending: str | None) -> str:
    return {"exhausted": "finished", None: "unfinished"}.get(ending, str(ending))
