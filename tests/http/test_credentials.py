"""A credential goes only to the origins for which it was given, and no echo of it is saved."""

import gzip
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

import pytest
from twisted.logger import globalLogPublisher
from zope.interface import implementer

from tests.support.crawling import crawl, onReactor
from tests.support.servers import anchors, redirect, reply
from walker import CrawlFile, Settings, WalkerSender
from walker.cli.main import main
from walker.errors import UsageError
from walker.interfaces import IDownloadEndHook, ILifecycle

TOKEN = "made-up/token+5f1c9a"
GIVEN = {"auth": "reader:made-up-pw", "headers": {"X-Api-Key": TOKEN, "Accept-Language": "de"}}


@implementer(ILifecycle, IDownloadEndHook)
class AddsTarget:
    def __init__(self, url):
        self.url = url

    def open(self, sender):
        self.sender = sender

    def close(self):
        pass

    def notifyDownloadEnd(self, page):
        self.sender.addTargets([self.url])


def headersSeenBy(site):
    """Those of the given headers that came with every request. No other came with any."""
    names = {"authorization", "x-api-key", "accept-language"}
    (seen,) = {frozenset(names & {name.lower() for name in hit.headers}) for hit in site.hits}
    return seen


def test_aTargetThatIsAddedLaterGetsNoCredential(serve):
    first, other = serve({"/": "a"}), serve({"/": "b"})
    crawl(first.url, plugins=[AddsTarget(other.url)], **GIVEN)
    assert headersSeenBy(first) == {"authorization", "x-api-key", "accept-language"}
    assert headersSeenBy(other) == {"accept-language"}


def test_anAddedTargetGetsOnlyItsOwnPassword(serve):
    first, other = serve({"/": "a"}), serve({"/": "b"})
    crawl(first.url, plugins=[AddsTarget(other.url.replace("//", "//guest:own@"))], **GIVEN)
    assert headersSeenBy(other) == {"authorization", "accept-language"}
    assert other.hit("/").headers["authorization"] == "Basic " + b64encode(b"guest:own").decode()


def test_theSettingsMayNameTheOrigins(serve):
    named = serve({"/": "b"})
    first = serve({"/": redirect(named.url)})
    crawl(first.url, credentialOrigins=[named.url + "any/page"], **GIVEN)
    assert headersSeenBy(first) == {"accept-language"}
    assert headersSeenBy(named) == {"authorization", "x-api-key", "accept-language"}
    with pytest.raises(UsageError, match="credentialOrigins takes http and https origins"):
        Settings(credentialOrigins=["example.org"])


def test_theUserIsToldWhenATargetRedirectsAwayFromItsCredentials(serve):
    twin, events = serve({"/": "b"}), []
    globalLogPublisher.addObserver(events.append)
    try:
        crawl(serve({"/": redirect(twin.url)}).url, **GIVEN)
    finally:
        globalLogPublisher.removeObserver(events.append)
    assert headersSeenBy(twin) == {"accept-language"}
    assert [event["origin"] for event in events if "not sent --auth" in event["log_format"]] == [twin.origin]


def test_aServiceWithNoTargetGivesThemToTheFirstThatAreAdded(serve):
    sites = [serve({"/": "a"}) for _ in range(3)]

    async def run(reactor):
        sender = WalkerSender(reactor, settings=GIVEN)
        sender.startService()
        await sender.whenExhausted()
        sender.addTargets([sites[0].url, sites[1].url])
        await sender.whenExhausted()
        await sender.addTarget(sites[2].url)
        await sender.stopService()

    onReactor(run)
    assert ["authorization" in headersSeenBy(site) for site in sites] == [True, True, False]


def test_aResumedStoreKeepsThemFromItsAddedTargets(serve):
    first, other = serve({"/": anchors("/a", "/b"), "*": "a"}), serve({"/": anchors("/c"), "*": "b"})
    crawl(first.url, plugins=[AddsTarget(other.url)], frontier=CrawlFile("site.db"), maxPages=1, **GIVEN)
    onReactor(lambda reactor: WalkerSender(reactor, settings=GIVEN, frontier=CrawlFile("site.db")).run())
    assert sorted(first.paths) == ["/", "/a", "/b"]
    assert "authorization" in headersSeenBy(first)
    assert other.paths == ["/", "/c"]
    assert not any("authorization" in hit.headers for hit in other.hits)


@pytest.mark.parametrize(
    ("name", "signsIn"),
    [("Accept-Language", False), ("user-agent", False), ("Cookie", True), ("Authorization", True), ("X-Mine", True)],
)
def test_aHeaderIsACredentialOnlyIfItCanBeOne(name, signsIn):
    assert Settings(headers={name: "x"}).signsIn == signsIn


def test_noEchoIsSavedAndItsLinksStillWork(serve):
    session, escaped = "k3j4h5g6f7d8s9a0q1w2", quote(TOKEN, safe="")
    other = serve({"*": "elsewhere"})
    body = f"<title>{TOKEN}</title>" + anchors(f"/a?k={escaped}", f"/b?s={session}", f"{other.url}?k={escaped}")
    home = reply(
        gzip.compress(body.encode()),
        Content_Encoding="gzip",
        Set_Cookie=f"id={session}; HttpOnly",
        X_Seen=TOKEN,
        Authorization="Bearer a-renewed-one",
    )
    site = serve({"/": home, f"/a?k={escaped}": redirect(f"/c?k={escaped}"), "*": "a page"})
    outputs = ["--store", "s.db", "--warc", "w.warc", "--output", "o.jsonl", "--fields", "headers,links,text"]
    assert main(["crawl", site.url, "--scope", "any", "--header", f"Authorization: Bearer {TOKEN}", *outputs]) == 0
    assert sorted(site.paths) == ["/", f"/a?k={escaped}", f"/b?s={session}", f"/c?k={escaped}"]
    assert other.paths[0].startswith("/?k=hidden-")
    assert b"<title>hidden-" in Path("w.warc").read_bytes()
    for name in ("s.db", "w.warc", "o.jsonl"):
        saved = Path(name).read_bytes().decode("latin-1")
        assert [secret for secret in (TOKEN, escaped, session, "a-renewed-one") if secret in saved] == []


@pytest.mark.parametrize(("password", "shown"), [("made-up & 7", "hidden"), ("password", "password")])
def test_aPasswordIsHiddenUnlessItIsAPlainWord(serve, password, shown):
    site = serve({"/": lambda hit: f"<title>{password.replace('&', '&amp;')}, {hit.headers['authorization']}</title>"})
    assert crawl(site.url, auth=f"reader:{password}").records["/"]["title"] == f"{shown}, Basic hidden"


def test_aValueThatIsNoSecretStaysInThePage(serve):
    site = serve({"/": reply("<title>acme-corp-eu en-GB-oxford</title>", Set_Cookie="lang=en-GB-oxford; HttpOnly")})
    assert crawl(site.url, headers={"X-Tenant": "acme-corp-eu"}).records["/"]["title"] == "acme-corp-eu en-GB-oxford"


def test_aBodyThatWaitsOnDiskIsRedactedToo(serve):
    site = serve({"/": reply("x" * 5_000_000 + TOKEN, type="text/plain")})
    assert crawl(site.url, **GIVEN).results["/"].page.body[-20:].startswith(b"xhidden-")
