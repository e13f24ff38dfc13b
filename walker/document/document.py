"""What a page says. Text, Markdown, diff, search, duplicates and traps all take it from here."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from itertools import compress, count, repeat
from operator import attrgetter, ge
from typing import TYPE_CHECKING, Any, NoReturn

from walker._util.jsontext import pack
from walker._util.lazy import lazy
from walker.document import charset, links, media, shells
from walker.document.attributes import refreshURL
from walker.document.blocks import Block, MainContent, Outline
from walker.document.lines import Lines
from walker.document.meta import Meta, metaOf, robotsTagsOf
from walker.document.pdf import PDF, readPDF
from walker.document.reading import anchorsOf, collapse, titleOf
from walker.document.references import pictureSources
from walker.document.resolver import fragmentOf, resolve
from walker.document.tree import Element, parseHTML
from walker.model import urls
from walker.model.headers import Headers
from walker.model.link import Link, Links

if TYPE_CHECKING:  # a crawl that needs only links never imports these
    from walker.document.content import Extraction
    from walker.document.layout import Layout


class Document:
    """
    What a response says: its title, links, anchors, metadata and blocks. It is immutable.

    Each part is worked out when it is first asked for, so a crawl that needs only links pays only for links. Parts that
    are known already, as from a store, are given as keywords.
    """

    url: str
    headers: Headers
    mediaType: str | None
    body: bytes
    _given: dict[str, Any]
    _limits: list[str]

    def __init__(self, url: str, headers: Headers, mediaType: str | None, body: bytes = b"", **parts: object) -> None:
        source = {"url": url, "headers": headers, "mediaType": mediaType, "body": body}
        vars(self).update(source, _given=source | parts, _limits=[], **parts)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Document is immutable: use replace()")

    def replace(self, **parts: object) -> Document:
        """A copy that has these parts. Those that were worked out from the tree are worked out again."""
        parsed = {name: vars(self)[name] for name in ("tree", "pdf") if name in vars(self)}
        copy = Document(**(parsed | self._given | parts))
        copy._limits.extend(self._limits)
        return copy

    def knowing(self, **parts: object) -> Document:
        """A copy that has these parts, which were worked out from the same source elsewhere. `replace` forgets them."""
        copy = self.replace()
        vars(copy).update(parts | self._given)
        return copy

    def withText(self, text: str) -> Document:
        """A copy that has other text, with a block for each line."""
        outline = Outline.ofText(text)
        return self.replace(text=text, outline=outline, packedOutline=outline.packed(), extraction=None)

    def without(self, lines: Collection[int]) -> Document:
        """A copy in which these lines are not main content, as far as that cuts no table or list."""
        if self.extraction is None:
            kept = [block._replace(isMain=False) if n in lines else block for n, block in enumerate(self.lines)]
            return self.replace(outline=self.outline._replace(lines=kept))
        assert self.layout
        extraction = self.extraction.without(self.layout, lines)
        return self.replace(layout=self.layout, extraction=extraction, outline=self._outlineOf(self.layout, extraction))

    def has(self, part: str) -> bool:
        """Whether a part is known already, so that asking for it costs nothing."""
        return part in vars(self)

    @property
    def limit(self) -> str | None:
        """Why some of it was not read, if the parts that have been worked out met a limit."""
        return self._limits[-1] if self._limits else None

    # The source

    @property
    def hasSource(self) -> bool:
        """Whether its markup or data is there to be read. A store does not keep that of every page."""
        return bool(self.body or self._given.get("compressed"))

    @lazy
    def size(self) -> int:
        """The number of bytes that the server sent for it, after decompression."""
        return len(self.body)

    @lazy
    def encoding(self) -> str:
        return charset.detectEncoding(
            self.body, self.headers.get("content-type", ""), html=self.mediaType in media.HTML
        )

    @lazy
    def utf8(self) -> bytes:
        """The body as UTF-8."""
        if compressed := self._given.get("compressed"):
            from walker._util import zstd

            return zstd.decompress(compressed)
        return charset.toUTF8(self.body, self.encoding)

    @lazy
    def compressed(self) -> bytes | None:
        """`utf8` as a store keeps it. None unless it is HTML, JSON or XML."""
        from walker._util import zstd

        isKept = self.body and (self.mediaType in media.HTML or media.isData(self.mediaType))
        return zstd.compress(self.utf8) if isKept else None

    @lazy
    def tree(self) -> Element | None:
        """The root of the lxml tree, or None if it is not HTML."""
        return parseHTML(self.utf8, self._limits.append) if self.mediaType in media.HTML else None

    @lazy
    def pdf(self) -> PDF | None:
        """What a PDF holds, if this is one and the ``pdf`` extra is installed. Reading it blocks."""
        if not (self.mediaType == media.PDF and self.body and media.canReadPDF()):
            return None
        pdf = readPDF(self.body)
        self._limits.extend([pdf.error] if pdf.error else [])
        return pdf

    # Links and metadata

    @lazy
    def base(self) -> str:
        """The URL against which its references are resolved."""
        return self.url if self.tree is None else links.baseOf(self.tree, self.url, self.encoding)

    @lazy
    def links(self) -> Links:
        """The links in its HTML, SVG, CSS or PDF, and in its Refresh header."""
        found = self._linksInBody() if self.body else Links.of(())
        if raw := refreshURL(self.headers.get("refresh", "")):
            refresh = Link(resolve(urls.escapeRawBytes(raw), self.url), fragmentOf(raw), raw=raw, rel="refresh")
            return links.asLinks([refresh, *found], found.invalid)
        return found

    @lazy
    def isShell(self) -> bool:
        """Whether it is empty until its scripts have run."""
        return self.tree is not None and shells.isShell(self.tree)

    @lazy
    def anchors(self) -> frozenset[str]:
        """What a fragment can name: every ``id``, and the ``name`` of every ``a``."""
        return frozenset() if self.tree is None else anchorsOf(self.tree)

    @lazy
    def title(self) -> str | None:
        return titleOf(self.tree) if self.tree is not None else self.pdf and self.pdf.title

    @lazy
    def meta(self) -> Meta:
        """What it says about itself: its description, canonical URL, headline, author, structured data and so on."""
        from walker.document.byline import bylineOf

        meta = metaOf(self.url, self.base if urls.isWeb(self.base) else self.url, self.headers, self.tree)
        return {**meta, **bylineOf(self.layout, meta["json_ld"])}

    @lazy
    def robotsTags(self) -> list[tuple[str, str]]:
        """Each ``nofollow``, ``noindex`` and ``none`` in its headers and meta tags, after the robot that it is for."""
        return robotsTagsOf(self.headers, self.tree)

    @lazy
    def profile(self) -> str | None:
        """Its `Profile` as JSON, or None if it is not HTML."""
        from walker.document.profile import profileOf

        if not self.hasSource or self.tree is None:
            return None
        profile = profileOf(self.tree, self.utf8, self.url, self.base, self.headers)
        return pack({**profile, "size": self.size})

    # Text

    @lazy
    def text(self) -> str:
        """What a reader sees, one block a line."""
        if self.layout:
            return "\n".join(self.layout.lines)
        if self.mediaType == "text/plain":
            return self.utf8.decode()
        return self.pdf.text if self.pdf else ""

    @property
    def lines(self) -> Sequence[Block]:
        """The block of each line of `text`."""
        return self.outline.lines

    @lazy
    def blocks(self) -> Sequence[Block]:
        """`lines`, and then a block for each picture."""
        return (*self.outline.lines, *self.outline.pictures)

    @lazy
    def content(self) -> MainContent:
        """Its text without menus, banners and footers: the ``blocks`` of text, their ``words`` and a ``digest``."""
        return MainContent(self.outline)

    @lazy
    def markdown(self) -> str:
        """The main content as Markdown, with absolute links."""
        from walker.document.markdown import markdownOf, markdownOfText

        if not (self.layout and self.extraction):
            return markdownOfText(self.content.blocks)
        base = self.base if urls.isWeb(self.base) else self.url
        return markdownOf(self.layout, self.extraction, lambda reference: urls.join(base, reference))

    @lazy
    def outline(self) -> Outline:
        if packed := vars(self).get("packedOutline"):
            return Outline.unpacked(packed, self.text)
        if self.layout and self.extraction:
            return self._outlineOf(self.layout, self.extraction)
        return Outline.ofText(self.text)

    @lazy
    def packedOutline(self) -> str:
        """`outline` as a store keeps it."""
        return self.outline.packed()

    @lazy
    def layout(self) -> Layout | None:
        from walker.document.layout import Layout

        return None if self.tree is None else Layout.ofPage(self.tree)

    @lazy
    def extraction(self) -> Extraction | None:
        from walker.document.content import extract

        return extract(self.layout) if self.layout else None

    def _linksInBody(self) -> Links:
        onLimit = self._limits.append
        if self.isShell:
            onLimit(shells.NEEDS_RENDERING)
        root = parseHTML(self.utf8, onLimit) if self.mediaType == media.SVG else self.tree
        if root is not None:
            base = self.base if root is self.tree else links.baseOf(root, self.url, self.encoding)
            return links.linksInMarkup(root, Lines(self.utf8, root), self.url, base, self.encoding, onLimit)
        if self.mediaType == media.CSS:
            found = links.linksInStylesheet(self.utf8.decode(), self.url)
        else:
            found = links.linksInPDF(self.pdf.links if self.pdf else (), self.url)
        return links.asLinks(links.withinLimit(found, self.url, onLimit))

    def _outlineOf(self, layout: Layout, extraction: Extraction) -> Outline:
        """Build the blocks a column at a time, which leaves the looping to C."""
        kinds, places = (map(attrgetter(name), layout.holders) for name in ("kind", "place"))
        areLinks = map(ge, layout.linked, map(len, layout.lines))
        anchors = map(layout.anchors.get, count(), repeat(""))
        rows = zip(layout.lines, kinds, places, extraction.isMain, areLinks, anchors, repeat(""))
        return Outline(list(map(Block._make, rows)), self._picturesIn(layout, extraction), extraction.isMarked)

    def _picturesIn(self, layout: Layout, extraction: Extraction) -> list[Block]:
        if not layout.pictures:
            return []
        pictures = links.withinLimit(layout.pictures, self.base, str)
        sources = ["".join(pictureSources(image)[:1]) for image, _, _ in pictures]
        addresses, isMain = links.resolver.resolveAll(sources, self.base, self.encoding), extraction.mainBoxes(layout)
        return [
            Block(collapse(image.get("alt", "")), "picture", box.place, isMain[box.number], isLink, url=_brief(url))
            for (image, box, isLink), url in compress(zip(pictures, addresses, strict=True), sources)
        ]


def _brief(url: str) -> str:
    """Replace the data in a ``data:`` URL with its hash."""
    if not url.startswith("data:"):
        return url
    return "data:" + hashlib.blake2b(url.encode(errors="replace"), digest_size=8).hexdigest()
