"""The formats of reports. In every one, text from a crawled page stays text."""

from __future__ import annotations

from walker.errors import UsageError
from walker.formats.ci import asJUnit, asSARIF
from walker.formats.html import asHTML
from walker.formats.listing import Listing, asText
from walker.formats.markdown import asMarkdown

_FORMATS = {"text": asText, "junit": asJUnit, "sarif": asSARIF, "markdown": asMarkdown, "html": asHTML}


def render(listing: Listing, format: str) -> str:
    """JSON and CSV are not here, since each report has its own fields."""
    if format not in _FORMATS:
        raise UsageError(f"there is no format {format!r}")
    return _FORMATS[format](listing)
