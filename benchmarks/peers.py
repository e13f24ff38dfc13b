"""walker beside Scrapy, wget and wget2, in turn, against nginx on loopback."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.support.measuring import WALKER, measure, median, printTable
from benchmarks.support.nginx import NGINX, nginx
from benchmarks.support.sites import CACHE, POSTGRESQL_MANUAL, PYTHON_MANUAL, fileOf, madeBlog, madeSite

CONNECTIONS = "16"
BASELINE = "Scrapy, tuned"
WGET_SAW_A_404 = 8
#: Makes nginx answer as an application does, with nothing to show that a page is a file.
DYNAMIC = 'etag off; add_header Last-Modified "";'
RECURSIVE = ("--quiet", "--recursive", "--level=0", "--delete-after", "--ignore-tags=img,link,script")


def pythonWith(*packages):
    """A peer gets an environment of its own, so that it cannot change what walker runs on."""
    folder = CACHE / packages[0]
    if not (folder / ".installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
        (folder / ".installed").touch()
    return folder / "bin/python"


def scrapyCommand(style, url, connections):
    return [pythonWith("scrapy"), Path(__file__).parent / "support/scrapy_peer.py", style, url, connections]


def commandsFor(url, *, withStock, other):
    crawl = ["crawl", url, "--concurrency", CONNECTIONS, "--per-host", CONNECTIONS, "--output", "out.jsonl"]
    commands = {
        "walker": [WALKER, *crawl],
        "walker --store": [WALKER, *crawl, "--store", "crawl.db"],
        "other walker": other and [other, *crawl],
        "other walker --store": other and [other, *crawl, "--store", "crawl.db"],
        BASELINE: scrapyCommand("tuned", url, CONNECTIONS),
        "Scrapy, stock": withStock and scrapyCommand("stock", url, CONNECTIONS),
        "wget": ["wget", *RECURSIVE, url],
        "wget2": ["wget2", f"--max-threads={CONNECTIONS}", *RECURSIVE, url],
    }
    return {name: command for name, command in commands.items() if command and shutil.which(command[0])}


def compare(root, pages, rounds, commandsFor, **serving):
    """Each command's median `Measure`. nginx's log must show that it fetched every page."""
    measures = {}
    with tempfile.NamedTemporaryFile("r+") as log, nginx(root, log.name, **serving) as origin:
        for _ in range(rounds):
            for name, command in commandsFor(origin + "/index.html").items():
                with tempfile.TemporaryDirectory() as folder:
                    measures.setdefault(name, []).append(measure(command, folder, (0, WGET_SAW_A_404)))
                files = {fileOf(root, path) for path in log.read().split()}
                fetched = [file for file in files if file.suffix == ".html" and file.exists()]
                if len(fetched) != pages:
                    sys.exit(f"{name} fetched {len(fetched)} of the {pages} pages in {root}")
    return {name: median(each) for name, each in measures.items()}


def rowsOf(medians):
    baseline, plain = medians[BASELINE].seconds, medians["walker"].seconds
    return [
        (name, f"{seconds:.2f}", f"{megabytes:.0f}", f"{baseline / seconds:.1f}", f"{seconds / plain:.2f}")
        for name, (seconds, megabytes) in medians.items()
    ]


def main(arguments):
    parser = argparse.ArgumentParser("peers", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pages", type=int, default=10_000, help="of the made site")
    parser.add_argument("--stock", action="store_true", help="also run Scrapy's stock CrawlSpider, which takes minutes")
    parser.add_argument("--other", metavar="PROGRAM", help="also run another version of walker")
    parser.add_argument("--static", action="store_true", help="send Last-Modified and ETag")
    given = parser.parse_args(arguments)
    if not NGINX:
        sys.exit("install nginx, and for every row wget, wget2, python3.11-doc and postgresql-doc-15")
    sites = [
        (f"Made site, {given.pages:,} pages", madeSite(given.pages), given.pages),
        ("Made blog, 3,000 posts", madeBlog(3000), 3000),
        ("PostgreSQL manual", POSTGRESQL_MANUAL, 1169),
        ("Python manual", PYTHON_MANUAL, 526),
    ]
    for title, root, pages in sites:
        if root.exists():
            commands = partial(commandsFor, withStock=given.stock, other=given.other)
            medians = compare(root, pages, given.rounds, commands, directives="" if given.static else DYNAMIC)
            printTable((title, "Seconds", "Peak MB", "Times tuned Scrapy", "Times walker's time"), rowsOf(medians))
        else:
            print(f"{title} is left out: there is no {root}\n")
