"""A URL as an operation on an object: its tokens, its verbs and where they stand, and the item that it names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from walker._util.lazy import lazy
from walker.model import urls
from walker.policy.verbs import Effect, Verb, Vocabulary, wordsOf

_ANTI_FORGERY = re.compile(
    r"csrf|xsrf|nonce$|sectok|sesskey|form_?key|(?:authenticity|verification|security|form).?tok"
)
_TOKEN = re.compile(r"(?!.*(?:page|next|prev|contin|cursor)).*token")
_TOKEN_AS_NAME = re.compile(r"[0-9a-f]{32}")
_SHORTEST_TOKEN = 6
_LONGEST_NAME = 60
_COMMAND = re.compile(r"(?:.*[-_.\[]|sub|fuse)?(?:a[ck]tion|accion|act|do|op|operation|cmd|command|task|method)\]?")
#: Parameters whose value is the name of a page, or what a reader typed.
_NAMING = re.compile(
    r"id|idx|ns|title|.*name|slug|path|file|dir|folder|.*box|p|n|page|topic|tag|cat|category|q|s|query|search|term"
)
#: Folders in which a segment is the name of a page.
_NAMING_FOLDERS = frozenset({"wiki", "tag", "tags", "tree", "branch", "help"})
#: Parameters that choose how to show a page, or where to go afterwards.
_VIEWING = re.compile(
    r"p|pg|page|paged|start.*|offset|from|skip|limit|per_?page|v|ver|version|.*(?:sort|filter).*|order_?by|lang|next|utm_.*"
)
_IDENTIFIER = re.compile(r"\d+|(?=\D*\d)[0-9a-f-]{8,}", re.IGNORECASE)
_DATE_IN_PATH = re.compile(r"/(?:19|20)\d\d/\d\d?(?:/\d\d?)?(?=/)")
_PLURAL = re.compile("[^su]s$")
_SEPARATOR = re.compile("[/:.]")
_EXTENSION = re.compile(r"\.([a-z][a-z0-9]{0,5})$", re.IGNORECASE)
_SCRIPTS = frozenset({"", "php", "asp", "aspx", "ashx", "jsp", "jspa", "cgi", "pl", "do", "action", "cfm"})


class Place(Enum):
    """Where in a URL a verb stands."""

    COMMAND = auto()  # ?action=delete
    PARAMETER = auto()  # ?delete=7, ?x=delete
    AFTER_OBJECT = auto()  # /posts/7/delete
    BEFORE_OBJECT = auto()  # /delete/7, /delete.php?id=7
    ALONE = auto()  # /account/delete


class Order(NamedTuple):
    """A verb in a URL, and the words that tell the user of it."""

    verb: Verb
    place: Place
    sign: str

    @property
    def isWeighty(self) -> bool:
        """Whether it can count in a crawl with no credentials."""
        return self.place is Place.COMMAND or self.verb.effect is Effect.DESTROYS


class ActionURL:
    """A URL, taken apart as an operation on an object. The folders that it shares with `pageURL` are no orders."""

    def __init__(self, url: str, pageURL: str = "") -> None:
        path, _, query = urls.pathAndQueryOf(url).partition("#")[0].partition("?")
        self._url, self._pageURL = url, pageURL
        self.segments = _segmentsOf(path)
        pairs = (each.partition("=") for each in query.replace(";", "&").split("&") if each)
        self.parameters = [(unquote_plus(name), unquote_plus(value)) for name, _, value in pairs]
        self._folder = "".join(self.segments[-2:-1])
        self.name, self.extension = _splitExtension(self.segments[-1] if self.segments else "")

    @lazy
    def arguments(self) -> list[tuple[str, str]]:
        """The parameters that may say what to do, or to what."""
        return [each for each in self.parameters if not _VIEWING.fullmatch(each[0].lower())]

    @lazy
    def identifiers(self) -> list[str]:
        return list(filter(_IDENTIFIER.fullmatch, [*self.segments, *(value for _, value in self.arguments)]))

    @property
    def commands(self) -> list[str]:
        return [value for name, value in self.parameters if _COMMAND.fullmatch(name.lower())]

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
    def isMember(self) -> bool:
        """Whether it is an item of a collection and no more, such as ``/issues/7``. By convention, a GET reads that."""
        return not self.parameters and self.identifiers == self.segments[-1:] and bool(_PLURAL.search(self._folder))

    @property
    def isInNamingFolder(self) -> bool:
        return not self.parameters and self._folder in _NAMING_FOLDERS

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
        names = [self.name.lstrip("0123456789"), *(value for key, value in self.parameters if _NAMING.fullmatch(key))]
        spellings = {_plain(each) for name in names for each in (name, _SEPARATOR.split(name)[-1])}
        return bool(_plain(label)) and _plain(label) in spellings

    def putsBeforeItem(self, label: str) -> bool:
        """Whether `label` is the URL's own word for what it does to an item: ``/ship/7`` or ``/ship.php?id=7``."""
        words = [self._folder, self.name if self.arguments else ""]
        return bool(_plain(label)) and _plain(label) in map(_plain, words)

    def token(self, isStrict: bool) -> str | None:
        for name, value in self.parameters:
            key = name.lower()[:_LONGEST_NAME]
            if len(value) >= _SHORTEST_TOKEN and (_ANTI_FORGERY.search(key) or (isStrict and _TOKEN.fullmatch(key))):
                return f"the anti-forgery token {name[:_LONGEST_NAME]}"
            if value == "1" and _TOKEN_AS_NAME.fullmatch(key):
                return "an anti-forgery token"
        return None

    def orders(self, verbs: Vocabulary) -> list[Order]:
        return [each for each in (*self._inQuery(verbs), *self._inPath(verbs)) if each.verb.effect > Effect.READS]

    def _inQuery(self, verbs: Vocabulary) -> Iterator[Order]:
        for name, value in self.parameters:
            if len(name) > _LONGEST_NAME:
                continue
            verb = None if _VIEWING.fullmatch(name.lower()) else verbs.inName(name)
            if verb and (value or verb.effect >= Effect.DESTROYS):  # a flag such as ?unhide only changes the view
                yield Order(verb, Place.PARAMETER, f"the parameter {name}")
            # In a route such as post/delete or Special:UserLogout, the last part is the command.
            command = _SEPARATOR.split(value.rstrip("/"))[-1]
            if value.isdigit() or "://" in value or not (verb := verbs.inName(command)):
                continue
            isName = _NAMING.fullmatch(name.lower()) and len(self.parameters) == 1
            if _COMMAND.fullmatch(name.lower()):
                verb = verb._replace(isDoubtful=verb.isDoubtful and verb.effect < Effect.DESTROYS)
                yield Order(verb, Place.COMMAND, f"{name}={command}")
            elif verb.effect >= (Effect.SIGNS_OUT if isName else Effect.DESTROYS):
                yield Order(verb, Place.PARAMETER, f"{name}={command}")

    def _inPath(self, verbs: Vocabulary) -> Iterator[Order]:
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
                yield Order(verb, Place.ALONE, "a sign-out address")
                continue
            if index and _IDENTIFIER.fullmatch(segments[index - 1]) and extension in (*_SCRIPTS, "html", "htm"):
                place = Place.AFTER_OBJECT if index >= last - 1 else None
            elif extension not in _SCRIPTS:
                place = None
            elif index == last:
                isScript = extension and verb.word != "edit"  # with no object, that is a list of what can be edited
                place = Place.BEFORE_OBJECT if self.identifiers or isScript else Place.ALONE
            else:
                # /delete/alice names its object, but /install/linux is a manual's, and /remove/guide.pdf may be a file.
                isOrder = index == last - 1 and verb.effect is Effect.DESTROYS and len(wordsOf(name)) == 1
                place = Place.ALONE if isOrder else None
                verb = verb._replace(isDoubtful=verb.isDoubtful or self.extension not in _SCRIPTS)
            if place:
                yield Order(verb, place, f"{verb.word!r} in the path")


def _segmentsOf(path: str) -> list[str]:
    return [unquote(each.partition(";")[0]) for each in _DATE_IN_PATH.sub("", path).split("/") if each]


def _splitExtension(name: str) -> tuple[str, str]:
    found = _EXTENSION.search(name) if "." in name else None
    return (name[: found.start()], found[1].lower()) if found else (name, "")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
