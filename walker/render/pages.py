"""Which pages need a browser, and what the crawl is given for one that was rendered. No I/O."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import escape

from walker.document import charset
from walker.document.layout import Layout
from walker.document.tree import Element
from walker.errors import DownloadError, WalkerError
from walker.model import urls
from walker.model.link import withRoutes
from walker.model.page import Page
from walker.model.visit import Visit

#: The attribute of the element that holds a frame's content in a rendered page.
FRAME_MARK = "data-walker-frame"

_FOLDER_ENDING = re.compile(r"(?:/index)?(?:\.html?)?/*$")
_DOWNLOADS = (
    *(".zip", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".tar", ".iso", ".exe", ".msi", ".dmg", ".pkg", ".deb"),
    *(".rpm", ".apk", ".jar", ".csv", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".epub"),
)
_LINK = re.compile(r"<a\s[^<>]*?\bhref=")

_LITTLE_TEXT = 200
_PLACEHOLDER = 40  # "Loading, please wait"
_MOUNT_IDS = frozenset({"root", "app", "__next", "__nuxt", "___gatsby", "svelte", "q-app", "react-root"})
_MOUNT_TAGS = frozenset({"app-root", "main"})


@dataclass(frozen=True, slots=True)
class Rendering:
    """What a tab showed for one page."""

    #: What the address bar came to show.
    url: str
    html: str
    #: Where a script tried to take the tab.
    destination: str | None = None
    cookiesSet: Collection[str] = ()
    isSettled: bool = True
    failures: dict[str, WalkerError] = field(default_factory=dict)
    #: The stylesheets that it asked for, which make no links.
    styles: Collection[str] = ()


def pageFrom(rendering: Rendering, sent: Page, visit: Visit) -> Page:
    """`sent` is what the server answered to `visit`."""
    destination, html = rendering.destination or _newRoute(rendering.url, visit), rendering.html
    if rendering.destination and html and urls.pathOf(rendering.destination).lower().endswith(_DOWNLOADS):
        # A browser saves the file and stays on the page.
        destination, html = None, f'{html}<a href="{escape(rendering.destination)}"></a>'
    if destination:
        # The engine lets a chain come back to where it began only if it sees that cookies have changed.
        cookies = [("Set-Cookie", f"{name}=hidden") for name in sorted(rendering.cookiesSet)]
        fields = [each for each in sent.headers.fields if each[0].lower() != "location"]
        page = Page(sent.url, 302, [*fields, ("Location", destination), *cookies], sent.body)
        # The destination may be a download after all, or out of scope, and what the page links to would be lost.
        shown = Page(rendering.url, headers={"Content-Type": "text/html"}, body=html)
        page.links = withRoutes(shown.parsed.links)
    elif urls.isWeb(rendering.url):
        status = 404 if _isMissing(rendering, visit) else sent.status
        page = Page(sent.url, status, sent.headers, _encoded(html, sent.encoding))
        page.encoding = charset.UTF8 if page.body.startswith(codecs.BOM_UTF8) else sent.encoding
    else:
        return sent  # it left for about:blank or the like
    page.contentType, page.size = sent.contentType, sent.size
    if not destination and FRAME_MARK in html:
        page.parsed = page.parsed.replace(tree=page.document, anchors=_anchorsOutsideFrames(html))
    asSent = sent.body if sent.exchange.body is None else sent.exchange.body
    page.exchange = replace(sent.exchange, headers=sent.headers, body=asSent)
    failed = {url: str(error) for url, error in rendering.failures.items()}
    page.extra.update(sent.extra, rendered=True, settled=rendering.isSettled, failedRequests=failed)
    page.extra.update(bodyAsSent=asSent, headersAsSent=sent.headers)
    if missed := None if destination else _missed(rendering, visit):
        page.missingLinks = f"it was rendered without {missed.partition('?')[0]}"
    return page


def _anchorsOutsideFrames(html: str) -> frozenset[str]:
    """A fragment in a page's URL cannot name anything in its frames."""
    page = Page("about:blank", headers={"Content-Type": "text/html"}, body=html)
    for frame in page.css(f"div[{FRAME_MARK}]"):
        frame.root.clear()
    return page.anchors


def _missed(rendering: Rendering, visit: Visit) -> str | None:
    """
    A script or data that a visitor would have had, so that the links that it makes may be missing.

    Another site's counts only if the page has no link without it, since most of those only watch the visitor.
    """
    missed = [url for url, error in rendering.failures.items() if url not in rendering.styles and _isOurs(error)]
    own = [url for url in missed if urls.hostOf(url) == urls.hostOf(visit.url)]
    return next(iter(own if _LINK.search(rendering.html) else own + missed), None)


def _isMissing(rendering: Rendering, visit: Visit) -> bool:
    """The server never sees a hash route. It says that one is missing by answering 404 for the data of that name."""
    name = urls.routeOf(visit.url).partition("?")[0].strip("#!/")
    return bool(name) and any(
        isinstance(error, DownloadError) and error.page and error.page.status in (404, 410)
        for url, error in rendering.failures.items()
        if re.sub(r"\.\w+$", "", urls.pathOf(url)).endswith("/" + name)
    )


def _isOurs(error: WalkerError) -> bool:
    """Whether it is this crawl's misfortune, and not an answer that every visitor gets."""
    status = error.page.status if isinstance(error, DownloadError) and error.page else 0
    return not 400 <= status < 500 or status in (408, 429)


def _newRoute(url: str, visit: Visit) -> str | None:
    """
    `url`, if a router has moved to it, by the History API or a hash route.

    A router that only tidies its address has not moved. Followed, a new query could lead on for ever, and the
    server may well put back a slash that was taken off.
    """
    isNew = urls.isWeb(url) and _routeOf(url) != _routeOf(visit.url)
    return url if isNew and url.partition("#")[0] + urls.routeOf(url) not in visit.redirects else None


def _routeOf(url: str) -> str:
    route = urls.routeOf(url).partition("?")[0].rstrip("/")
    return _FOLDER_ENDING.sub("", urls.pathOf(url)) + route


def _encoded(html: str, encoding: str) -> bytes:
    """In the encoding that the page declares, or else with a byte order mark, which overrules that."""
    if not encoding.startswith("utf-16"):
        with suppress(UnicodeError):
            return charset.encode(html, encoding)
    return codecs.BOM_UTF8 + html.encode()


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
