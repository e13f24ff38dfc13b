import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

WALKER = str(Path(sys.executable).with_name("walker"))
STOPWATCH = Path(__file__).with_name("stopwatch.py")


class Measure(NamedTuple):
    seconds: float
    megabytes: float


def measure(command, folder=None, statuses=(0,)):
    """The wall time and the peak resident memory of a process and its children. It must exit with one of `statuses`."""
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-IS", STOPWATCH, report.name, *map(str, command)],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=True,
        )
        seconds, megabytes, status = map(float, report.read().split())
    if status not in statuses:
        sys.exit(f"{command} exited with {status:.0f}: {done.stderr[-1000:]}")
    return Measure(seconds, megabytes)


def crawlAll(targets, total, *options):
    """Measure `walker crawl`, which must download `total` pages."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "urls.txt").write_text("\n".join(targets))
        measured = measure([WALKER, "crawl", "--urls", "urls.txt", "--output", "out.jsonl", *options], folder)
        with open(Path(folder, "out.jsonl")) as records:
            downloaded = sum(json.loads(record)["status"] == 200 for record in records)
    if downloaded != total:
        sys.exit(f"walker downloaded {downloaded} of {total} pages")
    return measured


def median(measures):
    return Measure(*map(statistics.median, zip(*measures, strict=True)))


def printTable(headings, rows):
    """As a reStructuredText simple table, ready for the docs."""
    cells = [list(map(str, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = "  ".join("=" * width for width in widths)
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    print("\n".join([rule, lines[0], rule, *lines[1:], rule, ""]), flush=True)
