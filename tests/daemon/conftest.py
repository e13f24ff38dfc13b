import pytest

from tests.daemon.support import Bench, Daemon
from tests.support.servers import anchors


@pytest.fixture
def daemon(tmp_path):
    """Starts a `Daemon` in the test's folder, and ends it after the test."""
    daemons = []

    def start(*arguments, **more):
        daemons.append(Daemon(tmp_path, *arguments, **more))
        return daemons[-1]

    yield start
    for each in daemons:
        each.end()


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One for all the tests, which leave one another's crawls alone."""
    started = Daemon(tmp_path_factory.mktemp("daemon"), env={"SECRET": "of the owner", "no_proxy": "*"})
    yield started
    started.end()


@pytest.fixture
def bench():
    made = Bench({"/": anchors("/a"), "/a": "page"})
    yield made
    made.stop()
    assert made.clock.getDelayedCalls() == []
