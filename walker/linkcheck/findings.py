"""The result of a check: its findings and their verdicts, grouped by cause, in each format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, takewhile
from typing import Self

from walker import formats
from walker._util.jsontext import JSON
from walker.formats.listing import Advice, Entry, Group, Listing, Referrer, counted, isInTemplate
from walker.linkcheck.baseline import Baseline, BaseReport, Fault, onAnyOrigin
from walker.model import urls
from walker.outputs.text import csvLine, jsonLine
from walker.site.folders import shown, subjectOf

#: Every verdict with its meaning, gravest first. A target gets the first that fits.
VERDICTS = {
    "broken": Advice("The target does not exist, or cannot be asked for.", "Correct the link, or remove it."),
    "dead-anchor": Advice("The page has no such anchor.", "Correct the fragment, or give the page that id."),
    "soft-404": Advice(
        "The target answers just as a URL that cannot exist does.", "Correct the link, or add the page."
    ),
    "suspicious": Advice("The link is probably not what its author meant.", "Correct the link."),
    "blocked": Advice("The server would not say whether the target exists.", "Try the link in a browser."),
    "unreachable": Advice("No whole answer came.", "Check again later."),
    "moved": Advice("The target has a new address for good.", "Link to the new address."),
}
#: The further verdicts on the old URLs of a site that has moved.
MOVE_VERDICTS = {
    "no-redirect": Advice("The old URL does not redirect.", "Redirect it to its new address."),
    "wrong-page": Advice("The old URL leads to the wrong page.", "Redirect it to the page that replaces it."),
    "temporary": Advice("The redirect is temporary, so search engines keep the old URL.", "Use status 301 or 308."),
    "chain": Advice("The old URL takes more than one redirect.", "Redirect it straight to its final address."),
}
FAILING = frozenset({"broken", "dead-anchor", *MOVE_VERDICTS})
RANKS = {verdict: rank for rank, verdict in enumerate(dict.fromkeys(["broken", *MOVE_VERDICTS, *VERDICTS]))}

_SMALLEST_GROUP = 3
_INDEX = re.compile(r"index\.\w+$|\.html?$")
_COLUMNS = ("verdict", "url", "fragment", "status", "detail", "suggestion", "final", "since")
_REASONS_SHOWN = 8


@dataclass
class Finding:
    """What is wrong with one target, or with one fragment of it."""

    verdict: str
    url: str
    fragment: str | None = None
    #: The status at the end of any redirects. For ``moved``, the first redirect's.
    status: int | None = None
    detail: str = ""
    #: What the link probably ought to be.
    suggestion: str | None = None
    #: Where its redirects end, if it has any.
    final: str | None = None
    #: When it was first seen to fail, where the check has a store.
    since: str | None = None
    referrers: list[Referrer] = field(default_factory=list)

    @property
    def target(self) -> str:
        return f"{self.url}#{self.fragment}" if self.fragment else self.url

    def asJSON(self) -> dict[str, JSON]:
        return {**vars(self), "referrers": [referrer._asdict() for referrer in self.referrers]}


def byCause(findings: Sequence[Finding]) -> list[tuple[str | None, list[Finding]]]:
    """Group findings by cause, keeping their order. The cause of a finding that stands alone is None."""
    candidates = [[(finding.verdict, cause) for cause in _causesOf(finding)] for finding in findings]
    counts = Counter(cause for causes in candidates for cause in causes)
    chosen = [next((each for each in causes if counts[each] >= _SMALLEST_GROUP), None) for causes in candidates]
    sizes = Counter(chosen)
    groups: dict[object, tuple[str | None, list[Finding]]] = {}
    for number, (finding, cause) in enumerate(zip(findings, chosen, strict=True)):
        cause = cause if sizes[cause] >= _SMALLEST_GROUP else None
        groups.setdefault(cause or number, (cause[1] if cause else None, []))[1].append(finding)
    return list(groups.values())


def _causesOf(finding: Finding) -> Iterator[str]:
    """Yield the causes that a finding may share with others, the most specific first."""
    if finding.verdict == "suspicious" or not urls.isWeb(finding.url):
        yield finding.detail.partition(";")[0]
        return
    if finding.verdict in MOVE_VERDICTS:
        yield MOVE_VERDICTS[finding.verdict].remedy
    elif finding.verdict == "moved":
        yield from _ofMove(finding.url, (finding.suggestion or "").partition("#")[0])
    elif finding.verdict == "dead-anchor":
        yield f"no page has the anchor #{finding.fragment} that is linked to"
        yield f"{finding.final or finding.url} lacks anchors that are linked to"
    elif finding.verdict == "blocked" or finding.status is None or finding.status >= 500:
        yield f"{urls.hostOf(finding.final or finding.url)}: {finding.detail.partition(', after a redirect')[0]}"
    elif complaint := finding.detail.partition("; ")[2]:
        yield complaint
    if finding.referrers and finding.referrers[0].isOnPage and not finding.fragment:
        yield from _ofTemplate(finding)


def _ofMove(old: str, new: str) -> Iterator[str]:
    if not urls.isWeb(new):
        return
    (oldPath, _, oldQuery), (newPath, _, newQuery) = (urls.pathAndQueryOf(each).partition("?") for each in (old, new))
    oldOrigin, newOrigin = urls.originOf(old), urls.originOf(new)
    if oldOrigin != newOrigin and (oldPath.rstrip("/"), oldQuery) == (newPath.rstrip("/"), newQuery):
        isUpgrade = newOrigin == oldOrigin.replace("http:", "https:", 1)
        yield "the link says http, and the site uses https" if isUpgrade else f"{oldOrigin} has moved to {newOrigin}"
    elif oldOrigin == newOrigin and oldQuery == newQuery:
        if newPath == oldPath + "/":
            yield "the link lacks its final slash"
        elif oldPath == newPath + "/":
            yield "the link has a final slash too many"
        elif _INDEX.sub("", oldPath).rstrip("/") == newPath.rstrip("/"):
            yield "the link names a file that the site leaves out of its addresses"
    fromTheEnd = zip(reversed(old.split("/")), reversed(new.split("/")), strict=False)
    if kept := len("/".join(name for name, _ in takewhile(lambda names: names[0] == names[1], fromTheEnd))):
        yield f"{old[:-kept]} has moved to {new[:-kept]}"
    yield f"they all lead to {new}"


def _ofTemplate(finding: Finding) -> Iterator[str]:
    """A template makes a link of its own for each page, from a relative address or from the page's name."""
    page, _, raw, _ = finding.referrers[0]
    if all(referrer.raw == raw for referrer in finding.referrers):
        yield f"one relative link, {raw}, on pages in different folders"
    own = _INDEX.sub("", urls.pathOf(page)).strip("/")
    for name in (own, own.rpartition("/")[2]):
        if len(name) > 1 and name in (address := urls.pathAndQueryOf(finding.url)):
            shape = urls.originOf(finding.url) + address.replace(name, "...")
            yield f"a link that a template makes for each page, {shape}"
    if "?" in finding.url:
        path, _, query = finding.url.partition("?")
        yield f"one address with different queries, {path}?{query.partition('=')[0]}=..."


@dataclass
class Report(BaseReport):
    """The result of a check. The findings are sorted by verdict and target, and their referrers by page and line."""

    _WORDS = "check", "fault"

    findings: list[Finding]
    #: How many URLs were given a verdict, good or bad.
    checked: int = 0
    #: How many were not, by the reason.
    unchecked: dict[str, int] = field(default_factory=dict)
    #: The verdicts that fail the check. The others warn.
    failOn: Collection[str] = FAILING
    #: Whether the site was behind a sign-in, or refused the check.
    needsSignIn: bool = False
    #: What the heading calls a folder that has no address.
    subject: str | None = None

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if self.fails(finding)]

    def fails(self, finding: Finding) -> bool:
        return finding.verdict in self.failOn

    @property
    def baseline(self) -> Baseline:
        return Baseline(frozenset(key for finding in self.failures for key in self._keysOf(finding)))

    def without(self, known: Baseline) -> Self:
        findings = []
        for finding in self.findings:
            isNew = [key not in known.faults for key in self._keysOf(finding)]
            if any(isNew):
                findings.append(replace(finding, referrers=list(compress(finding.referrers, isNew))))
        return replace(self, findings=findings, known=len(self.findings) - len(findings))

    def only(self, findings: list[Finding]) -> Self:
        """The report with some of its findings. It says that it is filtered."""
        return replace(self, findings=findings, filtered=len(self.findings) - len(findings))

    def asJSON(self) -> dict[str, JSON]:
        return {
            "complete": self.complete,
            "findings": [finding.asJSON() for finding in self.findings],
            "checked": self.checked,
            "unchecked": self.unchecked,
            "unvisited": self.unvisited,
            "sampled": {each["group"]: each["count"] for each in self.unvisited},
            "known": self.known,
        }

    def render(self, format: str = "text") -> str:
        """The report as ``text``, ``json``, ``csv``, ``junit``, ``sarif``, ``markdown`` or ``html``."""
        if format == "json":
            return jsonLine(self.asJSON())
        return self._asCSV() if format == "csv" else formats.render(self.asListing(), format)

    def asListing(self) -> Listing:
        return Listing(
            "check",
            "Links of",
            self.subject or subjectOf(self.targets),
            self.summary(),
            self.isFinished,
            VERDICTS | MOVE_VERDICTS,
            [self._groupOf(cause, findings) for cause, findings in byCause(self.findings)],
            ("Verdict", "Target", "Status", "Linked from"),
            urls.originOf(self.targets[0]) if self.targets else "",
            self.fileOf,
        )

    def caveats(self) -> Iterator[str]:
        for reason, count in Counter(self.unchecked).most_common(_REASONS_SHOWN):
            yield f"Not checked: {count:,} ({reason})."
        yield from super().caveats()

    def _outcome(self) -> str:
        verdicts = Counter(finding.verdict for finding in self.findings)
        failing = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items() if verdict in self.failOn)
        warning = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items() if verdict not in self.failOn)
        outcome = f"Checked {counted(self.checked, 'URL')}: {failing or self._nothingFound()}."
        return outcome + (f" Warnings: {warning}." if warning else "") + self._leftOut("finding")

    def _groupOf(self, cause: str | None, findings: list[Finding]) -> Group:
        verdict, fails = findings[0].verdict, self.fails(findings[0])
        pages = len({referrer.page for finding in findings for referrer in finding.referrers})
        return Group(
            verdict,
            "error" if fails else "warning",
            verdict,
            verdict if fails else f"{verdict} (warning)",
            list(map(_entryOf, findings)),
            cause and f"{counted(len(findings), 'URL')}: {shown(cause)}",
            ["nearly every page has such a link, so look in a template"] if isInTemplate(pages, self.pages) else [],
        )

    def _keysOf(self, finding: Finding) -> list[Fault]:
        """The baseline's entries for a finding: one for each page that links to it, or one with no page."""
        target = onAnyOrigin(finding.target, self.targets)
        pages = (onAnyOrigin(each.page, self.targets) if each.isOnPage else "" for each in finding.referrers)
        return [(page, target) for page in pages] or [("", target)]

    def _asCSV(self) -> str:
        """A row for each referrer."""
        rows = (
            (*(getattr(finding, column) for column in _COLUMNS), *referrer)
            for finding in self.findings
            for referrer in finding.referrers or [Referrer("", None, "", "")]
        )
        return "".join(map(csvLine, [(*_COLUMNS, *Referrer._fields), *rows]))


def _entryOf(finding: Finding) -> Entry:
    remarks = [shown(finding.detail)]
    if finding.suggestion and finding.verdict != "moved":
        remarks.append(f"did you mean {shown(finding.suggestion)}")
    if finding.since:
        remarks.append(f"failing since {finding.since}")
    return Entry(finding.target, shown(finding.target) or '""', remarks, finding.referrers, finding.status)
