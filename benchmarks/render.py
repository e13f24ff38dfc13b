"""Rendered pages a second and peak memory, on a client-rendered site."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.support.measuring import WALKER, printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.sites import madePage, pathOf

_SHELL = '<!doctype html><meta charset="utf-8"><div id="root"></div><script src="/app.js"></script>'
_APPLICATION = """
fetch(location.pathname + ".json").then((answer) => answer.json()).then((page) => (root.innerHTML = page));
"""


def main(arguments):
    parser = argparse.ArgumentParser("render", description=__doc__)
    parser.add_argument("pages", type=int, nargs="?", default=500)
    total = parser.parse_args(arguments).pages
    with tempfile.TemporaryDirectory() as folder:
        _writeApplication(Path(folder, "site"), total)
        with nginx(Path(folder, "site")) as origin:
            output = Path(folder, "records.jsonl")
            seconds, own, whole = _watch(["crawl", origin + pathOf(0), "--render", "--output", output])
        titles = {json.loads(line)["title"] for line in output.read_text().splitlines()}
    if titles != {f"Page {number}" for number in range(total)}:
        sys.exit(f"not all of the {total} pages were rendered")
    row = (total, f"{total / seconds:.1f}", f"{own:.0f}", f"{whole:.0f}")
    printTable(("Pages", "Pages a second", "Peak MB, walker", "Peak MB, with Playwright and Chromium"), [row])


def _writeApplication(root, total):
    """The made site, with each page as an empty shell and a JSON file."""
    for number in range(total):
        file = root / pathOf(number)[1:]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_SHELL)
        file.with_suffix(".html.json").write_text(json.dumps(madePage(number, total)))
    (root / "app.js").write_text(_APPLICATION)


def _watch(arguments):
    """The seconds that walker takes, its peak memory, and that of all its processes together."""
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    start, own, whole = time.perf_counter(), 0, 0
    with subprocess.Popen([WALKER, *arguments], env=environment, stderr=subprocess.DEVNULL) as crawl:
        while crawl.poll() is None:
            sizes = [_megabytes(pid) for pid in _family(crawl.pid)]
            own, whole = max(own, sizes[0]), max(whole, sum(sizes))
            with suppress(subprocess.TimeoutExpired):
                crawl.wait(1)
    return time.perf_counter() - start, own, whole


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
