"""Known-item queries: is the wanted page first, or in the first three?"""

import sqlite3
import tempfile
import tomllib
from pathlib import Path

from benchmarks.search.crawling import crawlInto
from benchmarks.support.measuring import printTable
from benchmarks.support.sites import POSTGRESQL_MANUAL, PYTHON_MANUAL
from walker import StoredCrawl
from walker.fulltext.search import search

QUERIES = tomllib.loads(Path(__file__).with_name("queries.toml").read_text(encoding="utf-8"))
SITES = {
    "python": (PYTHON_MANUAL, "index.html"),
    "postgresql": (POSTGRESQL_MANUAL, "index.html"),
    "japanese": (Path("/usr/share/debian-reference"), "index.ja.html"),
}


def walkerSearch(store):
    return lambda words: [match.url for match in search(store, words)]


def plainSearch(store):
    """Title and text in one FTS5 table with its English stemmer, ranked by BM25. Each word is quoted."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE pages USING fts5(url UNINDEXED, title, text, tokenize=porter)")
    with StoredCrawl(store) as stored:
        database.executemany("INSERT INTO pages VALUES (?, ?, ?)", stored.query("SELECT url, title, text FROM pages"))

    def ask(words):
        quoted = " ".join('"' + word.replace('"', '""') + '"' for word in words.split())
        return [url for (url,) in database.execute("SELECT url FROM pages(?) ORDER BY rank LIMIT 10", [quoted])]

    return ask


def ranksOf(ask, queries):
    """The place of each query's wanted page, or None."""
    ranks = []
    for words, wanted in queries.items():
        paths = [url.partition("#")[0].split("/", 3)[3] for url in ask(words)]
        ranks.append(next((place for place, path in enumerate(paths, 1) if path in wanted.split()), None))
    return ranks


def shareWithin(ranks, places):
    return sum(rank is not None and rank <= places for rank in ranks) / len(ranks)


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (root, start) in SITES.items():
            if not (root / start).exists():
                print(f"{root / start} is not installed, so {name} is left out")
                continue
            store = crawlInto(Path(folder, name), root, start)
            engines = walkerSearch(store), plainSearch(store)
            for use, sites in QUERIES.items():
                if queries := sites.get(name):
                    ranks = [ranksOf(ask, queries) for ask in engines]
                    shares = [f"{shareWithin(each, places):.0%}" for places in (3, 1) for each in ranks]
                    rows.append([f"{name}, {use}", len(queries), *shares])
    printTable(["Queries", "Count", "In first 3", "FTS5", "First", "FTS5"], rows)
