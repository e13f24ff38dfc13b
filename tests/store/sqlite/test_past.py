"""Every run is kept whole, in little room."""

import random
import sqlite3
from contextlib import closing

import pytest

from tests.support.crawling import HOME, walk, webOf
from tests.support.servers import anchors
from walker import CrawlFile, StoredCrawl, diff
from walker.errors import StoreError
from walker.site.history import countsOf
from walker.site.model import Site
from walker.store.sqlite import past
from walker.testing import Answer


def refresh(pages, **options):
    return walk(pages, frontier=CrawlFile("crawl.db", refresh=True, **options))


def change(sql):
    with closing(sqlite3.connect("crawl.db")) as database, database:
        database.execute(sql)


def described(stored, run):
    def parts(result):
        page = result.page
        read = page and (page.status, page.title, page.location, page.digest, page.text, page.markdown, page.meta)
        kept = page and (list(page.links), page.anchors, page.missingLinks, page.size, page.parsed.utf8)
        return result.visit, result.startedAt, result.elapsed, str(result.error), read, kept

    return {result.visit.url: parts(result) for result in stored.results(run)}, countsOf(stored, run)


def chancePage(chance):
    number = chance.randrange(3)
    markup = f"<title>T{number}</title><h1 id=h{number}>Café</h1><p>\0Tea <b>{chance.randrange(2)}</b>{anchors('b')}"
    return chance.choice(
        [
            *[markup] * 4,
            Answer(markup, headers={"X-Robots-Tag": "noindex"}),
            Answer(markup.encode("latin-1"), headers={"Content-Type": "text/html; charset=latin-1"}),
            Answer(f"plain {number}", headers={"Content-Type": "text/plain"}),
            Answer(bytes([0, number]), headers={"Content-Type": "a/b"}),
            *("", Answer(status=404), Answer(status=500), Answer.redirect("b")),
        ]
    )


@pytest.mark.parametrize(("seed", "keepRuns"), [(1, None), (2, None), (3, 4)])
def test_eachRunReadsAsItDidWhenItWasTheLatest(seed, keepRuns):
    chance, expected = random.Random(seed), {}
    for number in range(1, 11):
        web = webOf({"/": anchors(*"abcd"), **{f"/{name}": chancePage(chance) for name in "abcd"}})
        web.clock.advance(1.7e9 + number * 1000)
        refresh(web, keepRuns=keepRuns)
        with StoredCrawl("crawl.db") as stored:
            expected[number] = described(stored, stored.run)
    with StoredCrawl("crawl.db") as stored:
        assert {run.id: described(stored, run) for run in stored.runs} == dict(
            list(expected.items())[-(keepRuns or 10) :]
        )


@pytest.mark.slow
def test_thirtyRunsOfAnUnchangedDynamicSiteAddLessThanHalfOfTheFirst():
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(500)]
    texts = {f"/{number}": " ".join(chance.choices(words, k=600)) for number in range(10)}

    def page(visit):
        token = f"{chance.getrandbits(128):032x}"
        markup = f"<p>{texts.get(visit.url[len(HOME) - 1 :])}<input type=hidden value={token}>{anchors(*texts)}"
        return Answer(markup, headers={"X-Request-Id": token[::-1]})

    def size():
        with closing(sqlite3.connect("crawl.db")) as database:
            return database.execute("SELECT sum(pgsize - unused) FROM dbstat WHERE name != 'runs'").fetchone()[0]

    refresh({"*": page})
    first = size()
    for _ in range(30):
        refresh({"*": page})
    assert size() < first * 1.5


def test_pruningLeavesNothingBehind():
    for number in range(6):
        refresh({"/": anchors(f"p{number}"), "*": str(number)})
    refresh({"/": "last"}, keepRuns=2)
    with StoredCrawl("crawl.db") as stored:
        tables = ("contents", "past_contents", "past_answers", "past_fetches", "rechecks")
        assert [next(stored.query(f"SELECT count(*) FROM {table}"))[0] for table in tables] == [2, 1, 0, 0, 2]


def test_aPageIsComparedWithWhatItWasBeforeALongOutage():
    refresh({"/": anchors("hub"), "/hub": anchors("leaf"), "/leaf": "Tea is 25"})
    for _ in range(8):
        refresh({"/": anchors("hub"), "/hub": Answer(status=503)})
    refresh({"/": anchors("hub"), "/hub": anchors("leaf"), "/leaf": "Tea is 35"})
    changes = diff("crawl.db")
    assert (changes.added, changes.fixed, changes.changed) == ([], [HOME + "hub"], [HOME + "leaf"])


def test_earlierVersionsOutlastANewReader():
    refresh({"/": "<p>One<p>Tea"})
    refresh({"/": "<p>Two<p>Tea"})
    with StoredCrawl("crawl.db") as stored:
        old, new = stored.content(1), stored.content(2)
    with closing(sqlite3.connect("crawl.db")) as database, database:
        past.revise(database, [(2, new, "Two Tea", '{"version":0}')])
    with StoredCrawl("crawl.db") as stored:
        Site(stored).update()
    with StoredCrawl("crawl.db") as stored:
        assert (stored.content(1), stored.content(2)) == (old, new)


@pytest.mark.parametrize("damage", ["patch = x'00'", "base = 9", "base = id"])
def test_aDamagedPatchIsExplained(damage):
    refresh({"/": "One"})
    refresh({"/": "Two"})
    change(f"UPDATE past_contents SET {damage}")
    with pytest.raises(StoreError, match="is damaged"):
        diff("crawl.db")
