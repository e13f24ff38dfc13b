"""The filter for links that are meant for programs, and that no reader follows."""

from __future__ import annotations

import re
from collections.abc import Sequence

from zope.interface import implementer

from walker.document.tree import parseHTML
from walker.interfaces import ILinkFilter
from walker.model import urls
from walker.model.link import Link, Refusal
from walker.model.page import Page
from walker.policy.filters import firstMatch
from walker.policy.traps.addresses import parametersOf

#: Link relations, from IANA's registry and the microformats wiki. One that is a URL names some API.
RELATIONS = re.compile(
    r"""(?<!\S)(?: shortlink | shorturl | edituri | wlwmanifest | pingback | trackback | webmention | hub | micropub
      | microsub | (?:token|authorization)_endpoint | openid2?\.\w+ | service(?:-desc|-meta)? | api-catalog | edit
      | edit-media | https?://\S+ )(?!\S)""",
    re.VERBOSE,
)
#: Cloudflare puts this in place of each e-mail link, and its script puts the address back.
FOR_A_SCRIPT = re.compile(r"^[^?#]*/cdn-cgi/l/email-protection(?:#|$)")
FOR_PROGRAMS = "(meant for programs)"
_FEEDS = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")
_FOR_READERS = ("", "text/html", "application/xhtml+xml", "application/pdf", "application/epub+zip")
_END_OF_HEAD = re.compile(rb"</head|<body", re.IGNORECASE)
_LONGEST_HEAD = 256 * 1024


@implementer(ILinkFilter)
class MachineLinks:
    """
    The filter of links for programs.

    Refuses shortlinks, API endpoints, and a page's own feed or data, unless they match one of `allowed`.
    """

    def __init__(self, allowed: Sequence[str]) -> None:
        self._allowed = [re.compile(pattern) for pattern in allowed]
        self._types: tuple[str, dict[str, str]] = "", {}

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        if not link.rel or link.kind != "link" or not (purpose := self._purposeOf(link, page)):
            return True
        return firstMatch(self._allowed, link.url) is not None or Refusal(f"{purpose} {FOR_PROGRAMS}", "variant")

    def _purposeOf(self, link: Link, page: Page) -> str | None:
        if relation := RELATIONS.search(link.rel):
            return f"rel={relation[0]}"
        if "alternate" not in link.rel.split() or not page.isHTML:
            return None
        if self._types[0] != page.url:
            self._types = page.url, _typesInHead(page)
        mediaType = self._types[1].get(link.url, "")
        if mediaType in _FEEDS:
            return "the feed of one page" if page.depth and _isAbout(link.url, page.url) else None
        return None if mediaType in _FOR_READERS else f"rel=alternate of type {mediaType[:60]}"


def _typesInHead(page: Page) -> dict[str, str]:
    """Only the head is parsed, since the page's tree may have been made in another process."""
    end = _END_OF_HEAD.search(page.utf8, 0, _LONGEST_HEAD)
    elements = parseHTML(page.utf8[: end.start() if end else _LONGEST_HEAD]).iter("link")
    typed = (each for each in elements if each.get("type") and "alternate" in each.get("rel", "").lower())
    return {
        urls.join(page.url, each.get("href", "")) or "": each.get("type", "").partition(";")[0].strip().lower()
        for each in typed
    }


def _isAbout(feed: str, url: str) -> bool:
    """Whether a feed's address is made from the page's. The site's own feed is linked from other pages too."""
    own = {each for each in urls.pathOf(url).split("/") if each and "." not in each} or _valuesIn(url)
    return bool(own) and own <= {*urls.pathOf(feed).split("/"), *_valuesIn(feed)}


def _valuesIn(url: str) -> set[str]:
    return {parameter.partition("=")[2] for parameter in parametersOf(url)}
