"""Zstandard, which is in the standard library from Python 3.14."""

import sys
import threading

if sys.version_info >= (3, 14):
    from compression.zstd import CompressionParameter, ZstdCompressor, ZstdDecompressor, ZstdDict, ZstdError, decompress
else:
    from backports.zstd import CompressionParameter, ZstdCompressor, ZstdDecompressor, ZstdDict, ZstdError, decompress

__all__ = ["ZstdDecompressor", "ZstdError", "applyPatch", "compress", "decompress", "makePatch"]


class _PerThread(threading.local):
    """A compressor for each thread, since making one takes half as long as compressing a page."""

    def __init__(self) -> None:
        self.compressor = ZstdCompressor(1)


_perThread = _PerThread()


def compress(data: bytes) -> bytes:
    """Compress at level 1, the quickest of the usual ones."""
    return _perThread.compressor.compress(data, ZstdCompressor.FLUSH_FRAME)


def makePatch(base: bytes, data: bytes) -> bytes:
    """`data`, compressed so that what it shares with `base` costs next to nothing. `base` has at least 8 bytes."""
    bits = (len(base) + len(data)).bit_length()
    options: dict[int, int] = {
        CompressionParameter.window_log: min(max(bits, 10), 27),
        CompressionParameter.enable_long_distance_matching: bits > 19,
        CompressionParameter.checksum_flag: True,  # or the wrong base would silently give the wrong data
    }
    compressor = ZstdCompressor(options=options, zstd_dict=ZstdDict(base, is_raw=True).as_prefix)
    return compressor.compress(data, ZstdCompressor.FLUSH_FRAME)


def applyPatch(base: bytes, patch: bytes) -> bytes:
    return decompress(patch, ZstdDict(base, is_raw=True).as_prefix)
