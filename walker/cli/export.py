"""The command ``walker export``."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from walker._util.status import DONE
from walker.cli.console import say
from walker.config import values
from walker.config.arguments import Parser
from walker.errors import UsageError
from walker.exporting.markdown import WRITTEN, writeMarkdown
from walker.model.result import Result
from walker.outputs.appending import AppendingOutput, ReaderHasGone
from walker.outputs.sinks import whyUnwritable
from walker.outputs.tables import CSVOutput, ItemsOutput, JSONLinesOutput
from walker.site.boilerplate import Boilerplate
from walker.site.model import Site
from walker.store.sqlite.reader import StoredCrawl

_WITHOUT_MARKUP = """SELECT 1 FROM results JOIN contents ON contents.id = content WHERE run = ? AND source IS NULL
                     AND content_type = 'text/html' AND (status = 304 OR status = 200 AND size > 0) LIMIT 1"""


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker export", "Write the records of a crawl file's latest run, or its pages as Markdown.")
    add = parser.add_argument
    add("store", metavar="STORE", help="a crawl file, as `walker crawl --store` makes")
    add("--output", metavar="FILE", default="-", help="write to this file instead of standard output")
    add(
        "--format",
        choices=("jsonl", "json", "csv", "markdown"),
        help="by default from the output's extension; markdown fills the folder --output with .md files and llms.txt",
    )
    add("--fields", metavar="LIST", type=values.words, default=[], help="any of links,headers,text,markdown,meta")
    add("--items", action="store_true", help="write the items that were emitted, and not the records")
    given = parser.parse(arguments)
    if given.format == "markdown":
        _writeFolder(given)
    else:
        _writeRecords(given)
    return DONE


def _writeFolder(given: Namespace) -> None:
    if given.output == "-" or os.path.isfile(given.output) or given.fields or given.items:
        raise UsageError("--format markdown needs --output FOLDER, and takes no --fields or --items")
    with StoredCrawl(given.store) as stored:
        _warnOf(stored, ["markdown"])
        outcomes = writeMarkdown(Site(stored), Path(given.output))
    say(f"Wrote {outcomes.pop(WRITTEN):,} Markdown files and llms.txt to {given.output}")
    if outcomes:
        say("Pages left out: " + ", ".join(f"{count:,} {reason}" for reason, count in outcomes.most_common()))


def _writeRecords(given: Namespace) -> None:
    if "body" in given.fields:
        raise UsageError("a crawl file keeps no bodies: use --fields text, or crawl with --warc or --mirror")
    isCSV = given.format == "csv" if given.format else given.output.lower().endswith(".csv")
    if given.items and (given.fields or isCSV != given.output.lower().endswith(".csv")):
        raise UsageError("--items takes no --fields or --format: for CSV, give an --output that ends in .csv")
    if reason := whyUnwritable(given.output):
        raise UsageError(f"--output cannot write {given.output}: {reason}")
    if os.path.realpath(given.output) == os.path.realpath(given.store):
        raise UsageError("--output would overwrite the crawl file")
    with suppress(ReaderHasGone), StoredCrawl(given.store) as stored:
        _warnOf(stored, given.fields)
        output: AppendingOutput = (
            ItemsOutput(given.output) if given.items else JSONLinesOutput(given.output, given.fields)
        )
        if isCSV and not given.items:
            output = CSVOutput(given.output, given.fields, stored.run.settings.get("extract", ()))
        results = stored.everyResult(content=bool({"links", "text", "markdown", "meta"}.intersection(given.fields)))
        output.writeAll(_withoutBoilerplate(Site(stored), results) if "markdown" in given.fields else results)


def _withoutBoilerplate(site: Site, results: Iterable[Result]) -> Iterator[Result]:
    boilerplate = None
    for result in results:
        if result.page and (entry := site.entries.get(result.visit.url)) and entry.isPage:
            boilerplate = boilerplate or Boilerplate(site)
            result.page.parsed = boilerplate.strip(result.page)
        yield result


def _warnOf(stored: StoredCrawl, fields: list[str]) -> None:
    if not stored.run.finished:
        say("The latest run is not finished.")
    elif not any(stored.query("SELECT 1 FROM pages LIMIT 1")):
        say("The latest run gave no page.")
    if {"markdown", "meta"}.intersection(fields) and any(stored.query(_WITHOUT_MARKUP, [stored.run.id])):
        say("Some pages were stored without their markup, so they have plain text at most: crawl again with --refresh.")
