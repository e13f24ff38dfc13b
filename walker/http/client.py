"""treq, with its own handling of URLs, cookies and bodies taken out of the way."""

from __future__ import annotations

from collections.abc import Iterator
from http.cookiejar import Cookie

from hyperlink import EncodedURL
from treq.client import HTTPClient
from treq.cookies import IndexableCookieJar
from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IConsumer
from twisted.web.iweb import IAgent, IBodyProducer
from zope.interface import implementer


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
