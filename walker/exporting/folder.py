"""
A folder that an export keeps up to date, and that may hold the user's files too.

Its manifest has the hash of each file that the export wrote. A file with any other content is the user's, and is never
replaced or removed. Each write is first noted in a line at the manifest's end, so an export that is killed still knows
its files.
"""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from walker._util.files import makePrivate, writeFile
from walker._util.jsontext import JSONObject, pack, unpack
from walker.errors import WalkerError

MANIFEST = ".walker-export"


class Exported(NamedTuple):
    """A file that an export wrote."""

    #: The page that it was made from, and a number that changes when the page does.
    url: str
    stamp: int | None
    title: str
    description: str
    digest: str = ""


class ExportFolder:
    """Paths are relative to `root`, with slashes. Nothing outside it is touched, even through a symbolic link."""

    def __init__(self, root: Path, *, private: bool) -> None:
        self.root = root
        self._isPrivate = private
        #: By path.
        self.files: dict[str, Exported] = {}
        #: What the last export that finished left for the next.
        self.notes: JSONObject = {}
        self._digests: defaultdict[str, set[str]] = defaultdict(set)
        with suppress(FileNotFoundError):
            for line in (root / MANIFEST).read_text("utf-8", "replace").split("\n"):
                with suppress(ValueError, TypeError, KeyError, AttributeError):  # a line that was cut off
                    self._load(unpack(line))

    def holdsOurs(self, path: str) -> bool:
        """Whether a file is there as an export wrote it."""
        return path in self.files and self._digestAt(path) in self._digests[path]

    def isFree(self, path: str) -> bool:
        """Whether nothing of the user's has this name. A file that they only edited keeps its page's name."""
        return path in self.files or not os.path.lexists(self.root / path)

    def adopt(self, path: str, url: str) -> None:
        """Take a file for one that an export wrote."""
        self._remember(path, Exported(url, None, "", "", self._digestAt(path) or ""))

    def write(self, path: str, text: str, about: Exported) -> str:
        """Returns ``written``, ``unchanged``, or ``edited`` if the file was left as the user has it."""
        data, present = text.encode(errors="replace"), self._digestAt(path)
        about = about._replace(digest=_digestOf(data))
        if present not in (None, about.digest, *self._digests[path]):
            return "edited"
        if present != about.digest:
            self._makeFoldersFor(path)
            descriptor = os.open(self.root / MANIFEST, os.O_WRONLY | os.O_APPEND | os.O_CREAT, self._mode & 0o666)
            with open(descriptor, "w", encoding="utf-8") as manifest:
                manifest.write("\n" + pack({"files": {path: tuple(about._replace(stamp=None))}}))
            writeFile(self.root / path, data, private=self._isPrivate)
        self._remember(path, about)
        return "unchanged" if present == about.digest else "written"

    def remove(self, path: str) -> str:
        """Returns ``removed``, or ``edited`` if the file was left. The folders that this empties go too."""
        isEdited = self._digestAt(path) not in (None, *self._digests[path])
        del self.files[path]
        if isEdited or not self._isInside(path):
            return "edited"
        (self.root / path).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (self.root / folder).rmdir()
        return "removed"

    def finish(self, notes: JSONObject) -> None:
        text = pack({"notes": notes, "files": {path: tuple(self.files[path]) for path in sorted(self.files)}})
        if self._digestAt(MANIFEST) != _digestOf(text.encode()):
            writeFile(self.root / MANIFEST, text, private=self._isPrivate)
        if self._isPrivate:  # the crawl may have become private since they were written
            makePrivate(*(self.root / path for path in (MANIFEST, *self.files) if self._isInside(path)))

    @property
    def _mode(self) -> int:
        return 0o700 if self._isPrivate else 0o777

    def _load(self, line: JSONObject) -> None:
        self.notes = line.get("notes", self.notes)
        for path, fields in line["files"].items():
            self._remember(path, Exported(*fields))

    def _remember(self, path: str, about: Exported) -> None:
        self.files[path] = about
        self._digests[path].add(about.digest)

    def _digestAt(self, path: str) -> str | None:
        """None if nothing is there, and empty if what is there is no plain file."""
        file = os.path.join(self.root, path)
        if os.path.islink(file) or not os.path.isfile(file):
            return "" if os.path.lexists(file) else None
        with open(file, "rb") as opened:
            return _digestOf(opened.read())

    def _isInside(self, path: str) -> bool:
        return (self.root / path).resolve().is_relative_to(self.root.resolve())

    def _makeFoldersFor(self, path: str) -> None:
        if not self._isInside(path):
            raise WalkerError(f"cannot write {self.root / path}: a symbolic link leads out of {self.root}")
        for folder in reversed(Path(path).parents):
            (self.root / folder).mkdir(self._mode, parents=True, exist_ok=True)


def _digestOf(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
