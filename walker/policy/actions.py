"""
The filter that keeps a crawl from following links that change something. It reads ``allowActions``.

`walker.policy.harm` judges each link. The filter gives it the link's element, and learns from the answers: a signed-in
GET that only redirects back to the page that linked to it has probably changed something.
"""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Sequence
from urllib.parse import parse_qsl

from twisted.internet.defer import Deferred
from twisted.internet.defer import TimeoutError as TimedOut
from twisted.logger import Logger
from twisted.python.failure import Failure
from zope.interface import implementer

from walker._util.jsontext import JSON
from walker.document.controls import Control, Controls
from walker.interfaces import (
    IDownloadEndHook,
    IDownloadFailedHook,
    IDownloadStartHook,
    IFactHook,
    ILifecycle,
    ILinkFilter,
    ISender,
    IStore,
    IVisitFilter,
)
from walker.model.link import ASSET_KINDS, CONFIRMS, HAS_METHOD, Link, Refusal
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.filters import firstMatch
from walker.policy.harm import signInURL, signOfAction
from walker.policy.operations import ActionURL
from walker.policy.verbs import Effect, vocabularyOf

#: Facts: a form of URL that redirected back, with that URL; and a URL that only its link showed to be a page.
_FORM_FACT, _PAGE_FACT = "action form ", "action excused "
_PLAIN_FILE = re.compile(r"[^?;]*\.(?:html?|png|jpe?g|gif|svg|css|js|pdf|txt)")
_TEMPORARY_REDIRECTS = (302, 303, 307)
_LONGEST_TRIAL = 5.0
_MOST_FORMS = 10_000

log = Logger("walker")


def mayBeAction(url: str, allowed: Sequence[str] = ()) -> bool:
    """Whether a URL has any sign of an action, or is `allowed` as one. No variation of it may be made up and sent."""
    target = ActionURL(url)
    if target.token(isStrict=True) or target.orders(vocabularyOf("")):
        return True
    return firstMatch([re.compile(pattern) for pattern in allowed], url) is not None


@implementer(
    ILinkFilter, IVisitFilter, IFactHook, ILifecycle, IDownloadStartHook, IDownloadEndHook, IDownloadFailedHook
)
class Actions:
    """The filter of actions. While the crawl `hasCredentials`, it refuses on less evidence."""

    def __init__(self, allowed: Sequence[str], hasCredentials: Callable[[], bool]) -> None:
        self._allowed = [re.compile(pattern) for pattern in allowed]
        self._hasCredentials = hasCredentials
        self._sender: ISender | None = None
        self._controls: weakref.WeakKeyDictionary[Page, Controls] = weakref.WeakKeyDictionary()
        self._excused: set[str] = set()
        #: Each form of URL that has redirected back, with the URL that did.
        self._bounced: dict[str, str] = {}
        #: The forms that lead to pages. One of those pages may redirect back because it is forbidden or gone.
        self._harmless: set[str] = set()
        #: For each form that has not been answered yet, its first URL and the requests that wait for that.
        self._trials: dict[str, tuple[str, list[Deferred[None]]]] = {}

    def open(self, sender: ISender) -> None:
        self._sender = sender
        store = IStore(sender.frontier, None)
        if self._hasCredentials() and store is not None and not store.keepText:
            sender.requireBodies()  # or a 304 would leave links with no markup to judge them by

    def close(self) -> None:
        self._trials.clear()

    def notifyFact(self, key: str, value: JSON) -> None:
        if key.startswith(_FORM_FACT):
            self._bounced[key.removeprefix(_FORM_FACT)] = str(value)
        elif key.startswith(_PAGE_FACT):
            self._excused.add(key.removeprefix(_PAGE_FACT))

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        if (page.visit.purpose if link.kind == "redirect" else link.kind) == "follow":
            return True
        isSignedIn = self._hasCredentials()
        sign = _signInRel(link.rel) if link.kind == "link" else None
        if sign is None and (isSignedIn or not _PLAIN_FILE.fullmatch(link.url)):
            url = ActionURL(link.url, page.url)
            if link.kind != "link":
                sign = signInURL(url, isSignedIn=isSignedIn, isAsset=link.kind in ASSET_KINDS)
            elif isSignedIn or _isSuspect(url, link):
                sign = self._signInAnswers(url) or self._signInLink(url, link, page, isSignedIn)
        return sign is None or self._verdict(link.url, sign)

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        """A stored queue may come from a run that had no credentials, and a browser's requests are no links."""
        # Asked for by the user, a plugin or the page's script.
        if visit.kind in ("target", "fetch", "data") or visit.purpose == "follow":
            return True
        isSignedIn = self._hasCredentials()
        if not isSignedIn and "?" not in visit.url and (visit.kind == "link" or _PLAIN_FILE.fullmatch(visit.url)):
            return True
        url = ActionURL(visit.url, visit.parent or "")
        if visit.kind == "link" and (not isSignedIn or visit.url in self._excused):
            sign = url.token(isSignedIn)
        else:
            sign = signInURL(url, isSignedIn=isSignedIn, isAsset=visit.purpose in ASSET_KINDS)
        sign = sign or (self._signInAnswers(url) if visit.kind == "link" else None)
        return sign is None or self._verdict(visit.url, sign)

    def notifyDownloadStart(self, visit: Visit) -> Deferred[None] | None:
        """Hold the other links of a form until the first is answered, or each item could be changed before then."""
        if not (self._sender and (form := self._untriedFormOf(visit))):
            return None
        first, waiting = self._trials.setdefault(form, (visit.url, []))
        if first == visit.url:
            return None
        waiting.append(turn := Deferred[None]())
        return turn.addTimeout(_LONGEST_TRIAL, self._sender.reactor).addErrback(self._timedOut, form)

    def notifyDownloadEnd(self, page: Page) -> None:
        if form := self._untriedFormOf(page.visit):
            if _redirectsBack(page):
                self._learn(_FORM_FACT + form, page.url)
                log.warn(
                    "{url} only redirected back to {parent}, so it may have changed something; no more links of that "
                    "form are followed",
                    url=page.url,
                    parent=page.parent,
                )
            else:
                self._noteHarmless(form)
            self._endTrial(form)

    def notifyDownloadFailed(self, visit: Visit, failure: Failure) -> None:
        if form := self._untriedFormOf(visit):
            self._endTrial(form)

    def _signInLink(self, url: ActionURL, link: Link, page: Page, isSignedIn: bool) -> str | None:
        """A URL is an action only if every link to it looks like one."""
        controls = self._controlsOf(link, page)
        signs = [signOfAction(url, each, isSignedIn=isSignedIn) for each in controls]
        if isSignedIn and not all(signs):
            if link.url not in self._excused and signInURL(url, isSignedIn=True):
                self._learn(_PAGE_FACT + link.url, True)
            if any(each.isTitle or each.isFile for each in controls) and not url.isOperation:
                self._noteHarmless(url.form)
        return signs[0] if all(signs) else None

    def _controlsOf(self, link: Link, page: Page) -> list[Control]:
        language = page.headers.get("content-language", "")
        if page.document is None:
            # What a sitemap or a feed lists is a page.
            return [Control(link.text, language, isTitle=not (page.isHTML or link.text))]
        if page not in self._controls:
            self._controls[page] = Controls(page.document, language)
        return self._controls[page].ofLink(link.raw, link.text) or [Control(link.text, language)]

    def _signInAnswers(self, url: ActionURL) -> str | None:
        example = self._bounced.get(url.form) if self._bounced else None
        return example and f"like {example}, which only redirected back"

    def _untriedFormOf(self, visit: Visit) -> str | None:
        if visit.kind != "link" or not self._hasCredentials() or firstMatch(self._allowed, visit.url):
            return None
        form = ActionURL(visit.url).form
        return None if form in self._harmless or form in self._bounced else form

    def _noteHarmless(self, form: str) -> None:
        if len(self._harmless) >= _MOST_FORMS:
            self._harmless.clear()
        self._harmless.add(form)

    def _endTrial(self, form: str) -> None:
        for turn in self._trials.pop(form, ("", []))[1]:
            if not turn.called:
                turn.callback(None)

    def _timedOut(self, failure: Failure, form: str) -> None:
        failure.trap(TimedOut)
        self._endTrial(form)

    def _learn(self, key: str, value: JSON) -> None:
        self.notifyFact(key, value)
        if self._sender:
            self._sender.learn(key, value)

    def _verdict(self, url: str, sign: str) -> bool | Refusal:
        return firstMatch(self._allowed, url) is not None or Refusal(sign, "action")


def _signInRel(rel: str) -> str | None:
    if rel and HAS_METHOD in rel.split():
        return "a link that a script sends by another method"
    return "a link that asks for confirmation" if rel and CONFIRMS in rel.split() else None


def _isSuspect(url: ActionURL, link: Link) -> bool:
    """Whether a crawl with no credentials need look at the link's element, which is costly."""
    verbs = vocabularyOf("")
    if url.token(isStrict=False) or any(order.isWeighty for order in url.orders(verbs)):
        return True
    verb = verbs.inLabel(link.text) if url.parameters else None
    return verb is not None and verb.effect >= Effect.DESTROYS


def _redirectsBack(page: Page) -> bool:
    """Whether it leads to the page that linked to it, perhaps with a message, or without that page's own filters."""
    if not (page.status in _TEMPORARY_REDIRECTS and page.location and page.parent):
        return False
    (own, _), (path, query), (parentPath, parentQuery) = map(_pathAndQuery, (page.url, page.location, page.parent))
    if path != parentPath:
        return False
    if own != path:
        return query <= parentQuery or query >= parentQuery
    # One script serves every page, or the link lacks only a slash.
    return "?" in page.url and (query == parentQuery or bool(parentQuery and query > parentQuery))


def _pathAndQuery(url: str) -> tuple[str, set[tuple[str, str]]]:
    path, _, query = url.partition("#")[0].partition("?")
    return path.rstrip("/"), set(parse_qsl(query))
