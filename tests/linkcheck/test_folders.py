from pathlib import Path

import pytest

from tests.linkcheck.support import AWAY, checked
from tests.support.servers import anchors
from walker.errors import UsageError

BASE = "https://example.test/manual/"


def build(files):
    for name, text in files.items():
        Path("site", name).parent.mkdir(parents=True, exist_ok=True)
        Path("site", name).write_text(text)
    return "site"


def faults(report):
    return {
        (each.verdict, each.target.removeprefix(BASE), referrer.page.removeprefix(BASE))
        for each in report.findings
        for referrer in each.referrers
    }


def test_everyFileIsCheckedOnceAtItsPublicAddress():
    files = {
        "index.html": anchors(
            "a/", "a/#no", "a/index.html?q", BASE + "caf%C3%A9 1.html", "http://www.example.test/manual/x"
        ),
        "a/index.html": anchors("../", "gone.html", "/manual/a") + "<link rel=stylesheet href=../s.css?v=1>",
        "café 1.html": '<meta name=robots content="nofollow">' + anchors("hidden.html", AWAY, "/above"),
        "orphan.html": anchors("a/gone.html"),
        "s.css": "a { background: url(i.png) }",
        "robots.txt": "User-agent: *\nDisallow: /",
        ".git/x.html": anchors("never"),
    }
    report = checked({AWAY: ""}, build(files), baseURL=BASE[:-1])
    assert faults(report) == {
        ("broken", "a/gone.html", "a/index.html"),
        ("broken", "a/gone.html", "orphan.html"),
        ("broken", "hidden.html", "caf%C3%A9%201.html"),
        ("broken", "i.png", "s.css?v=1"),
        ("broken", "http://www.example.test/manual/x", "index.html"),
        ("broken", "https://example.test/above", "caf%C3%A9%201.html"),
        ("dead-anchor", "a/#no", "index.html"),
        ("moved", "a", "a/index.html"),
    }
    assert set(report.web.requested) == {AWAY, "https://example.test/above"}
    assert 'site/orphan.html:1  a/gone.html  "link"' in report.render()


def test_noExternalMakesNoRequestAtAll():
    folder = build({"sub/index.html": anchors(AWAY, "../gone") + "<img src=/above.png>"})
    report = checked({}, folder, baseURL=BASE, external=False)
    assert (faults(report), report.web.log) == ({("broken", "gone", "sub/index.html")}, [])


def test_nothingAboveTheFolderIsRead():
    Path("secret.html").write_text("")
    report = checked({}, build({"index.html": anchors("..%2Fsecret.html", "%2e%2e/secret.html", "a%00", "x" * 300)}))
    assert [each.status for each in report.findings] == [404] * 4


def test_cleanURLs():
    folder = build({"index.html": anchors("about#team"), "about.html": "<p id=team>"})
    assert [len(checked({}, folder, cleanURLs=clean).findings) for clean in (False, True)] == [1, 0]


def test_folderWithNoPageIsAMistake():
    with pytest.raises(UsageError, match="no HTML file"):
        checked({}, build({"index.md": ""}))
