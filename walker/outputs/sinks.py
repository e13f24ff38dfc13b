"""Sinks. Where an output's bytes go. A sink is given whole records, and fails with `OSError`."""

from __future__ import annotations

import os
import select
import shutil
import stat
import zlib
from contextlib import suppress
from typing import cast

from walker._util.jsontext import JSON

_FINGERPRINTED = 256
_CREATE = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)

STANDARD_OUTPUT = "-"


def isFile(path: str) -> bool:
    """Whether `path` is, or would be, a file that can be cut back: not a pipe, a terminal or a device."""
    try:
        return path not in (STANDARD_OUTPUT, "/dev/stdout") and stat.S_ISREG(os.stat(path).st_mode)
    except OSError:
        return True


def whyUnwritable(path: str) -> str | None:
    if path == STANDARD_OUTPUT:
        return None
    folder = os.path.dirname(os.path.abspath(path))
    if os.path.isdir(path):
        return "it is a folder"
    if not os.path.isdir(folder):
        return f"there is no folder {folder}"
    return None if os.access(path if os.path.exists(path) else folder, os.W_OK) else "permission denied"


class FileSink:
    """
    A sink for a regular file. An existing file is left alone until the first write, and never ends in half a record.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._tail = b""
        self.size = 0
        #: The length of a heading that `replaceHeading` may change, so that places count from its end.
        self.start = 0

    def write(self, data: bytes) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, _CREATE, 0o666)
            os.ftruncate(self._descriptor, self.size)
        try:
            _writeAll(self._descriptor, data)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self.size)
            raise
        self.size += len(data)
        self._tail = (self._tail + data[-_FINGERPRINTED:])[-_FINGERPRINTED:]

    def place(self) -> list[int]:
        size = max(0, self.size - self.start)
        return [size, zlib.crc32(self._tail[-size:])]

    def goBackTo(self, place: JSON) -> bool:
        """False, with nothing changed, if this is not the file that `place` was taken in."""
        size, fingerprint = cast(list[int], place)
        try:
            with open(self._path, "rb") as file:
                file.seek(self.start + max(0, size - _FINGERPRINTED))
                tail = file.read(min(size, _FINGERPRINTED))
        except FileNotFoundError:
            return False
        if not size or zlib.crc32(tail) != fingerprint:
            return False
        self.size, self._tail = self.start + size, tail
        if os.path.getsize(self._path) > self.size:
            os.truncate(self._path, self.size)
        return True

    def replaceHeading(self, heading: bytes) -> None:
        """Copy the closed file with another heading, so that a crash leaves the one or the other."""
        path = os.path.realpath(self._path)
        with open(path, "rb") as old, open(path + ".new", "wb") as new:
            new.write(heading)
            old.seek(self.start)
            shutil.copyfileobj(old, new)
        shutil.copymode(path, new.name)
        os.replace(new.name, path)
        self.size, self.start = self.size - self.start + len(heading), len(heading)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class StreamSink:
    """Standard output, a pipe or a device. A write may block for as long as the reader likes."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor = 1 if path in (STANDARD_OUTPUT, "/dev/stdout") else None
        self.size = 0

    def write(self, data: bytes) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_WRONLY)
        _writeAll(self._descriptor, data)
        self.size += len(data)

    def close(self) -> None:
        if self._descriptor not in (None, 1):
            os.close(self._descriptor)
            self._descriptor = None


def _writeAll(descriptor: int, data: bytes) -> None:
    remaining = memoryview(data)
    while remaining:
        try:
            remaining = remaining[os.write(descriptor, remaining) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
