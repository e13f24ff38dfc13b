"""The choice of a proxy for each request."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field

from walker.errors import UsageError
from walker.http.credentials import basic
from walker.model import urls
from walker.model.urls import splitsPassword


@dataclass(frozen=True)
class Proxy:
    """The address and credentials of one proxy."""

    hostname: str
    port: int
    headers: tuple[tuple[str, str], ...] = field(repr=False)

    @classmethod
    def parse(cls, text: str, source: str) -> Proxy:
        if splitsPassword(text):
            raise UsageError(f"{source} seems to have a password with /, ? or # in it: write those as %2F, %3F and %23")
        url = urls.normalize(text if "://" in text else "http://" + text)
        if url is None or not url.startswith("http://"):
            raise UsageError(f"{source} must be an HTTP proxy, such as http://proxy.example:3128")
        credentials = urls.credentialsOf(url)
        return cls(*urls.addressOf(url), (("Proxy-Authorization", basic(credentials)),) if credentials else ())


class Proxies:
    """
    The proxy for each URL, from ``--proxy`` or else the environment.

    A proxy given by name is used for both schemes. ``no_proxy`` holds either way, as it does in curl.
    """

    def __init__(self, named: str | None, environment: Mapping[str, str]) -> None:
        self._byScheme: dict[str, Proxy] = {}
        for scheme in ("http", "https"):
            variables = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
            variable = next((name for name in variables if environment.get(name)), None)
            if named:
                self._byScheme[scheme] = Proxy.parse(named, "the proxy")
            elif named is None and variable:
                self._byScheme[scheme] = Proxy.parse(environment[variable], variable)
        exceptions = environment.get("no_proxy") or environment.get("NO_PROXY") or ""
        self._exceptions = exceptions.lower().replace(",", " ").split()

    def of(self, url: str) -> Proxy | None:
        if not self._byScheme:
            return None
        hostname, port = urls.addressOf(url)
        if any(_covers(exception, hostname, port) for exception in self._exceptions):
            return None
        return self._byScheme.get(url.partition(":")[0])


def _covers(exception: str, hostname: str, port: int) -> bool:
    if "/" in exception:
        try:
            return ipaddress.ip_address(hostname) in ipaddress.ip_network(exception, strict=False)
        except ValueError:
            return False
    if exception in ("*", hostname):
        return True
    name = exception.removesuffix(f":{port}").lstrip("*.").strip("[]")
    return hostname == name or (hostname.endswith("." + name) and not urls.isAddress(hostname))
