"""The buffer of a response body."""

from __future__ import annotations

import tempfile
import weakref
from typing import IO

from walker.errors import DownloadError

IN_MEMORY = 2**22


class Spool:
    """The bytes of a body as they arrive. A large one waits in a temporary file until the crawl has room for it."""

    __slots__ = ("__weakref__", "_file", "_pieces", "size", "start")

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._file: IO[bytes] | None = None
        self.size = 0
        #: Enough to tell its type by.
        self.start = b""

    def write(self, data: bytes) -> None:
        if self.size < 1024:
            self.start += data[:1024]
        self.size += len(data)
        self._pieces.append(data)
        if self.size > IN_MEMORY:
            try:
                self._spill()
            except OSError as error:
                raise DownloadError("truncated", f"no temporary file can hold the body: {error.strerror}") from None

    def read(self) -> bytes:
        if self._file is None:
            return b"".join(self._pieces)
        self._file.seek(0)
        return self._file.read()

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        data, self._pieces = b"".join(self._pieces), []
        while data:
            data = data[self._file.write(data) :]
