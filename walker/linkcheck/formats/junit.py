"""A test case for each finding, and one for the check itself, which is in error if it is partial."""

from __future__ import annotations

from collections.abc import Iterable

from lxml import etree

from walker.linkcheck.findings import Findings
from walker.linkcheck.formats.text import referrerLine
from walker.linkcheck.formats.wording import remarksOn, shown, summaryOf
from walker.outputs.text import forTerminal


def render(report: Findings) -> str:
    counts = {
        "tests": str(len(report.findings) + 1),
        "failures": str(len(report.failures)),
        "errors": str(int(not report.complete)),
    }
    root = etree.Element("testsuites", counts)
    suite = etree.SubElement(root, "testsuite", counts, name="walker check")
    for finding in report.findings:
        case = etree.SubElement(suite, "testcase", classname=finding.verdict, name=_forXML(shown(finding.target)))
        if report.fails(finding):
            note = etree.SubElement(case, "failure", type=finding.verdict, message=_forXML(shown(finding.detail)))
        else:
            note = etree.SubElement(case, "system-out")
        note.text = _lines([*remarksOn(finding), *(referrerLine(each, report) for each in finding.referrers)])
    whole = etree.SubElement(suite, "testcase", classname="walker", name="the check is complete")
    etree.SubElement(whole, "system-out" if report.complete else "error").text = _lines(summaryOf(report))
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + etree.tostring(root, encoding="unicode", pretty_print=True)


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(map(_forXML, lines))


def _forXML(text: str) -> str:
    return forTerminal(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
