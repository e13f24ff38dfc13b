"""HTTP headers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar, overload

T = TypeVar("T")

# Request headers that say what the client wants or is, and so cannot sign it in.
_NO_CREDENTIAL = re.compile(
    r"""accept(?:-.*)? | content-.* | if-.* | sec-(?:ch|fetch|gpc).* | x-forwarded-(?:for|host|port|proto)
    | cache-control | connection | dnt | forwarded | from | host | origin | pragma | prefer | priority | range | referer
    | save-data | te | traceparent | upgrade-insecure-requests | user-agent | via | x-real-ip
    | x-request(?:-id|ed-with)""",
    re.VERBOSE | re.IGNORECASE,
)


def mayBeCredential(name: str) -> bool:
    """Whether a request header can sign a client in. Any header that is not a standard one can."""
    return not _NO_CREDENTIAL.fullmatch(name)


def asHeaderValue(text: str) -> str:
    """Text as its UTF-8 bytes, one character each, which is how headers are held."""
    return text.encode(errors="surrogateescape").decode("latin-1")


class Headers(Mapping[str, str]):
    """
    HTTP headers by name, in any case. The values of a repeated name are joined with commas.

    ``fields`` has them as they came. Each character stands for one byte, as in Latin-1.
    """

    __slots__ = ("_joined", "fields")

    def __init__(self, fields: Mapping[str, str] | Iterable[tuple[str, str]] = ()) -> None:
        self.fields: list[tuple[str, str]] = list(fields.items() if isinstance(fields, Mapping) else fields)
        self._joined = {name.lower(): value for name, value in self.fields}
        if len(self._joined) < len(self.fields):
            repeated: dict[str, list[str]] = {}
            for name, value in self.fields:
                repeated.setdefault(name.lower(), []).append(value)
            self._joined = {name: ", ".join(values) for name, values in repeated.items()}

    def getAll(self, name: str) -> list[str]:
        """Each value that was sent under `name`."""
        name = name.lower()
        if name not in self._joined:
            return []
        return [value for each, value in self.fields if each.lower() == name]

    @overload
    def get(self, name: str, /) -> str | None: ...
    @overload
    def get(self, name: str, default: T, /) -> str | T: ...
    def get(self, name: str, default: object = None, /) -> object:
        return self._joined.get(name.lower(), default)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self._joined

    def __getitem__(self, name: str) -> str:
        return self._joined[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._joined)

    def __len__(self) -> int:
        return len(self._joined)

    def __repr__(self) -> str:
        return f"Headers({self.fields!r})"
