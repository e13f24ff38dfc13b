"""Findings with one cause are one group in the reports for people."""

import json

import pytest
from lxml import html

from tests.linkcheck.support import AWAY, checked, typed
from tests.support.crawling import HOME
from tests.support.servers import anchors
from walker.formats.listing import inBrief
from walker.testing import Answer

NAMES = ["ash", "beech", "cedar", "damson", "elm", "fir", "gean"]


def titles(report):
    return [group.title for group in report.asListing().groups]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{}", "{}/", "the link lacks its final slash"),
        ("{}/", "{}", "the link has a final slash too many"),
        ("{}/index.html", "{}/", "the link names a file that the site leaves out of its addresses"),
        ("old/{}", "new/v2/{}", f"{AWAY}old/ has moved to {AWAY}new/v2/"),
        ("{}", "all", f"they all lead to {AWAY}all"),
        ("{}", "https://away.test/{}", "the link says http, and the site uses https"),
        ("{}", "http://new.test/{}", "http://away.test has moved to http://new.test"),
    ],
)
def test_moves(old, new, cause):
    moves = {AWAY + old.format(name): (new if "://" in new else AWAY + new).format(name) for name in NAMES}
    pages = {url: Answer.redirect(to) for url, to in moves.items()} | dict.fromkeys(moves.values(), "here")
    assert titles(checked({"/": anchors(*moves)} | pages)) == [f"7 URLs: {cause}"]


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("#content", "no page has the anchor #content that is linked to"),
        ("about", "one relative link, about, on pages in different folders"),
        ("/edit/{}.md", f"a link that a template makes for each page, {HOME}edit/....md"),
        ("/private/{}", "site.test: robots.txt"),
    ],
)
def test_linkInATemplate(link, cause):
    pages = {f"/{name}/": f"<p>The {name}" + anchors(link.format(name)) for name in NAMES}
    robots = typed("User-agent: *\nDisallow: /private", "text/plain")
    (group,) = checked({"/": anchors(*pages), "/robots.txt": robots} | pages).asListing().groups
    assert group.title.startswith(f"7 URLs: {cause}")
    assert "template" in group.remarks[0]


def test_unrelatedFindingsAndPairsStandAlone():
    pages = {"/": anchors(*NAMES, "a", "b"), "/a": Answer.redirect("a/"), "/b": Answer.redirect("b/")}
    assert titles(checked(pages | {"/a/": "a", "/b/": "b"})) == [None] * 9


def test_peopleSeeOneGroupAndMachinesEveryFinding():
    pages = {f"/{name}": Answer.redirect(name + "/") for name in NAMES} | {f"/{name}/": name for name in NAMES}
    report = checked({"/": anchors(*NAMES)} | pages)
    brief = "\n".join(inBrief(report.asListing()))
    assert brief.count("moved (warning)") == 1 and "and 2 more" in brief
    assert report.render("markdown").count("###") == 1
    assert len(html.fromstring(report.render("html")).xpath("//tbody/tr")) == 1
    assert all(HOME + name in report.render(format) for name in NAMES for format in ("text", "markdown", "html"))
    assert len(json.loads(report.render("json"))["findings"]) == 7
    assert len(json.loads(report.render("sarif"))["runs"][0]["results"]) == 7
