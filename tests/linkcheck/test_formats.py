import csv
import gzip
import hashlib
import io
import json
import shutil
from pathlib import Path

import pytest
from lxml import etree, html
from markdown_it import MarkdownIt

from tests.linkcheck.support import checked
from tests.support.crawling import HOME
from tests.support.processes import require
from tests.support.servers import anchors
from walker.config.checkoptions import FORMATS
from walker.formats import ci
from walker.linkcheck import Baseline, Finding, Referrer, Report

NASTY = '=1+1 </script><img src=x onerror="document.title=1">`[a](javascript:b)` @all \x1b[2J\x9b\u202e\n# \uffff{0}'


@pytest.fixture
def report():
    many = [Referrer(f"{HOME}p{number}", number + 1, "gone", "text") for number in range(12)]
    findings = [
        Finding("broken", HOME + "gone", status=404, detail="404 Not Found", referrers=many),
        Finding("broken", "javascript:" + NASTY, detail=NASTY, referrers=[Referrer(HOME, 7, NASTY, NASTY)]),
        Finding("moved", HOME + "a", status=301, detail="301", referrers=[Referrer(HOME, None, "a", "")]),
    ]
    return Report(findings, 20, isFinished=False, targets=[HOME])


@pytest.mark.parametrize("format", FORMATS)
def test_everyFormatHasEveryReferrerAndNoControlCharacter(report, format):
    rendered = report.render(format)
    assert all(f"{HOME}p{number}" in rendered for number in range(12))
    assert not {"\x1b", "\x9b"} & set(rendered)


def test_json(report):
    assert json.loads(report.render("json"))["findings"][1]["referrers"] == [
        {"page": HOME, "line": 7, "raw": NASTY, "text": NASTY}
    ]


def test_csv(report):
    rows = list(csv.DictReader(io.StringIO(report.render("csv"))))
    assert len(rows) == 14
    assert rows[12]["raw"].startswith("'=1+1") and rows[12]["line"] == "7"


def test_junit(report):
    (suite,) = etree.fromstring(report.render("junit").encode())
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert [case[0].tag for case in suite] == ["failure", "failure", "system-out", "error"]


def test_sarif(report):
    (run,) = json.loads(report.render("sarif"))["runs"]
    assert [(each["level"], len(each["locations"])) for each in run["results"]] == [
        ("error", 12),
        ("error", 1),
        ("warning", 1),
    ]
    assert run["results"][1]["locations"][0]["physicalLocation"]["region"]["startLine"] == 7
    assert r"\[a\](javascript:b)" in run["results"][1]["message"]["text"]
    assert run["invocations"][0]["executionSuccessful"] is False


def test_markdown(report):
    page = html.fromstring(MarkdownIt().render(report.render("markdown")))
    assert {each.tag for each in page.iter()} == {
        "div",
        "h1",
        "h2",
        "h3",
        "p",
        "ul",
        "li",
        "code",
        "details",
        "summary",
    }
    assert len(page.xpath("//h1")) == 1 and "partial" in page.text_content()
    assert '<img src=x onerror="document.title=1">`[a](javascript:b)`' in page.xpath("//li/code")[-3].text


def large(findings, referrers, verdict="broken"):
    def noise(*seed):
        return hashlib.sha256(repr(seed).encode()).hexdigest()

    def places(number):
        return [Referrer(HOME + noise(page), 1, noise(page, number), "") for page in range(referrers)]

    return [Finding(verdict, HOME + noise(each), None, 404, "404", referrers=places(each)) for each in range(findings)]


@pytest.mark.parametrize(("findings", "referrers", "note"), [(3, 9000, "cut at 200."), (9000, 1, "are left out")])
def test_markdownFitsInAStepSummary(findings, referrers, note):
    rendered = Report(large(findings, referrers), targets=[HOME]).render("markdown")
    assert 40_000 < len(rendered.encode()) < 2**20
    assert note in rendered[:500] and rendered.count("<details>") == rendered.count("</details>")


def test_sarifKeepsWithinGitHubsLimits(monkeypatch):
    monkeypatch.setattr(ci, "MOST_RESULTS", 50)
    report = Report([*large(60, 1, "moved"), *large(1, 1001)], targets=[HOME])
    (run,) = json.loads(report.render("sarif"))["runs"]
    first = run["results"][0]
    assert (len(run["results"]), first["level"], len(first["locations"])) == (50, "error", 1000)
    assert first["message"]["text"].endswith("1 more location left out")
    assert "11 results are left out" in run["invocations"][0]["toolExecutionNotifications"][-1]["message"]["text"]
    monkeypatch.setattr(ci, "MOST_BYTES", 3000)
    assert len(gzip.compress(report.render("sarif").encode())) <= 3000


def test_sarifFingerprintsOutlastEditsAndPorts():
    def fingerprints(home, page):
        (run,) = json.loads(checked({home: page}, home).render("sarif"))["runs"]
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]]

    before = fingerprints(HOME, anchors("gone", "lost"))
    assert len(set(before)) == 2
    assert fingerprints("http://preview.test:8000/", "\n\n" + anchors("lost", "gone", "gone")) == before


def test_sarifIsValid(report, validateSARIF):
    report.findings[0].referrers.append(Referrer("http://[::1]:81/a[0]|%?é", 1, "", ""))
    validateSARIF(report.render("sarif"))


@pytest.mark.slow
def test_htmlInABrowser(report):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = require(shutil.which("chromium"), "Chromium")
    Path("report.html").write_text(report.render("html"))
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(Path("report.html").absolute().as_uri())

        def shown():
            return page.locator("tbody tr:visible td:nth-child(3)").all_inner_texts()

        assert shown() == ["404", "", "301"]
        page.get_by_role("button", name="Status").click()
        assert shown() == ["", "301", "404"]
        page.get_by_label("moved").uncheck()
        assert shown() == ["", "404"]
        page.get_by_label("Filter").fill("P11")
        assert shown() == ["404"]
        assert page.locator("img, a[href^=javascript]").count() == 0
        assert (page.title(), len(requests), complaints) == (f"Links of {HOME}", 1, [])


def test_baselineIsKeyedOnPageAndTarget():
    Baseline.of(checked({"/": anchors("a", "gone", "#no"), "/a": ""})).write("known.json")
    elsewhere = "http://preview.test:8000/"
    edited = {elsewhere: "\n\n" + anchors("a", "gone", "./gone", "#no", "#new"), elsewhere + "a": anchors("gone")}
    report = Baseline.read("known.json").applyTo(checked(edited, elsewhere))
    assert [(each.target, [referrer.page for referrer in each.referrers]) for each in report.findings] == [
        (elsewhere + "gone", [elsewhere + "a"]),
        (elsewhere + "#new", [elsewhere]),
    ]
    assert report.known == 1
