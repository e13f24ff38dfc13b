"""What the site's model needs of each page. A page is read for it once, and again only when it changes."""

from __future__ import annotations

import hashlib
from array import array
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from walker._util.jsontext import JSONObject, pack, unpack
from walker.document import media
from walker.document.blocks import Block, MainContent, Outline, isCurrent
from walker.document.dates import withoutMoments
from walker.document.profile import IN_BODY, METADATA, NO_ALT, Profile
from walker.model.link import ASSET_KINDS, LinkRow
from walker.site.rows import isForReaders
from walker.store.rows import Content, StoredLinks

#: The roles of a link. A reader follows it, the page loads it, a ``link`` element or the page's metadata names it,
#: a sitemap lists it as a page, or a sitemap refers to it otherwise.
FOLLOW, LOAD, NAME, DESCRIBE, LIST, MENTION = ROLES = ("follow", "load", "name", "describe", "list", "mention")

_FOOTER_BLOCKS = 5
_LONGEST_IN_A_FOOTER = 300

#: A link without its text and line: its URL, fragment, kind and role, and whether it is exempt from checks.
LinkKey = tuple[str, str, str, str, bool]


class Summary(NamedTuple):
    """A row of ``site_summaries``."""

    url: str
    content: int
    digest: str | None
    version: int
    #: The ids of its links in ``site_links``.
    links: bytes
    #: As JSON, fields of its `PageRow`, and in ``noindex`` the robots that may not list it.
    facts: str
    #: The hashes of the blocks in its main content, and of the others.
    main: bytes
    aside: bytes


class References(StoredLinks):
    """A page's links and the references in its metadata, less those that its author has exempted from checks."""

    def __init__(self, links: str = "[]", invalid: str = "[]", profile: str | None = None) -> None:
        super().__init__(links, invalid)
        stored: Profile = unpack(profile) if profile else {}
        self.flaws = stored.get("flaws", [])
        if "references" in stored or "exempt" in stored:
            exempt = {(raw, line) for raw, line in stored.get("exempt", ())}
            self._rows = [row for row in (*self._rows, *stored.get("references", ())) if (row[3], row[6]) not in exempt]
            self.urls = [row[0] for row in self._rows]
            self.invalid = [link for link in self.invalid if (link.raw, link.line) not in exempt]


def summarise(url: str, mediaType: str | None, content: Content) -> tuple[set[LinkKey], str, bytes, bytes]:
    """A page's links, and the last three fields of its `Summary`."""
    links: list[LinkRow] = unpack(content.links)
    profile: Profile = unpack(content.profile) if content.profile else {}
    outline = Outline.unpacked(content.outline, content.text) if isCurrent(content.outline) else Outline(())
    isHTML = mediaType in media.HTML
    keys, main = _keysOf([*links, *profile.get("references", ())], profile, isHTML=isHTML), MainContent(outline)
    marked = [link for link in links if link[5]]
    refreshes = (f"{to}#{part}" if part else to for to, part, _, _, _, rel, _ in marked if rel == "refresh")
    facts: JSONObject = {
        **(_factsIn(profile) if content.profile else _factsWithoutProfile(marked, outline)),
        "noindex": [robot for robot, directive in unpack(content.robots) if directive != "nofollow"],
        "outlinks": len({key[0] for key in keys if key[3] == FOLLOW} - {url}),
        "refresh": next(refreshes, None),
        "fingerprint": main.blocks and main.digest,
    }
    if url.startswith("https:"):
        facts["insecureAssets"] = sorted({key[0] for key in keys if key[3] == LOAD and key[0].startswith("http:")})
    facts = {name: value for name, value in facts.items() if value}
    if isHTML and (content.profile or content.text):
        facts["words"] = main.words
    inside = [block for block in (*outline.lines, *outline.pictures) if block.isMain]
    around = [block for block in (*undated(outline.lines), *outline.pictures) if not block.isMain]
    # Where the main content is only a guess, what a page has of its own may be in its navigation.
    aside = (block for block in around if block.kind != "nav" or not outline.isMarked)
    return keys, pack(facts), _hashesOf(inside), _hashesOf(aside)


def idsIn(links: bytes) -> Sequence[int]:
    """Unpack `Summary.links`."""
    return memoryview(links).cast("I")


def undated(lines: Sequence[Block]) -> list[Block]:
    """A page's lines without the dates and times in the last few, so that a footer is the same on every page."""
    result, last = list(lines), lines[-_FOOTER_BLOCKS:]
    for number, block in enumerate(last, len(lines) - len(last)):
        if len(block.text) <= _LONGEST_IN_A_FOOTER:
            result[number] = block._replace(text=withoutMoments(block.text))
    return result


def hashOf(text: str) -> int:
    """A hash that fits SQLite's integers, and is the same in every process."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def _hashesOf(blocks: Iterable[Block]) -> bytes:
    return array("q", set(map(attrgetter("hash"), blocks))).tobytes()


def _keysOf(links: list[LinkRow], profile: Profile, *, isHTML: bool) -> set[LinkKey]:
    """This runs for every link of the site, so the usual one takes no call."""
    exempt = {(raw, line) for raw, line in profile.get("exempt", ())}
    return {
        (
            url,
            fragment,
            kind,
            FOLLOW if kind == "link" and not rel else _roleOf(kind, text, rel, isHTML=isHTML),
            (raw, line) in exempt if exempt else False,
        )
        for url, fragment, kind, raw, text, rel, line in links
    }


def _roleOf(kind: str, text: str, rel: str, *, isHTML: bool) -> str:
    if rel == METADATA:
        return DESCRIBE
    if rel == "sitemap" and not isHTML:
        return LIST if kind == "link" else MENTION
    return LOAD if kind in ASSET_KINDS else FOLLOW if isForReaders(kind, text, rel) else NAME


def _factsIn(profile: Profile) -> JSONObject:
    kept = ("size", "description", "canonical", "lang", "hreflang", "canonicals", "hasViewport")
    return {
        **{name: profile.get(name) for name in kept},
        "hasProfile": True,
        "isSignIn": bool(profile.get("signIn")),
        "h1": next(filter(None, profile.get("h1", ())), None),
        "jsonLDErrors": profile.get("json_ld_errors"),
        "imagesWithoutAlt": [(source, line) for kind, source, line in profile.get("flaws", ()) if kind == NO_ALT],
        "linksInBody": [(relation, line) for kind, relation, line in profile.get("flaws", ()) if kind == IN_BODY],
    }


def _factsWithoutProfile(links: list[LinkRow], outline: Outline) -> JSONObject:
    canonicals = (url for url, _, _, _, text, rel, _ in links if not text and "canonical" in rel.split())
    return {"canonical": next(canonicals, None), "h1": next((b.text for b in outline.lines if b.kind == "h1"), None)}
