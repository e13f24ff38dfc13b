"""
walker's `IAgent`, and the treq client on top of it.

treq's own handling of URLs, cookies and request bodies is taken out of the way, since the agent does those itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from http.cookiejar import Cookie
from io import BytesIO

from hyperlink import EncodedURL
from treq.client import HTTPClient
from treq.cookies import IndexableCookieJar
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IConsumer
from twisted.internet.task import Clock
from twisted.web.http_headers import Headers as TwistedHeaders
from twisted.web.iweb import IAgent, IBodyProducer, IResponse
from zope.interface import implementer

from walker._util.files import readText
from walker._util.reactor import IReactor, asReactor
from walker._util.waiting import sleep
from walker.errors import DownloadError
from walker.http.codings import ACCEPT_ENCODING
from walker.http.connection import AgentResponse, StaleConnection, Unprocessed
from walker.http.cookies import CookieJar
from walker.http.pool import Pool
from walker.http.proxies import Proxy
from walker.http.wire import Message
from walker.model import urls
from walker.model.settings import Settings

_MOST_REFUSALS = 5
_FIRST_PAUSE = 0.01


@implementer(IAgent)
class Agent:
    """
    The agent beneath treq. It sends a URL exactly as it is spelt, adds the cookies, and reads sloppy answers.

    It has no deadline of its own: cancel the request, or stop its body's transport, and it hangs up.
    """

    def __init__(self, reactor: IReactor, settings: Settings) -> None:
        self._reactor = reactor
        self.pool = Pool(reactor, settings)
        self.cookies = CookieJar(reactor.seconds)
        if settings.cookies:
            self.cookies.load(readText(settings.cookies), settings.cookies)
        if settings.caFile:
            _ = self.pool.tls  # a bad file is better told now than with each URL

    @classmethod
    def check(cls, settings: Settings) -> None:
        """Raise `UsageError` if the proxy, the cookies or the certificates cannot be used."""
        cls(asReactor(Clock()), settings)

    def request(
        self,
        method: bytes,
        uri: bytes,
        headers: TwistedHeaders | None = None,
        bodyProducer: IBodyProducer | None = None,
    ) -> Deferred[IResponse]:
        return Deferred.fromCoroutine(self._exchange(method, uri.decode("ascii"), headers, bodyProducer))

    async def _exchange(
        self, method: bytes, url: str, headers: TwistedHeaders | None, producer: IBodyProducer | None
    ) -> AgentResponse:
        origin, target = urls.originOf(url), urls.pathAndQueryOf(url)
        fields = {"Host": origin.partition("//")[2], "Accept-Encoding": ACCEPT_ENCODING}
        for name, values in headers.getAllRawHeaders() if headers else ():
            # treq adds its own "gzip" after whatever was asked for.
            if name != b"Accept-Encoding" or len(values) > 1:
                fields[name.decode()] = values[0].decode("latin-1")
        if cookies := self.cookies.headerFor(url):
            fields["Cookie"] = f"{fields['Cookie']}; {cookies}" if "Cookie" in fields else cookies
        body = BytesIO()
        if producer is not None:
            await producer.startProducing(body)
        if producer is not None or method == b"POST":
            fields["Content-Length"] = str(body.tell())
        proxy = self.pool.proxies.of(url)
        if proxy and origin.startswith("http:"):
            target = origin + target
            fields.update(proxy.headers)
        response = await self._send(origin, proxy, Message(method.decode(), target, fields, body.getvalue()))
        response.sent = fields
        return response

    async def _send(self, origin: str, proxy: Proxy | None, message: Message) -> AgentResponse:
        """Send `message`, and again where that is safe and the fault was the connection's. That costs no try."""
        losses = refusals = 0
        while True:
            connection = None if losses else self.pool.take(origin, message)
            if connection is None:
                # A request that was lost twice may be what ends a shared connection, so it gets one of its own.
                connection = await (self.pool.connect if losses > 1 else self.pool.open)(origin, proxy)
            try:
                return await connection.request(message)
            except StaleConnection as stale:
                if not message.mayBeRepeated:
                    raise DownloadError("protocol", str(stale)) from None
                losses += 1
            except Unprocessed as unprocessed:
                refusals += unprocessed.isFruitless
                if refusals > _MOST_REFUSALS:
                    raise DownloadError("protocol", "the server refuses the request") from None
                if refusals == _MOST_REFUSALS:
                    self.pool.fallBack(origin)
                elif unprocessed.isFruitless:
                    await sleep(self._reactor, _FIRST_PAUSE * 2**refusals)


class ExactURL(EncodedURL):
    """A URL that passes through treq as it is. A string would be re-encoded, or refused for its host."""

    def __init__(self, text: str) -> None:
        self._text = text

    def to_uri(self) -> ExactURL:
        return self

    def to_text(self, with_password: bool = False) -> str:
        return self._text


class NoCookies(IndexableCookieJar):
    """An empty cookie jar for treq. The agent keeps the cookies."""

    def __iter__(self) -> Iterator[Cookie]:
        return iter(())

    def add_cookie_header(self, request: object) -> None:
        pass

    def extract_cookies(self, response: object, request: object) -> None:
        pass


@implementer(IBodyProducer)
class _Bytes:
    """A body producer. treq's own would use the global reactor."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.length = len(data)

    def startProducing(self, consumer: IConsumer) -> Deferred[None]:
        consumer.write(self._data)
        return succeed(None)

    def pauseProducing(self) -> None:
        pass

    resumeProducing = stopProducing = pauseProducing


def clientOn(agent: IAgent) -> HTTPClient:
    return HTTPClient(agent, NoCookies(), _Bytes)
