from __future__ import annotations

from io import BytesIO

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.web.http_headers import Headers as TwistedHeaders
from twisted.web.iweb import IAgent, IBodyProducer, IResponse
from zope.interface import implementer

from walker._util.reactor import IReactor, asReactor
from walker._util.textfiles import readText
from walker.http.codings import ACCEPT_ENCODING
from walker.http.connection import Response, StaleConnection
from walker.http.cookies import CookieJar
from walker.http.pool import Pool
from walker.model import urls
from walker.model.settings import Settings


@implementer(IAgent)
class Agent:
    """
    The agent beneath treq. It sends a URL exactly as it is spelt, keeps the cookies, and reads sloppy answers.

    It has no deadline of its own: cancel the request, or stop its body's transport, and it hangs up.
    """

    def __init__(self, reactor: IReactor, settings: Settings) -> None:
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
    ) -> Response:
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
        head = "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
        message = b"%s %s" % (method, f"{target} HTTP/1.1\r\n{head}\r\n".encode("latin-1")) + body.getvalue()

        # A request that must not be repeated does not risk a stale connection.
        idle = self.pool.takeIdle(origin) if method in (b"GET", b"HEAD") else None
        try:
            response = await idle.request(method, message) if idle else None
        except StaleConnection:
            response = None
        if response is None:
            connection = await self.pool.connect(origin, proxy)
            response = await connection.request(method, message)
        for setCookie in response.head.headers.getAll("set-cookie"):
            self.cookies.receive(url, setCookie)
        response.sent = fields
        return response
