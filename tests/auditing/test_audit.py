"""Each audit rule, with a site that breaks it and one that nearly does; and the audit as a whole."""

import csv
import io
import json
import re
import shutil
import sqlite3
import ssl
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import trustme
from lxml import html
from twisted.logger import capturedLogs
from zope.interface import implementer

from tests.linkcheck.support import AWAY, short, typed
from tests.support.crawling import HOME, onReactor, walk, webOf
from tests.support.processes import ROOT, require, walker
from tests.support.servers import anchors, reply
from walker import Baseline, CrawlFile, PageRule, Settings, audit, readAudit, readPages
from walker.auditing import RULES
from walker.cli.main import main
from walker.config.checkoptions import FORMATS
from walker.errors import PluginError, UsageError
from walker.formats.listing import inBrief
from walker.interfaces import IAuditRule, ICollector
from walker.testing import Answer, resultOf

DAY = 86400
SECURE = "https://site.test/"


def page(name, head="", body="", **changes):
    """One with no issue, but for `changes`."""
    parts = {
        "lang": ' lang="en"',
        "title": f"<title>{name}</title>",
        "description": f'<meta name=description content="About {name}">',
        "viewport": "<meta name=viewport content=width=device-width>",
        "main": f"<h1>{name}</h1><p>All that there is to say of {name}, and a little more.",
    }
    return "<html{lang}>{title}{description}{viewport}{0}<main>{main}</main>{1}".format(head, body, **parts | changes)


def canonical(href):
    return f'<link rel=canonical href="{href}">'


def version(language, href):
    return f'<link rel=alternate hreflang={language} href="{href}">'


def listing(*entries):
    text = "".join(f"<url><loc>{HOME}{path}</loc>{links}</url>" for path, links in [("", ""), *entries])
    return {"/sitemap.xml": typed(f"<urlset>{text}</urlset>", "text/xml")}


def sitemap(*paths):
    return listing(*((path, "") for path in paths))


def inSitemap(*versions):
    return "".join(f'<x:link rel="alternate" hreflang="{tag}" href="{HOME}{to}"/>' for tag, to in versions)


def robots(text):
    return {"/robots.txt": typed(text, "text/plain")}


def site(a=None, b=None, **others):
    pages = {"/": page("home", body=anchors("a", "b")), "/a": a or page("a"), "/b": b or page("b")}
    return pages | {f"/{name}": each for name, each in others.items()}


def chain(length):
    return site(page("a", body=anchors("p2"))) | {
        f"/p{depth}": page(f"p{depth}", body=anchors(f"p{min(depth + 1, length)}")) for depth in range(2, length + 1)
    }


def secure(head="", headers=None):
    return {SECURE: Answer(page("home", head), headers=headers or {})}


def audited(pages, target=None, *, settings=None, **more):
    web = webOf(pages)
    target = target or (SECURE if SECURE in pages else HOME)
    more.setdefault("collector", web)
    report = resultOf(audit(web.clock, target, settings=Settings(**settings or {}), **more), web.clock)
    report.web = web
    return report


def issues(report):
    return [(issue.rule, short(issue.url)) for issue in report.issues]


NOINDEX = "<meta name=robots content=noindex>"
ITSELF = version("en", "")
TWINS = version("en-GB", "a") + version("en-IE", "b")
HSTS = {"Strict-Transport-Security": "max-age=1000"}
SAME = "<h1>Kettles</h1><p>A kettle boils water for tea, and there is no more to be said."
LINKED_DATA = "<script type=application/ld+json>{}</script>"
moved = Answer.redirect

#: By rule: a site that breaks it, where, and a site that nearly does.
CASES = {
    "link-broken": (site(moved("gone")), ["/a"], site(Answer(status=403))),
    "canonical-broken": (site(page("a", canonical("gone"))), ["/a"], site(page("a", canonical("b")))),
    "canonical-conflict": (
        site(page("a", canonical("a") + canonical("b"))),
        ["/a"],
        site(page("a", canonical("a") + canonical("/a"))),
    ),
    "canonical-not-indexable": (
        site(page("a", canonical("old")), old=moved("b")),
        ["/a"],
        site(page("a", canonical("a#main"))),
    ),
    "hreflang-broken": (
        site(page("a", ITSELF + version("fr", AWAY + "gone"))),
        ["/a"],
        site(page("a", ITSELF + version("fr", AWAY))) | {AWAY: Answer(status=429)},
    ),
    "hreflang-no-return": (
        site(page("a", version("en", "a") + version("fr", "b")), page("b", version("fr", "b"))),
        ["/a"],
        site(
            page("a", ITSELF + version("fr", "b")), page("b", version("fr", "b") + version("en", "old")), old=moved("a")
        ),
    ),
    "hreflang-no-self": (
        site(page("a", ITSELF + version("fr", "b")), page("b", version("en", "a"))),
        ["/b"],
        site(page("a", version("en", "old")), old=moved("a")),
    ),
    "hreflang-conflict": (
        site(page("a", ITSELF), page("b", version("en", "a") + version("fr", "b")))
        | listing(("a", inSitemap(("en", "b"))), ("b", "")),
        ["/a"],
        site(page("a", ITSELF)) | listing(("a", inSitemap(("en", "a"))), ("b", "")),
    ),
    "link-outside-head": (
        site(page("a", "<div>Menu</div>" + canonical("a")), page("b", body=ITSELF)),
        ["/a", "/b"],
        site(page("a", "<noscript><img src=t alt=''></noscript>" + canonical("a"), "<link rel=stylesheet href=s>")),
    ),
    "start-not-indexable": (
        site() | robots("User-agent: Googlebot\nDisallow: /"),
        ["/"],
        site() | robots("User-agent: Otherbot\nDisallow: /"),
    ),
    "robots-blocked": (
        site(page("a", NOINDEX), page("b", "<script src=a.js></script>"))
        | robots("User-agent: googlebot\nDisallow: /a"),
        ["/a", "/a.js"],
        site(page("a", body="<img src=a.png alt=''>")) | robots("User-agent: googlebot\nDisallow: /a"),
    ),
    "sitemap-broken": (site() | robots(f"Sitemap: {HOME}sitemap.xml"), ["/sitemap.xml"], site() | robots("# none")),
    "hreflang-invalid": (
        site(page("a", "".join(version(tag, "a") for tag in ("en_GB", "en-UK", "es-419", "jp", "eng", "en-EU")))),
        ["/a"] * 6,
        site(page("a", "".join(version(tag, "a") for tag in ("en-gb", "uk", "zh-Hant-TW", "NO", "x-default")))),
    ),
    "noindex-in-sitemap": (
        site(Answer(page("a"), headers={"X-Robots-Tag": "none"})) | sitemap("a", "b"),
        ["/a"],
        site(page("a", NOINDEX), page("b", "<meta name=otherbot content=noindex>")) | sitemap("b"),
    ),
    "sitemap-entry-wrong": (
        site(page("a", canonical("b")), old=moved("b")) | sitemap("a", "b", "gone", "old"),
        ["/a", "/gone", "/old"],
        site(page("a", canonical("b"))) | sitemap("b"),
    ),
    "not-in-sitemap": (site() | sitemap("a"), ["/b"], site() | sitemap("a", "b")),
    "orphan": (
        site(c=page("c", body=anchors("c", "d")), d=page("d")) | sitemap("a", "b", "c", "d"),
        ["/c", "/d"],
        site(moved("c"), c=page("c")) | sitemap("b", "c"),
    ),
    "title-missing": (site(page("a", title="<title> </title>")), ["/a"], site(page("a", NOINDEX, title=""))),
    "title-duplicate": (
        site(page("a", title="<title>b</title>")),
        ["/a", "/b"],
        site(page("a", TWINS, title="<title>b</title>"), page("b", TWINS)),
    ),
    "title-long": (site(page("a" * 71)), ["/a"], site(page("a" * 70))),
    "description-missing": (
        site(page("a", description="<meta name=description content=''>")),
        ["/a"],
        site(page("a", canonical("b"), description="")),
    ),
    "description-duplicate": (
        site(page("a", description="<meta name=description content='About b'>")),
        ["/a", "/b"],
        site(page("a", description="<meta name=description content='About b.'>")),
    ),
    "description-long": (
        site(page("a", description=f"<meta name=description content={'a' * 201}>")),
        ["/a"],
        site(page("a", description=f"<meta name=description content={'a' * 200}>")),
    ),
    "content-duplicate": (
        site(page("a", body="<footer>One</footer>", main=SAME), page("b", body="<nav>Two</nav>", main=SAME)),
        ["/a", "/b"],
        site(page("a", main=SAME), page("b", main=SAME + "<p>Or coffee.")),
    ),
    "h1-missing": (site(page("a", main="<h1></h1><h2>a</h2>")), ["/a"], site(page("a", main="<h1><img alt=a></h1>"))),
    "lang-missing": (site(page("a", lang=' lang=""')), ["/a"], site(page("a", lang=' xml:lang="en"'))),
    "viewport-missing": (site(page("a", viewport="")), ["/a"], site(page("a", viewport="<meta name=Viewport>"))),
    "image-no-alt": (
        site(page("a", body="<img src=1.png><img src=2.png>")),
        ["/a"],
        site(page("a", body='<img src=1.png alt=""><img src=2.png role=presentation><img src=t width=1 height=1>')),
    ),
    "structured-data-invalid": (
        site(page("a", LINKED_DATA.format('{"@type": "Thing",}'))),
        ["/a"],
        site(page("a", LINKED_DATA.format('{"@type": "Thing"}') + "<script>{,}</script>")),
    ),
    "redirect-chain": (site(moved("c"), c=moved("d"), d=moved("b")), ["/a"], site(moved("b"))),
    "mixed-content": (
        secure(f"<script src={AWAY}a.js></script>", HSTS),
        [SECURE],
        secure("<script src=//away.test/a.js></script>" + anchors(AWAY), HSTS),
    ),
    "hsts-missing": (secure(headers={"Strict-Transport-Security": "max-age=0"}), [SECURE], secure(headers=HSTS)),
    "page-heavy": (site(page("a", f"<!--{' ' * 2_000_000}-->")), ["/a"], site(page("a", f"<!--{' ' * 1_990_000}-->"))),
    "page-slow": (site(Answer(page("a"), after=2.1)), ["/a"], site(Answer(page("a"), after=1.9))),
    "page-deep": (chain(5), ["/p5"], chain(4)),
    "image-heavy": (
        site(typed(bytes(1_000_001), "image/png")),
        ["/a"],
        site(typed(bytes(999_999), "image/png"), typed(bytes(1_000_001), "application/zip")),
    ),
}


@pytest.mark.parametrize("rule", CASES)
def test_rule(rule):
    breaking, where, nearly = CASES[rule]
    assert issues(audited(breaking)) == [(rule, url) for url in where]
    report = audited(nearly)
    assert (issues(report), report.complete) == ([], True)


@pytest.mark.parametrize(("days", "expected"), [(27, [("certificate-expiring", SECURE)]), (29, [])])
def test_certificateExpiring(days, expected):
    @implementer(ICollector)
    class WithCertificate:
        async def collect(self, visit):
            page = await web.collect(visit)
            page.exchange = replace(page.exchange, certificateExpires=days * DAY)
            return page

    web = webOf(secure(headers=HSTS))
    assert issues(resultOf(audit(web.clock, SECURE, collector=WithCertificate()), web.clock)) == expected


def test_everyRuleIsTested():
    assert {rule.name for rule in RULES} == {*CASES, "certificate-expiring"}


def test_theManualListsEveryRuleWithItsSeverity():
    listed = re.findall(r"^``([\w-]+)`` +(error|warning|notice) ", (ROOT / "docs/audit.rst").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted((rule.name, rule.severity) for rule in RULES)


def test_laterPagesOfAListAreNeitherDeepNorMissingFromTheSitemap():
    pages = {f"/page/{n}/": page(f"list {n}", body=anchors(f"/page/{min(n + 1, 8)}/")) for n in range(2, 9)}
    assert audited({"/": page("home", body=anchors("page/2/"))} | pages | sitemap()).issues == []


def test_aFolderAndItsIndexFileAreOnePage():
    home = page("home", body=anchors("index.html"))
    assert audited({"/": home, "/index.html": home}).issues == []


def test_issueAboutALinkSaysWhereItIs():
    (issue,) = audited(site(page("a", body="\n" + anchors("loop")), loop=moved("loop"))).issues
    assert issue.detail == "it redirects without end; linked from 1 page"
    assert issue.referrers == [(HOME + "a", 2, "loop", "link")]


def test_alternatesOnOtherSitesAreRequestedUnlessThatIsForbidden():
    pages = site(page("a", ITSELF + version("fr", AWAY + "old")), page("b", canonical(AWAY + "gone")))
    pages |= {AWAY + "old": moved("fr"), AWAY + "fr": page("fr")}
    assert issues(audited(pages)) == [("canonical-broken", "/b"), ("hreflang-no-return", "/a")]
    assert issues(audited(pages | {AWAY + "fr": version("en", HOME + "a"), AWAY + "gone": "here"})) == []
    report = audited(pages, external=False)
    assert report.issues == [] and not [url for url in report.web.requested if AWAY in url]
    assert f"Not requested: 1 canonical URL outside the crawl, such as {AWAY}gone" in report.notes


def test_aViewOfAPageAddsNoIssue():
    shop = page("a", body=anchors("a?sort=price"), lang="")
    view = shop.replace("sort=price", "sort=gone")
    assert issues(audited(site(shop) | {"/a?sort=price": view})) == [("lang-missing", "/a")]


@pytest.mark.parametrize(("agent", "expected"), [("*", ["/b"]), ("Googlebot", ["/b"]), ("walker", [])])
def test_robotsTxtIsReadAsGooglebotReadsIt(agent, expected):
    rules = robots(f"User-agent: {agent}\nDisallow: /b")
    assert issues(audited(site() | sitemap("a", "b") | rules)) == [("sitemap-entry-wrong", url) for url in expected]
    assert issues(audited(site(page("a", canonical("b"))) | rules)) == [("canonical-not-indexable", "/a")] * len(
        expected
    )
    assert issues(audited(site(page("a", TWINS), page("b", TWINS)) | rules)) == [("hreflang-no-return", "/a")] * len(
        expected
    )


def test_aSiteThatSaysNoindexEverywhereGetsNoAllClear():
    assert issues(audited({"/": Answer(page("home"), headers={"X-Robots-Tag": "googlebot: noindex"})})) == [
        ("start-not-indexable", "/")
    ]


def test_canonicalURLsInALoopOrOnAnotherSiteOrOfAFile():
    assert issues(audited(site(page("a", canonical("b")), page("b", canonical("a"))))) == [
        ("canonical-not-indexable", "/a"),
        ("canonical-not-indexable", "/b"),
    ]
    elsewhere = site(page("a", canonical(AWAY))) | sitemap("a", "b") | {AWAY: page("away")}
    assert issues(audited(elsewhere)) == [("sitemap-entry-wrong", "/a")]
    file = Answer("Notes", headers={"Content-Type": "text/plain", "Link": "</gone>; rel=canonical"})
    assert issues(audited(site(file))) == [("canonical-broken", "/a")]


def test_onlyASitemapThatFailsTurnsOffNotInSitemap():
    assert ("not-in-sitemap", "/b") in issues(audited(site(Answer(status=500)) | sitemap()))
    named = robots(f"Sitemap: {HOME}sitemap.xml\nSitemap: {HOME}more.xml")
    report = audited(site() | sitemap() | named | {"/more.xml": Answer(status=500)})
    assert (issues(report), report.complete) == ([("sitemap-broken", "/more.xml")], False)
    assert "not every sitemap was read" in report.render()


def test_aFilteredReportDoesNotSayThatThereIsNoIssue():
    report = audited(site(page("a", title="")))
    assert report.only([]).summary()[0].endswith("no issue that the filter matches. A filter leaves out 1 other issue.")


@pytest.mark.parametrize("wasAudited", [False, True])
def test_issuesSayWhetherTheyAreNewSinceTheLastRun(wasAudited, monkeypatch):
    walk(site(page("a", lang="")), frontier=CrawlFile("site.db"))
    if wasAudited:
        assert [issue.isNew for issue in readAudit("site.db").issues] == [None]
    walk(site(page("a", lang="", title=""), page("b", lang="")), frontier=CrawlFile("site.db", refresh=True))
    report = readAudit("site.db")
    assert [(*each, issue["new"]) for each, issue in zip(issues(report), report.asJSON()["issues"], strict=True)] == [
        ("title-missing", "/a", True),
        ("lang-missing", "/a", False),
        ("lang-missing", "/b", True),
    ]
    assert re.fullmatch(r"New since run 1 of \S+: 1 title-missing, 1 lang-missing.", report.summary()[1])
    assert [row.title for row in readPages("site.db").rows] == ["home", None, "b"]
    monkeypatch.setattr("walker.auditing.auditor.Auditor", None)
    assert readAudit("site.db") == report


def test_theHTTPSRulesAgainstARealServer(serve):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path("ca.pem")
    expiry = datetime.now(UTC) + timedelta(days=10)
    authority.issue_cert("127.0.0.1", not_after=expiry).configure_cert(context)
    plain = serve({})
    server = serve({"/": page("home", f"<script src={plain.url}a.js></script>")}, tls=context)
    report = onReactor(lambda reactor: audit(reactor, server.url, settings=Settings(caFile="ca.pem")))
    assert [issue.rule for issue in report.issues] == ["mixed-content", "certificate-expiring", "hsts-missing"]
    assert f"expires on {expiry.date()}, 10 days after" in report.issues[1].detail
    server.routes["/"] = reply(page("home"), **HSTS)
    arguments = {"settings": Settings(caFile="ca.pem"), "thresholds": {"certificate-expiring": 9 * DAY}}
    assert onReactor(lambda reactor: audit(reactor, server.url, **arguments)).issues == []


def test_everyCanonicalURLOnTheSiteIsRequested(monkeypatch):
    monkeypatch.setattr("walker.auditing.running._MOST_A_HOST", 1)
    pages = {name: Answer(page(name), headers={"Link": f"<{name}-gone>; rel=canonical"}) for name in "ab"}
    assert issues(audited(site(**pages))) == [("canonical-broken", "/a"), ("canonical-broken", "/b")]


def test_translationsInASitemapCount():
    both = inSitemap(("en-GB", "a"), ("en-IE", "b"))
    twins = site(page("hats"), page("hats"))
    assert issues(audited(twins | listing(("a", both), ("b", both)))) == []
    assert issues(audited(site() | listing(("a", both), ("b", "")))) == [("hreflang-no-return", "/a")]


def test_canonicalURLsConflictAcrossTheHeaderAndTheMarkup():
    a = Answer(page("a", canonical("a")), headers={"Link": "</>; rel=canonical"})
    b = page("b", '<link rel="Canonical" href=b>' + canonical("/"))
    assert issues(audited(site(a, b))) == [("canonical-conflict", "/a"), ("canonical-conflict", "/b")]


def test_faultOnNearlyEveryPageIsOneFaultForPeople():
    pages = {f"/{number}": page(f"p{number}", lang="") for number in range(9)}
    report = audited({"/": page("home", body=anchors(*pages), title="")} | pages)
    brief = "\n".join(inBrief(report.asListing()))
    assert brief.index("error  title-missing: 1 URL") < brief.index("lang-missing: one fault in a template, on 9 URLs")
    assert report.summary()[0] == "Audited 10 pages: 1 error, 1 warning."
    asJSON = json.loads(report.render("json"))
    assert asJSON == report.asJSON()
    assert (len(asJSON["issues"]), asJSON["rules"]["lang-missing"]["template"]) == (10, True)


@pytest.mark.parametrize("limit", [{"maxPages": 3}, {"maxDepth": 1}])
def test_crawlThatIsCutShortIsPartialAndCallsNoPageAnOrphan(limit):
    report = audited(chain(3) | sitemap("a", "b", "p2"), settings=limit)
    assert (report.complete, report.issues) == (False, [])
    assert "Orphans were not looked for" in report.render() and "partial" in report.render()


@pytest.mark.parametrize(("answer", "complete"), [(Answer(status=429), False), (Answer(status=500), True)])
def test_pageThatWasNotReadMakesItPartialUnlessItIsReported(answer, complete):
    assert audited(site(answer)).complete is complete


def test_storeIsAuditedWithNoRequestAndARefreshChangesNothing():
    def unchanged(visit):
        body = page("a", f"<!--{' ' * 2_000_000}-->", "<img src=a.png>")
        return Answer(status=304) if visit.request.headers else Answer(body, headers={"ETag": "1"})

    live = audited(site(unchanged), store="site.db")
    assert issues(live) == [("image-no-alt", "/a"), ("page-heavy", "/a")]
    again = audited(site(unchanged), store="site.db")
    assert issues(again) == issues(live) and [visit for _, visit in again.web.log if visit.request.headers]
    stored = audited({}, "site.db")
    assert (stored.issues, stored.web.log) == (again.issues, [])


def test_storeWithoutProfilesGivesWhatItCanUntilARefresh():
    def unchanged(visit):
        return (
            Answer(status=304) if visit.request.headers else Answer(page("a", lang="", title=""), headers={"ETag": "1"})
        )

    walk(site(unchanged), frontier=CrawlFile("site.db"))
    with closing(sqlite3.connect("site.db", isolation_level=None)) as database:
        database.execute("UPDATE contents SET profile = NULL, source = NULL, outline = ?", ['[[0, "h1", ""]]'])
    old = readAudit("site.db")
    assert (issues(old), old.complete) == ([("title-missing", "/a")], False)
    assert "--refresh" in old.render() and "lang-missing" in old.render() and "without --sitemaps" in old.render()
    walk(site(unchanged), frontier=CrawlFile("site.db", refresh=True))
    assert issues(readAudit("site.db")) == [("title-missing", "/a"), ("lang-missing", "/a")]


def test_folderIsAuditedAtTheAddressThatItsSitemapGives():
    base = "https://example.test/docs/"
    files = {
        "index.html": page("home", canonical(base), anchors("a/", "b.html")),
        "a/index.html": page("a", canonical(base + "a/"), anchors("../"), lang=""),
        "b.html": page("b", NOINDEX),
        "lost.html": page("lost"),
        "404.html": "Not found",
        "sitemap.xml": "<urlset>" + "".join(f"<url><loc>{base}{each}</loc></url>" for each in ("", "a/", "b.html")),
    }
    for name, text in files.items():
        Path("site", name).parent.mkdir(parents=True, exist_ok=True)
        Path("site", name).write_text(text)
    report = audited({}, "site")
    assert [(issue.rule, issue.url.removeprefix(base)) for issue in report.issues] == [
        ("noindex-in-sitemap", "b.html"),
        ("orphan", "lost.html"),
        ("lang-missing", "a/index.html"),
        ("not-in-sitemap", "lost.html"),
    ]
    assert (report.complete, report.web.log) == (True, [])
    assert '"uri": "site/a/index.html"' in report.render("sarif")


class NoLorem(PageRule):
    name, why, remedy = "lorem-ipsum", "Readers see it.", "Write the text."

    def auditPage(self, page):
        if "lorem" in page.content.text and page.meta["lang"]:
            yield "it has filler text"


@implementer(IAuditRule)
class Faulty:
    name, severity, why, remedy = "faulty", "notice", "", ""

    def audit(self, site):
        yield site.pages[0].url, "first"
        raise KeyError("no")


def test_usersRules():
    with capturedLogs():
        report = audited(site(page("lorem")), rules=[Faulty(), NoLorem()])
    assert (issues(report), report.complete) == ([("lorem-ipsum", "/a"), ("faulty", "/")], False)
    assert "The rule faulty did not finish: KeyError: 'no'" in report.notes


def test_rulesCanBeSwitchedOffTunedAndIgnored():
    pages = site(page("a", lang="", title=""), page("b", lang=""))
    report = audited(pages, skip=["title-missing"], thresholds={"title-long": 3}, ignore="/b$")
    assert issues(report) == [("lang-missing", "/a"), ("title-long", "/")]


@pytest.mark.parametrize(
    ("arguments", "error", "complaint"),
    [
        ({"skip": ["orphans"]}, UsageError, "did you mean orphan"),
        ({"thresholds": {"orphan": 1}}, UsageError, "has no threshold"),
        ({"ignore": "("}, UsageError, "not a regular expression"),
        ({"rules": [PageRule()]}, PluginError, "it lacks"),
        ({"rules": [type("Loud", (NoLorem,), {"severity": "fatal"})()]}, PluginError, "must be error, warning or"),
    ],
)
def test_mistakeIsToldBeforeTheCrawl(arguments, error, complaint):
    web = webOf(site())
    with pytest.raises(error, match=complaint):
        resultOf(audit(web.clock, HOME, collector=web, **arguments), web.clock)
    assert web.log == []


def test_baseline():
    Baseline.of(audited(site(page("a", title="")))).write("known.json")
    report = Baseline.read("known.json").applyTo(audited(site(page("a", title=""), page("b", title=""))))
    assert (issues(report), report.known) == ([("title-missing", "/b")], 1)


@pytest.fixture
def nasty():
    title = "<title>=1+1 &lt;img src=x onerror=alert(1)> \x1b[2J [a](b) é</title>"
    return audited(site(page("a", title=title), page("b", body=anchors("gone"), title=title)))


@pytest.mark.parametrize("format", FORMATS)
def test_everyFormatHasEveryIssueAndSaysWhatToDo(nasty, format):
    rendered = nasty.render(format)
    assert all(HOME + name in rendered for name in ("a", "b", "gone")) and "\x1b" not in rendered
    assert "Give each page a title of its own." in rendered or format == "junit"


def test_csvAndSARIF(nasty, validateSARIF):
    rows = list(csv.DictReader(io.StringIO(nasty.render("csv").removeprefix("\ufeff"))))
    assert [(row["rule"], row["url"]) for row in rows] == [issue[:3:2] for issue in nasty.issues]
    validateSARIF(nasty.render("sarif"))


def test_htmlIsOneFileWithCharts(nasty):
    root = html.fromstring(nasty.render("html"))
    assert root.xpath("//img | //link | //*[@src]") == []
    statuses, depths, times = root.xpath("//figure")
    assert dict(zip(statuses.xpath("span/text()"), statuses.xpath("data/text()"), strict=True)) == {
        "200": "3",
        "404": "1",
    }
    assert (depths.xpath("data/text()"), times.xpath("data/text()")[0]) == (["1", "2"], "3")


def test_command(serve):
    Path("rules.py").write_text(
        "from walker import PageRule\n"
        "class Short(PageRule):\n"
        "    name, severity, why, remedy = 'short', 'notice', 'Why.', 'How.'\n"
        "    def auditPage(self, page): return ['it is short'] if page.title == 'b' else []\n"
    )
    Path("audit.toml").write_text(
        'skip-rule = ["h1-missing"]\nplugin = "rules.py:Short"\n[threshold]\ntitle-long = 3\n'
    )
    home = serve(site(page("a", lang="", main="a"))).url
    done = walker("audit", home, "--config", "audit.toml", "--store", "site.db", "--output", "audit.json")
    report = json.loads(Path("audit.json").read_text())
    assert [issue["rule"] for issue in report["issues"]] == ["lang-missing", "title-long", "short"]
    assert (done.returncode, report["complete"]) == (0, True) and "warning  lang-missing: 1 URL" in done.stdout


def test_statusesAndABaselineThatACheckShares(capsys):
    walk(site(page("a", lang="")), frontier=CrawlFile("site.db"))
    Baseline(frozenset({("/", "/gone")})).write("known.json")
    statuses = [main(["audit", "site.db", *more.split()]) for more in ("", "--fail-on warning", "--fail-on h1-missing")]
    assert statuses == [0, 1, 0]
    assert main(["audit", "site.db", "--fail-on=all", "--baseline=known.json", "--update-baseline"]) == 0
    assert Baseline.read("known.json") == Baseline({("/", "/gone")}, {("/a", "lang-missing")})
    assert main(["audit", "site.db", "--fail-on=notice", "--baseline=known.json"]) == 0
    assert main(["audit", "--list-rules", "--threshold", "page-heavy=3MB"]) == 0
    assert "page-heavy               warning  3MB" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "give a URL"),
        ("site.db", "there is no folder or crawl file"),
        ("site.db --threshold page-slow=soon", "expects a time"),
        ("site.db --threshold page-slo=1", "did you mean page-slow"),
        ("site.db --fail-on warnings", "did you mean warning"),
    ],
)
def test_wrongUsage(arguments, complaint, capsys):
    assert main(["audit", *arguments.split()]) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.slow
def test_htmlFiltersInABrowser(nasty):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = require(shutil.which("chromium"), "Chromium")
    Path("audit.html").write_text(nasty.render("html"))
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page()
        tab.goto(Path("audit.html").absolute().as_uri())
        listed = tab.locator("li.entry:visible > code")
        assert listed.all_inner_texts() == [HOME + "gone", HOME + "a", HOME + "b"]
        tab.get_by_label("error").uncheck()
        assert listed.all_inner_texts() == [HOME + "a", HOME + "b"]
        tab.get_by_label("error").check()
        tab.get_by_label("Filter").fill("/GONE")
        assert listed.all_inner_texts() == [HOME + "gone"]


def urlsWith(rule, pages):
    walk(pages, frontier=CrawlFile("crawl.db"))
    return [issue.url.removeprefix(HOME) for issue in readAudit("crawl.db").issues if issue.rule == rule]


@pytest.mark.parametrize(("heading", "others"), [("", 0), ("<h1>Tea</h1>", 500)])
def test_aDuplicateIsFoundWhateverStandsAroundIt(heading, others):
    def copy(name):
        return page(name, body=f"<div>{f'More of {name}. ' * 20}</div>", main=f"{heading}<p>The same few words.")

    more = {f"n{number}": page(f"n{number}") for number in range(others)}
    pages = site(copy("a"), copy("b"), **more) | {"/": page("home", body=anchors("a", "b", *more))}
    assert urlsWith("content-duplicate", pages) == ["a", "b"]


def test_aLinkThatACheckLetsPassIsNotBroken():
    exempt = "<a href=/x data-walker-ignore>x</a><a href=/y data-walker-ignore>y</a>"
    pages = {f"e{number}": page(f"e{number}", body=exempt) for number in range(4)}
    pages["z"] = page("z", body=anchors("y", "/cdn-cgi/l/email-protection#ab"))
    assert urlsWith("link-broken", site(page("a", body=anchors(*pages)), **pages)) == ["y"]
