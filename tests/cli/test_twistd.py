import os
import signal
from pathlib import Path

from tests.support.processes import TWISTD, recordsIn, run, waitFor
from tests.support.servers import anchors, silence


def test_inTheForegroundItEndsWithTheCrawl(serve):
    site = serve({"/": anchors("a", "b?{x}"), "*": anchors("deeper")})
    done = run(TWISTD, "-n", "walker", site.url, "--max-depth", "1")
    assert (done.returncode, len(recordsIn(Path("walker.jsonl")))) == (0, 3)
    assert "Finished: 3 downloaded" in done.stdout


def test_aFailureIsItsExitStatusAndLeavesNoPidFile(serve):
    assert run(TWISTD, "-n", "walker", serve({}).url).returncode == 3
    assert not Path("twistd.pid").exists()


def test_aMistakeIsToldBeforeTheFork():
    done = run(TWISTD, "walker", "http://127.0.0.1:1/", "--max-dep", "1")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert os.listdir() == []


def test_aDaemonKeepsRelativePathsAndFlushesOnSIGTERM(serve, tmp_path):
    site = serve({"/": anchors("hangs"), "/hangs": silence})
    Path("elsewhere").mkdir()
    Path("urls.txt").write_text(site.url)
    pidFile, log = tmp_path / "w.pid", tmp_path / "w.log"
    twistd = [TWISTD, "--rundir", "elsewhere", "--pidfile", pidFile, "--logfile", log]
    assert run(*twistd, "walker", "--urls", "urls.txt", "--output", "out.jsonl", "--store", "crawl.db").returncode == 0
    try:
        waitFor(lambda: site.counts["/hangs"])
    finally:
        os.kill(int(pidFile.read_text()), signal.SIGTERM)
    waitFor(lambda: not pidFile.exists())
    assert [record["url"] for record in recordsIn(Path("out.jsonl"))] == [site.url]
    assert "Interrupted: 1 downloaded" in log.read_text()
    assert os.listdir("elsewhere") == []
