"""The formats that CI services read: JUnit XML and SARIF."""

from __future__ import annotations

import gzip
import hashlib
import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from lxml import etree

from walker._util.jsontext import JSON
from walker._version import VERSION
from walker.formats.listing import Entry, Group, Listing, Referrer, counted, referrerLine
from walker.outputs.text import forTerminal, jsonLine

#: GitHub refuses a file with more results, more locations in one result, or more bytes when it is gzipped.
MOST_RESULTS, MOST_LOCATIONS, MOST_BYTES = 25_000, 1000, 10_000_000

_MOST_LOCATIONS_IN_ALL = 200_000  # avoids rendering a file that is many times too large


def asJUnit(listing: Listing) -> str:
    """A test case for each entry, and one for the command itself, which is in error if it is partial."""
    counts = {
        "tests": str(sum(len(group.entries) for group in listing.groups) + 1),
        "failures": str(sum(len(group.entries) for group in listing.groups if group.level == "error")),
        "errors": str(int(not listing.isFinished)),
    }
    root = etree.Element("testsuites", counts)
    suite = etree.SubElement(root, "testsuite", counts, name=f"walker {listing.command}")
    for group, entry in listing.entries():
        case = etree.SubElement(suite, "testcase", classname=forTerminal(group.rule), name=forTerminal(entry.subject))
        if group.level == "error":
            note = etree.SubElement(
                case, "failure", type=forTerminal(group.rule), message=forTerminal(entry.remarks[0])
            )
        else:
            note = etree.SubElement(case, "system-out")
        note.text = _lines([*entry.remarks, *(referrerLine(each, listing) for each in entry.referrers)])
    whole = etree.SubElement(suite, "testcase", classname="walker", name=f"the {listing.command} is complete")
    etree.SubElement(whole, "system-out" if listing.isFinished else "error").text = _lines(listing.summary)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + etree.tostring(root, encoding="unicode", pretty_print=True)


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(map(forTerminal, lines))


def asSARIF(listing: Listing) -> str:
    """SARIF 2.1.0 within GitHub's limits: a result for each entry, with a location for each referrer."""
    results, locations = MOST_RESULTS, MOST_LOCATIONS
    counts = [len(entry.referrers) for _, entry in listing.entries()]
    while sum(min(count, locations) for count in counts) > _MOST_LOCATIONS_IN_ALL and locations > 1:
        locations //= 10
    while True:
        rendered = _sarifWithin(listing, results, locations)
        data = rendered.encode(errors="replace")
        if len(data) <= MOST_BYTES or len(gzip.compress(data, 6)) <= MOST_BYTES:
            return rendered
        results, locations = (results, locations // 10) if locations > 1 else (min(results, len(counts)) // 2, 1)


def _sarifWithin(listing: Listing, mostResults: int, mostLocations: int) -> str:
    entries = sorted(listing.entries(), key=lambda pair: pair[0].level != "error")
    notes = list(listing.summary)
    if len(entries) > mostResults:
        notes.append(f"To stay within GitHub's limits, {counted(len(entries) - mostResults, 'result')} are left out.")
    rules: list[JSON] = [
        {
            "id": name,
            "shortDescription": _message(rule.meaning),
            "fullDescription": _message(f"{rule.meaning} {rule.remedy}"),
            "help": _message(rule.remedy),
        }
        for name, rule in listing.rules.items()
    ]
    notifications = [{"level": "note", "message": _message(line)} for line in notes]
    run = {
        "tool": {"driver": {"name": "walker", "version": VERSION, "rules": rules}},
        "automationDetails": {"id": f"walker-{listing.command}/"},
        "invocations": [{"executionSuccessful": listing.isFinished, "toolExecutionNotifications": notifications}],
        "results": [_resultOf(group, entry, listing, mostLocations) for group, entry in islice(entries, mostResults)],
    }
    return jsonLine({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def _resultOf(group: Group, entry: Entry, listing: Listing, mostLocations: int) -> dict[str, JSON]:
    places = entry.referrers or [Referrer(entry.url, None, "", "")]
    left = [f"{counted(len(places) - mostLocations, 'more location')} left out"] if len(places) > mostLocations else []
    # There is no line and no origin in it, so an alert outlasts an edit and a preview's port.
    identity = [group.rule, entry.url.removeprefix(listing.origin) or entry.remarks[0]]
    fingerprint = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    return {
        "ruleId": group.rule,
        "level": group.level,
        "message": _message(f"{entry.subject}: {'; '.join([*entry.remarks, *left])}"),
        "locations": [_locationOf(each, listing) for each in places[:mostLocations]],
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:1"},
    }


def _locationOf(referrer: Referrer, listing: Listing) -> dict[str, JSON]:
    file = listing.fileOf(referrer.page)
    if file is None:
        uri = re.sub("%(?![0-9a-fA-F]{2})", "%25", quote(referrer.page, "%/:?&=@!$'()*+,;", errors="replace"))
        uri = re.sub(r"^(https?://)%5B([0-9a-f:.]+)%5D", r"\1[\2]", uri)
    else:
        uri = Path(file).as_uri() if os.path.isabs(file) else quote(os.fsencode(file))
    region: dict[str, JSON] = {"startLine": referrer.line or 1}
    if referrer.line and referrer.raw:
        region["snippet"] = {"text": referrer.raw}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(text: str) -> dict[str, str]:
    """Square brackets would make a link (section 3.11.6), and braces a placeholder (3.11.5)."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", forTerminal(text)).replace("{", "{{").replace("}", "}}")}
