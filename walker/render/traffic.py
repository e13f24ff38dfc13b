"""The requests of one page in a tab, as visits, and the crawl's responses as DevTools messages."""

from __future__ import annotations

from base64 import b64decode
from collections import Counter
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
#: The bytes of data that one page may be sent, all of which are kept with it.
MAX_DATA = 2**27

log = Logger("walker")

#: Stands in for every image. One that failed would have scripts replace it or wait for it.
BLANK_IMAGE = Page(
    "about:blank",
    headers={"Content-Type": "image/gif", "Access-Control-Allow-Origin": "*"},
    body=b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"),
)

# "Other" is what a worker's script comes as. Media, beacons, event streams and the rest are left out.
_KINDS = {
    **dict.fromkeys(["XHR", "Fetch", "Preflight"], "data"),
    "Document": "frame",
    "Script": "script",
    "Other": "script",
    "Stylesheet": "stylesheet",
    "Image": "image",
    "Font": "media",
}
#: The kinds of request that only change how a page looks.
LOOKS = ("stylesheet", "image", "media")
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
    """A request of the page's, with its response once that has come."""

    visit: Visit
    hasStarted: bool = False
    page: Page | None = None

    def start(self) -> None:
        self.hasStarted = True


class Traffic:
    """The request handler for one load of a page. It also keeps the tab on that page."""

    def __init__(self, tab: Tab, page: Page, network: Network, cookies: CookieMirror, isSigningIn: bool) -> None:
        self._tab = tab
        self._page = page
        self._network = network
        self._cookies = cookies
        self._isSigningIn = isSigningIn
        self._made: list[_Exchange] = []
        self._answering: dict[_Exchange, Deferred[None]] = {}
        self._ignored: set[_Exchange] = set()
        # How many requests were for pictures, and how many were not.
        self._counts: Counter[bool] = Counter()
        self._dataSize = 0
        self._hasServedPage = self._hasArrived = False
        self._refreshes: set[str] = set()
        self._navigations: list[str] = []
        # What the page has asked for and not yet heard of. On a busy machine it lags well behind `_answering`.
        self._awaited: set[str] = set()
        self._hasStirred = False
        #: Why each request that failed did so, by URL.
        self.failures: dict[str, WalkerError] = {}
        #: Where the page has tried to go since `stay`.
        self.departures: list[str] = []
        #: The latest request with which the page tried to leave.
        self.submission: Visit | None = None

    @property
    def open(self) -> list[str]:
        return [exchange.visit.url for exchange in self._answering if exchange not in self._ignored]

    @property
    def isHeldBack(self) -> bool:
        """Whether all that the page waits for is its turn."""
        return bool(self.open) and not any(each.hasStarted for each in self._answering.keys() - self._ignored)

    @property
    def destination(self) -> str | None:
        """Where a script has tried to go. A meta refresh stays the link that it is without a browser."""
        return next((url for url in reversed(self._navigations) if url not in self._refreshes), None)

    @property
    def requests(self) -> list[tuple[Visit, Page | None]]:
        """Each request in the order in which it was made, with its response if one came."""
        return [(each.visit, each.page) for each in self._made]

    def hasBeenQuiet(self) -> bool:
        """Since this was last asked."""
        hasStirred, self._hasStirred = self._hasStirred, False
        return not (hasStirred or self.open or self._awaited)

    def stay(self) -> None:
        """The page has arrived. It may now be reloaded but does not redirect, and what is open is not awaited."""
        self._hasArrived = True
        self._ignored = set(self._answering)
        self._awaited.clear()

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
        for answering in list(self._answering.values()):
            answering.cancel()

    def _route(self, paused: Message) -> None:
        identity, visit = paused["requestId"], visitFor(paused, self._page.url)
        isPicture = paused["resourceType"] in ("Image", "Font")
        if paused["resourceType"] == "Document" and paused["frameId"] == self._tab.mainFrame:
            self._navigate(paused)
        elif isPicture and not (visit and self._network.loadsPictures and self._counts[True] < MAX_REQUESTS):
            self._tab.tell("Fetch.fulfillRequest", requestId=identity, **answerFrom(BLANK_IMAGE, isDocument=False))
        elif visit is None:
            self._refuse(identity)
        elif not isPicture and (self._counts[False] >= MAX_REQUESTS or self._dataSize > MAX_DATA):
            limits = f"{MAX_REQUESTS:,} requests or {MAX_DATA >> 20} MiB of data"
            self.failures.setdefault(self._page.url, WalkerError(f"it asked for over {limits}"))
            self._refuse(identity)
        else:
            self._counts[isPicture] += 1
            if self._isSigningIn and visit.kind == "data":  # it may hold the password, and is not to be archived
                visit = replace(visit, firstKind="login")
            self._made.append(exchange := _Exchange(visit))
            answering = self._answering[exchange] = Deferred.fromCoroutine(self._answer(identity, exchange))
            answering.addErrback(self._failed, identity, visit).addBoth(self._answered, exchange)

    def _navigate(self, paused: Message) -> None:
        identity, request = paused["requestId"], paused["request"]
        if not self._hasServedPage or (self._hasArrived and request["url"] == self._page.url.partition("#")[0]):
            self._hasServedPage = True
            self.stop()
            for earlier in (self._made, self._awaited, self.failures):
                earlier.clear()
            answer = answerFrom(self._page, isDocument=True, allowsForms=self._isSigningIn)
            self._tab.tell("Fetch.fulfillRequest", requestId=identity, **answer)
            return
        (self.departures if self._hasArrived else self._navigations).append(
            request["url"] + request.get("urlFragment", "")
        )
        self.submission = visitFor(paused, request["url"]) if self._isSigningIn else None
        self._refuse(identity)

    async def _answer(self, identity: str, exchange: _Exchange) -> None:
        visit = exchange.visit
        if visit.kind not in LOOKS:
            await self._cookies.sync()
        page = await self._network.request(replace(visit, request=WatchedRequest.of(visit.request, exchange.start)))
        exchange.start()
        exchange.page = None if visit.kind in ("image", "media") else page
        self._dataSize += page.size if visit.kind == "data" else 0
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
        del self._answering[exchange]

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
    if isIcon or "sec-purpose" in headers or (kind == "frame" and siteOf(url) != siteOf(pageURL)):
        return None
    sent = tuple(
        (name, asHeaderValue(value))
        for name, value in headers.items()
        if name not in _NOT_SENT and not name.startswith("sec-ch-")
    )
    body = b"".join(b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
    # `Network` decides what is worth a retry.
    asked = Request(request["method"], sent, body, keepBody=True, retry=False, render=False)
    return Visit(url, parent=pageURL, kind=kind, firstKind="embedded" if kind == "frame" else None, request=asked)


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


def siteOf(url: str) -> str:
    hostname = urls.hostnameOf(url)
    return urls.registrableDomain(hostname) or hostname
