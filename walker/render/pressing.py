"""
What may be pressed, and which requests a press may send. No I/O.

A control is judged twice, with the verbs and signs of `walker.policy.harm`. Its label, icon and classes are judged
before it is pressed. Then each request that it makes is judged before that is sent, since a button has no URL until
then. The less that is known of the control, the more plainly the request must ask for the next part of a list.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from walker.document.controls import Controls
from walker.document.tree import parseHTML
from walker.policy.harm import effectOfButton, signInRequest
from walker.policy.operations import ActionURL
from walker.policy.verbs import Effect, wordsOf

#: The words in the name of a parameter that says where in a list to go on from.
_POSITIONS = frozenset(
    {"p", "pg", "page", "paged", "offset", "skip", "start", "from", "cursor", "after", "before", "since", "next"}
    | {"continuation", "last"}
)
_SIZES = frozenset({"limit", "size", "count", "per", "first", "take"})
_PAGE_IN_PATH = re.compile(r"(?<![a-z])(?:page|p)[-/_]?(\d+)(?=(?:\.\w+)?/?$)")
_GRAPHQL = re.compile(r"\s*(?:(mutation)\b[^{]*\{|query\b[^{]*\{|\{)")
#: In a class or an id. Programmers write English, whatever the page's language.
_SAYS_MORE = re.compile(r"more(?![a-z])", re.IGNORECASE)
_TOGGLE = re.compile("^toggle ", re.IGNORECASE)
#: A parser would drop a tag that is out of its place, such as ``td``.
_OPENING = re.compile(r"^<[^\s/>]+")
_MOST_FIELDS = 200
_LONGEST_ORDER = 4  # words


class Trust(IntEnum):
    """What is known of a control, and so which requests it may send. None may send one that gives an order."""

    #: Only its place, after a list, suggests that it extends the list. It may ask for the next part of one.
    PLACE = 0
    #: Its words say that it only reads, or its role that it shows a panel. It may also send any GET or query.
    WORDS = 1
    #: The user has named it, or nothing is pressed and the page is only scrolled. It may send anything else too.
    FULL = 2


class Candidate(NamedTuple):
    """A control that the page's structure suggests."""

    #: ``extender``, ``disclosure``, ``tab``, or ``named`` by the user.
    kind: str
    html: str
    language: str
    #: Whether its place is evidence enough to press it with `Trust.PLACE`.
    mayBeTried: bool = False

    def judged(self) -> tuple[str, Trust | None]:
        """Its label, and how far it may be trusted. With None it may not be pressed."""
        root = parseHTML(b"<body>" + _OPENING.sub("<button", self.html).encode(errors="replace"))
        element = next(root.iter("button"), root)
        control = Controls(root, self.language).of(element)
        label = control.label or element.get("value", "")
        names = " ".join([control.hints, *(element.get(name, "") for name in ("id", "data-action", "data-testid"))])
        words = _TOGGLE.sub("", label) if self.kind == "disclosure" else label  # which toggles only its panel
        effect = effectOfButton(replace(control, label=words, hints=names), isStrict=self.kind == "extender")
        return label, self._trustFor(effect, label, names)

    def _trustFor(self, effect: Effect | None, label: str, names: str) -> Trust | None:
        if self.kind == "extender":
            if effect is None and not _SAYS_MORE.search(names):
                return Trust.PLACE if self.mayBeTried else None
            return None if effect else Trust.WORDS
        # A question is no order, whatever it asks about. A tab's label is a title, such as "Install".
        if self.kind == "disclosure" and len(wordsOf(label)) > _LONGEST_ORDER:
            return Trust.WORDS
        if effect and effect >= (Effect.CHANGES if self.kind == "disclosure" else Effect.DESTROYS):
            return None
        return Trust.FULL if self.kind == "named" and effect is not Effect.CHANGES else Trust.WORDS


@dataclass(frozen=True)
class DataRequest:
    """A script's request."""

    method: str
    url: str
    body: str = ""

    @property
    def address(self) -> str:
        return self.url.partition("?")[0]

    @cached_property
    def fields(self) -> dict[str, str]:
        """Those of its query and its body. JSON is flattened, since an API may nest them in ``variables``."""
        pairs = parse_qsl(self.url.partition("#")[0].partition("?")[2], keep_blank_values=True)
        isJSON = self.body.lstrip().startswith(("{", "["))
        pairs += [("", self.body)] if isJSON else _formFieldsIn(self.body)
        return dict([field for name, value in pairs for field in _flattened(name, value)][:_MOST_FIELDS])

    @property
    def isPaged(self) -> bool:
        """Whether it names a place in a list, other than the start."""
        inPath = _PAGE_IN_PATH.search(self.address)
        places = [value for name, value in self.fields.items() if _isPosition(name)] + ([inPath[1]] if inPath else [])
        return any(value not in ("", "0", "1") for value in places)

    def refusal(self, trust: Trust, earlier: Sequence[DataRequest]) -> str | None:
        """Why a control may not send it, if so. `earlier` are requests that the page made to show what it has."""
        graphQL = _GRAPHQL.match(self.fields.get("query", ""))
        if graphQL and graphQL[1]:
            return "a GraphQL mutation"
        if any(map(self._continues, earlier)):
            return None
        short = {name: value for name, value in self.fields.items() if len(value) < 100}
        if sign := signInRequest(ActionURL(f"{self.address}?{urlencode(short)}"), self.method):
            return sign
        isSafe = self.method in ("GET", "HEAD", "OPTIONS") or graphQL
        if trust is Trust.FULL or (trust is Trust.WORDS and (isSafe or self.isPaged)):
            return None
        # A POST that names anything else may act on it.
        if self.isPaged and (isSafe or all(_isPosition(name) or _isSize(name) for name in self.fields)):
            return None
        return f"a {self.method} that does not ask for the next part of a list"

    def _continues(self, other: DataRequest) -> bool:
        """Whether it is the same request as `other`, but for its place in the list."""
        if (self.method, _formOf(self.address)) != (other.method, _formOf(other.address)):
            return False
        if self.method != "GET" and not (self.fields and other.fields):  # their bodies are not known to be alike
            return self.isPaged
        differing = {name for name, _ in self.fields.items() ^ other.fields.items()}
        return all(
            _isPosition(name) or _isSize(name) or self._countsOn(name, other.fields.get(name, "")) for name in differing
        )

    def _countsOn(self, name: str, earlier: str) -> bool:
        """Whether a GET's parameter, in whatever language, is a number that has gone up."""
        value = self.fields.get(name, "")
        isNumber = all(each.isascii() and each.isdigit() and len(each) < 20 for each in (value, earlier))
        return self.method == "GET" and isNumber and int(value) > int(earlier)


def _formOf(address: str) -> str:
    return re.sub(r"\d+(?=(?:\.\w+)?/?$)", "#", address)


def _isPosition(name: str) -> bool:
    return not _POSITIONS.isdisjoint(wordsOf(name)) and not _isSize(name)


def _isSize(name: str) -> bool:
    return not _SIZES.isdisjoint(wordsOf(name))


def _formFieldsIn(body: str) -> list[tuple[str, str]]:
    if body.startswith("--"):
        return re.findall(r'; name="([^"\r\n]*)"\r\n\r\n([^\r]*)', body)
    return parse_qsl(body, keep_blank_values=True)


def _flattened(name: str, text: str) -> Iterator[tuple[str, str]]:
    try:
        pending = [(name, json.loads(text) if text.lstrip().startswith(("{", "[")) else text)]
    except (ValueError, RecursionError):
        pending = [(name, text)]
    for key, value in pending:
        if isinstance(value, dict | list):
            pending += value.items() if isinstance(value, dict) else [(key, each) for each in value]
        else:
            yield key, "" if value is None or value is False else str(value)
