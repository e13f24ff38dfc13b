"""The site's model: copies, boilerplate, and how it is kept in the crawl file."""

import os
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker import CrawlFile, StoredCrawl, readPages
from walker.site import update
from walker.site.model import Site
from walker.testing import Answer

TABLES = ("site_state", "site_pages", "site_links", "site_summaries", "site_notes")


def page(title, *paragraphs, head="", around=""):
    return f"<title>{title}</title>{head}<main>{''.join(f'<p>{each}</p>' for each in paragraphs)}</main>{around}"


def crawl(pages, path="site.db", **more):
    """Crawl the pages in their order, from a home page that links to each."""
    walk({"/": page("Home", anchors(*pages)), **pages}, frontier=CrawlFile(path, refresh=True), **more)


def short(url):
    return url and url.removeprefix(HOME[:-1])


def copies(pages, path="site.db"):
    crawl(pages, path)
    return {short(row.url): short(row.copyOf) for row in readPages(path).rows if row.copyOf}


def answers(path="site.db"):
    with StoredCrawl(path) as stored:
        site = Site(stored)
        return site.rows(), site.targets(), site.graph(), site.listed


def execute(sql, path="site.db"):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def rebuilt():
    shutil.copy("site.db", "afresh.db")
    for table in TABLES:
        execute(f"DELETE FROM {table}", "afresh.db")
    return answers("afresh.db")


@pytest.fixture
def read(monkeypatch):
    """The paths of the pages that updates have read."""
    paths, summarise = [], update.summarise
    monkeypatch.setattr(update, "summarise", lambda url, *rest: paths.append(short(url)) or summarise(url, *rest))
    monkeypatch.setattr(update, "PATIENCE", 0)
    return paths


class TestCopies:
    def test_viewsAreCopiesInAnyOrderOfFetching(self):
        pages = {
            "/teas": page("Teas", "Assam", "Ceylon"),
            "/teas/2": page("Teas, page 2", "Keemun", "Oolong"),
            "/teas?sort=price": page("Teas", "Oolong", "Assam"),
            "/teas/print": page("Teas (print)", "Assam", "Ceylon"),
            "/a": page("Another name", "Keemun", head="<link rel=canonical href=/teas/2>"),
        }
        expected = {"/teas?sort=price": "/teas", "/teas/print": "/teas", "/a": "/teas/2"}
        assert copies(pages) == copies(dict(reversed(pages.items())), "reversed.db") == expected
        assert [short(row.url) for row in readPages("site.db").rows if row.isView] == [
            "/teas/print",
            "/teas?sort=price",
        ]

    @pytest.mark.parametrize(
        "other",
        [
            page("Tea", "Assam", "A review"),
            page("Coffee", "Assam"),
            page("Tea", "Assam", "<img src=leaf.png>"),
            page("Tea", "Assam", around="<aside>Price: 4</aside>"),
            page("Tea", "Assam", "Page two", head="<link rel=canonical href=/tea>"),
            page("Tea"),
        ],
        ids=["paragraph", "title", "picture", "aside", "canonical", "no text"],
    )
    def test_aPageWithSomethingOfItsOwnIsNone(self, other):
        assert copies({"/tea": page("Tea", "Assam"), "/tea?x": other}) == {}

    @pytest.mark.parametrize(
        ("titles", "own"),
        [(("Shop", "Shop"), "<nav><a href=//far.test/{0}>{0} tea</a></nav>"), (("Tea", "Tea, green"), "")],
    )
    def test_anEqualGuessAtTheMainContentMakesNoCopy(self, titles, own):
        blurb = "<div><p>" + "We deliver on every working day, and you may send back anything within a month. " * 4
        pages = {
            f"/{name}": f"<title>{title}</title>{own.format(name)}{blurb}"
            for name, title in zip("ab", titles, strict=True)
        }
        assert copies(pages) == {}
        assert len({row.fingerprint for row in readPages("site.db").rows if row.url != HOME}) == 1

    def test_theTemplateOfAViewAndItsClockAreNotItsOwn(self):
        pages = {f"/{n}": page(n, f"Text {n}") for n in range(3)}
        footer = "<footer><p>Back to the article<p>Printed at 10:0{}</footer>"
        views = {f"/{n}?print": page(n, f"Text {n}", around=footer.format(n)) for n in range(3)}
        assert copies(pages | views) == {f"/{n}?print": f"/{n}" for n in range(3)}

    def test_aPageThatSaysNoindexHidesNoOther(self):
        pages = {"/a": page("Tea", "Assam", head="<meta name=robots content=noindex>"), "/b?c": page("Tea", "Assam")}
        assert copies(pages) == {"/a": "/b?c"}

    @pytest.mark.parametrize("seed", range(3))
    def test_allThatACopyShowsIsOnAPageThatIsNone(self, seed):
        choose = random.Random(seed)
        texts = {f"/p?{n}": choose.sample("abcdefghijkl", choose.randint(1, 3)) for n in range(25)}
        found = copies({path: page("Same", *text) for path, text in texts.items()})
        assert found and found.keys().isdisjoint(found.values())
        assert {word for path in texts.keys() - found for word in texts[path]} == set().union(*texts.values())


class TestBoilerplate:
    def ownText(self, pages, path):
        crawl(pages)
        with StoredCrawl("site.db") as stored:
            site = Site(stored)
            return site.boilerplate.strip(site.read(HOME + path)).content.blocks

    @pytest.mark.parametrize("tag", ["main", "div"])
    def test_aLineThatEndsATenthOfThePagesIsNoFooter(self, tag):
        def cake(n):
            warning = "<p>Contains peanuts." * (n % 10 == 0)
            return f"<title>Cake {n}</title><{tag}><p>Cake {n}{warning}<p>The Bakery</{tag}>"

        assert self.ownText({f"/{n}": cake(n) for n in range(80)}, "10") == ["Cake 10", "Contains peanuts."]

    def test_theSameWordsInAnotherPlaceAreContent(self):
        pages = {f"/{n}": f"<title>{n}</title><p>Text {n}</p><div class=end>Fresh daily</div>" for n in range(9)}
        assert self.ownText(pages | {"/motto": "<title>M</title><h1>Fresh daily</h1><p>Why"}, "motto") == [
            "Fresh daily",
            "Why",
        ]


SITE = {f"/{n}": page(f"Page {n}", f"Text {n}", anchors(f"/{n + 1}#part")) for n in range(4)}


class TestKeeping:
    def test_onlyWhatChangedIsReadAgain(self, read):
        crawl(SITE)
        assert answers() == answers() and len(read) == 5
        crawl(SITE | {"/2": page("Page 2", "Other", anchors("/0"))})
        assert answers()[0][1].inlinks == 2 and read[5:] == ["/2"]

    def test_anUpdateGivesWhatARebuildDoes(self):
        choose, paths = random.Random(1), [f"/{n}" for n in range(8)]

        def anyPage():
            to = choose.choice(paths)
            head = choose.choice(["", "", f"<link rel=canonical href={to}>", "<meta name=robots content=noindex>"])
            html = page(choose.choice("AB"), choose.choice("xyz"), anchors(*choose.sample(paths, 2)), head=head)
            return choose.choice([html, html, html, Answer.redirect(to), Answer(status=404)])

        pages = {path: anyPage() for path in paths}
        for _ in range(6):
            pages |= {path: anyPage() for path in choose.sample(paths, 3)}
            walk({"/": anchors(*choose.sample(paths, 3)), **pages}, frontier=CrawlFile("site.db", refresh=True))
            assert answers() == rebuilt()

    def test_aNoteIsMadeOnceForEachVersionOfAPage(self):
        asked = []

        def titles():
            with StoredCrawl("site.db") as stored:
                return Site(stored).remember("title", lambda page: asked.append(page.url) or page.title.strip("Home"))

        crawl(SITE)
        assert titles() == titles() == {f"{HOME}{n}": f"Page {n}" for n in range(4)} and len(asked) == 5
        crawl(SITE | {"/2": page("New")})
        assert titles()[HOME + "2"] == "New" and asked[5:] == [HOME + "2"]

    def test_aQuestionChangesNothingElseInTheFile(self):
        def dump():
            with closing(sqlite3.connect("site.db")) as database:
                return [line for line in database.iterdump() if not line.startswith('INSERT INTO "site_')]

        crawl(SITE)
        before = dump()
        assert len(answers()[0]) == 6 and dump() == before

    def test_aReadOnlyFileGivesTheSameAnswers(self, monkeypatch):
        crawl(SITE)
        answers()
        crawl(SITE | {"/2": page("New")})
        before = Path("site.db").read_bytes()
        with monkeypatch.context() as patch:
            patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
            found = answers()
        assert (Path("site.db").read_bytes(), os.listdir()) == (before, ["site.db"])
        assert found == rebuilt()

    def test_aWriterThatHoldsTheFileIsNotWaitedFor(self, read):
        crawl(SITE)
        with closing(sqlite3.connect("site.db")) as writer:
            writer.execute("DELETE FROM results")
            assert len(answers()[0]) == 6
        assert execute("SELECT * FROM site_state") == []

    def test_aReaderOfAnEarlierStateDoesNotUndoALaterOne(self, read):
        crawl(SITE)
        with StoredCrawl("site.db") as early:
            crawl(SITE | {"/2": page("New")})
            latest = answers()
            assert Site(early).row(HOME + "2").title == "Page 2"
        read.clear()
        assert (answers(), read) == (latest, [])

    def test_aRunningCrawlMayBeShownALittleBehind(self, monkeypatch):
        def count(**more):
            with StoredCrawl("site.db") as stored:
                return len(Site(stored, **more).rows())

        def addResult(name):
            columns = "run, depth, kind, elapsed, fetched_at, purpose"
            execute(f"INSERT INTO results (url, {columns}) SELECT url || '{name}', {columns} FROM results LIMIT 1")

        monkeypatch.setattr(update, "_FEWEST_TO_LAG", 10)
        crawl({f"/{n}": "" for n in range(19)})
        execute("UPDATE runs SET ending = NULL")
        counts = [count(mayLag=True)]
        for name in "abc":
            addResult(name)
            counts.append(count(mayLag=True))
        assert (counts, count()) == ([20, 20, 22, 22], 23)

    def test_readersAtOnce(self):
        crawl(SITE)
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(answers, ["site.db"] * 4)) == [rebuilt()] * 4
        assert answers() == rebuilt()


def test_theLinksToAURLThatWasNotRequested():
    exempt = "<a href=http://far.test/x data-walker-ignore>x</a>"
    crawl({"/a": page("A", "<img src=i.png>", anchors("http://far.test/#top"), exempt)})
    with StoredCrawl("site.db") as stored:
        site = Site(stored)
        assert site.targets()["http://far.test/"] == (HOME + "a", 2, {"link"}, {"top"})
        assert "http://far.test/x" not in site.targets()
        assert [(link.page, link.kind) for link in site.inlinksOf(HOME + "i.png")] == [(HOME + "a", "image")]
