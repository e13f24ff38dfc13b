"""
The built-in browser hooks, which show all that a page has. They read ``--click``, ``--no-expand`` and ``allowActions``.

Like a user's hook, each is given only Playwright's page, and runs in the browser's thread. The scripts beside this
module find what to scroll and press, and `walker.render.pressing` judges it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from playwright.async_api import Error as PlaywrightError
from zope.interface import implementer

from walker.interfaces import IBrowserHook
from walker.model import urls
from walker.model.visit import Visit
from walker.policy.filters import firstMatch
from walker.render.chromium import Message, script
from walker.render.pressing import Candidate, DataRequest, Trust

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, JSHandle, Page, Request

_MOST_REMEMBERED = 1000
_FOR_DATA = ("XHR", "Fetch", "Document")


@implementer(IBrowserHook)
class ConsentHider:
    """A hook that hides consent banners. It presses nothing, so the site is given no answer."""

    async def actInBrowser(self, tab: Page, visit: Visit) -> None:
        await tab.evaluate(script("consent.js"))


@implementer(IBrowserHook)
class Expander:
    """
    A hook that scrolls a page, and presses its "load more" controls, tabs and disclosures, until nothing new comes.

    It also presses what the CSS selectors in `click` match, and without `findsControls` only that. If a press does
    something else, the page is loaded again and `earlierHooks` are run on it.
    """

    def __init__(
        self, click: Sequence[str], findsControls: bool, allowed: Sequence[str], earlierHooks: Sequence[IBrowserHook]
    ) -> None:
        self._arguments = list(click), findsControls
        self._allowed = [re.compile(pattern) for pattern in allowed]
        self._earlierHooks = earlierHooks
        #: The origin and label of each control that was tried and did something else. Other pages need not try it.
        self._misleading: set[tuple[str, str]] = set()

    async def actInBrowser(self, tab: Page, visit: Visit) -> str | None:
        expansion = await self._begin(tab)
        if expansion is None:
            return None
        origin, left, guard = urls.originOf(visit.url), set[str](), _Guard(tab, visit.url, self._allowed)
        misleading = {label for each, label in self._misleading if each == origin}
        try:
            await guard.start(await expansion.call("requests"))
            while expansion and (mistake := await expansion.run(guard, left, misleading)):
                left.add(mistake.label)
                if mistake.trust is Trust.PLACE and not guard.hasSent and len(self._misleading) < _MOST_REMEMBERED:
                    self._misleading.add((origin, mistake.label))
                await expansion.call("rewind", visit.url)
                expansion = None
                guard.expect(Trust.FULL)
                await self._reload(tab, visit)
                expansion = await self._begin(tab)
        finally:
            guard.stopWithPage()
            if expansion:
                await expansion.call("finish")
        return guard.loss

    async def _begin(self, tab: Page) -> _Expansion | None:
        start = f"(given) => ({script('expansion.js')})(({script('controls.js')}), ({script('keeping.js')}), ...given)"
        page = await tab.evaluate_handle(start, self._arguments)
        return None if str(page) == "null" else _Expansion(page)

    async def _reload(self, tab: Page, visit: Visit) -> None:
        await tab.reload(timeout=0)
        await tab.evaluate("window[Symbol.for('walker')].settled()")
        for hook in self._earlierHooks:
            await hook.actInBrowser(tab, visit)


class _Choice(NamedTuple):
    """A control to press, by its place among those that the page last found."""

    number: int
    label: str
    trust: Trust


class _Expansion:
    """The expansion of one load of a page. `page` is the object that expansion.js made."""

    def __init__(self, page: JSHandle) -> None:
        self._page = page

    async def call(self, method: str, argument: object = None) -> Any:
        return await self._page.evaluate("(page, [method, argument]) => page[method](argument)", [method, argument])

    async def run(self, guard: _Guard, left: set[str], misleading: set[str]) -> _Choice | None:
        """Expand the page to its end, or else return the control whose press has spoilt it."""
        proven: set[str] = set()
        while True:
            guard.expect(Trust.FULL)
            while await self.call("scroll"):
                await self._awaitScripts(guard)
            if (choice := await self._choose(left, misleading)) is None:
                return None
            guard.expect(choice.trust)
            await self.call("press", choice.number)
            await self._awaitScripts(guard)
            outcome = await self.call("outcome")
            hasFailed = choice.trust is Trust.PLACE and (guard.hasRefused or outcome["didSomethingElse"])
            if outcome["gaveMore"] and not outcome["hasLeft"]:
                proven.add(choice.label)
            elif (outcome["hasLeft"] or hasFailed) and choice.label not in proven:
                return choice

    async def _choose(self, left: set[str], misleading: set[str]) -> _Choice | None:
        """The first control that may be pressed. One that is only worth a try comes after the other extenders."""
        unfit, choices = [], list[_Choice]()
        for number, found in enumerate(await self.call("find")):
            if choices and (choices[-1].trust is not Trust.PLACE or found["kind"] != "extender"):
                break
            label, trust = Candidate(**found).judged()
            if trust is None or label in left or (trust is Trust.PLACE and label in misleading):
                unfit.append(number)
            else:
                choices.append(_Choice(number, label, trust))
        if unfit and choices:
            await self.call("pass", unfit)
        return max(choices, key=lambda choice: choice.trust, default=None)

    async def _awaitScripts(self, guard: _Guard) -> None:
        """A page cannot tell that it waits for a module."""
        while guard.scripts:
            await self.call("settle")


class _Guard:
    """The check of each request that a page makes while it is expanded. It is asked before walker is."""

    def __init__(self, tab: Page, url: str, allowed: Sequence[re.Pattern[str]]) -> None:
        self._tab = tab
        self._url = url.partition("#")[0]
        self._allowed = allowed
        self._session: CDPSession | None = None
        self._earlier: list[DataRequest] = []
        self._refused: set[DataRequest] = set()
        self._listeners = {"request": self._noteStart, "requestfinished": self._noteEnd, "requestfailed": self._noteEnd}
        #: The scripts that are being loaded.
        self.scripts: set[Request] = set()
        #: Why a part of a list is missing, if the request for it was refused.
        self.loss: str | None = None
        self.expect(Trust.FULL)

    def expect(self, trust: Trust) -> None:
        """The requests that follow are those of a control that is trusted this far."""
        self._trust = trust
        self.hasSent = self.hasRefused = False

    async def start(self, earlier: Sequence[Sequence[str]]) -> None:
        self._earlier = [DataRequest(*each) for each in earlier]
        for event, listener in self._listeners.items():
            self._tab.on(event, listener)  # type: ignore[call-overload]
        # Chromium asks the newest session first. Playwright's routes come after walker's own, and so are never asked.
        session = self._session = await self._tab.context.new_cdp_session(self._tab)
        session.on("Fetch.requestPaused", partial(self._check, session))
        await session.send("Fetch.enable")

    def stopWithPage(self) -> None:
        """No sooner, since a script may try again what was refused."""
        self.expect(Trust.FULL)
        self._tab.once("domcontentloaded", self._stop)

    async def _stop(self, _: Page) -> None:
        session, self._session = self._session, None
        for event, listener in self._listeners.items():
            self._tab.remove_listener(event, listener)
        with suppress(PlaywrightError):  # the tab is closed
            if session:
                await session.detach()

    def _noteStart(self, request: Request) -> None:
        if request.resource_type == "script":
            self.scripts.add(request)

    def _noteEnd(self, request: Request) -> None:
        self.scripts.discard(request)

    async def _check(self, session: CDPSession, paused: Message) -> None:
        asked, answer, kind = paused["request"], {"requestId": paused["requestId"]}, paused["resourceType"]
        request = DataRequest(asked["method"], asked["url"], asked.get("postData", ""))
        # A list's new items bring images and scripts, which walker checks as it does any page's.
        isExempt = kind not in _FOR_DATA or (kind == "Document" and request == DataRequest("GET", self._url))
        with suppress(PlaywrightError):  # the page has gone
            if isExempt or self._session is None or self._allows(request, isNavigation=kind == "Document"):
                await session.send("Fetch.continueRequest", answer)
            else:
                await session.send("Fetch.failRequest", answer | {"errorReason": "Aborted"})

    def _allows(self, request: DataRequest, *, isNavigation: bool) -> bool:
        trust = self._trust
        if isNavigation and trust is Trust.WORDS:  # it would become a link, with no label to judge it by
            trust = Trust.PLACE
        elif self.hasSent and not isNavigation:  # the items that have come may need data of their own
            trust = max(trust, Trust.WORDS)
        refusal = request.refusal(trust, self._earlier)
        if firstMatch(self._allowed, request.url) is not None or not (refusal or request in self._refused):
            self.hasSent |= request not in self._earlier
            return True
        self._refused.add(request)
        self.hasRefused = True
        if refusal and request.isPaged and self._trust is not Trust.PLACE:
            self.loss = f"it was rendered without {request.address}, which seems to be an action: {refusal}"
        return False
