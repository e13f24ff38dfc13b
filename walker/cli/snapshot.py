"""The command ``walker snapshot``."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

from walker._util.files import checkWritable
from walker._util.status import DONE
from walker.cli.console import say
from walker.config import values
from walker.config.arguments import Parser
from walker.errors import UsageError
from walker.store.postgres.crawls import DEFAULT_NAME
from walker.store.postgres.snapshot import snapshot


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker snapshot", "Copy a crawl from PostgreSQL into a crawl file, as its latest run.")
    parser.add_argument("url", metavar="POSTGRESQL-URL")
    parser.add_argument("file", metavar="FILE")
    parser.add_argument(
        "--crawl", metavar="NAME", default=DEFAULT_NAME, help="the crawl to copy, if the database has several"
    )
    parser.add_argument("--keep-runs", metavar="N", type=values.count, help="keep only the last N runs in the file")
    given = parser.parse(arguments)
    if "://" in given.file:
        raise UsageError("the database's address comes first, and then the name of a file")
    checkWritable("a snapshot", given.file, mustBeFile=True)
    if given.keep_runs in (0, 1):
        raise UsageError("at least 2 runs must be kept, or there is nothing to compare")

    from walker.store.postgres.database import Database

    with closing(Database(given.url)) as database:
        crawl = snapshot(database, given.crawl, given.file, given.keep_runs)
    left = "" if crawl.run.finished else f" The crawl is not finished: {crawl.queued + crawl.leased:,} still queued."
    say(f"Copied {crawl.downloaded + crawl.failed:,} records to {given.file}.{left}")
    return DONE
