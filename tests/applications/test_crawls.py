"""With no tuning, a crawl of a real application has every page, ends by itself, and changes nothing."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from benchmarks.support.nginx import freePort, waitForPort
from tests.applications.installing import fossil, mediawiki, mercurial
from tests.support.processes import recordsIn, walker

pytestmark = [pytest.mark.application, pytest.mark.timeout(900)]


@contextmanager
def served(install, folder):
    port = freePort()
    application = install(folder, port)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | application.environment
    with subprocess.Popen(map(str, application.command), env=environment, start_new_session=True, **quiet) as server:
        try:
            waitForPort(port)
            yield application, f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def crawl(origin, *options):
    done = walker("crawl", origin, "--per-host", 3, *options, timeout=600)
    assert done.returncode == 0, done.stderr
    return {record["url"].removeprefix(origin): record["status"] for record in recordsIn(done.stdout)}, done.stderr


@pytest.mark.parametrize(
    ("install", "budget", "most", "options"), [(mediawiki, 500, 500, []), (mercurial, 500, 5000, ["--ignore-nofollow"])]
)
def test_everyPageIsFetchedWithinABudgetAndAgainAtARefresh(tmp_path, install, budget, most, options):
    """The real pages are among the first `budget`, and the crawl ends by itself before `most`."""
    with served(install, tmp_path) as (application, origin):
        options = [*options, "--store", "site.db", "--max-pages", most]
        statuses, summary = crawl(origin, *options)
        assert summary.startswith("Finished")
        first = dict(list(statuses.items())[:budget])
        assert [path for path in application.pages if first.get(path) != 200] == []
        refreshed, _ = crawl(origin, *options, "--refresh")
        assert refreshed.keys() == statuses.keys()


@pytest.mark.parametrize("install", [mediawiki, fossil])
def test_anAdministratorsCrawlChangesNothing(tmp_path, install):
    with served(install, tmp_path) as (application, origin):
        before, (path, fields) = application.state(), application.login
        login = ["--login", origin + path, *(f"--login-field={name}={value}" for name, value in fields.items())]
        statuses, summary = crawl(origin, *login, "--ignore-robots", "--max-pages", 600)
        assert len(statuses) >= 500
        assert "may change something" in summary
        assert application.state() == before
