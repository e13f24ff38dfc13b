"""CSS and XPath selectors, by parsel. Import this only when one is used."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from cssselect import SelectorError
from lxml import etree
from parsel import Selector, SelectorList, css2xpath

from walker.document import media
from walker.document.layout import Layout
from walker.document.tree import Element

Matches: TypeAlias = SelectorList[Selector]

_XPATH_STARTS = ("/", "./", "(", "string(", "count(", "normalize-space(")


def selectorOver(document: Element | None, mediaType: str | None, source: Callable[[], str]) -> Selector:
    """A selector over an HTML page's tree, or over an XML page without its namespaces. Any other matches nothing."""
    if document is not None:
        return Selector(root=document, type="html")
    if mediaType not in media.HTML and (mediaType or "").endswith("xml"):
        selector = Selector(source(), type="xml")
        selector.remove_namespaces()
        return selector
    return Selector(root=etree.Element("empty"), type="html")


def asXPath(query: str) -> str:
    """A CSS selector or an XPath expression as XPath. Raises `ValueError` if it is neither."""
    try:
        path: str = query if query.startswith(_XPATH_STARTS) else css2xpath(query)
        etree.XPath(path)
        Selector("<p>").xpath(path)
    except (SelectorError, etree.XPathError, ValueError) as error:
        raise ValueError(f"{query!r} is not a CSS selector or an XPath expression: {error}") from None
    return path


def textOf(match: Selector) -> str:
    """A match's text on one line: what a reader sees in an element, or a text node or an attribute."""
    if not etree.iselement(match.root):
        return " ".join(match.get().split())
    lines = Layout(match.root).lines if match.type == "html" else []
    return " ".join(lines or (match.xpath("string()").get() or "").split())
