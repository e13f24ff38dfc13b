"""examples/shop.py beside the same scrape in Scrapy, in turn, against nginx on loopback."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import CONNECTIONS, pythonWith
from benchmarks.support.measuring import WALKER, measure, median, printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.shop import madeShop

HERE = Path(__file__).parent
API = """location /api/ { default_type application/json; return 200 '{"price": 9.5}'; }"""


def commandsFor(url):
    walker = [WALKER, "crawl", url, "--concurrency", CONNECTIONS, "--per-host", CONNECTIONS, "--no-links"]
    walker += ["--plugin", f"{HERE.parent}/examples/shop.py:Shop", "--items", "shop.jsonl"]
    scrapy = [pythonWith("scrapy"), HERE / "support/scrapy_shop.py", url, CONNECTIONS]
    return {"walker": walker, "walker --store": [*walker, "--store", "shop.db"], "Scrapy": scrapy}


def main(arguments):
    parser = argparse.ArgumentParser("scrape", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--products", type=int, default=5000)
    given = parser.parse_args(arguments)
    expected = [{"rank": rank, "name": f"Item {rank}", "price": 9.5} for rank in range(given.products)]
    measures = {}
    with nginx(madeShop(given.products), directives=API) as origin:
        for _ in range(given.rounds):
            for name, command in commandsFor(origin + "/index.html").items():
                with tempfile.TemporaryDirectory() as folder:
                    measures.setdefault(name, []).append(measure(command, folder))
                    items = map(json.loads, Path(folder, "shop.jsonl").read_text().splitlines())
                if sorted(items, key=lambda item: item["rank"]) != expected:
                    sys.exit(f"{name} did not get each item once")
    medians = {name: median(each) for name, each in measures.items()}
    baseline = medians["Scrapy"].seconds
    rows = [
        (name, f"{time:.2f}", f"{memory:.0f}", f"{baseline / time:.1f}") for name, (time, memory) in medians.items()
    ]
    printTable((f"Shop, {given.products:,} products", "Seconds", "Peak MB", "Times Scrapy"), rows)
