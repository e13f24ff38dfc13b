import os
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.fulltext.sites import found, page, stored
from tests.support.processes import run, walker
from tests.support.servers import anchors, reply
from walker._util import processes
from walker.errors import StoreError
from walker.fulltext.search import search
from walker.testing import Answer

SITE = {f"/{n}": page(f"Page {n}", f"<p>otter word{n}</p><footer>Legal</footer>") for n in range(20)}
INDEX = Path("site.db-index")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def workFor(words):
    """How many pages each stage of indexing went through."""
    work = {}
    search("site.db", words, progress=lambda doing, done, total: work.update({doing: total}))
    return work


def test_itIsMadeOnFirstUseAndIsAsPrivateAsTheCrawlFile():
    os.chmod(stored(SITE), 0o600)
    assert not INDEX.exists()
    assert workFor("otter")["indexing"] == 20
    before = Path("site.db").read_bytes()
    assert workFor("otter") == {}
    assert Path("site.db").read_bytes() == before
    assert {each.stat().st_mode & 0o077 for each in [INDEX, *INDEX.rglob("*")]} == {0}
    assert sorted(each.name for each in Path().iterdir()) == ["site.db", "site.db-index"]


def test_aRefreshIndexesOnlyWhatChangedAndEndsAsAFreshIndexWould():
    found("otter", stored(SITE))
    changes = {
        "/1": page("Page 1", '<p>otter beaver <a href="/4">dam</a></p><footer>Legal</footer>'),
        "/2": Answer(status=404),
        "/3": Answer(SITE["/3"], headers={"X-Robots-Tag": "noindex"}),
        "/new": page("New", "<p>otter newt</p><footer>Legal</footer>"),
    }
    stored({**SITE, **changes}, refresh=True)
    assert workFor("otter")["indexing"] == 2
    assert [found(each) for each in ("word1", "word2", "word3", "beaver", "newt")] == [[], [], [], ["/1"], ["/new"]]
    assert found("dam") == ["/4", "/1"]
    updated = found("otter", limit=50)
    shutil.rmtree(INDEX)
    assert found("otter", limit=50) == updated


def test_aPageWhoseBlocksAreTheSameIsNotIndexedAgain():
    def segments():
        return {file.name for file in INDEX.rglob("*.idx")}

    found("otter", stored(SITE))
    before = segments()
    stored({path: text + "<script>token = 2</script>" for path, text in SITE.items()}, refresh=True)
    assert found("word5") == ["/5"] and segments() == before


def test_anUnchangedPageFollowsWhatTheSiteRepeats():
    def withNotice(number):
        return page(f"Page {number}", f"<main><p>otter word{number}</main><aside><p>Closed on Sunday</aside>")

    assert found("sunday", stored(SITE | {f"/{n}": withNotice(n) for n in range(3)})) == []
    assert found("sunday", stored(SITE | {"/0": withNotice(0)}, refresh=True)) == ["/0"]


def test_pagesThatAnswer304StayAndCostNothing(serve):
    site = serve({"/": lambda hit: reply(status=304) if hit.count > 1 else reply(page("A", "otter"), ETag='"1"')})
    walker("crawl", site.url, "--store", "site.db")
    first = search("site.db", "otter")
    walker("crawl", site.url, "--store", "site.db", "--refresh")
    assert site.counts["/"] == 2
    assert workFor("otter") == {}
    assert len(first) == 1 and search("site.db", "otter") == first


def test_aQueryAsksNoMoreOfALargeCrawlFileThanOfASmallOne(monkeypatch):
    steps, connect = [], sqlite3.connect

    def counting(path, *arguments, **options):
        database = connect(path, *arguments, **options)
        database.set_trace_callback(steps.append)
        return database

    def stepsFor(size):
        path = stored({f"/{n}": page(f"Page {n}", f"<p>word{n}</p>") for n in range(size)}, f"{size}.db")
        search(path, "word7")
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            steps.clear()
            assert found("word7", path) == ["/7"]
        return len(steps)

    assert 0 < stepsFor(60) == stepsFor(10)


def test_theWarningsFollowARefreshThatChangesNoPage():
    stored({**SITE, "/down": Answer(status=404)})
    assert search("site.db", "otter").isComplete
    stored({**SITE, "/down": Answer(status=500)}, refresh=True, retries=0)
    for _ in range(2):
        matches = search("site.db", "otter")
        assert not matches.isComplete and matches.warnings[1].endswith("/down: it answered 500")


def test_aResumedCrawlIsFollowed():
    stored(SITE, maxPages=5)
    assert not search("site.db", "otter").isComplete
    assert len(found("otter", limit=50)) == 5
    assert len(found("otter", stored(SITE), limit=50)) == 20


def test_aRefreshThatWasCutOffKeepsThePagesThatItHasNotReached():
    site = {"/": page("Home", "otter " + anchors("/a")), "/a": page("A", "beaver")}
    stored(site, targets=["http://site.test/"])
    stored(
        {**site, "/": page("Home", "newt " + anchors("/a"))}, targets=["http://site.test/"], refresh=True, maxPages=1
    )
    with closing(sqlite3.connect("site.db")) as database, database:
        database.execute("UPDATE runs SET ending = NULL WHERE id = 2")
    assert [found(each) for each in ("otter", "newt", "beaver")] == [[], ["/"], ["/a"]]


def test_anotherCrawlUnderTheSameNameIsNotAnsweredFromTheOldIndex():
    found("otter", stored(SITE))
    os.replace(stored({**SITE, "/5": SITE["/5"].replace("word5", "drow5")}, "other.db"), "site.db")
    assert (found("word5"), found("drow5")) == ([], ["/5"])


@pytest.mark.slow
def test_aCrawlThatIsWritingDoesNotHoldItUp():
    with closing(sqlite3.connect(stored(SITE))) as writer:
        writer.execute("DELETE FROM results")
        assert found("word5") == ["/5"]


def test_ofManyThatAskAtOnceOneIndexes():
    stored(SITE)
    with ThreadPoolExecutor(4) as pool:
        assert sum("indexing" in work for work in pool.map(workFor, ["otter"] * 4)) == 1


def test_aProcessKilledWhileIndexingLeavesNothingHalfDone():
    stored(SITE)
    program = """if True:
        import os, walker.fulltext.search
        die = lambda doing, done, total: (doing, done) == ("indexing", 10) and os.kill(os.getpid(), 9)
        walker.fulltext.search.search("site.db", "otter", progress=die)"""
    assert run(sys.executable, "-c", program).returncode == -9
    assert len(found("otter", limit=50)) == 20


@pytest.mark.parametrize("files", ["state.json", "*/meta.json", "*/*.idx", "*/*.term", "*/*.store"])
def test_aTruncatedIndexIsMadeAgain(files):
    found("otter", stored(SITE))
    for file in INDEX.glob(files):
        os.truncate(file, 20)
    assert found("word5") == ["/5"]


def test_anIndexOfAnotherVersionIsMadeAgain():
    found("otter", stored(SITE))
    state = INDEX / "state.json"
    state.write_text(state.read_text().replace('"version":"', '"version":"0'))
    assert workFor("otter")["indexing"] == 20


def test_anIndexThatWasOneFileIsReplaced():
    with closing(sqlite3.connect(INDEX)) as database:
        database.execute("PRAGMA application_id = 0x776C6B69")
    assert found("word5", stored(SITE)) == ["/5"] and INDEX.is_dir()


def test_whereItCannotBeBesideTheCrawlItIsInTheCache():
    INDEX.write_text("someone's notes")
    assert found("word5", stored(SITE)) == ["/5"]
    assert INDEX.read_text() == "someone's notes"
    assert workFor("otter") == {}
    assert len(list(Path("cache/walker").iterdir())) == 1


def test_withNowhereToKeepItSearchStillWorks():
    INDEX.touch()
    Path("cache").touch()
    assert found("word5", stored(SITE)) == ["/5"]


def test_aCrawlWithoutTextSaysSo():
    with pytest.raises(StoreError, match="holds no text"):
        search(stored(SITE, keepText=False), "otter")


def test_otherProcessesMakeTheSameIndex(monkeypatch):
    def contents():
        return search("site.db", "otter word7 swim", 50), (INDEX / "pages.json").read_text()

    stored(SITE | {"/more": page("Running otters", "<nav><a href=/1>Menus</a></nav><h2 id=a>Swimming</h2>")})
    alone = contents()
    shutil.rmtree(INDEX)
    monkeypatch.setattr(processes, "usableCores", lambda: 2)
    monkeypatch.setattr(processes, "_WORTH_PROCESSES", 1)
    assert contents() == alone
