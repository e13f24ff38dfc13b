"""The exceptions that walker raises, and those a plugin raises to be heard."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from walker.model.page import Page

__all__ = [
    "AbortCrawl",
    "DownloadError",
    "LeaseLost",
    "PluginError",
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


class LeaseLost(AbortCrawl):
    """A frontier's lease on a URL ran out. That one visit is abandoned, unreported, and the crawl goes on."""


class SiteIsDown(AbortCrawl):
    """A stored crawl's one site has stopped answering. Its queue is kept for a later run."""


class StoreError(AbortCrawl):
    """A stored crawl cannot be opened, read or written."""


class DownloadError(WalkerError):
    """
    A URL gave no usable page.

    ``error`` is ``dns``, ``connect``, ``tls``, ``timeout``, ``protocol``, ``truncated``, ``too-large`` or
    ``redirect-loop``, or None for a 4xx or 5xx. ``page`` holds as much of the answer as arrived.
    ``lasting`` says that asking again would not help.
    """

    def __init__(self, error: str | None, detail: str = "", page: Page | None = None, *, lasting: bool = False) -> None:
        super().__init__(detail or error)
        self.error = error
        self.detail = detail
        self.page = page
        self.lasting = lasting or error in ("too-large", "redirect-loop")
