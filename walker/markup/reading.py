"""What a reader sees of a tree: its title, its text, and the places that a fragment can name."""

from __future__ import annotations

from typing import NamedTuple

from lxml import etree

from walker.markup.tree import Element

_UNSEEN = frozenset(
    {"script", "style", "template", "title", "noscript", "noframes", "noembed", "iframe", "datalist", "desc"}
)
_BLOCKS = frozenset(
    """address article aside blockquote body br button caption center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol option p pre
    section select summary table td textarea th tr ul""".split()  # noqa: SIM905
)
_ROLES = {"nav": "nav", "dt": "dt", **{f"h{level}": f"h{level}" for level in range(1, 7)}}
_NAVIGATION = frozenset({"navigation", "banner", "contentinfo", "search", "menu", "menubar"})
_ANCHORS = etree.XPath("//@id | //a/@name", smart_strings=False)


class Mark(NamedTuple):
    """What is special about one line of a page's text, counted from 0."""

    line: int
    role: str  # h1 to h6, dt, nav, or nothing
    anchor: str  # the first anchor since the line before, or nothing


class Reading(NamedTuple):
    """A page's text, one block a line, and a mark for each line that has a role or an anchor."""

    text: str
    outline: list[Mark]


def collapse(text: str) -> str:
    return " ".join(text.split())


def titleOf(root: Element) -> str | None:
    for title in root.iter("title"):
        if next(title.iterancestors("svg"), None) is None:
            return collapse(title.text or "")
    return None


def anchorsOf(root: Element) -> frozenset[str]:
    return frozenset(_ANCHORS(root))


def labelOf(element: Element) -> str:
    """The words on a link: its own, or else those that stand for its image."""
    text = "".join(element.itertext()) if len(element) else element.text
    if text and (label := collapse(text)):
        return label
    alternatives = " ".join(each.get("alt", "") for each in element.iter("img", "area", "input"))
    return collapse(alternatives or element.get("aria-label") or element.get("title") or "")


def read(root: Element) -> Reading:
    lines: list[str] = []
    outline: list[Mark] = []
    pieces: list[str] = []
    roles = [""]
    anchor = ""

    def endLine() -> None:
        nonlocal anchor
        if line := collapse("".join(pieces)):
            if anchor or roles[-1]:
                outline.append(Mark(len(lines), roles[-1], anchor))
            lines.append(line)
            anchor = ""
        pieces.clear()

    walk = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
    for event, element in walk:
        tag = element.tag
        isBlock = tag in _BLOCKS
        if isBlock and pieces:
            endLine()
        if event != "start":
            if isBlock:
                roles.pop()
            if tail := element.tail:
                pieces.append(tail)
            continue
        if isBlock:
            within = "nav" if element.get("role") in _NAVIGATION else roles[-1]
            roles.append(within if within == "nav" else _ROLES.get(str(tag), within))
        if tag in _UNSEEN or element.get("hidden") in ("", "hidden"):
            walk.skip_subtree()
            continue
        anchor = anchor or element.get("id") or (tag == "a" and element.get("name")) or ""
        if text := element.text:
            pieces.append(text)
    endLine()
    return Reading("\n".join(lines), outline)
