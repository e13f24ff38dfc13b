"""The elements that a reader sees as blocks, and a tree's title, anchors and link labels."""

from __future__ import annotations

import re

from lxml import etree

from walker.document.tree import Element

#: The elements whose text a reader never sees.
UNSEEN = frozenset(
    {"script", "style", "template", "title", "noframes", "noembed", "iframe", "datalist", "desc", "annotation"}
)
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_TITLE_SEPARATOR = re.compile(r"(\s+(?:[-–—·•»«>/]|::)\s+|\s*[|｜]\s*|:\s+)")
BLOCKS = frozenset(
    """address article aside blockquote body br button caption center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol option p pre
    section select summary table td textarea th tr ul""".split()  # noqa: SIM905
)
# Two paths, since the time that libxml2 takes over a union grows with the square of its size.
_ANCHORS = [etree.XPath(path, smart_strings=False) for path in ("/descendant::*/@id", "/descendant::a/@name")]
_TITLES = etree.XPath("descendant::title[not(ancestor::svg)]")


def collapse(text: str) -> str:
    """Reduce each run of white space to one space, and strip the ends. Most text needs only the stripping."""
    return text.strip() if "  " not in text and text.isprintable() else " ".join(text.split())


def partsOfTitle(title: str) -> list[str]:
    """The parts of a title, with the separators between them."""
    return _TITLE_SEPARATOR.split(title)


def titleOf(root: Element) -> str | None:
    # Look in the head first: XPath releases the GIL, which is costly to win back.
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
    """End an unclosed link where the next begins, or its label would repeat those of all later links."""
    parts = []
    for event, each in etree.iterwalk(element, events=("start", "end")):
        if each is inner:
            break
        parts.append((each.get("alt") or each.text if event == "start" else each.tail) or "")
    return collapse("".join(parts))
