"""Zstandard, which is in the standard library from Python 3.14."""

import sys
import threading

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdCompressor, ZstdError, decompress
else:
    from backports.zstd import ZstdCompressor, ZstdError, decompress

__all__ = ["ZstdError", "compress", "decompress"]


class _PerThread(threading.local):
    """Making a compressor takes half as long as compressing a page."""

    def __init__(self) -> None:
        self.compressor = ZstdCompressor(1)


_perThread = _PerThread()


def compress(data: bytes) -> bytes:
    """At the quickest of the usual levels."""
    return _perThread.compressor.compress(data, ZstdCompressor.FLUSH_FRAME)
