"""What a plugin asks of a page: the URLs to follow from it, and the items found in it."""

from __future__ import annotations

import copy
import dataclasses
import datetime
import enum
import json
from collections.abc import Mapping
from hashlib import blake2b
from pathlib import PurePath
from typing import Any, TypeAlias

from walker._util.jsontext import JSON
from walker.errors import UsageError
from walker.model.link import Link
from walker.model.visit import GET, Request, Visit

#: A mapping or a dataclass.
Item: TypeAlias = Any


@dataclasses.dataclass(frozen=True, slots=True)
class Follow:
    """The arguments of one call of ``page.follow``."""

    url: str
    data: Mapping[str, JSON]
    priority: float
    request: Request
    again: bool

    @classmethod
    def of(cls, url: str, data: object, priority: float, request: Request | None, again: bool) -> Follow:
        """Check the arguments, and copy `data` as a store would give it back."""
        if not isinstance(priority, int | float) or not -1e300 < priority < 1e300:
            raise UsageError(f"priority must be a finite number, not {priority!r}")
        if not isinstance(request, Request | None):
            raise UsageError(f"request must be a walker.Request, not {type(request).__name__}")
        if not isinstance(data, Mapping | None):
            raise UsageError(f"data must be a mapping, not {type(data).__name__}")
        try:
            copied = json.loads(_encodeData(data)) if data else {}
        except (TypeError, ValueError) as error:
            raise UsageError(f"data must be JSON, so that it can be stored: {error}") from None
        return cls(url, copied, float(priority), GET if request is None or request == GET else request, bool(again))

    def visit(self, url: str, depth: int, parent: str | None, kind: str) -> Visit:
        tag = tagOf(self.request)
        return Visit(url, depth, parent, kind, request=self.request, data=self.data, priority=self.priority, tag=tag)


class Outbox:
    """The items and the follows of one page, which wait until the page is finished. The engine then closes it."""

    __slots__ = ("_url", "follows", "isClosed", "items")

    def __init__(self, url: str, *, isClosed: bool) -> None:
        self._url = url
        self.isClosed = isClosed
        self.items: list[Item] = []
        self.follows: list[Follow] = []

    def emit(self, item: Item) -> None:
        itemAsJSON(item)  # to raise here, in the plugin, if it cannot be written
        self._checkOpen()
        self.items.append(copy.copy(item) if isinstance(item, dict) or dataclasses.is_dataclass(item) else dict(item))

    def follow(self, follow: Follow) -> None:
        self._checkOpen()
        self.follows.append(follow)

    def _checkOpen(self) -> None:
        if self.isClosed:
            raise UsageError(f"{self._url} is not being crawled: call follow and emit on the page that a hook is given")


def referenceIn(source: object) -> str:
    """The URL that ``page.follow`` was given: as text, as a `Link`, or as a selector's match."""
    if isinstance(source, Link):
        return f"{source.url}#{source.fragment}" if source.fragment else source.url
    root: object = getattr(source, "root", source)
    if isinstance(reference := getattr(root, "attrib", {}).get("href", root), str):
        return reference
    if isinstance(source, list):
        raise UsageError("follow takes one URL: call it for each")
    raise UsageError(f"follow takes a URL, a link or an element with an href, not {source!r}")


def tagOf(request: Request, occasion: str = "") -> str:
    """A visit's `Visit.tag`. An `occasion` makes it differ from that of every visit with another."""
    if request.method == "GET" and not occasion:
        return ""
    digest = blake2b(occasion.encode(errors="surrogatepass") + b"\0" + request.body, digest_size=12)
    return f" {request.method} {digest.hexdigest()}"


def itemAsJSON(item: Item) -> dict[str, JSON]:
    """An item as outputs write it. Dates become ISO 8601 text, decimals text, and NaN null."""
    if not (isinstance(item, Mapping) or (dataclasses.is_dataclass(item) and not isinstance(item, type))):
        raise UsageError(f"an item must be a mapping or a dataclass, not {type(item).__name__}")
    try:
        converted: dict[str, JSON] = _decodeItem(_encodeItem(item))
    except (TypeError, ValueError) as error:
        raise UsageError(f"the item cannot be written: {error}") from None
    return converted


def _plainData(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    hint = ": call .get() or .getall() on it" if hasattr(value, "getall") else ""
    raise TypeError(f"it holds a {type(value).__name__}{hint}")


def _plainItem(value: object) -> object:
    from decimal import Decimal
    from uuid import UUID

    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.value if isinstance(value, enum.Enum) else _plainData(value)


_encodeData = json.JSONEncoder(default=_plainData, allow_nan=False).encode
_encodeItem = json.JSONEncoder(default=_plainItem).encode
_decodeItem = json.JSONDecoder(parse_constant=lambda _: None).decode
