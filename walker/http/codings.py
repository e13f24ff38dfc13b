"""Undoes content codings a bounded piece at a time, so that a small download cannot fill the memory."""

from __future__ import annotations

import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from walker.errors import DownloadError

ACCEPT_ENCODING = "gzip, deflate, br, zstd"

_PIECE = 256 * 1024
_MOST_CODINGS = 4
_BYTES_TO_TELL = 16


class _Decoder:
    """A body that is labelled with a coding but plainly is not in it passes through as it is."""

    name = ""

    def __init__(self) -> None:
        self._start = b""
        self._isCoded: bool | None = None
        self._isComplete = False

    def feed(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for data in pieces:
            if self._isCoded is None:
                self._start += data
                if len(self._start) < _BYTES_TO_TELL:
                    continue
            yield from self._decode(data)

    def finish(self) -> Iterator[bytes]:
        if self._start:
            yield from self._decode(b"")
        if self._isCoded and not (self._isComplete or self._lacksOnlyItsEnding()):
            raise DownloadError("truncated", f"the {self.name} body stops short of its end")

    def _decode(self, data: bytes) -> Iterator[bytes]:
        if self._isCoded is None:
            data, self._start = self._start, b""
            self._isCoded = self._begin(data)
        try:
            yield from self._inflate(data) if self._isCoded else (data,)
        except Exception as error:
            raise DownloadError("protocol", f"the {self.name} body is damaged") from error

    def _lacksOnlyItsEnding(self) -> bool:
        return False

    def _begin(self, start: bytes) -> bool:
        """Whether the body that starts so is in this coding."""
        raise NotImplementedError

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        raise NotImplementedError


class _Zlib(_Decoder):
    """gzip, zlib or raw deflate: servers mix up the three."""

    name = "compressed"

    def _begin(self, start: bytes) -> bool:
        isWrapped = start.startswith(b"\x1f\x8b") or (start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0)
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

    def _lacksOnlyItsEnding(self) -> bool:
        """Some servers flush the stream and never close it, or leave off gzip's checksum."""
        trailer = struct.pack("<II", self._checksum, self._size % 2**32)
        for start in range(len(trailer)):
            with suppress(zlib.error):
                trial = self._stream.copy()
                if not trial.decompress(trailer[start:], _PIECE) and trial.eof:
                    return True
        return self._tail == b"\0\0\xff\xff"

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        self._tail = (self._tail + data[-4:])[-4:]
        while True:
            if self._stream.eof:
                if not data or not b"\x1f\x8b".startswith(data[:2]):
                    return  # browsers ignore what trails the stream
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
        if sys.version_info >= (3, 14):
            from compression.zstd import ZstdDecompressor
        else:
            from backports.zstd import ZstdDecompressor

        self._stream = ZstdDecompressor()
        return start.startswith(b"\x28\xb5\x2f\xfd") or start[1:4] == b"\x2a\x4d\x18"

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        while data or not (self._stream.eof or self._stream.needs_input):
            if self._stream.eof:
                self._stream = type(self._stream)()  # each reads one frame
            yield self._stream.decompress(data, _PIECE)
            self._isComplete = self._stream.eof
            data = self._stream.unused_data if self._stream.eof else b""


_DECODERS: dict[str, type[_Decoder]] = {"gzip": _Zlib, "x-gzip": _Zlib, "deflate": _Zlib, "br": _Brotli, "zstd": _Zstd}


def _looksLikeText(start: bytes) -> bool:
    opening = start[:16].removeprefix(b"\xef\xbb\xbf")
    return len(opening) >= 8 and opening.isascii() and b" ".join(opening.split()).decode().isprintable()


class Inflater:
    """Undoes every known coding in a Content-Encoding header. Browsers ignore the unknown, such as ``UTF-8``."""

    def __init__(self, contentEncoding: str) -> None:
        names = [name.strip() for name in contentEncoding.lower().split(",")]
        self._decoders = [_DECODERS[name]() for name in reversed(names) if name in _DECODERS]
        if len(self._decoders) > _MOST_CODINGS:
            raise DownloadError("protocol", f"the body is compressed over {_MOST_CODINGS} times", lasting=True)

    def feed(self, data: bytes) -> Iterable[bytes]:
        pieces: Iterable[bytes] = (data,)
        for decoder in self._decoders:
            pieces = decoder.feed(pieces)
        return pieces

    def finish(self) -> Iterable[bytes]:
        """What was held back. Raises if a stream was cut short."""
        pieces: Iterable[bytes] = ()
        for decoder in self._decoders:
            pieces = chain(decoder.feed(pieces), decoder.finish())
        return pieces
