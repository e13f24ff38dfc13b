"""What a crawl may rely on in HTTP/1.1 and in HTTP/2 alike, against nginx and Node."""

import gzip
import hashlib
import tempfile
from pathlib import Path

import pytest
from twisted.internet.defer import CancelledError
from warcio.archiveiterator import ArchiveIterator

from benchmarks.support.nginx import ECHO, NGINX, nginx
from tests.http.test_tls import proxy  # noqa: F401
from tests.support import crawling
from tests.support.http2 import AUTHORITY, CERTIFICATE, node
from tests.support.processes import require
from tests.support.servers import anchors
from walker import HTTPCollector, Settings, WARCOutput
from walker._util.waiting import sleep
from walker.model.visit import Request, Visit

pytestmark = pytest.mark.slow

LARGE = bytes(20_000_000)  # more than the connection's window
LOCATIONS = """
    http2_max_concurrent_streams 8; default_type text/html; client_max_body_size 0; add_header X-Peer $remote_port;
    location = /page { echo_sleep 0.05; echo -n page; }
    location = /echo { return 200 "$request_method|$http_cookie|$http_authorization|$http_x_note"; }
    location = /cookie { add_header Set-Cookie a=1; add_header Set-Cookie b=2; return 302 /echo; }
    location = /large { default_type application/zip; }
    location = /packed { add_header Content-Encoding gzip; }
    location = /silent { echo_sleep 60; }
    location = /drip { echo_duplicate 2048 x; echo_flush; echo_sleep 60; }
    location = /upload { echo_read_request_body; echo -n $content_length; }
"""


@pytest.fixture(scope="module")
def root():
    require(NGINX and ECHO.exists(), "nginx with its echo module")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "index.html").write_text(anchors(*(f"/page?{number}" for number in range(40))))
        Path(folder, "large").write_bytes(LARGE)
        Path(folder, "packed").write_bytes(gzip.compress(b"packed " * 100))
        yield folder


@pytest.fixture(scope="module", params=["nginx", "node"])
def origin(request, root):
    with (
        nginx(root, None, LOCATIONS, CERTIFICATE)
        if request.param == "nginx"
        else node(Path(__file__).with_name("site.js")) as origin
    ):
        yield origin


@pytest.fixture(params=["http/1.1", "h2"])
def protocol(request):
    return request.param


@pytest.fixture
def settings(protocol):
    AUTHORITY.cert_pem.write_to_path("ca.pem")
    return {"caFile": "ca.pem", "http1": protocol != "h2", "retries": 0, "allowLoops": "."}


@pytest.fixture
def crawl(origin, protocol, settings):
    def run(*paths, **more):
        seen = crawling.crawl(*(origin + path for path in paths), **settings | more)
        seen.pages = {path: result.page for path, result in seen.results.items() if result.page}
        if paths[0] in seen.pages:
            assert seen.pages[paths[0]].exchange.protocol == protocol
        return seen

    return run


def collecting(settings, use):
    async def main(reactor):
        collector = HTTPCollector(reactor, Settings(**settings))
        try:
            return await use(reactor, collector)
        finally:
            await collector.close()

    return crawling.onReactor(main)


@pytest.mark.parametrize("perHost", [4, 20])
def test_http2NeedsOneConnectionWhateverTheStreamLimit(crawl, protocol, perHost):
    seen = crawl("/", perHost=perHost, ignoreRobots=True)
    assert [page.body for page in seen.pages.values()][1:] == [b"page"] * 40
    connections = len({page.headers["x-peer"] for page in seen.pages.values()})
    assert connections == 1 if protocol == "h2" else 1 < connections <= perHost


def test_perHostCountsRequests(crawl):
    results = crawl("/", perHost=4).written
    assert max(sum(0 <= at.startedAt - each.startedAt < each.elapsed for each in results) for at in results) == 4


def test_cookiesAndCredentials(crawl):
    headers = {"X-Note": "café", "Connection": "keep-alive", "TE": "gzip"}
    body = crawl("/cookie", auth="a:b", headers=headers).pages["/echo"].body
    # The echo of a credential is replaced by its hash.
    assert body.startswith(b"GET|a=1; b=2|hidden-%s|caf" % hashlib.sha256(b"Basic YTpi").hexdigest()[:12].encode())


def test_aLargeBody(crawl):
    page = crawl("/large", keepBodies=False).pages["/large"]
    assert (page.size, page.digest) == (len(LARGE), hashlib.sha256(LARGE).hexdigest())


def test_theSizeLimitCostsOnePage(crawl):
    seen = crawl("/large", "/", maxSize=100_000)
    assert (seen.records["/large"]["error"], seen.stats.downloaded) == ("too-large", 41)


def test_theDeadlineCostsOnePage(crawl):
    seen = crawl("/silent", "/drip", "/page", timeout=1.5)
    assert [seen.records[path]["error"] for path in ("/silent", "/drip", "/page")] == ["timeout", "timeout", None]
    assert seen.pages["/drip"].size >= 2048


def test_head(crawl):
    page = crawl("/large", headFirst=True).pages["/large"]
    assert (page.status, page.size) == (200, 0)


def test_cancellingFreesTheRequestsPlace(origin, settings, protocol):
    async def use(reactor, collector):
        await collector.collect(Visit(origin + "/page"))
        hanging = [collector.collect(Visit(origin + path)) for path in ["/silent", "/drip"] * 5]
        await sleep(reactor, 0.2)
        for each in hanging:
            each.cancel()
            with pytest.raises(CancelledError):
                await each
        return await collector.collect(Visit(origin + "/page"))

    page = collecting(settings, use)
    assert (page.body, page.exchange.protocol) == (b"page", protocol)


def test_anUploadLargerThanTheWindow(origin, settings):
    visit = Visit(origin + "/upload", request=Request("POST", body=bytes(500_000)))
    assert collecting(settings, lambda reactor, collector: collector.collect(visit)).body == b"500000"


def test_throughAProxy(crawl, proxy):  # noqa: F811
    assert crawl("/", proxy=f"http://user:secret@{proxy}").stats.downloaded == 41
    assert "CONNECT 127.0.0.1" in Path("proxy.log").read_text()


def test_publicOnly(crawl):
    assert "--public-only" in crawl("/page", publicOnly=True).records["/page"]["detail"]


def test_anUntrustedCertificate(crawl):
    assert crawl("/page", caFile=None).records["/page"]["error"] == "tls"


def test_theArchiveIsReadAsHTTP1(crawl, protocol):
    crawl("/packed", plugins=[WARCOutput("out.warc")], auth="a:b")
    with open("out.warc", "rb") as file:
        (found,) = [
            (str(each.http_headers).splitlines()[0], each.rec_headers["WARC-Protocol"], each.content_stream().read())
            for each in ArchiveIterator(file, verify_http=True, check_digests="raise")
            if each.rec_type == "response"
        ]
    assert found == ("HTTP/1.1 200 OK", "h2" if protocol == "h2" else None, b"packed " * 100)
    assert b"YTpi" not in Path("out.warc").read_bytes()


def test_nginxEndingItsConnectionsCostsNoTry(root):
    with nginx(root, "log", LOCATIONS + "keepalive_requests 5;", CERTIFICATE) as origin:
        seen = crawling.crawl(origin + "/", insecure=True, retries=0, perHost=20, allowLoops=".")
    assert [result.page.exchange.protocol for result in seen.written] == ["h2"] * 41
    assert len(Path("log").read_text().split()) == 42
