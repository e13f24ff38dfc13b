"""A crawl's scope."""

from __future__ import annotations

from collections.abc import Callable

from zope.interface import implementer

from walker._util.jsontext import JSON
from walker.interfaces import IFactHook, ITargetHook
from walker.model import urls
from walker.model.link import ASSET_KINDS, Link, Refusal
from walker.model.page import Page
from walker.policy.markers import IURLFilter

_FACT = "scope "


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
            self.notifyFact(f"{_FACT}{site} {folder}", True)
            self._learn(f"{_FACT}{site} {folder}", True)

    def notifyFact(self, key: str, value: JSON) -> None:
        if key.startswith(_FACT):
            site, _, folder = key.removeprefix(_FACT).partition(" ")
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
