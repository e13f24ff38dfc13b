"""Alerts: what webhooks, chat services and a mail server receive, and what happens when they fail."""

import email
import email.policy
import json
import re
import socket
import ssl
from pathlib import Path

import pytest
import trustme
from aiosmtpd.controller import Controller

from tests.support.crawling import onReactor
from tests.support.processes import waitFor
from tests.support.servers import anchors, reply
from walker import Settings
from walker.daemon import alerts, delivery

CRAWL = {"urls": ["https://site.test/"], "state": "finished", "error": None}
BROKEN = ["https://site.test/gone", "```@everyone <img src=x> [a](b)", *(f"https://site.test/{'x' * 500}",) * 2000]


def send(url, error=None, **settings):
    """Try once. Returns the try's error, and whether the alert is done with."""
    summary, errors = alerts.summaryOf(CRAWL | {"error": error}, alerts.Changes({"broken": BROKEN})), []
    isDone = onReactor(lambda reactor: delivery.post(reactor, url, summary, Settings(**settings), 1, errors.append))
    return errors[0], isDone


@pytest.fixture
def posted(serve):
    def post(path, error=None, scheme="http"):
        site = serve({"*": reply()})
        assert send(f"{scheme}://127.0.0.1:{site.port}{path}", error) == (None, True)
        (hit,) = site.hits
        assert scheme != "http" or hit.path == path
        return json.loads(hit.body)

    return post


@pytest.fixture
def mailbox():
    """An SMTP server that offers STARTTLS with a certificate from ca.pem."""

    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
            return "250 OK"

    authority, context, box = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Mailbox()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    box.address = f"127.0.0.1:{port}?from=walker@site.test&to=ops@site.test"
    server = Controller(box, "127.0.0.1", port, server_hostname="mail.test", tls_context=context)
    server.start()
    yield box
    server.stop()


def test_anEMailHasTheSitesWordsAsText(mailbox):
    assert send("mailtos://" + mailbox.address, caFile="ca.pem") == (None, True)
    ((recipients, message),) = mailbox
    assert recipients == ["ops@site.test"] and "2002 newly broken" in message["subject"]
    assert message.get_content_type() == "text/plain"
    assert BROKEN[0] in message.get_content() and "@everyone" in message.get_content()


@pytest.mark.slow
def test_anEMailIsNotSentToAServerThatIsNotTrusted(mailbox):
    error, isDone = send("mailtos://" + mailbox.address)
    assert (bool(error), isDone, mailbox) == (True, False, [])


@pytest.mark.slow
def test_publicOnlyHoldsForMailAndForServices(mailbox, serve):
    site = serve({"*": reply()})
    for url in ("mailto://" + mailbox.address, f"json://localhost:{site.port}", site.url + "api/webhooks/1/a"):
        assert "--public-only" in send(url, publicOnly=True)[0]
    assert (mailbox, site.connections) == ([], 0)


@pytest.mark.slow
def test_aServiceIsReachedThroughTheProxy(serve):
    proxy = serve({"*": reply()})
    assert send("json://chat.test/hook", proxy=proxy.origin) == (None, True)
    assert proxy.paths == ["http://chat.test/hook"]


@pytest.mark.slow
def test_aURLCannotSendAFile(serve):
    site, file = serve({"*": reply()}), Path("secret.json").absolute()
    file.write_text('{"content": "hunter2"}')
    error, _ = send(f"discord://1/token?template={file}", proxy=site.origin)
    assert (bool(error), site.connections) == (True, 0)


@pytest.mark.parametrize(("status", "isDone"), [(400, True), (302, False)])
@pytest.mark.slow
def test_aServicesStatusIsReported(serve, status, isDone):
    site = serve({"*": reply(status=status, Location="/elsewhere")})
    assert (send(f"json://127.0.0.1:{site.port}/a"), site.paths) == ((f"status {status}", isDone), ["/a"])


def test_discordGetsContentOfUpTo2000CharactersThatMentionsNobody(posted):
    content = posted("/api/webhooks/123/token?thread_id=4")["content"]
    assert (len(content) <= 2000, content.count("`"), "@everyone" in content) == (True, 6, False)
    assert "newly broken" in content and BROKEN[0] in content


@pytest.mark.parametrize(
    "path", ["/workflows/1f/triggers/manual/paths/invoke?sig=x", "/webhookb2/a@b/IncomingWebhook/c"]
)
@pytest.mark.slow
def test_teamsGetsAnAdaptiveCardWithNoLinkOfTheSitesMaking(posted, path):
    (attachment,) = posted(path)["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert r"\[a\]\(b\)" in attachment["content"]["body"][-1]["text"]


@pytest.mark.slow
def test_googleChatGetsNoFieldThatItDoesNotKnow(posted):
    payload = posted("/v1/spaces/AAAA/messages?key=k")
    assert (list(payload), "<" in payload["text"]) == (["text"], False)


@pytest.mark.parametrize("path", ["/services/T0/B0/token", "/api/webhooks/123/token/slack", "/hook"])
def test_anyOtherGetsTheSummary(posted, path):
    assert posted(path).keys() >= {"text", "broken", "counts"}


@pytest.mark.parametrize("scheme", ["http", "mmost"])
def test_whatASiteWroteIsOnlyEverCode(posted, scheme):
    headline, quoted, rest = posted("/token", "it said ```\n@channel [x](y)\x1b", scheme)["text"].split("```")
    assert re.fullmatch(r"The crawl of https://site\.test/ [\w ,:]+\s+", headline)
    assert ("everyone" in quoted, "channel" in quoted, "\x1b" in quoted, rest) == (True, True, False, "")


@pytest.mark.slow
def test_theDaemonMailsARunsSummaryAndHidesTheURL(shared, serve, mailbox):
    site = serve({"/": anchors("/gone")})
    id = shared.start(site.url, notify=f"mailto://{mailbox.address}&name=hunter2")
    waitFor(lambda: shared.crawl(id)["webhook"]["last"])
    assert f"Broken: {site.url}gone" in mailbox[0][1].get_body("plain").get_content()
    assert "hunter2" not in json.dumps(shared.crawl(id)) + shared.log.read_text()


@pytest.mark.parametrize(("status", "isKept"), [(404, True), (400, False)])
def test_anAlertWaitsForAWebhookThatWorks(shared, serve, status, isKept):
    site, hook = serve({"/": anchors("/gone")}), serve({"/wrong": reply(status=status), "/right": "thanks"})
    id = shared.start(site.url, notify=hook.url + "wrong")
    waitFor(lambda: shared.crawl(id)["webhook"]["last"])
    assert shared.crawl(id)["webhook"]["unsent"] == isKept
    shared.request("PATCH", f"/api/crawls/{id}", {"options": {"notify": hook.url + "right"}})
    waitFor(lambda: not shared.crawl(id)["webhook"]["unsent"])
    assert [json.loads(hit.body)["broken"] for hit in hook.hits[1:]] == [[site.url + "gone"]] * isKept
