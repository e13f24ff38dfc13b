"""Does a name find its page first, or in the first three? Does a question find an answer in the first five?"""

import sqlite3
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.search.crawling import crawlInto
from benchmarks.support.measuring import printTable
from benchmarks.support.sites import POSTGRESQL_MANUAL, PYTHON_MANUAL
from walker import StoredCrawl
from walker.fulltext.search import search

QUERIES, QUESTIONS = (
    tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))
    for name in ("queries.toml", "questions.toml")
)
SITES = {
    "python": (PYTHON_MANUAL, "index.html"),
    "postgresql": (POSTGRESQL_MANUAL, "index.html"),
    "japanese": (Path("/usr/share/debian-reference"), "index.ja.html"),
    "sqlite": (Path("/usr/share/doc/sqlite3"), "index.html"),
    "django": (Path("/usr/share/doc/python-django-doc/html"), "index.html"),
}


def walkerSearch(store, **options):
    return lambda words: [match.url for match in search(store, words, **options)]


def plainSearch(store, operator=" "):
    """Title and text in one FTS5 table with its English stemmer, ranked by BM25. Each word is quoted."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE pages USING fts5(url UNINDEXED, title, text, tokenize=porter)")
    with StoredCrawl(store) as stored:
        database.executemany("INSERT INTO pages VALUES (?, ?, ?)", stored.query("SELECT url, title, text FROM pages"))

    def ask(words):
        quoted = operator.join('"' + word.replace('"', '""') + '"' for word in words.split())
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


def nameRows(name, store):
    engines = walkerSearch(store), plainSearch(store)
    for use, sites in QUERIES.items():
        if queries := sites.get(name):
            ranks = [ranksOf(ask, queries) for ask in engines]
            shares = [f"{shareWithin(each, places):.0%}" for places in (3, 1) for each in ranks]
            yield [f"{name}, {use}", len(queries), *shares]


def questionRows(name, store, semantic):
    engines = [plainSearch(store, " OR "), walkerSearch(store), *[walkerSearch(store, semantic=True)] * semantic]
    for use, sites in QUESTIONS.items():
        if questions := sites.get(name):
            shares = (shareWithin(ranksOf(ask, questions), 5) for ask in engines)
            yield [f"{name}, {use}", len(questions), *(round(share * len(questions)) for share in shares)]


def main(*, semantic):
    names, questions = [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, (root, start) in SITES.items():
            if not (root / start).exists():
                print(f"{root / start} is not installed, so {name} is left out")
                continue
            store = crawlInto(Path(folder, name), root, start)
            names += nameRows(name, store)
            if semantic and name == "postgresql":
                before = time.process_time()
                search(store, "anything", semantic=True)
                print(f"Embedding the PostgreSQL manual took {time.process_time() - before:.0f} CPU seconds.")
            questions += questionRows(name, store, semantic)
    printTable(["Names", "Count", "In first 3", "FTS5", "First", "FTS5"], names)
    printTable(["Questions", "Count", "FTS5", "walker", *["--semantic"] * semantic], questions)
