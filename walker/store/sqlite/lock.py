"""A crawl file's write lock."""

from __future__ import annotations

import fcntl
import os
from contextlib import suppress

from walker.errors import StoreError


class WriterLock:
    """
    The lock of the one process that may write a crawl file. The system releases it if that process dies.

    It is on a file beside the crawl file, since closing any descriptor of that would drop SQLite's own locks.
    """

    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path) + "-lock"
        while True:
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._descriptor)
                raise StoreError(f"{path} is in use: another crawl is writing to it") from None
            # The last holder may have removed the file between our opening and our locking it.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.stat(self._path), os.fstat(self._descriptor)):
                    return
            os.close(self._descriptor)

    def release(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        os.close(self._descriptor)
