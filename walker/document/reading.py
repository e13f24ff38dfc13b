"""What a reader sees of a tree: its title, its links' labels, and the places that a fragment can name."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from lxml import etree

from walker.document.tree import Element

UNSEEN = frozenset(
    {"script", "style", "template", "title", "noscript", "noframes", "noembed", "iframe", "datalist", "desc"}
)
BLOCKS = frozenset(
    """address article aside blockquote body br button caption center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol option p pre
    section select summary table td textarea th tr ul""".split()  # noqa: SIM905
)
# Two paths, since the time that libxml2 takes over a union grows with the square of its size.
_ANCHORS = [etree.XPath(path, smart_strings=False) for path in ("/descendant::*/@id", "/descendant::a/@name")]
_TITLES = etree.XPath("descendant::title[not(ancestor::svg)]")


#: What is special about one line of a page's text: its number, from 0; its role, which is h1 to h6, dt, nav or
#: nothing; and its block's id, or else the first anchor since the line before, or nothing.
Mark: TypeAlias = tuple[int, str, str]


class Reading(NamedTuple):
    """A page's text, one block a line, and a mark for each line that has a role or an anchor."""

    text: str
    outline: list[Mark]


def collapse(text: str) -> str:
    """With single spaces only, and none at the ends. Most text already is, and splitting it is slow."""
    return text.strip() if "  " not in text and text.isprintable() else " ".join(text.split())


def titleOf(root: Element) -> str | None:
    # As nearly all are. XPath lets go of the GIL, which is costly to win back.
    for head in root.iterchildren("head"):
        for title in head.iterchildren("title"):
            return collapse(title.text or "")
    titles = _TITLES(root)
    return collapse(titles[0].text or "") if titles else None


def anchorsOf(root: Element) -> frozenset[str]:
    return frozenset().union(*[find(root) for find in _ANCHORS])


def labelOf(element: Element) -> str:
    """The words on a link: its own, or else those that stand for its image or icon."""
    if not len(element):
        text = element.text or (element.get("alt") if element.tag == "img" else None)
    elif (inner := next(element.iterdescendants(str(element.tag)), None)) is not None:
        return _labelBefore(inner, element)
    else:
        text = etree.tostring(element, method="text", encoding=str, with_tail=False)
    if text and (label := collapse(text)):
        return label
    alternatives = " ".join(each.get("alt", "") for each in element.iter("img", "area", "input"))
    names = (each.get("aria-label") or each.get("title") for each in element.iter("*"))
    return collapse(alternatives.strip() or next(filter(None, names), ""))


def _labelBefore(inner: Element, element: Element) -> str:
    """One that is never closed ends where the next begins. Or each would repeat the words of all that follow it."""
    parts = []
    for event, each in etree.iterwalk(element, events=("start", "end")):
        if each is inner:
            break
        parts.append((each.get("alt") or each.text if event == "start" else each.tail) or "")
    return collapse("".join(parts))
