"""One connection to a server. It carries one HTTP/1 response at a time, unless it is handed over to HTTP/2."""

from __future__ import annotations

import typing
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from twisted.internet.defer import Deferred, succeed
from twisted.internet.error import ConnectionDone
from twisted.internet.interfaces import IHandshakeListener, IProtocol, ITransport
from twisted.internet.protocol import Protocol, connectionDone
from twisted.protocols.tls import TLSMemoryBIOFactory, TLSMemoryBIOProtocol
from twisted.python.failure import Failure
from twisted.web.client import ResponseDone
from twisted.web.http import PotentialDataLoss
from twisted.web.http_headers import Headers as TwistedHeaders
from twisted.web.iweb import UNKNOWN_LENGTH, IResponse
from zope.interface import implementer

from walker._util.waiting import Waiters, isStillWanted
from walker.errors import DownloadError
from walker.http.wire import Head, Message, ResponseReader

DONE = Failure(ResponseDone())
_CLOSED = Failure(PotentialDataLoss())
_LONGEST_GREETING = 2**16


class Peer(NamedTuple):
    """The fields of an `Exchange` that describe the server."""

    address: str | None = None
    certificateExpires: float | None = None
    protocol: str = "http/1.1"


class StaleConnection(Exception):
    """The connection failed before any answer, and probably not because of this request."""


class Unprocessed(Exception):
    """The server has not acted on the request. It `isFruitless` if the server is serving no other either."""

    def __init__(self, *, isFruitless: bool = False) -> None:
        self.isFruitless = isFruitless


class _Carrier(typing.Protocol):
    """The connection or the stream on which a response arrives."""

    def abort(self) -> None: ...


@implementer(IResponse)
class AgentResponse:
    """
    A response whose headers are in `head`.

    `headers` is left empty, so that treq's layers above find no cookie to store and no gzip to inflate
    without bound. It is also the transport of the protocol that reads its body.
    """

    request = previousResponse = None

    def __init__(self, head: Head, source: _Carrier, peer: Peer) -> None:
        self.head = head
        self.version = (b"HTTP", *head.version)
        self.code = head.status
        self.phrase = head.phrase.encode("latin-1")
        self.headers = TwistedHeaders()
        self.length = UNKNOWN_LENGTH if head.length is None else head.length
        #: The headers of the request.
        self.sent: dict[str, str] = {}
        self.peer = peer
        self.source: _Carrier | None = source
        self._reader: IProtocol | None = None
        self._early: list[bytes] = []
        self._ending: Failure | None = None

    def setPreviousResponse(self, response: IResponse) -> None:
        self.previousResponse = response

    def deliverBody(self, protocol: IProtocol) -> None:
        self._reader = protocol
        protocol.makeConnection(cast(ITransport, self))
        self.bodyReceived(self._early)
        self._early = []
        if self._ending:
            self.bodyEnded(self._ending)

    def bodyReceived(self, pieces: list[bytes]) -> None:
        if self._reader is None:
            self._early += pieces
        elif pieces:
            self._reader.dataReceived(pieces[0] if len(pieces) == 1 else b"".join(pieces))

    def bodyEnded(self, ending: Failure) -> None:
        self._ending, self.source = ending, None
        reader, self._reader = self._reader, None
        if reader:
            reader.connectionLost(ending)

    def stopProducing(self) -> None:
        if self.source:
            self.source.abort()

    loseConnection = stopProducing


@implementer(IHandshakeListener)
class Connection(Protocol):
    """
    An HTTP/1.1 connection. `onIdle` is called when it could carry another request, and `onClosed` when it never will.
    """

    transport: Any

    def __init__(self, onIdle: Callable[[Connection], None], onClosed: Callable[[Connection], None]) -> None:
        self._onIdle = onIdle
        self._onClosed = onClosed
        self._reader: ResponseReader | None = None
        self._answer: Deferred[AgentResponse] | None = None
        self._response: AgentResponse | None = None
        self._handshake: Deferred[None] | None = None
        self._whenClosed: Waiters[None] = Waiters()
        self._isAborted = self._isClosed = self._hasQueued = False
        #: Where its requests go, once it is ready to carry them.
        self.origin: str | None = None
        self.isUsed = self.isHTTP2 = False
        self._successor: IProtocol | None = None
        self._greeting = b""
        self.peer = Peer()
        self.tls: TLSMemoryBIOProtocol | None = None
        self.onMade: Callable[[Connection], None] | None = None

    def connectionMade(self) -> None:
        self.transport.setTcpNoDelay(True)
        onMade, self.onMade = self.onMade, None
        if onMade:
            onMade(self)

    def request(self, message: Message) -> Deferred[AgentResponse]:
        self._reader = ResponseReader(message.method.encode())
        answer = self._answer = Deferred(self._cancel)
        if self._isClosed:
            self._fail(DownloadError("protocol", "the server closed the connection without answering"))
        elif not isStillWanted.get()():
            self.abort()
            self._fail(DownloadError("protocol", "the request was withdrawn"))
        else:
            self.send(message.asHTTP1())
        return answer

    def startTLS(self, factory: TLSMemoryBIOFactory) -> Deferred[None]:
        """Start a handshake. The transport's own ``startTLS`` would buffer each write on the global reactor."""
        handshake = self._handshake = Deferred(self._cancel)
        self.tls = self.transport.protocol = TLSMemoryBIOProtocol(factory, self, False)
        self.tls.makeConnection(self.transport)
        return handshake

    def handshakeCompleted(self) -> None:
        assert self.tls is not None
        self.isHTTP2 = self.tls.negotiatedProtocol == b"h2"
        handshake, self._handshake = self._handshake, None
        if handshake:
            handshake.callback(None)

    def handOver(self, successor: IProtocol) -> None:
        """Pass on all that arrives, and what has arrived while the certificate was being checked."""
        self._successor = successor
        if self._isClosed:
            successor.connectionLost(connectionDone)
        elif self._greeting:
            successor.dataReceived(self._greeting)

    def markIdle(self) -> None:
        self._onIdle(self)

    def abort(self) -> None:
        """Close at once. A polite close would wait for ever on a peer that has stopped reading."""
        if not (self._isAborted or self._isClosed):
            self._isAborted = True
            self._reader = None
            self.origin = None
            self.transport.abortConnection()

    def whenClosed(self) -> Deferred[None]:
        return succeed(None) if self._isClosed else self._whenClosed.wait()

    def dataReceived(self, data: bytes) -> None:
        reader = self._reader
        if reader is None:
            if self._successor:
                self._successor.dataReceived(data)
            elif self.isHTTP2 and len(self._greeting) < _LONGEST_GREETING:
                self._greeting += data
            else:
                self.abort()  # whatever this is, it answers no request
            return
        try:
            pieces = reader.feed(data)
        except DownloadError as error:
            self.abort()
            self._fail(error)
        else:
            self._advance(reader, pieces)

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._isClosed = True
        self._onClosed(self)
        handshake, reader, self._handshake = self._handshake, self._reader, None
        if handshake:
            handshake.errback(reason)
        elif self._successor:
            self._successor.connectionLost(reason)
        elif reader is not None and self.isUsed and not reader.isStarted:
            self._fail(StaleConnection())
        elif reader is not None:
            try:
                # Many TLS servers hang up without a goodbye, so only a plain reset is a sign of loss.
                reader.close(cleanly=self.tls is not None or isinstance(reason.value, ConnectionDone))
            except DownloadError as error:
                self._fail(error)
            else:
                self._advance(reader, [])
        self._whenClosed.fire(None)

    def send(self, message: bytes) -> None:
        """Write straight to the socket where nothing can be queued ahead, which spares a turn of the reactor."""
        if self.tls is not None:
            self.tls.write(message)
            return
        sent = 0 if self._hasQueued else self.transport.writeSomeData(message)
        if sent != len(message):
            self._hasQueued = True
            self.transport.write(message[sent:] if isinstance(sent, int) else message)

    def _advance(self, reader: ResponseReader, pieces: list[bytes]) -> None:
        if reader.head is None:
            return
        if reader.head.status == 408 and self.isUsed and self._answer:
            self.abort()
            self._fail(StaleConnection())
            return
        answer, self._answer = self._answer, None
        response = self._response = self._response or AgentResponse(reader.head, self, self.peer)
        if not reader.isDone:
            response.bodyReceived(pieces)
        else:
            # Free the connection first: whoever hears of the response may want it at once.
            self._reader = self._response = response.source = None
            self.isUsed = True
            if self.origin and reader.isReusable:
                self._onIdle(self)
            elif self.origin:
                self.abort()
            response.bodyReceived(pieces)
            response.bodyEnded(_CLOSED if reader.endsByClosing else DONE)
        if answer:
            answer.callback(response)

    def _fail(self, error: Exception) -> None:
        answer, response = self._answer, self._response
        self._reader = self._answer = self._response = None
        if answer:
            answer.errback(error)
        elif response:
            response.bodyEnded(Failure(error))

    def _cancel(self, _: object) -> None:
        self._answer = self._handshake = None
        self.abort()
