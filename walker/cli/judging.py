"""What ``walker check`` and ``walker audit`` share: the run, the baseline, the report and the exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from walker._util.files import checkWritable, isPrivate, writeFile
from walker._util.reactor import globalReactor
from walker._util.status import COULD_NOT_FINISH, DONE, HAS_FINDINGS, INTERRUPTED
from walker.auditing import AuditReport
from walker.cli.console import printData, printLines, say
from walker.cli.running import progress, runCrawl
from walker.config.options import OptionValues
from walker.config.values import didYouMean
from walker.errors import SiteIsDown, UsageError
from walker.formats.listing import counted, inBrief
from walker.linkcheck import Report
from walker.linkcheck.baseline import EMPTY, Baseline, Fault
from walker.linkcheck.inspection import Inspection
from walker.outputs.summary import Outcome

R = TypeVar("R", Report, AuditReport)

_FORMATS_BY_ENDING = {
    ".json": "json",
    ".csv": "csv",
    ".xml": "junit",
    ".sarif": "sarif",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
}


def judge(
    make: Callable[[], Inspection[R]],
    targets: list[str],
    options: OptionValues,
    failOn: Collection[str],
    plugins: Sequence[object] = (),
) -> int:
    """Run an inspection and return the exit status. `make` is called after ``--output`` is taken from `options`."""
    baseline, file = _baseline(options), _reportFile(options, targets)
    status, lines, private = DONE, list[str](), any(map(isPrivate, targets[:1]))
    with closing(make()) as inspection:
        if inspection.makesRequests:
            outcome = Outcome()
            sender = inspection.makeSender(globalReactor(), [*plugins, outcome, *progress()])
            failure = runCrawl(sender)
            private |= sender.hasCredentials
            status, lines = outcome.conclude(sender, failure)
            if failure and failure.check(SiteIsDown):
                failure = None
                if "store" not in options:
                    lines = [line.replace("the queue is kept, so ", "") for line in lines]
            if failure or (status == INTERRUPTED and not (sender.stats.downloaded or inspection.isOfStoredCrawl)):
                _sayAll(lines)
                return status or COULD_NOT_FINISH
        report = replace(inspection.report(baseline or EMPTY), failOn=failOn)
    isCutShort = not (report.isFinished or inspection.isOfStoredCrawl)
    if isCutShort:
        _sayAll(lines)
    if baseline:
        report = _againstBaseline(report, baseline, inspection.unseen, options)
    _publish(report, options.get("format"), file, private=private)
    if status == INTERRUPTED or (status == COULD_NOT_FINISH and isCutShort):
        return status
    return HAS_FINDINGS if report.failures else DONE if report.isFinished else COULD_NOT_FINISH


def failOnAmong(known: Collection[str], options: OptionValues) -> frozenset[str]:
    named = options.get("fail-on", ())
    for name in named:
        if name not in (*known, "all"):
            raise UsageError(f"--fail-on knows no {name!r}{didYouMean(name, known) or ': ' + ', '.join(known)}")
    return frozenset(known if "all" in named else named)


def _baseline(options: OptionValues) -> Baseline | None:
    """Read the baseline, even one that is to be updated, so that no other kind of file is overwritten."""
    path, isUpdated = options.get("baseline"), options.get("update-baseline")
    if path is None:
        if isUpdated:
            raise UsageError("--update-baseline needs --baseline FILE")
        return None
    if isUpdated:
        checkWritable("--baseline", path, mustBeFile=True)
    elif not os.path.exists(path):
        raise UsageError(f"there is no baseline {path}: make it with --update-baseline")
    return Baseline.read(path) if os.path.exists(path) else EMPTY


def _reportFile(options: OptionValues, targets: list[str]) -> str | None:
    """Take ``--output`` for the report, unless its ending asks for the crawl's records."""
    if options.get("warc") == "-":
        raise UsageError("--warc needs a file, since the report goes to standard output")
    if options.get("output", "").endswith((".jsonl", ".ndjson")):
        return None
    path: str = options.pop("output", "-")
    if path == "-":
        return None
    needed = map(options.get, ("store", "baseline", "warc", "cookies", "ca-file", "redirects"))
    checkWritable("--output", path, [*targets, *options.get("urls", ()), *needed])
    return path


def _againstBaseline(report: R, baseline: Baseline, unseen: set[Fault], options: OptionValues) -> R:
    """One file can serve a check and an audit, since each touches only its own part."""
    part = "faults" if isinstance(report, Report) else "issues"
    current, noun = getattr(Baseline.of(report), part), part[:-1]
    if options.get("update-baseline") and report.isFinished:
        baseline = replace(baseline, **{part: current | unseen})
        baseline.write(options["baseline"])
        say(f"Wrote {counted(len(current | unseen), noun)} to {options['baseline']}.")
        if kept := unseen - current:
            say(f"That includes {len(kept):,} that this run could not see. To drop those, delete the file first.")
    elif options.get("update-baseline"):
        say("The baseline is left as it was, since this run is partial.")
    elif report.isFinished and (gone := getattr(baseline, part) - current - unseen):
        say(f"No longer found: {counted(len(gone), noun)} of the baseline. --update-baseline takes them out.")
    return baseline.applyTo(report)


def _publish(report: Report | AuditReport, format: str | None, file: str | None, *, private: bool) -> None:
    """With a file, the terminal still gets the text, since that is what a build's log should show."""
    if file:
        rendered = report.render(format or _FORMATS_BY_ENDING.get(Path(file).suffix.lower(), "text"))
        writeFile(file, rendered, private=private)
    try:
        if file or format in (None, "text"):
            printLines(inBrief(report.asListing()))
        else:
            printData(report.render(str(format)))
        sys.stdout.flush()
    except BrokenPipeError:
        # `| head` must not turn a check that fails into one that passes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    _sayAll(report.summary())


def _sayAll(lines: list[str]) -> None:
    for line in lines:
        say(line)
