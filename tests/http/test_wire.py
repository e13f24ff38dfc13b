import gzip
import sys
import zlib
from contextlib import suppress

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from walker.errors import DownloadError
from walker.http.codings import Inflater
from walker.http.wire import ResponseReader

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

OK = b"HTTP/1.1 200 OK\r\n"
LENGTH = b"Content-Length: 4\r\n\r\nbody"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
READABLE = {
    "no colon": OK + b"junk\r\n" + LENGTH,
    "space in a name": OK + b"X Y: z\r\n" + LENGTH,
    "space before the colon": OK + b"Content-Length : 4\r\n\r\nbody",
    "long line": OK + b"X: " + b"y" * 20_000 + b"\r\n" + LENGTH,
    "folded": OK + b"X: a\r\n b\r\n" + LENGTH,
    "blank line first": b"\r\n" + OK + LENGTH,
    "two spaces": b"HTTP/1.1  200  OK\r\n" + LENGTH,
    "no reason, bare LF": b"http/1.1 200\nContent-Length: 4\n\nbody",
    "interim": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + OK + LENGTH,
    "identity": OK + b"Transfer-Encoding: identity\r\n" + LENGTH,
    "length twice": OK + b"Content-Length: 4\r\n" + LENGTH,
    "nonsense length": OK + b"Content-Length: -1\r\n\r\nbody",
    "until close": b"HTTP/1.0 200 OK\r\n\r\nbody",
    "sloppy chunks": CHUNKED + b"2 \r\nbo\r\n2;x=y\ndy\n0\r\nTrailer: x\r\n\r\n",
    "no line after the last chunk": CHUNKED + b"4\r\nbody\r\n0\r\n",
}


def read(data, step):
    reader = ResponseReader()
    body = b"".join(piece for start in range(0, len(data), step) for piece in reader.feed(data[start : start + step]))
    reader.close()
    return reader.head.status, body


@pytest.mark.parametrize("name", READABLE)
@pytest.mark.parametrize("step", [1, 7, 100_000])
def test_readsWhatBrowsersRead(name, step):
    assert read(READABLE[name], step) == (200, b"body")


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"220 mail ready\r\n", "protocol"),
        (b"HTTP/1.1 101 Switching\r\n\r\n", "protocol"),
        (OK + b"Content-Length: 5\r\n" + LENGTH, "protocol"),
        (CHUNKED + b"zz\r\n", "protocol"),
        (OK + LENGTH[:-1], "truncated"),
        (CHUNKED + b"4\r\nbody\r\n", "truncated"),
        (OK + b"Content-Ty", "truncated"),
        (OK + b"A:b\r\n" * 50_000 + b"\r\n", "too-large"),
        (OK + b"A: " + b"b" * 300_000, "too-large"),
    ],
    ids=range(9),
)
def test_refuses(data, error):
    with pytest.raises(DownloadError) as raised:
        read(data, 65536)
    assert raised.value.error == error


@pytest.mark.parametrize(
    ("data", "isReusable"),
    [(OK + LENGTH, True), (OK + LENGTH + b"more", False), (OK + b"Connection: Close\r\n" + LENGTH, False)],
)
def test_aConnectionInDoubtIsNotReused(data, isReusable):
    reader = ResponseReader()
    reader.feed(data)
    assert (reader.isDone, reader.isReusable) == (True, isReusable)


@given(st.sampled_from(list(READABLE.values())), st.integers(0, 90), st.binary(max_size=5), st.integers(1, 50))
def test_damageHasOneOutcomeHoweverTheBytesArrive(data, at, junk, step):
    def outcome(step):
        try:
            return read(data[:at] + junk + data[at + 1 :], step)
        except DownloadError as error:
            return error.error

    assert outcome(step) == outcome(100_000)


TEXT = b"<p>" + b"Some words to compress. " * 100


def inflate(coding, data, step=50, isWhole=True):
    inflater = Inflater(coding, 10**6)
    pieces = [piece for start in range(0, len(data), step) for piece in inflater.feed(data[start : start + step])]
    return b"".join([*pieces, *inflater.finish(isWhole=isWhole)])


@pytest.mark.parametrize(
    ("coding", "data"),
    [
        ("gzip", gzip.compress(TEXT)),
        ("X-GZIP", gzip.compress(TEXT[:99]) + gzip.compress(TEXT[99:]) + b"\n"),
        ("gzip", gzip.compress(TEXT)[:-8]),
        ("deflate", zlib.compress(TEXT)),
        ("deflate", zlib.compress(TEXT)[2:-4]),
        ("br", brotli.compress(TEXT)),
        ("zstd", zstd.compress(TEXT[:99]) + zstd.compress(TEXT[99:])),
        ("gzip, br", brotli.compress(gzip.compress(TEXT))),
        *((coding, TEXT) for coding in ("gzip", "deflate", "br", "zstd", "UTF-8", "identity")),
    ],
    ids=range(14),
)
@pytest.mark.parametrize("step", [1, 50, 100_000])
def test_inflates(coding, data, step):
    assert inflate(coding, data, step) == TEXT


CODERS = {"gzip": gzip.compress, "br": lambda data: brotli.compress(data, quality=1), "zstd": zstd.compress}


@pytest.mark.parametrize("coding", CODERS)
def test_aStreamCutShortIsNoticed(coding):
    with pytest.raises(DownloadError) as raised:
        inflate(coding, CODERS[coding](TEXT)[:-12])
    assert raised.value.error == "truncated"


@pytest.mark.parametrize("coding", CODERS)
def test_aBombComesInSmallPieces(coding):
    sizes = [len(piece) for piece in Inflater(coding, 10**6).feed(CODERS[coding](bytes(30_000_000)))]
    assert sum(sizes) == 30_000_000
    assert max(sizes) < 2_000_000


@pytest.mark.parametrize("coding", ["raw", "zlib", *CODERS])
def test_noCutOfAStreamPassesForTheWhole(coding):
    text = "".join(f'<p>Item {n} of the list <a href="#n{n * 7}">more</a>\n' for n in range(60)).encode()
    coders = {**CODERS, "raw": lambda data: zlib.compress(data, wbits=-15), "zlib": zlib.compress}
    whole = coders[coding](text)
    for cut in range(2, len(whole)):
        with suppress(DownloadError):
            assert inflate(coding if coding in CODERS else "deflate", whole[:cut], 10_000) == text, cut


def test_aFlushedStreamIsWholeOnlyIfHTTPSaysSo():
    packer = zlib.compressobj(wbits=31)
    flushed = packer.compress(TEXT) + packer.flush(zlib.Z_SYNC_FLUSH)
    assert inflate("gzip", flushed) == TEXT
    with pytest.raises(DownloadError, match="stops short"):
        inflate("gzip", flushed, isWhole=False)


@pytest.mark.parametrize(
    ("coding", "data"),
    [
        ("gzip, gzip", gzip.compress(gzip.compress(TEXT) + bytes(10**7))),
        ("gzip", gzip.compress(TEXT) + bytes(2 * 10**6)),
        ("gzip", gzip.compress(b"") * 20_000),
        ("zstd", zstd.compress(b"") * 20_000),
    ],
    ids=["dropped by an inner layer", "trailing", "empty members", "empty frames"],
)
def test_bytesThatGiveNothingAreCountedToo(coding, data):
    with pytest.raises(DownloadError) as raised:
        inflate(coding, data, 10_000)
    assert raised.value.error == "too-large"
