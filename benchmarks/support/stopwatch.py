"""
Times a command and weighs it: python stopwatch.py REPORT COMMAND...

It is a small process of its own, since a child's peak memory starts from its parent's.
"""

import os
import sys
import threading
import time
from contextlib import suppress


def kilobytes(pid, field="VmRSS"):
    """Of a process and its children. A child counts without its mapped files, which are the parent's libraries."""
    total = 0
    with suppress(OSError), open(f"/proc/{pid}/status") as status, open(f"/proc/{pid}/task/{pid}/children") as children:
        total += sum(int(line.split()[1]) for line in status if line.startswith(field))
        total += sum(kilobytes(child, "RssAnon") for child in children.read().split())
    return total


def weigh(pid, weights):
    while True:
        time.sleep(0.05)
        weights.append(kilobytes(pid))


def main(report, *command):
    weights, start = [], time.perf_counter()
    pid = os.posix_spawnp(command[0], command, os.environ)
    threading.Thread(target=weigh, args=(pid, weights), daemon=True).start()
    _, status, usage = os.wait4(pid, 0)
    seconds, megabytes = time.perf_counter() - start, max([usage.ru_maxrss, *weights]) * 1024 / 1e6
    with open(report, "w") as file:
        print(seconds, megabytes, os.waitstatus_to_exitcode(status), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
