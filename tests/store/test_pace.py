"""``--per-host auto`` on the stores."""

from tests.policy.test_window import Host
from tests.store.test_steering import store  # noqa: F401
from tests.support.crawling import HOME
from walker.config.plan import Plan


def test_autoIsRememberedAsAutoAndNotAsItsCeiling(store):  # noqa: F811
    host = Host(400, 3, lambda number: 0.05)
    store.crawl(host.web, perHost="auto", maxPages=300)
    assert host.web.mostOpen < 12
    options = {"store": store.url or "crawl.db"}
    assert Plan([], options).settings.isPerHostAuto
    assert not Plan([], {**options, "per-host": 128}).settings.isPerHostAuto
    assert Plan([HOME], options).settings.isPerHostAuto
    assert not Plan([HOME], options | {"unset": ["per-host"]}).settings.isPerHostAuto


def test_aDistantHostIsGivenManyRequests(store):  # noqa: F811
    host = Host(600)
    assert store.crawl(host.web, perHost="auto").downloaded == 601
    assert host.web.mostOpen > 50
