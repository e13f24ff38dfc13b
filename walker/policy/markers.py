"""What walker's own plugins tell the engine beyond the public interfaces. These are not public."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping, Sequence

from zope.interface import Attribute

from walker._util.jsontext import JSON
from walker.interfaces import ICollector, ILinkFilter, ILinkSkippedHook, IOutput
from walker.model.page import Page
from walker.model.visit import Visit


class IURLFilter(ILinkFilter):
    """A filter that refuses a link on a page for its URL and kind alone, until the crawl has a new fact."""


class IFirstSkipHook(ILinkSkippedHook):
    """A hook that need not be told again of a URL that is skipped for the same reason."""


class IReadsParts(IOutput):
    """An output that says what it reads of every page, so that a parser process can work that out."""

    parts: Sequence[str] = Attribute("The names of some parts of a `Document`.")


class IBrowser(ICollector):
    """A wrapper's collector that runs pages' scripts. Hash routes are then pages, and a login goes through it."""

    options: Mapping[str, JSON] = Attribute("Those that decide which pages are found. A store resumes with no others.")

    def signIn(page: Page, values: Mapping[str, str]) -> Awaitable[Visit | None]:
        """Type `values` into a page's form. Returns the request that submits it, or None if a script has sent it."""
