"""A tree's visible text. This runs for every stored page, so libxslt does the walking."""

from __future__ import annotations

import threading
from typing import NamedTuple

from lxml import etree

from walker._util.lazy import lazy
from walker.document.reading import BLOCKS, UNSEEN
from walker.document.tree import Element

# These stand around every block, and around every edge. No page is expected to have them, and they are ASCII, which
# keeps most strings compact.
_BLOCK, _EDGE = "\x7f~\x7f|", "\x7f~\x7f!"
#: For the other ASCII characters that ``str.split`` splits at.
_TO_SPACES = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b" " * 9)
_HAS_HIDDEN = etree.XPath("boolean(descendant-or-self::*/@hidden)")
_EDGE_ROLES = ("navigation", "banner", "contentinfo", "complementary", "search")


class Text(NamedTuple):
    """A page's text, one block a line."""

    whole: str
    #: Its lines outside the *edges*: the menus, and the header, footer and asides that are not an article's own.
    inner: list[str]


def textOf(root: Element) -> Text:
    marked = bytes(_transforms.withHidden(root) if _HAS_HIDDEN(root) else _transforms.plain(root))  # type: ignore[call-overload]
    whole: list[str] = []
    inner: list[str] = []
    for number, part in enumerate(marked.translate(_TO_SPACES).decode().split(_EDGE)):
        filled = filter(None, map(str.strip, part.split(_BLOCK)))
        lines = [line if line.isascii() and "  " not in line else " ".join(line.split()) for line in filled]
        whole += lines
        if number % 2 == 0:
            inner += lines
    return Text("\n".join(whole), inner)


class _Transforms(threading.local):
    """Each copies a tree's text, and marks its blocks and edges. Looking for ``hidden`` takes twice as long."""

    @lazy
    def plain(self) -> etree.XSLT:
        return _transform(hides=False)

    @lazy
    def withHidden(self) -> etree.XSLT:
        return _transform(hides=True)


def _transform(*, hides: bool) -> etree.XSLT:
    """The mode says where the walk is: in the page at large, in an article, or in an edge."""

    # A predicate in a pattern takes libxslt a count of the element's siblings, and xsl:choose or xsl:if would count
    # each element twice against its limit on depth. So the tests are in the choice of children.
    shown = "[not(@hidden != 'until-found')]" if hides else ""

    def template(match: str, mode: str, body: str, priority: int = 1) -> str:
        return f'<template match="{match}" mode="{mode}" priority="{priority}">{body}</template>'

    def inside(mode: str, mark: str = _BLOCK, predicates: str = shown) -> str:
        select = f'select="self::*{predicates}/node()"' if predicates else ""
        return f'{mark}<apply-templates {select} mode="{mode}"/>{mark}'

    edge = inside("edge", _EDGE)
    isEdge = f"@role and ({' or '.join(f'@role={role!r}' for role in _EDGE_ROLES)})"
    byRole = f'<if test="{isEdge}">{edge}</if>' + inside("page", _BLOCK, f"{shown}[not({isEdge})]")
    templates = [
        template("nav|header|footer|aside", "page", edge),
        template("div|section|form|ul|table", "page", byRole),
        template("main|article", "page", inside("article")),
        template("nav", "article", edge),
    ]
    for mode in ("page", "article", "edge"):
        templates += [template("|".join(BLOCKS), mode, inside(mode), 0), template("|".join(UNSEEN), mode, "")]
        if hides:
            templates.append(template("*", mode, inside(mode, ""), -1))
    stylesheet = f"""<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
        <output method="text" encoding="utf-8"/>
        <template match="/"><apply-templates mode="page"/></template>{"".join(templates)}</stylesheet>"""
    return etree.XSLT(etree.XML(stylesheet), access_control=etree.XSLTAccessControl.DENY_ALL)


_transforms = _Transforms()
