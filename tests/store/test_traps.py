"""Suspect URLs wait in the store, and neither a resume nor more workers change which are fetched."""

import pytest

from tests.policy.test_traps import MixedSite
from tests.store.postgres.test_crawling import walkTogether
from tests.store.test_contract import store  # noqa: F401
from tests.support.crawling import HOME
from walker.policy.traps import ledger, plugin

# ruff: noqa: F811

SITE = MixedSite(1)


@pytest.fixture(autouse=True)
def _lessPatience(monkeypatch):
    monkeypatch.setattr(ledger, "PATIENCE", 20)


@pytest.mark.slow
def test_aCrawlThatIsStoppedAgainAndAgainFetchesWhatOneInMemoryDoes(store):
    runs = [SITE.walk(most, frontier=store.frontier(), maxPages=most) for most in (30, 110, 160, 1000)]
    whole = SITE.walk(0)
    assert sorted(path for run in runs for path in run.paths) == sorted(whole.paths)
    assert (runs[-1].stats.finished, runs[-1].stats.traps) == (True, whole.stats.traps)
    with store.read() as stored:
        assert {skip.url for skip in stored.skips()} == {skip.url for skip in whole.skips}


@pytest.mark.slow
def test_aCrawlThatIsTooLargeToKeepInOrderCanBeResumed(store, monkeypatch):
    monkeypatch.setattr(plugin, "MOST_IN_ORDER", 40)
    runs = [SITE.walk(most, frontier=store.frontier(), maxPages=most) for most in (30, 110, 160, 1000)]
    assert SITE.missedBy([path for run in runs for path in run.paths]) == set()
    assert runs[-1].stats.finished


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"maxDepth": 5}])
def test_threeWorkersFetchWhatOneDoes(url, settings):
    web, stats = walkTogether(url, SITE.pages(7), **settings)
    assert all(each.finished and each.downloaded for each in stats)
    assert sorted(web.requested) == sorted(SITE.walk(0, **settings).web.requested)


@pytest.mark.slow
def test_aRefreshFetchesTheSamePages(store):
    first, second = (SITE.walk(perHost, frontier=store.frontier(refresh=True), perHost=perHost) for perHost in (2, 9))
    assert set(first.stats.traps) == {HOME + "cal*", HOME + "shop*"}
    assert set(second.paths) == set(first.paths)


@pytest.mark.slow
def test_allowLoopCarriesOnWithWhatWasLeft(store):
    first = SITE.walk(0, frontier=store.frontier())
    more = SITE.walk(0, frontier=store.frontier(), allowLoops=[r"/cal\*$"], maxPages=len(first.paths) + 100)
    assert len(more.paths) == 100
    assert {path[:4] for path in more.paths} <= {"/cal", "/not"}
