"""What walker's own plugins promise, so that the dispatcher can call them less often. These are not public."""

from __future__ import annotations

from walker.interfaces import ILinkFilter, ILinkSkippedHook


class IURLFilter(ILinkFilter):
    """A filter that refuses a link on a page for its URL and kind alone, until the crawl has a new fact."""


class IFirstSkipHook(ILinkSkippedHook):
    """A hook that need not be told again of a URL that is skipped for the same reason."""
