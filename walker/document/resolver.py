"""References to absolute URLs, as a browser resolves them, and fast enough for every link of every page."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote_from_bytes

from walker.document import charset
from walker.model import urls

_MOST_REMEMBERED = 30_000
_LONGEST_BASE = 2048  # of those under which anything is remembered
_ROOTED = ("/", *urls.WEB)
_NO_LEGACY_QUERIES = ("utf-8", "utf-16le", "utf-16be", "replacement")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_PRINTABLE = bytes(range(0x21, 0x7F)).replace(b"#", b"")
# A path from the root that no URL parser would change, then perhaps a fragment.
_PLAIN_PATH = re.compile(r"/(?:[\w-][\w.~-]{0,100}+/?){0,8}+(?=#|\Z)", re.ASCII)
# A folder, then such a file name.
_ENDS_IN_PLAIN_NAME = re.compile(r"([^#?]{0,300}/|)([\w-][\w.~-]{0,300}+)(?:#|\Z)", re.ASCII)
# A short reference that has a path or a scheme of its own, and so takes nothing from a page's own name.
_HAS_PATH = re.compile(r"(?:[^?]{0,300}/|(?!https?:)[\w.-]{1,300}+[:?]).{0,300}\Z", re.IGNORECASE)
_NEEDS_NO_ESCAPE = re.compile(r"[\w.:/=%-]*", re.ASCII)
_C0_AND_SPACE = "".join(map(chr, range(0x21)))


class _Folder(dict[str, str]):
    """
    What references resolve to from the pages of one folder. It holds only those that do so alike from all.

    A site has few folders and many files, so a reference's folder is resolved once, and a plain name is
    appended to that.
    """

    def __init__(self, url: str) -> None:
        self._url = url

    def learn(self, reference: str, base: str, encoding: str) -> str:
        if plain := _PLAIN_PATH.match(reference):  # only the site itself is asked for such a one
            url = self[plain[0]] = self._url + plain[0]
            return url
        if plain := _ENDS_IN_PLAIN_NAME.match(reference):
            folder, name = plain.groups()
            if prefix := _resolveFolder(folder, self._url):
                url = self[folder + name] = prefix + name
                return url
        url = resolve(reference, base, encoding)
        address = reference.partition("#")[0]
        # A query depends on the page's encoding. Spaces are stripped from the end, but not from before a fragment.
        if _HAS_PATH.match(address) and address.partition("?")[2].isascii() and address[-1] > " ":
            self[address] = url
        return url


class Resolver:
    """
    A caching URL resolver.

    Remembers, within a bound, what references have resolved to: a site's pages repeat their menus.
    """

    def __init__(self) -> None:
        self._folders: dict[str, _Folder] = {}
        self._remembered = 0

    def resolveAll(self, references: list[str], base: str, encoding: str = charset.UTF8) -> list[str]:
        """The URL of each reference without its fragment, or nothing for one that is not valid."""
        if not urls.isWeb(base) or len(base) > _LONGEST_BASE:
            return [resolve(each, base, encoding) for each in references]
        if self._remembered > _MOST_REMEMBERED:
            self._folders, self._remembered = {}, 0
        # On many sites each page has a folder of its own, but a menu that resolves alike from anywhere on the site.
        # That is kept under a URL with no path, which is no folder's.
        site = self._folder(base[: base.index("/", 8)])
        folder = self._folder(base[: base.partition("?")[0].rindex("/") + 1])
        before, fromSite, fromFolder = len(site) + len(folder), site.get, folder.get
        resolved = [
            fromSite(address := each.partition("#")[0])
            or fromFolder(address)
            or ((site if each.startswith(_ROOTED) else folder).learn(each, base, encoding) if address else base)
            for each in references
        ]
        self._remembered += len(site) + len(folder) - before + 1
        return resolved

    def _folder(self, url: str) -> _Folder:
        return self._folders.get(url) or self._folders.setdefault(url, _Folder(url))


def resolve(reference: str, base: str, encoding: str = charset.UTF8) -> str:
    """The URL of `reference` without its fragment, or nothing if it is not valid."""
    if encoding not in _NO_LEGACY_QUERIES and not reference.isascii():
        reference = _withLegacyQuery(reference, encoding)
    return (urls.join(base, reference) or "").partition("#")[0]


def fragmentOf(reference: str) -> str:
    """The fragment as a browser would spell it in the address bar."""
    fragment = reference.rstrip(_C0_AND_SPACE).partition("#")[2]
    if _NEEDS_NO_ESCAPE.fullmatch(fragment):
        return fragment
    return (urls.join("http://host/", "#" + fragment) or "").partition("#")[2]


def fragmentsOf(references: Sequence[str]) -> list[str]:
    fragments = [each.partition("#")[2] for each in references]
    if _NEEDS_NO_ESCAPE.fullmatch("".join(fragments)):
        return fragments
    return [fragment and fragmentOf(each) for each, fragment in zip(references, fragments, strict=True)]


@lru_cache(4096)
def _resolveFolder(folder: str, base: str) -> str:
    """What a file name is appended to; nothing where that name would be a host, or the URL is not the web's."""
    probe = urls.join(base, folder + "x") or ""
    return probe[:-1] if probe.endswith("/x") and urls.isWeb(probe) else ""


def _withLegacyQuery(reference: str, encoding: str) -> str:
    """A query is spelt in the page's own encoding, though the path is always UTF-8."""
    beforeFragment, hashMark, fragment = reference.partition("#")
    path, questionMark, query = beforeFragment.partition("?")
    query = _NON_ASCII.sub(lambda run: _percentEncode(run[0], encoding), query)
    return path + questionMark + query + hashMark + fragment


def _percentEncode(text: str, encoding: str) -> str:
    try:
        return quote_from_bytes(charset.encode(text, encoding), _PRINTABLE)
    except UnicodeError:
        if len(text) == 1:
            return f"%26%23{ord(text)}%3B"
        return "".join(_percentEncode(char, encoding) for char in text)
