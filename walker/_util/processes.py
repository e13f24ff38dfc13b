"""
A ``map`` that uses the other cores, for work that blocks. Its workers are this module, run as a program.

``multiprocessing`` would either fork a process that has threads and databases open, or run the user's script again.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import cycle
from typing import Generic, TypeVar

K = TypeVar("K")
A = TypeVar("A")
R = TypeVar("R")

_WORTH_PROCESSES = 400  # items
_MOST_WORKERS = 3
_ITEMS_A_BATCH, _BYTES_A_BATCH = 32, 2**20
# glibc's fast bins only put off the work of freeing a tree, until its nodes have left the processor's caches.
_MALLOC = {"GLIBC_TUNABLES": "glibc.malloc.mxfast=0"}


def usableCores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def startModule(name: str, pipe: int) -> subprocess.Popen[bytes]:
    """Run a module as a program that reads and writes `pipe`, out of the reach of Ctrl-C."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", name],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        env={**_MALLOC, **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    )


def mapInProcesses(function: Callable[[A], R], items: Iterable[tuple[K, A]], count: int) -> Iterator[tuple[K, R]]:
    """
    Each item's key with `function` of its argument, in order. `count` is about how many there are.

    Each worker gets its own copy of `function`. What a worker fails at is done here, and so raises here.
    """
    if count < _WORTH_PROCESSES or usableCores() == 1:
        yield from ((key, function(argument)) for key, argument in items)
        return
    with ExitStack() as cleanUp:
        workers = [_Worker(function, cleanUp) for _ in range(min(usableCores(), _MOST_WORKERS))]
        busy: deque[tuple[list[K], _Worker[A, R]]] = deque()
        for (keys, arguments), worker in zip(_batchesOf(items), cycle(workers)):
            # It is given more before its answers are passed on, so that it works while they are used.
            done = zip(busy.popleft()[0], worker.receive(), strict=True) if len(busy) == len(workers) else ()
            worker.send(arguments)
            busy.append((keys, worker))
            yield from done
        for keys, worker in busy:
            yield from zip(keys, worker.receive(), strict=True)


def _batchesOf(items: Iterable[tuple[K, object]]) -> Iterator[tuple[list[K], list[bytes]]]:
    keys, arguments, size = [], [], 0
    for key, argument in items:
        keys.append(key)
        arguments.append(pickle.dumps(argument))
        size += len(arguments[-1])
        if len(keys) == _ITEMS_A_BATCH or size > _BYTES_A_BATCH:
            yield keys, arguments
            keys, arguments, size = [], [], 0
    if keys:
        yield keys, arguments


class _Worker(Generic[A, R]):
    """One process, which has one batch at a time."""

    def __init__(self, function: Callable[[A], R], cleanUp: ExitStack) -> None:
        self._function = function
        self._arguments: list[bytes] = []
        self._process: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._process = startModule(__name__, subprocess.PIPE)
            cleanUp.callback(self._stop)
        self._write(function)

    def send(self, arguments: list[bytes]) -> None:
        self._arguments = arguments
        self._write(arguments)

    def receive(self) -> list[R]:
        if self._process and self._process.stdout:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return list(pickle.load(self._process.stdout))
            self._stop()
        return [self._function(pickle.loads(each)) for each in self._arguments]

    def _write(self, message: object) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):  # `receive` will find that it has gone
                pickle.dump(message, self._process.stdin)
                self._process.stdin.flush()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


def _serve() -> None:
    incoming, outgoing = sys.stdin.buffer, sys.stdout.buffer
    function = pickle.load(incoming)
    while True:
        outgoing.write(pickle.dumps([function(pickle.loads(each)) for each in pickle.load(incoming)]))
        outgoing.flush()


if __name__ == "__main__":
    gc.set_threshold(20_000, 10, 10)
    with suppress(EOFError, OSError):
        _serve()
