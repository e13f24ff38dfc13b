import subprocess
from itertools import count

import pytest

from tests.support.processes import WALKER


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
