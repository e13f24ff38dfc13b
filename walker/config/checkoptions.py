"""The options that a check and an audit have beside a crawl's. Quick to import."""

from __future__ import annotations

import re

from walker.config import values
from walker.config.options import Option

FORMATS = ("text", "json", "csv", "junit", "sarif", "markdown", "html")


def pattern(text: str) -> str:
    if not text:
        raise ValueError("expects a regular expression, and an empty one would match everything")
    try:
        return re.compile(text).pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None


def _format(text: str) -> str:
    if text not in FORMATS:
        raise ValueError(f"expects one of {', '.join(FORMATS)}, not {text!r}")
    return text


#: What is checked. The daemon takes these too.
CHECK_OPTIONS = [
    Option("no-external", None, "request nothing outside the site"),
    Option("ignore", "RE", "ignore matching links; the pattern also sees the #fragment", pattern, repeats=True),
]

_FOLDER_AND_REPORT = [
    Option("base-url", "URL", "the public address of the folder"),
    Option("clean-urls", None, "in a folder, /about finds about.html"),
    Option("format", "FORMAT", f"{', '.join(FORMATS)}; --output FILE takes the report too", _format),
    Option("baseline", "FILE", "fail only on faults that this file does not list", values.path),
    Option("update-baseline", None, "write today's faults to the --baseline"),
]

#: The options that only the command ``walker check`` takes.
COMMAND_OPTIONS = [
    Option("fail-on", "LIST", "verdicts that fail beside broken and dead-anchor, or all", values.words, repeats=True),
    Option("redirects", "FILE", "check a site move: a CSV of old and new URLs, or the old site's crawl", values.path),
    *_FOLDER_AND_REPORT,
]

AUDIT_OPTIONS = [
    Option("no-external", None, "request no canonical URL or translation outside the site"),
    Option("ignore", "RE", "report no issue at a URL that matches", pattern, repeats=True),
    Option("skip-rule", "LIST", "rules to switch off", values.words, repeats=True),
    Option("threshold", "RULE=VALUE", "such as page-slow=1s", values.pair("=", "RULE=VALUE"), repeats=True),
    Option("list-rules", None, "list the rules with their thresholds, and do nothing else"),
    Option(
        "fail-on", "LIST", "rules that fail beside the errors, or warning, notice or all", values.words, repeats=True
    ),
    *_FOLDER_AND_REPORT,
]
