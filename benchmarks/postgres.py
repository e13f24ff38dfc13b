"""Workers on one PostgreSQL: how their speed adds up, and what each page costs the database."""

import argparse
import asyncio
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.measuring import WALKER, printTable
from benchmarks.support.postgresql import postgresql, query
from benchmarks.support.sites import madePage, pathOf

HOSTS = 50

# What a transaction does while it holds the crawl's row, which is the one thing that all workers queue for.
_HOLDS = 5000
_HOLD_THE_CRAWL = f"""DO $$ DECLARE me uuid := (SELECT id FROM walker.workers LIMIT 1); BEGIN FOR _ IN 1..{_HOLDS} LOOP
    SET LOCAL synchronous_commit = off;
    UPDATE walker.crawls SET queued = queued;
    UPDATE walker.workers SET replies = replies || '[]' WHERE id = me;
    COMMIT;
END LOOP; END $$"""
_SIZE = "SELECT sum(pg_total_relation_size(oid))::float8 FROM pg_class WHERE relnamespace = 'walker'::regnamespace"


class Figures(NamedTuple):
    rate: float
    #: The rest are for one page.
    seconds: float
    calls: float
    stored: float
    logged: float


@contextmanager
def hosts(pages, delay):
    """`HOSTS` copies of the made site. Yields their home pages, and a list of the times at which pages were sent."""
    bodies = {pathOf(number).encode(): madePage(number, pages).encode() for number in range(pages)}
    loop, times = asyncio.new_event_loop(), []

    class Host(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport, self.request = transport, b""

        def data_received(self, data):
            self.request += data
            if self.request.endswith(b"\r\n\r\n"):
                loop.call_later(delay, self.answer, bodies[self.request.split()[1]])
                self.request = b""

        def answer(self, body):
            times.append(time.perf_counter())
            head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n" % len(body)
            self.transport.write(head + body)

    servers = [loop.run_until_complete(loop.create_server(Host, "127.0.0.1", 0)) for _ in range(HOSTS)]
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield [f"http://127.0.0.1:{each.sockets[0].getsockname()[1]}/index.html" for each in servers], times
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        for each in servers:
            each.close()
        loop.close()


def processorTime(server):
    """Of the server and all its processes, living and ended."""
    ticks = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = file.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if server.process.pid in (int(file.parent.name), int(fields[1])):
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def crawl(server, workers, concurrency, pagesAHost, delay):
    """The rate is as the hosts saw it, from their first answer to their last."""
    url, total = server.newDatabase(), HOSTS * pagesAHost
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    ((logStart,),), spent = query(url, "SELECT pg_current_wal_lsn()"), processorTime(server)
    with hosts(pagesAHost, delay) as (targets, times):
        command = [WALKER, "crawl", "--store", url, "--ignore-robots", "--concurrency", str(concurrency), *targets]
        how = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        for worker in [subprocess.Popen(command, **how) for _ in range(workers)]:
            said = worker.communicate()[1]
            if worker.returncode:
                sys.exit(f"a worker exited with {worker.returncode}: {said[-1000:]}")
    spent = processorTime(server) - spent
    ((results, calls, stored, logged),) = query(
        url,
        f"""SELECT (SELECT count(*) FROM walker.results), (SELECT sum(call)::float8 FROM walker.workers),
                   ({_SIZE} AND relkind = 'r'), (pg_current_wal_lsn() - %s::pg_lsn)::float8""",
        [logStart],
    )
    if not results == len(times) == total:
        sys.exit(f"of {total} pages, {len(times)} were requested and {results} stored")
    return url, Figures(total / (times[-1] - times[0]), *(each / total for each in (spent, calls, stored, logged)))


def main(arguments):
    parser = argparse.ArgumentParser("postgres", description=__doc__)
    parser.add_argument("--pages", type=int, default=60, help="on each slow host; quick ones have 5 times as many")
    # Low enough that it is the limit, and not the cores that the workers share with the database and the hosts.
    parser.add_argument("--concurrency", type=int, default=8, help="of each worker on the slow hosts")
    given = parser.parse_args(arguments)
    runs = [
        (1, given.concurrency, given.pages, 0.2),
        (4, given.concurrency, given.pages, 0.2),
        (1, 128, 5 * given.pages, 0),
    ]
    with postgresql() as server:
        urls, figures = zip(*(crawl(server, *run) for run in runs), strict=True)
        start = time.perf_counter()
        query(urls[-1], _HOLD_THE_CRAWL)
        hold = (time.perf_counter() - start) / _HOLDS
    printTable(
        ["Workers", "Concurrency", "Answers in", "Pages", "Pages/s", "Database CPU", "Calls", "Stored", "WAL"],
        [
            [
                *(workers, concurrency, f"{delay * 1000:.0f} ms", f"{HOSTS * pages:,}", f"{each.rate:,.0f}"),
                *(f"{each.seconds * 1000:.2f} ms", f"{each.calls:.2f}"),
                *(f"{each.stored / 1000:.1f} KB", f"{each.logged / 1000:.1f} KB"),
            ]
            for (workers, concurrency, pages, delay), each in zip(runs, figures, strict=True)
        ],
    )
    small, large = figures[1:]
    # A call takes the crawl's row at most twice: to record and to lease.
    printTable(
        ["Worked out", "Small batches", "Large batches"],
        [
            ["Pages/s for each core of the database", *(f"{1 / each.seconds:,.0f}" for each in (small, large))],
            ["Pages/s for each 100 MB/s of WAL", *(f"{1e8 / each.logged:,.0f}" for each in (small, large))],
            [
                f"Pages/s through one crawl's row, held for {hold * 1e6:.0f} µs",
                *(f"{1 / (2 * each.calls * hold):,.0f}" for each in (small, large)),
            ],
        ],
    )
    print(f"Four workers do {figures[1].rate / figures[0].rate:.2f} times the pages a second of one.")
