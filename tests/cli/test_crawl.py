import os
import pty
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.support.nginx import freePort
from tests.support.processes import WALKER, recordsIn, run, waitFor, walker
from tests.support.servers import anchors, reply, silence


def test_recordsGoToStandardOutputAndTheSummaryToStandardError(serve):
    site = serve({"/": anchors("a", "gone", "http://far.test/", "a.zip"), "/a": ""})
    done = walker("crawl", "--skip-extensions", "zip", site.url, "--max-depth=1")
    assert done.returncode == 0
    assert sorted(record["status"] for record in recordsIn(done.stdout)) == [200, 200, 404]
    summary, *rest = done.stderr.splitlines()
    assert summary.startswith("Finished: 2 downloaded, 1 failed")
    assert rest == ["Failed: 404 (1)", "Skipped 1 link refused by a filter: --skip-extensions zip"]


@pytest.mark.parametrize(
    ("routes", "words"),
    [
        ({}, "failed: status 404"),
        ({"/robots.txt": "User-agent: *\nDisallow: /\x1b[2J\nDisallow: /"}, "robots.txt line 3"),
        ({"/robots.txt": reply(status=503)}, "robots.txt is down"),
        (None, "the connection was refused"),
    ],
)
def test_aCrawlWithNoPageExitsWith3AndSaysWhy(serve, routes, words):
    done = walker("crawl", "--retries", "0", f"http://127.0.0.1:{freePort()}/" if routes is None else serve(routes).url)
    assert (done.returncode, words in done.stderr) == (3, True)


@pytest.mark.slow
def test_aPipeThatClosesEndsItQuietly(serve):
    site = serve({"/": anchors(*range(20_000)), "*": ""})
    done = run("bash", "-o", "pipefail", "-c", f"{WALKER} crawl {site.url} | head -n 2")
    assert (done.returncode, done.stderr, len(recordsIn(done.stdout))) == (0, "", 2)
    assert len(site.hits) < 20_000


@pytest.mark.slow
def test_aSlowReaderSetsThePaceAndLosesNothing(serve):
    site = serve({"/": anchors(*range(200)), "*": "x" * 20_000})
    with subprocess.Popen(
        [WALKER, "crawl", site.url, "--fields", "text"], stdout=subprocess.PIPE, text=True
    ) as process:
        waitFor(lambda: len(site.hits) > 10)
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        assert len(site.hits) < 100
        assert len(recordsIn(process.stdout.read())) == 201


def test_anOutputThatFailsExitsWith3(serve):
    done = walker("crawl", serve({"/": ""}).url, "--output", "/dev/full")
    assert (done.returncode, "No space left" in done.stderr) == (3, True)


def test_aTerminalShowsProgressAndCtrlCEndsCleanly(serve):
    site = serve({"/": anchors("hangs"), "/hangs": silence})
    terminal, inside = pty.openpty()
    command = [WALKER, "crawl", site.url, "--output", "out.jsonl"]
    with subprocess.Popen(command, stderr=inside, env={**os.environ, "TERM": "xterm"}) as process:
        shown = b""
        while b"1 downloaded  0 failed  0 queued  1 open" not in shown:
            shown += os.read(terminal, 1000)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert b"Interrupted: 1 downloaded" in os.read(terminal, 10_000)
    assert len(recordsIn(Path("out.jsonl"))) == 1


def test_aPluginsExceptionIsOneLineWithItsPlace(serve):
    Path("mine.py").write_text(
        "from zope.interface import implementer\nfrom walker.interfaces import IDownloadEndHook\n"
        "@implementer(IDownloadEndHook)\nclass Faulty:\n def notifyDownloadEnd(self, page): {}[page.title]\n"
        "instance = Faulty()"
    )
    site = serve({"/": "<title>\x1b[2J</title>"})
    done = walker("crawl", site.url, "--plugin", "mine.py:Faulty", "--plugin", "mine:instance")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (3, "A plugin failed on most of the pages.")
    assert done.stderr.count(f"Faulty failed on {site.url}: KeyError") == done.stderr.count("mine.py, line 5") == 2
    assert "\x1b" not in done.stderr + done.stdout
