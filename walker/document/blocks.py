"""The blocks of a page, its main content, and the form in which a store keeps them."""

from __future__ import annotations

import hashlib
import re
import string
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import NamedTuple

from walker._util.jsontext import pack, unpack
from walker._util.lazy import lazy

#: Raise this when a change to this package gives a page other blocks. Stored pages are then read again.
READER_VERSION = 2

#: The characters of Chinese and Japanese, each of which counts as a word.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}][^\s{UNSPACED}]*")
_PUNCTUATION = string.punctuation.replace("_", "").encode()


class Block(NamedTuple):
    """A heading, paragraph, list item, table cell, button, picture or the like."""

    #: One line. A picture's is its ``alt``.
    text: str
    #: ``h1`` to ``h6``, ``p``, ``li``, ``dt``, ``dd``, ``td``, ``pre``, ``button``, ``option`` or ``picture``. Any text
    #: in a part that the page marks as navigation is ``nav``.
    kind: str = "p"
    #: The part of the page that holds it, such as ``div.sidebar>ul>li``. It is the same on pages of one template.
    place: str = ""
    isMain: bool = True
    #: Whether all its text is in links.
    isLink: bool = False
    #: The ``id`` of its element, or else the first anchor after the block before it.
    anchor: str = ""
    #: A picture's address.
    url: str = ""

    @property
    def hash(self) -> int:
        """A signed 64-bit hash of its text and URL, which is the same in every process."""
        said = f"{self.text}\n{self.url}".encode(errors="replace")
        return int.from_bytes(hashlib.blake2b(said, digest_size=8).digest(), signed=True)


class Outline(NamedTuple):
    """A page's blocks."""

    #: One for each line of the page's text.
    lines: Sequence[Block]
    pictures: Sequence[Block] = ()
    #: Whether the page's own markup says where its main content is.
    isMarked: bool = False

    @classmethod
    def ofText(cls, text: str) -> Outline:
        """The outline of plain text, all of which is main content."""
        return cls([Block(line, isMain=bool(line.strip())) for line in text.split("\n")] if text else [])

    def packed(self) -> str:
        """As JSON, without the text. Blocks have few styles, so each is written once and then given by its number."""
        styles: dict[tuple[object, ...], int] = {}
        lines = [styles.setdefault(block[1:5], len(styles)) for block in self.lines]
        pictures = [(styles.setdefault(block[1:5], len(styles)), block.text, block.url) for block in self.pictures]
        anchors = [(number, block.anchor) for number, block in enumerate(self.lines) if block.anchor]
        parts = {"styles": list(styles), "lines": lines, "anchors": anchors, "pictures": pictures}
        return pack({"version": READER_VERSION, "isMarked": self.isMarked, **parts})

    @classmethod
    def unpacked(cls, packed: str, text: str) -> Outline:
        """The reverse of `packed`."""
        parts = unpack(packed)
        styles, anchors = parts["styles"], dict(parts["anchors"])
        numbered = enumerate(zip(text.split("\n"), parts["lines"], strict=bool(text)))
        lines = [Block._make((line, *styles[style], anchors.get(number, ""), "")) for number, (line, style) in numbered]
        pictures = [Block._make((alt, *styles[style], "", url)) for style, alt, url in parts["pictures"]]
        return cls(lines, pictures, parts["isMarked"])


def isCurrent(packedOutline: str) -> bool:
    """Whether a stored outline was made by this version of the reader."""
    return packedOutline.startswith(f'{{"version":{READER_VERSION},')


class MainContent:
    """A page's text without its menus, banners, sidebars and footers."""

    def __init__(self, outline: Outline) -> None:
        #: The text of each heading, paragraph, list item, table cell and so on.
        self.blocks = [block.text for block in outline.lines if block.isMain]
        #: Whether the page's own markup says where its main content is.
        self.isMarked = outline.isMarked

    @lazy
    def text(self) -> str:
        return "\n".join(self.blocks)

    @lazy
    def words(self) -> int:
        return countWords(self.blocks)

    @lazy
    def digest(self) -> str:
        """A hash that is the same for pages with the same main content."""
        return hashlib.blake2b(self.text.encode(errors="replace"), digest_size=16).hexdigest()


def countWords(lines: Iterable[str]) -> int:
    lines = list(lines)
    # Most lines are ASCII, and splitting those is ten times quicker than the pattern.
    plain = " ".join(filter(str.isascii, lines)).encode().translate(None, _PUNCTUATION)
    return len(plain.split()) + len(_WORD.findall(" ".join(filterfalse(str.isascii, lines))))
