import os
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


REDIRECTS = """\ufeff# What has moved
/old/            /new/          301
/temp            /new/#setup    302   # for now
/blog/:year/*    /posts/:splat  302
/find  q=:name   /posts/:name   302
/app/*           /new/index.html 200
/api/*           http://away.test/:splat 200
/retired         /new/          410
/kept.html       /nowhere
/forced.html     /new/          302!
/french          /new/          302  Language=fr
https://other.test/*  /new/     301!
/astray          /nowhere       302
nonsense
""".replace("\n", "\r\n")


def test_redirectsFileIsObeyed():
    good = ["temp", "blog/2020/a", "find?q=a", "app", "app/x/y#setup", "api/up", "kept.html", "forced.html#setup"]
    bad = ["old", "blog/2020/b", "find", "api/down", "retired", "french", "astray"]
    files = {"new/index.html": "<p id=setup>", "posts/a.html": "", "kept.html": "", "forced.html": ""}
    folder = build(files | {"index.html": anchors(*good, *bad), "_redirects": REDIRECTS})
    report = checked({AWAY + "up": ""}, folder, baseURL="https://example.test/")
    assert {each.target.removeprefix("https://example.test/"): each.verdict for each in report.findings} == {
        **dict.fromkeys(bad, "broken"),
        "old": "moved",
    }


@pytest.mark.parametrize("baseURL", [BASE, None])
def test_sitemapsAreReadUnasked(baseURL):
    entries = "".join(f"<url><loc>{BASE}{path}</loc></url>" for path in ("", "a/", "lost.html"))
    files = {
        "index.html": "",
        "a/index.html": "",
        "sitemap.xml": f"<sitemapindex><sitemap><loc>{BASE}maps/pages.xml</loc></sitemap></sitemapindex>",
        "maps/pages.xml": f"<urlset>{entries}</urlset>",
        "robots.txt": f"Disallow: /\nSitemap: {BASE}news.xml",
    }
    report = checked({}, build(files), baseURL=baseURL)
    assert [each.url.rpartition("/")[2] for each in report.failures] == ["lost.html", "news.xml"]
    assert (report.complete, report.web.log) == (True, [])


def test_caseCountsWhateverTheDiskSays(monkeypatch):
    folder = build({"index.html": anchors("About.html", "about.html"), "about.html": ""})
    isfile = os.path.isfile
    monkeypatch.setattr(os.path, "isfile", lambda path: isfile(str(path).replace("About", "about")))
    assert faults(checked({}, folder, baseURL=BASE)) == {("broken", "About.html", "index.html")}


def test_linkedFoldersAreFollowedButNotInACircle():
    Path("shared").mkdir()
    Path("shared/a.html").write_text(anchors("gone"))
    folder = build({"index.html": ""})
    Path("site/docs").symlink_to("../shared")
    Path("shared/back").symlink_to("../site")
    assert faults(checked({}, folder, baseURL=BASE)) == {("broken", "docs/gone", "docs/a.html")}


def test_anchorBehindAStubPage():
    stub = '<meta http-equiv=refresh content="0; url=../new/">'
    folder = build({"index.html": anchors("old/#a", "old/#b"), "old/index.html": stub, "new/index.html": "<p id=a>"})
    assert faults(checked({}, folder, baseURL=BASE)) == {("dead-anchor", "old/#b", "index.html")}


def test_folderThatNamesItsAddressGetsAHint():
    folder = build({"index.html": f"<link rel=canonical href={BASE}>"})
    assert f"Links to {BASE} count as external" in checked({}, folder, external=False).render()
    assert "--base-url" not in checked({}, folder, baseURL=BASE).render()
