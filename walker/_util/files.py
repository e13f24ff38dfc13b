"""
Reading and writing the user's files.

A file is written as a draft beside it, and renamed when it is complete. So a failure leaves the old file, and a reader
such as a web server never sees half of the new one. A stream (standard output, a pipe, a device) is written directly.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from walker.errors import UsageError, WalkerError

FileName: TypeAlias = str | os.PathLike[str]

STANDARD_OUTPUT = "-"

_STANDARD_DESCRIPTORS = {STANDARD_OUTPUT: 1, "/dev/stdout": 1, "/dev/stderr": 2}
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/([0-9]{1,6})")


def readBytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def readText(path: str) -> str:
    return decodeText(readBytes(path))


def decodeText(data: bytes) -> str:
    """The text of a file that was saved as UTF-8, UTF-16 or windows-1252, with any line endings."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    # Files that were joined have a byte order mark in the middle, and DOS ends a file with Ctrl-Z.
    return re.sub("(?:\r\n?|\n)\ufeff?", "\n", text).lstrip("\ufeff").rstrip("\x1a")


def writeFile(path: FileName, content: str | bytes | Iterable[str | bytes], *, private: bool = False) -> None:
    """Write a whole file with `replacing`. Text is written as UTF-8."""
    with replacing(path, private=private) as file:
        for piece in [content] if isinstance(content, str | bytes) else content:
            file.write(piece.encode(errors="replace") if isinstance(piece, str) else piece)


@contextmanager
def replacing(path: FileName, *, private: bool = False) -> Iterator[BinaryIO]:
    """
    Open a file that replaces `path` if the block ends without an error. ``-`` is standard output.

    A symbolic link is followed, and the old file's permissions are kept. With `private`, only the owner has any.
    Raises `WalkerError` if it cannot be written, and `BrokenPipeError` if a stream's reader has gone.
    """
    path = os.fspath(path)
    try:
        if reason := whyUnwritable(path):
            raise WalkerError(f"cannot write {path}: {reason}")
        if isStream(path):
            with openStream(path) as stream:
                yield stream
            return
        draft = draftOf(path, f"{os.urandom(4).hex()}.tmp")
        try:
            with open(createDraft(draft, path, private=private), "wb") as file:
                yield file
            publish(draft, path, private=private)
        finally:
            with suppress(OSError):
                os.unlink(draft)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WalkerError(f"cannot write {describePath(path)}: {error.strerror}") from None


def checkWritable(option: str, path: str, needed: Iterable[str | None] = (), *, mustBeFile: bool = False) -> None:
    """Raise `UsageError` if `option` cannot write `path`, or would overwrite one of the `needed` files."""
    if reason := whyUnwritable(path) or (mustBeFile and isStream(path) and "it must be a file"):
        raise UsageError(f"{option} cannot write {path}: {reason}")
    if not isStream(path) and any(other and isSameFile(path, other) for other in needed):
        raise UsageError(f"{option} would overwrite {path}, which this command needs")


def whyUnwritable(path: str) -> str | None:
    if _descriptorOf(path) is not None:
        return None
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path or "."):
        return "it is a folder"
    if not os.path.isdir(folder):
        return f"there is no folder {folder}"
    return None if os.access(path if os.path.exists(path) else folder, os.W_OK) else "permission denied"


def isSameFile(path: str, other: str) -> bool:
    try:
        return os.path.samefile(path, other)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


def describePath(path: str) -> str:
    """The words for `path` after "cannot write" in a message."""
    return "to standard output" if path == STANDARD_OUTPUT else path


def isStream(path: str) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor. None of those can be replaced or cut back."""
    return _descriptorOf(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def openStream(path: str) -> BinaryIO:
    """Open a stream for writing. For a FIFO, this blocks until it has a reader."""
    descriptor = _descriptorOf(path)
    if descriptor is None:
        return open(path, "wb")
    sys.stdout.flush()
    # Opening /dev/stdout by its name would empty a file that the shell is appending to.
    return open(descriptor, "wb", closefd=False)


def _descriptorOf(path: str) -> int | None:
    return int(found[1]) if (found := _DESCRIPTOR.fullmatch(path)) else _STANDARD_DESCRIPTORS.get(path)


def draftOf(path: str, ending: str) -> str:
    """The name of a draft of `path`. It is beside the file, unless only the file itself may be written there."""
    folder, name = os.path.split(os.path.realpath(path))
    if not os.access(folder, os.W_OK):
        folder, name = tempfile.gettempdir(), f"{os.stat(path).st_ino}-{name}"
    return os.path.join(folder, f"{os.fsdecode(os.fsencode(name)[:230])}.{ending}")


def createDraft(draft: str, path: str, *, private: bool = False) -> int:
    """Make an empty draft with the permissions and owner that `path` has, and return its descriptor."""
    with suppress(FileNotFoundError):
        os.unlink(draft)
    old = os.stat(path) if os.path.exists(path) else None
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    descriptor = os.open(draft, flags, 0o600 if private or old else 0o666)
    if old:
        with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        with suppress(OSError):  # some file systems have no permissions
            os.chmod(draft, old.st_mode & (0o700 if private else 0o777))
    return descriptor


def publish(draft: str, path: str, *, private: bool = False) -> None:
    """Put a closed draft in the place of `path`."""
    if os.path.exists(path):
        with open(draft, "r+b") as file:  # or a power cut could leave neither the old file nor the new
            os.fsync(file.fileno())
    try:
        os.replace(draft, os.path.realpath(path))
    except OSError:
        # A file that is mounted by itself, or is in someone else's folder, can only be written in place.
        if private:
            makePrivate(path)
        shutil.copyfile(draft, path)
        os.unlink(draft)


def setAside(path: str, aside: str) -> None:
    """Keep a file's content under another name, before a draft is published over it."""
    try:
        os.link(os.path.realpath(path), aside)
    except OSError:
        shutil.copy2(path, aside)


def makePrivate(*paths: FileName) -> None:
    """Take all permissions from the group and from others. A file that is missing, or is not ours, is passed over."""
    for path in paths:
        with suppress(OSError):
            os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) & ~0o077)


def isPrivate(path: FileName) -> bool:
    """Whether only the owner may read the file. What is made from a private file should be private too."""
    return os.path.isfile(path) and not os.stat(path).st_mode & 0o044
