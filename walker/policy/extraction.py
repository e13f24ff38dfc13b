"""Scraping with no code: the plugin behind ``--extract``."""

from __future__ import annotations

from collections.abc import Mapping

from zope.interface import implementer

from walker._util.jsontext import JSON
from walker.document.selectors import asXPath, textOf
from walker.interfaces import IDownloadEndHook
from walker.model.page import Page


@implementer(IDownloadEndHook)
class Extractor:
    """
    A hook that sets each page's ``extracted``, and emits it with the page's URL if anything matched.

    A name gets the first match that has text. One that ends in ``[]`` gets a list of them all.
    """

    def __init__(self, selectors: Mapping[str, str]) -> None:
        self._paths = {name: asXPath(query) for name, query in selectors.items()}

    def notifyDownloadEnd(self, page: Page) -> None:
        extracted: dict[str, JSON] = {}
        for name, path in self._paths.items():
            texts = filter(None, map(textOf, () if page.location else page.xpath(path)))
            extracted[name.removesuffix("[]")] = list(texts) if name.endswith("[]") else next(texts, None)
        page.extracted = extracted
        if any(extracted.values()):
            page.emit({"url": page.url, **extracted})
