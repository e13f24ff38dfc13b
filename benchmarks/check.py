"""`walker check` against `walker crawl` of the same site, served by nginx on loopback."""

import argparse

from benchmarks.support.measuring import WALKER, measure, median, printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.sites import POSTGRESQL_MANUAL, PYTHON_MANUAL, madeSite


def main(arguments):
    parser = argparse.ArgumentParser("check", description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000, help="the size of the made site")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args(arguments)
    sites = {
        "Python manual": PYTHON_MANUAL,
        "PostgreSQL manual": POSTGRESQL_MANUAL,
        f"Made site, {given.pages:,} pages": madeSite(given.pages),
    }
    rows = [[name, *compare(root, given.runs)] for name, root in sites.items()]
    printTable(["Site", "crawl", "check", "Ratio", "check's memory"], rows)


def compare(root, runs):
    with nginx(root) as origin:
        crawl = [WALKER, "crawl", f"{origin}/index.html"]
        check = [WALKER, "check", f"{origin}/index.html", "--no-external", "--format", "json"]
        # In turn, so that a change in the machine's load falls on both.
        pairs = [(measure(crawl), measure(check, statuses=(0, 1))) for _ in range(runs)]
    crawled, checked = map(median, zip(*pairs, strict=True))
    ratio = checked.seconds / crawled.seconds
    return f"{crawled.seconds:.1f} s", f"{checked.seconds:.1f} s", f"{ratio:.1f}", f"{checked.megabytes:.0f} MB"
