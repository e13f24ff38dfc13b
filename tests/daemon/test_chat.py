"""The payloads against what each service's documentation asks."""

import json

import pytest

from tests.support.crawling import onReactor
from tests.support.servers import reply
from walker import Settings
from walker.daemon import notify

CRAWL = {"urls": ["https://site.test/"], "state": "finished", "error": None}
BROKEN = ["https://site.test/gone", "```@everyone <users/all> [a](b)", *(f"https://site.test/{'x' * 500}",) * 2000]


@pytest.fixture
def posted(serve):
    def post(path):
        site, summary = serve({"*": reply(status=204)}), notify.summaryOf(CRAWL, notify.Changes({"broken": BROKEN}))
        onReactor(lambda reactor: notify.post(reactor, site.origin + path, summary, Settings(), 1))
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
