"""Each report on a stored crawl, beside the crawl: at first, and after a refresh that changed one page."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.peers import DYNAMIC
from benchmarks.support.measuring import WALKER, measure, printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.sites import fileOf, madeSite, pathOf

REPORTS = {
    "pages": ["--format", "csv"],
    "check": ["--no-external"],
    "audit": [],
    "search": ["reactor"],
    "export": ["--format", "markdown", "--output", "markdown"],
    "diff": [],
}


def main(arguments):
    parser = argparse.ArgumentParser("reports", description=__doc__)
    parser.add_argument("--pages", type=int, default=20_000, help="the size of the made site")
    pages = parser.parse_args(arguments).pages
    with tempfile.TemporaryDirectory() as folder:

        def report(name):
            return measure([WALKER, name, "site.db", *REPORTS[name]], folder, statuses=(0, 1))

        root = madeSite(pages, Path(folder, "site"))
        with nginx(root, directives=DYNAMIC) as origin:
            crawl = [WALKER, "crawl", f"{origin}/index.html", "--store", "site.db"]
            crawled = measure(crawl, folder).seconds
            first = {name: f"{report(name).seconds / crawled:.0%}" for name in REPORTS if name != "diff"}
            changed = fileOf(root, pathOf(7))
            changed.write_text(changed.read_text().replace("</h1>", "</h1><p>A new paragraph.</p>"))
            refreshed = measure([*crawl, "--refresh"], folder).seconds
            later = {name: report(name) for name in REPORTS}
    rows = [
        (name, first.get(name, "\\"), f"{seconds / crawled:.0%}", f"{seconds:.1f}", f"{megabytes:.0f}")
        for name, (seconds, megabytes) in later.items()
    ]
    print(f"The crawl took {crawled:.1f} s, and the refresh {refreshed:.1f} s.\n")
    printTable([f"{pages:,} pages", "At first", "After the refresh", "Seconds", "Peak MB"], rows)
