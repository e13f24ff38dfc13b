"""The options that only `twistd walker` takes, and what they share with `walker serve` and `walker status`."""

from __future__ import annotations

import os
import re

from walker.config import values
from walker.config.checkoptions import CHECK_OPTIONS, pattern
from walker.config.options import Option
from walker.errors import UsageError

STATE_DIR = "walker-state"
MOST_RUNNING = 16
MOST_KEPT = 1000

_HOST_AND_PORT = re.compile(r"(?:(localhost|[\d.]+|\[[\da-fA-F:.]+\]):)?([0-9]+)")


def endpoint(text: str) -> str:
    """A Twisted endpoint string. A bare port is on loopback."""
    if plain := _HOST_AND_PORT.fullmatch(text):
        host, port = (plain[1] or "localhost").replace("localhost", "127.0.0.1"), plain[2]
        if len(port) > 5 or int(port) > 65535:
            raise ValueError(f"expects a port up to 65535, not {port}")
        return f"tcp:{port}:interface=" + host.strip("[]").replace(":", r"\:")
    if ":" not in text:
        raise ValueError(f"expects a port, ADDRESS:PORT or an endpoint such as unix:walker.sock, not {text!r}")
    return text


def checkedToken(token: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(f"{source} must be one word of printable ASCII")
    return token


def tokenFromEnvironment() -> str | None:
    token = os.environ.get("WALKER_TOKEN", "").strip()
    return checkedToken(token, "WALKER_TOKEN") if token else None


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", text):
        raise ValueError("expects up to 64 letters, digits, hyphens and underscores")
    return text


def _interval(text: str) -> float:
    if not 0 < (seconds := values.duration(text)) <= 366 * 86400:
        raise ValueError("expects a time above 0 and up to 366d")
    return seconds


def _webURL(text: str) -> str:
    from walker.model.urls import parseTarget

    try:
        return parseTarget(text)
    except UsageError:
        raise ValueError("expects an http or https URL") from None  # without the value, which may be a secret


def _notifyURL(text: str) -> str:
    if not re.match(r"(?!https?:)[\w+-]+://|mailtos?:", text := text.strip(), re.IGNORECASE):
        return _webURL(text)
    from apprise import Apprise

    if Apprise.instantiate(text) is None:
        raise ValueError("expects an http or https URL, or one of Apprise's, such as mailtos://USER:PASSWORD@HOST")
    return text


def _selector(text: str) -> str:
    from walker.document.selectors import asXPath

    asXPath(text)
    return text


def _atLeastOne(text: str) -> int:
    if not (count := values.count(text)):
        raise ValueError("must be 1 or more")
    return count


DAEMON_OPTIONS = [
    Option("listen", "ENDPOINT", "serve the API and dashboard on a loopback port, or a Twisted endpoint", endpoint),
    Option("state-dir", "DIR", f"where the crawls and the token are kept ({STATE_DIR})", values.path),
    Option("allow-host", "NAME", "accept this name in the Host header, such as a proxy's", repeats=True),
    Option("dashboard-url", "URL", "the address that alerts link to, if it is not that of --listen", _webURL),
    Option("allow-private", None, "let the API crawl private addresses, even when listening beyond loopback"),
    Option("max-crawls", "N", f"how many crawls may be running or paused at once ({MOST_RUNNING})", _atLeastOne),
    Option("keep-crawls", "N", f"how many crawls the daemon keeps, in any state ({MOST_KEPT})", _atLeastOne),
    Option("crawls", "TABLES", "more crawls, each with its own urls and options", isNested=True),
]
ALERT_OPTIONS = [
    Option("notify", "URL", "send each run's summary to a webhook or an Apprise URL", _notifyURL, expands=True),
    Option("alert-include", "RE", "alert only on changes to matching URLs", pattern, repeats=True),
    Option("alert-select", "CSS", "alert only on changes to this part of each page", _selector),
]
JOB_OPTIONS = [
    Option("name", "NAME", "the crawl's ID; by default it is made from its URL", _name),
    Option("every", "T", "crawl again and check the site this often, such as 24h", _interval),
    *ALERT_OPTIONS,
    Option("check", None, "check links to other sites and to assets too, as --every does"),
    *CHECK_OPTIONS,
]
GROUPS = {"the daemon": [*DAEMON_OPTIONS, *JOB_OPTIONS]}
