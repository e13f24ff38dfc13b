import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

from walker.cli.main import main

ROOT = Path(__file__).resolve().parents[2]
WALKER = str(Path(sys.executable).with_name("walker"))
TWISTD = str(Path(sys.executable).with_name("twistd"))

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "walker.cli.judging",
        "walker.linkcheck.running",
        "walker.http.collector",
        "walker.store.sqlite.crawlfile",
    ]
)


def run(*command, env=None, timeout=120, **more):
    """Run a command in the current folder, which is the test's own. It must never print a traceback."""
    environment = {**os.environ, **(env or {})}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, timeout=timeout, **more
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def walker(*arguments, **more):
    """
    Like `run` for the ``walker`` command.

    Starting Python and importing Twisted take longer than most commands. So unless it needs an environment or a folder
    of its own, the process is forked from one that has done that already.
    """
    if more:
        return run(WALKER, *arguments, **more)
    with NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        given = list(map(str, arguments))
        process = _FORKS.Process(target=_main, args=(given, dict(os.environ), stdout.name, stderr.name))
        process.start()
        try:
            process.join(120)
            assert process.exitcode is not None, "it did not end"
        finally:
            process.kill()
        done = subprocess.CompletedProcess(given, process.exitcode, stdout.read(), stderr.read())
    assert "Traceback" not in done.stderr, done.stderr
    return done


def _main(arguments, environment, *outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    sys.exit(main(arguments))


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
