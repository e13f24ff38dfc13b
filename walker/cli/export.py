"""The command ``walker export``."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from walker._util.files import isPrivate
from walker._util.status import DONE
from walker.cli.console import say
from walker.cli.reporting import checkOutput, formatFor, showingProgress
from walker.config import values
from walker.config.arguments import Parser
from walker.errors import UsageError
from walker.exporting.markdown import withoutBoilerplate, writeMarkdown
from walker.outputs.appending import AppendingOutput, ReaderHasGone
from walker.outputs.tables import CSVOutput, ItemsOutput, JSONLinesOutput
from walker.site.history import countsOf
from walker.site.model import Site
from walker.store.sqlite.reader import StoredCrawl

_FORMATS = ("jsonl", "json", "csv", "markdown")
_LEFT_ALONE = {
    "kept": "Kept from an earlier export, since this crawl does not show that the page is gone",
    "edited": "Left as it is, since you wrote or changed it (delete it to have it exported)",
}


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker export", "Write the records of a crawl file's latest run, or its pages as Markdown.")
    add = parser.add_argument
    add("store", metavar="STORE", help="a crawl file, as `walker crawl --store` makes")
    add("--output", metavar="FILE", default="-", help="write to this file instead of standard output")
    add(
        "--format",
        choices=_FORMATS,
        help="by default from the output's extension; markdown fills the folder --output with .md files and llms.txt",
    )
    add("--fields", metavar="LIST", type=values.words, default=[], help="any of links,headers,text,markdown,meta")
    add("--items", action="store_true", help="write the items that were emitted, and not the records")
    given = parser.parse(arguments)
    if not given.format and values.formatOf(given.output) == "markdown":
        raise UsageError("Markdown is a file for each page: give --format markdown --output FOLDER")
    given.format = formatFor(given, _FORMATS)
    if given.format == "markdown":
        _writeFolder(given)
    else:
        _writeRecords(given)
    return DONE


def _writeFolder(given: Namespace) -> None:
    if given.output == "-" or os.path.isfile(given.output) or given.fields or given.items:
        raise UsageError("--format markdown needs --output FOLDER, and takes no --fields or --items")
    with StoredCrawl(given.store) as stored, showingProgress() as progress:
        _warnOf(site := Site(stored, progress), ["markdown"])
        outcome = writeMarkdown(site, Path(given.output))
    counts = {what: len(outcome.files.get(what, ())) for what in ("written", "unchanged", "removed")}
    others = "".join(f", {counts[what]:,} {what}" for what in ("unchanged", "removed") if counts[what])
    files = f"{counts['written']:,} Markdown file{'s' * (counts['written'] != 1)}"
    say(f"Wrote {files} and llms.txt to {given.output}{others}")
    if outcome.leftOut:
        say("Pages left out: " + ", ".join(f"{count:,} {reason}" for reason, count in outcome.leftOut.most_common()))
    for what, why in _LEFT_ALONE.items():
        if paths := outcome.files.get(what):
            say(f"{why}: {paths[0]}" + (f" and {len(paths) - 1:,} more" if paths[1:] else ""))


def _writeRecords(given: Namespace) -> None:
    if "body" in given.fields:
        raise UsageError("a crawl file keeps no bodies: use --fields text, or crawl with --warc or --mirror")
    isCSV = given.format == "csv"
    if given.items and (given.fields or isCSV != given.output.lower().endswith(".csv")):
        raise UsageError("--items takes no --fields or --format: for CSV, give an --output that ends in .csv")
    checkOutput(given.output, given.store)
    with suppress(ReaderHasGone), StoredCrawl(given.store) as stored:
        _warnOf(site := Site(stored), given.fields)
        output: AppendingOutput = (
            ItemsOutput(given.output) if given.items else JSONLinesOutput(given.output, given.fields)
        )
        if isCSV and not given.items:
            output = CSVOutput(given.output, given.fields, stored.run.settings.get("extract", ()))
        results = stored.everyResult(content=bool({"links", "text", "markdown", "meta"}.intersection(given.fields)))
        results = withoutBoilerplate(site, results) if "markdown" in given.fields else results
        output.writeAll(results, private=isPrivate(given.store))


def _warnOf(site: Site, fields: list[str]) -> None:
    if not site.run.finished:
        say("The latest run is not finished.")
    elif not countsOf(site.stored, site.run)[0]:
        say("The latest run gave no page.")
    if {"markdown", "meta"}.intersection(fields) and site.lacksMarkup():
        say("Some pages were stored without their markup, so they have plain text at most: crawl again with --refresh.")
