"""
Reading a page's text costs as much as all the rest of its crawl, and holds the GIL throughout.

So a crawl of some size sends its pages' source to a second process, which is this module run as a program.
That ends when its input does, so it never outlives the crawl.
"""

from __future__ import annotations

import json
import marshal
import os
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Any, TypeAlias

from walker.markup.reading import anchorsOf, read
from walker.markup.tree import parseHTML

#: A page's anchors and outline as JSON, and its text.
Words: TypeAlias = tuple[str, str, str]

_MOST_BEHIND = 1_500_000  # bytes, or about a tenth of a second
_GATHERING = 0.01

toJSON = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def wordsOf(anchors: frozenset[str], text: str, outline: list[Any]) -> Words:
    return toJSON(sorted(anchors)), toJSON(outline), text.replace("\0", "\ufffd")


def wordsIn(source: bytes) -> Words:
    root = parseHTML(source)
    return wordsOf(anchorsOf(root), *read(root))


class ReadingProcess:
    """If the process cannot start, or dies, its work is done in this one."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[bytes, Future[Words]] | None] = queue.SimpleQueue()
        self._given = self._done = 0
        threading.Thread(target=self._feed, name="walker-reading", daemon=True).start()

    @property
    def isBehind(self) -> bool:
        return self._given - self._done > _MOST_BEHIND

    def submit(self, source: bytes) -> Future[Words]:
        words: Future[Words] = Future()
        self._given += len(source)
        self._jobs.put((source, words))
        return words

    def stop(self) -> None:
        """It first does what it was given."""
        self._jobs.put(None)

    def _feed(self) -> None:
        with suppress(OSError, EOFError, ValueError), _start() as process:
            self._work(process)
        self._work(None)

    def _work(self, process: subprocess.Popen[bytes] | None) -> None:
        while first := self._jobs.get():
            time.sleep(_GATHERING)  # each exchange must win the GIL from the reactor, so make them few
            jobs = [first, *(self._jobs.get() for _ in range(self._jobs.qsize()))]
            sources, futures = zip(*filter(None, jobs), strict=True)
            answers: list[Words] = []
            try:
                if process and process.stdin and process.stdout:
                    _send(process.stdin, sources)
                    answers = _receive(process.stdout)
            finally:
                for index, future in enumerate(futures):
                    try:
                        future.set_result(answers[index] if answers else wordsIn(sources[index]))
                    except Exception as error:
                        future.set_exception(error)
                self._done += sum(map(len, sources))
                if None in jobs:
                    self.stop()
        self.stop()


def _start() -> subprocess.Popen[bytes]:
    # In a session of its own, so that Ctrl-C leaves it to finish what the last commit needs.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    )


def _send(pipe: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value)
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    """Raises EOFError at the end of the pipe."""
    return marshal.loads(pipe.read(int.from_bytes(pipe.read(8))))


if __name__ == "__main__":
    with suppress(EOFError, OSError):
        while True:
            _send(sys.stdout.buffer, list(map(wordsIn, _receive(sys.stdin.buffer))))
