"""A check's or an audit's report in the shape that every format reads, and its plain text form."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from walker._util.jsontext import JSONObject
from walker.model.urls import readable
from walker.outputs.text import forTerminal

#: As in SARIF. What fails the command is an error.
Level: TypeAlias = Literal["error", "warning", "note"]

#: A fault that is on this share of a site's pages, and on at least this many, comes from a template.
_TEMPLATE_SHARE, _TEMPLATE_PAGES = 0.8, 5
_SHOWN = 5  # of a group's entries, and of a lone entry's referrers
_SHOWN_IN_A_GROUP = 3  # of an entry's referrers
_WARNINGS_SHOWN = 10
_LONGEST_QUOTE = 100
_ESCAPES = re.compile(r"(?:%[89a-fA-F][0-9a-fA-F])+")


class Referrer(NamedTuple):
    """A place in a page that refers to a URL."""

    page: str
    line: int | None
    #: The reference as it is written, and the words on it.
    raw: str
    text: str

    @property
    def isOnPage(self) -> bool:
        """False where `page` is the file that lists a site's old URLs."""
        return "://" in self.page


class Entry(NamedTuple):
    """One finding or issue. It is mended at its `referrers`, or at its own URL if it has none."""

    url: str
    #: The URL as it is shown.
    subject: str
    remarks: Sequence[str]
    referrers: Sequence[Referrer] = ()
    status: int | None = None


@dataclass
class Group:
    """The entries that have one cause. With no `title`, it is one entry that stands alone."""

    #: The verdict or the audit's rule.
    rule: str
    level: Level
    #: What a reader filters by: the verdict or the severity.
    kind: str
    #: How a heading names it.
    label: str
    entries: list[Entry]
    title: str | None = None
    remarks: Sequence[str] = ()


class Advice(NamedTuple):
    """Why a kind of fault matters, and how to mend it."""

    meaning: str
    remedy: str


class Chart(NamedTuple):
    """A bar chart: each bar's label and count."""

    title: str
    bars: Mapping[str, int]


@dataclass
class Listing:
    """A report, ready to be formatted. Its text is not escaped yet."""

    #: The command that made it, such as ``check``.
    command: str
    #: The heading is "`title` `subject`".
    title: str
    subject: str
    summary: list[str]
    #: False if the command did not get to everything.
    isFinished: bool
    rules: Mapping[str, Advice]
    #: The gravest first.
    groups: list[Group]
    #: The HTML table's four headings.
    columns: Sequence[str]
    #: The site's origin, which a fingerprint leaves out.
    origin: str = ""
    #: The file behind a page's URL, if there is one.
    fileOf: Callable[[str], str | None] = lambda url: None
    charts: Sequence[Chart] = ()
    #: How many entries of one group the HTML page lists.
    mostListed: int | None = None

    def entries(self) -> Iterator[tuple[Group, Entry]]:
        return ((group, entry) for group in self.groups for entry in group.entries)

    def placeOf(self, referrer: Referrer) -> str:
        page = self.fileOf(referrer.page) or referrer.page
        return f"{page}:{referrer.line}" if referrer.line else page


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def reachOf(referrers: Sequence[Referrer]) -> str:
    if referrers and not referrers[0].isOnPage:
        return "listed in"
    pages = {referrer.page for referrer in referrers}
    return f"{counted(len(referrers), 'link')} on {counted(len(pages), 'page')}" if pages else "a start page"


def unvisitedLines(groups: Sequence[JSONObject]) -> Iterator[str]:
    """A report's sentences on the suspect URLs that the crawl left."""
    for each in groups[:_SHOWN]:
        yield f"Not visited: {counted(each['count'], 'URL')} in {each['group']}, such as {each['example']}"
    if groups:
        more = f", and {counted(len(groups) - _SHOWN, 'more group')}" if len(groups) > _SHOWN else ""
        yield f"The crawl left those{more} as traps. --allow-loop RE visits them."


def isInTemplate(pages: int, total: int) -> bool:
    """Whether something that is on `pages` of a site's `total` is on nearly every one."""
    return total > 0 and pages >= max(_TEMPLATE_PAGES, _TEMPLATE_SHARE * total)


def asText(listing: Listing) -> str:
    lines = (line for group in listing.groups for line in _linesOf(group, listing, None))
    return "".join(forTerminal(line) + "\n" for line in (*lines, *listing.summary))


def inBrief(listing: Listing) -> Iterator[str]:
    """The unescaped lines for a terminal: every failure, a few of each warning, and a few places for each."""
    for _, alike in groupby(listing.groups, lambda group: group.rule):
        groups = list(alike)
        some = groups if groups[0].level == "error" else groups[:_WARNINGS_SHOWN]
        for group in some:
            yield from _linesOf(group, listing, _SHOWN)
        if left := sum(len(group.entries) for group in groups[len(some) :]):
            yield from (f"and {left:,} more {groups[0].label}: --output FILE has them all", "")


def _linesOf(group: Group, listing: Listing, most: int | None) -> Iterator[str]:
    if group.title is None:
        (entry,) = group.entries
        yield f"{group.label}  {entry.subject}"
        yield from (f"  {remark}" for remark in (*entry.remarks, *group.remarks))
        yield f"  {reachOf(entry.referrers)}{':' if entry.referrers else ''}"
        yield from _referrerLines(entry.referrers, listing, most, "    ")
    else:
        yield f"{group.label}  {group.title}"
        yield from (f"  {remark}" for remark in group.remarks)
        for entry in group.entries[:most]:
            yield f"    {entry.subject}  {'; '.join(entry.remarks)}".rstrip()
            yield from _referrerLines(entry.referrers, listing, most and _SHOWN_IN_A_GROUP, "      ")
        if most and len(group.entries) > most:
            yield f"    and {len(group.entries) - most:,} more: --output FILE has them all"
    yield ""


def _referrerLines(referrers: Sequence[Referrer], listing: Listing, most: int | None, indent: str) -> Iterator[str]:
    yield from (indent + referrerLine(referrer, listing) for referrer in referrers[:most])
    if most and len(referrers) > most:
        yield f"{indent}and {len(referrers) - most:,} more"


def referrerLine(referrer: Referrer, listing: Listing) -> str:
    words = referrer.text and f'"{shortened(referrer.text, _LONGEST_QUOTE)}"'
    return "  ".join(filter(None, (listing.placeOf(referrer), referrer.raw, words)))


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[:longest] + "..."


def legible(text: str) -> str:
    """Show the letters that a URL's escapes spell, as a browser does. Escapes of ASCII or of what is unseen stay."""
    return _ESCAPES.sub(lambda found: letters if (letters := readable(found[0])).isprintable() else found[0], text)
