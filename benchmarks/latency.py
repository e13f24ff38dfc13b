"""How near walker comes to the 1,000 pages a second that 100 connections allow when an answer takes 100 ms."""

import argparse
import tempfile
from pathlib import Path

import trustme

from benchmarks.support.hosts import addressOf, manyHosts
from benchmarks.support.measuring import crawlAll, printTable

HOSTS, CONCURRENCY, LATENCY = 200, 100, 0.1


def main(arguments):
    parser = argparse.ArgumentParser("latency", description=__doc__)
    parser.add_argument("pages", type=int, nargs="?", default=150, help="on each host")
    pages = parser.parse_args(arguments).pages
    authority, rows = trustme.CA(), []
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "ca.pem")
        authority.cert_pem.write_to_path(bundle)
        for scheme, certificate in (("HTTP", None), ("HTTPS", authority.issue_cert(*map(addressOf, range(HOSTS))))):
            with manyHosts(HOSTS, pages, latency=LATENCY, certificate=certificate) as targets:
                seconds, _ = crawlAll(targets, HOSTS * pages, "--concurrency", CONCURRENCY, "--ca-file", bundle)
            rate = HOSTS * pages / seconds
            rows.append((scheme, f"{HOSTS * pages:,}", f"{rate:.0f}", f"{rate * LATENCY / CONCURRENCY:.0%}"))
    printTable(("Scheme", "Pages", "Pages a second", "Of what latency allows"), rows)
