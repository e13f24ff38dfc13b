"""A crawl file's write lock."""

from __future__ import annotations

import os
from contextlib import suppress

from walker.errors import StoreError


class WriterLock:
    """
    The lock of the one process that may write a crawl file. The system releases it if that process dies.

    It is on a file beside the crawl file, since closing any descriptor of that would drop SQLite's own locks.
    """

    def __init__(self, path: str) -> None:
        import filelock

        self._path = os.path.realpath(path) + "-lock"
        # Whoever may not open the crawl file may not hold its lock either.
        mode = os.stat(path).st_mode & 0o666 | 0o600 if os.path.isfile(path) else 0o600
        self._lock = filelock.FileLock(self._path, timeout=0, mode=mode, thread_local=False)
        while True:
            with open(self._path, "ab") as file:
                wanted = os.fstat(file.fileno())
                try:
                    self._lock.acquire()
                except filelock.Timeout:
                    raise StoreError(f"{path} is in use: another crawl is writing to it") from None
                # The last holder may have removed the file between our opening and our locking it.
                with suppress(FileNotFoundError):
                    if os.path.samestat(os.stat(self._path), wanted):
                        return
            self._lock.release()

    def release(self) -> None:
        with suppress(OSError):  # Windows removes no open file, and there the library does it
            os.unlink(self._path)
        self._lock.release()
