"""Decoders for content codings. They work a bounded piece at a time, so a small download cannot fill the memory."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from walker._util import zstd
from walker.errors import DownloadError

ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_PIECE = 256 * 1024
_MOST_CODINGS = 4
_MOST_STREAMS = 10_000  # gzip members or zstd frames, each of which costs a copy of what follows it
_GZIP = b"\x1f\x8b"
_BYTES_TO_TELL = 16


class _Decoder:
    """The decoder of one coding. A body that is wrongly labelled with it passes through unchanged."""

    name = ""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._start = b""
        self._isCoded: bool | None = None
        self._isComplete = False
        self._streams = 1
        self._taken = 0

    @property
    def hasEnded(self) -> bool:
        return self._isComplete and self._streams == 1

    def feed(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for data in pieces:
            # Input is counted too, since a decoder can take any amount of it and give nothing.
            self._taken += len(data)
            if self._taken > self._limit + _PIECE:
                raise tooLarge(self._limit)
            if self._isCoded is None:
                self._start += data
                if len(self._start) < _BYTES_TO_TELL:
                    continue
            yield from self._decode(data)

    def finish(self, isWhole: bool) -> Iterator[bytes]:
        if self._start:
            yield from self._decode(b"")
        if self._isCoded and not (self._isComplete or self._lacksOnlyItsEnding(isWhole)):
            raise DownloadError("truncated", f"the {self.name} body stops short of its end")

    def _decode(self, data: bytes) -> Iterator[bytes]:
        if self._isCoded is None:
            data, self._start = self._start, b""
            self._isCoded = self._begin(data)
        try:
            yield from self._inflate(data) if self._isCoded else (data,)
        except DownloadError:
            raise
        except Exception as error:
            raise DownloadError("protocol", f"the {self.name} body is damaged") from error

    def _countStream(self) -> None:
        self._streams += 1
        if self._streams > _MOST_STREAMS:
            raise DownloadError("too-large", f"the {self.name} body is in over {_MOST_STREAMS:,} parts")

    def _lacksOnlyItsEnding(self, isWhole: bool) -> bool:
        return False

    def _begin(self, start: bytes) -> bool:
        """Whether a body with these first bytes is in this coding."""
        raise NotImplementedError

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        raise NotImplementedError


class _Zlib(_Decoder):
    """gzip, zlib or raw deflate: servers mix up the three."""

    name = "compressed"

    def _begin(self, start: bytes) -> bool:
        self._isGzip = _GZIP.startswith(start[:2])
        isWrapped = self._isGzip or (start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0)
        self._bits = 47 if isWrapped else -15
        self._stream = zlib.decompressobj(self._bits)
        self._tail, self._checksum, self._size = b"", 0, 0
        if isWrapped:
            return True
        try:
            zlib.decompressobj(self._bits).decompress(start[:1024], _PIECE)
        except zlib.error:
            return False
        return not _looksLikeText(start)

    def _lacksOnlyItsEnding(self, isWhole: bool) -> bool:
        """Some servers flush the stream and never close it, or leave off gzip's checksum."""
        trailer = struct.pack("<II", self._checksum, self._size % 2**32)
        # Only gzip checks the trailer. A raw stream might take it for data that happens to end it.
        for start in range(len(trailer)) if self._isGzip else ():
            with suppress(zlib.error):
                trial = self._stream.copy()
                if not trial.decompress(trailer[start:], _PIECE) and trial.eof:
                    return True
        return isWhole and self._tail == b"\0\0\xff\xff"

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        self._tail = (self._tail + data[-4:])[-4:]
        while True:
            if self._stream.eof:
                if not data or not _GZIP.startswith(data[:2]):
                    return  # browsers ignore what trails the stream
                self._countStream()
                self._stream = zlib.decompressobj(self._bits)
            piece = self._stream.decompress(data, _PIECE)
            self._isComplete = self._stream.eof
            self._checksum, self._size = zlib.crc32(piece, self._checksum), self._size + len(piece)
            yield piece
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            if not data and len(piece) < _PIECE:
                return


class _Brotli(_Decoder):
    name = "brotli"

    def _begin(self, start: bytes) -> bool:
        import brotli

        self._stream = brotli.Decompressor()
        return not _looksLikeText(start)

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        while not self._isComplete:
            piece = self._stream.process(data, output_buffer_limit=_PIECE)
            data, self._isComplete = b"", self._stream.is_finished()
            if not piece and self._stream.can_accept_more_data():
                return
            yield piece


class _Zstd(_Decoder):
    name = "zstd"

    def _begin(self, start: bytes) -> bool:
        self._stream = zstd.ZstdDecompressor()
        return b"\x28\xb5\x2f\xfd".startswith(start[:4]) or start[1:4] == b"\x2a\x4d\x18"

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        while data or not (self._stream.eof or self._stream.needs_input):
            if self._stream.eof:
                self._countStream()
                self._stream = type(self._stream)()  # each reads one frame
            yield self._stream.decompress(data, _PIECE)
            self._isComplete = self._stream.eof
            data = self._stream.unused_data if self._stream.eof else b""


_DECODERS: dict[str, type[_Decoder]] = {"gzip": _Zlib, "x-gzip": _Zlib, "deflate": _Zlib, "br": _Brotli, "zstd": _Zstd}


def _looksLikeText(start: bytes) -> bool:
    opening = start[:16].removeprefix(b"\xef\xbb\xbf")
    return len(opening) >= 8 and opening.isascii() and b" ".join(opening.split()).decode().isprintable()


def tooLarge(limit: int) -> DownloadError:
    return DownloadError("too-large", f"the body is over the limit of {limit:,} bytes")


class Inflater:
    """
    The decoders for a Content-Encoding header. Like a browser, it ignores an unknown coding such as ``UTF-8``.

    It raises once any layer has taken in much more than `limit` bytes. The caller counts what comes out.
    """

    def __init__(self, contentEncoding: str, limit: int) -> None:
        names = [name.strip() for name in contentEncoding.lower().split(",")]
        self._decoders = [_DECODERS[name](limit) for name in reversed(names) if name in _DECODERS]
        if len(self._decoders) > _MOST_CODINGS:
            raise DownloadError("protocol", f"the body is compressed over {_MOST_CODINGS} times", lasting=True)

    @property
    def hasEnded(self) -> bool:
        """Whether the body is one compressed stream whose end has come, so that nothing can be missing."""
        return any(decoder.hasEnded for decoder in self._decoders)

    def feed(self, data: bytes) -> Iterable[bytes]:
        pieces: Iterable[bytes] = (data,)
        for decoder in self._decoders:
            pieces = decoder.feed(pieces)
        return pieces

    def finish(self, *, isWhole: bool = True) -> Iterable[bytes]:
        """The last pieces. Raises if a stream was cut short. `isWhole` says that HTTP marked the body's end."""
        pieces: Iterable[bytes] = ()
        for decoder in self._decoders:
            pieces = chain(decoder.feed(pieces), decoder.finish(isWhole))
        return pieces
