"""Checking a site move, against a redirect map or the old site's crawl."""

import random
from contextlib import closing
from pathlib import Path

import pytest

from tests.linkcheck.support import AWAY, GONE, finding, short, verdicts
from tests.support.crawling import HOME, walk, webOf
from tests.support.processes import walker
from tests.support.servers import anchors, redirect
from walker import Baseline, CrawlFile
from walker.errors import UsageError
from walker.linkcheck.baseline import EMPTY
from walker.linkcheck.moves import MoveCheck, readMap
from walker.testing import Answer, resultOf

moved = Answer.redirect


def checkedMove(pages, file, targets=(), known=EMPTY):
    web = webOf(pages)
    with closing(MoveCheck(targets, {"redirects": file})) as check:
        resultOf(check.makeSender(web.clock, collector=web).run(), web.clock)
        report = check.report(known)
    report.web, report.unseen = web, check.unseen
    return report


def article(name):
    chance = random.Random(name)
    text = " ".join("".join(chance.choices("abcdefgh", k=6)) for _ in range(80))
    return f"<title>{name}</title><main><h1>{name}</h1><p>{text}</main>"


def test_eachOldURLIsJudgedByTheMap():
    old = {
        "right": moved("/new/right"),
        "refresh": "<meta http-equiv=refresh content='0;url=/new/refresh'>",
        "stays": "<p>Still here",
        "gone": GONE,
        "lost": moved("/nowhere"),
        "loop": moved("/loop"),
        "astray": moved("/new/right"),
        "hasty": moved("/new/hasty", 302),
        "long": moved("/between"),
    }
    pages = {f"/{name}": answer for name, answer in old.items()} | {f"/new/{name}": anchors("/on") for name in old}
    Path("map.csv").write_text("".join(f"{HOME}{name},/new/{name}\n" for name in old) + f"{HOME}same,{HOME}same")
    report = checkedMove(pages | {"/between": moved("/new/long"), "/same": "<p>Same"}, "map.csv")
    assert verdicts(report) == {
        **dict.fromkeys(["/gone", "/lost", "/loop"], "broken"),
        "/stays": "no-redirect",
        "/astray": "wrong-page",
        "/hasty": "temporary",
        "/long": "chain",
    }
    assert (report.complete, report.checked, len(report.failures)) == (True, 10, 7)
    assert finding(report, "/astray").suggestion == HOME + "new/astray"
    assert ("", "/astray") in Baseline.of(report).faults
    assert "map.csv:7" in report.render() and HOME + "on" not in report.web.requested


def test_anOldURLThatGivesNoAnswerMakesItPartialAndStaysInTheBaseline():
    Path("map.csv").write_text("/a,/c\n/b,/c\n")
    known = Baseline(frozenset({("", "/a"), ("", "/b"), ("/page", "/b")}))
    report = checkedMove({"/a": Answer(status=403), "/b": moved("c"), "/c": "<p>New"}, "map.csv", [HOME], known)
    assert (verdicts(report), report.isFinished) == ({"/a": "blocked"}, False)
    assert report.unseen == {("", "/a"), ("/page", "/b")}


def test_theOldCrawlJudgesEachDestinationByItsText():
    names = ["right", "swapped", "gone", "home", "removed", "unmoved", "away", "copied"]
    home = article("start")
    walk({"/": home + anchors(*names)} | {f"/{name}": article(name) for name in names}, frontier=CrawlFile("old.db"))
    kept = ["right", "swapped", "gone", "home", "copied"]
    new = {f"/new/{name}": article(name).replace("</main>", "<p>A new last line.</main>") for name in kept}
    new |= {"/": home + anchors(*new), "/right": moved("/new/right"), "/swapped": moved("/new/right")}
    new |= {"/home": moved("/"), "/removed": moved("/"), "/unmoved": article("unmoved"), "/copied": article("copied")}
    report = checkedMove(new | {"/away": moved(AWAY), AWAY: article("away") + anchors("more")}, "old.db")
    assert {short(each.url): (each.verdict, each.suggestion) for each in report.findings} == {
        "/gone": ("broken", HOME + "new/gone"),
        "/swapped": ("wrong-page", HOME + "new/swapped"),
        "/home": ("wrong-page", HOME + "new/home"),
        "/removed": ("wrong-page", None),
        "/copied": ("no-redirect", HOME + "new/copied"),
    }
    assert report.complete and AWAY + "more" not in report.web.requested


def test_pagesFromOneTemplateAreToldApartAndAMergedPageIsFound():
    def product(name):
        return article("kettle").replace("<h1>kettle", f"<h1>The {name} kettle of {name} steel")

    old = {"/red": product("red"), "/blue": product("blue"), "/part": article("part")}
    walk({"/": anchors(*old)} | old, frontier=CrawlFile("old.db"))
    whole = "".join(article(name).partition("<main>")[2][:-7] for name in ["part", *"abcdefghijklmnop"])
    new = {"/new/red": product("red"), "/new/blue": product("blue"), "/whole": f"<main>{whole}</main>"}
    redirects = {"/red": moved("/new/blue"), "/blue": moved("/new/blue"), "/part": moved("/whole")}
    report = checkedMove({"/": anchors(*new)} | new | redirects, "old.db")
    assert {short(each.url): each.suggestion for each in report.findings} == {"/red": HOME + "new/red"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Old URL,New URL\r\n/a,/b é\r\n,\r\n", "utf-8-sig"),
        ("sep=;\nAlt;Neu;Notiz\n/a;/b é;ja, so\n", "cp1252"),
        (f"No.\tFrom\tTo\n1\t{HOME}a\t/b é\n", "utf-16"),
        ("new_url,old_url\n/b é,/a\n/b é,/a\n", "utf-8"),
        ('"/a", "/b é"', "utf-8"),
    ],
)
def test_aMapIsReadAsASpreadsheetSavesIt(text, encoding):
    Path("map.csv").write_bytes(text.encode(encoding))
    assert [(move.old, move.new) for move in readMap("map.csv", HOME)] == [(HOME + "a", HOME + "b%20%C3%A9")]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no redirect map"),
        ("PK\3\4\24\0", "save it as CSV"),
        (f"{HOME}a\n{HOME}b", "no redirect map"),
        ("/a,/b", "line 1: /a is only a path"),
        (f"{HOME}a,/b\n{HOME}c,", "line 2: it needs an old URL and a new one"),
        (f"{HOME}a,/b\n{HOME}c,soon", "line 2: 'soon' is not a URL"),
    ],
)
def test_aWrongMapIsRefused(text, complaint):
    Path("map.csv").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        readMap("map.csv", None)


def test_command(serve):
    site = serve({"/a": redirect("/b"), "/b": "<p>New"})
    Path("map.csv").write_text("/a,/b\n/c,/b\n")
    done = walker("check", site.url, "--redirects", "map.csv")
    assert done.returncode == 1 and f"broken  {site.url}c" in done.stdout and "Checked 2 URLs" in done.stderr
