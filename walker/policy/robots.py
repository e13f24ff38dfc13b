"""
robots.txt, by RFC 9309.

Protego is not used, since it takes a robot's name by its prefix, counts a ``?`` in a rule as three characters,
and does not say which rule decided.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from walker.model import urls

MAX_ROBOTS_SIZE = 500 * 1024
#: With an origin after it, the key of the fact that holds its robots.txt, for an audit to read as Googlebot would.
ROBOTS_FACT = "robots.txt of "

_LINE = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>dis?s?all?ow)|(?P<delay>crawl[- ]?delay)"
    r"|(?P<sitemap>site-?map))\s*[:\s]",
    re.IGNORECASE,
)
_PRODUCT_TOKEN = re.compile(r"\*(?!\S)|[A-Za-z0-9_-]*")
_ASCII = bytes(range(0x80))
_INDEXED = 4  # of a path's first characters


class _Rule(NamedTuple):
    """An Allow or Disallow line. Rules compare by precedence, so of two that match, the greater decides."""

    length: int
    isAllow: bool
    #: What lies between its wildcards.
    parts: list[str]
    isAnchored: bool
    written: str

    @classmethod
    def of(cls, pattern: str, *, isAllow: bool, line: int) -> _Rule:
        parts = list(map(_comparable, re.split(r"\*+", pattern.removesuffix("$"))))
        written = f"robots.txt line {line}: {'Allow' if isAllow else 'Disallow'}: {pattern[:200]}"
        return cls(len(pattern), isAllow, parts, pattern.endswith("$"), written)

    def matches(self, path: str) -> bool:
        """Whether the rule covers `path`. Each part takes its first occurrence, so no pattern can backtrack."""
        first, *rest = self.parts
        if not path.startswith(first):
            return False
        position, last = len(first), rest.pop() if self.isAnchored and rest else None
        for part in rest:
            if (position := path.find(part, position)) < 0:
                return False
            position += len(part)
        if last is not None:
            return path.endswith(last, position)
        return not self.isAnchored or position == len(path)


@dataclass
class _Group:
    """The lines for one robot."""

    rules: list[_Rule] = field(default_factory=list)
    delay: float = 0.0


class RobotsRules:
    """What one robots.txt tells one robot."""

    def __init__(self, body: bytes = b"", robot: str = "*") -> None:
        self.sitemaps: list[str] = []
        group = self._groupFor(robot.lower(), _linesOf(body))
        self.crawlDelay = group.delay
        self.size = len(group.rules) + len(self.sitemaps)
        # By how they start, and the one that would decide first.
        self._rules: dict[str, list[_Rule]] = {}
        for rule in sorted(group.rules, key=lambda rule: rule[:2], reverse=True):
            self._rules.setdefault(rule.parts[0][:_INDEXED], []).append(rule)

    def refusal(self, url: str) -> str | None:
        """The line that forbids `url`, or None if it is allowed."""
        if not self._rules or (path := _comparable(urls.pathAndQueryOf(url))) == "/robots.txt":
            return None
        candidates = (self._rules.get(path[:length], ()) for length in range(_INDEXED + 1))
        firsts = (next((rule for rule in rules if rule.matches(path)), None) for rules in candidates)
        deciding = max(filter(None, firsts), default=None)
        return None if deciding is None or deciding.isAllow else deciding.written

    def _groupFor(self, robot: str, lines: list[str]) -> _Group:
        groups: dict[str, _Group] = {}
        current: dict[str, _Group] = {}
        # Only a rule ends a group's list of robots. A delay is for those named since the delay before it.
        delayed: dict[str, _Group] = {}
        last = ""
        for number, line in enumerate(lines, 1):
            if not (directive := _LINE.match(line)):
                continue
            name, value = str(directive.lastgroup), line[directive.end() :].partition("#")[0].strip()
            if name == "sitemap":
                self.sitemaps += [value] if value else []
            elif name == "agent":
                current, delayed = {} if last == "rule" else current, {} if last else delayed
                token, last = _PRODUCT_TOKEN.findall(value)[0].lower(), ""
                if token in (robot, "*"):
                    current[token] = delayed[token] = groups.setdefault(token, _Group())
            elif name == "delay":
                for group in (current if last == "rule" else delayed).values():
                    group.delay = _seconds(value) or group.delay
                last = last or "delay"
            else:
                last = "rule"
                for group in current.values() if value else ():
                    group.rules.append(_Rule.of(value, isAllow=name == "allow", line=number))
        return groups.get(robot) or groups.get("*") or _Group()


def _comparable(text: str) -> str:
    """A path with its escapes normalised. A rule can name a ``*`` or a ``$`` only by its escape."""
    return urls.withPlainEscapes(quote_from_bytes(text.encode(), "%/?&=:@;,+!()[]"))


def _linesOf(body: bytes) -> list[str]:
    lines = body[:MAX_ROBOTS_SIZE].removeprefix(b"\xef\xbb\xbf").splitlines()
    if len(body) > MAX_ROBOTS_SIZE:
        lines.pop()  # half a rule would forbid more than the whole
    return [line.decode() if line.isascii() else quote_from_bytes(line, _ASCII) for line in lines]


def _seconds(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        return 0.0
    return seconds if 0 < seconds < math.inf else 0.0
