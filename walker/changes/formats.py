"""A diff for people, as text, Markdown or one HTML file, and a history as text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from walker.changes.changes import Diff, SiteWide
from walker.changes.timeline import History, Mention, Mentions
from walker.document.edits import Edit
from walker.document.inline import codeSpan
from walker.formats.html import render
from walker.model.page import Page
from walker.outputs.text import forTerminal, jsonLine

_MOST_EDITS = 20  # on one page; JSON has them all
_MOST_NOISE, _LONGEST_NOISE = 3, 80
_BOLD, _RED, _GREEN, _FAINT, _PLAIN = (f"\x1b[{code}m" for code in (1, 31, 32, 2, 0))


@dataclass
class Entry:
    """Some edits, and the pages that have them."""

    urls: list[str]
    edits: list[Edit] = field(default_factory=list)
    isSiteWide: bool = False

    @property
    def shown(self) -> list[Edit]:
        return [edit.shortened() for edit in self.edits[:_MOST_EDITS]]

    @property
    def more(self) -> str:
        return f"and {len(self.edits) - _MOST_EDITS:,} more edits" if len(self.edits) > _MOST_EDITS else ""

    @property
    def reach(self) -> str:
        """What to say before the first URL."""
        return f"On {len(self.urls):,} pages, such as " if self.isSiteWide and len(self.urls) > 1 else ""

    @property
    def listed(self) -> list[str]:
        return self.urls[:1] if self.isSiteWide else self.urls


def sectionsOf(diff: Diff) -> dict[str, list[Entry]]:
    """By title, the most serious first."""
    changed = set(diff.changed).difference(diff.unindexed)
    views = [Entry(diff.views, isSiteWide=True)] if diff.views else []
    # A few examples will do for noise, unless all of it is asked for.
    examples = [SiteWide(edit.shortened(_LONGEST_NOISE), urls) for edit, urls in diff.noise[:_MOST_NOISE]]
    noisy = sorted(diff.ignored.keys() - set(diff.views))
    sections = {
        "Newly broken": _entries(diff.broken, diff.details),
        "No longer indexable": _entries(diff.unindexed, diff.details),
        "Removed": _entries(diff.removed, diff.details),
        "Changed": _entries([url for url in diff.details if url in changed], diff.details),
        "Changed across the site": _siteWide(diff.shared),
        "Added": _entries(diff.added, diff.details),
        "Fixed": _entries(diff.fixed, diff.details),
        "Ignored as other views of content": _entries(diff.views, diff.ignored) if diff.ignored else views,
        "Ignored as noise": _entries(noisy, diff.ignored) if diff.ignored else _siteWide(examples),
    }
    counts = {title: f"{_countOf(entries):,}" for title, entries in sections.items()}
    if len(diff.noise) > len(examples) and not diff.ignored:
        counts["Ignored as noise"] += f" of {len(diff.noise):,} places; --show-ignored lists all"
    return {f"{title} ({counts[title]})": entries for title, entries in sections.items() if entries}


def documentOf(diff: Diff, form: str) -> str:
    """The whole report, as ``text``, ``json``, ``markdown`` or ``html``."""
    if form == "json":
        return jsonLine(diff.asJSON(details=True))
    if form == "html":
        return "".join(asHTML(diff))
    return "".join(line + "\n" for line in (asMarkdown(diff) if form == "markdown" else asText(diff)))


def headlineOf(diff: Diff) -> str:
    return f"{'Changes' if diff.hasChanges else 'No change'} from {diff.before.startedAt} to {diff.after.startedAt}"


def asText(diff: Diff, *, colour: bool = False) -> Iterator[str]:
    """Lines that are safe for a terminal."""
    yield headlineOf(diff)
    for title, entries in sectionsOf(diff).items():
        yield from ("", _painted(title, _BOLD, colour))
        for entry in entries:
            yield from (f"  {entry.reach}{forTerminal(url)}" for url in entry.listed)
            yield from _editsAsText(entry.shown, colour)
            if entry.more:
                yield f"    {entry.more}, which `walker history` shows"


def historyAsText(history: History, *, colour: bool = False) -> Iterator[str]:
    """Lines that are safe for a terminal."""
    yield forTerminal(history.url)
    for version in history.versions:
        heading = "  ".join(filter(None, [f"Run {version.run}", version.time, version.outcome, version.title]))
        yield from ("", _painted(heading, _BOLD, colour))
        yield from _editsAsText([edit.shortened() for edit in version.edits], colour)
        if not any(edit.what == "text" for edit in version.edits):
            if version.added:
                yield f"    {_linesIn(version.added)}, which --run {version.run} prints"
            if version.removed:
                yield f"    {_linesIn(version.removed)} gone"


def mentionsAsText(mentions: Mentions) -> Iterator[str]:
    if not mentions.changes:
        yield f"No page has had {mentions.text!r} in any run."
    for number, ((run, time), some) in enumerate(_byRun(mentions.changes)):
        yield from ["", f"Run {run}  {time}"][not number :]
        for each in some:
            yield from (f"  {each.change}  {each.url}", f"        {each.context}")


def textOf(page: Page) -> str:
    """All that a page says, or its source if it is data."""
    return page.text or (page.parsed.utf8.decode() if page.parsed.hasSource and not page.isHTML else "")


def asMarkdown(diff: Diff) -> Iterator[str]:
    """A page's words are set as code, so none becomes a link, a mention or markup."""
    yield f"# {headlineOf(diff)}"
    for caveat in diff.caveats:
        yield from ("", caveat)
    for title, entries in sectionsOf(diff).items():
        yield from ("", f"## {title}", "")
        for entry in entries:
            yield from (f"- {entry.reach}{codeSpan(forTerminal(url))}" for url in entry.listed)
            if entry.edits:
                yield "  ```diff"
                for edit in entry.shown:
                    lines = (f"{sign} {edit.what}: {edit.lead}{words}{edit.trail}" for sign, words in sidesOf(edit))
                    yield from (f"  {forTerminal(line)}" for line in lines)
                yield from [f"  # {entry.more}"] if entry.more else []
                yield "  ```"


def asHTML(diff: Diff) -> Iterator[str]:
    return render("diff.html", headline=headlineOf(diff), caveats=diff.caveats, sections=sectionsOf(diff))


def sidesOf(edit: Edit) -> list[tuple[str, str]]:
    """The sign and the words of what went and of what came. A line that is wholly new has only the one side."""
    return [(sign, words) for sign, words in (("-", edit.old), ("+", edit.new)) if words or edit.lead or edit.trail]


def _editsAsText(edits: Iterable[Edit], colour: bool) -> Iterator[str]:
    for edit in edits:
        lead, trail = _painted(edit.lead, _FAINT, colour), _painted(edit.trail, _FAINT, colour)
        for number, (sign, words) in enumerate(sidesOf(edit)):
            style = _RED if sign == "-" else _GREEN
            line = f"{_painted(sign, style, colour)} {lead}{_painted(words, style, colour)}{trail}"
            yield f"    {'' if number else edit.what:<11} {line}"


def _painted(text: str, style: str, colour: bool) -> str:
    return style + forTerminal(text) + _PLAIN if colour and text else forTerminal(text)


def _linesIn(lines: list[str]) -> str:
    return f"{len(lines):,} line{'s' * (len(lines) != 1)} of text"


def _byRun(mentions: list[Mention]) -> Iterator[tuple[tuple[int, str], list[Mention]]]:
    for run, group in groupby(mentions, attrgetter("run")):
        some = sorted(group, key=attrgetter("url"))
        yield (run, min(each.time for each in some)), some


def _entries(urls: Iterable[str], edits: dict[str, list[Edit]]) -> list[Entry]:
    """Pages with just the same edits are listed together."""
    groups = defaultdict(list)
    for url in urls:
        groups[tuple(edits.get(url, ()))].append(url)
    return [Entry(some, list(same)) for same, some in groups.items()]


def _siteWide(found: list[SiteWide]) -> list[Entry]:
    groups = defaultdict(list)
    for edit, urls in found:
        groups[tuple(urls)].append(edit)
    return [Entry(list(urls), edits, isSiteWide=True) for urls, edits in groups.items()]


def _countOf(entries: list[Entry]) -> int:
    return sum(len(entry.edits if entry.isSiteWide and entry.edits else entry.urls) for entry in entries)
