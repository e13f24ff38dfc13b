"""
Copies: the pages that have nothing of their own, such as other addresses, sort orders and print versions.

The pages are ranked by their URLs and by what the site says of them, never by when they were fetched. Each block and
each title belongs to the first page that has it, and a page to which nothing belongs is a copy. So whatever a copy
shows is on some page that is not one.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from walker.site.rows import PageRow
from walker.site.summaries import Summary

#: A block that is beside this many different contents belongs to a template, and to no page.
FEWEST_FOR_A_TEMPLATE = 3

_WORD = re.compile(r"\w+")


def findCopies(rows: Iterable[PageRow], summaries: Mapping[str, Summary]) -> dict[str, str]:
    """Map the URL of each copy to that of the last page that it repeats."""
    pages = _ranked([row for row in rows if row.isDocument and summaries[row.url].main])
    # Most pages have a title of their own, and their blocks need not be looked at.
    suspects = _withBorrowedTitles(pages)
    if not suspects:
        return {}
    blocks = [(_unpacked(summaries[page.url].main), _unpacked(summaries[page.url].aside)) for page in pages]
    owners = _ownersOf({block for rank in suspects for part in blocks[rank] for block in part}, blocks)
    lenders = {rank: max(map(owners.__getitem__, blocks[rank][0])) for rank in suspects}
    asides = {
        rank: {block for block in blocks[rank][1] if owners[block] == rank}
        for rank in suspects
        if lenders[rank] != rank
    }
    own = _notOfATemplate(set().union(*asides.values()), pages, blocks)
    return {pages[rank].url: pages[lenders[rank]].url for rank in asides if own.isdisjoint(asides[rank])}


def _ranked(pages: list[PageRow]) -> list[PageRow]:
    originals = {page.original for page in pages}

    def rank(page: PageRow) -> tuple[object, ...]:
        url, depth = page.url, math.inf if page.depth is None else page.depth
        return page.isNoindex, not page.indexable, url not in originals, "?" in url, depth, len(url), url

    return sorted(pages, key=rank)


def _withBorrowedTitles(pages: list[PageRow]) -> list[int]:
    """
    The ranks of the pages that have no title of their own.

    Nor has one that names another page as canonical, or only adds to the title and the URL of a page with the very same
    content.
    """
    titles: set[str | None] = {None, ""}
    firsts: dict[str | None, PageRow] = {}
    ranks = []
    for rank, page in enumerate(pages):
        first = firsts.setdefault(page.fingerprint, page)
        isVersion = first is not page and set() < _wordsOf(first.title) <= _wordsOf(page.title)
        if page.title in titles or page.original or (isVersion and _isVersionOf(page.url, first.url)):
            ranks.append(rank)
        titles.add(page.title)
    return ranks


def _ownersOf(wanted: set[int], blocks: list[tuple[Sequence[int], Sequence[int]]]) -> dict[int, int]:
    """The rank of the first page that has each of the `wanted` blocks."""
    owners: dict[int, int] = {}
    for rank, parts in enumerate(blocks):
        for part in parts:
            if found := wanted.intersection(part):
                owners.update(dict.fromkeys(found, rank))
                wanted -= found
    return owners


def _notOfATemplate(
    asides: set[int], pages: list[PageRow], blocks: list[tuple[Sequence[int], Sequence[int]]]
) -> set[int]:
    contents: defaultdict[int, set[str | None]] = defaultdict(set)
    for page, (_, aside) in zip(pages, blocks, strict=True):
        for block in asides.intersection(aside):
            contents[block].add(page.fingerprint)
            if len(contents[block]) == FEWEST_FOR_A_TEMPLATE:
                asides.remove(block)
    return asides


def _isVersionOf(url: str, other: str) -> bool:
    return "?" in url or "print" in url.lower() or url.startswith(other + "/")


def _wordsOf(title: str | None) -> set[str]:
    return set(_WORD.findall(title or ""))


def _unpacked(hashes: bytes) -> Sequence[int]:
    return memoryview(hashes).cast("q")
