import signal
import time
from collections import Counter

import pytest

from benchmarks.support.postgresql import postgresql, query
from tests.store.postgres.support import snapshotOf
from tests.support.processes import waitFor
from tests.support.servers import anchors

PAGES, HOSTS, PER_HOST = 20_000, 10, 4


@pytest.mark.timeout(600)
def test_threeWorkersThroughAKillASuspensionAndARestart(server, serve, startWorker):
    def page(hit):
        number = int(hit.path.removeprefix("/p"))
        time.sleep(0.005)  # so that requests overlap
        return anchors(*(urls[each] for each in [*range(number * 5 + 1, number * 5 + 6), number // 2] if each < PAGES))

    def waitForRequests(count):
        waitFor(lambda: sum(len(site.hits) for site in sites) >= count, 300)

    def stateOf(worker):
        return query(url, "SELECT state FROM walker.workers WHERE name LIKE %s", [f"%:{worker.pid}"])[0][0]

    sites = [serve({"*": page}) for _ in range(HOSTS)]
    urls = [f"{sites[number % HOSTS].url}p{number}" for number in range(PAGES)]
    with postgresql() as own:
        url = own.newDatabase()
        options = ["--store", url, "--per-host", PER_HOST, "--lease-time", 4, "--allow-loop", ".", *urls[:HOSTS]]
        killed, suspended, steady = (startWorker(*options) for _ in range(3))

        waitForRequests(2000)
        waitFor(lambda: query(url, "SELECT count(*) FROM walker.workers WHERE finished > 0") == [(3,)])
        suspended.send_signal(signal.SIGSTOP)
        waitForRequests(4000)
        killed.kill()
        waitFor(lambda: time.sleep(0.2) or stateOf(suspended) == "lost")
        waitForRequests(9000)
        suspended.send_signal(signal.SIGCONT)
        waitFor(lambda: time.sleep(0.2) or stateOf(suspended) != "lost")
        waitForRequests(13_000)
        own.stop()
        own.start()
        assert (suspended.wait(300), steady.wait(300)) == (0, 0)

        assert "the database is back" in steady.said.read_text()
        assert (stateOf(killed), "deadlock" in own.log.read_text()) == ("lost", False)
        with snapshotOf(url) as stored:
            assert stored.run.finished
            assert Counter(stored.query("SELECT url, status FROM records")) == Counter((each, 200) for each in urls)

    assert max(hit.open for site in sites for hit in site.hits) == PER_HOST
    # Only what was on lease at one of the three mishaps may have been requested again.
    assert sum(len(site.paths) for site in sites) <= PAGES + 3 * HOSTS * PER_HOST
