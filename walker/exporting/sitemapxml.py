"""XML sitemaps, as https://www.sitemaps.org/protocol.html describes them."""

from __future__ import annotations

import html
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from walker._util.files import writeFile
from walker.errors import UsageError
from walker.model import urls
from walker.model.urls import parseTarget, redacted

MOST_URLS = 50_000
MOST_BYTES = 50_000_000

_LONGEST_URL = 2047
_OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<{} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
_ENVELOPE = len(_OPENING) + 20
# Browsers let these stand in a URL, but RFC 3986, which the protocol asks for, does not.
_NOT_FOR_URIS = re.compile(r"[^\w.~:/?@!$&'()*+,;=%-]|%(?![0-9A-Fa-f]{2})", re.ASCII)


@dataclass(frozen=True)
class XMLSitemap:
    """The XML files that list a site."""

    #: The folder from which it is to be served, with a slash at its end.
    base: str
    #: The ``url`` elements of each file.
    parts: list[list[str]]
    #: How many indexable pages were left out because they are on another host, and because their URLs are too long.
    elsewhere: int
    tooLong: int

    def text(self) -> str:
        """Raises `UsageError` if it takes more than one file."""
        if len(self.parts) > 1:
            raise UsageError("a sitemap past 50,000 URLs or 50 MB takes several files: name the first with --output")
        return "".join(_document("urlset", self.parts[0]))

    def write(self, path: str | os.PathLike[str], *, private: bool = False) -> list[Path]:
        """Write it, or else its index, to `path`. Returns all the files that were written."""
        index = Path(path)
        if len(self.parts) == 1:
            writeFile(index, self.text(), private=private)
            return [index]
        files = [index.with_stem(f"{index.stem}-{number}") for number in range(1, len(self.parts) + 1)]
        for file, part in zip(files, self.parts, strict=True):
            writeFile(file, _document("urlset", part), private=private)
        names = (self.base + quote(os.fsencode(file.name)) for file in files)
        writeFile(
            index, _document("sitemapindex", (_element("sitemap", name, None) for name in names)), private=private
        )
        return [index, *files]


def xmlSitemap(pages: Iterable[tuple[str, datetime | None]], origin: str, baseURL: str | None) -> XMLSitemap:
    """List the `pages` that are on `origin`, as if that were `baseURL`. Each is a URL, and when it was modified."""
    base = folderOf(baseURL or origin)
    parts: list[list[str]] = [[]]
    size = elsewhere = tooLong = 0
    for page, modified in pages:
        if not (urls.isWeb(page) and urls.originOf(page) == origin):
            elsewhere += 1
        elif len(url := base + _escaped(urls.pathAndQueryOf(page)[1:])) > _LONGEST_URL:
            tooLong += 1
        else:
            element = _element("url", url, modified)
            if len(parts[-1]) == MOST_URLS or size + len(element) + _ENVELOPE > MOST_BYTES:
                parts.append([])
                size = 0
            parts[-1].append(element)
            size += len(element)
    return XMLSitemap(base, parts, elsewhere, tooLong)


def folderOf(typed: str) -> str:
    """The URL of the folder that a ``--base-url`` names."""
    url = parseTarget(typed)
    if "?" in url:
        raise UsageError(f"{redacted(typed)!r} has a query, so no path can follow it")
    return urls.originOf(url) + _escaped(urls.pathOf(url)).rstrip("/") + "/"


def _escaped(path: str) -> str:
    return _NOT_FOR_URIS.sub(lambda found: quote(found[0]), path)


def _element(tag: str, url: str, modified: datetime | None) -> str:
    lastmod = f"<lastmod>{modified.isoformat()}</lastmod>" if modified else ""
    return f"<{tag}><loc>{html.escape(url).replace('&#x27;', '&apos;')}</loc>{lastmod}</{tag}>\n"


def _document(tag: str, elements: Iterable[str]) -> Iterator[str]:
    yield _OPENING.format(tag)
    yield from elements
    yield f"</{tag}>\n"
