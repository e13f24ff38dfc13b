"""Whether time and memory stay flat as a crawl grows, and what starting costs."""

import argparse
import sys
import tempfile
import tracemalloc
from pathlib import Path

from benchmarks.support.hosts import manyHosts
from benchmarks.support.measuring import WALKER, crawlAll, measure, median, printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.sites import madeSite, pathOf
from walker import DictFrontier, Page, Result, StoredCrawl, Visit
from walker.testing import MemoryWeb

CONNECTIONS = ("--concurrency", 16, "--per-host", 16)
WAYS = (("walker", ()), ("walker --store", ("--store", "crawl.db")))


def crawlMadeSite(total, options):
    with nginx(madeSite(total)) as origin:
        return crawlAll([origin + "/index.html"], total, *CONNECTIONS, *options)


def pages(few=20_000, many=200_000):
    """The small site is crawled before and after the large one, since a machine's speed drifts."""
    rows = []
    for name, options in WAYS:
        measures = [crawlMadeSite(total, options) for total in (few, many, few)]
        large = measures.pop(1)
        for total, (seconds, megabytes) in ((few, median(measures)), (many, large)):
            rows.append((name, f"{total:,}", f"{seconds:.1f}", f"{seconds / total * 1e6:.0f}", f"{megabytes:.0f}"))
    printTable(("Made site", "Pages", "Seconds", "µs a page", "Peak MB"), rows)


def trap(few=50, many=500):
    """Each view of a list offers so many filters more, and none has anything new. The crawl leaves them."""
    rows = []
    for filters in (few, many):
        with tempfile.TemporaryDirectory() as folder:
            links = "".join(f'<a href="/?filter=ID-{number}">Filter</a>' for number in range(filters))
            Path(folder, "index.html").write_text(f"<title>Shop</title><p>Nothing is in stock.</p>{links}")
            with nginx(folder, directives="sub_filter ID $request_id; sub_filter_once off;") as origin:
                measures = {name: measure([WALKER, "crawl", origin, *options], folder) for name, options in WAYS}
            with StoredCrawl(Path(folder, "crawl.db")) as stored:
                left = sum(skip.reason == "loop" for skip in stored.skips())
        rows += [(name, f"{left:,}", f"{each.seconds:.1f}", f"{each.megabytes:.0f}") for name, each in measures.items()]
    printTable(("A trap", "URLs left", "Seconds", "Peak MB"), rows)


def hosts(total=100_000):
    rows = []
    for count in (10, 1000, 10_000):
        with manyHosts(count, total // count) as targets:
            seconds, megabytes = crawlAll(targets, total)
        requests = total + count  # each host is asked for robots.txt
        rows.append(
            (f"{count:,}", f"{seconds / total * 1e6:.0f}", f"{seconds / requests * 1e6:.0f}", f"{megabytes:.0f}")
        )
    printTable((f"Hosts, for {total:,} pages", "µs a page", "µs a request", "Peak MB"), rows)


def frontier(total=200_000):
    """Each page adds ten, as on the made site, and the measure is taken when the queue is longest."""
    queue = DictFrontier()
    queue.open(MemoryWeb({}).sender([], frontier=queue))
    tracemalloc.start()
    queue.add([Visit("https://www.example.org/")])
    for first in range(1, total, 10):
        (visit,) = queue.lease(1).visits
        urls = ["https://www.example.org" + pathOf(number) for number in range(first, first + 10)]
        queue.finish(Result(visit, Page(visit.url)), [Visit(url, visit.depth + 1, visit.url, "link") for url in urls])
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    printTable(("URLs in a DictFrontier", "Bytes each, with the URL"), [(f"{total:,}", f"{size / total:.0f}")])


def start():
    commands = {
        "import twisted.internet.reactor": [sys.executable, "-c", "import twisted.internet.reactor"],
        "walker --help": [WALKER, "--help"],
        "walker crawl --help": [WALKER, "crawl", "--help"],
    }
    rows = [(name, f"{median([measure(each) for _ in range(7)]).seconds:.2f}") for name, each in commands.items()]
    printTable(("Starting", "Seconds"), rows)


def main(arguments):
    parts = {part.__name__: part for part in (start, frontier, hosts, pages, trap)}
    parser = argparse.ArgumentParser("scale", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default, all")
    chosen = parser.parse_args(arguments).parts
    if unknown := [name for name in chosen if name not in parts]:
        parser.error(f"no part is named {unknown[0]}")
    for name in chosen or parts:
        parts[name]()
