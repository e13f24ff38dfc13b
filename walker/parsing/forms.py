"""A sign-in form, filled in as a browser would submit it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlencode

from walker.markup.tree import Element
from walker.model.page import Page
from walker.parsing.links import baseOf
from walker.parsing.resolver import resolve


@dataclass(frozen=True)
class Submission:
    """The request that submits a form."""

    url: str
    isPost: bool
    encoded: str = field(repr=False)


def asksAgain(answer: Page, login: Page) -> bool:
    """Whether `answer` asks for the same password as `login` did. A form to change it has other fields."""
    asked = _passwordFields(answer.document)
    return bool(asked) and asked == _passwordFields(login.document)


def fillForm(page: Page, values: Mapping[str, str]) -> Submission | None:
    """Of the page's forms, fill in the one that has most of `values`. Its other fields keep their own."""
    if page.document is None:
        return None

    def fit(form: Element) -> tuple[int, bool]:
        return len({each.get("name") for each in form.iter()}.intersection(values)), bool(_passwordFields(form))

    form = max(page.document.iter("form"), key=fit, default=None)
    if form is None or (values and not fit(form)[0]):
        return None
    fields = [(name, value) for name, value in _fieldsOf(form) if name not in values]
    action = form.get("action")
    url = resolve(action, baseOf(page, page.document), page.encoding) if action else page.url
    encoding = "utf-8" if page.encoding.startswith(("utf", "replacement", "x-")) else page.encoding
    encoded = urlencode([*fields, *values.items()], encoding=encoding, errors="xmlcharrefreplace")
    return Submission(url, form.get("method", "").lower() == "post", encoded)


def _passwordFields(element: Element | None) -> set[str | None]:
    inputs = () if element is None else element.iter("input")
    return {each.get("name") for each in inputs if each.get("type", "").lower() == "password"}


def _fieldsOf(form: Element) -> Iterator[tuple[str, str]]:
    isSubmitted = False
    for control in form.iter("input", "select", "textarea", "button"):
        name = control.get("name")
        kind = control.get("type", "submit" if control.tag == "button" else "").lower()
        if kind == "submit":
            # Pressing Enter sends the first button, and only that.
            name, isSubmitted = None if isSubmitted else name, True
        if not name or "disabled" in control.attrib or kind in ("reset", "button", "file", "image"):
            continue
        if control.tag == "textarea":
            yield name, control.text or ""
        elif control.tag == "select":
            options = list(control.iter("option"))
            for option in [each for each in options if "selected" in each.attrib] or options[:1]:
                yield name, option.get("value", (option.text or "").strip())
        elif kind not in ("checkbox", "radio"):
            yield name, control.get("value", "")
        elif "checked" in control.attrib:
            yield name, control.get("value", "on")
