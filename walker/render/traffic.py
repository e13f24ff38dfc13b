"""The requests of one page in a tab, as visits, and the crawl's responses as DevTools messages."""

from __future__ import annotations

from base64 import b64decode
from dataclasses import dataclass, replace

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure

from walker.errors import DownloadError, RequestRefused, WalkerError
from walker.model import urls
from walker.model.headers import asHeaderValue
from walker.model.page import Page
from walker.model.visit import Request, Visit, WatchedRequest
from walker.render.chromium import BrowserError, Message, Tab
from walker.render.cookies import CookieMirror
from walker.render.network import Network

#: Of one page. An application that is served unbundled has hundreds of modules.
MAX_REQUESTS = 2000

log = Logger("walker")

#: Stands in for every image. One that failed would have scripts replace it or wait for it.
BLANK_IMAGE = Page(
    "about:blank",
    headers={"Content-Type": "image/gif", "Access-Control-Allow-Origin": "*"},
    body=b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"),
)

# "Other" is what a worker's script comes as. Fonts, media, beacons, event streams and the rest are left out.
_KINDS = {
    **dict.fromkeys(["XHR", "Fetch", "Preflight"], "data"),
    "Document": "frame",
    "Script": "script",
    "Other": "script",
    "Stylesheet": "stylesheet",
}
# Data is often asked for by POST. The other methods exist only to change things.
_METHODS = ("GET", "HEAD", "OPTIONS", "POST")
_NOT_SENT = (
    *("accept-encoding", "accept-language", "connection", "content-length", "cookie", "host"),
    *("upgrade-insecure-requests", "user-agent"),
)
_NOT_PASSED_ON = (
    *("clear-site-data", "content-disposition", "content-encoding", "content-length", "location", "refresh"),
    *("set-cookie", "transfer-encoding"),
)
# Chromium itself then refuses forms, pop-ups, dialogs and downloads, in the page and in its frames.
_SANDBOX = "sandbox allow-scripts allow-same-origin"


@dataclass(eq=False, slots=True)
class _Exchange:
    """A request of the page's that has no answer yet."""

    visit: Visit
    hasStarted: bool = False

    def start(self) -> None:
        self.hasStarted = True


class Traffic:
    """The request handler for one load of a page. It also keeps the tab on that page."""

    def __init__(self, tab: Tab, page: Page, network: Network, cookies: CookieMirror, allowsForms: bool) -> None:
        self._tab = tab
        self._page = page
        self._network = network
        self._cookies = cookies
        self._exchanges: dict[_Exchange, Deferred[None]] = {}
        self._allowsForms = allowsForms
        self._requests = 0
        self._hasServedPage = False
        self._refreshes: set[str] = set()
        self._navigations: list[str] = []
        # What the page has asked for and not yet heard of. On a busy machine it lags well behind `_exchanges`.
        self._awaited: set[str] = set()
        self._hasStirred = False
        #: Why each request that failed did so, by URL.
        self.failures: dict[str, WalkerError] = {}
        self.styles: set[str] = set()
        #: The latest request with which the page tried to leave.
        self.submission: Visit | None = None

    @property
    def open(self) -> list[str]:
        return [exchange.visit.url for exchange in self._exchanges]

    @property
    def isHeldBack(self) -> bool:
        """Whether all that the page waits for is its turn."""
        return bool(self._exchanges) and not any(exchange.hasStarted for exchange in self._exchanges)

    @property
    def destination(self) -> str | None:
        """Where a script has tried to go. A meta refresh stays the link that it is without a browser."""
        return next((url for url in reversed(self._navigations) if url not in self._refreshes), None)

    def hasBeenQuiet(self) -> bool:
        """Since this was last asked."""
        hasStirred, self._hasStirred = self._hasStirred, False
        return not (hasStirred or self._exchanges or self._awaited)

    def notify(self, event: str, details: Message) -> None:
        self._hasStirred = True
        if event == "Fetch.requestPaused":
            self._route(details)
        elif event == "Page.frameRequestedNavigation":
            if details["reason"] == "metaTagRefresh":
                self._refreshes.add(details["url"])
        elif event != "Network.requestWillBeSent":
            self._awaited.discard(details["requestId"])
        elif details.get("type") in ("Script", "XHR", "Fetch"):
            self._awaited.add(details["requestId"])

    def stop(self) -> None:
        for answering in list(self._exchanges.values()):
            answering.cancel()

    def _route(self, paused: Message) -> None:
        identity, request = paused["requestId"], paused["request"]
        isMain = paused["resourceType"] == "Document" and paused["frameId"] == self._tab.mainFrame
        if isMain and not self._hasServedPage:
            self._hasServedPage = True
            answer = answerFrom(self._page, isDocument=True, allowsForms=self._allowsForms)
            self._tab.tell("Fetch.fulfillRequest", requestId=identity, **answer)
        elif isMain:
            self._navigations.append(request["url"] + request.get("urlFragment", ""))
            self.submission = visitFor(paused, request["url"]) if self._allowsForms else None
            self._refuse(identity)
        elif paused["resourceType"] == "Image":
            self._tab.tell("Fetch.fulfillRequest", requestId=identity, **answerFrom(BLANK_IMAGE, isDocument=False))
        elif (visit := visitFor(paused, self._page.url)) is None:
            self._refuse(identity)
        elif self._requests >= MAX_REQUESTS:
            self.failures.setdefault(self._page.url, WalkerError(f"it made over {MAX_REQUESTS:,} requests"))
            self._refuse(identity)
        else:
            self._requests += 1
            if visit.kind == "stylesheet":
                self.styles.add(visit.url)
            exchange = _Exchange(visit)
            answering = self._exchanges[exchange] = Deferred.fromCoroutine(self._answer(identity, exchange))
            answering.addErrback(self._failed, identity, visit).addBoth(self._answered, exchange)

    async def _answer(self, identity: str, exchange: _Exchange) -> None:
        visit = exchange.visit
        await self._cookies.sync()
        page = await self._network.request(replace(visit, request=WatchedRequest.of(visit.request, exchange.start)))
        exchange.start()
        if page.status >= 400:
            self.failures[visit.url] = DownloadError(None, f"status {page.status}", page)
        if visit.kind == "frame":
            self._cookies.addDocument(visit.url)
        if visit.kind == "frame" or "set-cookie" in page.headers:
            await self._cookies.sync()
        await self._tab.send(
            "Fetch.fulfillRequest", requestId=identity, **answerFrom(page, isDocument=visit.kind == "frame")
        )

    def _answered(self, _: object, exchange: _Exchange) -> None:
        del self._exchanges[exchange]

    def _failed(self, failure: Failure, identity: str, visit: Visit) -> None:
        if isinstance(failure.value, DownloadError | RequestRefused):
            self.failures[visit.url] = failure.value
        elif not failure.check(CancelledError, BrowserError):
            log.failure("The collector failed on {url}", failure, url=visit.url)
        self._refuse(identity, "Aborted" if visit.kind == "frame" else "Failed")

    def _refuse(self, identity: str, reason: str = "Aborted") -> None:
        """A navigation that is aborted leaves its frame as it was. Any other failure brings an error page."""
        self._tab.tell("Fetch.failRequest", requestId=identity, errorReason=reason)


def visitFor(paused: Message, pageURL: str) -> Visit | None:
    """The request in a ``Fetch.requestPaused`` event, unless rendering can do without it."""
    request, kind = paused["request"], _KINDS.get(paused["resourceType"])
    url = urls.normalize(request["url"])
    headers = {name.lower(): value for name, value in request["headers"].items()}
    if kind is None or url is None or not urls.isWeb(url) or request["method"] not in _METHODS:
        return None
    isIcon = kind == "script" and headers.get("accept", "").startswith("image/")
    if isIcon or "sec-purpose" in headers or (kind == "frame" and _siteOf(url) != _siteOf(pageURL)):
        return None
    sent = tuple(
        (name, asHeaderValue(value))
        for name, value in headers.items()
        if name not in _NOT_SENT and not name.startswith("sec-ch-")
    )
    body = b"".join(b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
    # `Network` decides what is worth a retry.
    asked = Request(request["method"], sent, body, keepBody=True, retry=False, render=False)
    return Visit(url, parent=pageURL, kind=kind, request=asked)


def answerFrom(page: Page, *, isDocument: bool, allowsForms: bool = False) -> Message:
    """The parameters of ``Fetch.fulfillRequest``."""
    fields = [field for field in page.headers.fields if field[0].lower() not in _NOT_PASSED_ON]
    if page.location:
        fields.append(("Location", page.location))
    if isDocument:
        fields.append(("Content-Security-Policy", _SANDBOX + " allow-forms" * allowsForms))
    if isDocument and page.isHTML:  # so that the browser reads it as the rest of walker does
        fields = [field for field in fields if field[0].lower() != "content-type"]
        fields.append(("Content-Type", f"{page.contentType}; charset={page.encoding}"))
    return {
        "responseCode": page.status,
        "responsePhrase": "OK" if page.status == 200 else "Status",
        "binaryResponseHeaders": "\0".join(f"{name}: {value}" for name, value in fields).encode("latin-1", "replace"),
        "body": page.body,
    }


def _siteOf(url: str) -> str:
    hostname = urls.hostnameOf(url)
    return urls.registrableDomain(hostname) or hostname
