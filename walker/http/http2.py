"""
HTTP/2 on a connection that has negotiated it: many requests at once, each on a stream.

A connection takes requests until the server sends GOAWAY or walker falls back to HTTP/1.1. It then *drains*: open
streams go on, requests that wait are handed back as `Unprocessed`, and it closes after its last stream.

``h2`` is fed one frame at a time, for two reasons. It refuses every frame after a GOAWAY, although the server still
owes answers, so that frame is read here. And when it raises, it drops the events of all that it was given.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable
from http import HTTPStatus

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes, Settings
from hpack import Decoder, HeaderTuple
from twisted.internet.defer import Deferred
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure

from walker._util.reactor import IReactor
from walker._util.waiting import Timer, isStillWanted
from walker.errors import DownloadError
from walker.http.connection import DONE, AgentResponse, Connection, StaleConnection, Unprocessed
from walker.http.wire import MAX_HEAD_SIZE, Head, Message, checkCount, contentLength
from walker.model.headers import Headers

# A body is consumed as it comes, so a window bounds only what is in transit, and what a cancelled stream wastes.
_STREAM_WINDOW = 2**21
_CONNECTION_WINDOW = 2**24
_FRAME_HEADER = 9
_LARGEST_FRAME = 2**14
_DATA, _GOAWAY = 0, 7
_MOST_STREAMS = 2**15  # h2 remembers each
_MOST_IDLE_FRAMES = 1000
# Node gives the first to every new stream while a large body is being sent on another.
_FAULTS_OF_HTTP2 = (ErrorCodes.ENHANCE_YOUR_CALM, ErrorCodes.PROTOCOL_ERROR, ErrorCodes.FLOW_CONTROL_ERROR)

_CONFIGURATION = H2Configuration(
    validate_outbound_headers=False, validate_inbound_headers=False, normalize_inbound_headers=False
)
_SETTINGS: dict[SettingCodes, int] = {
    SettingCodes.ENABLE_PUSH: 0,
    SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW,
    SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_SIZE,
}
_NAME = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_LINE_BREAKS = bytes.maketrans(b"\r\n\0", b"   ")
_STATUS = re.compile(rb"[2-9]\d\d")
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class _HeaderDecoder(Decoder):
    """Keeps the latest header block, and shows ``h2`` only the status. A wrong length would end the connection."""

    fields: list[HeaderTuple]

    def decode(self, data: bytes, raw: bool = False) -> list[HeaderTuple]:
        self.fields = list(super().decode(data, raw))
        return [field for field in self.fields if field[0] == b":status"]


class _Stream:
    """One request and its response."""

    def __init__(self, message: Message, onAbort: Callable[[_Stream], None]) -> None:
        self.message = message
        self.unsent = memoryview(message.body)
        self.isStillWanted = isStillWanted.get()
        self.answer: Deferred[AgentResponse] | None = Deferred(lambda _: self.abort())
        self.response: AgentResponse | None = None
        self.id = self.size = 0
        self.sentAt = 0.0
        self._onAbort = onAbort

    def abort(self) -> None:
        self._onAbort(self)
        self.answer = self.response = None

    def end(self, outcome: Failure) -> None:
        answer, response, self.answer, self.response = self.answer, self.response, None, None
        if response:
            response.bodyEnded(outcome)
        elif answer:
            answer.errback(outcome)


class HTTP2Connection(Protocol):
    """
    The streams of one connection.

    `onVerdict` is told whether the origin's HTTP/2 works. It does not if the server breaks the protocol, or fails
    before it `isProven` by an answer, here or on an earlier connection. Its settings may take `greetingTimeout`.
    """

    def __init__(
        self,
        reactor: IReactor,
        connection: Connection,
        greetingTimeout: float,
        onVerdict: Callable[[bool], None],
        *,
        isProven: bool,
    ) -> None:
        self.connection = connection
        self._now = reactor.seconds
        self._onVerdict = onVerdict
        self._h2 = H2Connection(_CONFIGURATION)
        self._h2.local_settings = Settings(initial_values=_SETTINGS)
        self._h2.decoder = self._decoder = _HeaderDecoder(MAX_HEAD_SIZE)
        self._unread = b""
        self._streams: dict[int, _Stream] = {}
        self._waiting: deque[_Stream] = deque()
        self._limit = 1  # until the server has stated its own
        self._idleFrames = 0
        self._isDraining = False
        self._heardAt = self._now()
        self._isProven = isProven
        self._greeting = Timer(reactor, lambda: self._break("the server did not start HTTP/2"))
        self._greeting.set(greetingTimeout)
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_CONNECTION_WINDOW)

    @property
    def isAvailable(self) -> bool:
        return not self._isDraining and self.connection.origin is not None

    @property
    def idleFor(self) -> float:
        return 0.0 if self._streams else self._now() - self._heardAt

    def request(self, message: Message) -> Deferred[AgentResponse]:
        stream = _Stream(message, self._cancel)
        answer = stream.answer
        assert answer is not None
        self._waiting.append(stream)
        self._advance()
        return answer

    def drain(self) -> None:
        self._isDraining = True
        self._advance()

    def dataReceived(self, data: bytes) -> None:
        self._heardAt = self._now()
        data, start = self._unread + data, 0
        while len(data) - start >= _FRAME_HEADER and self.connection.origin:
            length = int.from_bytes(data[start : start + 3])
            end = start + _FRAME_HEADER + length
            if length > _LARGEST_FRAME:
                return self._break("the answer is not HTTP/2")
            if end > len(data):
                break
            self._receive(data[start:end])
            start = end
        self._unread = data[start:]
        return self._advance()

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._fallBackIfUnproven()
        self._close("the server closed the connection without answering")

    def _receive(self, frame: bytes) -> None:
        kind = frame[3]
        self._idleFrames += kind != _DATA or len(frame) == _FRAME_HEADER
        if self._idleFrames > _MOST_IDLE_FRAMES:
            return self._break("the server sends HTTP/2 frames without end, and no answer")
        if kind == _GOAWAY:
            return self._goAway(int.from_bytes(frame[9:13]) & 0x7FFFFFFF, int.from_bytes(frame[13:17]))
        try:
            happened = self._h2.receive_data(frame)
        except (H2Error, ValueError, AssertionError) as error:
            return self._break(f"the server's HTTP/2 is broken: {error}")
        for event in happened:
            if isinstance(event, events.DataReceived):
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            if isinstance(event, events.RemoteSettingsChanged):
                self._greeting.set(None)
                self._limit = self._h2.remote_settings.max_concurrent_streams
            elif stream := self._streams.get(getattr(event, "stream_id", 0)):
                try:
                    self._handle(stream, event)
                except DownloadError as error:
                    self._reset(stream)
                    stream.end(Failure(error))
        return None

    def _handle(self, stream: _Stream, event: events.Event) -> None:
        response = stream.response
        if isinstance(event, events.ResponseReceived):
            self._answer(stream, _headOf(self._decoder.fields, stream.message.method))
        elif isinstance(event, events.StreamReset):
            self._wasReset(stream, event.error_code)
        elif isinstance(event, events.DataReceived) and response and event.data:
            self._idleFrames = 0
            length = response.head.length
            data = event.data if length is None else event.data[: length - stream.size]
            stream.size += len(data)
            response.bodyReceived([data])
        elif isinstance(event, events.StreamEnded):
            if response is None or stream.size < (response.head.length or 0):
                raise DownloadError("truncated", "the stream ended before the end of the body")
            self._reset(stream) if stream.unsent else self._streams.pop(stream.id)
            stream.end(DONE)

    def _answer(self, stream: _Stream, head: Head) -> None:
        if not self._isProven:
            self._onVerdict(True)
        self._isProven = self.connection.isUsed = True
        self._idleFrames = 0
        self._limit = min(self._limit + 1, self._h2.remote_settings.max_concurrent_streams)
        answer, stream.answer = stream.answer, None
        stream.response = AgentResponse(head, stream, self.connection.peer)
        if answer:
            answer.callback(stream.response)

    def _wasReset(self, stream: _Stream, code: int) -> None:
        del self._streams[stream.id]
        if response := stream.response:
            cut = DownloadError("truncated", f"the server reset the stream before the end of the body ({_name(code)})")
            stream.end(DONE if stream.size == response.head.length else Failure(cut))
        elif code == ErrorCodes.REFUSED_STREAM:
            self._limit = max(1, len(self._streams))
            stream.end(Failure(Unprocessed(isFruitless=not self._streams)))
        elif code == ErrorCodes.HTTP_1_1_REQUIRED:
            self._fallBack()
            stream.end(Failure(Unprocessed()))
        else:
            self._fallBackIfUnproven()
            complaint = f"the server reset the stream ({_name(code)})"
            isOfThePage = self._isProven and code not in _FAULTS_OF_HTTP2
            stream.end(Failure(DownloadError("protocol", complaint) if isOfThePage else StaleConnection(complaint)))

    def _goAway(self, lastID: int, code: int) -> None:
        self._isDraining = True
        if code != ErrorCodes.NO_ERROR:
            self._fallBack()
        for stream in [each for each in self._streams.values() if each.id > lastID and each.answer]:
            self._streams.pop(stream.id, None)
            stream.end(Failure(Unprocessed(isFruitless=not lastID)))
        if code != ErrorCodes.NO_ERROR:
            self._close(f"the server ended the connection ({_name(code)})")

    def _advance(self) -> None:
        """Send whatever may now be sent, and give the connection up if it has nothing to do."""
        if self._waiting and not (self._limit or self._streams or self._isDraining):
            self._fallBack()
        while self._waiting and (not self.isAvailable or len(self._streams) < self._limit):
            stream = self._waiting.popleft()
            if not self.isAvailable:
                stream.end(Failure(Unprocessed(isFruitless=not self.connection.isUsed and not self._streams)))
            elif stream.isStillWanted():
                self._open(stream)
            else:
                stream.end(Failure(DownloadError("protocol", "the request was withdrawn")))
        if self.connection.origin is None:
            return
        for stream in self._streams.values():
            if stream.unsent:
                self._upload(stream)
        if data := self._h2.data_to_send():
            self.connection.send(data)
        if not self._streams:
            self.connection.abort() if self._isDraining else self.connection.markIdle()

    def _open(self, stream: _Stream) -> None:
        message = stream.message
        fields = {":method": message.method, ":scheme": "https", ":authority": "", ":path": message.target}
        for name, value in message.fields.items():
            if name != "TE":  # h2 itself leaves out the other headers that belong to an HTTP/1 connection
                fields[":authority" if name == "Host" else name] = value
        stream.id, stream.sentAt = self._h2.get_next_available_stream_id(), self._now()
        self._streams[stream.id] = stream
        encoded = [(name.encode(), value.encode("latin-1")) for name, value in fields.items()]
        self._h2.send_headers(stream.id, encoded, end_stream=not stream.unsent)
        self._isDraining = stream.id > 2 * _MOST_STREAMS

    def _upload(self, stream: _Stream) -> None:
        while (size := min(len(stream.unsent), self._h2.local_flow_control_window(stream.id), _LARGEST_FRAME)) > 0:
            piece, stream.unsent = stream.unsent[:size], stream.unsent[size:]
            self._h2.send_data(stream.id, bytes(piece), end_stream=not stream.unsent)
            self._idleFrames = 0

    def _cancel(self, stream: _Stream) -> None:
        if stream in self._waiting:
            self._waiting.remove(stream)
        elif stream.id in self._streams:
            self._reset(stream)
            self._fallBackIfUnproven()
            # A connection that has been silent for most of this while may be dead, and a retry must not depend on it.
            self._isDraining |= stream.response is None and self._heardAt <= (stream.sentAt + self._now()) / 2
            self._advance()

    def _reset(self, stream: _Stream) -> None:
        self._streams.pop(stream.id, None)
        if (state := self._h2.streams.get(stream.id)) and state.open:
            self._h2.reset_stream(stream.id, ErrorCodes.CANCEL)

    def _fallBackIfUnproven(self) -> None:
        if not self._isProven:
            self._fallBack()

    def _fallBack(self) -> None:
        self._isDraining = True
        self._onVerdict(False)

    def _break(self, complaint: str) -> None:
        self._fallBack()
        self._close(complaint)

    def _close(self, complaint: str) -> None:
        self._isDraining = True
        self._greeting.set(None)
        self.connection.abort()
        streams, self._streams = self._streams, {}
        for stream in streams.values():
            cut = DownloadError("truncated", "the connection closed before the end of the body")
            stream.end(Failure(cut if stream.response else StaleConnection(complaint)))
        self._advance()


def _headOf(block: list[HeaderTuple], method: str) -> Head:
    """A header block as a `Head`. A field that HTTP/1.1 cannot carry is dropped or mended, for archives."""
    checkCount(block)
    if not block or block[0][0] != b":status" or not _STATUS.fullmatch(block[0][1]):
        raise DownloadError("protocol", "the answer has no valid status", lasting=True)
    status = int(block[0][1])
    headers = Headers(
        [
            (name.decode(), value.translate(_LINE_BREAKS).strip().decode("latin-1"))
            for name, value in block
            if _NAME.fullmatch(name)
        ]
    )
    length = 0 if method == "HEAD" or status in (204, 304) else contentLength(headers)
    return Head((2, 0), status, _PHRASES.get(status, ""), headers, length)


def _name(code: int) -> str:
    return next((each.name for each in ErrorCodes if each == code), f"error {code}")
