"""
The shapes that a URL belongs to.

A URL can be a view of another only if it differs from a fetched URL in one part: a parameter, or a segment of its
path. A shape is such a part in a context, like ``do=edit`` at ``/wiki.php``. The contexts run from the URL's own
template to the whole site, so that what holds for a parameter everywhere need be learnt only once.

The idea is from Bar-Yossef, Keidar and Schonfeld, "Do not crawl in the DUST: different URLs with similar text".
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from walker.policy.loops.addresses import Address, isOpaque

_FEW = 30  # values of one parameter
_MOST_REMEMBERED = 400_000
_COMMAND = re.compile(r"[A-Za-z][A-Za-z_-]{0,23}")
_VALUE = re.compile(r"[^/?&;=]+")
_FLAGS = ("", "0", "1")
_HASH = re.compile(r"(?=\d{0,9}[a-f])[0-9a-f]{10,64}")
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][A-Za-z]{2,4})?")


class Shape(NamedTuple):
    #: A pattern for the URLs that it holds for.
    context: str
    #: ``name=value``, ``name=*``, ``/segment`` or ``/*``.
    part: str

    def __str__(self) -> str:
        return self.context if self.context.endswith("?" + self.part) else f"{self.part} in {self.context}"


class Placement(NamedTuple):
    """How a URL stands to those fetched before it."""

    #: Its template and the names of its parameters, with the values of those that have few.
    pattern: str
    #: For each context, from the widest to `pattern`, a shape for each part in which it differs from a fetched URL.
    shapes: list[list[Shape]]
    #: Whether it has an identifier that no simpler URL has had, and so may well name something new.
    isNew: bool
    #: How many of its parameters are identifiers, and not commands.
    identifiers: int

    @property
    def allShapes(self) -> list[Shape]:
        return [shape for level in self.shapes for shape in level]

    @property
    def isRearranged(self) -> bool:
        """Whether it only combines parameters that other URLs have had."""
        return "&" in self.pattern and bool(self.shapes) and not self.isNew


class Shapes:
    """The URLs fetched so far, indexed by what is left of each when one part is taken away."""

    def __init__(self) -> None:
        self._stems: set[int] = set()
        self._identifiers: dict[int, int] = {}
        self._values: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def add(self, address: Address) -> None:
        if len(self._stems) + len(self._identifiers) > _MOST_REMEMBERED:
            self._stems.clear()
            self._identifiers.clear()
            self._values.clear()
        self._stems.add(_stem(address, address.segments, address.parameters))
        rank = _rankOf(address)
        for name, value, stem in _removals(address):
            if not _isAddedWord(name, value):
                self._stems.add(stem)
                key = _identifier(address, name, value)
                self._identifiers[key] = min(rank, self._identifiers.get(key, rank))
        for name, value in address.parameters:
            if len(values := self._values[address.origin, name]) <= _FEW:
                values.add(value)

    def place(self, address: Address, parent: str | None = None) -> Placement:
        commands = self._commandsIn(address)
        terms = sorted({f"{name}={value if name in commands else '*'}" for name, value in address.parameters})
        rank, parts, isNew = _rankOf(address), set(), False
        inherited = {_identifier(address, "", each) for each in _VALUE.findall(parent or "")}
        for name, value, stem in _removals(address):
            isCommand = name in commands or _isAddedWord(name, value)
            earlier = self._identifiers.get(_identifier(address, name, value), rank + 1)
            # Of two URLs that are as simple, the one that is linked from the other is the view.
            isOld = earlier < rank or (earlier == rank and _identifier(address, "", value) in inherited)
            isNew |= bool(value) and not (isCommand or isOld)
            if stem in self._stems:
                parts.add(("/" if name == "/" else name + "=") + (value if isCommand else "*"))
        template = address.template
        path = f"{address.origin}/{'/'.join(template)}"
        pattern = f"{path}?{'&'.join(terms)}" if terms else path
        folders = [f"{address.origin}/{'/'.join([*template[:length], '*'])}" for length in range(min(len(template), 3))]
        contexts = dict.fromkeys([*folders, path, pattern]) if parts else ()
        shapes = [[Shape(context, part) for part in sorted(parts)] for context in contexts]
        return Placement(pattern, shapes, isNew, len(address.parameters) - len(commands))

    def _commandsIn(self, address: Address) -> set[str]:
        """The parameters whose value is a flag, or one of a few words. On a small wiki, a page's name is one too."""
        counts = {name: len(self._values.get((address.origin, name), ())) for name, _ in address.parameters}
        commands = {name for name, value in address.parameters if counts[name] <= _FEW and _COMMAND.fullmatch(value)}
        commands.update(name for name, value in address.parameters if counts[name] <= 3 and value in _FLAGS)
        if len(commands) == len(counts) > 1:
            commands.remove(max(counts, key=counts.__getitem__))
        return commands


def _removals(address: Address) -> Iterator[tuple[str, str, int]]:
    """Each part that could make a view: its name, which is "/" for a segment, its value, and the URL without it."""
    segments, parameters = address.segments, address.parameters
    for index, (name, value) in enumerate(parameters):
        yield name, value, _stem(address, segments, parameters[:index] + parameters[index + 1 :])
    for index, segment in enumerate(segments):
        before, after = segments[:index], segments[index + 1 :]
        # A session or a revision may take the place of another. A word such as /print must be added to a page.
        if isOpaque(segment) or (segment.isdigit() and len(after) > 1):
            yield "/", segment, _stem(address, (*before, "*", *after), parameters)
        elif not parameters and _COMMAND.fullmatch(segment) and not _LANGUAGE.fullmatch(segment):
            yield "/", segment, _stem(address, before + after, ())


def _rankOf(address: Address) -> int:
    """Lower for a simpler URL."""
    return len(address.parameters) * 100 + len(list(filter(None, address.segments)))


def _identifier(address: Address, name: str, value: str) -> int:
    """A hash means the same under any name, and when it is shortened. A number does not."""
    return hash((address.origin, value[:10]) if _HASH.fullmatch(value) else (address.origin, name, value))


def _isAddedWord(name: str, value: str) -> bool:
    return name == "/" and _COMMAND.fullmatch(value) is not None


def _stem(address: Address, segments: tuple[str, ...], parameters: tuple[tuple[str, str], ...]) -> int:
    return hash((address.origin, "/".join(segments).rstrip("/"), parameters))
