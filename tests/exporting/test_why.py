"""`walker why` on a crawl that was checked."""

from tests.linkcheck.support import GONE, checked, typed
from tests.support.crawling import HOME
from walker import StoredCrawl, why
from walker.store.sqlite.checks import readFaultHistory

PAGES = {"/": '<img src="gone.png"><img src="fine.png"><a href="#nowhere">a</a>', "/fine.png": typed("x", "image/png")}


def test_anImageThatTheCheckRequestedIsNotCalledSkipped():
    checked({**PAGES, "/gone.png": GONE}, store="site.db")
    gone, fine = why("site.db", "/gone.png"), why("site.db", "/fine.png")
    assert (gone.state, fine.state) == ("failed", "checked")
    assert [(step.url, step.outcome[:3]) for step in gone.path] == [(HOME, "200"), (HOME + "gone.png", "404")]


def test_eachCheckedRunKeepsItsFaults():
    for image in (GONE, PAGES["/fine.png"]):
        checked({**PAGES, "/gone.png": image}, store="site.db")
    with StoredCrawl("site.db") as stored:
        assert readFaultHistory(stored) == {1: {HOME + "#nowhere", HOME + "gone.png"}, 2: {HOME + "#nowhere"}}
