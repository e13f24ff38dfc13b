"""TLS, directly and through a real proxy."""

import shutil
import ssl
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
import trustme

from benchmarks.support.nginx import freePort, waitForPort
from tests.http.test_collector import StubResolver
from tests.support.crawling import crawl
from tests.support.processes import require
from tests.support.servers import anchors
from walker.errors import UsageError
from walker.http.proxies import Proxies

AUTHORITY = trustme.CA()


@pytest.fixture
def bundle(tmp_path):
    """The authority comes second, since Twisted would trust only the first."""
    file = tmp_path / "bundle.pem"
    file.write_bytes(trustme.CA().cert_pem.bytes() + AUTHORITY.cert_pem.bytes())
    return str(file)


@pytest.fixture
def serveTLS(serve):
    def start(certificate):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
        return serve({"/": anchors("a", "b"), "*": ""}, tls=context)

    return start


def test_crawlsOverOneKeptConnection(serveTLS, bundle):
    site = serveTLS(AUTHORITY.issue_cert("127.0.0.1"))
    assert crawl(site.url, caFile=bundle, perHost=1).stats.downloaded == 3
    assert site.connections == 1


def test_aTrailingDotIsTheSameName(serveTLS, bundle):
    site = serveTLS(AUTHORITY.issue_cert("*.site.test"))
    resolver = StubResolver({"www.site.test.": ["127.0.0.1"]})
    assert crawl(f"https://www.site.test.:{site.port}/", caFile=bundle, resolver=resolver).stats.downloaded == 3


@pytest.mark.parametrize(
    ("certificate", "words"),
    [
        (AUTHORITY.issue_cert("127.0.0.1", not_before=datetime(2001, 1, 1), not_after=datetime(2002, 1, 1)), "expired"),
        (trustme.CA().issue_cert("127.0.0.1"), "unknown issuer"),
        (AUTHORITY.issue_cert("other.test"), "wrong name"),
        (AUTHORITY.issue_cert("someone@other.test", common_name="other.test"), "wrong name"),
        (AUTHORITY.issue_cert("*.test", "other.test"), "wrong name"),
    ],
    ids=["expired", "unknown", "other name", "no host name", "invalid pattern"],
)
def test_failsClosedAndSaysWhy(serveTLS, bundle, certificate, words):
    site = serveTLS(certificate)
    record = crawl(site.url, caFile=bundle, auth="user:secret").records["/"]
    assert record["error"] == "tls"
    assert words in record["detail"]
    assert (site.hits, site.connections) == ([], 1)
    assert crawl(site.url, insecure=True).stats.downloaded == 3


def test_aBadBundleIsAUsageError():
    Path("bad.pem").write_text("not a certificate")
    with pytest.raises(UsageError, match=r"bad\.pem"):
        crawl("https://127.0.0.1:1/", caFile="bad.pem")


@pytest.fixture
def proxy(tmp_path):
    program, port = require(shutil.which("tinyproxy"), "tinyproxy"), freePort()
    Path("proxy.conf").write_text(f"Port {port}\nListen 127.0.0.1\nBasicAuth user secret\nLogLevel Connect\n")
    with open("proxy.log", "w") as log, subprocess.Popen([program, "-d", "-c", "proxy.conf"], stdout=log) as process:
        try:
            waitForPort(port)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def test_httpGoesThroughTheProxy(serve, proxy):
    site = serve({"/": anchors("a"), "/a": ""})
    assert crawl(site.url, proxy=f"http://user:secret@{proxy}").stats.downloaded == 2
    assert "tinyproxy" in site.hit("/a").headers["via"]


def test_httpsIsTunnelledUnread(serveTLS, bundle, proxy, monkeypatch):
    site = serveTLS(AUTHORITY.issue_cert("127.0.0.1"))
    monkeypatch.setenv("HTTPS_PROXY", f"user:secret@{proxy}")
    assert crawl(site.url, caFile=bundle).stats.downloaded == 3
    assert not {"via", "proxy-authorization"} & site.hit("/a").headers.keys()
    assert f"CONNECT 127.0.0.1:{site.port}" in Path("proxy.log").read_text()
    assert "unknown issuer" in crawl(site.url).records["/"]["detail"]

    monkeypatch.setenv("HTTPS_PROXY", f"user:wrong@{proxy}")
    assert "the proxy refused" in crawl(site.url, caFile=bundle).records["/"]["detail"]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert crawl(site.url, caFile=bundle).stats.downloaded == 3


@pytest.mark.parametrize(
    ("exceptions", "url", "isProxied"),
    [
        ("a.test, .b.test", "http://www.b.test/", False),
        ("b.test", "http://ab.test/", True),
        ("b.test:81", "http://b.test/", True),
        ("b.test:81", "http://b.test:81/", False),
        ("127.0.0.0/8", "http://127.0.0.2/", False),
        ("::1", "http://[::1]:81/", False),
        ("*", "http://b.test/", False),
    ],
)
def test_noProxy(exceptions, url, isProxied):
    assert bool(Proxies(None, {"http_proxy": "proxy.test:3128", "no_proxy": exceptions}).of(url)) == isProxied
