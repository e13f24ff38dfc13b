import json
import random
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from urllib.request import urlopen

import pytest

from benchmarks.support.nginx import freePort, waitForPort
from benchmarks.support.postgresql import INITDB, postgresql, query
from benchmarks.support.shop import shopPages
from tests.support.processes import ROOT, TWISTD, WALKER, recordsIn, require, run, waitFor, walker
from tests.support.servers import anchors, reply

pytestmark = pytest.mark.slow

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
    assert f"Left 2 unvisited in many queries on {site.url}a" in done.stderr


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


def slowly(answer):
    return lambda hit: time.sleep(0.02) or (answer(hit) if callable(answer) else answer)


def test_theShopGetsEachItemOnceHoweverOftenItIsKilled(serve):
    def price(hit):
        return reply(json.dumps({"price": int(json.loads(hit.body)["sku"]) / 2}), type="application/json")

    shop = serve({path: slowly(answer) for path, answer in {**shopPages(355), "/api/price": price}.items()})
    command = [WALKER, "crawl", shop.url + "index.html", "--no-links", "--plugin", f"{EXAMPLES}/shop.py:Shop"]
    command += ["--items", "shop.jsonl", "--store", "shop.db"]
    moments = random.Random(1)
    for _ in range(5):
        moment = len(shop.hits) + moments.randrange(20, 160)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            waitFor(lambda: len(shop.hits) >= moment or process.poll() is not None)  # noqa: B023
            process.kill()
        assert process.returncode == -9
    assert run(*command).returncode == 0
    items = sorted(recordsIn(Path("shop.jsonl")), key=lambda item: item["rank"])
    assert items == [{"rank": rank, "name": f"Item {rank}", "price": rank / 2} for rank in range(355)]
    assert len((EXAMPLES / "shop.py").read_text().splitlines()) <= 30


def test_nothingIsLostWhenTheDatabaseGoesDown(serve):
    require(INITDB, "PostgreSQL")
    site = serve({"/": anchors(*range(300)), "*": slowly(lambda hit: f"<title>{hit.path[1:]}</title>")})
    with postgresql(fsync="off") as server:
        url = server.newDatabase()
        command = [WALKER, "crawl", site.url, "--plugin", f"{EXAMPLES}/into_postgresql.py:Titles={url}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            waitFor(lambda: len(site.hits) > 60)
            server.stop()
            waitFor(lambda: any(hit.count > 1 for hit in site.hits))
            server.start()
        assert process.returncode == 0
        assert sorted(int(title) for (title,) in query(url, "SELECT title FROM titles")) == list(range(300))


def test_everyExampleIsRunHere():
    source = (ROOT / "tests/cli/test_examples.py").read_text()
    assert [file.name for file in EXAMPLES.glob("*.*") if file.name not in source] == []


def codeIn(document):
    block = re.search(r"^\.\. code:: python\n\n((?:   .*\n|\n)+)", (ROOT / document).read_text(), re.MULTILINE)
    return textwrap.dedent(block[1])


def test_theREADMEsProgram(site):
    done = run(sys.executable, "-c", codeIn("README.rst").replace("https://example.org/", site.url))
    assert f"{site.url} Home" in done.stdout
