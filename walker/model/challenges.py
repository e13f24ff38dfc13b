"""Bot walls: the challenges for browsers that some sites send in place of a page."""

from __future__ import annotations

import re
from collections.abc import Container

#: Why the links of such a page are not known.
CHALLENGED = "a challenge for browsers was sent in its place"

_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha")
_TITLE = re.compile(
    r"""just\ a\ moment(?:\.\.\.|…) | attention\ required!.* | checking\ your\ browser.* | ddos-guard
      | client\ challenge | vercel\ security\ checkpoint | pardon\ our\ interruption | human\ verification
      | making\ sure\ you.re\ not\ a\ bot! | are\ you\ a\ (?:robot|human)\? | one\ moment,\ please\.\.\.""",
    re.IGNORECASE | re.VERBOSE,
)


def isChallenge(headers: Container[str], title: str | None) -> bool:
    """Whether a response is a challenge. `headers` has the names of its headers, in lower case."""
    return any(name in headers for name in _HEADERS) or bool(_TITLE.fullmatch(title or ""))
