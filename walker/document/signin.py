"""Recognising a sign-in page by its markup."""

from __future__ import annotations

import re

from walker.document.tree import Element

_TYPED = ("text", "email", "tel", "password")
_MOST_INPUTS = 4
#: A page that says more than this outside its menus has content of its own, and the form is a box beside it.
_MOST_CHARACTERS = 600
_AROUND = ("nav", "aside", "footer", "dialog", "template")
_NOT_PROSE = frozenset({*_AROUND, "header", "head", "a", "select", "script", "style", "noscript", "svg"})
#: A sign-in page may ask for no password: it mails a link, or has a button for single sign-on.
_HEADING = re.compile(
    r"(?:please )?(?:(?:sign|log).?in(?: to .*| required)?|(?:your )?session (?:has )?(?:expired|timed out)"
    r"|authentication required|anmeld(?:en|ung)|connexion|se connecter|iniciar sesión|inloggen|accedi|ログイン|登录)"
    r"[.!]?(?: [-|–—·:].*)?",
    re.IGNORECASE,
)


def isSignInPage(root: Element) -> bool:
    """Whether the page asks for an existing password or is headed as a sign-in, and says little else."""
    passwords = [each for each in root.iter("input") if each.get("type", "").lower() == "password"]
    forms = {
        next(each.iterancestors("form"), root)
        for each in passwords[:_MOST_INPUTS]
        if next(each.iterancestors(*_AROUND), None) is None
    }
    return (any(map(_isSignInForm, forms)) or _isHeadedSo(root)) and _saysLittle(root)


def _isHeadedSo(root: Element) -> bool:
    headings = (each for tag in ("h1", "title") for each in root.iter(tag))
    return _HEADING.fullmatch(next(((each.text or "").strip() for each in headings), "")) is not None


def _isSignInForm(form: Element) -> bool:
    """A form to choose a password has two inputs for it, says so, or asks for much else."""
    typed = [each for each in form.iter("input") if each.get("type", "text").lower() in _TYPED]
    passwords = [each.get("autocomplete") for each in typed if each.get("type", "").lower() == "password"]
    return len(passwords) == 1 and passwords != ["new-password"] and len(typed) <= _MOST_INPUTS


def _saysLittle(root: Element) -> bool:
    characters, pending = 0, [root]
    while pending and characters <= _MOST_CHARACTERS:
        element = pending.pop()
        characters += len((element.tail or "").strip())
        if isinstance(element.tag, str) and element.tag not in _NOT_PROSE:
            characters += len((element.text or "").strip())
            pending += element
    return characters <= _MOST_CHARACTERS
