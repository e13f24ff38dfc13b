"""A built site's folder, served as a static host would serve it, with no server."""

from __future__ import annotations

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, unquote_to_bytes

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
from walker.model import urls
from walker.model.link import Links
from walker.model.page import Page
from walker.model.urls import parseTarget
from walker.model.visit import Visit
from walker.policy.robots import RobotsRules
from walker.site.folders import NOWHERE

_INDEXES = ("index.html", "index.htm")
_PAGES = (".html", ".htm", ".xhtml")
_READ = media.HTML | {media.CSS, media.SVG}
_SITEMAPS = ("sitemap.xml", "sitemap_index.xml", "sitemap-index.xml")
_MOST_SAMPLED = 50
_KEPT_IN_PATHS = "/!$&'()*+,;=:@[]|~"
_STATUS = re.compile(r"([2-5]\d\d)(!?)")
_PLACEHOLDER = re.compile(r":([A-Za-z]\w*)")
_VARIABLE = re.compile(r"(\*|(?<=/):[A-Za-z]\w*)")


class Folder:
    """
    The mapping between a built site's files and the URLs that they will have. Methods that look at files block.

    With `cleanURLs`, ``/about`` finds about.html.
    """

    def __init__(self, path: str, baseURL: str | None = None, *, cleanURLs: bool = False) -> None:
        self.path = os.path.abspath(path)
        self.base = urls.withoutUserinfo(parseTarget(baseURL or NOWHERE)).partition("?")[0].rstrip("/") + "/"
        self._cleanURLs = cleanURLs
        self._namesIn = cache(_namesIn)

    @lazy
    def redirects(self) -> RedirectsFile:
        return RedirectsFile(self.textOf("_redirects"))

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
        """The URLs of the sitemaps that have a usual name, or that the folder's robots.txt names."""
        named = (urls.join(self.base, raw) for raw in RobotsRules(self.textOf("robots.txt").encode()).sitemaps)
        return sorted({*self._usualSitemaps(), *filter(self.holds, map(self.localized, filter(None, named)))})

    def localized(self, url: str) -> str:
        """Map a sitemap's public URL into the folder, if the folder was given no base URL."""
        public = self.publicURL if self.base == NOWHERE else None
        return self.base + url.removeprefix(public) if public and url.startswith(public) else url

    def sourceOf(self, url: str) -> str | None:
        """The path of the file behind a page, relative to the working directory if it is inside that."""
        file = self.fileOf(url) if self.holds(url) else None
        return file and (os.path.relpath(file) if file.startswith(os.getcwd() + os.sep) else file)

    def pages(self) -> list[str]:
        """The URL of every HTML file, linked to or not."""
        found = sorted(map(self.urlOf, self._walk()))
        if not found:
            raise UsageError(f"there is no HTML file in {self.path}: build the site first")
        return found

    def urlOf(self, file: str) -> str:
        return self.base + quote(os.fsencode(os.path.relpath(file, self.path)), _KEPT_IN_PATHS)

    def holds(self, url: str) -> bool:
        """Whether `url` is under the base URL, over http or https and with or without ``www.``."""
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
        """Look up a path with case counting, as a host does even where the author's disk does not."""
        file = self.path
        for name in filter(None, names):
            if name not in self._namesIn(file):
                return None
            file = os.path.join(file, name)
        return file

    def _usualSitemaps(self) -> list[str]:
        return [self.base + name for name in _SITEMAPS if os.path.isfile(os.path.join(self.path, name))]

    def textOf(self, name: str) -> str:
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
    """Whether a subfolder is part of the site. A symbolic link is, unless it leads back to a folder above it."""
    folder = Path(parent, name)
    isLoop = folder.is_symlink() and any(each.resolve().is_relative_to(folder.resolve()) for each in folder.parents)
    return not (name.startswith(".") or name == "node_modules" or isLoop)


def _typeOf(file: str) -> str:
    kind, coding = ("text/html", None) if file.lower().endswith(_PAGES) else mimetypes.guess_type(file)
    return kind if kind and not coding else "application/octet-stream"


@implementer(ICollector, ILifecycle, ICredentialed)
class FolderCollector:
    """A collector that serves the URLs that `folder` holds, and leaves the rest of the web to `others`."""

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
        # The live site's robots.txt must not keep its author from checking the new files.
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


class Redirect(NamedTuple):
    """What a rule says of a URL: with a 3xx `status`, where it has moved; with any other, what is served for it."""

    status: int
    url: str


class _RedirectRule(NamedTuple):
    line: int
    #: Empty if the rule is for every origin.
    origin: str
    path: re.Pattern[str]
    placeholders: list[str]
    query: dict[str, str]
    to: str
    status: int
    isForced: bool


class RedirectsFile:
    """
    A ``_redirects`` file, as Netlify, Cloudflare Pages and GitLab Pages read it.

    A line is ``FROM [NAME=:VALUE...] TO [STATUS[!]]``. One with a condition, such as a country, is left out.
    """

    def __init__(self, text: str) -> None:
        # By their path if that is literal, since a site may have thousands. The others are under None.
        self._rules: defaultdict[str | None, list[_RedirectRule]] = defaultdict(list)
        for number, line in enumerate(text.split("\n")):
            words = re.sub(r"(?:^|\s)#.*", "", line).split()
            if len(words) > 1:
                self._add(number, *words)

    def __bool__(self) -> bool:
        return bool(self._rules)

    def find(self, url: str, *, hasFile: bool) -> Redirect | None:
        """The first rule that applies. A file hides every rule that is not forced with ``!``."""
        path, query = _withoutSlash(urls.pathOf(url)), url.partition("?")[2]
        given = dict(parse_qsl(query))
        for rule in sorted([*self._rules.get(path, ()), *self._rules.get(None, ())]):
            isTried = (rule.isForced or not hasFile) and rule.origin in ("", urls.originOf(url))
            found = isTried and (rule.path.fullmatch(unquote(urls.pathOf(url))) or rule.path.fullmatch(path + "/"))
            if found and rule.query.keys() <= given.keys():
                values = dict(zip(rule.placeholders, found.groups(), strict=True))
                values |= {value[1:]: given[name] for name, value in rule.query.items()}
                to = _PLACEHOLDER.sub(lambda name: values.get(name[1], name[0]), rule.to)  # noqa: B023
                if (onward := urls.join(url, to)) and onward != url:
                    return Redirect(rule.status, onward)
        return None

    def _add(self, line: int, source: str, *rest: str) -> None:
        query = dict(word.split("=", 1) for word in rest if "=:" in word and not word.startswith(("/", *urls.WEB)))
        to, code, *conditions = [*rest[len(query) :], "301"] if len(rest) > len(query) else ("", "")
        absolute = urls.normalize(source) if urls.isWeb(source) else None
        path = _withoutSlash(urls.pathOf(absolute) if absolute else source)
        if (status := _STATUS.fullmatch(code)) and len(conditions) <= 1 and path.count("*") <= 1:
            parts = _VARIABLE.split(path)
            placeholders = ["splat" if part == "*" else part[1:] for part in parts[1::2]]
            parts[::2] = map(re.escape, parts[::2])
            parts[1::2] = ["(.*)" if part == "*" else "([^/]+)" for part in parts[1::2]]
            origin, pattern = urls.originOf(absolute) if absolute else "", re.compile("".join(parts) + "/?")
            rule = _RedirectRule(line, origin, pattern, placeholders, query, to, int(status[1]), bool(status[2]))
            self._rules[None if placeholders else path].append(rule)


def _withoutSlash(path: str) -> str:
    """The hosts match a path with or without its final slash."""
    return unquote(path).removesuffix("/")
