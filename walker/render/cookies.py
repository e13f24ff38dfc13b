"""The browser's cookies."""

from __future__ import annotations

from contextlib import suppress
from email.utils import formatdate
from typing import TYPE_CHECKING, TypeAlias

from twisted.internet.defer import DeferredLock

from walker.model.headers import asHeaderValue
from walker.render.chromium import BrowserError, Message, Tab

if TYPE_CHECKING:
    from walker.http.cookies import Cookie, CookieJar

#: Cookies as DevTools describes them, by name, domain and path.
_Cookies: TypeAlias = dict[tuple[str, str, str], Message]


class CookieMirror:
    """
    A tab's copy of the crawl's cookies.

    Only the crawl's jar decides what is sent. The tab has a copy, for scripts to read and to write to.
    """

    def __init__(self, jar: CookieJar | None, tab: Tab) -> None:
        self._jar = jar
        self._tab = tab
        self._documents: set[str] = set()
        self._inTab: _Cookies = {}
        self._lock = DeferredLock()
        #: The names of those that scripts have changed.
        self.changed: set[str] = set()

    def addDocument(self, url: str) -> None:
        self._documents.add(url)

    async def sync(self) -> None:
        """Take what scripts have changed into the jar, and what servers have changed into the tab."""
        if self._jar is not None:
            async with self._lock:
                await self._pull(self._jar)
                await self._push(self._jar)

    async def _read(self) -> _Cookies:
        return {_keyOf(each): each for each in (await self._tab.send("Network.getAllCookies"))["cookies"]}

    async def _pull(self, jar: CookieJar) -> None:
        before, self._inTab = self._inTab, await self._read()
        deleted = [cookie | {"expires": 0} for key, cookie in before.items() if key not in self._inTab]
        written = [cookie for key, cookie in self._inTab.items() if _differs(cookie, before.get(key))]
        for cookie in (*deleted, *written):
            jar.receive(f"https://{cookie['domain'].removeprefix('.')}/", _asSetCookie(cookie))
            self.changed.add(asHeaderValue(cookie["name"]))

    async def _push(self, jar: CookieJar) -> None:
        described = (_described(cookie) for url in self._documents for cookie in jar.cookiesFor(url))
        wanted = {_keyOf(each): each for each in described}
        for name, domain, path in self._inTab.keys() - wanted.keys():
            await self._tab.send("Network.deleteCookies", name=name, domain=domain, path=path)
            del self._inTab[name, domain, path]
        for key, cookie in wanted.items():
            if _differs(cookie, self._inTab.get(key)):
                with suppress(BrowserError):  # Chromium is stricter than the jar
                    if (await self._tab.send("Network.setCookie", **cookie))["success"]:
                        self._inTab[key] = cookie


def _keyOf(cookie: Message) -> tuple[str, str, str]:
    return cookie["name"], cookie["domain"], cookie["path"]


def _differs(cookie: Message, other: Message | None) -> bool:
    return other is None or other["value"] != cookie["value"]


def _described(cookie: Cookie) -> Message:
    name, value = (each.encode("latin-1").decode(errors="replace") for each in (cookie.name, cookie.value))
    host = f"[{cookie.domain}]" if ":" in cookie.domain else cookie.domain
    return {
        "name": name,
        "value": value,
        "domain": host if cookie.isHostOnly else "." + host,
        "path": cookie.path,
        "secure": cookie.isSecure,
        "httpOnly": cookie.isHttpOnly,
    }


def _asSetCookie(cookie: Message) -> str:
    parts = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
    if cookie["domain"].startswith("."):
        parts.append(f"Domain={cookie['domain']}")
    if cookie["secure"]:
        parts.append("Secure")
    if cookie["expires"] >= 0:
        parts.append(f"Expires={formatdate(cookie['expires'], usegmt=True)}")
    return asHeaderValue("; ".join(parts))
