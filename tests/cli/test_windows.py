"""The commands without what Windows lacks. This is as near to it as a test here can come."""

import json
import sys

import pytest

from tests.support.processes import run
from tests.support.servers import anchors

# Libraries tell Windows by other signs, so they are loaded first.
WITHOUT = """
import os, signal, socket, sys
import filelock, twisted.internet.reactor, twisted.scripts.twistd, walker.http.collector
missing = {signal: "SIGHUP SIGUSR1 SIGKILL", socket: "AF_UNIX", os: "sysconf geteuid sched_getaffinity"}
for module, names in missing.items():
    for name in names.split():
        delattr(module, name)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))
"""


@pytest.mark.slow
def test_theCommandsNeedNothingFromPOSIX(serve):
    site = serve({"/": "<p>word " + anchors("a", "gone"), "/a": "<p>Text"})
    crawl = ["crawl", "--store", "s.db", "--refresh", "--warc", "a.warc", site.url]
    commands = {0: [crawl, ["search", "s.db", "word"], ["sitemap", "s.db"]], 1: [["check", site.url]]}
    for status, each in commands.items():
        for arguments in each:
            code = f"{WITHOUT}from walker.cli.main import main; sys.exit(main({json.dumps(arguments)}))"
            assert run(sys.executable, "-c", code).returncode == status


def test_theDaemonSaysThatItCannotRun():
    code = f"{WITHOUT}import walker.tap as tap; options = tap.Options(); options.parseOptions(['--listen', '0'])"
    done = run(sys.executable, "-c", f"{code}; tap.makeService(options)")
    assert (done.returncode, "does not run on Windows" in done.stderr) == (2, True)
