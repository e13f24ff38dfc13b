"""
The output that saves a site as files, and can convert their links.

An *offline copy* is a mirror that can be browsed from ``file://``. A link can be converted only once it is known
whether its target was saved, so that is done when the crawl ends. Until then ``DIR/@links.db`` keeps what each URL
turned out to be, with the original of each page and stylesheet. Converting starts from those, so it can be cut off
and repeated. A browser tells a file's type by its extension, so where a URL has the wrong one, ``@`` and the right
one are added: ``/about`` is ``about@.html``, and ``/a.css?v=2`` is ``a.css@v=2@.css``.
"""

from __future__ import annotations

import codecs
import mimetypes
import os
import posixpath
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker._util import zstd
from walker._util.files import FileName, makePrivate
from walker._util.threads import Threads
from walker.document import media
from walker.document.resolver import fragmentOf, resolve
from walker.errors import AbortCrawl
from walker.interfaces import IDownloadEndHook, ILifecycle, ISender, IURLRewriter
from walker.model import urls
from walker.model.page import Page
from walker.outputs.mirrorfolder import INDEX, MirrorFolder, namesFor, shortened
from walker.outputs.relinking import loadedByScriptsIn, relinkedCSS, relinkedHTML, withoutScripts
from walker.policy.filters import StripParams

_SCHEMA = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS files (
        url TEXT PRIMARY KEY, location TEXT, path TEXT, digest TEXT,
        type TEXT, base TEXT, encoding TEXT, original BLOB);
    CREATE INDEX IF NOT EXISTS files_by_path ON files (path, url);"""
_FIND = "SELECT location, path, digest FROM files WHERE url = ?"
_CONVERTED = frozenset({*media.HTML, media.CSS, media.SVG})
_ENDINGS = {
    **dict.fromkeys(media.HTML, (".html", ".htm")),
    "application/xhtml+xml": (".xhtml",),  # read as HTML, its <script/> would swallow the page
    **dict.fromkeys(("text/javascript", "application/javascript", "application/x-javascript"), (".js", ".mjs")),
    **dict.fromkeys(("application/rss+xml", "application/atom+xml", "application/xml", "text/xml"), (".xml",)),
    "application/octet-stream": (),
}
_MOST_REDIRECTS = 30

TargetOf: TypeAlias = Callable[[str], tuple[str | None, str]]


@implementer(IDownloadEndHook, ILifecycle)
class MirrorOutput:
    """
    An output that keeps a copy of the site.

    Saves the body of each 2xx answer. No URL, and no link that is in the folder, leads a write outside it.
    With `convertLinks`, the copy can be browsed from ``file://`` once the crawl has ended.
    """

    def __init__(self, folder: FileName, *, convertLinks: bool = False) -> None:
        self._root = Path(os.path.abspath(folder))
        self._convertLinks = convertLinks

    def open(self, sender: ISender) -> None:
        sender.requireBodies()
        self._sender = sender
        self._threads = Threads(sender.reactor, "walker-mirror")
        self._folder = MirrorFolder(self._root)
        self._followsScripts = self._convertLinks and sender.settings.assets
        if self._convertLinks:
            plugins = (StripParams(sender.settings.stripParams), *sender.plugins)
            rewriters = [IURLRewriter(each) for each in plugins if IURLRewriter.providedBy(each)]
            self._folder = OfflineCopy(self._root, rewriters)
        self._folder.isPrivate = sender.hasCredentials

    async def close(self) -> None:
        try:
            await self._threads.run(self._folder.finish)
        finally:
            self._threads.stop()

    def notifyDownloadEnd(self, page: Page) -> Deferred[None] | None:
        if self._followsScripts and page.isHTML and page.status == 200:
            for url in loadedByScriptsIn(page.utf8):
                if url.startswith(urls.originOf(page.url) + "/"):
                    page.follow(url)
        self._folder.isPrivate = self._sender.hasCredentials
        return self._threads.run(self._folder.save, page) if page.visit.request.method == "GET" else None


class OfflineCopy(MirrorFolder):
    """A mirror whose links work from the disk. It blocks, and is called from one thread."""

    def __init__(self, root: Path, rewriters: Sequence[IURLRewriter]) -> None:
        super().__init__(root)
        self._rewriters = rewriters
        self._isDatabasePrivate = False
        self._database: sqlite3.Connection | None = None

    def save(self, page: Page) -> None:
        if page.location:
            self._remember(page.url, page.location)
        elif page.status < 300 and not page.isPartial:
            names = _namesWithExtension(page)
            original = zstd.compress(_sourceOf(page)) if page.contentType in _CONVERTED else None
            # An earlier crawl's converted page stays until `finish`, so that a kill leaves a copy whose links work.
            if not (original and self._isSavedAs(page.url, names)):
                self.write(names, page.body)
            base = page.parsed.base
            encoding = page.encoding if original and page.isHTML else "utf-8"
            self._remember(page.url, None, "/".join(names), page.digest, page.contentType, base, encoding, original)

    def finish(self) -> None:
        if self._database is None and not (self.root / "@links.db").exists():
            return
        targetOf = lru_cache(2**16)(self._targetOf)
        with self._opened() as database:
            sql = "SELECT url, type, base, encoding, original FROM files WHERE original NOT NULL"
            for url, mediaType, base, encoding, original in database.execute(sql):
                path = targetOf(url)[0] or ""
                relink = lru_cache(None)(partial(_relinked, targetOf, path, url, base, encoding))
                source = zstd.decompress(original)
                if mediaType == media.CSS:
                    converted = relinkedCSS(source.decode(), relink).encode()
                else:
                    converted = relinkedHTML(source, relink)
                # No header names a file's encoding, and this mark wins over what the file itself says.
                isPlain = converted.isascii() and not encoding.startswith(("utf-16", "iso-2022"))
                self.write(path.split("/"), converted if isPlain else codecs.BOM_UTF8 + converted)
            database.close()
            self._database = None

    def asideFor(self, name: str) -> str:
        return "@file" + posixpath.splitext(name)[1]

    def _isSavedAs(self, url: str, names: list[str]) -> bool:
        with self._opened() as database:
            row = database.execute(_FIND, [url]).fetchone()
        return bool(row and row[1] == "/".join(names) and self.root.joinpath(*names).exists())

    def _remember(self, url: str, *values: object) -> None:
        with self._opened() as database:
            database.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [url, *values, *[None] * 7][:8])

    def _targetOf(self, url: str) -> tuple[str | None, str]:
        """The file for `url`, after its redirects, and the fragment that those add."""
        fragment = ""
        with self._opened() as database:
            for _ in range(_MOST_REDIRECTS):
                row = database.execute(_FIND, [url]).fetchone()
                if row is None:  # the crawl may have known it by another name
                    url = self._rewritten(url)
                    row = database.execute(_FIND, [url]).fetchone()
                location, path, digest = row or (None, None, None)
                if not location:
                    break
                url, _, added = location.partition("#")
                fragment = added or fragment
            if path is None:
                return None, ""
            rivals = database.execute(
                "SELECT 1 FROM files WHERE path = ? AND url > ? AND digest != ?", [path, url, digest]
            )
            if rivals.fetchone() and url.endswith("/"):  # /a/ and /a/index.html are different pages
                return path.removesuffix(INDEX) + "@" + INDEX, fragment
        isFolder = (self.root / path).is_dir()
        return f"{path}/{self.asideFor(posixpath.basename(path))}" if isFolder else path, fragment

    def _rewritten(self, url: str) -> str:
        for rewriter in self._rewriters:
            with suppress(Exception):  # the crawl has reported it, and left the URL as it was
                url = urls.join(url, rewriter.rewriteURL(url)) or url
        return url

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._database is None:
                file = self.makeFolders([]) / "@links.db"
                if file.is_symlink():
                    raise AbortCrawl(f"cannot write the mirror through the link {file}")
                self._database = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
                self._database.executescript(_SCHEMA)
            if self.isPrivate and not self._isDatabasePrivate:
                self._isDatabasePrivate = True
                makePrivate(*self.root.glob("@links.db*"))
            yield self._database
        except (sqlite3.Error, OSError, zstd.ZstdError) as error:
            raise AbortCrawl(f"cannot write the mirror in {self.root}: {error}") from None


def _sourceOf(page: Page) -> bytes:
    """A rendered page's scripts have done their work. Run again from the disk, they would wipe it."""
    return withoutScripts(page.utf8) if page.extra.get("rendered") else page.utf8


def _namesWithExtension(page: Page) -> list[str]:
    *folders, name = namesFor(page.url)
    name, mediaType = name or INDEX, page.contentType or ""
    endings = _ENDINGS.get(mediaType)
    if endings is None:
        endings = tuple(
            filter(None, [mimetypes.guess_extension(mediaType), *mimetypes.guess_all_extensions(mediaType)])
        )
    if endings and ("?" in page.url or "#" in page.url or os.path.splitext(name)[1].lower() not in endings):
        name = shortened(f"{name}@{endings[0]}")
    return [*folders, name]


def _relinked(targetOf: TargetOf, path: str, url: str, base: str, encoding: str, reference: str) -> str:
    """From the file at `path`: a relative path to what was saved, and the whole URL of what was not."""
    written = reference.strip()
    if not written or (written.startswith("#") and base == url.partition("#")[0] and not urls.isRoute(written[1:])):
        return reference
    absolute, fragment = resolve(written, base, encoding), fragmentOf(written)
    if not urls.isWeb(absolute):
        return reference
    if urls.isRoute(fragment) and (routed := targetOf(urls.withRoute(absolute, fragment.partition("#")[0])))[0]:
        target, added, written = *routed, ""
    else:
        target, added = targetOf(absolute)
    address = (
        absolute if target is None else quote(posixpath.relpath("/" + target, "/" + posixpath.dirname(path)), "/@=")
    )
    return address + (f"#{added or fragment}" if added or "#" in written else "")
