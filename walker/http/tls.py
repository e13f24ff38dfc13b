"""
TLS that fails closed, and says why in plain words. It reads ``caFile`` and ``insecure``.

Many servers leave out an intermediate certificate, because browsers fetch it for them. So does `Issuers`.
"""

from __future__ import annotations

import platform
import warnings
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID
from OpenSSL import SSL, crypto
from service_identity.cryptography import verify_certificate_hostname, verify_certificate_ip_address
from twisted.internet.defer import CancelledError
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator
from twisted.internet.protocol import Factory
from twisted.protocols.tls import TLSMemoryBIOFactory, TLSMemoryBIOProtocol
from zope.interface import implementer

from walker._util.reactor import IReactor
from walker.errors import DownloadError, HandshakeCut, UsageError
from walker.http.connection import Connection
from walker.model import urls

# By OpenSSL's X509_V_ERR codes.
_UNKNOWN_ISSUER = "the certificate has an unknown issuer, or the server left out an intermediate one"
_COMPLAINTS = {
    2: _UNKNOWN_ISSUER,
    9: "the certificate is not valid yet",
    10: "the certificate has expired",
    18: "the certificate is self-signed, so its issuer is unknown",
    19: "the certificate has an unknown issuer",
    20: _UNKNOWN_ISSUER,
    21: _UNKNOWN_ISSUER,
    23: "the certificate has been revoked",
}

#: OpenSSL's X509_V_ERR codes for a chain that stops short of a trusted certificate.
ISSUER_NOT_FOUND = (2, 20, 21)

#: What OpenSSL's versions make of an answer in plain HTTP.
_NOT_TLS = ("wrong version number", "packet length too long", "record layer failure")

_MOST_FETCHED = 3
_MOST_REMEMBERED = 200
_FOR_SERVERS = {ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
_READERS: list[Callable[[bytes], list[x509.Certificate]]] = [
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
    pkcs7.load_pem_pkcs7_certificates,
]


class TLS:
    """
    A crawl's TLS settings. All connections share one context, since each costs 11 ms and 1 MB to make.

    `download` fetches an intermediate certificate that a server has left out.
    """

    def __init__(
        self, reactor: IReactor, caFile: str | None, download: Callable[[str], Awaitable[bytes]], *, insecure: bool
    ) -> None:
        self._reactor = reactor
        self._insecure = insecure
        self._context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        self._context.set_min_proto_version(SSL.TLS1_2_VERSION)
        # As browsers do: take a server without RFC 5746, and offer no DHE, whose keys are often too short.
        self._context.set_options(SSL.OP_LEGACY_SERVER_CONNECT)
        self._context.set_cipher_list(b"DEFAULT:!kDHE")
        trusted = self._context.get_cert_store()
        assert trusted is not None
        if not insecure:
            self._context.set_verify(SSL.VERIFY_PEER, _noteComplaint)
            self._context.set_default_verify_paths()
            for root in _rootsOutsideOpenSSL():
                with suppress(crypto.Error):
                    trusted.add_cert(crypto.load_certificate(crypto.FILETYPE_ASN1, root))
        if caFile:
            self._trust(caFile, trusted)
        self._issuers = Issuers(trusted, download)

    async def secure(self, connection: Connection, hostname: str, *, offerHTTP2: bool) -> float | None:
        """Start TLS and verify the server, before anything is sent. Returns the certificate's expiry."""
        handshake = _Handshake(
            self._context, hostname.rstrip("."), [b"h2", b"http/1.1"] if offerHTTP2 else [b"http/1.1"]
        )
        try:
            await connection.startTLS(TLSMemoryBIOFactory(handshake, True, Factory(), self._reactor))
        except CancelledError:
            raise
        except Exception as error:
            raise handshake.explain(error) from None
        if self._insecure:
            return None
        assert connection.tls
        session = connection.tls.getHandle()
        expires = handshake.verifyName(session)
        if handshake.codes and (code := await self._issuers.complete(session.get_peer_cert_chain())):
            raise _refusal(code)
        return expires

    def _trust(self, caFile: str, trusted: crypto.X509Store) -> None:
        trusted.set_flags(crypto.X509StoreFlags.PARTIAL_CHAIN)  # what the user names need not be a root
        try:
            self._context.load_verify_locations(caFile)
        except SSL.Error:
            try:
                certificates = certificatesIn(Path(caFile).read_bytes())
            except OSError as error:
                raise UsageError(f"cannot read {caFile}: {error.strerror}") from None
            if not certificates:
                raise UsageError(f"{caFile} cannot be read as PEM, DER or PKCS #7 certificates") from None
            for certificate in certificates:
                trusted.add_cert(crypto.X509.from_cryptography(certificate))


def _rootsOutsideOpenSSL() -> list[bytes]:
    """The root certificates that macOS and Windows keep where OpenSSL does not look."""
    if platform.system() == "Linux":
        return []
    import wassima

    return wassima.root_der_certificates()


def _refusal(code: int) -> DownloadError:
    fallback = f"the certificate is not valid (OpenSSL error {code})"
    return DownloadError("tls", _COMPLAINTS.get(code, fallback), lasting=True)


@implementer(IOpenSSLClientConnectionCreator)
class _Handshake:
    """One handshake's name and protocols, and what went wrong in it."""

    def __init__(self, context: SSL.Context, hostname: str, protocols: list[bytes]) -> None:
        self._context = context
        self._hostname = hostname
        self._protocols = protocols
        #: What OpenSSL has found wrong with the chain.
        self.codes: list[int] = []

    def clientConnectionForTLS(self, tlsProtocol: TLSMemoryBIOProtocol) -> SSL.Connection:
        session = SSL.Connection(self._context, None)
        session.set_alpn_protos(self._protocols)
        vars(session)["complaints"] = self.codes  # not its app data, which some versions of Twisted take
        if not urls.isAddress(self._hostname):
            session.set_tlsext_host_name(self._hostname.encode())
        return session

    def explain(self, error: Exception) -> DownloadError:
        if self.codes and self.codes[-1] not in ISSUER_NOT_FOUND:
            return _refusal(self.codes[-1])
        if isinstance(error, SSL.Error) and error.args and isinstance(error.args[0], list) and error.args[0]:
            reason = error.args[0][0][-1]
            if reason in _NOT_TLS:
                return DownloadError("tls", "the server does not speak TLS on this port: try http://", lasting=True)
            return DownloadError("tls", f"the TLS handshake failed: {reason}", lasting=True)
        return HandshakeCut("tls", "the server hung up during the TLS handshake")

    def verifyName(self, session: SSL.Connection) -> float:
        verify = verify_certificate_ip_address if urls.isAddress(self._hostname) else verify_certificate_hostname
        try:
            certificate = session.get_peer_certificate(as_cryptography=True)
            assert certificate is not None
            with warnings.catch_warnings(action="ignore"):
                verify(certificate, self._hostname)
            return certificate.not_valid_after_utc.timestamp()
        except Exception:
            # Any exception refuses. Twisted lets a certificate with no names, or an odd one, pass.
            complaint = f"the certificate is for the wrong name: it does not match {self._hostname}"
            raise DownloadError("tls", complaint, lasting=True) from None


def _noteComplaint(session: SSL.Connection, certificate: object, code: int, depth: int, isValid: int) -> bool:
    if not isValid:
        vars(session)["complaints"].append(code)
    # A missing issuer is looked for once the handshake is over, and before anything is sent.
    return bool(isValid) or code in ISSUER_NOT_FOUND


def certificatesIn(data: bytes) -> list[x509.Certificate]:
    """The certificates in a DER, PEM or PKCS #7 file, or none if it is no such file."""
    for read in _READERS:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            return read(data)
    return []


class Issuers:
    """
    A cache of the intermediate certificates that servers left out.

    What is fetched is never trusted itself: it only has to link the server's certificate to one that is.
    """

    def __init__(self, trusted: crypto.X509Store, download: Callable[[str], Awaitable[bytes]]) -> None:
        self._trusted = trusted
        self._download = download
        self._known: dict[str, list[x509.Certificate]] = {}

    async def complete(self, sent: list[crypto.X509]) -> int:
        """0 if the chain is valid with its missing issuers, and otherwise OpenSSL's code for what is wrong."""
        chain = list(sent)
        while True:
            try:
                verified = crypto.X509StoreContext(self._trusted, chain[0], chain[1:]).get_verified_chain()
            except crypto.X509StoreContextError as error:
                code: int = error.errors[0]
                if code not in ISSUER_NOT_FOUND or not (issuers := await self._issuersOf(error.certificate)):
                    return code
                if len(chain) >= len(sent) + _MOST_FETCHED * len(issuers):
                    return code
                chain += map(crypto.X509.from_cryptography, issuers)
            else:
                return 0 if all(_mayServe(each.to_cryptography()) for each in verified[:-1]) else ISSUER_NOT_FOUND[0]

    async def _issuersOf(self, certificate: crypto.X509) -> list[x509.Certificate]:
        url = _issuerURL(certificate)
        if url and url not in self._known:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            with suppress(DownloadError):
                self._known[url] = certificatesIn(await self._download(url))
        return self._known.get(url, [])


def _issuerURL(certificate: crypto.X509) -> str:
    """Where the certificate's issuer is published. Only over http, since a handshake might need an issuer too."""
    with suppress(Exception):  # there is no such extension, or the certificate cannot be read
        extensions = certificate.to_cryptography().extensions
        for access in extensions.get_extension_for_class(x509.AuthorityInformationAccess).value:
            url = urls.normalize(str(access.access_location.value)) or ""
            if access.access_method == AuthorityInformationAccessOID.CA_ISSUERS and url.startswith("http:"):
                return urls.withoutUserinfo(url)
    return ""


def _mayServe(certificate: x509.Certificate) -> bool:
    """Whether a certificate may be in a server's chain. OpenSSL checks that only during a handshake."""
    try:
        usages = (each.value for each in certificate.extensions if isinstance(each.value, x509.ExtendedKeyUsage))
        isWeak = isinstance(certificate.signature_hash_algorithm, hashes.MD5 | hashes.SHA1)
        return not isWeak and all(_FOR_SERVERS.intersection(usage) for usage in usages)
    except Exception:
        return False
