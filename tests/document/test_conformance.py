"""The public suites, read from the folder that WALKER_SUITES names."""

import json
import re
from base64 import b64decode

import webencodings

from walker import Page
from walker.document.attributes import refreshURL, srcsetURLs
from walker.document.resolver import Resolver, fragmentOf
from walker.model import urls
from walker.policy.robots import RobotsRules

# RFC 9309 decides otherwise, or the URL could not come out of a URL parser.
EXCUSED = [
    "non-ascii-paths:3:0",
    "non-ascii-paths:1:1",
    "non-ascii-paths:2:1",
    "BOM-characters:1:0",
    "BOM-characters:2:0",
]


def casesIn(file):
    cases = [case for case in json.loads(file.read_text()) if isinstance(case, dict)]
    assert len(cases) > 50
    return cases


def test_urls(suites):
    resolver = Resolver()
    for case in casesIn(suites / "wpt-url/urltestdata.json"):
        address, _, fragment = ("" if case.get("failure") else case["href"]).partition("#")
        if case["base"] is None:
            assert (urls.normalize(case["input"]) or "") == address, case
        else:
            assert resolver.resolveAll([case["input"]], urls.normalize(case["base"])) == [address], case
        if address:
            assert fragmentOf(case["input"]) == fragment, case


def test_hostNames(suites):
    for case in casesIn(suites / "wpt-url/toascii.json"):
        (url,) = Resolver().resolveAll([f"https://{case['input']}/x"], "http://base.test/")
        assert (urls.hostOf(url) if url else None) == case["output"], case


def test_encodings(suites):
    data = b"\n".join(file.read_bytes() for file in sorted((suites / "html5lib-encoding").glob("*.dat")))
    cases = re.findall(rb"#data\n(.*?)\n#encoding\n(\S+)", data, re.DOTALL)
    assert len(cases) == 82
    for body, label in cases:
        # The suite's default is windows-1252, which is walker's only for what is not valid UTF-8.
        page = Page("http://base.test/", headers={"Content-Type": "text/html"}, body=body + b"\xff")
        assert page.encoding == webencodings.lookup(label.decode()).name, body[:300]


def test_srcset(suites):
    for case in casesIn(suites / "wpt-srcset/cases.json"):
        assert next(srcsetURLs(case["srcset"]), None) == case["first_url"], case


def test_refresh(suites):
    base = "http://base.test/page"
    for case in casesIn(suites / "wpt-meta-refresh/cases.json"):
        assert urls.join(base, refreshURL(case["content"]) or "") == urls.join(base, case["url"] or ""), case


def test_robots(suites):
    cases = [case for case in casesIn(suites / "google-robotstxt/cases.json") if case["kind"] == "standard"]
    wrong = [
        case["id"].removeprefix("correctness/")
        for case in cases
        if (RobotsRules(b64decode(case["robots_b64"]), case["user_agent"]).refusal(case["url"]) is None)
        != case["allowed"]
    ]
    assert set(wrong) <= set(EXCUSED)
