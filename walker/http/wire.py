"""
An HTTP/1 response parser, as forgiving as a browser.

Twisted's parser and llhttp both refuse responses that browsers show, such as one with a header that has no
colon. Leniency is safe here because a connection that has shown any doubt about where a message ends is
never used again.

A reader moves through its states as bytes are fed to it::

    head ─┬─▶ counted ────────────────────────────────────────────┬─▶ done
          ├─▶ chunk size ◀─▶ chunk ··· chunk size 0 ─▶ trailers ──┤
          └─▶ until close ────────────────────────────────────────┘
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sized
from dataclasses import dataclass

from walker.errors import DownloadError
from walker.model.headers import Headers

MAX_HEAD_SIZE = 256 * 1024  # as in Chromium
MAX_HEADERS = 1000
_MAX_LINE = 16 * 1024
_MAX_INTERIM_RESPONSES = 20
_JUNK_BEFORE_STATUS = 8

_BLANK_LINE = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(r"HTTP(?:/(\d)(?:\.(\d))?)?[ \t]+(\d{3})(?!\d)[ \t]*([^\r\n]*)", re.IGNORECASE | re.ASCII)
_FIELD = re.compile(r"\n([!#$%&'*+.^_`|~0-9A-Za-z-]+)[ \t]*:[ \t]*((?:[^\r\n]*[^\r\n \t])?)")
_FOLD = re.compile(r"\r?\n[ \t]+")
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9a-fA-F]{1,16})[ \t]*(?:;.*)?")


@dataclass(slots=True)
class Message:
    """A request, as a connection sends it."""

    method: str
    target: str
    fields: dict[str, str]
    body: bytes = b""

    @property
    def mayBeRepeated(self) -> bool:
        return self.method in ("GET", "HEAD")

    def asHTTP1(self) -> bytes:
        head = "".join([f"{name}: {value}\r\n" for name, value in self.fields.items()])
        return f"{self.method} {self.target} HTTP/1.1\r\n{head}\r\n".encode("latin-1") + self.body


@dataclass(slots=True)
class Head:
    """A response's status line and headers."""

    version: tuple[int, int]
    status: int
    phrase: str
    headers: Headers
    #: The body's length as sent, where the head gives it.
    length: int | None = None


class ResponseReader:
    """The parser of one response. Feed it bytes. It raises `DownloadError` for what cannot be read."""

    def __init__(self, method: bytes = b"GET") -> None:
        self._method = method
        # Not bound to the reader, which would then be a cycle for the garbage collector to find.
        self._state: Callable[[ResponseReader, bytes, int, list[bytes]], int] = ResponseReader._readHead
        self._unread = b""
        self._remaining = 0
        self._interim = 0
        self.head: Head | None = None
        self.isStarted = False
        self.isDone = False
        self.isReusable = False

    @property
    def endsByClosing(self) -> bool:
        """Whether nothing marks the body's end, so that one that is cut short looks whole."""
        return self._state is ResponseReader._readUntilClose

    def feed(self, data: bytes) -> list[bytes]:
        """The pieces of the body in `data`."""
        self.isStarted = True
        data, position = self._unread + data, 0
        body: list[bytes] = []
        while position < len(data) and not self.isDone:
            reached = self._state(self, data, position, body)
            if reached == position:
                break
            position = reached
        self._unread = data[position:]
        if self.isDone and self._unread:
            self.isReusable = False
        return body

    def close(self, *, cleanly: bool = True) -> None:
        """The server has hung up. Raises unless that is how the response ends."""
        self.isReusable = False
        if self.head is None and self._unread.endswith(b"\n"):
            self.feed(b"\r\n")  # a bare redirect often lacks its blank line
        if self.head is None:
            if self.isStarted:
                raise DownloadError("truncated", "the connection closed in the middle of the headers")
            raise DownloadError("protocol", "the server closed the connection without answering")
        mayEndHere = (ResponseReader._readTrailers, *([ResponseReader._readUntilClose] if cleanly else []))
        if not self.isDone and self._state not in mayEndHere:
            raise DownloadError("truncated", "the connection closed before the end of the body")
        self.isDone = True

    def _readHead(self, data: bytes, start: int, body: list[bytes]) -> int:
        begin = start
        if not data.startswith(b"HTTP", start):
            opening = data[start : start + _JUNK_BEFORE_STATUS + 4]
            if (offset := opening.upper().find(b"HTTP")) >= 0:
                begin += offset
            elif len(opening) < _JUNK_BEFORE_STATUS + 4:
                return start
            else:
                raise _notHTTP(data[start:])
        end = _BLANK_LINE.search(data, begin)
        if (end.start() if end else len(data)) - begin > MAX_HEAD_SIZE:
            raise DownloadError("too-large", f"the headers are over {MAX_HEAD_SIZE // 1024} KiB")
        if end is None:
            return start
        head = _parseHead(data[begin : end.start()])
        if head.status == 101 or self._interim > _MAX_INTERIM_RESPONSES:
            raise DownloadError("protocol", f"the server answered {head.status} and no more", lasting=True)
        if head.status < 200:
            self._interim += 1
        else:
            self._startBody(head)
        return end.end()

    def _startBody(self, head: Head) -> None:
        connection = head.headers.get("connection", "").lower()
        self.isReusable = "close" not in connection if head.version >= (1, 1) else "keep-alive" in connection
        isTunnel = self._method == b"CONNECT" and head.status < 300
        if isTunnel or self._method == b"HEAD" or head.status in (204, 304):
            head.length = 0
        elif "chunked" in head.headers.get("transfer-encoding", "").lower():
            self._state = ResponseReader._readChunkSize
        elif (length := contentLength(head.headers)) is not None:
            head.length = self._remaining = length
            self._state = ResponseReader._readCounted
        else:
            self._state, self.isReusable = ResponseReader._readUntilClose, False
        self.head = head
        self.isDone = head.length == 0

    def _readUntilClose(self, data: bytes, start: int, body: list[bytes]) -> int:
        body.append(data[start:])
        return len(data)

    def _readCounted(self, data: bytes, start: int, body: list[bytes]) -> int:
        end = self._takeRemaining(data, start, body)
        self.isDone = not self._remaining
        return end

    def _readChunk(self, data: bytes, start: int, body: list[bytes]) -> int:
        end = self._takeRemaining(data, start, body)
        if not self._remaining:
            self._state = ResponseReader._readChunkSize
        return end

    def _takeRemaining(self, data: bytes, start: int, body: list[bytes]) -> int:
        body.append(data[start : start + self._remaining])
        self._remaining -= len(body[-1])
        return start + len(body[-1])

    def _readChunkSize(self, data: bytes, start: int, body: list[bytes]) -> int:
        line, end = _lineAt(data, start)
        if line:
            if not (size := _CHUNK_SIZE.fullmatch(line)):
                raise DownloadError("protocol", "the body's chunked encoding is broken")
            self._remaining = int(size[1], 16)
            self._state = ResponseReader._readChunk if self._remaining else ResponseReader._readTrailers
        return end

    def _readTrailers(self, data: bytes, start: int, body: list[bytes]) -> int:
        line, end = _lineAt(data, start)
        self.isDone = end > start and not line
        return end


def _lineAt(data: bytes, start: int) -> tuple[bytes, int]:
    """The line at `start` and where the next begins, which is `start` itself if the line is not whole yet."""
    end = data.find(b"\n", start)
    if end >= 0:
        return data[start:end].rstrip(b"\r"), end + 1
    if len(data) - start > _MAX_LINE:
        raise DownloadError("protocol", "the body's chunked encoding is broken")
    return b"", start


def _notHTTP(data: bytes) -> DownloadError:
    return DownloadError("protocol", f"the answer is not HTTP: it starts with {data[:30]!r}", lasting=True)


def _parseHead(block: bytes) -> Head:
    text = block.decode("latin-1")
    line = _STATUS_LINE.match(text)
    if line is None or line[3] < "100":
        raise _notHTTP(block)
    if "\n " in text or "\n\t" in text:
        text = _FOLD.sub(" ", text)
    fields = _FIELD.findall(text)
    checkCount(fields)
    return Head((int(line[1] or 1), int(line[2] or 0)), int(line[3]), line[4], Headers(fields))


def checkCount(fields: Sized) -> None:
    if len(fields) > MAX_HEADERS:
        raise DownloadError("too-large", f"there are over {MAX_HEADERS} headers")


def contentLength(headers: Headers) -> int | None:
    values = {value.strip() for value in headers.get("content-length", "").split(",")}
    if len(values) > 1:
        raise DownloadError("protocol", "the Content-Length headers disagree", lasting=True)
    value = values.pop()
    return int(value) if value.isascii() and value.isdigit() and len(value) < 20 else None
