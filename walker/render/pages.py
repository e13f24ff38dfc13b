"""What the crawl is given for a page that was rendered. No I/O."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import escape
from itertools import starmap

from walker.document import charset
from walker.errors import DownloadError, RequestRefused, WalkerError
from walker.model import urls
from walker.model.link import withRoutes
from walker.model.page import Page
from walker.model.response import DataResponse
from walker.model.visit import Visit
from walker.render.traffic import LOOKS, siteOf

#: The attribute of the element that holds a frame's content in a rendered page.
FRAME_MARK = "data-walker-frame"

_FOLDER_ENDING = re.compile(r"(?:/index)?(?:\.html?)?/*$")
_DOWNLOADS = (
    *(".zip", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".tar", ".iso", ".exe", ".msi", ".dmg", ".pkg", ".deb"),
    *(".rpm", ".apk", ".jar", ".csv", ".doc", ".docx", ".xls", ".xlsx", ".ppt", ".pptx", ".epub"),
)
_LINK = re.compile(r"<a\s[^<>]*?\bhref=")


@dataclass(slots=True)
class Rendering:
    """What a tab showed for one page."""

    #: What the address bar showed when the page was ready.
    url: str
    html: str
    #: Where a script tried to take the tab before that, and where hooks made it try to go afterwards.
    destination: str | None = None
    departures: Sequence[str] = ()
    cookiesSet: Collection[str] = ()
    isSettled: bool = True
    requests: Sequence[tuple[Visit, Page | None]] = ()
    failures: dict[str, WalkerError] = field(default_factory=dict)
    #: Why a hook could not show all of it.
    unread: str | None = None
    screenshot: bytes | None = None


def pageFrom(rendering: Rendering, sent: Page, visit: Visit) -> Page:
    """`sent` is what the server answered to `visit`."""
    destination = rendering.destination or (rendering.url if hasMoved(rendering.url, visit) else None)
    departures = list(dict.fromkeys(rendering.departures))
    if rendering.destination and rendering.html and urls.pathOf(rendering.destination).lower().endswith(_DOWNLOADS):
        # A browser saves the file and stays on the page.
        destination, departures = None, [rendering.destination]
    html = rendering.html + "".join(f'<a href="{escape(url)}"></a>' for url in departures)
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
    if not destination:
        page.missingLinks = rendering.unread or _missed(rendering, visit, page.parsed.isShell)
        anchors = {"anchors": _anchorsOutsideFrames(html)} if FRAME_MARK in html else {}
        page.parsed = page.parsed.replace(isShell=False, **anchors)
    asSent = sent.body if sent.exchange.body is None else sent.exchange.body
    page.exchange = replace(sent.exchange, headers=sent.headers, body=asSent)
    asked = (each for each in rendering.requests if each[0].kind == "data" and each[0].request.method != "OPTIONS")
    page.responses = list(starmap(_responseOf, asked))
    failed = {url: str(error) for url, error in rendering.failures.items()}
    page.extra.update(sent.extra, rendered=True, settled=rendering.isSettled, failedRequests=failed)
    page.extra.update(bodyAsSent=asSent, headersAsSent=sent.headers)
    return page


def _anchorsOutsideFrames(html: str) -> frozenset[str]:
    """A fragment in a page's URL cannot name anything in its frames."""
    page = Page("about:blank", headers={"Content-Type": "text/html"}, body=html)
    for frame in page.css(f"div[{FRAME_MARK}]"):
        frame.root.clear()
    return page.anchors


def _responseOf(visit: Visit, page: Page | None) -> DataResponse:
    status, mediaType, body = (page.status, page.contentType, page.body) if page else (None, None, b"")
    return DataResponse(visit.url, visit.request.method, status, mediaType, body, visit.request.body)


def _missed(rendering: Rendering, visit: Visit, isEmpty: bool) -> str | None:
    """
    Why the page may lack content: it did not get a script, a frame or data that a visitor would have had.

    Most of what a page sends to other sites only watches the visitor. So another site counts only if the page has
    come out empty or with no link, or if it failed to answer a GET for data.
    """
    asked, site = {each.url: each for each, _ in rendering.requests}, siteOf(visit.url)
    isEmpty = isEmpty or not _LINK.search(rendering.html)
    for url, error in rendering.failures.items():
        if (request := asked.get(url)) is None:
            return str(error)
        isData = request.kind == "data" and request.request.method == "GET" and isinstance(error, DownloadError)
        if request.kind not in LOOKS and _isOurs(error, request) and (siteOf(url) == site or isEmpty or isData):
            return f"it was rendered without {url.partition('?')[0]}"
    return None


def _isMissing(rendering: Rendering, visit: Visit) -> bool:
    """The server never sees a hash route. It says that one is missing by answering 404 for the data of that name."""
    name = urls.routeOf(visit.url).partition("?")[0].strip("#!/")
    return bool(name) and any(
        isinstance(error, DownloadError) and error.page and error.page.status in (404, 410)
        for url, error in rendering.failures.items()
        if re.sub(r"\.\w+$", "", urls.pathOf(url)).endswith("/" + name)
    )


def _isOurs(error: WalkerError, request: Visit) -> bool:
    """Whether it is this crawl's misfortune: not an answer that every visitor gets, nor a frame that is ruled out."""
    if isinstance(error, RequestRefused):
        return request.kind != "frame"
    status = error.page.status if isinstance(error, DownloadError) and error.page else 0
    return not 400 <= status < 500 or status in (408, 429)


def hasMoved(url: str, visit: Visit) -> bool:
    """
    Whether a router has moved to `url`, by the History API or a hash route.

    A router that only tidies its address has not moved. Followed, a new query could lead on for ever, and the
    server may well put back a slash that was taken off.
    """
    isNew = urls.isWeb(url) and _routeOf(url) != _routeOf(visit.url)
    return isNew and url.partition("#")[0] + urls.routeOf(url) not in visit.redirects


def _routeOf(url: str) -> str:
    route = urls.routeOf(url).partition("?")[0].rstrip("/")
    return _FOLDER_ENDING.sub("", urls.pathOf(url)) + route


def _encoded(html: str, encoding: str) -> bytes:
    """In the encoding that the page declares, or else with a byte order mark, which overrules that."""
    if not encoding.startswith("utf-16"):
        with suppress(UnicodeError):
            return charset.encode(html, encoding)
    return codecs.BOM_UTF8 + html.encode()
