"""Credentials, scoped to an origin."""

from __future__ import annotations

from base64 import b64encode

from walker.model import urls
from walker.model.settings import Settings


def basic(userAndPassword: str) -> str:
    return "Basic " + b64encode(userAndPassword.encode(errors="surrogateescape")).decode()


def asHeaderValue(text: str) -> str:
    """Text as its UTF-8 bytes, one character each, which is how headers are held."""
    return text.encode(errors="surrogateescape").decode("latin-1")


class Credentials:
    """The secret headers, which go to the targets' own origins and nowhere else."""

    def __init__(self, settings: Settings) -> None:
        # Each trusted origin, with the password that was written in its target's URL, if any.
        self._origins: dict[str, str | None] = {}
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._headers = {name.title(): asHeaderValue(value) for name, value in settings.headers.items()}
        if settings.auth:
            self._headers["Authorization"] = basic(settings.auth)

    def trust(self, target: str) -> None:
        origin = urls.originOf(target)
        # The same host over TLS is no stranger. The same host without it may be overheard.
        for each in (origin, origin.replace("http:", "https:", 1)):
            self._origins[each] = urls.credentialsOf(target) or self._origins.get(each)

    def headersFor(self, url: str) -> dict[str, str]:
        origin = urls.originOf(url)
        headers = self._headers if origin in self._origins else {}
        written = self._origins.get(origin) or ("@" in url and urls.credentialsOf(url))
        return {"Authorization": basic(written), **headers} if written else headers
