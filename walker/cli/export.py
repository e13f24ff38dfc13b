"""The command ``walker export``."""

from __future__ import annotations

import os
from collections.abc import Sequence

from walker.cli.console import say
from walker.config import values
from walker.config.arguments import Parser
from walker.config.status import DONE
from walker.errors import UsageError
from walker.outputs.appending import AppendingOutput, ReaderHasGone
from walker.outputs.items import ItemsOutput
from walker.outputs.sinks import whyUnwritable
from walker.outputs.tables import CSVOutput, JSONLinesOutput
from walker.store.sqlite.reader import StoredCrawl


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker export", "Write the records of a crawl file's latest run.")
    parser.add_argument("store", metavar="STORE", help="a crawl file, as `walker crawl --store` makes")
    parser.add_argument("--output", metavar="FILE", default="-", help="write to this file instead of standard output")
    parser.add_argument("--format", choices=("jsonl", "json", "csv"), help="by default from the output's extension")
    parser.add_argument(
        "--fields", metavar="LIST", type=values.words, default=[], help="extra fields: any of links,headers,text"
    )
    parser.add_argument("--items", action="store_true", help="write the items that were emitted, and not the records")
    given = parser.parse(arguments)
    if "body" in given.fields:
        raise UsageError("a crawl file keeps no bodies: use --fields text, or crawl with --warc or --mirror")
    isCSV = given.format == "csv" if given.format else given.output.lower().endswith(".csv")
    if given.items and (given.fields or isCSV != given.output.lower().endswith(".csv")):
        raise UsageError("--items takes no --fields or --format: for CSV, give an --output that ends in .csv")
    if reason := whyUnwritable(given.output):
        raise UsageError(f"--output cannot write {given.output}: {reason}")
    if os.path.realpath(given.output) == os.path.realpath(given.store):
        raise UsageError("--output would overwrite the crawl file")
    try:
        with StoredCrawl(given.store) as stored:
            if not stored.run.finished:
                say("The latest run is not finished.")
            elif not any(stored.query("SELECT 1 FROM pages LIMIT 1")):
                say("The latest run gave no page.")
            output: AppendingOutput = (
                ItemsOutput(given.output) if given.items else JSONLinesOutput(given.output, given.fields)
            )
            if isCSV and not given.items:
                output = CSVOutput(given.output, given.fields, stored.run.settings.get("extract", ()))
            output.writeAll(stored.everyResult(content=bool({"links", "text"}.intersection(given.fields))))
    except ReaderHasGone:
        pass
    return DONE
