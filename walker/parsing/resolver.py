"""References to absolute URLs, as a browser resolves them, and fast enough for every link of every page."""

from __future__ import annotations

import re
from urllib.parse import quote_from_bytes

from walker.markup import charset
from walker.model import urls

_MOST_REMEMBERED = 20_000
_NO_LEGACY_QUERIES = ("utf-8", "utf-16le", "utf-16be", "replacement")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_PRINTABLE = bytes(range(0x21, 0x7F)).replace(b"#", b"")
# A folder, then a file name that no URL parser would change, then perhaps a fragment.
_ENDS_IN_PLAIN_NAME = re.compile(r"([^#?]{0,300}/|)([\w-][\w.~-]*+)(?:#|\Z)", re.ASCII)
_C0_AND_SPACE = "".join(map(chr, range(0x21)))


class Resolver:
    """
    A site has few folders and many files, so a folder is resolved once and a plain name is appended to it.
    """

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, str]] = {}
        self._remembered = 0

    def resolveAll(self, references: list[str], base: str, encoding: str = charset.UTF8) -> list[str]:
        """The URL of each reference without its fragment, or nothing for one that is not valid."""
        if self._remembered > _MOST_REMEMBERED:
            self._folders, self._remembered = {}, 0
        folders = self._folders.setdefault(base.partition("?")[0].rpartition("/")[0], {}) if urls.isWeb(base) else {}
        self._remembered += 1
        itself = None
        resolved = []
        for reference in references:
            if plain := _ENDS_IN_PLAIN_NAME.match(reference):
                folder, name = plain.groups()
                prefix = folders.get(folder)
                if prefix is None:
                    prefix = folders[folder] = _resolveFolder(folder, base)
                    self._remembered += 1
                if prefix:
                    resolved.append(prefix + name)
                    continue
            if reference.startswith("#"):
                itself = itself or resolve("#", base)
                resolved.append(itself)
            else:
                resolved.append(resolve(reference, base, encoding))
        return resolved


def resolve(reference: str, base: str, encoding: str = charset.UTF8) -> str:
    """The URL of `reference` without its fragment, or nothing if it is not valid."""
    if encoding not in _NO_LEGACY_QUERIES and not reference.isascii():
        reference = _withLegacyQuery(reference, encoding)
    return (urls.join(base, reference) or "").partition("#")[0]


def fragmentOf(reference: str) -> str:
    """The fragment as a browser would spell it in the address bar."""
    fragment = reference.rstrip(_C0_AND_SPACE).partition("#")[2]
    if not fragment or (fragment.isascii() and fragment.isalnum()):
        return fragment
    return (urls.join("http://host/", "#" + fragment) or "").partition("#")[2]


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
