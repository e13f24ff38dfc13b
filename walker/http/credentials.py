"""
Credentials: which origins are sent them, and how they are kept out of what a crawl saves.

It reads ``auth``, ``headers``, ``credentialOrigins`` and ``loginFields`` from the settings.

A server may repeat a secret in a header, a link or a body. `Redactor` replaces it with a placeholder as the response
comes in, so no plugin, store or archive ever sees it. A token's placeholder is turned back into the token in a request
that carries that token anyway, so a link with a session id in it still works.
"""

from __future__ import annotations

import hashlib
import html
import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus

from walker.model import urls
from walker.model.headers import Headers, asHeaderValue, mayBeCredential
from walker.model.page import Page
from walker.model.response import Exchange
from walker.model.settings import Settings
from walker.model.visit import Request

if TYPE_CHECKING:
    from walker.http.cookies import Cookie

HIDDEN = "hidden"

_SECRET_NAME = re.compile(r"auth(?!or\b)|token|key|secret|pass|sess|sid\b|jwt|signature|credential|bypass", re.I)
_PASSWORD_NAME = re.compile(r"pass|pw|^p$|secret|token|key|kennw|wachtw|senha|contrase|clave|has[lł]o|parol", re.I)
_ANTI_FORGERY_NAME = re.compile("csrf|xsrf", re.IGNORECASE)
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]{0,15}[0-9])[A-Za-z0-9]{16}")
_SHORTEST_SECRET = 8
_LONGEST_WORD = 15


def basic(userAndPassword: str) -> str:
    return "Basic " + b64encode(userAndPassword.encode(errors="surrogateescape")).decode()


class Credentials:
    """The headers that the user gave, and the origins that each may go to."""

    def __init__(self, settings: Settings) -> None:
        #: Each target's origin, with the ``user:password`` that was written in its URL, if any.
        self._targets: dict[str, str | None] = {}
        self._granted: set[str] = set()
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self._all = {name.title(): asHeaderValue(value) for name, value in settings.headers.items()}
        if settings.auth:
            self._all["Authorization"] = basic(settings.auth)
        self._public = {name: value for name, value in self._all.items() if not mayBeCredential(name)}
        # A target may redirect to its twin, which must answer in the same language.
        self._anywhere = {name: value for name, value in self._public.items() if name == "Accept-Language"}
        if settings.credentialOrigins:
            self._granted = {origin for each in settings.credentialOrigins for origin in _originsOf(each + "/")}

    @property
    def areGranted(self) -> bool:
        return bool(self._granted)

    def grant(self, targets: Iterable[str]) -> None:
        """Send the settings' credentials to these targets' origins, unless the settings name the origins."""
        if not self._settings.credentialOrigins:
            self._granted.update(origin for url in targets for origin in _originsOf(url))

    def noteTarget(self, target: str) -> None:
        for origin in _originsOf(target):
            self._targets[origin] = urls.credentialsOf(target) or self._targets.get(origin)

    def headersFor(self, url: str) -> dict[str, str]:
        origin = urls.originOf(url)
        headers = self._all if origin in self._granted else self._public if origin in self._targets else self._anywhere
        written = self._writtenFor(url)
        return {"Authorization": basic(written), **headers} if written else headers

    def areWithheldFrom(self, url: str) -> bool:
        return self._all != self._public and urls.originOf(url) not in self._granted

    def redactorFor(self, url: str, cookies: Iterable[Cookie]) -> Redactor:
        """The redactor for a request to `url` that carries `cookies`."""
        sent = self.headersFor(url)
        tokens = {*_tokensIn(sent), *(cookie.value for cookie in cookies if _isSession(cookie))}
        pairs = [each for each in (self._settings.auth, self._writtenFor(url)) if each]
        typed = [value for name, value in self._settings.loginFields.items() if _PASSWORD_NAME.search(name)]
        # A test site's password is often its own name, which all of its links repeat.
        passwords = [each for each in (*typed, *(pair.partition(":")[2] for pair in pairs)) if each not in url]
        encoded = {basic(pair).removeprefix("Basic ") for pair in pairs}
        return _redactor(
            frozenset(filter(_isDistinctive, {*map(asHeaderValue, (*pairs, *passwords)), *encoded})),
            frozenset(filter(_isDistinctive, {*tokens, *_tokensIn(self._all)} - encoded)),
            frozenset(tokens),
            frozenset(name.lower() for name in self._all if _SECRET_NAME.search(name)),
        )

    def _writtenFor(self, url: str) -> str | None:
        return self._targets.get(urls.originOf(url)) or (urls.credentialsOf(url) if "@" in url else None)


class Redactor:
    """
    The secrets of one request and its response, with a placeholder for each way in which a page may spell them.

    A token's placeholder is made from its hash, so a page cannot guess it and have the token sent where it likes.
    A password has no such placeholder, since a hash would help to guess the password.
    """

    def __init__(
        self, passwords: frozenset[str], tokens: frozenset[str], sent: frozenset[str], headerNames: frozenset[str]
    ) -> None:
        placeholders = {spelling: HIDDEN for password in passwords for spelling, _ in _spellingsOf(password)}
        self._originals: dict[str, str] = {}
        for token in tokens - passwords:
            for spelling, meant in _spellingsOf(token):
                placeholders[spelling] = f"{HIDDEN}-{hashlib.sha256(meant.encode()).hexdigest()[:12]}"
                if token in sent:
                    self._originals[placeholders[spelling]] = meant
        # The longest first, since one secret may contain another.
        self._placeholders = sorted(placeholders.items(), key=lambda each: (-len(each[0]), each[0]))
        self._headerNames = headerNames | {"authorization"}

    def restoreIn(self, url: str, request: Request) -> tuple[str, Request]:
        """A request with the tokens in place of their placeholders."""
        if (restored := self._restore(url)) != url:
            url = urls.normalize(restored) or url
        headers = tuple((name, self._restore(value)) for name, value in request.headers)
        body = self._restore(request.body.decode("latin-1")).encode("latin-1")
        return url, Request(request.method, headers, body)

    def hideInHeaders(self, headers: Headers) -> Headers:
        """Hide secrets in a response's headers, including new cookies and renewed tokens."""
        return Headers((name, self._hideField(name.lower(), value)) for name, value in headers.fields)

    def hideInExchange(self, exchange: Exchange) -> Exchange:
        sent = exchange.requestHeaders and [(name, self._hide(value)) for name, value in exchange.requestHeaders]
        return replace(
            exchange, requestHeaders=sent, statusLine=exchange.statusLine and self._hide(exchange.statusLine)
        )

    def hideInBody(self, page: Page) -> None:
        body = page.body
        for secret, placeholder in self._placeholders:
            body = body.replace(secret.encode("latin-1"), placeholder.encode())
        # The bytes as they were sent are compressed, or are all that is left of a failed download.
        if body != page.body or (self._placeholders and not body):
            page.size += len(body) - len(page.body)
            page.body, page.exchange = body, replace(page.exchange, body=None)

    def _hide(self, text: str) -> str:
        """Replace the secrets in `text`, which has one character for each byte, as a header does."""
        for secret, placeholder in self._placeholders:
            text = text.replace(secret, placeholder)
        return text

    def _restore(self, text: str) -> str:
        for placeholder, token in self._originals.items():
            text = text.replace(placeholder, token)
        return text

    def _hideField(self, name: str, value: str) -> str:
        if name == "set-cookie":
            return f"{value.partition('=')[0]}={HIDDEN}" if "=" in value.partition(";")[0] else HIDDEN
        return HIDDEN if name in self._headerNames else self._hide(value)


_redactor = lru_cache(16)(Redactor)


def _originsOf(url: str) -> tuple[str, str]:
    """A URL's origin, and the same over TLS. An https origin never grants its http twin, which may be overheard."""
    origin = urls.originOf(url)
    return origin, origin.replace("http:", "https:", 1)


def _tokensIn(headers: Mapping[str, str]) -> Iterator[str]:
    """The secret parts of headers. A value such as a tenant's name is none, and may be in every link."""
    for name, value in headers.items():
        if name == "Cookie":
            pairs = [each.strip().partition("=") for each in value.split(";")]
            yield from (text for key, _, text in pairs if _SECRET_NAME.search(key) or _RANDOM_RUN.search(text))
        elif _SECRET_NAME.search(name) or (mayBeCredential(name) and _RANDOM_RUN.search(value)):
            token = value.split(" ", 1)[-1]  # after a scheme such as Bearer
            yield token if _isDistinctive(token) else value


def _isSession(cookie: Cookie) -> bool:
    """Whether a cookie is a secret. A CSRF cookie is not: it signs nobody in, and scripts need the page's copy."""
    if _ANTI_FORGERY_NAME.search(cookie.name):
        return False
    return bool(_SECRET_NAME.search(cookie.name) or (cookie.isHttpOnly and _RANDOM_RUN.search(cookie.value)))


def _isDistinctive(secret: str) -> bool:
    """Whether a secret cannot be in a page by chance. Hiding a plain word would spoil the page, and reveal the word."""
    isWordOrNumber = (secret.isalpha() or secret.isdigit()) and len(secret) <= _LONGEST_WORD
    return len(secret) >= _SHORTEST_SECRET and not isWordOrNumber


def _spellingsOf(secret: str) -> Iterator[tuple[str, str]]:
    """Each way to write `secret` in a URL, in HTML or in JSON, with what a request has in its place."""
    data = secret.encode("latin-1", "replace")
    for escaped in (quote(data, safe=""), quote(data), quote_plus(data)):
        yield escaped, escaped
    inJSON = json.dumps(data.decode(errors="replace"))[1:-1]
    for spelling in (secret, html.escape(secret), html.escape(secret, quote=False), inJSON, inJSON.replace("/", r"\/")):
        yield spelling, secret
