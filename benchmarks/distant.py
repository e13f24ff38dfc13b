"""--per-host auto on a host that is far away, and on one that has only three workers."""

import argparse
import http.server
import shutil
import statistics
import sys
import tempfile
import threading
import time
from contextlib import suppress

import trustme

from benchmarks.peers import RECURSIVE, compare
from benchmarks.support.measuring import WALKER, crawlAll, printTable
from benchmarks.support.sites import POSTGRESQL_MANUAL

LATENCY = f"""location / {{ echo_sleep 0.1; echo_exec /now$uri; }}
              location /now/ {{ internal; alias {POSTGRESQL_MANUAL}/; }}"""
WORKERS, COST, PAGES = 3, 0.05, 600


def farAway(rounds):
    authority = trustme.CA()
    with tempfile.NamedTemporaryFile(suffix=".pem") as bundle:
        authority.cert_pem.write_to_path(bundle.name)

        def commandsFor(url):
            walker = [WALKER, "crawl", url, "--ca-file", bundle.name, "--output", "out.jsonl"]
            return {
                "walker": walker,
                "walker --per-host auto": [*walker, "--per-host", "auto"],
                "walker --per-host auto --http1": [*walker, "--per-host", "auto", "--http1"],
                "wget2": ["wget2", f"--ca-certificate={bundle.name}", "--no-ocsp", *RECURSIVE, url],
            }

        how = {"directives": LATENCY, "certificate": authority.issue_cert("localhost", "127.0.0.1")}
        medians = compare(POSTGRESQL_MANUAL, 1169, rounds, commandsFor, **how)
    baseline = medians["wget2"].seconds
    rows = [(name, f"{each.seconds:.2f}", f"{each.seconds / baseline:.1f}") for name, each in medians.items()]
    printTable(("PostgreSQL manual, 100 ms away", "Seconds", "Times wget2's time"), rows)


class SmallHost(http.server.ThreadingHTTPServer):
    """Its workers take requests in turn. It notes how many were open when each came, and when each was served."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), SmallHandler)
        self.lock = threading.Lock()
        self.freeAt = [0.0] * WORKERS
        self.opens, self.ends = [], []

    def serve(self):
        with self.lock:
            now = time.monotonic()
            self.opens.append(1 + sum(end > now for end in self.ends[-256:]))
            self.ends.append(end := max(now, self.freeAt.pop(0)) + COST)
            self.freeAt.append(end)
        time.sleep(end - now)


class SmallHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionResetError):  # which is how walker closes an idle connection
            super().handle()

    def do_GET(self):
        self.server.serve()
        body = "".join(f"<a href=/{each}>on</a>" for each in range(1, PAGES)) if self.path == "/" else self.path
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write((head + body).encode())


def small():
    rows = []
    for perHost in ("auto", 2, 6, 32):
        with SmallHost() as host:
            threading.Thread(target=host.serve_forever, daemon=True).start()
            crawlAll([f"http://127.0.0.1:{host.server_port}/"], PAGES, "--per-host", perHost)
            host.shutdown()
        share = len(host.ends) * COST / WORKERS / (host.ends[-1] - host.ends[0] + COST)
        rows.append((f"--per-host {perHost}", f"{statistics.median(host.opens):.0f}", max(host.opens), f"{share:.0%}"))
    printTable(("Three workers, 50 ms an answer", "Median open", "Most open", "Of what it can serve"), rows)


def main(arguments):
    parser = argparse.ArgumentParser("distant", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args(arguments)
    if not (shutil.which("wget2") and POSTGRESQL_MANUAL.exists()):
        sys.exit("install nginx, libnginx-mod-http-echo, wget2 and postgresql-doc-15")
    farAway(given.rounds)
    small()
