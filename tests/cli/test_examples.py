import json
import re
import shutil
import subprocess
import sys
import textwrap
from urllib.request import urlopen

import pytest

from benchmarks.support.nginx import freePort, waitForPort
from tests.support.processes import ROOT, TWISTD, recordsIn, run, waitFor, walker
from tests.support.servers import anchors

EXAMPLES = ROOT / "examples"


@pytest.fixture
def site(serve):
    return serve({"/": "<title>Home</title>" + anchors("a", *(f"a?print={n}" for n in range(5))), "*": "word word"})


def test_demo():
    records = recordsIn(run(sys.executable, EXAMPLES / "demo.py").stdout)
    assert sorted(record["status"] for record in records) == [200] * 5 + [404]


@pytest.mark.parametrize(
    ("name", "words", "lines"),
    [("titles.py", "'Home'", 7), ("one_site.py", "2 pages", 1), ("on_asyncio.py", "200 http", 7)],
)
def test_programs(site, name, words, lines):
    done = run(sys.executable, EXAMPLES / name, site.url)
    assert (done.returncode, words in done.stdout, len(done.stdout.splitlines())) == (0, True, lines)


def test_loopPreventer(site):
    done = walker("crawl", site.url, "--plugin", f"{EXAMPLES}/loop_preventer.py:FewQueries")
    assert f"Skipped 2 for loop, in the trap many queries on {site.url}a" in done.stderr


def test_anInstalledPluginIsOffUntilNamed(site, tmp_path):
    installed = {"PYTHONPATH": str(shutil.copytree(EXAMPLES / "installed", tmp_path / "installed"))}
    assert "large-pages" in walker("plugins", env=installed).stdout
    assert "is large" not in walker("crawl", site.url, env=installed).stderr
    assert walker("crawl", site.url, "--plugin", "large-pages=100", env=installed).stderr.count("is large") == 1


def test_besideAServer(site, monkeypatch):
    port = freePort()
    monkeypatch.setenv("PORT", str(port))
    monkeypatch.setenv("START", site.url)
    with subprocess.Popen([TWISTD, "-ny", EXAMPLES / "beside_a_server.tac"], stdout=subprocess.DEVNULL) as process:
        try:
            waitForPort(port)
            waitFor(lambda: json.load(urlopen(f"http://127.0.0.1:{port}/")) == {"downloaded": 7, "queued": 0})
            assert process.poll() is None
        finally:
            process.terminate()


def test_everyExampleIsRunHere():
    source = (ROOT / "tests/cli/test_examples.py").read_text()
    assert [file.name for file in EXAMPLES.glob("*.*") if file.name not in source] == []


def codeIn(document):
    block = re.search(r"^\.\. code:: python\n\n((?:   .*\n|\n)+)", (ROOT / document).read_text(), re.MULTILINE)
    return textwrap.dedent(block[1])


def test_theREADMEsProgram(site):
    done = run(sys.executable, "-c", codeIn("README.rst").replace("https://example.org/", site.url))
    assert f"{site.url} Home" in done.stdout
