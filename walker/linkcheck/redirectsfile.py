"""The ``_redirects`` file of a built site, as Netlify, Cloudflare Pages and GitLab Pages read it."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from walker.model import urls

_STATUS = re.compile(r"([2-5]\d\d)(!?)")
_PLACEHOLDER = re.compile(r":([A-Za-z]\w*)")
_VARIABLE = re.compile(r"(\*|(?<=/):[A-Za-z]\w*)")


class Redirect(NamedTuple):
    """What a rule says of a URL: with a 3xx `status`, where it has moved; with any other, what is served for it."""

    status: int
    url: str


class _Rule(NamedTuple):
    line: int
    #: Empty if it is for any.
    origin: str
    path: re.Pattern[str]
    placeholders: list[str]
    query: dict[str, str]
    to: str
    status: int
    isForced: bool


class RedirectsFile:
    """A line is ``FROM [NAME=:VALUE...] TO [STATUS[!]]``. One with a condition, such as a country, is left out."""

    def __init__(self, text: str) -> None:
        # By their path if that is literal, since a site may have thousands. The others are under None.
        self._rules: defaultdict[str | None, list[_Rule]] = defaultdict(list)
        for number, line in enumerate(text.split("\n")):
            words = re.sub(r"(?:^|\s)#.*", "", line).split()
            if len(words) > 1:
                self._add(number, *words)

    def __bool__(self) -> bool:
        return bool(self._rules)

    def find(self, url: str, *, hasFile: bool) -> Redirect | None:
        """The first rule that applies. A file hides every rule that is not forced with ``!``."""
        path, query = _plain(urls.pathOf(url)), url.partition("?")[2]
        given = dict(parse_qsl(query))
        for rule in sorted([*self._rules.get(path, ()), *self._rules.get(None, ())]):
            isTried = (rule.isForced or not hasFile) and rule.origin in ("", urls.originOf(url))
            found = isTried and (rule.path.fullmatch(unquote(urls.pathOf(url))) or rule.path.fullmatch(path + "/"))
            if found and rule.query.keys() <= given.keys():
                values = dict(zip(rule.placeholders, found.groups(), strict=True))
                values |= {value[1:]: given[name] for name, value in rule.query.items()}
                to = _PLACEHOLDER.sub(lambda name: values.get(name[1], name[0]), rule.to)  # noqa: B023
                if (onward := urls.join(url, to)) and onward != url:
                    return Redirect(rule.status, onward)
        return None

    def _add(self, line: int, source: str, *rest: str) -> None:
        query = dict(word.split("=", 1) for word in rest if "=:" in word and not word.startswith(("/", *urls.WEB)))
        to, code, *conditions = [*rest[len(query) :], "301"] if len(rest) > len(query) else ("", "")
        absolute = urls.normalize(source) if urls.isWeb(source) else None
        path = _plain(urls.pathOf(absolute) if absolute else source)
        if (status := _STATUS.fullmatch(code)) and len(conditions) <= 1 and path.count("*") <= 1:
            parts = _VARIABLE.split(path)
            placeholders = ["splat" if part == "*" else part[1:] for part in parts[1::2]]
            parts[::2] = map(re.escape, parts[::2])
            parts[1::2] = ["(.*)" if part == "*" else "([^/]+)" for part in parts[1::2]]
            origin, pattern = urls.originOf(absolute) if absolute else "", re.compile("".join(parts) + "/?")
            rule = _Rule(line, origin, pattern, placeholders, query, to, int(status[1]), bool(status[2]))
            self._rules[None if placeholders else path].append(rule)


def _plain(path: str) -> str:
    """The hosts match a path with or without its final slash."""
    return unquote(path).removesuffix("/")
