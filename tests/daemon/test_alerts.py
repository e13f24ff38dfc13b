"""Alerts: their payloads against what each service's documentation asks, and their delivery."""

import json
import re

import pytest

from tests.support.crawling import onReactor
from tests.support.processes import waitFor
from tests.support.servers import anchors, reply
from walker import Settings
from walker.daemon import alerts

CRAWL = {"urls": ["https://site.test/"], "state": "finished", "error": None}
BROKEN = ["https://site.test/gone", "```@everyone <users/all> [a](b)", *(f"https://site.test/{'x' * 500}",) * 2000]


@pytest.fixture
def posted(serve):
    def post(path, **crawl):
        site, summary = (
            serve({"*": reply(status=204)}),
            alerts.summaryOf(CRAWL | crawl, alerts.Changes({"broken": BROKEN})),
        )
        onReactor(lambda reactor: alerts.post(reactor, site.origin + path, summary, Settings(), 1))
        (hit,) = site.hits
        return json.loads(hit.body)

    return post


def test_discordGetsContentOfUpTo2000CharactersThatMentionsNobody(posted):
    payload = posted("/api/webhooks/123/token?thread_id=4")
    assert payload == {"content": payload["content"], "allowed_mentions": {"parse": []}}
    assert (len(payload["content"]) <= 2000, payload["content"].count("`")) == (True, 6)
    assert "newly broken" in payload["content"] and BROKEN[0] in payload["content"]


@pytest.mark.parametrize(
    "path", ["/workflows/1f/triggers/manual/paths/invoke?sig=x", "/webhookb2/a@b/IncomingWebhook/c"]
)
def test_teamsGetsAMessageWithAnAdaptiveCard(posted, path):
    payload = posted(path)
    (attachment,) = payload["attachments"]
    card = attachment["content"]
    assert (payload["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert (card["type"], card["version"], len(json.dumps(payload)) < 28_000) == ("AdaptiveCard", "1.2", True)
    assert card["body"][1]["inlines"] == [{"type": "TextRun", "text": "Broken: " + BROKEN[0]}]


def test_googleChatGetsNoFieldThatItDoesNotKnow(posted):
    payload = posted("/v1/spaces/AAAA/messages?key=k")
    assert (list(payload), "<" in payload["text"]) == (["text"], False)


@pytest.mark.parametrize("path", ["/services/T0/B0/token", "/api/webhooks/123/token/slack", "/hook"])
def test_anyOtherGetsTheSummary(posted, path):
    assert posted(path).keys() >= {"text", "broken", "counts"}


@pytest.mark.parametrize(
    ("path", "field"), [("/hooks/a", "text"), ("/api/webhooks/1/a", "content"), ("/v1/spaces/A/messages", "text")]
)
@pytest.mark.parametrize("error", [None, "it said ```\n@channel [x](y)\x1b"])
def test_whatASiteWroteIsOnlyEverCode(posted, path, field, error):
    headline, quoted, rest = posted(path, error=error)[field].split("```")
    assert re.fullmatch(r"The crawl of https://site\.test/ [\w ,:]+\n", headline)
    assert ("@everyone" in quoted, "@channel" in quoted, "\x1b" in quoted, rest) == (True, bool(error), False, "")


@pytest.mark.parametrize(("status", "isKept"), [(404, True), (400, False)])
def test_anAlertWaitsForAWebhookThatWorks(shared, serve, status, isKept):
    site, hook = serve({"/": anchors("/gone")}), serve({"/wrong": reply(status=status), "/right": "thanks"})
    id = shared.start(site.url, notify=hook.url + "wrong")
    waitFor(lambda: shared.crawl(id)["webhook"]["last"])
    assert shared.crawl(id)["webhook"]["unsent"] == isKept
    shared.request("PATCH", f"/api/crawls/{id}", {"options": {"notify": hook.url + "right"}})
    waitFor(lambda: not shared.crawl(id)["webhook"]["unsent"])
    assert [json.loads(hit.body)["broken"] for hit in hook.hits[1:]] == [[site.url + "gone"]] * isKept
