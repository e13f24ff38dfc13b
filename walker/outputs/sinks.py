"""Where an output's bytes go. A sink is given whole records, and fails with `OSError`."""

from __future__ import annotations

import os
import select
import shutil
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO

from walker._util.files import createDraft, draftOf, makePrivate, openStream, publish, replacing

_FINGERPRINTED = 256
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)


class FileSink:
    """
    A regular file that grows a record at a time, and can be cut back to a checkpoint.

    If `path` already holds something, the records go to a draft beside it until `publish` is called.
    """

    def __init__(self, path: str, draftEnding: str = "part") -> None:
        self.path = path
        self._draftEnding = draftEnding
        self._descriptor: int | None = None
        self._tail = b""
        #: The draft's name, while there is one.
        self.draft: str | None = None
        self.size = 0
        #: The length of a heading that `replaceHeading` may change. Checkpoints count from its end.
        self.headingSize = 0
        self.isPrivate = False

    def write(self, data: bytes) -> None:
        if self._descriptor is None:
            if not self.size and sizeOf(self.path):
                self.startDraft()
            self._descriptor = os.open(self.draft or self.path, _APPEND, 0o600 if self.isPrivate else 0o666)
            if self.isPrivate:
                self.makePrivate()
        try:
            _writeAll(self._descriptor, data)
        except OSError:
            with suppress(OSError):  # so that the file does not end in half a record
                os.ftruncate(self._descriptor, self.size)
            raise
        self.size += len(data)
        self._tail = (self._tail + data[-_FINGERPRINTED:])[-_FINGERPRINTED:]

    def startDraft(self) -> None:
        self.draft = draftOf(self.path, self._draftEnding)
        os.close(createDraft(self.draft, self.path, private=self.isPrivate))

    def makePrivate(self) -> None:
        self.isPrivate = True
        if self.size or self._descriptor is not None:
            makePrivate(self.draft or self.path)

    def checkpoint(self) -> list[int]:
        """The size, a checksum of the last bytes, and whether they are in the draft."""
        size = max(0, self.size - self.headingSize)
        return [size, zlib.crc32(self._tail[-size:]), bool(self.draft)]

    def restore(self, checkpoint: Sequence[int], *, hasHeading: bool = False) -> bool:
        """Cut the file back to a checkpoint. Returns False, with nothing changed, if no file matches it."""
        size, checksum, wasDraft = (*checkpoint, False)[:3]
        if not size:
            return True
        for file in filter(os.path.isfile, [draftOf(self.path, self._draftEnding)] * wasDraft + [self.path]):
            with open(file, "rb") as reading:
                headingSize = _skipHeading(reading) if hasHeading else 0
                reading.seek(headingSize + max(0, size - _FINGERPRINTED))
                tail = reading.read(min(size, _FINGERPRINTED))
                hasMore = bool(reading.read(1))
            # A published draft ends at its checkpoint. A longer file is an earlier run's, which may begin the same.
            if zlib.crc32(tail) == checksum and not (hasMore and wasDraft and file == self.path):
                self.draft = None if file == self.path else file
                self.size, self.headingSize, self._tail = headingSize + size, headingSize, tail
                if hasMore:
                    os.truncate(file, self.size)
                return True
        return False

    def replaceHeading(self, heading: bytes) -> None:
        """Rewrite the closed file with another heading."""
        with replacing(self.draft or self.path) as new, open(self.draft or self.path, "rb") as old:
            new.write(heading)
            old.seek(self.headingSize)
            shutil.copyfileobj(old, new)
        self.size += len(heading) - self.headingSize
        self.headingSize = len(heading)

    def publish(self) -> None:
        """Put the closed draft, if there is one, in the place of the file."""
        if self.draft:
            publish(self.draft, self.path, private=self.isPrivate)
            self.draft = None

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class StreamSink:
    """Standard output, a pipe or a device. A write may block for as long as the reader likes."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._stream: BinaryIO | None = None
        self.size = 0

    def write(self, data: bytes) -> None:
        self._stream = self._stream or openStream(self._path)
        _writeAll(self._stream.fileno(), data)
        self.size += len(data)

    def close(self) -> None:
        if self._stream:
            self._stream.close()
            self._stream = None


def sizeOf(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


def _skipHeading(file: BinaryIO) -> int:
    """Read the first row of a CSV file, which may hold quoted line breaks, and return its length."""
    quotes = 0
    while (line := file.readline()) and (quotes := quotes + line.count(b'"')) % 2:
        pass
    return file.tell()


def _writeAll(descriptor: int, data: bytes) -> None:
    remaining = memoryview(data)
    while remaining:
        try:
            remaining = remaining[os.write(descriptor, remaining) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
