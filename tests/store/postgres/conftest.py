import subprocess
from importlib.util import find_spec
from itertools import count

import pytest

from benchmarks.support.postgresql import INITDB, postgresql
from tests.support.processes import WALKER, require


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


@pytest.fixture
def startWorker(tmp_path):
    """Starts `walker crawl`, and kills it after the test. Its messages go to the file `said`."""
    workers, numbers = [], count(1)

    def start(*arguments):
        said = tmp_path / f"worker{next(numbers)}.log"
        with said.open("w") as log:
            worker = subprocess.Popen([WALKER, "crawl", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=log)
        worker.said = said
        workers.append(worker)
        return worker

    yield start
    for worker in workers:
        worker.kill()
        worker.wait()
        assert "Traceback" not in worker.said.read_text()
