"""
The judgement of whether a link or a button changes something. It knows no product.

Three things can show that it does:

- Its URL gives an order, by an anti-forgery token, a command such as ``?action=delete``, or a verb in the path. The
  weaker the verb, the more easily a link that is the name of a page outweighs it.
- Its label or its icon gives an order, in the page's language.
- It is a control beside an item, whatever its words, and they are not known to only read.

A visitor with no credentials can change little, so a word is then not enough: the link must also look like a control.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from walker._util.lazy import lazy
from walker.document.controls import Control
from walker.model import urls
from walker.policy.verbs import Effect, Verb, Vocabulary, pointsAtItem, vocabularyOf, wordsOf

_ANTI_FORGERY = re.compile(
    r"csrf|xsrf|nonce$|sectok|sesskey|form_?key|(?:authenticity|verification|security|form).?tok"
)
_TOKEN = re.compile(r"(?!.*(?:page|next|prev|contin|cursor)).*token")
_TOKEN_AS_NAME = re.compile(r"[0-9a-f]{32}")
_SHORTEST_TOKEN = 6
_LONGEST_NAME = 60
_COMMAND = re.compile(r"(?:.*[-_.\[]|sub|fuse)?(?:a[ck]tion|accion|act|do|op|operation|cmd|command|task|method)\]?")
#: Parameters whose value is the name of a page, or what a reader typed.
_NAMING = re.compile(r"id|idx|ns|title|name|slug|path|file|dir|p|n|page|topic|tag|cat|category|q|s|query|search|term")
#: Parameters that choose how to show a page, or where to go afterwards.
_VIEWING = re.compile(
    r"p|pg|page|paged|start|offset|from|skip|limit|per_?page|v|ver|version|sort.*|order_?by|lang|next|utm_.*"
)
_IDENTIFIER = re.compile(r"\d+|(?=\D*\d)[0-9a-f-]{8,}", re.IGNORECASE)
_DATE_IN_PATH = re.compile(r"/(?:19|20)\d\d/\d\d?(?:/\d\d?)?(?=/)")
_SEPARATOR = re.compile("[/:.]")
_EXTENSION = re.compile(r"\.([a-z][a-z0-9]{0,5})$", re.IGNORECASE)
_SCRIPTS = frozenset({"", "php", "asp", "aspx", "ashx", "jsp", "jspa", "cgi", "pl", "do", "action", "cfm"})
_DESTROYING_ICON = re.compile(
    r"trash|delete|remove|(?<![a-z])(?:bin|del|(?:log|sign).?out|power.off)(?![a-z])|[🗑❌✖✕✗✘×]"
)
_IN_WORDS = {"button": "a button", "icon": "an icon", "menu entry": "a menu entry"}
_CREATING = ("new", "add", "create")
_MISSING = re.compile(r"(?<!\S)(?:new|missing|nonexistent|redlink|create\w*)(?!\S)")


class _Place(Enum):
    """Where in a URL a verb stands."""

    COMMAND = auto()  # ?action=delete
    PARAMETER = auto()  # ?delete=7, ?x=delete
    AFTER_OBJECT = auto()  # /posts/7/delete
    BEFORE_OBJECT = auto()  # /delete/7, /delete.php?id=7
    ALONE = auto()  # /account/delete


class _Order(NamedTuple):
    verb: Verb
    place: _Place
    sign: str

    @property
    def isWeighty(self) -> bool:
        """Whether it can count in a crawl with no credentials."""
        return self.place is _Place.COMMAND or self.verb.effect is Effect.DESTROYS


class ActionURL:
    """A URL, taken apart as an operation on an object. The folders that it shares with `pageURL` are no orders."""

    def __init__(self, url: str, pageURL: str = "") -> None:
        path, _, query = urls.pathAndQueryOf(url).partition("#")[0].partition("?")
        self._url, self._pageURL = url, pageURL
        self.segments = _segmentsOf(path)
        pairs = (each.partition("=") for each in query.replace(";", "&").split("&") if each)
        self.parameters = [(unquote_plus(name), unquote_plus(value)) for name, _, value in pairs]
        self.name, self.extension = _splitExtension(self.segments[-1] if self.segments else "")

    @lazy
    def arguments(self) -> list[tuple[str, str]]:
        """The parameters that may say what to do, or to what."""
        return [each for each in self.parameters if not _VIEWING.fullmatch(each[0].lower())]

    @lazy
    def identifiers(self) -> list[str]:
        return list(filter(_IDENTIFIER.fullmatch, [*self.segments, *(value for _, value in self.arguments)]))

    @property
    def isStatic(self) -> bool:
        return self.extension not in _SCRIPTS and not self.parameters

    @property
    def hasObject(self) -> bool:
        return bool(self.arguments or self.identifiers)

    @property
    def isAboutPage(self) -> bool:
        """Whether it names the item that the page itself is about."""
        return bool(self.identifiers) and self.identifiers[0] in re.split("[/=&;?]", self._pageURL)[3:]

    @property
    def isOperation(self) -> bool:
        """Whether it does more than name an item: ``/orders/7/ship`` and ``?id=7&m=2`` do, but not ``/orders/7``."""
        if not self.identifiers:
            return False
        inPath = any(map(_IDENTIFIER.fullmatch, self.segments))
        endsInWord = inPath and not _IDENTIFIER.fullmatch(self.name) and len(wordsOf(self.name)) <= 3
        return endsInWord or inPath + len(self.arguments) > 1

    @property
    def form(self) -> str:
        """The URL with ``*`` for its object, which the same operation on another item shares."""
        segments = ["*" if _IDENTIFIER.fullmatch(each) else each for each in self.segments]
        objects = [name for name, value in self.arguments if _IDENTIFIER.fullmatch(value)]
        # Of several numbers, one may say what to do.
        objects = [name for name in objects if name.lower().endswith("id")] or objects
        if "*" not in segments and not objects:
            objects = [name for name, value in self.arguments if _NAMING.fullmatch(name) or "." in value]
            if not self.arguments and len(segments) > 2:
                segments[-2 if self.extension in _SCRIPTS else -1] = "*"
        query = sorted(
            f"{name}={'*' if name in objects or len(value) > 15 else value}" for name, value in self.arguments
        )
        query += sorted(f"{name}=*" for name, _ in self.parameters if _VIEWING.fullmatch(name.lower()))
        return f"{urls.originOf(self._url)}/{'/'.join(segments)}?{'&'.join(query)}".removesuffix("?")

    def carries(self, label: str) -> bool:
        """Whether `label` is the name that the URL gives to a page, with or without its namespace."""
        names = [self.name, *(value for key, value in self.parameters if _NAMING.fullmatch(key))]
        spellings = {_plain(each) for name in names for each in (name, _SEPARATOR.split(name)[-1])}
        return bool(_plain(label)) and _plain(label) in spellings

    def token(self, isStrict: bool) -> str | None:
        for name, value in self.parameters:
            key = name.lower()[:_LONGEST_NAME]
            if len(value) >= _SHORTEST_TOKEN and (_ANTI_FORGERY.search(key) or (isStrict and _TOKEN.fullmatch(key))):
                return f"the anti-forgery token {name[:_LONGEST_NAME]}"
            if value == "1" and _TOKEN_AS_NAME.fullmatch(key):
                return "an anti-forgery token"
        return None

    def orders(self, verbs: Vocabulary) -> list[_Order]:
        return [each for each in (*self._inQuery(verbs), *self._inPath(verbs)) if each.verb.effect > Effect.READS]

    def _inQuery(self, verbs: Vocabulary) -> Iterator[_Order]:
        for name, value in self.parameters:
            if len(name) > _LONGEST_NAME:
                continue
            # A flag such as ?unhide only changes the view.
            if (verb := verbs.inName(name)) and (value or verb.effect >= Effect.DESTROYS):
                yield _Order(verb, _Place.PARAMETER, f"the parameter {name}")
            # In a route such as post/delete or Special:UserLogout, the last part is the command.
            command = _SEPARATOR.split(value.rstrip("/"))[-1]
            if value.isdigit() or "://" in value or not (verb := verbs.inName(command)):
                continue
            isName = _NAMING.fullmatch(name.lower()) and len(self.parameters) == 1
            if _COMMAND.fullmatch(name.lower()):
                verb = verb._replace(isDoubtful=verb.isDoubtful and verb.effect < Effect.DESTROYS)
                yield _Order(verb, _Place.COMMAND, f"{name}={command}")
            elif verb.effect >= (Effect.SIGNS_OUT if isName else Effect.DESTROYS):
                yield _Order(verb, _Place.PARAMETER, f"{name}={command}")

    def _inPath(self, verbs: Vocabulary) -> Iterator[_Order]:
        """The verb is the last segment, or the last but for what it acts on. One that signs out may be anywhere."""
        segments = self.segments
        if not any(verbs.inName(_splitExtension(each)[0]) for each in segments if not each.isdigit()):
            return
        page = _segmentsOf(urls.pathOf(self._pageURL)) if urls.isWeb(self._pageURL) else []
        last = max((index for index, each in enumerate(segments) if not _IDENTIFIER.fullmatch(each)), default=-1)
        first = len(page) if len(page) < len(segments) and segments[: len(page)] == page else 0
        for index in range(first, last + 1):
            name, extension = _splitExtension(segments[index])
            if not (verb := verbs.inName(name)):
                continue
            if verb.effect is Effect.SIGNS_OUT:
                yield _Order(verb, _Place.ALONE, "a sign-out address")
                continue
            if index and _IDENTIFIER.fullmatch(segments[index - 1]) and extension in (*_SCRIPTS, "html", "htm"):
                place = _Place.AFTER_OBJECT if index >= last - 1 else None
            elif extension not in _SCRIPTS:
                place = None
            elif index == last:
                isScript = extension and verb.word != "edit"  # with no object, that is a list of what can be edited
                place = _Place.BEFORE_OBJECT if self.identifiers or isScript else _Place.ALONE
            else:
                # /delete/alice names its object, but /install/linux is a manual's, and /remove/guide.pdf may be a file.
                isOrder = index == last - 1 and verb.effect is Effect.DESTROYS and len(wordsOf(name)) == 1
                place = _Place.ALONE if isOrder else None
                verb = verb._replace(isDoubtful=verb.isDoubtful or self.extension not in _SCRIPTS)
            if place:
                yield _Order(verb, place, f"{verb.word!r} in the path")


def signOfAction(url: ActionURL, control: Control, *, isSignedIn: bool) -> str | None:
    """What shows that following `control` to `url` changes something, in words. None if it seems to lead to a page."""
    if token := url.token(isSignedIn):
        return token
    link = _Link(url, control)
    isOrder = link.countsSignedIn if isSignedIn else link.countsAnonymously
    if sign := next((order.sign for order in url.orders(link.verbs) if isOrder(order)), None):
        return sign
    return (link.signInWords() or link.signInForm()) if isSignedIn else link.signInWordAlone()


def signInURL(url: ActionURL, *, isSignedIn: bool, isAsset: bool = False) -> str | None:
    """The same for a URL that no reader clicks on, such as a redirect's or an image's. Only a plain order counts."""
    # An image's URL is often signed, and a script's often lists modules by name.
    if token := url.token(isSignedIn and not isAsset):
        return token
    for verb, place, sign in url.orders(vocabularyOf("")):
        isPlain = verb.effect >= Effect.DESTROYS and not verb.isDoubtful
        if (place is _Place.COMMAND and not verb.isDoubtful) or (isPlain and place is _Place.AFTER_OBJECT):
            return sign
        if isPlain and isSignedIn and not (isAsset and place is _Place.PARAMETER):
            return sign
    return None


class _Link:
    """A control and its URL, weighed against each other."""

    def __init__(self, url: ActionURL, control: Control) -> None:
        self._url, self._control = url, control
        self.verbs = vocabularyOf(control.language)
        self._words = wordsOf(control.label)
        self._verb = self.verbs.inLabel(control.label)
        #: What its label orders, or None if that is nothing or only to read.
        self._effect = self._verb.effect if self._verb and self._verb.effect > Effect.READS else None
        self._isStyled = bool(control.style) and not (control.isNavigation and control.style == "menu entry")

    @lazy
    def _differsFromPeers(self) -> bool:
        """Whether the links to other items of its kind have labels of their own, and so are names."""
        peers = self._control.peers
        names = {each for each in peers if not self._isOrder(each)} - {self._control.label}
        return 2 * len(names) > len(peers)

    @lazy
    def _isRepeated(self) -> bool:
        return self._control.isRepeated and not (self._control.isTitle or self._differsFromPeers)

    @lazy
    def _isName(self) -> bool:
        """Whether its place shows it to be the name of a page, whatever its words."""
        control = self._control
        if control.isFile:
            return True
        if self._isStyled:
            return False
        verb, length = self._verb, len(self._words)
        if verb is None or verb.effect is Effect.READS:
            return control.isTitle or (self._differsFromPeers and not self._url.isOperation)
        if control.isTitle:
            # A page of settings may list its orders as rows, each with an explanation.
            isTerse = verb.effect >= Effect.DESTROYS and length < 4
            return self._differsFromPeers or not (isTerse or pointsAtItem(self._words) or control.isRepeated)
        # A menu of numbered pages may have "Log out" among them.
        isBare = length <= (2 if verb.effect is Effect.SIGNS_OUT else 1) and not verb.isDoubtful
        return self._differsFromPeers and not (self._url.isOperation or isBare)

    @property
    def _isPlain(self) -> bool:
        """Whether it is words that give no order, and look like no control."""
        return bool(self._control.label) and not (self._effect or self._isStyled or self._isRepeated)

    @property
    def _opensNamedPage(self) -> bool:
        """A wiki links to a missing article, and an admin interface to a record, by the form that edits it."""
        control = self._control
        if self._isStyled or control.isNavigation or not control.label:
            return False
        isMissing = _MISSING.search(control.hints) and not (self._effect or self._isRepeated or control.isBesideItem)
        return self._url.carries(control.label) or bool(isMissing and len(self._words) > 1) or control.isOnlyWayToRow

    def countsSignedIn(self, order: _Order) -> bool:
        """Whether `order` is meant as one. The stronger the verb, the more clearly the link must show otherwise."""
        verb, place = order.verb, order.place
        if place is _Place.COMMAND and verb.isDoubtful:
            return not (self._control.isNavigation and verb.effect is Effect.CHANGES)
        if place is _Place.COMMAND:
            return not (verb.effect is Effect.OPENS and self._opensNamedPage)
        if self._control.isFile and verb == self.verbs.inName(_splitExtension(self._control.label.rstrip("/"))[0]):
            return False
        if verb.effect >= Effect.DESTROYS and not verb.isDoubtful:
            isTitle = self._isName and self._url.carries(self._control.label) and verb.effect is Effect.DESTROYS
            return not (isTitle and place is _Place.ALONE)
        if verb.effect is Effect.OPENS and place in (_Place.AFTER_OBJECT, _Place.BEFORE_OBJECT):
            return not (self._isName or self._isPlain) or (verb.word in _CREATING and bool(self._url.extension))
        if place is _Place.AFTER_OBJECT:
            return not (self._isName and self._url.carries(self._control.label) and not self._isRepeated)
        if place is _Place.ALONE and verb.effect <= Effect.CHANGES:
            isMeant = verb.effect is Effect.CHANGES or wordsOf(self._url.name) == (verb.word,)
            return isMeant and self._isStyled and bool(self._effect)
        isNamed = len(self._words) > 1 or self._url.isStatic or self._differsFromPeers
        isNamed |= verb.isDoubtful and self._control.isNavigation
        return not (self._isName or (self._isPlain and isNamed))

    def countsAnonymously(self, order: _Order) -> bool:
        """Whether `order` is meant as one. Unless it is a command, the link must look like a control too."""
        verb, place = order.verb, order.place
        looksLikeControl = self._isStyled or self._isRepeated or not self._control.label
        if place is _Place.COMMAND:
            if verb.effect is Effect.OPENS:
                return not self._opensNamedPage
            if verb.isDoubtful:
                return looksLikeControl or (self._url.isOperation and not self._isName)
            return verb.effect >= Effect.DESTROYS or not self._isName
        if verb.effect is not Effect.DESTROYS or self._isName:
            return False
        if place is _Place.ALONE:
            return self._effect is Effect.DESTROYS and (
                pointsAtItem(self._words) or (self._control.isBesideItem and self._isStyled)
            )
        if verb.isDoubtful:
            return looksLikeControl and (self._effect is Effect.DESTROYS or place is _Place.AFTER_OBJECT)
        return looksLikeControl or bool(self._effect)

    def signInWordAlone(self) -> str | None:
        """With no credentials, only a label that is nothing but a plain order counts."""
        verb, label = self._verb, self._control.label
        if not (verb and verb.effect >= Effect.DESTROYS and not verb.isDoubtful and self._url.parameters):
            return None
        isAlone = len(self._words) == 1 or pointsAtItem(self._words) or self._isStyled
        return f"a link that says {verb.word!r}" if isAlone and not (self._isName or self._url.carries(label)) else None

    def signInWords(self) -> str | None:
        """An order in its label or its icon."""
        url, control, verb = self._url, self._control, self._verb
        if url.isStatic or self._isName:
            return None
        if not self._words or control.style == "icon" or (self._isStyled and not verb and url.hasObject):
            icon = _DESTROYING_ICON.search(f"{control.hints.lower()} {'' if self._words else control.label}")
            if icon:
                return f"a link that shows {icon[0]!r}"
        isPointed = pointsAtItem(self._words)
        if verb is None:
            isOrder = self._words[1:2] in (("this",), ("as",)) and url.isOperation and not self._onlyReads
            return f"a link that says {control.label!r}" if isOrder else None
        # A label that repeats the page's name is a title, unless it is as terse as "Purge old sessions".
        isTerse = verb.effect is Effect.DESTROYS and len(self._words) <= 3 and not url.parameters
        if verb.effect is Effect.READS or (url.carries(control.label) and not (isTerse or isPointed or self._isStyled)):
            return None
        if verb.effect >= Effect.DESTROYS:
            isOrder = not verb.isDoubtful or len(self._words) <= 2 or isPointed or self._isStyled
        elif verb.effect is Effect.CHANGES:
            isBare = len(self._words) == 1 or self._isRepeated or self._isStyled or verb.comesLast
            isBare &= not (verb.isDoubtful and control.isNavigation)
            isOrder = isPointed or url.isOperation or (isBare and url.hasObject)
        else:
            isOrder = (len(self._words) == 1 or self._isStyled or isPointed) and bool(url.arguments or url.isOperation)
            isOrder |= verb.word in ("add", "create") and url.hasObject  # there may be no form at all
        return f"a link that says {verb.word!r}" if isOrder else None

    def signInForm(self) -> str | None:
        """A control in any language."""
        url, control = self._url, self._control
        if url.isStatic or control.isNavigation or self._isName or self._onlyReads or self._effect is Effect.OPENS:
            return None
        isOperation = url.isOperation and not (control.endsInItem and not url.arguments)
        if control.isBesideItem and self._isStyled:
            isExtra = control.itemHasPage and (url.hasObject or control.endsInItem) and not self._differsFromPeers
            if isOperation or isExtra:
                return f"{_IN_WORDS[control.style]} beside an item"
        if self._isRepeated and (isOperation or (control.isBesideItem and not url.parameters)):
            return "a link that is repeated beside each item"
        if self._isStyled and isOperation and url.isAboutPage:
            return f"{_IN_WORDS[control.style]} that acts on the page's item"
        isAlone = control.style == "icon" and not control.isBesideItem
        return "an icon alone" if isAlone and url.arguments and url.identifiers else None

    @property
    def _onlyReads(self) -> bool:
        """Whether its label, its icon or its URL says so. A count, or an English plural, names a list."""
        url, control = self._url, self._control
        if self._verb:
            return self._verb.effect is Effect.READS
        commands = [value for name, value in url.parameters if _COMMAND.fullmatch(name.lower())]
        words = [*self._words, *(word for each in (url.name, *commands) for word in wordsOf(each))]
        words += wordsOf(control.hints) if control.style == "icon" else ()
        verbs = [self.verbs.verbAt([word]) for word in words if word != "link"]
        if any(verb and verb.effect is Effect.READS for verb in verbs):
            return not any(verb and verb.effect > Effect.READS for verb in verbs)
        isPlural = len(self._words) == 1 and self._words[0].endswith("s") and url.carries(control.label)
        return isPlural or (control.style != "icon" and any(map(str.isdigit, control.label)) and not self._isStyled)

    def _isOrder(self, label: str) -> bool:
        verb = self.verbs.inLabel(label)
        return verb is not None and verb.effect > Effect.READS


def _segmentsOf(path: str) -> list[str]:
    return [unquote(each.partition(";")[0]) for each in _DATE_IN_PATH.sub("", path).split("/") if each]


def _splitExtension(name: str) -> tuple[str, str]:
    found = _EXTENSION.search(name) if "." in name else None
    return (name[: found.start()], found[1].lower()) if found else (name, "")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
