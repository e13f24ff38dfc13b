"""A report for each kind of reader. In every one, text from a crawled page stays text."""

from __future__ import annotations

from importlib import import_module

from walker.errors import UsageError
from walker.formats.document import Document


def render(document: Document, format: str) -> str:
    """JSON and CSV are not here, since each report has its own fields."""
    if format not in ("text", "junit", "sarif", "markdown", "html"):
        raise UsageError(f"there is no format {format!r}")
    rendered: str = import_module(f"{__name__}.{format}").render(document)
    return rendered
