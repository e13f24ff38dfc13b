"""The intermediate certificates that a server left out. Browsers fetch them, so such servers stay as they are."""

from __future__ import annotations

import warnings
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID
from OpenSSL import crypto

from walker.errors import DownloadError
from walker.model import urls

#: OpenSSL's X509_V_ERR codes for a chain that stops short of a trusted certificate.
ISSUER_NOT_FOUND = (2, 20, 21)

_MOST_FETCHED = 3
_MOST_REMEMBERED = 200
_FOR_SERVERS = {ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
_READERS: list[Callable[[bytes], list[x509.Certificate]]] = [
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
    pkcs7.load_pem_pkcs7_certificates,
]


def certificatesIn(data: bytes) -> list[x509.Certificate]:
    """Authorities publish them as DER, PEM or PKCS #7."""
    for read in _READERS:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            return read(data)
    return []


class Issuers:
    """What is fetched is never trusted itself: it only has to link the server's certificate to one that is."""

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
    """Only an http one, since another handshake might need an issuer in its turn."""
    with suppress(Exception):  # there is no such extension, or the certificate cannot be read
        extensions = certificate.to_cryptography().extensions
        for access in extensions.get_extension_for_class(x509.AuthorityInformationAccess).value:
            url = urls.normalize(str(access.access_location.value)) or ""
            if access.access_method == AuthorityInformationAccessOID.CA_ISSUERS and url.startswith("http:"):
                return urls.withoutUserinfo(url)
    return ""


def _mayServe(certificate: x509.Certificate) -> bool:
    """What OpenSSL asks of a chain in a handshake, and not outside one."""
    try:
        usages = (each.value for each in certificate.extensions if isinstance(each.value, x509.ExtendedKeyUsage))
        isWeak = isinstance(certificate.signature_hash_algorithm, hashes.MD5 | hashes.SHA1)
        return not isWeak and all(_FOR_SERVERS.intersection(usage) for usage in usages)
    except Exception:
        return False
