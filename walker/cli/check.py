"""The command ``walker check``."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from walker.cli.console import printData, printLines, say
from walker.config.arguments import readOptions
from walker.config.checkoptions import CHECK_OPTIONS, COMMAND_OPTIONS
from walker.config.options import OptionValues
from walker.config.status import COULD_NOT_FINISH, DONE, HAS_FINDINGS, INTERRUPTED
from walker.config.values import didYouMean
from walker.errors import SiteIsDown, UsageError

if TYPE_CHECKING:
    from walker.linkcheck import Baseline, Report

_DESCRIPTION = (
    "Find the broken links, images and anchors of a site, and every page that refers to them. "
    "In place of a URL, give a built site's folder or a crawl file."
)
_FORMATS_BY_ENDING = {
    ".json": "json",
    ".csv": "csv",
    ".xml": "junit",
    ".sarif": "sarif",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
}


def main(arguments: Sequence[str]) -> int:
    more = {"checking": [*CHECK_OPTIONS, *COMMAND_OPTIONS]}
    targets, options = readOptions("walker check", _DESCRIPTION, arguments, more)

    from walker._util.reactor import globalReactor
    from walker.cli.running import progress, runCrawl
    from walker.config.checking import Check
    from walker.config.outcome import Outcome

    reactor = globalReactor()
    failOn, baseline, file = _failingVerdicts(options), _baseline(options), _reportFile(options, targets)
    with closing(Check(targets, options)) as check:
        outcome = Outcome()
        sender = check.makeSender(reactor, [outcome, *progress()])
        failure = runCrawl(sender)
        status, lines = outcome.conclude(sender, failure)
        if failure and failure.check(SiteIsDown):
            failure = None
            if "store" not in options:
                lines = [line.replace("the queue is kept, so ", "") for line in lines]
        if failure or (status == INTERRUPTED and not (sender.stats.downloaded or check.isOfStoredCrawl)):
            _sayAll(lines)
            return status or COULD_NOT_FINISH
        report = replace(check.report(), failOn=failOn)
    if not (report.complete or check.isOfStoredCrawl):
        _sayAll(lines)
    if baseline:
        report = _againstBaseline(report, baseline, options)
    _publish(report, options.get("format"), file)
    if status == INTERRUPTED:
        return INTERRUPTED
    if status == COULD_NOT_FINISH and not (report.complete or check.isOfStoredCrawl):
        return COULD_NOT_FINISH
    return HAS_FINDINGS if report.failures else DONE if report.complete or report.isSample else COULD_NOT_FINISH


def _failingVerdicts(options: OptionValues) -> frozenset[str]:
    from walker.linkcheck.findings import FAILING, VERDICTS

    named = options.get("fail-on", ())
    for name in named:
        if name not in (*VERDICTS, "all"):
            raise UsageError(f"--fail-on knows no {name!r}{didYouMean(name, VERDICTS) or ': ' + ', '.join(VERDICTS)}")
    return FAILING.union(VERDICTS if "all" in named else named)


def _baseline(options: OptionValues) -> Baseline | None:
    """With --update-baseline too the old one is read, so that no other kind of file is overwritten."""
    from walker.linkcheck import Baseline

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
        raise UsageError(f"--output would overwrite {path}, which the check needs")
    return path


def _checkWritable(option: str, path: str) -> None:
    from walker.outputs.sinks import whyUnwritable

    if reason := whyUnwritable(path) or (path == "-" and "it must be a file"):
        raise UsageError(f"{option} cannot write {path}: {reason}")


def _againstBaseline(report: Report, baseline: Baseline, options: OptionValues) -> Report:
    from walker.linkcheck import Baseline
    from walker.reports.formats.document import counted

    current = Baseline.of(report)
    if options.get("update-baseline") and report.complete:
        current.write(options["baseline"])
        say(f"Wrote {counted(len(current.faults), 'fault')} to {options['baseline']}.")
        return current.applyTo(report)
    if options.get("update-baseline"):
        say("The baseline is left as it was, since the check is partial.")
    elif report.complete and (gone := baseline.faults - current.faults):
        say(f"No longer found: {counted(len(gone), 'fault')} of the baseline. --update-baseline takes them out.")
    return baseline.applyTo(report)


def _publish(report: Report, format: str | None, file: str | None) -> None:
    """With a file, the terminal still gets the text, since that is what a build's log should show."""
    from walker.reports.formats.text import inBrief

    document = report.asDocument()
    if file:
        rendered = report.render(format or _FORMATS_BY_ENDING.get(Path(file).suffix.lower(), "text"))
        Path(file).write_bytes(rendered.encode(errors="replace"))
    try:
        if file or format in (None, "text"):
            printLines(inBrief(document))
        else:
            printData(report.render(str(format)))
        sys.stdout.flush()
    except BrokenPipeError:
        # `| head` must not turn a check that fails into one that passes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    _sayAll(document.summary)


def _sayAll(lines: list[str]) -> None:
    for line in lines:
        say(line)
