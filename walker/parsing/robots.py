"""
robots.txt, by RFC 9309.

The groups are chosen here, since Protego takes a robot's name by its prefix and is slow on files with many
of them. Protego then matches paths against the one group that applies.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import quote_from_bytes

if TYPE_CHECKING:
    from protego import Protego

MAX_ROBOTS_SIZE = 500 * 1024

_LINE = re.compile(
    r"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>dis?s?all?ow)|(?P<delay>crawl[- ]?delay)"
    r"|(?P<sitemap>site-?map))\s*[:\s]",
    re.IGNORECASE,
)
_PRODUCT_TOKEN = re.compile(r"\*(?!\S)|[A-Za-z0-9_-]*")
_ASCII = bytes(range(0x80))
_MOST_RULES_TO_SEARCH = 1000


@dataclass
class _Group:
    rules: list[tuple[int, str]] = field(default_factory=list)
    delay: float = 0.0


class RobotsRules:
    """The rules of one robots.txt for one robot."""

    def __init__(self, body: bytes = b"", robot: str = "*") -> None:
        self.sitemaps: list[str] = []
        group = self._groupFor(robot.lower(), _linesOf(body))
        self.crawlDelay = group.delay
        self._rules = group.rules
        self._matcher = _matcher([rule for _, rule in group.rules]) if group.rules else None
        self._disallows: list[tuple[int, str, Protego]] | None = None

    def refusal(self, url: str) -> str | None:
        """The line that forbids `url`, or None if it is allowed."""
        if self._matcher is None or self._matcher.can_fetch(url, "*"):
            return None
        for number, rule, matcher in self._longestFirst():
            if not matcher.can_fetch(url, "*"):
                return f"robots.txt line {number}: {rule}"
        return "robots.txt"

    def _longestFirst(self) -> list[tuple[int, str, Protego]]:
        """Protego does not say which rule decided, so each is asked alone."""
        if self._disallows is None:
            rules = [(number, rule) for number, rule in self._rules if rule.startswith("Disallow")]
            rules.sort(key=lambda numbered: -len(numbered[1]))
            self._disallows = [(number, rule, _matcher([rule])) for number, rule in rules[:_MOST_RULES_TO_SEARCH]]
        return self._disallows

    def _groupFor(self, robot: str, lines: list[str]) -> _Group:
        groups: dict[str, _Group] = {}
        current: dict[str, _Group] = {}
        inRules = False
        for number, line in enumerate(lines, 1):
            if not (directive := _LINE.match(line)):
                continue
            name, value = str(directive.lastgroup), line[directive.end() :].partition("#")[0].strip()
            if name == "sitemap":
                self.sitemaps += [value] if value else []
            elif name == "agent":
                if inRules:
                    current, inRules = {}, False
                token = _PRODUCT_TOKEN.findall(value)[0].lower()
                if token in (robot, "*"):
                    current[token] = groups.setdefault(token, _Group())
            else:
                inRules = True
                for group in current.values():
                    if name == "delay":
                        group.delay = _seconds(value) or group.delay
                    elif value:
                        group.rules.append((number, f"{name.capitalize()}: {value}"))
        return groups.get(robot) or groups.get("*") or _Group()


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


def _matcher(rules: list[str]) -> Protego:
    from protego import Protego

    return Protego.parse("\n".join(["User-agent: *", *rules]))
