"""
Whole calls of `search`, passages and all, over the made site.

Its text has only 20 words and every page has them all, so a query of them matches the whole site: the worst case.
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.search.crawling import crawlInto
from benchmarks.support.measuring import WALKER, measure, printTable
from benchmarks.support.sites import madeSite
from walker.fulltext.search import search

_EACH = 15


def queriesFor(pages, words):
    chance = random.Random(0)
    shapes = {
        "one page's title": lambda: f"page {chance.randrange(pages)}",
        "a word": lambda: chance.choice(words),
        "two words": lambda: " ".join(chance.sample(words, 2)),
        "a question": lambda: "how does a {} {} the {} of my {}".format(*chance.sample(words, 4)),
        "a phrase": lambda: '"{} {}"'.format(*chance.sample(words, 2)),
        "a prefix": lambda: chance.choice(words)[:4] + "*",
        "an exclusion": lambda: f"{chance.choice(words)} -{chance.randrange(pages)}",
    }
    return {name: [make() for _ in range(_EACH)] for name, make in shapes.items()}


def millisecondsFor(store, words):
    start = time.perf_counter()
    found = search(store, words).asJSON()["results"]
    elapsed = time.perf_counter() - start
    assert found, f"{words} found nothing"
    return elapsed * 1000


def timeQueries(store, pages):
    words = sorted({word for match in search(store, "reactor") for word in match.snippet.split() if word.isalpha()})
    times = {name: [millisecondsFor(store, each) for each in some] for name, some in queriesFor(pages, words).items()}
    times["all of these"] = [each for some in times.values() for each in some]
    rows = [[name, f"{statistics.median(some):.0f}", f"{max(some):.0f}"] for name, some in times.items()]
    printTable([f"Query over {pages:,} pages", "Median ms", "Slowest ms"], rows)


def main(pages):
    with tempfile.TemporaryDirectory() as folder:
        store = crawlInto(Path(folder, "site.db"), madeSite(pages))
        seconds, megabytes = measure([WALKER, "search", store, "reactor"])
        index = sum(file.stat().st_size for file in Path(f"{store}-index").rglob("*"))
        print(f"Indexing took {seconds:.0f} s and {megabytes:,.0f} MB.")
        print(f"The index takes {index / 1e6:,.0f} MB, and the crawl file {store.stat().st_size / 1e6:,.0f} MB.\n")
        timeQueries(store, pages)
