import time
from uuid import uuid4

import pytest

from walker.store.postgres.frontier import SharedCrawl
from walker.testing import FrontierContract


@pytest.fixture(scope="module")
def database(server):
    return server.newDatabase()


class TestSharedCrawl(FrontierContract):
    """Each frontier is a crawl of its own in one database, so this also shows that crawls are kept apart."""

    unit = 0.5

    @pytest.fixture(autouse=True)
    def _useDatabase(self, database):
        self.url = database

    def makeFrontier(self):
        return SharedCrawl(self.url, uuid4().hex)

    def passTime(self, seconds):
        time.sleep(seconds)
