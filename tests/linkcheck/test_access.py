"""A check or an audit that did not see the site does not pass, and a baseline keeps what a run could not see."""

import pytest

from tests.linkcheck.support import AWAY, GONE, checked, typed, verdicts
from tests.support.crawling import HOME, webOf
from tests.support.servers import anchors
from walker import Baseline, Settings, audit
from walker.auditing.running import Audit
from walker.linkcheck.running import Check
from walker.testing import Answer, resultOf

FORM = "<form method=post><input name=user><input type=password name=password></form>"
SIGN_IN = f"<title>Anmeldung</title><h1>Anmeldung</h1>{FORM}" + anchors("/forgot", "/privacy")
TO_SIGN_IN = Answer.redirect("/anmelden?weiter=1", 302)
SSO = AWAY + "oauth2/authorize?client=1"
COOKIES = {"headers": {"Cookie": "session=1"}}
OPEN = {"/": anchors("a", "b", "c"), "/anmelden?weiter=1": SIGN_IN, SSO: "<p>Your e-mail address?"}
OPEN |= {f"/{name}": f"<title>{name}</title><p>All about {name}" for name in ("a", "b", "c", "forgot", "privacy")}
INNER = ("/a", "/b", "/c")
DEEP = [f"/deep{number}" for number in range(6)]


def audited(pages, settings):
    web = webOf(pages)
    return resultOf(audit(web.clock, HOME, collector=web, settings=Settings(**settings)), web.clock)


def both(changes, settings=None):
    return checked(OPEN | changes, settings=settings), audited(OPEN | changes, settings or {})


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({"/": TO_SIGN_IN}, {}),
        ({"/": SIGN_IN}, {}),
        ({"/": Answer.redirect(SSO, 302)}, {}),
        (dict.fromkeys(INNER, TO_SIGN_IN), {}),
        (dict.fromkeys(INNER, SIGN_IN), {}),
        (dict.fromkeys(INNER, Answer.redirect(SSO, 302)), {}),
        (dict.fromkeys(INNER, Answer(status=401)), {}),
        (dict.fromkeys(INNER, Answer(status=403)), {}),
        (dict.fromkeys(INNER, Answer.redirect("/denied", 302)) | {"/denied": Answer(status=403)}, {}),
        ({"/a": anchors(*DEEP)} | dict.fromkeys(DEEP, Answer(status=403)), {}),
        ({"/a": TO_SIGN_IN}, COOKIES),
        ({"/": "<h1>Sign in to Acme</h1><form><input type=email name=address></form>"}, {}),
        ({"/": "<title>Log in | Acme</title>" + anchors(SSO)}, {}),
        (dict.fromkeys(INNER, "<h1>Your session has expired.</h1>"), {}),
    ],
)
def test_aRunThatWasKeptOutIsPartial(changes, settings):
    check, audit = both(changes, settings)
    assert (check.isFinished, check.needsSignIn, audit.isFinished) == (False, True, False)
    assert "The site kept walker out" in check.render() and "The site kept walker out" in audit.render()


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({"/a": TO_SIGN_IN}, {}),
        ({"/a": Answer(status=403)}, COOKIES),
        ({"/a": SIGN_IN}, COOKIES),
        ({"/": "<h1>Sign in with passkeys</h1>" + OPEN["/"]}, COOKIES),
        ({"/": "<p>One page is all there is."}, {}),
        ({"/": anchors(SSO)}, COOKIES),
        ({"/a": anchors("signin"), "/signin": TO_SIGN_IN}, COOKIES),
        ({url: f"<h1>Page {url}</h1>{FORM}{OPEN[url]}" for url in ("/", *INNER)}, COOKIES),
        ({"/": FORM + anchors(*INNER, *DEEP)} | dict.fromkeys(DEEP, "<p>Open"), {}),
        ({"/": f"<aside>{FORM}</aside>" + OPEN["/"]}, {}),
        ({"/": f"{FORM}<p>{'Much to read. ' * 50}" + OPEN["/"]}, {}),
        ({"/a": anchors(*(f"{url}?reply" for url in DEEP))} | {f"{url}?reply": TO_SIGN_IN for url in DEEP}, {}),
    ],
)
def test_aPrivateCornerOrASignInBoxLeavesItComplete(changes, settings):
    assert [report.complete for report in both(changes, settings)] == [True, True]


@pytest.mark.parametrize(
    "changes", [{"/": "<script>location = '/login'</script>"}, dict.fromkeys(INNER, Answer.redirect("/", 302))]
)
def test_aSessionThatGetsNoFurtherThanTheStartPageMakesItPartial(changes):
    for report in both(changes, COOKIES):
        assert (report.isFinished, "The session may have expired" in report.render()) == (False, True)


def test_aPrivatePartCanBeIgnored():
    assert checked(OPEN | dict.fromkeys(INNER[:2], Answer(status=403)), ignore="/[ab]$").complete


def test_robotsTxtThatAllowsOnlyTheStartPageMakesItPartial():
    for report in both({"/robots.txt": typed("User-agent: *\nAllow: /$\nDisallow: /", "text/plain")}):
        assert not report.isFinished and "--ignore-robots" in report.render()


def test_aSignInPageIsNotJudgedInPlaceOfThePageBehindIt():
    check, audit = both({"/": anchors("a#intro", "b", "c"), "/a": SIGN_IN, "/b": SIGN_IN})
    assert (verdicts(check), check.unchecked) == ({}, {"pages behind a sign-in": 2})
    assert not {issue.url for issue in audit.issues} & {HOME + "a", HOME + "b"}


def unseen(kind, pages, known, **options):
    web = webOf(pages)
    inspection = kind([HOME], {name.replace("_", "-"): value for name, value in options.items()})
    try:
        resultOf(inspection.makeSender(web.clock, collector=web).run(), web.clock)
        assert inspection.report(known).isFinished
    finally:
        inspection.close()
    return inspection.unseen


@pytest.mark.parametrize(
    ("entry", "changes", "options", "isKept"),
    [
        (("/a", "/gone"), {}, {}, False),
        (("/a", "/gone"), {"/a": GONE}, {}, False),
        (("/a", "/gone"), {"/b": anchors("gone")}, {}, False),
        (("/a", "/b#x"), {"/a": anchors("b#x"), "/b": "<p id=x>"}, {}, False),
        (("/deleted", "/gone"), {}, {}, False),
        (("/a", "/gone"), {"/a": Answer(status=403)}, {}, True),
        (("/a", "/gone"), {"/a": Answer(status=500)}, {}, True),
        (("/a", "/gone"), {"/a": TO_SIGN_IN}, {}, True),
        (("/a", "/gone"), {}, {"exclude": ["/a"]}, True),
        (("/a", "/gone"), {}, {"ignore": ["gone"]}, True),
        (("/a", "/gone"), {}, {"no_links": True}, True),
        (("/a", "/gone"), {"/robots.txt": typed("User-agent: *\nDisallow: /a", "text/plain")}, {}, True),
        (("/a", "/gone"), {"/": "<p>Back soon"}, {}, True),
        (("/a", "/gone"), {"/": anchors("b", "login"), "/login": SIGN_IN}, {"header": [("Cookie", "s=1")]}, True),
        (("/behind", "/gone"), {"/a": Answer(status=403)}, {}, True),
        (("/behind", "/gone"), {"/a": Answer(status=500)}, {}, True),
        (
            ("/behind", "/gone"),
            {"/a": "<meta name=robots content=nofollow>" + anchors("behind"), "/behind": ""},
            {},
            True,
        ),
        (("/a", AWAY + "gone"), {"/a": anchors(AWAY + "gone")}, {"no_external": True}, True),
        (("/a", AWAY + "gone"), {"/a": anchors(AWAY + "gone"), AWAY + "gone": Answer(error="timeout")}, {}, True),
        (("/s.css", "/i.png"), {"/a": "<link rel=stylesheet href=s.css>", "/s.css": Answer(status=403)}, {}, True),
        (("/s.css", "/i.png"), {"/a": "<link rel=stylesheet href=s.css>", "/s.css": typed("", "text/css")}, {}, False),
    ],
)
def test_aChecksBaselineLosesAnEntryOnlyOnEvidence(entry, changes, options, isKept):
    assert unseen(Check, OPEN | changes, Baseline(frozenset({entry})), **options) == ({entry} if isKept else set())


@pytest.mark.parametrize(
    ("entry", "changes", "options", "isKept"),
    [
        (("/a", "title-missing"), {}, {}, False),
        (("/deleted", "title-missing"), {}, {}, False),
        (("/a", "title-missing"), {"/a": Answer(status=403)}, {}, True),
        (("/a", "title-missing"), {}, {"skip_rule": ["title-missing"]}, True),
        (("/a", "title-missing"), {}, {"ignore": ["/a"]}, True),
        (("/a", "title-duplicate"), {"/b": TO_SIGN_IN}, {}, True),
        (("/a", "noindex-in-sitemap"), {}, {"sitemaps": False}, True),
        (("/a", "canonical-broken"), {"/a": f"<link rel=canonical href={AWAY}>"}, {"no_external": True}, True),
    ],
)
def test_anAuditsBaselineLosesAnEntryOnlyOnEvidence(entry, changes, options, isKept):
    known = Baseline(issues=frozenset({entry}))
    assert unseen(Audit, OPEN | changes, known, **options) == ({entry} if isKept else set())
