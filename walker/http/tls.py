"""TLS that fails closed, and says why in plain words."""

from __future__ import annotations

import warnings

from OpenSSL import SSL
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


class TLS:
    """One context serves all connections: each costs 11 ms and 1 MB to make."""

    def __init__(self, reactor: IReactor, caFile: str | None, *, insecure: bool) -> None:
        self._reactor = reactor
        self._insecure = insecure
        self._context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        self._context.set_min_proto_version(SSL.TLS1_2_VERSION)
        self._context.set_alpn_protos([b"http/1.1"])
        if not insecure:
            self._context.set_verify(SSL.VERIFY_PEER, _noteComplaint)
            self._context.set_default_verify_paths()
        if caFile:
            try:
                self._context.load_verify_locations(caFile)
            except SSL.Error:
                raise UsageError(f"{caFile} cannot be read as PEM certificates") from None

    async def secure(self, connection: Connection, hostname: str) -> None:
        """Nothing may be sent on `connection` unless this succeeds."""
        handshake = _Handshake(self._context, hostname.rstrip("."))
        try:
            await connection.startTLS(TLSMemoryBIOFactory(handshake, True, Factory(), self._reactor))
        except CancelledError:
            raise
        except Exception as error:
            raise handshake.explain(error) from None
        if not self._insecure:
            assert connection.tls
            handshake.verifyName(connection.tls.getHandle())


@implementer(IOpenSSLClientConnectionCreator)
class _Handshake:
    def __init__(self, context: SSL.Context, hostname: str) -> None:
        self._context = context
        self._hostname = hostname
        self._codes: list[int] = []

    def clientConnectionForTLS(self, tlsProtocol: TLSMemoryBIOProtocol) -> SSL.Connection:
        session = SSL.Connection(self._context, None)
        vars(tlsProtocol)["complaints"] = self._codes  # Twisted makes the protocol the session's app data
        if not urls.isAddress(self._hostname):
            session.set_tlsext_host_name(self._hostname.encode())
        return session

    def explain(self, error: Exception) -> DownloadError:
        if self._codes:
            fallback = f"the certificate is not valid (OpenSSL error {self._codes[0]})"
            return DownloadError("tls", _COMPLAINTS.get(self._codes[0], fallback), lasting=True)
        if isinstance(error, SSL.Error) and error.args and isinstance(error.args[0], list) and error.args[0]:
            return DownloadError("tls", f"the TLS handshake failed: {error.args[0][0][-1]}", lasting=True)
        return HandshakeCut("tls", "the server hung up during the TLS handshake")

    def verifyName(self, session: SSL.Connection) -> None:
        verify = verify_certificate_ip_address if urls.isAddress(self._hostname) else verify_certificate_hostname
        try:
            certificate = session.get_peer_certificate(as_cryptography=True)
            assert certificate is not None
            with warnings.catch_warnings(action="ignore"):
                verify(certificate, self._hostname)
        except Exception:
            # Any exception refuses. Twisted lets a certificate with no names, or an odd one, pass.
            complaint = f"the certificate is for the wrong name: it does not match {self._hostname}"
            raise DownloadError("tls", complaint, lasting=True) from None


def _noteComplaint(session: SSL.Connection, certificate: object, code: int, depth: int, isValid: int) -> bool:
    if not isValid:
        session.get_app_data().complaints.append(code)
    return bool(isValid)
