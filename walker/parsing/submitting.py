"""A page's form, filled in for a plugin to submit."""

from __future__ import annotations

from collections.abc import Mapping

from walker.errors import UsageError
from walker.model import urls
from walker.model.page import Page
from walker.model.visit import GET, Request
from walker.parsing import forms


def fillForm(page: Page, values: Mapping[str, object] | None = None, *, form: str | None = None) -> tuple[str, Request]:
    """
    The URL and the request that submit a form as a browser would, for ``page.follow`` or ``sender.fetch``.

    `values` are typed into it, and its other fields, hidden ones included, keep their own. `form` is a CSS selector
    for it. By default it is the form that has most of `values`. Raises `UsageError` if there is none.
    """
    typed = {name: str(value) for name, value in (values or {}).items()}
    chosen = None if form is None else [each.root for each in page.css(form)]
    submission = forms.fillForm(page, typed, among=chosen)
    if submission is None:
        wanted = f" that matches {form!r}" if form else f" with a field named {' or '.join(typed)}" if typed else ""
        raise UsageError(f"{page.url} has no form{wanted}")
    url = submission.url.partition("#")[0]
    if not submission.isPost:
        return f"{url.partition('?')[0]}?{submission.encoded}", GET
    headers = {"Content-Type": submission.contentType, "Origin": urls.originOf(page.url)}
    if urls.isWeb(url) and urls.originOf(url) == urls.originOf(page.url):
        headers["Referer"] = urls.withoutUserinfo(page.url)
    return url, Request("POST", headers, submission.body)
