"""A built site's folder, served as a static host would serve it, with no server."""

from __future__ import annotations

import mimetypes
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from zope.interface import implementer

from walker._util.files import readText
from walker._util.lazy import lazy
from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import settled
from walker.document import media
from walker.engine.parsing.linkparser import LinkParser, isSitemap
from walker.errors import DownloadError, UsageError
from walker.interfaces import Eventually, ICollector, ICredentialed, ILifecycle, ISender
from walker.linkcheck.redirectsfile import RedirectsFile
from walker.model import urls
from walker.model.link import Links
from walker.model.page import Page
from walker.model.targets import parseTarget
from walker.model.visit import Visit
from walker.site.folders import NOWHERE

_INDEXES = ("index.html", "index.htm")
_PAGES = (".html", ".htm", ".xhtml")
_READ = media.HTML | {media.CSS, media.SVG}
_SITEMAPS = ("sitemap.xml", "sitemap_index.xml", "sitemap-index.xml")
_SITEMAP_LINE = re.compile(r"^\s*sitemap\s*:\s*(\S+)", re.IGNORECASE | re.MULTILINE)
_MOST_SAMPLED = 50
_KEPT_IN_PATHS = "/!$&'()*+,;=:@[]|~"


class Folder:
    """
    A built site's folder.

    Maps between files and the URLs that they will have. With `cleanURLs`, ``/about`` finds about.html.
    """

    def __init__(self, path: str, baseURL: str | None = None, *, cleanURLs: bool = False) -> None:
        self.path = os.path.abspath(path)
        self.base = urls.withoutUserinfo(parseTarget(baseURL or NOWHERE)).partition("?")[0].rstrip("/") + "/"
        self._cleanURLs = cleanURLs
        self._namesIn = cache(_namesIn)

    @lazy
    def redirects(self) -> RedirectsFile:
        """It blocks, as do the methods that look at files."""
        return RedirectsFile(self._textOf("_redirects"))

    @lazy
    def publicURL(self) -> str | None:
        """Where the folder's own sitemap, or else its home page's canonical URL, says that it is published."""
        named = [link.url for url in self._usualSitemaps()[:1] for link in LinkParser().parse(self._pageAt(url))]
        if not named and self.fileOf(self.base):
            named = [self._pageAt(self.base).meta["canonical"] or ""]
        named = [url for url in named if urls.isWeb(url) and not url.startswith(NOWHERE)][:_MOST_SAMPLED]
        above = [named[0][: slash.end()] for slash in re.finditer("/", named[0])][2:] if named else []
        folders = [Folder(self.path, each, cleanURLs=True) for each in above]
        # The first is the shortest, and wins a tie.
        best = max(folders, key=lambda at: sum(at.holds(url) and bool(at.fileOf(url)) for url in named), default=None)
        return best.base if best else None

    def sitemaps(self) -> list[str]:
        """The URLs of those with a usual name, and of those in it that its robots.txt names."""
        named = (urls.join(self.base, raw) for raw in _SITEMAP_LINE.findall(self._textOf("robots.txt")))
        return sorted({*self._usualSitemaps(), *filter(self.holds, map(self.localized, filter(None, named)))})

    def localized(self, url: str) -> str:
        """A sitemap has public addresses. Where the folder was given none, this is what stands in for one."""
        public = self.publicURL if self.base == NOWHERE else None
        return self.base + url.removeprefix(public) if public and url.startswith(public) else url

    def sourceOf(self, url: str) -> str | None:
        """The file behind a page, from the current folder."""
        file = self.fileOf(url) if self.holds(url) else None
        return file and (os.path.relpath(file) if file.startswith(os.getcwd() + os.sep) else file)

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
        if not urls.isWeb(url):
            return False
        isOnSite = urls.hostOf(url).removeprefix("www.") == urls.hostOf(self.base).removeprefix("www.")
        return isOnSite and (urls.pathOf(url) + "/").startswith(urls.pathOf(self.base))

    def fileOf(self, url: str) -> str | None:
        """The file that `url` names, or the folder if it lacks its slash. It is never above the root."""
        path = urls.pathOf(url)
        names = [os.fsdecode(unquote_to_bytes(name)) for name in path[len(urls.pathOf(self.base)) :].split("/")]
        if any(name == ".." or "/" in name or "\0" in name for name in names):
            return None
        *folders, name = names
        # Every host that reads _redirects has clean URLs.
        isClean = self._cleanURLs or bool(self.redirects)
        for each in _INDEXES if path.endswith("/") else (name, name + ".html") if isClean else (name,):
            if (file := self._exactly([*folders, each])) and os.path.isfile(file):
                return file
        folder = None if path.endswith("/") else self._exactly(names)
        return folder if folder and any(index in self._namesIn(folder) for index in _INDEXES) else None

    def _exactly(self, names: list[str]) -> str | None:
        """A host tells ``About`` from ``about``, even where the author's disk does not."""
        file = self.path
        for name in filter(None, names):
            if name not in self._namesIn(file):
                return None
            file = os.path.join(file, name)
        return file

    def _usualSitemaps(self) -> list[str]:
        return [self.base + name for name in _SITEMAPS if os.path.isfile(os.path.join(self.path, name))]

    def _textOf(self, name: str) -> str:
        return readText(file) if os.path.isfile(file := os.path.join(self.path, name)) else ""

    def _pageAt(self, url: str) -> Page:
        file = self.fileOf(url) or ""
        try:
            return Page(url, 200, {"Content-Type": _typeOf(file)}, Path(file).read_bytes())
        except OSError:
            return Page(url, 403)

    def _walk(self) -> Iterator[str]:
        def refuse(error: OSError) -> None:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}")

        for parent, folders, names in os.walk(self.path, onerror=refuse, followlinks=True):
            folders[:] = [name for name in folders if _isPublished(parent, name)]
            files = (os.path.join(parent, name) for name in names if name.lower().endswith(_PAGES))
            yield from filter(os.path.isfile, files)


def _namesIn(folder: str) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except OSError:
        return frozenset()


def _isPublished(parent: str, name: str) -> bool:
    """A link to another folder is, unless it leads back to one that was passed on the way."""
    folder = Path(parent, name)
    isLoop = folder.is_symlink() and any(each.resolve().is_relative_to(folder.resolve()) for each in folder.parents)
    return not (name.startswith(".") or name == "node_modules" or isLoop)


def _typeOf(file: str) -> str:
    kind, coding = ("text/html", None) if file.lower().endswith(_PAGES) else mimetypes.guess_type(file)
    return kind if kind and not coding else "application/octet-stream"


@implementer(ICollector, ILifecycle, ICredentialed)
class FolderCollector:
    """A collector for a folder. Answers from `folder` for what it holds, and leaves the rest of the web to `others`."""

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
        rule = self._folder.redirects.find(visit.url, hasFile=file is not None)
        if rule and (rule.status != 200 or not self._folder.holds(rule.url)):
            # What the host would fetch from another server is checked there.
            return Page(visit.url, 302 if rule.status == 200 else rule.status, {"Location": rule.url})
        if rule and "/.netlify/" in rule.url:
            return Page(visit.url, 204)  # a function answers, and it is not in the folder
        if rule and (file := self._folder.fileOf(rule.url)) and os.path.isdir(file):
            file = self._folder.fileOf(rule.url + "/")
        if file is None:
            return Page(visit.url, 404)
        if os.path.isdir(file):
            path, mark, query = visit.url.partition("?")
            return Page(visit.url, 301, {"Location": f"{path}/{mark}{query}"})
        return self._serve(visit, file)

    def _serve(self, visit: Visit, file: str) -> Page:
        headers, own = {"Content-Type": _typeOf(file)}, self._folder.urlOf(file)
        page = Page(visit.url, 200, headers)
        isRead = page.contentType in _READ or visit.purpose in ("target", "sitemap")
        if visit.request.method == "HEAD" or (visit.request.documentsOnly and not isRead):
            page.isPartial = True
            return page
        try:
            if os.path.getsize(file) > self._maxSize:
                raise DownloadError("too-large", f"the file is over the limit of {self._maxSize:,} bytes", page)
            page = Page(visit.url, 200, headers, Path(file).read_bytes())
        except OSError:
            return Page(visit.url, 403)
        page.visit = visit
        if visit.url not in self._targets and own in self._targets:
            # A second address of one file. Its links are reported once, under the file's own.
            original, page = page, Page(visit.url, 200, headers | {"Content-Location": own})
            page.anchors, page.title = original.anchors, original.title
        elif isSitemap(page):
            links = LinkParser().parse(page)
            localized = [replace(link, url=self._folder.localized(link.url)) for link in links]
            page.links = Links.of(localized, links.invalid)
        page.robotsTags = [(robot, "noindex") for robot, word in page.robotsTags if word != "nofollow"]
        return page
