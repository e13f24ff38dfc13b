"""The pages that a crawl has judged. It is kept with the crawl, so that a refresh fetches the same ones."""

from __future__ import annotations

import enum
import zlib
from collections.abc import Callable, Iterator, Mapping

from walker._util.jsontext import JSON

FACT = "site pages "

_MOST_KEPT, _MOST_KEPT_IF_EMPTY, _MOST_REMEMBERED = 20_000, 40_000, 100_000
_CHUNK = 200


class Finding(enum.IntFlag):
    NONE = 0
    #: It counted for its shapes.
    CONTENT = 1
    #: It said nothing that another page had not.
    EMPTY = 2
    #: It was judged in an earlier run, or by another worker.
    EARLIER = 4
    #: It counted against its shapes, as another view of content.
    VIEW = 8


class History:
    """A `Finding` for each URL, from this run and the ones before it."""

    def __init__(self, learn: Callable[[str, JSON], None]) -> None:
        self._learn = learn
        self._findings: dict[int, Finding] = {}
        self._recent: dict[int, Finding] = {}
        self._unsaved: dict[str, int] = {}

    def __contains__(self, url: str) -> bool:
        return hash(url) in self._findings or hash(url) in self._recent

    def isEmpty(self, url: str | None) -> bool:
        return Finding.EMPTY in self._findings.get(hash(url), self._recent.get(hash(url), Finding.NONE))

    def isEarlier(self, url: str) -> bool:
        return Finding.EARLIER in self._findings.get(hash(url), Finding.NONE)

    def add(self, url: str, finding: Finding) -> None:
        if len(self._findings) < (_MOST_KEPT if finding is Finding.CONTENT else _MOST_KEPT_IF_EMPTY):
            self._findings[hash(url)] = finding
            self._unsaved[url] = int(finding)
            if len(self._unsaved) >= _CHUNK:
                self.save()
        elif Finding.EMPTY in finding:
            if len(self._recent) >= _MOST_REMEMBERED:
                self._recent.clear()
            self._recent[hash(url)] = finding

    def save(self) -> None:
        chunk, self._unsaved = self._unsaved, {}
        if chunk:  # under a name that no other worker's chunk has
            self._learn(f"{FACT}{zlib.crc32(' '.join(chunk).encode(errors='replace')):x}", chunk)

    def restore(self, chunk: JSON) -> Iterator[tuple[str, Finding]]:
        for url, number in chunk.items() if isinstance(chunk, dict) else ():
            if hash(url) not in self._findings:
                self._findings[hash(url)] = finding = Finding(number) | Finding.EARLIER
                yield url, finding


def viewsIn(facts: Mapping[str, JSON]) -> set[str]:
    """The URLs that a stored crawl has judged to be other views of its content."""
    chunks = (chunk for key, chunk in facts.items() if key.startswith(FACT) and isinstance(chunk, dict))
    return {url for chunk in chunks for url, number in chunk.items() if number & Finding.VIEW}
