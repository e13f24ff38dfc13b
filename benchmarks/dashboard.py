"""The daemon's CPU time for each of the dashboard's views of a large crawl, beside that for the crawl itself."""

import argparse
import time

from benchmarks.daemon import daemon
from benchmarks.support.measuring import printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.sites import madeSite

#: The request that opens each view, and one that filters or sorts it.
_VIEWS = {
    "Findings": ("findings?", "findings?page=page-77&"),
    "Runs": ("runs?", "runs?"),
    "Changes": ("diff?", "diff?q=page-77&"),
    "Pages": ("pages?", "pages?q=page-7&sort=-inlinks&offset=500&"),
    "Audit": ("audit?", "audit?page=page-77&"),
    "Inlinks of the home page": ("inlinks?url={home}&", "inlinks?url={home}&q=page-7&"),
    "Site tree": ("tree?", "tree?q=page-77&"),
    "Skipped": ("skipped?", "skipped?q=page-77&"),
    "Search": ("search?q=lantern&", "search?q=meadow+willow&"),
}


def secondsFor(running, call, *arguments):
    start = running.cpuSeconds()
    call(*arguments)
    return running.cpuSeconds() - start


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    pages = parser.parse_args(arguments).pages
    with nginx(madeSite(pages)) as base, daemon() as running:
        home = f"{base}/index.html"
        crawl = running.start(home)

        def wait():
            while not running.isDone(crawl, pages):
                time.sleep(1)

        crawling = secondsFor(running, wait)
        running.ask(f"{crawl}/refresh", {"urls": []})
        wait()
        rows = []
        for name, routes in _VIEWS.items():
            first, later = (
                secondsFor(running, running.ask, f"{crawl}/{each.format(home=home)}about=1&limit=50") for each in routes
            )
            rows.append((name, f"{first:.2f}", f"{first / crawling:.1%}", f"{later:.2f}"))
        print(f"The crawl took {crawling:.0f} s. The daemon ends at {running.footprint()[0]:.0f} MB.\n")
        printTable(("View", "First request, s", "Of the crawl", "Filtered, s"), rows)
