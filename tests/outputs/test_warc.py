import gzip

import brotli
import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.http.test_wire import zstd
from tests.support.crawling import crawl
from tests.support.servers import reply, thenHangUp
from walker import WARCOutput

PAGE = b"<p>" + b"Some words to keep. " * 100


def archived(site, **settings):
    crawl(site.url, plugins=[WARCOutput("a.warc")], retries=0, **settings)
    with open("a.warc", "rb") as file:
        return next((each, each.raw_stream.read()) for each in ArchiveIterator(file) if each.rec_type == "response")


@pytest.mark.parametrize(
    ("coding", "body"),
    [("br", brotli.compress(PAGE)), ("zstd", zstd.compress(PAGE)), ("gzip, gzip", gzip.compress(gzip.compress(PAGE)))],
    ids=range(3),
)
def test_aCodingThatReplayToolsLackIsUndone(serve, coding, body):
    record, payload = archived(serve({"/": reply(body, Content_Encoding=coding)}))
    headers = record.http_headers
    assert (payload, headers["Content-Length"], headers["Content-Encoding"]) == (PAGE, str(len(PAGE)), None)
    assert (headers["X-Walker-Content-Encoding"], record.rec_headers["WARC-IP-Address"]) == (coding, "127.0.0.1")


@pytest.mark.parametrize(
    ("route", "why"),
    [
        (thenHangUp(reply(PAGE * 2)[: -len(PAGE)]), "disconnect"),
        (lambda hit: hit.socket.sendall(reply(PAGE * 2)[: -len(PAGE)]) or hit.socket.recv(1), "time"),
        (thenHangUp(reply(PAGE, Content_Length=None)), "length"),
    ],
    ids=range(3),
)
def test_aBodyCutShortKeepsItsBytes(serve, route, why):
    record, payload = archived(serve({"/": route}), timeout=1, maxSize=2000 if why == "length" else 10**6)
    assert (payload, record.rec_headers["WARC-Truncated"]) == (PAGE, why)
