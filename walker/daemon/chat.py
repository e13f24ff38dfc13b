"""A run's summary in the shape that a chat service's webhook takes. Each is known by the path of its URL."""

from __future__ import annotations

import re
from collections.abc import Mapping

from walker._util.jsontext import JSON
from walker.model import urls

_DISCORD = re.compile(r"/api(?:/v\d+)?/webhooks/\d+/[^/]+/?")
# A workflow's webhook, or that of an older connector.
_TEAMS = re.compile(r".*/workflows/[^/]+/triggers/.*|/webhookb2/.*")
_GOOGLE_CHAT = re.compile(r"/v1/spaces/[^/]+/messages")
_LONGEST = 1580  # with a link, within Discord's 2,000 characters. The others take more


def payloadFor(url: str, summary: Mapping[str, JSON]) -> JSON:
    """Slack and those like it show the summary's ``text``, and ignore the rest. These three would refuse it."""
    path = urls.pathOf(url)
    if _DISCORD.fullmatch(path):
        return {"content": _asCode(summary), "allowed_mentions": {"parse": []}}
    if _GOOGLE_CHAT.fullmatch(path):
        return {"text": _asCode(summary)}
    if _TEAMS.fullmatch(path):
        # A TextBlock would read Markdown, and a TextRun does not.
        body: JSON = [
            {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": each}]} for each in _linesOf(summary)
        ]
        card: JSON = {"type": "AdaptiveCard", "version": "1.2", "body": body}
        attachment: JSON = {
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": None,
            "content": card,
        }
        return {"type": "message", "attachments": [attachment]}
    return summary


def _linesOf(summary: Mapping[str, JSON]) -> list[str]:
    """As many of the text's lines as fit."""
    kept: list[str] = []
    for line in str(summary["text"]).split("\n"):
        if len("\n".join([*kept, line[: _LONGEST // 4]]).encode("utf-16", "replace")) <= 2 * _LONGEST:
            kept.append(line[: _LONGEST // 4])
    return kept


def _asCode(summary: Mapping[str, JSON]) -> str:
    """So that nothing that a site has written is taken for markup or a mention. The dashboard's link stays one."""
    link = str(summary.get("link") or "")
    text = "\n".join(line for line in _linesOf(summary) if line != link)
    return "```\n{}\n```\n{}".format(text.replace("`", "'"), link[: _LONGEST // 4]).rstrip()
