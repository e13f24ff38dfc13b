import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WALKER = str(Path(sys.executable).with_name("walker"))
TWISTD = str(Path(sys.executable).with_name("twistd"))


def run(*command, env=None, timeout=120, **more):
    """Run a command in the current folder, which is the test's own. It must never print a traceback."""
    environment = {**os.environ, **(env or {})}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, timeout=timeout, **more
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def walker(*arguments, **more):
    return run(WALKER, *arguments, **more)


def recordsIn(source):
    """The records in JSON Lines text or in a file of it."""
    text = source.read_text() if isinstance(source, Path) else source
    return [json.loads(line) for line in text.splitlines()]


def waitFor(condition, seconds=60):
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def require(found, what):
    """Skip where something is not installed, except in CI, which installs it."""
    if not found:
        (pytest.fail if os.environ.get("WALKER_REQUIRE_ALL") else pytest.skip)(f"{what} is not installed")
    return found
