"""The plain text report: whole for a file, and in brief for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from walker.formats.document import Document, Group, Referrer, reachOf
from walker.outputs.text import forTerminal

_SHOWN = 5  # of a group's entries, and of a lone entry's referrers
_SHOWN_IN_A_GROUP = 3  # of an entry's referrers
_WARNINGS_SHOWN = 10
_LONGEST_QUOTE = 100


def render(document: Document) -> str:
    lines = (line for group in document.groups for line in _linesOf(group, document, None))
    return "".join(forTerminal(line) + "\n" for line in (*lines, *document.summary))


def inBrief(document: Document) -> Iterator[str]:
    """For a terminal, and not yet escaped: every failure, a few of each warning, and a few places for each."""
    for _, alike in groupby(document.groups, lambda group: group.rule):
        groups = list(alike)
        some = groups if groups[0].level == "error" else groups[:_WARNINGS_SHOWN]
        for group in some:
            yield from _linesOf(group, document, _SHOWN)
        if left := sum(len(group.entries) for group in groups[len(some) :]):
            yield from (f"and {left:,} more {groups[0].label}: --output FILE has them all", "")


def _linesOf(group: Group, document: Document, most: int | None) -> Iterator[str]:
    if group.title is None:
        (entry,) = group.entries
        yield f"{group.label}  {entry.subject}"
        yield from (f"  {remark}" for remark in (*entry.remarks, *group.remarks))
        yield f"  {reachOf(entry.referrers)}{':' if entry.referrers else ''}"
        yield from _referrerLines(entry.referrers, document, most, "    ")
    else:
        yield f"{group.label}  {group.title}"
        yield from (f"  {remark}" for remark in group.remarks)
        for entry in group.entries[:most]:
            yield f"    {entry.subject}  {'; '.join(entry.remarks)}".rstrip()
            yield from _referrerLines(entry.referrers, document, most and _SHOWN_IN_A_GROUP, "      ")
        if most and len(group.entries) > most:
            yield f"    and {len(group.entries) - most:,} more: --output FILE has them all"
    yield ""


def _referrerLines(referrers: Sequence[Referrer], document: Document, most: int | None, indent: str) -> Iterator[str]:
    yield from (indent + referrerLine(referrer, document) for referrer in referrers[:most])
    if most and len(referrers) > most:
        yield f"{indent}and {len(referrers) - most:,} more"


def referrerLine(referrer: Referrer, document: Document) -> str:
    words = referrer.text and f'"{shortened(referrer.text, _LONGEST_QUOTE)}"'
    return "  ".join(filter(None, (document.placeOf(referrer), referrer.raw, words)))


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[:longest] + "..."
