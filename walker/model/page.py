"""A page, as plugins see it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from walker._util.jsontext import JSON
from walker._util.lazy import lazy
from walker.document import media
from walker.document.blocks import MainContent
from walker.document.document import Document
from walker.document.meta import Meta
from walker.document.tree import Element
from walker.model import urls
from walker.model.link import Link, Links
from walker.model.response import DataResponse, Response
from walker.model.steering import Follow, Item, Outbox, referenceIn
from walker.model.visit import Request, Visit

if TYPE_CHECKING:
    from parsel import Selector, SelectorList

T = TypeVar("T")

#: The links of a page that no parser has read.
NOT_PARSED = Links.of(())
_START_OF_AN_ERROR = 64 * 1024


class _Part(Generic[T]):
    """An attribute of a page that is a part of its `Document`. Assigning it gives the page a new document."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, page: Page | None, owner: type | None = None) -> T:
        return self if page is None else getattr(page.parsed, self._name)  # type: ignore[return-value]

    def __set__(self, page: Page, value: T) -> None:
        page.parsed = page.parsed.replace(**{self._name: value})


class Page(Response):
    """
    A response in a crawl. Its title, text, tree and the like are computed on first use, and can also be assigned.

    `body` is decompressed. `extra` is where a collector or a parser leaves whatever it likes for the hooks.
    """

    #: The root of the lxml tree, or None if the page is not HTML.
    document = _Part[Element | None]("tree")
    #: The text without its menus, banners and footers: its ``blocks``, their ``words`` and a ``digest``.
    content = _Part[MainContent]("content")
    #: The main content as Markdown, with absolute links.
    markdown = _Part[str]("markdown")
    #: Its description, canonical URL, language, translations, robots directives, h1, Open Graph and JSON-LD.
    meta = _Part[Meta]("meta")
    #: What a fragment can name: every ``id``, and the ``name`` of every ``a``.
    anchors = _Part[frozenset[str]]("anchors")
    #: Each robots directive in the headers and meta tags, with the robot that it is meant for.
    robotsTags = _Part[list[tuple[str, str]]]("robotsTags")
    #: The body as UTF-8.
    utf8 = _Part[bytes]("utf8")

    #: What ``Settings.extract`` has found in it.
    extracted: Mapping[str, JSON] | None = None
    #: The requests for data that its scripts made, if it was rendered.
    responses: Sequence[DataResponse] = ()
    #: The path of its screenshot, if one was saved.
    screenshot: str | None = None
    _missingLinks: str | None = None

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
        super().__init__(url, status, headers, body)
        self.depth = depth
        self.parent = parent
        self.links = Links.of(links) if links or isinstance(links, Links) else NOT_PARSED
        self.extra = {} if extra is None else extra

    @lazy
    def visit(self) -> Visit:
        """The queued URL that this page answers."""
        return Visit(self.url, self.depth, self.parent, "link" if self.parent else "target")

    @lazy
    def parsed(self) -> Document:
        """What the page says, as an immutable value. Its ``blocks`` are its headings, paragraphs and pictures."""
        isUnreadable = self.contentType == media.PDF and (self.isPartial or self.status != 200)
        known = {"encoding": self.encoding} if "encoding" in vars(self) else {}
        body = b"" if isUnreadable else self.body
        return Document(self.url, self.headers, self.contentType, body, size=self.size, **known)

    @property
    def missingLinks(self) -> str | None:
        """Why some of its links could not be read, if so."""
        return self._missingLinks or (self.parsed.limit if "parsed" in vars(self) else None)

    @missingLinks.setter
    def missingLinks(self, reason: str | None) -> None:
        self._missingLinks = reason

    @property
    def title(self) -> str | None:
        parsed = self.parsed
        if self.status >= 300 and len(parsed.body) > _START_OF_AN_ERROR and not parsed.has("title"):
            # Only the title of an error page is wanted, so it has not been parsed off the reactor.
            start = parsed.body[:_START_OF_AN_ERROR].rpartition(b"<")[0]
            self.title = parsed.title if parsed.has("tree") else parsed.replace(body=start).title
        return self.parsed.title

    @title.setter
    def title(self, title: str | None) -> None:
        self.parsed = self.parsed.replace(title=title)

    @property
    def text(self) -> str:
        """What a reader sees, one block a line."""
        return self.parsed.text

    @text.setter
    def text(self, text: str) -> None:
        self.parsed = self.parsed.withText(text)

    def forbids(self, directive: str, robot: str) -> bool:
        """Whether the page tells `robot` ``nofollow`` or ``noindex``."""
        return any(whom in ("robots", robot.lower()) and word in (directive, "none") for whom, word in self.robotsTags)

    @lazy
    def selector(self) -> Selector:
        """A parsel selector over `document`, or over an XML page without its namespaces."""
        from walker.document.selectors import selectorOver

        return selectorOver(self.document, self.contentType, lambda: self.utf8.decode())

    def css(self, query: str) -> SelectorList[Selector]:
        """What a CSS selector matches. It may end in ``::text`` or ``::attr(NAME)``."""
        return self.selector.css(query)

    def xpath(self, query: str, **variables: Any) -> SelectorList[Selector]:
        """What an XPath expression matches. ``$name`` in it stands for one of the `variables`."""
        return self.selector.xpath(query, **variables)

    def json(self) -> Any:
        """The body as JSON. Raises `ValueError` if it is not."""
        return json.loads(self.body or self.utf8)

    def follow(
        self,
        url: str | Link | Selector,
        *,
        data: Mapping[str, object] | None = None,
        priority: float = 0,
        request: Request | None = None,
        again: bool = False,
    ) -> None:
        """
        Queue a URL when this page is finished, if the scope, the filters and robots.txt allow it.

        `url` may be relative, a `Link`, or a selector's match: an ``href``, or an element that has one. Its page gets
        `data` as ``visit.data``. A URL that is still queued takes the new data and priority, and one that has been
        fetched needs `again`.
        """
        reference = referenceIn(url)
        absolute = urls.join(self.parsed.base, reference) or reference
        self._outbox.follow(Follow.of(absolute, data, priority, request, again))

    def emit(self, item: Item) -> None:
        """Give a mapping or a dataclass to the item hooks and outputs, when this page is finished."""
        self._outbox.emit(item)

    @lazy
    def _outbox(self) -> Outbox:
        return Outbox(self.url, isClosed=self.visit.kind == "fetch")


def outboxOf(page: Page) -> Outbox:
    """What plugins have emitted and followed from `page`. It is for the engine, and is not public."""
    return page._outbox
