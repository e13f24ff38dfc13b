"""Empty shells: pages whose content is made by scripts, and so is not in what the server sends."""

from __future__ import annotations

import re
from itertools import takewhile

from walker.document.reading import UNSEEN
from walker.document.tree import Element

#: Why a shell was not read whole.
NEEDS_RENDERING = "it is an empty shell that scripts fill, and needs --render"

_LITTLE_TEXT = 200
_PLACEHOLDER = 40  # "Loading, please wait"
_MOST_LINKS = 10
_MOUNT_IDS = frozenset({"root", "app", "__next", "__nuxt", "___gatsby", "svelte", "q-app", "react-root"})
_MOUNT_TAGS = frozenset({"app-root", "main"})
_CONTAINERS = frozenset({"div", "nav", "ul", "section", "tbody"})
#: A server may send these around an application, so their text says nothing of the page's own content.
_NOT_CONTENT = UNSEEN | {"noscript", "nav", "header", "footer", "aside", "svg"}
_CONTENT = frozenset({"img", "video", "audio", "iframe", "frame", "object", "embed", "input", "textarea", "select"})
#: The ids of elements that scripts fill on top of a page, and never with its content.
_OVERLAY = re.compile("overlay|modal|dialog|popup|toast|tooltip|cookie|consent|fb-root|to.?top", re.IGNORECASE)
#: The sentences that a shell has too.
_NOTICE = re.compile(r"©|copyright|rights|script|loading|wait|\.\.", re.IGNORECASE)


def isShell(root: Element) -> bool:
    """Whether the page runs scripts, has next to no content of its own, and has an empty place for some."""
    elements, size, links = _contentOf(root)
    if size >= _LITTLE_TEXT or links > _MOST_LINKS or not _runsScripts(root):
        return False
    if any(_isMount(each) and _isEmpty(each) and not _isShortPage(each) for each in elements):
        return True
    if any(each.tag in _CONTENT for each in elements):
        return False
    if not size:
        return not (links or _refreshes(root))
    # An empty element above a sentence is more likely for a menu or a message. With no script file, any text tells.
    isContent = _hasText if root.find(".//script[@src]") is None else _hasSentence
    last = takewhile(lambda each: each.tag in _NOT_CONTENT or not isContent(each), reversed(elements))
    return any(_awaitsContent(each) and not _OVERLAY.search(each.get("id", "")) for each in last)


def mayBeShell(root: Element) -> bool:
    """Whether scripts may add to the page. It is a wider guess than `isShell`, for where a wrong one costs little."""
    if not _runsScripts(root):
        return False
    if isShell(root) or any(map(_isEmpty, filter(_isMount, root.iter("*")))):
        return True
    _, size, links = _contentOf(root)
    return size < _LITTLE_TEXT and (not links or any(map(_awaitsContent, root.iter("*"))))


def _contentOf(root: Element) -> tuple[list[Element], int, int]:
    """The elements of the content, the length of its text and its number of links. It stops once there is enough."""
    elements, size, links, stack = [], 0, 0, [iter([root])]
    while stack and size < _LITTLE_TEXT and links <= _MOST_LINKS:
        if (element := next(stack[-1], None)) is None:
            stack.pop()
            continue
        if element.tail and element is not root:
            size += len(element.tail.strip())
        if isinstance(tag := element.tag, str):
            elements.append(element)
            if tag not in _NOT_CONTENT:
                size += len((element.text or "").strip())
                links += tag == "a" and "href" in element.attrib
                stack.append(iter(element))
    return elements, size, links


def _runsScripts(root: Element) -> bool:
    kinds = (each.get("type", "").strip().lower() for each in root.iter("script"))
    hasScript = any(kind in ("", "module") or kind.endswith(("script", "babel")) for kind in kinds)
    return hasScript or any("onload" in body.attrib for body in root.iter("body"))


def _refreshes(root: Element) -> bool:
    return any(each.get("http-equiv", "").lower() == "refresh" for each in root.iterfind("head/meta"))


def _isMount(element: Element) -> bool:
    return element.tag in _MOUNT_TAGS or element.get("id") in _MOUNT_IDS


def _isEmpty(mount: Element) -> bool:
    _, size, links = _contentOf(mount)
    return not links and size < _PLACEHOLDER


def _isShortPage(mount: Element) -> bool:
    """Whether the little that it holds is content, and not a placeholder."""
    elements, size, _ = _contentOf(mount)
    if mount.tag == "main":
        return bool(size) or any(each.tag in _CONTENT for each in elements)
    return any(each.tag in ("h1", "input") for each in elements)


def _awaitsContent(element: Element) -> bool:
    isContainer = (element.tag in _CONTAINERS and "id" in element.attrib) or "-" in str(element.tag)
    return isContainer and len(element) == 0 and not _hasText(element)


def _hasText(element: Element) -> bool:
    return bool((element.text or "").strip())


def _hasSentence(element: Element) -> bool:
    text = (element.text or "").strip()
    return text.endswith((".", "!", "。")) and not _NOTICE.search(text)
