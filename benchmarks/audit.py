"""`walker audit` and `walker pages` of a stored crawl, against the crawl that stored it."""

import argparse
import tempfile

from benchmarks.support.measuring import WALKER, measure, printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.sites import madeSite


def main(arguments):
    parser = argparse.ArgumentParser("audit", description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000, help="the size of the made site")
    given = parser.parse_args(arguments)
    with nginx(madeSite(given.pages)) as origin, tempfile.TemporaryDirectory() as folder:
        commands = {
            "crawl --store": ["crawl", f"{origin}/index.html", "--store", "site.db"],
            "audit": ["audit", "site.db"],
            "audit --format json": ["audit", "site.db", "--format", "json"],
            "pages --format csv": ["pages", "site.db", "--format", "csv"],
        }
        measured = {name: measure([WALKER, *command], folder) for name, command in commands.items()}
    crawl = measured["crawl --store"].seconds
    rows = [
        (name, f"{each.seconds:.1f} s", f"{each.seconds / crawl:.2f}", f"{each.megabytes:.0f} MB")
        for name, each in measured.items()
    ]
    printTable([f"{given.pages:,} pages", "Time", "Of the crawl's", "Memory"], rows)
