"""The pictures that a web app manifest names."""

from __future__ import annotations

from walker._util.jsontext import unpack
from walker.model import urls
from walker.model.link import Link, Links
from walker.model.page import Page


def isManifest(url: str, kind: str) -> bool:
    return kind == "media" and urls.pathOf(url).endswith((".webmanifest", "manifest.json"))


def imagesIn(manifest: Page) -> Links:
    """One that a browser could not read has none."""
    try:
        members = unpack(manifest.source)
        sources = [image["src"] for name in ("icons", "screenshots") for image in members.get(name, ())]
        joined = [(urls.join(manifest.url, raw) or "", raw) for raw in sources]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        joined = []
    return Links.of([Link(url, kind="image", raw=raw) for url, raw in joined if urls.isWeb(url)])
