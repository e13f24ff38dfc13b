"""The link filters and the URL rewriter that the settings switch on."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote, unquote_plus

from zope.interface import implementer

from walker._util.jsontext import JSON
from walker.errors import UsageError
from walker.interfaces import IFactHook, ILinkFilter, ITargetHook, IURLRewriter
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Refusal
from walker.model.page import Page
from walker.policy.markers import IURLFilter

_SCOPE_FACT = "scope "


@implementer(IURLFilter, ITargetHook, IFactHook)
class Scope:
    """The filter behind ``--scope``. Keeps a crawl near its targets, and near wherever they redirect to."""

    def __init__(self, mode: str, learn: Callable[[str, JSON], object]) -> None:
        self._mode = mode
        self._learn = learn
        self._folders: dict[str, tuple[str, ...]] = {}
        self._outside = Refusal(f"--scope {mode}", "scope")

    def notifyTarget(self, url: str) -> None:
        site, folder = self._siteOf(url), "/"
        if self._mode == "prefix":
            folder = urls.withPlainEscapes(urls.pathOf(url)).rpartition("/")[0] + "/"
        if self._mode != "any" and not folder.startswith(self._folders.get(site, ())):
            self.notifyFact(f"{_SCOPE_FACT}{site} {folder}", True)
            self._learn(f"{_SCOPE_FACT}{site} {folder}", True)

    def notifyFact(self, key: str, value: JSON) -> None:
        if key.startswith(_SCOPE_FACT):
            site, _, folder = key.removeprefix(_SCOPE_FACT).partition(" ")
            folder = urls.withPlainEscapes(folder)
            if folder not in self._folders.get(site, ()):
                self._folders[site] = (*self._folders.get(site, ()), folder)

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        purpose = page.visit.purpose if link.kind == "redirect" else link.kind
        if purpose == "target":
            self.notifyTarget(link.url)
        # A site may keep its sitemaps on another host, and an index there lists its neighbours.
        if purpose == "sitemap" and (
            page.visit.kind == "robots"
            or self.contains(page.url, purpose)
            or urls.hostOf(link.url) == urls.hostOf(page.url)
        ):
            return True
        return self.contains(link.url, purpose) or self._outside

    def contains(self, url: str, kind: str = "link") -> bool:
        if self._mode == "any":
            return True
        folders = self._folders.get(self._siteOf(url))
        if folders is None:
            return False
        if self._mode != "prefix" or kind in ASSET_KINDS or kind == "sitemap":
            return True
        # /docs belongs to /docs/, to which it usually redirects.
        return (urls.withPlainEscapes(urls.pathOf(url)) + "/").startswith(folders)

    def _siteOf(self, url: str) -> str:
        if self._mode == "domain":
            hostname = urls.hostnameOf(url).rstrip(".")
            return urls.registrableDomain(hostname) or hostname
        return urls.hostOf(url).removeprefix("www.")


@implementer(IURLFilter)
class Protocols:
    """The filter behind ``--protocols``."""

    def __init__(self, protocols: Sequence[str]) -> None:
        self._prefixes = tuple(f"{protocol.lower()}://" for protocol in protocols)

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        return link.url.startswith(self._prefixes) or Refusal(f"the protocol {link.url.partition(':')[0]}")


@implementer(IURLFilter)
class NoAssets:
    """The filter that refuses assets, without ``--assets``."""

    _REFUSAL = Refusal("an asset, without --assets")

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        return link.kind not in ASSET_KINDS or self._REFUSAL


@implementer(IURLFilter)
class Exclude:
    """The filter behind ``--exclude``."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        matched = firstMatch(self._patterns, link.url)
        return matched is None or Refusal(f"--exclude {matched}")


@implementer(IURLFilter)
class Include:
    """The filter behind ``--include``. Sitemaps and a target's redirects need not match, since they lead to pages."""

    _REFUSAL = Refusal("no --include matches")

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        purpose = page.visit.purpose if link.kind == "redirect" else link.kind
        return purpose in ("target", "sitemap") or firstMatch(self._patterns, link.url) is not None or self._REFUSAL


@implementer(IURLFilter)
class SkipExtensions:
    """The filter behind ``--skip-extensions``."""

    def __init__(self, extensions: Sequence[str]) -> None:
        self._endings = ["." + extension.lower().lstrip("*.") for extension in extensions]

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        path = urls.pathOf(link.url).lower()
        ending = next(filter(path.endswith, self._endings), None)
        return ending is None or Refusal(f"--skip-extensions {ending[1:]}")


@implementer(ILinkFilter)
class MaxDepth:
    """The filter behind ``--max-depth``."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._refusal = Refusal(f"--max-depth {limit}", "limit")

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        return link.depthFrom(page.depth) <= self._limit or self._refusal


@implementer(ILinkFilter)
class NoFollow:
    """The filter that obeys a page's ``nofollow``. That covers its links and frames, and not its assets."""

    REFUSAL = Refusal("the page says nofollow", "nofollow")

    def __init__(self, robot: str) -> None:
        self._robot = robot

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        isRefused = link.kind in ("link", "frame") and page.forbids("nofollow", self._robot) and link.rel != "sitemap"
        return self.REFUSAL if isRefused else True


def firstMatch(patterns: Sequence[re.Pattern[str]], url: str) -> str | None:
    """The first pattern that is found in `url`. People write ``/café`` for ``/caf%C3%A9``, so both are tried."""
    readable = unquote(url)
    for pattern in patterns:
        if pattern.search(url) or (readable != url and pattern.search(readable)):
            return pattern.pattern
    return None


def compileIgnored(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"--ignore {pattern!r} is not a regular expression: {error}") from None


@implementer(IURLRewriter)
class StripParams:
    """A rewriter that removes each query parameter whose whole name matches. The rest stay as they are."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def rewriteURL(self, url: str) -> str:
        if "?" not in url:
            return url
        address, mark, fragment = url.partition("#")
        path, _, query = address.partition("?")
        parameters = query.split("&")
        kept = [each for each in parameters if not self._isStripped(unquote_plus(each.partition("=")[0]))]
        if len(kept) == len(parameters):
            return url
        return path + ("?" + "&".join(kept) if any(kept) else "") + mark + fragment

    def _isStripped(self, name: str) -> bool:
        return any(pattern.fullmatch(name) for pattern in self._patterns)
