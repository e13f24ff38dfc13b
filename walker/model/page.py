from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from walker._util.lazy import lazy
from walker.errors import DownloadError
from walker.markup import charset, media
from walker.markup.reading import Reading, anchorsOf, read, titleOf
from walker.markup.tree import Element, parseHTML
from walker.model import urls
from walker.model.headers import Headers
from walker.model.link import Link, Links
from walker.model.visit import Visit

REDIRECTS = frozenset({301, 302, 303, 307, 308})

_NO_LINKS = Links.of(())
_RAW_BYTE = re.compile("[\x80-\xff]")
_DIRECTIVES_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


class Page:
    """
    A response. What is worked out from it is worked out on first use, and may be set instead.

    `body` is inflated. `extra` is where a collector or a parser leaves whatever it likes for the hooks.
    """

    def __init__(
        self,
        url: str,
        status: int = 200,
        headers: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        body: bytes | str = b"",
        depth: int = 0,
        parent: str | None = None,
        links: Iterable[Link] = (),
        extra: dict[str, Any] | None = None,
    ) -> None:
        self.url = url
        self.status = status
        self.headers = headers if isinstance(headers, Headers) else Headers(headers)
        if isinstance(body, str):
            body, self.encoding = body.encode(errors="replace"), charset.UTF8
        self.body = body
        self.size = len(body)
        self.depth = depth
        self.parent = parent
        self.links = Links.of(links) if links or isinstance(links, Links) else _NO_LINKS
        self.extra = {} if extra is None else extra

    def __repr__(self) -> str:
        return f"<Page {self.status} {self.url}>"

    @lazy
    def visit(self) -> Visit:
        """The queued URL that this page answers."""
        return Visit(self.url, self.depth, self.parent, "link" if self.parent else "target")

    @lazy
    def contentType(self) -> str | None:
        """The media type without its parameters, sniffed if the server named none."""
        return media.declaredType(self.headers.get("content-type", "")) or media.sniffType(self.body)

    @property
    def isHTML(self) -> bool:
        return self.contentType in media.HTML

    @lazy
    def encoding(self) -> str:
        return charset.detectEncoding(self.body, self.headers.get("content-type", ""), html=self.isHTML)

    @lazy
    def source(self) -> str:
        """The body as text, markup and all."""
        return charset.decode(self.body, self.encoding)

    @lazy
    def utf8(self) -> bytes:
        return charset.toUTF8(self.body, self.encoding)

    @lazy
    def document(self) -> Element | None:
        """The root of the lxml tree, or None if the page is not HTML."""
        return parseHTML(self.utf8) if self.isHTML else None

    @lazy
    def title(self) -> str | None:
        return None if self.document is None else titleOf(self.document)

    @lazy
    def reading(self) -> Reading:
        """`text`, with its headings, anchors and navigation marked."""
        if self.document is not None:
            return read(self.document)
        return Reading(self.source if self.contentType == "text/plain" else "", [])

    @property
    def text(self) -> str:
        """What a reader sees, one block a line."""
        return self.reading.text

    @lazy
    def anchors(self) -> frozenset[str]:
        """What a fragment can name: every ``id``, and the ``name`` of every ``a``."""
        return frozenset() if self.document is None else anchorsOf(self.document)

    @lazy
    def digest(self) -> str:
        """The SHA-256 of the body, in hex. It is known even where the body was not kept."""
        return hashlib.sha256(self.body).hexdigest()

    @lazy
    def location(self) -> str | None:
        """Where a redirect leads, absolute and with its fragment."""
        if self.status not in REDIRECTS or "location" not in self.headers:
            return None
        return urls.join(self.url, escapeRawBytes(self.headers.getAll("location")[0]))

    @lazy
    def robotsTags(self) -> list[tuple[str, str]]:
        """Each robots directive in the headers and meta tags, with the robot that it is meant for."""
        tags = []
        for value in self.headers.getAll("x-robots-tag"):
            robot, colon, rest = value.lower().partition(":")
            addressed = colon and "," not in robot and robot.strip() not in _DIRECTIVES_WITH_VALUES
            tags.append((robot.strip(), rest) if addressed else ("robots", value))
        if self.document is not None:
            named = (meta for meta in self.document.iter("meta") if "name" in meta.attrib)
            tags += [(meta.get("name", "").strip().lower(), meta.get("content", "")) for meta in named]
        return [
            (robot, word)
            for robot, content in tags
            for word in content.lower().replace(",", " ").replace(";", " ").split()
            if word in ("nofollow", "noindex", "none")
        ]

    def forbids(self, directive: str, robot: str) -> bool:
        """Whether the page tells `robot` ``nofollow`` or ``noindex``."""
        return any(whom in ("robots", robot.lower()) and word in (directive, "none") for whom, word in self.robotsTags)


def escapeRawBytes(value: str) -> str:
    """A header's URL with its non-ASCII bytes percent-encoded, as browsers send them back."""
    return _RAW_BYTE.sub(lambda byte: f"%{ord(byte[0]):02X}", value)


@dataclass(slots=True)
class Result:
    """What came of a visit in the end. A failure has an `error`, and a `page` too if any answer came."""

    visit: Visit
    page: Page | None
    error: DownloadError | None = None
    startedAt: float = 0.0
    elapsed: float = 0.0
    #: False where the host was already known to be out of reach.
    wasRequested: bool = True
