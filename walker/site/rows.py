"""One row of the page table, and how it is made from what a store holds."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

from walker.document import media
from walker.document.blocks import Block
from walker.document.profile import NO_ALT, Profile
from walker.model.link import LinkRow

#: Each column with its type, in the order of the CSV and JSON.
COLUMNS: Mapping[str, type] = {
    "url": str,
    "status": int,
    "final": str,
    "hops": int,
    "indexable": bool,
    "canonical": str,
    "title": str,
    "description": str,
    "h1": str,
    "words": int,
    "depth": int,
    "inlinks": int,
    "outlinks": int,
    "size": int,
    "elapsed": float,
    "final_status": int,
    "excluded": str,
    "content_type": str,
    "lang": str,
    "in_sitemap": bool,
    "target": bool,
    "error": str,
}

_NONE: Mapping[str, str] = MappingProxyType({})
# Every word that an `a` element with no text may have as its rel. Any other marks a `link` element.
_OF_ANCHORS = re.compile(r"(?:(?:no\w+|ugc|sponsored|external|refresh|bookmark|tag|home|me|data-\w+)\b ?)*")


@dataclass(slots=True)
class PageRow:
    """What is known of one URL. The fields down to `error` are the table's columns, and None is "not known"."""

    url: str
    status: int | None = None
    #: Where its redirects end, and how many there are. A page that only refreshes to another counts as one.
    final: str = ""
    hops: int = 0
    #: Whether a search engine may list it. If not, `excluded` says why.
    indexable: bool = False
    canonical: str | None = None
    title: str | None = None
    description: str | None = None
    #: The first.
    h1: str | None = None
    #: Outside its menus, header, footer and asides.
    words: int | None = None
    #: How many links it is from a start page. None if only a sitemap, or its being in a folder, led to it.
    depth: int | None = None
    #: How many other pages link to it or load it, and to how many other URLs it links.
    inlinks: int = 0
    outlinks: int = 0
    size: int | None = None
    elapsed: float | None = None
    final_status: int | None = None
    excluded: str | None = None
    content_type: str | None = None
    lang: str | None = None
    in_sitemap: bool = False
    #: Whether the crawl was given it to start from.
    target: bool = False
    error: str | None = None

    #: The next URL, if it redirects.
    location: str | None = None
    isNoindex: bool = False
    #: False if the store has nothing of its markup but links and text, as in format 1.
    hasProfile: bool = False
    hreflang: Mapping[str, str] = field(default_factory=lambda: _NONE)
    canonicals: Sequence[str] = ()
    jsonLDErrors: Sequence[str] = ()
    #: The source and the line of each image that has no ``alt``.
    imagesWithoutAlt: Sequence[tuple[str, int]] = ()
    #: What it loads over http, if it is an https page.
    insecureAssets: Sequence[str] = ()
    hasViewport: bool = False
    #: The text and the line of each reference that its author has exempted from checks.
    exempt: Collection[tuple[str, int | None]] = ()
    #: Pages with the same main content mostly have the same one of these, or the same `h1`.
    fingerprint: str | None = None

    @property
    def works(self) -> bool:
        return self.status is not None and 200 <= self.status < 300 and self.error is None

    @property
    def isPage(self) -> bool:
        """Whether it is HTML that arrived, and does not only send its reader on."""
        return self.works and self.content_type in media.HTML and self.location is None and self.size != 0

    def asJSON(self, columns: Sequence[str] = tuple(COLUMNS)) -> dict[str, object]:
        return {column: getattr(self, column) for column in columns}

    def describe(self, profile: Profile) -> None:
        self.size = profile.get("size", self.size)
        self.description, self.canonical, self.lang = map(profile.get, ("description", "canonical", "lang"))  # type: ignore[assignment]
        self.h1 = next(filter(None, profile.get("h1", ())), None)
        if "hreflang" in profile:  # every version of a page repeats the same addresses
            self.hreflang = {sys.intern(language): sys.intern(url) for language, url in profile["hreflang"].items()}
        self.canonicals = profile.get("canonicals", ())
        self.jsonLDErrors, self.hasViewport = profile.get("json_ld_errors", ()), "hasViewport" in profile
        if "exempt" in profile:
            self.exempt = {(raw, line) for raw, line in profile["exempt"]}
        if "flaws" in profile:
            self.imagesWithoutAlt = [(source, line) for kind, source, line in profile["flaws"] if kind == NO_ALT]


def profileFrom(links: Sequence[LinkRow], lines: Sequence[Block]) -> Profile:
    """As much as can be told of a page that was stored without its profile."""
    profile = Profile(h1=[block.text for block in lines if block.kind == "h1"])
    for url, _, _, _, words, rel, _ in reversed(links):
        if not words and "canonical" in rel.split():
            profile["canonical"] = url
    return profile


def isForReaders(kind: str, text: str, rel: str) -> bool:
    """Whether a link is one that a reader can follow, unlike an asset, a sitemap's entry or a ``link`` element."""
    return kind in ("link", "frame") and (bool(text) or _OF_ANCHORS.fullmatch(rel) is not None)
