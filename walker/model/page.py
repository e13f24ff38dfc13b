"""A downloaded page."""

from __future__ import annotations

import copy
import hashlib
import json
import re
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, cast

from walker._baseerrors import UsageError
from walker._util.jsontext import JSON
from walker._util.lazy import lazy
from walker.document import charset, media
from walker.document.meta import Meta, directivesIn, metaOf
from walker.document.pdf import PDF, readPDF
from walker.document.reading import Reading, anchorsOf, titleOf
from walker.document.text import Text, textOf
from walker.document.tree import Element, parseHTML
from walker.model import urls
from walker.model.exchange import Exchange
from walker.model.headers import Headers
from walker.model.link import Link, Links
from walker.model.steering import Follow, Item, itemAsJSON
from walker.model.visit import Request, Visit

if TYPE_CHECKING:
    from parsel import Selector, SelectorList

    from walker.document.content import MainContent
    from walker.document.layout import Layout

REDIRECTS = frozenset({301, 302, 303, 307, 308})

_UNKNOWN_EXCHANGE = Exchange()
#: The links of a page that no parser has read.
NOT_PARSED = Links.of(())
_MAY_FORBID = re.compile("nofollow|noindex|none", re.IGNORECASE)
_MOST_TAGS = 200
_START_OF_AN_ERROR = 64 * 1024
_RAW_BYTE = re.compile("[\x80-\xff]")


class Page:
    """
    A response. Its title, text, tree and the like are computed on first use, and can also be assigned.

    `body` is inflated. `extra` is where a collector or a parser leaves whatever it likes for the hooks.
    """

    #: True if `body` is not the whole body, as after a HEAD.
    isPartial = False
    #: Why some of its links could not be read, if so.
    missingLinks: str | None = None
    #: `utf8`, compressed as a store keeps it. A page from a store has it in place of `body`.
    storedSource: bytes | None = None
    #: Its `Profile` as JSON, if a parser process has made that.
    packedProfile: str | None = None
    #: What `emit` and `follow` have been given.
    emitted: Sequence[Item] = ()
    followed: Sequence[Follow] = ()
    #: What ``Settings.extract`` has found in it.
    extracted: Mapping[str, JSON] | None = None
    #: Whether it is too late to `emit` or `follow`.
    isClosed = False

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
        self.links = Links.of(links) if links or isinstance(links, Links) else NOT_PARSED
        if extra is not None:
            self.extra = extra

    def __repr__(self) -> str:
        return f"<Page {self.status} {self.url}>"

    def _loadLater(self, load: Callable[[Page], None]) -> None:
        """Leave it to `load` to assign `body`, and perhaps `exchange`, when either is first asked for."""
        vars(self).pop("body", None)
        self._unloaded = load, vars(self).pop("exchange", _UNKNOWN_EXCHANGE)

    def _load(self) -> None:
        if unloaded := vars(self).pop("_unloaded", None):
            load, self.exchange = unloaded
            load(self)

    @lazy
    def body(self) -> bytes:
        self._load()
        return cast(bytes, vars(self)["body"])

    @lazy
    def exchange(self) -> Exchange:
        """The request and the response as they crossed the wire."""
        self._load()
        return cast(Exchange, vars(self).get("exchange", _UNKNOWN_EXCHANGE))

    @property
    def extra(self) -> dict[str, Any]:
        """Whatever a collector or a parser leaves for the hooks. walker reads nothing from it."""
        return self._extra

    @extra.setter
    def extra(self, values: Mapping[str, object]) -> None:
        self._extra = _Extra(self, values)

    @lazy
    def _extra(self) -> dict[str, object]:
        return _Extra(self, {})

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
        if self.storedSource:
            from walker._util import zstd

            return zstd.decompress(self.storedSource)
        return charset.toUTF8(self.body, self.encoding)

    @lazy
    def document(self) -> Element | None:
        """The root of the lxml tree, or None if the page is not HTML."""
        return parseHTML(self.utf8, partial(setattr, self, "missingLinks")) if self.isHTML else None

    @lazy
    def title(self) -> str | None:
        if self.status >= 300 and len(self.body) > _START_OF_AN_ERROR and "document" not in vars(self):
            # Nothing else is wanted of it, so it has not been parsed off the reactor.
            return Page(self.url, 200, self.headers, self.body[:_START_OF_AN_ERROR].rpartition(b"<")[0]).title
        if self.document is None:
            return self.pdf.title if self.pdf else None
        return titleOf(self.document)

    @lazy
    def pdf(self) -> PDF | None:
        """What a PDF holds, if this is one and the ``pdf`` extra is installed. Reading it blocks."""
        isWhole = self.contentType == media.PDF and self.status == 200 and not self.isPartial and self.body
        return readPDF(self.body) if isWhole and media.canReadPDF() else None

    @lazy
    def reading(self) -> Reading:
        """`text`, with its headings, anchors and navigation marked."""
        return Reading(self.text, []) if self.layout is None else self.layout.reading()

    @lazy
    def text(self) -> str:
        """What a reader sees, one block a line."""
        if "reading" in vars(self):
            return self.reading.text
        if self.document is not None:
            return self._textOfTree.whole
        return self.pdf.text if self.pdf else self.source if self.contentType == "text/plain" else ""

    @lazy
    def _textOfTree(self) -> Text:
        assert self.document is not None
        return textOf(self.document)

    @lazy
    def layout(self) -> Layout | None:
        """Its lines, and the blocks that hold them. None if it is not HTML."""
        from walker.document.layout import Layout

        return None if self.document is None else Layout(self.document)

    @lazy
    def content(self) -> MainContent:
        """The page without its menus, banners and footers: its ``blocks`` of text, ``words`` and ``digest``."""
        from walker.document.content import MainContent, mainContentOf

        if self.layout is not None:
            return mainContentOf(self.layout)
        lines = self.text.split("\n")
        navigation = {number for number, role, _ in self.reading.outline if role == "nav"}
        filled = [number for number, line in enumerate(lines) if line.strip()]
        return MainContent(lines, [number for number in filled if number not in navigation] or filled)

    @lazy
    def markdown(self) -> str:
        """The main content as Markdown, with absolute links."""
        from walker.document.markdown import markdownOf

        return markdownOf(self.content, lambda reference: urls.join(self._base, reference))

    @lazy
    def meta(self) -> Meta:
        """Its description, canonical URL, language, translations, robots directives, h1, Open Graph and JSON-LD."""
        return metaOf(self.url, self._base, self.headers, self.document)

    @lazy
    def _base(self) -> str:
        hrefs = () if self.document is None else (element.get("href") for element in self.document.iter("base"))
        base = urls.join(self.url, next((href for href in hrefs if href is not None), ""))
        return base if base and urls.isWeb(base) else self.url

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
        tags = [(value, "robots") for value in self.headers.getAll("x-robots-tag")]
        if self.document is not None:
            named = (meta for meta in self.document.iter("meta") if "name" in meta.attrib)
            tags += [(meta.get("content", ""), meta.get("name", "").strip().lower()) for meta in named]
        found = (each for value, robot in tags if _MAY_FORBID.search(value) for each in directivesIn(value, robot))
        # Without repeats, since the list is searched for each link.
        return list(dict.fromkeys(each for each in found if each[1] in ("nofollow", "noindex", "none")))[:_MOST_TAGS]

    def forbids(self, directive: str, robot: str) -> bool:
        """Whether the page tells `robot` ``nofollow`` or ``noindex``."""
        return any(whom in ("robots", robot.lower()) and word in (directive, "none") for whom, word in self.robotsTags)

    @lazy
    def selector(self) -> Selector:
        """A parsel selector over `document`, or over an XML page without its namespaces."""
        from walker.document.selectors import selectorOver

        return selectorOver(self.document, self.contentType, lambda: self.source)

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
        reference = url if isinstance(url, str) else _referenceIn(url)
        absolute = urls.join(self._base, reference) or reference
        self._append("followed", Follow.of(absolute, data, priority, request, again))

    def emit(self, item: Item) -> None:
        """Give a mapping or a dataclass to the item hooks and outputs, when this page is finished."""
        itemAsJSON(item)  # to raise here, in the plugin, if it cannot be written
        self._append("emitted", copy.copy(item) if isinstance(item, dict) or is_dataclass(item) else dict(item))

    def _append(self, name: str, value: object) -> None:
        if self.isClosed or self.visit.kind == "fetch":
            raise UsageError(f"{self.url} is not being crawled: call follow and emit on the page that a hook is given")
        vars(self).setdefault(name, []).append(value)


def _referenceIn(source: object) -> str:
    if isinstance(source, Link):
        return f"{source.url}#{source.fragment}" if source.fragment else source.url
    root: object = getattr(source, "root", None)
    if isinstance(reference := getattr(root, "attrib", {}).get("href", root), str):
        return reference
    if isinstance(source, list):
        raise UsageError("follow takes one URL: call it for each")
    raise UsageError(f"follow takes a URL, a link or an element with an href, not {source!r}")


class _Extra(dict[str, object]):
    """`Page.extra`. The keys under which it used to hold a page's own fields still lead to them."""

    _OF_PAGE: ClassVar = {"partial": "isPartial", "limit": "missingLinks"}
    _OF_EXCHANGE: ClassVar = {"bodyAsSent": "body", "headersAsSent": "headers"} | {
        name: name for name in ("method", "requestHeaders", "statusLine")
    }

    def __init__(self, page: Page, values: Mapping[str, object]) -> None:
        self._page = weakref.ref(page)  # a cycle would keep the body until the next collection
        for key, value in values.items():
            self[key] = value

    def __setitem__(self, key: str, value: object) -> None:
        super().__setitem__(key, value)
        if (page := self._page()) and key in self._OF_PAGE:
            setattr(page, self._OF_PAGE[key], value)
        elif page and key in self._OF_EXCHANGE:
            page.exchange = replace(page.exchange, **{self._OF_EXCHANGE[key]: value})  # type: ignore[arg-type]

    def __missing__(self, key: str) -> object:
        owner, names = (page := self._page()), self._OF_PAGE
        if key in self._OF_EXCHANGE:
            owner, names = page and page.exchange, self._OF_EXCHANGE  # type: ignore[assignment]
        if (value := getattr(owner, names.get(key, ""), None)) in (None, False):
            raise KeyError(key)
        return value

    def __contains__(self, key: object) -> bool:
        return self.get(str(key), self) is not self

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return dict, (dict(self),)

    def get(self, key: str, default: object = None, /) -> object:
        try:
            return self[key]
        except KeyError:
            return default


def escapeRawBytes(value: str) -> str:
    """A header's URL with its non-ASCII bytes percent-encoded, as browsers send them back."""
    return _RAW_BYTE.sub(lambda byte: f"%{ord(byte[0]):02X}", value)
