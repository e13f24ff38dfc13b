"""TLS, directly and through a real proxy."""

import platform
import shutil
import ssl
import subprocess
from datetime import datetime
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
import trustme
import wassima
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs7
from OpenSSL import SSL

from benchmarks.support.nginx import freePort, waitForPort
from tests.http.test_collector import StubResolver
from tests.support.crawling import crawl
from tests.support.processes import require
from tests.support.servers import anchors, reply
from walker.errors import UsageError
from walker.http.proxies import Proxies
from walker.http.tls import TLS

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


def certify(name, issuer=None, *extensions):
    """A certificate and its key. One named leaf is for 127.0.0.1, and any other is an authority's."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    signer = issuer[0].subject if issuer else subject
    made = x509.CertificateBuilder(signer, subject, key.public_key(), 1, datetime(2020, 1, 1), datetime(2120, 1, 1))
    own = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    for extension in (own if name == "leaf" else x509.BasicConstraints(True, None), *extensions):
        made = made.add_extension(extension, False)
    return made.sign(issuer[1] if issuer else key, hashes.SHA256()), key


def issuerAt(url):
    method = x509.AuthorityInformationAccessOID.CA_ISSUERS
    return x509.AuthorityInformationAccess([x509.AccessDescription(method, x509.UniformResourceIdentifier(url))])


def serveLeaf(serve, certificate, key):
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    Path("leaf.pem").write_bytes(certificate.public_bytes(Encoding.PEM) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("leaf.pem")
    return serve({"/": reply(anchors("a", "b"), Connection="close"), "*": ""}, tls=context)


def test_missingIntermediatesAreFetchedOnce(serve):
    issuers, root = serve({}), certify("root")
    upper = certify("upper", root)
    lower = certify("lower", upper, issuerAt(issuers.url + "upper.p7c"))
    issuers.routes["/upper.p7c"] = reply(pkcs7.serialize_certificates([upper[0]], Encoding.DER))
    issuers.routes["/lower.cer"] = reply(lower[0].public_bytes(Encoding.DER))
    site = serveLeaf(serve, *certify("leaf", lower, issuerAt(issuers.url + "lower.cer")))
    Path("root.pem").write_bytes(root[0].public_bytes(Encoding.PEM))
    seen = crawl(site.url, caFile="root.pem", auth="user:secret")
    assert (seen.stats.downloaded, issuers.paths) == (3, ["/lower.cer", "/upper.p7c"])
    assert "authorization" not in issuers.hits[0].headers
    assert seen.results["/"].page.exchange.certificateExpires == 4733510400


@pytest.mark.parametrize("fault", ["other root", "its own root", "not for servers", "constrained", "junk", "gone"])
def test_whatIsFetchedIsNotTrustedForThat(serve, fault):
    elsewhere = x509.NameConstraints([x509.IPAddress(ip_network("10.0.0.0/8"))], None)
    issuers, root = serve({}), certify("root", None, *[elsewhere] * (fault == "constrained"))
    signer = {"other root": certify("root"), "its own root": None}.get(fault, root)
    forMail = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION])
    middle = certify("middle", signer, issuerAt(issuers.url), *[forMail] * (fault == "not for servers"))
    issuers.routes["/"] = {"junk": "junk", "gone": reply(status=404)}.get(
        fault, reply(middle[0].public_bytes(Encoding.DER))
    )
    site = serveLeaf(serve, *certify("leaf", middle, issuerAt(issuers.url)))
    Path("root.pem").write_bytes(root[0].public_bytes(Encoding.PEM))
    assert crawl(site.url, caFile="root.pem").records["/"]["error"] == "tls"
    assert (site.hits, issuers.paths) == ([], ["/"])


@pytest.mark.parametrize("encoding", [Encoding.PEM, Encoding.DER])
def test_anIntermediateMayBeTheFileToTrust(serve, encoding):
    middle = certify("middle", certify("root"))
    Path("middle.crt").write_bytes(middle[0].public_bytes(encoding))
    assert crawl(serveLeaf(serve, *certify("leaf", middle)).url, caFile="middle.crt").stats.downloaded == 3


@pytest.mark.parametrize("system", ["Darwin", "Windows"])
def test_theSystemsOwnRootsAreTrusted(serve, monkeypatch, system):
    root = certify("root")
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(wassima, "root_der_certificates", lambda: [b"junk", root[0].public_bytes(Encoding.DER)])
    assert crawl(serveLeaf(serve, *certify("leaf", root)).url).stats.downloaded == 3


def test_aServerWithoutSecureRenegotiationIsAnswered():
    """OpenSSL cannot play such a server, so this is only its hello: TLS 1.2, ECDHE, and no extension."""
    session = SSL.Connection(TLS(None, None, None, insecure=True)._context, None)
    session.set_connect_state()
    hello = b"\3\3" + bytes(32) + b"\0\xc0\x2f\0"
    for data in (b"", b"\x16\3\3\0\x2a\2\0\0\x26" + hello):
        if data:
            session.bio_write(data)
        with pytest.raises(SSL.WantReadError):
            session.do_handshake()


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
