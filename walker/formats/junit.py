"""JUnit XML: a test case for each entry, and one for the command itself, which is in error if it is partial."""

from __future__ import annotations

from collections.abc import Iterable

from lxml import etree

from walker.formats.document import Document
from walker.formats.text import referrerLine
from walker.outputs.text import forTerminal


def render(document: Document) -> str:
    counts = {
        "tests": str(sum(len(group.entries) for group in document.groups) + 1),
        "failures": str(sum(len(group.entries) for group in document.groups if group.level == "error")),
        "errors": str(int(not document.isFinished)),
    }
    root = etree.Element("testsuites", counts)
    suite = etree.SubElement(root, "testsuite", counts, name=f"walker {document.command}")
    for group, entry in document.entries():
        case = etree.SubElement(suite, "testcase", classname=_forXML(group.rule), name=_forXML(entry.subject))
        if group.level == "error":
            note = etree.SubElement(case, "failure", type=_forXML(group.rule), message=_forXML(entry.remarks[0]))
        else:
            note = etree.SubElement(case, "system-out")
        note.text = _lines([*entry.remarks, *(referrerLine(each, document) for each in entry.referrers)])
    whole = etree.SubElement(suite, "testcase", classname="walker", name=f"the {document.command} is complete")
    etree.SubElement(whole, "system-out" if document.isFinished else "error").text = _lines(document.summary)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + etree.tostring(root, encoding="unicode", pretty_print=True)


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(map(_forXML, lines))


def _forXML(text: str) -> str:
    return forTerminal(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
