"""Suspect URLs wait in the store, and what a crawl has learnt of its traps is kept with it."""

import pytest

from tests.policy.test_traps import MixedSite
from tests.store.test_contract import store  # noqa: F401
from tests.support.crawling import HOME
from walker.policy.traps import ledger

# ruff: noqa: F811

SITE = MixedSite(1)


@pytest.fixture(autouse=True)
def _lessPatience(monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE", 100)


def test_aRefreshFetchesTheSamePages(store):
    first, second = (SITE.walk(0, frontier=store.frontier(refresh=True), perHost=1) for _ in range(2))
    assert SITE.missedBy(first.paths) == set()
    assert set(first.stats.traps) == {HOME + "cal*", HOME + "shop*"}
    assert set(second.paths) == set(first.paths)


def test_aCrawlThatIsStoppedAgainAndAgainLosesNothingAndEnds(store):
    runs = [SITE.walk(0, frontier=store.frontier(), maxPages=most) for most in (50, 150, 250, 350, 1000)]
    paths = [path for run in runs for path in run.paths]
    assert len(paths) == len(set(paths)) < 800
    assert SITE.missedBy(paths) == set()
    assert sum(path.startswith("/note") for path in paths) == 3
    assert (runs[-1].stats.finished, set(runs[-1].stats.traps)) == (True, {HOME + "cal*", HOME + "shop*"})


def test_allowLoopCarriesOnWithWhatWasLeft(store):
    first = SITE.walk(0, frontier=store.frontier())
    more = SITE.walk(0, frontier=store.frontier(), allowLoops=[r"/cal\*$"], maxPages=len(first.paths) + 150)
    assert [path[:5] for path in more.paths] == ["/cal?"] * 150
