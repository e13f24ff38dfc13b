"""A report as Markdown, within the 1 MiB that GitHub takes for a step's summary."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from walker.formats.listing import Entry, Group, Listing, Referrer, counted, legible, reachOf
from walker.outputs.text import forTerminal

MOST_BYTES = 1_000_000

#: How many referrers of an entry, and entries of a group, are listed. The first number with which all fits is used.
_LISTED = (None, 200, 20, 3)
_UNFOLDED = 5
_PLAIN = re.compile(r"(?!.*(?:www\.|://))\w(?:[^\W_]|[ ,;:.()'/-])*")
_AWKWARD = re.compile(r"[`<>\[\]]")
_PUNCTUATION = re.compile(r"[^\w ,;/=?%-]|_")


def asMarkdown(listing: Listing) -> str:
    summary = "".join(f"- {_prose(line.strip())}\n" for line in listing.summary)
    head = f"# {listing.title} {_code(listing.subject)}\n\n{summary}"
    for most in _LISTED:
        sections, left = _sectionsThatFit(listing, most, MOST_BYTES - _sizeOf(head))
        if not left:
            break
    if most is None:
        return head + sections
    dropped = f", and {counted(left, 'other result')} are left out" if left else ""
    cut = f"To fit in 1 MiB, each list is cut at {most}{dropped}. The JSON and CSV reports have everything."
    return f"{head}- {cut}\n{sections}"


def _sectionsThatFit(listing: Listing, most: int | None, room: int) -> tuple[str, int]:
    """Render the groups that fit in `room` bytes, and count the entries of the others."""
    sections: list[str] = []
    label = None
    for number, group in enumerate(listing.groups):
        lines = [] if group.label == label else [f"\n## {group.label}\n"]
        for line in _linesOf(group, listing, most):
            lines.append(line + "\n")
            if (room := room - _sizeOf(line) - 1) < 0:
                return "".join(sections), sum(len(each.entries) for each in listing.groups[number:])
        sections += lines
        label = group.label
    return "".join(sections), 0


def _linesOf(group: Group, listing: Listing, most: int | None) -> Iterator[str]:
    if group.title is None:
        (entry,) = group.entries
        remarks = "; ".join(map(_prose, (*entry.remarks, *group.remarks)))
        yield from ("", f"### {_code(entry.subject)}", "", remarks, "")
        items, count = _referrerItems(entry.referrers, listing, most, ""), len(entry.referrers)
    else:
        yield from ("", f"### {_prose(group.title)}", "")
        yield from (line for remark in group.remarks for line in (_prose(remark), ""))
        items, count = _entryItems(group.entries, listing, most), len(group.entries)
    if count > _UNFOLDED:
        reach = counted(count, "URL") if group.title else reachOf(group.entries[0].referrers)
        yield from (f"<details><summary>{reach}</summary>", "")
    yield from items
    if count > _UNFOLDED:
        yield from ("", "</details>")


def _entryItems(entries: Sequence[Entry], listing: Listing, most: int | None) -> Iterator[str]:
    for entry in entries[:most]:
        yield f"- {_code(entry.subject)} {'; '.join(map(_prose, entry.remarks))}"
        yield from _referrerItems(entry.referrers, listing, most and _LISTED[-1], "  ")
    if most and len(entries) > most:
        yield f"- and {len(entries) - most:,} more"


def _referrerItems(referrers: Sequence[Referrer], listing: Listing, most: int | None, indent: str) -> Iterator[str]:
    for referrer in referrers[:most]:
        yield f"{indent}- {_code(listing.placeOf(referrer))} {referrer.raw and _code(referrer.raw)}".rstrip()
    if most and len(referrers) > most:
        yield f"{indent}- and {len(referrers) - most:,} more"


def _sizeOf(text: str) -> int:
    return len(text.encode(errors="replace"))


def _prose(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _code(text)


def _code(text: str) -> str:
    """Quote text as code, in which nothing becomes a link, a mention or markup."""
    text = forTerminal(legible(text))
    if text.strip() and not _AWKWARD.search(text):
        return f"`{text}`"
    return "<code>" + _PUNCTUATION.sub(lambda char: f"&#{ord(char[0])};", text) + "</code>"
