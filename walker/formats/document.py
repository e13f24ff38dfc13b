"""A check's or an audit's report in the one shape that every format reads. None of its text is escaped yet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

#: As in SARIF. What fails the command is an error.
Level: TypeAlias = Literal["error", "warning", "note"]

#: What is on this share of a site's pages, and on this many, comes from a template.
_TEMPLATE_SHARE, _TEMPLATE_PAGES = 0.8, 5


class Referrer(NamedTuple):
    """A place in a page that refers to a URL."""

    page: str
    line: int | None
    #: The reference as it is written, and the words on it.
    raw: str
    text: str


class Entry(NamedTuple):
    """One finding or issue. Its `referrers` are where it is to be mended; with none, that is at its own URL."""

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


class Rule(NamedTuple):
    """Why a kind of fault matters, and how to mend it."""

    meaning: str
    remedy: str


class Chart(NamedTuple):
    """A bar chart: each bar's label and count."""

    title: str
    bars: Mapping[str, int]


@dataclass
class Document:
    """A report in the form that every format takes."""

    #: The command that made it, such as ``check``.
    command: str
    #: The heading is "`title` `subject`".
    title: str
    subject: str
    summary: list[str]
    #: False if the command did not get to everything.
    isFinished: bool
    rules: Mapping[str, Rule]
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
    pages = {referrer.page for referrer in referrers}
    return f"{counted(len(referrers), 'link')} on {counted(len(pages), 'page')}" if pages else "a start page"


def isInTemplate(pages: int, total: int) -> bool:
    """Whether something that is on `pages` of a site's `total` is on nearly every one."""
    return total > 0 and pages >= max(_TEMPLATE_PAGES, _TEMPLATE_SHARE * total)
