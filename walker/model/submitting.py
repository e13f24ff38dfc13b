"""A page's form, filled in for a plugin to submit."""

from __future__ import annotations

from collections.abc import Mapping

from walker.errors import UsageError
from walker.model import forms, urls
from walker.model.page import Page
from walker.model.visit import GET, Request


def fillForm(page: Page, values: Mapping[str, object] | None = None, *, form: str | None = None) -> tuple[str, Request]:
    """
    The URL and the request that submit a form as a browser would, for ``page.follow`` or ``sender.fetch``.

    `values` are typed into it, and its other fields, hidden ones included, keep their own. A list gives a name several
    values, and None leaves it out. `form` is a CSS selector for it. By default it is the form that has most of
    `values`. Raises `UsageError` if there is none.
    """
    typed = {name: _asTyped(value) for name, value in (values or {}).items()}
    chosen = None if form is None else [each.root for each in page.css(form)]
    submission = forms.fillForm(page, typed, among=chosen)
    if submission is None:
        wanted = f" that matches {form!r}" if form else f" with a field named {' or '.join(typed)}" if typed else ""
        raise UsageError(f"{page.url} has no form{wanted}")
    return requestFor(submission, page)


def requestFor(submission: forms.Submission, page: Page) -> tuple[str, Request]:
    """The URL and the request for a form of `page`. Another origin is told only the page's origin."""
    url = submission.url.partition("#")[0]
    if not submission.isPost:
        return f"{url.partition('?')[0]}?{submission.encoded}", GET
    origin = urls.originOf(page.url)
    referer = urls.withoutUserinfo(page.url) if urls.isWeb(url) and urls.originOf(url) == origin else origin + "/"
    headers = {"Content-Type": submission.contentType, "Origin": origin, "Referer": referer}
    return url, Request("POST", headers, submission.body)


def _asTyped(value: object) -> str | list[str]:
    if isinstance(value, list | tuple):
        return list(map(str, value))
    return [] if value is None else str(value)
