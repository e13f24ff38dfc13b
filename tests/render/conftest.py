import os

import pytest

from tests.support.servers import Site


@pytest.fixture(scope="module")
def serveModule():
    """Like `serve`, for the tests of a module to share one crawl: a browser is slow to start."""
    sites = []

    def start(routes):
        sites.append(Site(routes))
        return sites[-1]

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield start
    for site in sites:
        site.stop()
