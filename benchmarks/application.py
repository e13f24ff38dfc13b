"""walker beside Scrapy's stock spider on a web application that you serve, both with 8 requests open."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin

from benchmarks.peers import scrapyCommand
from benchmarks.support.measuring import WALKER, measure, median, printTable

OPEN = "8"


def main(arguments):
    parser = argparse.ArgumentParser("application", description=__doc__)
    parser.add_argument("url")
    parser.add_argument("pages", type=Path, help="a file with the path of each page that a crawl should find")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args(arguments)
    wanted = {urljoin(given.url, path) for path in given.pages.read_text().split()}
    commands = {
        "walker": [WALKER, "crawl", given.url, "--per-host", OPEN, "--output", "out.jsonl"],
        "Scrapy, stock": scrapyCommand("stock", given.url, OPEN),
    }
    measures, records = {}, {}
    for _ in range(given.rounds):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as folder:
                measures.setdefault(name, []).append(measure(command, folder))
                records[name] = list(map(json.loads, Path(folder, "out.jsonl").read_text().splitlines()))
    found = {name: wanted & {each["url"] for each in some if each["status"] == 200} for name, some in records.items()}
    rows = [(name, f"{median(measures[name]).seconds:.1f}", len(records[name]), len(found[name])) for name in commands]
    printTable(("Tool", "Seconds", "Records", f"Pages, of {len(wanted)}"), rows)
    if missed := found["Scrapy, stock"] - found["walker"]:
        sys.exit(f"walker missed {len(missed)} pages, such as {min(missed)}")
