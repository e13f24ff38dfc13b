"""A built site's folder, served as a static host would serve it, with no server."""

from __future__ import annotations

import mimetypes
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import settled
from walker.errors import DownloadError, UsageError
from walker.interfaces import Eventually, ICollector, ICredentialed, ILifecycle, ISender
from walker.markup import media
from walker.model import urls
from walker.model.page import Page
from walker.model.targets import parseTarget
from walker.model.visit import Visit

#: Where a folder is taken to be when nobody says. No such host can exist (RFC 2606).
NOWHERE = "http://folder.invalid/"

_INDEXES = ("index.html", "index.htm")
_PAGES = (".html", ".htm", ".xhtml")
_READ = media.HTML | {media.CSS, media.SVG}
_KEPT_IN_PATHS = "/!$&'()*+,;=:@[]|~"


class Folder:
    """Maps between files and the URLs that they will have. With `cleanURLs`, ``/about`` finds about.html."""

    def __init__(self, path: str, baseURL: str | None = None, *, cleanURLs: bool = False) -> None:
        self.path = os.path.abspath(path)
        self.base = urls.withoutUserinfo(parseTarget(baseURL or NOWHERE)).partition("?")[0].rstrip("/") + "/"
        self._cleanURLs = cleanURLs

    def pages(self) -> list[str]:
        """The URL of every HTML file, linked to or not. It blocks."""
        found = sorted(map(self.urlOf, self._walk()))
        if not found:
            raise UsageError(f"there is no HTML file in {self.path}: build the site first")
        return found

    def urlOf(self, file: str) -> str:
        return self.base + quote(os.fsencode(os.path.relpath(file, self.path)), _KEPT_IN_PATHS)

    def holds(self, url: str) -> bool:
        """As the scope does, it takes in the twins over http or https, and with or without ``www.``."""
        isOnSite = urls.hostOf(url).removeprefix("www.") == urls.hostOf(self.base).removeprefix("www.")
        return isOnSite and (urls.pathOf(url) + "/").startswith(urls.pathOf(self.base))

    def fileOf(self, url: str) -> str | None:
        """The file that `url` names, or the folder if it lacks its slash. It is never above the root."""
        path = urls.pathOf(url)
        names = [os.fsdecode(unquote_to_bytes(name)) for name in path[len(urls.pathOf(self.base)) :].split("/")]
        if any(name == ".." or "/" in name or "\0" in name for name in names):
            return None
        file = os.path.join(self.path, *names)
        if path.endswith("/"):
            return next(filter(os.path.isfile, (os.path.join(file, index) for index in _INDEXES)), None)
        if self._cleanURLs and not os.path.isfile(file) and os.path.isfile(file + ".html"):
            return file + ".html"
        return file if os.path.isfile(file) or os.path.isdir(file) else None

    def _walk(self) -> Iterator[str]:
        def refuse(error: OSError) -> None:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}")

        for parent, folders, names in os.walk(self.path, onerror=refuse):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
            files = (os.path.join(parent, name) for name in names if name.lower().endswith(_PAGES))
            yield from filter(os.path.isfile, files)


@implementer(ICollector, ILifecycle, ICredentialed)
class FolderCollector:
    """Answers from `folder` for what it holds, and leaves the rest of the web to `others`."""

    def __init__(self, reactor: IReactor, folder: Folder, others: ICollector) -> None:
        self._folder = folder
        self._others = others
        self._threads = Threads(reactor, "walker-folder")
        self._targets: set[str] = set()

    async def open(self, sender: ISender) -> None:
        self._maxSize = sender.settings.maxSize
        if ILifecycle.providedBy(self._others):
            await settled(self._others.open(sender))

    async def close(self) -> None:
        self._threads.stop()
        if ILifecycle.providedBy(self._others):
            await settled(self._others.close())

    def trust(self, target: str) -> None:
        self._targets.add(target)
        if ICredentialed.providedBy(self._others):
            self._others.trust(target)

    def collect(self, visit: Visit) -> Eventually[Page]:
        # The site's robots.txt is meant for strangers, and would have the folder's links judged by the old site.
        if visit.kind == "robots" and self._folder.holds(urls.originOf(visit.url) + urls.pathOf(self._folder.base)):
            return Page(visit.url, 404)
        if self._folder.holds(visit.url):
            return self._threads.run(self._read, visit)
        page: Eventually[Page] = self._others.collect(visit)
        return page

    def _read(self, visit: Visit) -> Page:
        file = self._folder.fileOf(visit.url)
        if file is None:
            return Page(visit.url, 404)
        if os.path.isdir(file):
            path, mark, query = visit.url.partition("?")
            return Page(visit.url, 301, {"Location": f"{path}/{mark}{query}"})
        kind, coding = ("text/html", None) if file.lower().endswith(_PAGES) else mimetypes.guess_type(file)
        headers = {"Content-Type": kind if kind and not coding else "application/octet-stream"}
        page = Page(visit.url, 200, headers)
        if visit.request.method == "HEAD" or (visit.request.documentsOnly and page.contentType not in _READ):
            page.isPartial = True
            return page
        try:
            if os.path.getsize(file) > self._maxSize:
                raise DownloadError("too-large", f"the file is over the limit of {self._maxSize:,} bytes", page)
            page = Page(visit.url, 200, headers, Path(file).read_bytes())
        except OSError:
            return Page(visit.url, 403)
        page.robotsTags = []
        if visit.url not in self._targets and self._folder.urlOf(file) in self._targets:
            # A second address of one file. Its links are reported once, under the file's own.
            anchors, page = page.anchors, Page(visit.url, 200, headers)
            page.anchors = anchors
        return page
