from importlib.util import find_spec

import pytest

from benchmarks.support.postgresql import INITDB, postgresql
from tests.support.processes import require


@pytest.fixture(scope="package")
def server():
    require(INITDB, "PostgreSQL")
    require(find_spec("psycopg"), "psycopg")
    with postgresql(fsync="off") as running:
        yield running


@pytest.fixture
def url(server):
    """An empty database."""
    return server.newDatabase()
