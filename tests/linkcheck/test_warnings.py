"""Suspicious links and soft 404s."""

import pytest

from tests.linkcheck.support import AWAY, GONE, checked, finding, inTurn, verdicts
from tests.support.crawling import HOME
from tests.support.servers import anchors
from walker.document.resolver import resolve
from walker.linkcheck.markup import suspicionOf
from walker.testing import Answer

PAGE = "https://site.test/docs/page.html"


def suspicion(raw, kind="link", page=PAGE):
    return suspicionOf(raw, resolve(raw, page), kind, page)


@pytest.mark.parametrize(
    ("raw", "suggestion"),
    [
        *((f"{start}a.org/x", "http://a.org/x") for start in ("htp://", "ttp://", "http//", "http:/", "http:///")),
        *((f"{start}a.org", "https://a.org") for start in ("htps://", "hhttps://", "https;//", "http://https://")),
        ("www.example.com/x", "https://www.example.com/x"),
        ("someone@example.com", "mailto:someone@example.com"),
        ("malto:a@b.org", "mailto:a@b.org"),
        ("img\\a.png?x=\\", "img/a.png?x=\\"),
        ("../../a.html", "/a.html"),
        ("/../a.html", "/a.html"),
        *(
            (raw, None)
            for raw in ("file:///home/a", "C:\\a.doc", "http://localhost:8000/", "//127.0.0.1/", "http://[::1]/")
        ),
    ],
)
def test_suspicious(raw, suggestion):
    assert suspicion(raw).suggestion == suggestion


@pytest.mark.parametrize(
    "raw",
    """../a.html a/../../b logo@2x.png /@user a@b.html mailto:a@b.org tel:123 ftp://a.org/ sftp://a.org/ irc://a.org
       http://a.org/ https://a.org/?to=http://b.org https://web.archive.org/web/1/http://a.org/ www.html ?q=a\\b
       #a\\b http.html https/index.html https://localhost.example.org/ news:comp.lang.c man:ls(1) maps:q=a
       http://http.cat/ https://https.example.org/ ..a/b""".split(),  # noqa: SIM905
)
def test_innocent(raw):
    assert suspicion(raw) is None


def test_httpAssetOnHTTPSPage():
    assert suspicion("http://cdn.test/a.js", "script").suggestion == "https://cdn.test/a.js"
    assert suspicion("http://cdn.test/a.js", "script", HOME) is None


def test_localSiteMayLinkToItsNeighbours():
    assert suspicion("http://127.0.0.2:81/", page="http://127.0.0.1:80/") is None
    assert suspicion("http://localhost:81/", page="http://localhost:80/") is None


def test_suspiciousLinkIsStillRequestedAndBrokenOutranksIt():
    report = checked({"/": anchors("a", "../a", "me@example.org", "file:///x"), "/a": ""})
    assert verdicts(report) == {"/me@example.org": "broken", "/a": "suspicious", "file:///x": "suspicious"}
    assert finding(report, "/me@example.org").suggestion == "mailto:me@example.org"
    assert [referrer.raw for referrer in finding(report, "/a").referrers] == ["../a"]


HOMEPAGE = "<title>Shop</title>" + anchors("/real", "/index.html", "/docs/gone#x") + "<img src=/gone.png>"
REAL = {"/": HOMEPAGE, "/index.html": HOMEPAGE, "/real": "<title>Shop</title><p>Kettles and pans"}


@pytest.mark.parametrize("store", [None, "site.db"])
@pytest.mark.parametrize(
    "missing",
    [
        "<title>Shop</title><p>Nothing here",
        lambda visit: f"<title>Shop</title><p>We have nothing at {visit.url} (request 7f{len(visit.url)})",
        lambda visit: f"<title>Page not found</title><p>Try {'kettles' if 'gone' in visit.url else 'pans'}",
        Answer.redirect("/", 302),
        HOMEPAGE,
    ],
)
def test_soft404(missing, store):
    report = checked({**REAL, "*": missing}, store=store)
    assert verdicts(report) == {"/docs/gone": "soft-404", "/gone.png": "soft-404"}
    assert report.failures == []


def test_pageAboutMissingPagesIsNoSoft404():
    assert checked({"/": anchors("help"), "/help": "<title>404 Not Found, explained</title>"}).findings == []


def test_otherSiteIsProbedOnlyOnSuspicion():
    pages = {"/": anchors(AWAY + "old", "http://calm.test/a"), AWAY: "home", "http://calm.test/a": "a"}
    report = checked(
        {**pages, "*": lambda visit: Answer.redirect("/", 302) if AWAY in visit.url else Answer(status=404)}
    )
    assert verdicts(report) == {AWAY + "old": "soft-404"}
    assert [url for url in report.web.requested if "calm" in url] == ["http://calm.test/a"]


def wiki(missing):
    """It names its pages in the query, and shows the reader's trail and the page's name on each."""

    def answer(visit):
        if "/wiki" not in visit.url:
            return Answer(status=404)
        name = visit.url.partition("=")[2] or "start"
        trail.append(name)
        content = f"<h1>On {name}s</h1><p>All about {name}s" if name in ("start", "kettle", "pan", "pot") else missing
        return f"<title>{name} [Wiki]</title><nav>{' '.join(trail[-2:])}</nav><main>{content}</main>"

    trail = []
    return {"/": anchors(*(f"wiki?id={name}" for name in ("kettle", "pan", "pot", "wok"))), "*": answer}


@pytest.mark.parametrize("store", [None, "site.db"])
@pytest.mark.parametrize("missing", ["<h1>This topic does not exist yet</h1>", "<h1>Tätä sivua ei ole</h1>"])
def test_soft404WhoseNameIsInTheQuery(missing, store):
    report = checked(wiki(missing), store=store)
    assert verdicts(report) == {"/wiki?id=wok": "soft-404"}
    assert report.web.requested.count(HOME + "wiki?id=pan") == 1


def test_valueThatIsTheDefaultIsNoSoft404():
    def shop(visit):
        order = {"price": "pan kettle", "age": "kettle wok"}.get(visit.url.partition("=")[2], "kettle pan pot")
        return f"<title>Shop</title><p>{order}" if "/shop" in visit.url else Answer(status=404)

    assert checked({"/": anchors("shop?sort=name", "shop?sort=price", "shop?sort=age"), "*": shop}).findings == []


@pytest.mark.parametrize(
    "raw", ["mailto:", "mailto:me", "mailto:me@", "mailto:a@b..org", "mailto://a@b.org", "tel:", "tel:call us", "tel:+"]
)
def test_malformedAddressIsBroken(raw):
    assert [each.verdict for each in checked({"/": anchors(raw)}).findings] == ["broken"]


@pytest.mark.parametrize(
    "raw",
    [
        *("mailto:?subject=Look", "mailto:a@b.org,%20c+d@é.fr?cc=x", "MAILTO:root@localhost", "mailto:A%20<a%40b.org>"),
        *(
            "tel:+1-201-555-0123",
            "tel:(020) 7946 0000",
            "tel:7042;phone-context=a.org",
            "tel:1-800-FLOWERS",
            "tel:*21%23",
        ),
    ],
)
def test_wellFormedAddress(raw):
    assert suspicion(raw) is None


def test_pageInPlaceOfAnImageOrAScript():
    home = "<img src=album><a href=album>x</a><script src=app></script><img src=mislabelled><svg><use href=app#i />"
    report = checked({"/": home, "/album": "<title>Album</title>", "/app": "<p>Sign in", "/mislabelled": "GIF89a"})
    assert verdicts(report) == {"/album": "suspicious", "/app": "suspicious"}
    assert [len(each.referrers) for each in report.findings] == [1, 1]


def test_linkForMachinesIsReportedOnlyIfItIsMissing():
    head = f"<link rel=shortlink href={AWAY}1><link rel=pingback href={AWAY}rpc><link rel=webmention href={AWAY}gone>"
    pages = {AWAY + "1": Answer.redirect(HOME), AWAY + "rpc": Answer(status=405)}
    assert verdicts(checked({"/": head} | pages)) == {AWAY + "gone": "broken"}
    assert len(finding(checked({"/": head + anchors(AWAY + "1")} | pages), AWAY + "1").referrers) == 1


def test_emailLinkThatAScriptDecodes():
    assert checked({"/": anchors("/cdn-cgi/l/email-protection#5a3b", "/cdn-cgi/l/email-protection")}).findings == []


def test_lazyImagesAreChecked():
    home = """<img src="data:," data-src=a.png data-srcset="b.png 2x"><picture><source data-srcset=c.png></picture>
              <img data-src="{{ photo }}.png"><img data-src=holder.js/300x200><img data-lazy=true>"""
    assert list(verdicts(checked({"/": home}))) == ["/a.png", "/b.png", "/c.png"]


def test_trapIsOnlySampled():
    def calendar(visit):
        return anchors(f"/day/{int(visit.url.rpartition('/')[2]) + 1}") if "/day/" in visit.url else Answer(status=404)

    report = checked({"/": anchors("day/1"), "*": calendar})
    assert (report.complete, report.isFinished, report.unchecked) == (False, True, {})
    (group,) = report.asJSON()["unvisited"]
    assert group["example"].startswith(HOME + "day/") and report.asJSON()["sampled"] == {group["group"]: group["count"]}
    assert "Not visited: 1 URL" in report.render() and "partial" not in report.render()


def test_aTrapBehindAPageThatComesBackEnds(monkeypatch):
    monkeypatch.setattr("walker.linkcheck.followup._MOST_DOCUMENTS", 20)
    days = {f"/day/{number}": anchors(str(number + 1)) for number in range(100)}
    report = checked({"/": anchors("late"), "/late": inTurn(GONE, anchors("day/1"))} | days)
    assert not report.isFinished and 20 < len(report.web.requested) < 30


@pytest.mark.parametrize("allowed", [[], ["."]])
def test_noProbeIsMadeFromAnActionsURL(allowed):
    actions = ["run?action=delete&id=1", "run?action=delete&id=2", "run?do=purge", "posts/7/delete"]
    pages = {"/": anchors(*actions), "*": lambda visit: GONE if visit.url.endswith(".txt") else "<title>Sorry</title>"}
    requested = checked(pages, settings={"allowActions": allowed}).web.requested
    assert {url for url in requested if "/run" in url or "/posts" in url} <= {HOME + each for each in actions}
    assert not allowed or HOME + actions[0] in requested


def test_aViewOfAPageAddsNoFinding():
    page = "<title>Kettles</title><p>All about kettles." + anchors("gone", "/list?sort=price")
    pages = {"/": anchors("list"), "/list": page, "/list?sort=price": page + "<script src=sort.js></script>"}
    report = checked(pages, store="site.db")
    assert [(each.url, [referrer.page for referrer in each.referrers]) for each in report.findings] == [
        (HOME + "gone", [HOME + "list"])
    ]
    assert "Left out: 1 finding only on views of other pages." in report.render()
