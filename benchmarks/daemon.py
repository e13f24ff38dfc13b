"""How quickly the API answers during a full-speed crawl, and whether memory stays flat over many short crawls."""

import argparse
import json
import os
import secrets
import statistics
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path

from benchmarks.support.measuring import WALKER, printTable
from benchmarks.support.nginx import freePort, nginx, waitForPort
from benchmarks.support.sites import madeSite

_BETWEEN_REQUESTS = 0.02
_SHORT_CRAWL = 20


class Daemon:
    def __init__(self, port, token, pid):
        self._port, self._token, self._process = port, token, Path(f"/proc/{pid}")

    def ask(self, path, body=None):
        """On a new connection each time, as curl would."""
        with closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            headers = {"Authorization": f"Bearer {self._token}"}
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 400:
            raise SystemExit(f"{path} answered {response.status}: {answer}")
        return answer if path == "/metrics" else json.loads(answer)

    def start(self, url):
        return "/api/crawls/" + self.ask("/api/crawls", {"urls": [url]})["id"]

    def isDone(self, crawl, pages):
        answer = self.ask(crawl)
        if answer["state"] != "running" and answer["stats"]["downloaded"] != pages:
            raise SystemExit(f"the crawl did not get its {pages} pages: {answer}")
        return answer["state"] != "running"

    def cpuSeconds(self):
        """With those of its parser processes that have ended."""
        ticks = (self._process / "stat").read_text().rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def footprint(self):
        status = dict(line.split(":", 1) for line in (self._process / "status").read_text().splitlines())
        return (
            int(status["VmRSS"].split()[0]) * 1024 / 1e6,
            int(status["Threads"]),
            len(os.listdir(self._process / "fd")),
        )


@contextmanager
def daemon():
    port, token = freePort(), secrets.token_hex()
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    command = [Path(WALKER).with_name("twistd"), "-n", "-l", "log", "walker", "--listen", str(port)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env={**environment, "WALKER_TOKEN": token}) as process,
    ):
        try:
            waitForPort(port)
            yield Daemon(port, token, process.pid)
        finally:
            process.terminate()


def latency(pages):
    with nginx(madeSite(pages)) as origin, daemon() as api:
        startedAt, crawl = time.perf_counter(), api.start(origin + "/index.html")
        while not api.ask(crawl)["stats"]["downloaded"]:
            time.sleep(_BETWEEN_REQUESTS)
        # The dashboard asks only for what is new in the timeline.
        paths = {"/api/crawls": "/api/crawls", "/api/crawls/ID": crawl, "/metrics": "/metrics", "timeline": None}
        taken, place = {name: [] for name in paths}, ""
        for name, path in cycle(paths.items()):
            before = time.perf_counter()
            answer = api.ask(path or f"{crawl}/timeline{place}")
            taken[name].append((time.perf_counter() - before) * 1000)
            if path is None:
                place = "?run={run}&after={after}".format(**answer)
                if api.isDone(crawl, pages):
                    break
            time.sleep(_BETWEEN_REQUESTS)
        print(f"While crawling {pages:,} pages at {pages / (time.perf_counter() - startedAt):,.0f} a second:\n")
    taken["all"] = [each for times in taken.values() for each in times]
    printTable(["Route", "Requests", "Median, ms", "99th percentile, ms", "Longest, ms"], map(_row, taken.items()))


def _row(named):
    name, times = named
    figures = statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98], max(times)
    return name, len(times), *(f"{each:.0f}" for each in figures)


def memory(crawls):
    rows = []
    with nginx(madeSite(_SHORT_CRAWL)) as origin, daemon() as api:
        for number in range(1, crawls + 1):
            crawl = api.start(origin + "/index.html")
            while not api.isDone(crawl, _SHORT_CRAWL):
                time.sleep(_BETWEEN_REQUESTS)
            if number == min(10, crawls) or number % max(1, crawls // 4) == 0:
                megabytes, threads, files = api.footprint()
                rows.append((number, f"{megabytes:.1f}", threads, files))
    print(f"After crawls of {_SHORT_CRAWL} pages, none of them deleted:\n")
    printTable(["Crawls", "Resident memory, MB", "Threads", "Open files"], rows)


def main(arguments):
    parser = argparse.ArgumentParser("daemon", description=__doc__)
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--crawls", type=int, default=200)
    given = parser.parse_args(arguments)
    latency(given.pages)
    memory(given.crawls)
