"""How to tell that a site wants the password again."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from walker.document.signin import isSignInPage
from walker.errors import DownloadError
from walker.model import urls
from walker.model.page import Page
from walker.policy.verbs import mentionsSignOut

_LOGIN = re.compile(r"log[-_]?[io]n|sign[-_]?[io]n|(?<![a-z])(?:auth(?!or)|sso|sessions?/new)", re.IGNORECASE)
_PASSWORD_INPUT = re.compile(rb"type\s{0,9}=\s{0,9}['\"]?password", re.IGNORECASE)


class NoForm(DownloadError):
    """The browser was shown no form to fill in."""

    def __init__(self, detail: str) -> None:
        super().__init__("protocol", detail, lasting=True)


class LoginForm:
    """The form at `url`, which the server answered with `page`, and which has fields with these `names`."""

    def __init__(self, url: str, page: Page, names: Collection[str]) -> None:
        self.page = page
        self._names = set(names)
        self._addresses = {url, page.url}
        self._forms = set(_passwordForms(page))

    def isIn(self, page: Page) -> bool:
        """Whether `page` has this form, wherever it sends it. If a script makes the form, only its names are known."""
        known = {fields for _, fields in self._forms}
        return any(fields in known if known else self._names & fields for _, fields in _passwordForms(page))

    def isAskedAgainBy(self, answer: Page) -> bool:
        """Whether `answer` shows the login form again. A page with a sign-out link does not, whatever its forms."""
        return not self._forms.isdisjoint(_passwordForms(answer)) and not _offersSignOut(answer)

    def hasBounced(self, page: Page) -> bool:
        """Whether `page` is what a visitor with no session gets. It may also be one that the account may not see."""
        if _LOGIN.search(urls.pathAndQueryOf(page.url)) and not _LOGIN.search(page.location or ""):
            return False
        if page.location:
            address = page.location.partition("#")[0].partition("?")[0] + urls.routeOf(page.location)
            isToLogin = urls.isWeb(page.location) and _LOGIN.search(urls.pathAndQueryOf(page.location))
            return bool(isToLogin) or address in self._addresses
        if page.url in self._addresses:
            return False
        return page.status in (401, 403) or (self.isIn(page) and not _offersSignOut(page))


def asksToSignIn(page: Page) -> bool:
    """Like `LoginForm.hasBounced`, for a site whose form is not known."""
    if _LOGIN.search(urls.pathAndQueryOf(page.url)):
        return False
    if page.location:
        return urls.isWeb(page.location) and _LOGIN.search(urls.pathAndQueryOf(page.location)) is not None
    root = page.document if page.isHTML and _PASSWORD_INPUT.search(page.utf8) else None
    return page.status in (401, 403) or (root is not None and isSignInPage(root))


def _passwordForms(page: Page) -> Iterator[tuple[str, frozenset[str]]]:
    """For each form that asks for a password, the path that it is sent to and the names of what is typed into it."""
    root = page.document if page.isHTML and _PASSWORD_INPUT.search(page.utf8) else None
    for form in () if root is None else list(root.iter("form")) or [root]:
        controls = [each.attrib for each in form.iter("input")]
        inputs = [(each.get("type", "").lower(), each.get("name") or each.get("id") or "") for each in controls]
        if any(kind == "password" for kind, _ in inputs):
            action = urls.join(page.url, form.get("action", "")) or ""
            typed = frozenset(name for kind, name in inputs if kind in ("", "text", "email", "password"))
            yield urls.pathOf(action) if urls.isWeb(action) else "", typed


def _offersSignOut(page: Page) -> bool:
    actions = [] if page.document is None else [form.get("action", "") for form in page.document.iter("form")]
    links = (link for link in page.parsed.links if link.kind == "link")
    actions += (f"{link.raw} {link.text}" for link in links)
    return any(mentionsSignOut(each[:300]) for each in actions)
