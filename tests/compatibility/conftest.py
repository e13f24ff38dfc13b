from pathlib import Path

import pytest

from benchmarks.support.postgresql import query
from tests.compatibility.support import routes, unpack
from tests.daemon.conftest import daemon  # noqa: F401
from tests.store.conftest import server  # noqa: F401


@pytest.fixture
def site(serve, monkeypatch):
    """The site of the released stores, behind the proxy that every process of the test uses."""
    proxy = serve(routes())
    monkeypatch.setenv("http_proxy", proxy.origin)
    return proxy


@pytest.fixture
def url(server):  # noqa: F811
    """A database as the release left it."""
    unpack("postgresql")
    url = server.newDatabase()
    query(url, Path("dump.sql").read_text())
    query(url, "UPDATE walker.workers SET seen_at = 0 WHERE state = 'working'")  # whatever the date is here
    return url
