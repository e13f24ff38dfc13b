"""What a crawl learns of variants and traps is kept with it."""

from tests.policy.test_variants import VIEWS, wiki
from tests.policy.test_variants import test_aWrongVerdictIsReversed as reverseAVerdict
from tests.store.test_contract import store  # noqa: F401
from tests.support.crawling import HOME, walk
from tests.support.servers import anchors

# ruff: noqa: F811


def test_aWrongVerdictIsReversed(store):
    reverseAVerdict(store.frontier())


def test_aRefreshFetchesTheSamePages(store):
    site, _, views = wiki(*VIEWS["a part"][:2])
    first = set(walk(site, frontier=store.frontier()).paths)
    assert not first.issuperset(views)
    for perHost in (1, 5):
        assert set(walk(site, frontier=store.frontier(refresh=True), perHost=perHost).paths) == first


def test_aRefreshGoesAsFarIntoATrap(store):
    site = {"*": lambda visit: "No results" + anchors(f"/list?page={int(visit.url.rpartition('=')[2]) + 1}")}
    runs = [walk(site, [HOME + "list?page=1"], frontier=store.frontier(refresh=True)).paths for _ in range(2)]
    assert runs[0] == runs[1]
