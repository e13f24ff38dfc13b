"""What can be told from a URL alone. It orders and groups URLs, and never rules one out."""

from __future__ import annotations

import re
from collections import Counter
from hashlib import blake2b

from walker.model import urls

#: The names that servers give to a session id and to nothing else.
_SESSION = re.compile(r"[;?&](?:jsessionid|phpsessid|aspsessionid\w{0,8}|cftoken|oscsid|zenid)=[^;?&/]+", re.IGNORECASE)
_PAGE_NUMBER = re.compile(
    r"[?&;](?:\w{0,12}[_-])?(?:c?paged?|pg|pagina|seite|start|offset|ofs|from|skip|first)=\d+(?:$|[&;])"
    r"|/page[/-]?\d+/?(?:$|[?;])",
    re.IGNORECASE,
)
_SEPARATOR = re.compile("[&;]")
_DIGIT = re.compile(r"\d")
_WORD_VALUE = re.compile(r"=[^A-Za-z]*[A-Za-z]")


def siteOf(url: str) -> str:
    """The host without ``www.``, so that a site that redirects between its spellings is one site."""
    return urls.hostOf(url).removeprefix("www.")


def parametersOf(url: str) -> list[str]:
    """Each ``name=value`` in the query."""
    query = url.partition("?")[2]
    return _SEPARATOR.split(query) if query else []


def rankOf(url: str) -> int:
    """Lower for likelier content. One parameter often names a page, and further ones a view of it."""
    return max(0, len(parametersOf(url)) - 1)


def folderOf(url: str) -> str:
    """A pattern for the URLs in the same first folder, or with the same script. Numbered folders count as one."""
    first, slash, _ = urls.pathOf(url)[1:].partition(";")[0].partition("/")
    name = "*" if _DIGIT.search(first) or not (slash or "?" in url) else first
    return f"{urls.originOf(url)}/{name}/*" if slash else f"{urls.originOf(url)}/{name.partition('.')[0].rstrip('*')}*"


def rootOf(url: str) -> str:
    return urls.originOf(url) + "/*"


def shapeOf(url: str) -> tuple[int, frozenset[str]]:
    """The number of path segments and the names of the parameters. Pages of one shape tend to be of one kind."""
    return url.partition("?")[0].count("/"), frozenset(each.partition("=")[0] for each in parametersOf(url))


def isFiltered(url: str) -> bool:
    """Whether the query says more than one number or date, as that of a sorted or filtered list does."""
    parameters = parametersOf(url)
    return len(parameters) > 1 or any(map(_WORD_VALUE.search, parameters))


def isMadeFrom(url: str, page: str) -> bool:
    """Whether it adds an extension to a page's path, or takes over one of its parameters."""
    return url.startswith(page.partition("?")[0] + ".") or not set(parametersOf(page)).isdisjoint(parametersOf(url))


def isPaged(url: str) -> bool:
    """Whether it is a later page of a list."""
    return _PAGE_NUMBER.search(url) is not None


def repeatsItself(url: str) -> bool:
    """Whether it has one path segment or parameter three times, as a wrong relative link makes it."""
    parts = [*filter(None, urls.pathOf(url).split("/")), *parametersOf(url)]
    return len(parts) - len(set(parts)) >= 2 and max(Counter(parts).values()) >= 3


def withoutSession(url: str) -> str:
    return _SESSION.sub("", url) if "=" in url else url


def digestOf(text: str) -> int:
    """A hash that is the same in every process, and small enough for JSON."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest())
