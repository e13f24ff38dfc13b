"""Progress callbacks for long reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

T = TypeVar("T")

#: Called with the name of the step, the number of pages done, and the total.
Progress: TypeAlias = Callable[[str, int, int], None]


def counted(items: Sequence[T], doing: str, progress: Progress | None) -> Iterator[T]:
    return countedUpTo(len(items), items, doing, progress)


def countedUpTo(total: int, items: Iterable[T], doing: str, progress: Progress | None) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        if progress:
            progress(doing, done, total)
