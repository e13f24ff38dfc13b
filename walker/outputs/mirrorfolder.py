"""
A site as files under ``DIR/host/path``.

Names that walker makes up have an ``@``, which is escaped wherever a URL has one, so they never clash:

* ``/a?b=c`` is ``a@b=c``, and a name that is too long ends in ``@`` and a hash;
* the hash route ``/a#/b`` is ``a@@%2Fb``;
* ``/a`` is ``a/@file`` if there is also a ``/a/b``;
* ``/a/`` is ``a/index.html``, or ``a/@index.html`` if there is also a different ``/a/index.html``.
"""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import unquote

from walker._util.files import makePrivate
from walker.errors import AbortCrawl
from walker.model import urls
from walker.model.page import Page

_LONGEST_NAME = 200
_LONGEST_PATH = 1000
INDEX = "index.html"
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f%/\\@?*"<>|\udc80-\udcff]|^\.(?=\.?$)')


class MirrorFolder:
    """
    A mirror's files.

    It blocks, and is called from one thread. No URL, and no link in the folder, leads a write outside it.
    """

    def __init__(self, root: Path, *, private: bool = False) -> None:
        self.root = root
        self.isPrivate = private
        # For each index.html written: whether it came from the folder's own URL.
        self._indexes: dict[Path, bool] = {}

    def save(self, page: Page) -> None:
        if page.status < 300 and not page.isPartial:
            self.write(namesFor(page.url), page.body)

    def finish(self) -> None:
        """Called when the crawl has ended."""

    def write(self, names: list[str], body: bytes) -> None:
        *folders, name = names
        try:
            file = self.makeFolders(folders) / (name or INDEX)
            if file.is_dir() and not file.is_symlink():
                file /= self.asideFor(file.name)
            elif file.name == INDEX:
                file = self._makeWayForIndex(file, body, isFolder=not name)
            draft = file.with_name("@partial")
            draft.unlink(missing_ok=True)
            draft.touch(0o600 if self.isPrivate else 0o666)
            draft.write_bytes(body)
            draft.replace(file)
        except OSError as error:
            raise AbortCrawl(f"cannot write the mirror in {self.root}: {error.strerror}") from None

    def asideFor(self, name: str) -> str:
        """What a file is called once a folder has taken its name."""
        return "@file"

    def makeFolders(self, names: list[str]) -> Path:
        folder = self.root
        folder.mkdir(0o700 if self.isPrivate else 0o777, parents=True, exist_ok=True)
        for name in names:
            folder /= name
            if folder.is_symlink():
                raise AbortCrawl(f"cannot write the mirror through the link {folder}")
            if folder.is_file():
                aside = folder.replace(folder.with_name("@partial"))
                folder.mkdir()
                aside.replace(folder / self.asideFor(name))
            folder.mkdir(exist_ok=True)
            if self.isPrivate:  # the names of its files tell of the site too
                makePrivate(folder)
        return folder

    def _makeWayForIndex(self, file: Path, body: bytes, *, isFolder: bool) -> Path:
        if self._indexes.setdefault(file, isFolder) == isFolder or file.read_bytes() == body:
            return file
        aside = file.with_name("@" + INDEX)
        if isFolder:
            return aside
        file.replace(aside)
        return file


def namesFor(url: str) -> list[str]:
    """The folders and the file name of a URL. The name is empty for a folder's own URL."""
    address, hasRoute, route = url.partition("#")
    path, hasQuery, query = urls.pathAndQueryOf(address).partition("?")
    *folders, name = map(_escaped, path.split("/")[1:])
    if hasQuery:
        name = f"{name or INDEX}@{_UNSAFE.sub(_percentEncoded, query)}"
    if hasRoute:
        name = f"{name or INDEX}@@{_UNSAFE.sub(_percentEncoded, route)}"
    names = [_escaped(urls.hostOf(url)), *(folder or "@empty" for folder in folders), name]
    if len("/".join(map(shortened, names)).encode()) > _LONGEST_PATH:
        names = [names[0], "@long", _hashOf(url)]
    return list(map(shortened, names))


def _escaped(segment: str) -> str:
    return _UNSAFE.sub(_percentEncoded, unquote(segment, errors="surrogateescape"))


def _percentEncoded(char: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in char[0].encode(errors="surrogateescape"))


def shortened(name: str) -> str:
    if len(name.encode()) <= _LONGEST_NAME:
        return name
    return f"{name.encode()[:150].decode(errors='ignore')}@{_hashOf(name)}{os.path.splitext(name)[1][:6]}"


def _hashOf(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
