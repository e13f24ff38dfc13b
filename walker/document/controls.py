"""
How a link or a button looks, and where it stands in its page.

This is the evidence from which `walker.policy.harm` tells a control from the name of a page. None of it depends on the
page's language. A control is drawn as a button, an icon or a menu entry, and has the same label beside each item. A
name leads its row or is a heading, and differs from one item to the next.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from lxml import etree

from walker._util.lazy import lazy
from walker.document.reading import labelOf
from walker.document.tree import Element

# Each look at an element's surroundings is bounded, so that the time is linear in the size of the page.
_MOST_ANCESTORS = 12
_MOST_LOOKED_AT = 24
_LONGEST_LABEL = 80
_LONGEST_ATTRIBUTE = 300

_BUTTON = re.compile(r"(?<![a-z])(?:btn|button)|(?:btn|button)(?![a-z])")
_MENU = re.compile(r"drop-?down|context-?menu|popup|popover|kebab|overflow-menu|action-?menu")
_TOOLBAR = re.compile(r"(?<![a-z])(?:actions?|controls|operations|buttons|btn-group|toolbar|tools)(?![a-z])")
_NAVIGATION = re.compile(r"navbar|navigation|breadcrumb|paginat|pager|(?<![a-z])tab(?:s|list)(?![a-z])")
_ITEM = re.compile(r"(?<![a-z])(?:row|listitem|item|card|entry|comment|post)(?:\s|$)")
_ICON = re.compile(r"ico|glyph|symbol|(?<![a-z])(?:fa[bsr]?|bi|mdi)(?![a-z])")
_LETTER = re.compile(r"[^\W\d_]")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_NUMBER = re.compile(r"(?<![^/=])(?=[a-f-]*\d)[0-9a-f-]{8,}(?![^/&;])|\d+")
_SLUG = re.compile(r"(?<![^/])[\w%]+(?:-[\w%]+)+(?=/|\.html|$)")
_FILE_NAME = re.compile(r".+(?:/|\.[A-Za-z]\w{0,5})")
_ITEM_TAGS = ("tr", "li", "article")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_LARGEST_ICON = 32


@dataclass(frozen=True, slots=True)
class Control:
    """What a page shows of one link or button. Where the element is not at hand, only the label is known."""

    label: str = ""
    #: As its nearest ``lang`` attribute gives it, such as ``pt-BR``.
    language: str = ""
    #: ``button``, ``icon`` or ``menu entry``. Empty for plain words or a picture.
    style: str = ""
    #: Its classes, and the classes and file names of its icons.
    hints: str = ""
    #: Whether it is a heading, or has the first words of a row.
    isTitle: bool = False
    #: Whether it is a title, or the first link of a row, as a subject is after a date and a sender.
    leadsItem: bool = False
    #: Whether it is a file or a folder in a listing.
    isFile: bool = False
    #: Whether it is a table row's title, and no other link on the page leads there.
    isOnlyWayToRow: bool = False
    isNavigation: bool = False
    #: Whether it stands in a row or a card, after that item's own words.
    isBesideItem: bool = False
    #: Whether that item has a link of its own, which leads elsewhere.
    itemHasPage: bool = False
    #: Whether other items have a link with this label, whose path ends the same: ``/7/ship`` and ``/8/ship``.
    isRepeated: bool = False
    #: Whether they have, but each path ends in a name of its own: ``/7/blue-hat`` and ``/8/red-hat``.
    endsInItem: bool = False
    #: The labels of some links whose URLs differ from this one's only in their numbers and slugs.
    peers: tuple[str, ...] = ()


class _Beginning(NamedTuple):
    """How a row or a card begins."""

    #: How many pieces of text it has, up to a limit.
    texts: int = 0
    #: Its first link that is plain words, and whether those are its first words.
    link: Element | None = None
    isFirst: bool = False


class Controls:
    """The links and buttons of one page. `language` holds where the markup names none."""

    def __init__(self, root: Element, language: str = "") -> None:
        self._language = language
        self._root = root
        self._names: dict[Element, str] = {}
        self._beginnings: dict[Element, _Beginning] = {}

    def ofLink(self, href: str, label: str) -> list[Control]:
        """The first few links with this ``href`` and label."""
        return list(map(self.of, self._links.get(href, {}).get(label[:_LONGEST_LABEL].strip(), [])[:3]))

    def of(self, element: Element) -> Control:
        label, href = _labelOf(element), element.get("href", "")
        ancestors = list(islice(element.iterancestors(), _MOST_ANCESTORS))
        languages = (each.get("lang") or each.get("xml:lang") for each in (element, *ancestors, self._root))
        item = self._itemAround(element, ancestors)
        _, firstLink, isFirst = _Beginning() if item is None else self._beginningOf(item)
        isHeading = any(each.tag in _HEADINGS for each in (*ancestors[:2], *islice(element, 2)))
        endings = self._hrefsByLabel.get(label, {})
        isRepeated = len(endings.get(_endingOf(href), ())) > 1
        peers = self._peersOf(href, isRepeated)
        # A row may begin with its controls.
        isColumn = isRepeated and set(peers) <= {label} and not any(each.tag == "th" for each in ancestors[:2])
        leads = firstLink is element and isFirst and not isColumn
        style = self._styleOf(element, label, ancestors if item is None else ancestors[: ancestors.index(item)])
        leadsTableRow = leads and not style and item is not None and item.tag == "tr"
        sameURL = self._links.get(href, {})
        folder, name = _splitName(href)
        isNamedAsFile = bool(name) and name == label.rstrip("/") and not style
        return Control(
            label,
            next(filter(None, languages), self._language),
            style,
            _hintsOf(element),
            isTitle=(isHeading or leads) and not style,
            leadsItem=(isHeading or (firstLink is element and not isColumn)) and not style,
            isFile=isNamedAsFile and (leadsTableRow or folder in self._listedFolders),
            isOnlyWayToRow=leadsTableRow and len(sameURL) == len(sameURL.get(label, ())) == 1,
            isNavigation=self._isNavigation(element, ancestors, item),
            isBesideItem=item is not None and not leads,
            itemHasPage=firstLink is not None and firstLink.get("href") != href,
            isRepeated=isRepeated,
            endsInItem=bool(label) and len(endings) > 1 and not isRepeated,
            peers=peers,
        )

    @lazy
    def _links(self) -> dict[str, dict[str, list[Element]]]:
        """By ``href``, and then by label."""
        links: dict[str, dict[str, list[Element]]] = {}
        for element in self._root.iter("a", "area"):
            if (href := element.get("href")) is not None:
                links.setdefault(href, {}).setdefault(_labelOf(element), []).append(element)
        return links

    @lazy
    def _labelsByForm(self) -> dict[str, dict[str, str]]:
        forms: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for href, labels in self._links.items():
            if len(form := forms[_formOf(href)]) < _MOST_LOOKED_AT:
                form[href] = max(labels, key=len)
        return forms

    @lazy
    def _hrefsByLabel(self) -> dict[str, dict[str, set[str]]]:
        """By label, and then by the end of their path."""
        hrefs: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
        for href, labels in self._links.items():
            for label in labels:
                hrefs[label].setdefault(_endingOf(href), set()).add(href.partition("#")[0])
        return hrefs

    @lazy
    def _listedFolders(self) -> set[str]:
        """The folders that have a link whose label is the name of one of their files."""
        named = ((_splitName(href), label) for href, labels in self._links.items() for label in labels)
        return {folder for (folder, name), label in named if name == label.rstrip("/") and _FILE_NAME.fullmatch(label)}

    def _peersOf(self, href: str, isRepeated: bool) -> tuple[str, ...]:
        """Another operation, on this item or the next, is no peer: ``/7/mark-read`` and ``/7/full-text``."""
        numbers, ending = _NUMBER.findall(href), _endingOf(href)
        return tuple(
            label
            for other, label in self._labelsByForm.get(_formOf(href), {}).items()
            if _NUMBER.findall(other) != numbers and not (isRepeated and _endingOf(other) != ending)
        )

    def _itemAround(self, element: Element, ancestors: list[Element]) -> Element | None:
        """The nearest row or card that holds more than this element. An entry of a menu holds nothing else."""
        own = len(_textsOf(element))
        rows = (each for each in ancestors if each.tag in _ITEM_TAGS or _ITEM.search(self._namesOf(each)))
        return next((each for each in rows if self._beginningOf(each).texts > own), None)

    def _beginningOf(self, item: Element) -> _Beginning:
        if item not in self._beginnings:
            texts, inner = _textsOf(item), islice(item.iter("*"), 3 * _MOST_LOOKED_AT)
            links = (each for each in inner if each.tag == "a" and each.get("href", "#")[:1] != "#")
            link = next((each for each in links if texts and _textsOf(each) and not self._isButton(each)), None)
            self._beginnings[item] = _Beginning(
                len(texts), link, link is not None and _beginsWith(texts, _textsOf(link))
            )
        return self._beginnings[item]

    def _isButton(self, element: Element) -> bool:
        return element.tag == "button" or bool(_BUTTON.search(self._namesOf(element)))

    def _styleOf(self, element: Element, label: str, holders: list[Element]) -> str:
        """`holders` are its ancestors within its item."""
        inner = list(islice(element.iterdescendants("*"), _MOST_LOOKED_AT))
        if _isIcon(element, inner, label):
            return "icon"
        if self._isButton(element) or any(each.tag == "button" for each in (*holders[:1], *inner[:1])):
            return "button"
        around = " ".join(map(self._namesOf, holders[:4]))
        if _MENU.search(around) or element.get("role") == "menuitem" or "dropdown-item" in self._namesOf(element):
            return "menu entry"
        return "button" if _TOOLBAR.search(" ".join(map(self._namesOf, holders[:3]))) else ""

    def _isNavigation(self, element: Element, ancestors: list[Element], item: Element | None) -> bool:
        """A row or a card may have a ``nav`` or a ``header`` of its own, for its controls."""
        if item is not None and item.tag != "li":
            ancestors = ancestors[ancestors.index(item) :]
        inner = [each for each in ancestors if each.tag not in ("html", "body")]
        if any(each.tag == "nav" or each.get("role") == "navigation" for each in inner):
            return True
        return element.get("role") == "tab" or any(_NAVIGATION.search(self._namesOf(each)) for each in inner[:4])

    def _namesOf(self, element: Element) -> str:
        if element not in self._names:
            names = "" if element.tag == "body" else f"{element.get('role', '')} {element.get('class', '')}"
            self._names[element] = names[:_LONGEST_ATTRIBUTE].lower()
        return self._names[element]


def _labelOf(element: Element) -> str:
    return labelOf(element)[:_LONGEST_LABEL].strip()


def _textsOf(element: Element) -> list[str]:
    """The first pieces of its text that have a letter or a digit."""
    steps = islice(etree.iterwalk(element, events=("start", "end")), 6 * _MOST_LOOKED_AT)
    texts = (each.text if event == "start" else None if each is element else each.tail for event, each in steps)
    return [text.strip()[:_LONGEST_LABEL] for text in texts if text and _ALPHANUMERIC.search(text)]


def _beginsWith(texts: list[str], link: list[str]) -> bool:
    """Whether no word comes before the link's. A number or a date may, unless the link is a number itself."""
    words, linked = (list(filter(_LETTER.search, each)) for each in (texts, link))
    return words[:1] == linked[:1] if linked else texts[:1] == link[:1]


def _isIcon(element: Element, inner: list[Element], label: str) -> bool:
    """Whether it shows only a symbol. An icon font may draw one from a word, and a thumbnail is none."""
    drawn = {(each.text or "").strip() for each in inner if "material-" in each.get("class", "")}
    if not drawn.issuperset(_textsOf(element)):
        return False
    pictures = [each for each in inner if each.tag == "img"]
    return all(map(_isSmall, pictures)) and bool(inner or label or element.get("class"))


def _isSmall(picture: Element) -> bool:
    width = picture.get("width", "")
    if width.isascii() and width.isdigit() and len(width) < 5:
        return int(width) <= _LARGEST_ICON
    source = picture.get("src", "")[-_LONGEST_ATTRIBUTE:].lower()
    return source.endswith((".gif", ".svg")) or bool(_ICON.search(f"{picture.get('class', '')} {source}"))


def _hintsOf(element: Element) -> str:
    hints = []
    for each in islice(element.iter("*"), 4):
        hints += [each.get(name, "") for name in ("class", "data-icon", "data-feather", "data-lucide")]
        if each is not element and (source := each.get("src") or each.get("href") or each.get("xlink:href")):
            hints.append(re.split("[/#]", source.partition("?")[0])[-1])
    return " ".join(" ".join(hints)[:_LONGEST_ATTRIBUTE].split())


def _formOf(href: str) -> str:
    """The same for each item's link. Beside a number, a slug is a title: ``/7/blue-hat`` and ``/8/red-hat``."""
    form = _NUMBER.sub("#", href)
    return form if form == href else _NUMBER.sub("#", _SLUG.sub("#", href[:_LONGEST_ATTRIBUTE]))


def _endingOf(href: str) -> str:
    return href.partition("#")[0].partition("?")[0].rstrip("/").rpartition("/")[2]


def _splitName(href: str) -> tuple[str, str]:
    """A URL as a folder and a name. A file manager may have both in a parameter."""
    href = href.partition("#")[0]
    text = (unquote_plus(href) if "?" in href else unquote(href)).rstrip("/")
    start = max(text.rfind("/"), text.rfind("=")) + 1
    return text[:start], text[start:]
