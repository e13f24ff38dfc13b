"""SARIF 2.1.0: a result for each finding, with a location for each referrer."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import quote

from walker._util.jsontext import JSON
from walker._version import VERSION
from walker.linkcheck.findings import VERDICTS, Finding, Findings, Referrer
from walker.linkcheck.formats.wording import fileOf, remarksOn, shown, summaryOf
from walker.outputs.text import forTerminal, jsonLine


def render(report: Findings) -> str:
    rules = [{"id": verdict, "shortDescription": {"text": meaning}} for verdict, meaning in VERDICTS.items()]
    notes = [{"level": "note", "message": _message(line)} for line in summaryOf(report)]
    run = {
        "tool": {"driver": {"name": "walker", "version": VERSION, "rules": rules}},
        "invocations": [{"executionSuccessful": report.complete, "toolExecutionNotifications": notes}],
        "results": [_resultOf(finding, report) for finding in report.findings],
    }
    return jsonLine({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _resultOf(finding: Finding, report: Findings) -> dict[str, JSON]:
    return {
        "ruleId": finding.verdict,
        "level": "error" if report.fails(finding) else "warning",
        "message": _message(f"{shown(finding.target)}: {'; '.join(remarksOn(finding))}"),
        "locations": [_locationOf(each, report) for each in finding.referrers or [Referrer(finding.url, None, "", "")]],
    }


def _locationOf(referrer: Referrer, report: Findings) -> dict[str, JSON]:
    file = fileOf(referrer.page, report)
    if file is None:
        uri = quote(referrer.page, "%/:?&=@!$'()*+,;[]")
    else:
        uri = Path(file).as_uri() if os.path.isabs(file) else quote(os.fsencode(file))
    place: dict[str, JSON] = {"artifactLocation": {"uri": uri}}
    if referrer.line:
        place["region"] = {"startLine": referrer.line, "snippet": {"text": referrer.raw}}
    return {"physicalLocation": place}


def _message(text: str) -> dict[str, str]:
    """Square brackets would make a link (section 3.11.6), and braces a placeholder (3.11.5)."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", forTerminal(text)).replace("{", "{{").replace("}", "}}")}
