import gc
import json
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Site
from walker.cli.running import startLogging

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Twisted would keep earlier tests' warnings, and print them in the first test that calls main().
startLogging()


def pytest_itemcollected(item):
    """A test is slow if it starts PostgreSQL, as one in that folder or with that parameter does."""
    if "postgres" in item.path.parts[-2:] or "postgres" in item.name.partition("[")[2].rstrip("]").split("-"):
        item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """The garbage collector would otherwise look through every module and test, again and again."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, and through no proxy."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """Starts a `Site`, and stops it after the test."""
    sites = []

    def start(routes, **more):
        sites.append(Site(routes, **more))
        return sites[-1]

    yield start
    for site in sites:
        site.stop()


@pytest.fixture(scope="session")
def suites():
    if not os.environ.get("WALKER_SUITES"):
        pytest.skip("WALKER_SUITES does not name the folder of the public conformance suites")
    return Path(os.environ["WALKER_SUITES"])


@pytest.fixture
def validateSARIF():
    """Checks a report against the OASIS schema."""
    if not os.environ.get("WALKER_SARIF_SCHEMA"):
        pytest.skip("WALKER_SARIF_SCHEMA does not name the JSON schema of SARIF 2.1.0")
    import jsonschema

    schema = json.loads(Path(os.environ["WALKER_SARIF_SCHEMA"]).read_text("utf-8-sig"))
    return lambda text: jsonschema.validate(json.loads(text), schema, format_checker=jsonschema.FormatChecker())


@pytest.fixture(scope="module")
def serveModule():
    """Like `serve`, for the tests of a module to share one crawl."""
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
