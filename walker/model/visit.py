from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Request:
    """How to ask for a URL, where a plain GET is not what is wanted."""

    method: str = "GET"
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""
    #: Read only this much of the body, and hang up on the rest.
    firstBytes: int | None = None
    #: Read the body only if it is a document that may hold links.
    documentsOnly: bool = False
    #: Keep the body however large it is, whatever ``Settings.keepBodies`` says.
    keepBody: bool = False


GET = Request()


@dataclass(slots=True)
class Visit:
    """
    A queued URL. Treat it as immutable, and use ``dataclasses.replace``.

    `redirects` are the URLs that redirected to this one, first to last, and `firstKind` is the kind of
    the link to the first of them. `failures` counts the tries that have failed so far.
    """

    url: str
    depth: int = 0
    parent: str | None = None
    kind: str = "target"
    redirects: tuple[str, ...] = ()
    firstKind: str | None = None
    failures: int = 0
    request: Request = GET

    @property
    def purpose(self) -> str:
        """What the URL is wanted as: its kind, seen through any redirects."""
        return self.firstKind or self.kind
