"""50,000 URLs over 200 hosts, a fifth of which fail in mixed ways. It exits with 1 unless the crawl is sound."""

import argparse
import os
import sys
from collections import Counter

from twisted.internet import task
from zope.interface import implementer

from benchmarks.support.hosts import manyHosts
from benchmarks.support.measuring import printTable
from walker import Settings, WalkerSender
from walker.interfaces import IOutput

HOSTS, LONGEST_STALL, PULSE = 200, 0.25, 0.01


@implementer(IOutput)
class Tally(Counter):
    def write(self, result):
        self[result.visit.url] += 1


async def soak(reactor, targets, total):
    await task.deferLater(reactor, 0)  # the reactor opens descriptors of its own as it starts
    pulses, records, descriptors = [], Tally(), len(os.listdir("/proc/self/fd"))
    settings = Settings(concurrency=100, timeout=1, maxSize=2**20, maxTime=1800, proxy="")
    sender = WalkerSender(reactor, targets, plugins=[records], settings=settings)
    heartbeat = task.LoopingCall(lambda: pulses.append(reactor.seconds()))
    heartbeat.start(PULSE)
    stats = await sender.run()
    heartbeat.stop()
    stall = max(map(float.__sub__, pulses[1:], pulses)) - PULSE
    leaked = len(os.listdir("/proc/self/fd")) - descriptors
    printTable(
        ("URLs", "Records", "Failed", "Retries", "Seconds", "Leaked descriptors", "Longest stall, ms"),
        [
            (
                f"{total:,}",
                f"{records.total():,}",
                f"{stats.failed:,}",
                f"{stats.retries:,}",
                f"{stats.elapsed:.0f}",
                leaked,
                f"{stall * 1000:.0f}",
            )
        ],
    )
    print(dict(stats.outcomes))
    if not (stats.finished and len(records) == records.total() == total and not leaked and stall <= LONGEST_STALL):
        sys.exit(1)


def main(arguments):
    parser = argparse.ArgumentParser("soak", description=__doc__)
    parser.add_argument("pages", type=int, nargs="?", default=250, help="on each host")
    pages = parser.parse_args(arguments).pages
    with manyHosts(HOSTS, pages, faults=True) as targets:
        task.react(soak, (targets, HOSTS * pages))
