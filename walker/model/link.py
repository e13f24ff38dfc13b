"""Links, and the reasons for skipping them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, overload

from walker._util.jsontext import pack
from walker._util.lazy import lazy
from walker.model.urls import isRoute, withRoute

#: The kinds of link that a page loads for itself. A reader goes to the others.
ASSET_KINDS = frozenset({"image", "stylesheet", "script", "media"})
#: What the parser adds to a link's ``rel`` where its element has a method other than GET, or asks "Are you sure?".
HAS_METHOD, CONFIRMS = "data-method", "data-confirm"
_RAISED = " raised an exception"


#: The fields of a `Link`, in order.
LinkRow: TypeAlias = tuple[str, str, str, str, str, str, int | None]


class _Unfinished:
    """The base of a link that is made from the few fields that most filters look at."""

    __slots__ = ("_describe",)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name not in ("fragment", "raw", "text", "rel", "line"):
                raise AttributeError(f"a link has no {name!r}")
            _, self.fragment, _, self.raw, self.text, self.rel, self.line = self._describe()
            del self._describe
            return getattr(self, name)


@dataclass(slots=True)
class Link(_Unfinished):
    """A reference from a page. `url` is absolute; a fragment given in it is moved to `fragment`."""

    url: str
    fragment: str = ""
    kind: str = "link"
    raw: str = ""
    text: str = ""
    rel: str = ""
    line: int | None = None

    def __post_init__(self) -> None:
        if "#" in self.url:
            self.url, _, self.fragment = self.url.partition("#")

    def __hash__(self) -> int:
        return hash((self.url, self.fragment, self.kind))

    def __reduce__(self) -> tuple[Callable[[LinkRow], Link], tuple[LinkRow]]:
        return _linkFromRow, (self.asRow(),)

    @classmethod
    def fromRow(cls, row: LinkRow) -> Link:
        """The reverse of `asRow`. Unlike the constructor, it leaves a hash route in the URL."""
        link = cls("", *row[1:])
        link.url = row[0]
        return link

    @classmethod
    def lazily(
        cls, url: str, kind: str, describe: Callable[[], LinkRow], rel: str | None = None, text: str | None = None
    ) -> Link:
        """A link whose other fields are worked out if they are asked for, as `rel` and `text` are if None."""
        link = object.__new__(cls)
        link.url, link.kind, link._describe = url, kind, describe  # type: ignore[attr-defined]
        if rel is not None:
            link.rel = rel
        if text is not None:
            link.text = text
        return link

    @classmethod
    def invalid(cls, row: LinkRow) -> Link:
        """A link for a reference that is not a valid URL. Its ``url`` is the raw text, with any ``#``."""
        link = cls("", "", *row[2:])
        link.url = link.raw
        return link

    def asRow(self) -> LinkRow:
        return self.url, self.fragment, self.kind, self.raw, self.text, self.rel, self.line

    def depthFrom(self, pageDepth: int) -> int:
        """The depth of the link's target. A redirect or a sitemap index adds none."""
        return pageDepth if self.kind in ("redirect", "sitemap") else pageDepth + 1


def _linkFromRow(row: LinkRow) -> Link:
    """`Link.fromRow` as a function for pickle, since Twisted's way to pickle methods gets class methods wrong."""
    return Link.fromRow(row)


class Links(Sequence[Link]):
    """
    A page's links, each made when it is first asked for. Of most, a crawl needs only what is in `urls`.

    `invalid` has the references that are no URL at all, with their raw text as their ``url``.
    """

    urls: list[str]
    invalid: Sequence[Link]

    @staticmethod
    def of(links: Iterable[Link], invalid: Sequence[Link] = ()) -> Links:
        return links if isinstance(links, Links) else _Listed(list(links), invalid)

    @abstractmethod
    def _make(self, index: int) -> Link: ...

    # Where a subclass has a quicker way than making each link, it overrides these.

    @lazy
    def kinds(self) -> Sequence[str]:
        return [link.kind for link in self]

    @lazy
    def rels(self) -> Sequence[str]:
        return [link.rel for link in self]

    def rows(self) -> list[LinkRow]:
        return [link.asRow() for link in self]

    def packed(self) -> str:
        """`rows`, as JSON."""
        return pack(self.rows())

    def __len__(self) -> int:
        return len(self.urls)

    def __iter__(self) -> Iterator[Link]:
        return map(self._make, range(len(self.urls)))

    @overload
    def __getitem__(self, index: int) -> Link: ...
    @overload
    def __getitem__(self, index: slice) -> list[Link]: ...
    def __getitem__(self, index: int | slice) -> Link | list[Link]:
        return list(self)[index] if isinstance(index, slice) else self._make(index)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr(list(self))


class _Listed(Links):
    """Links that have been made already."""

    def __init__(self, links: list[Link], invalid: Sequence[Link]) -> None:
        self._links = links
        self.urls = [link.url for link in links]
        self.invalid = invalid

    def _make(self, index: int) -> Link:
        return self._links[index]


@dataclass(frozen=True, slots=True)
class Refusal:
    """A filter's refusal, with its reason. It is false, so it can be returned in place of False."""

    rule: str
    reason: str = "filter"

    def __bool__(self) -> bool:
        return False

    @classmethod
    def forFaultIn(cls, plugin: str) -> Refusal:
        return cls(plugin + _RAISED)

    @property
    def isFault(self) -> bool:
        """Whether a filter failed to answer. It goes by the rule, since that is what a store keeps."""
        return self.rule.endswith(_RAISED)


class Skip(NamedTuple):
    """
    A URL that was not requested.

    `reason` is ``scope``, ``filter``, ``action``, ``variant``, ``loop``, ``robots``, ``nofollow``, ``limit`` or
    ``invalid``, and `rule` names the pattern, plugin or line that decided.
    """

    url: str
    parent: str | None
    kind: str
    reason: str
    rule: str


def withRoutes(links: Links) -> Links:
    """The same links, each hash route moved from its ``fragment`` to its ``url``."""
    rows = links.rows()
    if not any(isRoute(row[1]) for row in rows):
        return links
    return Links.of([_routed(Link.fromRow(row)) for row in rows], links.invalid)


def _routed(link: Link) -> Link:
    if link.kind in ("link", "frame", "redirect") and isRoute(link.fragment):
        route, _, link.fragment = link.fragment.partition("#")
        link.url = withRoute(link.url, route)
    return link
