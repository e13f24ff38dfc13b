"""The options of `twistd walker`, `walker crawl` and `walker check`, defined once. Quick to import."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

from walker.config import values
from walker.errors import UsageError

#: The values of options, by long name. Each has the type that its `Option.parse` returns.
OptionValues: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Option:
    """One option: its name, its help, and how its value is read."""

    name: str
    #: What stands for its value in the help. A flag has none.
    placeholder: str | None
    help: str
    parse: Callable[[str], object] = str
    repeats: bool = False
    #: Whether ``${NAME}`` in its value is read from the environment.
    expands: bool = False
    #: Its field in `Settings`, where that is not its own name in camel case.
    field: str | None = None
    #: Whether it is a list of tables in the config file, each with targets and options of its own.
    isNested: bool = False

    @property
    def setting(self) -> str:
        first, *rest = self.name.split("-")
        return self.field or first + "".join(map(str.capitalize, rest))

    @property
    def isPath(self) -> bool:
        return self.placeholder in ("FILE", "DIR")

    def read(self, given: Sequence[str], label: str, *, expand: bool = True) -> object:
        """The option's value from the texts given for it. `label` is how an error names it."""
        try:
            parsed = [self.parse(values.fromEnvironment(each) if self.expands and expand else each) for each in given]
        except ValueError as error:
            raise UsageError(f"{label} {error}") from None
        if self.parse is values.words:
            return [word for each in cast(list[list[str]], parsed) for word in each]
        return parsed if self.repeats else parsed[-1]


def _program(text: str) -> str:
    return values.path(text) if "/" in text else text


def _store(text: str) -> str:
    return text if "://" in text else values.path(text)


GROUPS: dict[str, list[Option]] = {
    "what to crawl": [
        Option("urls", "FILE", "read targets from a file, one a line; - is standard input", values.path, repeats=True),
        Option("config", "FILE", "read options from a TOML file; the command line wins", values.path),
        Option("scope", "SCOPE", "follow links within: host (the default), domain, prefix or any"),
        Option("include", "RE", "follow only links that match one of these", repeats=True),
        Option("exclude", "RE", "follow no link that matches; wins over --include", repeats=True),
        Option(
            "skip-extensions", "LIST", "skip links with these extensions, such as zip,pdf", values.words, repeats=True
        ),
        Option("protocols", "LIST", "http, https or both (the default)", values.words, repeats=True),
        Option("assets", None, "also fetch images, stylesheets, scripts and media"),
        Option("sitemaps", None, "also read the site's sitemaps"),
        Option(
            "allow-loop", "RE", "crawl matching URLs even if they look like a trap", repeats=True, field="allowLoops"
        ),
        Option(
            "allow-action", "RE", "follow matching links even if they are actions", repeats=True, field="allowActions"
        ),
        Option("strip-param", "RE", "remove query parameters with matching names", repeats=True, field="stripParams"),
        Option("no-links", None, "fetch only targets, redirects and what plugins follow"),
        Option("head-first", None, "send HEAD first, and download only HTML"),
    ],
    "limits": [
        Option("max-depth", "N", "follow links this far from a target, which is depth 0", values.count),
        Option("max-pages", "N", "request no more URLs than this", values.count),
        Option("max-time", "T", "stop after this long, such as 90s, 5m or 24h", values.duration),
        Option("idle-timeout", "T", "stop when no result has come for this long", values.duration),
        Option("timeout", "T", "the time limit for a whole request (30s)", values.duration),
        Option("retries", "N", "retries after a temporary failure (2)", values.count),
        Option("max-size", "S", "the size limit for a body, after decompression (32MiB)", values.size),
    ],
    "politeness": [
        Option("concurrency", "N", "requests open at once (32, or 128 with --per-host auto)", values.count),
        Option("per-host", "N", "requests open at once on one host (6), or auto: up to 128", values.countOrAuto),
        Option("delay", "T", "the minimum time between requests to one host", values.duration),
        Option("rate", "R", "requests a second, over the whole crawl", values.number),
        Option("burst", "N", "requests that --rate lets through at once (1)", values.count),
        Option("ignore-robots", None, "ignore robots.txt, Crawl-delay and a page's nofollow"),
        Option("ignore-nofollow", None, "follow the links of a page that says nofollow, but still obey robots.txt"),
        Option("robots-agent", "NAME", "the name to look for in robots.txt (walker)"),
    ],
    "requests (${NAME} in these is read from the environment)": [
        Option("user-agent", "TEXT", "the User-Agent header (walker/VERSION)", expands=True),
        Option(
            "header",
            "'NAME: VALUE'",
            "a header for the targets' origins",
            values.pair(":", "'NAME: VALUE'"),
            repeats=True,
            expands=True,
            field="headers",
        ),
        Option("auth", "USER:PASSWORD", "Basic authentication, sent only to the targets' origins", expands=True),
        Option(
            "credential-origin",
            "URL",
            "send --auth and --header to this origin, in place of the targets' own",
            repeats=True,
            field="credentialOrigins",
        ),
        Option("cookies", "FILE", "load cookies from a Netscape cookies.txt", values.path, expands=True),
        Option("login", "URL", "submit the form on this page before the crawl", expands=True),
        Option(
            "login-field",
            "NAME=VALUE",
            "a field of the --login form",
            values.pair("=", "NAME=VALUE"),
            repeats=True,
            expands=True,
            field="loginFields",
        ),
        Option("proxy", "URL", "an HTTP proxy; overrides http_proxy and https_proxy", expands=True),
        Option("ca-file", "FILE", "also trust these PEM certificates", values.path, expands=True),
        Option("insecure", None, "do not check certificates"),
        Option("http1", None, "do not use HTTP/2"),
        Option("public-only", None, "refuse loopback, private and link-local addresses"),
    ],
    "rendering (needs the render extra and Chromium)": [
        Option("render", None, "run each HTML page's scripts in a browser"),
        Option("render-if-needed", None, "render only pages that look like an empty shell"),
        Option("wait-for", "SELECTOR", "a rendered page is ready when this CSS selector matches"),
        Option("click", "SELECTOR", "also press what this CSS selector matches, until nothing new comes", repeats=True),
        Option("no-expand", None, "do not scroll pages, press their controls or hide consent banners"),
        Option("screenshots", "DIR", "save a picture of each whole page; it implies --render", values.path),
        Option("browser", "PROGRAM", "the Chromium to use, if it is not on PATH", _program),
        Option("tabs", "N", "pages rendered at once (4)", values.count),
    ],
    "keeping the crawl": [
        Option("output", "FILE", "write the records as JSON Lines, or CSV if it ends in .csv", values.path),
        Option(
            "fields",
            "LIST",
            "add any of links,headers,text,markdown,meta,body,responses to the records",
            values.words,
            repeats=True,
        ),
        Option(
            "extract",
            "NAME=SELECTOR",
            "add what a CSS selector or XPath matches; NAME[] takes every match",
            values.pair("=", "NAME=SELECTOR"),
            repeats=True,
        ),
        Option("items", "FILE", "write what plugins emit as JSON Lines, or CSV if it ends in .csv", values.path),
        Option("store", "FILE", "keep everything in a crawl file or at postgresql://..., and resume it", _store),
        Option("crawl", "NAME", "which of a PostgreSQL database's crawls to work on"),
        Option("lease-time", "T", "how long a silent worker keeps its URLs (20s)", values.duration),
        Option("refresh", None, "crawl a finished store again"),
        Option("unset", "LIST", "forget stored options, such as exclude,max-depth, or all", values.words, repeats=True),
        Option("keep-runs", "N", "keep only the last N runs in a crawl file", values.count),
        Option("warc", "FILE", "archive requests and responses, as .warc, .warc.gz or .wacz", values.path),
        Option("mirror", "DIR", "save each page as DIR/host/path", values.path),
        Option("convert-links", None, "make that copy work from file://; it implies --assets"),
        Option(
            "replay", "FILE", "take every answer from this WARC or WACZ, and use no network", values.path, repeats=True
        ),
        Option(
            "plugin",
            "SPEC",
            "file.py:Class, package.module:Class or NAME, then =ARGUMENT or (key=value, ...)",
            repeats=True,
        ),
    ],
}

OPTIONS = {option.name: option for group in GROUPS.values() for option in group}
