"""
The filter that keeps a crawl from following links that change something.

It goes by what applications at large do, and knows no product. docs/web.rst has the rules, with examples.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

from zope.interface import implementer

from walker.interfaces import ILinkFilter, IVisitFilter
from walker.model import urls
from walker.model.link import ASSET_KINDS, CONFIRMS, HAS_METHOD, Link, Refusal
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.filters import firstMatch
from walker.policy.verbs import AMBIGUOUS, CREATING, DESTRUCTIVE, SIGN_OUT, wordsOf

_ANY_VERB = DESTRUCTIVE | AMBIGUOUS
_MOST_WORDS = 3  # a longer name or label is a title
_LONGEST_NAME = 60

_ANTI_FORGERY = re.compile(
    r"csrf|xsrf|nonce$|sectok|sesskey|form_?key|(?:authenticity|verification|security|form).?tok"
)
_TOKEN = re.compile(r"(?!.*(?:page|next|prev|contin|cursor)).*token")
_TOKEN_AS_NAME = re.compile(r"[0-9a-f]{32}")
_SHORTEST_TOKEN = 6
_COMMAND = re.compile(r"(?:.*[-_.\[]|sub|fuse)?(?:a[ck]tion|accion|act|do|op|operation|cmd|command|task|method)\]?")
#: Parameters whose value is the name of a page, or what a reader typed.
_NAMING = re.compile(r"id|idx|ns|title|name|slug|path|file|p|page|topic|tag|cat|category|q|s|query|search|term|word")
_PAGING = re.compile(r"p|pg|page|paged|start|offset|from|skip|limit|per_?page|v|ver|version")
_IDENTIFIER = re.compile(r"\d+|(?=.*\d)[0-9a-f-]{8,}", re.IGNORECASE)
_DATE_IN_PATH = re.compile(r"/(?:19|20)\d\d/\d\d?(?:/\d\d?)?(?=/)")
_EXTENSION = re.compile(r"\.([a-z][a-z0-9]{0,5})$", re.IGNORECASE)
_SCRIPTS = frozenset({"", "php", "asp", "aspx", "ashx", "jsp", "jspa", "cgi", "pl", "do", "action", "cfm"})
_DOCUMENTS = ("html", "htm")
_PLAIN_FILE = re.compile(r"[^?;]*\.(?:html?|png|jpe?g|gif|svg|css|js|pdf|txt)")


@implementer(ILinkFilter, IVisitFilter)
class Actions:
    """The filter of actions. Refuses what looks like an action. While `hasCredentials`, it refuses on less evidence."""

    def __init__(self, allowed: Sequence[str], hasCredentials: Callable[[], bool]) -> None:
        self._allowed = [re.compile(pattern) for pattern in allowed]
        self._hasCredentials = hasCredentials

    def allowLink(self, link: Link, page: Page) -> bool | Refusal:
        if (page.visit.purpose if link.kind == "redirect" else link.kind) == "follow":
            return True
        isStrict = self._hasCredentials()
        sign = signInURL(link.url, isStrict, link.kind in ASSET_KINDS)
        if sign is None and link.kind == "link":
            sign = _signInMarkup(link.rel) or _signInLabel(link, isStrict)
        return sign is None or self._verdict(link.url, sign)

    def allowVisit(self, visit: Visit) -> bool | Refusal:
        """A stored queue may come from a run that had no credentials, or no such filter."""
        # Asked for by the user, a plugin or the page's script.
        isExempt = visit.kind in ("target", "fetch", "data") or visit.purpose == "follow"
        sign = not isExempt and signInURL(visit.url, self._hasCredentials(), visit.purpose in ASSET_KINDS)
        return not sign or self._verdict(visit.url, sign)

    def _verdict(self, url: str, sign: str) -> bool | Refusal:
        return firstMatch(self._allowed, url) is not None or Refusal(sign, "action")


def signInURL(url: str, isStrict: bool, isAsset: bool = False) -> str | None:
    """What in `url` says that it changes something, in words."""
    if not isStrict and _PLAIN_FILE.fullmatch(url):
        return None
    path, _, query = urls.pathAndQueryOf(url).partition("?")
    pairs = (each.partition("=") for each in re.split("[&;]", query) if each)
    parameters = [(unquote_plus(name), unquote_plus(value)) for name, _, value in pairs]
    for name, value in parameters:
        # An image's URL is often signed, and a script's often lists modules by name.
        if sign := _signInParameter(name, value, isStrict and not isAsset, isAlone=len(parameters) == 1):
            return sign
    hasObject = any(_IDENTIFIER.fullmatch(value) and not _PAGING.fullmatch(name) for name, value in parameters)
    return _signInPath(path, isStrict, hasObject)


def _signInParameter(name: str, value: str, isStrict: bool, *, isAlone: bool) -> str | None:
    key = name.lower()
    if len(key) > _LONGEST_NAME:
        return None
    if len(value) >= _SHORTEST_TOKEN and (_ANTI_FORGERY.search(key) or (isStrict and _TOKEN.fullmatch(key))):
        return f"the anti-forgery token {name}"
    if value == "1" and _TOKEN_AS_NAME.fullmatch(key):
        return "an anti-forgery token"
    if _verbIn(name, _ANY_VERB if isStrict else DESTRUCTIVE):
        return f"the parameter {name}"
    # In a route such as post/delete or Special:UserLogout, the last part is the command.
    command = re.split("[/:.]", value.rstrip("/"))[-1]
    if _COMMAND.fullmatch(key):
        verb = _verbIn(command, _ANY_VERB) or _verbGluedTo(command)
    elif _NAMING.fullmatch(key) and isAlone:
        verb = _verbIn(command, SIGN_OUT) if isStrict else None
    else:
        verb = _verbIn(command, DESTRUCTIVE) if isStrict and "://" not in value else None
    return f"{name}={command}" if verb else None


def _signInPath(path: str, isStrict: bool, hasObject: bool) -> str | None:
    """The verb is the last segment, or the last but for what it acts on: ``/posts/7/delete`` or ``/delete/7``."""
    segments = [unquote(each.partition(";")[0]) for each in _DATE_IN_PATH.sub("", path).split("/") if each]
    if isStrict and any(_verbIn(_EXTENSION.sub("", each), SIGN_OUT, most=2) for each in segments):
        return "a sign-out address"
    while segments and _IDENTIFIER.fullmatch(segments[-1]):
        hasObject = bool(segments.pop())
    if not segments:
        return None
    hasObject = hasObject or bool(segments[:-1] and _IDENTIFIER.fullmatch(segments[-2]))
    name, extension = _splitExtension(segments[-1])
    if extension not in _SCRIPTS and not (hasObject and extension in _DOCUMENTS):
        return None
    if not isStrict:
        verb = hasObject and _verbIn(name, DESTRUCTIVE, most=1 if "-" in name and not extension else 2)
    elif hasObject or extension:
        verb = _verbIn(name, _ANY_VERB if hasObject else DESTRUCTIVE | CREATING, most=2) or _verbGluedTo(name)
    else:
        # /delete/alice names its object, but /install/linux is a manual's.
        verb = _verbIn(name, DESTRUCTIVE, most=2) or _verbIn("".join(segments[-2:-1]), DESTRUCTIVE, most=1)
    return f"{verb!r} in the path" if verb else None


def _signInMarkup(rel: str) -> str | None:
    if rel and HAS_METHOD in rel.split():
        return "a link that a script sends by another method"
    return "a link that asks for confirmation" if rel and CONFIRMS in rel.split() else None


def _signInLabel(link: Link, isStrict: bool) -> str | None:
    if not isStrict and "?" not in link.url:
        return None
    path, hasQuery, query = urls.pathAndQueryOf(link.url).partition("?")
    name, extension = _splitExtension(path.rstrip("/").rpartition("/")[2])
    if not hasQuery and not (isStrict and extension in _SCRIPTS):
        return None
    verb = _verbIn(link.text, DESTRUCTIVE, most=_MOST_WORDS if isStrict else 1)
    if not verb and isStrict and (hasQuery or any(map(_IDENTIFIER.fullmatch, path.split("/")))):
        verb = _verbIn(link.text, AMBIGUOUS, most=1)
    # A label that repeats the page's name is a title, and the name has been judged already.
    pairs = (each.partition("=") for each in query.split("&"))
    names = [name, *(value for key, _, value in pairs if _NAMING.fullmatch(key))]
    isTitle = verb and any(verb in wordsOf(unquote_plus(each)) for each in names)
    return f"a link that says {verb!r}" if verb and not isTitle else None


def _verbIn(text: str, verbs: frozenset[str], most: int = _MOST_WORDS) -> str | None:
    """The verb that a short name begins or ends with. German and many programmers put it last."""
    words = _wordsOf(text) if len(text) <= _LONGEST_NAME else ()
    if not 0 < len(words) <= most:
        return None
    return next((word for word in (words[0], words[-1]) if word in verbs), None) or _verbInUnspaced(words, verbs)


def _verbInUnspaced(words: Sequence[str], verbs: frozenset[str]) -> str | None:
    """Chinese and Japanese put no space between a verb and its object."""
    word = words[0]
    if len(words) > 1 or len(word) > 8 or word[0] < "\u3040":
        return None
    return next((part for part in (word[:2], word[-2:], word.removesuffix("する")[-2:]) if part in verbs), None)


def _verbGluedTo(name: str) -> str | None:
    """As in ``deletecomment`` and ``editpost``."""
    glued = re.fullmatch(r"(delete|remove|(?:un)?approve|edit(?!ion|or))[a-z]{3,12}", name)
    return glued[1] if glued else None


def _splitExtension(name: str) -> tuple[str, str]:
    found = _EXTENSION.search(name)
    return (name[: found.start()], found[1].lower()) if found else (name, "")


_wordsOf = lru_cache(4096)(wordsOf)
