from importlib.util import find_spec

import pytest

from benchmarks.support.postgresql import INITDB, postgresql, query
from tests.support.processes import require


@pytest.fixture(scope="package")
def server():
    require(INITDB, "PostgreSQL")
    require(find_spec("psycopg"), "psycopg")
    with postgresql(fsync="off") as running:
        yield running


@pytest.fixture(scope="package")
def database(server):
    return server.newDatabase()


@pytest.fixture
def url(database):
    """An empty database. Tests take turns with one, since a new one is 300 files to copy and remove."""
    others = "datname = current_database() AND pid != pg_backend_pid()"
    query(database, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    query(database, "DROP SCHEMA IF EXISTS walker CASCADE")
    return database
