"""Rendered pages a second and peak memory, beside Crawlee and scrapy-playwright, on a client-rendered site."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.peers import pythonWith
from benchmarks.support.measuring import WALKER, printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.sites import madePage, pathOf
from walker.render.installation import findBrowser

_SHELL = '<!doctype html><meta charset="utf-8"><div id="root"></div><script src="/app.js"></script>'
_APPLICATION = """
fetch(location.pathname + ".json").then((answer) => answer.json()).then((page) => (root.innerHTML = page));
"""


def main(arguments):
    parser = argparse.ArgumentParser("render", description=__doc__)
    parser.add_argument("pages", type=int, nargs="?", default=300)
    total = parser.parse_args(arguments).pages
    peer = [pythonWith("scrapy-playwright", "crawlee[playwright]"), Path(__file__).parent / "support/browser_peers.py"]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        _writeApplication(Path(folder), total)
        with nginx(folder) as origin:
            crawl, how = [WALKER, "crawl", origin + pathOf(0), "--render"], [origin + pathOf(0), findBrowser(None), "4"]
            commands = {
                "walker": crawl,
                "walker --wait-for h1": [*crawl, "--wait-for", "h1"],
                "Crawlee": [*peer, "crawlee", *how],
                "scrapy-playwright": [*peer, "scrapy", *how],
            }
            for name, command in commands.items():
                seconds, megabytes, titles = _watch(command)
                if titles != {f"Page {number}" for number in range(total)}:
                    sys.exit(f"{name} did not render all of the {total} pages")
                rows.append((name, f"{total / seconds:.1f}", f"{megabytes:.0f}"))
    printTable((f"{total} pages, 4 tabs", "Pages a second", "Peak MB, with Chromium"), rows)


def _writeApplication(root, total):
    """The made site, with each page as an empty shell and a JSON file."""
    for number in range(total):
        file = root / pathOf(number)[1:]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_SHELL)
        file.with_suffix(".html.json").write_text(json.dumps(madePage(number, total)))
    (root / "app.js").write_text(_APPLICATION)


def _watch(command):
    """The seconds that a crawl takes, the peak memory of all its processes together, and the titles that it prints."""
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("r+") as output:
        with subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.DEVNULL) as crawl:
            while crawl.poll() is None:
                peak = max(peak, sum(map(_megabytes, _family(crawl.pid))))
                with suppress(subprocess.TimeoutExpired):
                    crawl.wait(1)
        output.seek(0)
        return time.perf_counter() - start, peak, {json.loads(line)["title"] for line in output}


def _family(pid):
    parents = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(file.parent.name)] = int(file.read_text().rpartition(")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


def _megabytes(pid):
    """The proportional set size, which counts once what Chromium's processes share."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6
