"""What ``walker check`` and ``walker audit`` share: the run, the baseline, the report and the exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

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
from walker.linkcheck.baseline import Baseline
from walker.linkcheck.sources import Source
from walker.outputs.sinks import whyUnwritable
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
    make: Callable[[], Source[R]],
    targets: list[str],
    options: OptionValues,
    failOn: Collection[str],
    plugins: Sequence[object] = (),
) -> int:
    """`make` is called when the report's own options have been taken out of `options`. Returns the exit status."""
    baseline, file = _baseline(options), _reportFile(options, targets)
    status, lines = DONE, list[str]()
    with closing(make()) as source:
        if source.makesRequests:
            outcome = Outcome()
            sender = source.makeSender(globalReactor(), [*plugins, outcome, *progress()])
            failure = runCrawl(sender)
            status, lines = outcome.conclude(sender, failure)
            if failure and failure.check(SiteIsDown):
                failure = None
                if "store" not in options:
                    lines = [line.replace("the queue is kept, so ", "") for line in lines]
            if failure or (status == INTERRUPTED and not (sender.stats.downloaded or source.isOfStoredCrawl)):
                _sayAll(lines)
                return status or COULD_NOT_FINISH
        report = replace(source.report(), failOn=failOn)
    isFinished = report.complete or report.isSample
    if not (isFinished or source.isOfStoredCrawl):
        _sayAll(lines)
    if baseline:
        report = _againstBaseline(report, baseline, options)
    _publish(report, options.get("format"), file)
    if status == INTERRUPTED:
        return INTERRUPTED
    if status == COULD_NOT_FINISH and not (isFinished or source.isOfStoredCrawl):
        return COULD_NOT_FINISH
    return HAS_FINDINGS if report.failures else DONE if isFinished else COULD_NOT_FINISH


def failOnAmong(known: Collection[str], options: OptionValues) -> frozenset[str]:
    named = options.get("fail-on", ())
    for name in named:
        if name not in (*known, "all"):
            raise UsageError(f"--fail-on knows no {name!r}{didYouMean(name, known) or ': ' + ', '.join(known)}")
    return frozenset(known if "all" in named else named)


def _baseline(options: OptionValues) -> Baseline | None:
    """With --update-baseline too the old one is read, so that no other kind of file is overwritten."""
    path, isUpdated = options.get("baseline"), options.get("update-baseline")
    if path is None:
        if isUpdated:
            raise UsageError("--update-baseline needs --baseline FILE")
        return None
    if isUpdated:
        _checkWritable("--baseline", path)
    elif not os.path.exists(path):
        raise UsageError(f"there is no baseline {path}: make it with --update-baseline")
    return Baseline.read(path) if os.path.exists(path) else Baseline()


def _reportFile(options: OptionValues, targets: list[str]) -> str | None:
    """Takes --output for the report, unless it is named as the crawl's records are."""
    if options.get("warc") == "-":
        raise UsageError("--warc needs a file, since the report goes to standard output")
    if options.get("output", "").endswith((".jsonl", ".ndjson")):
        return None
    path: str = options.pop("output", "-")
    if path == "-":
        return None
    _checkWritable("--output", path)
    others = [
        *targets,
        *options.get("urls", ()),
        *map(options.get, ("store", "baseline", "warc", "cookies", "ca-file")),
    ]
    if os.path.realpath(path) in (os.path.realpath(other) for other in others if other):
        raise UsageError(f"--output would overwrite {path}, which this command needs")
    return path


def _checkWritable(option: str, path: str) -> None:
    if reason := whyUnwritable(path) or (path == "-" and "it must be a file"):
        raise UsageError(f"{option} cannot write {path}: {reason}")


def _againstBaseline(report: R, baseline: Baseline, options: OptionValues) -> R:
    """One file can serve a check and an audit, since each touches only its own part."""
    part = "faults" if isinstance(report, Report) else "issues"
    current, isFinished = getattr(Baseline.of(report), part), report.complete or report.isSample
    if options.get("update-baseline") and isFinished:
        baseline = replace(baseline, **{part: current})
        baseline.write(options["baseline"])
        say(f"Wrote {counted(len(current), part[:-1])} to {options['baseline']}.")
    elif options.get("update-baseline"):
        say("The baseline is left as it was, since this run is partial.")
    elif report.complete and (gone := getattr(baseline, part) - current):
        say(f"No longer found: {counted(len(gone), part[:-1])} of the baseline. --update-baseline takes them out.")
    return baseline.applyTo(report)


def _publish(report: Report | AuditReport, format: str | None, file: str | None) -> None:
    """With a file, the terminal still gets the text, since that is what a build's log should show."""
    if file:
        rendered = report.render(format or _FORMATS_BY_ENDING.get(Path(file).suffix.lower(), "text"))
        Path(file).write_bytes(rendered.encode(errors="replace"))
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
