from base64 import b64encode
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from tests.support.crawling import crawl
from tests.support.processes import walker
from tests.support.servers import anchors, redirect, reply
from walker.errors import AbortCrawl, UsageError
from walker.http.cookies import MAX_COOKIES, MAX_COOKIES_A_DOMAIN, CookieJar, parseDate

FORM = """<form action=/search><input name=q></form><form method=POST action=/session>
<input type=hidden name=csrf value="t&amp;1"><input name=user><input type=password name=pw><input type=checkbox name=no>
<select name=lang><option>en<option selected value=fr>French</select><button name=go value=1></button><button name=b>"""


def jarWith(*cookies, url="https://www.shop.co.uk/a/b"):
    jar = CookieJar(lambda: 1e9)
    for cookie in cookies:
        jar.receive(url, cookie)
    return jar


@pytest.mark.parametrize(
    ("cookie", "url", "isSent"),
    [
        ("k=v", "https://www.shop.co.uk/a/c", True),
        ("k=v", "https://www.shop.co.uk/ab", False),
        ("k=v; path=/", "https://sub.www.shop.co.uk/", False),
        ("k=v; Path=/; Domain=.Shop.co.uk", "http://other.shop.co.uk/", True),
        ("k=v; Path=/; Domain=.co.uk", "https://www.shop.co.uk/", False),
        ("k=v; Path=/; Domain=other.co.uk", "https://other.co.uk/", False),
        ("k=v; Secure", "http://www.shop.co.uk/a", False),
        ("k=v; Max-Age=0; Expires=Fri, 01 Jan 2100 00:00:00 GMT", "https://www.shop.co.uk/a", False),
        ("k=v; Expires=Thu, 01-Jan-1970 00:00:01 GMT", "https://www.shop.co.uk/a", False),
        ("k=v; Max-Age=0; Max-Age=soon", "https://www.shop.co.uk/a", False),
        ("k=v; Max-Age=-" + "9" * 30, "https://www.shop.co.uk/a", False),
        ("k=v; Expires=Sun Nov  6 08:49:37 1994; Expires=never", "https://www.shop.co.uk/a", False),
        ("k=v; Path=/; Domain=shop.co.uk; Domain=", "https://shop.co.uk/", True),
        ("k=v; Expires=whenever", "https://www.shop.co.uk/a", True),
    ],
)
def test_whereACookieGoes(cookie, url, isSent):
    assert jarWith(cookie).headerFor(url) == ("k=v" if isSent else "")


@pytest.mark.parametrize(
    ("date", "seconds"),
    [
        ("Thu, 01-Jan-70 00:00:01 GMT", 1),
        ("Thu Jan  1 0:1:0 1970", 60),
        ("Thu, 01 Jan 2015 00:00:00 GMT+0900 (JST)", 1420070400),
        ("Thursday, 01-JANUARY-15 00:00:00", 1420070400),
        ("Mon, 01 Jan 1601 00:00:00 GMT", -11644473600),
        ("Mon, 01 Jan 1600 00:00:00 GMT", None),
        ("30 Feb 2015 00:00:00", None),
        ("01 Jan 2015", None),
    ],
)
def test_cookieDates(date, seconds):
    assert parseDate(date) == seconds


@pytest.mark.parametrize("host", ["localhost:8000", "app.localhost", "127.0.0.2", "[::1]"])
def test_loopbackCountsAsSecure(host):
    assert jarWith("k=v; Secure", url=f"http://{host}/").headerFor(f"http://{host}/") == "k=v"


def test_cookiesAreSentByPathAndThenByAge():
    jar = jarWith("a=1; Path=/; Domain=shop.co.uk", "b=1; Path=/", "c=1; Path=/a", "a=2; Path=/; Domain=shop.co.uk")
    assert jar.headerFor("https://www.shop.co.uk/a") == "c=1; a=2; b=1"


def test_theExpiredAreEvictedFirstAndThenTheUnused():
    now = [0]
    jar, home = CookieJar(lambda: now[0]), "https://site.test/"
    jar.receive(home, "session=1")
    for number in range(MAX_COOKIES_A_DOMAIN - 2):
        jar.receive(home, f"k=v; Path=/{number}")
    jar.receive(home, "brief=1; Max-Age=5")
    assert jar.headerFor(home) == "session=1; brief=1"
    now[0] = 10
    jar.receive(home, "k=v; Path=/one")
    jar.receive(home, "k=v; Path=/two")
    assert [jar.headerFor(home + path) for path in "01"] == ["session=1", "k=v; session=1"]


def test_aFloodFromOtherSitesSparesTheOneInUse():
    jar = jarWith("session=1", url="https://site.test/")
    for number in range(MAX_COOKIES + 1):
        jar.receive(f"https://h{number}.test/", "k=v")
        assert number % 1000 or jar.headerFor("https://site.test/")
    assert [jar.headerFor(f"https://{name}.test/") for name in ("site", "h0", "h9")] == ["session=1", "", "k=v"]


def test_theJarIsBounded():
    jar = jarWith(*(f"k{number}=v" for number in range(1000)), "huge=" + "v" * 5000)
    assert (
        jar.headerFor("https://www.shop.co.uk/a").split("; ")
        == [f"k{n}=v" for n in range(1000)][-MAX_COOKIES_A_DOMAIN:]
    )


def test_aCookieThatIsNotASCIIComesBackAsItWent(serve):
    site = serve({"/": reply(anchors("x"), Set_Cookie=["a=caf\xe9", "b=2"]), "/x": ""})
    crawl(site.url)
    assert site.hit("/x").headers["cookie"] == "a=caf\xe9; b=2"


@pytest.mark.parametrize(
    ("choice", "cookie", "isKept"),
    [
        ("lang=de", "locale=de_DE", False),
        ("currency=eur", "currency=EUR; Path=/", False),
        ("save=1&order=date", "view=n%3D20%2Corder%3Ddate", False),
        ("over18=1", "over18=1", True),
        ("page=2", "session=2|1:0|abc", True),
        ("invite=0123456789abcdef01", "invite=0123456789abcdef01", True),
    ],
)
def test_aChoiceThatOneLinkMakesDoesNotChangeOtherPages(serve, choice, cookie, isKept):
    routes = {
        "/": anchors(f"/a?{choice}"),
        f"/a?{choice}": reply("Chosen" + anchors("/b"), Set_Cookie=cookie),
        "/b": "",
    }
    linked, named = serve(routes), serve(routes)
    crawl(linked.url)
    crawl(f"{named.url}a?{choice}")
    assert ("cookie" in linked.hit("/b").headers, "cookie" in named.hit("/b").headers) == (isKept, True)


def test_aCookiesFile(serve):
    exits = ["/logout", "/?logout=1", "/w?title=Special:UserLogout", "/?a=1&sign_out"]
    site = serve({"/": anchors(*exits, "/x"), "*": ""})
    lines = ["# Netscape", "#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\ta\t1", "127.0.0.1\tFALSE\t/\tFALSE\t9\told\t2", ""]
    Path("cookies.txt").write_text("\r\n".join(lines), encoding="utf-16")
    crawl(site.url, cookies="cookies.txt")
    assert (site.hit("/").headers["cookie"], site.paths) == ("a=1", ["/", "/x"])

    Path("cookies.txt").write_text('[{"name": "a", "value": "secret"}]')
    with pytest.raises(UsageError, match="line 1: not in the Netscape"):
        crawl(site.url, cookies="cookies.txt")


def test_secretsGoOnlyToATargetsOwnOrigin(serve):
    other = serve({"*": ""})
    site = serve({"/": redirect(other.url)})
    crawl(site.url, auth="user:sécret", headers={"X-Key": "1"})
    for hit in site.hits:
        assert (hit.headers["authorization"], hit.headers["x-key"]) == (
            "Basic " + b64encode("user:sécret".encode()).decode(),
            "1",
        )
    assert other.paths == ["/"]
    assert not any({"authorization", "x-key"} & hit.headers.keys() for hit in other.hits)


def membersOnly(serve):
    def session(hit):
        isRight = dict(parse_qsl(hit.body.decode())).get("pw") == "pw-s3cret" and "pre=1" in hit.headers["cookie"]
        return redirect("/", 303, Set_Cookie="session=cookie-s3cret") if isRight else FORM

    def members(hit):
        if "session=cookie-s3cret" not in hit.headers.get("cookie", ""):
            return reply(status=403)
        return reply(anchors("/inside"), Set_Cookie="session=cookie-s3cret")

    return serve({"/login": reply(FORM, Set_Cookie="pre=1"), "/session": session, "*": members})


def test_loginSubmitsTheFormOnceAsABrowserWould(serve):
    site = membersOnly(serve)
    seen = crawl(site.url, login=site.origin + "/login", loginFields={"user": "é", "pw": "pw-s3cret"})
    assert {path: each["status"] for path, each in seen.records.items()} == {"/": 200, "/inside": 200}
    assert site.counts["/session"] == 1
    assert site.hit("/session").body == b"csrf=t%261&user=%C3%A9&pw=pw-s3cret&lang=fr&go=1"


def test_aFailedLoginStopsTheCrawl(serve):
    site = membersOnly(serve)
    with pytest.raises(AbortCrawl, match="asked for the password again"):
        crawl(site.url, login=site.origin + "/login", loginFields={"pw": "wrong"})
    assert "/" not in site.paths


def test_aLoginFormMayNotPostToAnotherSite(serve):
    other = serve({})
    site = serve({"/login": f"<form method=post action={other.url}><input type=password name=pw></form>"})
    with pytest.raises(AbortCrawl, match="another site"):
        crawl(site.url, login=site.origin + "/login", loginFields={"pw": "secret"})
    assert other.hits == []


def test_noSecretIsWrittenAnywhere(serve, tmp_path):
    site = membersOnly(serve)
    done = walker(
        *("crawl", site.url.replace("//", "//user:url-s3cret@"), "--header", "X-Key: ${KEY}", "--fields", "headers"),
        *("--login", site.origin + "/login", "--login-field", "pw=${PW}", "--store", "s.db", "--warc", "w.warc"),
        env={"KEY": "key-s3cret", "PW": "pw-s3cret"},
    )
    headers = site.hit("/inside").headers
    assert (headers["x-key"], headers["authorization"]) == (
        "key-s3cret",
        "Basic " + b64encode(b"user:url-s3cret").decode(),
    )
    written = (done.stdout + done.stderr).encode() + b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"s3cret" not in written
    assert headers["authorization"].split()[1].encode() not in written


def test_aPasswordIsNotTypedIntoAFormThatHasNoFieldForIt(serve):
    site = serve({"/login": "<form action=/search><input name=q></form>"})
    with pytest.raises(AbortCrawl, match="no form with any of the given fields"):
        crawl(site.url, login=site.origin + "/login", loginFields={"pw": "secret"})
    assert site.paths == ["/login"]
