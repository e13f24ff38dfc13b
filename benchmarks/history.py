"""What further runs add to a crawl file, and how long reports take after a refresh that changed one page."""

import argparse
import os
import secrets
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.support.measuring import WALKER, measure, printTable
from benchmarks.support.nginx import nginx
from benchmarks.support.sites import fileOf, madePage, madeSite, pathOf
from walker import CrawlFile
from walker.testing import Answer, MemoryWeb

HOME = "http://site.test"
#: What differs in each response.
TOKENS = {
    "nothing": "",
    "a hidden token": "<input type=hidden value={}>",
    "a token in the text": "<p>Request {} done</p>",
}


def main(arguments):
    parser = argparse.ArgumentParser("history", description=__doc__)
    parser.add_argument("--runs", type=int, default=30, help="how many runs follow the first")
    parser.add_argument("--small", type=int, default=300, help="the size of the site that is crawled in each run")
    parser.add_argument("--large", type=int, default=20_000, help="the size of the site that is refreshed once")
    given = parser.parse_args(arguments)
    if given.small:
        rows = [(name, *sizes(token, given.small, given.runs)) for name, token in TOKENS.items()]
        printTable(["Each response differs in", "First run", f"{given.runs} more add", "Of the first"], rows)
    if given.large:
        printTable([f"{given.large:,} pages", "CPU", "Of the first crawl's"], list(times(given.large)))


def sizes(token, total, runs):
    def answer(markup):
        def respond(visit):
            body = markup.replace("</body>", token.format(secrets.token_hex(16)) + "</body>")
            return Answer(body, headers={"X-Request-Id": secrets.token_hex(16)})

        return respond

    site = {HOME + pathOf(number): answer(madePage(number, total)) for number in range(total)}
    measured = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for _ in range(1 + runs):
            stats = MemoryWeb(site).crawl([next(iter(site))], frontier=CrawlFile("site.db", refresh=True))
            assert stats.downloaded == total
            measured.append(os.path.getsize("site.db"))
    first, added = measured[0], measured[-1] - measured[0]
    return f"{first / 1e6:.2f} MB", f"{added / 1e6:.2f} MB", f"{added / first:.2f}"


def cpuOf(command, folder):
    before = os.times()
    measure([WALKER, *command, "site.db"], folder)
    return sum(os.times()[2:4]) - sum(before[2:4])


def times(total):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        root = shutil.copytree(madeSite(total), Path(folder, "site"), copy_function=os.link)
        with nginx(root) as origin:
            crawl = cpuOf(["crawl", f"{origin}/index.html", "--store"], folder)
            cpuOf(["pages"], folder)
            edited = fileOf(root, pathOf(total // 2))
            markup = edited.read_text()
            edited.unlink()
            edited.write_text(markup.replace("</body>", "<p>We have moved</p></body>"))
            yield "crawl --store", f"{crawl:.1f} s", "1.00"
            for command in (
                ["crawl", "--refresh", "--store"],
                ["diff"],
                ["pages", "--limit", "20"],
                ["history", "--text", "We have moved"],
            ):
                seconds = cpuOf(command, folder)
                yield " ".join(command), f"{seconds:.1f} s", f"{seconds / crawl:.2f}"
