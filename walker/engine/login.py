"""The sign-in before a crawl."""

from __future__ import annotations

from dataclasses import replace

from zope.interface import implementer

from walker.engine.redirects import MAX_REDIRECTS
from walker.errors import AbortCrawl, DownloadError
from walker.interfaces import ILifecycle, ISender
from walker.model import urls
from walker.model.page import Page
from walker.model.targets import parseTarget
from walker.model.visit import GET, Request, Visit
from walker.parsing.forms import asksAgain, fillForm


@implementer(ILifecycle)
class Login:
    """The plugin that submits a sign-in form before the crawl. These requests have no record and fire no hook."""

    def __init__(self, address: str) -> None:
        self._url = parseTarget(address)
        self._shown = urls.withoutUserinfo(self._url).partition("?")[0]

    async def open(self, sender: ISender) -> None:
        self._sender = sender
        origins = {urls.originOf(url) for url in (self._url, *sender.targets)}
        self._origins = origins | {origin.replace("http:", "https:", 1) for origin in origins}
        page = await self._fetch(self._url, GET)
        form = fillForm(page, sender.settings.loginFields)
        if form is None:
            raise self._failure("the page has no form with any of the given fields")
        if not form.isPost:
            self._checkOrigin(form.url)
            answer = await self._fetch(f"{form.url.partition('?')[0]}?{form.encoded}", GET)
        else:
            headers = {
                "Content-Type": form.contentType,
                "Origin": urls.originOf(page.url),
                "Referer": urls.withoutUserinfo(page.url),
            }
            answer = await self._fetch(form.url, Request("POST", tuple(headers.items()), form.body, retry=True))
        if asksAgain(answer, page):
            raise self._failure("the site asked for the password again")

    def close(self) -> None:
        """The session is left to run out."""

    async def _fetch(self, url: str, request: Request) -> Page:
        visit = Visit(url, kind="login", request=request)
        for _ in range(MAX_REDIRECTS):
            if visit.request.body:
                self._checkOrigin(visit.url)
            try:
                page = await self._sender.fetch(visit)
            except DownloadError as error:
                raise self._failure(error.detail) from None
            # Where a good sign-in leads afterwards need not exist.
            if page.status >= 400 and not (page.status == 404 and request.body and not visit.request.body):
                raise self._failure(f"the site answered {page.status}")
            if not page.location or not urls.isWeb(page.location):
                return page
            kept = visit.request if page.status in (307, 308) else GET
            visit = replace(visit, url=page.location.partition("#")[0], request=kept)
        raise self._failure("it redirects without end")

    def _checkOrigin(self, url: str) -> None:
        if not urls.isWeb(url) or urls.originOf(url) not in self._origins:
            raise self._failure("the form would send its fields to another site")

    def _failure(self, reason: str) -> AbortCrawl:
        return AbortCrawl(f"the login at {self._shown} failed: {reason}")
