"""A test for an empty shell: a page that scripts have yet to fill."""

from __future__ import annotations

from walker.document.layout import Layout
from walker.document.tree import Element
from walker.model.page import Page

_LITTLE_TEXT = 200
_PLACEHOLDER = 40  # "Loading, please wait"
_MOUNT_IDS = frozenset({"root", "app", "__next", "__nuxt", "___gatsby", "svelte", "q-app", "react-root"})
_MOUNT_TAGS = frozenset({"app-root", "main"})


def looksLikeShell(page: Page) -> bool:
    root = page.document
    if root is None or not _runsScripts(root):
        return False
    elements = list(root.iter("*"))
    if any(_isEmpty(each) for each in elements if each.tag in _MOUNT_TAGS or each.get("id") in _MOUNT_IDS):
        return True
    return len(page.text) < _LITTLE_TEXT and (not _hasLinks(root) or any(map(_awaitsContent, elements)))


def _runsScripts(root: Element) -> bool:
    kinds = (each.get("type", "").strip().lower() for each in root.iter("script"))
    hasScript = any(kind in ("", "module") or kind.endswith(("script", "babel")) for kind in kinds)
    return hasScript or any("onload" in body.attrib for body in root.iter("body"))


def _hasLinks(element: Element) -> bool:
    return any("href" in a.attrib and next(a.iterancestors("noscript"), None) is None for a in element.iter("a"))


def _isEmpty(element: Element) -> bool:
    return not _hasLinks(element) and len("\n".join(Layout(element).lines)) < _PLACEHOLDER


def _awaitsContent(element: Element) -> bool:
    isContainer = (element.tag in ("div", "nav", "ul", "section") and "id" in element.attrib) or "-" in str(element.tag)
    return isContainer and len(element) == 0 and not (element.text or "").strip()
