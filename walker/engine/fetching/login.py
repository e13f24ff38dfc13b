"""The session: submitting the login form, and noticing when the session runs out."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from twisted.internet.defer import DeferredLock
from zope.interface import implementer

from walker._util.waiting import settled
from walker.errors import AbortCrawl, DownloadError, SiteIsDown
from walker.interfaces import ICollector, ICollectorWrapper, ILifecycle, ISender
from walker.model import urls
from walker.model.forms import submissionOf
from walker.model.page import Page
from walker.model.urls import parseTarget
from walker.model.visit import GET, MAX_REDIRECTS, Request, Visit
from walker.policy.bounces import LoginForm, NoForm, asksToSignIn
from walker.policy.markers import IBrowser

#: How often pages of one template may bounce in a new session before walker stops signing in for them.
_MOST_IN_VAIN = 2
#: How many new sessions in a row may give no page at all.
_MOST_FAILED_SESSIONS = 3
_MOST_TARGETS_ASKED = 3


@implementer(ILifecycle, ICollectorWrapper, ICollector)
class Login:
    """The plugin that keeps a crawl signed in. Its own requests have no record and fire no hook."""

    def __init__(self, address: str) -> None:
        self._url, self._route = parseTarget(address), urls.routeOf(address.strip())
        self._shown = urls.withoutUserinfo(self._url).partition("?")[0]
        self._form: LoginForm | None = None
        self._lock = DeferredLock()
        self._session = self._failedSessions = 0
        #: The latest page that was not bounced. If it bounces too, it is the session that is at fault.
        self._witness: str | None = None
        self._inVain: Counter[str] = Counter()

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = collector
        return self

    async def open(self, sender: ISender) -> None:
        self._sender = sender
        self._browser = IBrowser(sender, None)
        origins = {urls.originOf(url) for url in (self._url, *sender.targets)}
        self._origins = origins | {origin.replace("http:", "https:", 1) for origin in origins}
        self._form = None
        await self._signIn()

    def close(self) -> None:
        """The session is left to run out."""

    async def collect(self, visit: Visit) -> Page:
        isWatched = visit.kind not in ("login", "robots", "probe") and visit.request.render
        isRetried = False
        while True:
            session, page = self._session, await settled(self._collector.collect(visit))
            if not (self._form and isWatched and urls.originOf(visit.url) in self._origins):
                return page
            if not self._form.hasBounced(page):
                if page.status in (200, 304) and visit.request.method == "GET" and page.isHTML:
                    self._witness, self._failedSessions = visit.url, 0
                return page
            async with self._lock:
                if session == self._session and not await self._renewedFor(visit, self._form, isRetried):
                    return page
            if not visit.request.mayBeRetried:
                return page
            isRetried = True

    async def _renewedFor(self, visit: Visit, form: LoginForm, isRetried: bool) -> bool:
        """False if the session is good, and the page is one that it does not open."""
        template = _templateOf(visit.url)
        if isRetried or self._inVain[template] >= _MOST_IN_VAIN:
            if not await self._witnessBounces(form):
                self._inVain[template] += 1
                return False
            self._failedSessions += 1
            if self._failedSessions >= _MOST_FAILED_SESSIONS:
                raise self._failure("pages that the session opened now ask for the password, even after a new login")
        await self._signIn()
        self._session += 1
        return True

    async def _witnessBounces(self, form: LoginForm) -> bool:
        if self._witness is None:
            return False
        visit = Visit(self._witness, kind="probe", request=Request(keepBody=True))
        return form.hasBounced(await settled(self._collector.collect(visit)))

    async def _signIn(self) -> None:
        browser, values = self._browser, self._sender.settings.loginFields
        page = await self._fetch(self._url + (self._route if browser else ""), GET)
        form = LoginForm(self._url, page, values)
        if self._form and self._form.isIn(self._form.page) and not form.isIn(page):
            return  # a site shows no form to someone who is signed in
        if browser:
            self._checkOrigin(page.url)
            try:
                sent = await browser.signIn(page, values)
            except DownloadError as error:
                if self._form and isinstance(error, NoForm):
                    return
                raise self._failure(error.detail) from None
        else:
            sent = self._submissionOf(page)
        if sent and form.isAskedAgainBy(await self._fetch(sent.url, replace(sent.request, retry=True), isSecret=True)):
            raise self._failure("the site asked for the password again")
        self._form = form

    def _submissionOf(self, page: Page) -> Visit:
        if submission := submissionOf(page, self._sender.settings.loginFields):
            return Visit(submission[0], request=submission[1])
        raise self._failure("the page has no form with any of the given fields")

    async def _fetch(self, url: str, request: Request, *, isSecret: bool = False) -> Page:
        visit = Visit(url, kind="login", request=request)
        for hop in range(MAX_REDIRECTS):
            if visit.request.body or (isSecret and not hop):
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
            route = (urls.routeOf(page.location) or urls.routeOf(visit.url)) if self._browser else ""
            visit = replace(visit, url=page.location.partition("#")[0] + route, request=kept)
        raise self._failure("it redirects without end")

    def _checkOrigin(self, url: str) -> None:
        if not urls.isWeb(url) or urls.originOf(url) not in self._origins:
            raise self._failure("the form would send its fields to another site")

    def _failure(self, reason: str) -> AbortCrawl:
        if self._form:
            return AbortCrawl(f"the session ran out, and a new login at {self._shown} failed: {reason}")
        return AbortCrawl(f"the login at {self._shown} failed: {reason}")


@implementer(ILifecycle, ICollectorWrapper, ICollector)
class SessionWatch:
    """
    The plugin that ends a crawl when its cookies or its token run out, since only the user can renew those.

    A page that asks for a sign-in may just be closed to the account. The proof is that an earlier page now asks too.
    """

    def wrapCollector(self, collector: ICollector) -> ICollector:
        self._collector = collector
        return self

    def open(self, sender: ISender) -> None:
        self._sender, settings = sender, sender.settings
        # Other credentials may be for a gate in front of a site that has its own sign-in.
        self._hasCookies = bool(settings.cookies) or "cookie" in map(str.lower, settings.headers)
        #: By host, the first page that opened, and the latest. Any one page may be open to everybody.
        self._opened: dict[str, tuple[str, str]] = {}
        #: By template, how many pages in a row have asked for a sign-in while the session was good.
        self._closed: Counter[str] = Counter()
        self._lock, self._hasExpired = DeferredLock(), False

    def close(self) -> None:
        """The session is left to run out."""

    async def collect(self, visit: Visit) -> Page:
        page = await settled(self._collector.collect(visit))
        if visit.purpose not in ("target", "link", "follow") or visit.request.method != "GET":
            return page
        host, template = urls.hostOf(visit.url), _templateOf(visit.url)
        if not asksToSignIn(page):
            if page.status in (200, 304) and page.isHTML:
                self._opened[host] = self._opened.get(host, (visit.url,))[0], visit.url
                self._closed.pop(template, None)
            return page
        async with self._lock:
            self._closed[template] += 1
            # Ask at doubling gaps, so that a large part that is closed to the account costs few requests.
            if not self._hasExpired and self._closed[template].bit_count() == 1:
                self._hasExpired = await self._hasRunOut(host, visit, page)
        if self._hasExpired:
            raise SiteIsDown(f"{visit.url} asks for a sign-in, so the session may have expired; renew it and try again")
        return page

    async def _hasRunOut(self, host: str, visit: Visit, page: Page) -> bool:
        if host in self._opened:
            return any([await self._refusalAt(url) for url in dict.fromkeys(self._opened[host])])
        # Nothing has opened yet, as when a crawl is resumed.
        targets, isTarget = self._sender.targets[:_MOST_TARGETS_ASKED], visit.purpose == "target"
        if host not in map(urls.hostOf, targets) or (isTarget and (page.status == 200 or not self._hasCookies)):
            return False
        refusals = [page if url == visit.url else await self._refusalAt(url) for url in targets]
        # A form on pages that differ is a box beside their content.
        return all(each and (each.status != 200 or each.text == page.text) for each in refusals)

    async def _refusalAt(self, url: str) -> Page | None:
        try:
            page = await settled(self._collector.collect(Visit(url, kind="probe", request=Request(keepBody=True))))
        except DownloadError:
            return None
        return page if asksToSignIn(page) else None


def _templateOf(url: str) -> str:
    """A URL's folder, with a star for each name that has a number. An account is often shut out of a whole one."""
    return "/".join("*" if re.search("[0-9]", name) else name for name in urls.pathOf(url).split("/")[:-1])
