"""The exceptions that walker raises, and those that a plugin can raise to it."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from walker.model.link import Refusal
    from walker.model.page import Page

__all__ = [
    "AbortCrawl",
    "AddressNotPublic",
    "ConnectionRefused",
    "DownloadError",
    "HandshakeCut",
    "HostDown",
    "HostPaused",
    "LeaseLost",
    "PluginError",
    "ProxyError",
    "RequestRefused",
    "RetryLater",
    "SiteIsDown",
    "StoreError",
    "UsageError",
    "WalkerError",
]


class WalkerError(Exception):
    """The base of walker's exceptions. Its message is one line, fit to show to a user."""


class UsageError(WalkerError, ValueError):
    """A setting, a target or an option is wrong."""


class PluginError(UsageError, TypeError):
    """A plugin cannot be loaded, or does not provide what it declares."""


class AbortCrawl(WalkerError):
    """Raise this from any hook to stop the crawl. ``WalkerSender.run`` then fails with it."""


class RetryLater(WalkerError):
    """
    Raise this from a hook or an output that cannot take a page yet, as when its database is down.

    The page stays unfinished, what it emitted and followed is dropped, and it is fetched again, not sooner than
    `after` seconds from now. If this keeps coming, the crawl backs off, and then stops with its queue kept.
    A hook that has no page (``open``, ``close``, a target or an exhausted hook) is called again in the same way.
    """

    def __init__(self, after: float | None = None) -> None:
        if after is not None and not (isinstance(after, int | float) and 0 <= after < 1e9):
            raise UsageError(f"RetryLater takes a number of seconds, not {after!r}")
        super().__init__("try again later")
        self.after = after


class LeaseLost(AbortCrawl):
    """The lease on a URL has expired. That visit is abandoned without a record, and the crawl goes on."""


class SiteIsDown(AbortCrawl):
    """A stored crawl's one site has stopped answering. Its queue is kept for a later run."""


class StoreError(AbortCrawl):
    """A stored crawl cannot be opened, read or written."""


class DownloadError(WalkerError):
    """
    A request that gave no usable page.

    ``error`` is ``dns``, ``connect``, ``tls``, ``timeout``, ``protocol``, ``truncated``, ``too-large`` or
    ``redirect-loop``, or None for a 4xx or 5xx. ``page`` holds as much of the response as arrived.
    ``lasting`` says that a retry would not help. A cause that needs telling apart has a subclass.
    """

    def __init__(self, error: str | None, detail: str = "", page: Page | None = None, *, lasting: bool = False) -> None:
        super().__init__(detail or error)
        self.error = error
        self.detail = detail
        self.page = page
        self.lasting = lasting or error in ("too-large", "redirect-loop")

    @property
    def cause(self) -> str | None:
        """The name of its subclass, which a store keeps with the result."""
        return next((name for name, each in _CAUSES.items() if isinstance(self, each)), None)


class ConnectionRefused(DownloadError):
    """Nothing listens on the host's port."""


class ProxyError(DownloadError):
    """The proxy cannot be reached, or would not open a tunnel. It says nothing about the host."""


class AddressNotPublic(DownloadError):
    """The host's address is private, and ``publicOnly`` is set."""


class HandshakeCut(DownloadError):
    """The server closed the connection during the TLS handshake, without saying why."""


class HostPaused(DownloadError):
    """No request was made, because the host has asked for a longer pause than a crawl waits for."""


class HostDown(DownloadError):
    """No request was made, because the host has stopped answering."""


class RequestRefused(WalkerError):
    """``fetch`` made no request, because robots.txt or a visit filter forbids it. ``refusal`` says which."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.rule)
        self.refusal = refusal


_CAUSES: dict[str | None, type[DownloadError]] = {
    each.__name__: each
    for each in (ConnectionRefused, ProxyError, AddressNotPublic, HandshakeCut, HostPaused, HostDown)
}


def classOf(cause: str | None) -> type[DownloadError]:
    """The reverse of `DownloadError.cause`."""
    return _CAUSES.get(cause, DownloadError)
