"""What reports need to know of a crawl of a built site's folder."""

from __future__ import annotations

#: Where a folder is taken to be when nobody says. No such host can exist (RFC 2606).
NOWHERE = "http://folder.invalid/"
#: The fact that holds the address at which a folder was crawled.
FOLDER_FACT = "check folder"


def shown(text: str) -> str:
    """Without the address that stands in for a folder's."""
    return text.replace(NOWHERE, "/")


def subjectOf(targets: list[str]) -> str:
    """What a report's heading calls the site."""
    return " ".join(targets[:1]) + (f" and {len(targets) - 1:,} more" if targets[1:] else "")
