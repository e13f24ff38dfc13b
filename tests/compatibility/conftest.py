import pytest

from tests.compatibility.support import routes
from tests.daemon.conftest import daemon  # noqa: F401


@pytest.fixture
def site(serve, monkeypatch):
    """The site of the released stores, behind the proxy that every process of the test uses."""
    proxy = serve(routes())
    monkeypatch.setenv("http_proxy", proxy.origin)
    return proxy
