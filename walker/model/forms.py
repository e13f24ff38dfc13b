"""Filling in and submitting a form, as the HTML standard says for someone who presses Enter."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, TypeAlias
from urllib.parse import quote_plus

import webencodings

from walker.document import charset
from walker.document.resolver import resolve
from walker.document.tree import Element
from walker.errors import UsageError
from walker.model import urls
from walker.model.page import Page
from walker.model.visit import GET, Request

_URLENCODED, _MULTIPART, _PLAIN = "application/x-www-form-urlencoded", "multipart/form-data", "text/plain"
_NEWLINE = re.compile(r"\r\n?|\n")
_SPACES = re.compile(r"[ \t\n\f\r]+")
_ROLES = ("password", "username")

#: What is typed into each field. A list gives its name any number of values.
_Values: TypeAlias = Mapping[str, str | list[str]]


class _Field(NamedTuple):
    name: str
    value: str
    isFile: bool = False


def fillForm(page: Page, values: Mapping[str, object] | None = None, *, form: str | None = None) -> tuple[str, Request]:
    """
    The URL and the request that submit a form as a browser would, for ``page.follow`` or ``sender.fetch``.

    `values` are typed into it, and its other fields, hidden ones included, keep their own. A list gives a name several
    values, and None leaves it out. `form` is a CSS selector for it. By default it is the form that has most of
    `values`. Raises `UsageError` if there is none.
    """
    typed = {name: _asTyped(value) for name, value in (values or {}).items()}
    chosen = None if form is None else [each.root for each in page.css(form)]
    if submission := submissionOf(page, typed, among=chosen):
        return submission
    wanted = f" that matches {form!r}" if form else f" with a field named {' or '.join(typed)}" if typed else ""
    raise UsageError(f"{page.url} has no form{wanted}")


def _asTyped(value: object) -> str | list[str]:
    if isinstance(value, list | tuple):
        return list(map(str, value))
    return [] if value is None else str(value)


def submissionOf(page: Page, values: _Values, among: Collection[Element] | None = None) -> tuple[str, Request] | None:
    """The URL and the request that submit the form with most of `values`. `among` limits the forms to choose from."""
    if page.document is None:
        return None
    forms = _controlsByForm(page.document)

    def fit(form: Element) -> tuple[int, bool]:
        names = {each.get("name") for each in forms[form]}
        return len(names.intersection(values)), "password" in map(_typeOf, forms[form])

    form = max((each for each in forms if among is None or each in among), key=fit, default=None)
    if form is None:
        return None
    if values and among is None:
        byRole = _byRole(forms[form], values)
        if not (byRole or fit(form)[0]):
            return None
        values = {**{name: each for name, each in values.items() if fit(form)[0] or name not in _ROLES}, **byRole}
    buttons = [each for each in forms[form] if _typeOf(each) in ("submit", "image")]
    named = (each for each in buttons if each.get("name") in values)
    asked = sorted(named, key=lambda each: each.get("value") != values[each.get("name", "")])
    submitter = next(iter(asked or buttons), None)

    def setting(name: str) -> str:
        return form.get(name, "") if submitter is None else submitter.get("form" + name, form.get(name, ""))

    encoding = _encodingOf(form, page)
    entries = list(_filledIn(_entriesOf(forms[form], submitter, encoding), values))
    url = (resolve(setting("action"), page.parsed.base, page.encoding) if setting("action") else page.url).split("#")[0]
    query = "&".join("=".join(_escaped(_encoded(text, encoding)) for text in entry[:2]) for entry in entries)
    if setting("method").lower() != "post":
        return f"{url.partition('?')[0]}?{query}", GET
    body, contentType = query.encode(), _URLENCODED
    if setting("enctype").lower() == _MULTIPART:
        body, contentType = _multipart(entries, encoding)
    elif setting("enctype").lower() == _PLAIN:
        body, contentType = _encoded("".join(f"{name}={value}\n" for name, value, _ in entries), encoding), _PLAIN
    # As in a browser, another origin is told only the page's origin.
    origin = urls.originOf(page.url)
    referer = urls.withoutUserinfo(page.url) if urls.isWeb(url) and urls.originOf(url) == origin else origin + "/"
    return url, Request("POST", {"Content-Type": contentType, "Origin": origin, "Referer": referer}, body)


def _controlsByForm(root: Element) -> dict[Element, list[Element]]:
    forms: dict[Element, list[Element]] = {}
    byID = {each.get("id"): each for each in reversed(list(root.iter("form")))}
    last = None
    for element in root.iter("form", "input", "select", "textarea", "button"):
        if next(element.iterancestors("template", "datalist"), None) is not None:
            continue
        owner = next(element.iterancestors("form"), None)
        if element.tag == "form":
            forms.setdefault(last := element, [])
            continue
        if "form" in element.attrib:
            owner = byID.get(element.get("form"))
        elif owner is None and last is not None and not len(last):
            owner = last  # it was opened where no form may be, as between the rows of a table
        if owner is not None:
            forms.setdefault(owner, []).append(element)
    return forms


def _byRole(controls: list[Element], values: _Values) -> dict[str, str | list[str]]:
    """``username`` and ``password`` under the form's own names for its password input and the text input before it."""
    typed = [each for each in controls if each.get("name") and _typeOf(each) in ("", "text", "email", "password")]
    at = next((number for number, each in enumerate(typed) if _typeOf(each) == "password"), None)
    inputs = [] if at is None else [typed[at], *typed[:at][-1:]]
    names = {each.get("name") for each in controls}
    return {
        name: values[role]
        for role, name in zip(_ROLES, (each.get("name", "") for each in inputs), strict=False)
        if role in values and role not in names and name not in values
    }


def _typeOf(control: Element) -> str:
    kind = control.get("type", "").lower()
    if control.tag == "button":
        return kind if kind in ("reset", "button") else "submit"
    return kind if control.tag == "input" else str(control.tag)


def _isDisabled(control: Element) -> bool:
    """Whether a control is disabled, itself or by a fieldset. A fieldset does not disable its first legend."""
    child = control
    for parent in control.iterancestors():
        if parent.tag == "fieldset" and "disabled" in parent.attrib and child is not parent.find("legend"):
            return True
        child = parent
    return "disabled" in control.attrib


def _entriesOf(controls: list[Element], submitter: Element | None, encoding: str) -> Iterator[_Field]:
    chosen = {each.get("name"): each for each in controls if _typeOf(each) == "radio" and "checked" in each.attrib}
    for control in controls:
        name, kind = control.get("name", ""), _typeOf(control)
        # A script enables the button once the fields are filled in.
        if control is not submitter and (kind in ("submit", "image", "reset", "button") or _isDisabled(control)):
            continue
        if kind == "image":
            yield from (_Field(f"{name}.{axis}" if name else axis, "0") for axis in "xy")
        elif not name:
            continue
        elif kind == "select":
            yield from (_Field(name, _valueOf(option)) for option in _selectedIn(control))
        elif kind in ("checkbox", "radio"):
            if "checked" in control.attrib and (kind == "checkbox" or chosen[name] is control):
                yield _Field(name, control.get("value", "on"))
        elif kind == "file":
            yield _Field(name, "", isFile=True)
        elif kind == "hidden" and name.lower() == "_charset_":
            yield _Field(name, encoding.upper() if encoding.startswith(("utf", "iso", "euc", "koi")) else encoding)
        else:
            yield _Field(name, _textIn(control, kind))
            if direction := control.get("dirname"):
                yield _Field(direction, "rtl" if control.get("dir", "").lower() == "rtl" else "ltr")


def _textIn(control: Element, kind: str) -> str:
    if kind == "textarea":
        return _NEWLINE.sub("\n", control.text or "").removeprefix("\n")
    value = control.get("value", "Submit" if kind == "submit" and control.tag == "input" else "")
    if kind in ("hidden", "submit"):
        return value
    return _NEWLINE.sub("", value.strip() if kind in ("email", "url") else value)


def _selectedIn(select: Element) -> list[Element]:
    options = list(select.iter("option"))
    enabled = {each for each in options if not each.xpath("@disabled | parent::optgroup/@disabled")}
    selected = [each for each in options if "selected" in each.attrib]
    if "multiple" not in select.attrib:
        isDropDown = select.get("size", "1").strip() in ("", "0", "1")
        selected = selected[-1:] or [each for each in options if isDropDown and each in enabled][:1]
    return [each for each in selected if each in enabled]


def _valueOf(option: Element) -> str:
    return option.get("value", _SPACES.sub(" ", "".join(option.itertext())).strip(" "))


def _filledIn(entries: Iterator[_Field], values: _Values) -> Iterator[_Field]:
    """Replace each named field by its values. A value for which there is no field comes last."""
    left = {name: [value] if isinstance(value, str) else value for name, value in values.items()}
    for entry in entries:
        if entry.name not in values:
            yield entry
        elif entry.name in left:
            yield from (_Field(entry.name, value) for value in left.pop(entry.name))
    yield from (_Field(name, value) for name, several in left.items() for value in several)


def _encodingOf(form: Element, page: Page) -> str:
    labels = form.get("accept-charset", "").replace(",", " ").split()
    known = [each.name for each in map(webencodings.lookup, labels) if each]
    encoding = known[0] if known else charset.UTF8 if "accept-charset" in form.attrib else page.encoding
    return charset.UTF8 if encoding.startswith(("utf", "replacement", "x-user")) else encoding


def _encoded(text: str, encoding: str) -> bytes:
    return charset.encode(_NEWLINE.sub("\r\n", text), encoding, "xmlcharrefreplace")


def _escaped(data: bytes) -> str:
    return quote_plus(data, "*").replace("~", "%7E")


def _multipart(entries: list[_Field], encoding: str) -> tuple[bytes, str]:
    parts = []
    for name, value, isFile in entries:
        quoted = _encoded(name, encoding).replace(b"\r\n", b"%0D%0A").replace(b'"', b"%22")
        more = b'; filename=""\r\nContent-Type: application/octet-stream' if isFile else b""
        parts.append(
            b'Content-Disposition: form-data; name="%s"%s\r\n\r\n%s' % (quoted, more, _encoded(value, encoding))
        )
    boundary = b"walker" + hashlib.sha256(b"".join(parts)).hexdigest()[:24].encode()
    body = b"".join(b"--%s\r\n%s\r\n" % (boundary, part) for part in parts) + b"--%s--\r\n" % boundary
    return body, f"{_MULTIPART}; boundary={boundary.decode()}"
