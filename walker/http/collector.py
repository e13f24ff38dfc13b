"""The default collector: one request through treq, with the crawl's credentials, read into a `Page`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

from twisted.internet import error as netError
from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.logger import Logger
from twisted.python.failure import Failure
from twisted.web.http_headers import Headers as TwistedHeaders
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker._util.waiting import Timer
from walker.errors import DownloadError
from walker.http.agent import Agent, ExactURL, NoCookies, clientOn
from walker.http.body import BodyReader
from walker.http.connection import AgentResponse
from walker.http.cookies import Cookie, CookieJar, isPreference
from walker.http.credentials import Credentials
from walker.http.dial import connectError
from walker.interfaces import ICollector, ICredentialed, ILifecycle, ISender, IStore
from walker.model import urls
from walker.model.headers import Headers, asHeaderValue
from walker.model.page import Page
from walker.model.response import Exchange
from walker.model.settings import Settings
from walker.model.visit import Visit

if TYPE_CHECKING:
    from treq.client import HTTPClient


_ACCEPT = "text/html,application/xhtml+xml,*/*;q=0.8"
_REDIRECT_BODY_TIME = 1.0
_SECRET_HEADERS = frozenset({"Authorization", "Proxy-Authorization", "Cookie"})

log = Logger("walker")


@implementer(ICollector, ILifecycle, ICredentialed)
class HTTPCollector:
    """
    The default collector. It downloads through treq into memory, under one deadline for each request.

    With no `settings` it takes the sender's. An application may hand in its own treq `client`, whose agent
    then decides about connections, proxies, TLS and cookies.
    """

    def __init__(self, reactor: object, settings: Settings | None = None, *, client: HTTPClient | None = None) -> None:
        self._reactor = cast(IReactor, reactor)
        self._ownSettings = settings
        self._settings = settings or Settings()
        self._credentials = Credentials(self._settings)
        self._sender: ISender | None = None
        self._client = client
        self._agent: Agent | None = None
        self._noCookies = NoCookies()

    @property
    def cookies(self) -> CookieJar | None:
        """The cookie jar, once it is open, unless the application's own client keeps the cookies."""
        return self._agent.cookies if self._agent else None

    def open(self, sender: ISender) -> None:
        if self._ownSettings is None:
            self._ownSettings = self._settings = sender.settings
            self._credentials.configure(self._settings)
        self._sender = sender
        self._credentials.grant(url for url in sender.targets if url not in sender.addedTargets)
        self._connected()
        sender.cookies = self.cookies

    async def close(self) -> None:
        if self._agent:
            await self._agent.pool.close()

    def trust(self, target: str) -> None:
        """Note a target. One that is added to a started crawl is sent only the password in its own URL."""
        self._credentials.noteTarget(target)
        if self._sender is None:
            self._credentials.grant([target])

    def collect(self, visit: Visit) -> Deferred[Page]:
        if self._sender and not self._credentials.areGranted:
            self._credentials.grant(_firstTargetsOf(self._sender))
        client, given = self._connected(), self._credentials.headersFor(visit.url)
        url, request = urls.withoutUserinfo(visit.url) if "@" in visit.url else visit.url, visit.request
        if visit.redirects and visit.purpose == "target":
            self._warnIfSignedOut(visit)
        cookies = None
        # The answers to a sign-in are not kept, and its form must go back as it came.
        if visit.kind != "login" and (self._settings.signsIn or "Authorization" in given):
            cookies = self._cookiesFor(url)
            url, request = self._credentials.redactorFor(visit.url, cookies).restoreIn(url, request)
        headers = TwistedHeaders()
        fields = {"User-Agent": asHeaderValue(self._settings.userAgent), "Accept": _ACCEPT, **given}
        for name, value in (*fields.items(), *request.headers):
            headers.setRawHeaders(name, [value.encode("latin-1", "replace")])
        exchange = client.request(
            request.method,
            ExactURL(url),
            headers=headers,
            data=request.body or None,
            cookies=self._noCookies,
            allow_redirects=False,
            unbuffered=True,
            reactor=self._reactor,  # type: ignore[arg-type]
        )
        # What the deadline does: it cancels the request, or once there is a body, keeps what has come of it.
        onDeadline: list[Callable[[], None]] = [exchange.cancel]
        deadline = self._reactor.callLater(self._settings.timeout, lambda: onDeadline[-1]())
        return exchange.addCallback(self._read, visit, url, cookies, onDeadline).addBoth(self._conclude, deadline)

    def _cookiesFor(self, url: str) -> list[Cookie]:
        return self.cookies.cookiesFor(url) if self.cookies else []

    def _warnIfSignedOut(self, visit: Visit) -> None:
        """Warn if a target has redirected to an origin that is not sent the credentials."""
        areWithheld, origin = self._credentials.areWithheldFrom, urls.originOf(visit.url)
        if not visit.failures and areWithheld(visit.url) and not areWithheld(visit.redirects[-1]):
            log.warn(
                "{target} redirects to {origin}, which is not sent --auth or --header; to sign in there, start there",
                target=visit.redirects[0],
                origin=origin,
            )

    def _connected(self) -> HTTPClient:
        if self._client is None:
            self._agent = Agent(self._reactor, self._settings)
            self._client = clientOn(self._agent)
        return self._client

    def _read(
        self, response: Any, visit: Visit, url: str, cookies: list[Cookie] | None, onDeadline: list[Callable[[], None]]
    ) -> Deferred[Page]:
        """Read a response into a page. `cookies` were sent with it, and are None if there is no secret to hide."""
        original, redactor = response.original, None
        headers, exchange = _headOf(original, visit, self._credentials.headersFor(visit.url))
        for setCookie in headers.getAll("set-cookie"):
            # A crawl follows every choice of language or order, and none may change the pages that come after it.
            isChoice = visit.purpose == "link" and original.code in (200, 304) and isPreference(url, setCookie)
            if self._agent and not isChoice:
                self._agent.cookies.receive(url, setCookie)
        if cookies is not None:
            redactor = self._credentials.redactorFor(visit.url, [*cookies, *self._cookiesFor(visit.url)])
            headers, exchange = redactor.hideInHeaders(headers), redactor.hideInExchange(exchange)
        page = Page(visit.url, original.code, headers, b"", visit.depth, visit.parent)
        page.visit, page.exchange = visit, exchange
        length = original.length if isinstance(original.length, int) else None
        try:
            reader = BodyReader(page, self._settings, length, redactor.hideInBody if redactor else None)
        except DownloadError:
            original.stopProducing()
            raise
        original.deliverBody(reader)
        onDeadline.append(lambda: reader.stop(self._timeout()))
        if not reader.finished.called and page.location:
            # A browser does not wait for a redirect's body at all, so sites get away with never ending one.
            grace = Timer(self._reactor, reader.stop)
            grace.set(min(_REDIRECT_BODY_TIME, self._settings.timeout / 4))
            reader.finished.addBoth(_after, grace.set, None)
        return reader.finished

    def _timeout(self) -> DownloadError:
        return DownloadError("timeout", f"no whole answer came within {self._settings.timeout:g} s")

    def _conclude(self, outcome: Page | Failure, deadline: IDelayedCall) -> Page | Failure:
        if deadline.active():
            deadline.cancel()
        elif isinstance(outcome, Failure) and not outcome.check(DownloadError):
            raise self._timeout()
        if isinstance(outcome, Failure) and not outcome.check(DownloadError, CancelledError):
            raise _translate(outcome)
        return outcome


def _after(outcome: Page | Failure, action: Callable[..., None], *arguments: object) -> Page | Failure:
    action(*arguments)
    return outcome


def _firstTargetsOf(sender: ISender) -> list[str]:
    """The targets that get the credentials if the crawl began with none: its store's, or else the first added."""
    resumed = sender.frontier.resumed if IStore.providedBy(sender.frontier) else None
    if resumed is None:
        return sender.targets
    added = set(resumed.addedTargets)
    return [url for url in resumed.targets if url not in added] or resumed.targets[:1] or sender.targets


def _headOf(response: Any, visit: Visit, given: Mapping[str, str]) -> tuple[Headers, Exchange]:
    """A response's headers, and what an archive needs besides. It gets no request header that the user has `given`."""
    if not isinstance(response, AgentResponse):
        raw = response.headers.getAllRawHeaders()
        headers = Headers((name.decode(), each.decode("latin-1")) for name, values in raw for each in values)
        return headers, Exchange(visit.request.method)
    head = response.head
    shown = [
        field for field in response.sent.items() if field[0] not in _SECRET_HEADERS and field[0].title() not in given
    ]
    major, minor = min(head.version, (1, 1))  # readers of archives know no later version
    statusLine = f"HTTP/{major}.{minor} {head.status} {head.phrase}"
    return head.headers, Exchange(visit.request.method, shown, statusLine, None, None, *response.peer)


def _translate(failure: Failure) -> Exception:
    """Turn a failure of an application's own agent into a `DownloadError`."""
    for inner in getattr(failure.value, "reasons", ()):
        return _translate(inner)
    if failure.check(CancelledError, netError.ConnectingCancelledError):
        return CancelledError()
    if failure.check(netError.DNSLookupError):
        kind = "dns"
    elif failure.check(netError.TimeoutError):
        kind = "timeout"
    elif failure.check(netError.ConnectError):
        return connectError(failure.value)
    else:
        kind = "tls" if type(failure.value).__module__.startswith(("OpenSSL", "service_identity")) else "protocol"
    return DownloadError(kind, failure.getErrorMessage() or type(failure.value).__name__)
