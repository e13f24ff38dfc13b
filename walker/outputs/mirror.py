"""
The site as files under ``DIR/host/path``.

Names that walker makes up have an ``@``, which is escaped wherever a URL has one, so they never clash:

* ``/a?b=c`` is ``a@b=c``, and a name that is too long ends in ``@`` and a hash;
* ``/a`` is ``a/@file`` if there is also a ``/a/b``;
* ``/a/`` is ``a/index.html``, or ``a/@index.html`` if there is also a different ``/a/index.html``.
"""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import unquote

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker._util.threads import Threads
from walker.errors import AbortCrawl
from walker.interfaces import IDownloadEndHook, ILifecycle, ISender
from walker.model import urls
from walker.model.page import Page

_LONGEST_NAME = 200
_LONGEST_PATH = 1000
_INDEX = "index.html"
_UNSAFE = re.compile(r'[\x00-\x1f\x7f-\x9f%/\\@?*"<>|\udc80-\udcff]|^\.(?=\.?$)')


@implementer(IDownloadEndHook, ILifecycle)
class MirrorOutput:
    """
    An output that keeps a copy of the site.

    Saves the body of each 2xx answer. No URL, and no link that is in the folder, leads a write outside it.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._root = Path(os.path.abspath(folder))
        # For each index.html written: whether it came from the folder's own URL.
        self._indexes: dict[Path, bool] = {}

    def open(self, sender: ISender) -> None:
        sender.requireBodies()
        self._threads = Threads(sender.reactor, "walker-mirror")

    def close(self) -> None:
        self._threads.stop()

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        if page.status >= 300 or page.isPartial:
            return None
        return self._threads.run(self._save, page.url, page.body)

    def _save(self, url: str, body: bytes) -> None:
        *folders, name = namesFor(url)
        try:
            file = self._makeFolders(folders) / (name or _INDEX)
            if file.is_dir() and not file.is_symlink():
                file /= "@file"
            elif file.name == _INDEX:
                file = self._makeWayForIndex(file, body, isFolder=not name)
            partial = file.with_name("@partial")
            partial.unlink(missing_ok=True)
            partial.write_bytes(body)
            partial.replace(file)
        except OSError as error:
            raise AbortCrawl(f"cannot write the mirror in {self._root}: {error.strerror}") from None

    def _makeFolders(self, names: list[str]) -> Path:
        folder = self._root
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            folder /= name
            if folder.is_symlink():
                raise AbortCrawl(f"cannot write the mirror through the link {folder}")
            if folder.is_file():
                aside = folder.replace(folder.with_name("@partial"))
                folder.mkdir()
                aside.replace(folder / "@file")
            folder.mkdir(exist_ok=True)
        return folder

    def _makeWayForIndex(self, file: Path, body: bytes, *, isFolder: bool) -> Path:
        if self._indexes.setdefault(file, isFolder) == isFolder or file.read_bytes() == body:
            return file
        aside = file.with_name("@" + _INDEX)
        if isFolder:
            return aside
        file.replace(aside)
        return file


def namesFor(url: str) -> list[str]:
    """The folders and the file name of a URL. The name is empty for a folder's own URL."""
    path, hasQuery, query = urls.pathAndQueryOf(url).partition("?")
    *folders, name = map(_escaped, path.split("/")[1:])
    if hasQuery:
        name = f"{name or _INDEX}@{_UNSAFE.sub(_percentEncoded, query)}"
    names = [_escaped(urls.hostOf(url)), *(folder or "@empty" for folder in folders), name]
    if len("/".join(map(_shortened, names)).encode()) > _LONGEST_PATH:
        names = [names[0], "@long", _hashOf(url)]
    return list(map(_shortened, names))


def _escaped(segment: str) -> str:
    return _UNSAFE.sub(_percentEncoded, unquote(segment, errors="surrogateescape"))


def _percentEncoded(char: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in char[0].encode(errors="surrogateescape"))


def _shortened(name: str) -> str:
    if len(name.encode()) <= _LONGEST_NAME:
        return name
    return f"{name.encode()[:150].decode(errors='ignore')}@{_hashOf(name)}{os.path.splitext(name)[1][:6]}"


def _hashOf(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
